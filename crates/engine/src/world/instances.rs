//! A player's way into and out of an instance, and what keeps their own entity from full-sync clients.
//!
//! In rollback and lockstep, clients step a copy of the *shared world*, which holds the players' avatars.
//! The server has a second world beside it, the *server-only world*. That holds each member's own entity,
//! unseen as an offline player's is. Nothing of it is in a world snapshot, a hash or a tick log. Nor is a
//! spectator, whose blank avatar is there only so that the zone can treat all members alike.

use std::sync::Arc;

use zoneweave::internal::{EntityAccess, Membership};
use zoneweave::{EnterError, Entity, EntityId, Game, Return, Tick, ZoneId};

use super::World;
use crate::effects::ConcealedSpawns;
use crate::hook::{Hook, PlainHook};
use crate::op_log::Op;
use crate::tickets::Tickets;
use crate::{Backlog, Emitted, EnterRequest, EntityExt, Letter, Remote, Setting};

/// What the hooks of the server-only entities did in one tick.
pub struct ServerOnlyEffects<G: Game> {
    /// Their letters, even those to each other.
    pub letters: Vec<Letter<G::Mail>>,
    /// The letters that came back to them and whose `undeliverable` hooks were undone.
    pub dead_letters: Vec<Letter<G::Mail>>,
    /// Their mail for named entities, far tells and replies.
    pub remote: Vec<Remote<G::Mail, G::Reply>>,
    /// Their events.
    pub events: Vec<Emitted<G::Event>>,
    /// What they spawned, which belongs in the open world.
    pub spawned: Vec<Entity<G>>,
}

/// Membership, in every mode.
impl<G: Game> World<G> {
    /// The players who are in this instance, or have asked to enter one, in order of id.
    pub fn instance_members(&self) -> impl Iterator<Item = &Entity<G>> {
        self.members.ids().map(|id| self.entity(id).expect("only residents are members"))
    }

    /// Sends a player to an instance for an operator.
    pub fn try_request_entry(
        &mut self,
        id: EntityId,
        request: EnterRequest,
    ) -> Result<(), EnterError> {
        self.entity(id).ok_or(EnterError::NotAPlayer)?.data().check_request(&request)?;
        self.request_entry(id, &request);
        Ok(())
    }

    /// Stores a request without checking it. A replay must not refuse what the recorded build allowed.
    pub(super) fn request_entry(&mut self, id: EntityId, request: &EnterRequest) {
        self.log(Op::RequestEntry(id, request.clone()));
        self.run_plain(id, PlainHook::RequestEntry(request));
    }

    /// Tells the game that a player has taken a slot here.
    pub fn entered(&mut self, id: EntityId) {
        self.log(Op::Entered(id));
        self.run_plain(id, PlainHook::Entered);
    }

    /// Tells everyone here when the match starts.
    pub fn schedule(&mut self, start: Tick) {
        self.log(Op::Schedule(start));
        if let Some(server_only) = &mut self.server_only {
            server_only.schedule(start);
        }
        for id in self.members.to_vec() {
            self.run_plain(id, PlainHook::ScheduleStart(start));
        }
    }

    /// Tells the game that the match starts, if its tick has come.
    pub fn start_if_due(&mut self) {
        let mut due = Vec::new();
        for member in self.instance_members() {
            if let Some(membership) = member.data().membership()
                && !membership.started
                && membership.visit.slot.is_some()
                && membership.visit.start.is_some_and(|start| start <= self.tick())
            {
                due.push(member.id());
            }
        }
        if !due.is_empty() {
            self.log(Op::Start);
        }
        for id in due {
            // Two steps, so that undoing the game's hook does not undo the mark.
            self.run_plain(id, PlainHook::MarkStarted);
            self.run_plain(id, PlainHook::Started);
        }
    }

    /// Marks a player to be sent back to the world, unless they are marked already.
    pub fn dismiss(&mut self, id: EntityId, why: Return) {
        if self.entity(id).is_some_and(|entity| !entity.is_leaving()) {
            self.log(Op::Dismiss(id, why));
            self.run_plain(id, PlainHook::Dismiss(why));
        }
    }

    /// Before the first tick of an instance, keeps the ids that this run makes apart from those of its
    /// other runs. Their epochs do that too, unless the store has lost writes and repeats one.
    pub fn begin_run(&mut self, run: ZoneId) {
        let distance = run.0.saturating_sub(self.setting.zone.0);
        self.effects.ids.resume_at(u64::from(distance) << 24);
    }

    /// Whether a hook has ended this instance.
    pub fn is_instance_ended(&self) -> bool {
        self.effects.ends_instance
            || self.server_only.as_ref().is_some_and(|world| world.is_instance_ended())
    }

    /// Gives the game an entity whose instance has ended.
    pub fn left_behind(&mut self, id: EntityId) {
        self.log(Op::LeftBehind(id));
        self.run_plain(id, PlainHook::LeftBehind);
    }

    /// Ends a player's link to an instance, and tells the game that they are back.
    pub fn returned(&mut self, id: EntityId, why: Return) {
        self.log(Op::Returned(id, why));
        self.members.remove(id);
        // Two steps, so that undoing the game's hook does not bring the link back.
        self.run_plain(id, PlainHook::ClearInstanceLink);
        self.run_plain(id, PlainHook::Returned(why));
    }
}

/// Avatars and the server-only world, in rollback and lockstep.
impl<G: Game> World<G> {
    /// Makes this a shared world. The map and the setting, for the server-only world, are those of the
    /// open world.
    pub fn share(&mut self, game: Arc<G>, setting: Setting) {
        let mut server_only = World::new(game, setting, self.tick());
        server_only.tickets = Tickets::of_server_only_world();
        server_only.public_world.set_hook_monitor(self.public_world.hook_monitor().clone());
        self.server_only = Some(Box::new(server_only));
    }

    /// A player's own entity, if this world has only their avatar.
    #[inline]
    pub fn server_only_entity(&self, id: EntityId) -> Option<&Entity<G>> {
        self.server_only.as_ref()?.entity(id)
    }

    /// Whether this is a spectator, of whom clients' copies of this world know nothing.
    #[inline]
    pub(super) fn is_spectator(&self, id: EntityId) -> bool {
        self.server_only_entity(id).is_some_and(Entity::is_spectator)
    }

    /// The server-only world, if it has this entity.
    pub(super) fn server_only_with(&mut self, id: EntityId) -> Option<&mut World<G>> {
        self.server_only.as_deref_mut().filter(|server_only| server_only.entity(id).is_some())
    }

    /// Whether a client has an avatar here, and the game wants this command to go to it.
    pub(super) fn is_for_avatar(&self, id: EntityId, command: &G::Command) -> bool {
        self.server_only_entity(id).is_some_and(|player| !player.is_spectator())
            && G::AVATAR.is_some_and(|rules| (rules.is_for_avatar)(command))
    }

    pub(super) fn begin_server_only(&mut self, tick: Tick, room: usize) {
        let Some(server_only) = &mut self.server_only else { return };
        server_only.setting.origin_unix_ms = self.setting.origin_unix_ms;
        server_only.begin(tick, room);
        server_only.effects.conceal_spawns(tick, ConcealedSpawns::All);
    }

    /// Gives the server-only world the true backlogs, and returns those that the shared world is to
    /// count. Clients are sent the latter.
    pub(super) fn share_server_only_outbox(
        &mut self,
        mail: Backlog,
        calls: Backlog,
    ) -> (Backlog, Backlog) {
        let Some(server_only) = &mut self.server_only else { return (mail, calls) };
        server_only.share_outbox(mail.clone(), calls.clone());
        let is_hidden = |id| self.is_spectator(id);
        (mail.coarsened(&is_hidden), calls.coarsened(&is_hidden))
    }

    /// A shared world keeps the avatar, and gives the player to the server-only world. Any other world
    /// is getting the player back, and so ends the avatar.
    pub(super) fn admit_with_avatar(
        &mut self,
        player: Entity<G>,
        avatar: Entity<G>,
        visible: bool,
        max_behind: u64,
    ) {
        if let Some(server_only) = &mut self.server_only {
            server_only.admit(player, false, 0);
            return self.admit(avatar, visible, max_behind);
        }
        self.admit(player, visible, max_behind);
        if !avatar.is_spectator() {
            self.bring_back(&avatar);
        }
    }

    pub(super) fn bring_back(&mut self, avatar: &Entity<G>) {
        if G::AVATAR.is_none() {
            return;
        }
        if self.op_log.is_on() {
            self.log(Op::BringBack(avatar.id(), Box::new(avatar.data().fields.clone())));
        }
        self.run_for(avatar.id(), Hook::BringBack { avatar });
    }

    /// Delivers a letter that was in this world's own queue when it was saved, and so is for an avatar
    /// rather than for its player. It gives the letter back if its entity is not here.
    pub fn deliver_queued(&mut self, letter: Letter<G::Mail>) -> Option<Letter<G::Mail>> {
        if self.is_spectator(letter.to) {
            self.deliver(letter)
        } else {
            self.log_and_deliver_here(letter)
        }
    }

    /// Ends the tick of the server-only world, if there is one. Call it just before
    /// [`finish`](World::finish).
    pub fn finish_server_only(&mut self) -> Option<ServerOnlyEffects<G>> {
        let (tick, server_only) = (self.tick(), self.server_only.as_deref_mut()?);
        server_only.finish();
        // The players are online, so their game time runs.
        for player in server_only.residents.entities_mut() {
            player.ran_until(tick);
        }
        let spawned = server_only.take_spawns();
        let remote = std::mem::take(&mut server_only.effects.remote);
        let mut letters = std::mem::take(&mut server_only.queue);
        letters.append(&mut server_only.effects.letters);
        let dead_letters = std::mem::take(&mut server_only.effects.dead_letters);
        let events = std::mem::take(&mut server_only.effects.events);
        self.effects.refused.absorb(std::mem::take(&mut server_only.effects.refused));

        let mut leaving = Vec::new();
        for player in server_only.instance_members() {
            if let Some(why) = player.data().membership().and_then(Membership::dismissal) {
                leaving.push((player.id(), why));
            }
        }
        // A player is saved in their avatar's record.
        for id in server_only.take_dirty(true) {
            self.mark_dirty(id);
        }
        for (id, why) in leaving {
            self.dismiss(id, why);
        }
        Some(ServerOnlyEffects { letters, dead_letters, remote, events, spawned })
    }
}
