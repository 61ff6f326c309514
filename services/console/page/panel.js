// The figures and lists beside the map. Text from players is only ever set as `textContent`, so it
// cannot inject markup.

import { playerName, zoneName } from "./model.js";
import { counted, loadColour, millis, percent } from "./paint.js";

/** @import { Model, Player, Zone } from "./model.js" */
/** @typedef {{colour?: string, title: string, aside?: string, below?: string, choose?: () => void}} Row */

const ROWS = 5;

/** @type {(id: string) => HTMLElement} */
export const element = (id) => /** @type {HTMLElement} */ (document.getElementById(id));

/**
 * Fills a list. It reuses the elements that are there, so that an update does not swallow a click or drop the focus.
 * @param {string} id
 * @param {Row[]} rows
 */
function fill(id, rows) {
  const list = element(id);
  while (list.children.length > rows.length) list.lastChild?.remove();
  rows.forEach(({ colour, title, aside, below, choose }, index) => {
    const item = list.children[index] ?? list.appendChild(document.createElement("li"));
    const kind = choose ? "button" : "div";
    if (item.firstElementChild?.localName !== kind) {
      const row = Object.assign(document.createElement(kind), { className: "row" });
      row.append(...["i", "bdi", "span", "small"].map((tag) => document.createElement(tag)));
      item.replaceChildren(row);
    }
    const row = /** @type {HTMLElement} */ (item.firstElementChild);
    const [swatch, ...texts] = /** @type {HTMLElement[]} */ ([...row.children]);
    swatch.style.background = colour ?? "";
    [title, aside, below].forEach((text, place) => (texts[place].textContent = text ?? ""));
    row.onclick = choose ?? null;
  });
}

/**
 * @param {Model} model
 * @param {{follow: (player: Player) => void, visit: (zone: Zone) => void}} actions
 */
export function showWorld(model, { follow, visit }) {
  const { state, zones, nodes } = model;
  if (!state) return;
  const busiest = zones.filter((zone) => zone.node).sort((a, b) => b.load - a.load);
  const shape = `${state.columns}×${state.rows} zones of ${state.zone_mm / 1000} m`;
  element("world").textContent = `${state.game} · ${shape} · ${state.tick_rate_hz} Hz`;
  element("players").textContent = zones.reduce((sum, zone) => sum + zone.players, 0).toLocaleString("en");
  element("handoffs").textContent = Math.round(model.handoffsAMinute()).toLocaleString("en");
  element("slowest").textContent = busiest.length > 0 ? millis(busiest[0].tickMs) : "–";
  element("running").textContent = `${busiest.length} of ${zones.length}`;
  const nodeRows = nodes.map((node) => ({
    colour: node.colour,
    title: node.address,
    aside: node.draining ? "draining" : node.answered ? node.tag.toString(16).padStart(4, "0") : "no answer",
    below: `${counted(node.zones, "zone")} · ${counted(node.players, "player")} · ${percent(node.load)} of a core`,
  }));
  fill("nodes", nodeRows.length > 0 ? nodeRows : [{ title: "None is running" }]);
  const zoneRows = busiest.slice(0, ROWS).map((zone) => ({
    colour: loadColour(zone.load),
    title: `${zone.column},${zone.row} · ${counted(zone.players, "player")}`,
    aside: `${millis(zone.tickMs)} · ${percent(zone.load)}`,
    choose: () => visit(zone),
  }));
  fill("busiest", zoneRows);
  const handoffRows = model.handoffs.slice(-ROWS).map(({ player, from }) => ({
    colour: model.nodeOf(player.zone)?.colour,
    title: playerName(player),
    aside: `${zoneName(from)} → ${zoneName(player.zone)}`,
    choose: () => follow(player),
  }));
  fill("latest", handoffRows.length > 0 ? handoffRows.reverse() : [{ title: "None seen yet" }]);
}

/**
 * @param {Model} model
 * @param {Player[] | string} found The players, or a message to show instead.
 * @param {(player: Player) => void} follow
 */
export function showFound(model, found, follow) {
  if (typeof found === "string") return fill("found", [{ title: found }]);
  const rows = found.map((player) => ({
    colour: model.nodeOf(player.zone)?.colour,
    title: playerName(player),
    aside: `zone ${zoneName(player.zone)}`,
    below: `${player.id}${player.lingering ? " · lingering" : ""}`,
    choose: () => follow(player),
  }));
  fill("found", rows);
}

/** @param {string} text An empty text hides the notice. */
export function showNotice(text) {
  Object.assign(element("notice"), { textContent: text, hidden: !text });
}
