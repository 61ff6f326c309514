//! Guilds, parties, friends and scores.

use std::collections::BTreeMap;

use zoneweave::{PlayerId, State};

#[derive(State, Clone, Copy, Debug, PartialEq)]
pub enum Group {
    Guild,
    Party,
}

#[derive(State, Clone, Debug, Default, PartialEq)]
pub struct Roster {
    pub members: BTreeMap<PlayerId, Member>,
    /// Oldest first.
    pub invited: Vec<PlayerId>,
}

#[derive(State, Clone, Debug, PartialEq)]
pub struct Member {
    pub name: String,
    pub rank: Rank,
    pub is_muted: bool,
}

#[derive(State, Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord)]
pub enum Rank {
    /// May talk and deposit.
    Member,
    /// May also invite, withdraw, and mute or expel members.
    Officer,
    /// May also set ranks. A group has exactly one.
    Leader,
}

#[derive(State, Clone, Debug, PartialEq)]
pub struct Friend {
    pub name: String,
    pub presence: Presence,
}

#[derive(State, Clone, Copy, Debug, PartialEq)]
pub enum Presence {
    /// They do not list this hero as a friend.
    Unknown,
    Offline,
    Online,
}

#[derive(State, Clone, Debug, PartialEq)]
pub struct Score {
    pub player: PlayerId,
    pub name: String,
    pub kills: u32,
}
