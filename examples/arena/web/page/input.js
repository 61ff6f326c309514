// Reads the keyboard, the mouse and touches. Keys are matched by position, so WASD works on any
// layout.

/** @typedef {{east: number, north: number, aim: number, blaster: boolean, rifle: boolean}} InputState */

const DIRECTION_KEYS = {
  east: ["KeyD", "ArrowRight"],
  west: ["KeyA", "ArrowLeft"],
  north: ["KeyW", "ArrowUp"],
  south: ["KeyS", "ArrowDown"],
};
const [LEFT_BUTTON, RIGHT_BUTTON] = [1, 2];

export class InputReader {
  /** @type {Set<string>} */
  #keys = new Set();
  #buttons = 0;
  /** Buttons that were pressed since the last frame, even if they have been let go. */
  #clicked = 0;
  /** @type {Set<number>} */
  #fingers = new Set();
  #aim = 0;

  /** @param {HTMLElement} canvas The player is drawn at its centre. */
  constructor(canvas) {
    addEventListener("keydown", (event) => {
      // Leave keys other than letters to a form control that has the focus.
      const forControl = event.target !== document.body && !event.code.startsWith("Key");
      if (forControl || event.ctrlKey || event.metaKey || event.altKey) return;
      this.#keys.add(event.code);
      if (event.code === "Space") this.#clicked |= RIGHT_BUTTON;
    });
    addEventListener("keyup", (event) => this.#keys.delete(event.code));
    // Release everything on blur, because a key that is released in another window is never
    // reported.
    addEventListener("blur", () => {
      [this.#keys, this.#fingers, this.#buttons] = [new Set(), new Set(), 0];
    });
    canvas.addEventListener("contextmenu", (event) => event.preventDefault());
    for (const kind of /** @type {const} */ (["pointerdown", "pointermove", "pointerup", "pointercancel"])) {
      canvas.addEventListener(kind, (event) => this.#point(canvas, event));
    }
  }

  /** @returns {InputState} */
  take() {
    /** @type {(direction: keyof typeof DIRECTION_KEYS) => number} */
    const held = (direction) => Number(DIRECTION_KEYS[direction].some((key) => this.#keys.has(key)));
    const towards = (this.#fingers.size > 0 ? [Math.cos, Math.sin] : []).map((part) => part(this.#aim * 2 * Math.PI));
    const [east, north] = towards.map((part) => Math.round(part * 1.3));
    const buttons = this.#buttons | this.#clicked;
    this.#clicked = 0;
    return {
      east: east ?? held("east") - held("west"),
      north: north ?? held("north") - held("south"),
      aim: this.#aim,
      blaster: (buttons & LEFT_BUTTON) !== 0 || this.#fingers.size > 1,
      rifle: (buttons & RIGHT_BUTTON) !== 0 || this.#keys.has("Space"),
    };
  }

  /**
   * @param {HTMLElement} canvas
   * @param {PointerEvent} event
   */
  #point(canvas, event) {
    if (event.type === "pointerdown") canvas.setPointerCapture(event.pointerId);
    const [oldest = event.pointerId] = this.#fingers;
    if (event.pointerId === oldest) {
      this.#aim = Math.atan2(innerHeight / 2 - event.clientY, event.clientX - innerWidth / 2) / (2 * Math.PI);
    }
    if (event.pointerType === "mouse") {
      this.#clicked |= event.buttons & ~this.#buttons;
      this.#buttons = event.buttons;
    } else if (event.buttons) {
      this.#fingers.add(event.pointerId);
    } else {
      this.#fingers.delete(event.pointerId);
    }
  }
}
