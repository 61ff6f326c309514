// The untimed side: decodes a viewer's patches with a real decoder, and compares every tick with
// the trace, by brute force and without the grid.

import { Decoder } from "@colyseus/schema";
import { MAY_SEE, MUST_SEE, within } from "./interest.mjs";
import { State } from "./state.mjs";

/** @import { Trace } from "./trace.mjs" */

const FIELDS = /** @type {const} */ (["x", "y", "vx", "vy", "facing", "hp", "action"]);

/**
 * Throws unless the client always has everyone within 80 m, no one beyond 85 m, and the right
 * values.
 * @param {Trace} trace
 * @param {number} viewer
 * @param {Uint8Array[]} patches One for each tick.
 */
export function checkViewer(trace, viewer, patches) {
  const state = new State();
  const decoder = new Decoder(state);
  const players = trace.blank();
  for (let tick = 0; tick < trace.ticks; tick++) {
    decoder.decode(patches[tick]);
    trace.load(tick, players);
    players.forEach((player, entity) => {
      /** @param {string} problem */
      const fail = (problem) => {
        throw new Error(`tick ${tick}, viewer ${viewer}: player ${entity} ${problem}`);
      };
      const avatar = state.avatars.get(String(entity));
      if (!avatar) {
        if (entity !== viewer && within(players[viewer], player, MUST_SEE)) fail("is missing");
        return;
      }
      if (!within(players[viewer], player, MAY_SEE)) fail("is out of range");
      for (const field of FIELDS) {
        if (avatar[field] !== player[field]) {
          fail(`has ${field} ${avatar[field]}; expected ${player[field]}`);
        }
      }
    });
  }
}
