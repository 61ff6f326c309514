//! What a peer says on a connection's streams. There is no QUIC in here, so that a fuzzer can play
//! the peer.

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
    /// It closed its WebTransport session with this code.
    Closed(u32),
    /// It finished or reset a stream that must stay open.
    StreamEnded,
    /// It began a message that is over the limit.
    MessageTooLarge,
    /// It does not speak WebTransport, as this shows.
    NotWebTransport(&'static str),
}

/// The next bytes of a stream, which are never empty, or `None` if none have arrived.
pub type Chunk = Result<Option<bytes::Bytes>, End>;
