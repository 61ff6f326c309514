//! Keeps a client connected to some gateway. Internal to Zoneweave, with no stable API.

mod connector;
mod handshakes;
mod login_queue;
mod transport;

pub use connector::{Connector, Greeting};
pub use transport::{LinkEvent, LinkId, Transport};

const MS: u64 = 1000;
const SECOND: u64 = 1000 * MS;
