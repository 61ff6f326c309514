//! Times the steps of handoffs that wait for the store or for another zone.

use zoneweave::{Game, ZoneId};

use super::ZoneMachine;
use crate::{Journey, Leg, Step};

/// What ends a step.
#[derive(Clone, Copy)]
pub enum Until {
    /// The store confirms this commit.
    Stored(u64),
    /// That zone acknowledges the mail of this number.
    Acknowledged(ZoneId, u64),
}

impl<G: Game> ZoneMachine<G> {
    pub(super) fn time(&mut self, journey: Journey, step: Step, until: Until) {
        self.underway.push((Leg::begin(journey, step, self.zone, self.now_us), until));
    }

    pub(super) fn end_legs(&mut self) {
        let ended = self.underway.extract_if(.., |(_, until)| match *until {
            Until::Stored(commit) => commit <= self.journal.confirmed(),
            Until::Acknowledged(zone, number) => self.post.is_acknowledged(zone, number),
        });
        ended.for_each(|(leg, _)| self.counts.end(leg, self.now_us));
    }
}
