// A relay for UDP and TCP in front of a gateway, on loopback, which can stop either as a dead network does.

import { createSocket } from "node:dgram";
import { once } from "node:events";
import { connect, createServer } from "node:net";
import { setTimeout as sleep } from "node:timers/promises";
import { pipeline } from "node:stream/promises";

export class Relay {
  /** While this is set, nothing gets through either way. */
  cut = false;
  /** While this is set, only TCP does. */
  blocksUdp = false;
  /** When the first QUIC handshake got through to the gateway. */
  firstHandshakeMs = Infinity;
  #front = createSocket("udp4");
  /** One socket towards the gateway for each of the browser's, so that the gateway can tell them apart. */
  #backs = new Map();
  #listener = createServer({ allowHalfOpen: true, noDelay: true });
  #streams = [];

  /** @param {string} gateway Its `host:port`. */
  static async start(gateway) {
    const [relay, [host, port]] = [new Relay(), gateway.split(":")];
    relay.#front.on("message", (packet, from) => relay.#dropsUdp || relay.#backFor(from, packet).send(packet, Number(port), host));
    relay.#listener.on("connection", (near) => relay.#carry(near, { host, port }));
    await once(relay.#listener.listen(0, "127.0.0.1"), "listening");
    await once(relay.#front.bind(relay.#listener.address().port, "127.0.0.1"), "listening");
    return relay;
  }

  get address() {
    return `127.0.0.1:${this.#front.address().port}`;
  }

  close() {
    [this.#front, ...this.#backs.values()].forEach((socket) => socket.close());
    this.#listener.close();
    this.#streams.forEach((stream) => stream.destroy());
    this.cut = false;
  }

  get #dropsUdp() {
    return this.cut || this.blocksUdp;
  }

  /** TCP resends what a network drops, so during a cut its bytes and its end are held back. */
  async #carry(near, gateway) {
    const healed = async () => {
      while (this.cut) await sleep(20);
    };
    async function* held(chunks) {
      for await (const chunk of chunks) yield healed().then(() => chunk);
      await healed();
    }
    this.#streams.push(near.on("error", () => {}));
    await healed();
    const far = connect({ ...gateway, allowHalfOpen: true, noDelay: true });
    this.#streams.push(far);
    const bytesOf = (stream) => stream.iterator({ destroyOnReturn: false });
    const both = [pipeline(held(bytesOf(near)), far), pipeline(held(bytesOf(far)), near)];
    await Promise.all(both).catch(() => [near, far].forEach((stream) => stream.destroy()));
  }

  #backFor({ address, port }, firstPacket) {
    if (!this.#backs.has(port)) {
      const back = createSocket("udp4").bind(0, "127.0.0.1");
      back.on("message", (packet) => this.#dropsUdp || this.#front.send(packet, port, address));
      this.#backs.set(port, back);
      const longHeader = 0x80;
      if (firstPacket[0] & longHeader) this.firstHandshakeMs = Math.min(this.firstHandshakeMs, performance.now());
    }
    return this.#backs.get(port);
  }
}
