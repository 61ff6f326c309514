//! A player's login, and the end of their session or their account.

use std::collections::BTreeMap;

use crate::{Game, PlayerId, State, Zone};

/// What a player's login token says of them.
#[derive(State, Clone, Debug, PartialEq, Eq)]
#[non_exhaustive]
pub struct Login {
    /// The `sub` claim.
    pub player: PlayerId,
    /// The `name` claim, or empty. At most 256 bytes.
    pub name: String,
    /// The `data` claim, or empty: whatever your backend wants `create` to know. At most 4 KiB.
    pub data: String,
    // A game may keep a login in its state, where the claims would reach clients and change its saved types.
    #[state(skip)]
    claims: BTreeMap<String, String>,
}

impl Login {
    /// From its parts, with no other claims.
    pub fn new(player: PlayerId, name: impl Into<String>, data: impl Into<String>) -> Login {
        Login { player, name: name.into(), data: data.into(), claims: BTreeMap::new() }
    }

    /// With a claim, in place of any of the same name.
    #[must_use]
    pub fn with_claim(mut self, name: impl Into<String>, value: impl Into<String>) -> Login {
        self.claims.insert(name.into(), value.into());
        self
    }

    /// A claim of the token. A string is given as it is, and any other value as JSON text.
    /// A `Login` is sent and saved without its claims, so copy out those that you want to keep.
    pub fn claim(&self, name: &str) -> Option<&str> {
        self.claims.get(name).map(String::as_str)
    }

    /// Every claim with its value, in order of name.
    pub fn claims(&self) -> impl Iterator<Item = (&str, &str)> {
        self.claims.iter().map(|(name, value)| (name.as_str(), value.as_str()))
    }
}

/// Whether a player may now be erased. [`Game::erasing`] gives it.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Erasure {
    /// Nothing is left to settle.
    Done,
    /// The player awaits mail. The game is asked again after each letter.
    Wait,
}

impl<G: Game> Zone<'_, G> {
    /// Ends `me`'s session at the end of this tick, if it is a player who has one. Their client gets the
    /// first 512 bytes of the reason. To keep them from logging in again, refuse them in [`Game::admit`].
    #[doc(alias("kick", "disconnect"))]
    pub fn end_session(&mut self, reason: impl Into<String>) {
        self.host.end_session(reason.into());
    }
}
