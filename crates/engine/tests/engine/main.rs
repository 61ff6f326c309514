//! The stepped world, tested from outside the crate.

mod large_entries;
mod replay;
mod reports;
mod rides;
mod sandbox;
mod schema;
mod sleeping;
mod solids;
mod spawning;
mod state_history;
mod world;

use proptest::test_runner::{Config, RngSeed};

/// The same cases on every run.
fn seeded(cases: u32) -> Config {
    Config { cases, rng_seed: RngSeed::Fixed(1), failure_persistence: None, ..Config::default() }
}
