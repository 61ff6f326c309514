//! Connects a node's part in a growth, which [`NodeGrowth`](crate::growth::NodeGrowth) decides, to its
//! leases, its report and its shell.

use super::{Node, NodeOutput};
use crate::MapVerdict;
use crate::growth::runs_everywhere;

impl Node {
    /// The load that a [`MapOrder::Load`](crate::MapOrder::Load) asked for has finished.
    pub fn handle_map(&mut self, now_us: u64, verdict: MapVerdict) {
        self.growth.handle_verdict(verdict);
        self.follow_growth(now_us);
    }

    /// Takes a growth as far as it can go for now.
    pub(super) fn follow_growth(&mut self, now_us: u64) {
        let machines = self.leases.iter().filter_map(|(zone, lease)| {
            Some((zone, lease.epoch().filter(|epoch| lease.has_machine_at(*epoch))?))
        });
        self.growth.follow_store(now_us, machines);
        while let Some(order) = self.growth.poll_order() {
            self.outbox.push(NodeOutput::Map(order));
        }
        if self.growth.retain_stale(|zone, epoch| self.leases.has_machine_at(zone, epoch)) {
            self.report_timer.expedite(now_us);
        }
        for zone in self.growth.take_reloads() {
            self.leases.stop(zone, Some(self.address.clone()), &mut self.outbox);
        }
        if self.growth.has_failed() {
            self.drain.request(now_us);
        }
        let world = *self.growth.in_use();
        if runs_everywhere(&world, &self.cluster_view) {
            self.layout = world.layout();
        }
    }
}
