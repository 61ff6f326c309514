//! All that is sent or saved.

use zoneweave::{PlayerId, SendError, State, Tick, TooManyTimers, Vec3};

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

/// What everyone in view sees.
#[derive(State, Clone, Debug, PartialEq)]
pub struct Look {
    pub kind: Kind,
    pub name: String,
    pub health: u8,
    pub stealthy: bool,
}

impl Look {
    pub const FULL_HEALTH: u8 = 100;

    pub fn new(kind: Kind, name: &str) -> Look {
        Look { kind, name: name.into(), health: Look::FULL_HEALTH, stealthy: false }
    }

    /// Whether it is of this kind, alive and in plain sight.
    pub fn is(&self, kind: Kind) -> bool {
        self.kind == kind && self.health > 0 && !self.stealthy
    }
}

#[derive(State, Clone, Copy, Debug, PartialEq)]
pub enum Kind {
    Hero,
    Monster,
    Chest,
}

/// What an entity holds. Only a hero's own client sees it.
#[derive(State, Clone, Debug, Default, PartialEq)]
pub struct Bag {
    pub items: Vec<Item>,
    /// The one deal that its hero will sell by.
    pub offer: Option<Deal>,
    /// Items that are already another's, and wait to be sent.
    pub owed: Vec<(PlayerId, Vec<Item>)>,
}

impl Bag {
    pub fn of(items: impl Into<Vec<Item>>) -> Bag {
        Bag { items: items.into(), ..Bag::default() }
    }
}

#[derive(State, Clone, Debug, PartialEq)]
pub struct Item {
    pub name: String,
    pub runes: Vec<String>,
}

impl Item {
    pub fn new(name: &str, runes: &[&str]) -> Item {
        Item { name: name.into(), runes: runes.iter().map(|rune| rune.to_string()).collect() }
    }
}

#[derive(State, Clone, Debug, PartialEq)]
pub struct Deal {
    pub seller: PlayerId,
    pub buyer: PlayerId,
    pub goods: Vec<Item>,
    pub price: Vec<Item>,
}

/// What only the server knows.
#[derive(State, Clone, Debug, PartialEq)]
pub struct Secrets {
    /// Where a monster goes back to.
    pub lair: Vec3,
}

/// What has a cooldown.
#[derive(State, Clone, Copy, Debug, PartialEq)]
pub enum Power {
    Haste,
    Stealth,
    Shout,
}

#[derive(State, Clone, Copy, Debug, PartialEq)]
pub enum Channel {
    Nearby,
    Whisper(PlayerId),
    World,
}

/// What a client can ask for.
#[derive(State, Clone, Debug, PartialEq)]
pub enum Order {
    /// Takes an item from the nearest chest.
    Loot,
    /// Puts one in.
    Stash(Item),
    Offer(Deal),
    Accept(Deal),
    Hasten,
    Sneak,
    Chat(Channel, String),
    /// Makes an item. Only the backend may.
    Grant(Item),
}

pub type Reply = Result<(), Refusal>;

#[derive(State, Clone, Copy, Debug, PartialEq)]
pub enum Refusal {
    TooFar,
    NotYours,
    TooSoon,
    TooLong,
    Forbidden,
    /// The server is behind. Try again.
    Busy,
}

impl From<SendError> for Refusal {
    fn from(_: SendError) -> Refusal {
        Refusal::Busy
    }
}

impl From<TooManyTimers> for Refusal {
    fn from(_: TooManyTimers) -> Refusal {
        Refusal::Busy
    }
}

/// What entities send each other, and their own futures.
#[derive(State, Clone, Debug, PartialEq)]
pub enum Post {
    Hit {
        damage: u8,
        push: Vec3,
    },
    Knock,
    Items(Vec<Item>),
    /// Carries the deal's price to its seller.
    Payment(Deal),
    /// Has the receiver's client shown an event.
    Show(Event),
    Respawn,
    Reappear,
    CooledDown(Power),
}

/// What clients are told happened.
#[derive(State, Clone, Debug, PartialEq)]
pub enum Event {
    Arrived,
    Felled,
    Offered(Deal),
    Said { name: String, channel: Channel, text: String },
    NoSuchPlayer,
}
