//! Borders that cannot be felt, on networks that are bad.
//!
//! With `--nocapture`, the tests print the figures that `docs/netcode.md` quotes.

mod budget;
mod clocks;
mod crossing;
mod delivery;
mod fight;
mod rewind;
mod smoothness;
mod watching;
