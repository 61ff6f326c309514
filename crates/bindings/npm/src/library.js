// One instance of a game's wasm, with one client in it. It calls the C ABI of crates/ffi, and turns statuses
// and traps into errors. A trap leaves the instance's memory in no known state, so nothing is called after one.

import { ZoneweaveError, messageOf } from "./errors.js";
import { Host } from "./host.js";
import { Reader } from "./reader.js";
import { Writer } from "./writer.js";

/** @typedef {string | URL | Response | BufferSource | WebAssembly.Module} WasmSource */
/** @typedef {number | bigint} Word */

/** What `zw_start` gives in the libraries that this package can drive. */
const VERSION = 1;
const [OK, NONE, SHORT_BUFFER, BAD_VALUE, STALE_BINDINGS] = [0, 1, -3, -4, -5];
/** Room for a length, a handle or a request's id. */
const WORD_BYTES = 8;

export class Library {
  /** @type {(error: ZoneweaveError) => void} Called once, before the error is thrown. */
  onPanic = () => {};

  #exports;
  #memory;
  #host;
  #view;
  #handle = 0n;
  #writer = new Writer();
  /** @type {Map<string, {at: number, capacity: number}>} */
  #buffers = new Map();
  /** @type {ZoneweaveError | undefined} Why nothing more can be called. */
  #ended;

  /**
   * @param {WasmSource} source
   * @param {bigint} stamp That of the bindings.
   * @returns {Promise<Library>}
   */
  static async load(source, stamp) {
    const host = new Host();
    /** @type {WebAssembly.Instance} */
    let instance;
    try {
      const imports = host.imports(() => /** @type {WebAssembly.Memory} */ (instance.exports.memory));
      instance = await WebAssembly.instantiate(await compile(source), imports);
    } catch (cause) {
      throw new ZoneweaveError("bad_wasm", `cannot load the game's wasm: ${messageOf(cause)}`, { cause });
    }
    if (!instance.exports.zw_start || !instance.exports.zw_open) {
      throw new ZoneweaveError("bad_wasm", "the wasm is not from a crate that calls `zoneweave_ffi::export!`");
    }
    return new Library(instance, host, stamp);
  }

  /**
   * @private
   * @param {WebAssembly.Instance} instance
   * @param {Host} host
   * @param {bigint} stamp
   */
  constructor({ exports }, host, stamp) {
    this.#exports = /** @type {Record<string, (...args: Word[]) => number>} */ (exports);
    this.#memory = /** @type {WebAssembly.Memory} */ (exports.memory);
    this.#view = new DataView(this.#memory.buffer);
    this.#host = host;
    if (this.#invoke("zw_start") !== VERSION) {
      throw new ZoneweaveError("bad_wasm", "the wasm and the `zoneweave` package are from different versions of Zoneweave");
    }
    const handle = this.buffer("word", WORD_BYTES);
    const status = this.#invoke("zw_open", stamp, handle);
    if (status !== OK) throw new ZoneweaveError(status === STALE_BINDINGS ? "stale_bindings" : "refused", this.#statusText(status));
    this.#handle = this.view.getBigUint64(handle, true);
  }

  /** @returns {DataView} The instance's memory. Any call may grow that, so ask again after one. */
  get view() {
    if (this.#view.buffer !== this.#memory.buffer) this.#view = new DataView(this.#memory.buffer);
    return this.#view;
  }

  /**
   * The address of a buffer that is kept for one purpose. Its contents are lost when it has to grow.
   * @param {string} purpose
   * @param {number} size
   * @returns {number}
   */
  buffer(purpose, size) {
    return this.#reserve(purpose, size).at;
  }

  /**
   * Puts a value in the instance's memory, and gives its address and length.
   * @template T
   * @param {(w: Writer, value: T) => void} write
   * @param {T} value
   * @param {string} [purpose] A second argument of one call needs its own.
   * @returns {[number, number]}
   */
  argument(write, value, purpose = "argument") {
    const bytes = this.#writer.encode(write, value);
    const at = this.buffer(purpose, bytes.length);
    new Uint8Array(this.#memory.buffer).set(bytes, at);
    return [at, bytes.length];
  }

  /**
   * @param {string} name
   * @param {...Word} args Those after the handle.
   * @returns {boolean} False if there is no such thing now, or a buffer is short.
   */
  call(name, ...args) {
    return this.#check(this.#invoke(name, this.#handle, ...args)) === OK;
  }

  /**
   * Calls a function that gives a value.
   * @template T
   * @param {(r: Reader, length: number) => T} read
   * @param {string} name
   * @param {...Word} args Those between the handle and the output.
   * @returns {T | undefined}
   */
  get(read, name, ...args) {
    const lengthAt = this.buffer("word", WORD_BYTES);
    for (let length = 0; ; ) {
      const { at, capacity } = this.#reserve("output", length);
      const status = this.#check(this.#invoke(name, this.#handle, ...args, at, capacity, lengthAt));
      if (status === NONE) return undefined;
      length = this.view.getUint32(lengthAt, true);
      if (status === OK) return read(new Reader(this.view, at), length);
    }
  }

  /**
   * Calls a function that gives a request's id.
   * @param {string} name
   * @param {...Word} args
   * @returns {bigint}
   */
  request(name, ...args) {
    const id = this.buffer("word", WORD_BYTES);
    this.call(name, ...args, id);
    return this.view.getBigUint64(id, true);
  }

  free() {
    if (!this.#ended) this.call("zw_free");
    this.#ended = new ZoneweaveError("freed", "the client has been freed");
    this.#host.closeSockets();
  }

  /**
   * @param {string} purpose
   * @param {number} size
   * @returns {{at: number, capacity: number}}
   */
  #reserve(purpose, size) {
    const old = this.#buffers.get(purpose);
    if (old && old.capacity >= size) return old;
    const capacity = Math.max(2 * size, 256);
    const buffer = { at: this.#invoke("zw_alloc", capacity) >>> 0, capacity };
    if (!buffer.at) throw new ZoneweaveError("refused", `the wasm has no memory for ${size} bytes`);
    if (old) this.#invoke("zw_dealloc", old.at, old.capacity);
    this.#buffers.set(purpose, buffer);
    return buffer;
  }

  /**
   * @param {string} name
   * @param {...Word} args
   * @returns {number}
   */
  #invoke(name, ...args) {
    if (this.#ended) throw this.#ended;
    try {
      return this.#exports[name](...args);
    } catch (cause) {
      const error = new ZoneweaveError("panic", this.#host.panic ?? `the wasm stopped: ${messageOf(cause)}`, { cause });
      this.#ended = error;
      this.#host.closeSockets();
      this.onPanic(error);
      throw error;
    }
  }

  /**
   * @param {number} status
   * @returns {number}
   */
  #check(status) {
    if (status >= OK || status === SHORT_BUFFER) return status;
    const message = this.get((r, length) => r.text(length), "zw_error") || this.#statusText(status);
    throw new ZoneweaveError(status === BAD_VALUE ? "bad_value" : "refused", message);
  }

  /**
   * @param {number} status
   * @returns {string}
   */
  #statusText(status) {
    const at = this.#invoke("zw_status_text", status) >>> 0;
    return new Reader(this.view, at).text(new Uint8Array(this.#memory.buffer, at).indexOf(0));
  }
}

/**
 * @param {WasmSource} source
 * @returns {Promise<WebAssembly.Module>}
 */
async function compile(source) {
  if (source instanceof WebAssembly.Module) return source;
  if (typeof source === "string" || source instanceof URL) return compile(await fetch(source));
  if (!(source instanceof Response)) return WebAssembly.compile(/** @type {BufferSource} */ (source));
  if (!source.ok) throw new Error(`${source.url} gave status ${source.status}`);
  const canStream = source.headers.get("content-type") === "application/wasm";
  return canStream ? WebAssembly.compileStreaming(source) : WebAssembly.compile(await source.arrayBuffer());
}
