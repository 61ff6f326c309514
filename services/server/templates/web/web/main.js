import { devLogin } from "zoneweave";
import { Client } from "./bindings.js";

const PIXELS_PER_MM = 0.025;
const PLAYER_RADIUS_MM = 400;
const DUST_MS = 500;

const status = /** @type {HTMLElement} */ (document.querySelector("p"));
const canvas = /** @type {HTMLCanvasElement} */ (document.querySelector("canvas"));
const pen = /** @type {CanvasRenderingContext2D} */ (canvas.getContext("2d"));

/** @type {Set<string>} */
const held = new Set();
/**
 * When each entity last dug.
 * @type {WeakMap<object, number>}
 */
const dug = new WeakMap();

/**
 * @param {string[]} less
 * @param {string[]} more
 * @returns {number} -1, 0 or 1
 */
function axis(less, more) {
  return Number(more.some((key) => held.has(key))) - Number(less.some((key) => held.has(key)));
}

/**
 * Draws the world around the player. The game has millimetres, with y north.
 * @param {Client} client
 * @param {{at: {x: number, y: number}, radiusMm: number}[]} rocks
 * @param {number} now
 */
function draw(client, rocks, now) {
  const me = client.me;
  if (!me) return;
  [canvas.width, canvas.height] = [innerWidth, innerHeight];
  /** @type {(at: {x: number, y: number}, radiusMm: number, color: string, label?: string) => void} */
  const disc = (at, radiusMm, color, label = "") => {
    const x = canvas.width / 2 + (at.x - me.x) * PIXELS_PER_MM;
    const y = canvas.height / 2 - (at.y - me.y) * PIXELS_PER_MM;
    pen.fillStyle = color;
    pen.beginPath();
    pen.arc(x, y, radiusMm * PIXELS_PER_MM, 0, 2 * Math.PI);
    pen.fill();
    pen.fillText(label, x, y - 16);
  };
  pen.textAlign = "center";
  pen.font = "14px system-ui, sans-serif";
  for (const rock of rocks) disc(rock.at, rock.radiusMm, "#8b9097");
  for (const player of [...client.others, me]) {
    if (now - (dug.get(player) ?? -Infinity) < DUST_MS) disc(player, 2 * PLAYER_RADIUS_MM, "#8a6a3b");
    disc(player, PLAYER_RADIUS_MM, player === me ? "#ffd75e" : "#ffffff", player.public.name);
  }
  const place = `${Math.round(me.x / 1000)} m east, ${Math.round(me.y / 1000)} m north`;
  status.textContent = `${client.private?.coins ?? 0} coins, at ${place}. Arrows walk, and Space digs.`;
}

/** @returns {Promise<void>} */
async function play() {
  const client = await Client.load("game.wasm");
  // `dev` lets anyone in. In production, your backend signs the token.
  await client.connect(await devLogin({ name: "You" }));
  const rocks = client.lookups.rocks() ?? [];

  client.on("Event", ({ entity }) => {
    const digger = client.entity(entity);
    if (digger) dug.set(digger, performance.now());
  });
  client.on("Disconnected", ({ why }) => (status.textContent = `Disconnected: ${why.message}`));
  addEventListener("keydown", ({ code, repeat }) => {
    held.add(code);
    if (code === "Space" && !repeat && client.phase !== "disconnected") void client.command("Dig");
  });
  addEventListener("keyup", ({ code }) => held.delete(code));
  addEventListener("blur", () => held.clear());

  /** @param {number} now */
  const frame = (now) => {
    client.setInput({
      east: axis(["ArrowLeft", "KeyA"], ["ArrowRight", "KeyD"]),
      north: axis(["ArrowDown", "KeyS"], ["ArrowUp", "KeyW"]),
    });
    client.poll(now);
    if (client.phase === "disconnected") return;
    draw(client, rocks, now);
    requestAnimationFrame(frame);
  };
  requestAnimationFrame(frame);
}

play().catch((/** @type {Error} */ error) => (status.textContent = error.message));
