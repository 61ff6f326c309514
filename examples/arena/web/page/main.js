// The login form, and the loop that passes the player's input to the client and draws what it holds.

import { element, input, say } from "./dom.js";
import { Duels } from "./duel.js";
import { Effects } from "./effects.js";
import { ANGLES_PER_TURN, describe, wallsNear } from "./frame.js";
import { Hud, inQueue } from "./hud.js";
import { InputReader } from "./input.js";
import { holdName, suggestName } from "./names.js";
import { paintRadar } from "./radar.js";
import { paintScene } from "./render.js";
import { Session } from "./session.js";
import { ending } from "./words.js";

/** @import { Client, ClientEvent } from "./bindings.js" */
/** @import { Frame } from "./shapes.js" */

const MAX_NAME_BYTES = 32;
/** With no animation frame for this long, the tab counts as hidden. */
const HIDDEN_AFTER_MS = 250;

const [canvas, radar] = /** @type {HTMLCanvasElement[]} */ (["scene", "radar"].map(element));
const inputReader = new InputReader();
/** @type {Frame | undefined} The last frame. The browser tests import this module to read it. */
export let frame;

/**
 * @param {string} name
 * @returns {Promise<string>} Why the player is out.
 */
async function play(name) {
  /** @type {ClientEvent[]} */
  const events = [];
  let [drawnMs, request] = [0, 0];
  const session = new Session(name, (event) => events.push(event) === 1 && queueMicrotask(updateIfHidden));
  const [hud, effects, duels] = [new Hud(session), new Effects(), new Duels(session)];

  /** @type {(client: Client, nowMs: number) => Frame} */
  function update(client, nowMs) {
    frame = describe(client, events.splice(0), { prediction: input("prediction").checked, smoothing: input("smoothing").checked });
    say("queue", frame.queuePlace ? `The server is busy. ${inQueue(frame.queuePlace)}` : "");
    if (frame.me && !element("login").hidden) showLogin(false);
    hud.show(frame, nowMs, duels.follow(frame, nowMs));
    return frame;
  }

  // A hidden tab gets no animation frames. The package goes on polling the client, and this keeps up with it.
  function updateIfHidden() {
    if (session.client && performance.now() - drawnMs > HIDDEN_AFTER_MS) update(session.client, performance.now());
  }

  /** @type {(client: Client, nowMs: number) => void} */
  function draw(client, nowMs) {
    const { aim, held, pressed } = inputReader.take();
    client.setInput({ ...held, aim: Math.round(aim * ANGLES_PER_TURN) & (ANGLES_PER_TURN - 1) });
    if (client.me && Object.keys(pressed).length > 0) client.press(pressed);
    client.poll(nowMs);
    const latest = update(client, nowMs);
    const { me, world } = latest;
    if (me && world) {
      if (input("prediction").checked) me.aim = aim;
      effects.follow(latest, nowMs);
      paintScene(canvas, { ...latest, me, world }, (reach) => wallsNear(client, me.at, reach), effects, nowMs);
      paintRadar(radar, { ...latest, me, world });
    }
    drawnMs = performance.now();
  }

  /** @returns {Promise<never>} */
  async function animate() {
    for (;;) {
      /** @type {number} */
      const nowMs = await new Promise((resolve) => (request = requestAnimationFrame(resolve)));
      if (session.client) draw(session.client, nowMs);
    }
  }

  const timer = setInterval(updateIfHidden, HIDDEN_AFTER_MS);
  try {
    return await Promise.race([session.run(), animate()]);
  } finally {
    clearInterval(timer);
    cancelAnimationFrame(request);
    duels.close();
    session.close();
  }
}

/**
 * @param {boolean} shown
 * @param {string} [trouble]
 */
function showLogin(shown, trouble = "") {
  [element("login").hidden, element("hud").hidden, canvas.hidden] = [!shown, shown, shown];
  say("queue", "");
  say("trouble", trouble);
  Object.assign(element("join"), { disabled: false, textContent: "Enter the world" });
}

element("login").addEventListener("submit", async (event) => {
  event.preventDefault();
  Object.assign(element("join"), { disabled: true, textContent: "Connecting…" });
  say("trouble", "");
  const name = (input("chosen-name").value = input("chosen-name").value.trim() || input("chosen-name").placeholder);
  const reason = await holdName(name, () => play(name)).catch((error) => void console.error(error));
  showLogin(true, ending(reason ?? "broken"));
});
input("chosen-name").addEventListener("input", () => {
  const fits = new TextEncoder().encode(input("chosen-name").value.trim()).length <= MAX_NAME_BYTES;
  input("chosen-name").setCustomValidity(fits ? "" : "This name is too long.");
});
input("chosen-name").placeholder = `Wanderer ${1000 + Math.floor(Math.random() * 9000)}`;
suggestName().then((name) => (input("chosen-name").value ||= name));
element("netcode").toggleAttribute("open", innerWidth > 760 && innerHeight > 500);
