// The command line. A real backend would call the same three functions from its HTTP handlers.

import { parseArgs } from "node:util";

import { Admin } from "./admin.js";
import { keepBooks } from "./books.js";
import { grant } from "./grants.js";
import { signToken } from "./tokens.js";

const USAGE = `Usage: node src/main.js COMMAND (--keys DIR | --insecure-dev) [--console HOST:PORT]

  token PLAYER NAME        Print a login token.
  grant PLAYER ITEM ORDER  Give an item, once for each ORDER.
  follow FILE              Follow the ledger, and keep totals and the cursor in FILE.`;

/**
 * The gRPC library would read any other text as some number too.
 *
 * @param {string} text
 */
function playerNumber(text) {
  if (/^(0|[1-9]\d*)$/.test(text) && BigInt(text) < 2n ** 64n) return text;
  throw new Error(`${JSON.stringify(text)} is not a player's number`);
}

async function main() {
  const { values, positionals } = parseArgs({
    allowPositionals: true,
    options: {
      keys: { type: "string" },
      "insecure-dev": { type: "boolean" },
      console: { type: "string", default: "127.0.0.1:4434" },
    },
  });
  const [command, ...args] = positionals;
  if (Boolean(values.keys) === Boolean(values["insecure-dev"])) throw new Error(USAGE);
  if (command === "token" && args.length === 2) {
    return console.log(await signToken(values.keys, playerNumber(args[0]), args[1]));
  }
  const admin = new Admin(values.console, values.keys);
  try {
    if (command === "grant" && args.length === 3) {
      console.log(await grant(admin, playerNumber(args[0]), args[1], args[2]));
    } else if (command === "follow" && args.length === 1) {
      await keepBooks(admin, args[0]);
    } else {
      throw new Error(USAGE);
    }
  } finally {
    admin.close();
  }
}

try {
  await main();
} catch (error) {
  console.error(error instanceof Error ? error.message : error);
  process.exitCode = 1;
}
