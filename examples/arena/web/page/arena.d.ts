// The types that `src/` exports to the page. The build generates `arena.js` itself. Lengths are in
// metres, and angles are in turns from east towards north.

export default function init(): Promise<unknown>;

export class Session {
  constructor(gateways: string[], certificateHash: string | undefined, token: string);
  steer(east: number, north: number, aim: number, blaster: boolean, rifle: boolean): void;
  /** A `Frame`, as JSON. */
  frame(nowMs: number, prediction: boolean, smoothing: boolean): string;
  walls(x: number, y: number, reach: number): Float64Array;
  duel(room: number, mode: string, challenge: boolean): void;
  retire(): void;
  impair(link: string): void;
  cut(seconds: number): void;
  leave(): void;
  free(): void;
}

export type Point = [x: number, y: number];

export type Fighter = { id: string; at: Point; name: string; health: number; aim: number };

export type Me = Fighter & {
  predicted: Point;
  server: Point;
  /** Null in a rollback or lockstep duel, because the player enters as an avatar, which has no purse. */
  coins: number | null;
  /** The tick at which the blaster and the rifle were last fired. */
  fired: (number | null)[];
};

export type Other =
  | ({ kind: "player" } & Fighter)
  | { kind: "bolt"; at: Point; aim: number }
  | { kind: "pile"; at: Point; coins: number };

export type GameEvent =
  | { kind: "beam"; from: Point; to: Point }
  | { kind: "hit" | "died"; attacker: string; victim: string; damage: number }
  | { kind: "challenge"; room: number; mode: string }
  | { kind: "returned"; why: string }
  | { kind: "handoff" | "resumed" | "resynced" };

export type Stats = Record<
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

export type Duel = { state: "waiting" | "fighting" | "won" | "lost" | "abandoned"; mode: string; starting: boolean };

export type Frame = {
  status: "connecting" | "playing" | "reconnecting" | "disconnected";
  reason: string | null;
  /** The place in a login queue, from 1. */
  queuePlace: number | null;
  world: World | null;
  /** Such as `1,0`, or `i7` for an instance. */
  zone: string | null;
  duel: Duel | null;
  node: number | null;
  me: Me | null;
  others: Other[];
  events: GameEvent[];
  stats: Stats;
};
