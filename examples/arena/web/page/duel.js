// Duels: the button that challenges or leaves, other players' offers, and the last result.

import { element, input, nameTag, write } from "./dom.js";
import { MODES, RETURNS } from "./words.js";

/** @import { Command, Duel, Mode } from "./bindings.js" */
/** @import { Session } from "./session.js" */
/** @import { Frame, Happening } from "./shapes.js" */

/** How long a challenge stands. An offer also goes then, in case word of its end was missed. */
const CHALLENGE_MS = 60_000;
/** How long to wait for a challenger who should be there already. */
const ACCEPT_MS = 10_000;
const MAX_OFFERS = 32;
const TITLE = document.title;
/** @type {Record<Duel, string>} */
const BANNERS = {
  Waiting: "Waiting for a rival…",
  Fighting: "",
  Won: "You win!",
  Lost: "You lose.",
  Abandoned: "Your rival has gone.",
};

export class Duels {
  #session;
  /** The room of the player's last challenge. Each is new, because the last duel may still be open. */
  #room = "";
  #isChallenger = true;
  /** From a press until the player has gone in or come out, or is refused. */
  #isMoving = false;
  /** @type {{state: Duel, sinceMs: number, rival?: string, hasTimedOut?: boolean} | undefined} */
  #current;
  /** @type {Map<string, {line: HTMLElement, untilMs: number}>} By room. */
  #offers = new Map();

  /** @param {Session} session */
  constructor(session) {
    this.#session = session;
    element("offers").replaceChildren();
    element("mode").onchange = () => element("mode").blur();
    element("dismiss").onclick = () => showResult();
    element("challenge").onclick = ({ detail }) => {
      // The second half of a double click would undo the first.
      if (detail > 1) return;
      if (this.#current) return this.#move({ type: "Leave" });
      const [room] = crypto.getRandomValues(new BigUint64Array(1));
      this.#room = String(room);
      this.#move({ type: "Duel", room, mode: /** @type {Mode} */ (input("mode").value), challenge: true });
    };
  }

  /**
   * @param {Frame} frame
   * @param {number} nowMs
   * @returns {string | undefined} The banner, while the player is in a duel or on their way.
   */
  follow(frame, nowMs) {
    const { duel, events, me, status } = frame;
    // Between two maps there is no player, and so no telling whether the duel goes on.
    if (me) this.#track(frame, nowMs);
    events.forEach((event) => this.#hear(event, nowMs));
    this.#offers.forEach(({ untilMs }, room) => (duel || untilMs < nowMs) && this.#withdraw(room));
    const title = this.#offers.size > 0 ? `Duel offered! ${TITLE}` : TITLE;
    if (document.title !== title) document.title = title;
    write("challenge", this.#current ? "Leave" : "Duel");
    input("challenge").disabled = this.#isMoving || status !== "playing";
    input("mode").disabled = this.#isMoving || Boolean(this.#current);
    if (!duel) return this.#isMoving && !this.#current ? "Opening the duel…" : undefined;
    input("mode").value = duel.mode;
    return duel.state === "Waiting" && duel.starting ? "Get ready…" : BANNERS[duel.state];
  }

  close() {
    document.title = TITLE;
  }

  /** @param {Command} command */
  async #move(command) {
    if (this.#isMoving) return;
    this.#isMoving = true;
    if (command.type !== "Leave") {
      this.#isChallenger = command.type === "Duel";
      showResult();
    }
    const send = async () => this.#session.client?.command(command);
    const reply = await send().catch(() => undefined);
    if (reply?.type === "Going") return;
    this.#isMoving = false;
    showResult(reply ? "You cannot duel while you are down. Try again in a moment." : "That did not reach the server. Try again.");
  }

  /**
   * @param {Frame} frame
   * @param {number} nowMs
   */
  #track({ duel, others }, nowMs) {
    const was = this.#current;
    if (Boolean(duel) !== Boolean(was)) this.#isMoving = false;
    if (!duel) {
      if (was) showResult(...this.#outcome(was));
      this.#current = undefined;
      return;
    }
    const rival = others.find((other) => other.kind === "player")?.name ?? was?.rival;
    this.#current = { sinceMs: nowMs, ...was, state: duel.state, rival };
    const patienceMs = this.#isChallenger ? CHALLENGE_MS : ACCEPT_MS;
    if (duel.state === "Waiting" && rival === undefined && nowMs - this.#current.sinceMs > patienceMs) {
      this.#current.hasTimedOut = true;
      this.#move({ type: "Leave" });
    }
  }

  /**
   * @param {{state: Duel, rival?: string, hasTimedOut?: boolean}} duel As it last stood.
   * @returns {(string | Node)[]}
   */
  #outcome({ state, rival, hasTimedOut }) {
    if (state === "Won") return ["You beat ", nameTag(rival), "."];
    if (state === "Lost") return [nameTag(rival), " beat you."];
    if (state === "Abandoned") return [nameTag(rival), " left the duel."];
    if (state === "Fighting") return ["You left the duel."];
    if (!hasTimedOut) return [];
    return [this.#isChallenger ? "Nobody took up your challenge." : "The challenger has gone."];
  }

  /**
   * @param {Happening} event
   * @param {number} nowMs
   */
  #hear(event, nowMs) {
    if (event.kind === "challenge" && event.room !== this.#room) this.#offer(event, nowMs);
    if (event.kind === "challengeOver") this.#withdraw(event.room);
    if (event.kind === "returned" && RETURNS[event.why]) {
      // The duel is forgotten, so that its outcome does not replace the reason.
      this.#current = undefined;
      showResult(RETURNS[event.why]);
    }
    if (event.kind === "returned" || event.kind === "joined" || event.kind === "resynced") this.#isMoving = false;
    if (event.kind === "joined") this.#offers.forEach((_, room) => this.#withdraw(room));
  }

  /**
   * @param {{room: string, mode: Mode, name: string}} challenge
   * @param {number} nowMs
   */
  #offer({ room, mode, name }, nowMs) {
    if (this.#offers.has(room) || this.#offers.size >= MAX_OFFERS) return;
    const [line, text] = [document.createElement("li"), document.createElement("span")];
    const accept = Object.assign(document.createElement("button"), { type: "button", textContent: "Accept" });
    accept.onclick = ({ detail }) => void (detail > 1 || this.#move({ type: "Accept", room: BigInt(room), mode }));
    text.append(nameTag(name), ` wants a duel (${MODES[mode]})`);
    line.append(text, accept);
    element("offers").append(line);
    this.#offers.set(room, { line, untilMs: nowMs + CHALLENGE_MS });
  }

  /** @param {string} room */
  #withdraw(room) {
    this.#offers.get(room)?.line.remove();
    this.#offers.delete(room);
  }
}

/** @type {(...words: (string | Node)[]) => void} It stays until it is dismissed, or the next duel. */
function showResult(...words) {
  element("outcome").replaceChildren(...words);
  element("result").hidden = words.length === 0;
}
