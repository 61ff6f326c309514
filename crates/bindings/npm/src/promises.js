// The promises that wait for a client's events.

import { DisconnectError, RequestError } from "./errors.js";

/**
 * The events that settle a promise.
 * @typedef {{type: "Joined"}
 *   | {type: "Reply", command: bigint, reply: unknown}
 *   | {type: "Failed", command: bigint, failure: string}
 *   | {type: "Answer", query: bigint, reply: unknown}
 *   | {type: "QueryFailed", query: bigint, failure: string}
 *   | {type: "Disconnected", why: {reason: string, message: string}}} Outcome
 */

export class Promises {
  /** @type {Map<string, {resolve: (value: unknown) => void, reject: (error: Error) => void}>} */
  #waiting = new Map();

  /**
   * @param {"join" | `${"command" | "query"} ${bigint}`} key
   * @returns {Promise<unknown>}
   */
  add(key) {
    const promise = new Promise((resolve, reject) => this.#waiting.set(key, { resolve, reject }));
    // Each failure is an event too, so a game may ignore the promise without an unhandled rejection.
    promise.catch(() => {});
    return promise;
  }

  /** @param {{type: string}} event */
  handle(event) {
    const outcome = /** @type {Outcome} */ (event);
    switch (outcome.type) {
      case "Joined":
        return this.#take("join")?.resolve(undefined);
      case "Reply":
        return this.#take(`command ${outcome.command}`)?.resolve(outcome.reply);
      case "Failed":
        return this.#take(`command ${outcome.command}`)?.reject(new RequestError("command", outcome.failure));
      case "Answer":
        return this.#take(`query ${outcome.query}`)?.resolve(outcome.reply);
      case "QueryFailed":
        return this.#take(`query ${outcome.query}`)?.reject(new RequestError("query", outcome.failure));
      case "Disconnected":
        return this.rejectAll(new DisconnectError(outcome.why));
    }
  }

  /** @param {Error} error */
  rejectAll(error) {
    for (const { reject } of this.#waiting.values()) reject(error);
    this.#waiting.clear();
  }

  /** @param {string} key */
  #take(key) {
    const settlers = this.#waiting.get(key);
    this.#waiting.delete(key);
    return settlers;
  }
}
