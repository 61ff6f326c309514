// Writes the flat form, which crates/codec/src/flat.rs specifies. JavaScript would wrap, round or replace a
// value that does not fit its type, so every value is checked.

import { ZoneweaveError, messageOf } from "./errors.js";

const UTF8 = new TextEncoder();
const LONE_SURROGATE = /\p{Surrogate}/u;
const ONE_CHARACTER = /^\P{Surrogate}$/u;

export class Writer {
  #bytes = new Uint8Array(256);
  #length = 0;
  /** The last field that was begun, for errors. */
  #field = "";

  /**
   * Gives a value's flat form, which lasts until the next call.
   * @template T
   * @param {(w: Writer, value: T) => void} write
   * @param {T} value
   * @returns {Uint8Array}
   */
  encode(write, value) {
    this.#length = 0;
    this.#field = "the value";
    try {
      write(this, value);
    } catch (cause) {
      // This also catches a missing object, and a value that contains itself.
      throw new ZoneweaveError("bad_value", `${this.#field}: ${messageOf(cause)}`, { cause });
    }
    return this.#bytes.subarray(0, this.#length);
  }

  /**
   * @param {string} field
   * @returns {Writer}
   */
  at(field) {
    this.#field = field;
    return this;
  }

  /** @param {null} value */
  unit(value) {
    if (value !== null) refuse("null", value);
  }

  /** @param {boolean} value */
  bool(value) {
    if (typeof value !== "boolean") refuse("a boolean", value);
    this.u8(Number(value));
  }

  /** @param {number} value */
  u8(value) {
    this.#integer(value, 0, 0xff, 1);
  }

  /** @param {number} value */
  i8(value) {
    this.#integer(value, -0x80, 0x7f, 1);
  }

  /** @param {number} value */
  u16(value) {
    this.#integer(value, 0, 0xffff, 2);
  }

  /** @param {number} value */
  i16(value) {
    this.#integer(value, -0x8000, 0x7fff, 2);
  }

  /** @param {number} value */
  u32(value) {
    this.#integer(value, 0, 0xffffffff, 4);
  }

  /** @param {number} value */
  i32(value) {
    this.#integer(value, -0x80000000, 0x7fffffff, 4);
  }

  /** @param {bigint} value */
  u64(value) {
    this.#bigInteger(value, 64, BigInt.asUintN);
  }

  /** @param {bigint} value */
  i64(value) {
    this.#bigInteger(value, 64, BigInt.asIntN);
  }

  /** @param {bigint} value */
  u128(value) {
    this.#bigInteger(value, 128, BigInt.asUintN);
  }

  /** @param {bigint} value */
  i128(value) {
    this.#bigInteger(value, 128, BigInt.asIntN);
  }

  /** @param {bigint} value */
  entityId(value) {
    if (typeof value !== "bigint") refuse("a bigint", value);
    this.u64(value >> 64n);
    this.u64(BigInt.asUintN(64, value));
  }

  /** @param {string} value */
  char(value) {
    if (typeof value !== "string" || !ONE_CHARACTER.test(value)) refuse("one character", value);
    this.u32(value.codePointAt(0) ?? 0);
  }

  /** @param {string} value */
  text(value) {
    if (typeof value !== "string") refuse("a string", value);
    if (LONE_SURROGATE.test(value)) throw new TypeError("the string has half of a surrogate pair");
    this.bytes(UTF8.encode(value));
  }

  /**
   * @param {Uint8Array} value
   * @param {number} [length] That of a fixed array. Without it, a count is written.
   */
  bytes(value, length) {
    if (!(value instanceof Uint8Array)) refuse("a Uint8Array", value);
    this.#count(value.length, length);
    const at = this.#advance(value.length);
    this.#bytes.set(value, at);
  }

  /**
   * @template T
   * @param {readonly T[]} value
   * @param {(item: T) => void} write
   * @param {number} [length] That of a fixed array. Without it, a count is written.
   */
  list(value, write, length) {
    if (!Array.isArray(value)) refuse("an array", value);
    this.#count(value.length, length);
    for (const item of value) write(item);
  }

  /**
   * @template T
   * @param {ReadonlySet<T>} value
   * @param {(item: T) => void} write
   */
  set(value, write) {
    if (!(value instanceof Set)) refuse("a Set", value);
    this.list([...value], write);
  }

  /**
   * @template K, V
   * @param {readonly [K, V][]} value
   * @param {(key: K) => void} writeKey
   * @param {(item: V) => void} writeItem
   */
  pairs(value, writeKey, writeItem) {
    this.list(value, ([key, item]) => {
      writeKey(key);
      writeItem(item);
    });
  }

  /**
   * @template K, V
   * @param {ReadonlyMap<K, V>} value
   * @param {(key: K) => void} writeKey
   * @param {(item: V) => void} writeItem
   */
  map(value, writeKey, writeItem) {
    if (!(value instanceof Map)) refuse("a Map", value);
    this.pairs([...value], writeKey, writeItem);
  }

  /**
   * @template T
   * @param {T | null} value
   * @param {(item: T) => void} write
   */
  option(value, write) {
    this.bool(value !== null);
    if (value !== null) write(value);
  }

  /**
   * @param {string} type
   * @param {unknown} variant
   * @returns {never}
   */
  unknownVariant(type, variant) {
    refuse(`a variant of ${type}`, variant instanceof Object && "type" in variant ? variant.type : variant);
  }

  /**
   * @param {number} count
   * @param {number | undefined} fixed
   */
  #count(count, fixed) {
    if (fixed === undefined) this.u32(count);
    else if (count !== fixed) refuse(`${fixed} items`, count);
  }

  /**
   * @param {number} value
   * @param {number} min
   * @param {number} max
   * @param {number} size
   */
  #integer(value, min, max, size) {
    if (!Number.isInteger(value) || value < min || value > max) refuse(`an integer from ${min} to ${max}`, value);
    const at = this.#advance(size);
    for (let byte = 0; byte < size; byte++) this.#bytes[at + byte] = value >> (8 * byte);
  }

  /**
   * @param {bigint} value
   * @param {number} bits
   * @param {(bits: number, value: bigint) => bigint} wrap
   */
  #bigInteger(value, bits, wrap) {
    if (typeof value !== "bigint" || wrap(bits, value) !== value) {
      refuse(`${wrap === BigInt.asIntN ? "a signed" : "an unsigned"} bigint of ${bits} bits`, value);
    }
    for (let shift = 0n; shift < bits; shift += 32n) this.u32(Number(BigInt.asUintN(32, value >> shift)));
  }

  /**
   * @param {number} length
   * @returns {number} Where those bytes start.
   */
  #advance(length) {
    const at = this.#length;
    this.#length += length;
    if (this.#length > this.#bytes.length) {
      const grown = new Uint8Array(2 * this.#length);
      grown.set(this.#bytes);
      this.#bytes = grown;
    }
    return at;
  }
}

/**
 * @param {string} expected
 * @param {unknown} value
 * @returns {never}
 */
function refuse(expected, value) {
  let shown = value instanceof Object ? "an object" : String(value);
  if (typeof value === "string") shown = JSON.stringify(value.slice(0, 40));
  if (typeof value === "bigint") shown += "n";
  throw new TypeError(`expected ${expected}, got ${shown}`);
}
