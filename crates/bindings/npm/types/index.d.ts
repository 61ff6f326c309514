export { devLogin } from "./dev-login.js";
export { DisconnectError, RequestError, ZoneweaveError } from "./errors.js";
export { GameClient } from "./client.js";
export { Library } from "./library.js";
export type ConnectOptions = import("./client.js").ConnectOptions;
export type Phase = import("./game.js").Phase;
export type WasmSource = import("./library.js").WasmSource;
export type Entity<Public> = import("./game.js").Entity<Public>;
export type Reader = import("./reader.js").Reader;
export type Writer = import("./writer.js").Writer;
export type Game<G extends import("./game.js").GameTypes> = import("./game.js").Game<G>;
/** @typedef {import("./client.js").ConnectOptions} ConnectOptions */
/** @typedef {import("./game.js").Phase} Phase */
/** @typedef {import("./library.js").WasmSource} WasmSource */
/**
 * @template Public
 * @typedef {import("./game.js").Entity<Public>} Entity
 */
/** @typedef {import("./reader.js").Reader} Reader */
/** @typedef {import("./writer.js").Writer} Writer */
/**
 * @template {import("./game.js").GameTypes} G
 * @typedef {import("./game.js").Game<G>} Game
 */
