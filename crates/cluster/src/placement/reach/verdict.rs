//! Each process's health, as a function of the node list alone.
//!
//! The processes at the ends of a cut notice it, and see it heal, at different times. So the
//! exclusions are worked out twice: once counting only silent nodes, and once counting doubted ones
//! too. A process changes its state only when the two results agree.

use std::collections::BTreeMap;

use zoneweave_proto::{GatewayReport, NodeReport, Reachability};

use super::cuts::{Cause, Cuts, Exclusions, NodeFacts};
use super::node_id;

/// Whether a node or a gateway is in service.
#[derive(Clone, Debug, PartialEq, Eq)]
pub enum Health {
    /// It has started, and not every path to it and from it has been tried.
    Joining,
    /// It is in service.
    Serving,
    /// It is out of service, for this reason. A node hands over its zones if another can take them.
    Unreachable(String),
    /// It stays out of service until its paths have worked for a while. A node keeps its zones.
    Recovering,
}

impl Health {
    /// What is wrong, for an operator.
    pub fn problem(&self) -> Option<&str> {
        match self {
            Health::Joining | Health::Serving => None,
            Health::Unreachable(why) => Some(why),
            Health::Recovering => Some("probes have gone unanswered within the last seconds"),
        }
    }

    /// `why` is the reason for excluding the process if only silent nodes count. `doubted` says
    /// whether it is excluded if doubted nodes count too.
    fn of(why: Option<String>, doubted: bool, was_out: bool) -> Health {
        match (why, doubted) {
            (Some(why), true) => Health::Unreachable(why),
            (None, false) => Health::Serving,
            _ if was_out => Health::Recovering,
            _ => Health::Serving,
        }
    }
}

/// The health of every gateway, and of every node that is not draining, by name.
#[derive(Clone, Debug, Default)]
pub struct Verdict {
    nodes: BTreeMap<String, Health>,
    /// Each gateway's health, and whether its own report says that it is in service.
    gateways: BTreeMap<String, (Health, bool)>,
}

impl Verdict {
    pub(in crate::placement) fn of(
        nodes: &BTreeMap<String, NodeReport>,
        gateways: &BTreeMap<String, GatewayReport>,
    ) -> Verdict {
        let none = Reachability::default();
        let staying = || nodes.iter().filter(|(_, report)| !report.draining);
        let facts = Vec::from_iter(staying().map(|(name, report)| {
            let reachability = report.reachability.as_ref().unwrap_or(&none);
            NodeFacts { id: node_id(name), report, reachability }
        }));
        let findings = gateways.values().map(|g| g.reachability.as_ref().unwrap_or(&none));
        let findings = Vec::from_iter(findings);
        let [certain, possible] =
            [false, true].map(|doubted| Cuts::new(&facts, &findings, doubted).exclusions());

        // If every gateway may be about to lose every node, the fault is probably the gateways'. So
        // do not yet exclude the first node that they miss.
        let all_gateways_out = |excluded: &Exclusions| excluded.gateways.len() == findings.len();
        let settled = all_gateways_out(&certain) == all_gateways_out(&possible);
        let node_health = |(index, node): (usize, &NodeFacts)| {
            let why = certain.nodes.get(&index).filter(|_| settled);
            let why = why.map(|cause| explain(*cause, node, &facts, findings.len()));
            let was_out = node.reachability.out_of_service;
            let health = Health::of(why, possible.nodes.contains_key(&index), was_out);
            let unprobed = node.report.admitted_us == 0
                && !has_probed_all_paths(node, &facts, &findings, &possible);
            if health == Health::Serving && unprobed { Health::Joining } else { health }
        };
        let gateway_health = |(index, gateway): (usize, &&Reachability)| {
            let why = certain
                .gateways
                .get(&index)
                .map(|cuts| format!("it gets no answer from {cuts} of {} nodes", facts.len()));
            let was_out = gateway.out_of_service;
            (Health::of(why, possible.gateways.contains_key(&index), was_out), !was_out)
        };
        let names = staying().map(|(name, _)| name.clone());
        let of_gateways = findings.iter().enumerate().map(gateway_health);
        Verdict {
            nodes: names.zip(facts.iter().enumerate().map(node_health)).collect(),
            gateways: gateways.keys().cloned().zip(of_gateways).collect(),
        }
    }

    /// The health of a node or a gateway.
    pub fn health(&self, name: &str) -> Option<&Health> {
        self.nodes.get(name).or_else(|| self.gateways.get(name).map(|(health, _)| health))
    }

    /// Every gateway's health.
    pub fn gateways(&self) -> impl Iterator<Item = &Health> {
        self.gateways.values().map(|(health, _)| health)
    }

    pub(crate) fn is_serving(&self, name: &str) -> bool {
        self.health(name) == Some(&Health::Serving)
    }

    pub(crate) fn serving_nodes(&self) -> impl Iterator<Item = &str> {
        let serving = self.nodes.iter().filter(|(_, health)| **health == Health::Serving);
        serving.map(|(name, _)| name.as_str())
    }

    pub(crate) fn has_joining_node(&self) -> bool {
        self.nodes.values().any(|health| *health == Health::Joining)
    }

    /// Whether the clients of this gateway have another to go to.
    pub(crate) fn has_other_gateway(&self, name: &str) -> bool {
        self.gateways
            .iter()
            .any(|(other, state)| other != name && *state == (Health::Serving, true))
    }

    /// The reports to make the plan from, in which a node that must get no zones counts as
    /// draining. While no node is in service, zones stay on nodes that have been, as they would be
    /// no better off elsewhere.
    pub(crate) fn for_plan(
        &self,
        nodes: &BTreeMap<String, NodeReport>,
    ) -> BTreeMap<String, NodeReport> {
        let (mut nodes, none_serves) = (nodes.clone(), self.serving_nodes().next().is_none());
        for (name, report) in &mut nodes {
            report.draining |= !(self.is_serving(name) || (none_serves && report.admitted_us > 0));
        }
        nodes
    }
}

/// Whether a new node has answered, and been answered by, every process that is to stay in service.
/// A sole node need not wait, as the world has nowhere else to run.
fn has_probed_all_paths(
    node: &NodeFacts,
    nodes: &[NodeFacts],
    gateways: &[&Reachability],
    excluded: &Exclusions,
) -> bool {
    let gateway_agrees = |(index, gateway): (usize, &&Reachability)| {
        excluded.gateways.contains_key(&index) || gateway.heard.contains(&node.id)
    };
    let node_agrees = |(index, other): (usize, &NodeFacts)| {
        let both_heard = other.reachability.heard.contains(&node.id)
            && node.reachability.heard.contains(&other.id);
        other.id == node.id || excluded.nodes.contains_key(&index) || both_heard
    };
    nodes.len() == 1
        || (gateways.iter().enumerate().all(gateway_agrees)
            && nodes.iter().enumerate().all(node_agrees))
}

fn explain(cause: Cause, node: &NodeFacts, nodes: &[NodeFacts], gateways: usize) -> String {
    let address = &node.report.address;
    let shared = nodes.iter().any(|other| other.id != node.id && other.report.address == *address);
    let advice = match shared {
        true => "another node advertises that address too",
        false => "check its --advertise and any firewall",
    };
    match cause {
        Cause::Gateways(cuts) => {
            format!("{cuts} of {gateways} gateways get no answer from it at {address}; {advice}")
        }
        Cause::UnheardBy(other) => {
            let other = &nodes[other].report.address;
            format!("the node at {other} gets no answer from it at {address}; {advice}")
        }
        Cause::CannotHear(other) => {
            let other = &nodes[other].report.address;
            format!("it gets no answer from the node at {other}; check any firewall")
        }
    }
}
