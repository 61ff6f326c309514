//! The parts of an entity.

use std::collections::BTreeMap;

use zoneweave::{Angle, EntityId, Name, PlayerId, State, Tick, Vec3};

use super::*;

/// One tick of a player's intent. The directions are -1, 0 or 1.
#[derive(State, Clone, Copy, Debug, Default, PartialEq)]
pub struct Keys {
    pub east: i8,
    pub north: i8,
    pub jump: bool,
    pub strike: bool,
}

/// What a client predicts beside its body.
#[derive(State, Clone, Debug, PartialEq)]
pub struct Stance {
    /// How much haste is left.
    pub haste_ticks: u64,
    /// The tick of the last strike.
    pub struck: Tick,
}

/// What everyone in view sees, or for a named entity, its subscribers.
#[derive(State, Clone, Debug, PartialEq)]
pub struct Look {
    pub kind: Kind,
    /// Until a hero claims a name, they go by their login's name and their number: "Ada #7".
    pub name: String,
    pub health: u8,
    pub stealthy: bool,
    pub details: Details,
}

impl Look {
    pub const FULL_HEALTH: u8 = 100;

    pub fn new(kind: Kind, name: &str) -> Look {
        Look { kind, name: name.into(), health: Look::FULL_HEALTH, ..State::zero() }
    }

    /// Whether it is of this kind, alive and in plain sight.
    pub fn is(&self, kind: Kind) -> bool {
        self.kind == kind && self.health > 0 && !self.stealthy
    }

    /// Whether a hero can strike it.
    pub fn is_foe(&self) -> bool {
        self.is(Kind::Monster) || self.is(Kind::Dragon)
    }

    /// The members of a guild or a party.
    pub fn roster(&self) -> Option<&Roster> {
        match &self.details {
            Details::Guild { roster, .. } | Details::Party { roster } => Some(roster),
            _ => None,
        }
    }

    /// What is in a guild's bank.
    pub fn bank(&self) -> Option<&Goods> {
        if let Details::Guild { bank, .. } = &self.details { Some(bank) } else { None }
    }
}

#[derive(State, Clone, Copy, Debug, PartialEq)]
pub enum Kind {
    Hero,
    Monster,
    Chest,
    /// It has a name and no position.
    Named,
    #[state(since = 2)]
    Ferry,
    #[state(since = 2)]
    Gate,
    #[state(since = 2, stand_in = Kind::Monster)]
    Dragon,
}

/// What only one kind of entity shows.
#[derive(State, Clone, Debug, PartialEq)]
pub enum Details {
    None,
    Guild {
        roster: Roster,
        bank: Goods,
    },
    Party {
        roster: Roster,
    },
    Leaderboard {
        best_first: Vec<Score>,
    },
    #[state(since = 2)]
    Ferry {
        heading: Angle,
        is_moored: bool,
    },
    #[state(since = 2)]
    Gate {
        is_open: bool,
    },
}

/// What an entity holds. Only a hero's own client sees it.
#[derive(State, Clone, Debug, Default, PartialEq)]
#[state(removed = "owed")]
pub struct Bag {
    pub items: Vec<Item>,
    pub coins: u64,
    /// The one deal that its hero will sell by.
    pub offer: Option<Deal>,
    pub kills: u32,
    pub claims: Claims,
    pub friends: BTreeMap<PlayerId, Friend>,
    /// The names of those who have asked to be friends.
    pub friend_requests: BTreeMap<PlayerId, String>,
}

impl Bag {
    pub fn of(items: impl Into<Vec<Item>>) -> Bag {
        Bag { items: items.into(), ..Bag::default() }
    }
}

/// The named entities in which a hero has a place. A client subscribes to the guild and the party.
#[derive(State, Clone, Debug, Default, PartialEq)]
pub struct Claims {
    pub name: Option<Name>,
    pub guild: Option<Name>,
    pub party: Option<Name>,
    pub queue: Option<Name>,
}

/// What only the server knows.
#[derive(State, Clone, Debug, Default, PartialEq)]
pub struct Secrets {
    /// Where a monster goes back to.
    pub lair: Vec3,
    /// How much of each blow a monster ignores.
    pub armour: u8,
    /// Whether the ferry sleeps until a hero comes, after which it waits for them to board.
    pub is_resting: bool,
    /// The only hero who may use a chest, if it is in a house.
    pub owner: Option<PlayerId>,
    /// Whether a hero has a client.
    pub online: bool,
    /// The last serial that it has given out.
    pub serial: u64,
    /// The serial of the newest news from each friend, member or ranked hero.
    pub heard: BTreeMap<PlayerId, u64>,
    /// The serial of a hero's newest decided claim, for each kind of named entity.
    pub decided: BTreeMap<String, u64>,
    /// Who has a place in a named entity, and the serial of their claim.
    pub holders: BTreeMap<PlayerId, u64>,
    /// A market's lots, by number.
    pub lots: BTreeMap<u64, Lot>,
    /// Letters that must arrive, which the next wake sends.
    pub unsent: Vec<(EntityId, Post)>,
    /// When a hero's flood limit will have forgotten all that they have said.
    pub quiet_at: Tick,
    /// When letters that must arrive began to come back from each hero, and when the last did.
    pub returns: BTreeMap<PlayerId, (Tick, Tick)>,
    /// For a hero who is being erased: how many have yet to answer that they have forgotten.
    pub farewells: Option<u32>,
}
