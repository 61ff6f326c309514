// The figures and lists beside the map, and the card for what is open.

import { UNOWNED, loadColour } from "./paint.js";
import { element, fill } from "./rows.js";
import { counted, grouped, kindOf, loadOf, millis, nodeTag, percent, placeName, playerName, whereaboutsText, zoneName } from "./words.js";

/** @import { Model, Node, State, Zone } from "./model.js" */
/** @import { Row } from "./rows.js" */
/** @import { Search } from "./search.js" */
/** @import { Followed, Selection } from "./selection.js" */

const RANKED_ROWS = 5;
const MAX_ROWS = 50;
const MAX_PARTITIONS = 256;

/** @type {<T>(all: T[], part: (one: T) => number) => number} */
const sum = (all, part) => all.reduce((total, one) => total + part(one), 0);
/** @type {(rows: Row[], title: string) => Row[]} */
const orElse = (rows, title) => (rows.length > 0 ? rows : [{ title }]);
/** @type {(zones: Zone[]) => string} */
const running = (zones) => `${grouped(zones.filter((zone) => zone.node).length)} of ${grouped(zones.length)}`;
/** @type {(a: Zone, b: Zone) => number} */
const unownedFirst = (a, b) => Number(!b.node) - Number(!a.node);

export class Panel {
  /** @type {Model} */
  #model;
  /** @type {Selection} */
  #selection;
  /** @type {Search} */
  #search;

  /**
   * @param {Model} model
   * @param {Selection} selection
   * @param {Search} search
   */
  constructor(model, selection, search) {
    [this.#model, this.#selection, this.#search] = [model, selection, search];
  }

  show() {
    this.#showFound();
    const { state, nodes } = this.#model;
    if (!state) return;
    this.#showFigures(state);
    fill("nodes", orElse(nodes.map((node) => this.#nodeRow(node)), "None is running"));
    this.#showQueue(state);
    this.#showInstances();
    this.#showPartitions();
    this.#showLatest();
    this.#showCard();
  }

  /**
   * @param {() => void} open
   * @returns {() => void}
   */
  #opening(open) {
    return () => {
      open();
      this.show();
      // On a phone, the lists are below the map.
      element("view").scrollIntoView({ block: "nearest" });
    };
  }

  /**
   * @param {Node} node
   * @returns {Row}
   */
  #nodeRow(node) {
    const trouble = node.unreachable ? "unreachable" : node.draining ? "draining" : node.answered ? "" : "no answer";
    return {
      key: `node ${node.address}`,
      colour: node.colour,
      title: node.address,
      aside: `${trouble && `${trouble} · `}${nodeTag(node)}`,
      below: `${counted(node.runs.zone, "zone")} · ${counted(node.players, "player")} · ${percent(node.load)} of a core`,
      choose: this.#opening(() => this.#selection.openNode(node.address)),
    };
  }

  /**
   * @param {number} zone
   * @param {Omit<Row, "choose" | "key">} texts
   * @returns {Row}
   */
  #zoneRow(zone, texts) {
    const colour = this.#model.nodeOf(zone)?.colour ?? UNOWNED;
    return { key: zone, colour, choose: this.#opening(() => this.#selection.visitZone(zone)), ...texts };
  }

  /** @param {State} state */
  #showFigures(state) {
    const zones = [...this.#model.zones.values()];
    const busiest = zones.filter((zone) => zone.node).sort((a, b) => b.load - a.load);
    const shape = `${state.columns}×${state.rows} zones of ${state.zone_mm / 1000} m`;
    element("world").textContent = `${state.game} · ${shape} · ${state.tick_rate_hz} Hz`;
    element("players").textContent = grouped(sum(zones, (zone) => zone.players));
    element("queued").textContent = grouped(sum(state.gateways, (gateway) => gateway.queued));
    element("handoffs").textContent = grouped(Math.round(this.#model.handoffsAMinute()));
    element("slowest").textContent = busiest.length > 0 ? millis(busiest[0].tickMs) : "–";
    element("running").textContent = running(this.#model.all("zone"));
    const rows = busiest.slice(0, RANKED_ROWS).map((zone) => {
      const crowd = kindOf(zone.id) === "partition" ? "partition" : counted(zone.players, "player");
      return this.#zoneRow(zone.id, { colour: loadColour(zone.load), title: `${zoneName(zone.id)} · ${crowd}`, aside: loadOf(zone) });
    });
    fill("busiest", orElse(rows, "None is running"));
  }

  /** @param {State} state */
  #showQueue({ gateways, zone_lines }) {
    const rows = gateways.map(({ name, sessions, queued, longest_wait_s, unreachable }) => ({
      colour: unreachable ? UNOWNED : loadColour(queued > 0 ? 0.6 : 0),
      title: `gateway ${name.slice(0, 6)}`,
      aside: unreachable ? "unreachable" : counted(sessions, "connection"),
      below: queued > 0 ? `${grouped(queued)} queued, the longest for ${longest_wait_s} s` : "nobody queued",
    }));
    const lines = zone_lines.slice(0, RANKED_ROWS).map(([zone, queued]) => {
      return this.#zoneRow(zone, { title: `${placeName(zone)} has no room`, aside: `${grouped(queued)} queued` });
    });
    fill("gateways", [...orElse(rows, "No gateway is running"), ...lines]);
  }

  #showInstances() {
    const instances = this.#model.all("instance").sort((a, b) => unownedFirst(a, b) || b.players - a.players);
    element("instances-running").textContent = instances.length > 0 ? `${running(instances)} running` : "";
    const rows = instances.slice(0, MAX_ROWS).map((zone) => {
      const below = `${zoneName(zone.id)} · ${counted(zone.players, "player")} · ${zone.node?.address ?? "no node"}`;
      return this.#zoneRow(zone.id, { title: zone.recipe?.name ?? placeName(zone.id), aside: zone.recipe?.mode, below });
    });
    fill("instances", orElse(rows, "None is open"));
  }

  #showPartitions() {
    const partitions = this.#model.all("partition");
    /** @type {HTMLElement} */ (element("partitions").parentElement).hidden = partitions.length === 0;
    element("partitions-running").textContent = `${running(partitions)} running`;
    if (partitions.length > MAX_PARTITIONS) partitions.sort((a, b) => unownedFirst(a, b) || b.load - a.load);
    fill("partitions", partitions.slice(0, MAX_PARTITIONS).map(({ id }) => this.#zoneRow(id, { title: zoneName(id) })));
  }

  #showLatest() {
    const rows = this.#model.handoffs.slice(-RANKED_ROWS).map(({ number, player, from }) => ({
      key: number,
      colour: this.#model.nodeOf(player.zone)?.colour,
      title: playerName(player),
      aside: `${zoneName(from)} → ${zoneName(player.zone)}`,
      choose: this.#opening(() => this.#selection.openPlayer(player)),
    }));
    fill("latest", orElse(rows.reverse(), "None seen yet"));
  }

  #showFound() {
    const { matches, remark } = this.#search;
    const rows = Array.from(matches.values(), ({ player, absence }) => ({
      key: player.id,
      colour: absence ? undefined : this.#model.nodeOf(player.zone)?.colour,
      title: playerName(player),
      aside: absence ? "" : placeName(player.zone),
      below: [player.id, absence ?? (player.lingering ? "lingering" : [])].flat().join(" · "),
      choose: this.#opening(() => this.#selection.openPlayer(player)),
    }));
    fill("found", remark ? [...rows, { title: remark }] : rows);
  }

  #showCard() {
    const { player, zone, node } = this.#selection;
    /** @type {[string, Row[]]} */
    let [title, rows] = ["", []];
    if (player) [title, rows] = [playerName(player), this.#aboutPlayer(player)];
    else if (zone !== undefined) [title, rows] = [this.#model.zones.get(zone)?.recipe?.name ?? placeName(zone), this.#aboutZone(zone)];
    else if (node) [title, rows] = [`node ${node}`, this.#aboutNode(node)];
    element("card").hidden = !title;
    if (element("opened").textContent !== title) element("opened").textContent = title;
    fill("facts", rows);
  }

  /**
   * @param {Followed} followed
   * @returns {Row[]}
   */
  #aboutPlayer({ id, zone, from, absence }) {
    const player = this.#model.players.get(id);
    if (absence?.presence === "unknown") return [{ title: `${id} · ${whereaboutsText(absence)}` }];
    const isShown = player && (!absence || absence.presence === "in_world");
    const state = isShown ? `${player.lingering ? "lingering" : "online"} at ${player.x.toFixed(0)}, ${player.y.toFixed(0)}` : "";
    const below = this.#model.nodeOf(zone)?.address ?? "no node";
    return [
      { title: `number ${id}`, below: state || (absence ? whereaboutsText(absence) : "looking…") },
      this.#zoneRow(zone, { title: placeName(zone), aside: from === undefined ? "" : `from ${zoneName(from)}`, below }),
    ];
  }

  /**
   * @param {number} id
   * @returns {Row[]}
   */
  #aboutZone(id) {
    const zone = this.#model.zones.get(id);
    if (!zone) return [{ title: kindOf(id) === "zone" ? "It is unloaded" : "It has closed" }];
    const { node, recipe, players, queued } = zone;
    const crowd = kindOf(id) === "partition" ? "Named entities" : counted(players, "player");
    /** @type {Row[]} */
    const rows = [{ title: crowd, aside: node && loadOf(zone), below: queued > 0 ? `${grouped(queued)} queued for it` : "" }];
    if (recipe) {
      const traits = [recipe.mode, counted(recipe.capacity, "slot"), recipe.is_match && "match", recipe.is_persistent && "persistent"];
      rows.push({ title: placeName(id), below: traits.filter(Boolean).join(" · ") });
    }
    return [...rows, node ? this.#nodeRow(node) : { colour: UNOWNED, title: "No node runs it" }];
  }

  /**
   * @param {string} address
   * @returns {Row[]}
   */
  #aboutNode(address) {
    const node = this.#model.nodes.find((node) => node.address === address);
    if (!node) return [{ title: "It has gone" }];
    const title = Object.entries(node.runs).map(([kind, count]) => counted(count, kind)).join(" · ");
    const row = { colour: node.colour, title, below: `${counted(node.players, "player")} · ${percent(node.load)} of a core` };
    return node.unreachable ? [row, { colour: UNOWNED, title: "Out of service", below: node.unreachable }] : [row];
  }
}

/**
 * @param {string} text An empty text hides the notice.
 * @param {boolean} isLive
 */
export function showNotice(text, isLive) {
  // A screen reader would read the same text again.
  if (element("notice").textContent !== text) element("notice").textContent = text;
  element("notice").hidden = !text;
  document.body.classList.toggle("stale", !isLive);
}
