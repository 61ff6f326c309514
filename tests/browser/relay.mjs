// A UDP relay in front of a gateway, on loopback, which can drop everything as a dead network does.

import { createSocket } from "node:dgram";
import { once } from "node:events";

export class Relay {
  /** While this is set, nothing gets through either way. */
  cut = false;
  /** When the first QUIC handshake got through to the gateway. */
  firstHandshakeMs = Infinity;
  #front = createSocket("udp4");
  /** One socket towards the gateway for each of the browser's, so that the gateway can tell them apart. */
  #backs = new Map();

  /** @param {string} gateway Its `host:port`. */
  static async start(gateway) {
    const [relay, [host, port]] = [new Relay(), gateway.split(":")];
    relay.#front.on("message", (packet, from) => relay.cut || relay.#backFor(from, packet).send(packet, Number(port), host));
    await once(relay.#front.bind(0, "127.0.0.1"), "listening");
    return relay;
  }

  get address() {
    return `127.0.0.1:${this.#front.address().port}`;
  }

  close() {
    [this.#front, ...this.#backs.values()].forEach((socket) => socket.close());
  }

  #backFor({ address, port }, firstPacket) {
    if (!this.#backs.has(port)) {
      const back = createSocket("udp4").bind(0, "127.0.0.1");
      back.on("message", (packet) => this.cut || this.#front.send(packet, port, address));
      this.#backs.set(port, back);
      const longHeader = 0x80;
      if (firstPacket[0] & longHeader) this.firstHandshakeMs = Math.min(this.firstHandshakeMs, performance.now());
    }
    return this.#backs.get(port);
  }
}
