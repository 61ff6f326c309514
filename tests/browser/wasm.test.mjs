// Inputs that were recorded natively give the same world in Chromium's wasm.

import assert from "node:assert/strict";
import { execFileSync } from "node:child_process";
import { readFileSync } from "node:fs";
import { join } from "node:path";
import { test } from "node:test";
import { Rig, setting } from "./rig.mjs";

test("a recorded fight has the same hash on every tick, and one missing tick of inputs shows", async (context) => {
  const rig = new Rig();
  context.after(() => rig.close());
  const recording = join(rig.dir, "recording");
  const native = execFileSync(setting("ZONEWEAVE_RECORD"), [recording], { encoding: "utf8" }).trim().split("\n");
  assert.equal(new Set(native).size, 1800);

  const files = { "/blank.html": '<link rel="icon" href="data:,">', "/recording": readFileSync(recording) };
  const page = await rig.open(`${await rig.host(setting("ZONEWEAVE_RERUN"), files)}blank.html`);
  const inWasm = (idle) =>
    page.evaluate(async (idle) => {
      const wasm = await import("/rerun.js");
      await wasm.default();
      const inputs = new Uint8Array(await (await fetch("/recording")).arrayBuffer());
      return Array.from(wasm.rerun(inputs, idle), String);
    }, idle);
  assert.deepEqual(await inWasm(), native);
  assert.equal((await inWasm(900)).findIndex((hash, tick) => hash !== native[tick]), 900);
  assert.deepEqual(rig.errors, []);
});
