//! Verdicts on node lists that are too large, or too short-lived, to bring about in the test kit.

use std::collections::BTreeMap;

use zoneweave_proto::{GatewayReport, NodeReport, Reachability, ZoneReport};

use super::{Health, Verdict, node_id};

/// Nodes `n0`, `n1` and so on, the oldest first and with a zone each, and gateways `g0` and so on.
#[derive(Clone)]
struct NodeList {
    nodes: BTreeMap<String, NodeReport>,
    gateways: BTreeMap<String, GatewayReport>,
}

impl NodeList {
    fn new(nodes: u64, gateways: u64) -> NodeList {
        let node = |n| {
            let (address, zones) = (format!("host{n}:1"), vec![ZoneReport::default()]);
            (
                format!("n{n}"),
                NodeReport { address, zones, admitted_us: n + 1, ..Default::default() },
            )
        };
        NodeList {
            nodes: (0..nodes).map(node).collect(),
            gateways: (0..gateways).map(|g| (format!("g{g}"), GatewayReport::default())).collect(),
        }
    }

    fn findings(&mut self, name: &str) -> &mut Reachability {
        match self.nodes.get_mut(name) {
            Some(node) => node.reachability.get_or_insert_default(),
            None => self.gateways.get_mut(name).unwrap().reachability.get_or_insert_default(),
        }
    }

    fn silent(mut self, from: &str, to: &[&str]) -> NodeList {
        self.findings(from).silent.extend(to.iter().map(|node| node_id(node)));
        self
    }

    fn doubted(mut self, from: &str, to: &[&str]) -> NodeList {
        self.findings(from).doubted.extend(to.iter().map(|node| node_id(node)));
        self
    }

    fn already_out(mut self, name: &str) -> NodeList {
        self.findings(name).out_of_service = true;
        self
    }

    fn newer_build(mut self, name: &str) -> NodeList {
        self.nodes.get_mut(name).unwrap().save_version = 1;
        self
    }

    fn out(&self) -> Vec<String> {
        let verdict = Verdict::of(&self.nodes, &self.gateways);
        let names = self.gateways.keys().chain(self.nodes.keys());
        names.filter(|name| verdict.health(name) != Some(&Health::Serving)).cloned().collect()
    }
}

#[test]
fn one_cut_path_costs_whichever_role_has_more_to_spare() {
    assert_eq!(NodeList::new(9, 2).silent("g1", &["n0"]).out(), ["n0"]);
    assert_eq!(NodeList::new(2, 9).silent("g1", &["n0"]).out(), ["g1"]);
    assert_eq!(NodeList::new(2, 2).silent("g1", &["n0"]).out(), ["n0"]);
    assert_eq!(NodeList::new(1, 2).silent("g1", &["n0"]).out(), ["g1"]);
}

#[test]
fn a_gateway_that_misses_most_nodes_evicts_none() {
    assert_eq!(NodeList::new(4, 2).silent("g0", &["n0", "n1", "n2"]).out(), ["g0"]);
}

#[test]
fn a_new_gateway_evicts_no_node_that_the_others_reach() {
    assert_eq!(NodeList::new(9, 2).silent("g1", &["n0"]).already_out("g1").out(), ["g1"]);
    let all_new = NodeList::new(2, 2).already_out("g0").already_out("g1");
    assert_eq!(all_new.silent("g0", &["n1"]).silent("g1", &["n1"]).out(), ["n1"]);
}

#[test]
fn nothing_changes_while_a_doubt_could_shift_the_blame() {
    let half_noticed = NodeList::new(2, 1).silent("g0", &["n0"]).doubted("g0", &["n1"]);
    assert!(half_noticed.out().is_empty());
    assert!(NodeList::new(2, 1).silent("n1", &["n0"]).doubted("n0", &["n1"]).out().is_empty());
    assert_eq!(NodeList::new(2, 1).silent("n1", &["n0"]).out(), ["n0"]);
    assert_eq!(NodeList::new(2, 1).silent("n1", &["n0"]).silent("n0", &["n1"]).out(), ["n1"]);
}

#[test]
fn a_node_that_is_cut_from_many_gives_way_however_old_it_is() {
    assert_eq!(NodeList::new(4, 1).silent("n0", &["n1", "n2", "n3"]).out(), ["n0"]);
}

#[test]
fn zones_that_only_a_newer_build_can_load_keep_their_node() {
    let rollout = NodeList::new(3, 2).newer_build("n2");
    assert_eq!(rollout.clone().silent("n0", &["n2"]).out(), ["n0"]);
    assert_eq!(rollout.clone().silent("g0", &["n2"]).out(), ["g0"]);
    assert_eq!(rollout.newer_build("n1").silent("n0", &["n2"]).silent("n1", &["n2"]).out(), ["n2"]);
}

#[test]
fn whatever_is_cut_those_in_service_reach_each_other_and_stay_in_service() {
    let nodes = ["n0", "n1", "n2"];
    let dialers = nodes.into_iter().chain(["g0", "g1"]);
    let paths = dialers.flat_map(|from| nodes.map(|to| (from, to)));
    let paths = Vec::from_iter(paths.filter(|(from, to)| from != to));
    for chosen in 0..1_u32 << paths.len() {
        let cuts = paths.iter().enumerate().filter(|(bit, _)| chosen >> bit & 1 == 1);
        let cuts = Vec::from_iter(cuts.map(|(_, path)| *path));
        let node_list =
            cuts.iter().fold(NodeList::new(3, 2), |r, (from, to)| r.silent(from, &[to]));
        let out = node_list.out();
        let is_out = |name: &str| out.iter().any(|other| other == name);
        assert!(cuts.iter().all(|(from, to)| is_out(from) || is_out(to)), "{cuts:?}: {out:?}");
        let playable = cuts.iter().filter(|(from, _)| from.starts_with('g')).count() < 6;
        let serves = !nodes.into_iter().all(is_out) && !["g0", "g1"].into_iter().all(is_out);
        assert_eq!(serves, playable, "{cuts:?}: {out:?}");
        let published = out.iter().fold(node_list, |node_list, name| node_list.already_out(name));
        assert_eq!(published.out(), out, "{cuts:?}");
    }
}

#[test]
fn the_only_node_that_can_run_the_partitions_stays_in_service() {
    let mut cut = NodeList::new(2, 1).silent("n0", &["n1"]);
    assert_eq!(cut.out(), ["n1"]);
    cut.nodes.get_mut("n1").unwrap().named_kinds = 1;
    assert_eq!(cut.out(), ["n0"]);
}
