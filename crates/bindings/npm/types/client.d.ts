import { Debug } from "./debug.js";
import type { Entity, Game, GameTypes, Name, Phase } from "./game.js";
import type { Library } from "./library.js";
export type ConnectOptions = {
    /**
     * Each is `host:port`. They are tried in turn, from a random one.
     */
    gateways: string[];
    /**
     * The login token, from your backend.
     */
    token: string;
    /**
     * The SHA-256 of the one certificate to trust, in hexadecimal.
     */
    certificateHash?: string;
    /**
     * Files for the game's `load`, by path.
     */
    contentFiles?: Record<string, Uint8Array>;
    /**
     * Settings for the game's `load`.
     */
    settings?: Record<string, string>;
};
/**
 * One player's connection to a world. Get one from `Client.load` in the game's bindings.
 * @template {GameTypes} G
 */
export declare class GameClient<G extends GameTypes> {
    #private;
    /**
     * The game's lookups. Each gives `undefined` until the map is loaded.
     * @readonly
     * @type {G["lookups"]}
     */
    readonly lookups: G["lookups"];
    /** @readonly */
    readonly debug: Debug;
    /**
     * @protected
     * @param {Library} library
     * @param {Game<G>} game
     */
    protected constructor(library: Library, game: Game<G>);
    /** @returns {Phase} */
    get phase(): Phase;
    /** @returns {number} The place in the login queue, from 1, or 0. */
    get queuePlace(): number;
    /** @returns {Readonly<Entity<G["public"]>> | null} The player's own entity. */
    get me(): Readonly<Entity<G["public"]>> | null;
    /** @returns {readonly Readonly<Entity<G["public"]>>[]} Every other entity in view. Each poll reuses the array. */
    get others(): readonly Readonly<Entity<G["public"]>>[];
    /** @returns {G["private"] | null} */
    get private(): G["private"] | null;
    /** @returns {G["predicted"] | null} */
    get predicted(): G["predicted"] | null;
    /** @returns {G["world"] | null} The shape of the world or the instance, once its map is loaded. */
    get world(): G["world"] | null;
    /**
     * An entity in view, the player's own too.
     * @param {bigint} id
     * @returns {Readonly<Entity<G["public"]>> | undefined}
     */
    entity(id: bigint): Readonly<Entity<G["public"]>> | undefined;
    /** @returns {G["stats"] | null} What the client has measured. */
    stats(): G["stats"] | null;
    /**
     * Logs in, and resolves when the player is in the world. It may be called again after a disconnect.
     * @param {ConnectOptions} options
     * @returns {Promise<void>}
     */
    connect({ gateways, token, certificateHash, contentFiles, settings }: ConnectOptions): Promise<void>;
    /**
     * Replaces the login token with a newer one for the same player.
     * @param {string} token
     */
    setToken(token: string): void;
    /** Logs out, if there is a session. */
    leave(): void;
    /** Logs out for good. Later calls throw, but for `leave` and `free`. */
    free(): void;
    /**
     * Sets the input of every tick from now on. Fields that are left out are zero.
     * @param {G["partialInput"]} input
     */
    setInput(input: G["partialInput"]): void;
    /**
     * Lays the fields that are not zero over the input, for exactly one tick.
     * @param {G["partialInput"]} input
     */
    press(input: G["partialInput"]): void;
    /**
     * Receives, predicts and sends, updates the client's properties, and then calls listeners. Call it on
     * each frame, before drawing.
     * @param {number} [nowMs] The time that `requestAnimationFrame` gave.
     */
    poll(nowMs?: number): void;
    /**
     * Listens for one type of event.
     * @template {G["clientEvent"]["type"]} Type
     * @param {Type} type
     * @param {(event: Extract<G["clientEvent"], {type: Type}>) => void} listener
     * @returns {() => void} It removes the listener.
     */
    on<Type extends G["clientEvent"]["type"]>(type: Type, listener: (event: Extract<G["clientEvent"], {
        type: Type;
    }>) => void): () => void;
    /**
     * Listens for every event.
     * @param {(event: G["clientEvent"]) => void} listener
     * @returns {() => void} It removes the listener.
     */
    onAny(listener: (event: G["clientEvent"]) => void): () => void;
    /**
     * Sends a command, which is carried out exactly once and in order. It throws if it cannot be sent.
     * @param {G["command"]} command
     * @returns {Promise<G["reply"]> & {id: bigint}} The id is that of the `Reply` or `Failed` event.
     */
    command(command: G["command"]): Promise<G["reply"]> & {
        id: bigint;
    };
    /**
     * Asks a named entity, once at most. It throws if the query cannot be sent.
     * @param {Name} name
     * @param {G["command"]} command
     * @returns {Promise<G["reply"]> & {id: bigint}} The id is that of the `Answer` or `QueryFailed` event.
     */
    query(name: Name, command: G["command"]): Promise<G["reply"]> & {
        id: bigint;
    };
    /**
     * Asks to follow a named entity. The `Subscribed` or the `Unsubscribed` event answers.
     * @param {Name} name
     */
    subscribe(name: Name): void;
    /** @param {Name} name */
    unsubscribe(name: Name): void;
    /**
     * The newest public state of a named entity that the client follows.
     * @param {Name} name
     * @returns {G["public"] | null}
     */
    named(name: Name): G["public"] | null;
}
