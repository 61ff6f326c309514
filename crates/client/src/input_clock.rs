//! The input clock: decides when to make the input for each tick, just early enough for the input
//! and some repeats of it to arrive.
//!
//! Times here are in ticks. The zone reports how early each input came, which gives the lead that
//! would have been exactly enough. That figure does not depend on the lead in use, so steering by
//! it cannot oscillate.

use zoneweave::Tick;
use zoneweave_wire::Timing;

use crate::smoothing::Average;

/// The share of inputs that may be lost together with all their repeats.
const TOLERATED_LOSS: f64 = 0.003;
const MAX_SPARE_TICKS: f64 = 8.0;

/// When an input was first sent.
#[derive(Clone, Copy, Debug, Default)]
pub struct Sent {
    /// The local time.
    pub at: f64,
    /// Counts, with wrapping, the inputs that were first sent in one packet with a later input. The
    /// gateway counts those as recovered from a repeat, though no packet was lost.
    pub batched: u8,
}

pub struct InputClock {
    ticks_per_ms: f64,
    /// The input for tick `k` is made when the local time plus this reaches `k`.
    offset: f64,
    /// The offset at which an input would arrive exactly when due.
    needed: Average,
    frame: Average,
    loss: Average,
    round_trip: Average,
    min_round_trip: f64,
    /// The last report's tick, and its count of inputs that were saved by a repeat.
    reported: Option<(Tick, u8)>,
}

impl InputClock {
    /// `behind` is a snapshot's tick minus the local time at which the snapshot came.
    pub fn new(tick_rate_hz: u32, behind: f64, round_trip: f64) -> InputClock {
        let mut clock = InputClock {
            ticks_per_ms: f64::from(tick_rate_hz) / 1000.0,
            offset: 0.0,
            needed: Average::new(behind + round_trip, 0.0, 24.0),
            frame: Average::new(0.5, 1.0, 30.0),
            loss: Average::new(0.1, 10.0, 150.0),
            round_trip: Average::new(round_trip, 0.0, 16.0),
            min_round_trip: f64::INFINITY,
            reported: None,
        };
        clock.offset = clock.target();
        clock
    }

    pub fn round_trip(&self) -> f64 {
        self.round_trip.mean
    }

    /// The share of input packets that are lost.
    pub fn loss(&self) -> f64 {
        self.loss.mean
    }

    /// The offset at which an input is in time, with margins for jitter and for enough repeats.
    fn target(&self) -> f64 {
        let repeats = TOLERATED_LOSS.ln() / self.loss.mean.clamp(1e-6, 0.9).ln() - 1.0;
        let margin = 10.0 * self.ticks_per_ms + self.frame.mean + 2.5 * self.needed.deviation;
        self.needed.mean + margin + repeats.clamp(1.0, MAX_SPARE_TICKS)
    }

    /// The tick, with its fraction, up to which inputs are due.
    pub fn at(&self, now: f64) -> f64 {
        now + self.offset
    }

    /// The server's own time, taking the way there to be as long as the way back.
    pub fn server_at(&self, now: f64) -> f64 {
        now + self.needed.mean - self.min_round_trip.min(self.round_trip.mean) / 2.0
    }

    /// Whether the offset is implausible beside the snapshots' ticks, as after a step of either
    /// end's clock.
    pub fn has_lost_sync(&self, behind: f64) -> bool {
        !(-1.0..1800.0 * self.ticks_per_ms).contains(&(self.offset - behind))
    }

    /// Runs a little fast or slow towards the target, and jumps only if that is far off.
    pub fn steer(&mut self, elapsed: f64) {
        self.frame.add(elapsed.min(2.0));
        let error = self.target() - self.offset;
        let far = !(-8.0..2.0).contains(&error);
        self.offset += if far { error } else { error.clamp(-0.05 * elapsed, 0.1 * elapsed) };
    }

    /// Forgets the last report, because a new gateway counts recovered inputs from zero.
    pub fn forget_reports(&mut self) {
        self.reported = None;
    }

    /// The snapshot of `tick` says how the input for `input` arrived.
    pub fn handle_report(&mut self, now: f64, tick: Tick, input: Tick, sent: Sent, timing: Timing) {
        let early = f64::from(timing.early_ms) * self.ticks_per_ms;
        let needed = input.0 as f64 - sent.at - early;
        // Outliers are clamped, so that one stall in the network does not throw the lead far out.
        let reach = if self.min_round_trip.is_finite() {
            3.0 + 4.0 * self.needed.deviation
        } else {
            f64::INFINITY
        };
        self.needed.add(needed.clamp(self.needed.mean - reach, self.needed.mean + reach));
        let round_trip = (now + needed - tick.0 as f64).max(0.0);
        self.round_trip.add(round_trip);
        self.min_round_trip = self.min_round_trip.min(round_trip);
        let recovered = timing.recovered.wrapping_sub(sent.batched);
        if let Some((last, before)) = self.reported.replace((input, recovered))
            && let count @ 1..=16 = input.since(last)
        {
            let lost = recovered.wrapping_sub(before).cast_signed().max(0);
            self.loss.add_share(lost as u32, count as u32);
        }
    }
}
