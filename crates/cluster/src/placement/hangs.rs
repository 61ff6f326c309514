//! Tells a zone that is stuck in game code from one that is only slow, and deals with it.
//!
//! If one call of game code is to blame, the zone starts again here without that call's entity.
//! Otherwise it is left to another node. Checks are counted, not time, so that a pause of the whole
//! process does not look like a hang.

use zoneweave::{Epoch, ZoneId};
use zoneweave_engine::ActiveCall;

use super::Node;
use crate::Count;

/// A shard that has been silent at this many checks in a row is stuck.
const HUNG_CHECKS: usize = 5;
/// The same until its first tick is over. Loading and populating a zone may well be slow, and would
/// be as slow on the next node.
const HUNG_STARTING_CHECKS: usize = 120;
/// A large zone gets one more check for so many entities, and ten times that while it starts.
const ENTITIES_PER_CHECK: usize = 10_000;

/// How long a shard has kept its thread, and what may excuse that.
#[derive(Clone, Copy, Debug, Default)]
pub struct HangDetector {
    /// How many checks in a row it has been silent at.
    pub checks: u32,
    /// How many entities it has, or records it is loading.
    pub entities: usize,
    /// Whether it has yet to finish its first tick.
    pub starting: bool,
    /// The game code that is running, and at how many checks before this one it was.
    pub call: Option<(ActiveCall, u32)>,
}

impl HangDetector {
    /// Takes in what the shard's probe shows at a check.
    pub fn observe(&mut self, call: Option<ActiveCall>) {
        let same = self.call.filter(|(last, _)| Some(*last) == call);
        self.call = call.map(|call| (call, same.map_or(0, |(_, checks)| checks + 1)));
    }

    /// One call that does not return. No size of zone excuses that.
    fn culprit(self) -> Option<ActiveCall> {
        self.call.filter(|(_, checks)| *checks as usize >= HUNG_CHECKS).map(|(call, _)| call)
    }

    fn is_hang(self) -> bool {
        let (least, scale) =
            if self.starting { (HUNG_STARTING_CHECKS, 10) } else { (HUNG_CHECKS, 1) };
        // One more check may show that a call which is running is to blame.
        let least = least + usize::from(self.call.is_some());
        self.checks as usize >= least + self.entities / (ENTITIES_PER_CHECK / scale)
    }
}

impl Node {
    /// Takes each shard's silence, about once a second. That includes a killed one which still holds
    /// its thread. Returns the zones that have just hung, each with the game code to blame if any is.
    pub fn handle_hang_checks(
        &mut self,
        now_us: u64,
        machines: impl Iterator<Item = ((ZoneId, Epoch), HangDetector)>,
    ) -> Vec<(ZoneId, Option<ActiveCall>)> {
        let machines: Vec<_> = machines.collect();
        self.abandoned.retain(|old| machines.iter().any(|(machine, _)| machine == old));
        // A zone that is silent beside a blamed one was waiting for its thread.
        let blamed =
            !self.abandoned.is_empty() || machines.iter().any(|(_, s)| s.culprit().is_some());
        let (before, mut new) = (std::mem::take(&mut self.hung), Vec::new());
        for (machine @ (zone, _), silence) in machines {
            if self.abandoned.contains(&machine) {
                continue;
            }
            let culprit = silence.culprit();
            let waiting = blamed && silence.call.is_none() && silence.is_hang();
            if (culprit.is_some() || waiting) && self.restart_stuck(now_us, machine, culprit) {
                self.abandoned.insert(machine);
                new.push((zone, culprit));
            } else if culprit.is_some() || silence.is_hang() {
                self.hung.insert(zone);
                new.extend((!before.contains(&zone)).then_some((zone, None)));
            } else if let Some(lease) = self.zones.get_mut(&zone)
                && silence.starting
                && silence.checks > 1
            {
                lease.note_slow_move(now_us);
            }
        }
        self.counts.add(Count::ZoneHung, new.len() as u64);
        new
    }

    /// Whether a shard is stuck, so that only a restart frees its thread.
    pub fn is_stuck(&self) -> bool {
        !self.hung.is_empty() || !self.abandoned.is_empty()
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_zone_that_starts_or_is_large_gets_longer_but_not_for_ever() {
        let hangs_at = |entities, starting| {
            (0..).find(|&checks| HangDetector { checks, entities, starting, call: None }.is_hang())
        };
        assert_eq!([hangs_at(100, false), hangs_at(200_000, false)], [Some(5), Some(25)]);
        assert_eq!([hangs_at(100, true), hangs_at(200_000, true)], [Some(120), Some(320)]);
    }
}
