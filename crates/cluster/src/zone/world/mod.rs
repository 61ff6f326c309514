//! The game's world, and a view of it that hides the game's type.
//!
//! Generic code is compiled again for every game. So the parts that deal in single events, such as a
//! letter, a handoff or a login, see the world as a `dyn` [`AnyWorld`], and exchange bytes with it.
//! The loops over every player and every replica use [`GameWorld`] itself, with no dynamic dispatch.

mod any_entity;
mod effects;
mod game_world;
#[cfg(test)]
mod tests;

use bytes::Bytes;
use zoneweave::codec::Decoded;
use zoneweave::{EnterError, EntityId, Erasure, Login, Name, Return, Tick, Vec3, Visit, ZoneId};
use zoneweave_engine::{Backlog, EnterRequest, Setting, SiteHook, Work};
use zoneweave_proto::failed_command::Failure;
use zoneweave_proto::{EntityRecord, Letter};
use zoneweave_wire::forms::ClientLink;

pub use self::any_entity::AnyEntity;
pub use self::effects::TickEffects;
pub use self::game_world::GameWorld;

/// An entity that is in no world: it has just been read, made or spawned.
pub type LooseEntity = Box<dyn AnyEntity>;

/// What became of a letter that was offered to the world.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Offer {
    Taken,
    /// Its entity is absent, is suspended, or has despawned in this tick.
    Declined,
    Unreadable,
}

/// Why a backend's command has no reply.
pub enum CommandError {
    Unreadable(String),
    NoEntity,
    Undone(String),
}

/// A player who is in an instance, or has asked to enter one.
#[derive(Clone, Copy)]
pub struct Member {
    pub id: EntityId,
    pub visit: Option<Visit>,
    pub is_leaving: bool,
}

/// A world of any game. A method with no comment is the [`World`](zoneweave_engine::World) method of
/// the same name.
pub trait AnyWorld {
    fn tick(&self) -> Tick;
    fn setting(&self) -> &Setting;
    fn covers(&self, pos: Vec3) -> bool;
    fn awaits_ground(&self, pos: Vec3) -> bool;
    fn share_outbox(&mut self, mail: Backlog, calls: Backlog);
    fn block_spawns(&mut self, founders: &[EntityId]);
    fn populate(&mut self);
    fn run_site_hook(&mut self, hook: &SiteHook, away: &[EntityId]);
    /// The game's [`CONTENT_VERSION`](zoneweave::Game::CONTENT_VERSION).
    fn content_version(&self) -> u32;
    fn has_dirty(&self) -> bool;
    fn is_dirty(&self, id: EntityId, moved_too: bool) -> bool;
    fn take_dirty(&mut self, moved_too: bool) -> Vec<EntityId>;
    fn counts_game_time(&self) -> bool;
    fn next_timer(&self) -> Option<Tick>;
    fn idle_through(&mut self, tick: Tick);
    fn full_families(&self) -> Vec<EntityId>;
    fn out_of_bounds(&self) -> Vec<(EntityId, ZoneId)>;
    fn riders_of(&self, carrier: EntityId) -> Vec<EntityId>;
    fn riders_of_ghosts(&self) -> Vec<(EntityId, EntityId)>;
    /// Where an entity counts as standing for ghosts: a rider is where its carrier is.
    fn anchor(&self, id: EntityId) -> Option<Vec3>;

    fn entity(&self, id: EntityId) -> Option<&dyn AnyEntity>;
    fn server_only_entity(&self, id: EntityId) -> Option<&dyn AnyEntity>;
    fn entity_count(&self) -> usize;
    fn entity_ids(&self) -> Vec<EntityId>;
    fn players_and_transients(&self) -> Vec<EntityId>;
    fn contains(&self, id: EntityId) -> bool;
    /// Whether the entity has a replica. A spectator has none, nor has an offline player who is here
    /// for one tick.
    fn is_visible(&self, id: EntityId) -> bool;
    fn is_suspended(&self, id: EntityId) -> bool;
    /// Whether the entity is suspended only until a neighbour's ghosts have come.
    fn waits_for_ground(&self, id: EntityId) -> bool {
        self.is_suspended(id)
            && self.entity(id).is_some_and(|entity| self.covers(entity.body().pos))
    }
    fn player_name(&self, id: EntityId) -> Option<String>;

    fn read_entity(&self, record: &EntityRecord) -> Result<LooseEntity, String>;
    fn create(&mut self, login: &Login) -> LooseEntity;
    fn make_avatar(&self, entity: &mut dyn AnyEntity, visit: Visit, pos: Vec3);
    fn admit(&mut self, entity: LooseEntity, visible: bool, most_behind: u64);
    fn release(&mut self, id: EntityId, keep_ghost: bool);
    fn mark_dirty(&mut self, id: EntityId);
    fn mark_unsaved_dirty(&mut self);
    fn exempt_from_suspension(&mut self, id: EntityId);
    fn teleport(&mut self, id: EntityId, pos: Vec3) -> bool;
    fn joined(&mut self, id: EntityId);
    fn left(&mut self, id: EntityId);
    fn set_connected(&mut self, id: EntityId, connected: bool);

    /// Runs `Game::admit`. `me` may be in no world. For an avatar, the game gets the player's own entity.
    fn admit_login(&self, login: &Login, me: Option<&dyn AnyEntity>) -> Result<(), String>;
    fn logged_in(&mut self, login: &Login) -> bool;
    fn erasing(&mut self, id: EntityId) -> Option<Erasure>;
    fn erased(&mut self, id: EntityId) -> bool;

    fn create_named(&mut self, name: &Name) -> Option<LooseEntity>;
    fn is_throttled(&self, id: EntityId, work: Work) -> bool;
    fn charge_for_save(&mut self, id: EntityId, bytes: usize);

    /// Fails if this build cannot read the letter.
    fn check_letter(&self, letter: &Letter) -> Result<(), String>;
    fn deliver_queue(&mut self);
    fn deliver(&mut self, letter: &Letter) -> Offer;
    fn deliver_tell(&mut self, letter: &Letter) -> Offer;
    fn has_queued_mail(&self) -> bool;
    /// The letters that the world will deliver on its next tick. Tells are left out.
    fn queued_letters(&self) -> Vec<Letter>;

    /// Runs a client's command, and gives the reply in wire form. Gives `None` if the entity cannot
    /// take commands now.
    fn command(
        &mut self,
        id: EntityId,
        body: &[u8],
        link: ClientLink,
    ) -> Decoded<Option<Result<Vec<u8>, Failure>>>;
    /// Runs a backend's command. Both it and its reply are in the saved form.
    fn backend_command(&mut self, id: EntityId, saved: &[u8]) -> Result<Bytes, CommandError>;
    /// Fails if this build cannot read a backend's command.
    fn check_backend_command(&self, saved: &[u8]) -> Result<(), String>;
    fn take_deferred_reply(&mut self) -> Option<u64>;
    /// Turns the mail of a letter that is a reply into wire form.
    fn reply_to_wire(&self, saved: &[u8], link: ClientLink) -> Result<Vec<u8>, Failure>;

    fn members(&self) -> Vec<Member>;
    /// Whether any member is in this world as themselves, and not as an avatar.
    fn has_member_without_avatar(&self) -> bool;
    /// The players who want to enter an instance, and are not suspended.
    fn enter_requests(&self) -> Vec<(EntityId, &EnterRequest)>;
    fn try_request_entry(&mut self, id: EntityId, request: EnterRequest) -> Result<(), EnterError>;
    fn entered(&mut self, id: EntityId);
    fn schedule(&mut self, start: Tick);
    fn start_if_due(&mut self);
    fn dismiss(&mut self, id: EntityId, why: Return);
    fn returned(&mut self, id: EntityId, why: Return);
    fn left_behind(&mut self, id: EntityId);
    fn is_instance_ended(&self) -> bool;
}
