// The live map, on a console with Redis and three nodes. The steps run in order.

import assert from "node:assert/strict";
import { after, afterEach, before, test } from "node:test";
import { DESKTOP, HOSTILE_NAME, NARROW, Rig, assertFits, frameOf, freeAddress, joinArena, screenshot, setting, until } from "./rig.mjs";

const rig = new Rig();
const httpCredentials = { username: "anyone", password: "zoneweave-insecure-dev-map-00000" };
let store, gateway, operator, map, player, bots;

const text = (id) => map.locator(`#${id}`).textContent();

before(async () => {
  const redis = await freeAddress();
  const server = rig.spawn(setting("REDIS_SERVER"), ["--bind", "127.0.0.1", "--port", redis.split(":")[1], "--save", ""]);
  await until("Redis listens", () => server.log.includes("Ready to accept connections"));
  store = `--insecure-dev --redis redis://${redis}`;
  for (let count = 0; count < 3; count++) await rig.serve(`zone ${store} --zones 4x3 --zone-size 96 --seed 1`);
  [gateway, operator] = [await rig.serve(`gateway ${store}`), await rig.serve(`console ${store}`)];
});
after(() => rig.close());
afterEach(() => assert.deepEqual(rig.errors.splice(0), []));

test("a page that a studio hosts plays through a real gateway", async () => {
  const token = await rig.run("token --insecure-dev --player 42 --name", HOSTILE_NAME);
  const [certificate_hash] = await until("the hash is logged", () => gateway.log.match(/[0-9a-f]{64}/));
  const login = JSON.stringify({ gateway: gateway.address, certificate_hash, token: token.trim() });
  const site = await rig.host(setting("ZONEWEAVE_PAGE"), { "/login": login });
  player = await joinArena(rig, `${site}index.html`, "ignored", { viewport: { width: 320, height: 500 } });
});

test("it needs the map's password", async () => {
  assert.equal((await fetch(operator.url)).status, 401);
  map = await rig.open(operator.url, { httpCredentials });
  await until("every zone shows", async () => (await text("running")) === "12 of 12");
});

test("a search finds a player by a hostile name, which stays text", async () => {
  await map.getByLabel("Find a player").fill("IMG SRC");
  await until("the player is listed", async () => (await map.locator("#found bdi").allTextContents())[0] === HOSTILE_NAME);
  assert.equal(await map.locator("img").count(), 0);
  const { node, stats } = await frameOf(player);
  assert.ok((await text("nodes")).includes(node.toString(16).padStart(4, "0")));
  assert.equal(stats.hashMismatches, 0);
});

test("a page that is closed logs its player out", async () => {
  await player.close({ runBeforeUnload: true });
  await until("the body lingers", async () => (await rig.run(`admin --insecure-dev --console ${operator.address} locate 42`)).includes("lingering"));
});

test("it shows three nodes in their own colours, and players who move and are handed off", async () => {
  bots = rig.start(`bots --insecure-dev --gateway ${gateway.address} --count 60 --seconds 300 --pattern border`);
  await until("the bots show", async () => Number(await text("players")) >= 60);
  await until("handoffs show", async () => (await text("latest")).match(/bot \d+\d,\d → \d,\d/g)?.length === 5);
  const colours = await map.locator("#nodes i").evaluateAll((all) => all.map((one) => one.style.background));
  assert.equal(new Set(colours).size, 3);
  assert.match(await text("busiest"), /players?[\d.]+ ms · [\d.]+%/);
  const picture = () => map.locator("#crowd").evaluate((canvas) => canvas.toDataURL());
  const first = await picture();
  await until("the picture changes", async () => (await picture()) !== first);
  await map.getByLabel("Find a player").fill("bot 42");
  await until("the bot is found", async () => (await text("found")).startsWith("bot 42"));
  await screenshot(map, "map-desktop");
  await map.setViewportSize(NARROW);
  await assertFits(map);
  await screenshot(map, "map-narrow");
  await map.setViewportSize(DESKTOP);
  await map.locator("#latest").hover();
  await map.locator("#latest button").first().click();
  await screenshot(map, "map-following");
  bots.kill();
});

test("it draws 10,000 players on 1,024 zones, from made-up answers", async (context) => {
  const spread = (index, step) => Math.floor(((index * step) % 1) * 32 * 256_000);
  const state = () => ({
    ...{ game: "arena", columns: 32, rows: 32, zone_mm: 256_000, tick_rate_hz: 30, one_in: 1 },
    ...{ halted: false, gateways: [], zone_lines: [], instances: [], partitions: [] },
    nodes: Array.from({ length: 8 }, (_, tag) => ({ address: `node-${tag}:4435`, tag, load: 0.4, draining: false, answered: true })),
    zones: Array.from({ length: 1024 }, (_, index) => [
      (index >> 5) * 4096 + (index & 31),
      [(index >> 8) * 2 + ((index >> 4) & 1), index < 784 ? 10 : 9, (index * 37) % 9000],
    ]),
    players: Array.from({ length: 10_000 }, (_, index) => {
      const [x, y] = [spread(index, 0.7548776662) + (Date.now() % 9000), spread(index, 0.5698402909)];
      return [`${index}`, Math.floor(y / 256_000) * 4096 + Math.floor(x / 256_000), x, y, `player ${index}`, false];
    }),
  });
  await map.route("**/state", (route) => route.fulfill({ json: state() }));
  await map.getByRole("button", { name: "Whole world" }).click();
  await until("they are counted", async () => (await text("players")) === "10,000");
  const lit = (canvas) => canvas.getContext("2d").getImageData(0, 0, canvas.width, canvas.height).data.filter((alpha, at) => at % 4 === 3 && alpha > 99).length;
  await until("they are drawn", async () => (await map.locator("#crowd").evaluate(lit)) > 10_000);
  const rate = await map.evaluate(async () => {
    const start = performance.now();
    for (let frames = 0; frames < 120; frames++) await new Promise(requestAnimationFrame);
    return 120_000 / (performance.now() - start);
  });
  context.diagnostic(`${rate.toFixed(0)} frames a second, with no GPU`);
  await screenshot(map, "map-10000");
});

test("it says when the console has gone", async () => {
  await map.unroute("**/state");
  operator.kill();
  await map.getByText("Not live").waitFor();
  await map.close();
  rig.errors = rig.errors.filter((error) => !error.includes("net::ERR_"));
});
