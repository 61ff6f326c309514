//! Handoffs and ghosts: players cannot tell where the borders between zones are, even on a bad link.
//!
//! With `--nocapture`, the tests print what they measure.

mod crossing;
mod delivery;
mod fight;
