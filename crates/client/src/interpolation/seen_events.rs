//! Drops repeated events. Around a handoff or a reconnect, the same event can come in two views.

use std::collections::BTreeSet;

use zoneweave::{Tick, WorldInfo};
use zoneweave_wire::EventId;

/// How long an event's id is remembered.
const MEMORY_MS: u64 = 15_000;
/// An event that comes this late may be a large one, whose repeat can take over a minute to arrive. So
/// its id is remembered for longer.
const LATE_MS: u64 = 3000;
const LATE_MEMORY_MS: u64 = 90_000;

pub struct SeenEvents {
    world: WorldInfo,
    seen: BTreeSet<EventId>,
    seen_late: BTreeSet<EventId>,
    /// Events from before this tick belong to a world that has been replaced.
    first_tick: Tick,
}

impl SeenEvents {
    pub fn new(world: WorldInfo) -> SeenEvents {
        SeenEvents { world, seen: BTreeSet::new(), seen_late: BTreeSet::new(), first_tick: Tick(0) }
    }

    /// Notes an event that has come while `played` is being drawn, and says whether to play it.
    pub fn insert(&mut self, id: EventId, played: Tick) -> bool {
        let late = id.tick + self.world.ticks(LATE_MS) < played;
        id.tick >= self.first_tick && (!late || self.seen_late.insert(id)) && self.seen.insert(id)
    }

    pub fn refuse_before(&mut self, tick: Tick) {
        self.first_tick = self.first_tick.max(tick);
    }

    pub fn forget_old(&mut self, played: Tick) {
        for (seen, memory_ms) in
            [(&mut self.seen, MEMORY_MS), (&mut self.seen_late, LATE_MEMORY_MS)]
        {
            let horizon = played - self.world.ticks(memory_ms);
            while seen.first().is_some_and(|id| id.tick < horizon) {
                seen.pop_first();
            }
        }
    }
}

#[cfg(test)]
mod tests {
    use zoneweave::{Layout, PlayerId};

    use super::*;

    #[test]
    fn a_repeat_is_dropped_and_a_late_event_is_remembered_for_longer() {
        let world = WorldInfo::new(1, Layout::new(1, 1, 64).unwrap(), 30).unwrap();
        let id = |index| EventId { tick: Tick(100), index, entity: PlayerId(1).into() };
        let mut seen = SeenEvents::new(world);
        assert!(seen.insert(id(0), Tick(100)) && !seen.insert(id(0), Tick(101)));
        assert!(seen.insert(id(1), Tick(300)));
        seen.forget_old(Tick(1000));
        assert_eq!([0, 1].map(|index| seen.insert(id(index), Tick(1000))), [true, false]);
        seen.refuse_before(Tick(101));
        assert!(!seen.insert(id(2), Tick(1000)));
    }
}
