//! The zones of the grid that have been asked for something and have not answered. In a world that
//! unloads, those may have to be loaded first.

use std::collections::BTreeMap;

use zoneweave::ZoneId;

use crate::{MS, SECOND};

/// A zone that was lately heard from has this long to answer, before it is taken to have unloaded.
const ANSWER_US: u64 = 100 * MS;
/// What is sent to a zone before it runs is lost. So it is pinged on about every tick at first.
const EAGER_REPEAT_US: u64 = 25 * MS;
const EAGER_US: u64 = SECOND;
const LATER_REPEAT_US: u64 = 250 * MS;
/// A zone that has not been asked again for this long is no longer wanted.
const FORGET_US: u64 = SECOND;

struct Unanswered {
    first_us: u64,
    last_us: u64,
    want_us: u64,
}

#[derive(Default)]
pub struct Wants(BTreeMap<ZoneId, Unanswered>);

impl Wants {
    pub fn note_asked(&mut self, zone: ZoneId, seems_loaded: bool, now_us: u64) {
        let want_us = if seems_loaded { now_us + ANSWER_US } else { now_us };
        let new = Unanswered { first_us: now_us, last_us: now_us, want_us };
        self.0.entry(zone).or_insert(new).last_us = now_us;
    }

    pub fn note_heard(&mut self, zone: ZoneId) {
        self.0.remove(&zone);
    }

    /// The zones to want, and to ping, now.
    pub fn take_due(&mut self, now_us: u64) -> Vec<ZoneId> {
        self.0.retain(|_, asked| now_us - asked.last_us < FORGET_US);
        let mut due = Vec::new();
        for (zone, asked) in self.0.iter_mut().filter(|(_, asked)| asked.want_us <= now_us) {
            let is_eager = now_us - asked.first_us < EAGER_US;
            asked.want_us = now_us + if is_eager { EAGER_REPEAT_US } else { LATER_REPEAT_US };
            due.push(*zone);
        }
        due
    }

    pub fn is_idle(&self) -> bool {
        self.0.is_empty()
    }
}
