//! Which zones a node runs: leases, loading, moves, recovery and draining.
//!
//! Safety rests on the epoch alone, which is raised before a zone is loaded and which the store
//! checks on every commit. So a node that cannot reach the store keeps running its zones.
//!
//! A partition is placed like any zone, but only on a node whose build has named kinds.
//!
//! [`Node`] connects these parts, each of which owns its state:
//!
//! | Module | Owns |
//! |---|---|
//! | `cluster_view` | The world's clock, the live nodes, and each zone's owner |
//! | `node_lease` | Whether the report, which is the node's one lease, is live |
//! | `wants` | Who loads the zones that are wanted, and those to ask the store for |
//! | `reach` | Reachability probes, and whether this process is in service |
//! | `leases` | This node's zones, from acquiring a lease to releasing it |
//! | `move_limits` | Grace periods, cooldowns and pins |
//! | `rollout` | When the nodes of a build that saves more begin to get zones |
//! | `drain` | The order in which a draining node stops its zones |
//! | `hangs` | The zone machines that are stuck in game code |
//! | `lost_writes` | What a rollback of the store has lost |
//!
//! `reports` files the report and reads the node list, `balance` makes the plan, `moves` carries it
//! out, `surveying` drives the survey, and `admin` handles operators' requests.

mod admin;
mod balance;
mod cluster_view;
mod drain;
mod growing;
mod hangs;
mod leases;
mod lost_writes;
mod move_limits;
mod moves;
mod node_lease;
mod open_instances;
mod outbox;
mod owners;
mod reach;
mod reports;
mod rollout;
mod surveying;
mod wants;

use zoneweave::internal::{Epoch, LayoutExt};
use zoneweave::{Layout, ZoneId};
use zoneweave_engine::{ActiveCall, SaveRank};
use zoneweave_proto::{Claim, Offer};
use zoneweave_store::{Answer, Response};

pub(crate) use self::balance::save_rank;
pub use self::cluster_view::{Clock, ClusterView};
use self::drain::Drain;
pub use self::hangs::HangDetector;
use self::hangs::{Finding, StuckZones};
use self::leases::{LeaseEvent, Leases, SETTLE_US, ZoneLease};
use self::lost_writes::LostWrites;
use self::move_limits::MoveLimits;
use self::node_lease::NodeLease;
pub use self::open_instances::OpenInstances;
pub use self::outbox::{NodeOutput, NodeStoreCall, Start};
use self::outbox::{Outbox, Purpose};
pub(crate) use self::reach::ReachabilityMonitor;
pub use self::reach::{Health, Probe, Verdict};
use self::rollout::Rollout;
use self::wants::Wants;
use crate::growth::NodeGrowth;
use crate::ledger::Trimmer;
use crate::request_timer::RequestTimer;
use crate::survey::Survey;
use crate::{Count, Counts, Ending, MS, Partitions, Tuning, WorldSpec};

/// How often a process files its report and reads the node list.
pub(crate) const NODE_LIST_US: u64 = 250 * MS;

/// One process's share of the world. Its times are the process's own monotonic ones.
///
/// Call [`handle_time`](Node::handle_time) every 50 ms or so.
pub struct Node {
    name: String,
    address: String,
    layout: Layout,
    partitions: Partitions,
    rank: SaveRank,
    named_kinds: u32,
    content_version: u32,
    tuning: Tuning,
    reports_filed: u64,
    busy_us: Option<u32>,
    report_timer: RequestTimer,
    lease: NodeLease,
    wants: Wants,
    cluster_view: ClusterView,
    monitor: ReachabilityMonitor,
    leases: Leases,
    limits: MoveLimits,
    rollout: Rollout,
    growth: NodeGrowth,
    drain: Drain,
    stuck: StuckZones,
    lost_writes: LostWrites,
    survey: Survey,
    trimmer: Trimmer,
    outbox: Outbox,
}

impl Node {
    /// `name` must be unique to this run of this process. `address` is where others reach it.
    /// `rank`, `named_kinds` and `content_version` are those of the game's build.
    pub fn new(
        name: String,
        address: String,
        spec: &WorldSpec,
        rank: SaveRank,
        named_kinds: &[&str],
        content_version: u32,
        tuning: &Tuning,
    ) -> Node {
        Node {
            monitor: ReachabilityMonitor::new(name.clone()),
            leases: Leases::new(name.clone(), tuning.lease_ms, spec.info),
            name,
            address,
            layout: spec.info.layout(),
            partitions: spec.partitions,
            rank,
            named_kinds: named_kinds.len() as u32,
            content_version,
            tuning: tuning.clone(),
            reports_filed: 0,
            busy_us: None,
            report_timer: RequestTimer::default(),
            lease: NodeLease::new(tuning.lease_ms),
            wants: Wants::default(),
            cluster_view: ClusterView::default(),
            limits: MoveLimits::default(),
            rollout: Rollout::new(spec.info.tick_rate_hz()),
            growth: NodeGrowth::new(spec),
            drain: Drain::default(),
            stuck: StuckZones::default(),
            lost_writes: LostWrites::default(),
            survey: Survey::default(),
            trimmer: Trimmer::new(tuning.ledger),
            outbox: Outbox::default(),
        }
    }

    /// Makes this new node the successor of `old`, whose guard has failed, in the same process.
    pub fn succeed(&mut self, old: &Node, now_us: u64) {
        self.lost_writes = old.lost_writes.after_rollback(&old.cluster_view);
        self.cluster_view = old.cluster_view.with_clock_only();
        self.monitor = old.monitor.clone();
        if old.is_draining() {
            self.drain(now_us);
        }
    }

    /// The clock for its zone machines, and where to send their messages.
    pub fn cluster_view(&self) -> &ClusterView {
        &self.cluster_view
    }

    /// Whether the node is in the node list, is reachable, is not draining and has no stuck zone.
    pub fn is_ready(&self) -> bool {
        let listed = self.cluster_view.nodes().contains_key(&self.name);
        let serving = *self.monitor.health() == Health::Serving;
        listed && serving && !self.is_draining() && !self.is_stuck()
    }

    /// Whether the node has been told to drain.
    pub fn is_draining(&self) -> bool {
        self.drain.is_requested()
    }

    /// Whether a zone machine is stuck, so that only a restart of the process frees its thread.
    pub fn is_stuck(&self) -> bool {
        !self.stuck.is_empty()
    }

    /// Why the node is out of service, if unanswered probes are the reason.
    pub fn unreachable(&self) -> Option<&str> {
        self.monitor.health().problem()
    }

    /// The node's id in probes. Its shell answers the probes for this id, and no others.
    pub fn id(&self) -> u64 {
        reach::node_id(&self.name)
    }

    /// The next thing to do.
    pub fn poll_output(&mut self) -> Option<NodeOutput> {
        self.outbox.pop()
    }

    /// What was counted since the last call.
    pub fn take_counts(&mut self) -> Counts {
        std::mem::take(self.outbox.counts())
    }

    /// Moves every zone away, or saves it if no node can take it, and then exits. There is no
    /// deadline: while the store is unavailable, the zones keep running and wait to be saved.
    pub fn drain(&mut self, now_us: u64) {
        self.drain.request(now_us);
        self.report_timer.expedite(now_us);
        self.handle_time(now_us);
    }

    /// Does what is due.
    pub fn handle_time(&mut self, now_us: u64) {
        if self.drain.has_withdrawn() {
            return;
        }
        self.update_leases(now_us);
        self.limits.expire_pins(now_us);
        self.follow_growth(now_us);
        // A report that is still in flight could overtake the withdrawal, and list the node again.
        if self.is_draining() && self.leases.is_empty() && !self.report_timer.is_in_flight() {
            self.drain.mark_withdrawn();
            return self.file_report(now_us, Purpose::Withdraw, 0);
        }
        self.probe_nodes(now_us);
        if self.report_timer.is_due(now_us) {
            self.report_timer.mark_sent();
            self.report_lost_writes();
            self.file_report(now_us, Purpose::Report { asked_us: now_us }, self.lease.ttl_ms());
        }
        if let Some(request) = self.wants.poll_request() {
            self.outbox.ask(Purpose::WantZones, request);
        }
        self.continue_survey(now_us);
        // One node is enough to trim the ledger, and a second does no harm.
        if self.cluster_view.nodes().keys().next() == Some(&self.name)
            && let Some(trim) = self.trimmer.poll(self.cluster_view.clock().min_world_us(now_us))
        {
            self.outbox.ask(Purpose::TrimLedger, trim);
        }
    }

    /// Takes the store's answer.
    pub fn handle_store(&mut self, now_us: u64, call: NodeStoreCall, answer: Answer) {
        self.outbox.counts().add(Count::StoreError, answer.is_err().into());
        match call.0 {
            Purpose::Report { asked_us } => self.handle_report_answer(now_us, asked_us, answer),
            Purpose::CheckFence(zone, epoch) => self.handle_fence_answer(zone, epoch, &answer),
            Purpose::Survey => {
                self.survey.handle_answer(self.world_us(now_us), answer);
                self.continue_survey(now_us);
            }
            Purpose::WantZones => self.wants.handle_answer(),
            Purpose::RaiseEpoch(zone) if answer.is_err() => self.lost_writes.raise_again(zone),
            Purpose::Lease(zone) => self.handle_lease_answer(now_us, zone, answer),
            // A machine that has lost its lease also seems to be missing writes, since its
            // successor has gone on without it. So the loss is certain only if no higher epoch
            // exists. Otherwise the zone's next owner finds the loss again, if it is real.
            Purpose::CheckLostWrites(zone, epoch) => match answer {
                Ok(Response::Fence(highest, _)) if highest <= epoch => self.halt_world(zone),
                _ => self.leases.end_backoff(zone),
            },
            Purpose::Repeated | Purpose::Abandon | Purpose::RaiseEpoch(_) => {}
            Purpose::TrimLedger => self.trimmer.handle_answer(&answer),
            Purpose::Withdraw => self.outbox.push(NodeOutput::Exit),
        }
    }

    /// Another node has answered a probe.
    pub fn handle_answer(&mut self, now_us: u64, node: u64) {
        self.monitor.handle_answer(now_us, node, &self.cluster_view);
    }

    /// Another node has started or unloaded a zone.
    pub fn handle_claim(&mut self, claim: &Claim) {
        let zone = ZoneId(claim.zone);
        if self.cluster_view.handle_claim(claim) {
            self.handle_new_owner(zone);
            // Repeat the claim for a zone that this node handed over. If the new owner has only
            // just joined, the gateways have no streams to it yet, and would not hear its
            // announcement.
            if self.leases.get(zone).is_some_and(ZoneLease::is_offered) {
                self.outbox.push(NodeOutput::Announce(claim.clone()));
            }
        }
    }

    /// Another node has released a zone for this one. Even if this node has begun to drain
    /// meanwhile, it runs the zone until it can pass it on, since no other node expects the zone.
    ///
    /// An offer that comes late is ignored, as a third node may have the zone by now.
    pub fn handle_offer(&mut self, now_us: u64, offer: Offer) {
        let (zone, epoch) = (ZoneId(offer.zone), Epoch(offer.epoch));
        if epoch == Epoch(0) {
            self.want(now_us, zone, false);
        } else if self.lease.is_live(now_us) && self.cluster_view.epoch(zone) <= epoch {
            self.take(zone, now_us + SETTLE_US);
        }
    }

    /// Takes a zone's number of players and mean tick time. Call it about once a second.
    pub fn handle_load(&mut self, zone: ZoneId, players: usize, tick_us: u32) {
        self.leases.record_load(zone, players, tick_us);
    }

    /// A newer build holds something for a zone, which is to move to a node that can read it.
    pub fn handle_outdated(&mut self, now_us: u64, zone: ZoneId) {
        self.leases.mark_outdated(zone);
        self.report_timer.expedite(now_us);
    }

    /// Takes how many microseconds of the last second all its ticks took. It is for operators: the
    /// zones' own figures are too coarse to add up, as a dormant zone's is under a microsecond.
    pub fn handle_busy(&mut self, busy_us: u32) {
        self.busy_us = Some(self.busy_us.map_or(busy_us, |old_us| old_us.midpoint(busy_us)));
    }

    /// A zone machine has ended, or could not start.
    pub fn handle_ending(&mut self, now_us: u64, zone: ZoneId, epoch: Epoch, ending: Ending) {
        let (view, outbox) = (&self.cluster_view, &mut self.outbox);
        if self.leases.handle_ending(now_us, zone, epoch, ending, view, outbox) {
            self.update_leases(now_us);
            self.continue_drain();
        }
    }

    /// Takes a check of each zone machine, including killed ones that still hold their threads.
    /// Call it about once a second. Returns the zones that have just hung, each with the hook call
    /// to blame if there is one.
    pub fn handle_hang_checks(
        &mut self,
        now_us: u64,
        machines: impl Iterator<Item = ((ZoneId, Epoch), HangDetector)>,
    ) -> Vec<(ZoneId, Option<ActiveCall>)> {
        self.check_hangs(now_us, &Vec::from_iter(machines))
    }

    /// Not generic, so that it is not compiled again for each game's shell.
    fn check_hangs(
        &mut self,
        now_us: u64,
        machines: &[((ZoneId, Epoch), HangDetector)],
    ) -> Vec<(ZoneId, Option<ActiveCall>)> {
        let is_current = |zone, epoch| self.leases.has_machine_at(zone, epoch);
        let mut hangs = Vec::new();
        for (zone, finding) in self.stuck.check(machines, is_current) {
            match finding {
                Finding::Restart(culprit) => {
                    self.leases.restart(
                        now_us,
                        zone,
                        culprit,
                        &self.cluster_view,
                        &mut self.outbox,
                    );
                    hangs.push((zone, culprit));
                }
                Finding::Hung => hangs.push((zone, None)),
                Finding::SlowStart => self.leases.record_slow_move(now_us, zone),
            }
        }
        self.outbox.counts().add(Count::ZoneHung, hangs.len() as u64);
        hangs
    }

    fn handle_lease_answer(&mut self, now_us: u64, zone: ZoneId, answer: Answer) {
        // With no offer, the next node learns only from a report that the zone is free.
        if self.leases.get(zone).is_some_and(ZoneLease::is_releasing_without_target) {
            self.report_timer.expedite(now_us);
        }
        let used_epoch = self.lost_writes.used_epoch(zone);
        let (view, outbox) = (&self.cluster_view, &mut self.outbox);
        match self.leases.handle_store(now_us, zone, answer, used_epoch, view, outbox) {
            Some(LeaseEvent::Loaded(start)) => {
                let epoch = start.epoch;
                self.outbox.push(NodeOutput::Start(start));
                self.announce(zone, epoch, false);
            }
            Some(LeaseEvent::Released(target, epoch)) => {
                let offer = Offer { zone: zone.0, epoch: epoch.0 };
                match target == self.address {
                    true => self.handle_offer(now_us, offer),
                    false => self.outbox.push(NodeOutput::Offer(target, offer)),
                }
            }
            Some(LeaseEvent::Unloaded(epoch)) => self.announce(zone, epoch, true),
            Some(LeaseEvent::EpochReused) => self.halt_world(zone),
            None => {}
        }
    }

    fn announce(&mut self, zone: ZoneId, epoch: Epoch, unloaded: bool) {
        let claim = Claim { zone: zone.0, epoch: epoch.0, address: self.address.clone(), unloaded };
        self.cluster_view.handle_claim(&claim);
        self.lost_writes.observe(zone, &self.cluster_view);
        self.outbox.push(NodeOutput::Announce(claim));
    }

    fn handle_new_owner(&mut self, zone: ZoneId) {
        self.lost_writes.observe(zone, &self.cluster_view);
        self.leases.drop_if_superseded(zone, &self.cluster_view, &mut self.outbox);
    }

    /// Whether this node loads the zones of the grid on demand.
    fn unloads(&self) -> bool {
        self.tuning.unloads(self.layout)
    }

    /// Whether a zone is in the grid, is a partition, or is an instance that is not known to have closed.
    fn may_exist(&self, zone: ZoneId) -> bool {
        self.layout.has(zone)
            || self.partitions.has(zone)
            || (zone.instance().is_some() && !self.cluster_view.open_instances().is_gone(zone))
    }

    /// Whether this node's build has what a zone needs.
    fn can_run(&self, zone: ZoneId) -> bool {
        balance::can_run(self.named_kinds, zone)
    }

    /// The zones that the node reports.
    fn claimed(&self) -> impl Iterator<Item = (ZoneId, &ZoneLease)> {
        self.leases
            .iter()
            .filter(|(zone, lease)| !lease.is_in_backoff() && !self.stuck.is_hung(*zone))
    }

    fn update_leases(&mut self, now_us: u64) {
        let (draining, is_live) = (self.is_draining(), self.lease.is_live(now_us));
        self.leases.handle_time(now_us, draining, is_live, &self.cluster_view, &mut self.outbox);
    }

    /// Sends the probes that are due. If their findings have changed, the next report goes at once.
    fn probe_nodes(&mut self, now_us: u64) {
        for probe in self.monitor.poll_probes(now_us) {
            self.outbox.push(NodeOutput::Probe(probe));
        }
        if self.monitor.has_changed() {
            self.report_timer.expedite(now_us);
        }
    }

    fn halt_world(&mut self, damaged: ZoneId) {
        self.lost_writes.mark_damaged(damaged);
        self.report_lost_writes();
    }

    fn report_lost_writes(&mut self) {
        for request in self.lost_writes.requests(&self.cluster_view) {
            self.outbox.ask(Purpose::Repeated, request);
        }
    }
}
