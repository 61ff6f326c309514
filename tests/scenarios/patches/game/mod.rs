//! Three releases of one game. Each has its own types, and all have the same `rules.rs`.
//!
//! | Release | Client versions | Adds |
//! |---|---|---|
//! | [`First`] | 1 | |
//! | [`Second`] | 1 and 2 | An input, commands, a reply and events. It saves no more, so zones and players can go back. |
//! | [`Third`] | 2 and 3 | Saved fields, kinds of entity, a letter, a named kind and another map |

#![allow(clippy::duplicate_mod, reason = "each release compiles the rules with its own types")]

pub mod first;
pub mod second;
pub mod third;

use zoneweave::{Address, EntityId, Name, State};

pub use self::first::First;
pub use self::second::Second;
pub use self::third::Third;

#[derive(State, Clone, Debug, PartialEq)]
pub enum To {
    Id(EntityId),
    Name(Name),
}

impl From<To> for Address {
    fn from(to: To) -> Address {
        match to {
            To::Id(id) => id.into(),
            To::Name(name) => name.into(),
        }
    }
}

/// What the ledger is told whenever coins or gems are made or destroyed.
#[derive(State, Clone, Debug, PartialEq)]
pub struct Entry {
    /// Counts its entity's entries, from 1.
    pub number: u32,
    pub coins: i64,
    pub gems: i64,
}

pub fn guild(key: &str) -> Name {
    Name::new("guild", key)
}
