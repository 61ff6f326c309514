import { runInBackground } from "./background.js";
import { Debug } from "./debug.js";
import { DisconnectError, ZoneweaveError } from "./errors.js";
import { Frame } from "./frame.js";
import { Listeners } from "./listeners.js";
import { Promises } from "./promises.js";
import { Reader } from "./reader.js";

/** @import { Entity, Game, GameTypes, Name, Options, Phase } from "./game.js" */
/** @import { Library } from "./library.js" */
/** @import { Writer } from "./writer.js" */

/**
 * @typedef {object} ConnectOptions
 * @property {string[]} gateways Each is `host:port`. They are tried in turn, from a random one.
 * @property {string} token The login token, from your backend.
 * @property {string} [certificateHash] The SHA-256 of the one certificate to trust, in hexadecimal.
 * @property {Record<string, Uint8Array>} [contentFiles] Files for the game's `load`, by path.
 * @property {Record<string, string>} [settings] Settings for the game's `load`.
 */

/** When the game has not polled for this long, the package does. */
const MAX_POLL_GAP_MS = 100;
/** An input is at most 64 bytes on the wire, and its flat form is far shorter than this. */
const ZEROS = new DataView(new ArrayBuffer(1 << 16));

/**
 * One player's connection to a world. Get one from `Client.load` in the game's bindings.
 * @template {GameTypes} G
 */
export class GameClient {
  #library;
  #game;
  #frame;
  #zeroInput;
  #promises = new Promises();
  /** @type {Listeners<G["clientEvent"]>} */
  #listeners = new Listeners();
  /** @type {(() => void) | undefined} It is set for as long as a session lasts. */
  #stopBackground;
  #nowMs = 0;
  #gamePolledMs = -Infinity;

  /**
   * @protected
   * @param {Library} library
   * @param {Game<G>} game
   */
  constructor(library, game) {
    this.#library = library;
    this.#game = game;
    /** @type {Frame<G>} */
    const frame = new Frame(library, game);
    this.#frame = frame;
    this.#zeroInput = game.readInput(new Reader(ZEROS, 0));
    library.onPanic = (error) => this.#handlePanic(error);
    /**
     * The game's lookups. Each gives `undefined` until the map is loaded.
     * @readonly
     * @type {G["lookups"]}
     */
    this.lookups = game.lookups((index, write, read) => library.get(read, "zw_lookup", index, ...library.argument(write, null)));
    /** @readonly */
    this.debug = new Debug(library, () => this.me?.id);
  }

  /** @returns {Phase} */
  get phase() {
    return this.#frame.phase;
  }

  /** @returns {number} The place in the login queue, from 1, or 0. */
  get queuePlace() {
    return this.#frame.queuePlace;
  }

  /** @returns {Readonly<Entity<G["public"]>> | null} The player's own entity. */
  get me() {
    return this.#frame.me;
  }

  /** @returns {readonly Readonly<Entity<G["public"]>>[]} Every other entity in view. Each poll reuses the array. */
  get others() {
    return this.#frame.others;
  }

  /** @returns {G["private"] | null} */
  get private() {
    return this.#frame.private;
  }

  /** @returns {G["predicted"] | null} */
  get predicted() {
    return this.#frame.predicted;
  }

  /** @returns {G["world"] | null} The shape of the world or the instance, once its map is loaded. */
  get world() {
    return this.#frame.world;
  }

  /**
   * An entity in view, the player's own too.
   * @param {bigint} id
   * @returns {Readonly<Entity<G["public"]>> | undefined}
   */
  entity(id) {
    return this.#frame.entity(id);
  }

  /** @returns {G["stats"] | null} What the client has measured. */
  stats() {
    return this.#library.get(this.#game.readStats, "zw_stats") ?? null;
  }

  /**
   * Logs in, and resolves when the player is in the world. It may be called again after a disconnect.
   * @param {ConnectOptions} options
   * @returns {Promise<void>}
   */
  async connect({ gateways, token, certificateHash, contentFiles = {}, settings = {} }) {
    if (this.#stopBackground) throw new ZoneweaveError("refused", "the client has a session: call `leave` first");
    /** @type {Options} */
    const options = {
      gateways,
      token,
      trust: certificateHash ? { type: "CertificateHash", value: certificateHash } : { type: "PublicRoots" },
      serverName: null,
      contentDir: null,
      contentFiles: new Map(Object.entries(contentFiles)),
      settings: new Map(Object.entries(settings)),
    };
    this.#send("zw_connect", this.#game.writeOptions, options);
    this.#frame = new Frame(this.#library, this.#game);
    this.#frame.phase = "connecting";
    this.#stopBackground = runInBackground({
      onTimer: () => this.#pollIfOverdue(),
      // A hidden page hears no key being released, so the player would walk on.
      onHidden: () => this.#send("zw_set_input", this.#game.writeInput, this.#zeroInput),
      onPageHide: () => this.leave(),
    });
    await this.#promises.add("join");
  }

  /**
   * Replaces the login token with a newer one for the same player.
   * @param {string} token
   */
  setToken(token) {
    this.#send("zw_set_token", (w, text) => w.text(text), token);
  }

  /** Logs out, if there is a session. */
  leave() {
    if (!this.#stopBackground) return;
    this.#library.call("zw_leave");
    this.#poll(this.#nowMs);
  }

  /** Logs out for good. Later calls throw, but for `leave` and `free`. */
  free() {
    this.leave();
    // A listener may have connected again.
    this.#endSession();
    this.#promises.rejectAll(new DisconnectError({ reason: "left", message: "the client has been freed" }));
    this.#library.free();
  }

  /**
   * Sets the input of every tick from now on. Fields that are left out are zero.
   * @param {G["partialInput"]} input
   */
  setInput(input) {
    this.#send("zw_set_input", this.#game.writeInput, this.#complete(input));
  }

  /**
   * Lays the fields that are not zero over the input, for exactly one tick.
   * @param {G["partialInput"]} input
   */
  press(input) {
    this.#send("zw_press", this.#game.writeInput, this.#complete(input));
  }

  /**
   * Receives, predicts and sends, updates the client's properties, and then calls listeners. Call it on
   * each frame, before drawing.
   * @param {number} [nowMs] The time that `requestAnimationFrame` gave.
   */
  poll(nowMs = performance.now()) {
    if (!Number.isFinite(nowMs)) throw new ZoneweaveError("bad_value", "the time must be a finite number");
    this.#gamePolledMs = performance.now();
    // The package polls by `performance.now()` too, so a time from another start would stop the client's clock.
    this.#poll(Math.max(this.#gamePolledMs - MAX_POLL_GAP_MS, Math.min(nowMs, this.#gamePolledMs)));
  }

  /**
   * Listens for one type of event.
   * @template {G["clientEvent"]["type"]} Type
   * @param {Type} type
   * @param {(event: Extract<G["clientEvent"], {type: Type}>) => void} listener
   * @returns {() => void} It removes the listener.
   */
  on(type, listener) {
    return this.onAny((event) => {
      if (event.type === type) listener(/** @type {Extract<G["clientEvent"], {type: Type}>} */ (event));
    });
  }

  /**
   * Listens for every event.
   * @param {(event: G["clientEvent"]) => void} listener
   * @returns {() => void} It removes the listener.
   */
  onAny(listener) {
    return this.#listeners.add(listener);
  }

  /**
   * Sends a command, which is carried out exactly once and in order. It throws if it cannot be sent.
   * @param {G["command"]} command
   * @returns {Promise<G["reply"]> & {id: bigint}} The id is that of the `Reply` or `Failed` event.
   */
  command(command) {
    const id = this.#library.request("zw_command", ...this.#library.argument(this.#game.writeCommand, command));
    return Object.assign(this.#promises.add(`command ${id}`), { id });
  }

  /**
   * Asks a named entity, once at most. It throws if the query cannot be sent.
   * @param {Name} name
   * @param {G["command"]} command
   * @returns {Promise<G["reply"]> & {id: bigint}} The id is that of the `Answer` or `QueryFailed` event.
   */
  query(name, command) {
    const whom = this.#library.argument(this.#game.writeName, name, "name");
    const id = this.#library.request("zw_query", ...whom, ...this.#library.argument(this.#game.writeCommand, command));
    return Object.assign(this.#promises.add(`query ${id}`), { id });
  }

  /**
   * Asks to follow a named entity. The `Subscribed` or the `Unsubscribed` event answers.
   * @param {Name} name
   */
  subscribe(name) {
    this.#send("zw_subscribe", this.#game.writeName, name);
  }

  /** @param {Name} name */
  unsubscribe(name) {
    this.#send("zw_unsubscribe", this.#game.writeName, name);
  }

  /**
   * The newest public state of a named entity that the client follows.
   * @param {Name} name
   * @returns {G["public"] | null}
   */
  named(name) {
    return this.#library.get(this.#game.readPublic, "zw_named", ...this.#library.argument(this.#game.writeName, name)) ?? null;
  }

  /**
   * @template T
   * @param {string} name
   * @param {(w: Writer, value: T) => void} write
   * @param {T} value
   */
  #send(name, write, value) {
    this.#library.call(name, ...this.#library.argument(write, value));
  }

  /**
   * @param {G["partialInput"]} input
   * @returns {G["input"]}
   */
  #complete(input) {
    if (!this.#game.inputHasFields) return input;
    if (typeof input !== "object" || input === null) throw new ZoneweaveError("bad_value", "the input must be an object");
    const whole = { .../** @type {Record<string, unknown>} */ (this.#zeroInput) };
    for (const [field, value] of Object.entries(input)) {
      if (!Object.hasOwn(whole, field)) throw new ZoneweaveError("bad_value", `the input has no field \`${field}\``);
      if (value !== undefined) whole[field] = value;
    }
    return whole;
  }

  /** @param {number} nowMs */
  #poll(nowMs) {
    // A frame's time may be before that of a poll that the timer has made since.
    this.#nowMs = Math.max(this.#nowMs, nowMs);
    this.#frame.poll(this.#nowMs);
    for (let event; (event = this.#library.get(this.#game.readClientEvent, "zw_next_event")); ) {
      this.#promises.handle(event);
      this.#listeners.push(event);
    }
    if (this.phase === "disconnected") this.#endSession();
    this.#listeners.dispatch();
  }

  #pollIfOverdue() {
    const nowMs = performance.now();
    if (!this.#stopBackground || nowMs - this.#gamePolledMs < MAX_POLL_GAP_MS) return;
    try {
      this.#poll(nowMs);
    } catch (error) {
      // The game has heard of a panic as a `Disconnected` event.
      if (!(error instanceof ZoneweaveError && error.code === "panic")) throw error;
    }
  }

  #endSession() {
    this.#stopBackground?.();
    this.#stopBackground = undefined;
    this.#frame.phase = "disconnected";
  }

  /** @param {ZoneweaveError} error */
  #handlePanic(error) {
    if (!this.#stopBackground) return;
    this.#endSession();
    this.#promises.rejectAll(error);
    const why = { reason: "panic", message: error.message, text: null, bannedUntilUnixMs: null };
    const event = { type: "Disconnected", why };
    this.#listeners.push(event);
    this.#listeners.dispatch();
  }
}
