//! Finds a way through the maze, and steers along it.
//!
//! A search is bounded, so a far goal is reached in stages. A leg that takes too long ends the
//! route, so a bot recovers from a teleport or a correction without being told of it.

use std::cmp::Reverse;
use std::collections::btree_map::Entry;
use std::collections::{BTreeMap, BinaryHeap};

use zoneweave::{Sight, Tick, Vec3};

use crate::maze::clamp;
use crate::movement::WALK_MM_PER_S;
use crate::{Arena, Cell, Input, Maze};

const MOST_CELLS_SEARCHED: usize = 200;

/// How near a waypoint counts as reaching it. It is over half of the longest step, so that a bot
/// cannot step back and forth across a waypoint.
const ARRIVED_MM: i32 = 300;

#[derive(Default)]
pub struct Route {
    /// In reverse order: the next waypoint is the last element.
    waypoints: Vec<Vec3>,
    /// When to give up on the next waypoint.
    deadline: Option<Tick>,
}

impl Route {
    /// The keys to press now. It asks for a new goal when it has none.
    pub fn follow(&mut self, sight: &Sight<'_, Arena>, goal: impl FnOnce() -> Vec3) -> Input {
        let pos = sight.me.body.pos;
        if sight.me.predicted.dead {
            *self = Route::default();
            return Input::default();
        }
        self.pass_waypoints(pos);
        if self.waypoints.is_empty() || self.deadline.is_some_and(|tick| sight.tick > tick) {
            (self.waypoints, self.deadline) = (plan(&sight.game.maze, pos, goal()), None);
            self.pass_waypoints(pos);
        }
        let Some(&next) = self.waypoints.last() else { return Input::default() };
        self.deadline.get_or_insert_with(|| {
            let walk_ms = (next - pos).length() as u64 * 1000 / WALK_MM_PER_S as u64;
            sight.tick + sight.game.world.ticks(walk_ms * 5 / 4 + 500)
        });
        keys(next - pos)
    }

    fn pass_waypoints(&mut self, pos: Vec3) {
        while self.waypoints.pop_if(|next| keys(*next - pos) == Input::default()).is_some() {
            self.deadline = None;
        }
    }
}

fn keys(offset: Vec3) -> Input {
    let key = |mm: i32| i8::from(mm > ARRIVED_MM) - i8::from(mm < -ARRIVED_MM);
    Input { east: key(offset.x), north: key(offset.y), ..Input::default() }
}

/// Waypoints to a goal or towards it, last first. Each is on the floor of the next cell.
fn plan(maze: &Maze, from: Vec3, goal: Vec3) -> Vec<Vec3> {
    let cells = search(maze, maze.cell_at(from), maze.cell_at(goal));
    let mut waypoints = vec![maze.free_spot(from)];
    let mut last = waypoints[0];
    for cell in cells.iter().rev() {
        // Entering each cell at its nearest point keeps the way short.
        last = clamp(last, maze.floor(*cell));
        waypoints.push(last);
    }
    if maze.cell_at(last) == maze.cell_at(goal) {
        waypoints.extend([maze.free_spot(goal), goal]);
    }
    waypoints.reverse();
    waypoints
}

/// The cells after `start`, last first, up to `goal` or the nearest to it that A* finds in time.
fn search(maze: &Maze, start: Cell, goal: Cell) -> Vec<Cell> {
    let left = |cell: Cell| cell.column.abs_diff(goal.column) + cell.row.abs_diff(goal.row);
    let mut came_from = BTreeMap::from([(start, start)]);
    let mut open = BinaryHeap::from([Reverse((left(start), left(start), start))]);
    let mut best = start;
    while best != goal
        && came_from.len() < MOST_CELLS_SEARCHED
        && let Some(Reverse((estimate, remaining, cell))) = open.pop()
    {
        if remaining < left(best) {
            best = cell;
        }
        for next in maze.exits(cell) {
            if let Entry::Vacant(entry) = came_from.entry(next) {
                entry.insert(cell);
                open.push(Reverse((estimate - remaining + 1 + left(next), left(next), next)));
            }
        }
    }
    let way_back = std::iter::successors(Some(best), |cell| came_from.get(cell).copied());
    way_back.take_while(|cell| *cell != start).collect()
}
