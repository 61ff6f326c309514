//! The arena's rules and bots, played on the stepped world.

mod bots;
mod coins;
mod combat;
mod maze;
mod movement;
mod names;
mod shield;
mod stage;
