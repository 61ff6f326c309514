// What must hold in every browser: play, a list of gateways, and outages below QUIC. The steps run in order.

import assert from "node:assert/strict";
import { after, afterEach, before, describe, test } from "node:test";
import { setTimeout as sleep } from "node:timers/promises";
import { FAILED_HANDSHAKE, Rig, frameOf, freeAddress, setting, until } from "./rig.mjs";

/** The viewport is small, because there is no GPU to draw with. */
const viewport = { width: 320, height: 500 };
const OUTAGES_S = (process.env.ZONEWEAVE_OUTAGES ?? "45,20").split(",").map(Number);
const MAX_RECOVERY_MS = 5000;

const BROWSERS = {
  Chromium: (rig, url) => rig.open(url, { viewport }),
  Firefox: (rig, url) => rig.openInFirefox(url, { viewport }),
};

for (const [name, open] of Object.entries(BROWSERS)) {
  describe(name, () => {
    const [rig, files] = [new Rig(), {}];
    let dev, admin, page, relay;

    const seen = (what, check) => until(what, async () => check(await frameOf(page)));
    const trouble = () => page.evaluate(() => document.querySelector("#trouble:not([hidden])")?.textContent ?? "");

    /** Starts to log in at these gateways or relays of a server, as a page that a studio hosts would. */
    async function logIn(player, gateways, server = dev) {
      const body = JSON.stringify({ player, name, data: "at=60000,60000" });
      const login = await fetch(`${server.url}login`, { method: "POST", headers: { "content-type": "application/json" }, body });
      files["/login"] = JSON.stringify({ ...(await login.json()), gateway: gateways.map(({ address }) => address) });
      await page.click("#join");
    }

    async function join(player, relays) {
      await logIn(player, relays);
      await until("the player is in", async () => {
        assert.equal(await trouble(), "");
        const frame = await frameOf(page);
        return frame?.status === "playing" && frame.me?.id === `p${player}`;
      });
    }

    async function kick(player) {
      await admin(`kick ${player}`);
      await until("the page says why", async () => (await trouble()).includes("An operator has removed you"));
    }

    async function walk(key, what, arrived) {
      await page.keyboard.down(key);
      await seen(what, arrived);
      await page.keyboard.up(key);
      await seen("the server agrees where the player stands", ({ me }) => String(me.predicted) === String(me.server));
    }

    before(async () => {
      const console = await freeAddress();
      // No wall comes within 12 m of where the four zones meet, at 64,64.
      dev = await rig.serve(`dev --seed 1 --zone-size 64 --console-listen ${console}`);
      admin = (verb) => rig.run(`admin --insecure-dev --console ${console} ${verb}`);
      relay = await rig.relay(dev.address);
      page = await open(rig, `${await rig.host(setting("ZONEWEAVE_PAGE"), files)}index.html`);
    });
    after(() => rig.close());
    afterEach(async () => {
      // Browsers log each handshake that fails.
      assert.deepEqual(rig.errors.splice(0).filter((one) => !FAILED_HANDSHAKE.test(one)), []);
      assert.equal((await frameOf(page))?.stats.hashMismatches, 0);
    });

    test("it joins, walks across a border, and sees a native bot", async () => {
      await join(1, [relay]);
      await walk("d", "the player is handed off", ({ zone }) => zone === "1,0");
      const bot = rig.start(`bots --insecure-dev --gateway ${dev.address} --count 1 --seconds 300 --pattern idle`);
      const [[id]] = await until("the bot is in", async () => {
        const found = await (await fetch(`${dev.url}map/players?find=bot`)).json();
        return found.length > 0 && found;
      });
      await admin(`teleport ${id} 58,66`);
      await seen("the bot is in view", ({ others }) => others.some((other) => other.name === "bot 0" && String(other.at) === "58,66"));
      bot.kill();
    });

    // The outages share one page on purpose: Chromium's delay after the failed handshakes of one
    // outage carries over to the next.
    for (const [index, seconds] of OUTAGES_S.entries()) {
      test(`it plays again within 5 s of an outage of ${seconds} s below QUIC`, async (context) => {
        relay.cut = true;
        await sleep(seconds * 1000);
        assert.equal((await frameOf(page)).status, "reconnecting");
        relay.cut = false;
        const healed = performance.now();
        await until("play goes on", async () => {
          assert.equal(await trouble(), "");
          return (await frameOf(page)).status === "playing";
        });
        const recoveryMs = Math.round(performance.now() - healed);
        context.diagnostic(`back after ${recoveryMs} ms`);
        assert.ok(recoveryMs < MAX_RECOVERY_MS, `back only after ${recoveryMs} ms`);
        await seen("it is on WebTransport", ({ status, stats }) => status === "playing" && !stats.isWebsocket);
        const [x] = (await frameOf(page)).me.server;
        await walk(index % 2 ? "d" : "a", "the player walks", ({ me }) => Math.abs(me.server[0] - x) > 0.5);
      });
    }

    test("a kick reaches the page with its reason", () => kick(1));

    test("it finds the one gateway of a list that answers", async () => {
      const relays = await Promise.all(Array.from({ length: 4 }, () => rig.relay(dev.address)));
      for (const [player, live] of [[2, 3], [3, 1]]) {
        relays.forEach((one, index) => (one.cut = index !== live));
        await join(player, relays);
        await kick(player);
      }
    });

    test("logins start at different gateways", async () => {
      const relays = await Promise.all([rig.relay(dev.address), rig.relay(dev.address)]);
      const firsts = new Set();
      // A fair coin falls the same way 30 times once in 500 million runs.
      for (let player = 10; player < 40 && firsts.size < 2; player++) {
        relays.forEach((one) => (one.firstHandshakeMs = Infinity));
        await join(player, relays);
        firsts.add(relays[0].firstHandshakeMs < relays[1].firstHandshakeMs);
        await kick(player);
      }
      assert.equal(firsts.size, 2);
    });

    test("it shows its place in a full gateway's queue, and gets in when a player leaves", async () => {
      const full = await rig.serve(`dev --gateway-sessions 1 --data full --console-listen ${await freeAddress()}`);
      const bot = rig.start(`bots --insecure-dev --gateway ${full.address} --count 1 --seconds 300 --pattern idle`);
      await until("the bot is in", async () => (await (await fetch(`${full.url}map/players?find=bot`)).json()).length > 0);
      await logIn(5, [full], full);
      const shown = () => page.evaluate(() => document.querySelector("#queue:not([hidden])")?.textContent);
      assert.match(await until("the place shows", shown), /number 1 in the queue/);
      bot.kill();
      await seen("the player is in", ({ status, me }) => status === "playing" && me?.id === "p5");
      assert.ok(!(await shown()));
      await page.evaluate(() => dispatchEvent(new Event("pagehide")));
      await until("the login form is back", trouble);
      full.kill();
    });

    test("a page that is left logs its player out", async () => {
      await join(4, [relay]);
      const timeouts = async () => (await (await fetch(`${dev.url}metrics`)).text()).match(/reason="silent"\} (\d+)/)?.[1];
      const earlier = await timeouts();
      await page.evaluate(() => dispatchEvent(new Event("pagehide")));
      await until("the body lingers", async () => (await admin("locate 4")).includes("lingering"));
      assert.equal(await timeouts(), earlier, "the gateway heard no goodbye");
    });
  });
}
