// Polls the console for the world's state while the page is visible, and keeps the map drawn.

import { Camera } from "./camera.js";
import { ask, explain, poll, sleep } from "./console.js";
import { Model } from "./model.js";
import { paintCrowd, paintGround, playersInView } from "./paint.js";
import { Panel, showNotice } from "./panel.js";
import { element } from "./rows.js";
import { Search } from "./search.js";
import { Selection } from "./selection.js";

/** @import { State } from "./model.js" */

const TYPING_MS = 200;
/** How near a player a press must be to open them, with a mouse and with a finger. */
const [MOUSE_PX, TOUCH_PX] = [8, 14];

const [ground, crowd] = /** @type {HTMLCanvasElement[]} */ (["ground", "crowd"].map(element));
const searchBox = /** @type {HTMLInputElement} */ (element("find"));
const [model, camera, search] = [new Model(), new Camera(crowd), new Search()];
const selection = new Selection(model, camera);
const panel = new Panel(model, selection, search);
/** @type {Date | undefined} When the console last answered. */
let heard;

/** @returns {Promise<void>} */
async function refresh() {
  try {
    /** @type {State} */
    const state = await ask("state");
    await selection.trace(state);
    model.update(state, performance.now());
    selection.update();
    panel.show();
    heard = new Date();
    const sample = state.one_in > 1 ? `Showing one player in ${state.one_in}. A search finds anyone.` : "";
    showNotice(state.halted ? "The world is halted. Run “status” to see why." : sample, true);
  } catch (error) {
    showNotice(`Not live${heard ? ` since ${heard.toLocaleTimeString()}` : ""}: ${explain(error)}. Trying again.`, false);
  }
}

/** @returns {Promise<void>} */
async function refreshSearch() {
  if (!search.text) return;
  await search.refresh(model);
  panel.show();
}

/** @returns {Promise<void>} */
async function handleTyping() {
  const text = searchBox.value.trim();
  search.begin(text);
  panel.show();
  await sleep(TYPING_MS);
  if (text === search.text) await refreshSearch();
}

/**
 * Notes what is under a pointer as it goes down, since a player will have moved on by the time it comes up.
 * @param {PointerEvent} press
 * @returns {() => void} Opens it.
 */
function aim({ offsetX, offsetY, pointerType }) {
  const distance = (/** @type {{x: number, y: number}} */ { x, y }) => Math.hypot(x - offsetX, y - offsetY);
  const reach = pointerType === "mouse" ? MOUSE_PX : TOUCH_PX;
  const near = playersInView(model, camera, selection.scene, performance.now()).filter((dot) => distance(dot) <= reach);
  const [dot] = near.sort((a, b) => distance(a) - distance(b));
  const zone = model.zonesIn(selection.scene).find(({ id }) => {
    const { x, y, side } = model.square(id);
    const [right, up] = [offsetX - camera.screenX(x), camera.screenY(y) - offsetY];
    return Math.min(right, up) >= 0 && Math.max(right, up) < side * camera.pxPerM;
  });
  return () => {
    if (dot) selection.openPlayer(dot.player);
    else if (zone) selection.openZone(zone.id);
    else selection.close();
    panel.show();
  };
}

/** @param {number} nowMs */
function draw(nowMs) {
  const [player, progress] = [model.players.get(selection.player?.id ?? ""), model.progress(nowMs)];
  if (player && camera.isFollowing) {
    camera.look(player.fromX + (player.x - player.fromX) * progress, player.fromY + (player.y - player.fromY) * progress);
  }
  if (camera.moved) paintGround(ground, model, camera, selection);
  camera.moved = false;
  paintCrowd(crowd, model, camera, selection, nowMs);
  requestAnimationFrame(draw);
}

camera.aim = aim;
searchBox.addEventListener("input", handleTyping);
const buttons = {
  closer: () => camera.zoom(1.6),
  farther: () => camera.zoom(1 / 1.6),
  whole: () => selection.showWholeWorld(),
  close: () => selection.close(),
};
for (const [id, act] of Object.entries(buttons)) {
  element(id).addEventListener("click", () => {
    act();
    panel.show();
  });
}
requestAnimationFrame(draw);
poll(refresh);
poll(refreshSearch);
