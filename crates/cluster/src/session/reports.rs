//! What a gateway does with the node list that comes back for its report.

use std::collections::BTreeSet;

use zoneweave_store::{Answer, Response};

use super::active::ActiveSession;
use super::{Gateway, GatewayOutput, Purpose};

/// The most tickets that are refreshed at one reading of the node list.
const MAX_TICKET_REFRESHES: usize = 64;

impl Gateway {
    /// How many zones of the grid should be running, and are in no live node's report as such.
    pub fn zones_unowned(&self) -> usize {
        let view = self.cluster_view();
        let reports = view.nodes().values().flat_map(|node| &node.zones);
        let running: BTreeSet<_> = reports.filter(|z| z.epoch > 0).map(|z| z.zone).collect();
        let expected = view.expected_zones(self.world.layout());
        expected.iter().filter(|zone| !running.contains(&zone.0)).count()
    }

    pub(super) fn handle_report_answer(&mut self, now_us: u64, asked_us: u64, answer: Answer) {
        if let Ok(Response::NodeList(node_list)) = &answer {
            self.growth.handle_record(node_list.world.as_deref());
        }
        let Some(changed) = self.discovery.handle_report_answer(now_us, asked_us, answer) else {
            return;
        };
        self.announce_growth();
        self.probe_nodes(now_us);
        if self.drain.set_evacuating(now_us, self.discovery.should_evacuate()) {
            self.tell_players_to_move();
        }
        self.reattach(now_us, &changed);
        self.refresh_tickets(now_us);
        self.send_relogins(now_us);
    }

    pub(super) fn probe_nodes(&mut self, now_us: u64) {
        self.outputs
            .extend(self.discovery.poll_probes(now_us).into_iter().map(GatewayOutput::Probe));
    }

    fn refresh_tickets(&mut self, now_us: u64) {
        let wall_us = self.discovery.wall_us(now_us);
        let refresh = |active: &mut ActiveSession| active.poll_ticket_refresh(wall_us);
        let due = self.sessions.iter_active_mut().filter_map(refresh).take(MAX_TICKET_REFRESHES);
        for request in Vec::from_iter(due) {
            self.ask(Purpose::RefreshTicket, request);
        }
    }
}
