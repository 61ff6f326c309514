//! Between a zone and its clients: inputs, prediction, snapshots, the bandwidth budget, interpolation,
//! lag compensation and bad input.
//!
//! With `--nocapture`, the tests print what they measure.

mod bad_input;
mod budget;
mod collections;
mod floods;
mod input_clock;
mod inputs;
mod lag_compensation;
mod large_matches;
mod prediction;
mod sizes;
mod smoothness;
mod snapshots;
mod solids;
