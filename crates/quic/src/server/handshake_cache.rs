//! Caches the server's first packets of a handshake, to resend them when the client repeats itself.
//!
//! An exact copy of the client's last full-size handshake packet means that the client is still
//! waiting (see `client/repeat.rs`). QUIC would ignore the copy, and resend only on a timer that
//! has backed off, so the server answers from this cache instead.
//!
//! The copy is not passed to QUIC, so its bytes earn no amplification credit there. A forged copy
//! is therefore amplified at most threefold, as QUIC requires.

use ring::digest::{SHA256, digest};

const LONG_HEADER: u8 = 0x80;
/// The smallest size of a client's Initial, which is also the largest packet that the server sends.
const FULL_PACKET_BYTES: usize = 1_200;
const MAX_PACKETS: usize = 3;

/// A hash of a whole UDP payload. A part would not identify it: a payload may hold several packets,
/// and a client may fill each with the same padding.
pub(super) type Fingerprint = [u8; 16];

/// `None` unless this is a full-size handshake packet.
pub(super) fn fingerprint(packet: &[u8]) -> Option<Fingerprint> {
    if packet.len() < FULL_PACKET_BYTES || packet[0] & LONG_HEADER == 0 {
        return None;
    }
    digest(&SHA256, packet).as_ref().first_chunk().copied()
}

#[derive(Default)]
pub(super) struct HandshakeCache {
    packets: Vec<Vec<u8>>,
    crypto_frames: u64,
    complete: bool,
    last_heard: Option<Fingerprint>,
}

impl HandshakeCache {
    /// `heard` is the fingerprint of the packet that began the handshake.
    pub fn new(heard: Option<Fingerprint>) -> Self {
        Self { last_heard: heard, ..Self::default() }
    }

    /// Call this for each packet sent, with the number of CRYPTO frames sent up to and including
    /// it.
    pub fn handle_sent(&mut self, packet: &[u8], crypto_frames: u64) {
        if !self.complete && crypto_frames > self.crypto_frames && self.packets.len() < MAX_PACKETS
        {
            self.crypto_frames = crypto_frames;
            self.packets.push(packet.to_vec());
        }
    }

    /// Seals the cache after the first flush that filled it. Packets of later flushes are resends,
    /// or are past the amplification limit.
    pub fn handle_flushed(&mut self) {
        self.complete = !self.packets.is_empty();
    }

    /// If the packet repeats the previous one, returns the cached packets to resend. The caller
    /// must then not pass the packet to QUIC.
    pub fn handle_heard(&mut self, fingerprint: Option<Fingerprint>) -> Option<&[Vec<u8>]> {
        let fingerprint = fingerprint?;
        (self.last_heard.replace(fingerprint) == Some(fingerprint)).then_some(&self.packets)
    }
}
