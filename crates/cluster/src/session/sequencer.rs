//! Puts one client's inputs in order, and keeps each until a zone has consumed its tick.

use std::collections::VecDeque;

use zoneweave::Tick;
use zoneweave_proto::Input;
use zoneweave_wire::{WireInput, expand_tick};

/// Past this many the oldest is dropped: no zone would still run its tick.
const MAX_KEPT: usize = 256;

#[derive(Default)]
pub struct InputSequencer {
    kept: VecDeque<Input>,
    highest: Option<Tick>,
    /// Counts the inputs that came only as repeats, which tells the client its loss.
    pub recovered: u32,
}

impl InputSequencer {
    /// Returns the inputs that are new, or `None` if they are more than `window` ticks from `now`.
    ///
    /// A packet repeats all that is unacknowledged, so a later one never fills a gap that an earlier
    /// one left, and nothing is gained by waiting.
    pub fn accept(
        &mut self,
        (now, window): (Tick, u64),
        last_tick: u16,
        inputs: Vec<WireInput>,
    ) -> Option<Vec<Input>> {
        let last = expand_tick(last_tick, now);
        if !inputs.is_empty() && last.0.abs_diff(now.0) > window {
            return None;
        }
        let count = self.highest.map_or(u64::MAX, |highest| last.since(highest));
        let newest_first = inputs.into_iter().rev().zip((0..=last.0).rev()).take(count as usize);
        let to_proto = |(input, tick): (WireInput, u64)| Input {
            tick,
            body: input.body,
            lag: input.lag.into(),
        };
        let mut fresh: Vec<_> = newest_first.map(to_proto).collect();
        fresh.reverse();
        if !fresh.is_empty() && self.highest.replace(last).is_some() {
            self.recovered = self.recovered.wrapping_add(fresh.len() as u32 - 1);
        }
        self.kept.extend(fresh.iter().cloned());
        self.kept.drain(..self.kept.len().saturating_sub(MAX_KEPT));
        Some(fresh)
    }

    pub fn consume_through(&mut self, tick: u64) {
        while self.kept.pop_front_if(|input| input.tick <= tick).is_some() {}
    }

    pub fn unconsumed(&self) -> Vec<Input> {
        self.kept.iter().cloned().collect()
    }
}
