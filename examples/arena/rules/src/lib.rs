//! Internal to Zoneweave, with no stable API: the reference game and its bots.
//!
//! Players roam a maze, shoot each other and collect a fixed supply of coins. The rules use only
//! the documented API of `zoneweave`, and none of them asks which zone an entity is in.
//!
//! Read `state.rs` for the types, then `game.rs`, which hands each hook to the module that owns
//! its rule: `movement.rs` (predicted), `weapons.rs`, `health.rs`, `shield.rs`, `coins.rs` and
//! `duel.rs`.

mod bots;
mod coins;
mod duel;
mod game;
mod health;
mod maze;
mod movement;
mod places;
mod shield;
mod state;
mod weapons;

pub use coins::COINS_PER_ZONE;
pub use game::{Arena, MAX_NAME_BYTES};
pub use health::{FULL_HEALTH, RESPAWN_MS};
pub use maze::{CLEARING_MM, Cell, Maze, PLAYER_RADIUS_MM};
pub use shield::SHIELD_MS;
pub use state::{
    Command, Duel, Entry, Event, Flight, Hidden, Input, Looting, Mail, Player, Predicted, Private,
    Public, Reply, Shield, Weapon,
};
