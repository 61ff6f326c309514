// A worker's timers keep their pace while its tab is hidden. The page asks for each tick, so that ticks do
// not pile up while it is busy or frozen.

addEventListener("message", ({ data: delayMs }) => setTimeout(() => postMessage(null), delayMs));
