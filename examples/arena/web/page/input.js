// Reads the keyboard, the mouse and touches. Keys are matched by position, so WASD works on any layout.

import { TURN } from "./canvas.js";
import { element } from "./dom.js";

/** @import { Point } from "./shapes.js" */
/** @typedef {{east?: number, north?: number, blaster?: boolean, rifle?: boolean}} Action */

/** @type {Record<string, Action | undefined>} */
const KEYS = {
  KeyD: { east: 1 },
  ArrowRight: { east: 1 },
  KeyA: { east: -1 },
  ArrowLeft: { east: -1 },
  KeyW: { north: 1 },
  ArrowUp: { north: 1 },
  KeyS: { north: -1 },
  ArrowDown: { north: -1 },
  Space: { rifle: true },
};
const [LEFT_BUTTON, RIGHT_BUTTON] = [1, 2];
/** As shares of a stick's radius: how far it must be pushed to count, and to fire. */
const [DEAD_ZONE, TRIGGER] = [0.2, 0.75];

/** @type {(actions: Action[]) => Required<Action>} */
function together(actions) {
  /** @type {(axis: "east" | "north") => number} */
  const along = (axis) => Number(actions.some((one) => one[axis] === 1)) - Number(actions.some((one) => one[axis] === -1));
  return { east: along("east"), north: along("north"), blaster: actions.some((one) => one.blaster), rifle: actions.some((one) => one.rifle) };
}

export class InputReader {
  /** @type {Map<string | number, Action>} By key or pointer. */
  #held = new Map();
  /** @type {Action} What was begun since the last frame. A tap may be over before any tick sees it held. */
  #pressed = {};
  #aim = 0;

  constructor() {
    addEventListener("keydown", (event) => {
      // Leave keys other than letters to a form control that has the focus.
      const forControl = event.target !== document.body && !event.code.startsWith("Key");
      if (forControl || !element("login").hidden || event.ctrlKey || event.metaKey || event.altKey) return;
      this.#hold(event.code, KEYS[event.code]);
    });
    addEventListener("keyup", (event) => this.#hold(event.code));
    // A key that is released in another window is never reported.
    const letGo = () => {
      this.#held.clear();
      this.#pressed = {};
    };
    addEventListener("blur", letGo);
    document.addEventListener("visibilitychange", letGo);
    document.body.classList.toggle("touch", matchMedia("(pointer: coarse)").matches);
    addEventListener("pointerdown", ({ pointerType }) => pointerType === "touch" && document.body.classList.add("touch"));

    this.#follow("scene", (offset, buttons) => {
      this.#aimAlong(offset);
      return { blaster: (buttons & LEFT_BUTTON) !== 0, rifle: (buttons & RIGHT_BUTTON) !== 0 };
    });
    this.#followStick("walk", ([x, y], push) => ({ east: Math.round((x / push) * 1.3), north: Math.round((-y / push) * 1.3) }));
    this.#followStick("aim", (offset, push) => {
      this.#aimAlong(offset);
      return { blaster: push > TRIGGER };
    });
    this.#follow("rifle", () => ({ rifle: true }));
  }

  /** @returns {{aim: number, held: Action, pressed: Action}} */
  take() {
    const pressed = this.#pressed;
    this.#pressed = {};
    return { aim: this.#aim, held: together([...this.#held.values()]), pressed };
  }

  /**
   * @param {string | number} source
   * @param {Action} [action] None lets go.
   */
  #hold(source, action) {
    const was = together([this.#held.get(source) ?? {}]);
    if (!action) return void this.#held.delete(source);
    this.#held.set(source, action);
    const begun = Object.entries(action).filter(([part, value]) => value && value !== was[/** @type {keyof Action} */ (part)]);
    Object.assign(this.#pressed, Object.fromEntries(begun));
  }

  /** @param {Point} offset On the screen, where y runs down. */
  #aimAlong([x, y]) {
    this.#aim = Math.atan2(-y, x) / TURN;
  }

  /**
   * Uses pointer events even for a button, because a second finger causes no click.
   * @param {string} id
   * @param {(offset: Point, buttons: number) => Action} read Is given the pointer's place from the element's middle.
   */
  #follow(id, read) {
    const target = element(id);
    /** @param {PointerEvent} event */
    const move = ({ pointerId, clientX, clientY, buttons }) => {
      const { x, y, width, height } = target.getBoundingClientRect();
      const action = read([clientX - x - width / 2, clientY - y - height / 2], buttons);
      this.#hold(pointerId, buttons ? action : undefined);
    };
    target.onpointermove = move;
    target.onpointerdown = (event) => {
      target.setPointerCapture(event.pointerId);
      move(event);
    };
    target.onpointerup = target.onpointercancel = ({ pointerId }) => {
      this.#hold(pointerId);
      target.style.removeProperty("--knob");
    };
    target.oncontextmenu = (event) => event.preventDefault();
  }

  /**
   * @param {string} id
   * @param {(offset: Point, push: number) => Action} read Is given shares of the stick's radius.
   */
  #followStick(id, read) {
    this.#follow(id, (offset, buttons) => {
      const radius = element(id).clientWidth / 2;
      const [x, y] = offset.map((px) => px / radius);
      const push = Math.hypot(x, y);
      if (!buttons) return {};
      element(id).style.setProperty("--knob", [x, y].map((part) => `${(part / Math.max(1, push)) * radius * 0.6}px`).join(" "));
      return push < DEAD_ZONE ? {} : read([x, y], push);
    });
  }
}
