// Drives WebKitGTK through WebDriver. Playwright drives only its own build of WebKit.

import assert from "node:assert/strict";
import { writeFile } from "node:fs/promises";

async function ask(method, url, body) {
  const response = await fetch(url, { method, body: body && JSON.stringify(body) });
  const { value } = await response.json();
  assert.ok(response.ok, `${value?.error}: ${value?.message}`);
  return value;
}

export class WebKit {
  #session;

  /** @param {string} driver Where WebKitWebDriver listens. */
  static async start(driver) {
    const [page, { sessionId }] = [new WebKit(), await ask("POST", `http://${driver}/session`, { capabilities: {} })];
    page.#session = `http://${driver}/session/${sessionId}`;
    return page;
  }

  goto(url) {
    return ask("POST", `${this.#session}/url`, { url });
  }

  /** Takes an expression, or a function and its argument, as Playwright does. */
  evaluate(code, argument = null) {
    const script = typeof code === "string" ? `return ${code}` : `return (${code})(arguments[0])`;
    return ask("POST", `${this.#session}/execute/sync`, { script, args: [argument] });
  }

  keyboard = { down: (key) => this.#key("keyDown", key), up: (key) => this.#key("keyUp", key) };

  async screenshot({ path }) {
    await writeFile(path, await ask("GET", `${this.#session}/screenshot`), "base64");
  }

  close() {
    return ask("DELETE", this.#session);
  }

  #key(type, value) {
    return ask("POST", `${this.#session}/actions`, { actions: [{ type: "key", id: "keys", actions: [{ type, value }] }] });
  }
}
