//! A game's zones and clients, wrapped in the traits through which `zoneweave-sim` drives them.
//!
//! This code is compiled again for every game. Logic that does not need the game's types belongs in
//! `zoneweave-sim`.

mod client;
mod game;
mod zone;

pub use client::{Awaited, ClientAdapter, Script};
pub use game::GameAdapter;
pub use zone::ZoneAdapter;

/// Why a downcast cannot fail.
const OWN_TYPES: &str = "a build to be given only its own types";
