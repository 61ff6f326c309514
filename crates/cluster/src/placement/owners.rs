//! Which node runs each zone, and which zones of the grid should be running.
//!
//! A zone that has been unloaded is forgotten, so all of this grows only with the loaded zones.

use std::collections::{BTreeMap, BTreeSet};
use std::sync::Arc;

use zoneweave::ZoneId;
use zoneweave::internal::{Epoch, ZoneIdExt};
use zoneweave_proto::NodeReport;

use super::OpenInstances;

/// A zone that this many node lists in a row leave out is unloaded. One is too few, as it may have
/// been read before the zone's claim was made.
const ABSENT_LISTS: u8 = 2;
/// A zone that has entered the zone index is started and reported within this many node lists.
const ARRIVAL_LISTS: u8 = 6;

#[derive(Clone, Debug)]
struct Owner {
    epoch: Epoch,
    /// `None` once the zone has been unloaded. The entry stays while old reports still list the zone.
    address: Option<Arc<str>>,
    absent_lists: u8,
}

#[derive(Clone, Debug, Default)]
pub struct Owners {
    /// Some node loads zones on demand.
    unloads: bool,
    /// Kept when a report lapses: while the store is down, the last owner is the best guess.
    owners: BTreeMap<ZoneId, Owner>,
    /// The zones that a live node is starting or handing on.
    in_motion: BTreeSet<ZoneId>,
    /// The zones that the store says must be loaded, each with how many earlier lists said so.
    /// `None` until the first list.
    indexed: Option<BTreeMap<ZoneId, u8>>,
}

impl Owners {
    /// Takes the contents of a node list, and returns the zones whose owner has changed.
    pub fn handle_node_list(
        &mut self,
        nodes: &BTreeMap<String, NodeReport>,
        indexed: &[ZoneId],
        instances: &OpenInstances,
    ) -> Vec<ZoneId> {
        if !nodes.is_empty() {
            self.unloads = nodes.values().any(|node| node.unloads);
        }
        let lists = |zone| match &self.indexed {
            Some(before) => before.get(zone).map_or(0, |lists| lists.saturating_add(1)),
            None => u8::MAX,
        };
        let indexed = BTreeMap::from_iter(indexed.iter().map(|zone| (*zone, lists(zone))));
        let (mut changed, mut reported) = (Vec::new(), BTreeSet::new());
        self.in_motion.clear();
        for node in nodes.values() {
            for report in &node.zones {
                let (zone, epoch) = (ZoneId(report.zone), Epoch(report.epoch));
                reported.insert(zone);
                if epoch == Epoch(0) {
                    self.in_motion.insert(zone);
                } else if !instances.is_gone(zone) && self.claim(zone, epoch, &node.address) {
                    changed.push(zone);
                }
            }
        }
        self.owners.retain(|zone, owner| {
            let may_unload = self.unloads && zone.is_of_grid();
            let is_absent = may_unload && !reported.contains(zone) && !indexed.contains_key(zone);
            owner.absent_lists = if is_absent { owner.absent_lists + 1 } else { 0 };
            owner.absent_lists < ABSENT_LISTS && !instances.is_gone(*zone)
        });
        self.indexed = Some(indexed);
        changed
    }

    /// A node runs a zone. Returns whether its epoch is higher than any known.
    pub fn claim(&mut self, zone: ZoneId, epoch: Epoch, address: &str) -> bool {
        let is_news = epoch > self.epoch(zone);
        if is_news {
            let address = Some(address.into());
            self.owners.insert(zone, Owner { epoch, address, absent_lists: 0 });
        }
        is_news
    }

    /// A node has unloaded a zone. Returns whether that is the latest news of it.
    pub fn unload(&mut self, zone: ZoneId, epoch: Epoch) -> bool {
        let is_news =
            epoch > self.epoch(zone) || (epoch == self.epoch(zone) && self.address(zone).is_some());
        if is_news {
            self.owners.insert(zone, Owner { epoch, address: None, absent_lists: 0 });
        }
        is_news
    }

    pub fn address(&self, zone: ZoneId) -> Option<&Arc<str>> {
        self.owners.get(&zone)?.address.as_ref()
    }

    pub fn addresses(&self) -> impl Iterator<Item = &str> {
        self.owners.values().filter_map(|owner| owner.address.as_deref())
    }

    pub fn epoch(&self, zone: ZoneId) -> Epoch {
        self.owners.get(&zone).map_or(Epoch(0), |owner| owner.epoch)
    }

    pub fn epochs(&self) -> impl Iterator<Item = (ZoneId, Epoch)> {
        self.owners.iter().map(|(zone, owner)| (*zone, owner.epoch))
    }

    pub fn is_on_demand(&self, zone: ZoneId) -> bool {
        self.unloads && zone.is_of_grid()
    }

    pub fn is_unloaded(&self, zone: ZoneId) -> bool {
        self.is_on_demand(zone) && self.address(zone).is_none() && !self.in_motion.contains(&zone)
    }

    pub fn indexed(&self) -> impl Iterator<Item = ZoneId> {
        self.indexed.iter().flat_map(BTreeMap::keys).copied()
    }

    pub fn is_indexed(&self, zone: ZoneId) -> bool {
        self.lists(zone).is_some()
    }

    pub fn is_arriving(&self, zone: ZoneId) -> bool {
        self.is_on_demand(zone) && self.lists(zone).is_none_or(|lists| lists < ARRIVAL_LISTS)
    }

    fn lists(&self, zone: ZoneId) -> Option<u8> {
        self.indexed.as_ref()?.get(&zone).copied()
    }
}

#[cfg(test)]
mod tests {
    use zoneweave_proto::ZoneReport;

    use super::*;

    const ZONE: ZoneId = ZoneId(3);

    fn list(owners: &mut Owners, epoch: Option<u32>, indexed: &[ZoneId]) {
        let zones = epoch.map(|epoch| ZoneReport { zone: ZONE.0, epoch, ..Default::default() });
        let node = NodeReport { unloads: true, zones: Vec::from_iter(zones), ..Default::default() };
        owners.handle_node_list(&[("node".into(), node)].into(), indexed, &Default::default());
    }

    #[test]
    fn a_claim_outlasts_one_list_that_lacks_its_zone_and_a_dead_owner_stays_while_it_is_indexed() {
        let mut owners = Owners::default();
        owners.claim(ZONE, Epoch(1), "node");
        list(&mut owners, None, &[]);
        (0..10).for_each(|_| list(&mut owners, None, &[ZONE]));
        assert!(owners.address(ZONE).is_some() && !owners.is_arriving(ZONE));
        (0..2).for_each(|_| list(&mut owners, None, &[]));
        assert!(owners.is_unloaded(ZONE) && owners.epochs().next().is_none());
    }

    #[test]
    fn an_old_report_does_not_bring_an_unloaded_zone_back() {
        let mut owners = Owners::default();
        list(&mut owners, Some(1), &[ZONE]);
        assert!(owners.unload(ZONE, Epoch(1)) && !owners.unload(ZONE, Epoch(1)));
        (0..3).for_each(|_| list(&mut owners, Some(1), &[ZONE]));
        assert!(owners.is_unloaded(ZONE));
        list(&mut owners, Some(0), &[ZONE]);
        assert!(!owners.is_unloaded(ZONE), "another load has begun");
        assert!(owners.claim(ZONE, Epoch(2), "node") && !owners.unload(ZONE, Epoch(1)));
    }
}
