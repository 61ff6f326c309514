import { ZoneweaveError } from "./errors.js";
import { Reader } from "./reader.js";
import { Writer } from "./writer.js";
export type WasmSource = string | URL | Response | BufferSource | WebAssembly.Module;
export type Word = number | bigint;
export declare class Library {
    #private;
    /** @type {(error: ZoneweaveError) => void} Called once, before the error is thrown. */
    onPanic: (error: ZoneweaveError) => void;
    /**
     * @param {WasmSource} source
     * @param {bigint} stamp That of the bindings.
     * @returns {Promise<Library>}
     */
    static load(source: WasmSource, stamp: bigint): Promise<Library>;
    /**
     * @private
     * @param {WebAssembly.Instance} instance
     * @param {Host} host
     * @param {bigint} stamp
     */
    private constructor();
    /** @returns {DataView} The instance's memory. Any call may grow that, so ask again after one. */
    get view(): DataView;
    /**
     * The address of a buffer that is kept for one purpose. Its contents are lost when it has to grow.
     * @param {string} purpose
     * @param {number} size
     * @returns {number}
     */
    buffer(purpose: string, size: number): number;
    /**
     * Puts a value in the instance's memory, and gives its address and length.
     * @template T
     * @param {(w: Writer, value: T) => void} write
     * @param {T} value
     * @param {string} [purpose] A second argument of one call needs its own.
     * @returns {[number, number]}
     */
    argument<T>(write: (w: Writer, value: T) => void, value: T, purpose?: string): [number, number];
    /**
     * @param {string} name
     * @param {...Word} args Those after the handle.
     * @returns {boolean} False if there is no such thing now, or a buffer is short.
     */
    call(name: string, ...args: Word[]): boolean;
    /**
     * Calls a function that gives a value.
     * @template T
     * @param {(r: Reader, length: number) => T} read
     * @param {string} name
     * @param {...Word} args Those between the handle and the output.
     * @returns {T | undefined}
     */
    get<T>(read: (r: Reader, length: number) => T, name: string, ...args: Word[]): T | undefined;
    /**
     * Calls a function that gives a request's id.
     * @param {string} name
     * @param {...Word} args
     * @returns {bigint}
     */
    request(name: string, ...args: Word[]): bigint;
    free(): void;
}
