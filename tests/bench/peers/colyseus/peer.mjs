// Replays a trace through @colyseus/schema, times the server and prints the report.
//
// The sampled viewers' patches are decoded after the last tick, so that the server is not charged
// for collecting the clients' garbage or compiling their code.

import process from "node:process";
import { checkViewer } from "./check.mjs";
import { Server } from "./server.mjs";
import { Trace } from "./trace.mjs";

const trace = await Trace.read(process.stdin);
const players = trace.blank();
trace.load(0, players);
const server = new Server(players);

/** @type {Map<number, Uint8Array[]>} The patches of eight or so viewers. */
const sample = new Map();
for (let viewer = 0; viewer < trace.players; viewer += Math.ceil(trace.players / 8)) {
  sample.set(viewer, []);
}

let microseconds = 0;
let bytes = 0;
let visible = 0;

/**
 * @param {number} viewer
 * @param {Uint8Array} patch
 */
function send(viewer, patch) {
  bytes += patch.length;
  sample.get(viewer)?.push(patch);
}

for (let tick = 0; tick < trace.ticks; tick++) {
  if (tick === trace.warmUp) microseconds = bytes = visible = 0;
  trace.load(tick, players);
  const start = process.cpuUsage();
  server.tick(players, send);
  const { user, system } = process.cpuUsage(start);
  microseconds += user + system;
  visible += server.interest.visible;
}

for (const [viewer, patches] of sample) checkViewer(trace, viewer, patches);

const report = {
  system: "colyseus",
  cpu_ms_per_tick: microseconds / 1e3 / trace.measured,
  bits_per_entity: (bytes * 8) / Math.max(visible, 1),
  visible_mean: visible / trace.measured / trace.players,
};
process.stdout.write(`${JSON.stringify(report)}\n`);
