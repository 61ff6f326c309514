//! What a node remembers about writes that the store has lost.
//!
//! If the whole store rolled back, the node starts over from what the store has, but skips the
//! epochs and instance numbers that it had seen. Entity ids and the keys of outside calls are made
//! of those, and may be known outside the cluster. A zone that is loaded on demand may next be loaded
//! by a node that has seen none of this, so its epoch is raised in the store at once.
//!
//! If only part of the store rolled back, as one master of a Redis Cluster can, no state is left
//! that all zones agree on. The node then halts the world.

use std::collections::{BTreeMap, BTreeSet};

use zoneweave::ZoneId;
use zoneweave::internal::{Epoch, ZoneIdExt};
use zoneweave_store::Request;

use super::ClusterView;

/// The most epochs that are raised with one report.
const MAX_RAISES: usize = 256;

#[derive(Default)]
pub struct LostWrites {
    /// The highest epochs of the zones that have been loaded on demand in this era. None is dropped, as
    /// a rollback can be of any depth. For the largest world they take about 1 MB.
    recent_epochs: BTreeMap<ZoneId, Epoch>,
    /// The zones whose used epochs have yet to be sent to the store.
    unraised: BTreeSet<ZoneId>,
    /// Each zone's highest epoch before a rollback.
    used_epochs: BTreeMap<ZoneId, Epoch>,
    /// The highest instance number before a rollback.
    last_used_instance: u32,
    /// A zone whose writes the store has lost while it kept those of others.
    damaged_zone: Option<ZoneId>,
}

impl LostWrites {
    /// The state for the node that replaces this one after a rollback. `view` is the old node's.
    pub fn after_rollback(&self, view: &ClusterView) -> LostWrites {
        let mut used_epochs = self.used_epochs.clone();
        let recent = self.recent_epochs.iter().map(|(zone, epoch)| (*zone, *epoch));
        for (zone, epoch) in view.epochs().chain(recent) {
            let used = used_epochs.entry(zone).or_default();
            *used = epoch.max(*used);
        }
        let last_used_instance = view.open_instances().last().max(self.last_used_instance);
        let on_demand = used_epochs.keys().copied().filter(|zone| view.is_on_demand(*zone));
        let unraised = on_demand.chain(self.unraised.iter().copied()).collect();
        LostWrites { used_epochs, unraised, last_used_instance, ..LostWrites::default() }
    }

    /// Remembers the epoch of a zone whose owner has changed, if the view will forget it.
    pub fn observe(&mut self, zone: ZoneId, view: &ClusterView) {
        if view.is_on_demand(zone) {
            self.recent_epochs.insert(zone, view.epoch(zone).max(self.recent_epoch(zone)));
        }
    }

    /// The highest epoch that a zone was seen to be loaded at in this era, or 0.
    pub fn recent_epoch(&self, zone: ZoneId) -> Epoch {
        self.recent_epochs.get(&zone).copied().unwrap_or_default()
    }

    /// The next epochs to raise in the store.
    pub fn poll_raises(&mut self) -> Vec<(ZoneId, Epoch)> {
        let zones =
            Vec::from_iter(std::iter::from_fn(|| self.unraised.pop_first()).take(MAX_RAISES));
        zones.into_iter().map(|zone| (zone, self.used_epoch(zone))).collect()
    }

    /// A zone's epoch could not be raised.
    pub fn raise_again(&mut self, zone: ZoneId) {
        self.unraised.insert(zone);
    }

    /// The highest epoch that a zone had before a rollback, or 0.
    pub fn used_epoch(&self, zone: ZoneId) -> Epoch {
        self.used_epochs.get(&zone).copied().unwrap_or_default()
    }

    /// The store has lost writes of this zone alone, so the world must be halted.
    pub fn mark_damaged(&mut self, zone: ZoneId) {
        self.damaged_zone = Some(zone);
    }

    /// The writes that the store still needs: the halt, and its count of instances.
    pub fn requests(&self, view: &ClusterView) -> Vec<Request> {
        let mut requests = Vec::new();
        if let Some(zone) = self.damaged_zone {
            let why = format!("the store has lost writes of zone {zone}, and kept those of others");
            requests.push(Request::SetHalt(Some(why)));
        }
        if view.open_instances().last() < self.last_used_instance {
            let last = ZoneId::of_instance(self.last_used_instance);
            requests.push(Request::RestoreInstance(last, None));
        }
        requests
    }
}

#[cfg(test)]
mod tests {
    use prost::Message;
    use zoneweave_proto::{Claim, NodeReport};
    use zoneweave_store::NodeList;

    use super::*;

    fn view(epoch: u32, last_instance: u32) -> ClusterView {
        let mut view = ClusterView::default();
        view.handle_node_list((0, 0), NodeList { last_instance, ..NodeList::default() });
        view.handle_claim(&Claim { zone: 0, epoch, address: "node".into(), unloaded: false });
        view
    }

    #[test]
    fn the_highest_numbers_in_use_are_remembered_through_several_rollbacks() {
        let lost = LostWrites::default().after_rollback(&view(9, 5)).after_rollback(&view(4, 2));
        assert_eq!([0, 1].map(|zone| lost.used_epoch(ZoneId(zone))), [Epoch(9), Epoch(0)]);
        let restore = Request::RestoreInstance(ZoneId::of_instance(5), None);
        assert_eq!(lost.requests(&view(1, 2)), [restore]);
        assert_eq!(lost.requests(&view(1, 5)), []);
    }

    #[test]
    fn a_rollback_raises_every_zone_that_was_loaded_on_demand_however_long_ago() {
        let report = NodeReport { unloads: true, ..Default::default() }.encode_to_vec().into();
        let list = NodeList {
            nodes: [("node".to_owned(), report)].into_iter().collect(),
            ..NodeList::default()
        };
        let (mut lost, mut view) = (LostWrites::default(), ClusterView::default());
        for zone in 0..10_000 {
            view.handle_node_list((0, 0), list.clone());
            view.handle_claim(&Claim { zone, epoch: 3, address: "node".into(), unloaded: false });
            lost.observe(ZoneId(zone), &view);
        }
        let mut lost = lost.after_rollback(&view);
        let raises = Vec::from_iter((0..100).flat_map(|_| lost.poll_raises()));
        assert!(raises.into_iter().eq((0..10_000).map(|zone| (ZoneId(zone), Epoch(3)))));
    }

    #[test]
    fn a_halt_is_asked_for_until_the_node_starts_over() {
        let (mut lost, view) = (LostWrites::default(), view(1, 0));
        lost.mark_damaged(ZoneId(0));
        assert!(matches!(lost.requests(&view)[..], [Request::SetHalt(Some(_))]));
        assert_eq!(lost.after_rollback(&view).requests(&view), []);
    }
}
