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
//!
//! An unloaded zone keeps no watch. So if any zone is unloaded, these replace the first three steps:
//!
//! 1. [Search a cut](cut_search) of the world.
//! 2. Ask the zone of the last step for the body.
//! 3. Check that the player's directory entry is unchanged. A body that was made after the cut was
//!    made in that zone, which keeps its copy until the entry has changed.

mod cut_search;

use zoneweave::internal::LayoutExt;
use zoneweave::{Layout, PlayerId, ZoneId};
use zoneweave_proto::admin_request::Kind;
use zoneweave_proto::refusal::Cause;
use zoneweave_proto::{AdminResult, BodySearch, Refusal};
use zoneweave_store::{NodeList, Place, Request, Response};

use self::cut_search::{CutSearch, SearchStep, Verdict};
use crate::WorldSpec;
use crate::admin_router::refusal;

/// The zone in which a player's first login makes their body, wherever that then stands. `layout`
/// is the world's first, so that growing changes nobody's home.
pub(crate) fn home_zone(player: PlayerId, layout: Layout) -> ZoneId {
    crate::zone::zone_for_key(player.0, layout)
}

/// What a repair's shell is to do next.
#[derive(Debug)]
pub enum RepairStep {
    /// Ask these of the store, and pass its answers to [`Repair::handle_store`] in the same order.
    Store(Vec<Request>),
    /// Run an [`AdminRouter`](crate::AdminRouter) with no entity for each request, and pass their
    /// results to [`Repair::handle_results`].
    AdminRequests(Vec<(ZoneId, Kind)>),
    /// Give the caller this result.
    Over(Result<(), Refusal>),
}

impl RepairStep {
    fn refuse(cause: Cause, why: impl Into<String>) -> RepairStep {
        RepairStep::Over(Err(refusal(cause, why)))
    }
}

enum Round {
    Locate,
    Grid(Layout),
    Instances(Layout),
    GridAgain,
    Cut(Box<CutSearch>),
    Home,
    Vacate,
}

/// The repair of one player. Its shell may drop it at any step.
pub struct Repair {
    player: PlayerId,
    /// The player's directory entry when the repair began.
    entry: Option<Place>,
    /// Where the vacant record is to be.
    vacancy: Place,
    round: Round,
    /// The watch of each zone of the grid that is asked.
    watches: Vec<(ZoneId, u64)>,
}

impl Repair {
    /// Begins a repair, and returns it with its first step.
    pub fn begin(player: PlayerId) -> (Repair, RepairStep) {
        let (vacancy, watches) = (Place { zone: ZoneId(0), moves: 1 }, Vec::new());
        let repair = Repair { player, entry: None, vacancy, round: Round::Locate, watches };
        (repair, RepairStep::Store(vec![Request::Locate(player), Request::NodeList]))
    }

    /// Takes the store's answers.
    pub fn handle_store(&mut self, responses: Vec<Response>) -> RepairStep {
        if let Round::Cut(search) = &mut self.round {
            return match search.handle(responses) {
                SearchStep::Ask(requests) => RepairStep::Store(requests),
                SearchStep::Over(Verdict::Refused(why)) => RepairStep::refuse(Cause::Unfit, why),
                SearchStep::Over(Verdict::Vacant) => RepairStep::Over(Ok(())),
                SearchStep::Over(Verdict::Absent) => {
                    (self.round, self.watches) = (Round::Home, vec![(self.vacancy.zone, 0)]);
                    self.search_zones(self.watches.iter().copied(), 0)
                }
            };
        }
        let player = self.player;
        match (&self.round, &responses[..]) {
            (Round::Locate, [Response::Located(Some(entry)), Response::NodeList(node_list)]) => {
                self.start_search(*entry, node_list)
            }
            (Round::Locate, _) => {
                let why = format!("player {player} has never entered the world");
                RepairStep::refuse(Cause::NotFound, why)
            }
            (Round::Instances(layout), [Response::NodeList(node_list)])
                if world_of(node_list).is_ok_and(|world| world.info.layout() == *layout) =>
            {
                self.search_zones(node_list.instances.iter().map(|instance| (*instance, 0)), 0)
            }
            (Round::Home, [Response::Located(entry)]) if *entry == self.entry => self.vacate(),
            _ => {
                let why =
                    format!("player {player} has just moved, or the world has grown; try again");
                RepairStep::refuse(Cause::Unfit, why)
            }
        }
    }

    /// Takes the results of the admin requests, in the same order.
    pub fn handle_results(&mut self, mut results: Vec<Result<AdminResult, Refusal>>) -> RepairStep {
        if let Round::Instances(_) = self.round {
            // An instance that is not found has closed, which it does only when it is empty.
            results.retain(|result| !matches!(result, Err(r) if r.cause() == Cause::NotFound));
        }
        let done = match results.into_iter().collect::<Result<Vec<_>, _>>() {
            Ok(done) if done.iter().any(|done| done.repeated) => return RepairStep::Over(Ok(())),
            Ok(done) => done,
            Err(refusal) => return RepairStep::Over(Err(refusal)),
        };
        if let Round::Grid(_) | Round::Home = self.round {
            self.watches.iter_mut().zip(done).for_each(|((_, watch), done)| *watch = done.watch);
        }
        match self.round {
            Round::Grid(layout) => {
                self.round = Round::Instances(layout);
                RepairStep::Store(vec![Request::NodeList])
            }
            Round::Instances(_) => {
                self.round = Round::GridAgain;
                self.search_zones(self.watches.iter().copied(), 0)
            }
            Round::GridAgain => self.vacate(),
            Round::Home => RepairStep::Store(vec![Request::Locate(self.player)]),
            Round::Vacate => RepairStep::Over(Ok(())),
            Round::Locate | Round::Cut(_) => unreachable!("only the store has been asked"),
        }
    }

    fn start_search(&mut self, entry: Place, node_list: &NodeList) -> RepairStep {
        let info = match world_of(node_list) {
            Ok(world) => world.info,
            Err(why) => return RepairStep::refuse(Cause::Unfit, why),
        };
        let (player, layout) = (self.player, info.layout());
        let zone = match entry.moves == 0 && layout.has(entry.zone) {
            true => entry.zone,
            false => home_zone(player, info.first_layout()),
        };
        self.entry = Some(entry);
        self.vacancy = Place { zone, moves: entry.moves.saturating_add(1) };
        if layout.zones().all(|zone| node_list.zones.binary_search(&zone).is_ok()) {
            self.round = Round::Grid(layout);
            self.watches = layout.zones().map(|zone| (zone, 0)).collect();
            return self.search_zones(self.watches.iter().copied(), 0);
        }
        let nonce = zoneweave::Rng::of(&[node_list.wall_us, player.0]).bits();
        let (search, requests) = CutSearch::begin(player, layout, nonce);
        self.round = Round::Cut(Box::new(search));
        RepairStep::Store(requests)
    }

    fn vacate(&mut self) -> RepairStep {
        self.round = Round::Vacate;
        let home = self.watches.iter().filter(|(zone, _)| *zone == self.vacancy.zone);
        self.search_zones(home.copied(), self.vacancy.moves)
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

fn world_of(node_list: &NodeList) -> Result<WorldSpec, String> {
    WorldSpec::decode(node_list.world.as_ref().ok_or("there is no world yet")?)
}
