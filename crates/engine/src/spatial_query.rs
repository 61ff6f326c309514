//! Answers a hook's spatial queries from the public world, at the end of the last tick or, for lag
//! compensation, at a sub-tick before that. Local entities and ghosts look alike.

use zoneweave::internal::{Found, OtherExt, View, Viewpoint};
use zoneweave::{EntityId, Game, Other, Tick, Vec3};

use crate::{PublicWorld, Slot, SubTick};

/// The fastest that an entity may move, in millimetres a millisecond, and still be found in the past.
const MAX_SPEED_MM_PER_MS: u64 = 50;
const MAX_SLACK_MM: u64 = 100_000;

/// How far an entity may have moved between the viewpoint's time and its position in the grid.
#[inline]
fn slack_mm(viewpoint: &Viewpoint, now: Tick) -> i32 {
    let age_ticks = (now - 1).since(SubTick(viewpoint.sub_tick).tick());
    let age_ms = age_ticks * 1000 / u64::from(viewpoint.tick_rate_hz);
    (age_ms * MAX_SPEED_MM_PER_MS).min(MAX_SLACK_MM) as i32
}

#[inline]
fn sample<'a, G: Game>(
    world: &'a PublicWorld<G::Public>,
    viewpoint: &Viewpoint,
    slot: Slot,
) -> Option<Other<'a, G>> {
    let replica = &world[slot];
    let (body, public) = replica.history.sample(SubTick(viewpoint.sub_tick))?;
    (replica.id != viewpoint.me).then(|| Other::new(replica.id, body.pos, body.vel, public))
}

impl<G: Game> View<G> for PublicWorld<G::Public> {
    fn get(&self, viewpoint: &Viewpoint, id: EntityId) -> Option<Other<'_, G>> {
        self.reach().note_search(viewpoint.origin);
        let other = sample(self, viewpoint, self.slot_of(id)?)?;
        match self.reach().limit_mm() {
            Some(reach_mm) if !other.pos.within(reach_mm, viewpoint.origin) => None,
            _ => Some(other),
        }
    }

    fn near<'a>(
        &'a self,
        viewpoint: &Viewpoint,
        center: Vec3,
        radius_mm: i32,
        found: &mut Found<'a, G>,
    ) {
        let reach = self.reach();
        reach.note_search(viewpoint.origin);
        let search_mm = radius_mm.saturating_add(slack_mm(viewpoint, self.tick()));
        self.grid().visit(center, search_mm, |slot, _| {
            if let Some(other) = sample(self, viewpoint, slot)
                && other.pos.within(radius_mm, center)
            {
                found.push(other);
            }
        });
        if let Some(reach_mm) = reach.limit_mm()
            && !center.within(reach_mm.saturating_sub(radius_mm), viewpoint.origin)
        {
            reach.note_cut();
            found.retain(|other| other.pos.within(reach_mm, viewpoint.origin));
        }
        found.sort_unstable_by_key(|other| {
            let offset = other.pos - center;
            (offset.dot(offset), other.id)
        });
    }
}
