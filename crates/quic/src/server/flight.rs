//! The server's first packets of a handshake, kept to answer a client that repeats itself.
//!
//! An exact copy of a client's last full-size handshake packet means that it is still waiting.
//! QUIC would ignore the copy and resend on a timer that has backed off. The copy is kept from
//! QUIC, so its bytes pay for this answer alone and a forged one is amplified at most threefold,
//! as QUIC requires.

use ring::digest::{SHA256, digest};

const LONG_HEADER: u8 = 0x80;
/// The least that a client's Initial may be, and the most that the server puts in a packet.
const FULL_PACKET_BYTES: usize = 1_200;
const MAX_PACKETS: usize = 3;

/// A hash of a whole UDP payload. No part of one will do: it may hold several packets, and a client
/// may fill it with the same padding each time.
pub(super) type Fingerprint = [u8; 16];

/// `None` unless this is a full-size handshake packet.
pub(super) fn fingerprint(packet: &[u8]) -> Option<Fingerprint> {
    if packet.len() < FULL_PACKET_BYTES || packet[0] & LONG_HEADER == 0 {
        return None;
    }
    digest(&SHA256, packet).as_ref().first_chunk().copied()
}

#[derive(Default)]
pub(super) struct Flight {
    packets: Vec<Vec<u8>>,
    crypto_frames: u64,
    complete: bool,
    last_heard: Option<Fingerprint>,
}

impl Flight {
    /// `heard` is of the packet that began the handshake.
    pub fn new(heard: Option<Fingerprint>) -> Self {
        Self { last_heard: heard, ..Self::default() }
    }

    /// Sees a packet leave, with the number of CRYPTO frames sent up to and including it.
    pub fn handle_sent(&mut self, packet: &[u8], crypto_frames: u64) {
        if !self.complete && crypto_frames > self.crypto_frames && self.packets.len() < MAX_PACKETS
        {
            self.crypto_frames = crypto_frames;
            self.packets.push(packet.to_vec());
        }
    }

    /// Whatever leaves in a later flush is a resend, or past the limit.
    pub fn handle_flushed(&mut self) {
        self.complete = !self.packets.is_empty();
    }

    /// The packets to answer with, if this one is a copy and is to be kept from QUIC.
    pub fn handle_heard(&mut self, fingerprint: Option<Fingerprint>) -> Option<&[Vec<u8>]> {
        let fingerprint = fingerprint?;
        (self.last_heard.replace(fingerprint) == Some(fingerprint)).then_some(&self.packets)
    }
}
