//! What entities send each other, and their own futures. No client sees any of it.

use zoneweave::{Name, PlayerId, ReplyTo, State, Vec3};

use super::*;

#[derive(State, Clone, Debug, PartialEq)]
pub enum Post {
    Hit {
        damage: u8,
        push: Vec3,
    },
    /// The receiver has felled the sender, a monster.
    Slain,
    Knock,
    Items(Vec<Item>),
    /// Carries the deal's price to its seller.
    Payment(Deal),
    /// Has the receiver's client shown an event.
    Show(Event),
    Respawn,
    Reappear,
    CooledDown(Power),
    SetGate(bool),

    Request {
        reply_to: ReplyTo,
        request: Request,
        goods: Goods,
    },
    Response {
        reply_to: ReplyTo,
        reply: Reply,
        goods: Goods,
    },
    Parcel(Goods, Cause),
    /// The auction of the lot with this number is over.
    LotEnded(u64),

    Claim(Claim),
    Granted(Claim),
    /// Gives up the claim with this serial.
    Release {
        name: Name,
        serial: u64,
    },
    Revoked {
        name: Name,
        serial: u64,
    },
    /// Ends a claim on the queue, and names the instance to go to.
    Matched {
        serial: u64,
        instance: String,
    },

    Renamed {
        serial: u64,
        name: String,
    },
    Health(u8),
    Friend {
        serial: u64,
        sender: Friend,
        wants_answer: bool,
    },
    Score {
        serial: u64,
        score: Score,
    },

    /// The sender, a hero, is being erased.
    Forget,
    /// Answers that, with whatever was the hero's.
    Forgotten(Goods),
}

/// What has a cooldown.
#[derive(State, Clone, Copy, Debug, PartialEq)]
pub enum Power {
    Haste,
    Stealth,
    Shout,
}

/// What a hero asks a named entity to do.
#[derive(State, Clone, Debug, PartialEq)]
pub enum Request {
    Invite(PlayerId),
    Expel(PlayerId),
    SetRank(PlayerId, Rank),
    SetMuted(PlayerId, bool),
    Deposit,
    Withdraw(Goods),
    Sell(Terms),
    Bid(u64),
}

/// Asks for a place in a named entity.
#[derive(State, Clone, Debug, PartialEq)]
pub struct Claim {
    pub reply_to: ReplyTo,
    pub on: Name,
    pub serial: u64,
    /// What the hero is called, or with a claim on a name, wants to be.
    pub hero: String,
    /// The title of the group, if the hero means to found it.
    pub founds: Option<String>,
}
