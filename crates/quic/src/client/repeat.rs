//! Resends the client's latest handshake packet at a fixed interval, until the server confirms the
//! handshake.
//!
//! QUIC doubles its timeout after each loss, and keeps doubling across the steps of a handshake. At
//! 30% loss, one handshake in thirty would outlast the idle timeout. An exact copy is harmless to
//! any server, and ours answers it by resending its own first packets
//! (`server/handshake_cache.rs`).

use std::time::{Duration, Instant};

use quinn_proto::ConnectionStats;

/// Longer than most round trips, and a full packet this often still fits in 64 kbit/s.
const INTERVAL: Duration = Duration::from_millis(250);

#[derive(Default)]
pub(super) struct Repeater {
    packet: Vec<u8>,
    due: Option<Instant>,
    crypto_frames: u64,
}

impl Repeater {
    /// Call this for each packet sent. `stats` must already include the packet.
    pub fn handle_sent(&mut self, now: Instant, packet: &[u8], stats: &ConnectionStats) {
        if stats.frame_tx.crypto > self.crypto_frames {
            self.crypto_frames = stats.frame_tx.crypto;
            packet.clone_into(&mut self.packet);
            self.due = Some(now + INTERVAL);
        }
    }

    pub fn poll(&mut self, now: Instant) -> Option<&[u8]> {
        self.due.filter(|due| *due <= now)?;
        self.due = Some(now + INTERVAL);
        Some(&self.packet)
    }
}
