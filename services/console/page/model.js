// The world as the map knows it: the console's last two answers, and what is derived from them.

import { FIRST_PARTITION, kindOf } from "./words.js";

/**
 * @typedef {[id: string, zone: number, xMm: number, yMm: number, name: string, lingering: boolean]} PlayerPosition
 * @typedef {[node: number | null, players: number, tickUs: number]} ZoneReport
 * @typedef {{name: string, capacity: number, size_m: number, mode: string, is_match: boolean, is_persistent: boolean}} Recipe
 * @typedef {{presence: "in_world" | "offline" | "no_body" | "unanswered" | "unknown", zone: number | null}} Whereabouts
 *
 * @typedef {object} State As `src/map/state.rs` writes it.
 * @property {string} game
 * @property {number} columns
 * @property {number} rows
 * @property {number} zone_mm
 * @property {number} tick_rate_hz
 * @property {boolean} halted
 * @property {number} one_in
 * @property {{address: string, tag: number, load: number, draining: boolean, unreachable: string | null, answered: boolean}[]} nodes
 * @property {{name: string, sessions: number, queued: number, longest_wait_s: number, unreachable: string | null}[]} gateways
 * @property {[zone: number, queued: number][]} zone_lines
 * @property {[zone: number, report: ZoneReport][]} zones Those that are not unloaded.
 * @property {[zone: number, report: ZoneReport, recipe: Recipe | null][]} instances
 * @property {ZoneReport[]} partitions
 * @property {PlayerPosition[]} players
 *
 * @typedef {object} Zone A zone of the grid, an instance or a partition.
 * @property {number} id
 * @property {Node | undefined} node
 * @property {number} players
 * @property {number} queued The logins that wait for room in it.
 * @property {number} tickMs
 * @property {number} load Its tick's share of the tick's period.
 * @property {Recipe | null} recipe
 *
 * @typedef {State["nodes"][0] & {colour: string, runs: Record<ReturnType<typeof kindOf>, number>, players: number}} Node
 * @typedef {{id: string, name: string, zone: number, lingering: boolean, x: number, y: number, fromX: number, fromY: number, missed: boolean}} Player
 * @typedef {{number: number, player: Player, from: number, atMs: number}} Handoff
 */

/** They are far apart in hue or in lightness, and none is the red of a zone with no node. */
const COLOURS = "#3d6bff #ff8c1a #22b14c #f032e6 #ffe119 #30d5f5 #dcbeff #9a6324 #12897f #ff8fab #8a2be2 #a6ffb8 #8ccf00 #8490a0".split(" ");
const MINUTE_MS = 60_000;
/** After a longer gap between answers, as in a hidden tab, players are not animated and no handoffs are counted. */
const MAX_GAP_MS = 3000;
const MAX_HANDOFFS_KEPT = 300;

/** @type {(zone: number) => number | undefined} The instance that a zone is, if any. Each has coordinates of its own. */
export const sceneOf = (zone) => (kindOf(zone) === "instance" ? zone : undefined);

/**
 * @param {PlayerPosition} position
 * @returns {Player} In metres.
 */
export function toPlayer([id, zone, xMm, yMm, name, lingering]) {
  const [x, y] = [xMm / 1000, yMm / 1000];
  return { id, name, zone, lingering, x, y, fromX: x, fromY: y, missed: false };
}

/**
 * Each node takes the first free colour from the one that its tag names. That depends only on which nodes run, so
 * all pages agree, and most nodes keep their colours while others come and go.
 * @param {State["nodes"]} nodes
 * @returns {string[]}
 */
function colours(nodes) {
  /** @type {Set<number>} */
  const taken = new Set();
  return nodes.map(({ tag }) => {
    if (taken.size === COLOURS.length) taken.clear();
    let slot = tag % COLOURS.length;
    while (taken.has(slot)) slot = (slot + 1) % COLOURS.length;
    taken.add(slot);
    return COLOURS[slot];
  });
}

export class Model {
  /** @type {State | undefined} */
  state;
  /** @type {Node[]} */
  nodes = [];
  /** @type {Map<number, Zone>} The grid's loaded zones, and then the instances and the partitions. */
  zones = new Map();
  /** @type {Map<string, Player>} */
  players = new Map();
  /** @type {Handoff[]} Oldest first. */
  handoffs = [];
  /** Whether every zone and instance has said where its players are. */
  isComplete = false;
  /** @type {{atMs: number, count: number, spanMs: number}[]} */
  #counts = [];
  #handoffsSeen = 0;
  #heardMs = 0;
  #gapMs = 500;

  /**
   * @param {State} state
   * @param {number} nowMs
   */
  update(state, nowMs) {
    this.state = state;
    this.#updateZones(state);
    const [progress, gapMs] = [this.progress(nowMs), nowMs - this.#heardMs];
    /** @type {Map<string, Player>} */
    const before = gapMs < MAX_GAP_MS ? this.players : new Map();
    const crossed = [];
    this.players = new Map();
    for (const player of state.players.map(toPlayer)) {
      const was = before.get(player.id);
      // A player in mid-handoff may be in two zones' answers. Prefer the new zone.
      if (this.players.has(player.id) && player.zone === was?.zone) continue;
      this.players.set(player.id, player);
      if (!was) continue;
      if (was.zone !== player.zone) crossed.push({ number: this.#handoffsSeen++, player, from: was.zone, atMs: nowMs });
      if (sceneOf(was.zone) !== sceneOf(player.zone)) continue;
      player.fromX = was.fromX + (was.x - was.fromX) * progress;
      player.fromY = was.fromY + (was.y - was.fromY) * progress;
    }
    // A player in mid-handoff may also be in neither zone's answer, so keep a missing player for one more update.
    for (const [id, was] of before) {
      if (!was.missed && !this.players.has(id)) this.players.set(id, { ...was, fromX: was.x, fromY: was.y, missed: true });
    }
    this.handoffs = this.handoffs.concat(crossed).slice(-MAX_HANDOFFS_KEPT);
    this.#counts = this.#counts.filter(({ atMs }) => nowMs - atMs < MINUTE_MS);
    if (before.size > 0) this.#counts.push({ atMs: nowMs, count: crossed.length * state.one_in, spanMs: gapMs });
    [this.#heardMs, this.#gapMs] = [nowMs, Math.min(gapMs, MAX_GAP_MS)];
  }

  /**
   * The interpolation factor, from 0 to 1, between where players were drawn and their latest positions.
   * @param {number} nowMs
   * @returns {number}
   */
  progress(nowMs) {
    return Math.max(0, Math.min(1, (nowMs - this.#heardMs) / this.#gapMs));
  }

  /** @returns {number} Players' handoffs, averaged over the part of the last minute that this page has watched. */
  handoffsAMinute() {
    const spanMs = this.#counts.reduce((sum, { spanMs }) => sum + spanMs, 0);
    return (this.#counts.reduce((sum, { count }) => sum + count, 0) * MINUTE_MS) / Math.max(spanMs, 1);
  }

  /**
   * @param {number} zone A zone's number.
   * @returns {Node | undefined}
   */
  nodeOf(zone) {
    return this.zones.get(zone)?.node;
  }

  /**
   * @param {ReturnType<typeof kindOf>} kind
   * @returns {Zone[]}
   */
  all(kind) {
    return [...this.zones.values()].filter(({ id }) => kindOf(id) === kind);
  }

  /**
   * Where a zone or an instance lies in its scene, in metres.
   * @param {number} zone
   * @returns {{x: number, y: number, side: number}} Its south-west corner, and its size.
   */
  square(zone) {
    const side = this.zones.get(zone)?.recipe?.size_m ?? (this.state?.zone_mm ?? 0) / 1000;
    return kindOf(zone) === "zone" ? { x: (zone & 0xfff) * side, y: (zone >> 12) * side, side } : { x: 0, y: 0, side };
  }

  /**
   * @param {number | undefined} scene An instance, or `undefined` for the grid.
   * @returns {Zone[]}
   */
  zonesIn(scene) {
    return scene === undefined ? this.all("zone") : [this.zones.get(scene) ?? []].flat();
  }

  /** @param {State} state */
  #updateZones(state) {
    const [palette, lines] = [colours(state.nodes), new Map(state.zone_lines)];
    this.nodes = state.nodes.map((node, index) => {
      return { ...node, colour: palette[index], runs: { zone: 0, instance: 0, partition: 0 }, players: 0 };
    });
    this.zones = new Map();
    this.isComplete = state.nodes.every((node) => node.answered);
    /** @type {(id: number, report: ZoneReport, recipe: Recipe | null) => void} */
    const add = (id, [place, players, tickUs], recipe) => {
      const [node, load] = [place === null ? undefined : this.nodes[place], (tickUs * state.tick_rate_hz) / 1e6];
      if (node) [node.runs[kindOf(id)], node.players] = [node.runs[kindOf(id)] + 1, node.players + players];
      else if (kindOf(id) !== "partition") this.isComplete = false;
      this.zones.set(id, { id, node, players, queued: lines.get(id) ?? 0, tickMs: tickUs / 1000, load, recipe });
    };
    state.zones.forEach(([id, report]) => add(id, report, null));
    state.instances.forEach((instance) => add(...instance));
    state.partitions.forEach((report, number) => add(FIRST_PARTITION + number, report, null));
  }
}
