// Polls the console for the world's state while the page is visible, and keeps the map drawn.

import { Camera } from "./camera.js";
import { Model, toPlayer } from "./model.js";
import { paintCrowd, paintGround } from "./paint.js";
import { element, showFound, showNotice, showWorld } from "./panel.js";

/** @import { Player, PlayerPosition, State, Zone } from "./model.js" */

const POLL_EVERY_MS = 500;
const TYPING_MS = 200;
const TIMEOUT_MS = 8000;
const FOLLOW_SPAN_M = 160;

const [ground, crowd] = /** @type {HTMLCanvasElement[]} */ (["ground", "crowd"].map(element));
const search = /** @type {HTMLInputElement} */ (element("find"));
const [model, camera] = [new Model(), new Camera(crowd)];

/** @type {(ms: number) => Promise<void>} */
const sleep = (ms) => new Promise((wake) => setTimeout(wake, ms));
/** @type {(error: unknown) => string} */
const explain = (error) => (error instanceof Error ? error.message : String(error));

/**
 * @template T
 * @param {string} path
 * @returns {Promise<T>}
 */
async function ask(path) {
  // A relative URL would inherit a password from the address bar, which `fetch` refuses.
  const url = new URL(path, location.origin + location.pathname);
  const response = await fetch(url, { signal: AbortSignal.timeout(TIMEOUT_MS) });
  if (!response.ok) throw new Error(await response.text());
  return response.json();
}

/** @param {Player} player */
function follow(player) {
  camera.look(player.x, player.y, FOLLOW_SPAN_M);
  camera.following = player.id;
}

/** @param {Zone} zone */
function visit({ column, row }) {
  const zoneM = (model.state?.zone_mm ?? 0) / 1000;
  camera.following = undefined;
  camera.look((column + 0.5) * zoneM, (row + 0.5) * zoneM, zoneM * 1.3);
}

/** @returns {Promise<void>} */
async function refresh() {
  /** @type {State} */
  const state = await ask("state");
  const { following } = camera;
  if (following && state.one_in > 1 && !state.players.some(([id]) => id === following)) {
    /** @type {PlayerPosition[]} */
    const found = await ask(`players?find=${following}`);
    state.players.push(...found.filter(([id]) => id === following));
  }
  model.update(state, performance.now());
  camera.setWorld((state.columns * state.zone_mm) / 1000, (state.rows * state.zone_mm) / 1000);
  showWorld(model, { follow, visit });
  showNotice(state.one_in > 1 ? `Showing one player in ${state.one_in}. A search finds anyone.` : "");
}

/** @returns {Promise<void>} */
async function find() {
  const text = search.value.trim();
  if (!text) return showFound(model, [], follow);
  await sleep(TYPING_MS);
  if (text !== search.value.trim()) return;
  /** @type {Promise<PlayerPosition[]>} */
  const positions = ask(`players?${new URLSearchParams({ find: text })}`);
  const found = await positions.then((all) => (all.length > 0 ? all.map(toPlayer) : "Nobody in the world now"), explain);
  if (text === search.value.trim()) showFound(model, found, follow);
}

/** @param {number} nowMs */
function draw(nowMs) {
  const [player, progress] = [model.players.get(camera.following ?? ""), model.progress(nowMs)];
  if (player) {
    camera.look(player.fromX + (player.x - player.fromX) * progress, player.fromY + (player.y - player.fromY) * progress);
  }
  if (camera.moved) paintGround(ground, model, camera);
  camera.moved = false;
  paintCrowd(crowd, model, camera, nowMs);
  requestAnimationFrame(draw);
}

search.addEventListener("input", find);
element("closer").addEventListener("click", () => camera.zoom(1.6));
element("farther").addEventListener("click", () => camera.zoom(1 / 1.6));
element("whole").addEventListener("click", () => camera.showWhole());
requestAnimationFrame(draw);
for (;;) {
  // A hidden tab gets no animation frames, so this also stops the polling.
  await new Promise(requestAnimationFrame);
  await refresh().catch((error) => showNotice(`Not live: ${explain(error)}`));
  await sleep(POLL_EVERY_MS);
}
