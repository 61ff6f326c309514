// The steps of ../README.md, through the public API. It has only what a page has too, so that tsc checks it
// against the bindings as it would a game.

import { Client } from "./bindings.js";
import { SAMPLE } from "./sample.js";

/** @import { ConnectOptions, WasmSource } from "zoneweave" */
/** @import { ClientEvent, Reply } from "./bindings.js" */

const BOARD = { kind: "board", key: "news" };

/** @type {(ms: number) => Promise<void>} */
export const sleep = (ms) => new Promise((resolve) => setTimeout(resolve, ms));

/**
 * @template T
 * @param {() => T} find
 * @returns {Promise<NonNullable<T>>}
 */
export async function until(find) {
  for (const start = performance.now(); performance.now() - start < 30_000; await sleep(2)) {
    const found = find();
    if (found) return found;
  }
  throw new Error(`timed out: ${find}`);
}

/**
 * @template {ClientEvent["type"]} Type
 * @param {Client} client
 * @param {Type} type
 * @returns {Extract<ClientEvent, {type: Type}>[]} It grows with each event from now on.
 */
function record(client, type) {
  /** @type {Extract<ClientEvent, {type: Type}>[]} */
  const events = [];
  client.on(type, (event) => events.push(event));
  return events;
}

/** @type {(reply: Reply) => number | string} */
const count = (reply) => (reply.type === "Count" ? reply.value : reply.type);

/**
 * @param {() => unknown} act
 * @returns {string} What it threw.
 */
function thrownBy(act) {
  try {
    act();
  } catch (error) {
    return String(error);
  }
  throw new Error(`no error from ${act}`);
}

/**
 * @param {object} given
 * @param {WasmSource} given.wasm
 * @param {ConnectOptions[]} given.logins
 * @param {(...words: unknown[]) => void} given.print
 * @param {(playing: Client) => Promise<void>} given.tryBadInput
 */
export async function play({ wasm, logins, print, tryBadInput }) {
  const [a, b] = [await Client.load(wasm), await Client.load(wasm)];
  const frames = setInterval(() => [a, b].forEach((client) => client.phase === "disconnected" || client.poll()), 4);
  const [entered, heard, handoffs] = [record(a, "Entered"), record(b, "Event"), record(a, "Handoff")];

  await Promise.all([a.connect(logins[0]), b.connect(logins[1])]);
  const [ada, bo] = [await until(() => a.me), await until(() => b.me)];
  await until(() => a.phase === "playing" && b.phase === "playing");
  print("joined", ada.id, bo.id);

  await until(() => entered.some(({ entity }) => entity === bo.id));
  const seen = await until(() => a.others.find(({ id }) => id === bo.id));
  print("sees", seen.id, seen.public.name);
  print("world", a.world?.seed, a.world?.zoneSizeMm, a.world?.tickRateHz);
  print("lookup", a.lookups.add({ left: 2 ** 31 - 1, right: 1 }), a.lookups.start()?.x);

  print("reply", count(await a.command({ type: "Say", value: "héllo" })));
  const { entity, event } = await until(() => heard[0]);
  print("event", entity, event.type === "Said" && event.text);
  const said = await until(() => b.entity(ada.id)?.public.said);
  print("state", said, await until(() => a.private?.lastSaid));

  a.press({ jump: true });
  await until(() => a.predicted?.jumps);
  await sleep(300);
  print("pressed", a.predicted?.jumps);

  a.setInput({ east: 1 });
  const drawn = await until(() => b.entity(ada.id));
  await until(() => handoffs.length && drawn.x > 259_000);
  a.setInput({});
  print("crossed", handoffs[0].zone);

  await a.command({ type: "Post", board: "news", text: "first" });
  let answer;
  while (!answer) answer = await b.query(BOARD, { type: "Read" }).catch(() => sleep(50));
  print("answer", count(answer));

  const [subscribed, published] = [record(b, "Subscribed"), record(b, "Published")];
  b.subscribe(BOARD);
  await until(() => subscribed.length);
  print("subscribed", b.named(BOARD)?.name, b.named(BOARD)?.said);
  a.command({ type: "Post", board: "news", text: "second" });
  const post = await until(() => published.at(-1));
  await until(() => b.named(BOARD)?.said === 2);
  if (post.event.type === "Posted") print("published", post.event.by, post.event.text, b.named(BOARD)?.said);
  b.unsubscribe(BOARD);

  const echo = await a.command({ type: "Echo", value: SAMPLE });
  if (echo.type === "Echo") print("shapes", echo.isSample, a.lookups.isSample(echo.shapes));
  print("awkward", a.lookups.isAwkward(await until(() => a.lookups.awkward())));

  await a.command({ type: "Embark" });
  const ride = await until(() => b.entity(ada.id)?.ride);
  await until(() => a.me?.ride?.carrier === ride.carrier);
  print("rides", ride.x, ride.y, ride.z, b.entity(ride.carrier)?.yaw);
  await a.command({ type: "Disembark" });
  await until(() => a.me?.ride === null && a.others.length === 1 && b.others.length === 1);

  const [resumed, resynced] = [record(a, "Resumed"), record(a, "Resynced")];
  a.debug.cut(1500);
  const again = a.command({ type: "Say", value: "again" });
  await until(() => a.phase === "reconnecting");
  await until(() => resumed.length + resynced.length);
  print("resumed", count(await again));

  await tryBadInput(a);
  print("refused");
  print("mismatches", a.stats()?.hashMismatches, b.stats()?.hashMismatches);

  const errors = [thrownBy(() => b.lookups.boom()), thrownBy(() => b.poll())];
  if (!errors.every((error) => error.includes("the probe went boom"))) throw new Error(`not the panic's message: ${errors}`);
  print("panic", count(await a.command({ type: "Read" })));

  const ends = record(a, "Disconnected");
  a.leave();
  print("left", (await until(() => ends[0])).why.reason);
  clearInterval(frames);
  for (const client of [a, b]) client.free();
}

/** @param {Client} client Never called: tsc must refuse each line. */
export function mistakes(client) {
  // @ts-expect-error The game has no such command.
  client.command({ type: "Shout" });
  // @ts-expect-error The game has no such input.
  client.setInput({ west: 1 });
  // @ts-expect-error This event has no entity.
  client.on("Joined", ({ entity }) => entity);
  // @ts-expect-error An id is a bigint.
  client.entity(7);
  // @ts-expect-error The name is a string.
  client.me?.public.name.toFixed();
  // @ts-expect-error A field is missing.
  client.lookups.add({ left: 1 });
}
