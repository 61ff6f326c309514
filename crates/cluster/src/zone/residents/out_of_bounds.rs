//! The entities that stand past the border, and have yet to be handed off.
//!
//! The world suspends an entity that is too far out for its hooks to see what is around it. That lasts
//! until the handoff, which takes a few ticks. This decides who runs all the same if it takes longer.

use std::collections::BTreeMap;

use zoneweave::{EntityId, ZoneId};

use crate::MS;
use crate::zone::sessions::Sessions;
use crate::zone::world::AnyWorld;

/// An entity that walked over the border plays on after this long, as it must through an outage of the store.
const WALKED_US: u64 = 250 * MS;
/// So does a player who teleported and has a client. Any other entity that jumped waits for its new zone.
const JUMPED_US: u64 = 500 * MS;

struct Wait {
    since_us: u64,
    /// The body's count of teleports. Another teleport starts another wait.
    warps: u8,
    /// When the wait began, the entity was already too far out for its hooks to see around it.
    jumped: bool,
    excused: bool,
}

/// Rebuilt from the world on every tick, so it needs no upkeep when an entity leaves.
#[derive(Default)]
pub struct OutOfBoundsWaits(BTreeMap<EntityId, Wait>);

impl OutOfBoundsWaits {
    /// Excuses the entities that are to play on. One that `cannot_leave` for a zone does not wait at all.
    pub fn update(
        &mut self,
        world: &mut dyn AnyWorld,
        sessions: &Sessions,
        cannot_leave: impl Fn(EntityId, ZoneId) -> bool,
        now_us: u64,
    ) {
        let mut before = std::mem::take(&mut self.0);
        for (id, to) in world.out_of_bounds() {
            let body = *world.entity(id).expect("an out-of-bounds entity is in the world").body();
            let (warps, jumped) = (body.warps, !world.covers(body.pos));
            let new = Wait { since_us: now_us, warps, jumped, excused: false };
            let mut wait = before.remove(&id).filter(|wait| wait.warps == warps).unwrap_or(new);
            let waited_us = now_us - wait.since_us;
            let has_client = id.player().is_some_and(|player| sessions.contains(player));
            let overdue = match wait.jumped {
                true => has_client && waited_us >= JUMPED_US,
                false => waited_us >= WALKED_US,
            };
            wait.excused |= overdue || cannot_leave(id, to);
            if wait.excused {
                world.exempt_from_suspension(id);
            }
            self.0.insert(id, wait);
        }
    }
}
