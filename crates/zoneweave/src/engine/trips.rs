//! What a zone or an instance does to the players who travel between them.

use super::op_log::Op;
use super::{EnterRequest, World};
use crate::instance::{InstanceLink, Membership};
use crate::{EnterError, Entity, EntityId, Game, Return, Tick, Vec3, Visit};

#[doc(hidden)]
impl<G: Game> Entity<G> {
    /// The instance that it is to go to.
    pub fn enter_request(&self) -> Option<&EnterRequest> {
        match self.fields.instance_link.as_deref()? {
            InstanceLink::Requested(request) => Some(request),
            InstanceLink::Member(_) => None,
        }
    }

    /// Whether it is to go back to the world.
    pub fn is_leaving(&self) -> bool {
        self.membership().is_some_and(|membership| membership.leaving.is_some())
    }

    /// Readies it to be admitted to an instance.
    pub fn go_inside(&mut self, visit: Visit, pos: Vec3) {
        let membership =
            Membership { visit, return_pos: self.fields.body.pos, started: false, leaving: None };
        self.fields.instance_link = Some(Box::new(InstanceLink::Member(membership)));
        self.fields.body.teleport(pos);
    }

    /// Readies it to be admitted to the world, and says why it is back if it was in an instance.
    pub fn come_out(&mut self) -> Option<Return> {
        let &Membership { return_pos, leaving, .. } = self.membership()?;
        // A player who had an avatar never left their place, unless a hook has moved them since.
        let (return_pos, leaving) = match self.avatar.as_deref().and_then(Entity::membership) {
            Some(membership) => (self.fields.body.pos, membership.leaving),
            None => (return_pos, leaving),
        };
        self.fields.body.teleport(return_pos);
        Some(leaving.unwrap_or(Return::Lost))
    }
}

impl<G: Game> World<G> {
    /// The players who are in this instance, or want to go to one, in order of id.
    pub fn instance_members(&self) -> impl Iterator<Item = &Entity<G>> {
        self.instance_members.iter().filter_map(|id| self.entity(*id))
    }

    /// Sends a player to an instance at an operator's wish.
    pub fn set_out(&mut self, id: EntityId, request: EnterRequest) -> Result<(), EnterError> {
        self.entity(id).ok_or(EnterError::NotAPlayer)?.check_request(&request)?;
        self.request_entry(id, request);
        Ok(())
    }

    /// The same once it is allowed. A recording holds only what the build that made it allowed.
    pub(super) fn request_entry(&mut self, id: EntityId, request: EnterRequest) {
        self.log(|| Op::RequestEntry(id, request.clone()));
        self.hook((id, "enter"), |_, _, me| me.request_entry(request));
    }

    /// Tells the game that a player has taken a slot here.
    pub fn entered(&mut self, id: EntityId) {
        self.log(|| Op::Entered(id));
        self.hook((id, "entered"), |game, zone, me| game.entered(zone, me));
    }

    /// Tells everyone here when the match starts.
    pub fn schedule(&mut self, start: Tick) {
        self.log(|| Op::Schedule(start));
        if let Some(outside) = &mut self.outside {
            outside.schedule(start);
        }
        for id in self.instance_members.clone() {
            self.hook((id, "schedule"), |_, _, me| {
                me.membership_mut()
                    .into_iter()
                    .for_each(|membership| membership.visit.start = Some(start));
            });
        }
    }

    /// Tells the game of the start, if its tick has come.
    pub fn start_if_due(&mut self) {
        let is_due = |membership: &Membership| {
            let Visit { slot, start, .. } = membership.visit;
            !membership.started && slot.is_some() && start.is_some_and(|start| start <= self.tick())
        };
        let due = self.instance_members().filter(|entity| entity.membership().is_some_and(is_due));
        let due: Vec<_> = due.map(Entity::id).collect();
        if !due.is_empty() {
            self.log(|| Op::Start);
        }
        for id in due {
            // Apart from the game's hook, which may be undone.
            self.hook((id, "begin"), |_, _, me| {
                me.membership_mut().into_iter().for_each(|membership| membership.started = true);
            });
            self.hook((id, "started"), |game, zone, me| game.started(zone, me));
        }
    }

    /// Marks a player to be sent back to the world, unless they are marked already.
    pub fn dismiss(&mut self, id: EntityId, why: Return) {
        if self.entity(id).is_some_and(|entity| !entity.is_leaving()) {
            self.log(|| Op::Dismiss(id, why));
            self.hook((id, "dismiss"), |_, _, me| me.dismiss(why));
        }
    }

    /// Gives the game an entity whose instance has ended.
    pub fn left_behind(&mut self, id: EntityId) {
        self.log(|| Op::LeftBehind(id));
        self.hook((id, "left_behind"), |game, zone, me| game.left_behind(zone, me));
    }

    /// Ends a player's trip, and tells the game.
    pub fn returned(&mut self, id: EntityId, why: Return) {
        self.log(|| Op::Returned(id, why));
        self.instance_members.remove(&id);
        // Apart from the game's hook, which may be undone.
        self.hook((id, "return"), |_, _, me| me.fields.instance_link = None);
        self.hook((id, "returned"), |game, zone, me| game.returned(zone, me, why));
    }
}
