//! The node actor: drives the placement machine, and supervises the zone actors.
//!
//! Each zone actor has a kameo link to this one, which reports when the zone ends. A zone is never
//! restarted from its old arguments: the machine first takes a new lease and loads the last commit.

use std::collections::BTreeMap;
use std::convert::Infallible;
use std::ops::ControlFlow;
use std::sync::atomic::Ordering::Relaxed;
use std::sync::{Arc, Weak};

use kameo::actor::{Actor, ActorId, ActorRef, PreparedActor, WeakActorRef};
use kameo::error::ActorStopReason;
use kameo::mailbox::{self, MailboxReceiver, Signal};
use kameo::message::{Context, Message};
use tokio::sync::oneshot;
use zoneweave::internal::Epoch;
use zoneweave::{Game, ZoneId};
use zoneweave_cluster::{Ending, Node, NodeOutput, NodeStoreCall, Start};
use zoneweave_proto::{AdminRequest, Claim, Offer, Outcome, admin_request};
use zoneweave_shell::{
    Alarm, GaugeKind, Heartbeat, MembershipEnd, StoreCalls, StreamPool, Transport, now_us,
};
use zoneweave_store::Response;

use crate::Shared;
use crate::service::PeerStream;
use crate::threads::ZoneThreads;
use crate::trial::Trials;
use crate::zone::{MAILBOX_BATCHES, ZoneActor, ZoneHandle};

const TIMER_US: u64 = 50_000;
const LOAD_US: u64 = 1_000_000;
/// How often a drain that is still going on logs a warning.
const DRAIN_LOG_US: u64 = 5_000_000;

/// The zones that another node has claimed, and those that it offers to this one.
pub struct ClaimsAndOffers {
    pub claims: Vec<Claim>,
    pub offers: Vec<Offer>,
}

/// The node with this id has answered a probe.
pub struct ProbeAnswered(pub u64);

/// An admin request from the console, and the channel for its outcome.
pub struct ExecuteAdmin(pub AdminRequest, pub oneshot::Sender<Outcome>);

/// Why the actor has stopped.
#[derive(Clone, Copy)]
pub enum End {
    Drained,
    MembershipEnded(MembershipEnd),
}

/// A running zone. Dropping this kills it.
struct RunningZone<G: Game> {
    zone: ZoneId,
    epoch: Epoch,
    actor: ActorRef<ZoneActor<G>>,
    handle: Arc<ZoneHandle>,
    shared: Arc<Shared<G>>,
}

impl<G: Game> Drop for RunningZone<G> {
    fn drop(&mut self) {
        self.shared.router.remove_zone(self.zone);
        self.actor.kill();
    }
}

pub(crate) struct NodeActor<G: Game> {
    node: Node,
    me: ActorRef<Self>,
    shared: Arc<Shared<G>>,
    zones: BTreeMap<ZoneId, RunningZone<G>>,
    /// The handle of every zone actor that still exists. It can have more entries than `zones`: an
    /// actor that is stuck in game code lives on after it is killed.
    handles: Vec<((ZoneId, Epoch), Weak<ZoneHandle>)>,
    threads: ZoneThreads,
    trials: Trials,
    peer_streams: StreamPool<PeerStream>,
    store: StoreCalls<NodeStoreCall>,
    alarm: Alarm,
    timer_us: u64,
    load_us: u64,
    /// When the zones' work was last taken.
    measured_us: u64,
    draining: bool,
    drain_log_us: Option<u64>,
    heartbeat: Heartbeat,
    end: Option<End>,
}

impl<G: Game> Actor for NodeActor<G> {
    type Args = (Arc<Shared<G>>, Node, Transport, ZoneThreads);
    type Error = Infallible;

    async fn on_start(args: Self::Args, me: ActorRef<Self>) -> Result<Self, Infallible> {
        let (shared, node, transport, threads) = args;
        let stream = PeerStream { member: shared.member.clone(), node: me.clone().recipient() };
        Ok(NodeActor {
            node,
            me,
            zones: BTreeMap::new(),
            handles: Vec::new(),
            threads,
            trials: Trials::default(),
            peer_streams: StreamPool::new(stream, transport, shared.metrics.clone()),
            store: StoreCalls::new(shared.store.clone()),
            alarm: Alarm::default(),
            timer_us: 0,
            load_us: 0,
            measured_us: now_us(),
            draining: false,
            drain_log_us: None,
            heartbeat: shared.control.heartbeat(),
            end: None,
            shared,
        })
    }

    async fn next(
        &mut self,
        _: WeakActorRef<Self>,
        mailbox: &mut MailboxReceiver<Self>,
    ) -> Result<Option<Signal<Self>>, Infallible> {
        loop {
            self.dispatch().await;
            if self.end.is_some() {
                return Ok(None);
            }
            tokio::select! {
                biased;
                end = self.shared.member.ended() => self.end = Some(End::MembershipEnded(end)),
                () = self.shared.control.drain_wanted(), if !self.draining => {
                    self.draining = true;
                    self.node.drain(now_us());
                }
                () = self.alarm.until(self.timer_us) => self.handle_timer(),
                Some((call, answer)) = self.store.answer() => {
                    let is_node_list = matches!(answer, Ok(Response::NodeList(_)));
                    self.node.handle_store(now_us(), call, answer);
                    if is_node_list {
                        self.publish();
                    }
                }
                signal = mailbox.recv() => return Ok(signal),
                (active, took_us) = self.trials.result() => {
                    self.node.handle_trial(now_us(), &active, took_us);
                }
                zones = self.shared.wants.take() => {
                    zones.into_iter().for_each(|zone| self.node.handle_want(now_us(), zone));
                }
            }
        }
    }

    async fn on_link_died(
        &mut self,
        _: WeakActorRef<Self>,
        id: ActorId,
        reason: ActorStopReason,
    ) -> Result<ControlFlow<ActorStopReason>, Infallible> {
        // An actor that this node killed is no longer in `zones`, and needs no handling.
        if let Some((_, child)) = self.zones.extract_if(.., |_, c| c.actor.id() == id).next() {
            let ending = child.handle.ending.get().cloned().unwrap_or(Ending::Panicked(None));
            log_ending(child.zone, child.epoch, &ending, &reason);
            self.node.handle_ending(now_us(), child.zone, child.epoch, ending);
        }
        Ok(ControlFlow::Continue(()))
    }
}

impl<G: Game> Message<ClaimsAndOffers> for NodeActor<G> {
    type Reply = ();

    async fn handle(&mut self, message: ClaimsAndOffers, _: &mut Context<Self, ()>) {
        message.claims.iter().for_each(|claim| self.node.handle_claim(claim));
        message.offers.into_iter().for_each(|offer| self.node.handle_offer(now_us(), offer));
        self.publish();
    }
}

impl<G: Game> Message<ProbeAnswered> for NodeActor<G> {
    type Reply = ();

    async fn handle(&mut self, ProbeAnswered(node): ProbeAnswered, _: &mut Context<Self, ()>) {
        self.node.handle_answer(now_us(), node);
    }
}

impl<G: Game> Message<ExecuteAdmin> for NodeActor<G> {
    type Reply = ();

    async fn handle(
        &mut self,
        ExecuteAdmin(request, caller): ExecuteAdmin,
        _: &mut Context<Self, ()>,
    ) {
        if let Some(admin_request::Kind::Drain(_)) = request.kind {
            tracing::info!("draining, by order of the console");
        }
        match self.node.handle_admin_request(now_us(), &request) {
            Some(outcome) => drop(caller.send(outcome)),
            None => self.shared.router.deliver_admin_request(request, caller),
        }
    }
}

impl<G: Game> NodeActor<G> {
    /// Kills any zones that are left, flushes the peer streams, and returns the machine.
    pub async fn finish(mut self) -> (Node, End) {
        self.zones.clear();
        self.report_load();
        self.shared.metrics.record(&self.node.take_counts());
        self.peer_streams.flush().await;
        (self.node, self.end.unwrap_or(End::Drained))
    }

    fn handle_timer(&mut self) {
        let now_us = now_us();
        self.timer_us = now_us + TIMER_US;
        if now_us >= self.load_us {
            self.load_us = now_us + LOAD_US;
            self.report_load();
            self.check_zones();
            self.log_long_drain(now_us);
            self.trials.log_if_slow(now_us);
        }
        for (zone, child) in &self.zones {
            if child.handle.outdated.swap(false, Relaxed) {
                tracing::info!(%zone, "zone is to move to a newer build, which holds something for it");
                self.node.handle_outdated(now_us, *zone);
            }
        }
        if let Some(verdict) = self.shared.map.take_verdict() {
            self.node.handle_map(now_us, verdict);
        }
        self.node.handle_time(now_us);
        self.shared.metrics.record(&self.node.take_counts());
    }

    fn check_zones(&mut self) {
        self.handles.retain(|(_, handle)| handle.strong_count() > 0);
        let detectors = self.handles.iter().filter_map(|(z, t)| Some((*z, t.upgrade()?.check())));
        let hangs = self.node.handle_hang_checks(now_us(), detectors);
        for (zone, culprit) in &hangs {
            let entity = culprit.map(|call| tracing::field::display(call.entity));
            tracing::error!(%zone, entity, "zone is stuck in game code; only a restart frees its thread");
            // Remove the hung zone now. Otherwise the machine's `Kill` would log it as fenced,
            // although it has not lost its lease.
            self.zones.retain(|other, _| other != zone || culprit.is_none());
        }
        if hangs.iter().any(|(_, culprit)| culprit.is_some())
            && let Err(error) = self.threads.renew()
        {
            tracing::error!("cannot start new threads for zones: {error}");
        }
        self.threads.wake();
        if !self.node.is_stuck() {
            self.heartbeat.beat();
        }
    }

    fn log_long_drain(&mut self, now_us: u64) {
        if self.node.is_draining()
            && now_us >= *self.drain_log_us.get_or_insert(now_us + DRAIN_LOG_US)
        {
            self.drain_log_us = Some(now_us + DRAIN_LOG_US);
            let (zones, players) = (self.zones.len(), self.shared.control.players());
            tracing::warn!(zones, players, "still draining; a second signal stops without saving");
        }
    }

    fn report_load(&mut self) {
        let Shared { control, metrics, router, spec, .. } = &*self.shared;
        let since_us = std::mem::replace(&mut self.measured_us, now_us());
        let elapsed_s = (self.measured_us - since_us).max(1) as f64 / 1e6;
        let due_ticks = (elapsed_s * f64::from(spec.info.tick_rate_hz())).round() as u32;
        let mut busy_us = 0.0;
        let (mut players, mut undelivered, mut commit_age_us, mut depth) = (0, 0, 0, 0);
        let (mut partitions, mut named_awake, mut ledger_age_us) = (0, 0, 0);
        for (zone, child) in &self.zones {
            let mut stats = child.handle.stats();
            let work = std::mem::take(&mut stats.work);
            stats.work.was_dormant = stats.is_dormant;
            metrics.busy(work.busy, work.game);
            busy_us += work.busy.as_secs_f64() * 1e6;
            if let Some(mean) = work.mean_tick(due_ticks) {
                let tick_us = mean.as_micros().try_into().unwrap_or(u32::MAX);
                self.node.handle_load(*zone, stats.players, tick_us);
            }
            if zone.partition().is_some() {
                partitions += 1;
                named_awake += if stats.started { stats.entities } else { 0 };
            }
            players += stats.players;
            undelivered += stats.undelivered;
            commit_age_us = stats.commit_age_us.max(commit_age_us);
            ledger_age_us = stats.ledger_age_us.max(ledger_age_us);
            depth = work.mailbox_depth.max(depth);
        }
        self.node.handle_busy((busy_us / elapsed_s) as u32);
        let lags = self.zones.values().filter_map(|child| child.handle.stats().lag);
        metrics.lag("zone", lags.max_by_key(|lag| lag.lag_us));
        control.set_players(players);
        metrics.gauge(GaugeKind::Players, players as f64);
        metrics.gauge(GaugeKind::Zones, (self.zones.len() - partitions) as f64);
        metrics.gauge(GaugeKind::Partitions, partitions as f64);
        metrics.gauge(GaugeKind::NamedAwake, named_awake as f64);
        metrics.gauge(GaugeKind::MailUndelivered, undelivered as f64);
        metrics.gauge(GaugeKind::CommitAge, commit_age_us as f64 / 1e6);
        metrics.gauge(GaugeKind::LedgerAge, ledger_age_us as f64 / 1e6);
        metrics.gauge(GaugeKind::MailboxDepth, depth as f64);
        metrics.gauge(GaugeKind::StreamBacklog, router.backlog_bytes() as f64);
        let tasks = tokio::runtime::Handle::current().metrics().num_alive_tasks();
        metrics.gauge(GaugeKind::Tasks, (tasks + self.threads.tasks()) as f64);
    }

    /// Updates the peer streams and the router from the machine's cluster view.
    fn publish(&mut self) {
        let (cluster_view, own) = (self.node.cluster_view(), self.shared.address.as_str());
        let mut addresses = cluster_view.addresses();
        // A node does not dial itself, unless another node advertises the same address. Probes then
        // show which of the two really listens there.
        if cluster_view.nodes().values().filter(|node| node.address == own).count() < 2 {
            addresses.remove(own);
        }
        self.peer_streams.set_addresses(&addresses);
        let peer_streams = self.peer_streams.iter().filter(|(address, _)| *address != own);
        let peer_streams = peer_streams.map(|(address, queue)| (address.to_owned(), queue.clone()));
        self.shared.router.publish(cluster_view.clone(), peer_streams.collect());
        self.shared.control.set_unreachable(self.node.unreachable(), &self.shared.metrics);
    }

    /// Carries out the machine's outputs.
    async fn dispatch(&mut self) {
        let mut has_announced = false;
        while let Some(output) = self.node.poll_output() {
            match output {
                NodeOutput::Store(call, request) => self.store.ask(call, request),
                NodeOutput::Start(start) => self.start(start).await,
                NodeOutput::Stop(zone) => {
                    if let Some(child) = self.zones.get(&zone) {
                        child.handle.stop.notify_one();
                    }
                }
                NodeOutput::Kill(zone) => {
                    if let Some(child) = self.zones.remove(&zone) {
                        log_ending(zone, child.epoch, &Ending::Fenced, &ActorStopReason::Killed);
                    }
                }
                NodeOutput::Announce(claim) => {
                    self.shared.router.announce(&claim);
                    has_announced = true;
                }
                NodeOutput::Map(order) => self.shared.map.obey(order),
                NodeOutput::Offer(address, offer) => match self.peer_streams.get(&address) {
                    Some(stream) => stream.push([offer]),
                    None => self.shared.metrics.dropped("no_route", 1),
                },
                NodeOutput::Trial(zones) => {
                    let (game, spec) = self.shared.map.in_use();
                    self.trials.start(game, spec, zones);
                }
                NodeOutput::Probe(probe) => self.peer_streams.probe(probe),
                NodeOutput::Exit => self.end = Some(End::Drained),
            }
        }
        if has_announced {
            self.publish();
        }
        self.shared.control.set_ready(self.node.is_ready());
    }

    async fn start(&mut self, start: Start) {
        let (zone, epoch, shared) = (start.zone, start.epoch, self.shared.clone());
        // Drop the old actor before adding the new one, because dropping it removes the zone from
        // the router.
        self.zones.remove(&zone);
        for entity in &start.quarantine {
            tracing::error!(%zone, ?entity, "setting aside an entity that keeps panicking, or hung");
        }
        let handle = Arc::new(ZoneHandle::new(&start));
        self.handles.push(((zone, epoch), Arc::downgrade(&handle)));
        let prepared = PreparedActor::<ZoneActor<G>>::new(mailbox::bounded(MAILBOX_BATCHES));
        let actor = prepared.actor_ref().clone();
        actor.link(&self.me).await;
        let _on_zone_threads = self.threads.handle().enter();
        prepared.spawn((shared.clone(), handle.clone(), start));
        shared.router.add_zone(zone, actor.clone());
        self.zones.insert(zone, RunningZone { zone, epoch, actor, handle, shared });
    }
}

fn log_ending(zone: ZoneId, Epoch(epoch): Epoch, ending: &Ending, how: &ActorStopReason) {
    match ending {
        Ending::Stopped => tracing::info!(%zone, epoch, "zone saved and stopped"),
        Ending::Unloaded { .. } => tracing::debug!(%zone, epoch, "zone unloaded"),
        Ending::Closed => tracing::debug!(%zone, epoch, "instance closed"),
        Ending::Fenced => tracing::warn!(%zone, epoch, "zone fenced: its lease is lost"),
        Ending::Forgotten => {
            tracing::warn!(%zone, epoch, "zone is behind: its lease is lost, or else its commits are");
        }
        Ending::Panicked(call) => {
            let culprit = call.map(|call| call.entity);
            tracing::error!(%zone, epoch, ?culprit, %how, "zone panicked; reloading its last commit");
        }
        Ending::Unreadable(why) => {
            tracing::error!(%zone, "zone cannot be loaded, and is left as it is: {why}");
        }
    }
}
