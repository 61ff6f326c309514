// The overlay: the player's own card, the banner, the feed, the signs of hits, and the Netcode panel.

import { TURN } from "./canvas.js";
import { element, input, nameTag, say, write } from "./dom.js";

/** @import { Session } from "./session.js" */
/** @import { Fighter, Frame, Happening, Me, Point, Stats } from "./shapes.js" */

const SHOW_EVERY_MS = 100;
const MAX_FEED_LINES = 5;

/** @type {(point: Point) => string} */
const position = (point) => point.map((metres) => metres.toFixed(2)).join(", ");
/** @type {(share: number) => string} */
const percent = (share) => `${Math.round(share * 100)}%`;
/** @type {(place: number) => string} */
export const inQueue = (place) => `You are number ${place.toLocaleString("en")} in the queue.`;

export class Hud {
  #session;
  #shownMs = 0;
  #cutUntilMs = 0;
  /** @type {{atMs: number, stats: Stats}[]} The samples of the last second. */
  #samples = [];

  /** @param {Session} session */
  constructor(session) {
    this.#session = session;
    element("feed").replaceChildren();
    element("controls").oninput = () => this.#impair();
    element("hud").onclick = (event) => {
      const control = /** @type {HTMLElement} */ (event.target);
      const cutMs = Number(control.dataset.cut) * 1000;
      if (cutMs && session.client?.phase !== "disconnected") {
        session.client?.debug.cut(cutMs);
        this.#cutUntilMs = performance.now() + cutMs;
      }
      // Drop the focus after a click, so that Space and the arrows go back to the game.
      if (event.detail > 0 && !control.closest("select")) setTimeout(() => /** @type {HTMLElement} */ (document.activeElement).blur());
    };
  }

  /**
   * @param {Frame} frame
   * @param {number} nowMs
   * @param {string} [duel] The banner's text, during a duel.
   */
  show(frame, nowMs, duel) {
    for (const event of frame.events) {
      if (event.kind === "joined") this.#start();
      if (event.kind === "hit" && event.attacker && frame.me && event.victim?.id === frame.me.id) pointTo(event.attacker, frame.me);
      report(event, frame);
    }
    say("banner", this.#banner(frame, nowMs, duel));
    const { me, stats } = frame;
    if (!me || nowMs - this.#shownMs < SHOW_EVERY_MS) return;
    this.#shownMs = nowMs;
    this.#samples = [...this.#samples.slice(-10), { atMs: nowMs, stats }];
    const [first] = this.#samples;
    /** @type {(total: "bytesUp" | "bytesDown") => string} */
    const rate = (total) => ((stats[total] - first.stats[total]) / Math.max(1, nowMs - first.atMs)).toFixed(1);
    const roundTrip = `${Math.round(stats.roundTripMs)} ms`;
    const texts = {
      name: me.name,
      coins: me.coins === null ? "" : `● ${me.coins}`,
      glance: `zone ${frame.zone} · ${roundTrip}`,
      place: `${frame.zone} on ${frame.node?.toString(16).padStart(4, "0") ?? "…"}`,
      transport: stats.isWebsocket ? "WebSocket" : "WebTransport",
      "round-trip": roundTrip,
      loss: `↓ ${percent(stats.lossDown)}  ↑ ${percent(stats.lossUp)}`,
      traffic: `↓ ${rate("bytesDown")}  ↑ ${rate("bytesUp")} kB/s`,
      pending: stats.pendingInputs,
      corrections: stats.corrections,
      handoffs: stats.handoffs,
      reconnects: `${stats.resumesDelta} delta, ${stats.resumesFull} full`,
      mismatches: stats.hashMismatches,
      predicted: position(me.predicted),
      server: position(me.server),
    };
    Object.entries(texts).forEach(([id, text]) => write(id, String(text)));
    if (me.score) write("score", `Duels: ${me.score.wins} won, ${me.score.losses} lost`);
    element("shield").hidden = !me.shielded;
    /** @type {HTMLMeterElement} */ (element("health")).value = me.health;
  }

  /** A new login has its own counts, and a link with no lag or loss added. */
  #start() {
    this.#samples = [];
    this.#impair();
  }

  #impair() {
    const [lag, loss, { client }] = [input("add-lag").value, input("add-loss").value, this.#session];
    if (client?.phase !== "disconnected") client?.debug.impair(`rtt=${lag}ms,loss=${loss}%`);
    write("lag-added", `${lag} ms`);
    write("loss-added", `${loss}%`);
  }

  /**
   * @param {Frame} frame
   * @param {number} nowMs
   * @param {string} [duel]
   * @returns {string}
   */
  #banner({ status, me, queuePlace }, nowMs, duel) {
    if (nowMs < this.#cutUntilMs) return `Link cut for ${Math.ceil((this.#cutUntilMs - nowMs) / 1000)} s more`;
    if (queuePlace) return `Reconnecting… ${inQueue(queuePlace)}`;
    if (status !== "playing") return "Connection lost. Reconnecting…";
    return duel ?? (me?.health === 0 ? "You are down. Back in a moment…" : "");
  }
}

/** @type {(attacker: Fighter, me: Me) => void} Weapons reach well past the screen's edge, so this says where a hit came from. */
function pointTo({ id, name, at }, me) {
  const [east, north] = [at[0] - me.at[0], at[1] - me.at[1]];
  const [sign, label] = [document.createElement("li"), document.createElement("span")];
  label.append(nameTag(name), ` · ${Math.round(Math.hypot(east, north))} m`);
  sign.append(label);
  sign.style.setProperty("--towards", `${-Math.atan2(north, east) / TURN}turn`);
  sign.onanimationend = () => sign.remove();
  document.getElementById(`hit-${id}`)?.remove();
  element("hits").append(Object.assign(sign, { id: `hit-${id}` }));
}

/** @type {(event: Happening, frame: Frame) => void} */
function report(event, { zone }) {
  const line = document.createElement("li");
  if (event.kind === "died") {
    line.append(nameTag(event.attacker?.name), " took down ", nameTag(event.victim?.name));
  } else if (event.kind === "handoff" || event.kind === "resumed" || event.kind === "resynced") {
    const notice = {
      handoff: `Handed to zone ${zone}`,
      resumed: "Back: caught up by delta",
      resynced: "Back: one full snapshot",
    };
    Object.assign(line, { className: "notice", textContent: notice[event.kind] });
  } else {
    return;
  }
  const feed = element("feed");
  line.onanimationend = () => line.remove();
  feed.prepend(line);
  if (feed.children.length > MAX_FEED_LINES) feed.lastChild?.remove();
}
