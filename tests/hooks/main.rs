//! The hooks and limits that a game meets beyond movement and mail: timers, calls, events, searches,
//! concealment, patches, size limits and the determinism check. Dormancy, zone moves, dead letters and
//! the repair of a player are here too, because their tests use this suite's game, Puppet.
//!
//! The tests run on the test kit. Each game compiles the zone and the client again, so a test that needs
//! a game of its own belongs in this package, which is not optimised.

mod accounts;
mod calls;
mod carriers;
mod concealment;
mod dead_letters;
mod determinism;
mod dormancy;
mod events;
mod matches;
mod patches;
mod player_repair;
mod presence;
mod puppet;
mod searches;
mod sizes;
mod sleeping;
mod timers;
mod unloading;
mod zone_moves;
