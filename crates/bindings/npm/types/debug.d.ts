import type { Library } from "./library.js";
export type Position = {
    x: number;
    y: number;
    z: number;
};
/** @import { Library } from "./library.js" */
/** @typedef {{x: number, y: number, z: number}} Position */
/** For tests, and for showing what the netcode does. */
export declare class Debug {
    #private;
    /**
     * @param {Library} library
     * @param {() => bigint | undefined} ownId
     */
    constructor(library: Library, ownId: () => bigint | undefined);
    /**
     * Where the server last had an entity, the player's own too.
     * @param {bigint} id
     * @returns {Position | null}
     */
    serverPosition(id: bigint): Position | null;
    /**
     * Where the player is predicted to be, with no smoothing.
     * @returns {Position | null}
     */
    predictedPosition(): Position | null;
    /**
     * Sets any of `rtt=150ms,jitter=30ms,loss=20%,rate=64kbit`, and clears the rest.
     * @param {string} impairment
     */
    impair(impairment: string): void;
    /**
     * Lets nothing through for this long.
     * @param {number} ms
     */
    cut(ms: number): void;
}
