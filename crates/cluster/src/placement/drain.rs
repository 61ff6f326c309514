//! The order in which a node stops its zones, when it drains or has become unreachable.
//!
//! The node may be killed at any moment, so the zones with the most players go first. Only a few
//! stop at a time, or their last commits would queue at the store behind those of empty zones.

use std::collections::BTreeMap;

use zoneweave::ZoneId;

use crate::SECOND;

/// Limits the last commits that a draining node has in flight.
const MAX_STOPPING: usize = 64;
/// How long a draining node goes on running the zones that the other nodes' builds could not read. That
/// gives its replacement time to start.
const AWAIT_BUILD_US: u64 = 60 * SECOND;

/// Zones to stop, each with the address of the node to offer it to, if there is one.
pub type Targets = BTreeMap<ZoneId, Option<String>>;

#[derive(Default)]
pub struct Drain {
    /// Since when the node is to exit once it has no zones.
    requested_us: Option<u64>,
    /// The node has no zones left, and has asked the store to withdraw its report.
    withdrawn: bool,
    /// The zones that have yet to be stopped. The last is next.
    waiting: Vec<(ZoneId, Option<String>)>,
}

impl Drain {
    pub fn request(&mut self, now_us: u64) {
        self.requested_us.get_or_insert(now_us);
    }

    pub fn is_requested(&self) -> bool {
        self.requested_us.is_some()
    }

    /// Whether the node still waits for one that can read its saves.
    pub fn awaits_build(&self, now_us: u64) -> bool {
        self.requested_us.is_some_and(|since_us| now_us < since_us + AWAIT_BUILD_US)
    }

    pub fn mark_withdrawn(&mut self) {
        self.withdrawn = true;
    }

    pub fn has_withdrawn(&self) -> bool {
        self.withdrawn
    }

    pub fn has_waiting_zones(&self) -> bool {
        !self.waiting.is_empty()
    }

    /// Replaces the waiting zones with those of the latest plan.
    pub fn set_targets(&mut self, targets: Targets, players: impl Fn(ZoneId) -> Option<u32>) {
        self.waiting = targets.into_iter().collect();
        self.waiting.sort_by_key(|(zone, _)| players(*zone));
    }

    /// Stops as many waiting zones as there is room for beside those already `stopping`. `stop`
    /// returns whether the zone was running, and so takes up room.
    pub fn stop_more(
        &mut self,
        stopping: usize,
        mut stop: impl FnMut(ZoneId, Option<String>) -> bool,
    ) {
        let mut room = MAX_STOPPING.saturating_sub(stopping);
        while room > 0
            && let Some((zone, target)) = self.waiting.pop()
        {
            room -= usize::from(stop(zone, target));
        }
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn the_fullest_zones_stop_first_and_only_running_ones_take_up_room() {
        let (mut drain, mut asked) = (Drain::default(), Vec::new());
        let players = |zone: ZoneId| Some([5, 90, 0, 40][zone.0 as usize]);
        drain.set_targets((0..4).map(|zone| (ZoneId(zone), None)).collect(), players);
        drain.stop_more(MAX_STOPPING - 2, |zone, _| {
            asked.push(zone.0);
            zone.0 != 3
        });
        assert_eq!(asked, [1, 3, 0]);
        assert!(drain.has_waiting_zones());
    }
}
