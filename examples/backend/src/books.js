// Follows the ledger, and keeps totals of what the game has given out.
//
// The totals and the cursor are saved together, so each entry counts once however this program ends.
// With a database, write both in one transaction.

import { existsSync, readFileSync, renameSync, writeFileSync } from "node:fs";
import { setTimeout as sleep } from "node:timers/promises";

import { RETRY_MS, isRetryable } from "./admin.js";

/**
 * @typedef {{ id: string, entity: string, entryJson: string, lostBefore: string }} LedgerEntry
 * @typedef {{ entries: LedgerEntry[], cursor: string }} FollowLedgerResponse
 * @typedef {{ Granted?: { item: string }, Minted?: { coins: number } }} QuestEntry
 * @typedef {{ cursor: string, items: number, coins: number }} Books
 */

/**
 * It ends only with an error that needs a person, such as a cursor that the ledger no longer reaches.
 *
 * @param {import("./admin.js").Admin} admin
 * @param {string} file Where the books are kept.
 * @returns {Promise<never>}
 */
export async function keepBooks(admin, file) {
  /** @type {Books} */
  const books = existsSync(file) ? JSON.parse(readFileSync(file, "utf8")) : { cursor: "", items: 0, coins: 0 };
  for (;;) {
    try {
      /** @type {AsyncGenerator<FollowLedgerResponse>} */
      const responses = admin.stream("FollowLedger", { cursor: books.cursor });
      for await (const { entries, cursor } of responses) {
        for (const entry of entries) count(books, JSON.parse(entry.entryJson));
        books.cursor = cursor;
        writeFileSync(`${file}.new`, JSON.stringify(books), { flush: true });
        renameSync(`${file}.new`, file);
        for (const { id, entity, entryJson, lostBefore } of entries) {
          if (lostBefore !== "0") console.error(`the store has lost ${lostBefore} entries before ${id}`);
          if (entryJson === "null") console.error(`${id} has no value, so the totals may be wrong`);
          console.log(id, entity, entryJson);
        }
      }
    } catch (error) {
      if (!isRetryable(error)) throw error;
      console.error(`trying again after: ${error}`);
    }
    await sleep(RETRY_MS);
  }
}

/**
 * A later release of the game may record other kinds of entry, which are passed over.
 *
 * @param {Books} books
 * @param {QuestEntry | null} entry
 */
function count(books, entry) {
  if (entry?.Granted) books.items += 1;
  if (entry?.Minted) books.coins += entry.Minted.coins;
}
