// Turns positions into enter and leave events, by the same rule as ../src/interest.rs.
//
// Views change at 82 m going in and 83 m going out. They therefore stay within the rule, 80 m to
// 85 m, until some pair may have moved 2 m, and the grid is consulted only then.

/** @typedef {{ x: number, y: number }} Point */
/** @typedef {(viewer: number, entity: number) => void} Listener */

/** A viewer must see everything this near, in mm. */
export const MUST_SEE = 80_000;
/** A viewer must see nothing farther than this, in mm. */
export const MAY_SEE = 85_000;

const SLACK = 2_000;
const ENTER = MUST_SEE + SLACK;
const LEAVE = MAY_SEE - SLACK;
/** More cells than fit in a row of 31-bit positions. */
const ROW = 2 ** 15;
const NEIGHBOURS = [-ROW, 0, ROW].flatMap((row) => [row - 1, row, row + 1]);

/**
 * @param {Point} a
 * @param {Point} b
 * @param {number} radius
 */
export function within(a, b, radius) {
  const dx = a.x - b.x;
  const dy = a.y - b.y;
  return dx * dx + dy * dy <= radius * radius;
}

/** @param {Point} point */
function cellOf(point) {
  return Math.floor(point.y / ENTER) * ROW + Math.floor(point.x / ENTER);
}

/** Every player's view of the others. */
export class Interest {
  /** The number of entities in view, summed over viewers. */
  visible = 0;
  /** @type {Point[]} Where the players were when the views were last refreshed. */
  #anchors = [];
  /** @type {number[][]} */
  #views;
  #enter;
  #leave;

  /**
   * Starts with every view empty.
   * @param {number} players
   * @param {Listener} enter
   * @param {Listener} leave
   */
  constructor(players, enter, leave) {
    this.#views = Array.from({ length: players }, () => []);
    this.#enter = enter;
    this.#leave = leave;
  }

  /**
   * Moves on to the next tick and tells the listeners what changed.
   * @param {Point[]} players
   */
  update(players) {
    const strayed = this.#anchors.some((anchor, i) => !within(anchor, players[i], SLACK / 2));
    if (strayed || this.#anchors.length === 0) {
      this.#anchors = players.map(({ x, y }) => ({ x, y }));
      this.#refresh(players);
    }
  }

  /** @param {Point[]} players */
  #refresh(players) {
    /** @type {Map<number, number[]>} */
    const grid = new Map();
    players.forEach((player, entity) => {
      const cell = grid.get(cellOf(player));
      if (cell) cell.push(entity);
      else grid.set(cellOf(player), [entity]);
    });
    // The last viewer known to hold each entity.
    const holder = new Int32Array(players.length).fill(-1);

    this.visible = 0;
    this.#views.forEach((view, viewer) => {
      const me = players[viewer];
      holder[viewer] = viewer;
      let kept = 0;
      for (const entity of view) {
        holder[entity] = viewer;
        if (within(me, players[entity], LEAVE)) view[kept++] = entity;
        else this.#leave(viewer, entity);
      }
      view.length = kept;
      for (const offset of NEIGHBOURS) {
        for (const entity of grid.get(cellOf(me) + offset) ?? []) {
          if (holder[entity] !== viewer && within(me, players[entity], ENTER)) {
            view.push(entity);
            this.#enter(viewer, entity);
          }
        }
      }
      this.visible += view.length;
    });
  }
}
