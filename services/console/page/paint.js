// Draws the map. Zones have a canvas of their own, as they change far less often than players move.

import { sceneOf } from "./model.js";
import { counted, loadOf, millis, nodeTag, playerName, zoneName } from "./words.js";

/** @import { Camera } from "./camera.js" */
/** @import { Model, Player, Zone } from "./model.js" */
/** @import { Selection } from "./selection.js" */
/** @typedef {{player: Player, x: number, y: number}} Dot A player, and the pixel at which they are drawn. */

const FONT = "Inter, system-ui, sans-serif";
export const UNOWNED = "#ef4444";
const UNLOADED = "#8490a01f";
/** A smaller zone has no room for its node's tag. */
const MIN_TAGGED_PX = 36;
const RIPPLE_MS = 1400;
/** With more players than this in view, they are drawn as squares, which is faster than circles. */
const MAX_ROUND = 1500;
/** With more players than this in view, their names are hidden. */
const MAX_NAMED = 40;

/** @type {(load: number) => string} A zone's load is its tick's share of the tick's period. */
export const loadColour = (load) => (load > 0.8 ? "#f87171" : load > 0.5 ? "#fbbf24" : "#4ade80");

/**
 * @param {HTMLCanvasElement} canvas
 * @param {Camera} camera
 * @returns {CanvasRenderingContext2D} Cleared, and in CSS pixels.
 */
function begin(canvas, camera) {
  const [width, height] = [camera.width, camera.height].map((px) => Math.round(px * devicePixelRatio));
  if (canvas.width !== width || canvas.height !== height) Object.assign(canvas, { width, height });
  const ctx = /** @type {CanvasRenderingContext2D} */ (canvas.getContext("2d"));
  ctx.reset();
  ctx.scale(devicePixelRatio, devicePixelRatio);
  return ctx;
}

/**
 * @param {HTMLCanvasElement} canvas
 * @param {Model} model
 * @param {Camera} camera
 * @param {Selection} selection
 */
export function paintGround(canvas, model, camera, selection) {
  const ctx = begin(canvas, camera);
  const { state } = model;
  if (state && selection.scene === undefined && model.zonesIn(undefined).length < state.columns * state.rows) {
    const [width, height] = [state.columns, state.rows].map((zones) => (zones * state.zone_mm) / 1000);
    ctx.fillStyle = UNLOADED;
    ctx.fillRect(camera.screenX(0), camera.screenY(height), width * camera.pxPerM, height * camera.pxPerM);
  }
  for (const zone of model.zonesIn(selection.scene)) {
    const square = model.square(zone.id);
    const [x, y, side] = [camera.screenX(square.x), camera.screenY(square.y + square.side), square.side * camera.pxPerM];
    if (x > camera.width || y > camera.height || x + side < 0 || y + side < 0) continue;
    const [gap, isOpen] = [Math.min(1.5, side / 30), zone.id === selection.zone];
    const shade = selection.node && selection.node !== zone.node?.address ? 0.2 : 1;
    const colour = zone.node?.colour ?? UNOWNED;
    // A zone that is too small for a label has only its colour to name its node, so that is stronger.
    const base = side < MIN_TAGGED_PX ? 0.55 : 0.27;
    [ctx.fillStyle, ctx.globalAlpha] = [colour, shade * (zone.node ? base + 0.3 * Math.min(1, zone.load) : 0.6)];
    ctx.fillRect(x + gap, y + gap, side - 2 * gap, side - 2 * gap);
    if (side < 24 && !isOpen) continue;
    [ctx.strokeStyle, ctx.globalAlpha, ctx.lineWidth] = isOpen ? ["#ffffff", 1, 3] : [colour, shade, 1.5];
    ctx.strokeRect(x + gap + 0.75, y + gap + 0.75, side - 2 * gap - 1.5, side - 2 * gap - 1.5);
    if (side < MIN_TAGGED_PX) continue;
    // The label stays in view while any of its zone does.
    const [left, top] = [Math.max(x, Math.min(0, x + side - 150)), Math.max(y, Math.min(0, y + side - 76))];
    paintLabel(ctx, zone, left + Math.min(9, side / 8), top + 18, side - 18);
  }
}

/**
 * @param {CanvasRenderingContext2D} ctx
 * @param {Zone} zone
 * @param {number} x
 * @param {number} y
 * @param {number} room The width that the label may have.
 */
function paintLabel(ctx, zone, x, y, room) {
  const [{ node }, wide] = [zone, room > 130];
  [ctx.font, ctx.fillStyle] = [`600 ${wide ? 13 : 10}px ${FONT}`, "#e6ebf4"];
  if (room < 54) return ctx.fillText(node ? nodeTag(node) : "none", x, y - 2);
  const crowd = wide && node ? ` · ${counted(zone.players, "player")}` : "";
  ctx.fillText(`${zoneName(zone.id)}${crowd}${wide && zone.queued > 0 ? ` · ${zone.queued} queued` : ""}`, x, y, room);
  [ctx.font, ctx.fillStyle] = [`${wide ? 12 : 10}px ${FONT}`, "#c5cfdf"];
  const line = wide ? 16 : 12;
  if (!node) return ctx.fillText("no node", x, y + line);
  ctx.fillText(ctx.measureText(node.address).width <= room ? node.address : `node ${nodeTag(node)}`, x, y + line);
  ctx.fillText(wide ? `${loadOf(zone)} load` : millis(zone.tickMs), x, y + 2 * line);
  const [barY, barWidth] = [y + 2 * line + 6, Math.min(room, 120)];
  ctx.fillStyle = "#ffffff1f";
  ctx.fillRect(x, barY, barWidth, 3);
  ctx.fillStyle = loadColour(zone.load);
  ctx.fillRect(x, barY, Math.max(2, barWidth * Math.min(1, zone.load)), 3);
}

/**
 * @param {Player} player
 * @param {Camera} camera
 * @param {number} progress
 * @returns {Dot}
 */
function dotOf(player, camera, progress) {
  const x = camera.screenX(player.fromX + (player.x - player.fromX) * progress);
  return { player, x, y: camera.screenY(player.fromY + (player.y - player.fromY) * progress) };
}

/**
 * @param {Model} model
 * @param {Camera} camera
 * @param {number | undefined} scene
 * @param {number} nowMs
 * @returns {Dot[]}
 */
export function playersInView(model, camera, scene, nowMs) {
  const progress = model.progress(nowMs);
  return Array.from(model.players.values(), (player) => dotOf(player, camera, progress)).filter(
    ({ player, x, y }) => x >= 0 && y >= 0 && x <= camera.width && y <= camera.height && sceneOf(player.zone) === scene,
  );
}

/**
 * @param {HTMLCanvasElement} canvas
 * @param {Model} model
 * @param {Camera} camera
 * @param {Selection} selection
 * @param {number} nowMs
 */
export function paintCrowd(canvas, model, camera, { scene, player: open }, nowMs) {
  const [ctx, inView] = [begin(canvas, camera), playersInView(model, camera, scene, nowMs)];
  const radius = Math.min(6, Math.max(inView.length > 300 ? 1.7 : 2.6, camera.pxPerM * 0.6));
  for (const lingering of [true, false]) {
    ctx.fillStyle = lingering ? "#64748b" : "#f1f5f9";
    for (const { player, x, y } of inView) {
      if (player.lingering !== lingering) continue;
      if (inView.length > MAX_ROUND) ctx.fillRect(Math.round(x) - 1, Math.round(y) - 1, 2, 2);
      else ctx.fill(circle(x, y, radius));
    }
  }
  ctx.lineWidth = 1.5;
  for (const { player, atMs } of model.handoffs.filter(({ atMs }) => nowMs - atMs < RIPPLE_MS)) {
    const latest = model.players.get(player.id) ?? player;
    if (sceneOf(latest.zone) !== scene) continue;
    const [{ x, y }, age] = [dotOf(latest, camera, model.progress(nowMs)), Math.max(0, nowMs - atMs) / RIPPLE_MS];
    [ctx.strokeStyle, ctx.globalAlpha] = [model.nodeOf(player.zone)?.colour ?? UNOWNED, 1 - age];
    ctx.stroke(circle(x, y, radius + 2 + 14 * age));
  }
  [ctx.globalAlpha, ctx.textAlign, ctx.font, ctx.fillStyle] = [1, "center", `11px ${FONT}`, "#cbd5e1"];
  for (const { player, x, y } of inView.length > MAX_NAMED || camera.pxPerM < 1.2 ? [] : inView) {
    if (player.id !== open?.id) ctx.fillText(playerName(player), x, y - radius - 5);
  }
  const followed = inView.find(({ player }) => player.id === open?.id);
  if (followed) {
    const { player, x, y } = followed;
    [ctx.strokeStyle, ctx.fillStyle, ctx.font] = ["#5eead4", "#5eead4", `600 13px ${FONT}`];
    ctx.stroke(circle(x, y, radius + 6));
    ctx.fillText(playerName(player), x, y - radius - 13);
  }
}

/** @type {(x: number, y: number, radius: number) => Path2D} */
function circle(x, y, radius) {
  const path = new Path2D();
  path.arc(x, y, radius, 0, 2 * Math.PI);
  return path;
}
