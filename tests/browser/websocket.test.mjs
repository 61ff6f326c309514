// With UDP blocked, browsers play the arena over WebSocket. The steps of each group run in order.

import assert from "node:assert/strict";
import { X509Certificate, createHash } from "node:crypto";
import { readFileSync } from "node:fs";
import { join as joinPath } from "node:path";
import { after, afterEach, before, describe, test } from "node:test";
import { FAILED_HANDSHAKE, Rig, frameOf, freeAddress, screenshot, setting, until } from "./rig.mjs";

/** The viewport is small, because there is no GPU to draw with. */
const viewport = { width: 320, height: 500 };

const seen = (page, what, check) => until(what, async () => check((await frameOf(page)) ?? {}));
const trouble = (page) => page.evaluate(() => document.querySelector("#trouble:not([hidden])")?.textContent ?? "");
const playsOn = (page, isWebsocket) =>
  seen(page, `it plays with isWebsocket ${isWebsocket}`, ({ status, me, stats }) => status === "playing" && me && stats.isWebsocket === isWebsocket);

async function join(page) {
  // WebKit reports a page as loaded before its modules have run, and this waits for them.
  await frameOf(page);
  await page.evaluate(() => document.querySelector("#join").click());
  await playsOn(page, true);
}

async function walk(page, key, arrived) {
  await page.keyboard.down(key);
  await seen(page, "the player arrives", arrived);
  await page.keyboard.up(key);
  await seen(page, "the server agrees where the player stands", ({ me }) => String(me.predicted) === String(me.server));
  assert.equal((await frameOf(page)).stats.hashMismatches, 0);
}

const assertNoErrors = (rig) => assert.deepEqual(rig.errors.splice(0).filter((one) => !FAILED_HANDSHAKE.test(one)), []);

const BROWSERS = {
  Chromium: (rig, url) => rig.open(url, { viewport }),
  WebKitGTK: (rig, url) => rig.openInWebKit(url),
};

for (const [name, open] of Object.entries(BROWSERS)) {
  describe(`${name}, with UDP blocked`, () => {
    const rig = new Rig();
    let dev, console, page, relay;
    const metrics = async () => (await fetch(`${dev.url}metrics`)).text();

    before(async () => {
      console = await freeAddress();
      // No wall comes within 12 m of where the four zones meet, at 64,64.
      dev = await rig.serve(`dev --seed 1 --zone-size 64 --console-listen ${console}`);
      relay = Object.assign(await rig.relay(dev.address), { blocksUdp: true });
      const body = JSON.stringify({ player: 1, name, data: "at=60000,60000" });
      const login = await fetch(`${dev.url}login`, { method: "POST", headers: { "content-type": "application/json" }, body });
      const files = { "/login": JSON.stringify({ ...(await login.json()), gateway: relay.address }) };
      page = await open(rig, `${await rig.host(setting("ZONEWEAVE_PAGE"), files)}index.html`);
    });
    after(() => rig.close());
    afterEach(() => assertNoErrors(rig));

    test("it joins over WebSocket and walks across a border", async () => {
      await join(page);
      await walk(page, "d", ({ zone }) => zone === "1,0");
      assert.match(await metrics(), /^zoneweave_websockets\S* [1-9]/m);
      await screenshot(page, `websocket-${name}`);
    });

    if (name === "Chromium") {
      test("it moves to WebTransport when UDP passes, and back when it is blocked in play", async () => {
        const [x] = (await frameOf(page)).me.server;
        for (const blocksUdp of [false, true]) {
          relay.blocksUdp = blocksUdp;
          await playsOn(page, blocksUdp);
        }
        await walk(page, "d", ({ me }) => me.server[0] > x + 0.2);
      });
    }

    test("it plays on after an outage that outlasts its connection", async () => {
      relay.cut = true;
      await until("the gateway gives up", async () => /^zoneweave_sessions\S* 0$/m.test(await metrics()));
      relay.cut = false;
      await playsOn(page, true);
      await walk(page, "a", ({ zone }) => zone === "0,0");
    });

    test("a kick reaches the page with its reason", async () => {
      await rig.run(`admin --insecure-dev --console ${console} kick 1`);
      assert.match(await until("the page says why", () => trouble(page)), /operator/);
    });
  });
}

describe("Chromium, with UDP blocked and real keys", () => {
  const [rig, files] = [new Rig(), {}];
  let page, redis, first;

  const opens = (url) =>
    page.evaluate((url) => new Promise((resolve) => Object.assign(new WebSocket(url, "zoneweave.1"), { onopen: () => resolve(true), onerror: () => resolve(false) })), url);

  before(async () => {
    await rig.run("keygen --keys keys --hosts localhost");
    const address = await freeAddress();
    rig.spawn(setting("REDIS_SERVER"), ["--bind", "127.0.0.1", "--port", address.split(":")[1], "--appendonly", "yes", "--appendfsync", "always"]);
    redis = `--keys keys --redis redis://${address} --zones 1x1`;
    await rig.serve(`zone ${redis}`);
    first = await rig.serve(`gateway ${redis}`);
    const key = new X509Certificate(readFileSync(joinPath(rig.dir, "keys/gateway.crt"))).publicKey.export({ type: "spki", format: "der" });
    rig.chromiumArgs.push(`--ignore-certificate-errors-spki-list=${createHash("sha256").update(key).digest("base64")}`);
    page = await rig.open(`${await rig.host(setting("ZONEWEAVE_PAGE"), files)}index.html`, { viewport });
  });
  after(() => rig.close());
  afterEach(() => assertNoErrors(rig));

  test("the gateway takes a WebSocket only over TLS", async () => {
    assert.deepEqual([await opens(`wss://${first.address}/`), await opens(`ws://${first.address}/`)], [true, false]);
  });

  test("the sockets work in a worker, which hears why a bad message ends one", async () => {
    files["/socket.js"] = readFileSync(new URL("../../crates/client/src/web/socket.js", import.meta.url));
    files["/worker.js"] = `import { open, send, state } from "./socket.js";
      const id = open(1, "wss://${first.address}/", new Uint8Array());
      setInterval(() => (state(id) & 2 ? postMessage(state(id) >> 2) : send(id, 1, new Uint8Array(4))), 50);`;
    const code = await page.evaluate(async () => {
      const worker = new Worker("worker.js", { type: "module" });
      const { data } = await new Promise((resolve) => Object.assign(worker, { onmessage: resolve, onerror: resolve }));
      worker.terminate();
      return data;
    });
    const malformed = 10;
    assert.equal(code, malformed);
  });

  test("it plays over wss, and moves on when its gateway drains", async () => {
    const relays = [await rig.relay(first.address), await rig.relay((await rig.serve(`gateway ${redis}`)).address)];
    relays.forEach((relay, index) => Object.assign(relay, { blocksUdp: true, cut: index === 1 }));
    const token = (await rig.run("token --keys keys --player 1")).trim();
    files["/login"] = JSON.stringify({ token, gateway: relays.map(({ address }) => address) });
    await join(page);
    relays[1].cut = false;
    first.kill();
    await until("the gateway has drained", () => first.exitCode === 0);
    const { me } = await frameOf(page);
    await walk(page, "d", (frame) => frame.me.server[0] > me.server[0] + 0.2);
    assert.equal((await frameOf(page)).stats.isWebsocket, true);
  });
});
