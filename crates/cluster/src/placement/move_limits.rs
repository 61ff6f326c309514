//! The timers and exceptions that decide when a node acts on a move that the plan proposes.
//!
//! The plan is a pure function of the latest reports, which can be stale or incomplete. These
//! limits keep zones from being taken from live nodes, and from moving back and forth.

use std::collections::{BTreeMap, BTreeSet};

use zoneweave::ZoneId;

use crate::{MS, SECOND};

/// A zone that the plan's node has left unowned for this long goes to any node that can run it.
const NEGLECT_US: u64 = 1500 * MS;
/// How long after a move the reports may still not show it.
const COOLDOWN_US: u64 = SECOND;
/// How long balancing leaves a zone where an operator moved it.
const PIN_US: u64 = 3600 * SECOND;

#[derive(Default)]
pub struct MoveLimits {
    grace_until_us: u64,
    cooldown_until_us: u64,
    unowned_since_us: BTreeMap<ZoneId, u64>,
    /// Nodes, by name, that did not start a zone that the plan gave them, as an older build will
    /// not. Balancing does not move that zone to them.
    rejected: BTreeSet<(String, ZoneId)>,
    /// Zones that an operator moved here, and until when balancing leaves them.
    pinned_until_us: BTreeMap<ZoneId, u64>,
}

impl MoveLimits {
    /// Begins a grace period, in which this node neither takes unowned zones nor balances. After an
    /// outage of the store or a step of its clock, live nodes need that time to report again.
    pub fn begin_grace(&mut self, until_us: u64) {
        self.grace_until_us = until_us;
    }

    pub fn is_in_grace(&self, now_us: u64) -> bool {
        now_us < self.grace_until_us
    }

    /// This node has moved a zone to balance the load.
    pub fn begin_cooldown(&mut self, now_us: u64) {
        self.cooldown_until_us = now_us + COOLDOWN_US;
    }

    pub fn may_balance(&self, now_us: u64) -> bool {
        now_us >= self.cooldown_until_us && !self.is_in_grace(now_us)
    }

    /// Takes all the zones that have no owner now. Time in a grace period does not count as
    /// neglect.
    pub fn track_unowned(&mut self, now_us: u64, zones: impl Iterator<Item = ZoneId>) {
        let before = std::mem::take(&mut self.unowned_since_us);
        if !self.is_in_grace(now_us) {
            let since = |zone| (zone, before.get(&zone).copied().unwrap_or(now_us));
            self.unowned_since_us.extend(zones.map(since));
        }
    }

    pub fn is_neglected(&self, now_us: u64, zone: ZoneId) -> bool {
        self.unowned_since_us.get(&zone).is_some_and(|since_us| now_us - since_us >= NEGLECT_US)
    }

    pub fn record_rejection(&mut self, node: &str, zone: ZoneId) {
        self.rejected.insert((node.into(), zone));
    }

    pub fn has_rejected(&self, node: &str, zone: ZoneId) -> bool {
        self.rejected.contains(&(node.into(), zone))
    }

    pub fn retain_rejections(&mut self, keep: impl Fn(&str, ZoneId) -> bool) {
        self.rejected.retain(|(node, zone)| keep(node, *zone));
    }

    pub fn pin(&mut self, now_us: u64, zone: ZoneId) {
        self.pinned_until_us.insert(zone, now_us + PIN_US);
    }

    pub fn unpin(&mut self, zone: ZoneId) {
        self.pinned_until_us.remove(&zone);
    }

    pub fn is_pinned(&self, zone: ZoneId) -> bool {
        self.pinned_until_us.contains_key(&zone)
    }

    pub fn expire_pins(&mut self, now_us: u64) {
        self.pinned_until_us.retain(|_, until_us| now_us < *until_us);
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    const ZONE: ZoneId = ZoneId(0);

    #[test]
    fn a_zone_is_neglected_only_after_an_unbroken_time_with_no_owner() {
        let mut limits = MoveLimits::default();
        limits.track_unowned(0, [ZONE].into_iter());
        limits.track_unowned(SECOND, [ZONE].into_iter());
        assert!(!limits.is_neglected(SECOND, ZONE) && limits.is_neglected(NEGLECT_US, ZONE));
        limits.track_unowned(NEGLECT_US, [].into_iter());
        assert!(!limits.is_neglected(NEGLECT_US, ZONE));
    }

    #[test]
    fn a_grace_period_stops_balancing_and_does_not_count_as_neglect() {
        let (mut limits, end_us) = (MoveLimits::default(), 2 * NEGLECT_US);
        limits.begin_grace(end_us);
        limits.track_unowned(0, [ZONE].into_iter());
        assert!(!limits.may_balance(end_us - 1) && limits.may_balance(end_us));
        assert!(!limits.is_neglected(end_us, ZONE));
    }

    #[test]
    fn a_pin_expires() {
        let mut limits = MoveLimits::default();
        limits.pin(0, ZONE);
        limits.expire_pins(PIN_US - 1);
        assert!(limits.is_pinned(ZONE));
        limits.expire_pins(PIN_US);
        assert!(!limits.is_pinned(ZONE));
    }
}
