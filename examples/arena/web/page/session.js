// Keeps a player logged in. The client itself reconnects after an outage. This logs in again when that cannot
// work: `dev` has restarted with a new certificate, the token has expired, or the client has given up.

import { DisconnectError, devLogin } from "zoneweave";
import { Client } from "./bindings.js";

/** @import { ClientEvent } from "./bindings.js" */
/** @typedef {Awaited<ReturnType<typeof devLogin>>} Login */

const RETRY_MS = 1000;
/** The reasons for which a player who has been playing is logged in again without asking. */
const PASSING = new Set(["unreachable", "untrusted", "silent", "unavailable", "token_expired"]);

/** @type {(login: Login) => string} */
const serverOf = ({ gateways, certificateHash }) => `${[...gateways].sort()} ${certificateHash}`;

/**
 * `dev` has no accounts, so a name stands for one: it is the same player in any tab or browser.
 * @param {string} name
 * @returns {Promise<number>}
 */
async function playerFor(name) {
  const hash = await crypto.subtle.digest("SHA-256", new TextEncoder().encode(name.normalize()));
  return Number(new DataView(hash).getBigUint64(0) >> 11n);
}

/** @type {Client | undefined} One serves every login, as it knows how long Chromium will delay the next handshake. */
let loaded;

export class Session {
  /** @type {Client | undefined} It is set from the first connection until `close`. */
  client;
  #name;
  #onEvent;
  #hasPlayed = false;
  /** Why the last connection ended, once it has. */
  #reason = "";
  #wake = () => {};
  #stopListening = () => {};

  /**
   * @param {string} name
   * @param {(event: ClientEvent) => void} onEvent
   */
  constructor(name, onEvent) {
    this.#name = name;
    this.#onEvent = onEvent;
  }

  /** @returns {Promise<string>} Why the player is out: a key of `ENDINGS` in words.js. */
  async run() {
    /** @type {Login | string} */
    let next = await this.#logIn().catch((error) => (error instanceof TypeError ? "no_backend" : "login_refused"));
    if (typeof next === "string") return next;
    const client = (this.client = loaded ??= await Client.load("arena.wasm").catch((error) => void console.error(error)));
    if (!client) return "not_loaded";
    this.#stopListening = client.onAny((event) => {
      this.#hasPlayed ||= event.type === "Joined";
      if (event.type === "Disconnected") this.#end(event.why.reason);
      this.#onEvent(event);
    });
    while (typeof next !== "string") next = await this.#play(client, next);
    return next;
  }

  close() {
    this.#stopListening();
    if (this.#reason === "panic") loaded = undefined;
    this.client?.leave();
    this.client = undefined;
  }

  /** @returns {Promise<Login>} */
  async #logIn() {
    const start = new URLSearchParams(location.search).get("start") ?? "border";
    return devLogin({ player: await playerFor(this.#name), name: this.#name, data: `shielded ${start}` });
  }

  /** @param {string} reason */
  #end(reason) {
    this.#reason ||= reason;
    this.#wake();
  }

  /**
   * @param {Client} client
   * @param {Login} login
   * @returns {Promise<Login | string>} The login to go on with, or why there is none.
   */
  async #play(client, login) {
    client.leave();
    this.#reason = "";
    // A disconnect comes as an event too, so this is only for a login that could not be tried.
    client.connect(login).catch((error) => error instanceof DisconnectError || this.#end("broken"));
    for (;;) {
      await new Promise((resolve) => setTimeout((this.#wake = () => resolve(null)), RETRY_MS));
      if (this.#isOver()) return this.#reason;
      if (!this.#hasPlayed || client.phase === "playing") continue;
      const fresh = await this.#logIn().catch(() => undefined);
      if (this.#isOver()) return this.#reason;
      if (fresh && (this.#reason || serverOf(fresh) !== serverOf(login))) return fresh;
    }
  }

  /** @returns {boolean} */
  #isOver() {
    return !this.client || (this.#reason !== "" && !(this.#hasPlayed && PASSING.has(this.#reason)));
  }
}
