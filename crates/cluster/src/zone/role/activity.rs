//! Finds a zone's active entities, and tells its ghosts what ground those need.

use std::collections::BTreeMap;

use zoneweave::internal::EntityAccess;
use zoneweave::{Game, Vec3};
use zoneweave_engine::{EntityExt, World};

use crate::SECOND;
use crate::zone::context::Context;
use crate::zone::ghosts::{Ghosts, cover, point};

/// An entity is active this long before its wake or timer. That is longer than a dormant zone's period.
const DUE_AHEAD_MS: u64 = 3000;
/// The least time between two scans of all entities.
const SCAN_US: u64 = SECOND;

#[derive(Default)]
pub struct Activity {
    next_scan_us: u64,
    /// An entity has stirred since the last scan.
    is_stale: bool,
}

impl Activity {
    /// Call it after a tick's hooks, and before its handoffs. It says whether any of the zone's own entities
    /// has stirred. In the first tick they all do, by being admitted, which makes none of them active.
    pub fn observe<G: Game>(
        &mut self,
        world: &World<G>,
        is_first: bool,
        ghosts: &mut Ghosts,
        cx: &Context,
    ) -> bool {
        let (public_world, demand) = (world.public_world(), ghosts.demand_mut());
        let (sight_mm, mut is_stirring) = (cx.tuning.view_radius_mm.max(G::SIGHT_MM), false);
        for &slot in public_world.touched() {
            is_stirring |= public_world[slot].local;
            let Some(entity) = world.entity_at(slot) else { continue };
            let sight_mm = entity.id().player().map(|_| sight_mm);
            // A rider's own velocity leaves out that of its carrier.
            let mut body = *entity.body();
            if let Some(carrier) = public_world.carrier_of(slot) {
                body.vel += public_world[carrier].history.latest().body.vel;
            }
            if !is_first || sight_mm.is_some() || body.vel != Vec3::ZERO {
                demand.note_entity(&body, sight_mm, cx);
            }
        }
        for area in world.awaited_ground() {
            demand.note_area(point(area.center()), false, cx);
        }
        self.is_stale |= is_stirring;
        let horizon = world.tick() + cx.info.ticks(DUE_AHEAD_MS);
        let is_any_due = world.next_timer().is_some_and(|due| due <= horizon);
        if (self.is_stale || is_any_due) && cx.now_us() >= self.next_scan_us {
            (self.next_scan_us, self.is_stale) = (cx.now_us() + SCAN_US, false);
            scan(world, ghosts, cx);
        }
        is_stirring
    }
}

/// Finds the entities that are soon due, and the sleepers that a neighbour's players could wake.
fn scan<G: Game>(world: &World<G>, ghosts: &mut Ghosts, cx: &Context) {
    let (horizon, mut watched) = (world.tick() + cx.info.ticks(DUE_AHEAD_MS), BTreeMap::new());
    for entity in world.entities() {
        if entity.next_due().is_some_and(|due| due <= horizon) {
            ghosts.demand_mut().note_entity(entity.body(), None, cx);
        }
        if let Some(radius_mm) = entity.data().fields.wake.near_mm {
            let area = point(entity.body().pos).grown(radius_mm.clamp(0, G::REACH_MM));
            for zone in cx.info.layout().zones_in(area).filter(|zone| *zone != cx.zone) {
                cover(&mut watched, zone, area);
            }
        }
    }
    ghosts.set_watched(&watched);
}
