//! The game and its stepped world. This is where letters, commands, events and entities change between
//! the game's types and bytes.

use std::any::Any;
use std::mem::take;
use std::sync::Arc;

use bytes::Bytes;
use zoneweave::codec::{self, Decoded};
use zoneweave::{
    EnterError, Entity, EntityId, Erasure, Game, Login, Name, Return, State, Tick, Vec3, Visit,
    ZoneId,
};
use zoneweave_engine::{
    Backlog, Delivery, EnterRequest, EntityExt, Letter, MAX_VALUE_BYTES, Setting, SiteHook, Work,
    World, mail_bytes,
};
use zoneweave_proto::failed_command::Failure;
use zoneweave_proto::{self as proto, EntityRecord};
use zoneweave_wire::forms::ClientLink;

use super::{AnyEntity, AnyWorld, CommandError, LooseEntity, Member, Offer, TickEffects};
use crate::records::{self, read_backend_command};
use crate::{Count, Counts};

const ONE_GAME: &str = "a zone's entities are all of its own game";

pub struct GameWorld<G: Game> {
    /// In an instance, this has the instance's own map.
    game: Arc<G>,
    world: World<G>,
}

impl<G: Game> GameWorld<G> {
    pub fn new(game: Arc<G>, setting: Setting) -> Self {
        GameWorld { world: World::new(game.clone(), setting, Tick(0)), game }
    }

    pub fn game(&self) -> &G {
        &self.game
    }

    pub fn engine(&self) -> &World<G> {
        &self.world
    }

    pub fn engine_mut(&mut self) -> &mut World<G> {
        &mut self.world
    }

    /// Runs the rest of the tick's hooks, and takes what all of them have asked for.
    pub fn finish_tick(&mut self, counts: &mut Counts) -> TickEffects {
        let outside = self.world.finish_server_only();
        self.world.finish();
        let mut effects = TickEffects::take(self.world.tick(), self.world.effects(), outside);
        effects.ended_sessions = self.world.take_ended_sessions();
        if self.world.setting().zone.partition().is_some() {
            for entity in self.world.take_spawns() {
                effects.remote_spawns.push(Box::new(entity));
            }
        }
        counts.add_refusals(&take(&mut self.world.effects().refused));
        let cut = self.world.take_cut_searches();
        counts.add(Count::PastReach, cut.past_reach);
        counts.add(Count::PastGhosts, cut.past_ghosts);
        effects
    }

    /// The answer to an outside call as a letter from its caller to itself, unless it is too large.
    pub fn answer_letter(
        caller: EntityId,
        mail: G::Mail,
        counts: &mut Counts,
    ) -> Option<proto::Letter> {
        if mail_bytes(&mail).is_err() {
            counts.bump(Count::TooLarge);
            codec::discard(mail);
            return None;
        }
        let letter = Letter { to: caller, from: caller, mail, delivery: Delivery::Sent };
        Some(records::letter_to_proto::<G>(&letter))
    }
}

fn encode_reply<R: State>(reply: R, link: ClientLink) -> Result<Vec<u8>, Failure> {
    let body = link.write_reply(reply).ok_or(Failure::ReplyIncompatible)?;
    if body.len() <= MAX_VALUE_BYTES { Ok(body) } else { Err(Failure::ReplyTooLarge) }
}

/// Implements methods by calling the `World` methods of the same names.
macro_rules! forward {
    (&self: $(fn $name:ident($($arg:ident: $type:ty),*) -> $output:ty;)*) => {
        $(fn $name(&self, $($arg: $type),*) -> $output { self.world.$name($($arg),*) })*
    };
    (&mut self: $(fn $name:ident($($arg:ident: $type:ty),*) $(-> $output:ty)?;)*) => {
        $(fn $name(&mut self, $($arg: $type),*) $(-> $output)? { self.world.$name($($arg),*) })*
    };
}

impl<G: Game> AnyWorld for GameWorld<G> {
    forward! { &self:
        fn tick() -> Tick;
        fn setting() -> &Setting;
        fn covers(pos: Vec3) -> bool;
        fn awaits_ground(pos: Vec3) -> bool;
        fn has_dirty() -> bool;
        fn riders_of(carrier: EntityId) -> Vec<EntityId>;
        fn riders_of_ghosts() -> Vec<(EntityId, EntityId)>;
        fn is_instance_ended() -> bool;
        fn counts_game_time() -> bool;
        fn next_timer() -> Option<Tick>;
        fn is_suspended(id: EntityId) -> bool;
        fn is_dirty(id: EntityId, moved_too: bool) -> bool;
        fn is_throttled(id: EntityId, work: Work) -> bool;
    }

    forward! { &mut self:
        fn share_outbox(mail: Backlog, calls: Backlog);
        fn block_spawns(founders: &[EntityId]);
        fn populate();
        fn run_site_hook(hook: &SiteHook, away: &[EntityId]);
        fn logged_in(login: &Login) -> bool;
        fn erasing(id: EntityId) -> Option<Erasure>;
        fn erased(id: EntityId) -> bool;
        fn deliver_queue();
        fn take_dirty(moved_too: bool) -> Vec<EntityId>;
        fn idle_through(tick: Tick);
        fn mark_dirty(id: EntityId);
        fn mark_unsaved_dirty();
        fn exempt_from_suspension(id: EntityId);
        fn teleport(id: EntityId, pos: Vec3) -> bool;
        fn joined(id: EntityId);
        fn left(id: EntityId);
        fn set_connected(id: EntityId, connected: bool);
        fn take_deferred_reply() -> Option<u64>;
        fn try_request_entry(id: EntityId, request: EnterRequest) -> Result<(), EnterError>;
        fn entered(id: EntityId);
        fn schedule(start: Tick);
        fn start_if_due();
        fn dismiss(id: EntityId, why: Return);
        fn returned(id: EntityId, why: Return);
        fn left_behind(id: EntityId);
    }

    fn content_version(&self) -> u32 {
        G::CONTENT_VERSION
    }

    fn full_families(&self) -> Vec<EntityId> {
        self.world.full_families().collect()
    }

    fn out_of_bounds(&self) -> Vec<(EntityId, ZoneId)> {
        self.world.out_of_bounds().collect()
    }

    fn anchor(&self, id: EntityId) -> Option<Vec3> {
        let (entity, public_world) = (self.world.entity(id)?, self.world.public_world());
        let carrier = entity.ride().and_then(|ride| public_world.slot_of(ride.carrier));
        Some(carrier.map_or(entity.body().pos, |slot| public_world[slot].pos))
    }

    fn entity(&self, id: EntityId) -> Option<&dyn AnyEntity> {
        Some(self.world.entity(id)?)
    }

    fn server_only_entity(&self, id: EntityId) -> Option<&dyn AnyEntity> {
        Some(self.world.server_only_entity(id)?)
    }

    fn entity_count(&self) -> usize {
        self.world.entities().len()
    }

    fn entity_ids(&self) -> Vec<EntityId> {
        self.world.entities().map(Entity::id).collect()
    }

    fn players_and_transients(&self) -> Vec<EntityId> {
        let mut ids = Vec::new();
        for entity in self.world.entities() {
            if !EntityExt::is_durable(entity) || entity.id().player().is_some() {
                ids.push(entity.id());
            }
        }
        ids
    }

    fn contains(&self, id: EntityId) -> bool {
        self.world.entity(id).is_some()
    }

    fn is_visible(&self, id: EntityId) -> bool {
        self.world.public_world().slot_of(id).is_some()
    }

    fn player_name(&self, id: EntityId) -> Option<String> {
        Some(self.game.player_name(self.world.entity(id)?)?.into())
    }

    fn read_entity(&self, record: &EntityRecord) -> Result<LooseEntity, String> {
        Ok(Box::new(records::entity_from_proto(&*self.game, record)?))
    }

    fn create(&mut self, login: &Login) -> LooseEntity {
        Box::new(self.world.create(login))
    }

    fn admit_login(&self, login: &Login, me: Option<&dyn AnyEntity>) -> Result<(), String> {
        let me = me.map(|me| (me as &dyn Any).downcast_ref::<Entity<G>>().expect(ONE_GAME));
        let own = me.and_then(|me| self.world.server_only_entity(Entity::id(me)));
        self.world.check_login(login, own.or(me))
    }

    fn create_named(&mut self, name: &Name) -> Option<LooseEntity> {
        Some(Box::new(self.world.named().create(name)?))
    }

    fn charge_for_save(&mut self, id: EntityId, bytes: usize) {
        self.world.named().charge_for_save(id, bytes);
    }

    fn make_avatar(&self, entity: &mut dyn AnyEntity, visit: Visit, pos: Vec3) {
        let entity: &mut Entity<G> = (entity as &mut dyn Any).downcast_mut().expect(ONE_GAME);
        let monitor = self.world.public_world().hook_monitor();
        monitor.watch(Entity::id(entity), || entity.make_avatar(&self.game, visit, pos));
    }

    fn admit(&mut self, entity: LooseEntity, visible: bool, most_behind: u64) {
        let entity = (entity as Box<dyn Any>).downcast().expect(ONE_GAME);
        self.world.admit(*entity, visible, most_behind);
    }

    fn release(&mut self, id: EntityId, keep_ghost: bool) {
        self.world.release(id, keep_ghost);
    }

    fn check_letter(&self, letter: &proto::Letter) -> Result<(), String> {
        if letter.reply_ticket != 0 {
            return Ok(());
        }
        records::letter_from_proto(&*self.game, letter).map(drop)
    }

    fn deliver(&mut self, record: &proto::Letter) -> Offer {
        let Ok(letter) = records::letter_from_proto(&*self.game, record) else {
            return Offer::Unreadable;
        };
        let deliver = if record.queued { World::deliver_queued } else { World::deliver };
        if deliver(&mut self.world, letter).is_some() { Offer::Declined } else { Offer::Taken }
    }

    fn deliver_tell(&mut self, record: &proto::Letter) -> Offer {
        let Ok(letter) = records::letter_from_proto(&*self.game, record) else {
            return Offer::Unreadable;
        };
        // An offline player who is here for one tick, to get mail, must not be hit.
        let taken = (self.is_visible(letter.to) || letter.to.is_named())
            && self.world.deliver(Letter { delivery: Delivery::Told, ..letter }).is_none();
        if taken { Offer::Taken } else { Offer::Declined }
    }

    fn has_queued_mail(&self) -> bool {
        !self.world.queue().is_empty()
    }

    fn queued_letters(&self) -> Vec<proto::Letter> {
        let mut letters = Vec::new();
        for letter in self.world.queue() {
            if letter.delivery != Delivery::Told {
                letters
                    .push(proto::Letter { queued: true, ..records::letter_to_proto::<G>(letter) });
            }
        }
        letters
    }

    fn command(
        &mut self,
        id: EntityId,
        body: &[u8],
        link: ClientLink,
    ) -> Decoded<Option<Result<Vec<u8>, Failure>>> {
        let Some(command) = link.read_command(body)? else {
            // The failure is saved with the entity, or a repeat could still run on a newer node.
            self.world.mark_dirty(id);
            return Ok(Some(Err(Failure::Incompatible)));
        };
        let Some(reply) = self.world.command(id, command) else { return Ok(None) };
        Ok(Some(reply.map_err(|_| Failure::Undone).and_then(|reply| encode_reply(reply, link))))
    }

    fn reply_to_wire(&self, saved: &[u8], link: ClientLink) -> Result<Vec<u8>, Failure> {
        match codec::from_save::<G::Reply>(saved) {
            Ok(reply) => encode_reply(reply, link),
            Err(_) if saved.is_empty() => Err(Failure::ReplyTooLarge),
            // Another build of the game gave it.
            Err(_) => Err(Failure::Unanswered),
        }
    }

    fn backend_command(&mut self, id: EntityId, saved: &[u8]) -> Result<Bytes, CommandError> {
        let command =
            read_backend_command(saved).map_err(|why| CommandError::Unreadable(why.to_string()))?;
        match self.world.backend_command(id, command) {
            Some(Ok(reply)) => Ok(codec::to_save(&reply).into()),
            Some(Err(why)) => Err(CommandError::Undone(why.to_string())),
            None => Err(CommandError::NoEntity),
        }
    }

    fn check_backend_command(&self, saved: &[u8]) -> Result<(), String> {
        read_backend_command::<G::Command>(saved).map(drop).map_err(|why| why.to_string())
    }

    fn members(&self) -> Vec<Member> {
        let mut members = Vec::new();
        for entity in self.world.instance_members() {
            let (id, visit) = (entity.id(), entity.visit());
            members.push(Member { id, visit, is_leaving: entity.is_leaving() });
        }
        members
    }

    fn has_member_without_avatar(&self) -> bool {
        self.world
            .instance_members()
            .any(|member| self.world.server_only_entity(member.id()).is_none())
    }

    fn enter_requests(&self) -> Vec<(EntityId, &EnterRequest)> {
        let mut requests = Vec::new();
        for entity in self.world.instance_members() {
            if let Some(request) = EntityExt::enter_request(entity)
                && !self.world.is_suspended(entity.id())
            {
                requests.push((entity.id(), request));
            }
        }
        requests
    }
}
