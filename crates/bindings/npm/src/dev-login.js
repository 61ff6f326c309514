import { ZoneweaveError } from "./errors.js";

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
export async function devLogin({ name = "", player = playerFor(name), data = "", url = "login" } = {}) {
  if (typeof player !== "bigint" && !Number.isSafeInteger(player)) {
    throw new ZoneweaveError("bad_value", "the player must be a bigint, or a whole number under 2^53");
  }
  // `JSON.stringify` refuses a bigint, and a number would round it.
  const body = `{"player":${player},"name":${JSON.stringify(name)},"data":${JSON.stringify(data)}}`;
  const response = await fetch(url, { method: "POST", headers: { "content-type": "application/json" }, body });
  if (!response.ok) throw new ZoneweaveError("refused", `the login was refused (${response.status}): ${await response.text()}`);
  /** @type {{gateway: string | string[], certificate_hash?: string, token: string}} */
  const { gateway, certificate_hash: certificateHash, token } = await response.json();
  return { gateways: [gateway].flat(), token, certificateHash };
}

/**
 * @param {string} name
 * @returns {number}
 */
function playerFor(name) {
  const key = `zoneweave player ${name}`;
  const storage = typeof document === "undefined" ? undefined : sessionStorage;
  const player = Number(storage?.getItem(key)) || 1 + Math.floor(Math.random() * 0xffffffff);
  storage?.setItem(key, String(player));
  return player;
}
