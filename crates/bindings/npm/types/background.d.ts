/**
 * @param {object} handlers
 * @param {() => void} handlers.onTimer
 * @param {() => void} handlers.onHidden
 * @param {() => void} handlers.onPageHide
 * @returns {() => void} It stops them.
 */
export declare function runInBackground({ onTimer, onHidden, onPageHide }: {
    onTimer: () => void;
    onHidden: () => void;
    onPageHide: () => void;
}): () => void;
