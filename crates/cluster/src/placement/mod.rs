//! Which zones a node runs: leases, loading, moves, recovery and draining.
//!
//! Safety rests on the epoch alone, which is raised before a zone is loaded and which the store
//! checks on every commit. So a node that cannot reach the store goes on playing.

mod admin;
mod balance;
mod cluster_view;
mod drain;
mod hangs;
mod leases;
mod lost_writes;
mod open_instances;
mod reach;

use std::collections::{BTreeMap, BTreeSet, VecDeque};

use prost::Message;
use zoneweave::{EntityId, Epoch, Layout, ZoneId};
use zoneweave_engine::{ActiveCall, SaveRank};
use zoneweave_proto::{Claim, NodeReport, ZoneReport};
use zoneweave_store::{Answer, Request, Response, Snapshot};

pub use self::cluster_view::{Clock, ClusterView};
use self::drain::Drain;
pub use self::hangs::HangDetector;
use self::leases::{Phase, ZoneLease};
use self::lost_writes::LostWrites;
pub use self::open_instances::OpenInstances;
pub(crate) use self::reach::ReachabilityMonitor;
pub use self::reach::{Health, Probe, Verdict};
use crate::{Count, Counts, MS, SECOND, Tuning};

/// How often a process reads the roster.
pub(crate) const NODE_LIST_US: u64 = 250 * MS;
/// How long a zone that was moved here stays, unless a node is empty or draining.
const SETTLE_US: u64 = 30 * SECOND;
/// A zone that the plan's node has left unowned for this long goes to any node that can run it.
const NEGLECT_US: u64 = 1500 * MS;
/// Limits the loads that a node has in flight.
const MAX_STARTING: usize = 256;

/// Says which of a node's store requests an answer is for.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct NodeStoreCall(StoreCall);

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
enum StoreCall {
    Report {
        asked_us: u64,
    },
    Renew,
    Zone(ZoneId),
    Withdraw,
    Loss(ZoneId, Epoch),
    /// It is repeated until it shows, so its answer does not matter.
    Notice,
}

/// What a [`ZoneMachine`](crate::ZoneMachine) is started from.
#[derive(Clone, Debug)]
pub struct Start {
    /// The zone.
    pub zone: ZoneId,
    /// Its lease.
    pub epoch: Epoch,
    /// Its last commit.
    pub snapshot: Snapshot,
    /// Entities to set aside, as they keep making the game panic or made it hang.
    pub quarantine: Vec<EntityId>,
    /// Entities whose spawns keep making the game panic.
    pub makers: Vec<EntityId>,
    /// The game code that did not return, if that is why it is being started.
    pub hang: Option<ActiveCall>,
    /// Whether the game has lately panicked in it on this node.
    pub troubled: bool,
}

/// What a node's shell is to do.
#[derive(Debug)]
pub enum NodeOutput {
    /// Ask the store.
    Store(NodeStoreCall, Request),
    /// Start a shard, and pass its ending to [`Node::handle_ending`].
    Start(Start),
    /// Call [`ZoneMachine::stop`](crate::ZoneMachine::stop).
    Stop(ZoneId),
    /// Drop a shard at once. Its lease is lost, or it is stuck and is to be started again.
    Kill(ZoneId),
    /// Tell every gateway and every other node.
    Announce(Claim),
    /// Tell the node at this address that the zone is released for it.
    Offer(String, ZoneId),
    /// Send a probe, and pass its answer to [`Node::handle_answer`].
    Probe(Probe),
    /// The drain is over: each zone is saved, or another node has it.
    Exit,
}

/// One process's share of the world. Its times are the process's own monotonic ones.
///
/// Call [`handle_time`](Node::handle_time) every 50 ms or so.
pub struct Node {
    name: String,
    address: String,
    layout: Layout,
    rank: SaveRank,
    lease_ms: u32,
    cluster_view: ClusterView,
    monitor: ReachabilityMonitor,
    /// How many reports it has filed.
    reports: u64,
    zones: BTreeMap<ZoneId, ZoneLease>,
    /// When the next report and the next renewal are due, or `None` while one is in flight.
    report_us: Option<u64>,
    renew_us: Option<u64>,
    /// After the store was away or its clock stepped, others get time to renew before their zones are taken.
    grace_until_us: u64,
    /// Until then the reports may not show the last moves.
    balance_after_us: u64,
    /// Since when each zone has had no owner.
    unowned_us: BTreeMap<ZoneId, u64>,
    /// Nodes that would not run a zone, as an older build will not. It is not moved to them.
    rejected: BTreeSet<(String, ZoneId)>,
    /// Zones that were moved here by hand, and until when balancing leaves them.
    pins: BTreeMap<ZoneId, u64>,
    /// Zones whose shards are stuck. They are left to other nodes, but go on here if none takes them.
    hung: BTreeSet<ZoneId>,
    /// Shards that were replaced here while they were stuck, and still are.
    abandoned: BTreeSet<(ZoneId, Epoch)>,
    drain: Drain,
    leaving: bool,
    lost_writes: LostWrites,
    outputs: VecDeque<NodeOutput>,
    counts: Counts,
}

impl Node {
    /// `name` must be unique to this run of this process. `address` is where others reach it.
    pub fn new(
        name: String,
        address: String,
        layout: Layout,
        rank: SaveRank,
        tuning: &Tuning,
    ) -> Node {
        Node {
            monitor: ReachabilityMonitor::new(name.clone()),
            reports: 0,
            name,
            address,
            layout,
            rank,
            lease_ms: tuning.lease_ms,
            cluster_view: ClusterView::default(),
            zones: BTreeMap::new(),
            report_us: Some(0),
            renew_us: Some(0),
            grace_until_us: 0,
            balance_after_us: 0,
            unowned_us: BTreeMap::new(),
            rejected: BTreeSet::new(),
            pins: BTreeMap::new(),
            hung: BTreeSet::new(),
            abandoned: BTreeSet::new(),
            drain: Drain::default(),
            leaving: false,
            lost_writes: LostWrites::default(),
            outputs: VecDeque::new(),
            counts: Counts::default(),
        }
    }

    /// The clock for its shards, and where to send their messages.
    pub fn cluster_view(&self) -> &ClusterView {
        &self.cluster_view
    }

    /// Whether the store has listed it, it can be reached, it is not draining, and no shard is stuck.
    pub fn is_ready(&self) -> bool {
        let listed = self.cluster_view.nodes().contains_key(&self.name);
        let serving = *self.monitor.health() == Health::Serving;
        listed && serving && !self.is_draining() && !self.is_stuck()
    }

    /// Why it is out of service, if that is for want of answers to probes.
    pub fn unreachable(&self) -> Option<&str> {
        self.monitor.health().problem()
    }

    /// Its shell answers the probes for this id, and no others.
    pub fn id(&self) -> u64 {
        reach::node_id(&self.name)
    }

    /// The next thing to do.
    pub fn poll_output(&mut self) -> Option<NodeOutput> {
        self.outputs.pop_front()
    }

    /// What was counted since the last call.
    pub fn take_counts(&mut self) -> Counts {
        std::mem::take(&mut self.counts)
    }

    /// Does what is due.
    pub fn handle_time(&mut self, now_us: u64) {
        if self.leaving {
            return;
        }
        self.tend_zones(now_us);
        self.pins.retain(|_, until_us| now_us < *until_us);
        if self.is_draining() && self.zones.is_empty() && self.report_us.is_some() {
            self.leaving = true;
            return self.report(now_us, StoreCall::Withdraw, 0);
        }
        self.probe_nodes(now_us);
        if self.report_us.take_if(|due| *due <= now_us).is_some() {
            self.tell_losses();
            self.report(now_us, StoreCall::Report { asked_us: now_us }, self.lease_ms);
        }
        let leases = || self.claimed().filter_map(|(zone, t)| Some((*zone, t.phase.lease()?)));
        if self.renew_us.is_some_and(|due| due <= now_us) && leases().next().is_some() {
            let request = Request::Renew { leases: leases().collect(), lease_ms: self.lease_ms };
            self.renew_us = None;
            self.ask(StoreCall::Renew, request);
        }
    }

    /// Takes the store's answer.
    pub fn handle_store(&mut self, now_us: u64, call: NodeStoreCall, answer: Answer) {
        self.counts.add(Count::StoreError, answer.is_err().into());
        let lease_us = u64::from(self.lease_ms) * MS;
        match (call.0, answer) {
            (StoreCall::Report { asked_us }, answer) => {
                self.report_us = Some(asked_us + NODE_LIST_US.min(lease_us / 4));
                if answer.is_err() || now_us - asked_us > lease_us / 2 {
                    self.grace_until_us = now_us + lease_us;
                }
                if let Ok(Response::NodeList(node_list)) = answer {
                    let expected_us = self.cluster_view.clock().wall_us(now_us);
                    // A step of the store's clock ends every lease and report at once.
                    if expected_us.is_some_and(|wall_us| {
                        node_list.wall_us.saturating_sub(wall_us) > lease_us / 2
                    }) {
                        self.grace_until_us = now_us + lease_us;
                    }
                    for zone in self.cluster_view.handle_node_list((asked_us, now_us), node_list) {
                        self.yield_if_outranked(zone);
                    }
                    self.monitor.handle_node_list(now_us, &self.cluster_view);
                    self.probe_nodes(now_us);
                    self.follow_plan(now_us);
                }
            }
            (StoreCall::Renew, Ok(Response::Renewed(lost))) => {
                self.renew_us = Some(now_us + lease_us / 4);
                // An instance that has just closed has no lease either. One that was taken ends at
                // the other node's claim, or when the list of instances lacks it.
                let lost = lost.into_iter().filter(|(zone, _)| zone.instance().is_none());
                lost.for_each(|(zone, epoch)| self.lose(zone, epoch));
            }
            (StoreCall::Renew, _) => self.renew_us = Some(now_us + 100 * MS),
            (StoreCall::Zone(zone), answer) => {
                let phase = self.zones.get(&zone).map(|lease| &lease.phase);
                // With no offer, the next node learns only from a report that the zone is free.
                if phase == Some(&Phase::Releasing(None)) {
                    self.report_soon(now_us);
                }
                self.advance(now_us, zone, answer);
            }
            (StoreCall::Loss(zone, epoch), answer) => self.loss_checked(zone, epoch, answer),
            (StoreCall::Notice, _) => {}
            (StoreCall::Withdraw, _) => self.outputs.push_back(NodeOutput::Exit),
        }
    }

    /// Another node has answered a probe.
    pub fn handle_answer(&mut self, now_us: u64, node: u64) {
        self.monitor.handle_answer(now_us, node, &self.cluster_view);
    }

    /// Another node has started a zone.
    pub fn handle_claim(&mut self, claim: &Claim) {
        let zone = ZoneId(claim.zone);
        if self.cluster_view.handle_claim(claim) {
            self.yield_if_outranked(zone);
            // An heir that has only just joined has no streams from the gateways to tell them by.
            if self.zones.get(&zone).is_some_and(|lease| matches!(lease.phase, Phase::Offered(_))) {
                self.outputs.push_back(NodeOutput::Announce(claim.clone()));
            }
        }
    }

    /// Another node has released a zone for this one. If this one has begun to drain meanwhile, it
    /// still runs the zone until it can pass it on, since nobody else is expecting it.
    pub fn handle_offer(&mut self, now_us: u64, zone: ZoneId) {
        self.take(zone, now_us + SETTLE_US);
    }

    /// Notes a shard's players and the mean time of its ticks. Call it about once a second.
    pub fn handle_load(&mut self, zone: ZoneId, players: usize, tick_us: u32) {
        if let Some(lease) = self.zones.get_mut(&zone) {
            lease.players = players as u32;
            lease.load_us = ((u64::from(lease.load_us) * 3 + u64::from(tick_us)) / 4) as u32;
        }
    }

    /// Whether a zone is of the grid, or is an instance that is not known to be gone.
    fn may_exist(&self, zone: ZoneId) -> bool {
        self.layout.has(zone)
            || (zone.instance().is_some() && !self.cluster_view.open_instances().is_gone(zone))
    }

    /// The zones that it lists and renews.
    fn claimed(&self) -> impl Iterator<Item = (&ZoneId, &ZoneLease)> {
        self.zones.iter().filter(|(zone, lease)| {
            !matches!(lease.phase, Phase::Backoff(_)) && !self.hung.contains(zone)
        })
    }

    fn ask(&mut self, call: StoreCall, request: Request) {
        self.outputs.push_back(NodeOutput::Store(NodeStoreCall(call), request));
    }

    fn probe_nodes(&mut self, now_us: u64) {
        self.outputs.extend(self.monitor.poll_probes(now_us).into_iter().map(NodeOutput::Probe));
        if self.monitor.has_news() {
            self.report_soon(now_us);
        }
    }

    fn report_soon(&mut self, now_us: u64) {
        self.report_us = self.report_us.map(|_| now_us);
    }

    fn report(&mut self, now_us: u64, call: StoreCall, ttl_ms: u32) {
        self.reports += 1;
        let reachability = Some(self.monitor.report());
        let zones = self.claimed().map(|(zone, lease)| ZoneReport {
            zone: zone.0,
            epoch: if let Phase::Running(epoch) = lease.phase { epoch.0 } else { 0 },
            players: if lease.phase.is_running() { lease.players } else { 0 },
            load_us: lease.load_us,
            pinned: self.pins.contains_key(zone),
            failing: lease.is_failing(),
        });
        let (address, draining) = (self.address.clone(), self.is_draining());
        let report = NodeReport {
            address,
            draining,
            zones: zones.collect(),
            save_version: self.rank.version,
            save_size: self.rank.size,
            sequence: self.reports,
            admitted_us: self.monitor.admitted_us(),
            reachability,
        }
        .encode_to_vec()
        .into();
        let clock_us = self.cluster_view.clock().min_world_us(now_us);
        self.ask(call, Request::Report { node: self.name.clone(), report, ttl_ms, clock_us });
    }

    fn yield_if_outranked(&mut self, zone: ZoneId) {
        let lease = self.zones.get(&zone).and_then(|lease| lease.phase.lease());
        if let Some(epoch) = lease.filter(|epoch| *epoch < self.cluster_view.epoch(zone)) {
            self.lose(zone, epoch);
        }
    }

    fn follow_plan(&mut self, now_us: u64) {
        let verdict = self.cluster_view.verdict().clone();
        let nodes = verdict.for_plan(self.cluster_view.nodes());
        let takes_zones = !self.is_draining() && nodes.get(&self.name).is_some_and(|n| !n.draining);
        let evicted = matches!(self.monitor.health(), Health::Unreachable(_));
        let starting = self.zones.values().filter(|lease| lease.phase.is_starting()).count();
        let mut room = MAX_STARTING.saturating_sub(starting);
        let (in_grace, calm) = (now_us < self.grace_until_us, now_us >= self.balance_after_us);
        let unowned_us = std::mem::take(&mut self.unowned_us);
        let neglected = |zone| unowned_us.get(&zone).is_some_and(|at| now_us - at >= NEGLECT_US);
        let is_busy = |(_, node): &(_, &NodeReport)| node.zones.iter().any(balance::is_in_motion);
        let busy: BTreeSet<&str> = nodes.iter().filter(is_busy).map(|(n, _)| n.as_str()).collect();
        let open_instances = self.cluster_view.open_instances().clone();
        self.rejected
            .retain(|(node, zone)| nodes.contains_key(node) && !open_instances.is_gone(*zone));
        let mut targets = BTreeMap::new();
        for step in
            balance::plan(self.layout.zones().chain(open_instances.open()), &nodes, neglected)
        {
            if step.from.is_none() && !in_grace {
                self.unowned_us.insert(step.zone, *unowned_us.get(&step.zone).unwrap_or(&now_us));
                let mine = step.to == self.name;
                let spare = !mine && takes_zones;
                let left = spare && neglected(step.zone) && !busy.contains(step.to);
                let stay_us = step.zone.instance().map_or(0, |_| SETTLE_US);
                if (mine || left) && room > 0 && self.take(step.zone, now_us + stay_us) {
                    room -= 1;
                    self.rejected.extend(left.then(|| (step.to.into(), step.zone)));
                }
            } else if step.from == Some(&self.name) {
                let settled = self.zones.get(&step.zone).is_some_and(|t| t.stay_until_us <= now_us);
                let welcome = !self.rejected.contains(&(step.to.into(), step.zone));
                let worthwhile = calm && !in_grace && welcome && (step.urgent || settled);
                let target = &nodes[step.to];
                let can_load =
                    SaveRank { version: target.save_version, size: target.save_size } >= self.rank;
                let rescues = evicted && !in_grace && can_load && verdict.is_serving(step.to);
                if self.is_draining() || (rescues && !takes_zones) {
                    // An heir that an offer would not reach takes the zone once it is unowned.
                    let address = (!self.monitor.doubts(step.to)).then(|| target.address.clone());
                    targets.insert(step.zone, address);
                } else if worthwhile && verdict.is_serving(&self.name) {
                    self.give(step.zone, Some(target.address.clone()));
                    self.balance_after_us = now_us + SECOND;
                }
            }
        }
        let no_target = nodes.values().all(|node| node.draining) && !verdict.has_joining_node();
        if self.is_draining() && no_target {
            targets.extend(self.zones.keys().map(|zone| (*zone, None)));
        }
        self.plan_drain(targets);
    }
}
