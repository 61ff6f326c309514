// Logs in. Then, on each frame, passes the player's input to the client and draws the frame that it
// returns.

import init, { Session } from "./arena.js";
import { Duels } from "./duel.js";
import { Effects } from "./effects.js";
import { InputReader } from "./input.js";
import { Hud, element, input } from "./hud.js";
import { paintRadar } from "./radar.js";
import { paintScene } from "./render.js";

/** @import { Frame } from "./arena.js" */

const MAX_NAME_BYTES = 32;

const [canvas, radar] = /** @type {HTMLCanvasElement[]} */ (["scene", "radar"].map(element));
const inputReader = new InputReader(canvas);
/** @type {Session | undefined} */
let session;
/** @type {Frame | undefined} The last frame drawn. The browser tests import this module to read it. */
export let frame;

/**
 * Picks a player number for a name, and remembers it in this tab. The arena keeps the name of a player's
 * first login, so another name needs another player.
 * @param {string} name
 * @returns {number}
 */
function playerFor(name) {
  const player = Number(sessionStorage.getItem(`player:${name}`)) || crypto.getRandomValues(new Uint32Array(1))[0];
  sessionStorage.setItem(`player:${name}`, String(player));
  sessionStorage.setItem("name", name);
  return player;
}

/**
 * @param {string} name
 * @returns {Promise<Session>}
 */
async function logIn(name) {
  const data = new URLSearchParams(location.search).get("start") ?? "border";
  const body = JSON.stringify({ player: playerFor(name), name, data });
  const asking = fetch("login", { method: "POST", headers: { "content-type": "application/json" }, body });
  const [response] = await Promise.all([asking, init()]);
  if (!response.ok) throw new Error(`the login was refused: ${await response.text()}`);
  /** @type {{gateway: string | string[], certificate_hash?: string, token: string}} */
  const { gateway, certificate_hash, token } = await response.json();
  return new Session([gateway].flat(), certificate_hash, token);
}

/**
 * @param {Session} session
 * @returns {Promise<string>} Why the session ended.
 */
async function play(session) {
  const [hud, effects, duels] = [new Hud(session), new Effects(), new Duels(session)];
  for (;;) {
    /** @type {number} */
    const nowMs = await new Promise(requestAnimationFrame);
    const { east, north, aim, blaster, rifle } = inputReader.take();
    session.steer(east, north, aim, blaster, rifle);
    const [prediction, smoothing] = [input("prediction").checked, input("smoothing").checked];
    frame = /** @type {Frame} */ (JSON.parse(session.frame(nowMs, prediction, smoothing)));
    if (frame.reason) return frame.reason;
    showQueue(frame.queuePlace);
    const { me, world } = frame;
    if (!me || !world) continue;
    if (!element("login").hidden) showLogin(false);
    if (prediction) me.aim = aim;
    effects.follow(frame, nowMs);
    paintScene(canvas, { ...frame, me, world }, session, effects, nowMs);
    paintRadar(radar, { ...frame, me, world });
    hud.show({ ...frame, me }, nowMs, duels.follow(frame, nowMs));
  }
}

/** @param {number | null} place */
function showQueue(place) {
  const textContent = place ? `The server is busy. You are number ${place.toLocaleString("en")} in the queue.` : "";
  // Write only when the text changes, because a screen reader announces every write.
  if (element("queue").textContent !== textContent) Object.assign(element("queue"), { textContent, hidden: !place });
}

/**
 * @param {boolean} shown
 * @param {string} [trouble]
 */
function showLogin(shown, trouble) {
  [element("login").hidden, element("hud").hidden] = [!shown, shown];
  showQueue(null);
  Object.assign(element("trouble"), { textContent: trouble, hidden: !trouble });
  Object.assign(element("join"), { disabled: false, textContent: "Enter the world" });
}

element("login").addEventListener("submit", async (event) => {
  event.preventDefault();
  Object.assign(element("join"), { disabled: true, textContent: "Connecting…" });
  element("trouble").hidden = true;
  try {
    session = await logIn(input("chosen-name").value.trim() || "Wanderer");
    showLogin(true, `Disconnected: ${await play(session)}.`);
  } catch (error) {
    showLogin(true, `Cannot play: ${error instanceof Error ? error.message : error}.`);
  }
  session?.free();
  session = undefined;
});
input("chosen-name").addEventListener("input", () => {
  const fits = new TextEncoder().encode(input("chosen-name").value.trim()).length <= MAX_NAME_BYTES;
  input("chosen-name").setCustomValidity(fits ? "" : "This name is too long.");
});
addEventListener("pagehide", () => session?.leave());
input("chosen-name").value = sessionStorage.getItem("name") ?? "";
element("netcode").toggleAttribute("open", innerWidth > 760 && innerHeight > 480);
