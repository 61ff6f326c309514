// The live map as an operator's tool: it agrees with `status`, stays live, and opens what was clicked. The steps run in order.

import assert from "node:assert/strict";
import { after, afterEach, before, test } from "node:test";
import { HOSTILE_NAME, NARROW, Rig, assertFits, freeAddress, screenshot, setting, until } from "./rig.mjs";

const rig = new Rig();
const httpCredentials = { username: "anyone", password: "zoneweave-insecure-dev-map-00000" };
const nodes = [];
let store, gateway, operator, map, ids;

const text = (id, page = map) => page.locator(`#${id}`).textContent();
const shows = (id, pattern, page = map) => until(`#${id} shows ${pattern}`, async () => pattern.test(await text(id, page)));
const admin = (line, ...more) => rig.run(`admin --insecure-dev --console ${operator.address} ${line}`, ...more);
const status = async () => JSON.parse(await rig.run(`status ${store} --json`));
const search = (what) => map.getByLabel("Find a player").fill(what);
const nameOf = (id) => map.evaluate(async (id) => (await (await fetch(`players?find=${id}`)).json())[0][4], id);
const polls = async (count, page = map) => {
  for (let left = count; left > 0; left--) await page.waitForResponse("**/state");
};

/** Records every text that an element has from now on. */
async function record(id) {
  await map.locator(`#${id}`).evaluate((list) => {
    window.seen = [];
    new MutationObserver(() => window.seen.push(list.textContent)).observe(list, { subtree: true, childList: true, characterData: true });
  });
  return () => map.evaluate(() => window.seen.join("\n"));
}

const zoneId = (index) => (index >> 2) * 4096 + (index & 3);

/** A world of twelve nodes, with a zone and a partition each, and whatever `more` gives at each poll. */
async function openMadeUp(more = () => ({}), options = {}) {
  const page = await rig.open("about:blank", { httpCredentials, ...options });
  const twelve = (make) => Array.from({ length: 12 }, (_, index) => make(index));
  const state = () => ({
    ...{ game: "arena", columns: 4, rows: 3, zone_mm: 100_000, tick_rate_hz: 30, halted: false, one_in: 1 },
    nodes: twelve((n) => ({ address: `10.0.0.${n}:4435`, tag: n * 28, load: 0.1, draining: false, unreachable: null, answered: true })),
    ...{ zones: twelve((n) => [zoneId(n), [n, 0, 100]]), partitions: twelve((n) => [n === 5 ? null : n, 0, 50]) },
    ...{ gateways: [], zone_lines: [], instances: [], players: [], ...more() },
  });
  await page.route("**/state", (route) => route.fulfill({ json: state() }));
  await page.goto(operator.url);
  await shows("running", /12 of 12/, page);
  return page;
}

before(async () => {
  const redis = await freeAddress();
  const server = rig.spawn(setting("REDIS_SERVER"), ["--bind", "127.0.0.1", "--port", redis.split(":")[1], "--save", ""]);
  await until("Redis listens", () => server.log.includes("Ready to accept connections"));
  store = `--insecure-dev --redis redis://${redis}`;
  for (let count = 0; count < 2; count++) nodes.push(await rig.serve(`zone ${store} --zones 2x2 --zone-size 128 --seed 1`));
  [gateway, operator] = [await rig.serve(`gateway ${store} --gateway-sessions 9`), await rig.serve(`console ${store}`)];
  rig.start(`bots --insecure-dev --gateway ${gateway.address} --count 9 --seconds 600 --pattern idle`);
  map = await rig.open(operator.url, { httpCredentials });
  await shows("players", /^9$/);
  await search("bot");
  await until("all are found", async () => (await map.locator("#found button").count()) === 9);
  ids = await map.locator("#found button small").allTextContents();
});
after(() => rig.close());
afterEach(() => assert.deepEqual(rig.errors.splice(0).filter((error) => !/Failed to load resource/.test(error)), []));

test("it shows the login queue, as status does", async () => {
  const more = rig.start(`bots --insecure-dev --gateway ${gateway.address} --count 3 --seconds 600 --seed 1`);
  await shows("queued", /^3$/);
  await shows("gateways", /12 connections3 queued, the longest for [1-9]\d* s/);
  assert.equal((await status()).login_queue.waiting, 3);
  await screenshot(map, "map-queue");
  more.kill();
  await shows("gateways", /nobody queued/);
});

test("it counts and finds the players of an instance, and follows one into it", async () => {
  await map.locator("#found button").first().click();
  await admin("open --capacity 6 --timeout 60", HOSTILE_NAME);
  for (const id of ids.slice(0, 4)) await admin(`enter ${id}`, HOSTILE_NAME);
  await shows("instances", /i1 · 4 players/);
  await shows("facts", /instance i1from \d,\d/);
  await until("the search finds them there", async () => (await text("found")).match(/instance i1/g)?.length === 4);
  await until("both count nine", async () => (await text("players")) === "9" && (await status()).players === 9);
  assert.deepEqual((await status()).instances_running.map(({ name, players }) => [name, players]), [[HOSTILE_NAME, 4]]);
  await map.getByRole("button", { name: "Whole world" }).click();
  await map.locator("#instances button").click();
  assert.equal(await text("opened"), HOSTILE_NAME);
  assert.match(await text("facts"), /4 players.*state · 6 slots/);
  assert.equal(await map.locator("img").count(), 0);
  await screenshot(map, "map-instance");
});

test("a found player's row and card follow a teleport and a kick", async () => {
  await search(await nameOf(ids[8]));
  await map.locator("#found button").first().click();
  for (const [place, zone] of [["60,60", /zone 0,0/], ["200,200", /zone 1,1/]]) {
    await admin(`teleport ${ids[8]} ${place}`);
    await Promise.all([shows("found", zone), shows("facts", zone)]);
  }
  assert.match(await text("facts"), /from 0,0/);
  await admin(`kick ${ids[8]}`);
  await Promise.all(["found", "facts"].map((id) => shows(id, /offline, last in zone 1,1/)));
  await search(ids[8]);
  await shows("found", /^player \d+ · offline, last in zone 1,1$/);
  await search("no such name");
  await shows("found", /Nobody in the world now/);
});

test("a search never says that a player has gone who is crossing borders, or whose node has died", async () => {
  await search(await nameOf(ids[7]));
  const seen = await record("found");
  for (let count = 0; count < 30; count++) await admin(`teleport ${ids[7]} ${count % 2 ? 60 : 200},60`);
  await shows("found", /zone 0,0/);
  await map.locator("#found button").first().click();
  const { owner } = (await status()).zones[0];
  nodes.find(({ address }) => address === owner).kill("SIGKILL");
  await shows("found", /not answering/);
  await shows("nodes", /^[^·]*4 zones/);
  await until("they are found again", async () => !/last seen|not answering/.test(await text("found")));
  await shows("facts", /(online|lingering) at/);
  assert.doesNotMatch(await seen(), /Nobody|offline|no body/);
});

test("twelve nodes have colours that differ clearly, and are the same on every page", async () => {
  let absent = 1;
  const all = Array.from({ length: 12 }, (_, n) => ({ address: `n${n}`, tag: n * 14, load: 0, answered: true }));
  const early = await openMadeUp(() => ({ nodes: all.slice(absent), zones: Array.from({ length: 12 }, (_, n) => [zoneId(n), [0, 0, 0]]), partitions: [] }));
  absent = 0;
  const late = await openMadeUp(() => ({ nodes: all }));
  await polls(2, early);
  const [first, second] = await Promise.all([early, late].map((page) => page.locator("#nodes i").evaluateAll((all) => all.map((i) => i.style.background))));
  assert.deepEqual(first, second);
  const rgb = first.map((colour) => colour.match(/\d+/g));
  const gaps = rgb.flatMap((a, index) => rgb.slice(index + 1).map((b) => Math.hypot(...a.map((part, at) => part - b[at]))));
  assert.ok(gaps.length === 66 && Math.min(...gaps) > 60, `two colours are only ${Math.min(...gaps)} apart`);
  await Promise.all([early.close(), late.close()]);
});

test("a click opens the player, zone, node or partition under it, and a drag opens nothing", async () => {
  const page = await openMadeUp(() => ({ players: [["7", 4098, 200_000, 150_000, "Ada", false]], zone_lines: [[4097, 25]] }));
  const box = await page.locator("#crowd").boundingBox();
  const [x, y] = [box.x + box.width / 2, box.y + box.height / 2];
  await page.mouse.click(x - 100, y);
  assert.equal(await text("opened", page), "zone 1,1");
  assert.match(await text("facts", page), /25 queued for it10\.0\.0\.5:4435/);
  await screenshot(page, "map-twelve");
  await page.mouse.click(x + 2, y);
  assert.equal(await text("opened", page), "Ada");
  await page.locator("#nodes button").nth(3).click();
  assert.match(await text("card", page), /node 10\.0\.0\.3:4435.*1 zone · 0 instances · 1 partition/s);
  assert.equal(await text("partitions-running", page), "11 of 12 running");
  await page.getByRole("button", { name: "n5", exact: true }).click();
  assert.match(await text("card", page), /partition n5.*No node runs it/s);
  await page.getByRole("button", { name: "Close" }).click();
  await page.mouse.move(x, y);
  await page.mouse.down();
  await page.mouse.move(x + 60, y, { steps: 3 });
  await page.mouse.up();
  assert.ok(await page.locator("#card").isHidden());
  await page.close();
});

test("a row of the latest handoffs stays under the mouse, and under a finger", async () => {
  let turn = 0;
  // At each poll, another player crosses a border.
  const players = () => Array.from({ length: 500 }, (_, n) => [`${n}`, n < turn ? 1 : 0, 100_000, n * 100, `walker ${n}`, false]);
  const page = await openMadeUp(() => (turn++, { players: players() }), { hasTouch: true });
  await until("the list is full", async () => (await page.locator("#latest button").count()) === 5);
  await page.locator("#latest").scrollIntoViewIfNeeded();
  const box = await page.locator("#latest").boundingBox();
  const point = { x: box.x + 60, y: box.y + box.height / 2 };
  const under = () => page.evaluate(({ x, y }) => document.elementFromPoint(x, y).closest("li").querySelector("bdi").textContent, point);

  const touch = await page.context().newCDPSession(page);
  await touch.send("Input.dispatchTouchEvent", { type: "touchStart", touchPoints: [point] });
  const touched = await under();
  await polls(2, page);
  assert.equal(await under(), touched);
  await touch.send("Input.dispatchTouchEvent", { type: "touchCancel", touchPoints: [] });
  await until("the rows move again", async () => (await under()) !== touched);

  await page.mouse.move(point.x, point.y);
  const aimedAt = await under();
  await polls(3, page);
  await page.mouse.click(point.x, point.y);
  assert.equal(await text("opened", page), aimedAt);
  await page.close();
});

test("whatever has failed, the notice is plain, and in view on a phone", async () => {
  await map.setViewportSize(NARROW);
  await assertFits(map);
  await screenshot(map, "map-phone");
  await map.evaluate(() => scrollTo(0, document.body.scrollHeight));
  for (const [answer, words] of [
    [{ status: 502, contentType: "text/html", body: "<html><h1>Bad Gateway</h1></html>" }, /: the console cannot be reached \(HTTP 502\)\./],
    [{ status: 200, contentType: "text/html", body: "<html>Sign in</html>" }, /: the console cannot be reached\./],
    [{ status: 503, json: { console_says: "the store did not answer" } }, /: the store did not answer\./],
    [{ status: 403, body: "no" }, /: the password is no longer accepted/],
  ]) {
    await map.route(/state|players/, (route) => route.fulfill(answer));
    await Promise.all([shows("notice", words), shows("found", /Cannot search: the /)]);
    await map.unrouteAll();
    await map.locator("#notice").waitFor({ state: "hidden" });
  }
  operator.kill("SIGKILL");
  await shows("notice", /^Not live since .*: the console cannot be reached\. Trying again\.$/);
  const notice = await map.locator("#notice").boundingBox();
  assert.ok((await map.evaluate(() => scrollY)) > 200, "the page has not been scrolled");
  assert.ok(notice.y >= 0 && notice.y + notice.height < NARROW.height && notice.x >= 0 && notice.x + notice.width <= NARROW.width);
  await screenshot(map, "map-not-live");
});
