// Decides what there is to draw, and converts it to the canvas's units.

import { TURN } from "./canvas.js";

/** @import { Client, ClientEvent } from "./bindings.js" */
/** @import { Fighter, Frame, Happening, Me, Other, Point, Stats } from "./shapes.js" */
/** @typedef {NonNullable<Client["me"]>} Entity */
/** @typedef {{prediction: boolean, smoothing: boolean}} Switches They change only where things are drawn. */

export const ANGLES_PER_TURN = 65_536;
const DAMAGE = { Blaster: 20, Rifle: 35 };
const FIRST_INSTANCE = 1 << 24;

/** @type {(mm: {x: number, y: number}) => Point} */
const metres = ({ x, y }) => [x / 1000, y / 1000];
/** @type {(zone: number) => string} As the server's logs and the live map name it. */
const zoneName = (zone) => (zone < FIRST_INSTANCE ? `${zone % 4096},${zone >> 12}` : `i${zone - FIRST_INSTANCE + 1}`);

/**
 * @param {Client} client
 * @param {ClientEvent[]} events Those since the last frame.
 * @param {Switches} switches
 * @returns {Frame}
 */
export function describe(client, events, switches) {
  const { world } = client;
  const [stats, visit, state] = [client.stats(), world?.visit, client.private?.duel];
  return {
    status: client.phase,
    queuePlace: client.queuePlace || null,
    world: world && { size: metres(world.bounds.max), zone: world.zoneSizeMm / 1000 },
    zone: typeof stats?.zone === "number" ? zoneName(stats.zone) : null,
    node: stats?.node ?? null,
    duel: visit && state ? { state, mode: visit.mode, starting: visit.start !== null } : null,
    me: me(client, switches),
    others: client.others.map((entity) => other(entity, (!switches.smoothing && client.debug.serverPosition(entity.id)) || entity)),
    events: events.flatMap((event) => happening(client, event) ?? []),
    stats: measurements(stats),
  };
}

/** @type {(client: Client, center: Point, reach: number) => [Point, Point][]} The south-west and north-east corners of each. */
export function wallsNear(client, [x, y], reach) {
  const [min, max] = [-reach, reach].map((by) => ({ x: Math.round((x + by) * 1000), y: Math.round((y + by) * 1000), z: 0 }));
  return (client.lookups.wallsIn({ min, max }) ?? []).map((wall) => [metres(wall.min), metres(wall.max)]);
}

/** @type {(entity: Entity | null | undefined) => Fighter | undefined} */
function fighter(entity) {
  if (entity?.public.type !== "Player") return undefined;
  const player = entity.public.value;
  return { ...player, id: `p${entity.id}`, at: metres(entity), aim: player.aim / ANGLES_PER_TURN };
}

/** @type {(client: Client, switches: Switches) => Me | null} */
function me(client, { prediction, smoothing }) {
  const [drawn, own, weapons, visit] = [fighter(client.me), client.private, client.predicted, client.world?.visit];
  const [server, predicted] = [client.me && client.debug.serverPosition(client.me.id), client.me && client.debug.predictedPosition()];
  if (!drawn || !own || !weapons || !server || !predicted) return null;
  const isAvatar = visit && visit.mode !== "State" && visit.slot !== null;
  return {
    ...drawn,
    at: !prediction ? metres(server) : smoothing ? drawn.at : metres(predicted),
    predicted: metres(predicted),
    server: metres(server),
    coins: isAvatar ? null : own.coins,
    score: isAvatar ? null : { wins: own.wins, losses: own.losses },
    fired: [weapons.blasterFired, weapons.rifleFired].map(Number),
  };
}

/** @type {(entity: Entity, position: {x: number, y: number}) => Other} */
function other(entity, position) {
  const [at, player] = [metres(position), fighter(entity)];
  if (player) return { ...player, kind: "player", at };
  if (entity.public.type === "Pile") return { kind: "pile", at, coins: entity.public.coins };
  return { kind: "bolt", at, aim: Math.atan2(entity.vy, entity.vx) / TURN };
}

/** @type {(client: Client, event: ClientEvent) => Happening | undefined} */
function happening(client, told) {
  if (told.type === "Joined") return { kind: "joined" };
  if (told.type === "Handoff") return { kind: "handoff" };
  if (told.type === "Resumed") return { kind: "resumed" };
  if (told.type === "Resynced") return { kind: "resynced" };
  if (told.type === "Returned") return { kind: "returned", why: told.why };
  if (told.type !== "Event") return undefined;
  const { event } = told;
  switch (event.type) {
    case "Shot":
      return event.weapon === "Rifle" ? { kind: "beam", from: metres(event.from), to: metres(event.to) } : undefined;
    case "Hit":
    case "Died": {
      const [attacker, victim] = [event.attacker, event.victim].map((id) => fighter(client.entity(id)));
      return event.type === "Hit" ? { kind: "hit", attacker, victim, damage: DAMAGE[event.weapon] } : { kind: "died", attacker, victim, damage: 0 };
    }
    case "Challenge":
      return { kind: "challenge", room: String(event.room), mode: event.mode, name: event.name };
    case "ChallengeOver":
      return { kind: "challengeOver", room: String(event.room) };
  }
}

/** @type {(stats: ReturnType<Client["stats"]>) => Stats} */
const measurements = (stats) => ({
  isWebsocket: stats?.isWebsocket ?? false,
  roundTripMs: (stats?.roundTripUs ?? 0) / 1000,
  lossUp: (stats?.lossUpPpm ?? 0) / 1e6,
  lossDown: (stats?.lossDownPpm ?? 0) / 1e6,
  bytesUp: Number(stats?.bytesUp ?? 0),
  bytesDown: Number(stats?.bytesDown ?? 0),
  pendingInputs: stats?.pendingInputs ?? 0,
  corrections: Number(stats?.corrections ?? 0),
  handoffs: Number(stats?.handoffs ?? 0),
  resumesDelta: Number(stats?.resumesDelta ?? 0),
  resumesFull: Number(stats?.resumesFull ?? 0),
  hashMismatches: Number(stats?.hashMismatches ?? 0),
});
