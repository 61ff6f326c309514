//! What a gateway does about nodes that it cannot reach.

use super::{DRAIN_US, Gateway, GatewayOutput};
use crate::Health;

impl Gateway {
    /// A node has answered a probe.
    pub fn handle_answer(&mut self, now_us: u64, node: u64) {
        self.monitor.handle_answer(now_us, node, &self.cluster_view);
    }

    /// Why it is out of service, if that is for want of answers from nodes.
    pub fn unreachable(&self) -> Option<&str> {
        self.monitor.health().problem().filter(|_| !self.reaches_nodes())
    }

    pub(super) fn reaches_nodes(&self) -> bool {
        match self.monitor.health() {
            Health::Serving => true,
            // The only gateway takes clients as soon as it can.
            Health::Recovering => self.monitor.admitted_us() > 0 && !self.has_alternative(),
            Health::Joining | Health::Unreachable(_) => false,
        }
    }

    /// Whether its clients would be better off at another gateway.
    fn sends_clients_on(&self) -> bool {
        matches!(self.monitor.health(), Health::Unreachable(_)) && self.has_alternative()
    }

    fn has_alternative(&self) -> bool {
        self.cluster_view.verdict().has_other_gateway(self.monitor.name())
    }

    /// Sends the probes that are due, and has what they found reported without delay.
    pub(super) fn probe_nodes(&mut self, now_us: u64) {
        self.outputs.extend(self.monitor.poll_probes(now_us).into_iter().map(GatewayOutput::Probe));
        if self.monitor.has_news() {
            self.node_list_us = self.node_list_us.map(|_| now_us);
        }
    }

    /// Call it when the atlas has taken in a roster.
    pub(super) fn follow_verdict(&mut self, now_us: u64) {
        self.monitor.handle_node_list(now_us, &self.cluster_view);
        self.probe_nodes(now_us);
        if !self.sends_clients_on() {
            self.empty_by_us = None;
        } else if self.empty_by_us.is_none() {
            self.empty_by_us = Some(now_us + DRAIN_US);
            self.tell_players_to_move();
        }
    }
}
