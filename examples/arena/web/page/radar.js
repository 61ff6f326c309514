// Draws the radar: every entity that the client knows of, which reaches much further than the main
// view.

import { COLOURS, begin, circle } from "./pen.js";
import { paintZones } from "./stage.js";

/** @import { Lens } from "./effects.js" */
/** @import { Scene } from "./stage.js" */

const REACH_M = 80;

/**
 * @param {HTMLCanvasElement} canvas
 * @param {Scene} scene
 */
export function paintRadar(canvas, { me, others, world }) {
  const [pen, pxPerM] = [begin(canvas), canvas.clientWidth / 2 / REACH_M];
  /** @type {Lens} */
  const lens = { pen, pxPerM, screen: ([x, y]) => [(x - me.at[0]) * pxPerM, (me.at[1] - y) * pxPerM] };
  paintZones(lens, world, me.at, REACH_M, 17);
  pen.strokeStyle = "#ffffff14";
  circle(pen, [0, 0], (REACH_M / 2) * pxPerM).stroke();
  for (const other of others) {
    if (other.kind === "bolt" || (other.kind === "pile" && other.coins === 0)) continue;
    pen.fillStyle = other.kind === "pile" ? COLOURS.coin : COLOURS.enemy;
    circle(pen, lens.screen(other.at), other.kind === "pile" ? 1.2 : 2.4).fill();
  }
  pen.fillStyle = COLOURS.mine;
  circle(pen, [0, 0], 3).fill();
}
