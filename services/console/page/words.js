// How zones, players and figures are written. Zones are named as `status` and `admin` name them.

/** @import { Node, Player, Whereabouts, Zone } from "./model.js" */

const FIRST_INSTANCE = 2 ** 24;
export const FIRST_PARTITION = 0xfe00_0000;

/** @type {(zone: number) => "zone" | "instance" | "partition"} */
export const kindOf = (zone) => (zone < FIRST_INSTANCE ? "zone" : zone < FIRST_PARTITION ? "instance" : "partition");

/**
 * @param {number} zone
 * @returns {string} Such as `1,0`, `i7` or `n3`.
 */
export function zoneName(zone) {
  if (kindOf(zone) === "zone") return `${zone & 0xfff},${zone >> 12}`;
  return kindOf(zone) === "instance" ? `i${zone - FIRST_INSTANCE + 1}` : `n${zone - FIRST_PARTITION}`;
}

/** @type {(zone: number) => string} */
export const placeName = (zone) => `${kindOf(zone)} ${zoneName(zone)}`;
/** @type {(player: Pick<Player, "id" | "name">) => string} */
export const playerName = (player) => player.name || `player ${player.id}`;
/** @type {(node: Node) => string} As a client shows it. */
export const nodeTag = (node) => node.tag.toString(16).padStart(4, "0");
/** @type {(count: number) => string} */
export const grouped = (count) => count.toLocaleString("en");
/** @type {(count: number, thing: string) => string} */
export const counted = (count, thing) => `${grouped(count)} ${thing}${count === 1 ? "" : "s"}`;
/** @type {(tickMs: number) => string} */
export const millis = (tickMs) => `${tickMs.toFixed(tickMs < 1 ? 2 : 1)} ms`;
/** @type {(load: number) => string} */
export const percent = (load) => `${(load * 100).toFixed(load < 0.1 ? 1 : 0)}%`;
/** @type {(zone: Zone) => string} */
export const loadOf = (zone) => (zone.node ? `${millis(zone.tickMs)} · ${percent(zone.load)}` : "no node");

/**
 * @param {Whereabouts} whereabouts
 * @returns {string}
 */
export function whereaboutsText({ presence, zone }) {
  const place = placeName(zone ?? 0);
  return {
    in_world: `in ${place}`,
    offline: `offline, last in ${place}`,
    no_body: `has no body in ${place}; it may be in quarantine`,
    unanswered: `in ${place}, which is not answering`,
    unknown: "has no account in this world",
  }[presence];
}
