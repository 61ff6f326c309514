//! The first release.

#[path = "rules.rs"]
mod rules;

use zoneweave::{Entity, EntityId, Instance, Name, ReplyTo, State, Vec3, Zone};

use super::To;

pub struct First;
type Release = First;

const CLIENT_VERSIONS: [u32; 2] = [1, 1];
const NAMED_KINDS: &[&str] = &["guild"];
/// The last is this release's own.
const MAPS: &[u64] = &[1];

#[derive(State, Clone, Debug, Default, PartialEq)]
pub struct Steer {
    pub dx: i8,
    pub dy: i8,
}

#[derive(State, Clone, Debug, Default, PartialEq)]
pub struct Gait {
    pub steps: u32,
}

#[derive(State, Clone, Copy, Debug, Default, PartialEq)]
pub enum Kind {
    #[default]
    Player,
    Chest,
    Guild,
}

#[derive(State, Clone, Debug, Default, PartialEq)]
pub struct Look {
    pub kind: Kind,
    pub level: u32,
}

#[derive(State, Clone, Debug, Default, PartialEq)]
pub struct Purse {
    pub coins: i64,
    /// How many entries it has made in the ledger.
    pub entries: u32,
}

/// What any entity can do to itself, or ask of a named one.
#[derive(State, Clone, Debug, PartialEq)]
pub enum Order {
    Raise(u32),
    Pay(To, i64),
    Mint(i64),
    Become(Kind),
}

#[derive(State, Clone, Debug, PartialEq)]
pub enum Act {
    Do(Order),
    /// The named entity carries it out, and replies.
    At(Name, Order),
    Teleport(Vec3),
    Emit(Sound),
    Broadcast(Sound),
    Spawn(Kind),
    /// Replies with the sum of the levels in sight.
    Survey,
    Enter(Instance),
    Leave,
}

#[derive(State, Clone, Debug, PartialEq)]
pub enum Reply {
    Done,
    Refused,
    Level(u32),
    Made(EntityId),
}

#[derive(State, Clone, Debug, PartialEq)]
pub enum Post {
    Coins(i64),
    Ask(ReplyTo, Order),
}

#[derive(State, Clone, Debug, PartialEq)]
pub enum Sound {
    Shout(u32),
}

impl rules::Additions for First {
    fn new_command(_: &mut Zone<'_, Self>, _: &mut Entity<Self>, _: Act) -> Reply {
        Reply::Refused
    }
}
