//! What an operator asks of a node: to drain, to move a zone, or to forgive an entity.

use zoneweave::ZoneId;
use zoneweave_proto::admin_request::Kind;
use zoneweave_proto::refusal::Cause;
use zoneweave_proto::{AdminRequest, AdminResult, Outcome, outcome};

use super::Node;
use super::leases::Phase;
use crate::admin_router::refusal;
use crate::{SECOND, records};

/// How long balancing leaves a zone that was moved by hand.
const PIN_US: u64 = 3600 * SECOND;

impl Node {
    /// Sees every order first. With no outcome, the order is for its zone's shard.
    pub fn handle_admin_request(&mut self, now_us: u64, request: &AdminRequest) -> Option<Outcome> {
        let zone = ZoneId(request.zone);
        let kind = match request.kind.as_ref()? {
            Kind::Drain(_) => {
                self.drain(now_us);
                outcome::Kind::Done(AdminResult::default())
            }
            Kind::MoveTo(_) if !self.may_exist(zone) => {
                outcome::Kind::Refused(refusal(Cause::NotFound, format!("there is no zone {zone}")))
            }
            Kind::MoveTo(target) if *target == self.address => self.pin(now_us, zone),
            Kind::MoveTo(target) => {
                self.pins.remove(&zone);
                self.give(zone, Some(target.clone()));
                outcome::Kind::Later(true)
            }
            Kind::Release(_) => {
                self.zones.get_mut(&zone)?.forgive(records::id_from_proto(request.entity));
                return None;
            }
            _ => return None,
        };
        Some(Outcome { kind: Some(kind) })
    }

    /// The pin comes before the zone does, so that no plan ever sees the zone here without it.
    fn pin(&mut self, now_us: u64, zone: ZoneId) -> outcome::Kind {
        let unfit = |why| outcome::Kind::Refused(refusal(Cause::Unfit, why));
        if self.is_draining() {
            return unfit("the node is draining");
        }
        if self.unreachable().is_some() {
            return unfit("the node is unreachable; `status` says why");
        }
        self.pins.insert(zone, now_us + PIN_US);
        match self.zones.get(&zone).map(|lease| &lease.phase) {
            // By the report, the caller finds it here too, and the shard has been able to load.
            Some(Phase::Running(epoch)) if self.has_reported(zone, epoch.0) => {
                outcome::Kind::Done(AdminResult::default())
            }
            Some(Phase::Backoff(_)) => unfit("the node cannot load the zone; its log says why"),
            _ => outcome::Kind::Later(true),
        }
    }

    fn has_reported(&self, zone: ZoneId, epoch: u32) -> bool {
        let mut listed =
            self.cluster_view.nodes().get(&self.name).into_iter().flat_map(|own| &own.zones);
        listed.any(|report| (report.zone, report.epoch, report.pinned) == (zone.0, epoch, true))
    }
}
