//! Puts one client's inputs in order, and keeps each until a zone has consumed its tick.

use std::collections::VecDeque;

use zoneweave::Tick;
use zoneweave_proto::Input;
use zoneweave_wire::{WireInput, expand_tick};

/// Past this many inputs the oldest is dropped, as no zone would still run its tick.
const MAX_KEPT: usize = 256;

#[derive(Default)]
pub struct InputSequencer {
    kept: VecDeque<Input>,
    highest: Option<Tick>,
    /// Counts the inputs that arrived only as repeats in a later packet. The client estimates its
    /// packet loss from this.
    recovered: u32,
}

impl InputSequencer {
    pub fn recovered(&self) -> u32 {
        self.recovered
    }

    /// Returns the inputs that are new, or `None` if they are more than `window` ticks from `now`.
    ///
    /// Each packet repeats all unacknowledged inputs, so a later packet never fills a gap that an
    /// earlier one left. There is therefore no reason to hold inputs back.
    pub fn accept(
        &mut self,
        now: Tick,
        window: u64,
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

#[cfg(test)]
mod tests {
    use super::*;

    /// The ticks that are new in a packet of `count` inputs, at tick 100 with a window of 60.
    fn accept(inputs: &mut InputSequencer, last_tick: u16, count: usize) -> Option<Vec<u64>> {
        let new = inputs.accept(Tick(100), 60, last_tick, vec![WireInput::default(); count])?;
        Some(new.iter().map(|input| input.tick).collect())
    }

    #[test]
    fn each_input_is_passed_on_once_and_kept_until_it_is_consumed() {
        let mut inputs = InputSequencer::default();
        assert_eq!(accept(&mut inputs, 101, 2), Some(vec![100, 101]));
        assert_eq!(accept(&mut inputs, 103, 4), Some(vec![102, 103]));
        assert_eq!(accept(&mut inputs, 102, 3), Some(vec![]));
        assert_eq!(accept(&mut inputs, 161, 1), None);
        inputs.consume_through(102);
        assert_eq!((inputs.unconsumed().len(), inputs.recovered()), (1, 1));
    }
}
