/**
 * @typedef {"bad_value" | "bad_wasm" | "stale_bindings" | "refused" | "panic" | "freed" | "disconnected" | "failed"} ErrorCode
 */

/** Every error that the package throws. */
export class ZoneweaveError extends Error {
  /**
   * @param {ErrorCode} code
   * @param {string} message
   * @param {ErrorOptions} [options]
   */
  constructor(code, message, options) {
    super(message, options);
    this.name = "ZoneweaveError";
    /** A fixed word to test for. */
    this.code = code;
  }
}

/** The session ended first. A command that was waiting may or may not have been carried out. */
export class DisconnectError extends ZoneweaveError {
  /** @param {{reason: string, message: string, text?: string | null, bannedUntilUnixMs?: bigint | null}} why */
  constructor({ reason, message, text = null, bannedUntilUnixMs = null }) {
    super("disconnected", message);
    this.name = "DisconnectError";
    /** A fixed word to test for, such as `token_expired`. */
    this.reason = reason;
    /** The game's own text for the player, with `refused` or `ended`. */
    this.text = text;
    /** With `banned`: when the ban ends, unless it is for good. */
    this.bannedUntilUnixMs = bannedUntilUnixMs;
  }
}

/** A command or a query has no reply. */
export class RequestError extends ZoneweaveError {
  /**
   * @param {"command" | "query"} kind
   * @param {string} failure
   */
  constructor(kind, failure) {
    super("failed", `the ${kind} has no reply: ${failure}`);
    this.name = "RequestError";
    /** A `CommandFailure` or a `QueryFailure` of the bindings. */
    this.failure = failure;
  }
}

/**
 * @param {unknown} error
 * @returns {string}
 */
export function messageOf(error) {
  return error instanceof Error ? error.message : String(error);
}
