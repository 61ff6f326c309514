// Which part of the world is shown, and the gestures that change it. North is up.

const MARGIN_PX = 24;
const MAX_PX_PER_M = 30;
/** A pointer that moves less than this has clicked, and not dragged. */
const CLICK_PX = 6;

export class Camera {
  /** The middle of the view, in metres. */
  x = 0;
  y = 0;
  pxPerM = 1;
  width = 1;
  height = 1;
  /** Whether the ground must be drawn again. */
  moved = true;
  /** Whether the open player is kept in the middle. */
  isFollowing = false;
  /** @type {((press: PointerEvent) => () => void) | undefined} Takes each press, and gives what to do if it ends as a click. */
  aim;
  /** @type {{press: PointerEvent, act: (() => void) | undefined} | undefined} A press that may still end as a click. */
  #click;
  #whole = true;
  #world = [1, 1];
  /** @type {Map<number, PointerEvent>} The last event of each pointer that is down. */
  #held = new Map();

  /** @param {HTMLElement} surface */
  constructor(surface) {
    new ResizeObserver(() => {
      [this.width, this.height] = [surface.clientWidth, surface.clientHeight];
      this.#settle();
    }).observe(surface);
    surface.addEventListener("pointerdown", (event) => {
      surface.setPointerCapture(event.pointerId);
      this.#held.set(event.pointerId, event);
      this.#click = this.#held.size === 1 && event.button === 0 ? { press: event, act: this.aim?.(event) } : undefined;
    });
    surface.addEventListener("pointerup", () => this.#click?.act?.());
    surface.addEventListener("lostpointercapture", (event) => this.#held.delete(event.pointerId));
    surface.addEventListener("pointermove", (event) => this.#drag(event));
    surface.addEventListener("wheel", (event) => {
      event.preventDefault();
      this.zoom(Math.exp(-event.deltaY / 400), event.offsetX, event.offsetY);
    });
  }

  /** @type {(x: number) => number} */
  screenX = (x) => (x - this.x) * this.pxPerM + this.width / 2;
  /** @type {(y: number) => number} */
  screenY = (y) => (this.y - y) * this.pxPerM + this.height / 2;

  /**
   * @param {number} widthM
   * @param {number} heightM
   */
  setWorld(widthM, heightM) {
    this.#world = [widthM, heightM];
    this.#settle();
  }

  showWhole() {
    [this.#whole, this.isFollowing] = [true, false];
    this.#settle();
  }

  /**
   * @param {number} x
   * @param {number} y
   * @param {number} [spanM] How many metres must fit in the view.
   */
  look(x, y, spanM) {
    [this.x, this.y, this.#whole] = [x, y, false];
    if (spanM) this.pxPerM = Math.min(this.width, this.height) / spanM;
    this.#settle();
  }

  /**
   * @param {number} factor
   * @param {number} [atX] The pixel that stays put.
   * @param {number} [atY]
   */
  zoom(factor, atX = this.width / 2, atY = this.height / 2) {
    const was = this.pxPerM;
    this.pxPerM = Math.max(this.#fitting() / 2, Math.min(MAX_PX_PER_M, was * factor));
    const shift = 1 / was - 1 / this.pxPerM;
    this.look(this.x + (atX - this.width / 2) * shift, this.y - (atY - this.height / 2) * shift);
  }

  /**
   * One pointer pans, and two pinch.
   * @param {PointerEvent} now
   */
  #drag(now) {
    const was = this.#held.get(now.pointerId);
    const press = this.#click?.press;
    if (!was || (press && Math.hypot(now.x - press.x, now.y - press.y) < CLICK_PX)) return;
    this.#click = undefined;
    this.#held.set(now.pointerId, now);
    const other = [...this.#held.values()].find((pointer) => pointer !== now);
    if (other) {
      const [from, to] = [was, now].map((end) => Math.hypot(end.x - other.x, end.y - other.y) || 1);
      this.zoom(to / from, other.offsetX, other.offsetY);
    } else {
      this.isFollowing = false;
      this.look(this.x - (now.x - was.x) / this.pxPerM, this.y + (now.y - was.y) / this.pxPerM);
    }
  }

  /** @returns {number} */
  #fitting() {
    const room = (/** @type {number} */ px) => Math.max(1, px - 2 * MARGIN_PX);
    return Math.min(room(this.width) / this.#world[0], room(this.height) / this.#world[1]);
  }

  #settle() {
    const [widthM, heightM] = this.#world;
    if (this.#whole) [this.x, this.y, this.pxPerM] = [widthM / 2, heightM / 2, this.#fitting()];
    [this.x, this.y] = [Math.max(0, Math.min(widthM, this.x)), Math.max(0, Math.min(heightM, this.y))];
    this.moved = true;
  }
}
