//! The admin requests that concern a node: drain, move a zone, and release an entity from
//! quarantine. A request for a zone that is not loaded loads it.

use zoneweave::ZoneId;
use zoneweave::internal::Epoch;
use zoneweave_proto::admin_request::Kind;
use zoneweave_proto::refusal::Cause;
use zoneweave_proto::{AdminRequest, AdminResult, Outcome, outcome};

use super::Node;
use super::leases::ZoneLease;
use crate::admin_router::refusal;
use crate::records;

impl Node {
    /// Takes every admin request first. If it returns `None`, pass the request to its zone's
    /// machine.
    pub fn handle_admin_request(&mut self, now_us: u64, request: &AdminRequest) -> Option<Outcome> {
        let zone = ZoneId(request.zone);
        let kind = match request.kind.as_ref()? {
            Kind::Drain(_) => {
                self.drain(now_us);
                outcome::Kind::Done(AdminResult::default())
            }
            Kind::PrepareGrowth(growth) => self.growth.prepare(now_us, growth),
            Kind::MoveTo(_) if !self.may_exist(zone) => {
                outcome::Kind::Refused(refusal(Cause::NotFound, format!("there is no zone {zone}")))
            }
            Kind::MoveTo(target) if *target == self.address => self.pin(now_us, zone),
            Kind::MoveTo(target) => {
                self.limits.unpin(zone);
                self.leases.stop(zone, Some(target.clone()), &mut self.outbox);
                outcome::Kind::Later(true)
            }
            _ if self.is_on_demand(zone)
                && !self.leases.get(zone).is_some_and(ZoneLease::has_machine) =>
            {
                self.handle_want(now_us, zone);
                outcome::Kind::Later(true)
            }
            Kind::Release(_) => {
                self.leases.forget_panics_of(zone, records::id_from_proto(request.entity));
                return None;
            }
            _ => return None,
        };
        Some(Outcome { kind: Some(kind) })
    }

    /// Handles a move at its target. The zone is pinned before it arrives, so that no plan ever
    /// sees it here unpinned and moves it away again.
    fn pin(&mut self, now_us: u64, zone: ZoneId) -> outcome::Kind {
        let unfit = |why| outcome::Kind::Refused(refusal(Cause::Unfit, why));
        if self.is_draining() {
            return unfit("the node is draining");
        }
        if self.unreachable().is_some() {
            return unfit("the node is unreachable; `status` says why");
        }
        if !self.can_run(zone) {
            return unfit("the node's build has no NAMED_KINDS, so it runs no partition");
        }
        self.limits.pin(now_us, zone);
        if self.is_free(zone) && self.may_take_unloaded(now_us, zone) {
            self.take(zone, now_us);
        }
        let lease = self.leases.get(zone);
        // The move is done only once the node list shows it. By then the caller's next query finds
        // the zone here, and its machine has had time to fail if it cannot read the records.
        if lease.and_then(ZoneLease::running_epoch).is_some_and(|e| self.is_listed_pinned(zone, e))
        {
            outcome::Kind::Done(AdminResult::default())
        } else if lease.is_some_and(ZoneLease::is_in_backoff) {
            unfit("the node cannot load the zone; its log says why")
        } else {
            outcome::Kind::Later(true)
        }
    }

    fn is_listed_pinned(&self, zone: ZoneId, epoch: Epoch) -> bool {
        self.cluster_view.nodes().get(&self.name).is_some_and(|own| {
            own.zones.iter().any(|z| z.zone == zone.0 && z.epoch == epoch.0 && z.pinned)
        })
    }
}
