/**
 * Hands events to listeners in order, even when a listener throws or causes more events.
 * @template Event
 */
export declare class Listeners<Event> {
    #private;
    /**
     * @param {(event: Event) => void} listener
     * @returns {() => void} It removes the listener.
     */
    add(listener: (event: Event) => void): () => void;
    /** @param {Event} event */
    push(event: Event): void;
    dispatch(): void;
}
