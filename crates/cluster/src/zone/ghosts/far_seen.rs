//! This zone's *far-seen* entities: those that clients see from farther than ordinary ghosts reach.

use std::collections::BTreeMap;

use zoneweave::{EntityId, State};
use zoneweave_engine::{PublicWorld, Slot};

#[derive(Default)]
pub struct FarSeen {
    /// How much farther each is a ghost than the others are.
    extra_mm: BTreeMap<Slot, i32>,
    /// Those that have changed in this tick, or have ceased to be far-seen.
    changed: Vec<Slot>,
}

impl FarSeen {
    /// Follows a tick. `extra_mm` is asked about this zone's own entities, and those that it has just `handed` off.
    pub fn update<P: State>(
        &mut self,
        world: &PublicWorld<P>,
        handed: impl Fn(EntityId) -> bool,
        extra_mm: impl Fn(Slot) -> i32,
    ) {
        for &slot in world.touched() {
            let is_own = world[slot].local || handed(world[slot].id);
            let extra_mm = if is_own { world.watch(slot, || extra_mm(slot)) } else { 0 };
            if extra_mm > 0 {
                self.extra_mm.insert(slot, extra_mm);
                self.changed.push(slot);
            } else if self.extra_mm.remove(&slot).is_some() {
                self.changed.push(slot);
            }
        }
    }

    /// Forgets those that have left, once the feeds have said so.
    pub fn end_tick<P: State>(&mut self, world: &PublicWorld<P>) {
        for slot in self.changed.drain(..) {
            if world[slot].removed || !world[slot].local {
                self.extra_mm.remove(&slot);
            }
        }
    }

    #[inline]
    pub fn extra_mm(&self, slot: Slot) -> Option<i32> {
        self.extra_mm.get(&slot).copied()
    }

    pub fn slots(&self) -> impl Iterator<Item = Slot> {
        self.extra_mm.keys().copied()
    }

    pub fn changed(&self) -> &[Slot] {
        &self.changed
    }

    pub fn is_empty(&self) -> bool {
        self.extra_mm.is_empty()
    }
}
