//! Decides when the nodes of a build that saves more begin to get zones.
//!
//! A zone that such a build has saved can never go back, and draws after it every zone that it has
//! entities or mail for. So the first new node of a large cluster would soon have the whole world. The
//! new nodes therefore stand by until they are as many as the old ones, or can easily carry the world.

use std::collections::{BTreeMap, BTreeSet};

use zoneweave_engine::SaveRank;
use zoneweave_proto::NodeReport;

use super::balance::save_rank;

pub struct Rollout {
    /// The load that any node is taken to carry with ease: half of one core.
    easy_load_us: u64,
    /// The newest saves that a zone may have made. It outlasts the node that made them, so that the
    /// replacement of that node does not stand by.
    world_saves: SaveRank,
}

impl Rollout {
    pub fn new(tick_rate_hz: u32) -> Rollout {
        let easy_load_us = 500_000 / u64::from(tick_rate_hz);
        Rollout { easy_load_us, world_saves: SaveRank::default() }
    }

    pub fn easy_load_us(&self) -> u64 {
        self.easy_load_us
    }

    pub fn world_saves(&self) -> SaveRank {
        self.world_saves
    }

    /// Takes the latest reports. While `all_placed`, every zone has an owner, so no other build's saves count.
    pub fn observe(&mut self, nodes: &BTreeMap<String, NodeReport>, all_placed: bool) {
        let all_run =
            all_placed && nodes.values().flat_map(|node| &node.zones).all(|z| z.epoch > 0);
        let remembered = if all_run { SaveRank::default() } else { self.world_saves };
        self.world_saves = remembered.max(newest_running(nodes));
    }

    /// The nodes that are to get no zones yet.
    pub fn standing_by(&self, nodes: &BTreeMap<String, NodeReport>) -> BTreeSet<String> {
        let reported = |node: &NodeReport| SaveRank {
            version: node.world_save_version,
            size: node.world_save_size,
        };
        let world_saves = nodes.values().map(reported).fold(newest_running(nodes), SaveRank::max);
        let staying = nodes.iter().filter(|(_, node)| !node.draining);
        let (newer, older): (Vec<_>, Vec<_>) =
            staying.partition(|(_, node)| save_rank(node) > world_saves);
        let able = older.iter().filter(|(_, node)| save_rank(node) == world_saves).count();
        let zones = nodes.values().flat_map(|node| &node.zones);
        let load_us: u64 = zones.map(|zone| u64::from(zone.load_us)).sum();
        let is_early = newer.len() < able && load_us > newer.len() as u64 * self.easy_load_us;
        newer.into_iter().filter(|_| is_early).map(|(name, _)| name.clone()).collect()
    }
}

fn newest_running(nodes: &BTreeMap<String, NodeReport>) -> SaveRank {
    let running = nodes.values().filter(|node| node.zones.iter().any(|zone| zone.epoch > 0));
    running.map(save_rank).max().unwrap_or_default()
}

#[cfg(test)]
mod tests {
    use zoneweave_proto::ZoneReport;

    use super::*;

    /// Each node has a save version, and the load of its one zone if it has any.
    fn reports(nodes: &[(u32, Option<u32>)]) -> BTreeMap<String, NodeReport> {
        let report = |&(save_version, load_us): &(u32, Option<u32>)| {
            let zone = |load_us| ZoneReport { epoch: 1, load_us, ..ZoneReport::default() };
            let zones = Vec::from_iter(load_us.map(zone));
            NodeReport { save_version, zones, ..NodeReport::default() }
        };
        nodes.iter().enumerate().map(|(n, node)| (n.to_string(), report(node))).collect()
    }

    const BUSY: (u32, Option<u32>) = (1, Some(20_000));
    const NEW: (u32, Option<u32>) = (2, None);

    fn standing_by(nodes: &[(u32, Option<u32>)]) -> usize {
        Rollout::new(30).standing_by(&reports(nodes)).len()
    }

    #[test]
    fn new_nodes_stand_by_until_they_are_as_many_as_the_old_or_the_load_is_light() {
        assert_eq!(standing_by(&[BUSY, BUSY, BUSY, NEW, NEW]), 2);
        assert_eq!(standing_by(&[BUSY, BUSY, NEW, NEW]), 0);
        assert_eq!(standing_by(&[(1, Some(8000)), (1, Some(8000)), NEW]), 0);
        assert_eq!(standing_by(&[BUSY, BUSY, BUSY, (2, Some(0)), NEW]), 0, "it has begun");
    }

    #[test]
    fn the_saves_of_a_dead_node_are_remembered_until_every_zone_runs_without_it() {
        let mut rollout = Rollout::new(30);
        rollout.observe(&reports(&[BUSY, BUSY, (2, Some(0))]), true);
        rollout.observe(&reports(&[BUSY, BUSY]), false);
        let mut nodes = reports(&[BUSY, BUSY, NEW]);
        nodes.get_mut("0").unwrap().world_save_version = rollout.world_saves().version;
        assert_eq!(Rollout::new(30).standing_by(&nodes).len(), 0);

        rollout.observe(&reports(&[BUSY, BUSY]), true);
        assert_eq!(rollout.world_saves().version, 1);
    }
}
