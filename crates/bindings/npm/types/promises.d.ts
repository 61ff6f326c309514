export type Outcome = {
    type: "Joined";
} | {
    type: "Reply";
    command: bigint;
    reply: unknown;
} | {
    type: "Failed";
    command: bigint;
    failure: string;
} | {
    type: "Answer";
    query: bigint;
    reply: unknown;
} | {
    type: "QueryFailed";
    query: bigint;
    failure: string;
} | {
    type: "Disconnected";
    why: {
        reason: string;
        message: string;
    };
};
/**
 * The events that settle a promise.
 * @typedef {{type: "Joined"}
 *   | {type: "Reply", command: bigint, reply: unknown}
 *   | {type: "Failed", command: bigint, failure: string}
 *   | {type: "Answer", query: bigint, reply: unknown}
 *   | {type: "QueryFailed", query: bigint, failure: string}
 *   | {type: "Disconnected", why: {reason: string, message: string}}} Outcome
 */
export declare class Promises {
    #private;
    /**
     * @param {"join" | `${"command" | "query"} ${bigint}`} key
     * @returns {Promise<unknown>}
     */
    add(key: "join" | `${"command" | "query"} ${bigint}`): Promise<unknown>;
    /** @param {{type: string}} event */
    handle(event: {
        type: string;
    }): void;
    /** @param {Error} error */
    rejectAll(error: Error): void;
}
