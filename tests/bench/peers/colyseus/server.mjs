// The timed side: one state, one encoder, and a StateView for each player.

import { Encoder, StateView } from "@colyseus/schema";
import { Interest } from "./interest.mjs";
import { Avatar, State } from "./state.mjs";

/** @import { Player } from "./trace.mjs" */

/** Room for an entity that enters a view and changes on the same tick. */
const BYTES_PER_PLAYER = 128;

export class Server {
  /**
   * Spawns `players`, with every view empty.
   * @param {Player[]} players
   */
  constructor(players) {
    Encoder.BUFFER_SIZE = Math.max(Encoder.BUFFER_SIZE, players.length * BYTES_PER_PLAYER);
    const state = new State();
    const avatars = players.map((player) => new Avatar(player));
    const views = players.map(() => new StateView());
    avatars.forEach((avatar, entity) => state.avatars.set(String(entity), avatar));
    this.encoder = new Encoder(state);
    this.encoder.discardChanges();
    this.avatars = avatars;
    this.views = views;
    this.interest = new Interest(
      players.length,
      (viewer, entity) => views[viewer].add(avatars[entity]),
      (viewer, entity) => views[viewer].remove(avatars[entity]),
    );
  }

  /**
   * Takes in the new state and encodes a patch for every viewer.
   * @param {Player[]} players
   * @param {(viewer: number, patch: Uint8Array) => void} send
   */
  tick(players, send) {
    // A setter marks its field only if the value differs.
    this.avatars.forEach((avatar, entity) => {
      const player = players[entity];
      avatar.x = player.x;
      avatar.y = player.y;
      avatar.vx = player.vx;
      avatar.vy = player.vy;
      avatar.facing = player.facing;
      avatar.hp = player.hp;
      avatar.action = player.action;
    });
    this.interest.update(players);

    const cursor = { offset: 0 };
    this.encoder.encode(cursor);
    const shared = cursor.offset;
    this.views.forEach((view, viewer) => {
      // Each patch is copied out, so the next view can use the same part of the buffer.
      cursor.offset = shared;
      send(viewer, this.encoder.encodeView(view, shared, cursor));
    });
    this.encoder.discardChanges();
  }
}
