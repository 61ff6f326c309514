//! Orders from the console. Each waits for its entity, runs inside a tick, and is answered only
//! after the commit that follows. So even one that only reads proves that this zone is the owner.

use zoneweave::{EntityId, Game, PlayerId, Vec3};
use zoneweave_engine::EnterRequest;
use zoneweave_proto::admin_request::Kind;
use zoneweave_proto::refusal::Cause;
use zoneweave_proto::{
    AdminRequest, AdminResult, DeadLetterAction, EnterInstance, Location, Outcome, Position,
    Presence, Refusal, Seek, outcome,
};
use zoneweave_wire::DisconnectReason;

use super::release::Lookup;
use super::{ZoneMachine, ZoneOutput};
use crate::admin_router::refusal;
use crate::{ATTEMPT_MS, Count, MS, records};

/// Past this many unanswered orders, new ones are told to come back later.
const MAX_ORDERS: usize = 1024;
/// The most orders in one tick. The rest wait.
const PER_TICK: usize = 64;

/// The shell's name for an order.
pub type AdminRequestId = u64;

pub struct Pending {
    pub id: AdminRequestId,
    pub entity: EntityId,
    /// If it has not run by then, nobody is waiting for it.
    until_us: u64,
    pub stage: Stage,
}

pub enum Stage {
    /// Waiting for its player.
    Waiting(Kind),
    Releasing(Lookup),
    Disposing(DeadLetterAction, Lookup),
    Seeking(Seek, Lookup),
    /// Waiting for this commit.
    Run(u64, outcome::Kind),
}

impl Pending {
    pub fn awaited_player(&self) -> Option<PlayerId> {
        self.entity.player().filter(|_| matches!(self.stage, Stage::Waiting(_)))
    }

    /// Whether it runs game code, and so must be carried out where its player stands.
    pub fn runs_a_hook(&self) -> bool {
        matches!(self.stage, Stage::Waiting(Kind::Command(_)))
    }
}

impl<G: Game> ZoneMachine<G> {
    /// Takes an order, which is answered by [`ZoneOutput::Outcome`] unless the shard ends first.
    pub fn handle_admin_request(&mut self, now_us: u64, id: AdminRequestId, order: AdminRequest) {
        self.now_us = self.now_us.max(now_us);
        self.rouse();
        if self.orders.len() >= MAX_ORDERS {
            self.counts.bump(Count::OrdersFull);
            return self.answer_order(id, outcome::Kind::Later(true));
        }
        let mut entity = records::id_from_proto(order.entity);
        let stage = match order.kind {
            Some(Kind::DeadLetter(disposal)) => {
                entity = records::id_from_proto(disposal.to);
                Stage::Disposing(disposal, Lookup::Due)
            }
            Some(Kind::Seek(seek)) => {
                entity = PlayerId(seek.player).into();
                Stage::Seeking(seek, Lookup::Due)
            }
            Some(Kind::Locate(_)) if entity.player().is_none() => {
                return self.answer_order(id, self.trace(entity));
            }
            Some(Kind::Release(_)) => Stage::Releasing(Lookup::Due),
            Some(Kind::Record(start)) => {
                let outcome = if start { self.start_recording() } else { self.stop_recording() };
                return self.answer_order(id, outcome);
            }
            Some(kind) if entity.player().is_some() => Stage::Waiting(kind),
            _ => return self.answer_order(id, outcome::Kind::Refused(not_understood())),
        };
        self.orders.push(Pending { id, entity, until_us: self.now_us + ATTEMPT_MS * MS, stage });
    }

    /// After a panic, the answers to the culprit's orders. Sending those again would only have it
    /// quarantined. One whose commit has left may have taken effect, so its sender is to ask again.
    pub fn fatal_admin_requests(&self) -> impl Iterator<Item = (AdminRequestId, Outcome)> {
        let fatal = self.orders.iter().filter(|order| Some(order.entity) == self.running());
        fatal.map(|order| {
            let why = format!("the game panicked for {}; see the node's log", order.entity);
            let kind = match order.stage {
                Stage::Run(commit, _) if commit <= self.journal.sealed() => {
                    outcome::Kind::Later(true)
                }
                _ => outcome::Kind::Refused(refusal(Cause::Panicked, why)),
            };
            (order.id, Outcome { kind: Some(kind) })
        })
    }

    pub(super) fn run_orders(&mut self) {
        let now_us = self.now_us;
        self.answer_orders(|order| {
            let stale = order.until_us <= now_us && !matches!(order.stage, Stage::Run(..));
            stale.then_some(outcome::Kind::Later(true))
        });
        let mut room = PER_TICK;
        for index in 0..self.orders.len() {
            let order @ Pending { entity, stage, .. } = &self.orders[index];
            if order.runs_a_hook() && self.world.is_suspended(*entity) {
                continue;
            }
            let result = match (stage, entity.player()) {
                (Stage::Waiting(kind), Some(player)) if self.players.contains_key(&player) => {
                    self.obeying = true;
                    let result = self.obey(player, kind.clone());
                    self.obeying = false;
                    Some(result)
                }
                (Stage::Releasing(_), _) => self.advance_release(index),
                (Stage::Disposing(disposal, _), _) => self.advance_disposal(index, *disposal),
                (Stage::Seeking(seek, _), _) => self.advance_seek(index, *seek),
                _ => None,
            };
            let Some(result) = result else { continue };
            let outcome = result.map_or_else(outcome::Kind::Refused, outcome::Kind::Done);
            self.orders[index].stage = Stage::Run(self.journal.hurry(), outcome);
            room -= 1;
            if room == 0 {
                break;
            }
        }
    }

    fn obey(&mut self, player: PlayerId, kind: Kind) -> Result<AdminResult, Refusal> {
        let (id, mut done) = (EntityId::from(player), AdminResult::default());
        match kind {
            Kind::Locate(_) => done.location = self.location(player),
            Kind::Inspect(_) => {
                done.location = self.location(player);
                let entity = self.world.entity_outside(id).or(self.world.entity(id));
                done.saved = entity.map(|e| e.save().into()).unwrap_or_default();
            }
            Kind::Kick(_) => self.kick(player),
            Kind::Teleport(Position { x_mm, y_mm, z_mm }) => {
                if !self.world.teleport(id, Vec3::new(x_mm, y_mm, z_mm)) {
                    return Err(refusal(Cause::Invalid, "the position is outside the world"));
                }
            }
            Kind::Command(keyed) => return self.run_keyed(player, keyed),
            Kind::Enter(_) if !self.is_online(player) => {
                return Err(refusal(Cause::Unfit, format!("player {player} is not online")));
            }
            Kind::Enter(EnterInstance { instance: name, spectator }) => {
                // An order may come twice.
                if self
                    .world
                    .entity(id)
                    .and_then(|entity| entity.enter_request())
                    .is_none_or(|wish| wish.name != name)
                {
                    let wish = EnterRequest::new(name, spectator);
                    self.world
                        .set_out(id, wish)
                        .map_err(|why| refusal(Cause::Unfit, why.to_string()))?;
                }
            }
            Kind::Release(_)
            | Kind::Drain(_)
            | Kind::MoveTo(_)
            | Kind::Record(_)
            | Kind::DeadLetter(_)
            | Kind::Seek(_) => {
                return Err(not_understood());
            }
        }
        Ok(done)
    }

    /// What this zone knows of an entity that is not a player.
    fn trace(&self, id: EntityId) -> outcome::Kind {
        match self.letters.forwarding_addresses.get(&id) {
            _ if self.restored.is_some() => outcome::Kind::Later(true),
            _ if self.world.entity(id).is_some() => outcome::Kind::Done(AdminResult::default()),
            Some(zone) => outcome::Kind::Elsewhere(zone.0),
            None => outcome::Kind::Absent(false),
        }
    }

    fn is_resting(&self, player: PlayerId) -> bool {
        self.lodge.is_none() && self.world.public_world().slot_of(player.into()).is_none()
    }

    pub(super) fn is_online(&self, player: PlayerId) -> bool {
        self.seats.contains_key(&player)
            || self.players.get(&player).is_some_and(|state| state.is_catching_up())
    }

    fn location(&self, player: PlayerId) -> Option<Location> {
        let pos = self.world.entity(player.into())?.body().pos;
        let presence = if self.is_resting(player) {
            Presence::Resting
        } else if self.is_online(player) {
            Presence::Online
        } else {
            Presence::Lingering
        };
        Some(Location {
            zone: Some(records::cell(self.zone)),
            node: String::new(),
            position: Some(Position { x_mm: pos.x, y_mm: pos.y, z_mm: pos.z }),
            presence: presence.into(),
        })
    }

    /// The body rests at the end of this tick, so only waking it needs to look at `kicked`.
    fn kick(&mut self, player: PlayerId) {
        self.refuse(player, DisconnectReason::Kicked);
        let resting = self.is_resting(player);
        if let Some(state) = self.players.get_mut(&player) {
            state.kicked = state.session;
            if !resting {
                state.rest_us = self.now_us;
            }
        }
    }

    /// One who was kicked in an instance comes to rest here, unless they have logged in again.
    pub(super) fn finish_kick(&mut self, player: PlayerId) {
        let Some(state) = self.players.get(&player) else { return };
        let login = self.seats.get(&player).map_or(state.cursor.login, |seat| seat.attach.login);
        if (1..=state.kicked).contains(&login) {
            self.kick(player);
        }
    }

    /// Answers the orders that wait for a player who cannot be had here.
    pub(super) fn turn_orders_away(&mut self, player: PlayerId, outcome: &outcome::Kind) {
        self.answer_orders(|order| {
            (order.awaited_player() == Some(player)).then(|| outcome.clone())
        });
    }

    /// Answers the orders whose commits are now stored.
    pub(super) fn confirm_orders(&mut self) {
        let confirmed = self.journal.confirmed();
        self.answer_orders(|order| match &order.stage {
            Stage::Run(commit, outcome) if *commit <= confirmed => Some(outcome.clone()),
            _ => None,
        });
    }

    fn answer_orders(&mut self, answer: impl Fn(&Pending) -> Option<outcome::Kind>) {
        self.orders.retain(|order| {
            let Some(kind) = answer(order) else { return true };
            self.outputs.push_back(ZoneOutput::Outcome(order.id, Outcome { kind: Some(kind) }));
            false
        });
    }

    fn answer_order(&mut self, id: AdminRequestId, kind: outcome::Kind) {
        self.outputs.push_back(ZoneOutput::Outcome(id, Outcome { kind: Some(kind) }));
    }
}

fn not_understood() -> Refusal {
    refusal(Cause::Unfit, "the zone's node does not know this order")
}
