//! Times the steps of handoffs that wait for the store or for another zone.

use zoneweave::ZoneId;

use super::channels::MailChannels;
use crate::zone::context::Context;
use crate::zone::persistence::{CommitNumber, Journal};
use crate::{Span, SpanKind, TraceKey};

/// What ends a span.
#[derive(Clone, Copy)]
pub enum Until {
    Stored(CommitNumber),
    /// That zone acknowledges the mail of this number.
    Acknowledged(ZoneId, u64),
}

#[derive(Default)]
pub struct HandoffSpans(Vec<(Span, Until)>);

impl HandoffSpans {
    pub fn len(&self) -> usize {
        self.0.len()
    }

    pub fn begin(&mut self, trace_key: TraceKey, kind: SpanKind, until: Until, cx: &Context) {
        self.0.push((Span::begin(trace_key, kind, cx.zone, cx.now_us()), until));
    }

    pub fn end_finished(&mut self, channels: &MailChannels, journal: &Journal, cx: &mut Context) {
        let finished = self.0.extract_if(.., |(_, until)| match *until {
            Until::Stored(commit) => commit <= journal.confirmed(),
            Until::Acknowledged(zone, number) => channels.is_acknowledged(zone, number),
        });
        for (span, _) in finished {
            cx.counts.end(span, cx.now_us());
        }
    }
}
