//! Finds where an instance runs now, for the letters that wait at its relay.
//!
//! Each run of a persistent instance has a new id, and only the store knows it. Asking starts a run if the
//! instance rests. An answer is used for one tick, starting with the letters that wait. So no letter overtakes
//! another, and nothing is kept of an instance that gets no mail.

use std::collections::BTreeMap;

use zoneweave::ZoneId;
use zoneweave_store::{Answer, Request, Response, Wake};

use super::KnownInstances;
use crate::zone::context::Context;
use crate::zone::output::StoreCall;
use crate::{MS, SECOND};

const RETRY_US: u64 = 200 * MS;
/// The most instances that one zone wakes in a second. Mail to many houses at once would otherwise fill the
/// list of open instances, and keep players out of all others.
const MAX_WAKES: usize = 32;

/// Where the letters for an instance's entities are to go.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Run {
    Open(ZoneId),
    /// The instance has ended, or there never was one.
    Gone,
}

enum Lookup {
    Asking,
    /// Not to be asked again before this time.
    Paused(u64),
    Answered(Run),
}

/// By each instance's home.
#[derive(Default)]
pub struct InstanceWakes {
    lookups: BTreeMap<ZoneId, Lookup>,
    /// The answers that are being used.
    ready: BTreeMap<ZoneId, Run>,
    /// When each of the runs was found that the node's list did not have yet.
    started: BTreeMap<ZoneId, u64>,
    asking: usize,
}

impl InstanceWakes {
    /// Gives the answer if one is being used. Otherwise it asks the store, as far as the limit allows.
    pub fn find(&mut self, home: ZoneId, cx: &mut Context) -> Option<Run> {
        let run = self.ready.get(&home).copied();
        let has_room = self.asking + self.started.len() < MAX_WAKES;
        if run.is_none() && has_room && !self.lookups.contains_key(&home) {
            self.lookups.insert(home, Lookup::Asking);
            self.asking += 1;
            cx.ask_store(StoreCall::WakeInstance(home), Request::WakeInstance(home));
        }
        run
    }

    pub(super) fn handle_answer(
        &mut self,
        home: ZoneId,
        answer: &Answer,
        instances: &KnownInstances,
        now_us: u64,
    ) {
        let Some(lookup @ Lookup::Asking) = self.lookups.get_mut(&home) else { return };
        self.asking -= 1;
        *lookup = match *answer {
            Ok(Response::Woken(Wake::Open(run))) => {
                if !instances.is_open(run) {
                    self.started.entry(run).or_insert(now_us);
                }
                Lookup::Answered(Run::Open(run))
            }
            Ok(Response::Woken(Wake::Gone)) => Lookup::Answered(Run::Gone),
            _ => Lookup::Paused(now_us + RETRY_US),
        };
    }

    /// A run is not used before the node's list has it. That list lacks the run before, so the letters
    /// which that one never took have been taken back, and go first.
    pub(super) fn use_answers(&mut self, instances: &KnownInstances, now_us: u64) {
        self.ready.clear();
        self.started.retain(|_, found_us| now_us - *found_us < SECOND);
        self.lookups.retain(|home, lookup| match *lookup {
            Lookup::Asking => true,
            Lookup::Paused(until_us) => now_us < until_us,
            Lookup::Answered(Run::Open(run)) if !instances.is_open(run) => !instances.is_gone(run),
            Lookup::Answered(run) => {
                self.ready.insert(*home, run);
                false
            }
        });
    }

    pub fn len(&self) -> usize {
        self.lookups.len() + self.ready.len() + self.started.len()
    }
}

#[cfg(test)]
mod tests {
    use zoneweave::internal::ZoneIdExt;

    use super::*;
    use crate::zone::tests::{Bench, WEST};

    #[test]
    fn a_zone_wakes_only_so_many_instances_in_a_second() {
        let (mut bench, mut wakes) = (Bench::new(WEST), InstanceWakes::default());
        let (instances, mut last) = (KnownInstances::default(), 0);
        let mut wake_all = |bench: &mut Bench| {
            wakes.use_answers(&instances, bench.cx.now_us());
            for _ in 0..100 {
                last += 1;
                assert_eq!(wakes.find(ZoneId::of_instance(last), &mut bench.cx), None);
            }
            let requests = bench.requests();
            for request in &requests {
                let Request::WakeInstance(home) = *request else { panic!("{request:?}") };
                let answer = Ok(Response::Woken(Wake::Open(ZoneId(home.0 + 1000))));
                wakes.handle_answer(home, &answer, &instances, bench.cx.now_us());
            }
            requests.len()
        };
        assert_eq!([wake_all(&mut bench), wake_all(&mut bench)], [MAX_WAKES, 0]);
        bench.cx.advance_to(bench.cx.now_us() + SECOND);
        assert_eq!(wake_all(&mut bench), MAX_WAKES);
    }
}
