//! Internal to Zoneweave, with no stable API: QUIC for the gateway and the native client.
//!
//! Both ends are synchronous and poll-driven, read no clock for their timers, and know nothing of
//! the game. A connection carries unreliable datagrams, and reliable ordered messages on one
//! bidirectional stream that the client opens with its first message. A server gives browsers
//! the same inside a WebTransport session. Where UDP does not get through, both travel in a
//! WebSocket on the TCP port of the same number.
//!
//! | Feature | Gives |
//! |---|---|
//! | none | [`Impairment`] and [`Pipe`]: a bad network, in any kind of time |
//! | `server` | `Server`: every connection of one socket, in one loop |
//! | `client` | `Dialer`, `Connection` and `WebSocketConnection` |
//! | `webtransport` | `streams`: the framing that a server reads, alone, for the fuzzer |

#[cfg(feature = "client")]
mod client;
#[cfg(any(feature = "client", feature = "server"))]
mod framed;
mod impairment;
pub mod limits;
#[cfg(feature = "server")]
mod server;
#[cfg(any(feature = "framed", feature = "webtransport"))]
pub mod streams;
#[cfg(test)]
mod tests;
#[cfg(any(feature = "client", feature = "server"))]
mod websocket;

#[cfg(feature = "client")]
pub use client::{
    ClientCounters, ClientEvent, Connection, DialError, Dialer, Trust, WebSocketConnection,
};
#[cfg(any(feature = "client", feature = "server"))]
pub use framed::{Backlog, CloseReason};
pub use impairment::{Impairment, ImpairmentError, Pipe};
#[cfg(feature = "server")]
pub use server::{
    BindError, Buffers, ConnectionId, Identity, IdentityError, Limits, Server, ServerCounters,
    ServerEvent, WANTED_BUFFER_BYTES, WebSocketOptions,
};

use std::time::Duration;

/// The protocol name that both ends offer in the TLS handshake.
pub const ALPN: &[u8] = b"zoneweave/1";
/// The largest datagram payload. Either end drops a larger one, and a server counts it.
pub const MAX_DATAGRAM_BYTES: usize = 1_100;
/// The largest message from a client. A larger one closes the connection.
pub const MAX_CLIENT_MESSAGE_BYTES: usize = 16 << 10;
/// The largest message from the server. A larger one closes the connection.
pub const MAX_SERVER_MESSAGE_BYTES: usize = 2 << 20;
/// How many bytes of messages may wait for flow control on one connection.
pub const MAX_BACKLOG_BYTES: usize = 4 << 20;
/// How long a connection survives silence. There is no keep-alive: the application sends often.
pub const IDLE_TIMEOUT: Duration = Duration::from_secs(15);
/// The close code for a message over its limit. Applications must not use it.
pub const CODE_MESSAGE_TOO_LARGE: u32 = u32::MAX;
/// The close code for a peer that ended or reset the message stream. Applications must not use it.
pub const CODE_STREAM_ENDED: u32 = u32::MAX - 1;
