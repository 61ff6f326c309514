export declare class Reader {
    #private;
    /**
     * @param {DataView} view
     * @param {number} at
     */
    constructor(view: DataView, at: number);
    /** @returns {null} */
    unit(): null;
    /** @returns {boolean} */
    bool(): boolean;
    /** @returns {number} */
    u8(): number;
    /** @returns {number} */
    i8(): number;
    /** @returns {number} */
    u16(): number;
    /** @returns {number} */
    i16(): number;
    /** @returns {number} */
    u32(): number;
    /** @returns {number} */
    i32(): number;
    /** @returns {bigint} */
    u64(): bigint;
    /** @returns {bigint} */
    i64(): bigint;
    /** @returns {bigint} */
    u128(): bigint;
    /** @returns {bigint} */
    i128(): bigint;
    /** @returns {bigint} */
    entityId(): bigint;
    /** @returns {string} */
    char(): string;
    /**
     * @param {number} [length] Without it, a count comes first.
     * @returns {string}
     */
    text(length?: number): string;
    /**
     * @param {number} [length] Without it, a count comes first.
     * @returns {Uint8Array}
     */
    bytes(length?: number): Uint8Array;
    /**
     * @template T
     * @param {() => T} item
     * @param {number} [length] Without it, a count comes first.
     * @returns {T[]}
     */
    list<T>(item: () => T, length?: number): T[];
    /**
     * @template K, V
     * @param {() => K} key
     * @param {() => V} value
     * @returns {[K, V][]}
     */
    pairs<K, V>(key: () => K, value: () => V): [K, V][];
    /**
     * @param {string} type
     * @returns {never}
     */
    unknownVariant(type: string): never;
}
