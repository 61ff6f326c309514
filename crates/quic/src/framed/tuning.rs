//! The QUIC and TLS settings that both ends share, each with its reason.

use std::{sync::Arc, time::Duration};

use quinn_proto::{AckFrequencyConfig, Side, TransportConfig, VarInt};
use rustls::crypto::CryptoProvider;

use super::congestion;
use crate::IDLE_TIMEOUT;
use crate::limits::{DATAGRAM_SEND_BUFFER_BYTES, SEND_WINDOW_BYTES};

/// Room for any UDP payload that an endpoint says it accepts (1,472 bytes).
pub(crate) const PACKET_BUFFER_BYTES: usize = 1_500;

pub(crate) fn transport(side: Side) -> Arc<TransportConfig> {
    // Delay acknowledgements, so that they share the next tick's packets rather than need their
    // own.
    let mut acks = AckFrequencyConfig::default();
    acks.ack_eliciting_threshold(VarInt::from_u32(10))
        .max_ack_delay(Some(Duration::from_millis(100)))
        .reordering_threshold(VarInt::from_u32(0));

    // The receive windows are small, so that unread data piles up in the sender's backlog, where it
    // is noticed. A browser needs a second stream for its WebTransport request, and HTTP/3 needs
    // three one-way streams. A fourth is spare.
    let (peer_streams, one_way_streams, receive_window_bytes) = match side {
        Side::Server => (2, 4, 64 << 10),
        Side::Client => (0, 0, 256 << 10),
    };
    let mut config = TransportConfig::default();
    config
        .ack_frequency_config(Some(acks))
        .max_concurrent_bidi_streams(VarInt::from_u32(peer_streams))
        .max_concurrent_uni_streams(VarInt::from_u32(one_way_streams))
        .stream_receive_window(VarInt::from_u32(receive_window_bytes))
        .receive_window(VarInt::from_u32(receive_window_bytes))
        // This bounds our memory even if the peer advertises a huge window.
        .send_window(SEND_WINDOW_BYTES as u64)
        // No MTU discovery: the largest datagram fits in the 1,200 bytes that every QUIC path
        // carries.
        .mtu_discovery_config(None)
        .datagram_send_buffer_size(DATAGRAM_SEND_BUFFER_BYTES)
        // A small buffer is enough, because it is emptied after every packet.
        .datagram_receive_buffer_size(Some(16 << 10))
        // The first resend comes after three times this, and the wait doubles. quinn's 333 ms
        // leaves a lossy handshake four tries before the idle timeout; this leaves seven.
        .initial_rtt(Duration::from_millis(50))
        .max_idle_timeout(Some(VarInt::from_u32(IDLE_TIMEOUT.as_millis() as u32).into()))
        .congestion_controller_factory(Arc::new(congestion::Factory));
    Arc::new(config)
}

/// The TLS crypto provider. It is named explicitly, because another crate in the build may enable a
/// second one.
#[allow(
    deprecated,
    reason = "ring lacks post-quantum key exchange; it is the workspace's provider"
)]
pub(crate) fn crypto() -> Arc<CryptoProvider> {
    use rustls::crypto::ring::{default_provider, kx_group};

    // Leave out P-384. A rustls server picks it whenever both ends offer it, whatever the order,
    // and it costs several times the CPU and one more round trip. Every TLS 1.3 client must support
    // P-256.
    let kx_groups = vec![kx_group::X25519, kx_group::SECP256R1];
    Arc::new(CryptoProvider { kx_groups, ..default_provider() })
}

/// Drops the byte order mark that some editors write, which would hide a first `BEGIN` line.
pub(crate) fn without_bom(pem: &[u8]) -> &[u8] {
    pem.strip_prefix(b"\xEF\xBB\xBF").unwrap_or(pem)
}
