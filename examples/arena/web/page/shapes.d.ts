// What the page draws. Lengths are in metres, and angles are in turns from east towards north.

import type { Duel as DuelState, Mode, Return } from "./bindings.js";

export type Point = [x: number, y: number];

export type Fighter = { id: string; at: Point; name: string; health: number; aim: number; shielded: boolean };

export type Me = Fighter & {
  predicted: Point;
  server: Point;
  /** Null in a rollback or lockstep duel, because the player enters as an avatar, which has neither. */
  coins: number | null;
  score: { wins: number; losses: number } | null;
  /** The tick at which the blaster and the rifle were last fired. */
  fired: number[];
};

export type Other =
  | ({ kind: "player" } & Fighter)
  | { kind: "bolt"; at: Point; aim: number }
  | { kind: "pile"; at: Point; coins: number };

/** An event that shows in the scene or the feed. */
export type Happening =
  | { kind: "beam"; from: Point; to: Point }
  | { kind: "hit" | "died"; attacker?: Fighter; victim?: Fighter; damage: number }
  | { kind: "challenge"; room: string; mode: Mode; name: string }
  | { kind: "challengeOver"; room: string }
  | { kind: "returned"; why: Return }
  | { kind: "joined" | "handoff" | "resumed" | "resynced" };

export type Stats = { isWebsocket: boolean } & Record<
  | "roundTripMs"
  | "lossUp"
  | "lossDown"
  | "bytesUp"
  | "bytesDown"
  | "pendingInputs"
  | "corrections"
  | "handoffs"
  | "resumesDelta"
  | "resumesFull"
  | "hashMismatches",
  number
>;

export type World = { size: Point; zone: number };

export type Duel = { state: DuelState; mode: Mode; starting: boolean };

export type Frame = {
  status: "connecting" | "playing" | "reconnecting" | "disconnected";
  /** The place in a login queue, from 1. */
  queuePlace: number | null;
  world: World | null;
  /** Such as `1,0`, or `i7` for an instance. */
  zone: string | null;
  duel: Duel | null;
  node: number | null;
  me: Me | null;
  others: Other[];
  events: Happening[];
  stats: Stats;
};
