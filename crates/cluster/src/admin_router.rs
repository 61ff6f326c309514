//! The console's decisions: which node an admin request goes to, and whether to send it again.
//!
//! Each attempt starts afresh from the store, so a handoff, a move and a crash all need only a
//! retry. The router never gives up by itself: its shell drops it at the caller's deadline.

use zoneweave::internal::EntityIdExt;
use zoneweave::{EntityId, PlayerId, ZoneId};
use zoneweave_proto::admin_request::Kind;
use zoneweave_proto::refusal::Cause;
use zoneweave_proto::{AdminRequest, AdminResult, Outcome, Refusal, outcome};
use zoneweave_store::{Answer, Request, Response};

use crate::placement::save_rank;
use crate::records::{id_from_proto, id_to_proto};
use crate::zone::relay_of;
use crate::{ClusterView, MS, WorldSpec};

/// How long a node has to answer one attempt.
pub const ATTEMPT_MS: u64 = 3000;
const FIRST_PAUSE_US: u64 = 20 * MS;
const MAX_PAUSE_US: u64 = 250 * MS;
/// How often an entity's forwarding addresses must lead nowhere before it counts as not found. One
/// miss proves nothing, since an entity is in no zone while it is handed off.
const MAX_MISSES: u32 = 5;

/// What a router's shell is to do next.
#[derive(Debug)]
pub enum AdminStep {
    /// Ask the store, and pass its answer to [`AdminRouter::handle_store`].
    Store(Request),
    /// Send to the node at this address, and pass its answer to [`AdminRouter::handle_outcome`].
    Send(String, AdminRequest),
    /// Wait this many microseconds, and call [`AdminRouter::begin`] again.
    Pause(u64),
    /// Give the caller this result.
    Over(Result<AdminResult, Refusal>),
}

/// Routes one admin request until it is carried out or refused.
pub struct AdminRouter {
    request: AdminRequest,
    /// The directory has never seen the player leave the zone of their first login.
    never_moved: bool,
    /// The address of the node that was last sent the request.
    last_node: Option<String>,
    /// In a move, the zone's current node. It is asked to release the zone once the target has
    /// pinned it.
    move_source: Option<String>,
    /// How often the forwarding addresses of an entity that is not a player have led nowhere.
    misses: u32,
    pause_us: u64,
}

pub(crate) fn refusal(cause: Cause, why: impl Into<String>) -> Refusal {
    Refusal { cause: cause.into(), why: why.into() }
}

fn refuse(cause: Cause, why: String) -> AdminStep {
    AdminStep::Over(Err(refusal(cause, why)))
}

impl AdminRouter {
    /// The directory says where a player is, so `zone` matters only for other entities and moves.
    pub fn new(zone: ZoneId, entity: Option<EntityId>, kind: Kind) -> AdminRouter {
        let request =
            AdminRequest { zone: zone.0, entity: entity.and_then(id_to_proto), kind: Some(kind) };
        AdminRouter {
            request,
            never_moved: false,
            last_node: None,
            move_source: None,
            misses: 0,
            pause_us: FIRST_PAUSE_US,
        }
    }

    /// Starts an attempt.
    pub fn begin(&self) -> AdminStep {
        AdminStep::Store(self.player().map_or(Request::NodeList, Request::Locate))
    }

    fn player(&self) -> Option<PlayerId> {
        self.request.entity.and_then(|id| id_from_proto(Some(id)).player())
    }

    /// Takes the store's answer.
    pub fn handle_store(&mut self, answer: Answer) -> AdminStep {
        match answer {
            Ok(Response::Located(Some(place))) => {
                (self.request.zone, self.never_moved) = (place.zone.0, place.moves == 0);
                AdminStep::Store(Request::NodeList)
            }
            // Before reporting an unknown player, check that the world exists. A store that was
            // emptied knows no player either, and may yet be restored.
            Ok(Response::Located(None)) => AdminStep::Store(Request::ReadWorld),
            Ok(Response::World(Some(world))) => match (WorldSpec::decode(&world), self.player()) {
                (Ok(_), Some(_)) => self.unknown_player(),
                (Ok(world), None) => {
                    self.request.zone = relay_of(ZoneId(self.request.zone), world.info.layout()).0;
                    self.begin()
                }
                (Err(_), _) => self.pause(),
            },
            Ok(Response::NodeList(node_list)) => {
                let mut cluster_view = ClusterView::default();
                cluster_view.handle_node_list((0, 0), node_list);
                self.route(&cluster_view)
            }
            _ => self.pause(),
        }
    }

    /// Takes the node's answer, or `None` if there was none within [`ATTEMPT_MS`].
    pub fn handle_outcome(&mut self, outcome: Option<Outcome>) -> AdminStep {
        match (outcome.and_then(|outcome| outcome.kind), self.move_source.take()) {
            (Some(outcome::Kind::Done(mut done)), _) => {
                if let Some(location) = &mut done.location {
                    location.node = self.last_node.take().unwrap_or_default();
                }
                AdminStep::Over(Ok(done))
            }
            (Some(outcome::Kind::Refused(refusal)), _) => AdminStep::Over(Err(refusal)),
            (Some(outcome::Kind::Elsewhere(zone)), _) => {
                self.request.zone = zone;
                self.pause()
            }
            (Some(outcome::Kind::Absent(_)), _) if self.player().is_none() => {
                let id = id_from_proto(self.request.entity);
                (self.request.zone, self.misses) = (id.parts().0.0, self.misses + 1);
                match self.misses {
                    MAX_MISSES => refuse(Cause::NotFound, format!("{id} is not in the world")),
                    _ => self.pause(),
                }
            }
            (Some(outcome::Kind::Absent(false)), _) if self.never_moved => self.unknown_player(),
            (Some(outcome::Kind::Later(_)), Some(move_source)) => self.send(&move_source),
            _ => self.pause(),
        }
    }

    fn route(&mut self, cluster_view: &ClusterView) -> AdminStep {
        let zone = ZoneId(self.request.zone);
        if self.player().is_none()
            && zone.instance().is_some()
            && !cluster_view.open_instances().is_open(zone)
        {
            // An entity that the instance made may have outlived it.
            if self.request.entity.is_some_and(|id| id.zone == zone.0) {
                return AdminStep::Store(Request::ReadWorld);
            }
            return refuse(Cause::NotFound, format!("there is no instance {zone}"));
        }
        let node =
            |address: &str| cluster_view.nodes().values().find(|node| node.address == address);
        let owner = cluster_view.owner(zone).and_then(|address| node(address));
        let Some(Kind::Drain(address) | Kind::MoveTo(address)) = &self.request.kind else {
            return match owner {
                Some(owner) => self.send(&owner.address),
                None => self.pause(),
            };
        };
        let draining = matches!(self.request.kind, Some(Kind::Drain(_)));
        match node(address) {
            // The node finished its drain and exited before it could answer.
            None if draining && self.last_node.is_some() => {
                AdminStep::Over(Ok(AdminResult::default()))
            }
            None => refuse(Cause::NotFound, format!("no live node has the address {address:?}")),
            Some(node) if draining => self.send(&node.address),
            Some(target) if owner.is_some_and(|owner| save_rank(owner) > save_rank(target)) => {
                refuse(Cause::Unfit, format!("{address} runs an older build than the zone's node"))
            }
            Some(target) => {
                self.move_source =
                    owner.map(|owner| owner.address.clone()).filter(|at| at != address);
                self.send(&target.address)
            }
        }
    }

    fn send(&mut self, address: &str) -> AdminStep {
        self.last_node = Some(address.into());
        AdminStep::Send(address.into(), self.request.clone())
    }

    fn pause(&mut self) -> AdminStep {
        let longer_us = (self.pause_us * 2).min(MAX_PAUSE_US);
        AdminStep::Pause(std::mem::replace(&mut self.pause_us, longer_us))
    }

    fn unknown_player(&self) -> AdminStep {
        let (.., player) = id_from_proto(self.request.entity).parts();
        refuse(Cause::NotFound, format!("player {player} has never entered the world"))
    }
}
