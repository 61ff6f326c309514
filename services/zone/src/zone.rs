//! The zone actor: drives one zone machine.
//!
//! Only traffic goes through the mailbox, because only traffic may be dropped. Ticks, store answers
//! and the request to stop each have a path of their own.
//!
//! When a tick falls due, the actor first handles the messages that are already in the mailbox, and
//! no later ones. So ticks and messages cannot starve each other.

use std::collections::BTreeMap;
use std::ops::ControlFlow;
use std::sync::atomic::Ordering::Relaxed;
use std::sync::atomic::{AtomicBool, AtomicU32};
use std::sync::{Arc, Mutex, MutexGuard, Once, OnceLock, PoisonError};
use std::time::{Duration, Instant};

use futures::FutureExt;
use kameo::actor::{Actor, ActorRef, WeakActorRef};
use kameo::error::{ActorStopReason, PanicError};
use kameo::mailbox::{MailboxReceiver, Signal};
use kameo::message::{Context, Message};
use tokio::sync::{Notify, oneshot};
use tokio::task::block_in_place;
use zoneweave::{Game, ZoneId};
use zoneweave_cluster::{
    AdminRequestId, Clock, Count, Ending, GatewayId, HangDetector, Lag, PAST_REACH, Start,
    ZoneMachine, ZoneMaps, ZoneOutput, ZoneStoreCall,
};
use zoneweave_engine::{EntityExt, HookMonitor};
use zoneweave_proto::{AdminRequest, Down, Outcome, Peer, PlayerPosition, PlayerQuery, Up};
use zoneweave_shell::{Alarm, StoreCalls, now_ns, now_us};

use crate::Shared;
use crate::calls::OutsideCalls;

/// The capacity of a zone's mailbox, in batches. Any more are dropped and counted.
pub const MAILBOX_BATCHES: usize = 2048;
/// The longest that a zone sleeps before it reads the world's clock again, which may have jumped.
const MAX_SLEEP_US: u64 = 200_000;
/// The same for a dormant zone. It must stay well below the silence that counts as a hang.
const MAX_DORMANT_SLEEP_US: u64 = 2_000_000;
/// A zone with this many entities may hold its thread for a long time, in a tick or while it builds
/// a commit.
const LARGE_ENTITIES: usize = 10_000;
/// A zone logs at most one undone hook in this interval.
const UNDONE_LOG_US: u64 = 60_000_000;

/// One zone's part of a batch.
pub enum Traffic {
    Ups(GatewayId, Vec<Up>),
    Peers(Vec<Peer>),
    /// If the sender is dropped with no outcome, the console retries the request.
    AdminRequest(AdminRequest, oneshot::Sender<Outcome>),
    PlayerQuery(Arc<PlayerQuery>, oneshot::Sender<Vec<PlayerPosition>>),
}

impl Traffic {
    pub fn messages(&self) -> u64 {
        match self {
            Traffic::Ups(_, ups) => ups.len() as u64,
            Traffic::Peers(peers) => peers.len() as u64,
            Traffic::AdminRequest(..) | Traffic::PlayerQuery(..) => 1,
        }
    }
}

/// The state that a zone actor shares with the node actor, outside their mailboxes.
#[derive(Default)]
pub struct ZoneHandle {
    pub stop: Notify,
    /// Why the zone ended. The zone actor sets it before it stops, and the node reads it in
    /// `on_link_died`.
    pub ending: OnceLock<Ending>,
    /// The zone actor sets it when its machine needs a newer build, and the node's timer takes it.
    pub outdated: AtomicBool,
    stats: Mutex<ZoneStats>,
    /// How many hang checks in a row the zone has been silent for. The node adds one at each check,
    /// and the zone resets it on each turn of its loop, whether or not it ticks.
    silent_checks: AtomicU32,
    /// Whether the game's `load` is running for an instance.
    loading: AtomicBool,
    /// Shows which hook is running. It is set once the zone has loaded.
    hook_monitor: OnceLock<HookMonitor>,
    detector: Mutex<HangDetector>,
}

impl ZoneHandle {
    pub fn new(start: &Start) -> ZoneHandle {
        let stats = ZoneStats { entities: start.snapshot.records.len(), ..ZoneStats::default() };
        ZoneHandle { stats: Mutex::new(stats), ..ZoneHandle::default() }
    }

    /// Runs one hang check, and returns the detector with the number of silent checks before this
    /// one.
    pub fn check(&self) -> HangDetector {
        let ZoneStats { entities, started, .. } = *self.stats();
        let mut detector = self.detector.lock().unwrap_or_else(PoisonError::into_inner);
        let (checks, loading) =
            (self.silent_checks.fetch_add(1, Relaxed), self.loading.load(Relaxed));
        *detector = HangDetector { checks, entities, starting: !started, loading, ..*detector };
        detector.observe(self.hook_monitor.get().and_then(HookMonitor::read));
        *detector
    }

    /// Starts the count of silent checks anew. The lock keeps a check from pairing the old count with the
    /// new limit.
    fn set_loading(&self, loading: bool) {
        let _no_check = self.detector.lock().unwrap_or_else(PoisonError::into_inner);
        self.loading.store(loading, Relaxed);
        self.silent_checks.store(0, Relaxed);
    }

    pub fn stats(&self) -> MutexGuard<'_, ZoneStats> {
        self.stats.lock().unwrap_or_else(PoisonError::into_inner)
    }
}

/// A zone's figures as of its last tick.
#[derive(Default)]
pub struct ZoneStats {
    /// Whether the zone has finished its first tick.
    pub started: bool,
    pub entities: usize,
    pub players: usize,
    pub undelivered: usize,
    pub commit_age_us: u64,
    pub ledger_age_us: u64,
    pub lag: Option<Lag>,
    pub is_dormant: bool,
    pub work: Work,
}

/// The work that a zone has done since the node's last load report.
#[derive(Default)]
pub struct Work {
    pub ticks: u32,
    pub busy: Duration,
    /// The part of `busy` that was in the game's hooks.
    pub game: Duration,
    /// The most batches that had to be handled before one tick.
    pub mailbox_depth: usize,
    /// Whether the zone has been dormant for any of the time.
    pub was_dormant: bool,
}

impl Work {
    /// The mean time of a tick, over a time in which `due_ticks` fell due. Those that a dormant zone
    /// left out count as taking none. `None` if the zone has been too slow to finish any.
    pub fn mean_tick(&self, due_ticks: u32) -> Option<Duration> {
        self.busy.checked_div(if self.was_dormant { self.ticks.max(due_ticks) } else { self.ticks })
    }
}

pub(crate) struct ZoneActor<G: Game> {
    zone: ZoneId,
    machine: ZoneMachine<G>,
    shared: Arc<Shared<G>>,
    handle: Arc<ZoneHandle>,
    store: StoreCalls<ZoneStoreCall>,
    calls: OutsideCalls<G>,
    /// A copy of the router's clock, refreshed at each tick, so that handling a message takes no
    /// lock.
    clock: Clock,
    alarm: Alarm,
    /// While a tick is due, how many queued messages are still to be handled before it.
    messages_before_tick: Option<usize>,
    max_mailbox_depth: usize,
    /// Whether the zone is starting or large, and so may hold its thread for a long time.
    heavy: bool,
    downs: BTreeMap<GatewayId, Vec<Down>>,
    /// Where to send the outcome of each admin request that the machine has not answered yet.
    callers: BTreeMap<AdminRequestId, oneshot::Sender<Outcome>>,
    last_admin_request: AdminRequestId,
    undone_log_us: u64,
}

impl<G: Game> Actor for ZoneActor<G> {
    type Args = (Arc<Shared<G>>, Arc<ZoneHandle>, Start);
    type Error = Ending;

    async fn on_start(args: Self::Args, _: ActorRef<Self>) -> Result<Self, Ending> {
        let (shared, handle, start) = args;
        let (zone, epoch) = (start.zone, start.epoch.0);
        let ((game, spec), tuning) = (shared.map.in_use(), shared.tuning.clone());
        handle.set_loading(true);
        let maps = block_in_place(|| ZoneMaps::load(game, &shared.content, &spec, &start));
        handle.set_loading(false);
        if let Some(why) = maps.error() {
            tracing::error!(%zone, "instance cannot load its map: {why}");
        }
        let clock = shared.router.clock();
        let load = || ZoneMachine::load(maps, &spec, tuning, start, clock.world_us(now_us()));
        let mut machine =
            block_in_place(load).map_err(|ending| handle.ending.get_or_init(|| ending).clone())?;
        machine.set_stopwatch(now_ns);
        machine.keep_telemetry();
        handle.hook_monitor.get_or_init(|| machine.world().public_world().hook_monitor().clone());
        match zone.instance() {
            Some(_) => tracing::debug!(%zone, epoch, "instance started"),
            None if shared.router.is_on_demand(zone) => {
                tracing::debug!(%zone, epoch, "zone loaded")
            }
            None => tracing::info!(%zone, epoch, "zone started"),
        }
        let (store, alarm) = (StoreCalls::new(shared.store.clone()), Alarm::default());
        let (downs, calls) = (BTreeMap::new(), OutsideCalls::new(shared.map.in_use().0));
        Ok(ZoneActor {
            zone,
            machine,
            shared,
            handle,
            store,
            calls,
            clock,
            alarm,
            messages_before_tick: None,
            max_mailbox_depth: 0,
            heavy: true,
            downs,
            callers: BTreeMap::new(),
            last_admin_request: 0,
            undone_log_us: 0,
        })
    }

    async fn next(
        &mut self,
        _: WeakActorRef<Self>,
        mailbox: &mut MailboxReceiver<Self>,
    ) -> Result<Option<Signal<Self>>, Ending> {
        loop {
            self.handle.silent_checks.store(0, Relaxed);
            self.dispatch();
            if self.handle.ending.get().is_some() {
                return Ok(None);
            }
            let local_us = now_us();
            let wait_us = self.machine.next_due_us().saturating_sub(self.clock.world_us(local_us));
            if wait_us == 0 || self.messages_before_tick.is_some() {
                if let Some(remaining) =
                    self.messages_before_tick.unwrap_or_else(|| mailbox.len()).checked_sub(1)
                {
                    (self.messages_before_tick, self.max_mailbox_depth) =
                        (Some(remaining), self.max_mailbox_depth.max(remaining + 1));
                    return Ok(mailbox.recv().await);
                }
                self.messages_before_tick = None;
                self.work(Self::tick);
                self.dispatch();
                // Yield, or a zone that is always late would never let other tasks run on its
                // thread.
                tokio::task::yield_now().await;
                if self.handle.stop.notified().now_or_never().is_some() {
                    self.work(Self::stop);
                }
                continue;
            }
            let longest_us =
                if self.machine.is_dormant() { MAX_DORMANT_SLEEP_US } else { MAX_SLEEP_US };
            tokio::select! {
                biased;
                () = self.handle.stop.notified() => self.work(Self::stop),
                Some((call, answer)) = self.store.answer() => {
                    self.work(|zone| zone.machine.handle_store(zone.world_us(), call, answer));
                }
                signal = mailbox.recv() => return Ok(signal),
                () = self.alarm.until(local_us + wait_us.min(longest_us)) => {
                    self.clock = self.shared.router.clock();
                }
            }
        }
    }

    async fn on_panic(
        &mut self,
        _: WeakActorRef<Self>,
        panic: PanicError,
    ) -> Result<ControlFlow<ActorStopReason>, Ending> {
        self.handle.ending.get_or_init(|| Ending::Panicked(self.machine.culprit()));
        let fatal: Vec<_> = self.machine.fatal_admin_requests().collect();
        fatal.into_iter().for_each(|(id, outcome)| self.answer(id, outcome));
        Ok(ControlFlow::Break(ActorStopReason::Panicked(panic)))
    }

    async fn on_stop(&mut self, _: WeakActorRef<Self>, _: ActorStopReason) -> Result<(), Ending> {
        self.record_counts();
        Ok(())
    }
}

impl<G: Game> Message<Traffic> for ZoneActor<G> {
    type Reply = ();

    async fn handle(&mut self, traffic: Traffic, _: &mut Context<Self, ()>) {
        let (now_us, machine) = (self.world_us(), &mut self.machine);
        match traffic {
            Traffic::Ups(from, ups) => {
                ups.into_iter().for_each(|up| machine.handle_up(now_us, from, up))
            }
            Traffic::Peers(peers) => {
                peers.into_iter().for_each(|peer| machine.handle_peer(now_us, peer))
            }
            Traffic::AdminRequest(request, caller) => {
                self.last_admin_request += 1;
                self.callers.insert(self.last_admin_request, caller);
                machine.handle_admin_request(now_us, self.last_admin_request, request);
            }
            Traffic::PlayerQuery(request, caller) => {
                drop(caller.send(machine.query_players(&request)))
            }
        }
    }
}

impl<G: Game> ZoneActor<G> {
    fn world_us(&self) -> u64 {
        self.clock.world_us(now_us())
    }

    /// Runs `work`. A heavy zone uses `block_in_place`, which first moves this thread's other tasks
    /// to another thread.
    fn work(&mut self, work: impl FnOnce(&mut Self)) {
        if self.heavy { block_in_place(|| work(self)) } else { work(self) }
    }

    fn stop(&mut self) {
        self.machine.stop(self.world_us());
    }

    fn tick(&mut self) {
        while let Some((call, answer)) = self.store.try_answer() {
            self.machine.handle_store(self.world_us(), call, answer);
            self.dispatch();
        }
        while let Some((id, answer)) = self.calls.try_answer() {
            self.machine.handle_answer(self.world_us(), id, answer);
        }
        self.machine.handle_open_instances(&self.shared.router.open_instances());
        self.machine.handle_clock(self.clock);
        let began = Instant::now();
        if self.machine.handle_time(self.world_us()) {
            let took = began.elapsed();
            self.shared.metrics.tick(took);
            self.machine.handle_tick_end(self.world_us());
            let ZoneStats {
                started,
                entities,
                players,
                undelivered,
                commit_age_us,
                ledger_age_us,
                lag,
                is_dormant,
                work,
            } = &mut *self.handle.stats();
            *lag = Some(self.machine.lag());
            *is_dormant = self.machine.is_dormant();
            work.was_dormant |= *is_dormant;
            *entities = self.machine.world().entities().len();
            self.heavy = *entities >= LARGE_ENTITIES;
            (*players, *undelivered) = (self.machine.players(), self.machine.undelivered());
            *commit_age_us = self.machine.commit_age_us();
            *ledger_age_us = self.machine.ledger_age_us();
            let game = Duration::from_nanos(self.machine.take_game_ns());
            // Leave the first tick out of the load. It takes in the whole zone and is unusually
            // slow, so counting it would make balancing move zones away.
            if std::mem::replace(started, true) {
                work.ticks += 1;
                work.busy += took;
                work.game += game;
            }
            work.mailbox_depth =
                work.mailbox_depth.max(std::mem::take(&mut self.max_mailbox_depth));
        }
        self.record_counts();
        self.clock = self.shared.router.clock();
    }

    fn answer(&mut self, id: AdminRequestId, outcome: Outcome) {
        if let Some(caller) = self.callers.remove(&id) {
            // The console may have stopped waiting.
            let _ = caller.send(outcome);
        }
    }

    fn record_counts(&mut self) {
        let counts = self.machine.take_counts();
        self.shared.control.add_handoffs(counts.get(Count::Handoff));
        if counts.get(Count::PastReach) > 0 {
            static WARNING: Once = Once::new();
            WARNING.call_once(|| tracing::warn!(reach_mm = G::REACH_MM, "{PAST_REACH}"));
        }
        if let Some((entity, why)) = counts.last_undone().filter(|_| now_us() >= self.undone_log_us)
        {
            self.undone_log_us = now_us() + UNDONE_LOG_US;
            let world = self.machine.world();
            let lineage = world.entity(entity).and_then(|entity| entity.lineage());
            let founder = lineage.map(|lineage| tracing::field::display(lineage.founder));
            tracing::warn!(zone = %world.setting().zone, %entity, founder, "a hook was undone: {why}");
        }
        self.shared.game_telemetry.report(self.zone, self.machine.take_telemetry());
        self.shared.metrics.record(&counts);
        self.shared.traces.record(&counts, self.world_us());
    }

    /// Carries out the machine's outputs.
    fn dispatch(&mut self) {
        let mut peers = Vec::new();
        while let Some(output) = self.machine.poll_output() {
            match output {
                ZoneOutput::Down(gateway, down) => {
                    self.downs.entry(gateway).or_default().push(down)
                }
                ZoneOutput::Peer(peer) => peers.push(peer),
                ZoneOutput::Store(call, request) => self.store.ask(call, request),
                ZoneOutput::Outcome(id, outcome) => self.answer(id, outcome),
                ZoneOutput::Outdated => self.handle.outdated.store(true, Relaxed),
                ZoneOutput::Want(zone) => self.shared.wants.add(zone),
                ZoneOutput::Ended(ending) => drop(self.handle.ending.set(ending)),
            }
        }
        while let Some((id, call, request)) = self.machine.poll_call() {
            self.calls.start(id, call, request);
        }
        while let Some((gateway, downs)) = self.downs.pop_first() {
            self.shared.router.send_downs(gateway, downs);
        }
        if !peers.is_empty() {
            self.shared.router.send_peers(peers);
        }
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn the_ticks_that_a_dormant_zone_leaves_out_lower_its_load_and_those_of_a_slow_zone_do_not() {
        let mean_us = |ticks, was_dormant| {
            let busy = Duration::from_micros(600) * ticks;
            let work = Work { ticks, busy, was_dormant, ..Work::default() };
            work.mean_tick(30).map(|mean| mean.as_micros())
        };
        assert_eq!([0, 1, 40].map(|ticks| mean_us(ticks, true)), [0, 20, 600].map(Some));
        assert_eq!([0, 1].map(|ticks| mean_us(ticks, false)), [None, Some(600)]);
    }

    #[test]
    fn the_checks_during_a_load_do_not_count_against_the_first_tick() {
        let handle = ZoneHandle::default();
        handle.set_loading(true);
        let during =
            std::iter::repeat_with(|| handle.check()).find(|seen| seen.checks == 200).unwrap();
        assert!(during.loading);
        handle.set_loading(false);
        let after = handle.check();
        assert_eq!((after.checks, after.loading, after.starting), (0, false, true));
    }
}
