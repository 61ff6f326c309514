// The colours and canvas shapes that all drawing code shares.

/** @import { Point } from "./shapes.js" */
/** @typedef {CanvasRenderingContext2D} Context */

export const TURN = 2 * Math.PI;
export const FONT = "Inter, system-ui, sans-serif";
export const COLOURS = { mine: "#5eead4", enemy: "#fb7185", server: "#fb923c", coin: "#fcd34d", bolt: "#7dd3fc" };

/** @type {(column: number, row: number) => number} No two zones that touch have the same hue. */
export const zoneHue = (column, row) => [212, 268, 178, 322][(column % 2) + 2 * (row % 2)];

/** @type {Map<string, HTMLCanvasElement>} */
const glows = new Map();

/**
 * @param {HTMLCanvasElement} canvas
 * @returns {Context} Cleared, and in CSS pixels from the canvas's middle.
 */
export function begin(canvas) {
  const [width, height] = [canvas.clientWidth, canvas.clientHeight].map((px) => Math.round(px * devicePixelRatio));
  if (canvas.width !== width || canvas.height !== height) Object.assign(canvas, { width, height });
  const ctx = /** @type {Context} */ (canvas.getContext("2d"));
  ctx.reset();
  ctx.setTransform(devicePixelRatio, 0, 0, devicePixelRatio, width / 2, height / 2);
  return ctx;
}

/** @type {(ctx: Context, at: Point, radius: number) => Context} Starts a path. */
export function circle(ctx, [x, y], radius) {
  ctx.beginPath();
  ctx.arc(x, y, radius, 0, TURN);
  return ctx;
}

/** @type {(ctx: Context, from: Point, to: Point, colour: string, width: number) => void} */
export function line(ctx, from, to, colour, width) {
  [ctx.strokeStyle, ctx.lineWidth] = [colour, width];
  ctx.beginPath();
  ctx.moveTo(...from);
  ctx.lineTo(...to);
  ctx.stroke();
}

/** @type {(at: Point, aim: number, length: number) => Point} On the screen, where y runs down. */
export const ahead = ([x, y], aim, length) => [x + Math.cos(aim * TURN) * length, y - Math.sin(aim * TURN) * length];

/**
 * Draws a soft light from a cached image, because a canvas's own blur is too slow for every frame.
 * @param {Context} ctx
 * @param {Point} at
 * @param {number} radius
 * @param {string} colour As #rrggbb.
 */
export function glow(ctx, [x, y], radius, colour) {
  let image = glows.get(colour);
  if (!image) {
    image = Object.assign(document.createElement("canvas"), { width: 64, height: 64 });
    const own = /** @type {Context} */ (image.getContext("2d"));
    const light = own.createRadialGradient(32, 32, 0, 32, 32, 32);
    ["88", "2c", "0a", "00"].forEach((alpha, stop) => light.addColorStop(stop / 3, colour + alpha));
    own.fillStyle = light;
    own.fillRect(0, 0, 64, 64);
    glows.set(colour, image);
  }
  ctx.drawImage(image, x - radius, y - radius, 2 * radius, 2 * radius);
}
