//! Keeps a client connected to some gateway. Internal to Zoneweave, with no stable API.

mod dialing;
mod handshakes;
mod queued;
mod transport;

pub use dialing::{Dialing, Greeting};
pub use transport::{LinkEvent, LinkId, Transport};

const MS: u64 = 1000;
const SECOND: u64 = 1000 * MS;
