// Gives a player an item, exactly once for each order.

import { setTimeout as sleep } from "node:timers/promises";

import { RETRY_MS, isRetryable } from "./admin.js";

const ATTEMPTS = 20;

/** @typedef {{ replyJson: string, repeated: boolean, held: boolean }} SendCommandResponse */

/**
 * If it throws, the item may have been given all the same. Call it again with the same order.
 *
 * @param {import("./admin.js").Admin} admin
 * @param {string} player The player's number. They need not have logged in yet.
 * @param {string} item
 * @param {string} order The idempotency key.
 * @returns {Promise<"held" | "granted" | "already granted">}
 */
export async function grant(admin, player, item, order) {
  const commandJson = JSON.stringify({ Grant: { 0: { name: item, runes: [] } } });
  for (let attempt = 1; ; attempt++) {
    try {
      /** @type {SendCommandResponse} */
      const answer = await admin.call("SendCommand", { player, key: order, commandJson, hold: true });
      if (answer.held) return "held";
      if (!("Ok" in JSON.parse(answer.replyJson))) throw new Error(`the game said ${answer.replyJson}`);
      return answer.repeated ? "already granted" : "granted";
    } catch (error) {
      if (!isRetryable(error) || attempt === ATTEMPTS) throw error;
      await sleep(RETRY_MS);
    }
  }
}
