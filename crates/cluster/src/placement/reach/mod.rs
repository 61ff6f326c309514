//! Whether gateways and nodes can really reach each node.
//!
//! Every process probes every node over the stream that carries its other traffic (`prober.rs`),
//! and reports through the store which nodes do not answer. From those reports, all processes work
//! out the same verdict (`verdict.rs`): whom to take out of service so that the rest can all reach
//! each other (`cuts.rs`). A [`ReachabilityMonitor`] is one process's part in that.

mod cuts;
mod prober;
#[cfg(test)]
mod tests;
mod verdict;

use prost::Message;
use zoneweave_proto::{GatewayLogins, GatewayReport, Reachability};
use zoneweave_store::{GATEWAY_PREFIX, Request};

pub use self::prober::Probe;
use self::prober::Prober;
pub use self::verdict::{Health, Verdict};
use super::ClusterView;
use crate::{MS, SECOND};

/// How long a new process waits for a node that neither answers nor reports, and so is probably
/// dead.
const JOIN_TIMEOUT_US: u64 = 3 * SECOND;
/// After this long between two node lists, the reports of live processes may have lapsed.
const MAX_NODE_LIST_GAP_US: u64 = SECOND;
/// How long verdicts are ignored after such a gap, so that live processes can report again.
const HOLD_US: u64 = 1500 * MS;
const GATEWAY_REPORT_TTL_MS: u32 = 2000;

/// A node's id in probes and reports. Unlike an address, it belongs to one run of one process.
pub fn node_id(name: &str) -> u64 {
    xxhash_rust::xxh3::xxh3_64(name.as_bytes()).max(1)
}

/// One process's probes, and its own health.
#[derive(Clone)]
pub struct ReachabilityMonitor {
    name: String,
    prober: Prober,
    health: Health,
    /// The world's age when it was first in service, or 0.
    admitted_us: u64,
    /// When the process first read the node list.
    started_us: Option<u64>,
    /// The store's clock at the last node list.
    wall_us: Option<u64>,
    hold_until_us: u64,
    /// The findings in the last report, and whether the process had been admitted by then.
    reported: Option<(Reachability, bool)>,
}

impl ReachabilityMonitor {
    /// For the node of this name.
    pub fn new(name: String) -> ReachabilityMonitor {
        ReachabilityMonitor {
            name,
            prober: Prober::default(),
            health: Health::Joining,
            admitted_us: 0,
            started_us: None,
            wall_us: None,
            hold_until_us: 0,
            reported: None,
        }
    }

    /// `random` must differ for every gateway.
    pub fn for_gateway(random: [u8; 16]) -> ReachabilityMonitor {
        ReachabilityMonitor::new(format!(
            "{GATEWAY_PREFIX}{:016x}",
            u128::from_le_bytes(random) as u64
        ))
    }

    /// The process's name in the node list.
    pub fn name(&self) -> &str {
        &self.name
    }

    /// The process's own health.
    pub fn health(&self) -> &Health {
        &self.health
    }

    /// The world's age when it was first in service, or 0.
    pub fn admitted_us(&self) -> u64 {
        self.admitted_us
    }

    /// Whether a node has lately failed to answer.
    pub fn doubts(&self, node: &str) -> bool {
        self.prober.doubts(node_id(node))
    }

    /// The probes that are due. Call it every 50 ms or so, and after each node list.
    pub fn poll_probes(&mut self, now_us: u64) -> Vec<Probe> {
        self.prober.poll_probes(now_us)
    }

    /// A node has answered a probe.
    pub fn handle_answer(&mut self, now_us: u64, node: u64, cluster_view: &ClusterView) {
        self.prober.handle_answer(now_us, node);
        if self.health == Health::Joining {
            self.follow_verdict(now_us, cluster_view);
        }
    }

    /// Call it after `cluster_view` has taken a new node list.
    pub fn handle_node_list(&mut self, now_us: u64, cluster_view: &ClusterView) {
        let others = cluster_view.nodes().iter().filter(|(name, _)| **name != self.name);
        self.prober.handle_node_list(now_us, others);
        self.started_us.get_or_insert(now_us);
        let wall_us = cluster_view.clock().wall_us(now_us);
        if let (Some(last_us), Some(wall_us)) = (self.wall_us, wall_us)
            && wall_us.abs_diff(last_us) > MAX_NODE_LIST_GAP_US
        {
            self.hold_until_us = now_us + HOLD_US;
        }
        self.wall_us = wall_us;
        self.follow_verdict(now_us, cluster_view);
    }

    fn follow_verdict(&mut self, now_us: u64, cluster_view: &ClusterView) {
        let (verdict, admitted) = (cluster_view.verdict(), self.admitted_us > 0);
        let Some(health) = verdict.health(&self.name) else { return };
        if admitted && now_us < self.hold_until_us {
            return;
        }
        let overdue = self.started_us.is_some_and(|at_us| now_us >= at_us + JOIN_TIMEOUT_US);
        // Nobody probes a gateway, so only it knows whether its first probes have been answered.
        let unproven = !admitted
            && self.name.starts_with(GATEWAY_PREFIX)
            && !verdict.serving_nodes().all(|node| self.prober.has_heard(node_id(node)));
        self.health = match health {
            Health::Joining if overdue => Health::Serving,
            Health::Serving if unproven && !overdue => Health::Joining,
            // A process that was never in service is not recovering. It stays `Joining` until the
            // verdict admits it or says why it is unreachable.
            Health::Recovering if self.health == Health::Joining && !overdue => Health::Joining,
            health => health.clone(),
        };
        if self.health == Health::Serving && !admitted {
            self.admitted_us = cluster_view.clock().world_us(now_us).max(1);
        }
    }

    /// Whether the findings have changed since the last report, so that the next should go at once.
    pub fn has_changed(&self) -> bool {
        self.reported.as_ref().is_some_and(|reported| *reported != self.findings())
    }

    /// The findings for the report that is being filed.
    pub fn report(&mut self) -> Reachability {
        self.reported.insert(self.findings()).0.clone()
    }

    /// The request that files a gateway's report and reads the node list.
    pub fn gateway_request(
        &mut self,
        now_us: u64,
        cluster_view: &ClusterView,
        logins: GatewayLogins,
    ) -> Request {
        let report = GatewayReport { reachability: Some(self.report()), logins: Some(logins) };
        Request::Report {
            node: self.name.clone(),
            report: report.encode_to_vec().into(),
            ttl_ms: GATEWAY_REPORT_TTL_MS,
            clock_us: cluster_view.clock().min_world_us(now_us),
        }
    }

    fn findings(&self) -> (Reachability, bool) {
        let admitted = self.admitted_us > 0;
        let joining_node = !admitted && !self.name.starts_with(GATEWAY_PREFIX);
        let out_of_service = self.health != Health::Serving;
        (Reachability { out_of_service, ..self.prober.report(joining_node) }, admitted)
    }
}
