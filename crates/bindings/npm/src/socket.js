// Turns a browser's connections into something that a game loop can poll, for the `Host` trait in host.rs.
// It runs in a page, a worker or Node.js. No export throws, or keeps a view of its caller's memory.

/** With this many datagrams unread, as in a tab that gets no frames, the oldest is dropped. */
const MAX_UNREAD_DATAGRAMS = 512;
/** With this much of the stream unread, WebTransport stops reading, and the rest waits at the gateway. */
const MAX_UNREAD_BYTES = 1 << 20;
/** A WebSocket cannot stop reading, so with this much unread it is closed. */
const MAX_UNREAD_WEBSOCKET_BYTES = 8 << 20;
/** With this many datagrams or bytes unsent, a new datagram is dropped. Each repeats the inputs before it. */
const MAX_UNSENT_DATAGRAMS = 8;
const MAX_UNSENT_WEBSOCKET_BYTES = 32 << 10;
/** A browser lets one WebSocket at a time connect to a host, so one that hangs must make way. */
const WEBSOCKET_TIMEOUT_MS = 10_000;
/** A STUN check is resent for 1.75 s, and the rest is for the last answer to arrive. */
const CHECK_TIMEOUT_MS = 3000;
/** The gateway refuses a STUN check with 403, of which Chromium may report only the last two digits. */
const CHECK_REFUSALS = [403, 3];

const [WEB_TRANSPORT, WEBSOCKET] = [0, 1];
/** The channels. On a WebSocket, each message starts with one. */
const [DATAGRAMS, STREAM] = [0, 1];
/** A WebSocket's close code is the protocol's plus this. The last of the range stands for -1. */
const [CLOSE_BASE, CLOSE_LAST] = [4000, 4999];

/** A stream fails only when its session does, and that failure is reported separately. */
const ignore = () => {};

/** @type {Map<number, Socket>} */
const sockets = new Map();
let lastId = 0;

/** @returns {number} A clock that never goes back. */
export function nowMs() {
  return performance.now();
}

/** @returns {number} From 0 up to 1. */
export function random() {
  return Math.random();
}

/** @returns {number} The sum of 1 for WebTransport, 2 for WebSocket, and 4 if failed handshakes are penalised. */
export function abilities() {
  // Chromium does that, and whatever is built on it. A page has no way to test for the throttle itself.
  const penalises = typeof navigator !== "undefined" && /Chrom(e|ium)\//.test(navigator.userAgent);
  return (typeof WebTransport === "undefined" ? 0 : 1) + (typeof WebSocket === "undefined" ? 0 : 2) + (penalises ? 4 : 0);
}

/**
 * @param {string} url
 * @returns {boolean} Whether it names a host and a port, and nothing else.
 */
export function isUrl(url) {
  try {
    const { pathname, hash } = new URL(url);
    return pathname === "/" && !hash;
  } catch {
    return false;
  }
}

/**
 * Starts to connect.
 * @param {number} kind 0 for WebTransport, 1 for WebSocket, or 2 for a STUN check.
 * @param {string} url
 * @param {Uint8Array} hash Of the one certificate to trust, or empty.
 * @returns {number} The socket's id, which is never given again.
 */
export function open(kind, url, hash) {
  /** @type {Socket} */
  const socket = kind === WEB_TRANSPORT ? new WebTransportLink() : kind === WEBSOCKET ? new WebSocketLink() : new StunCheck();
  socket
    .run(url, hash.slice())
    .catch(ignore)
    .finally(() => (socket.ended = true));
  sockets.set(++lastId, socket);
  return lastId;
}

/**
 * @param {number} id
 * @returns {number} The sum of 1 if it has opened, 2 if it has ended, and 4 times the gateway's close code.
 */
export function state(id) {
  const socket = sockets.get(id);
  return socket ? Number(socket.opened) | (Number(socket.ended) << 1) | (socket.code << 2) : 2;
}

/**
 * @param {number} id
 * @param {number} channel
 * @returns {number} The length of the next datagram or piece of the stream, or -1 if there is none.
 */
export function peek(id, channel) {
  return sockets.get(id)?.unread[channel]?.[0]?.length ?? -1;
}

/**
 * Takes what `peek` has measured.
 * @param {number} id
 * @param {number} channel
 * @param {Uint8Array} into
 */
export function take(id, channel, into) {
  into.set(sockets.get(id)?.take(channel)?.subarray(0, into.length) ?? []);
}

/**
 * @param {number} id
 * @param {number} channel
 * @param {Uint8Array} bytes
 */
export function send(id, channel, bytes) {
  sockets.get(id)?.send?.(channel, bytes);
}

/**
 * Closes a socket and forgets its id.
 * @param {number} id
 * @param {number} code
 */
export function close(id, code) {
  sockets.get(id)?.close?.(code);
  sockets.delete(id);
}

/**
 * @typedef {Inbox & {
 *   run(url: string, hash: Uint8Array<ArrayBuffer>): Promise<void>,
 *   send?(channel: number, bytes: Uint8Array): void,
 *   close?(code: number): void,
 * }} Socket `run` settles when the socket has ended.
 */

/** What has happened to a socket, and what has arrived on it. */
class Inbox {
  opened = false;
  ended = false;
  /** What the gateway closed it with, or 0. */
  code = 0;
  /** @type {[Uint8Array[], Uint8Array[]]} By channel. */
  unread = [[], []];
  /** Of the stream. */
  unreadBytes = 0;
  /** @type {(value?: unknown) => void} */
  resumeReading = ignore;

  /** @param {Uint8Array} datagram */
  pushDatagram(datagram) {
    if (this.unread[DATAGRAMS].push(datagram) > MAX_UNREAD_DATAGRAMS) this.unread[DATAGRAMS].shift();
  }

  /** @param {Uint8Array} piece */
  pushPiece(piece) {
    this.unread[STREAM].push(piece);
    this.unreadBytes += piece.length;
  }

  /**
   * @param {number} channel
   * @returns {Uint8Array | undefined}
   */
  take(channel) {
    const bytes = this.unread[channel]?.shift();
    if (channel === STREAM) {
      this.unreadBytes -= bytes?.length ?? 0;
      this.resumeReading();
    }
    return bytes;
  }
}

/**
 * Asks whether UDP gets to a gateway and back, with no handshake. WebRTC is told that the gateway is a
 * relay, and sends it a STUN request, which it refuses. Nothing else is contacted, and no address is gathered.
 * It counts as opened if it was answered, and without WebRTC it never is.
 */
class StunCheck extends Inbox {
  /**
   * @param {string} url
   * @returns {Promise<void>}
   */
  async run(url) {
    const { hostname, port } = new URL(url);
    const relay = { urls: `turn:${hostname}:${port || 443}?transport=udp`, username: "probe", credential: "probe" };
    const peer = new RTCPeerConnection({ iceServers: [relay], iceTransportPolicy: "relay" });
    try {
      this.opened = await new Promise((resolve, reject) => {
        setTimeout(resolve, CHECK_TIMEOUT_MS, false);
        peer.onicecandidateerror = ({ errorCode }) => CHECK_REFUSALS.includes(errorCode) && resolve(true);
        peer.createDataChannel("probe");
        peer.setLocalDescription().catch(reject);
      });
    } finally {
      peer.close();
    }
  }
}

class WebSocketLink extends Inbox {
  /** @type {WebSocket | undefined} */
  #socket;

  /**
   * @param {string} url
   * @returns {Promise<void>}
   */
  async run(url) {
    const socket = new WebSocket(url, "zoneweave.1");
    this.#socket = socket;
    socket.binaryType = "arraybuffer";
    const timeout = setTimeout(() => this.opened || socket.close(), WEBSOCKET_TIMEOUT_MS);
    socket.onopen = () => (this.opened = true);
    socket.onmessage = ({ data }) => this.#receive(typeof data === "string" ? new Uint8Array() : new Uint8Array(data));
    const code = await new Promise((resolve) => {
      socket.onclose = (event) => resolve(event.code);
      // Node.js may report a failed handshake with no close.
      socket.onerror = () => this.opened || resolve(0);
    });
    clearTimeout(timeout);
    this.code = code === CLOSE_LAST ? -1 : Math.max(code - CLOSE_BASE, 0);
  }

  /**
   * @param {number} channel
   * @param {Uint8Array} bytes
   */
  send(channel, bytes) {
    const socket = this.#socket;
    if (socket?.readyState !== WebSocket.OPEN) return;
    if (channel === DATAGRAMS && socket.bufferedAmount > MAX_UNSENT_WEBSOCKET_BYTES) return;
    const message = new Uint8Array(1 + bytes.length);
    message[0] = channel;
    message.set(bytes, 1);
    socket.send(message);
  }

  /** @param {number} code */
  close(code) {
    this.#socket?.close(Math.min(CLOSE_BASE + (code >>> 0), CLOSE_LAST));
  }

  /** @param {Uint8Array} message */
  #receive(message) {
    if (this.ended) return;
    if (message[0] === DATAGRAMS) {
      this.pushDatagram(message.subarray(1));
    } else if (message[0] === STREAM && this.unreadBytes < MAX_UNREAD_WEBSOCKET_BYTES) {
      this.pushPiece(message.subarray(1));
    } else {
      this.ended = true;
      this.#socket?.close();
    }
  }
}

class WebTransportLink extends Inbox {
  /** @type {WebTransport | undefined} */
  #session;
  #unsent = 0;
  /** @type {WritableStreamDefaultWriter | undefined} */
  #datagramWriter;
  /** @type {WritableStreamDefaultWriter | undefined} */
  #streamWriter;

  /**
   * @param {string} url
   * @param {Uint8Array<ArrayBuffer>} value
   * @returns {Promise<void>}
   */
  async run(url, value) {
    const trust = value.length > 0 ? { serverCertificateHashes: [{ algorithm: "sha-256", value }] } : {};
    const session = new WebTransport(url, { congestionControl: "low-latency", ...trust });
    this.#session = session;
    this.#open(session).catch(ignore);
    // A session that ends with no word from the gateway reads as code 0.
    this.code = (await session.closed).closeCode ?? 0;
  }

  /**
   * @param {number} channel
   * @param {Uint8Array} bytes
   */
  send(channel, bytes) {
    if (channel === STREAM) {
      this.#streamWriter?.write(bytes.slice()).catch(ignore);
    } else if (this.#datagramWriter && this.#unsent < MAX_UNSENT_DATAGRAMS) {
      this.#unsent += 1;
      this.#datagramWriter.write(bytes.slice()).catch(ignore).finally(() => (this.#unsent -= 1));
    }
  }

  /** @param {number} code */
  close(code) {
    if (!this.ended) this.#session?.close({ closeCode: code >>> 0 });
    this.resumeReading();
  }

  /**
   * @param {WebTransport} session
   * @returns {Promise<void>}
   */
  async #open(session) {
    await session.ready;
    const stream = await session.createBidirectionalStream();
    /** @type {WebTransportDatagramDuplexStream & {createWritable?: () => WritableStream}} */
    const datagrams = session.datagrams;
    // The browser's own queue would otherwise hold one, and lose the rest during a slow frame.
    const queue = "incomingMaxBufferedDatagrams" in datagrams ? "incomingMaxBufferedDatagrams" : "incomingHighWaterMark";
    Object.assign(datagrams, { [queue]: 64 });
    this.#datagramWriter = (datagrams.createWritable?.() ?? datagrams.writable).getWriter();
    this.#streamWriter = stream.writable.getWriter();
    this.opened = true;
    await Promise.all([
      drain(datagrams.readable, (datagram) => this.pushDatagram(datagram)),
      drain(stream.readable, async (piece) => {
        this.pushPiece(piece);
        if (this.unreadBytes > MAX_UNREAD_BYTES) await new Promise((resume) => (this.resumeReading = resume));
      }),
    ]);
  }
}

/**
 * @param {ReadableStream<Uint8Array>} stream
 * @param {(bytes: Uint8Array) => void | Promise<void>} take
 * @returns {Promise<void>}
 */
async function drain(stream, take) {
  const reader = stream.getReader();
  for (let next = await reader.read(); !next.done; next = await reader.read()) {
    await take(next.value);
  }
}
