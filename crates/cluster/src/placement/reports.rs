//! How a node files its report, and what it does with the node list that comes back.

use prost::Message;
use zoneweave::ZoneId;
use zoneweave::internal::Epoch;
use zoneweave_proto::NodeReport;
use zoneweave_store::{Answer, Request, Response};

use super::Node;
use super::outbox::Purpose;

impl Node {
    pub(super) fn file_report(&mut self, now_us: u64, purpose: Purpose, ttl_ms: u32) {
        self.reports_filed += 1;
        let reachability = Some(self.monitor.report());
        let zones =
            self.claimed().map(|(zone, lease)| lease.report(zone, self.limits.is_pinned(zone)));
        let report = NodeReport {
            address: self.address.clone(),
            draining: self.is_draining(),
            zones: zones.collect(),
            save_version: self.rank.version,
            save_size: self.rank.size,
            sequence: self.reports_filed,
            admitted_us: self.monitor.admitted_us(),
            reachability,
            named_kinds: self.named_kinds,
            world_save_version: self.rollout.world_saves().version,
            world_save_size: self.rollout.world_saves().size,
            busy_us: self.busy_us,
            grown_zones: self.growth.grown_zones(),
            unloads: self.unloads(),
            content_version: self.content_version,
        };
        let (node, report) = (self.name.clone(), report.encode_to_vec().into());
        let clock_us = self.cluster_view.clock().min_world_us(now_us);
        self.outbox.ask(purpose, Request::Report { node, report, ttl_ms, clock_us });
    }

    pub(super) fn handle_report_answer(&mut self, now_us: u64, asked_us: u64, answer: Answer) {
        let lease_us = self.lease.ttl_us();
        self.report_timer.schedule(asked_us + self.lease.report_interval_us());
        if answer.is_err() || now_us - asked_us > lease_us / 2 {
            self.limits.begin_grace(now_us + lease_us);
        }
        let Ok(Response::NodeList(node_list)) = answer else { return };
        self.growth.handle_record(node_list.world.as_deref());
        self.lease.handle_renewed(now_us, asked_us);
        // When the store's clock steps forward, every report lapses at once.
        if let Some(expected_us) = self.cluster_view.clock().wall_us(now_us)
            && node_list.wall_us.saturating_sub(expected_us) > lease_us / 2
        {
            self.limits.begin_grace(now_us + lease_us);
            self.lease.handle_clock_step();
        }
        for zone in self.cluster_view.handle_node_list((asked_us, now_us), node_list) {
            self.handle_new_owner(zone);
        }
        for (zone, epoch) in self.lost_writes.poll_raises() {
            self.outbox.ask(Purpose::RaiseEpoch(zone), Request::RaiseEpoch(zone, epoch));
        }
        self.check_fences();
        self.monitor.handle_node_list(now_us, &self.cluster_view);
        self.probe_nodes(now_us);
        self.follow_growth(now_us);
        self.follow_plan(now_us);
    }

    /// A lower epoch means that the store has lost writes, which the zone's next owner finds.
    pub(super) fn handle_fence_answer(&mut self, zone: ZoneId, epoch: Epoch, answer: &Answer) {
        match answer {
            Ok(Response::Fence(highest, _)) if *highest == epoch => {}
            Ok(_) => self.leases.lose(zone, epoch, &mut self.outbox),
            Err(_) => self.lease.check_again(zone),
        }
    }

    /// Instances are left out. One that has just closed itself has no epoch either, and must not count
    /// as fenced. One that another node took ends at that node's claim, or when it is unlisted.
    fn check_fences(&mut self) {
        let permanent = self.claimed().filter(|(zone, _)| zone.instance().is_none());
        let held =
            Vec::from_iter(permanent.filter_map(|(zone, lease)| Some((zone, lease.epoch()?))));
        for (zone, epoch) in self.lease.poll_checks(&held) {
            self.outbox.ask(Purpose::CheckFence(zone, epoch), Request::ReadFence(zone));
        }
    }
}
