//! Keeps a client connected to some gateway. Internal to Zoneweave, with no stable API.
//!
//! The [`Connector`] decides when to dial, greet and close, and has no clock or socket. A
//! [`Transport`] carries the bytes: the client has a native one and a browser's, and the test kit
//! has its own. A [`Fallback`] chooses between QUIC and WebSocket.

mod connector;
mod fallback;
mod handshakes;
mod login_queue;
mod transport;

pub use connector::{Connector, Greeting};
pub use fallback::Fallback;
pub use transport::{ConnectionHandle, Transport, TransportEvent};

const MS: u64 = 1000;
const SECOND: u64 = 1000 * MS;
