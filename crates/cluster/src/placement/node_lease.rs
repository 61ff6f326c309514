//! A node's one lease, which is its report: no other node takes a zone that a live report lists.
//!
//! The store itself holds a zone only for one lease time after it was acquired, by when the report
//! lists it. So a node acquires a zone only from a recent node list.
//!
//! A zone that is lost all the same learns of it from a claim or at its next commit. An idle zone may
//! get neither, so the node also reads its zones' epochs: all of them if its report may have lapsed,
//! and otherwise one with each report.

use std::collections::BTreeSet;

use zoneweave::ZoneId;
use zoneweave::internal::Epoch;

use super::NODE_LIST_US;
use crate::MS;

/// The most epochs that are read with one report.
const MAX_CHECKS: usize = 256;

pub struct NodeLease {
    lease_ms: u32,
    /// When the last report that the store answered was sent.
    reported_us: Option<u64>,
    /// The report may have lapsed since the last checks were chosen.
    is_in_doubt: bool,
    unchecked: BTreeSet<ZoneId>,
    /// The zone that last had its turn to be checked.
    last_in_turn: Option<ZoneId>,
}

impl NodeLease {
    pub fn new(lease_ms: u32) -> NodeLease {
        let (reported_us, is_in_doubt, unchecked, last_in_turn) = Default::default();
        NodeLease { lease_ms, reported_us, is_in_doubt, unchecked, last_in_turn }
    }

    pub fn ttl_ms(&self) -> u32 {
        self.lease_ms
    }

    pub fn ttl_us(&self) -> u64 {
        u64::from(self.lease_ms) * MS
    }

    pub fn report_interval_us(&self) -> u64 {
        NODE_LIST_US.min(self.ttl_us() / 4)
    }

    /// Whether the node's last report has yet to lapse.
    pub fn is_live(&self, now_us: u64) -> bool {
        self.reported_us.is_some_and(|at_us| now_us < at_us + self.ttl_us())
    }

    /// Whether the store still holds every zone that another node has acquired and the last node list
    /// did not show.
    pub fn is_view_fresh(&self, now_us: u64) -> bool {
        self.reported_us.is_some_and(|at_us| now_us < at_us + self.ttl_us() / 2)
    }

    /// The store has answered the report that was sent at `asked_us`.
    pub fn handle_renewed(&mut self, now_us: u64, asked_us: u64) {
        self.is_in_doubt |= !self.is_live(now_us);
        self.reported_us = Some(asked_us);
    }

    /// The store's clock has stepped forward, which ends every report at once.
    pub fn handle_clock_step(&mut self) {
        self.is_in_doubt = true;
    }

    /// A zone's epoch could not be read.
    pub fn check_again(&mut self, zone: ZoneId) {
        self.unchecked.insert(zone);
    }

    /// Which of the zones that the node holds, in order, are to have their epochs read now.
    pub fn poll_checks(&mut self, held: &[(ZoneId, Epoch)]) -> Vec<(ZoneId, Epoch)> {
        let zones = || held.iter().map(|(zone, _)| *zone);
        if std::mem::take(&mut self.is_in_doubt) {
            self.unchecked.extend(zones());
        }
        self.last_in_turn = zones().find(|zone| Some(*zone) > self.last_in_turn).or(zones().next());
        self.unchecked.extend(self.last_in_turn);
        let unchecked = std::mem::take(&mut self.unchecked);
        let mut due = held.iter().copied().filter(|(zone, _)| unchecked.contains(zone));
        let checks = due.by_ref().take(MAX_CHECKS).collect();
        self.unchecked = due.map(|(zone, _)| zone).collect();
        checks
    }
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::SECOND;

    #[test]
    fn zones_are_checked_in_turn_and_all_at_once_after_a_lapse() {
        let (mut lease, held) = (NodeLease::new(2000), [4, 5, 6].map(|n| (ZoneId(n), Epoch(1))));
        let mut checks_at = |second: u64| {
            lease.handle_renewed(second * SECOND, second * SECOND);
            Vec::from_iter(lease.poll_checks(&held).iter().map(|(zone, _)| zone.0))
        };
        checks_at(0);
        assert_eq!([1, 2, 3].map(&mut checks_at), [[5], [6], [4]]);
        assert_eq!(checks_at(5), [4, 5, 6]);
    }
}
