//! Keeps one named entity from taking its partition's time.
//!
//! Each kind of an entity's work may take a fifth of every tick. Time past that is a debt, which later
//! ticks pay off while the work waits. The kinds are counted apart, so a flood of mail delays no timer.
//!
//! The time is real where a shell has lent a clock. That is safe because partitions are never replayed.

use std::collections::BTreeMap;

use zoneweave::EntityId;

/// What a hook counts for at least. With no clock, this alone limits the hooks in a tick.
const MIN_HOOK_NS: u64 = 25_000;
const PARTS_OF_A_TICK: u64 = 5;

/// What a named entity spends time on.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord)]
pub enum Work {
    /// Letters and tells.
    Mail,
    /// Its wake and its timers.
    Timers,
    /// Clients' queries, and the checks of who may subscribe.
    Clients,
}

pub(crate) struct Throttle {
    share_ns: u64,
    spent_ns: BTreeMap<(EntityId, Work), u64>,
}

impl Throttle {
    pub fn new(tick_rate_hz: u32) -> Throttle {
        let share_ns = 1_000_000_000 / u64::from(tick_rate_hz) / PARTS_OF_A_TICK;
        Throttle { share_ns, spent_ns: BTreeMap::new() }
    }

    /// Gives every entity its share of so many more ticks.
    pub fn advance(&mut self, ticks: u64) {
        let paid_ns = self.share_ns.saturating_mul(ticks);
        self.spent_ns.retain(|_, spent_ns| {
            *spent_ns = spent_ns.saturating_sub(paid_ns);
            *spent_ns > 0
        });
    }

    pub fn charge(&mut self, id: EntityId, work: Work, took_ns: u64) {
        *self.spent_ns.entry((id, work)).or_default() += took_ns.max(MIN_HOOK_NS);
    }

    /// Whether this work must wait for a later tick.
    pub fn holds(&self, id: EntityId, work: Work) -> bool {
        self.spent_ns.get(&(id, work)).is_some_and(|spent_ns| *spent_ns >= self.share_ns)
    }
}

#[cfg(test)]
mod tests {
    use zoneweave::Name;

    use super::*;

    #[test]
    fn a_slow_hook_holds_up_only_the_same_work_of_its_own_entity_until_it_is_paid_for() {
        let [slow, other] = ["slow", "other"].map(|key| Name::new("guild", key).id());
        let mut throttle = Throttle::new(50);
        throttle.charge(slow, Work::Mail, 14_000_000);
        assert!(!throttle.holds(slow, Work::Timers) && !throttle.holds(other, Work::Mail));
        let held = [0, 1, 1, 1].map(|ticks| {
            throttle.advance(ticks);
            throttle.holds(slow, Work::Mail)
        });
        assert_eq!(held, [true, true, true, false]);
    }
}
