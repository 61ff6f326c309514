//! What a gateway knows of the nodes: who runs each zone, and whether it can reach them.

use std::collections::BTreeMap;

use zoneweave::ZoneId;
use zoneweave_proto::{Claim, GatewayLogins};
use zoneweave_store::{Answer, Request, Response};

use crate::placement::{NODE_LIST_US, ReachabilityMonitor};
use crate::request_timer::RequestTimer;
use crate::{ClusterView, Health, MS, Probe};

/// A gateway that has not read the world's clock for this long takes no new login.
const STALE_CLOCK_US: u64 = 1500 * MS;
/// For how many of the gateway's timers a zone that it has asked for is awaited.
const AWAITED_TIMERS: u8 = 40;

pub struct Discovery {
    view: ClusterView,
    monitor: ReachabilityMonitor,
    report_timer: RequestTimer,
    /// When the node list was last read.
    read_us: Option<u64>,
    last_read_failed: bool,
    /// The zones that were lately asked for, each with how many timers have come since.
    wanted: BTreeMap<ZoneId, u8>,
    /// The zones that have unloaded since the last timer, in case a session was just attaching.
    unloaded: Vec<ZoneId>,
}

impl Discovery {
    /// `random` must differ for every gateway.
    pub fn new(random: [u8; 16]) -> Discovery {
        Discovery {
            view: ClusterView::default(),
            monitor: ReachabilityMonitor::for_gateway(random),
            report_timer: RequestTimer::default(),
            read_us: None,
            last_read_failed: false,
            wanted: BTreeMap::new(),
            unloaded: Vec::new(),
        }
    }

    pub fn view(&self) -> &ClusterView {
        &self.view
    }

    /// The world's age at a local time.
    pub fn world_us(&self, local_us: u64) -> u64 {
        self.view.clock().world_us(local_us)
    }

    /// The store's own clock at a local time, or 0 until the store has answered.
    pub fn wall_us(&self, local_us: u64) -> u64 {
        self.view.clock().wall_us(local_us).unwrap_or(0)
    }

    /// Whether the gateway's clock is good enough to admit a session. New logins are ordered by the
    /// world's clock, which may have stepped since it was last read. A resume does not use it.
    pub fn knows_time(&self, now_us: u64, newcomer: bool) -> bool {
        self.read_us.is_some_and(|at_us| !newcomer || now_us - at_us <= STALE_CLOCK_US)
    }

    /// Whether the latest attempt to read the node list failed.
    pub fn last_read_failed(&self) -> bool {
        self.last_read_failed
    }

    pub fn is_ready(&self) -> bool {
        self.read_us.is_some() && self.reaches_nodes()
    }

    /// Why the gateway is out of service, if unanswered probes are the reason.
    pub fn unreachable(&self) -> Option<&str> {
        self.monitor.health().problem().filter(|_| !self.reaches_nodes())
    }

    /// Whether the gateway's clients would be better off at another gateway.
    pub fn should_evacuate(&self) -> bool {
        matches!(self.monitor.health(), Health::Unreachable(_)) && self.has_other_gateway()
    }

    /// Forgets all but the time, and reads the node list again at once.
    pub fn restart(&mut self) {
        self.view = self.view.with_clock_only();
        (self.report_timer, self.read_us) = (RequestTimer::default(), None);
    }

    /// The probes that are due. If their findings have changed, the next report goes at once.
    pub fn poll_probes(&mut self, now_us: u64) -> Vec<Probe> {
        let probes = self.monitor.poll_probes(now_us);
        if self.monitor.has_changed() {
            self.report_timer.expedite(now_us);
        }
        probes
    }

    /// The request that files the gateway's report and reads the node list, if that is due.
    pub fn poll_report(
        &mut self,
        now_us: u64,
        logins: impl FnOnce() -> GatewayLogins,
    ) -> Option<Request> {
        self.report_timer.is_due(now_us).then(|| {
            self.report_timer.mark_sent();
            self.monitor.gateway_request(now_us, &self.view, logins())
        })
    }

    /// Takes the answer to that request. Returns the zones whose owner has changed, or `None` if
    /// the node list could not be read.
    pub fn handle_report_answer(
        &mut self,
        now_us: u64,
        asked_us: u64,
        answer: Answer,
    ) -> Option<Vec<ZoneId>> {
        self.report_timer.schedule(asked_us + NODE_LIST_US);
        self.last_read_failed = answer.is_err();
        let Ok(Response::NodeList(node_list)) = answer else { return None };
        self.read_us = Some(now_us);
        let changed = self.view.handle_node_list((asked_us, now_us), node_list);
        self.monitor.handle_node_list(now_us, &self.view);
        Some(changed)
    }

    pub fn handle_probe_answer(&mut self, now_us: u64, node: u64) {
        self.monitor.handle_answer(now_us, node, &self.view);
    }

    /// Returns whether the zone's sessions must attach again now. Finding those means going through
    /// all sessions, which is too much for each zone that loads or unloads anywhere in the world.
    pub fn handle_claim(&mut self, claim: &Claim) -> bool {
        let zone = ZoneId(claim.zone);
        let is_load = self.view.is_on_demand(zone) && self.view.owner(zone).is_none();
        if !self.view.handle_claim(claim) {
            return false;
        }
        if claim.unloaded {
            self.unloaded.push(zone);
            return false;
        }
        !is_load || self.wanted.contains_key(&zone)
    }

    /// The address of the node to ask for an unloaded zone, unless one has just been asked.
    pub fn want(&mut self, zone: ZoneId) -> Option<String> {
        let is_due = self.wanted.insert(zone, 0) != Some(0);
        is_due.then(|| self.view.node_to_ask(zone).map(Into::into))?
    }

    /// Lets every zone be asked for again. Returns the zones whose sessions must attach again, as they
    /// have unloaded.
    pub fn handle_timer(&mut self) -> Vec<ZoneId> {
        self.wanted.retain(|_, timers| {
            *timers += 1;
            *timers < AWAITED_TIMERS
        });
        std::mem::take(&mut self.unloaded)
    }

    fn reaches_nodes(&self) -> bool {
        match self.monitor.health() {
            Health::Serving => true,
            // With no other gateway in service, waiting out the probation would help no client.
            Health::Recovering => self.monitor.admitted_us() > 0 && !self.has_other_gateway(),
            Health::Joining | Health::Unreachable(_) => false,
        }
    }

    fn has_other_gateway(&self) -> bool {
        self.view.verdict().has_other_gateway(self.monitor.name())
    }
}

#[cfg(test)]
mod tests {
    use prost::Message;
    use zoneweave_proto::NodeReport;
    use zoneweave_store::{MemoryStore, NodeList, StoreError};

    use super::*;

    #[test]
    fn a_stale_clock_stops_logins_but_not_resumes_and_a_restart_stops_both() {
        let admits = |discovery: &Discovery, now_us| {
            [true, false].map(|newcomer| discovery.knows_time(now_us, newcomer))
        };
        let mut discovery = Discovery::new([1; 16]);
        let report = discovery.poll_report(0, Default::default).unwrap();
        assert!(
            discovery.poll_report(NODE_LIST_US, Default::default).is_none()
                && !discovery.is_ready()
        );
        discovery.handle_report_answer(0, 0, MemoryStore::default().apply(0, report));
        assert!(discovery.is_ready() && admits(&discovery, STALE_CLOCK_US) == [true, true]);

        discovery.handle_report_answer(1, 1, Err(StoreError::Unavailable("down".into())));
        assert_eq!(admits(&discovery, STALE_CLOCK_US + 1), [false, true]);
        discovery.restart();
        assert_eq!(admits(&discovery, 2), [false, false]);
    }

    #[test]
    fn sessions_are_searched_at_once_only_for_a_zone_that_has_moved_or_was_asked_for() {
        let mut discovery = Discovery::new([0; 16]);
        let report = NodeReport { unloads: true, ..Default::default() }.encode_to_vec().into();
        let nodes = [("node".to_owned(), report)].into_iter().collect();
        let list = Response::NodeList(NodeList { nodes, ..NodeList::default() });
        discovery.handle_report_answer(0, 0, Ok(list));
        assert!(discovery.want(ZoneId(1)).is_some() && discovery.want(ZoneId(1)).is_none());
        assert_eq!(discovery.handle_timer(), []);

        let claims = [(1, 1, false), (2, 1, false), (2, 2, false), (2, 2, true)];
        let at_once = claims.map(|(zone, epoch, unloaded)| {
            discovery.handle_claim(&Claim { zone, epoch, address: "node".into(), unloaded })
        });
        assert_eq!(at_once, [true, false, true, false]);
        assert_eq!(discovery.handle_timer(), [ZoneId(2)]);
    }
}
