// Asks the console, and says in plain words why it did not answer. A proxy's error page is never shown.

const TIMEOUT_MS = 8000;
const POLL_EVERY_MS = 500;

/** @type {(ms: number) => Promise<void>} */
export const sleep = (ms) => new Promise((wake) => setTimeout(wake, ms));

/** @type {(error: unknown) => string} */
export const explain = (error) => (error instanceof Error ? error.message : String(error));

/**
 * @template T
 * @param {string} path
 * @returns {Promise<T>}
 */
export async function ask(path) {
  // A relative URL would inherit a password from the address bar, which `fetch` refuses.
  const url = new URL(path, location.origin + location.pathname);
  const signal = AbortSignal.timeout(TIMEOUT_MS);
  const response = await fetch(url, { signal }).catch(() => undefined);
  const body = await response?.json().catch(() => undefined);
  if (response?.ok && body) return body;
  if (signal.aborted) throw new Error("the console does not answer");
  if (typeof body?.console_says === "string") throw new Error(body.console_says);
  if (response?.status === 401 || response?.status === 403) throw new Error("the password is no longer accepted; reload the page");
  throw new Error(`the console cannot be reached${response && !response.ok ? ` (HTTP ${response.status})` : ""}`);
}

/**
 * Calls `work` again and again while the page is visible.
 * @param {() => Promise<void>} work
 * @returns {Promise<never>}
 */
export async function poll(work) {
  for (;;) {
    // A hidden tab gets no animation frames.
    await new Promise(requestAnimationFrame);
    await work();
    await sleep(POLL_EVERY_MS);
  }
}
