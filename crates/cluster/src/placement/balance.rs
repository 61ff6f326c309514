//! Who should run what. Every node works out the same plan from the same reports and carries out
//! its own part, so no node leads. Where plans differ, leases settle it.

use std::collections::{BTreeMap, BTreeSet};

use zoneweave::ZoneId;
use zoneweave_proto::{NodeReport, ZoneReport};

/// What a zone weighs beside its measured load, so that an idle world is spread by count.
const BASE_LOAD_US: u64 = 100;

/// Limits the work that one round puts on the store.
const MAX_MOVES: usize = 32;

/// One step of a plan.
#[derive(Clone, Debug, PartialEq, Eq)]
pub struct Move<'a> {
    pub zone: ZoneId,
    /// `None` for a zone that nobody runs.
    pub from: Option<&'a str>,
    pub to: &'a str,
    /// Whether it should happen even if the zone has only just moved.
    pub urgent: bool,
}

struct NodeLoad<'a> {
    name: &'a str,
    /// Those that may be moved, with their loads and whether they are slow to move.
    zones: Vec<((ZoneId, u64), bool)>,
    pinned: usize,
    load: u64,
    /// Whether no other node's build has saves that this one's cannot read.
    newest: bool,
}

/// Whether a zone is starting or changing nodes, and can be expected to be done soon. Instances do
/// not count, as some are always starting.
pub fn is_in_motion(zone: &ZoneReport) -> bool {
    zone.epoch == 0 && !zone.failing && ZoneId(zone.zone).instance().is_none()
}

/// Whether a zone is starting or changing nodes, and cannot be expected to be done soon.
pub fn is_held_up(zone: &ZoneReport) -> bool {
    zone.epoch == 0 && zone.failing
}

/// The moves that leave no zone unowned or on a draining node, and then even out the load.
///
/// While builds differ, zones go only to the newest, since an older one could not load them.
/// A `neglected` zone may be one that nobody can load, so it weighs nothing and holds nothing up.
/// Nor does one that is slow to leave a draining node.
pub fn plan(
    all: impl Iterator<Item = ZoneId>,
    nodes: &BTreeMap<String, NodeReport>,
    neglected: impl Fn(ZoneId) -> bool,
) -> Vec<Move<'_>> {
    let (mut node_loads, mut unplaced, mut owned) = (Vec::new(), Vec::new(), BTreeSet::new());
    let rank = |node: &NodeReport| (node.save_version, node.save_size);
    let newest = nodes.values().filter(|node| !node.draining).map(rank).max();
    for (name, report) in nodes {
        let zones = report.zones.iter();
        let zones: Vec<_> =
            zones.map(|z| (ZoneId(z.zone), BASE_LOAD_US + u64::from(z.load_us))).collect();
        owned.extend(zones.iter().map(|(zone, _)| *zone));
        if report.draining {
            unplaced
                .extend(zones.into_iter().map(|(zone, load)| (zone, load, Some(name.as_str()))));
        } else {
            let load = zones.iter().map(|(_, load)| load).sum();
            let stays = |listed: &ZoneReport| listed.pinned || is_held_up(listed);
            let free = zones.into_iter().zip(&report.zones).filter(|(_, listed)| !stays(listed));
            node_loads.push(NodeLoad {
                name,
                load,
                zones: free.map(|(zone, listed)| (zone, listed.failing)).collect(),
                pinned: report.zones.iter().filter(|listed| listed.pinned).count(),
                newest: Some(rank(report)) == newest,
            });
        }
    }
    let unowned = all.filter(|zone| !owned.contains(zone));
    unplaced.extend(unowned.map(|zone| (zone, BASE_LOAD_US, None)));
    unplaced.sort_by_key(|(_, load, _)| std::cmp::Reverse(*load));

    let mut moves = Vec::new();
    let mut in_motion = nodes.values().any(|node| node.zones.iter().any(is_in_motion));
    let reports = nodes.values().flat_map(|node| &node.zones);
    let slow: BTreeSet<_> = reports.filter(|z| is_held_up(z)).map(|z| ZoneId(z.zone)).collect();
    for (zone, load, from) in unplaced {
        let Some(node_load) =
            node_loads.iter_mut().min_by_key(|node_load| (!node_load.newest, node_load.load))
        else {
            break;
        };
        if !slow.contains(&zone) && (from.is_some() || !neglected(zone)) {
            node_load.load += load;
            in_motion |= zone.instance().is_none();
        }
        moves.push(Move { zone, from, to: node_load.name, urgent: true });
    }
    if !in_motion {
        moves.extend(std::iter::from_fn(|| even_out(&mut node_loads)).take(MAX_MOVES));
    }
    moves
}

/// Moves one zone to the lightest node, if that is a clear gain. The margins keep noise in the
/// measurements from moving zones back and forth.
fn even_out<'a>(node_loads: &mut [NodeLoad<'a>]) -> Option<Move<'a>> {
    node_loads.sort_by_key(|node_load| (node_load.load, node_load.name));
    let first = node_loads.iter().position(|node_load| node_load.newest)?;
    let (lightest, others) = node_loads[first..].split_first_mut()?;
    let urgent = lightest.load == 0;
    others.iter_mut().rev().filter(|donor| donor.zones.len() + donor.pinned > 1).find_map(|donor| {
        let gap = donor.load - lightest.load;
        let gain = |load: u64| urgent || (gap > donor.load / 3 && load * 4 <= gap * 3);
        let fitting = donor.zones.iter().enumerate().filter(|(_, ((_, load), _))| gain(*load));
        let (index, _) =
            fitting.min_by_key(|(_, ((_, load), slow))| (*slow, load.abs_diff(gap / 2)))?;
        let ((zone, load), _) = donor.zones.remove(index);
        (donor.load, lightest.load) = (donor.load - load, lightest.load + load);
        Some(Move { zone, from: Some(donor.name), to: lightest.name, urgent })
    })
}

#[cfg(test)]
mod tests {
    use zoneweave::Layout;

    use super::*;

    fn moves(loads: &[&[u32]]) -> Vec<(u32, String)> {
        let mut next = 0..;
        let mut report = |loads: &[u32]| {
            let zone =
                |(&load_us, zone)| ZoneReport { zone, epoch: 1, load_us, ..Default::default() };
            NodeReport {
                zones: loads.iter().zip(&mut next).map(zone).collect(),
                ..Default::default()
            }
        };
        let nodes = loads.iter().enumerate().map(|(n, loads)| (n.to_string(), report(loads)));
        let layout = Layout::new(4, 1, 256).unwrap();
        plan(layout.zones(), &nodes.collect(), |_| false)
            .iter()
            .map(|step| (step.zone.0, step.to.into()))
            .collect()
    }

    /// Each node has a save version, a save size, whether it drains, and some of four idle zones.
    fn ranked_moves(nodes: &[(u32, u32, bool, &[u32])]) -> Vec<(u32, String)> {
        let report = |&(save_version, save_size, draining, zones): &(u32, u32, bool, &[u32])| {
            let zones =
                zones.iter().map(|&zone| ZoneReport { zone, epoch: 1, ..Default::default() });
            NodeReport {
                save_version,
                save_size,
                draining,
                zones: zones.collect(),
                ..Default::default()
            }
        };
        let nodes = nodes.iter().enumerate().map(|(n, node)| (n.to_string(), report(node)));
        plan(Layout::new(4, 1, 256).unwrap().zones(), &nodes.collect(), |_| false)
            .iter()
            .map(|step| (step.zone.0, step.to.into()))
            .collect()
    }

    #[test]
    fn zones_go_only_to_the_newest_build_however_idle_an_older_one_is() {
        for (version, size) in [(1, 11), (2, 3)] {
            let (old, new) = ((1, 10, false, &[][..]), (version, size, false, &[0, 1][..]));
            let moves = ranked_moves(&[old, new, (1, 10, true, &[2])]);
            assert_eq!(moves, [(2, "1".into()), (3, "1".into())]);
            assert_eq!(ranked_moves(&[old, (version, size, false, &[0, 1, 2, 3])]), []);
        }
    }

    #[test]
    fn a_newer_node_takes_its_share_from_an_older_one() {
        let moves = ranked_moves(&[(1, 10, false, &[0, 1, 2, 3]), (2, 10, false, &[])]);
        assert_eq!(moves, [(0, "1".into()), (1, "1".into())]);
    }

    #[test]
    fn a_newer_node_that_drains_does_not_keep_older_ones_from_work() {
        let moves = ranked_moves(&[(1, 10, false, &[0, 1, 2]), (2, 10, true, &[])]);
        assert_eq!(moves, [(3, "0".into())]);
    }

    #[test]
    fn an_empty_node_gets_its_share() {
        assert_eq!(moves(&[&[0, 0, 0, 0], &[]]), [(0, "1".into()), (1, "1".into())]);
    }

    #[test]
    fn load_counts_for_more_than_number() {
        assert_eq!(moves(&[&[9000], &[0, 0, 0]]), []);
        assert_eq!(moves(&[&[4000, 4000], &[0, 0]]), [(0, "1".into())]);
    }

    #[test]
    fn a_small_difference_moves_nothing() {
        assert_eq!(moves(&[&[1000, 1000, 100], &[1700]]), []);
    }

    #[test]
    fn unowned_zones_go_to_the_lightest() {
        assert_eq!(moves(&[&[5000], &[0]]), [(2, "1".into()), (3, "1".into())]);
    }
}
