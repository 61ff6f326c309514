//! The limits of a connection's sending side. The test kit models a link with the same numbers.

/// How many bytes of datagrams may wait to be sent: five full ones. Past that, the oldest is
/// dropped as stale to make room.
pub const DATAGRAM_SEND_BUFFER_BYTES: usize = 6 << 10;
/// How many bytes of the stream QUIC keeps until they are acknowledged.
pub const SEND_WINDOW_BYTES: usize = 256 << 10;
/// The floor of the congestion window. It is nearly two seconds of full datagrams at 30 Hz, which
/// covers a run of lost acknowledgements.
pub const MIN_CONGESTION_WINDOW_BYTES: usize = 64 << 10;
