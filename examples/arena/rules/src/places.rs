//! Chooses spots for players, piles and bots. Every random spot is in the world and free of walls.
//!
//! Only this module and the bots know where zone borders are, and only so that tests and load tests
//! can exercise them.

use zoneweave::{Layout, PlayerId, Rect, Rng, Vec3, ZoneId};

use crate::Arena;
use crate::maze::point;

/// How far a crowd spreads from its spot, along each axis.
pub const CROWD_SPREAD_MM: i32 = 15_000;

impl Arena {
    /// Where crowds gather: the centre of the middle zone. A growth does not move it.
    pub fn crowd_spot(&self) -> Vec3 {
        let layout = self.world.first_layout();
        layout.rect(ZoneId::at(layout.columns() / 2, layout.rows() / 2)).center()
    }
}

/// A line between two columns or two rows of zones.
#[derive(Clone, Copy, Debug)]
pub struct Border {
    /// One millimetre across it: east or north.
    across: Vec3,
    at_mm: i32,
}

impl Border {
    /// The nearest one, unless the world is a single zone.
    pub fn nearest(layout: Layout, pos: Vec3) -> Option<Border> {
        let size_mm = layout.zone_size_mm();
        let nearest = |across: Vec3, zones: u32| {
            let line = (pos.dot(across) as i32 + size_mm / 2) / size_mm;
            (zones > 1).then(|| Border { across, at_mm: line.clamp(1, zones as i32 - 1) * size_mm })
        };
        let candidates = [
            nearest(Vec3::new(1, 0, 0), layout.columns()),
            nearest(Vec3::new(0, 1, 0), layout.rows()),
        ];
        candidates.into_iter().flatten().min_by_key(|border| border.depth_mm(pos).abs())
    }

    /// How far east or north of it a position is. Negative on the other side.
    pub fn depth_mm(self, pos: Vec3) -> i32 {
        pos.dot(self.across) as i32 - self.at_mm
    }

    /// The position straight across the border from `pos`, at `depth_mm`.
    pub fn at_depth(self, pos: Vec3, depth_mm: i32) -> Vec3 {
        pos + self.across * (depth_mm - self.depth_mm(pos))
    }
}

/// Where a new player starts. See [`Arena`] for what `data` may say.
pub fn start(arena: &Arena, player: PlayerId, data: &str) -> Vec3 {
    let layout = arena.world.layout();
    let rng = &mut Rng::of(&[arena.world.seed(), player.0, layout.zone_size_mm() as u64]);
    let anywhere = inside(arena, rng, layout.bounds());
    match data.trim().to_ascii_lowercase().as_str() {
        "border" => Border::nearest(layout, anywhere).map_or(anywhere, |border| {
            arena.maze.free_spot(border.at_depth(anywhere, rng.between(-6000, 6000)))
        }),
        "crowd" => around(arena, rng, arena.crowd_spot(), CROWD_SPREAD_MM),
        other => exact(other).unwrap_or(anywhere),
    }
}

fn exact(data: &str) -> Option<Vec3> {
    let (x, y) = data.strip_prefix("at=")?.split_once(',')?;
    Some(Vec3::new(x.trim().parse().ok()?, y.trim().parse().ok()?, 0))
}

/// A random spot on some ground.
pub fn inside(arena: &Arena, rng: &mut Rng, ground: Rect) -> Vec3 {
    arena.maze.free_spot(rng.inside(ground))
}

/// A random spot up to about `spread_mm` from a centre along each axis.
pub fn around(arena: &Arena, rng: &mut Rng, center: Vec3, spread_mm: i32) -> Vec3 {
    inside(arena, rng, point(center).grown(spread_mm))
}

/// A random spot in a zone, within 8 m of one of its sides.
pub fn near_side(arena: &Arena, rng: &mut Rng, mut zone: Rect) -> Vec3 {
    const BAND_MM: i32 = 6500;
    match rng.below(4) {
        0 => zone.max.x = zone.min.x + BAND_MM,
        1 => zone.min.x = zone.max.x - BAND_MM,
        2 => zone.max.y = zone.min.y + BAND_MM,
        _ => zone.min.y = zone.max.y - BAND_MM,
    }
    inside(arena, rng, zone)
}
