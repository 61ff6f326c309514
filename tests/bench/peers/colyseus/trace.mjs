// Reads the trace: every player's state on every tick. ../README.md gives the format.

import { Buffer } from "node:buffer";

/**
 * One player on one tick.
 * @typedef {Record<"x" | "y" | "vx" | "vy" | "facing" | "hp" | "action", number>} Player
 */

const HEADER_BYTES = 12;
const PLAYER_BYTES = 16;

/** A whole run. It stays as bytes, so that it gives the garbage collector no work. */
export class Trace {
  /** @param {Buffer} bytes At least the header. */
  constructor(bytes) {
    this.data = new DataView(bytes.buffer, bytes.byteOffset, bytes.length);
    this.players = this.data.getUint32(0, true);
    this.warmUp = this.data.getUint32(4, true);
    this.measured = this.data.getUint32(8, true);
    this.ticks = this.warmUp + this.measured;
    if (this.players === 0 || this.measured === 0) {
      throw new Error("the trace needs a player and a measured tick");
    }
  }

  /**
   * Reads as much as the header declares, without waiting for the input to close.
   * @param {AsyncIterable<Buffer>} input
   */
  static async read(input) {
    const chunks = [];
    let length = 0;
    let needed = HEADER_BYTES;
    for await (const chunk of input) {
      chunks.push(chunk);
      length += chunk.length;
      if (length < needed) continue;
      const trace = new Trace(Buffer.concat(chunks));
      needed = HEADER_BYTES + trace.ticks * trace.players * PLAYER_BYTES;
      if (length >= needed) return trace;
    }
    throw new Error("the trace ends early");
  }

  /**
   * Makes one object for each player, to be filled by `load`.
   * @returns {Player[]}
   */
  blank() {
    const player = () => ({ x: 0, y: 0, vx: 0, vy: 0, facing: 0, hp: 0, action: 0 });
    return Array.from({ length: this.players }, player);
  }

  /**
   * Overwrites `players` with their state on `tick`.
   * @param {number} tick
   * @param {Player[]} players
   */
  load(tick, players) {
    let at = HEADER_BYTES + tick * this.players * PLAYER_BYTES;
    for (const player of players) {
      player.x = this.data.getInt32(at, true);
      player.y = this.data.getInt32(at + 4, true);
      player.vx = this.data.getInt16(at + 8, true);
      player.vy = this.data.getInt16(at + 10, true);
      player.facing = this.data.getUint8(at + 12);
      player.hp = this.data.getUint8(at + 13);
      player.action = this.data.getUint8(at + 14);
      if (player.x < 0 || player.y < 0) throw new Error("the trace has a negative position");
      at += PLAYER_BYTES;
    }
  }
}
