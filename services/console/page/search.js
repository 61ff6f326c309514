// The players who match the search box. It is asked again and again, so the results are live.
//
// One answer that lacks a player proves nothing: they may be between two zones, or their node may be down.

import { ask, explain } from "./console.js";
import { toPlayer } from "./model.js";
import { placeName, whereaboutsText } from "./words.js";

/** @import { Model, Player, PlayerPosition, Whereabouts } from "./model.js" */
/** @typedef {{player: Pick<Player, "id" | "name" | "zone" | "lingering">, misses: number, absence?: string}} Match */

/** As in `src/map/source.rs`. */
const MAX_FOUND = 50;
/** How many missing players are looked up at a time. */
const MAX_TRACED = 3;
/** How many answers in a row must be empty before the page says that nobody matches. */
const EMPTY_TO_BE_SURE = 2;
/** After this many answers without a player, their row is removed. */
const MISSES_TO_FORGET = 20;

/** @type {(text: string) => boolean} */
const isPlayerNumber = (text) => /^(0|[1-9]\d{0,19})$/.test(text) && BigInt(text) < 2n ** 64n;

export class Search {
  text = "";
  /** @type {Map<string, Match>} In the order in which they were found, so that rows stay where they are. */
  matches = new Map();
  /** What to say below the matches, if anything. */
  remark = "";
  #emptyAnswers = 0;

  /** @param {string} text */
  begin(text) {
    [this.text, this.matches, this.remark, this.#emptyAnswers] = [text, new Map(), text && "Searching…", 0];
  }

  /**
   * @param {Model} model
   * @returns {Promise<void>}
   */
  async refresh(model) {
    const { text, matches } = this;
    if (!text) return;
    /** @type {Promise<PlayerPosition[]>} */
    const answer = ask(`players?${new URLSearchParams({ find: text })}`);
    const { found, failure } = await answer.then(
      (all) => ({ found: all.map(toPlayer), failure: "" }),
      (error) => ({ found: [], failure: `Cannot search: ${explain(error)}` }),
    );
    for (const match of matches.values()) match.misses++;
    for (const player of found) matches.set(player.id, { player, misses: 0 });
    for (const [id, { misses }] of matches) {
      if (misses > 0 && !failure && (found.length === MAX_FOUND || misses > MISSES_TO_FORGET)) matches.delete(id);
    }
    const missing = [...matches.values()].filter(({ misses }) => misses > 0);
    for (const match of missing) match.absence ??= `last seen in ${placeName(match.player.zone)}`;
    const ids = missing.sort((a, b) => a.misses - b.misses).map(({ player }) => player.id);
    const typed = isPlayerNumber(text) && matches.get(text)?.misses !== 0 ? [text] : [];
    await Promise.allSettled([...new Set([...typed, ...ids])].slice(0, MAX_TRACED).map((id) => trace(matches, id, id === text)));
    if (matches !== this.matches) return;

    this.#emptyAnswers = !failure && model.isComplete && matches.size === 0 ? this.#emptyAnswers + 1 : 0;
    if (failure || !model.isComplete) this.remark = failure || "Some zones are not answering";
    else if (matches.size > 0) this.remark = found.length === MAX_FOUND ? `Only the closest ${MAX_FOUND} are listed` : "";
    else this.remark = this.#emptyAnswers >= EMPTY_TO_BE_SURE ? "Nobody in the world now" : "Searching…";
  }
}

/**
 * Asks where a player is whom the search has not found.
 * @param {Map<string, Match>} matches
 * @param {string} id
 * @param {boolean} isTyped Whether the search is for this number, so that their row is to stay.
 * @returns {Promise<void>}
 */
async function trace(matches, id, isTyped) {
  /** @type {Whereabouts} */
  const whereabouts = await ask(`whereabouts?player=${id}`);
  if (whereabouts.zone === null) return void matches.delete(id);
  const known = matches.get(id);
  const player = { id, name: known?.player.name ?? "", zone: whereabouts.zone, lingering: false };
  matches.set(id, { player, misses: isTyped ? 1 : (known?.misses ?? 1), absence: whereaboutsText(whereabouts) });
}
