// The colours and canvas shapes that all drawing code shares.

/** @import { Point } from "./arena.js" */
/** @typedef {CanvasRenderingContext2D} Pen */

export const TURN = 2 * Math.PI;
export const FONT = "Inter, system-ui, sans-serif";
export const COLOURS = { mine: "#5eead4", enemy: "#fb7185", server: "#fb923c", coin: "#fcd34d", bolt: "#7dd3fc" };

/** @type {(column: number, row: number) => number} No two zones that touch have the same hue. */
export const zoneHue = (column, row) => [212, 268, 178, 322][(column % 2) + 2 * (row % 2)];

/** @type {Map<string, HTMLCanvasElement>} */
const glows = new Map();

/**
 * @param {HTMLCanvasElement} canvas
 * @returns {Pen} Cleared, and in CSS pixels from the canvas's middle.
 */
export function begin(canvas) {
  const [width, height] = [canvas.clientWidth, canvas.clientHeight].map((px) => Math.round(px * devicePixelRatio));
  if (canvas.width !== width || canvas.height !== height) Object.assign(canvas, { width, height });
  const pen = /** @type {Pen} */ (canvas.getContext("2d"));
  pen.reset();
  pen.setTransform(devicePixelRatio, 0, 0, devicePixelRatio, width / 2, height / 2);
  return pen;
}

/** @type {(pen: Pen, at: Point, radius: number) => Pen} Starts a path. */
export function circle(pen, [x, y], radius) {
  pen.beginPath();
  pen.arc(x, y, radius, 0, TURN);
  return pen;
}

/** @type {(pen: Pen, from: Point, to: Point, colour: string, width: number) => void} */
export function line(pen, from, to, colour, width) {
  [pen.strokeStyle, pen.lineWidth] = [colour, width];
  pen.beginPath();
  pen.moveTo(...from);
  pen.lineTo(...to);
  pen.stroke();
}

/** @type {(at: Point, aim: number, length: number) => Point} On the screen, where y runs down. */
export const ahead = ([x, y], aim, length) => [x + Math.cos(aim * TURN) * length, y - Math.sin(aim * TURN) * length];

/**
 * Draws a soft light from a cached image, because a canvas's own blur is too slow for every frame.
 * @param {Pen} pen
 * @param {Point} at
 * @param {number} radius
 * @param {string} colour As #rrggbb.
 */
export function glow(pen, [x, y], radius, colour) {
  let image = glows.get(colour);
  if (!image) {
    image = Object.assign(document.createElement("canvas"), { width: 64, height: 64 });
    const own = /** @type {Pen} */ (image.getContext("2d"));
    const light = own.createRadialGradient(32, 32, 0, 32, 32, 32);
    ["88", "2c", "0a", "00"].forEach((alpha, stop) => light.addColorStop(stop / 3, colour + alpha));
    own.fillStyle = light;
    own.fillRect(0, 0, 64, 64);
    glows.set(colour, image);
  }
  pen.drawImage(image, x - radius, y - radius, 2 * radius, 2 * radius);
}
