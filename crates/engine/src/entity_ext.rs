//! What the other Zoneweave crates do with an entity, and a game does not.

use zoneweave::codec::{self, Loaded};
use zoneweave::internal::{EntityAccess, Fields, InstanceLink, Life, Membership, spawn_fields};
use zoneweave::{Body, Entity, EntityId, Game, LimitError, Name, Return, State, Tick, Vec3, Visit};

use crate::limits::is_shallow;
use crate::timers::next_due;
use crate::{EnterRequest, Lineage};

/// Saves an entity, reads its bookkeeping, and readies it to go into or out of an instance.
pub trait EntityExt<G: Game> {
    /// All its state but its id, in the saved form.
    fn save(&self) -> Vec<u8>;

    /// Reads what `save` wrote.
    fn load(id: EntityId, saved: &[u8]) -> Loaded<Entity<G>>;

    /// Whether it is saved, and so survives a crash.
    fn is_durable(&self) -> bool;

    /// Its body as it is predicted: in its carrier's frame, if it rides.
    fn motion(&self) -> Body;

    /// The last tick that moved it.
    fn stepped(&self) -> Tick;

    /// Notes that its zone ran until this tick, though the zone may have had no cause to save it.
    fn ran_until(&mut self, tick: Tick);

    /// Changes whenever its private state may have.
    fn private_edits(&self) -> u64;

    /// Where it comes from, if a hook spawned it.
    fn lineage(&self) -> Option<Lineage>;

    /// With the lineage that was saved beside it.
    fn with_lineage(self, lineage: Option<Lineage>) -> Entity<G>;

    /// With the name that was saved beside it.
    fn with_name(self, name: Option<Name>) -> Entity<G>;

    /// When its wake or its first timer is due.
    fn next_due(&self) -> Option<Tick>;

    /// The founder of its family, which may be the entity itself.
    fn founder(&self) -> EntityId;

    /// The instance that it has asked to enter, or to switch to.
    fn enter_request(&self) -> Option<&EnterRequest>;

    /// Whether it is in an instance, and marked to go back to the world.
    fn is_leaving(&self) -> bool;

    /// Whether it is in an instance, and has no slot there.
    fn is_spectator(&self) -> bool;

    /// Readies it to be admitted to an instance, at `pos`.
    fn prepare_to_enter(&mut self, visit: Visit, pos: Vec3);

    /// Readies it to be admitted to the world, and says why it is back if it was in an instance.
    fn prepare_to_return(&mut self) -> Option<Return>;

    /// Joins a player and the avatar that was saved with them, unless the game has no avatars.
    fn with_avatar(self, avatar: Entity<G>) -> Result<Entity<G>, String>;

    /// The avatar that it was joined with, unless it is a spectator.
    fn avatar(&self) -> Option<&Entity<G>>;

    /// Readies it to be admitted to a shared world, with an avatar at `pos`.
    fn make_avatar(&mut self, game: &G, visit: Visit, pos: Vec3);
}

impl<G: Game> EntityExt<G> for Entity<G> {
    fn save(&self) -> Vec<u8> {
        codec::to_save(&self.data().fields)
    }

    fn load(id: EntityId, saved: &[u8]) -> Loaded<Entity<G>> {
        Ok(Entity::from_fields(id, codec::from_save(saved)?))
    }

    #[inline]
    fn is_durable(&self) -> bool {
        self.data().fields.life == Life::Durable
    }

    #[inline]
    fn motion(&self) -> Body {
        self.data().motion()
    }

    fn stepped(&self) -> Tick {
        self.data().fields.stepped
    }

    fn ran_until(&mut self, tick: Tick) {
        self.data_mut().fields.stepped = self.stepped().max(tick);
    }

    fn private_edits(&self) -> u64 {
        self.data().private_edits
    }

    fn lineage(&self) -> Option<Lineage> {
        self.data().lineage
    }

    fn with_lineage(mut self, lineage: Option<Lineage>) -> Entity<G> {
        self.data_mut().lineage = lineage;
        self
    }

    fn with_name(mut self, name: Option<Name>) -> Entity<G> {
        self.data_mut().name = name.map(Box::new);
        self
    }

    fn next_due(&self) -> Option<Tick> {
        next_due(self.data())
    }

    #[inline]
    fn founder(&self) -> EntityId {
        self.lineage().map_or(self.id(), |lineage| lineage.founder)
    }

    fn enter_request(&self) -> Option<&EnterRequest> {
        match self.data().fields.instance_link.as_deref()? {
            InstanceLink::Requested(request) => Some(request),
            InstanceLink::Member(membership) => membership.switch_request(),
        }
    }

    fn is_leaving(&self) -> bool {
        self.data().membership().is_some_and(|membership| membership.dismissal().is_some())
    }

    fn is_spectator(&self) -> bool {
        self.visit().is_some_and(|visit| visit.slot.is_none())
    }

    fn prepare_to_enter(&mut self, visit: Visit, pos: Vec3) {
        let return_pos = self.data().membership().map_or(self.body().pos, |last| last.return_pos);
        self.data_mut().interrupt_ride();
        let fields = &mut self.data_mut().fields;
        fields.instance_link = Some(member_link(visit, return_pos));
        fields.body.teleport(pos);
    }

    fn prepare_to_return(&mut self) -> Option<Return> {
        let data = self.data_mut();
        let own = data.membership()?;
        let (pos, leaving) = match data.avatar.as_ref().and_then(|a| a.data().membership()) {
            // Only the avatar went in, so the player is still where they belong.
            Some(of_avatar) => (data.fields.body.pos, of_avatar.dismissal()),
            None => (own.return_pos, own.dismissal()),
        };
        data.fields.body.teleport(pos);
        data.resume_ride();
        Some(leaving.unwrap_or(Return::Lost))
    }

    fn with_avatar(mut self, avatar: Entity<G>) -> Result<Entity<G>, String> {
        G::AVATAR.ok_or("it has an avatar, and this build has no `Game::AVATAR`")?;
        self.data_mut().avatar = Some(Box::new(avatar));
        Ok(self)
    }

    fn avatar(&self) -> Option<&Entity<G>> {
        self.data().avatar.as_deref().filter(|avatar| !avatar.is_spectator())
    }

    fn make_avatar(&mut self, game: &G, visit: Visit, pos: Vec3) {
        // The player's own entity stands in the open world, even if they come from another instance.
        self.prepare_to_return();
        self.data_mut().interrupt_ride();
        self.data_mut().fields.instance_link = Some(member_link(visit, self.body().pos));
        let taken_in = match G::AVATAR {
            Some(rules) if visit.slot.is_some() => spawn_fields((rules.take_in)(game, self)),
            _ => State::zero(),
        };
        let fields = Fields {
            life: Life::Durable,
            instance_link: Some(member_link(visit, Vec3::ZERO)),
            body: Body::new(pos, Vec3::ZERO),
            ..taken_in
        };
        let shallow = is_shallow::<G>(&fields) && is_shallow::<G>(&self.data().fields);
        assert!(shallow, "cannot make the avatar of {}: {}", self.id(), LimitError::TooDeep);
        self.data_mut().avatar = Some(Box::new(Entity::from_fields(self.id(), fields)));
    }
}

fn member_link(visit: Visit, return_pos: Vec3) -> Box<InstanceLink> {
    Box::new(InstanceLink::Member(Membership::new(visit, return_pos)))
}
