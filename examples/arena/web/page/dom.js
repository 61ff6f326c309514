// Writes to the page. Text from players is only ever set as text, so it cannot inject markup.

/** @type {(id: string) => HTMLElement} */
export const element = (id) => /** @type {HTMLElement} */ (document.getElementById(id));
/** @type {(id: string) => HTMLInputElement} */
export const input = (id) => /** @type {HTMLInputElement} */ (element(id));

/** @type {(name: string | undefined) => HTMLElement} A right-to-left name cannot reorder the words around it. */
export const nameTag = (name) => Object.assign(document.createElement("bdi"), { textContent: name ?? "Someone" });

/** @type {(id: string, text: string) => void} Only a change is written, because a screen reader announces every write. */
export function write(id, text) {
  if (element(id).textContent !== text) element(id).textContent = text;
}

/** @type {(id: string, text: string) => void} Hides the element while it has no text. */
export function say(id, text) {
  write(id, text);
  element(id).hidden = !text;
}
