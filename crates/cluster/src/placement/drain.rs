//! The order in which a node that drains, or cannot be reached, stops its zones.
//!
//! The node may be killed at any moment, so zones with players go first. Only a few stop at a time,
//! or their last commits would queue at the store behind those of empty zones.

use std::collections::BTreeMap;

use zoneweave::ZoneId;

use super::Node;
use super::leases::Phase;

/// Limits the last commits that a draining node has in flight.
const MAX_STOPPING: usize = 64;

#[derive(Default)]
pub struct Drain {
    /// The node is to exit once it has no zones.
    ordered: bool,
    /// The zones yet to be stopped, each with its heir's address if it has one. The last is next.
    waiting: Vec<(ZoneId, Option<String>)>,
}

impl Node {
    /// Moves every zone away, or saves it if there is nowhere to move it, and then exits. It has no
    /// deadline: while the store is away its zones play on, and wait to be saved.
    pub fn drain(&mut self, now_us: u64) {
        self.drain.ordered = true;
        self.report_soon(now_us);
        self.handle_time(now_us);
    }

    /// Whether it has been told to drain.
    pub fn is_draining(&self) -> bool {
        self.drain.ordered
    }

    /// Takes where the latest plan sends each zone.
    pub(super) fn plan_drain(&mut self, targets: BTreeMap<ZoneId, Option<String>>) {
        let drain = &mut self.drain;
        drain.waiting = targets.into_iter().collect();
        drain.waiting.sort_by_key(|(zone, _)| self.zones.get(zone).map(|lease| lease.players));
        self.continue_drain();
    }

    /// Stops as many more zones as there is room for.
    pub(super) fn continue_drain(&mut self) {
        if self.drain.waiting.is_empty() {
            return;
        }
        let stopping = self.claimed().filter(|(_, t)| matches!(t.phase, Phase::Stopping(..)));
        let mut room = MAX_STOPPING.saturating_sub(stopping.count());
        while room > 0
            && let Some((zone, target)) = self.drain.waiting.pop()
        {
            room -= usize::from(self.give(zone, target));
        }
    }
}
