// Connects to a console's admin API, and says which failures are worth another try.

import { readFileSync } from "node:fs";
import { join } from "node:path";
import { fileURLToPath } from "node:url";

import grpc from "@grpc/grpc-js";
import { loadSync } from "@grpc/proto-loader";

const PROTO = fileURLToPath(new URL("../../../proto/zoneweave/v1/admin.proto", import.meta.url));
const DEV_CREDENTIAL = "zoneweave-insecure-dev-admin-000";
const RETRYABLE = [grpc.status.UNAVAILABLE, grpc.status.DEADLINE_EXCEEDED];
/** Longer than the console's own deadline, whose error says more. */
const DEADLINE_MS = 20_000;
export const RETRY_MS = 500;

export class Admin {
  #client;
  #methods;
  #metadata = new grpc.Metadata();

  /**
   * @param {string} address The console, as HOST:PORT.
   * @param {string | undefined} keys A folder with ca.crt and admin.secret, or none for `--insecure-dev`.
   */
  constructor(address, keys) {
    // A player's number may not fit a JavaScript number, so 64-bit integers are strings.
    const definitions = loadSync(PROTO, { longs: String, defaults: true });
    this.#methods = /** @type {grpc.ServiceDefinition} */ (definitions["zoneweave.v1.Admin"]);
    const secrets = keys ? readFileSync(join(keys, "admin.secret"), "utf8") : DEV_CREDENTIAL;
    this.#metadata.set("authorization", `Bearer ${secrets.trim().split(/\s/)[0]}`);
    const trust = keys
      ? grpc.credentials.createSsl(readFileSync(join(keys, "ca.crt")))
      : grpc.credentials.createInsecure();
    this.#client = new grpc.Client(address, trust, {
      "grpc.ssl_target_name_override": "zoneweave",
      // One entry of the ledger can be larger than the default of 4 MiB.
      "grpc.max_receive_message_length": -1,
      "grpc.max_reconnect_backoff_ms": 2000,
      // Without pings, a stream from a console that has vanished would look like a quiet ledger.
      "grpc.keepalive_time_ms": 20_000,
    });
  }

  /**
   * @template Response
   * @param {string} method
   * @param {object} request
   * @returns {Promise<Response>}
   */
  call(method, request) {
    const { path, requestSerialize: write, responseDeserialize: read } = this.#methods[method];
    const options = { deadline: Date.now() + DEADLINE_MS };
    return new Promise((resolve, reject) => {
      this.#client.makeUnaryRequest(path, write, read, request, this.#metadata, options, (error, response) =>
        error ? reject(error) : resolve(response),
      );
    });
  }

  /**
   * @template Response
   * @param {string} method
   * @param {object} request
   * @returns {AsyncGenerator<Response>}
   */
  async *stream(method, request) {
    const { path, requestSerialize: write, responseDeserialize: read } = this.#methods[method];
    const call = this.#client.makeServerStreamRequest(path, write, read, request, this.#metadata);
    // A call that is cancelled reports so as an error, which nobody is left to read.
    call.on("error", () => {});
    try {
      yield* call;
    } finally {
      call.cancel();
    }
  }

  close() {
    this.#client.close();
  }
}

/** @param {unknown} error */
export function isRetryable(error) {
  return error instanceof Error && "code" in error && RETRYABLE.some((code) => code === error.code);
}
