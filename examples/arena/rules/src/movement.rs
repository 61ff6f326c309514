//! Walking. Clients predict it, so it depends on the map and the input alone, and players pass
//! through each other.

use zoneweave::{Body, Vec3};

use crate::maze::{clamp, overlap, point, span};
use crate::{Arena, Input, PLAYER_RADIUS_MM};

/// A player's speed, in any of the eight directions.
pub const WALK_MM_PER_S: i32 = 5000;

/// The speed along each axis when walking diagonally: over the square root of two.
const DIAGONAL_MM_PER_S: i32 = WALK_MM_PER_S * 7071 / 10_000;

/// Moves a player by one tick. Taking the axes in turn is what makes them slide along a wall.
pub fn walk(arena: &Arena, body: &mut Body, input: &Input) {
    let diagonal = input.east != 0 && input.north != 0;
    let step_mm = arena.world.per_tick(if diagonal { DIAGONAL_MM_PER_S } else { WALK_MM_PER_S });
    let start = body.pos;
    if input.east != 0 {
        body.pos = push(arena, body.pos, Vec3::new(input.east.signum().into(), 0, 0) * step_mm);
    }
    if input.north != 0 {
        body.pos = push(arena, body.pos, Vec3::new(0, input.north.signum().into(), 0) * step_mm);
    }
    body.vel = body.pos - start;
}

/// Moves along one axis, as far as walls and the world's edge allow.
fn push(arena: &Arena, from: Vec3, step: Vec3) -> Vec3 {
    let mut to = clamp(from + step, arena.world.layout().bounds());
    for wall in arena.maze.walls_in(span(from, to).grown(PLAYER_RADIUS_MM)) {
        let solid = wall.grown(PLAYER_RADIUS_MM);
        // A player who was put inside a wall may walk out of it.
        if overlap(solid, point(from)) {
            continue;
        }
        match (step.x.signum(), step.y.signum()) {
            (1, _) => to.x = to.x.min(solid.min.x),
            (-1, _) => to.x = to.x.max(solid.max.x),
            (_, 1) => to.y = to.y.min(solid.min.y),
            _ => to.y = to.y.max(solid.max.y),
        }
    }
    to
}
