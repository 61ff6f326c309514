//! Quest, a small action RPG. Start at `game.rs`, where each hook hands over to the module that owns
//! its rule. None of them knows where the borders are.

mod auctions;
mod bank;
mod bots;
mod chat;
mod claims;
mod combat;
mod dragon;
mod erasure;
mod ferry;
mod flood;
mod friends;
mod game;
mod gate;
mod groups;
mod items;
mod lake;
mod leaderboard;
mod letters;
mod matchmaker;
mod monsters;
mod movement;
mod named;
mod names;
mod obstacles;
mod party_health;
mod places;
mod powers;
mod requests;
mod returns;
mod serials;
mod state;
mod trade;
mod upgrade;

pub use auctions::{market_of, markets};
pub use game::Quest;
pub use leaderboard::leaderboard;
pub use names::{guild_name, hero_name};
pub use state::*;

type Query<'a> = zoneweave::Query<'a, Quest>;
type Zone<'a> = zoneweave::Zone<'a, Quest>;
type Entity = zoneweave::Entity<Quest>;

fn player(hero: &Entity) -> zoneweave::PlayerId {
    hero.id().player().expect("a hero")
}
