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
    leaving: Option<Exit>,
}

/// How a member is to leave. The first six variants are those of [`Return`], in its order. Recordings hold
/// this in its wire form, so there can be eight at most.
#[derive(State, Clone, Debug, PartialEq, Eq)]
enum Exit {
    Left,
    Full,
    Started,
    Silent,
    Lost,
    Unavailable,
    /// Straight to another instance.
    Switch(Box<EnterRequest>),
}

impl Membership {
    /// For a player who has just come in.
    pub fn new(visit: Visit, return_pos: Vec3) -> Membership {
        Membership { visit, return_pos, started: false, leaving: None }
    }

    /// Why the player is to be sent back to the world, if they are.
    pub fn dismissal(&self) -> Option<Return> {
        Some(match self.leaving.as_ref()? {
            Exit::Left => Return::Left,
            Exit::Full => Return::Full,
            Exit::Started => Return::Started,
            Exit::Silent => Return::Silent,
            Exit::Lost => Return::Lost,
            Exit::Unavailable => Return::Unavailable,
            Exit::Switch(_) => return None,
        })
    }

    /// The instance that the player has asked to switch to.
    pub fn switch_request(&self) -> Option<&EnterRequest> {
        if let Some(Exit::Switch(request)) = &self.leaving { Some(request) } else { None }
    }

    /// The first reason stands, and any reason cancels a switch.
    fn dismiss(&mut self, why: Return) {
        self.leaving = Some(match self.dismissal().unwrap_or(why) {
            Return::Left => Exit::Left,
            Return::Full => Exit::Full,
            Return::Started => Exit::Started,
            Return::Silent => Exit::Silent,
            Return::Lost => Exit::Lost,
            Return::Unavailable => Exit::Unavailable,
        });
    }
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

    /// Stores a member's request to go on to the instance of a recipe that has been checked.
    pub(crate) fn request_switch(&mut self, recipe: Instance) -> Result<(), EnterError> {
        let membership = self.membership().expect("only a member switches");
        if membership.visit.mode != Mode::State {
            return Err(EnterError::InFullSync);
        } else if membership.leaving.is_some() {
            return Err(EnterError::Busy);
        } else if recipe.mode != Mode::State && G::AVATAR.is_none() {
            return Err(EnterError::NoAvatar);
        }
        let (name, since) = (recipe.name.clone(), self.fields.stepped);
        let request = EnterRequest { name, recipe: Some(recipe), spectator: false, since };
        self.membership_mut().expect("only a member switches").leaving =
            Some(Exit::Switch(Box::new(request)));
        Ok(())
    }

    /// Marks a member to be sent back to the world. The first reason stands.
    pub fn dismiss(&mut self, why: Return) {
        if let Some(membership) = self.membership_mut() {
            membership.dismiss(why);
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
