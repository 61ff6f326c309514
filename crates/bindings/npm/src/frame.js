// What the last poll showed. State is decoded only when its revision has changed.

import { Reader } from "./reader.js";

/** @import { Entity, Game, GameTypes, Phase } from "./game.js" */
/** @import { Library } from "./library.js" */

/** Offsets in `zw_entity` and `zw_frame` of zoneweave.h. */
const ENTITY = { pos: 16, vel: 28, slot: 40, revision: 44, carrier: 48, localPos: 64, yaw: 76, size: 80 };
const FRAME = { phase: 80, queuePlace: 84, others: 88, private: 96, predicted: 100, world: 104, size: 112 };
const AT_REST = { x: 0, y: 0, z: 0, vx: 0, vy: 0, vz: 0, yaw: 0, ride: null };
/** @type {Phase[]} */
const PHASES = ["connecting", "playing", "reconnecting", "disconnected"];

/**
 * @template Public
 * @typedef {object} Tracked
 * @property {Entity<Public>} entity
 * @property {number[]} words The id, in a form that can be compared with memory without making a bigint.
 * @property {number} revision
 * @property {number} seen The number of the last poll that had it.
 */

/** @template {GameTypes} G */
export class Frame {
  /** @type {Phase} */
  phase = "disconnected";
  queuePlace = 0;
  /** @type {Entity<G["public"]> | null} */
  me = null;
  /** @type {Entity<G["public"]>[]} */
  others = [];
  /** @type {G["private"] | null} */
  private = null;
  /** @type {G["predicted"] | null} */
  predicted = null;
  /** @type {G["world"] | null} */
  world = null;

  #library;
  #game;
  #polls = 0;
  #revisions = { private: 0, predicted: 0, world: 0 };
  /** @type {Map<bigint, Tracked<G["public"]>>} */
  #byId = new Map();
  /** @type {(Tracked<G["public"]> | undefined)[]} The player is first, and each other one after its slot. */
  #bySlot = [];

  /**
   * @param {Library} library
   * @param {Game<G>} game
   */
  constructor(library, game) {
    this.#library = library;
    this.#game = game;
  }

  /**
   * @param {bigint} id
   * @returns {Entity<G["public"]> | undefined}
   */
  entity(id) {
    return this.#byId.get(id)?.entity;
  }

  /** @param {number} nowMs */
  poll(nowMs) {
    const library = this.#library;
    const frame = library.buffer("frame", FRAME.size);
    let others = library.buffer("others", this.others.length * ENTITY.size);
    const isWhole = library.call("zw_poll", BigInt(Math.round(nowMs * 1000)), frame, others, this.others.length);
    const count = this.#word(frame + FRAME.others);
    if (!isWhole) {
      others = library.buffer("others", count * ENTITY.size);
      library.call("zw_others", others, count, library.buffer("word", 4));
    }
    this.#polls += 1;
    this.phase = PHASES[this.#word(frame + FRAME.phase)];
    this.queuePlace = this.#word(frame + FRAME.queuePlace);
    this.me = this.#word(frame + ENTITY.revision) ? this.#track(frame, 0) : null;
    for (let index = 0, at = others; index < count; index++, at += ENTITY.size) {
      this.others[index] = this.#track(at, 1 + this.#word(at + ENTITY.slot));
    }
    this.others.length = count;
    if (this.#byId.size > count + Number(this.me !== null)) {
      for (const [id, { seen }] of this.#byId) if (seen !== this.#polls) this.#byId.delete(id);
    }
    this.#refresh(frame, "private", this.#game.readPrivate);
    this.#refresh(frame, "predicted", this.#game.readPredicted);
    this.#refresh(frame, "world", this.#game.readWorld);
  }

  /**
   * @param {number} frame
   * @param {"private" | "predicted" | "world"} part
   * @param {(r: Reader) => unknown} read
   */
  #refresh(frame, part, read) {
    const revision = this.#word(frame + FRAME[part]);
    if (revision === this.#revisions[part]) return;
    this.#revisions[part] = revision;
    this[part] = this.#library.get(read, `zw_${part}`) ?? null;
  }

  /**
   * @param {number} at The address of a `zw_entity`.
   * @param {number} slot
   * @returns {Entity<G["public"]>}
   */
  #track(at, slot) {
    let tracked = this.#bySlot[slot];
    if (tracked?.seen !== this.#polls - 1 || !this.#hasId(at, tracked.words)) {
      tracked = this.#bySlot[slot] = this.#enter(at);
    }
    tracked.seen = this.#polls;
    const { entity } = tracked;
    const view = this.#library.view;
    entity.x = view.getInt32(at + ENTITY.pos, true);
    entity.y = view.getInt32(at + ENTITY.pos + 4, true);
    entity.z = view.getInt32(at + ENTITY.pos + 8, true);
    entity.vx = view.getInt32(at + ENTITY.vel, true);
    entity.vy = view.getInt32(at + ENTITY.vel + 4, true);
    entity.vz = view.getInt32(at + ENTITY.vel + 8, true);
    entity.yaw = view.getUint32(at + ENTITY.yaw, true);
    // The first word is the epoch, which only a player's id lacks, and no player is a carrier.
    if (view.getUint32(at + ENTITY.carrier, true) === 0) entity.ride = null;
    else this.#trackRide(at, entity);
    const revision = view.getUint32(at + ENTITY.revision, true);
    if (revision !== tracked.revision) {
      tracked.revision = revision;
      entity.public = this.#library.get(this.#game.readPublic, "zw_public", ...halves(entity.id));
    }
    return entity;
  }

  /**
   * @param {number} at The address of a `zw_entity` that rides.
   * @param {Entity<G["public"]>} entity
   */
  #trackRide(at, entity) {
    const view = this.#library.view;
    const ride = (entity.ride ??= { carrier: 0n, x: 0, y: 0, z: 0 });
    ride.carrier = new Reader(view, at + ENTITY.carrier).entityId();
    ride.x = view.getInt32(at + ENTITY.localPos, true);
    ride.y = view.getInt32(at + ENTITY.localPos + 4, true);
    ride.z = view.getInt32(at + ENTITY.localPos + 8, true);
  }

  /**
   * @param {number} at The address of a `zw_entity` that is new in its slot.
   * @returns {Tracked<G["public"]>}
   */
  #enter(at) {
    const id = new Reader(this.#library.view, at).entityId();
    const entity = this.entity(id) ?? { id, ...AT_REST, public: undefined };
    const words = [0, 4, 8, 12].map((offset) => this.#word(at + offset));
    const tracked = { entity, words, revision: 0, seen: 0 };
    this.#byId.set(id, tracked);
    return tracked;
  }

  /**
   * @param {number} at
   * @param {number[]} words
   * @returns {boolean}
   */
  #hasId(at, words) {
    const view = this.#library.view;
    for (let index = 0; index < words.length; index++) {
      if (view.getUint32(at + 4 * index, true) !== words[index]) return false;
    }
    return true;
  }

  /**
   * @param {number} at
   * @returns {number}
   */
  #word(at) {
    return this.#library.view.getUint32(at, true);
  }
}

/**
 * An entity's id as the C ABI takes it.
 * @param {bigint} id
 * @returns {[bigint, bigint]}
 */
export function halves(id) {
  return [id >> 64n, BigInt.asUintN(64, id)];
}
