// The world as the map knows it: the console's last two answers, and what is derived from them.

/**
 * @typedef {[id: string, zone: number, xMm: number, yMm: number, name: string, lingering: boolean]} PlayerPosition
 *
 * @typedef {object} State As `src/map/source.rs` writes it.
 * @property {string} game
 * @property {number} columns
 * @property {number} rows
 * @property {number} zone_mm
 * @property {number} tick_rate_hz
 * @property {number} one_in
 * @property {{address: string, tag: number, draining: boolean, answered: boolean}[]} nodes
 * @property {[node: number | null, players: number, tickUs: number][]} zones
 * @property {PlayerPosition[]} players
 *
 * @typedef {{column: number, row: number, node: Node | undefined, players: number, tickMs: number, load: number}} Zone
 * @typedef {State["nodes"][0] & {colour: string, zones: number, players: number, load: number}} Node
 * @typedef {{id: string, name: string, zone: number, lingering: boolean, x: number, y: number, fromX: number, fromY: number}} Player
 * @typedef {{player: Player, from: number, atMs: number}} Handoff
 */

const COLOURS = ["#38bdf8", "#f472b6", "#a3e635", "#fbbf24", "#a78bfa", "#2dd4bf", "#fb923c", "#818cf8"];
const MINUTE_MS = 60_000;
/** After a longer gap between answers, as in a hidden tab, players are not animated and no handoffs are counted. */
const MAX_GAP_MS = 3000;
const MAX_HANDOFFS_KEPT = 300;

/** @type {(zone: number) => string} */
export const zoneName = (zone) => `${zone & 0xfff},${zone >> 12}`;

/** @type {(player: Player) => string} */
export const playerName = (player) => player.name || `player ${player.id}`;

/**
 * @param {PlayerPosition} position
 * @returns {Player} In metres.
 */
export function toPlayer([id, zone, xMm, yMm, name, lingering]) {
  const [x, y] = [xMm / 1000, yMm / 1000];
  return { id, name, zone, lingering, x, y, fromX: x, fromY: y };
}

export class Model {
  /** @type {State | undefined} */
  state;
  /** @type {Node[]} */
  nodes = [];
  /** @type {Zone[]} Row by row. */
  zones = [];
  /** @type {Map<string, Player>} */
  players = new Map();
  /** @type {Handoff[]} Oldest first. */
  handoffs = [];
  /** @type {{atMs: number, count: number, spanMs: number}[]} */
  #counts = [];
  /** @type {Map<string, string>} A node keeps its colour while others come and go. */
  #colours = new Map();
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
    const before = gapMs < MAX_GAP_MS ? this.players : new Map();
    const crossed = [];
    this.players = new Map();
    for (const player of state.players.map(toPlayer)) {
      const was = before.get(player.id);
      // A player in mid-handoff may be in two zones' answers. Prefer the new zone.
      if (this.players.has(player.id) && player.zone === was?.zone) continue;
      this.players.set(player.id, player);
      if (!was) continue;
      player.fromX = was.fromX + (was.x - was.fromX) * progress;
      player.fromY = was.fromY + (was.y - was.fromY) * progress;
      if (was.zone !== player.zone) crossed.push({ player, from: was.zone, atMs: nowMs });
    }
    // A player in mid-handoff may also be in neither zone's answer, so keep a missing player who
    // was moving for one more update.
    for (const [id, was] of before) {
      const moved = was.x !== was.fromX || was.y !== was.fromY;
      if (moved && !this.players.has(id)) this.players.set(id, { ...was, fromX: was.x, fromY: was.y });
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
    return this.zones[(zone >> 12) * (this.state?.columns ?? 0) + (zone & 0xfff)]?.node;
  }

  /** @param {State} state */
  #updateZones(state) {
    const live = new Set(state.nodes.map((node) => node.address));
    this.#colours = new Map([...this.#colours].filter(([address]) => live.has(address)));
    this.nodes = state.nodes.map((node) => {
      const taken = new Set(this.#colours.values());
      const spare = COLOURS.find((colour) => !taken.has(colour)) ?? `hsl(${node.tag % 360} 75% 65%)`;
      const colour = this.#colours.get(node.address) ?? spare;
      this.#colours.set(node.address, colour);
      return { ...node, colour, zones: 0, players: 0, load: 0 };
    });
    this.zones = state.zones.map(([place, players, tickUs], index) => {
      const [node, load] = [place === null ? undefined : this.nodes[place], (tickUs * state.tick_rate_hz) / 1e6];
      if (node) [node.zones, node.players, node.load] = [node.zones + 1, node.players + players, node.load + load];
      const [column, row] = [index % state.columns, Math.floor(index / state.columns)];
      return { column, row, node, players, tickMs: tickUs / 1000, load };
    });
  }
}
