// What the operator has opened, which is a player, a zone or a node, and whether the map shows the grid or an instance.

import { ask } from "./console.js";
import { sceneOf } from "./model.js";
import { kindOf } from "./words.js";

/** @import { Camera } from "./camera.js" */
/** @import { Model, Player, PlayerPosition, State, Whereabouts } from "./model.js" */

/**
 * @typedef {object} Followed
 * @property {string} id
 * @property {string} name
 * @property {number} zone Where they were last known to be.
 * @property {number} [from] The zone before that.
 * @property {Whereabouts} [absence] Set while no zone shows them.
 */

const FOLLOW_SPAN_M = 160;

export class Selection {
  /** @type {Followed | undefined} */
  player;
  /** @type {number | undefined} A zone, an instance or a partition. */
  zone;
  /** @type {string | undefined} A node's address. */
  node;
  /** @type {number | undefined} The instance that the map shows in place of the grid. */
  scene;
  /** @type {Model} */
  #model;
  /** @type {Camera} */
  #camera;

  /**
   * @param {Model} model
   * @param {Camera} camera
   */
  constructor(model, camera) {
    [this.#model, this.#camera] = [model, camera];
  }

  close() {
    [this.player, this.zone, this.node] = [undefined, undefined, undefined];
    [this.#camera.isFollowing, this.#camera.moved] = [false, true];
  }

  showWholeWorld() {
    this.close();
    this.#show(undefined);
    this.#camera.showWhole();
  }

  /** @param {Pick<Player, "id" | "name" | "zone">} player */
  openPlayer({ id, name, zone }) {
    this.close();
    const drawn = this.#model.players.get(id);
    this.player = { id, name, zone: drawn?.zone ?? zone };
    this.#show(sceneOf(this.player.zone));
    const { x, y, side } = this.#model.square(this.player.zone);
    this.#camera.look(drawn?.x ?? x + side / 2, drawn?.y ?? y + side / 2, FOLLOW_SPAN_M);
    this.#camera.isFollowing = true;
  }

  /** @param {number} zone */
  openZone(zone) {
    this.close();
    this.zone = zone;
  }

  /** @param {number} zone Opened, and brought into view if it has ground. */
  visitZone(zone) {
    this.openZone(zone);
    if (kindOf(zone) === "partition") return;
    this.#show(sceneOf(zone));
    const { x, y, side } = this.#model.square(zone);
    if (kindOf(zone) === "zone") this.#camera.look(x + side / 2, y + side / 2, side * 1.3);
    else this.#camera.showWhole();
  }

  /** @param {string} address */
  openNode(address) {
    this.showWholeWorld();
    this.node = address;
  }

  /**
   * Looks for the followed player if `state` lacks them. One who is merely not in its sample is added to it.
   * @param {State} state
   * @returns {Promise<void>}
   */
  async trace(state) {
    const { player } = this;
    if (!player) return;
    const isThem = (/** @type {PlayerPosition} */ [id]) => id === player.id;
    if (state.one_in > 1 && !state.players.some(isThem)) {
      /** @type {PlayerPosition[]} */
      const found = await ask(`players?find=${player.id}`).catch(() => []);
      state.players.push(...found.filter(isThem));
    }
    player.absence = state.players.some(isThem) ? undefined : await ask(`whereabouts?player=${player.id}`);
  }

  /** Call it after the model has been updated. */
  update() {
    const { player } = this;
    if (player) {
      const drawn = this.#model.players.get(player.id);
      const zone = player.absence?.zone ?? drawn?.zone ?? player.zone;
      if (zone !== player.zone) [player.from, player.zone] = [player.zone, zone];
      player.name = player.absence?.presence === "unknown" ? "" : (drawn?.name ?? player.name);
      if (drawn && this.#camera.isFollowing) this.#show(sceneOf(drawn.zone));
    }
    const hasClosed = this.scene !== undefined && !this.#model.zones.has(this.scene);
    this.#show(hasClosed ? undefined : this.scene);
    if (hasClosed && !this.#camera.isFollowing) this.#camera.showWhole();
  }

  /** @param {number | undefined} scene */
  #show(scene) {
    const [{ side }, { state }] = [this.#model.square(scene ?? 0), this.#model];
    this.scene = scene;
    if (scene !== undefined) this.#camera.setWorld(side, side);
    else if (state) this.#camera.setWorld(state.columns * side, state.rows * side);
  }
}
