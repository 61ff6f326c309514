// Draws the map. Zones have a canvas of their own, as they change far less often than players move.

import { playerName } from "./model.js";

/** @import { Camera } from "./camera.js" */
/** @import { Model, Player, Zone } from "./model.js" */

const FONT = "Inter, system-ui, sans-serif";
const UNOWNED = "#ef4444";
const RIPPLE_MS = 1400;
/** With more players than this in view, they are drawn as squares, which is faster than circles. */
const MAX_ROUND = 1500;
/** With more players than this in view, their names are hidden. */
const MAX_NAMED = 40;

/** @type {(load: number) => string} A zone's load is its tick's share of the tick's period. */
export const loadColour = (load) => (load > 0.8 ? "#f87171" : load > 0.5 ? "#fbbf24" : "#4ade80");
/** @type {(tickMs: number) => string} */
export const millis = (tickMs) => `${tickMs.toFixed(tickMs < 1 ? 2 : 1)} ms`;
/** @type {(load: number) => string} */
export const percent = (load) => `${(load * 100).toFixed(load < 0.1 ? 1 : 0)}%`;
/** @type {(count: number, thing: string) => string} */
export const counted = (count, thing) => `${count.toLocaleString("en")} ${thing}${count === 1 ? "" : "s"}`;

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
 */
export function paintGround(canvas, model, camera) {
  const [ctx, zoneM] = [begin(canvas, camera), (model.state?.zone_mm ?? 0) / 1000];
  const side = zoneM * camera.pxPerM;
  const gap = Math.min(1.5, side / 30);
  for (const zone of model.zones) {
    const [x, y] = [camera.screenX(zone.column * zoneM), camera.screenY((zone.row + 1) * zoneM)];
    if (x > camera.width || y > camera.height || x + side < 0 || y + side < 0) continue;
    ctx.fillStyle = ctx.strokeStyle = zone.node?.colour ?? UNOWNED;
    ctx.globalAlpha = zone.node ? 0.13 + 0.5 * Math.min(1, zone.load) + (side < 24 ? 0.15 : 0) : 0.5;
    ctx.fillRect(x + gap, y + gap, side - 2 * gap, side - 2 * gap);
    if (side < 24) continue;
    ctx.globalAlpha = 0.55;
    ctx.strokeRect(x + gap + 0.5, y + gap + 0.5, side - 2 * gap - 1, side - 2 * gap - 1);
    ctx.globalAlpha = 1;
    // The label stays in view while any of its zone does.
    const [left, top] = [Math.min(Math.max(x, 0), x + side - 70), Math.min(Math.max(y, 0), y + side - 60)];
    if (side >= 72) paintLabel(ctx, zone, left + 9, top + 18, side - 18);
  }
}

/**
 * @param {CanvasRenderingContext2D} ctx
 * @param {Zone} zone
 * @param {number} x
 * @param {number} y
 * @param {number} room
 */
function paintLabel(ctx, zone, x, y, room) {
  const wide = room > 130;
  ctx.font = `600 ${wide ? 13 : 11}px ${FONT}`;
  ctx.fillText(`${zone.column},${zone.row}${wide && zone.node ? ` · ${counted(zone.players, "player")}` : ""}`, x, y);
  ctx.font = `${wide ? 12 : 10}px ${FONT}`;
  ctx.fillStyle = "#b6c2d6";
  const load = wide ? ` · ${percent(zone.load)} load` : "";
  ctx.fillText(zone.node ? millis(zone.tickMs) + load : "no node", x, y + (wide ? 17 : 13));
  const [barY, barWidth] = [y + (wide ? 24 : 18), Math.min(room, 120)];
  ctx.fillStyle = "#ffffff1f";
  ctx.fillRect(x, barY, barWidth, 3);
  ctx.fillStyle = loadColour(zone.load);
  ctx.fillRect(x, barY, Math.max(2, barWidth * Math.min(1, zone.load)), 3);
}

/**
 * @param {HTMLCanvasElement} canvas
 * @param {Model} model
 * @param {Camera} camera
 * @param {number} nowMs
 */
export function paintCrowd(canvas, model, camera, nowMs) {
  const [ctx, progress] = [begin(canvas, camera), model.progress(nowMs)];
  /** @type {(player: Player) => {player: Player, x: number, y: number}} */
  const place = (player) => ({
    player,
    x: camera.screenX(player.fromX + (player.x - player.fromX) * progress),
    y: camera.screenY(player.fromY + (player.y - player.fromY) * progress),
  });
  const inView = Array.from(model.players.values(), place).filter(
    ({ x, y }) => x >= 0 && y >= 0 && x <= camera.width && y <= camera.height,
  );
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
    const [{ x, y }, age] = [place(model.players.get(player.id) ?? player), Math.max(0, nowMs - atMs) / RIPPLE_MS];
    [ctx.strokeStyle, ctx.globalAlpha] = [model.nodeOf(player.zone)?.colour ?? UNOWNED, 1 - age];
    ctx.stroke(circle(x, y, radius + 2 + 14 * age));
  }
  [ctx.globalAlpha, ctx.textAlign, ctx.font, ctx.fillStyle] = [1, "center", `11px ${FONT}`, "#cbd5e1"];
  for (const { player, x, y } of inView.length > MAX_NAMED || camera.pxPerM < 1.2 ? [] : inView) {
    if (player.id !== camera.following) ctx.fillText(playerName(player), x, y - radius - 5);
  }
  const followed = model.players.get(camera.following ?? "");
  if (followed) {
    const { x, y } = place(followed);
    [ctx.strokeStyle, ctx.fillStyle, ctx.font] = ["#5eead4", "#5eead4", `600 13px ${FONT}`];
    ctx.stroke(circle(x, y, radius + 6));
    ctx.fillText(playerName(followed), x, y - radius - 13);
  }
}

/** @type {(x: number, y: number, radius: number) => Path2D} */
function circle(x, y, radius) {
  const path = new Path2D();
  path.arc(x, y, radius, 0, 2 * Math.PI);
  return path;
}
