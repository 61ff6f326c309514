//! A zone's recent panics and hangs on this node, which decide whom to quarantine at its next
//! start.

use std::collections::BTreeSet;

use zoneweave::EntityId;
use zoneweave_engine::ActiveCall;

use crate::{MS, SECOND};

/// An entity that makes its zone panic this many times within the window is quarantined.
const PANICS_TO_QUARANTINE: usize = 2;
const PANIC_WINDOW_US: u64 = 60 * SECOND;
/// An entity is blamed once this many different entities that it spawned have panicked.
const MAX_PANICKING_SPAWNS: usize = 3;

#[derive(Default)]
pub struct PanicHistory {
    /// The time of each panic, and the hook that was running if that is known.
    panics: Vec<(u64, Option<ActiveCall>)>,
}

impl PanicHistory {
    pub fn count(&self) -> usize {
        self.panics.len()
    }

    /// Records a panic, and returns how long to wait before the restart. The wait grows with the
    /// number of recent panics, so that a zone that keeps panicking does not flood the store.
    pub fn record_panic(&mut self, now_us: u64, culprit: Option<ActiveCall>) -> u64 {
        self.panics.retain(|(at_us, _)| now_us - at_us < PANIC_WINDOW_US);
        let delay_us = (self.panics.len() as u64 / 2 * 100 * MS).min(SECOND);
        self.panics.push((now_us, culprit));
        delay_us
    }

    /// A hang costs a thread and stalls the zone for seconds, so one is enough to quarantine its
    /// entity.
    pub fn record_hang(&mut self, now_us: u64, culprit: ActiveCall) {
        self.panics.extend([(now_us, Some(culprit)); PANICS_TO_QUARANTINE]);
    }

    /// Forgets the panics of an entity and of its spawns.
    pub fn forget(&mut self, entity: EntityId) {
        self.panics.retain(|(_, call)| {
            call.is_none_or(|call| call.entity != entity && call.maker != entity)
        });
    }

    /// The entities that have panicked often enough to be quarantined, in order.
    pub fn repeat_offenders(&self) -> Vec<EntityId> {
        let culprits = || self.calls().map(|call| call.entity);
        let repeats = culprits()
            .filter(|id| culprits().filter(|other| other == id).count() >= PANICS_TO_QUARANTINE);
        BTreeSet::from_iter(repeats).into_iter().collect()
    }

    /// The entities of which too many different spawns have panicked, in order.
    pub fn repeat_makers(&self) -> Vec<EntityId> {
        let spawns = BTreeSet::from_iter(self.calls().map(|call| (call.maker, call.entity)));
        let spawns = Vec::from_iter(spawns.into_iter().filter(|(maker, entity)| maker != entity));
        let by_maker = spawns.chunk_by(|one, other| one.0 == other.0);
        let blamed = by_maker.filter(|spawns| spawns.len() >= MAX_PANICKING_SPAWNS);
        blamed.map(|spawns| spawns[0].0).collect()
    }

    fn calls(&self) -> impl Iterator<Item = ActiveCall> {
        self.panics.iter().filter_map(|(_, call)| *call)
    }
}

#[cfg(test)]
mod tests {
    use zoneweave::PlayerId;

    use super::*;

    fn id(number: u64) -> EntityId {
        PlayerId(number).into()
    }

    fn call(entity: u64, maker: u64) -> ActiveCall {
        ActiveCall { number: 0, entity: id(entity), maker: id(maker) }
    }

    #[test]
    fn two_panics_within_the_window_or_one_hang_quarantine_an_entity() {
        let mut history = PanicHistory::default();
        history.record_panic(0, Some(call(1, 1)));
        history.record_panic(PANIC_WINDOW_US, Some(call(1, 1)));
        assert_eq!(history.repeat_offenders(), []);
        history.record_panic(PANIC_WINDOW_US + 1, Some(call(1, 1)));
        history.record_hang(PANIC_WINDOW_US + 2, call(2, 2));
        assert_eq!(history.repeat_offenders(), [id(1), id(2)]);
    }

    #[test]
    fn an_entity_is_blamed_for_three_different_spawns_until_it_is_released() {
        let mut history = PanicHistory::default();
        for spawn in [2, 2, 3] {
            history.record_panic(0, Some(call(spawn, 1)));
        }
        assert_eq!(history.repeat_makers(), []);
        history.record_panic(0, Some(call(4, 1)));
        assert_eq!(history.repeat_makers(), [id(1)]);
        history.forget(id(1));
        assert_eq!(history.count(), 0);
    }
}
