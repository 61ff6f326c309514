//! A player's tie to an instance: the request to enter one, or membership of one. It is saved with
//! the player, so the names of these fields and variants are part of the stored format.

use super::EntityData;
use crate::instance::check_name;
use crate::{EnterError, Game, Instance, Mode, Return, State, Tick, Vec3, Visit};

/// The instance that a player is to go to.
#[derive(State, Clone, Debug, PartialEq, Eq)]
pub struct EnterRequest {
    /// Its name.
    pub name: String,
    /// What to make if there is none of that name.
    pub recipe: Option<Instance>,
    /// Whether the player only watches.
    pub spectator: bool,
    /// When the request was made.
    pub since: Tick,
}

impl EnterRequest {
    /// For an instance that is open already.
    pub fn new(name: String, spectator: bool) -> EnterRequest {
        EnterRequest { name, recipe: None, spectator, since: Tick(0) }
    }
}

/// A player's membership of an instance.
#[derive(State, Clone, Debug, PartialEq, Eq)]
pub struct Membership {
    /// What the game sees of it.
    pub visit: Visit,
    /// Where the player stood in the world. An avatar has zero.
    #[state(name = "back")]
    pub return_pos: Vec3,
    /// Whether [`Game::started`] has been called for the player.
    #[state(name = "begun")]
    pub started: bool,
    /// Why the player is to be sent back to the world, if they are.
    pub leaving: Option<Return>,
}

/// How a player is tied to an instance.
#[derive(State, Clone, Debug, PartialEq, Eq)]
pub enum InstanceLink {
    /// They have asked to enter one.
    #[state(name = "Wanted")]
    Requested(EnterRequest),
    /// They are in one.
    #[state(name = "Inside")]
    Member(Membership),
}

impl<G: Game> EntityData<G> {
    /// Says why this entity may not make a request.
    pub fn check_request(&self, request: &EnterRequest) -> Result<(), EnterError> {
        check_name(&request.name).map_err(EnterError::Invalid)?;
        let is_full_sync =
            request.recipe.as_ref().map_or(request.spectator, |recipe| recipe.mode != Mode::State);
        if self.id.player().is_none() {
            Err(EnterError::NotAPlayer)
        } else if self.fields.instance_link.is_some() {
            Err(EnterError::Busy)
        } else if is_full_sync && G::AVATAR.is_none() {
            Err(EnterError::NoAvatar)
        } else if self.marks.offline {
            Err(EnterError::Resting)
        } else {
            Ok(())
        }
    }

    /// Stores a request that has been checked. The zone acts on it later.
    pub fn request_entry(&mut self, request: EnterRequest) {
        let request = EnterRequest { since: self.fields.stepped, ..request };
        self.fields.instance_link = Some(Box::new(InstanceLink::Requested(request)));
        self.marks.changed = true;
    }

    /// Marks a member to be sent back to the world. The first reason stands.
    pub fn dismiss(&mut self, why: Return) {
        if let Some(membership) = self.membership_mut() {
            membership.leaving.get_or_insert(why);
        }
    }

    /// Its membership, if it is in an instance.
    pub fn membership(&self) -> Option<&Membership> {
        match self.fields.instance_link.as_deref()? {
            InstanceLink::Member(membership) => Some(membership),
            InstanceLink::Requested(_) => None,
        }
    }

    /// Its membership, to change. This marks the entity as changed.
    pub fn membership_mut(&mut self) -> Option<&mut Membership> {
        let InstanceLink::Member(membership) = self.fields.instance_link.as_deref_mut()? else {
            return None;
        };
        self.marks.changed = true;
        Some(membership)
    }
}
