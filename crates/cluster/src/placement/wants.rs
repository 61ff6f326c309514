//! How a zone that is not loaded comes to run when a zone, a gateway or an operator needs it.
//!
//! The node that is asked takes the zone at once, so that neighbours start out together. If it should
//! not, it offers the zone to a node that should, or else has the store list it for the next plan.
//! Whoever wants a zone asks until they hear from it, so nothing here is repeated.

use std::collections::BTreeSet;

use zoneweave::ZoneId;
use zoneweave::internal::LayoutExt;
use zoneweave_proto::Offer;
use zoneweave_store::{MAX_ZONES_A_REQUEST, Request};

use super::moves::MAX_STARTING;
use super::{Node, NodeOutput};
use crate::SECOND;

/// How long balancing leaves a zone on the node that loaded it on demand. Many unload sooner.
pub const WANTED_SETTLE_US: u64 = 5 * SECOND;

/// Who takes the zones that are wanted of this node.
#[derive(Clone, Debug, Default, PartialEq, Eq)]
pub enum Taker {
    Here,
    /// The node at this address.
    Node(String),
    /// Whichever node the plan chooses.
    #[default]
    Plan,
}

#[derive(Default)]
pub struct Wants {
    taker: Taker,
    /// The zones that the store has yet to be asked for.
    unstored: BTreeSet<ZoneId>,
    is_asking: bool,
}

impl Wants {
    pub fn set_taker(&mut self, taker: Taker) {
        self.taker = taker;
    }

    pub fn poll_request(&mut self) -> Option<Request> {
        if self.is_asking || self.unstored.is_empty() {
            return None;
        }
        self.is_asking = true;
        let zones = std::mem::take(&mut self.unstored).into_iter();
        Some(Request::WantZones(zones.map(|zone| (zone, 0)).collect()))
    }

    pub fn handle_answer(&mut self) {
        self.is_asking = false;
    }

    fn leave_to_plan(&mut self, zone: ZoneId) {
        if self.unstored.len() < MAX_ZONES_A_REQUEST {
            self.unstored.insert(zone);
        }
    }
}

impl Node {
    /// A zone of this node, or a gateway, needs a zone to be loaded.
    pub fn handle_want(&mut self, now_us: u64, zone: ZoneId) {
        self.want(now_us, zone, true);
    }

    /// A want that another node has passed on is not passed on again, so that none goes in a circle.
    pub(super) fn want(&mut self, now_us: u64, zone: ZoneId, may_pass_on: bool) {
        if !self.is_on_demand(zone) || !self.is_free(zone) {
            return;
        }
        let is_taken = self.wants.taker == Taker::Here
            && !self.is_draining()
            && self.may_take_unloaded(now_us, zone)
            && self.leases.starting() < MAX_STARTING
            && self.take(zone, now_us + WANTED_SETTLE_US);
        match &self.wants.taker {
            Taker::Node(address) if may_pass_on => {
                let offer = Offer { zone: zone.0, epoch: 0 };
                self.outbox.push(NodeOutput::Offer(address.clone(), offer));
            }
            _ if is_taken || self.cluster_view.is_indexed(zone) => {}
            _ => self.wants.leave_to_plan(zone),
        }
    }

    /// Whether a zone is in the grid, and this node loads those on demand.
    pub(super) fn is_on_demand(&self, zone: ZoneId) -> bool {
        self.unloads() && self.layout.has(zone)
    }

    /// Whether neither this node nor any other is known to have a zone.
    pub(super) fn is_free(&self, zone: ZoneId) -> bool {
        self.leases.get(zone).is_none() && self.cluster_view.is_unloaded(zone)
    }

    /// In a grace period, a zone that is in the index may run on a node that has yet to report again.
    pub(super) fn may_take_unloaded(&self, now_us: u64, zone: ZoneId) -> bool {
        self.lease.is_view_fresh(now_us)
            && !(self.limits.is_in_grace(now_us) && self.cluster_view.is_indexed(zone))
    }
}
