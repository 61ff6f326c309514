//! What a process knows of the rest of the cluster: the time, the live nodes, and who runs what.

use std::collections::{BTreeMap, BTreeSet};
use std::sync::Arc;

use prost::Message;
use zoneweave::internal::{Epoch, LayoutExt};
use zoneweave::{Layout, ZoneId};
use zoneweave_proto::{Claim, GatewayReport, NodeReport};
use zoneweave_store::{MAX_LEAD_US, NodeList};

use super::owners::Owners;
use super::{OpenInstances, Verdict};
use crate::{MS, Partitions, Tuning};

/// Estimates the world's age, which the store keeps, from a process's own monotonic clock.
///
/// The process sends the age back with each report. That lets the store tell a step of its own wall
/// clock from time that has passed, so such a step changes only the time of day.
///
/// The estimate is corrected by a few milliseconds at a time, backwards too. A caller that needs it
/// never to go back keeps the highest value seen.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
pub struct Clock {
    offset_us: Option<i64>,
    /// The highest lower bound on the offset that any answer has given.
    min_offset_us: Option<i64>,
    /// When the offset last jumped, and by how much.
    jump_us: (u64, i64),
    /// The store's own clock less the world's age.
    origin_us: Option<u64>,
    down_us: u64,
}

impl Clock {
    /// The world's age, or 0 until the store has been heard from.
    ///
    /// A local time from before the last jump keeps the age that it had. Otherwise an old login
    /// could be taken for a newer one.
    pub fn world_us(self, local_us: u64) -> u64 {
        let later_jump_us = if local_us < self.jump_us.0 { self.jump_us.1 } else { 0 };
        self.offset_us.map_or(0, |offset| local_us.saturating_add_signed(offset - later_jump_us))
    }

    /// How much of the world's age has passed while no node ran.
    pub fn down_us(self) -> u64 {
        self.down_us
    }

    /// When the world's age was 0, since 1970, by the store's clock as it is set now.
    pub(crate) fn origin_us(self) -> Option<u64> {
        self.origin_us
    }

    /// The store's own clock, by which leases, reports and tickets lapse.
    pub(crate) fn wall_us(self, local_us: u64) -> Option<u64> {
        self.origin_us.map(|origin_us| origin_us.saturating_add(self.world_us(local_us)))
    }

    /// A lower bound on the world's age. Unlike the estimate, it can be reported to the store
    /// repeatedly without pushing the world's clock ahead.
    pub(super) fn min_world_us(self, local_us: u64) -> u64 {
        self.min_offset_us.map_or(0, |min| local_us.saturating_add_signed(min))
    }

    /// Takes an answer. The store read its clocks at some time between `asked_us` and
    /// `answered_us`.
    fn observe(&mut self, asked_us: u64, answered_us: u64, node_list: &NodeList) {
        // The store mistakes a very late report for a step of its clock, and then answers with a
        // stale age. So a slow answer does not move the origin.
        if self.origin_us.is_none() || answered_us - asked_us < MAX_LEAD_US {
            self.origin_us = Some(node_list.wall_us.saturating_sub(node_list.clock_us));
        }
        self.down_us = node_list.down_us;
        let store_us = node_list.clock_us.min(1 << 60) as i64;
        let (min, max) = (store_us - answered_us as i64, store_us - asked_us as i64);
        self.min_offset_us = self.min_offset_us.max(Some(min));
        let middle = min.midpoint(max);
        let Some(offset) = self.offset_us else {
            self.offset_us = Some(middle);
            return;
        };
        const STEP_US: i64 = 10 * MS as i64;
        // A slow answer gives wide bounds, so only move the offset far enough to be within them.
        let target = if max - min < STEP_US { middle } else { offset.clamp(min, max) };
        let error = target - offset;
        let jumps = error > 10 * STEP_US;
        if jumps {
            self.jump_us = (answered_us, error);
        }
        let step = if jumps { error } else { (error / 4).max(-STEP_US) };
        self.offset_us = Some(offset + step);
    }
}

/// The latest that a process has heard of the cluster.
#[derive(Clone, Debug, Default)]
pub struct ClusterView {
    clock: Clock,
    open_instances: OpenInstances,
    nodes: BTreeMap<String, NodeReport>,
    gateways: BTreeMap<String, GatewayReport>,
    verdict: Verdict,
    owners: Owners,
}

impl ClusterView {
    /// Takes a node list that was asked for and answered at these local times. Returns the zones
    /// whose owner changed.
    pub fn handle_node_list(
        &mut self,
        (asked_us, answered_us): (u64, u64),
        node_list: NodeList,
    ) -> Vec<ZoneId> {
        self.clock.observe(asked_us, answered_us, &node_list);
        self.open_instances = OpenInstances::of(&node_list);
        let decode = |(name, bytes)| Some((name, NodeReport::decode(bytes).ok()?));
        let nodes: BTreeMap<_, _> = node_list.nodes.into_iter().filter_map(decode).collect();
        let changed = self.owners.handle_node_list(&nodes, &node_list.zones, &self.open_instances);
        let decode = |(name, bytes)| Some((name, GatewayReport::decode(bytes).ok()?));
        let gateways = node_list.gateways.into_iter().filter_map(decode).collect();
        self.verdict = Verdict::of(&nodes, &gateways);
        (self.nodes, self.gateways) = (nodes, gateways);
        changed
    }

    /// Takes a node's claim that it runs a zone, or has unloaded it. Returns whether that changes the
    /// zone's owner.
    pub fn handle_claim(&mut self, claim: &Claim) -> bool {
        let (zone, epoch) = (ZoneId(claim.zone), Epoch(claim.epoch));
        if claim.unloaded {
            return self.owners.unload(zone, epoch);
        }
        !self.open_instances.is_gone(zone) && self.owners.claim(zone, epoch, &claim.address)
    }

    /// The world's clock.
    pub fn clock(&self) -> Clock {
        self.clock
    }

    /// The instances that are open.
    pub fn open_instances(&self) -> &OpenInstances {
        &self.open_instances
    }

    /// The live nodes by name. A zone with epoch 0 is one that a node is starting or handing on.
    pub fn nodes(&self) -> &BTreeMap<String, NodeReport> {
        &self.nodes
    }

    /// The live gateways by name.
    pub fn gateways(&self) -> &BTreeMap<String, GatewayReport> {
        &self.gateways
    }

    /// Whether some live node's build has named kinds, so that the partitions should be running.
    pub fn runs_partitions(&self) -> bool {
        self.nodes.values().any(|node| node.named_kinds > 0)
    }

    /// How many partitions should be running, and are not.
    pub fn partitions_unowned(&self, partitions: Partitions) -> usize {
        let reports = self.nodes.values().flat_map(|node| &node.zones);
        let running: BTreeSet<_> =
            reports.filter(|z| z.epoch > 0).map(|z| ZoneId(z.zone)).collect();
        let unowned = partitions.zones().filter(|zone| !running.contains(zone));
        if self.runs_partitions() { unowned.count() } else { 0 }
    }

    /// Which nodes and gateways are in service.
    pub fn verdict(&self) -> &Verdict {
        &self.verdict
    }

    /// The address of the node that has a zone's highest known epoch, unless it has unloaded the zone.
    pub fn owner(&self, zone: ZoneId) -> Option<&Arc<str>> {
        self.owners.address(zone)
    }

    /// A zone's highest known epoch, or 0.
    pub fn epoch(&self, zone: ZoneId) -> Epoch {
        self.owners.epoch(zone)
    }

    /// Every zone's highest known epoch.
    pub(super) fn epochs(&self) -> impl Iterator<Item = (ZoneId, Epoch)> {
        self.owners.epochs()
    }

    /// Whether a zone is of the grid, in a world that loads those on demand.
    pub fn is_on_demand(&self, zone: ZoneId) -> bool {
        self.owners.is_on_demand(zone)
    }

    /// Whether a zone is loaded on demand, and no node is known to have it or to be starting it.
    pub fn is_unloaded(&self, zone: ZoneId) -> bool {
        self.owners.is_unloaded(zone)
    }

    /// The zones of the grid that the store says must be loaded, in order.
    pub(super) fn indexed_zones(&self) -> impl Iterator<Item = ZoneId> {
        self.owners.indexed()
    }

    pub(super) fn is_indexed(&self, zone: ZoneId) -> bool {
        self.owners.is_indexed(zone)
    }

    /// Whether a zone is loaded on demand, and has been needed too briefly for reports to show it running.
    pub(super) fn is_arriving(&self, zone: ZoneId) -> bool {
        self.owners.is_arriving(zone)
    }

    /// The zones of the grid that are running or should be, in order.
    pub fn expected_zones(&self, layout: Layout) -> Vec<ZoneId> {
        let unloads = match self.nodes.is_empty() {
            true => Tuning::default().unloads(layout),
            false => self.nodes.values().all(|node| node.unloads),
        };
        if !unloads {
            return layout.zones().collect();
        }
        let reports = self.nodes.values().flat_map(|node| &node.zones);
        let running = reports.filter(|z| z.epoch > 0).map(|z| ZoneId(z.zone));
        let needed = self.indexed_zones().filter(|zone| !self.is_arriving(*zone));
        Vec::from_iter(BTreeSet::from_iter(running.chain(needed).filter(|zone| layout.has(*zone))))
    }

    /// The address of the node to ask for a zone that is unloaded. Processes with the same view ask
    /// the same node, which is one in service if there is any.
    pub(crate) fn node_to_ask(&self, zone: ZoneId) -> Option<&str> {
        let unfitness =
            |name: &str, node: &NodeReport| (node.draining, !self.verdict.is_serving(name));
        let least = self.nodes.iter().map(|(name, node)| unfitness(name, node)).min()?;
        let fit = self.nodes.iter().filter(|(name, node)| unfitness(name, node) == least);
        let fit = Vec::from_iter(fit.map(|(_, node)| node.address.as_str()));
        Some(fit[(zone.column() + zone.row()) as usize % fit.len()])
    }

    /// A view that has forgotten everything but the clock.
    pub(crate) fn with_clock_only(&self) -> ClusterView {
        ClusterView { clock: self.clock, ..ClusterView::default() }
    }

    /// Every address worth keeping a stream to.
    pub fn addresses(&self) -> BTreeSet<&str> {
        let live = self.nodes.values().map(|node| node.address.as_str());
        live.chain(self.owners.addresses()).collect()
    }
}

#[cfg(test)]
mod tests {
    use zoneweave::internal::ZoneIdExt;
    use zoneweave_proto::ZoneReport;

    use super::*;

    #[test]
    fn partitions_count_as_unowned_only_while_a_node_has_kinds() {
        let unowned = |named_kinds| {
            let zone = |(n, epoch)| ZoneReport {
                zone: ZoneId::of_partition(n).0,
                epoch,
                ..Default::default()
            };
            let zones = [(0, 1), (1, 0)].map(zone).into();
            let report = NodeReport { named_kinds, zones, ..Default::default() };
            let nodes = [("node".to_owned(), report.encode_to_vec().into())].into_iter().collect();
            let mut view = ClusterView::default();
            view.handle_node_list((0, 0), NodeList { nodes, ..NodeList::default() });
            view.partitions_unowned(Partitions::new(4).unwrap())
        };
        assert_eq!([unowned(0), unowned(1)], [0, 3]);
    }
}
