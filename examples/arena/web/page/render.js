// Draws the arena from above, with the player in the middle and north up.

import { COLOURS, FONT, TURN, ahead, begin, circle, glow, line, zoneHue } from "./canvas.js";

/** @import { Fighter, Frame, Me, Point, World } from "./shapes.js" */
/** @import { Effects, View } from "./effects.js" */
/** @typedef {Frame & {me: Me, world: World}} Scene */

/** About how much ground the window shows, whatever its shape. */
const AREA_M2 = 2000;
const GRID_M = 4;
const BODY_M = 0.52;

/**
 * @param {HTMLCanvasElement} canvas
 * @param {Scene} scene
 * @param {(reach: number) => [Point, Point][]} wallsWithin
 * @param {Effects} effects
 * @param {number} nowMs
 */
export function paintScene(canvas, scene, wallsWithin, effects, nowMs) {
  const { me, others, world } = scene;
  const [ctx, width, height] = [begin(canvas), canvas.clientWidth, canvas.clientHeight];
  const pxPerM = Math.max(14, Math.sqrt((width * height) / AREA_M2));
  /** @type {View} */
  const view = { ctx, pxPerM, screen: ([x, y]) => [(x - me.at[0]) * pxPerM, (me.at[1] - y) * pxPerM] };
  const reach = Math.max(width, height) / 2 / pxPerM + 2;
  paintGround(view, world, me.at, reach);
  paintBorders(view, world, me.at, reach, nowMs);
  paintWalls(view, wallsWithin(reach));
  const near = others.filter(({ at }) => at.every((part, axis) => Math.abs(part - me.at[axis]) < reach));
  ctx.lineCap = "round";
  for (const other of near) {
    if (other.kind === "pile" && other.coins > 0) paintPile(view, other.at, other.coins, nowMs);
    if (other.kind === "bolt") paintBolt(view, other.at, other.aim);
  }
  near.filter((other) => other.kind === "player").forEach((other) => paintFighter(view, other, COLOURS.enemy));
  // A thumb has no cursor, so a line shows the aim.
  if (me.health > 0) line(ctx, ahead([0, 0], me.aim, 1.5 * pxPerM), ahead([0, 0], me.aim, 7 * pxPerM), `${COLOURS.mine}26`, 1.5);
  paintFighter(view, { ...me, name: "" }, COLOURS.mine);
  [ctx.strokeStyle, ctx.lineWidth] = [COLOURS.server, 1.5];
  circle(ctx, view.screen(me.server), pxPerM * (BODY_M + 0.12)).stroke();
  effects.paint(view, nowMs);
}

/**
 * The multiples of a step that are within reach of a coordinate, and in the world.
 * @type {(at: number, reach: number, step: number, size: number) => number[]}
 */
function marks(at, reach, step, size) {
  const [first, last] = [Math.max(0, at - reach), Math.min(size, at + reach)].map((end) => Math.floor(end / step));
  return Array.from({ length: last - first + 1 }, (_, index) => (first + index) * step);
}

/** @type {(view: View, world: World, center: Point, reach: number, lightness?: number) => void} */
export function paintZones({ ctx, pxPerM, screen }, { size, zone }, center, reach, lightness = 10) {
  const [wests, souths] = [0, 1].map((axis) => marks(center[axis], reach, zone, size[axis] - 1));
  for (const west of wests) {
    for (const south of souths) {
      ctx.fillStyle = `hsl(${zoneHue(west / zone, south / zone)} 38% ${lightness}%)`;
      ctx.fillRect(...screen([west, south + zone]), zone * pxPerM, zone * pxPerM);
    }
  }
}

/** @type {(view: View, world: World, center: Point, reach: number) => void} */
function paintGround(view, world, center, reach) {
  const { ctx, pxPerM, screen } = view;
  paintZones(view, world, center, reach);
  const [[left, bottom], [right, top]] = [screen([0, 0]), screen(world.size)];
  /** @type {(px: number) => number} */
  const clip = (px) => Math.max(-reach * pxPerM, Math.min(reach * pxPerM, px));
  ctx.fillStyle = "#ffffff0b";
  for (const x of marks(center[0], reach, GRID_M, world.size[0])) {
    ctx.fillRect(screen([x, 0])[0], clip(top), 1, clip(bottom) - clip(top));
  }
  for (const y of marks(center[1], reach, GRID_M, world.size[1])) {
    ctx.fillRect(clip(left), screen([0, y])[1], clip(right) - clip(left), 1);
  }
}

/** @type {(view: View, world: World, center: Point, reach: number, nowMs: number) => void} */
function paintBorders({ ctx, pxPerM, screen }, { size, zone }, center, reach, nowMs) {
  for (const axis of [0, 1]) {
    /** @type {(across: number, along: number) => Point} */
    const point = (across, along) => screen(axis === 0 ? [across, along] : [along, across]);
    const [from, to] = [Math.max(0, center[1 - axis] - reach), Math.min(size[1 - axis], center[1 - axis] + reach)];
    for (const at of marks(center[axis], reach, zone, size[axis]).filter((at) => at >= center[axis] - reach)) {
      const ends = /** @type {const} */ ([point(at, from), point(at, to)]);
      if (at === 0 || at === size[axis]) {
        line(ctx, ...ends, "#64748b", 3);
        continue;
      }
      for (const width of [1.6, 0.8, 0.3]) line(ctx, ...ends, "#93c5fd10", width * pxPerM);
      ctx.setLineDash([0.9 * pxPerM, 0.5 * pxPerM]);
      ctx.lineDashOffset = ((from + nowMs / 1500) % 1.4) * pxPerM;
      line(ctx, ...ends, "#bfdbfecc", 1.5);
      ctx.setLineDash([]);
      for (const along of marks(center[1 - axis] - 12, reach, 24, size[1 - axis] - 13)) {
        // At a corner, the labels of two borders would run into each other.
        if ((along + 20) % zone < 16) continue;
        const [cell, next] = [Math.floor((along + 12) / zone), at / zone];
        for (const side of [next - 1, next]) {
          const [column, row] = axis === 0 ? [side, cell] : [cell, side];
          [ctx.font, ctx.textAlign, ctx.textBaseline] = [`600 11px ${FONT}`, "center", "middle"];
          ctx.fillStyle = `hsl(${zoneHue(column, row)} 70% 72% / 0.75)`;
          const offset = ((side === next ? 1 : -1) * (axis === 0 ? 44 : 20)) / pxPerM;
          ctx.fillText(`ZONE ${column},${row}`, ...point(at + offset, along + 12));
        }
      }
    }
  }
}

/** @type {(view: View, walls: [Point, Point][]) => void} Layer by layer, so that walls which meet look like one. */
function paintWalls({ ctx, pxPerM, screen }, walls) {
  /** @type {[colour: string, drop: number, inset: number][]} */
  const layers = [["#05070ccc", 0.42, 0], ["#1b2438", 0.22, 0], ["#66789c", 0, 0], ["#3b4968", 0, 1.2]];
  for (const [colour, drop, inset] of layers) {
    ctx.fillStyle = colour;
    for (const corners of walls) {
      const [[left, bottom], [right, top]] = corners.map(screen);
      ctx.fillRect(left + inset, top + inset + drop * pxPerM, right - left - 2 * inset, bottom - top - 2 * inset);
    }
  }
}

/** @type {(view: View, at: Point, coins: number, nowMs: number) => void} */
function paintPile({ ctx, pxPerM, screen }, at, coins, nowMs) {
  const center = screen(at);
  glow(ctx, center, pxPerM * (2 + 0.25 * Math.sin(nowMs / 350 + at[0])), COLOURS.coin);
  [ctx.fillStyle, ctx.strokeStyle, ctx.lineWidth] = [COLOURS.coin, "#92400e", 1];
  for (const aim of [0.25, 0.58, 0.92]) {
    circle(ctx, ahead(center, aim, pxPerM * 0.2), pxPerM * 0.23).fill();
    ctx.stroke();
  }
  [ctx.font, ctx.textAlign] = [`600 10px ${FONT}`, "center"];
  ctx.fillText(String(coins), center[0], center[1] + pxPerM * 0.5 + 7);
}

/** @type {(view: View, at: Point, aim: number) => void} */
function paintBolt({ ctx, pxPerM, screen }, at, aim) {
  const head = screen(at);
  glow(ctx, head, pxPerM * 1.5, COLOURS.bolt);
  line(ctx, ahead(head, aim, -1.8 * pxPerM), head, `${COLOURS.bolt}55`, pxPerM * 0.16);
  line(ctx, ahead(head, aim, -0.6 * pxPerM), head, "#f0f9ff", pxPerM * 0.16);
}

/** @type {(view: View, fighter: Fighter, colour: string) => void} */
function paintFighter({ ctx, pxPerM, screen }, { at, aim, health, name, shielded }, colour) {
  const [center, radius] = [screen(at), pxPerM * BODY_M];
  if (health > 0) {
    glow(ctx, center, radius * 4.5, colour);
    line(ctx, center, ahead(center, aim, radius * 1.85), "#e2e8f0", radius * 0.42);
    ctx.fillStyle = colour;
    circle(ctx, center, radius).fill();
    ctx.fillStyle = "#0b1120";
    circle(ctx, ahead(center, aim, radius * 0.25), radius * 0.42).fill();
  } else {
    for (const arm of [0.125, 0.375]) line(ctx, ahead(center, arm, -radius), ahead(center, arm, radius), `${colour}88`, 3);
  }
  if (health > 0 && shielded) {
    [ctx.fillStyle, ctx.strokeStyle, ctx.lineWidth] = [`${COLOURS.bolt}22`, `${COLOURS.bolt}aa`, 1.5];
    circle(ctx, center, radius * 2.1).fill();
    ctx.stroke();
  }
  if (health > 0 && health < 100) {
    [ctx.strokeStyle, ctx.lineWidth] = [colour, 2];
    ctx.beginPath();
    ctx.arc(...center, radius * 1.55, -TURN / 4, (health / 100 - 0.25) * TURN);
    ctx.stroke();
  }
  [ctx.font, ctx.textAlign, ctx.fillStyle] = [`500 11px ${FONT}`, "center", health > 0 ? "#e2e8f0" : "#64748b"];
  ctx.fillText(name, center[0], center[1] - radius * 2.2 - 9);
}
