//! The codec, tested as a game uses it: through `zoneweave` and its derive.

mod codec;
mod collections;
mod diagnostics;
mod limits;
mod saves;
mod skip;
mod types;
mod versions;

use proptest::test_runner::{Config, RngSeed};

/// The same cases on every run.
fn seeded(cases: u32) -> Config {
    Config { cases, rng_seed: RngSeed::Fixed(1), failure_persistence: None, ..Config::default() }
}
