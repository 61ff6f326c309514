//! The console's decisions: which node an admin request goes to, and whether to send it again.
//!
//! Each attempt starts afresh from the store, so a handoff, a move and a crash all need only a
//! retry. Its shell drops the router at the caller's deadline. The router gives up by itself only on a
//! deferred reply, which it asks for by repeating the command under the same key.

use zoneweave::internal::{EntityIdExt, LayoutExt};
use zoneweave::{EntityId, PlayerId, ZoneId};
use zoneweave_proto::admin_request::Kind;
use zoneweave_proto::refusal::Cause;
use zoneweave_proto::{AdminRequest, AdminResult, Erase, Hold, Outcome, Refusal, outcome};
use zoneweave_store::{Answer, MAX_INSTANCES, Place, Request, Response, Wake};

use crate::placement::save_rank;
use crate::records::{id_from_proto, id_to_proto, name_to_proto};
use crate::repair::home_zone;
use crate::zone::relay_of;
use crate::{AdminTarget, ClusterView, MS, SECOND, WorldSpec};

/// How long a node has to answer one attempt.
pub const ATTEMPT_MS: u64 = 3000;
const FIRST_PAUSE_US: u64 = 20 * MS;
const MAX_PAUSE_US: u64 = 250 * MS;
/// Each request for a deferred reply may read an offline player, so those come less often.
const MAX_REPLY_PAUSE_US: u64 = SECOND;
/// How long a deferred reply is waited for. It leaves time to say so before the console's deadline.
const REPLY_WAIT_US: u64 = 10 * SECOND;
/// How often an entity's forwarding addresses must lead nowhere before it counts as not found. A zone
/// gives an address only once the handoff is acknowledged, so the second try is only a safeguard.
const MAX_MISSES: u32 = 2;

/// What a router's shell is to do next.
#[derive(Debug)]
pub enum AdminStep {
    /// Ask the store, and pass its answer to [`AdminRouter::handle_store`].
    Store(Request),
    /// Ask the store all of these at once, and pass the answers, in order, to
    /// [`AdminCall::handle_store_all`].
    StoreAll(Vec<Request>),
    /// Send to the node at this address, and pass its answer to [`AdminRouter::handle_outcome`].
    Send(String, AdminRequest),
    /// Wait this many microseconds, and call [`AdminRouter::begin`] again.
    Pause(u64),
    /// Give the caller this result.
    Over(Result<AdminResult, Refusal>),
}

/// A call of the admin API, as its shell drives it.
pub trait AdminCall: Send {
    /// Starts an attempt.
    fn begin(&mut self) -> AdminStep;

    /// Takes the store's answer.
    fn handle_store(&mut self, answer: Answer) -> AdminStep;

    /// Takes the store's answers to an [`AdminStep::StoreAll`].
    fn handle_store_all(&mut self, answers: Vec<Answer>) -> AdminStep;

    /// Takes the node's answer, or `None` if there was none within [`ATTEMPT_MS`].
    fn handle_outcome(&mut self, outcome: Option<Outcome>) -> AdminStep;
}

impl AdminCall for AdminRouter {
    fn begin(&mut self) -> AdminStep {
        AdminRouter::begin(self)
    }

    fn handle_store(&mut self, answer: Answer) -> AdminStep {
        AdminRouter::handle_store(self, answer)
    }

    fn handle_store_all(&mut self, _: Vec<Answer>) -> AdminStep {
        unreachable!("a router asks one thing at a time")
    }

    fn handle_outcome(&mut self, outcome: Option<Outcome>) -> AdminStep {
        AdminRouter::handle_outcome(self, outcome)
    }
}

/// The wait for the reply to a command that has run.
struct Deferral {
    /// The command had run before this router first sent it.
    repeated: bool,
    waited_us: u64,
}

/// Routes one admin request until it is carried out or refused.
pub struct AdminRouter {
    request: AdminRequest,
    /// It is read first for an entity that is not a player, since its id may name any zone.
    world: Option<WorldSpec>,
    deferral: Option<Deferral>,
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
    /// An entity is found by its id. So `zone` matters only with no entity, and to release one that is
    /// neither a player nor named.
    pub fn new(zone: ZoneId, entity: Option<EntityId>, kind: Kind) -> AdminRouter {
        let maker = entity.filter(|_| !matches!(kind, Kind::Release(_))).map(|id| id.parts().0);
        let (zone, entity) = (maker.unwrap_or(zone).0, entity.and_then(id_to_proto));
        AdminRouter {
            request: AdminRequest { zone, entity, name: None, kind: Some(kind) },
            world: None,
            deferral: None,
            never_moved: false,
            last_node: None,
            move_source: None,
            misses: 0,
            pause_us: FIRST_PAUSE_US,
        }
    }

    /// For an entity as an operator has given it.
    pub fn for_target(target: &AdminTarget, kind: Kind) -> AdminRouter {
        let mut router = AdminRouter::new(ZoneId(0), Some(target.id()), kind);
        if let AdminTarget::Name(name) = target {
            router.request.name = Some(name_to_proto(name));
        }
        router
    }

    /// Starts an attempt.
    pub fn begin(&self) -> AdminStep {
        AdminStep::Store(match self.player() {
            Some(player) => Request::Locate(player),
            None if self.request.entity.is_some() && self.world.is_none() => Request::ReadWorld,
            None => Request::NodeList,
        })
    }

    /// What to tell the caller at their deadline, if their command is known to have run.
    pub fn unanswered(&self) -> Option<Refusal> {
        let why = "the command ran, but its reply has not come yet; repeat it with the same key to \
                   get the reply";
        self.deferral.as_ref().map(|_| refusal(Cause::Unanswered, why))
    }

    fn player(&self) -> Option<PlayerId> {
        self.request.entity.and_then(|id| id_from_proto(Some(id)).player())
    }

    fn maker(&self) -> Option<ZoneId> {
        self.request.entity.map(|id| ZoneId(id.zone))
    }

    /// Takes the store's answer.
    pub fn handle_store(&mut self, answer: Answer) -> AdminStep {
        match answer {
            Ok(Response::Located(Some(place))) => {
                (self.request.zone, self.never_moved) = (place.zone.0, place.moves == 0);
                if let Some(Kind::Hold(Hold { moves, .. }) | Kind::Erase(Erase { moves, .. })) =
                    &mut self.request.kind
                {
                    *moves = place.moves;
                }
                AdminStep::Store(Request::NodeList)
            }
            // Before reporting an unknown player, check that the world exists. A store that was
            // emptied knows no player either, and may yet be restored.
            Ok(Response::Located(None)) => AdminStep::Store(Request::ReadWorld),
            Ok(Response::World(Some(world))) => match (WorldSpec::decode(&world), self.player()) {
                // The entry is that of a first login, and so never replaces a real one.
                (Ok(world), Some(player)) if matches!(self.request.kind, Some(Kind::Hold(_))) => {
                    let zone = home_zone(player, world.info.first_layout());
                    AdminStep::Store(Request::Place(player, Place { zone, moves: 0 }))
                }
                (Ok(_), Some(_)) => self.unknown_player(),
                (Ok(world), None) => self.start_in(world),
                (Err(_), _) => self.pause(),
            },
            Ok(Response::Done) => self.pause(),
            Ok(Response::Woken(Wake::Open(run))) => {
                self.request.zone = run.0;
                self.pause()
            }
            Ok(Response::Woken(Wake::Full)) => {
                let why = format!("its instance rests, and {MAX_INSTANCES} others are open");
                self.fail(refusal(Cause::Unfit, why))
            }
            // An entity that the instance made may have outlived it.
            Ok(Response::Woken(Wake::Gone)) => match (self.maker(), &self.world) {
                (Some(home), Some(world)) => {
                    self.request.zone = relay_of(home, world.info.first_layout()).0;
                    self.begin()
                }
                _ => self.pause(),
            },
            Ok(Response::NodeList(node_list)) => {
                let mut cluster_view = ClusterView::default();
                cluster_view.handle_node_list((0, 0), node_list);
                self.route(&cluster_view)
            }
            _ => self.pause(),
        }
    }

    /// Goes to the zone at which the search for an entity that is not a player starts.
    fn start_in(&mut self, world: WorldSpec) -> AdminStep {
        let id = id_from_proto(self.request.entity);
        let zone = if id.is_named() { world.partitions.of(id) } else { ZoneId(self.request.zone) };
        let may_exist = world.info.layout().has(zone)
            || world.partitions.has(zone)
            || zone.instance().is_some();
        (self.request.zone, self.world) = (zone.0, Some(world));
        if may_exist { self.begin() } else { self.not_in_the_world() }
    }

    /// Takes the node's answer, or `None` if there was none within [`ATTEMPT_MS`].
    pub fn handle_outcome(&mut self, outcome: Option<Outcome>) -> AdminStep {
        match (outcome.and_then(|outcome| outcome.kind), self.move_source.take()) {
            (Some(outcome::Kind::Done(done)), _) if done.deferred => {
                self.await_reply(done.repeated)
            }
            (Some(outcome::Kind::Done(mut done)), _) => {
                if let Some(deferral) = &self.deferral {
                    done.repeated = deferral.repeated;
                }
                if let Some(location) = &mut done.location {
                    location.node = self.last_node.take().unwrap_or_default();
                }
                AdminStep::Over(Ok(done))
            }
            (Some(outcome::Kind::Refused(refusal)), _) => self.fail(refusal),
            (Some(outcome::Kind::Elsewhere(zone)), _) => {
                self.request.zone = zone;
                self.begin()
            }
            (Some(outcome::Kind::Absent(_)), _) if self.player().is_none() => {
                let id = id_from_proto(self.request.entity);
                (self.request.zone, self.misses) = (id.parts().0.0, self.misses + 1);
                match self.misses {
                    MAX_MISSES => self.not_in_the_world(),
                    _ => self.pause(),
                }
            }
            (Some(outcome::Kind::Absent(false)), _) if self.never_moved => self.unknown_player(),
            (Some(outcome::Kind::Later(_)), Some(move_source)) => self.send(&move_source),
            _ => self.pause(),
        }
    }

    fn await_reply(&mut self, repeated: bool) -> AdminStep {
        if self.deferral.is_none() {
            self.pause_us = FIRST_PAUSE_US;
        }
        let deferral = self.deferral.get_or_insert(Deferral { repeated, waited_us: 0 });
        let is_overdue = deferral.waited_us >= REPLY_WAIT_US;
        deferral.waited_us += self.pause_us;
        match self.unanswered().filter(|_| is_overdue) {
            Some(refusal) => AdminStep::Over(Err(refusal)),
            None => self.pause(),
        }
    }

    /// Ends with a refusal. The caller must not take one for a sign that their command has not run.
    fn fail(&self, refused: Refusal) -> AdminStep {
        let is_for_player =
            self.player().is_some() && matches!(self.request.kind, Some(Kind::Command(_)));
        let cause = match refused.cause() {
            Cause::NotFound if is_for_player && self.deferral.is_none() => {
                let hint =
                    "give --hold (`hold` in the API) to keep the command for their next login";
                return refuse(Cause::NotFound, format!("{}; {hint}", refused.why));
            }
            _ if self.deferral.is_none() => return AdminStep::Over(Err(refused)),
            Cause::ReplyLost => return AdminStep::Over(Err(refused)),
            Cause::NotFound | Cause::NoEntity => Cause::ReplyLost,
            _ => Cause::Unanswered,
        };
        refuse(cause, format!("the command ran, but its reply cannot be had: {}", refused.why))
    }

    fn not_in_the_world(&self) -> AdminStep {
        let id = id_from_proto(self.request.entity);
        let mut why = format!("{id} is not in the world");
        if matches!(self.request.kind, Some(Kind::Command(_))) && self.deferral.is_none() {
            why += "; an earlier attempt at this command may have run, and despawned it";
        }
        self.fail(refusal(Cause::NoEntity, why))
    }

    fn route(&mut self, cluster_view: &ClusterView) -> AdminStep {
        let zone = ZoneId(self.request.zone);
        if self.player().is_none()
            && zone.instance().is_some()
            && !cluster_view.open_instances().is_open(zone)
        {
            // The instance that made the entity may rest, or run under another number by now.
            return match self.maker().filter(|maker| maker.instance().is_some()) {
                Some(home) => AdminStep::Store(Request::WakeInstance(home)),
                None => refuse(Cause::NotFound, format!("there is no instance {zone}")),
            };
        }
        let most_kinds = cluster_view.nodes().values().map(|node| node.named_kinds).max();
        if zone.partition().is_some() && most_kinds == Some(0) && self.deferral.is_none() {
            let game = self.world.as_ref().map_or("the game", |world| &world.game);
            return refuse(
                Cause::Invalid,
                format!("{game} has no named entities: its NAMED_KINDS is empty"),
            );
        }
        let node =
            |address: &str| cluster_view.nodes().values().find(|node| node.address == address);
        let owner = cluster_view.owner(zone).and_then(|address| node(address));
        let Some(Kind::Drain(address) | Kind::MoveTo(address)) = &self.request.kind else {
            // A node that gets a request for an unloaded zone has it loaded.
            let loader = cluster_view.node_to_ask(zone).filter(|_| cluster_view.is_unloaded(zone));
            return match owner.map(|owner| owner.address.as_str()).or(loader) {
                Some(address) => self.send(address),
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
        let most_us = if self.deferral.is_some() { MAX_REPLY_PAUSE_US } else { MAX_PAUSE_US };
        let longer_us = (self.pause_us * 2).min(most_us);
        AdminStep::Pause(std::mem::replace(&mut self.pause_us, longer_us))
    }

    fn unknown_player(&self) -> AdminStep {
        let (.., player) = id_from_proto(self.request.entity).parts();
        self.fail(refusal(Cause::NotFound, format!("player {player} has never entered the world")))
    }
}
