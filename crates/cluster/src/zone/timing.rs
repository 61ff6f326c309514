//! Times the steps of handoffs that wait for the store or for another zone.

use zoneweave::{Game, ZoneId};

use super::ZoneMachine;
use crate::{Span, SpanKind, TraceKey};

/// What ends a step.
#[derive(Clone, Copy)]
pub enum Until {
    /// The store confirms this commit.
    Stored(u64),
    /// That zone acknowledges the mail of this number.
    Acknowledged(ZoneId, u64),
}

impl<G: Game> ZoneMachine<G> {
    pub(super) fn time(&mut self, trace_key: TraceKey, step: SpanKind, until: Until) {
        self.underway.push((Span::begin(trace_key, step, self.zone, self.now_us), until));
    }

    pub(super) fn end_spans(&mut self) {
        let ended = self.underway.extract_if(.., |(_, until)| match *until {
            Until::Stored(commit) => commit <= self.journal.confirmed(),
            Until::Acknowledged(zone, number) => self.post.is_acknowledged(zone, number),
        });
        ended.for_each(|(span, _)| self.counts.end(span, self.now_us));
    }
}
