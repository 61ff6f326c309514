// The functions that the wasm imports, as crates/ffi/src/wasm.rs declares them.

import * as socket from "./socket.js";

const UTF8 = new TextDecoder();

/** Serves one wasm instance, and remembers what must be cleaned up if that traps. */
export class Host {
  /** @type {string | undefined} The message of the instance's panic. */
  panic;
  /** @type {Set<number>} */
  #sockets = new Set();

  /**
   * @param {() => WebAssembly.Memory} memory
   * @returns {WebAssembly.Imports}
   */
  imports(memory) {
    /** @type {(at: number, length: number) => Uint8Array<ArrayBuffer>} */
    const bytes = (at, length) => new Uint8Array(memory().buffer, at >>> 0, length);
    /** @type {(at: number, length: number) => string} */
    const text = (at, length) => UTF8.decode(bytes(at, length));
    /** @type {Record<string, (...args: number[]) => unknown>} */
    const zoneweave = {
      panicked: (at, length) => (this.panic = text(at, length)),
      now_ms: socket.nowMs,
      random: socket.random,
      abilities: socket.abilities,
      is_url: (at, length) => socket.isUrl(text(at, length)),
      open: (kind, url, urlLength, hash, hashLength) => {
        const id = socket.open(kind, text(url, urlLength), bytes(hash, hashLength));
        this.#sockets.add(id);
        return id;
      },
      state: socket.state,
      peek: socket.peek,
      take: (id, channel, at, length) => socket.take(id, channel, bytes(at, length)),
      send: (id, channel, at, length) => socket.send(id, channel, bytes(at, length)),
      close: (id, code) => {
        this.#sockets.delete(id);
        socket.close(id, code);
      },
    };
    return { zoneweave };
  }

  closeSockets() {
    for (const id of this.#sockets) socket.close(id, 0);
    this.#sockets.clear();
  }
}
