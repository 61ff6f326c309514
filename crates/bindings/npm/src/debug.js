import { halves } from "./frame.js";
import { Reader } from "./reader.js";

/** @import { Library } from "./library.js" */

/** @typedef {{x: number, y: number, z: number}} Position */

/** For tests, and for showing what the netcode does. */
export class Debug {
  #library;
  #ownId;

  /**
   * @param {Library} library
   * @param {() => bigint | undefined} ownId
   */
  constructor(library, ownId) {
    this.#library = library;
    this.#ownId = ownId;
  }

  /**
   * Where the server last had an entity, the player's own too.
   * @param {bigint} id
   * @returns {Position | null}
   */
  serverPosition(id) {
    return this.#position(BigInt(id), 0);
  }

  /**
   * Where the player is predicted to be, with no smoothing.
   * @returns {Position | null}
   */
  predictedPosition() {
    const id = this.#ownId();
    return id === undefined ? null : this.#position(id, 1);
  }

  /**
   * Sets any of `rtt=150ms,jitter=30ms,loss=20%,rate=64kbit`, and clears the rest.
   * @param {string} impairment
   */
  impair(impairment) {
    this.#library.call("zw_impair", ...this.#library.argument((w, text) => w.text(text), impairment));
  }

  /**
   * Lets nothing through for this long.
   * @param {number} ms
   */
  cut(ms) {
    this.#library.call("zw_cut", Math.max(0, Number(ms)));
  }

  /**
   * @param {bigint} id
   * @param {number} kind
   * @returns {Position | null}
   */
  #position(id, kind) {
    const at = this.#library.buffer("position", 12);
    if (!this.#library.call("zw_raw_position", ...halves(id), kind, at)) return null;
    const r = new Reader(this.#library.view, at);
    return { x: r.i32(), y: r.i32(), z: r.i32() };
  }
}
