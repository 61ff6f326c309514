// One player's visit to the arena's page, against `dev`. The steps run in order.

import assert from "node:assert/strict";
import { after, afterEach, before, test } from "node:test";
import { setTimeout as sleep } from "node:timers/promises";
import { DESKTOP, HOSTILE_NAME, NARROW, Rig, assertFits, frameOf, freeAddress, joinArena, screenshot, setting, until } from "./rig.mjs";

const rig = new Rig();
let dev, admin, page;

const seen = (what, check) => until(what, async () => check(await frameOf(page)));
const text = (id) => page.locator(`#${id}`).textContent();
const gap = (a, b) => Math.hypot(a[0] - b[0], a[1] - b[1]);

async function walk(key, what, arrived) {
  await page.keyboard.down(key);
  await seen(what, arrived);
  await page.keyboard.up(key);
  await seen("the server agrees where the player stands", ({ me }) => gap(me.predicted, me.server) === 0);
}

/** Walks a step and back, to show that inputs reach the server. */
async function stepOutAndBack() {
  const [x] = (await frameOf(page)).me.server;
  await walk("d", "the player has stepped out", ({ me }) => me.server[0] > x + 0.5);
  await walk("a", "the player is back", ({ me }) => me.predicted[0] <= x);
}

before(async () => {
  const console = await freeAddress();
  // No wall comes within 12 m of where the four zones meet, at 64,64.
  dev = await rig.serve(`dev --seed 1 --zone-size 64 --linger 10 --console-listen ${console} --client`, setting("ZONEWEAVE_PAGE"));
  admin = (verb) => rig.run(`admin --insecure-dev --console ${console} ${verb}`);
});
after(() => rig.close());
afterEach(async () => {
  assert.deepEqual(rig.errors.splice(0), []);
  assert.equal((await frameOf(page)).stats.hashMismatches, 0);
});

test("it joins over WebTransport, and shows a hostile name as text", async () => {
  page = await joinArena(rig, `${dev.url}?start=at=60000,60000`, HOSTILE_NAME);
  await until("the name shows", async () => (await text("name")) === HOSTILE_NAME);
  assert.equal(await page.locator("img").count(), 0);
  const { nodes } = await (await fetch(`${dev.url}map/state`)).json();
  await until("the node shows", async () => (await text("place")) === `0,0 on ${nodes[0].tag.toString(16).padStart(4, "0")}`);
});

test("keys walk the player across a border", async () => {
  await walk("d", "the player is handed off", ({ zone }) => zone === "1,0");
  await until("the overlay follows", async () => (await text("place")).startsWith("1,0 on"));
  assert.equal(await text("handoffs"), "1");
});

test("it sees a native bot across the border, and hits it with each weapon", async () => {
  rig.start(`bots --insecure-dev --gateway ${dev.address} --count 1 --seconds 300 --pattern idle`);
  const [[bot]] = await until("the bot is in", async () => {
    const found = await (await fetch(`${dev.url}map/players?find=bot`)).json();
    return found.length > 0 && found;
  });
  await admin(`teleport ${bot} 58,66`);
  const botIn = ({ others }) => others.find((other) => other.id === `p${bot}` && gap(other.at, [58, 66]) === 0);
  assert.equal((await seen("the bot is in view", botIn)).name, "bot 0");
  const [x, y] = (await frameOf(page)).me.at;
  await page.mouse.move(DESKTOP.width / 2 + (58 - x) * 25, DESKTOP.height / 2 - (66 - y) * 25);
  for (const [button, damage] of [["left", 20], ["right", 35]]) {
    const { health } = botIn(await frameOf(page));
    await page.mouse.down({ button });
    await page.mouse.up({ button });
    await seen(`the ${button} button hits`, (frame) => botIn(frame).health === health - damage);
  }
  await page.mouse.down();
  await until("the kill is reported", async () => (await text("feed")).includes(`${HOSTILE_NAME} took down bot 0`));
  await page.mouse.up();
  assert.equal(await page.locator("img").count(), 0);
});

test("a cut of 3 s is caught up by delta, and one of 10 s by a full snapshot", async () => {
  for (const [seconds, [delta, full]] of [[3, [1, 0]], [10, [0, 1]]]) {
    const was = (await frameOf(page)).stats;
    await page.getByRole("button", { name: `Cut link ${seconds} s` }).click();
    await seen("the cut is noticed", ({ status }) => status === "reconnecting");
    await seen("play goes on", ({ status }) => status === "playing");
    await stepOutAndBack();
    const { stats } = await frameOf(page);
    assert.deepEqual([stats.resumesDelta - was.resumesDelta, stats.resumesFull - was.resumesFull], [delta, full]);
  }
});

test("lag and loss are measured, and prediction hides the lag until it is turned off", async () => {
  await page.getByLabel("Add lag").fill("300");
  await page.getByLabel("Add loss").fill("20");
  await seen("they show", ({ stats }) => stats.roundTripMs > 280 && stats.lossDown > 0.1 && stats.lossUp > 0.1);
  await walk("w", "the player is drawn ahead of the server", ({ me }) => gap(me.at, me.server) > 1);
  await page.getByLabel("Smoothing").uncheck();
  await walk("s", "the player is drawn as predicted", ({ me }) => gap(me.at, me.server) > 1 && gap(me.at, me.predicted) === 0);
  await page.getByLabel("Prediction").uncheck();
  await walk("w", "the player is drawn at the server's", ({ me }) => gap(me.at, me.predicted) > 1 && gap(me.at, me.server) === 0);
  for (const label of ["Prediction", "Smoothing"]) await page.getByLabel(label).check();
  for (const label of ["Add lag", "Add loss"]) await page.getByLabel(label).fill("0");
});

test("a tab that was frozen until its body left the world comes back, with no key stuck", async () => {
  const [{ me, stats }, tab] = [await frameOf(page), await page.context().newCDPSession(page)];
  await page.keyboard.down("s");
  await page.evaluate(() => dispatchEvent(new Event("blur")));
  await tab.send("Debugger.enable");
  await tab.send("Debugger.pause");
  await until("the player rests", async () => (await admin(`locate ${me.id.slice(1)}`)).includes("resting"));
  await sleep(6000);
  await tab.send("Debugger.disable");
  await seen("play goes on", (frame) => frame.status === "playing" && frame.stats.resumesFull === stats.resumesFull + 1);
  const [, y] = (await frameOf(page)).me.server;
  await stepOutAndBack();
  assert.equal((await frameOf(page)).me.server[1], y);
  await page.keyboard.up("s");
});

test("it duels a native bot in each mode, and comes back to where it stood", async () => {
  const bot = rig.start(`bots --insecure-dev --gateway ${dev.address} --count 1 --seconds 300 --pattern spar --seed 9`);
  await until("the bot is in", async () => (await (await fetch(`${dev.url}map/players?find=bot`)).json()).length === 2);
  const { me: stood } = await frameOf(page);
  for (const mode of ["Rollback", "Lockstep", "State"]) {
    await page.locator("#mode").selectOption(mode);
    await page.getByRole("button", { name: "Duel" }).click();
    await seen("the duel is on", ({ duel, others }) => duel?.state === "Fighting" && duel.mode === mode && others.length > 0);
    const [x] = (await frameOf(page)).me.server;
    await walk("d", "the player walks in it", ({ me }) => me.server[0] > x + 0.3);
    await screenshot(page, `arena-duel-${mode.toLowerCase()}`);
    if (mode === "State") await page.getByRole("button", { name: "Leave" }).click();
    else await page.getByText("You lose.").waitFor({ timeout: 90_000 });
    await seen("the player is back", ({ duel, me }) => !duel && me.health === 100 && gap(me.server, stood.server) === 0);
    await page.getByText(mode === "State" ? "You left the duel." : "bot 0 beat you.").waitFor();
  }
  assert.equal(await text("score"), "Duels: 0 won, 2 lost");
  bot.kill();
});

test("it fits a desktop and a phone, in a fight", async () => {
  await admin(`command ${(await frameOf(page)).me.id.slice(1)} {"Rename":{"name":"Wanderer"}} --key portrait`);
  await page.evaluate(() => document.activeElement.blur());
  const bots = rig.start(`bots --insecure-dev --gateway ${dev.address} --count 16 --seconds 300 --pattern fight --seed 5`);
  const inSight = ({ me, others }, kind, metres) => others.filter((other) => other.kind === kind && gap(other.at, me.at) < metres).length;
  await seen("a fight is in sight", (frame) => frame.me.health > 0 && inSight(frame, "player", 20) >= 3 && inSight(frame, "bolt", 18) >= 1);
  await screenshot(page, "arena-desktop");
  await page.setViewportSize(NARROW);
  await screenshot(page, "arena-narrow-open");
  await page.getByText("Netcode").click();
  await assertFits(page);
  await screenshot(page, "arena-narrow");
  bots.kill();
});

test("a kick reaches the page with its reason, and the player can come back", async () => {
  const { id } = (await frameOf(page)).me;
  await admin(`kick ${id.slice(1)}`);
  await page.getByText("An operator has removed you").waitFor();
  await screenshot(page, "arena-login");
  await page.getByRole("button", { name: "Enter the world" }).click();
  await seen("the same player is back", ({ status, me }) => status === "playing" && me.id === id);
});

test("a client that is written in Rust connects too", async () => {
  const body = JSON.stringify({ player: 7, data: "at=60000,60000" });
  const login = await (await fetch(`${dev.url}login`, { method: "POST", headers: { "content-type": "application/json" }, body })).json();
  const blank = await rig.open(`${await rig.host(setting("ZONEWEAVE_RERUN"), { "/blank.html": '<link rel="icon" href="data:,">' })}blank.html`);
  await blank.evaluate(async ({ gateway, certificate_hash, token }) => {
    const wasm = await import("/rerun.js");
    await wasm.default();
    window.walker = new wasm.Walker(gateway, certificate_hash, token);
  }, login);
  await blank.waitForFunction(() => window.walker.frame(performance.now()) > 61_000);
  await blank.close();
});

test("the rig notices a console error, an exception and markup that runs", async () => {
  await page.evaluate((name) => {
    console.error("planted");
    setTimeout(() => null.planted);
    document.body.insertAdjacentHTML("beforeend", name);
  }, HOSTILE_NAME);
  await until("all three are noticed", () => [/^planted/, /TypeError/, /dialog: 1/].every((sign) => rig.errors.some((one) => sign.test(one))));
  rig.errors.length = 0;
});
