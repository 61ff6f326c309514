//! Given the network paths that are cut, chooses which processes to take out of service so that the
//! rest can all reach each other. The choice is greedy: it tries to give up little capacity, and
//! prefers to exclude processes that are out of service already.

use std::cmp::Reverse;
use std::collections::{BTreeMap, BTreeSet};

use zoneweave_proto::{NodeReport, Reachability};

use crate::placement::balance::BuildRank;

/// A node that is not draining.
pub struct NodeFacts<'a> {
    pub id: u64,
    pub report: &'a NodeReport,
    pub reachability: &'a Reachability,
}

impl NodeFacts<'_> {
    /// The oldest build that can take over the node's zones, or `None` if it has no zones.
    fn needed_rank(&self) -> Option<BuildRank> {
        (!self.report.zones.is_empty()).then(|| self.rank())
    }

    fn rank(&self) -> BuildRank {
        BuildRank::of(self.report)
    }
}

/// Why a node is out of service.
#[derive(Clone, Copy, Debug)]
pub enum Cause {
    /// This many gateways get no answer from it.
    Gateways(usize),
    /// The node with this index gets no answer from it.
    UnheardBy(usize),
    /// It gets no answer from the node with this index.
    CannotHear(usize),
}

/// Who is out of service, by index.
pub struct Exclusions {
    pub nodes: BTreeMap<usize, Cause>,
    /// Each excluded gateway, with how many nodes do not answer it.
    pub gateways: BTreeMap<usize, usize>,
}

/// The processes, and the paths that are cut. A path is the index of the process that dials and the
/// index of the node that does not answer it.
pub struct Cuts<'a> {
    nodes: &'a [NodeFacts<'a>],
    gateways: &'a [&'a Reachability],
    from_gateways: BTreeSet<(usize, usize)>,
    from_nodes: BTreeSet<(usize, usize)>,
}

#[derive(Clone, Copy, PartialEq, Eq, PartialOrd, Ord)]
enum Process {
    Gateway(usize),
    /// Nodes sort last, so a tie excludes the node: moving zones is more reliable than moving
    /// clients.
    Node(usize),
}

impl<'a> Cuts<'a> {
    /// Takes the paths to silent nodes as cut, and with `doubted` those to doubted ones too.
    pub fn new(
        nodes: &'a [NodeFacts<'a>],
        gateways: &'a [&'a Reachability],
        doubted: bool,
    ) -> Self {
        let index: BTreeMap<u64, usize> = nodes.iter().map(|node| node.id).zip(0..).collect();
        let paths = |(from, report): (usize, &Reachability)| {
            let ids = report.silent.iter().chain(report.doubted.iter().filter(|_| doubted));
            Vec::from_iter(ids.filter_map(|id| Some((from, *index.get(id)?))))
        };
        let from_nodes = nodes.iter().map(|node| node.reachability).enumerate().flat_map(paths);
        Cuts {
            nodes,
            gateways,
            from_gateways: gateways.iter().copied().enumerate().flat_map(paths).collect(),
            from_nodes: from_nodes.filter(|(from, to)| from != to).collect(),
        }
    }

    pub fn exclusions(&self) -> Exclusions {
        let (by_gateway, by_node) = count(self.from_gateways.iter());
        let (gateways, nodes) = self.settle_gateway_cuts(&by_gateway);
        let unreached = by_node.into_iter().filter(|(node, _)| !nodes.contains(node));
        let unreached = unreached.map(|(node, cuts)| (node, Cause::Gateways(cuts)));
        Exclusions {
            nodes: unreached.chain(self.settle_node_cuts(&nodes)).collect(),
            gateways: by_gateway.into_iter().filter(|(g, _)| !gateways.contains(g)).collect(),
        }
    }

    /// The gateways and the nodes to keep, with no cut between them.
    fn settle_gateway_cuts(
        &self,
        cuts_by_gateway: &BTreeMap<usize, usize>,
    ) -> (BTreeSet<usize>, BTreeSet<usize>) {
        // A gateway that reaches no node says nothing about any one of them.
        let reaches_some = |g: &usize| cuts_by_gateway.get(g) != Some(&self.nodes.len());
        let mut gateways: BTreeSet<_> = (0..self.gateways.len()).filter(reaches_some).collect();
        if gateways.is_empty() && !self.gateways.is_empty() {
            return Default::default();
        }
        let mut nodes: BTreeSet<_> = (0..self.nodes.len()).collect();
        while let Some(worst) = self.worst(&gateways, &nodes) {
            match worst {
                Process::Gateway(gateway) => gateways.remove(&gateway),
                Process::Node(node) => nodes.remove(&node),
            };
        }
        // Take back any process that was cut only from others that were excluded after it.
        let (cut, _) = count(self.from_gateways.iter().filter(|(_, node)| nodes.contains(node)));
        let gateways: BTreeSet<_> =
            (0..self.gateways.len()).filter(|gateway| !cut.contains_key(gateway)).collect();
        let (_, cut) = count(self.from_gateways.iter().filter(|(g, _)| gateways.contains(g)));
        (gateways, (0..self.nodes.len()).filter(|node| !cut.contains_key(node)).collect())
    }

    /// The next process to exclude: the one that is cut from the largest share of the other role,
    /// preferring those that can be replaced and those that are out already. It never picks one
    /// whose exclusion would leave no working path.
    fn worst(&self, gateways: &BTreeSet<usize>, nodes: &BTreeSet<usize>) -> Option<Process> {
        let remaining = |(g, n): &&(usize, usize)| gateways.contains(g) && nodes.contains(n);
        let (by_gateway, by_node) = count(self.from_gateways.iter().filter(remaining));
        let working = gateways.len() * nodes.len() - by_node.values().sum::<usize>();
        let worst_gateways = by_gateway.iter().filter(|(_, cuts)| working > nodes.len() - **cuts);
        let worst_gateways = worst_gateways.map(|(&gateway, cuts)| {
            let out = self.gateways[gateway].out_of_service;
            (true, out, cuts * gateways.len(), Process::Gateway(gateway))
        });
        let worst_nodes = by_node.iter().filter(|(_, cuts)| working > gateways.len() - **cuts);
        let worst_nodes = worst_nodes.map(|(&node, cuts)| {
            let facts = &self.nodes[node];
            let can_load = |other: &usize| Some(self.nodes[*other].rank()) >= facts.needed_rank();
            let replaceable = nodes.iter().filter(|other| **other != node).any(can_load);
            (
                replaceable,
                facts.reachability.out_of_service,
                cuts * nodes.len(),
                Process::Node(node),
            )
        });
        worst_gateways.chain(worst_nodes).max().map(|(.., process)| process)
    }

    /// Goes through the nodes from the best to the worst, and keeps each unless it is cut from one
    /// that is kept already. Returns the excluded nodes.
    fn settle_node_cuts(&self, nodes: &BTreeSet<usize>) -> Vec<(usize, Cause)> {
        let remaining =
            || self.from_nodes.iter().filter(|(a, b)| nodes.contains(a) && nodes.contains(b));
        let is_out = |node: usize| self.nodes[node].reachability.out_of_service;
        // A cut from a node that is already out is not held against one that is in service.
        let counts_against = |node: usize, other: usize| is_out(node) || !is_out(other);
        let pairs: BTreeSet<_> = remaining().flat_map(|&(a, b)| [(a, b), (b, a)]).collect();
        let (cuts, _) = count(pairs.iter().filter(|(node, other)| counts_against(*node, *other)));
        let (_, unheard) = count(remaining().filter(|(other, node)| counts_against(*node, *other)));
        let (_, unheard_by_any) = count(remaining());
        let oldest_rank = self.nodes.iter().map(NodeFacts::rank).min();
        let mut order = Vec::from_iter(BTreeSet::from_iter(pairs.iter().map(|(node, _)| *node)));
        // The sort key leaves out players and load, which change while zones move. Otherwise two
        // nodes that read the node list at different times could each exclude itself.
        order.sort_by_cached_key(|node| {
            let facts = &self.nodes[*node];
            let reached_by_nobody =
                self.gateways.is_empty() && unheard_by_any.get(node) == Some(&(nodes.len() - 1));
            (
                Reverse(facts.needed_rank().or(oldest_rank)),
                reached_by_nobody,
                is_out(*node),
                cuts.get(node).copied(),
                unheard.get(node).copied(),
                facts.report.zones.is_empty(),
                facts.report.admitted_us,
            )
        });
        let (mut kept, mut excluded) = (Vec::new(), Vec::new());
        for node in order {
            match kept.iter().copied().find(|other| pairs.contains(&(node, *other))) {
                Some(other) if self.from_nodes.contains(&(other, node)) => {
                    excluded.push((node, Cause::UnheardBy(other)));
                }
                Some(other) => excluded.push((node, Cause::CannotHear(other))),
                None => kept.push(node),
            }
        }
        excluded
    }
}

/// How many of these paths start at each process, and how many end at each.
fn count<'a>(
    paths: impl Iterator<Item = &'a (usize, usize)>,
) -> (BTreeMap<usize, usize>, BTreeMap<usize, usize>) {
    let (mut starts, mut ends) = (BTreeMap::new(), BTreeMap::new());
    for (from, to) in paths {
        *starts.entry(*from).or_default() += 1;
        *ends.entry(*to).or_default() += 1;
    }
    (starts, ends)
}
