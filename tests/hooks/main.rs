//! What a game gets beyond movement and mail: timers, calls, events, concealment, patches, size
//! limits, the stored format and the determinism check.
//!
//! They run on the test kit, but in this unoptimised package: each of their many games compiles the
//! whole cluster again.

mod calls;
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
mod timers;
mod zone_moves;
