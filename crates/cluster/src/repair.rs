//! Lets a player start again whose body the store has lost, and never gives one a second body.
//!
//! Zones cannot all be asked at one instant, and a body could move from a zone that has yet to be
//! asked to one that has been. So a zone that does not have the body starts a *watch*, which ends
//! if the body arrives. The steps are:
//!
//! 1. Ask every zone of the grid for the body.
//! 2. List the instances, and ask each. An instance that opens later can get the body only from a
//!    zone of the grid.
//! 3. Ask every zone of the grid whether its watch still stands.
//! 4. Ask one zone to store a vacant record for the player, if its watch still stands. Every repair
//!    picks the same zone, and so does a first login, so only one of them can succeed.
//!
//! A zone answers only after a commit, which proves that the store agrees with it.

use zoneweave::internal::LayoutExt;
use zoneweave::{Layout, PlayerId, ZoneId};
use zoneweave_proto::admin_request::Kind;
use zoneweave_proto::refusal::Cause;
use zoneweave_proto::{AdminResult, BodySearch, Refusal};
use zoneweave_store::{Place, Request, Response};

use crate::admin_router::refusal;

/// The zone in which a player's first login makes their body, wherever that then stands.
pub(crate) fn home_zone(player: PlayerId, layout: Layout) -> ZoneId {
    crate::zone::zone_for_key(player.0, layout)
}

/// What a repair's shell is to do next.
#[derive(Debug)]
pub enum RepairStep {
    /// Ask the store, and pass its answer to [`Repair::handle_store`].
    Store(Request),
    /// Run an [`AdminRouter`](crate::AdminRouter) with no entity for each request, and pass their
    /// results to [`Repair::handle_results`].
    AdminRequests(Vec<(ZoneId, Kind)>),
    /// Give the caller this result.
    Over(Result<(), Refusal>),
}

#[derive(Clone, Copy)]
enum Round {
    Grid,
    Instances,
    GridAgain,
    Vacate,
}

/// The repair of one player. Its shell may drop it at any step.
pub struct Repair {
    player: PlayerId,
    layout: Layout,
    /// Where the vacant record is to be.
    vacancy: Place,
    round: Round,
    /// The watch of each zone of the grid.
    watches: Vec<(ZoneId, u64)>,
}

impl Repair {
    /// Begins a repair, and returns it with its first step.
    pub fn begin(player: PlayerId, layout: Layout) -> (Repair, RepairStep) {
        let vacancy = Place { zone: home_zone(player, layout), moves: 1 };
        let watches = layout.zones().map(|zone| (zone, 0)).collect();
        let repair = Repair { player, layout, vacancy, round: Round::Grid, watches };
        (repair, RepairStep::Store(Request::Locate(player)))
    }

    /// Takes the store's answer.
    pub fn handle_store(&mut self, response: Response) -> RepairStep {
        match response {
            Response::Located(Some(Place { zone, moves })) => {
                self.vacancy.moves = moves.saturating_add(1);
                if moves == 0 && self.layout.has(zone) {
                    self.vacancy.zone = zone;
                }
                self.search_zones(self.watches.iter().copied(), 0)
            }
            Response::NodeList(node_list) => {
                self.search_zones(node_list.instances.into_iter().map(|i| (i, 0)), 0)
            }
            _ => {
                let why = format!("player {} has never entered the world", self.player);
                RepairStep::Over(Err(refusal(Cause::NotFound, why)))
            }
        }
    }

    /// Takes the results of the admin requests, in the same order.
    pub fn handle_results(&mut self, mut results: Vec<Result<AdminResult, Refusal>>) -> RepairStep {
        if let Round::Instances = self.round {
            // An instance that is not found has closed, which it does only when it is empty.
            results.retain(|result| !matches!(result, Err(r) if r.cause() == Cause::NotFound));
        }
        let done = match results.into_iter().collect::<Result<Vec<_>, _>>() {
            Ok(done) if done.iter().any(|done| done.repeated) => return RepairStep::Over(Ok(())),
            Ok(done) => done,
            Err(refusal) => return RepairStep::Over(Err(refusal)),
        };
        match self.round {
            Round::Grid => {
                self.watches = self.layout.zones().zip(done.iter().map(|d| d.watch)).collect();
                self.round = Round::Instances;
                RepairStep::Store(Request::NodeList)
            }
            Round::Instances => {
                self.round = Round::GridAgain;
                self.search_zones(self.watches.iter().copied(), 0)
            }
            Round::GridAgain => {
                self.round = Round::Vacate;
                let home = self.watches.iter().filter(|(zone, _)| *zone == self.vacancy.zone);
                self.search_zones(home.copied(), self.vacancy.moves)
            }
            Round::Vacate => RepairStep::Over(Ok(())),
        }
    }

    fn search_zones(
        &self,
        watches: impl Iterator<Item = (ZoneId, u64)>,
        vacate_moves: u64,
    ) -> RepairStep {
        let request = |(zone, watch)| {
            (zone, Kind::BodySearch(BodySearch { player: self.player.0, watch, vacate_moves }))
        };
        RepairStep::AdminRequests(watches.map(request).collect())
    }
}
