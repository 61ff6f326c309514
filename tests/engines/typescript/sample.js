/** @import { Shapes } from "./bindings.js" */

/** @type {Shapes} `Shapes::sample` of the test game, built by hand. */
export const SAMPLE = {
  unit: null,
  flag: true,
  letter: "\u{1f980}",
  unsigned: [255, 65535, 2 ** 32 - 1, 2n ** 64n - 1n, 2n ** 128n - 2n],
  signed: [-128, -32768, -(2 ** 31), -(2n ** 63n), 1n - 2n ** 127n],
  text: "h\u{e9}llo \u{4e16}\u{1f980}",
  bytes: Uint8Array.of(0, 1, 255),
  queue: [-1, 2],
  units: [null, null],
  grid: [Uint8Array.of(1, 2), Uint8Array.of(3, 4), Uint8Array.of(5, 6)],
  empty: [],
  set: new Set(["b", "a"]),
  byId: new Map([
    [1n, "one"],
    [2n ** 64n - 1n, "max"],
  ]),
  byCell: [[{ x: -1, y: 2 }, [true, false]]],
  maybes: [null, { some: null }, { some: 7 }],
  maybeUnit: { some: null },
  results: [
    { type: "Ok", value: 1 },
    { type: "Err", value: "no" },
  ],
  kinds: [
    { type: "Plain" },
    { type: "One", value: 1 },
    { type: "Two", value: [-2, "two"] },
    { type: "Named", id: 2n ** 53n + 1n, inner: "Green" },
  ],
  color: "Blue",
  marker: null,
  meters: -5,
  pair: { first: 1, second: { first: true, second: "" } },
  tree: {
    type: "All",
    value: [
      { type: "Leaf", value: 1 },
      { type: "Not", value: { type: "Leaf", value: 2 } },
    ],
  },
  chain: { value: 1, next: { value: 2, next: null } },
  entities: [2n ** 64n - 1n, 0x0000_0001_8000_0002_ffff_ffff_ffff_fffdn],
  player: 2n ** 53n + 1n,
  tick: 2n ** 40n,
  pos: { x: 1, y: -2, z: 3 },
  angle: 40_000,
  name: { kind: "board", key: "news" },
};
