import type { ConnectOptions } from "./client.js";
/** @import { ConnectOptions } from "./client.js" */
/**
 * Logs in through the `dev` command, which stands in for a backend and lets anyone in.
 * @param {object} [login]
 * @param {string} [login.name]
 * @param {bigint | number} [login.player] By default it is random, and the tab remembers it for this name.
 * @param {string} [login.data] For the game's `Login`.
 * @param {string | URL} [login.url] By default it is `login`, beside the page.
 * @returns {Promise<ConnectOptions>}
 */
export declare function devLogin({ name, player, data, url }?: {
    name?: string;
    player?: bigint | number;
    data?: string;
    url?: string | URL;
}): Promise<ConnectOptions>;
