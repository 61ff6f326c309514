//! Quest, a small action RPG. Start at `game.rs`, where each hook hands over to the module that owns
//! its rule. None of them knows where the borders are.

mod bots;
mod chat;
mod combat;
mod game;
mod items;
mod monsters;
mod movement;
mod powers;
mod state;
mod trade;

pub use game::Quest;
pub use state::*;

type Zone<'a> = zoneweave::Zone<'a, Quest>;
type Entity = zoneweave::Entity<Quest>;
