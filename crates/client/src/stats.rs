//! What a client measures.

use std::time::Duration;

/// The state of the link, and totals since the client was made.
#[derive(Clone, Copy, Debug, Default, PartialEq)]
#[non_exhaustive]
pub struct Stats {
    /// The smoothed time from the client to its zone and back.
    #[doc(alias("rtt", "ping"))]
    pub round_trip: Duration,
    /// The share of packets to the server that are lost or overtaken, from 0 to 1.
    pub loss_up: f64,
    /// The share of snapshots that are lost or overtaken, from 0 to 1.
    pub loss_down: f64,
    /// How long ago the server made the newest own state that the client has.
    pub own_age: Duration,
    /// How far behind the newest snapshot the others are drawn.
    pub interpolation_delay: Duration,
    /// Inputs that the server has yet to consume.
    pub pending_inputs: usize,
    /// How many other entities are in view.
    pub visible: usize,
    /// Distinct inputs, not their repeats.
    pub inputs_sent: u64,
    /// Inputs whose tick the server ran without them.
    pub inputs_missed: u64,
    /// Inputs of over 64 bytes, which were replaced by the zero input.
    pub inputs_oversized: u64,
    /// Times that the predicted own state differed from the server's.
    #[doc(alias("reconciliation", "misprediction"))]
    pub corrections: u64,
    /// Ticks for which a snapshot was applied.
    pub acks: u64,
    /// The longest gap between two applied snapshots.
    pub longest_stall: Duration,
    /// Desyncs: datagrams and reliable messages that did not decode to what the server encoded.
    #[doc(alias("desync"))]
    pub hash_mismatches: u64,
    /// Times that an entity left and came back within a second, while within the view radius.
    /// One that the game conceals and reveals that quickly counts too.
    pub flickers: u64,
    /// Changes of zone.
    pub handoffs: u64,
    /// Gaps of one to five seconds between snapshots.
    pub resumes_delta: u64,
    /// Gaps of over five seconds between snapshots.
    pub resumes_full: u64,
    /// Snapshot bytes in the half second after each gap of either kind.
    pub resume_bytes: u64,
    /// Commands that were answered.
    pub commands_confirmed: u64,
    /// Those of them that were answered with a failure.
    pub commands_failed: u64,
    /// Events that were dropped because the game did not read them.
    pub events_dropped: u64,
    /// Events that the server dropped because the link could not carry them.
    pub events_missed: u64,
    /// Whether the client has fallen back to WebSocket, on which one lost packet delays all behind it.
    pub is_websocket: bool,
    /// UDP and TCP payload bytes sent. In a browser, the game's own bytes, without QUIC's.
    pub bytes_up: u64,
    /// UDP and TCP payload bytes received. In a browser, the game's own bytes, without QUIC's.
    pub bytes_down: u64,
}
