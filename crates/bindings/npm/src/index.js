// The package's public surface. A game's own `Client` comes from its generated bindings.

export { devLogin } from "./dev-login.js";
export { DisconnectError, RequestError, ZoneweaveError } from "./errors.js";
// For generated bindings only.
export { GameClient } from "./client.js";
export { Library } from "./library.js";

/** @typedef {import("./client.js").ConnectOptions} ConnectOptions */
/** @typedef {import("./game.js").Phase} Phase */
/** @typedef {import("./library.js").WasmSource} WasmSource */
/**
 * @template Public
 * @typedef {import("./game.js").Entity<Public>} Entity
 */

// For generated bindings only.
/** @typedef {import("./reader.js").Reader} Reader */
/** @typedef {import("./writer.js").Writer} Writer */
/**
 * @template {import("./game.js").GameTypes} G
 * @typedef {import("./game.js").Game<G>} Game
 */
