//! Tells a zone machine that is stuck in game code from one that is only slow.
//!
//! If one hook call is to blame, the zone is restarted on this node without that call's entity.
//! Otherwise the zone is left for another node to take. Checks are counted rather than time, so
//! that a pause of the whole process does not look like a hang.

use std::collections::BTreeSet;

use zoneweave::ZoneId;
use zoneweave::internal::Epoch;
use zoneweave_engine::ActiveCall;

/// A machine that has not yielded its thread at this many checks in a row is stuck.
const HUNG_CHECKS: usize = 5;
/// The limit until the machine's first tick is over. Loading and populating a zone can be slow, and
/// would be just as slow on another node.
const HUNG_STARTING_CHECKS: usize = 120;
/// The limit while an instance's `load` runs. No player waits longer for one.
const HUNG_LOADING_CHECKS: usize = 3600;
/// A large zone is allowed one more check for this many entities, or ten more while it starts.
const ENTITIES_PER_CHECK: usize = 10_000;

/// What the hang checks have seen of one zone machine.
#[derive(Clone, Copy, Debug, Default)]
pub struct HangDetector {
    /// At how many checks in a row the machine had not yielded its thread.
    pub checks: u32,
    /// How many entities the zone has, or how many records it is loading.
    pub entities: usize,
    /// Whether the machine has yet to finish its first tick.
    pub starting: bool,
    /// Whether it has yet to get its maps.
    pub loading: bool,
    /// The hook call that is running, and at how many earlier checks it was running too.
    pub call: Option<(ActiveCall, u32)>,
}

impl HangDetector {
    /// Takes what the machine's hook monitor shows at a check.
    pub fn observe(&mut self, call: Option<ActiveCall>) {
        let same = self.call.filter(|(last, _)| Some(*last) == call);
        self.call = call.map(|call| (call, same.map_or(0, |(_, checks)| checks + 1)));
    }

    /// The hook call that does not return, if any. A single call gets no more time in a large zone.
    fn culprit(self) -> Option<ActiveCall> {
        self.call.filter(|(_, checks)| *checks as usize >= HUNG_CHECKS).map(|(call, _)| call)
    }

    fn is_hang(self) -> bool {
        let (limit, scale) = match self {
            HangDetector { loading: true, .. } => (HUNG_LOADING_CHECKS, 10),
            HangDetector { starting: true, .. } => (HUNG_STARTING_CHECKS, 10),
            _ => (HUNG_CHECKS, 1),
        };
        // While a hook is running, wait one more check, which may show that it is the culprit.
        let limit = limit + usize::from(self.call.is_some());
        self.checks as usize >= limit + self.entities / (ENTITIES_PER_CHECK / scale)
    }
}

/// What a round of checks has found out about one zone.
#[derive(Debug, PartialEq, Eq)]
pub enum Finding {
    /// Restart the zone here. With no culprit, it was waiting for the thread of a zone that has
    /// one.
    Restart(Option<ActiveCall>),
    /// The zone has just been found stuck, and is left to other nodes.
    Hung,
    /// The zone is not stuck, but is slow to start.
    SlowStart,
}

/// The zone machines of this node that are stuck.
#[derive(Default)]
pub struct StuckZones {
    /// Zones that the node no longer reports. One that recovers before another node has
    /// taken it goes on here.
    hung: BTreeSet<ZoneId>,
    /// Machines that have been replaced on this node, and still hold their threads.
    abandoned: BTreeSet<(ZoneId, Epoch)>,
}

impl StuckZones {
    pub fn is_empty(&self) -> bool {
        self.hung.is_empty() && self.abandoned.is_empty()
    }

    pub fn is_hung(&self, zone: ZoneId) -> bool {
        self.hung.contains(&zone)
    }

    /// Takes one check of every machine that holds a thread. `is_current` says whether a machine is
    /// still the one that runs its zone.
    pub fn check(
        &mut self,
        machines: &[((ZoneId, Epoch), HangDetector)],
        is_current: impl Fn(ZoneId, Epoch) -> bool,
    ) -> Vec<(ZoneId, Finding)> {
        self.abandoned.retain(|old| machines.iter().any(|(machine, _)| machine == old));
        let has_culprit = !self.abandoned.is_empty()
            || machines.iter().any(|(_, detector)| detector.culprit().is_some());
        let (hung_before, mut findings) = (std::mem::take(&mut self.hung), Vec::new());
        for &(machine @ (zone, epoch), detector) in machines {
            if self.abandoned.contains(&machine) {
                continue;
            }
            let culprit = detector.culprit();
            // A machine that is stuck outside game code is waiting for the culprit's thread.
            let is_blocked = has_culprit && detector.call.is_none() && detector.is_hang();
            if (culprit.is_some() || is_blocked) && is_current(zone, epoch) {
                self.abandoned.insert(machine);
                findings.push((zone, Finding::Restart(culprit)));
            } else if culprit.is_some() || detector.is_hang() {
                self.hung.insert(zone);
                if !hung_before.contains(&zone) {
                    findings.push((zone, Finding::Hung));
                }
            } else if detector.starting && detector.checks > 1 {
                findings.push((zone, Finding::SlowStart));
            }
        }
        findings
    }
}

#[cfg(test)]
mod tests {
    use zoneweave::PlayerId;

    use super::*;

    fn stalled(zone: u32, call: Option<ActiveCall>) -> ((ZoneId, Epoch), HangDetector) {
        let checks = HUNG_CHECKS as u32;
        let call = call.map(|call| (call, checks));
        ((ZoneId(zone), Epoch(1)), HangDetector { checks, call, ..HangDetector::default() })
    }

    #[test]
    fn a_zone_that_starts_or_is_large_gets_longer_but_not_for_ever() {
        let hangs_at = |entities, starting| {
            (0..).find(|&checks| {
                HangDetector { checks, entities, starting, ..Default::default() }.is_hang()
            })
        };
        assert_eq!([hangs_at(100, false), hangs_at(200_000, false)], [Some(5), Some(25)]);
        assert_eq!([hangs_at(100, true), hangs_at(200_000, true)], [Some(120), Some(320)]);
        let loading = |checks| HangDetector { checks, loading: true, ..Default::default() };
        assert!(!loading(3599).is_hang() && loading(3600).is_hang());
    }

    #[test]
    fn a_culprit_restarts_its_zone_and_those_behind_it_once() {
        let entity = PlayerId(1).into();
        let culprit = Some(ActiveCall { number: 1, entity, maker: entity });
        let (mut stuck, machines) =
            (StuckZones::default(), [stalled(0, culprit), stalled(1, None)]);
        assert_eq!(
            stuck.check(&machines, |_, _| true),
            [(ZoneId(0), Finding::Restart(culprit)), (ZoneId(1), Finding::Restart(None))]
        );
        assert!(stuck.check(&machines, |_, _| false).is_empty() && !stuck.is_empty());
        assert!(stuck.check(&[], |_, _| false).is_empty() && stuck.is_empty());
    }

    #[test]
    fn a_hang_with_no_culprit_is_left_to_other_nodes_until_it_ends() {
        let (mut stuck, machines) = (StuckZones::default(), [stalled(0, None)]);
        assert_eq!(stuck.check(&machines, |_, _| true), [(ZoneId(0), Finding::Hung)]);
        assert!(stuck.check(&machines, |_, _| true).is_empty() && stuck.is_hung(ZoneId(0)));
        stuck.check(&[(machines[0].0, HangDetector::default())], |_, _| true);
        assert!(stuck.is_empty());
    }
}
