//! Clock synchronisation: steers the input clock and the render clock by the snapshots that arrive.

use std::time::Duration;

use zoneweave::{Tick, Vec3, WorldInfo, ZoneId};
use zoneweave_engine::SubTick;
use zoneweave_wire::Header;

use crate::input_clock::InputClock;
use crate::input_sender::InputSender;
use crate::render_clock::RenderClock;
use crate::{MS, SECOND, Stats};

/// The most that the welcome's round trip is believed: it includes the login's work in the store.
const MAX_FIRST_ROUND_TRIP_US: u64 = 400 * MS;
/// For how long after a gap snapshots count towards [`Stats::resume_bytes`].
const RESUME_US: u64 = 500 * MS;
/// Losing this many datagrams in a row is an outage, and says nothing of the usual loss rate.
const OUTAGE_DATAGRAMS: u16 = 16;

/// A local time or a duration, in ticks.
pub fn in_ticks(world: &WorldInfo, time_us: u64) -> f64 {
    time_us as f64 * f64::from(world.tick_rate_hz()) / 1e6
}

/// A datagram that was applied, in any sync mode.
pub struct Arrival {
    pub header: Header,
    pub zone: ZoneId,
    /// How many datagrams just before it have not come.
    pub skipped: u16,
}

/// The newest snapshot.
#[derive(Clone, Copy)]
pub struct Newest {
    pub tick: Tick,
    pub zone: ZoneId,
    pub arrived_us: u64,
    /// The player's position, as of the last snapshot that had it.
    pub pos: Vec3,
}

/// What the first datagram of a new tick has shown.
pub struct NewTick {
    /// Snapshots flow again after a gap that was short enough to go on from.
    pub resumed: bool,
    /// It comes from another zone than the last.
    pub handoff: bool,
}

pub struct Clocks {
    world: WorldInfo,
    input: InputClock,
    render: RenderClock,
    newest: Newest,
    /// A guess at the round trip, in ticks, from which the input clock starts.
    first_round_trip: f64,
    /// When the last gap between snapshots ended.
    resumed_us: Option<u64>,
}

impl Clocks {
    /// Starts from the first datagram that has the player's position. Handle that datagram next.
    pub fn new(
        world: WorldInfo,
        now_us: u64,
        first: &Arrival,
        pos: Vec3,
        round_trip_us: u64,
    ) -> Clocks {
        let (now, rate_hz, tick) =
            (in_ticks(&world, now_us), world.tick_rate_hz(), first.header.tick);
        let first_round_trip = in_ticks(&world, round_trip_us.min(MAX_FIRST_ROUND_TRIP_US));
        Clocks {
            world,
            input: InputClock::new(rate_hz, tick.0 as f64 - now, first_round_trip),
            render: RenderClock::new(rate_hz, now, tick),
            newest: Newest { tick: tick - 1, zone: first.zone, arrived_us: now_us, pos },
            first_round_trip,
            resumed_us: None,
        }
    }

    pub fn newest(&self) -> Newest {
        self.newest
    }

    pub fn set_server_position(&mut self, pos: Vec3) {
        self.newest.pos = pos;
    }

    /// The tick, with its fraction, up to which inputs are due.
    pub fn input_time(&self, now_us: u64) -> f64 {
        self.input.at(in_ticks(&self.world, now_us))
    }

    /// The time at which other entities are interpolated.
    pub fn render_time(&self) -> SubTick {
        self.render.sub_tick()
    }

    /// Whether a gap between snapshots has only just ended.
    pub fn has_just_resumed(&self, now_us: u64) -> bool {
        self.resumed_us.is_some_and(|at_us| now_us - at_us < RESUME_US)
    }

    pub fn handle_new_connection(&mut self) {
        self.input.forget_reports();
    }

    /// Steers both clocks by a datagram, unless its tick is not new. With `resync`, the datagram ends a
    /// gap so long that the world is being replaced.
    pub fn handle_arrival(
        &mut self,
        now_us: u64,
        &Arrival { header, zone, skipped }: &Arrival,
        resync: bool,
        inputs: &mut InputSender,
        stats: &mut Stats,
    ) -> Option<NewTick> {
        let Header { tick, input_ack, .. } = header;
        if tick <= self.newest.tick {
            return None;
        }
        let (now, rate_hz) = (in_ticks(&self.world, now_us), self.world.tick_rate_hz());
        let gap_us = now_us - self.newest.arrived_us;
        let new_tick =
            NewTick { resumed: !resync && gap_us > SECOND, handoff: zone != self.newest.zone };
        self.newest = Newest { tick, zone, arrived_us: now_us, pos: self.newest.pos };
        stats.acks += 1;
        stats.handoffs += u64::from(new_tick.handoff);
        stats.longest_stall = stats.longest_stall.max(Duration::from_micros(gap_us));
        if resync {
            self.resumed_us = Some(now_us);
            stats.resumes_full += 1;
            self.render = RenderClock::new(rate_hz, now, tick);
        } else if new_tick.resumed {
            self.resumed_us = Some(now_us);
            stats.resumes_delta += 1;
        } else if skipped < OUTAGE_DATAGRAMS {
            self.render.count_losses(skipped.into());
        }

        self.render.handle_snapshot(now, tick);
        let sent = inputs.handle_received(input_ack.received);
        if let Some((timing, sent)) = input_ack.timing.zip(sent) {
            self.input.handle_report(now, tick, input_ack.received, sent, timing);
        }
        if self.input.has_lost_sync(self.render.behind()) {
            self.input = InputClock::new(rate_hz, self.render.behind(), self.first_round_trip);
        }
        Some(new_tick)
    }

    /// Moves both clocks on. `newest` is the last tick for which the others' states are known.
    pub fn advance(&mut self, now_us: u64, elapsed_us: u64, newest: Tick) {
        let elapsed = in_ticks(&self.world, elapsed_us);
        self.input.steer(elapsed);
        self.render.steer(in_ticks(&self.world, now_us), elapsed, newest);
    }

    pub fn add_stats(&self, now_us: u64, stats: &mut Stats) {
        let duration = |ticks: f64| {
            Duration::try_from_secs_f64(ticks / in_ticks(&self.world, SECOND)).unwrap_or_default()
        };
        let server_time = self.input.server_at(in_ticks(&self.world, now_us));
        let stall = Duration::from_micros(now_us - self.newest.arrived_us);
        stats.round_trip = duration(self.input.round_trip());
        stats.loss_up = self.input.loss();
        stats.loss_down = self.render.loss();
        stats.own_age = duration(server_time - self.newest.tick.0 as f64);
        stats.interpolation_delay = duration(self.render.delay());
        stats.longest_stall = stats.longest_stall.max(stall);
    }
}
