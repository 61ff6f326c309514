// Signs login tokens. Call it once your own service knows who the player is.

import { createPrivateKey } from "node:crypto";
import { readFileSync } from "node:fs";
import { join } from "node:path";

import { SignJWT } from "jose";

const DEV_SECRET = new TextEncoder().encode("zoneweave-insecure-dev-secret-00");

/**
 * @param {string | undefined} keys A folder with token.key, or none for `--insecure-dev`.
 * @param {string} player The player's number.
 * @param {string} name
 * @returns {Promise<string>}
 */
export function signToken(keys, player, name) {
  const key = keys ? createPrivateKey(readFileSync(join(keys, "token.key"))) : DEV_SECRET;
  return new SignJWT({ name })
    .setProtectedHeader({ alg: keys ? "EdDSA" : "HS256" })
    .setSubject(player)
    .setExpirationTime("10m")
    .sign(key);
}
