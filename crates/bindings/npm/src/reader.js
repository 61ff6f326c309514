// Reads the flat form, which crates/codec/src/flat.rs specifies. The bytes come from the game's own library.

import { ZoneweaveError } from "./errors.js";

/** A byte order mark at the start of a string is part of the string. */
const UTF8 = new TextDecoder("utf-8", { ignoreBOM: true });

export class Reader {
  #view;
  #at;

  /**
   * @param {DataView} view
   * @param {number} at
   */
  constructor(view, at) {
    this.#view = view;
    this.#at = at;
  }

  /** @returns {null} */
  unit() {
    return null;
  }

  /** @returns {boolean} */
  bool() {
    return this.u8() !== 0;
  }

  /** @returns {number} */
  u8() {
    return this.#view.getUint8(this.#advance(1));
  }

  /** @returns {number} */
  i8() {
    return this.#view.getInt8(this.#advance(1));
  }

  /** @returns {number} */
  u16() {
    return this.#view.getUint16(this.#advance(2), true);
  }

  /** @returns {number} */
  i16() {
    return this.#view.getInt16(this.#advance(2), true);
  }

  /** @returns {number} */
  u32() {
    return this.#view.getUint32(this.#advance(4), true);
  }

  /** @returns {number} */
  i32() {
    return this.#view.getInt32(this.#advance(4), true);
  }

  /** @returns {bigint} */
  u64() {
    return this.#view.getBigUint64(this.#advance(8), true);
  }

  /** @returns {bigint} */
  i64() {
    return this.#view.getBigInt64(this.#advance(8), true);
  }

  /** @returns {bigint} */
  u128() {
    return this.u64() | (this.u64() << 64n);
  }

  /** @returns {bigint} */
  i128() {
    return BigInt.asIntN(128, this.u128());
  }

  /** @returns {bigint} */
  entityId() {
    return (this.u64() << 64n) | this.u64();
  }

  /** @returns {string} */
  char() {
    return String.fromCodePoint(this.u32());
  }

  /**
   * @param {number} [length] Without it, a count comes first.
   * @returns {string}
   */
  text(length = this.u32()) {
    return UTF8.decode(this.#borrow(length));
  }

  /**
   * @param {number} [length] Without it, a count comes first.
   * @returns {Uint8Array}
   */
  bytes(length = this.u32()) {
    return this.#borrow(length).slice();
  }

  /**
   * @template T
   * @param {() => T} item
   * @param {number} [length] Without it, a count comes first.
   * @returns {T[]}
   */
  list(item, length = this.u32()) {
    return Array.from({ length }, item);
  }

  /**
   * @template K, V
   * @param {() => K} key
   * @param {() => V} value
   * @returns {[K, V][]}
   */
  pairs(key, value) {
    return this.list(() => [key(), value()]);
  }

  /**
   * @param {string} type
   * @returns {never}
   */
  unknownVariant(type) {
    throw new ZoneweaveError("stale_bindings", `the library gave a variant of ${type} that the bindings lack`);
  }

  /**
   * @param {number} length
   * @returns {Uint8Array}
   */
  #borrow(length) {
    return new Uint8Array(this.#view.buffer, this.#advance(length), length);
  }

  /**
   * @param {number} length
   * @returns {number} Where those bytes start.
   */
  #advance(length) {
    this.#at += length;
    return this.#at - length;
  }
}
