//! One zone and its clients: prediction, inputs, snapshots on a bad link, and bad input.

mod bad_input;
mod floods;
mod inputs;
mod large_matches;
mod prediction;
mod replay;
mod sizes;
mod snapshots;
pub mod tap;
