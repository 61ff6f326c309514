//! The render clock: decides the interpolation delay, so that other entities are drawn just late
//! enough for their snapshots nearly always to have arrived.
//!
//! Times here are in ticks.

use zoneweave::Tick;
use zoneweave_engine::SubTick;

use crate::smoothing::Average;

/// One tick to interpolate towards, and one by which ghosts are late.
const MIN_DELAY: f64 = 2.0;
const MAX_DELAY_MS: f64 = 300.0;
/// Without snapshots, other entities are extrapolated for this long and then stand still.
const MAX_EXTRAPOLATED_MS: f64 = 250.0;
/// The quickest snapshot is remembered for one or two windows of this many snapshots.
const WINDOW: u32 = 30;

pub struct RenderClock {
    ticks_per_ms: f64,
    /// A snapshot's tick minus the local time of its arrival: the highest in this window and in the
    /// last.
    quickest: [f64; 2],
    samples: u32,
    lateness: Average,
    loss: Average,
    offset: f64,
    sub_tick: SubTick,
}

impl RenderClock {
    pub fn new(tick_rate_hz: u32, now: f64, tick: Tick) -> RenderClock {
        let behind = tick.0 as f64 - now;
        RenderClock {
            ticks_per_ms: f64::from(tick_rate_hz) / 1000.0,
            quickest: [behind; 2],
            samples: 0,
            lateness: Average::new(0.25, 4.0, 60.0),
            loss: Average::new(0.0, 10.0, 150.0),
            offset: behind - MIN_DELAY - 0.5,
            sub_tick: SubTick(0),
        }
    }

    /// What to add to the local time to get the tick of a snapshot that is not held up.
    pub fn behind(&self) -> f64 {
        self.quickest[0].max(self.quickest[1])
    }

    pub fn delay(&self) -> f64 {
        self.behind() - self.offset
    }

    pub fn sub_tick(&self) -> SubTick {
        self.sub_tick
    }

    /// The share of snapshot datagrams that are lost.
    pub fn loss(&self) -> f64 {
        self.loss.mean
    }

    /// Counts one datagram that arrived, after `skipped` that did not.
    pub fn count_losses(&mut self, skipped: u32) {
        self.loss.add_share(skipped, skipped + 1);
    }

    pub fn handle_snapshot(&mut self, now: f64, tick: Tick) {
        let behind = tick.0 as f64 - now;
        self.samples += 1;
        if self.samples.is_multiple_of(WINDOW) {
            self.quickest = [behind, self.quickest[0]];
        }
        self.quickest[0] = self.quickest[0].max(behind);
        self.lateness.add((self.behind() - behind).min(4.0));
    }

    /// Moves on to `now`, never backwards, given the newest snapshot's tick.
    pub fn steer(&mut self, now: f64, elapsed: f64, newest: Tick) {
        let spare =
            self.lateness.mean + 2.0 * self.lateness.deviation + (self.loss.mean * 6.0).min(2.0);
        let delay = MIN_DELAY + spare.min(MAX_DELAY_MS * self.ticks_per_ms);
        let error = self.behind() - delay - self.offset;
        self.offset +=
            if error.abs() > 8.0 { error } else { error.clamp(-0.05 * elapsed, 0.05 * elapsed) };
        let limit = newest.0 as f64 + MAX_EXTRAPOLATED_MS * self.ticks_per_ms;
        let sub_tick = ((now + self.offset).min(limit) * SubTick::TICK as f64) as u64;
        self.sub_tick = self.sub_tick.max(SubTick(sub_tick));
    }
}
