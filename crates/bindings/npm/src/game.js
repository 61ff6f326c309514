// What the package needs to know of a game. Generated bindings provide it.

/** @import { Reader } from "./reader.js" */
/** @import { Writer } from "./writer.js" */

/** @typedef {"connecting" | "playing" | "reconnecting" | "disconnected"} Phase */

/** @typedef {{kind: string, key: string}} Name */

/**
 * An entity in view. It is the same object until it leaves, and then keeps its last values.
 * @template Public
 * @typedef {object} Entity
 * @property {bigint} id For a player it is the player's id.
 * @property {number} x Where to draw it, in millimetres.
 * @property {number} y
 * @property {number} z Up.
 * @property {number} vx In millimetres a tick.
 * @property {number} vy
 * @property {number} vz
 * @property {number} yaw A carrier's heading as drawn, in 65,536ths of a turn from east towards north. Otherwise 0.
 * @property {{carrier: bigint, x: number, y: number, z: number} | null} ride What it rides, and where in that one's frame.
 * @property {Public} public It is replaced when it changes.
 */

/**
 * @typedef {object} GameTypes
 * @property {unknown} input
 * @property {unknown} partialInput
 * @property {unknown} predicted
 * @property {unknown} public
 * @property {unknown} private
 * @property {unknown} command
 * @property {unknown} reply
 * @property {{type: string}} clientEvent
 * @property {unknown} world
 * @property {unknown} stats
 * @property {unknown} lookups
 */

/**
 * The part of Zoneweave's `Options` that a browser can use.
 * @typedef {object} Options
 * @property {string[]} gateways
 * @property {string} token
 * @property {{type: "PublicRoots"} | {type: "CertificateHash", value: string}} trust
 * @property {null} serverName
 * @property {null} contentDir
 * @property {Map<string, Uint8Array>} contentFiles
 * @property {Map<string, string>} settings
 */

/** @typedef {<T>(index: number, write: (w: Writer) => void, read: (r: Reader) => T) => T | undefined} CallLookup */

/**
 * @template {GameTypes} G
 * @typedef {object} Game
 * @property {boolean} inputHasFields Whether the input is a struct with named fields, which may be left out.
 * @property {(r: Reader) => G["input"]} readInput
 * @property {(r: Reader) => G["predicted"]} readPredicted
 * @property {(r: Reader) => G["public"]} readPublic
 * @property {(r: Reader) => G["private"]} readPrivate
 * @property {(r: Reader) => G["clientEvent"]} readClientEvent
 * @property {(r: Reader) => G["world"]} readWorld
 * @property {(r: Reader) => G["stats"]} readStats
 * @property {(w: Writer, value: G["input"]) => void} writeInput
 * @property {(w: Writer, value: G["command"]) => void} writeCommand
 * @property {(w: Writer, value: Name) => void} writeName
 * @property {(w: Writer, value: Options) => void} writeOptions
 * @property {(call: CallLookup) => G["lookups"]} lookups
 */

export {};
