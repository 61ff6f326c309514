//! What a process knows of the rest of the cluster: the time, the live nodes, and who runs what.

use std::collections::{BTreeMap, BTreeSet};
use std::sync::Arc;

use prost::Message;
use zoneweave::ZoneId;
use zoneweave::internal::Epoch;
use zoneweave_proto::{Claim, GatewayReport, NodeReport};
use zoneweave_store::{MAX_LEAD_US, NodeList};

use super::{OpenInstances, Verdict};
use crate::{MS, Partitions};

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
    /// Kept when a report lapses: while the store is down, the last owner is the best guess.
    owners: BTreeMap<ZoneId, (Epoch, Arc<str>)>,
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
        self.owners.retain(|zone, _| !self.open_instances.is_gone(*zone));
        let decode = |(name, bytes)| Some((name, NodeReport::decode(bytes).ok()?));
        let nodes: BTreeMap<_, _> = node_list.nodes.into_iter().filter_map(decode).collect();
        let mut changed = Vec::new();
        for node in nodes.values() {
            let zones = node.zones.iter().filter(|z| self.claim(z.zone, z.epoch, &node.address));
            changed.extend(zones.map(|report| ZoneId(report.zone)));
        }
        let decode = |(name, bytes)| Some((name, GatewayReport::decode(bytes).ok()?));
        let gateways = node_list.gateways.into_iter().filter_map(decode).collect();
        self.verdict = Verdict::of(&nodes, &gateways);
        (self.nodes, self.gateways) = (nodes, gateways);
        changed
    }

    /// Takes a node's claim that it runs a zone. Returns whether its epoch is higher than any
    /// known.
    pub fn handle_claim(&mut self, claim: &Claim) -> bool {
        self.claim(claim.zone, claim.epoch, &claim.address)
    }

    fn claim(&mut self, zone: u32, epoch: u32, address: &str) -> bool {
        let newer =
            Epoch(epoch) > self.epoch(ZoneId(zone)) && !self.open_instances.is_gone(ZoneId(zone));
        if newer {
            self.owners.insert(ZoneId(zone), (Epoch(epoch), address.into()));
        }
        newer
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

    /// The address of the node that has a zone's highest known epoch.
    pub fn owner(&self, zone: ZoneId) -> Option<&Arc<str>> {
        self.owners.get(&zone).map(|(_, address)| address)
    }

    /// A zone's highest known epoch, or 0.
    pub fn epoch(&self, zone: ZoneId) -> Epoch {
        self.owners.get(&zone).map_or(Epoch(0), |(epoch, _)| *epoch)
    }

    /// Every zone's highest known epoch.
    pub(super) fn epochs(&self) -> impl Iterator<Item = (ZoneId, Epoch)> {
        self.owners.iter().map(|(zone, (epoch, _))| (*zone, *epoch))
    }

    /// A view that has forgotten everything but the clock.
    pub(crate) fn with_clock_only(&self) -> ClusterView {
        ClusterView { clock: self.clock, ..ClusterView::default() }
    }

    /// Every address worth keeping a stream to.
    pub fn addresses(&self) -> BTreeSet<&str> {
        let live = self.nodes.values().map(|node| node.address.as_str());
        live.chain(self.owners.values().map(|(_, address)| &**address)).collect()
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
