// What a player is told when something ends or is refused.

/** @import { Mode, Return } from "./bindings.js" */

const UNREACHABLE = "The game's server is not answering. Check your connection, and try again.";
const OUTDATED = "The game has been updated. Reload the page to play.";

/** @type {Record<string, string | undefined>} By the client's reason for a disconnect, or `Session`'s own. */
const ENDINGS = {
  no_backend: UNREACHABLE,
  unreachable: UNREACHABLE,
  silent: UNREACHABLE,
  login_refused: "The server could not log you in. Try again in a moment.",
  bad_token: "The server did not accept your login. Try again.",
  token_expired: "Your login has run out. Enter again.",
  untrusted: "The game's server could not prove who it is, so you were not connected.",
  not_loaded: "The game did not load. Reload the page to play.",
  update_required: OUTDATED,
  map_mismatch: OUTDATED,
  left: "You have left the world.",
  replaced: "You have entered from another tab or device. Use another name for a second player.",
  full: "The server is full. Try again in a few minutes.",
  unavailable: "The world is closed for a moment. Try again soon.",
  too_slow: "Your connection could not keep up with the game. Try again.",
  quarantined: "Your character has a problem that an operator must fix. You can play under another name.",
  kicked: "An operator has removed you from the world.",
  banned: "You are banned from this world.",
  refused: "The game did not let you in.",
  ended: "The game has ended your session.",
  deleted: "Your character has been deleted.",
  server_outdated: "The server is being updated. Try again in a few minutes.",
};

/** @type {(reason: string) => string} */
export const ending = (reason) => ENDINGS[reason] ?? "Something went wrong in the game. Try again, or reload the page.";

/** @type {Record<Return, string>} */
export const RETURNS = {
  Left: "",
  Full: "Someone else accepted that duel first.",
  Started: "That duel began without you.",
  Silent: "Your connection dropped, so the duel was called off.",
  Lost: "The server had a problem, so the duel was called off.",
  Unavailable: "The duel could not be set up. Try again.",
};

/** @type {Record<Mode, string>} */
export const MODES = { Rollback: "rollback", Lockstep: "lockstep", State: "state sync" };
