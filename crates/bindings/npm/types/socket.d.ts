/** @returns {number} A clock that never goes back. */
export declare function nowMs(): number;
/** @returns {number} From 0 up to 1. */
export declare function random(): number;
/** @returns {number} The sum of 1 for WebTransport, 2 for WebSocket, and 4 if failed handshakes are penalised. */
export declare function abilities(): number;
/**
 * @param {string} url
 * @returns {boolean} Whether it names a host and a port, and nothing else.
 */
export declare function isUrl(url: string): boolean;
/**
 * Starts to connect.
 * @param {number} kind 0 for WebTransport, 1 for WebSocket, or 2 for a STUN check.
 * @param {string} url
 * @param {Uint8Array} hash Of the one certificate to trust, or empty.
 * @returns {number} The socket's id, which is never given again.
 */
export declare function open(kind: number, url: string, hash: Uint8Array): number;
/**
 * @param {number} id
 * @returns {number} The sum of 1 if it has opened, 2 if it has ended, and 4 times the gateway's close code.
 */
export declare function state(id: number): number;
/**
 * @param {number} id
 * @param {number} channel
 * @returns {number} The length of the next datagram or piece of the stream, or -1 if there is none.
 */
export declare function peek(id: number, channel: number): number;
/**
 * Takes what `peek` has measured.
 * @param {number} id
 * @param {number} channel
 * @param {Uint8Array} into
 */
export declare function take(id: number, channel: number, into: Uint8Array): void;
/**
 * @param {number} id
 * @param {number} channel
 * @param {Uint8Array} bytes
 */
export declare function send(id: number, channel: number, bytes: Uint8Array): void;
/**
 * Closes a socket and forgets its id.
 * @param {number} id
 * @param {number} code
 */
export declare function close(id: number, code: number): void;
export type Socket = Inbox & {
    run(url: string, hash: Uint8Array<ArrayBuffer>): Promise<void>;
    send?(channel: number, bytes: Uint8Array): void;
    close?(code: number): void;
};
/**
 * @typedef {Inbox & {
 *   run(url: string, hash: Uint8Array<ArrayBuffer>): Promise<void>,
 *   send?(channel: number, bytes: Uint8Array): void,
 *   close?(code: number): void,
 * }} Socket `run` settles when the socket has ended.
 */
/** What has happened to a socket, and what has arrived on it. */
declare class Inbox {
    opened: boolean;
    ended: boolean;
    /** What the gateway closed it with, or 0. */
    code: number;
    /** @type {[Uint8Array[], Uint8Array[]]} By channel. */
    unread: [Uint8Array[], Uint8Array[]];
    /** Of the stream. */
    unreadBytes: number;
    /** @type {(value?: unknown) => void} */
    resumeReading: (value?: unknown) => void;
    /** @param {Uint8Array} datagram */
    pushDatagram(datagram: Uint8Array): void;
    /** @param {Uint8Array} piece */
    pushPiece(piece: Uint8Array): void;
    /**
     * @param {number} channel
     * @returns {Uint8Array | undefined}
     */
    take(channel: number): Uint8Array | undefined;
}
export {};
