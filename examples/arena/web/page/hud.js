// The overlay and its controls. Text from players is only ever set as `textContent`, so it cannot
// inject markup.

/** @import { Frame, GameEvent, Me, Point, Session, Stats } from "./arena.js" */

const SHOW_EVERY_MS = 100;
const MAX_FEED_LINES = 5;

/** @type {(id: string) => HTMLElement} */
export const element = (id) => /** @type {HTMLElement} */ (document.getElementById(id));
/** @type {(id: string) => HTMLInputElement} */
export const input = (id) => /** @type {HTMLInputElement} */ (element(id));

/** @type {(point: Point) => string} */
const position = (point) => point.map((metres) => metres.toFixed(2)).join(", ");
/** @type {(share: number) => string} */
const percent = (share) => `${Math.round(share * 100)}%`;

export class Hud {
  #shownMs = 0;
  #cutUntilMs = 0;
  /** @type {{atMs: number, stats: Stats}[]} The samples of the last second. */
  #samples = [];

  /** @param {Session} session */
  constructor(session) {
    const impair = () => {
      const [lag, loss] = [input("add-lag").value, input("add-loss").value];
      session.impair(`rtt=${lag}ms,loss=${loss}%`);
      [element("lag-added").textContent, element("loss-added").textContent] = [`${lag} ms`, `${loss}%`];
    };
    impair();
    element("controls").oninput = impair;
    element("hud").onclick = (event) => {
      const control = /** @type {HTMLElement} */ (event.target);
      const seconds = Number(control.dataset.cut);
      if (seconds) {
        session.cut(seconds);
        this.#cutUntilMs = performance.now() + seconds * 1000;
      }
      // Drop the focus after a click, so that Space and the arrows go back to the game.
      if (event.detail > 0 && !control.closest("select")) setTimeout(() => /** @type {HTMLElement} */ (document.activeElement).blur());
    };
  }

  /**
   * @param {Frame & {me: Me}} frame
   * @param {number} nowMs
   * @param {string} [duel] The banner's text, during a duel.
   */
  show(frame, nowMs, duel) {
    frame.events.forEach((event) => report(event, frame));
    if (nowMs - this.#shownMs < SHOW_EVERY_MS) return;
    this.#shownMs = nowMs;
    const { me, stats } = frame;
    this.#samples = [...this.#samples.slice(-10), { atMs: nowMs, stats }];
    const [first] = this.#samples;
    /** @type {(total: keyof Stats) => string} */
    const rate = (total) => ((stats[total] - first.stats[total]) / Math.max(1, nowMs - first.atMs)).toFixed(1);
    const roundTrip = `${Math.round(stats.roundTripMs)} ms`;
    const texts = {
      name: me.name,
      coins: me.coins === null ? "" : `● ${me.coins}`,
      glance: `zone ${frame.zone} · ${roundTrip}`,
      place: `${frame.zone} on ${frame.node?.toString(16).padStart(4, "0") ?? "…"}`,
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
      banner: this.#banner(frame, nowMs, duel),
    };
    Object.entries(texts).forEach(([id, text]) => (element(id).textContent = String(text)));
    element("banner").hidden = !texts.banner;
    /** @type {HTMLMeterElement} */ (element("health")).value = me.health;
  }

  /**
   * @param {Frame & {me: Me}} frame
   * @param {number} nowMs
   * @param {string} [duel]
   * @returns {string}
   */
  #banner({ status, me, queuePlace }, nowMs, duel) {
    if (nowMs < this.#cutUntilMs) return `Link cut for ${Math.ceil((this.#cutUntilMs - nowMs) / 1000)} s more`;
    if (queuePlace) return `Reconnecting… You are number ${queuePlace.toLocaleString("en")} in the queue.`;
    if (status === "reconnecting") return "Reconnecting… If the server has restarted, reload.";
    return duel ?? (me.health === 0 ? "You are down. Back in a moment…" : "");
  }
}

/**
 * @param {GameEvent} event
 * @param {Frame & {me: Me}} frame
 */
function report(event, { me, others, zone }) {
  const line = document.createElement("li");
  if (event.kind === "died") {
    const fighters = [me, ...others.filter((other) => other.kind === "player")];
    const [attacker, victim] = [event.attacker, event.victim].map((id) => {
      const textContent = fighters.find((fighter) => fighter.id === id)?.name ?? "Someone";
      return Object.assign(document.createElement("bdi"), { textContent });
    });
    line.append(attacker, " took down ", victim);
  } else if (event.kind === "handoff" || event.kind === "resumed" || event.kind === "resynced") {
    const notice = {
      handoff: `Handed to zone ${zone}`,
      resumed: "Back: caught up by delta",
      resynced: "Back: one full snapshot",
    };
    Object.assign(line, { className: "notice", textContent: notice[event.kind] });
  } else if (event.kind === "challenge") {
    Object.assign(line, { className: "notice", textContent: `A duel is on offer, by ${event.mode}` });
  } else if (event.kind === "returned" && event.why !== "left") {
    Object.assign(line, { className: "notice", textContent: `No duel: ${event.why}` });
  } else {
    return;
  }
  const feed = element("feed");
  line.onanimationend = () => line.remove();
  feed.append(line);
  if (feed.children.length > MAX_FEED_LINES) feed.firstChild?.remove();
}
