// The duel button, which challenges, accepts or leaves, and the banner's text during a duel.

import { element, input } from "./hud.js";

/** @import { Frame, Session } from "./arena.js" */

const OFFER_MS = 10_000;
const BANNERS = {
  waiting: "Waiting for a rival…",
  fighting: "",
  won: "You win!",
  lost: "You lose.",
  abandoned: "Your rival has gone.",
};

export class Duels {
  #room = crypto.getRandomValues(new Uint32Array(1))[0];
  #inside = false;
  /** @type {{room: number, mode: string, untilMs: number} | undefined} Another player's challenge. */
  #offer;

  /** @param {Session} session */
  constructor(session) {
    element("mode").onchange = () => element("mode").blur();
    element("challenge").onclick = () => {
      if (this.#inside) session.retire();
      else if (this.#offer) session.duel(this.#offer.room, this.#offer.mode, false);
      else session.duel(this.#room, input("mode").value, true);
      this.#offer = undefined;
    };
  }

  /**
   * @param {Frame} frame
   * @param {number} nowMs
   * @returns {string | undefined} The banner, while the player is in a duel.
   */
  follow({ duel, events }, nowMs) {
    for (const event of events) {
      if (event.kind === "challenge" && event.room !== this.#room) this.#offer = { ...event, untilMs: nowMs + OFFER_MS };
    }
    if (duel || (this.#offer && this.#offer.untilMs < nowMs)) this.#offer = undefined;
    this.#inside = Boolean(duel);
    const label = duel ? "Leave" : this.#offer ? "Accept" : "Duel";
    if (element("challenge").textContent !== label) element("challenge").textContent = label;
    input("mode").disabled = this.#inside;
    if (!duel) return undefined;
    input("mode").value = duel.mode;
    return duel.state === "waiting" && duel.starting ? "Get ready…" : BANNERS[duel.state];
  }
}
