//! Keeps players' own entities out of a world that clients step too.
//!
//! The server's copy of such a world has a second world beside it, the *outside*. That holds each
//! member's entity, unseen as a resting player's is, while the shared world holds their avatar.
//! Nothing of the outside is in an image, a hash or a turn. Nor is a spectator, whose blank avatar is
//! there only so that the zone can treat all members alike.

use std::sync::Arc;

use super::op_log::Op;
use super::{Backlog, Emitted, Letter, Setting, World};
use crate::entity::{Fields, Life};
use crate::instance::{InstanceLink, Membership};
use crate::zone::Budget;
use crate::{Body, Entity, EntityId, Game, LimitError, State, Tick, Vec3, Visit, undo};

/// What the hooks of the entities outside did in one tick.
pub struct OutsideEffects<G: Game> {
    /// Their letters, even those to each other.
    pub letters: Vec<Letter<G::Mail>>,
    /// Those that they could not take back.
    pub dead_letters: Vec<Letter<G::Mail>>,
    /// Their events.
    pub events: Vec<Emitted<G::Event>>,
    /// What they spawned, which belongs in the open world.
    pub spawned: Vec<Entity<G>>,
}

#[doc(hidden)]
impl<G: Game> Entity<G> {
    /// Joins a player and the avatar that was saved with them, unless the game has no use for one.
    pub fn with_avatar(self, avatar: Entity<G>) -> Result<Self, String> {
        G::AVATAR.ok_or("it has an avatar, and this build has no `Game::AVATAR`")?;
        Ok(Entity { avatar: Some(Box::new(avatar)), ..self })
    }

    /// The avatar that it was joined with, unless it is a spectator.
    pub fn avatar(&self) -> Option<&Entity<G>> {
        self.avatar.as_deref().filter(|avatar| !avatar.is_spectator())
    }

    /// Readies it to be admitted to a shared world, with an avatar at `pos`.
    pub fn make_avatar(&mut self, game: &G, visit: Visit, pos: Vec3) {
        let membership = |return_pos| {
            InstanceLink::Member(Membership { visit, return_pos, started: false, leaving: None })
        };
        self.fields.instance_link = Some(Box::new(membership(self.fields.body.pos)));
        let rules = G::AVATAR.filter(|_| visit.slot.is_some());
        let fields = Fields {
            life: Life::Durable,
            instance_link: Some(Box::new(membership(Vec3::ZERO))),
            body: Body::new(pos, Vec3::ZERO),
            ..rules.map_or_else(State::zero, |rules| (rules.take_in)(game, self).0)
        };
        let shallow = undo::is_shallow::<G>(&fields) && undo::is_shallow::<G>(&self.fields);
        assert!(shallow, "cannot make the avatar of {}: {}", self.id, LimitError::TooDeep);
        self.avatar = Some(Box::new(Entity::new(self.id, fields)));
    }

    fn is_spectator(&self) -> bool {
        self.visit().is_some_and(|visit| visit.slot.is_none())
    }
}

impl<G: Game> World<G> {
    /// Makes this a shared world. The map and the setting are those of the open world.
    pub fn share(&mut self, game: Arc<G>, setting: Setting) {
        let mut outside = World::new(game, setting, self.tick());
        outside.public_world.hook_monitor = self.public_world.hook_monitor.clone();
        self.outside = Some(Box::new(outside));
    }

    /// The outside, if this is the server's copy of a shared world.
    pub fn outside(&self) -> Option<&World<G>> {
        self.outside.as_deref()
    }

    /// A player's own entity, if this world has only their avatar.
    pub fn entity_outside(&self, id: EntityId) -> Option<&Entity<G>> {
        self.outside()?.entity(id)
    }

    /// Whether this is a spectator, of whom clients' copies of this world know nothing.
    #[inline]
    pub(super) fn is_unshared(&self, id: EntityId) -> bool {
        self.entity_outside(id).is_some_and(Entity::is_spectator)
    }

    /// The outside, if it has this entity.
    pub(super) fn outside_with(&mut self, id: EntityId) -> Option<&mut World<G>> {
        self.outside.as_deref_mut().filter(|outside| outside.entity(id).is_some())
    }

    /// The outside, if a client's command is to run there.
    pub(super) fn outside_for(
        &mut self,
        id: EntityId,
        command: &G::Command,
    ) -> Option<&mut World<G>> {
        let picked = || G::AVATAR.is_some_and(|rules| (rules.is_for_avatar)(command));
        let shared = self.entity_outside(id).is_some_and(|me| !me.is_spectator() && picked());
        self.outside_with(id).filter(|_| !shared)
    }

    /// Keeps these players from spawning outside, as the zone that would get their spawns has no room.
    pub fn bar_spawns_outside(&mut self, founders: &[EntityId]) {
        if let Some(outside) = &mut self.outside {
            outside.population.block(founders);
        }
    }

    /// Starts the outside's tick, if there is an outside.
    pub(super) fn begin_outside(&mut self, tick: Tick, room: usize) {
        let Some(outside) = &mut self.outside else { return };
        outside.setting.origin_unix_ms = self.setting.origin_unix_ms;
        outside.begin(tick, room);
        outside.effects.draw_ids(tick, None);
    }

    /// Gives the outside the true backlogs, and returns those that this world is to count.
    pub(super) fn share_outbox_outside(
        &mut self,
        mail: Backlog,
        calls: Backlog,
    ) -> (Backlog, Backlog) {
        let Some(outside) = &mut self.outside else { return (mail, calls) };
        outside.share_outbox(mail.clone(), calls.clone());
        let is_hidden = |id| self.is_unshared(id);
        (mail.coarsened(is_hidden), calls.coarsened(is_hidden))
    }

    /// A shared world takes the two in apart. Any other has the player back, and ends the avatar.
    pub(super) fn admit_with_avatar(
        &mut self,
        (player, avatar): (Entity<G>, Entity<G>),
        visible: bool,
        max_behind: u64,
    ) {
        if let Some(outside) = &mut self.outside {
            outside.admit(player, false, 0);
            return self.admit(avatar, visible, max_behind);
        }
        self.admit(player, visible, max_behind);
        if !avatar.is_spectator() {
            self.bring_back(&avatar);
        }
    }

    pub(super) fn bring_back(&mut self, avatar: &Entity<G>) {
        let Some(rules) = G::AVATAR else { return };
        let bring_back = rules.bring_back;
        self.log(|| Op::BringBack(avatar.id, Box::new(avatar.fields.clone())));
        // Undoing this hook would destroy what the avatar holds. So its spawns are never refused, and a
        // value that is too deep is a panic, after which the store still has both.
        self.hook((avatar.id, "bring_back"), |game, zone, me| {
            zone.budget = Budget::new(usize::MAX);
            me.adopt_timers(avatar);
            bring_back(game, zone, me, avatar);
            let shallow = undo::is_shallow::<G>(&me.fields) && zone.budget.fatal.is_none();
            assert!(shallow, "cannot bring back {}: {}", me.id, LimitError::TooDeep);
        });
    }

    /// Delivers a letter that was in this world's own queue when it was saved, and so is for an
    /// avatar rather than for the entity outside. It gives the letter back if its entity is not here.
    pub fn deliver_queued(&mut self, letter: Letter<G::Mail>) -> Option<Letter<G::Mail>> {
        if self.is_unshared(letter.to) {
            return self.deliver(letter);
        }
        self.log(|| Op::Deliver(letter.clone()));
        self.hand_over(letter)
    }

    /// Ends the outside's tick, if there is an outside. It comes just before [`finish`](World::finish).
    pub fn finish_outside(&mut self) -> Option<OutsideEffects<G>> {
        let (tick, outside) = (self.tick(), self.outside.as_deref_mut()?);
        outside.finish();
        // The players are online, so their game time runs.
        outside.residents.iter_mut().for_each(|(_, resident)| resident.entity.ran_until(tick));
        let born = std::mem::take(&mut outside.effects.parents);
        let spawned = born.into_iter().filter_map(|(id, _)| outside.remove(id, false)).collect();
        let mut letters = std::mem::take(&mut outside.queue);
        letters.append(&mut outside.effects.letters);
        let dead_letters = std::mem::take(&mut outside.effects.dead_letters);
        let events = std::mem::take(&mut outside.effects.events);
        self.effects.refused.absorb(std::mem::take(&mut outside.effects.refused));

        let leaving =
            outside.instance_members().filter_map(|me| Some((me.id, me.membership()?.leaving?)));
        let leaving: Vec<_> = leaving.collect();
        // A player is saved in their avatar's record.
        outside.take_dirty(true).into_iter().for_each(|id| self.mark_dirty(id));
        leaving.into_iter().for_each(|(id, why)| self.dismiss(id, why));
        Some(OutsideEffects { letters, dead_letters, events, spawned })
    }
}
