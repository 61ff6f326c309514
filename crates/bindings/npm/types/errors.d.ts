/**
 * @typedef {"bad_value" | "bad_wasm" | "stale_bindings" | "refused" | "panic" | "freed" | "disconnected" | "failed"} ErrorCode
 */
export type ErrorCode = "bad_value" | "bad_wasm" | "stale_bindings" | "refused" | "panic" | "freed" | "disconnected" | "failed";
/** Every error that the package throws. */
export declare class ZoneweaveError extends Error {
    /** A fixed word to test for. */
    code: ErrorCode;
    /**
     * @param {ErrorCode} code
     * @param {string} message
     * @param {ErrorOptions} [options]
     */
    constructor(code: ErrorCode, message: string, options?: ErrorOptions);
}
/** The session ended first. A command that was waiting may or may not have been carried out. */
export declare class DisconnectError extends ZoneweaveError {
    /** A fixed word to test for, such as `token_expired`. */
    reason: string;
    /** The game's own text for the player, with `refused` or `ended`. */
    text: string | null;
    /** With `banned`: when the ban ends, unless it is for good. */
    bannedUntilUnixMs: bigint | null;
    /** @param {{reason: string, message: string, text?: string | null, bannedUntilUnixMs?: bigint | null}} why */
    constructor({ reason, message, text, bannedUntilUnixMs }: {
        reason: string;
        message: string;
        text?: string | null;
        bannedUntilUnixMs?: bigint | null;
    });
}
/** A command or a query has no reply. */
export declare class RequestError extends ZoneweaveError {
    /** A `CommandFailure` or a `QueryFailure` of the bindings. */
    failure: string;
    /**
     * @param {"command" | "query"} kind
     * @param {string} failure
     */
    constructor(kind: "command" | "query", failure: string);
}
/**
 * @param {unknown} error
 * @returns {string}
 */
export declare function messageOf(error: unknown): string;
