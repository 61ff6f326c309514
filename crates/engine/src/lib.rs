//! The stepped world. Internal to Zoneweave, with no stable API.

pub use zoneweave::engine::*;
