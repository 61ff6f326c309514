//! What the two Rust peers share, so that each binary holds only its use of its own library.

pub mod check;
pub mod interest;
pub mod meter;
pub mod trace;

use std::time::Duration;

/// The simulated time between two snapshots.
pub const TICK: Duration = Duration::from_micros(33_333);

/// A snapshot's ack reaches the server at the start of the tick that comes this many later.
pub const ACK_DELAY: usize = 3;

/// Any failure ends the program, so only its message matters.
pub type Result<T = ()> = std::result::Result<T, Box<dyn std::error::Error>>;
