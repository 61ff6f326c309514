// Keeps a connected client running when the game does not, and follows the page's life.
//
// A hidden tab gets no animation frames, and its timers fire once a second or once a minute. The server
// would take that for a lost connection, so a worker keeps the time while the tab is hidden.

const PERIOD_MS = 25;

/**
 * @param {object} handlers
 * @param {() => void} handlers.onTimer
 * @param {() => void} handlers.onHidden
 * @param {() => void} handlers.onPageHide
 * @returns {() => void} It stops them.
 */
export function runInBackground({ onTimer, onHidden, onPageHide }) {
  const interval = setInterval(onTimer, PERIOD_MS);
  if (typeof document === "undefined") return () => clearInterval(interval);

  /** @type {Worker | undefined} */
  let worker;
  const followVisibility = () => {
    worker?.terminate();
    worker = document.hidden ? startWorker(onTimer) : undefined;
    if (document.hidden) onHidden();
  };
  if (document.hidden) worker = startWorker(onTimer);
  document.addEventListener("visibilitychange", followVisibility);
  addEventListener("pagehide", onPageHide);
  return () => {
    clearInterval(interval);
    worker?.terminate();
    document.removeEventListener("visibilitychange", followVisibility);
    removeEventListener("pagehide", onPageHide);
  };
}

/**
 * @param {() => void} onTimer
 * @returns {Worker | undefined}
 */
function startWorker(onTimer) {
  const warn = () => console.warn("Zoneweave cannot start timer-worker.js, so this hidden tab may lose its connection.");
  try {
    // Bundlers find the worker's file by this exact form.
    const worker = new Worker(new URL("./timer-worker.js", import.meta.url), { type: "module" });
    worker.onerror = warn;
    worker.onmessage = () => {
      worker.postMessage(PERIOD_MS);
      onTimer();
    };
    worker.postMessage(PERIOD_MS);
    return worker;
  } catch {
    warn();
    return undefined;
  }
}
