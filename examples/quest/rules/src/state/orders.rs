//! What a client asks for, and what it is told.

use zoneweave::{EnterError, Name, PlayerId, SendError, State, TooManyTimers};

use super::*;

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
    /// Claims a unique name, and frees the old one.
    Rename(String),
    FoundGuild(String),
    FormParty,
    /// Takes up an [`Event::Invited`].
    Join(Name),
    Leave(Group),
    Invite(Group, PlayerId),
    /// Throws out a member of a lower rank, or withdraws an invitation.
    Expel(Group, PlayerId),
    SetRank(Group, PlayerId, Rank),
    SetMuted(Group, PlayerId, bool),
    Deposit(Goods),
    Withdraw(Goods),
    Sell(Item, Terms),
    Bid(LotId, u64),
    /// Asks to be friends, or agrees to.
    Befriend(PlayerId),
    /// Ends a friendship, or turns one down.
    Unfriend(PlayerId),
    JoinQueue,
    LeaveQueue,
    Travel(Place),
    /// Opens the nearest gate, or with `false` shuts it.
    #[state(since = 2)]
    SetGate(bool),
    /// A query for a market.
    Search(Search),
    /// A query for a hero's name.
    WhoIs,
    /// Makes an item.
    #[state(backend)]
    Grant(Item),
    /// Makes coins.
    #[state(backend)]
    Mint(u32),
}

#[derive(State, Clone, Copy, Debug, PartialEq)]
pub enum Channel {
    Nearby,
    Whisper(PlayerId),
    World,
    /// Send such a line as a query, to the guild or the party.
    Group,
}

#[derive(State, Clone, Copy, Debug, PartialEq)]
pub enum Place {
    World,
    House(PlayerId),
    Dungeon,
}

pub type Reply = Result<Answer, Refusal>;

pub const DONE: Reply = Ok(Answer::Done);

#[derive(State, Clone, Debug, PartialEq)]
pub enum Answer {
    Done,
    Listed(LotId),
    Lots(Vec<Lot>),
    Player(PlayerId),
}

#[derive(State, Clone, Copy, Debug, PartialEq)]
pub enum Refusal {
    TooFar,
    NotYours,
    TooSoon,
    TooLong,
    Forbidden,
    /// The server is behind. Try again.
    Busy,
    BadName,
    BadText,
    BadTerms,
    Taken,
    NotFound,
    NotAMember,
    AlreadyAMember,
    TooLow,
    /// A bag, a bank or a list has no room.
    Full,
}

impl From<SendError> for Refusal {
    fn from(error: SendError) -> Refusal {
        if error == SendError::InvalidName { Refusal::BadName } else { Refusal::Busy }
    }
}

impl From<TooManyTimers> for Refusal {
    fn from(_: TooManyTimers) -> Refusal {
        Refusal::Busy
    }
}

impl From<EnterError> for Refusal {
    fn from(_: EnterError) -> Refusal {
        Refusal::Busy
    }
}

/// What clients are told happened.
#[derive(State, Clone, Debug, PartialEq)]
pub enum Event {
    Arrived,
    Felled,
    Offered(Deal),
    Said { speaker: PlayerId, name: String, channel: Channel, text: String },
    NoSuchPlayer,
    Invited { group: Name, title: String, by: String },
    Health { member: PlayerId, health: u8 },
    Received { goods: Goods, cause: Cause },
}
