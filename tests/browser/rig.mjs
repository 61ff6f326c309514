// Starts real servers and real browsers, on loopback. `cargo xtask test browser` passes their paths
// in environment variables.

import assert from "node:assert/strict";
import { execFile, spawn } from "node:child_process";
import { once } from "node:events";
import { mkdtempSync, rmSync } from "node:fs";
import { readFile } from "node:fs/promises";
import { createServer } from "node:http";
import { tmpdir } from "node:os";
import { extname, join } from "node:path";
import { setTimeout as sleep } from "node:timers/promises";
import { promisify } from "node:util";
import { chromium } from "playwright-core";
import puppeteer from "puppeteer-core";
import { Relay } from "./relay.mjs";
import { WebKit } from "./webkit.mjs";

export const HOSTILE_NAME = "<img src=x onerror=alert(1)>";
const TYPES = { ".html": "text/html", ".css": "text/css", ".js": "text/javascript", ".wasm": "application/wasm" };
/** What browsers log about a handshake that fails or is given up. */
export const FAILED_HANDSHAKE = /net::ERR_QUIC|WebSocket connection to .* failed|(establish a connection|connection) to (the server at )?wss?:/;
export const DESKTOP = { width: 1280, height: 760 };
export const NARROW = { width: 390, height: 760 };

export function setting(name) {
  assert.ok(process.env[name], `${name} is not set; run \`cargo xtask test browser\``);
  return process.env[name];
}

/** Polls until `check` gives a truthy value, and returns it. The deadline only stops a hang. */
export async function until(what, check) {
  for (const deadline = Date.now() + 60_000; Date.now() < deadline; await sleep(30)) {
    const found = await check();
    if (found) return found;
  }
  assert.fail(`gave up waiting until ${what}`);
}

export async function freeAddress() {
  const server = createServer().listen(0, "127.0.0.1");
  await once(server, "listening");
  const { port } = server.address();
  await once(server.close(), "close");
  return `127.0.0.1:${port}`;
}

export class Rig {
  dir = mkdtempSync(join(tmpdir(), "zoneweave-"));
  /** Every console error, uncaught exception and dialog, on any page. */
  errors = [];
  #children = [];
  #listeners = [];
  #chromium;
  #firefox;
  #webkit;
  /** For Chromium, before its first page is opened. */
  chromiumArgs = ["--disable-gpu"];

  spawn(program, args, env = {}) {
    const child = spawn(program, args, { cwd: this.dir, env: { PATH: process.env.PATH, ...env } });
    child.log = "";
    for (const output of [child.stdout, child.stderr]) output.on("data", (text) => (child.log += text));
    this.#children.push(child);
    return child;
  }

  start(line, ...more) {
    return this.spawn(setting("ZONEWEAVE_BIN"), [...line.split(" "), ...more]);
  }

  async run(line, ...more) {
    return (await promisify(execFile)(setting("ZONEWEAVE_BIN"), [...line.split(" "), ...more], { cwd: this.dir, env: {} })).stdout;
  }

  /** Starts a service on free ports, and waits until it is ready. */
  async serve(line, ...more) {
    const [address, http] = [await freeAddress(), await freeAddress()];
    const child = this.start(line, ...more, "--listen", address, "--http", http);
    await until(`${line} is ready`, () => {
      assert.equal(child.exitCode, null, child.log);
      return fetch(`http://${http}/readyz`).then(({ ok }) => ok, () => false);
    });
    return Object.assign(child, { address, url: `http://${http}/` });
  }

  /** Serves a directory and some more files, as a studio's own web server would. */
  async host(dir, more) {
    const site = createServer(async ({ url }, response) => {
      const body = more[url] ?? (await readFile(join(dir, url)).catch(() => undefined));
      response.writeHead(body ? 200 : 404, { "content-type": TYPES[extname(url)] ?? "text/plain" }).end(body);
    });
    this.#listeners.push(site);
    await once(site.listen(0, "127.0.0.1"), "listening");
    return `http://127.0.0.1:${site.address().port}/`;
  }

  /** A relay to a gateway. */
  async relay(gateway) {
    const relay = await Relay.start(gateway);
    this.#listeners.push(relay);
    return relay;
  }

  /** Opens a page in Chromium. */
  async open(url, options = {}) {
    this.#chromium ??= await chromium.launch({ executablePath: setting("CHROMIUM"), args: this.chromiumArgs });
    return this.#watch(await this.#chromium.newPage({ viewport: DESKTOP, ...options }), url);
  }

  /** Playwright drives only its own build of Firefox, so this page is Puppeteer's. */
  async openInFirefox(url, { viewport = DESKTOP } = {}) {
    this.#firefox ??= await puppeteer.launch({ browser: "firefox", executablePath: setting("FIREFOX") });
    const page = await this.#firefox.newPage();
    await page.setViewport(viewport);
    return this.#watch(page, url);
  }

  /** Opens the one page of WebKitGTK, which has a little of Playwright's interface. */
  async openInWebKit(url) {
    const display = this.spawn(setting("XVFB"), ["-displayfd", "1", "-screen", "0", "800x600x24", "-nolisten", "tcp"]);
    const number = await until("Xvfb is up", () => display.log.match(/^(\d+)$/m)?.[1]);
    const address = await freeAddress();
    const driver = this.spawn(setting("WEBKIT_DRIVER"), [`--port=${address.split(":")[1]}`], { DISPLAY: `:${number}`, HOME: this.dir });
    await until("WebKit's driver is up", () => {
      assert.equal(driver.exitCode, null, driver.log);
      return fetch(`http://${address}/status`).then(({ ok }) => ok, () => false);
    });
    this.#webkit = await WebKit.start(address);
    await this.#webkit.goto(url);
    return this.#webkit;
  }

  async #watch(page, url) {
    page.on("console", (message) => message.type() === "error" && this.errors.push(message.text()));
    page.on("pageerror", (error) => this.errors.push(error.stack));
    page.on("dialog", (dialog) => this.errors.push(`dialog: ${dialog.message()}`) && dialog.dismiss());
    await page.goto(url);
    return page;
  }

  async close() {
    await Promise.all([this.#chromium?.close(), this.#firefox?.close(), this.#webkit?.close()]);
    this.#listeners.forEach((listener) => listener.close());
    const running = this.#children.filter((child) => child.exitCode === null && child.signalCode === null);
    await Promise.all(running.map((child) => child.kill("SIGKILL") && once(child, "exit")));
    rmSync(this.dir, { recursive: true, maxRetries: 5 });
  }
}

/** Opens the arena's page and joins. */
export async function joinArena(rig, url, name, options) {
  const page = await rig.open(url, options);
  await page.getByLabel("Your name").fill(name);
  await page.getByRole("button", { name: "Enter the world" }).click();
  await page.locator("#hud:not([hidden]), #trouble:not([hidden])").waitFor({ state: "attached" });
  assert.equal(await page.locator("#trouble").textContent(), "");
  return page;
}

export const frameOf = (page) => page.evaluate('import(new URL("main.js", location).href).then((main) => main.frame)');

export function screenshot(page, name) {
  return page.screenshot({ path: join(setting("ZONEWEAVE_SCREENSHOTS"), `${name}.png`), fullPage: true });
}

export async function assertFits(page) {
  assert.ok(await page.evaluate(() => document.documentElement.scrollWidth <= innerWidth), "the page scrolls sideways");
}
