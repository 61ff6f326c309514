//! A logged-in client: takes snapshots in, and steers its clocks and its prediction by them.

mod changes;
mod full_sync;
mod inputs;
mod own;

use std::time::Duration;

use zoneweave::codec::BitWriter;
use zoneweave::{Game, Mode, Own, Tick, Vec3, ZoneId};
use zoneweave_engine::SubTick;
use zoneweave_mirror::{Change, ReceiveError};
use zoneweave_wire::{Ack, DELTA_RESUME_MS, Header, Welcome};

use self::full_sync::{FullSync, predictor};
use self::own::OwnState;
use crate::events::Events;
use crate::input_clock::InputClock;
use crate::interpolation::{Incoming, Interpolator, PlaybackLimit};
use crate::maps::Maps;
use crate::prediction::{Outcome, Prediction};
use crate::render_clock::RenderClock;
use crate::view::{Snapshot, View};
use crate::{ClientEvent, MS, SECOND, Stats};

/// The newest snapshot.
#[derive(Clone, Copy)]
pub struct Acked {
    tick: Tick,
    pub zone: ZoneId,
    pub arrived_us: u64,
    /// The player's, as of the last snapshot that had it.
    pub pos: Vec3,
}

/// What exists once the first snapshot has come.
struct Live<G: Game> {
    prediction: Prediction<G>,
    input_clock: InputClock,
    render_clock: RenderClock,
    next_input: Tick,
    acked: Acked,
    /// The newest input that the zone has.
    received: Tick,
    doubled: u8,
}

#[derive(Clone, Copy, PartialEq, Eq)]
enum Resync {
    No,
    /// The view is too old to go on from.
    Wanted,
    /// A new view, which began at this tick and time, is filling up behind the old world.
    Filling(Tick, u64),
}

pub struct InGame<G: Game> {
    pub maps: Maps<G>,
    pub welcome: Welcome,
    pub view: View<G>,
    pub interpolator: Interpolator<G>,
    pub stats: Stats,
    live: Option<Live<G>>,
    /// In rollback and lockstep, it takes the place of the view's mirror.
    pub full_sync: Option<FullSync<G>>,
    /// Such a view that has been given up, perhaps before it could be opened.
    desynced: Option<u8>,
    pub own: OwnState<G>,
    /// Events of the map that is announced, which wait until the player is on it.
    early: Vec<Incoming<G>>,
    /// The tick of the last notice of dropped events.
    last_notice: Tick,
    resync: Resync,
    /// A first guess at the round trip.
    welcome_us: u64,
    resumed_us: Option<u64>,
    sent_us: u64,
    changes: Vec<Change>,
    out: BitWriter,
}

impl<G: Game> InGame<G> {
    pub fn new(game: G, welcome: Welcome, welcome_us: u64) -> Self {
        InGame {
            maps: Maps::new(game, welcome.world),
            welcome,
            view: View::new(),
            interpolator: Interpolator::new(welcome.world, welcome.view_radius_mm),
            stats: Stats::default(),
            live: None,
            full_sync: None,
            desynced: None,
            own: OwnState::new(),
            early: Vec::new(),
            last_notice: Tick(0),
            resync: Resync::No,
            welcome_us: welcome_us.min(400 * MS),
            resumed_us: None,
            sent_us: 0,
            changes: Vec::new(),
            out: BitWriter::default(),
        }
    }

    fn in_ticks(&self, time_us: u64) -> f64 {
        time_us as f64 * f64::from(self.welcome.world.tick_rate_hz()) / 1e6
    }

    /// What it has of its newest view.
    pub fn ack(&self, now_us: u64) -> Option<Ack> {
        let desynced = self.desynced.map(|view| Ack { view, ..Ack::default() });
        self.view.ack(
            now_us,
            desynced.or(self.full_sync.as_ref().map(|full_sync| full_sync.receiver.ack())),
        )
    }

    pub fn me(&self) -> Option<Own<'_, G>> {
        let Outcome { body, predicted, .. } = &self.live.as_ref()?.prediction.latest;
        let (public, private) = self.own.get()?;
        Some(Own::new(self.welcome.player.into(), *body, predicted, public, private))
    }

    pub fn drawn_position(&self, now_us: u64) -> Option<Vec3> {
        let live = self.live.as_ref()?;
        Some(live.prediction.drawn(now_us, live.input_clock.at(self.in_ticks(now_us))))
    }

    pub fn acked(&self) -> Option<Acked> {
        self.live.as_ref().map(|live| live.acked)
    }

    pub fn stats(&self, now_us: u64) -> Stats {
        let stats = Stats {
            visible: self.interpolator.entered,
            flickers: self.interpolator.flickers,
            ..self.stats
        };
        let Some(Live { input_clock, render_clock, prediction, acked, .. }) = &self.live else {
            return stats;
        };
        let duration = |ticks: f64| {
            Duration::try_from_secs_f64(ticks / self.in_ticks(SECOND)).unwrap_or_default()
        };
        Stats {
            round_trip: duration(input_clock.round_trip.mean),
            loss_up: input_clock.loss.mean,
            loss_down: render_clock.loss.mean,
            own_age: duration(input_clock.server_at(self.in_ticks(now_us)) - acked.tick.0 as f64),
            interpolation_delay: duration(render_clock.delay()),
            pending_inputs: prediction.pending(),
            longest_stall: stats
                .longest_stall
                .max(Duration::from_micros(now_us - acked.arrived_us)),
            ..stats
        }
    }

    pub fn handle_new_connection(&mut self) {
        if let Some(live) = &mut self.live {
            live.input_clock.forget_reports();
            live.received = Tick(0);
        }
    }

    /// Comes first in a poll, so that datagrams which have lain in a buffer are not taken as news.
    pub fn begin_poll(&mut self, now_us: u64) {
        let renewed = self.full_sync.as_ref().is_some_and(|full_sync| full_sync.new);
        if self.acked().is_some_and(|acked| now_us - acked.arrived_us > DELTA_RESUME_MS * MS) {
            (self.view.abandoned, self.resync) = (self.view.abandoned || !renewed, Resync::Wanted);
        }
    }

    pub fn handle_datagram(&mut self, now_us: u64, bytes: &[u8], events: &mut Events<G>) {
        if bytes.first() == Some(&zoneweave_wire::full_sync::KIND) {
            return self.handle_full_sync_datagram(now_us, bytes, events);
        }
        let expected = self.maps.announced().instance();
        if self.maps.is_moving() && self.view.awaits_reliables(bytes) {
            return;
        }
        match self.view.handle_datagram(now_us, (bytes, expected), &mut self.changes) {
            Ok(snapshot) => {
                if snapshot.opened {
                    (self.full_sync, self.desynced) = (None, None);
                    self.change_map(events);
                }
                self.follow_own_state(now_us, &snapshot, events);
                self.follow_others(now_us, &snapshot, events);
                if self.resumed_us.is_some_and(|at_us| now_us - at_us < 500 * MS) {
                    self.stats.resume_bytes += bytes.len() as u64;
                }
            }
            Err(ReceiveError::Stale) => {}
            Err(ReceiveError::Desync | ReceiveError::Decode(_)) => self.stats.hash_mismatches += 1,
        }
    }

    /// Makes the change of map that was announced, if there is one. The last map's events play first.
    fn change_map(&mut self, events: &mut Events<G>) {
        if !self.maps.is_moving() {
            return;
        }
        // A player may have passed through a third map.
        let since = self.maps.arrived;
        self.early
            .extract_if(.., |event| event.id.tick < since)
            .for_each(|e| self.interpolator.queue(e));
        self.interpolator.play_out(events);
        if self.maps.here.has_avatar() && self.maps.announced().mode() == Mode::State {
            self.own.private.set(None);
        }
        self.maps.arrive(events);
        self.interpolator.set_steady(self.maps.here.mode() != Mode::Rollback);
        self.early.drain(..).for_each(|event| self.interpolator.queue(event));
    }

    fn queue_event(&mut self, event: Incoming<G>) {
        if self.maps.is_moving() && event.id.tick >= self.maps.arrived {
            self.early.push(event);
        } else {
            self.interpolator.queue(event);
        }
    }

    fn follow_own_state(&mut self, now_us: u64, snapshot: &Snapshot, events: &mut Events<G>) {
        let (header, Some(mirror)) = (&snapshot.header, &self.view.mirror) else { return };
        let motion =
            mirror.motion().filter(|_| snapshot.applied.own_known).map(|history| history.latest());
        let tick = header.tick;
        let truth = motion.map(|own| Outcome {
            tick,
            body: own.body_at(tick),
            predicted: own.state.clone(),
        });
        if self.follow_header(
            now_us,
            (header, mirror.zone(), snapshot.skipped),
            truth.as_ref(),
            events,
        ) && let Some(truth) = truth
        {
            self.reconcile(now_us, truth, header.input_ack.applied);
        }
    }

    /// Steers the clocks by a datagram, and says whether it is of a new tick.
    fn follow_header(
        &mut self,
        now_us: u64,
        (header, zone, skipped): (&Header, ZoneId, u16),
        truth: Option<&Outcome<G::Predicted>>,
        events: &mut Events<G>,
    ) -> bool {
        let (now, rate_hz) = (self.in_ticks(now_us), self.welcome.world.tick_rate_hz());
        let (tick, input_ack, guess) =
            (header.tick, header.input_ack, self.in_ticks(self.welcome_us));
        self.own.has_motion |= truth.is_some();
        if self.live.is_none()
            && let Some(truth) = truth
        {
            self.live = Some(Live {
                prediction: Prediction::new(truth.clone()),
                input_clock: InputClock::new(rate_hz, tick.0 as f64 - now, guess),
                render_clock: RenderClock::new(rate_hz, now, tick),
                next_input: Tick(0),
                acked: Acked { tick: tick - 1, zone, arrived_us: now_us, pos: truth.body.pos },
                received: Tick(0),
                doubled: 0,
            });
        }
        let Some(live) = self.live.as_mut().filter(|live| tick > live.acked.tick) else {
            return false;
        };
        let Acked { zone: last_zone, arrived_us: acked_us, pos, .. } = live.acked;
        live.acked = Acked { tick, zone, arrived_us: now_us, pos };
        self.stats.acks += 1;
        self.stats.longest_stall =
            self.stats.longest_stall.max(Duration::from_micros(now_us - acked_us));
        if self.resync == Resync::Wanted {
            (self.resync, self.resumed_us) = (Resync::Filling(tick, now_us), Some(now_us));
            self.stats.resumes_full += 1;
            live.render_clock = RenderClock::new(rate_hz, now, tick);
        } else if now_us - acked_us > SECOND {
            self.resumed_us = Some(now_us);
            self.stats.resumes_delta += 1;
            events.push(ClientEvent::Resumed);
        } else if skipped < 16 {
            live.render_clock.loss.add_share(skipped.into(), u32::from(skipped) + 1);
        }
        if last_zone != zone {
            self.stats.handoffs += 1;
            events.push(ClientEvent::Handoff(zone));
        }

        live.render_clock.handle_snapshot(now, tick);
        live.received = input_ack.received;
        if let Some((timing, sent)) = input_ack.timing.zip(live.prediction.sent(input_ack.received))
        {
            live.input_clock.handle_report(now, tick, (input_ack.received, sent), timing);
        }
        if live.input_clock.has_lost_sync(live.render_clock.behind()) {
            live.input_clock = InputClock::new(rate_hz, live.render_clock.behind(), guess);
        }
        true
    }

    fn reconcile(&mut self, now_us: u64, truth: Outcome<G::Predicted>, applied: u32) {
        let now = self.in_ticks(now_us);
        let Some(live) = &mut self.live else { return };
        let predictor =
            &mut predictor(&self.maps.here, &mut self.full_sync, self.welcome.player.into());
        live.acked.pos = truth.body.pos;
        let time = (now_us, live.input_clock.at(now));
        live.prediction.reconcile(predictor, (truth, applied), time, &mut self.stats);
    }

    /// Moves both clocks on, and tells the game what has come due.
    pub fn handle_time(&mut self, (now_us, elapsed_us): (u64, u64), events: &mut Events<G>) {
        let (now, elapsed) = (self.in_ticks(now_us), self.in_ticks(elapsed_us));
        if !self.maps.is_moving() {
            self.early.drain(..).for_each(|event| self.interpolator.queue(event));
        }
        let Some(live) = &mut self.live else { return };
        live.input_clock.steer(elapsed);
        let mode = self.maps.here.mode();
        let stepped = self
            .full_sync
            .as_mut()
            .filter(|_| mode != Mode::State)
            .map(|full_sync| full_sync.receiver.world().tick());
        live.render_clock.steer(now, elapsed, stepped.unwrap_or(self.view.tick()));
        // In rollback the others are drawn as late as the player is: between the last two inputs.
        let present = SubTick(((live.input_clock.at(now) - 1.0) * SubTick::TICK as f64) as u64);
        if self.resync == Resync::No {
            self.interpolator.set_time(
                now_us,
                if mode == Mode::Rollback { present } else { live.render_clock.sub_tick() },
            );
            self.interpolator.play(
                &PlaybackLimit { barrier: self.view.barrier(), center: live.acked.pos },
                events,
            );
        }
    }
}
