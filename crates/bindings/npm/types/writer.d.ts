export declare class Writer {
    #private;
    /**
     * Gives a value's flat form, which lasts until the next call.
     * @template T
     * @param {(w: Writer, value: T) => void} write
     * @param {T} value
     * @returns {Uint8Array}
     */
    encode<T>(write: (w: Writer, value: T) => void, value: T): Uint8Array;
    /**
     * @param {string} field
     * @returns {Writer}
     */
    at(field: string): Writer;
    /** @param {null} value */
    unit(value: null): void;
    /** @param {boolean} value */
    bool(value: boolean): void;
    /** @param {number} value */
    u8(value: number): void;
    /** @param {number} value */
    i8(value: number): void;
    /** @param {number} value */
    u16(value: number): void;
    /** @param {number} value */
    i16(value: number): void;
    /** @param {number} value */
    u32(value: number): void;
    /** @param {number} value */
    i32(value: number): void;
    /** @param {bigint} value */
    u64(value: bigint): void;
    /** @param {bigint} value */
    i64(value: bigint): void;
    /** @param {bigint} value */
    u128(value: bigint): void;
    /** @param {bigint} value */
    i128(value: bigint): void;
    /** @param {bigint} value */
    entityId(value: bigint): void;
    /** @param {string} value */
    char(value: string): void;
    /** @param {string} value */
    text(value: string): void;
    /**
     * @param {Uint8Array} value
     * @param {number} [length] That of a fixed array. Without it, a count is written.
     */
    bytes(value: Uint8Array, length?: number): void;
    /**
     * @template T
     * @param {readonly T[]} value
     * @param {(item: T) => void} write
     * @param {number} [length] That of a fixed array. Without it, a count is written.
     */
    list<T>(value: readonly T[], write: (item: T) => void, length?: number): void;
    /**
     * @template T
     * @param {ReadonlySet<T>} value
     * @param {(item: T) => void} write
     */
    set<T>(value: ReadonlySet<T>, write: (item: T) => void): void;
    /**
     * @template K, V
     * @param {readonly [K, V][]} value
     * @param {(key: K) => void} writeKey
     * @param {(item: V) => void} writeItem
     */
    pairs<K, V>(value: readonly [K, V][], writeKey: (key: K) => void, writeItem: (item: V) => void): void;
    /**
     * @template K, V
     * @param {ReadonlyMap<K, V>} value
     * @param {(key: K) => void} writeKey
     * @param {(item: V) => void} writeItem
     */
    map<K, V>(value: ReadonlyMap<K, V>, writeKey: (key: K) => void, writeItem: (item: V) => void): void;
    /**
     * @template T
     * @param {T | null} value
     * @param {(item: T) => void} write
     */
    option<T>(value: T | null, write: (item: T) => void): void;
    /**
     * @param {string} type
     * @param {unknown} variant
     * @returns {never}
     */
    unknownVariant(type: string, variant: unknown): never;
}
