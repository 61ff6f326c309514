// Flashes, beams and sparks. They follow from events and never affect the game.

import { COLOURS, FONT, ahead, circle, glow, line } from "./canvas.js";

/** @import { Frame, Me, Point } from "./shapes.js" */
/** @import { Context } from "./canvas.js" */
/** @typedef {{ctx: Context, pxPerM: number, screen: (at: Point) => Point}} View */
/** @typedef {(view: View, age: number) => void} Painter Draws one effect. `age` runs from 0 to 1 over its life. */

const MAX_EFFECTS = 200;

export class Effects {
  /** @type {{bornMs: number, lifeMs: number, painter: Painter}[]} */
  #living = [];
  /** @type {Me | null} */
  #me = null;
  #hits = 0;

  /**
   * @param {Frame} frame
   * @param {number} nowMs
   */
  follow({ me, events }, nowMs) {
    /** @type {(lifeMs: number, painter: Painter) => void} */
    const add = (lifeMs, painter) => void this.#living.push({ bornMs: nowMs, lifeMs, painter });
    for (const event of events) {
      if (event.kind === "beam") add(320, beam(event.from, event.to));
      if (!("victim" in event) || !event.victim) continue;
      const { victim } = event;
      add(event.kind === "died" ? 800 : 380, sparks(victim.at, event.kind === "died" ? 3.4 : 1.4));
      // Send each damage number in another direction, so that simultaneous hits can all be read.
      if (event.damage > 0) add(800, label(victim.at, (this.#hits += 0.382), `−${event.damage}`, "#fecdd3"));
    }
    const was = this.#me;
    if (me && was) {
      // Firing is predicted, so the flash does not wait for the server.
      if (me.fired.some((tick, weapon) => tick > was.fired[weapon])) add(110, flash(me.aim));
      const gain = me.coins === null || was.coins === null ? 0 : me.coins - was.coins;
      if (gain > 0) add(1100, label(me.at, 0.25, `+${gain}`, COLOURS.coin));
    }
    this.#me = me;
    this.#living = this.#living.filter(({ bornMs, lifeMs }) => nowMs - bornMs < lifeMs).slice(-MAX_EFFECTS);
  }

  /**
   * @param {View} view
   * @param {number} nowMs
   */
  paint(view, nowMs) {
    for (const { bornMs, lifeMs, painter } of this.#living) {
      const age = (nowMs - bornMs) / lifeMs;
      view.ctx.globalAlpha = 1 - age * age;
      painter(view, age);
    }
    view.ctx.globalAlpha = 1;
  }
}

/** @type {(from: Point, to: Point) => Painter} */
const beam = (from, to) => ({ ctx, pxPerM, screen }, age) => {
  line(ctx, screen(from), screen(to), "#c084fc44", pxPerM * 0.4 * (1 - age));
  line(ctx, screen(from), screen(to), "#f3e8ff", 1.5);
  glow(ctx, screen(to), pxPerM * 1.6, "#c084fc");
};

/** @type {(at: Point, reach: number) => Painter} */
const sparks = (at, reach) => ({ ctx, pxPerM, screen }, age) => {
  const [center, radius] = [screen(at), pxPerM * (0.5 + reach * Math.sqrt(age))];
  glow(ctx, center, radius * 1.6, "#fdba74");
  for (let spark = 0; spark < 9; spark++) {
    const [aim, far] = [spark * 0.382 + at[0], radius * (0.7 + (spark % 3) * 0.2)];
    line(ctx, ahead(center, aim, far * 0.72), ahead(center, aim, far), "#ffedd5", 1.5);
  }
};

/** @type {(at: Point, aim: number, text: string, colour: string) => Painter} */
const label = (at, aim, text, colour) => ({ ctx, pxPerM, screen }, age) => {
  [ctx.font, ctx.fillStyle, ctx.textAlign] = [`700 14px ${FONT}`, colour, "center"];
  ctx.fillText(text, ...ahead(screen(at), aim, 18 + pxPerM * (0.6 + age)));
};

/** @type {(aim: number) => Painter} */
const flash = (aim) => ({ ctx, pxPerM }, age) => {
  const muzzle = ahead([0, 0], aim, pxPerM * 1.1);
  glow(ctx, muzzle, pxPerM * 2, "#ffffff");
  ctx.fillStyle = "#ffffff";
  circle(ctx, muzzle, pxPerM * 0.22 * (1 - age)).fill();
};
