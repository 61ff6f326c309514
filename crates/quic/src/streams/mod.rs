//! Parses what a peer sends on a connection's streams. It does not depend on QUIC, so a fuzzer can
//! play the peer.

mod messages;
#[cfg(feature = "webtransport")]
mod request;
#[cfg(feature = "webtransport")]
mod session;

pub use messages::{MessageReader, PREFIX_BYTES};
#[cfg(feature = "webtransport")]
pub use session::{Session, Streams};

/// Why nothing more can be read from the peer.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum End {
    /// The peer closed its WebTransport session with this code.
    Closed(u32),
    /// The peer finished or reset a stream that must stay open.
    StreamEnded,
    /// The peer began a message that is over the limit.
    MessageTooLarge,
    /// The peer does not speak WebTransport, for this reason.
    NotWebTransport(&'static str),
}

/// The next bytes of a stream, which are never empty, or `None` if none have arrived.
pub type Chunk = Result<Option<bytes::Bytes>, End>;
