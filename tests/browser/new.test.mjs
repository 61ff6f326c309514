// Makes each kind of game with `new`, outside the checkout and from its last commit. Then it follows the
// game's README, and walks. `cargo xtask test new` runs this.

import assert from "node:assert/strict";
import { execFileSync, execSync } from "node:child_process";
import { mkdirSync, readFileSync, symlinkSync } from "node:fs";
import { join } from "node:path";
import { test } from "node:test";
import { fileURLToPath } from "node:url";
import { Rig, freeAddress, setting, until } from "./rig.mjs";

const CHECKOUT = new URL("../..", import.meta.url).href;
const WALK_GD = fileURLToPath(new URL("new_walk.gd", import.meta.url));

class Game {
  /** The README's commands that are yet to be run. */
  #commands;

  static async make(t, client) {
    const rig = new Rig();
    t.after(() => rig.close());
    const dir = join(rig.dir, `My ${client} game`);
    await rig.run("new", dir, "--client", client, "--git", CHECKOUT);
    // The READMEs name `target`, so a link shares it where CARGO_TARGET_DIR would move it.
    mkdirSync(setting("ZONEWEAVE_NEW_TARGET"), { recursive: true });
    symlinkSync(setting("ZONEWEAVE_NEW_TARGET"), join(dir, "target"));
    const game = new Game(rig, dir, client);
    game.#run("cargo test");
    return game;
  }

  constructor(rig, dir, client) {
    Object.assign(this, { rig, dir, name: `my-${client}-game` });
    const [, play] = readFileSync(join(dir, "README.md"), "utf8").split(/^## (?:Play|Test)$/m);
    const lines = [...play.matchAll(/^```sh\n(.*?)\n```$/gms)].flatMap(([, block]) => block.split("\n"));
    // The task has found a compiler for wasm, which need not be rustup's.
    this.#commands = lines.filter((line) => !line.startsWith("rustup "));
  }

  #run(line) {
    const rustc = line.includes("--target wasm32") && process.env.WASM_RUSTC;
    const env = { ...process.env, CARGO_TARGET_DIR: "target", ...(rustc && { RUSTC: rustc }) };
    execSync(line.replace(/^godot /, '"$GODOT" '), { cwd: this.dir, env, stdio: ["ignore", 2, 2] });
  }

  /** Runs the README's commands, but for the one that starts the client. `dev` gets free ports. */
  async start(client = /$^/) {
    for (const line of this.#commands.filter((line) => !client.test(line))) {
      const [, dev] = line.match(/^cargo run -- (dev\b.*)/) ?? [];
      await (dev ? this.#serve(dev) : this.#run(line));
    }
  }

  async #serve(args) {
    this.#run("cargo build");
    [this.gateway, this.http] = [await freeAddress(), await freeAddress()];
    const line = `target/debug/${this.name}-server ${args} --listen ${this.gateway} --http ${this.http}`;
    const server = this.spawn(`${line} --console-listen 127.0.0.1:0`);
    await until("the world is ready", () => {
      assert.equal(server.exitCode, null, server.log);
      return fetch(`http://${this.http}/readyz`).then(({ ok }) => ok, () => false);
    });
  }

  lint() {
    this.#run("cargo clippy --workspace --all-targets -- -D warnings");
  }

  spawn(line) {
    return this.rig.spawn("sh", ["-c", `cd "$0" && exec ${line}`, this.dir]);
  }
}

/** Waits until a client's text says that the player has coins, and is at least 4 m east of the world's middle. */
async function walksAndDigs(text) {
  await until("the player has dug and walked", async () => {
    const places = [...(await text()).matchAll(/(\d+) m east/g)];
    return places.some(([, east]) => east >= 260) && /\b[1-9]\d* coins/.test(await text());
  });
}

test("rust", async (t) => {
  const game = await Game.make(t, "rust");
  await game.start(/-client -- /);
  execFileSync("cargo", ["build", "--workspace", "--target-dir", "target"], { cwd: game.dir, stdio: ["ignore", 2, 2] });
  const token = `"$(target/debug/${game.name}-server token --insecure-dev --player 1)"`;
  const client = game.spawn(`target/debug/${game.name}-client ${token} ${game.gateway}`);
  client.stdin.write("e\nd\n");
  await walksAndDigs(() => client.log);
  game.lint();
});

test("web", async (t) => {
  const game = await Game.make(t, "web");
  await game.start();
  const page = await game.rig.open(`http://${game.http}/`);
  const status = () => page.locator("p").textContent();
  await until("the player is in the world", async () => /m east/.test(await status()) || game.rig.errors.length);
  assert.deepEqual(game.rig.errors, []);
  await page.keyboard.press("Space");
  await page.keyboard.down("ArrowRight");
  await walksAndDigs(status);
  await page.screenshot({ path: join(setting("ZONEWEAVE_NEW_TARGET"), "web.png") });
  assert.deepEqual(game.rig.errors, []);
});

test("godot", async (t) => {
  const game = await Game.make(t, "godot");
  await game.start(/^godot --path/);
  const godot = game.spawn(`"${setting("GODOT")}" --headless --path godot --script "${WALK_GD}" -- http://${game.http}`);
  await walksAndDigs(() => {
    assert.doesNotMatch(godot.log, /ERROR/);
    return godot.log;
  });
});
