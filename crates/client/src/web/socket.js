// Turns WebTransport's promises into something that a game loop can poll. It knows no protocol.

/** With this many datagrams unread, as in a tab that gets no frames, the oldest is dropped. */
const MAX_UNREAD_DATAGRAMS = 512;
/** With this much of the stream unread, reading stops, and the rest waits at the gateway. */
const MAX_UNREAD_BYTES = 1 << 20;
/** With this many datagrams unsent, a new one is dropped. Each repeats the inputs before it. */
const MAX_UNSENT_DATAGRAMS = 8;
/** A STUN check is resent for 1.75 s, and the rest is for the last answer to arrive. */
const CHECK_TIMEOUT_MS = 3000;
/** The gateway refuses a STUN check with 403, of which Chromium may report only the last two digits. */
const CHECK_REFUSALS = [403, 3];

/** A stream fails only when its session does, and that failure is reported separately. */
const ignore = () => {};

/**
 * Why this browser cannot dial a URL, if it cannot.
 * @param {string} url
 * @returns {string | undefined}
 */
export function whyUndialable(url) {
  if (typeof WebTransport === "undefined") {
    return "this browser has no WebTransport, or the page is on neither https nor localhost";
  }
  const parsed = URL.parse(url);
  return parsed?.pathname === "/" && !parsed.hash ? undefined : "expected HOST:PORT";
}

/**
 * Whether this is Chromium, or built on it. A page has no way to test for the throttle itself.
 * @returns {boolean}
 */
export function penalisesFailedHandshakes() {
  return /Chrom(e|ium)\//.test(navigator.userAgent);
}

/**
 * Asks whether UDP gets to a gateway and back, with no handshake. WebRTC is told that the gateway is a
 * relay, and sends it a STUN request, which it refuses. Nothing else is contacted, and no address is gathered.
 */
export class StunCheck {
  answered = false;
  ended = false;

  /** @param {string} url */
  constructor(url) {
    // Without WebRTC it ends unanswered.
    this.#run(new URL(url))
      .catch(ignore)
      .finally(() => (this.ended = true));
  }

  /**
   * @param {URL} gateway
   * @returns {Promise<void>}
   */
  async #run({ hostname, port }) {
    const relay = { urls: `turn:${hostname}:${port || 443}?transport=udp`, username: "probe", credential: "probe" };
    const peer = new RTCPeerConnection({ iceServers: [relay], iceTransportPolicy: "relay" });
    try {
      this.answered = await new Promise((resolve, reject) => {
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

export class Socket {
  opened = false;
  ended = false;
  /** @type {number | undefined} What the gateway closed the session with, if it did. */
  code;

  /** @type {WebTransport | undefined} */
  #session;
  /** @type {Uint8Array[]} */
  #datagrams = [];
  /** @type {Uint8Array[]} */
  #chunks = [];
  #unreadBytes = 0;
  #unsent = 0;
  /** @type {(value?: unknown) => void} */
  #resumeReading = ignore;
  /** @type {WritableStreamDefaultWriter | undefined} */
  #datagramWriter;
  /** @type {WritableStreamDefaultWriter | undefined} */
  #chunkWriter;

  /**
   * @param {string} url
   * @param {Uint8Array<ArrayBuffer> | undefined} hash
   */
  constructor(url, hash) {
    this.#run(url, hash)
      .catch(ignore)
      .finally(() => (this.ended = true));
  }

  /** @returns {Uint8Array | undefined} */
  takeDatagram() {
    return this.#datagrams.shift();
  }

  /** @returns {Uint8Array | undefined} */
  takeChunk() {
    const chunk = this.#chunks.shift();
    this.#unreadBytes -= chunk?.length ?? 0;
    this.#resumeReading();
    return chunk;
  }

  /** @param {Uint8Array} bytes */
  sendDatagram(bytes) {
    if (this.#datagramWriter && this.#unsent < MAX_UNSENT_DATAGRAMS) {
      this.#unsent += 1;
      this.#datagramWriter.write(bytes).catch(ignore).finally(() => (this.#unsent -= 1));
    }
  }

  /** @param {Uint8Array} bytes */
  sendChunk(bytes) {
    this.#chunkWriter?.write(bytes).catch(ignore);
  }

  /** @param {number} closeCode */
  close(closeCode) {
    this.#session?.close({ closeCode });
    this.#resumeReading();
  }

  /**
   * @param {string} url
   * @param {Uint8Array<ArrayBuffer> | undefined} value
   * @returns {Promise<void>} It settles when the session has ended.
   */
  async #run(url, value) {
    const trust = value && { serverCertificateHashes: [{ algorithm: "sha-256", value }] };
    const session = new WebTransport(url, { congestionControl: "low-latency", ...trust });
    this.#session = session;
    this.#open(session).catch(ignore);
    // A session that ends with no word from the gateway reads as code 0.
    this.code = (await session.closed).closeCode || undefined;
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
    this.#chunkWriter = stream.writable.getWriter();
    this.opened = true;
    await Promise.all([
      drain(datagrams.readable, (datagram) => {
        if (this.#datagrams.push(datagram) > MAX_UNREAD_DATAGRAMS) this.#datagrams.shift();
      }),
      drain(stream.readable, async (chunk) => {
        this.#chunks.push(chunk);
        this.#unreadBytes += chunk.length;
        if (this.#unreadBytes > MAX_UNREAD_BYTES) {
          await new Promise((resume) => (this.#resumeReading = resume));
        }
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
