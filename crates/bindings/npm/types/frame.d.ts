import type { Entity, Game, GameTypes, Phase } from "./game.js";
import type { Library } from "./library.js";
export type Tracked<Public> = {
    entity: Entity<Public>;
    /**
     * The id, in a form that can be compared with memory without making a bigint.
     */
    words: number[];
    revision: number;
    /**
     * The number of the last poll that had it.
     */
    seen: number;
};
/**
 * @template Public
 * @typedef {object} Tracked
 * @property {Entity<Public>} entity
 * @property {number[]} words The id, in a form that can be compared with memory without making a bigint.
 * @property {number} revision
 * @property {number} seen The number of the last poll that had it.
 */
/** @template {GameTypes} G */
export declare class Frame<G extends GameTypes> {
    #private;
    /** @type {Phase} */
    phase: Phase;
    queuePlace: number;
    /** @type {Entity<G["public"]> | null} */
    me: Entity<G["public"]> | null;
    /** @type {Entity<G["public"]>[]} */
    others: Entity<G["public"]>[];
    /** @type {G["private"] | null} */
    private: G["private"] | null;
    /** @type {G["predicted"] | null} */
    predicted: G["predicted"] | null;
    /** @type {G["world"] | null} */
    world: G["world"] | null;
    /**
     * @param {Library} library
     * @param {Game<G>} game
     */
    constructor(library: Library, game: Game<G>);
    /**
     * @param {bigint} id
     * @returns {Entity<G["public"]> | undefined}
     */
    entity(id: bigint): Entity<G["public"]> | undefined;
    /** @param {number} nowMs */
    poll(nowMs: number): void;
}
/**
 * An entity's id as the C ABI takes it.
 * @param {bigint} id
 * @returns {[bigint, bigint]}
 */
export declare function halves(id: bigint): [bigint, bigint];
