// Runs the script in Node.js, with the checks that only this language needs.

import assert from "node:assert/strict";
import { readFile } from "node:fs/promises";

import { DisconnectError, Library, RequestError, devLogin } from "zoneweave";

import { Client } from "./bindings.js";
import { SAMPLE } from "./sample.js";
import { play, sleep, until } from "./script.js";

const { PROBE_GATEWAY, PROBE_CERTIFICATE_HASH, PROBE_TOKEN_A, PROBE_TOKEN_B, PROBE_HTTP } = process.env;
const wasm = await WebAssembly.compile(await readFile(process.argv[2]));
const login = (token) => ({ gateways: [PROBE_GATEWAY], certificateHash: PROBE_CERTIFICATE_HASH, token });
const logIn = (player) => devLogin({ player, name: "Cy", url: `${PROBE_HTTP}/login` });

function valuesThatDoNotFitAreRefused(client) {
  const cycle = { value: 1 };
  cycle.next = cycle;
  const misfits = [
    { unsigned: SAMPLE.unsigned.with(0, 256) },
    { unsigned: SAMPLE.unsigned.with(3, -1n) },
    { unsigned: SAMPLE.unsigned.with(4, 2n ** 128n) },
    { signed: SAMPLE.signed.with(3, 2n ** 63n) },
    { player: 7 },
    { entities: [2n ** 128n] },
    { meters: 0.5 },
    { meters: NaN },
    { flag: 1 },
    { letter: "ab" },
    { text: "\ud800" },
    { bytes: [300] },
    { grid: [] },
    { color: "Pink" },
    { kinds: [{ type: "Other" }] },
    { byId: { 1: "one" } },
    { byCell: [...SAMPLE.byCell, ...SAMPLE.byCell] },
    { pos: undefined },
    { chain: cycle },
  ];
  for (const misfit of misfits) {
    assert.throws(() => client.command({ type: "Echo", value: { ...SAMPLE, ...misfit } }), { code: "bad_value" }, Object.keys(misfit)[0]);
  }
  assert.throws(() => client.setInput({ east: 0.7 }), { message: "Input.east: expected an integer from -128 to 127, got 0.7" });
  assert.throws(() => client.setInput({ west: 1 }), { code: "bad_value" });
  assert.throws(() => client.press(true), { code: "bad_value" });
  client.setInput({ east: undefined });
  assert.throws(() => client.poll(NaN), { code: "bad_value" });
  assert.deepEqual(client.lookups.sample(), SAMPLE);
  // It is longer than any buffer so far, in both directions.
  const text = "\ufeff" + "x".repeat(3_000_000);
  assert.ok(client.lookups.describe({ ...SAMPLE, text }).length > text.length);
}

async function badLibrariesAreRefused() {
  await assert.rejects(Library.load(wasm, 1n), { code: "stale_bindings", message: /`bindings`/ });
  await assert.rejects(Client.load(Uint8Array.of(1, 2)), { code: "bad_wasm" });
  await assert.rejects(Client.load(Uint8Array.of(0, 97, 115, 109, 1, 0, 0, 0)), { code: "bad_wasm", message: /export!/ });
  await assert.rejects(Client.load(`${PROBE_HTTP}/missing.wasm`), { code: "bad_wasm", message: /404/ });
}

/** Nothing polls this client but the package. */
async function everyPromiseIsSettled() {
  const client = await Client.load(wasm);
  assert.equal(client.lookups.start(), undefined);
  assert.throws(() => client.command({ type: "Read" }), { code: "refused" });
  await assert.rejects(client.connect(login("no token")), DisconnectError);
  const content = { settings: { refuse_with: "why.txt" }, contentFiles: { "why.txt": Buffer.from("no map today") } };
  await assert.rejects(client.connect({ ...(await logIn(2)), ...content }), { reason: "map_mismatch", message: /no map today/ });

  await client.connect(await logIn(2n ** 63n + 1n));
  assert.equal(client.me.id, 2n ** 63n + 1n);
  await assert.rejects(client.connect(login(PROBE_TOKEN_A)), { code: "refused" });
  await assert.rejects(client.query({ kind: "board", key: "news" }, { type: "Say", value: "" }), RequestError);
  const text = "\ufeffmarked";
  assert.equal((await client.command({ type: "Echo", value: { ...SAMPLE, text } })).shapes.text, text);
  const other = await until(() => client.others[0]);
  assert.deepEqual([client.debug.serverPosition(client.me.id), client.debug.predictedPosition()], Array(2).fill(client.lookups.start()));
  assert.equal(client.debug.serverPosition(12345n), null);
  assert.throws(() => client.debug.impair("rtt=soon"), { code: "refused" });
  assert.throws(() => client.setToken(7), { code: "bad_value" });
  const unanswered = client.command({ type: "Read" });
  client.command({ type: "Read" });

  const next = await logIn(3);
  const rejoined = new Promise((resolve) => {
    const stop = client.on("Disconnected", () => (stop(), resolve(client.connect(next))));
  });
  client.leave();
  assert.equal(client.entity(other.id), undefined);
  await assert.rejects(unanswered, { reason: "left" });
  await rejoined;
  assert.equal(client.me.id, 3n);

  const [reasons, lost] = [[], client.command({ type: "Read" })];
  client.on("Disconnected", ({ why }) => reasons.push(why.reason));
  assert.throws(() => client.lookups.boom(), { code: "panic" });
  await assert.rejects(lost, { code: "panic" });
  assert.deepEqual(reasons, ["panic"]);
  client.free();
}

async function aFreedClientIsRefused() {
  const client = await Client.load(wasm);
  const joining = client.connect(await logIn(4));
  client.free();
  client.free();
  await assert.rejects(joining, { reason: "left" });
  assert.throws(() => client.poll(), { code: "freed" });
}

async function aListenerThatThrowsLosesNoEvent() {
  const [client, heard, reported] = [await Client.load(wasm), [], []];
  const report = (error) => reported.push(error.message);
  process.on("uncaughtException", report);
  client.on("Joined", () => assert.fail("from a listener"));
  client.on("Joined", ({ type }) => heard.push(type));
  await client.connect(await logIn(5));
  await sleep(0);
  process.off("uncaughtException", report);
  client.free();
  assert.deepEqual([heard, reported], [["Joined"], ["from a listener"]]);
}

async function aTimeFromAnotherStartDoesNotStopTheClock() {
  const client = await Client.load(wasm);
  await client.connect(await logIn(6));
  client.debug.cut(60_000);
  await until(() => (client.poll(0), client.phase === "reconnecting"));
  client.free();
}

await play({
  wasm,
  logins: [PROBE_TOKEN_A, PROBE_TOKEN_B].map(login),
  print: (...words) => console.log(`> ${words.join(" ")}`),
  async tryBadInput(playing) {
    valuesThatDoNotFitAreRefused(playing);
    await badLibrariesAreRefused();
    await everyPromiseIsSettled();
    await aFreedClientIsRefused();
    await aListenerThatThrowsLosesNoEvent();
    await aTimeFromAnotherStartDoesNotStopTheClock();
    await until(() => playing.phase === "playing");
  },
});
