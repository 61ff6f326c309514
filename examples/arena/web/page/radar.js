// Draws the radar: every entity that the client knows of, including those far outside the main view.

import { COLOURS, begin, circle } from "./canvas.js";
import { paintZones } from "./render.js";

/** @import { View } from "./effects.js" */
/** @import { Scene } from "./render.js" */

const REACH_M = 80;

/**
 * @param {HTMLCanvasElement} canvas
 * @param {Scene} scene
 */
export function paintRadar(canvas, { me, others, world }) {
  const [ctx, pxPerM] = [begin(canvas), canvas.clientWidth / 2 / REACH_M];
  /** @type {View} */
  const view = { ctx, pxPerM, screen: ([x, y]) => [(x - me.at[0]) * pxPerM, (me.at[1] - y) * pxPerM] };
  paintZones(view, world, me.at, REACH_M, 17);
  ctx.strokeStyle = "#ffffff14";
  circle(ctx, [0, 0], (REACH_M / 2) * pxPerM).stroke();
  for (const other of others) {
    if (other.kind === "bolt" || (other.kind === "pile" && other.coins === 0)) continue;
    ctx.fillStyle = other.kind === "pile" ? COLOURS.coin : COLOURS.enemy;
    circle(ctx, view.screen(other.at), other.kind === "pile" ? 1.2 : 2.4).fill();
  }
  ctx.fillStyle = COLOURS.mine;
  circle(ctx, [0, 0], 3).fill();
}
