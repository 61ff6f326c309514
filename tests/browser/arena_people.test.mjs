// What people meet on the arena's page: a second tab, duels with each other, a phone, and a restart of `dev`.

import assert from "node:assert/strict";
import { once } from "node:events";
import { after, afterEach, before, describe, test } from "node:test";
import { setTimeout as sleep } from "node:timers/promises";
import puppeteer from "puppeteer-core";
import { HOSTILE_NAME, Rig, frameOf, freeAddress, joinArena, screenshot, setting, until } from "./rig.mjs";

/** It is small, because there is no GPU to draw with. */
const SMALL = { width: 800, height: 400 };
const PHONES = { upright: { width: 360, height: 640 }, sideways: { width: 640, height: 340 } };

const rig = new Rig();
let dev, admin, startDev;

const seen = (page, what, check) => until(what, async () => check(await frameOf(page)));
const text = (page, id) => page.evaluate((id) => document.querySelector(`#${id}:not([hidden], [hidden] *)`)?.textContent ?? "", id);
const reads = (page, id, words) => until(`#${id} reads ${words}`, async () => (await text(page, id)).includes(words));
const numberOf = async (page) => (await frameOf(page)).me.id.slice(1);
const isFighting = ({ duel }) => duel?.state === "Fighting";
const isInWorld = ({ duel, me, status }) => !duel && me && status === "playing";

/** No wall comes within 12 m of where the four zones meet, at 64,64. */
const at = (x, y) => `${dev.url}?start=at=${x * 1000},${y * 1000}`;

/** Joins in a page that is closed after the test, as an open one goes on drawing. */
async function joinFor(context, url, name, options = { viewport: SMALL }) {
  const page = await joinArena(rig, url, name, options);
  context.after(() => page.close());
  return page;
}

/** Aims with the mouse at a point of the world. */
async function aimAt(page, [x, y]) {
  const [{ me }, { width, height }] = [await frameOf(page), page.viewportSize()];
  const aim = Math.atan2(y - me.at[1], x - me.at[0]);
  await page.mouse.move(width / 2 + Math.cos(aim) * 40, height / 2 - Math.sin(aim) * 40);
}

before(async () => {
  const [console, gateway, http] = [await freeAddress(), await freeAddress(), await freeAddress()];
  startDev = async (bots) => {
    const line = `dev --seed 1 --zone-size 64 --bots ${bots} --console-listen ${console} --listen ${gateway} --http ${http} --client`;
    dev = Object.assign(rig.start(line, setting("ZONEWEAVE_PAGE")), { address: gateway, url: `http://${http}/` });
    await until("dev is up", () => dev.log.includes("to play\n"));
  };
  admin = (verb) => rig.run(`admin --insecure-dev --console ${console} ${verb}`);
  await startDev(0);
});
after(() => rig.close());
// Chromium logs each request and handshake that fails.
afterEach(() => assert.deepEqual(rig.errors.splice(0).filter((one) => !/net::ERR_|^WebSocket connection/.test(one)), []));

// Playwright never lets a page be hidden, so these tabs are Puppeteer's, with Chromium's throttling left on.
describe("two tabs in one window", () => {
  let browser, ada, bob;

  async function join(name) {
    const tab = await browser.newPage();
    tab.on("pageerror", (error) => rig.errors.push(error.stack));
    await tab.goto(at(60, 60));
    await tab.type("#chosen-name", name);
    await tab.click("#join");
    await seen(tab, `${name} is in`, (frame) => frame && isInWorld(frame));
    return tab;
  }

  before(async () => {
    const ignoreDefaultArgs = ["--disable-background-timer-throttling", "--disable-backgrounding-occluded-windows", "--disable-renderer-backgrounding"];
    const args = ["--disable-gpu", "--no-sandbox"];
    browser = await puppeteer.launch({ executablePath: setting("CHROMIUM"), args, ignoreDefaultArgs, defaultViewport: SMALL });
    bob = await join("Bob");
    ada = await join(HOSTILE_NAME);
  });
  after(() => browser.close());

  test("a hidden tab stays in the world and gets the offer, which names its maker and waits for a person", async (context) => {
    const bot = rig.start(`bots --insecure-dev --gateway ${dev.address} --count 1 --seconds 300 --pattern spar`);
    context.after(() => bot.kill());
    await until("the bot is in", async () => (await (await fetch(`${dev.url}map/players?find=bot`)).json()).length > 0);
    const getsFrames = () => Promise.race([new Promise(requestAnimationFrame), new Promise((resolve) => setTimeout(resolve, 500))]);
    assert.deepEqual([await bob.evaluate(() => document.hidden), await bob.evaluate(getsFrames)], [true, undefined]);
    await sleep(7000);
    await ada.click("#challenge");
    await reads(bob, "offers", `${HOSTILE_NAME} wants a duel`);
    assert.match(await bob.title(), /^Duel offered/);
    await bob.bringToFront();
    await sleep(4000);
    await bob.click("#offers button");
    await seen(bob, "the two people fight", (frame) => isFighting(frame) && frame.others[0]?.name === HOSTILE_NAME);
    assert.equal(await bob.$("img"), null);
  });

  test("a duel outlasts the instance's timeout while one tab is hidden", async () => {
    await sleep(12_000);
    assert.ok(await ada.evaluate(() => document.hidden));
    for (const tab of [ada, bob]) {
      const frame = await frameOf(tab);
      assert.deepEqual([isFighting(frame), frame.stats.resumesFull, frame.stats.hashMismatches], [true, 0, 0]);
    }
  });

  test("Duel straight after Leave, even as a double click, opens one new duel", async () => {
    await ada.bringToFront();
    const { zone: left } = await frameOf(ada);
    await ada.locator("#challenge").click();
    await reads(ada, "result", "You left the duel.");
    await ada.locator("#challenge").click({ count: 2, delay: 100 });
    await seen(ada, "she waits in a new duel", ({ duel, zone }) => duel?.state === "Waiting" && zone !== left);
    await sleep(1000);
    assert.deepEqual([(await frameOf(ada)).duel?.state, await text(ada, "result")], ["Waiting", ""]);
    await reads(bob, "result", `${HOSTILE_NAME} left the duel.`);
    await ada.locator("#challenge").click();
    await seen(ada, "she is back", isInWorld);
  });

  test("an offer that is withdrawn goes away", async () => {
    await ada.locator("#challenge").click();
    await reads(bob, "offers", "wants a duel");
    await reads(ada, "challenge", "Leave");
    await ada.locator("#challenge").click();
    const withdrawn = Date.now();
    await until("the offer has gone", async () => (await text(bob, "offers")) === "");
    assert.ok(Date.now() - withdrawn < 30_000, "it only ran out");
    assert.doesNotMatch(await bob.title(), /offered/);
  });

  test("a closed tab's name is offered again, and is the same player", async () => {
    const id = await numberOf(ada);
    await ada.close();
    const tab = await browser.newPage();
    await until("the name is offered", async () => {
      await tab.goto(dev.url);
      await sleep(200);
      return (await tab.$eval("#chosen-name", ({ value }) => value)) === HOSTILE_NAME;
    });
    await tab.click("#join");
    await seen(tab, "the same player is back", (frame) => frame?.me?.id === `p${id}`);
  });
});

test("a newcomer cannot be harmed until they fire, and is then shown where a hit came from", async (context) => {
  const newcomer = await joinFor(context, at(70, 58), "Newcomer", { viewport: { width: 1280, height: 720 } });
  const sniper = await joinFor(context, at(70, 70), "Sniper");
  await reads(newcomer, "shield", "Shielded");
  await seen(sniper, "the newcomer is in view", ({ others }) => others.some(({ name, shielded }) => name === "Newcomer" && shielded));
  await aimAt(sniper, [70, 58]);
  await sniper.mouse.down({ button: "right" });
  await sleep(2500);
  assert.equal((await frameOf(newcomer)).me.health, 100);
  await screenshot(newcomer, "arena-shielded");
  await newcomer.mouse.click(900, 360);
  await reads(newcomer, "hits", "Sniper · 12 m");
  assert.equal(await newcomer.evaluate(() => getComputedStyle(document.querySelector("#hits li")).rotate), "-90deg");
  await screenshot(newcomer, "arena-hit");
  await reads(newcomer, "banner", "You are down");
  await seen(newcomer, "the respawn is shielded", ({ me }) => me.health === 100 && me.shielded);
});

for (const [way, viewport] of Object.entries(PHONES)) {
  test(`on a phone that is ${way}, two thumbs walk, aim and fire, and nothing covers a message`, async (context) => {
    const phone = await joinFor(context, at(58, 70), `Held ${way}`, { viewport, hasTouch: true, isMobile: true, deviceScaleFactor: 2 });
    const screen = await phone.context().newCDPSession(phone);
    const touch = (type, ...touchPoints) => screen.send("Input.dispatchTouchEvent", { type, touchPoints });
    async function finger(id, east, north) {
      const { x, y, width, height } = await phone.locator(`#${id}`).boundingBox();
      return { id: id.length, x: x + ((1 + east) * width) / 2, y: y + ((1 - north) * height) / 2 };
    }

    await touch("touchStart", await finger("walk", 0.8, 0), await finger("aim", 0, 0.5));
    const { me } = await seen(phone, "it walks east and aims north", (frame) => frame.me.server[0] > 59 && Math.abs(frame.me.aim - 0.25) < 0.02 && frame);
    await touch("touchEnd");
    assert.deepEqual([me.fired, me.server[1]], [[0, 0], 70]);
    for (const [id, weapon] of [["scene", 0], ["rifle", 1]]) {
      const point = await finger(id, 0.3, -0.1);
      await Promise.all([touch("touchStart", point), touch("touchEnd")]);
      await seen(phone, `the shortest tap on #${id} fires`, (frame) => frame.me.fired[weapon] > 0);
    }
    const [tapped] = (await frameOf(phone)).me.fired;
    await touch("touchStart", await finger("aim", -0.9, 0));
    await seen(phone, "the stick's rim fires", (frame) => frame.me.fired[0] > tapped);
    await touch("touchEnd");

    const rival = await joinFor(context, at(60, 66), `A rival with a long name ${viewport.width}`);
    await rival.click("#challenge");
    await reads(phone, "offers", "wants a duel");
    await screenshot(phone, `arena-phone-${way}`);
    await phone.getByText("Netcode").tap();
    await phone.getByRole("button", { name: "Cut link 3 s" }).tap();
    await reads(phone, "banner", "Link cut");
    const ids = ["self", "netcode", "banner", "offers", "feed", "radar", "help", "walk", "aim", "rifle"];
    const boxes = await phone.evaluate((ids) => ids.map((id) => document.getElementById(id).getBoundingClientRect().toJSON()), ids);
    await screenshot(phone, `arena-phone-${way}-open`);
    boxes.forEach((a, index) => {
      assert.ok(a.left >= 0 && a.top >= 0 && a.right <= viewport.width && a.bottom <= viewport.height, `#${ids[index]} is off the screen`);
      const covering = boxes.findIndex((b) => b !== a && a.left < b.right && b.left < a.right && a.top < b.bottom && b.top < a.bottom);
      assert.equal(covering, -1, `#${ids[covering]} covers #${ids[index]}`);
    });
  });
}

test("through a restart of dev, a page gets back in by itself, and a login is refused in words", async (context) => {
  const [page, late] = [await joinFor(context, at(60, 60), "Stayer"), await rig.open(dev.url, { viewport: SMALL })];
  const { me } = await frameOf(page);
  await once(dev.kill() && dev, "exit");
  await reads(page, "banner", "Reconnecting…");
  await late.click("#join");
  await reads(late, "trouble", "The game's server is not answering.");
  await late.close();

  await startDev(8);
  assert.match(dev.log.split(`open ${dev.url}`)[0], /INFO login /, "the URL comes after the logins");
  await seen(page, "the same player is back", (frame) => isInWorld(frame) && frame.me.id === me.id && frame.me.shielded);
  await page.keyboard.down("d");
  await seen(page, "the player walks on", (frame) => frame.me.server[0] > me.server[0] + 0.5);
  assert.match(await admin(`locate ${await numberOf(page)}`), /zone/);
  await until("the log ends with the URL again", () => /players connected.*to play\n$/.test(dev.log));
});
