//! Decides which node should run which zone. Every node works out the same plan from the same
//! reports and carries out its own part, so there is no leader. If two nodes' plans differ, the
//! store decides, as it lets only one of them acquire the zone.

use std::cmp::Reverse;
use std::collections::{BTreeMap, BTreeSet};

use zoneweave::ZoneId;
use zoneweave_engine::SaveRank;
use zoneweave_proto::{NodeReport, ZoneReport};

/// Added to each zone's measured load, so that the zones of an idle world are spread by count.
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
    /// Whether the move should happen even if the zone has only just moved.
    pub urgent: bool,
}

/// A node that can be given zones, as the plan so far leaves it.
struct NodeLoad<'a> {
    name: &'a str,
    movable: Vec<MovableZone>,
    /// How many other zones, and how many partitions, balancing has moved to it.
    gained: [usize; 2],
    pinned: usize,
    load_us: u64,
    build: BuildRank,
}

/// Orders builds from old to new. A release may add a kind and change no save, and an older build would
/// return the letters for that kind.
#[derive(Clone, Copy, PartialEq, Eq, PartialOrd, Ord)]
pub struct BuildRank {
    saves: SaveRank,
    named_kinds: u32,
}

impl BuildRank {
    pub fn of(node: &NodeReport) -> BuildRank {
        BuildRank { saves: save_rank(node), named_kinds: node.named_kinds }
    }
}

struct MovableZone {
    zone: ZoneId,
    load_us: u64,
    slow_to_move: bool,
}

/// A zone that has no owner, or whose owner is draining.
struct UnplacedZone<'a> {
    zone: ZoneId,
    load_us: u64,
    from: Option<&'a str>,
    /// What its next node must be able to read.
    saves: SaveRank,
}

impl<'a> NodeLoad<'a> {
    fn of(name: &'a str, report: &NodeReport) -> NodeLoad<'a> {
        let movable = report.zones.iter().filter(|zone| !zone.pinned && !is_held_up(zone));
        let movable = movable.map(|zone| MovableZone {
            zone: ZoneId(zone.zone),
            load_us: load_us(zone),
            slow_to_move: zone.failing,
        });
        NodeLoad {
            name,
            movable: movable.collect(),
            gained: [0; 2],
            pinned: report.zones.iter().filter(|zone| zone.pinned).count(),
            load_us: report.zones.iter().map(load_us).sum(),
            build: BuildRank::of(report),
        }
    }

    /// How many other zones, and how many partitions, it has. Those that cannot move are left out.
    fn counts(&self) -> [usize; 2] {
        let partitions = self.movable.iter().filter(|zone| zone.zone.partition().is_some()).count();
        [self.movable.len() - partitions + self.gained[0], partitions + self.gained[1]]
    }
}

fn load_us(zone: &ZoneReport) -> u64 {
    BASE_LOAD_US + u64::from(zone.load_us)
}

/// The newest saves that a node's build can read.
pub fn save_rank(node: &NodeReport) -> SaveRank {
    SaveRank { version: node.save_version, size: node.save_size }
}

/// Whether a build with so many named kinds can run a zone.
pub fn can_run(named_kinds: u32, zone: ZoneId) -> bool {
    named_kinds > 0 || zone.partition().is_none()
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

/// The moves that leave no zone unowned, on a draining node or outdated, and then even out the load.
///
/// While builds differ, zones go only to nodes of the newest, since an older one could not load
/// them. Balancing waits while any zone is in motion. A `neglected` zone may be one that no node
/// can load, so it adds no load and does not delay balancing. Nor does a zone that is slow to leave
/// a draining node. A partition that no node [can run](can_run) gets no move, nor does a zone whose
/// saves no staying node could read. Balancing does not wait for an `arriving` zone, which is being
/// loaded on demand, as some always are.
pub fn plan(
    all: impl Iterator<Item = ZoneId>,
    nodes: &BTreeMap<String, NodeReport>,
    neglected: impl Fn(ZoneId) -> bool,
    arriving: impl Fn(ZoneId) -> bool,
) -> Vec<Move<'_>> {
    let staying = nodes.iter().filter(|(_, report)| !report.draining);
    let mut loads: Vec<_> = staying.map(|(name, report)| NodeLoad::of(name, report)).collect();
    let reports = || nodes.values().flat_map(|node| &node.zones);
    let held_up: BTreeSet<_> =
        reports().filter(|z| is_held_up(z)).map(|z| ZoneId(z.zone)).collect();

    let (mut moves, mut in_motion) =
        (Vec::new(), reports().any(|z| is_in_motion(z) && !arriving(ZoneId(z.zone))));
    for UnplacedZone { zone, load_us, from, saves } in unplaced_zones(all, nodes) {
        let Some(lightest) = best_for(zone, &mut loads).filter(|node| node.build.saves >= saves)
        else {
            continue;
        };
        if !held_up.contains(&zone) && (from.is_some() || !neglected(zone)) {
            lightest.load_us += load_us;
            in_motion |= zone.instance().is_none() && !arriving(zone);
        }
        moves.push(Move { zone, from, to: lightest.name, urgent: true });
    }
    moves.extend(move_outdated(nodes, &mut loads));
    if !in_motion {
        moves.extend(std::iter::from_fn(|| even_out(&mut loads)).take(MAX_MOVES));
    }
    moves
}

/// The node that should load a zone which is wanted of the node `asked`. That is the one asked, unless
/// it is to get no zones, has an older build, or has more than an easy load and far more than another.
pub fn taker_of_wanted<'a>(
    nodes: &'a BTreeMap<String, NodeReport>,
    asked: &str,
    easy_load_us: u64,
) -> Option<&'a str> {
    let staying = nodes.iter().filter(|(_, report)| !report.draining);
    let loads = Vec::from_iter(staying.map(|(name, report)| NodeLoad::of(name, report)));
    let best = loads.iter().min_by_key(|node| (Reverse(node.build), node.load_us))?;
    let most_us = easy_load_us.max(best.load_us * 3 / 2);
    let is_fit = |node: &&NodeLoad| node.build == best.build && node.load_us <= most_us;
    Some(loads.iter().find(|node| node.name == asked).filter(is_fit).unwrap_or(best).name)
}

/// The lightest of the newest nodes that can run a zone.
fn best_for<'l, 'a>(zone: ZoneId, loads: &'l mut [NodeLoad<'a>]) -> Option<&'l mut NodeLoad<'a>> {
    let able = loads.iter_mut().filter(|node| can_run(node.build.named_kinds, zone));
    able.min_by_key(|node| (Reverse(node.build), node.load_us))
}

/// Moves to newer nodes the zones for which a newer build holds something, pinned or not.
fn move_outdated<'a>(
    nodes: &'a BTreeMap<String, NodeReport>,
    loads: &mut [NodeLoad<'a>],
) -> Vec<Move<'a>> {
    let mut moves = Vec::new();
    for (name, node) in nodes.iter().filter(|(_, node)| !node.draining) {
        for report in node.zones.iter().filter(|report| report.outdated) {
            let zone = ZoneId(report.zone);
            let newer = best_for(zone, loads).filter(|taker| taker.build > BuildRank::of(node));
            let Some(taker) = newer else { continue };
            taker.load_us += load_us(report);
            moves.push(Move { zone, from: Some(name), to: taker.name, urgent: true });
            if let Some(donor) = loads.iter_mut().find(|donor| donor.name == name) {
                donor.load_us -= load_us(report);
                donor.movable.retain(|movable| movable.zone != zone);
            }
        }
    }
    moves
}

/// The zones that need a node, the heaviest first.
fn unplaced_zones(
    all: impl Iterator<Item = ZoneId>,
    nodes: &BTreeMap<String, NodeReport>,
) -> Vec<UnplacedZone<'_>> {
    let (mut unplaced, mut owned) = (Vec::new(), BTreeSet::new());
    for (name, node) in nodes {
        for report in &node.zones {
            let zone = ZoneId(report.zone);
            owned.insert(zone);
            if node.draining {
                let (load_us, saves) = (load_us(report), save_rank(node));
                unplaced.push(UnplacedZone { zone, load_us, from: Some(name), saves });
            }
        }
    }
    let unowned = all.filter(|zone| !owned.contains(zone));
    let (load_us, saves) = (BASE_LOAD_US, SaveRank::default());
    unplaced.extend(unowned.map(|zone| UnplacedZone { zone, load_us, from: None, saves }));
    unplaced.sort_by_key(|zone| Reverse(zone.load_us));
    unplaced
}

/// Moves one zone to the lightest node, if that is a clear gain. The margins keep noise in the
/// measurements from moving zones back and forth.
fn even_out<'a>(loads: &mut [NodeLoad<'a>]) -> Option<Move<'a>> {
    loads.sort_by_key(|node| (node.load_us, node.name));
    let newest = loads.iter().map(|node| node.build).max()?;
    let first = loads.iter().position(|node| node.build == newest)?;
    let (lightest, others) = loads[first..].split_first_mut()?;
    let urgent = lightest.load_us == 0;
    for donor in others.iter_mut().rev().filter(|donor| donor.movable.len() + donor.pinned > 1) {
        let gap_us = donor.load_us - lightest.load_us;
        let is_gain = |load_us| urgent || (gap_us > donor.load_us / 3 && load_us * 4 <= gap_us * 3);
        let fitting = donor.movable.iter().enumerate().filter(|(_, zone)| {
            is_gain(zone.load_us) && can_run(lightest.build.named_kinds, zone.zone)
        });
        let wants_partition = lacks_partitions(lightest, donor);
        // A zone with half of the gap would leave the two nodes level.
        let best = fitting.min_by_key(|(_, zone)| {
            let is_other_sort = zone.zone.partition().is_some() != wants_partition;
            (zone.slow_to_move, is_other_sort, zone.load_us.abs_diff(gap_us / 2))
        });
        if let Some((index, _)) = best {
            let MovableZone { zone, load_us, .. } = donor.movable.remove(index);
            donor.load_us -= load_us;
            lightest.load_us += load_us;
            lightest.gained[usize::from(zone.partition().is_some())] += 1;
            return Some(Move { zone, from: Some(donor.name), to: lightest.name, urgent });
        }
    }
    None
}

/// Whether the taker has a smaller share of the two nodes' partitions than of their other zones. Balancing
/// keeps those shares alike, or an idle world could have all its ground on one node when players come.
fn lacks_partitions(taker: &NodeLoad, donor: &NodeLoad) -> bool {
    let ([zones, partitions], [donor_zones, donor_partitions]) = (taker.counts(), donor.counts());
    (partitions + 1) * donor_zones < (zones + 1) * donor_partitions
}

#[cfg(test)]
mod tests {
    use zoneweave::Layout;
    use zoneweave::internal::ZoneIdExt;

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
        plan(layout.zones(), &nodes.collect(), |_| false, |_| false)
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
        plan(Layout::new(4, 1, 256).unwrap().zones(), &nodes.collect(), |_| false, |_| false)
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
    fn a_draining_node_gives_no_zone_to_a_build_that_could_not_read_it() {
        assert_eq!(ranked_moves(&[(1, 10, false, &[0, 1, 2]), (2, 10, true, &[3])]), []);
    }

    /// Each node has a save version, a number of kinds, and some of two zones and four partitions.
    fn partition_moves(nodes: &[(u32, u32, &str)]) -> String {
        let all = || (0..2).map(ZoneId).chain((0..4).map(ZoneId::of_partition));
        let report = |&(save_version, named_kinds, owned): &(u32, u32, &str)| {
            let zones = all().filter(|zone| owned.contains(&zone.to_string()));
            let zones =
                zones.map(|zone| ZoneReport { zone: zone.0, epoch: 1, ..Default::default() });
            NodeReport { save_version, named_kinds, zones: zones.collect(), ..Default::default() }
        };
        let nodes =
            nodes.iter().enumerate().map(|(n, node)| (n.to_string(), report(node))).collect();
        let moves = plan(all(), &nodes, |_| false, |_| false);
        Vec::from_iter(moves.iter().map(|step| format!("{}>{}", step.zone, step.to))).join(" ")
    }

    #[test]
    fn partitions_that_no_build_can_run_are_left_alone_and_do_not_delay_balancing() {
        assert_eq!(partition_moves(&[(1, 0, "0,0 1,0"), (1, 0, "")]), "0,0>1");
    }

    #[test]
    fn partitions_go_to_the_newest_build_that_has_kinds() {
        let all_to_1 = "n0>1 n1>1 n2>1 n3>1";
        assert_eq!(partition_moves(&[(1, 0, ""), (1, 1, "0,0 1,0")]), all_to_1);
        assert_eq!(partition_moves(&[(1, 1, ""), (1, 2, "0,0 1,0")]), all_to_1);
        assert_eq!(partition_moves(&[(2, 0, ""), (1, 1, "0,0 1,0")]), all_to_1);
    }

    #[test]
    fn balancing_gives_no_partition_to_a_build_without_kinds() {
        assert_eq!(partition_moves(&[(1, 1, "0,0 1,0 n0 n1 n2 n3"), (2, 0, "")]), "0,0>1 1,0>1");
    }

    #[test]
    fn an_empty_node_gets_its_share_of_both_zones_and_partitions() {
        let moves = partition_moves(&[(1, 1, "0,0 1,0 n0 n1 n2 n3"), (1, 1, "")]);
        assert_eq!(moves, "n0>1 0,0>1 n1>1");
    }

    #[test]
    fn a_wanted_zone_stays_with_the_node_asked_unless_that_is_old_draining_or_overloaded() {
        let node = |save_version, draining, load_us| {
            let zones = vec![ZoneReport { epoch: 1, load_us, ..Default::default() }];
            NodeReport { save_version, draining, zones, ..Default::default() }
        };
        let keeps = |asked, other| {
            let nodes = [("asked".into(), asked), ("other".into(), other)].into();
            taker_of_wanted(&nodes, "asked", 10_000) == Some("asked")
        };
        assert!(keeps(node(1, false, 9000), node(1, false, 0)));
        assert!(keeps(node(1, false, 20_000), node(1, false, 15_000)));
        assert!(!keeps(node(1, false, 20_000), node(1, false, 5000)));
        assert!(!keeps(node(1, true, 0), node(1, false, 5000)));
        assert!(!keeps(node(1, false, 0), node(2, false, 5000)));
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
