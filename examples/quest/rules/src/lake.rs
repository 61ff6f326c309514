//! The lake south of town, with its island and its two piers. Like the obstacles, it is never sent.

use zoneweave::{Rect, Rng, Vec3, WorldInfo};

use crate::state::*;

/// In a smaller zone there is no room between the town and the world's southern edge.
const LEAST_ZONE_MM: i32 = 128_000;

/// These are measured from the town's middle.
const MIDDLE_SOUTH_MM: i32 = 68_000;
const ISLAND_SOUTH_MM: i32 = 86_000;
const CRAG_SOUTH_MM: i32 = 92_000;
const PIERS_SOUTH_MM: [[i32; 2]; 2] = [[33_000, 41_300], [72_700, 77_000]];

const RADIUS_MM: i32 = 34_000;
const ISLAND_RADIUS_MM: i32 = 10_000;
const CRAG_RADIUS_MM: i32 = 3000;
const PIER_HALF_WIDTH_MM: i32 = 1200;
/// A spot that is moved to a shore is put this far past it, so that rounding leaves it dry.
const MARGIN_MM: i32 = 2;

/// Covers the lake's shape.
pub fn hash() -> u64 {
    let places = [MIDDLE_SOUTH_MM, ISLAND_SOUTH_MM, CRAG_SOUTH_MM];
    let sizes = [RADIUS_MM, ISLAND_RADIUS_MM, CRAG_RADIUS_MM, PIER_HALF_WIDTH_MM];
    let all = places.iter().chain(&sizes).chain(PIERS_SOUTH_MM.as_flattened());
    Rng::of(&all.map(|mm| *mm as u64).collect::<Vec<_>>()).bits()
}

impl Lake {
    /// It does not depend on the number of zones, so it stays as it is when the world grows.
    pub(crate) fn of(world: &WorldInfo, town: Vec3) -> Option<Lake> {
        let has_room = world.layout().zone_size_mm() >= LEAST_ZONE_MM;
        let at = |east, south: i32| town + Vec3::new(east, -south, 0);
        (has_room && world.instance_kind().is_none()).then(|| Lake {
            water: Disc { middle: at(0, MIDDLE_SOUTH_MM), radius_mm: RADIUS_MM },
            island: Disc { middle: at(0, ISLAND_SOUTH_MM), radius_mm: ISLAND_RADIUS_MM },
            crag: Disc { middle: at(0, CRAG_SOUTH_MM), radius_mm: CRAG_RADIUS_MM },
            piers: PIERS_SOUTH_MM
                .map(|[north, south]| Rect {
                    min: at(-PIER_HALF_WIDTH_MM, south),
                    max: at(PIER_HALF_WIDTH_MM, north),
                })
                .into(),
        })
    }

    /// Whether there is ground or a pier at a spot.
    pub fn is_dry(&self, pos: Vec3) -> bool {
        !self.water.contains(pos)
            || self.island.contains(pos)
            || self.piers.iter().any(|pier| pier.contains(pos))
    }

    /// The nearest spot at which a hero can stand. So one who runs at the water slides along the shore,
    /// and one who was saved here before there was a lake is put ashore.
    pub(crate) fn push_out(&self, pos: Vec3) -> Vec3 {
        if self.crag.contains(pos) {
            return self.crag.edge_towards(pos, MARGIN_MM);
        }
        if self.is_dry(pos) {
            return pos;
        }
        let shores =
            [self.water.edge_towards(pos, MARGIN_MM), self.island.edge_towards(pos, -MARGIN_MM)];
        let spots = shores.into_iter().chain(self.piers.iter().map(|pier| pier.clamp(pos)));
        spots.min_by_key(|spot| (*spot - pos).length()).expect("there are shores")
    }
}

impl Disc {
    pub fn contains(self, pos: Vec3) -> bool {
        self.middle.within(self.radius_mm, pos)
    }

    pub(crate) fn grown(self, margin_mm: i32) -> Disc {
        Disc { radius_mm: self.radius_mm + margin_mm, ..self }
    }

    /// The spot that is `beyond_mm` past the edge, on the side of `pos` and at its height.
    fn edge_towards(self, pos: Vec3, beyond_mm: i32) -> Vec3 {
        let way = (pos - self.middle).flat();
        let way = if way == Vec3::ZERO { Vec3::new(0, 1, 0) } else { way };
        Vec3 { z: pos.z, ..self.middle + way.with_length(self.radius_mm + beyond_mm) }
    }
}
