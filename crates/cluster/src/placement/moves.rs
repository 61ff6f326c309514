//! How a node carries out its part of the plan: it takes unowned zones, and hands over its own.

use std::collections::{BTreeMap, BTreeSet};

use zoneweave::ZoneId;
use zoneweave::internal::LayoutExt;
use zoneweave_proto::NodeReport;

use super::balance::{self, BuildRank, Move, save_rank};
use super::drain::Targets;
use super::leases::{SETTLE_US, ZoneLease};
use super::wants::{Taker, WANTED_SETTLE_US};
use super::{Health, Node};

/// Limits the loads that a node has in flight.
pub const MAX_STARTING: usize = 256;

/// What holds for all the moves of one plan.
struct Round<'a> {
    now_us: u64,
    /// The reports that the plan was made from. A node that is out of service or stands by counts as
    /// draining.
    nodes: &'a BTreeMap<String, NodeReport>,
    /// The nodes that are starting or moving zones, and so may just not have reached the next yet.
    busy_nodes: BTreeSet<&'a str>,
    /// Whether this node is in service. Even if it stands by, it then takes a zone that the others neglect.
    accepts_zones: bool,
    in_grace: bool,
    /// Read once, since the cooldown that a move begins does not apply to the rest of its plan.
    may_balance: bool,
}

impl Node {
    /// Makes the plan from the latest node list, and begins the moves to and from this node.
    pub(super) fn follow_plan(&mut self, now_us: u64) {
        let mut nodes = self.cluster_view.verdict().for_plan(self.cluster_view.nodes());
        let accepts_zones =
            !self.is_draining() && nodes.get(&self.name).is_some_and(|own| !own.draining);
        nodes.values_mut().for_each(|node| node.draining |= self.growth.is_catching_up(node));
        for name in self.rollout.standing_by(&nodes) {
            nodes.entry(name).and_modify(|node| node.draining = true);
        }
        let moves = self.make_plan(now_us, &nodes);
        self.rollout.observe(&nodes, moves.iter().all(|step| step.from.is_some()));
        let round = self.begin_round(now_us, &nodes, accepts_zones);
        self.wants.set_taker(self.taker_of_wanted(&nodes));
        let starting = self.leases.starting();
        let (mut room, mut to_drain) = (MAX_STARTING.saturating_sub(starting), Targets::new());
        for step in &moves {
            match step.from {
                None if room > 0 => room -= usize::from(self.take_unowned(&round, step)),
                Some(from) if from == self.name => {
                    if self.must_evacuate(&round, step) || self.must_upgrade(&round, step) {
                        to_drain.insert(step.zone, self.offer_address(&round, step));
                    } else {
                        self.move_for_balance(&round, step);
                    }
                }
                _ => {}
            }
        }
        // A draining node only saves the zones that no node can take, unless one is about to join.
        // If the other nodes only have an older build, it first waits a while for a newer one.
        if self.is_draining() && !self.cluster_view.verdict().has_joining_node() {
            let is_patient = self.drain.awaits_build(now_us);
            let staying = nodes.values().filter(|node| !node.draining);
            let staying = staying.filter(|node| is_patient || save_rank(node) >= self.rank);
            let most_kinds = staying.map(|node| node.named_kinds).max();
            let has_taker = |zone| most_kinds.is_some_and(|kinds| balance::can_run(kinds, zone));
            let stranded = self.leases.iter().filter(|(zone, _)| !has_taker(*zone));
            to_drain.extend(stranded.map(|(zone, _)| (zone, None)));
        }
        self.drain.set_targets(to_drain, |zone| self.leases.get(zone).map(ZoneLease::players));
        self.continue_drain();
    }

    /// Asks for a zone's lease if the node can run the zone, and returns whether it did.
    pub(super) fn take(&mut self, zone: ZoneId, stay_until_us: u64) -> bool {
        let known_epoch = self.lost_writes.recent_epoch(zone);
        !self.drain.has_withdrawn()
            && !self.growth.is_behind()
            && !self.stuck.is_hung(zone)
            && self.may_exist(zone)
            && self.can_run(zone)
            && self.leases.take(
                zone,
                stay_until_us,
                known_epoch,
                &self.cluster_view,
                &mut self.outbox,
            )
    }

    /// Stops as many more of the zones that are to be drained as there is room for.
    pub(super) fn continue_drain(&mut self) {
        if self.drain.has_waiting_zones() {
            let stopping = self.claimed().filter(|(_, lease)| lease.is_stopping()).count();
            let stop = |zone, target| self.leases.stop(zone, target, &mut self.outbox);
            self.drain.stop_more(stopping, stop);
        }
    }

    fn make_plan<'a>(
        &mut self,
        now_us: u64,
        nodes: &'a BTreeMap<String, NodeReport>,
    ) -> Vec<Move<'a>> {
        let (view, instances) = (&self.cluster_view, self.cluster_view.open_instances());
        self.limits.retain_rejections(|node, zone| {
            nodes.contains_key(node) && !instances.is_gone(zone) && !view.is_unloaded(zone)
        });
        let grid: Vec<_> = match self.unloads() {
            true => view.indexed_zones().filter(|zone| self.layout.has(*zone)).collect(),
            false => self.layout.zones().collect(),
        };
        let zones = grid.into_iter().chain(instances.open()).chain(self.partitions.zones());
        let neglected = |zone| self.limits.is_neglected(now_us, zone);
        let moves = balance::plan(zones, nodes, neglected, |zone| view.is_arriving(zone));
        let unowned = moves.iter().filter(|step| step.from.is_none());
        self.limits.track_unowned(now_us, unowned.map(|step| step.zone));
        moves
    }

    fn taker_of_wanted(&self, nodes: &BTreeMap<String, NodeReport>) -> Taker {
        match balance::taker_of_wanted(nodes, &self.name, self.rollout.easy_load_us()) {
            Some(name) if name == self.name => Taker::Here,
            Some(name) if !self.monitor.doubts(name) => Taker::Node(nodes[name].address.clone()),
            _ => Taker::Plan,
        }
    }

    fn begin_round<'a>(
        &self,
        now_us: u64,
        nodes: &'a BTreeMap<String, NodeReport>,
        accepts_zones: bool,
    ) -> Round<'a> {
        let busy = nodes.iter().filter(|(_, node)| node.zones.iter().any(balance::is_in_motion));
        Round {
            now_us,
            nodes,
            busy_nodes: busy.map(|(name, _)| name.as_str()).collect(),
            accepts_zones,
            in_grace: self.limits.is_in_grace(now_us),
            may_balance: self.limits.may_balance(now_us),
        }
    }

    /// Takes an unowned zone if the plan gives it to this node, or to one that has neglected it.
    /// Returns whether it did.
    fn take_unowned(&mut self, round: &Round, step: &Move) -> bool {
        if round.in_grace {
            return false;
        }
        let stay_us = match step.zone.instance() {
            Some(_) => SETTLE_US,
            None if self.cluster_view.is_arriving(step.zone) => WANTED_SETTLE_US,
            None => 0,
        };
        let stay_until_us = round.now_us + stay_us;
        if step.to == self.name {
            return self.take(step.zone, stay_until_us);
        }
        let taken = round.accepts_zones
            && self.limits.is_neglected(round.now_us, step.zone)
            && !round.busy_nodes.contains(step.to)
            && self.take(step.zone, stay_until_us);
        if taken {
            self.limits.record_rejection(step.to, step.zone);
        }
        taken
    }

    /// Whether a zone must leave because this node is draining, or because this node is unreachable
    /// and the plan's target is in service.
    fn must_evacuate(&self, round: &Round, step: &Move) -> bool {
        let unreachable = matches!(self.monitor.health(), Health::Unreachable(_));
        let target_is_fit = self.cluster_view.verdict().is_serving(step.to);
        self.is_draining()
            || (unreachable && target_is_fit && !round.in_grace && !round.accepts_zones)
    }

    /// Whether a zone must leave at once for a newer build, which has not already failed to load it.
    fn must_upgrade(&self, round: &Round, step: &Move) -> bool {
        self.leases.get(step.zone).is_some_and(ZoneLease::is_outdated)
            && BuildRank::of(&round.nodes[step.to]) > BuildRank::of(&round.nodes[&self.name])
            && !self.limits.has_rejected(step.to, step.zone)
            && self.cluster_view.verdict().is_serving(step.to)
    }

    /// `None` if an offer would probably not arrive. The target then takes the zone when the
    /// reports show it as unowned.
    fn offer_address(&self, round: &Round, step: &Move) -> Option<String> {
        (!self.monitor.doubts(step.to)).then(|| round.nodes[step.to].address.clone())
    }

    fn move_for_balance(&mut self, round: &Round, step: &Move) {
        let settled =
            self.leases.get(step.zone).is_some_and(|lease| lease.is_settled(round.now_us));
        // Where zones are loaded on demand, a node is often empty for a while, and that is no hurry.
        let is_urgent = step.urgent && !self.is_on_demand(step.zone);
        if round.may_balance
            && (is_urgent || settled)
            && !self.limits.has_rejected(step.to, step.zone)
            && self.cluster_view.verdict().is_serving(&self.name)
        {
            let target = round.nodes[step.to].address.clone();
            self.leases.stop(step.zone, Some(target), &mut self.outbox);
            self.limits.begin_cooldown(round.now_us);
        }
    }
}
