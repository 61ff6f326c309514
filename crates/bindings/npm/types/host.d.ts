/** Serves one wasm instance, and remembers what must be cleaned up if that traps. */
export declare class Host {
    #private;
    /** @type {string | undefined} The message of the instance's panic. */
    panic: string | undefined;
    /**
     * @param {() => WebAssembly.Memory} memory
     * @returns {WebAssembly.Imports}
     */
    imports(memory: () => WebAssembly.Memory): WebAssembly.Imports;
    closeSockets(): void;
}
