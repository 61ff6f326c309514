// Lists that change twice a second, and in which a click still opens what was aimed at. Text from players is only
// ever set as `textContent`, so it cannot inject markup.

/** @typedef {{key?: string | number, colour?: string, title: string, aside?: string, below?: string, choose?: () => void}} Row */

/** @type {(id: string) => HTMLElement} */
export const element = (id) => /** @type {HTMLElement} */ (document.getElementById(id));

/** How long nothing moves after a press has ended, because its click comes later. */
const CLICK_MS = 350;

/** @type {Element | null} The list under the mouse. */
let hovered = null;
let pressedUntilMs = 0;
document.addEventListener("pointerover", ({ target, pointerType }) => {
  hovered = pointerType === "mouse" && target instanceof Element ? target.closest("ul") : null;
});
document.documentElement.addEventListener("pointerleave", () => (hovered = null));
document.addEventListener("pointerdown", ({ target, button }) => {
  if (button === 0 && target instanceof Element && target.closest("li")) pressedUntilMs = Infinity;
});
for (const end of ["pointerup", "pointercancel", "contextmenu"]) {
  document.addEventListener(end, () => (pressedUntilMs = Math.min(pressedUntilMs, performance.now() + CLICK_MS)));
}
document.addEventListener("click", () => (pressedUntilMs = 0), { capture: true });

/**
 * Fills a list. Each key keeps its element, so that an update does not swallow a click or drop the focus. While any
 * row is pressed, or the mouse or the keyboard is in a list of the class `ranked`, its rows keep their places.
 * @param {string} id
 * @param {Row[]} rows
 */
export function fill(id, rows) {
  const list = element(id);
  const old = /** @type {HTMLElement[]} */ ([...list.children]);
  const isAimedAt = list.matches(".ranked:has(button)") && (hovered === list || list.matches(":has(:focus-visible)"));
  const isHeld = isAimedAt || performance.now() < pressedUntilMs;
  const items = new Map(old.map((item) => [item.dataset.key, item]));
  const keyed = new Map(rows.map((row, index) => [row.choose ? `${row.key}` : `text ${index}`, row]));
  if (!isHeld) old.filter((item) => !keyed.has(item.dataset.key ?? "")).forEach((item) => item.remove());
  [...keyed].forEach(([key, row], index) => {
    const item = items.get(key) ?? newItem(key, row);
    write(/** @type {HTMLElement} */ (item.firstElementChild), row);
    if (!isHeld && list.children[index] !== item) list.insertBefore(item, list.children[index] ?? null);
  });
}

/**
 * @param {string} key
 * @param {Row} row
 * @returns {HTMLElement}
 */
function newItem(key, { choose }) {
  const [item, row] = ["li", choose ? "button" : "div"].map((tag) => document.createElement(tag));
  [item.dataset.key, row.className] = [key, "row"];
  row.append(...["i", "bdi", "span", "small"].map((tag) => document.createElement(tag)));
  item.append(row);
  return item;
}

/**
 * @param {HTMLElement} row
 * @param {Row} content
 */
function write(row, { colour, title, aside, below, choose }) {
  const [swatch, ...texts] = /** @type {HTMLElement[]} */ ([...row.children]);
  swatch.style.background = colour ?? "";
  [title, aside ?? "", below ?? ""].forEach((text, place) => {
    // Setting the same text again would clear what the operator has selected to copy.
    if (texts[place].textContent !== text) texts[place].textContent = text;
  });
  row.onclick = choose ?? null;
}
