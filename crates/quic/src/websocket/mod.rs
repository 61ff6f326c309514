//! Datagrams and messages in a WebSocket, as both the client and the server carry them.
//!
//! Every WebSocket message is binary, and its first byte is a channel: a datagram, or a piece of the
//! same message stream that QUIC carries. The pieces are small, so that a large message does not hold
//! up the datagrams.

mod link;
mod stream;

pub(crate) use link::{Arrival, Link};
pub(crate) use stream::Stream;

use std::time::Duration;

use tungstenite::protocol::WebSocketConfig;

use crate::streams::PREFIX_BYTES;
use crate::{CloseReason, MAX_CLIENT_MESSAGE_BYTES};

/// The subprotocol that a client must ask for.
pub(crate) const PROTOCOL: &str = "zoneweave.1";
pub(crate) const ALPN: &[u8] = b"http/1.1";
/// How long TCP's, TLS's and WebSocket's handshakes may take together.
pub(crate) const HANDSHAKE_TIMEOUT: Duration = Duration::from_secs(10);

pub(crate) fn config() -> WebSocketConfig {
    let max_bytes = Some(1 + PREFIX_BYTES + MAX_CLIENT_MESSAGE_BYTES);
    WebSocketConfig::default()
        .read_buffer_size(2 << 10)
        .write_buffer_size(16 << 10)
        // Our own writes wait for an empty buffer, so only pongs to a peer that does not read reach this.
        .max_write_buffer_size(32 << 10)
        .max_frame_size(max_bytes)
        .max_message_size(max_bytes)
}

pub(crate) fn reason(error: tungstenite::Error) -> CloseReason {
    // Replace control characters, because the peer chooses part of this text and it is logged.
    let text = error.to_string().replace(char::is_control, " ");
    match error {
        tungstenite::Error::Capacity(_) => CloseReason::MessageTooLarge,
        tungstenite::Error::Io(error) => {
            match error.get_ref().and_then(|cause| cause.downcast_ref::<rustls::Error>()) {
                Some(rustls::Error::InvalidCertificate(_)) => CloseReason::Tls(text),
                _ => CloseReason::Other(text),
            }
        }
        _ => CloseReason::Other(text),
    }
}
