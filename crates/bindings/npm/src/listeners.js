/**
 * Hands events to listeners in order, even when a listener throws or causes more events.
 * @template Event
 */
export class Listeners {
  /** @type {Set<(event: Event) => void>} */
  #listeners = new Set();
  /** @type {Event[]} */
  #queue = [];
  #isDispatching = false;

  /**
   * @param {(event: Event) => void} listener
   * @returns {() => void} It removes the listener.
   */
  add(listener) {
    this.#listeners.add(listener);
    return () => void this.#listeners.delete(listener);
  }

  /** @param {Event} event */
  push(event) {
    this.#queue.push(event);
  }

  dispatch() {
    if (this.#isDispatching) return;
    this.#isDispatching = true;
    for (const event of this.#queue) {
      for (const listener of [...this.#listeners]) {
        try {
          if (this.#listeners.has(listener)) listener(event);
        } catch (error) {
          // It is reported as uncaught, as the DOM does for its listeners.
          queueMicrotask(() => {
            throw error;
          });
        }
      }
    }
    this.#queue.length = 0;
    this.#isDispatching = false;
  }
}
