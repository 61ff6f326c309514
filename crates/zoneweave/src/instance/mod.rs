//! Zones that are made on demand, and a player's way into and out of them.

mod forms;

use std::str::FromStr;

use crate::internal::{EnterRequest, InstanceExt};
use crate::{Entity, Game, State, Tick, Zone, codec};

/// How an instance keeps its clients in step.
#[derive(State, Clone, Copy, Debug, Default, PartialEq, Eq)]
#[non_exhaustive]
#[doc(alias = "sync mode")]
pub enum Mode {
    /// As in the open world: each client is sent what its player sees.
    #[default]
    #[doc(alias("snapshot interpolation", "state sync"))]
    State,
    /// Each client predicts the whole instance, and is sent all of its state on every second tick.
    /// It needs [`Game::AVATAR`].
    #[doc(alias("GGPO", "full sync"))]
    Rollback,
    /// Each client steps the whole instance, and is sent only the inputs and a hash now and then.
    /// It needs [`Game::AVATAR`].
    #[doc(alias("deterministic lockstep", "full sync"))]
    Lockstep,
}

impl FromStr for Mode {
    type Err = &'static str;

    fn from_str(text: &str) -> Result<Mode, Self::Err> {
        match text.trim().to_ascii_lowercase().as_str() {
            "state" => Ok(Mode::State),
            "rollback" => Ok(Mode::Rollback),
            "lockstep" => Ok(Mode::Lockstep),
            _ => Err("expected state, rollback or lockstep"),
        }
    }
}

/// The recipe for an instance: a square of ground with its own map, apart from the world.
#[derive(Clone, Debug, PartialEq, Eq)]
#[non_exhaustive]
#[doc(alias("room", "match", "dungeon", "house"))]
pub struct Instance {
    /// Players who ask for one name meet in one instance. It has 1 to 128 bytes.
    pub name: String,
    /// How many slots it has: up to 1,024, or 64 for rollback and lockstep. Spectators take none.
    pub capacity: u32,
    /// Tells [`Game::load`] which map to make, by [`instance_kind`](crate::WorldInfo::instance_kind).
    pub kind: u32,
    /// The seed of its map. With `None`, each instance gets another.
    pub seed: Option<u64>,
    /// The length of its sides, from 32 to 10,000 m.
    pub size_m: u32,
    /// How it keeps its clients in step.
    pub mode: Mode,
    /// Whether it starts once every slot is taken, and then lets in only spectators.
    pub is_match: bool,
    /// How long it waits for its first player, and for a player whose client is silent: 2 s to an hour.
    /// A player waits as long for it to load, and at least 10 s.
    pub timeout_ms: u64,
    /// Whether it survives a crash, and keeps its durable entities while nobody is in it. It then lasts
    /// until [`Zone::end_instance`], and keeps the recipe that made it. Its mode must be [`Mode::State`].
    pub is_persistent: bool,
    /// The game's own value in the saved form, or empty.
    pub(crate) data: Vec<u8>,
}

impl Instance {
    /// The most that a recipe's [data](Instance::set_data) takes when saved.
    pub const MAX_DATA_BYTES: usize = 512;

    /// An instance of kind 0 that is 256 m wide, syncs by state, is no match, and waits 10 s.
    pub fn new(name: impl Into<String>, capacity: u32) -> Instance {
        Instance { name: name.into(), capacity, size_m: 256, timeout_ms: 10_000, ..State::zero() }
    }

    /// Gives it a value of the game's own, such as a house's owner or a dungeon's difficulty, for
    /// [`WorldInfo::instance_data`](crate::WorldInfo::instance_data). Every client in the instance is sent
    /// the value. A recipe with over [`MAX_DATA_BYTES`](Instance::MAX_DATA_BYTES) is refused when it is used.
    pub fn set_data(&mut self, value: &impl State) {
        self.data = codec::to_save(value);
    }
}

pub(crate) fn check_name(name: &str) -> Result<(), &'static str> {
    (1..=128).contains(&name.len()).then_some(()).ok_or("an instance's name has 1 to 128 bytes")
}

/// A player's place in an instance.
#[derive(State, Clone, Copy, Debug, PartialEq, Eq)]
#[non_exhaustive]
#[doc(alias = "membership")]
pub struct Visit {
    /// Their slot, from 0, or `None` for a spectator.
    pub slot: Option<u32>,
    /// The instance's seed.
    pub seed: u64,
    /// The instance's mode.
    pub mode: Mode,
    /// For a match, the tick at which it starts. It is set a second ahead, once all are present.
    pub start: Option<Tick>,
}

/// Why a player is back in the world, or never left it.
#[derive(State, Clone, Copy, Debug, PartialEq, Eq)]
#[non_exhaustive]
pub enum Return {
    /// The game called [`Entity::leave_instance`] or [`Zone::end_instance`], or a spectator had nobody
    /// left to watch.
    Left,
    /// Every slot was taken, or there were 256 spectators.
    Full,
    /// The match had started.
    Started,
    /// Their client was silent for the instance's timeout, or they were kicked.
    Silent,
    /// The instance's node crashed, or the game panicked in it. A persistent instance gives this only to a
    /// player who keeps making the game panic, or when it cannot run at all.
    Lost,
    /// It could not be found, made or reached within 10 s, is too large to send, or has no spectators.
    /// In rollback and lockstep, also if the client's build or map is not exactly the node's.
    Unavailable,
}

/// Why an entity cannot enter an instance.
#[derive(State, Clone, Copy, Debug, PartialEq, Eq, thiserror::Error)]
#[non_exhaustive]
pub enum EnterError {
    /// It is not a player.
    #[error("only a player can enter an instance")]
    NotAPlayer,
    /// It is in one, or on its way to one.
    #[error("the player is in an instance, or on their way to one")]
    Busy,
    /// The recipe is past this limit. In a value that is sent or saved, the text no longer says which.
    #[error("{0}")]
    Invalid(#[state(skip, default = "the instance's recipe is past a limit")] &'static str),
    /// The player is offline, and has no body in the world beyond this hook.
    #[error("the player is offline")]
    #[doc(alias = "offline")]
    Resting,
    /// The mode is rollback or lockstep, and the game has no [`Game::AVATAR`].
    #[error(
        "rollback and lockstep show every client all that is in the instance, so they are refused \
         until the game says what a player takes in, by `Game::AVATAR`"
    )]
    NoAvatar,
    /// The player is in a rollback or lockstep instance, and must come back to the world first.
    #[error("a player cannot switch from rollback or lockstep, as `bring_back` runs in the world")]
    InFullSync,
}

impl<G: Game> Entity<G> {
    /// Sends this player to the instance of the recipe's name, which is made if there is none. They
    /// play on here for about half a second. Then comes [`Game::entered`], or else [`Game::returned`].
    pub fn enter_instance(&mut self, recipe: Instance) -> Result<(), EnterError> {
        recipe.check().map_err(EnterError::Invalid)?;
        let request = EnterRequest::new(recipe.name.clone(), false);
        self.try_request_entry(EnterRequest { recipe: Some(recipe), ..request })
    }

    /// As [`enter_instance`](Entity::enter_instance), but the player may also be in an instance of state
    /// sync. They then go straight from that one to the other, and keep their place of return in the world.
    /// If they cannot get in, they go back to that place, and [`Game::returned`] says why.
    #[doc(alias("portal", "transfer"))]
    pub fn switch_instance(&mut self, recipe: Instance) -> Result<(), EnterError> {
        if self.visit().is_none() {
            return self.enter_instance(recipe);
        }
        recipe.check().map_err(EnterError::Invalid)?;
        self.data.request_switch(recipe)
    }

    /// Sends this player to watch an open instance of rollback or lockstep. They take nothing in,
    /// and no client there learns of them. Their commands and mail work. Their inputs do not, and their
    /// wakes and timers wait until they are back.
    pub fn spectate(&mut self, name: impl Into<String>) -> Result<(), EnterError> {
        self.try_request_entry(EnterRequest::new(name.into(), true))
    }

    /// Sends this player back to where they stood in the world, if they are in an instance.
    pub fn leave_instance(&mut self) {
        self.data.dismiss(Return::Left);
    }

    /// Their place in the instance that they are in.
    pub fn visit(&self) -> Option<Visit> {
        self.data.membership().map(|membership| membership.visit)
    }

    fn try_request_entry(&mut self, request: EnterRequest) -> Result<(), EnterError> {
        self.data.check_request(&request)?;
        self.data.request_entry(request);
        Ok(())
    }
}

impl<G: Game> Zone<'_, G> {
    /// Ends the instance in which this hook runs, even a persistent one. Its players return as
    /// [`Return::Left`], its durable entities go to [`Game::left_behind`], and its name is free for a new
    /// instance. Outside an instance it does nothing.
    pub fn end_instance(&mut self) {
        self.host.end_instance();
    }
}
