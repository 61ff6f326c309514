//! What a server has carried, dropped and refused. Every figure only grows.

use crate::framed::Dropped;

/// Totals since [`Server::bind`](super::Server::bind).
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
pub struct ServerCounters {
    /// UDP packets read.
    pub packets_received: u64,
    /// UDP payload bytes read.
    pub bytes_received: u64,
    /// UDP packets written.
    pub packets_sent: u64,
    /// UDP payload bytes written.
    pub bytes_sent: u64,
    /// TCP payload bytes read from WebSockets.
    pub tcp_bytes_received: u64,
    /// TCP payload bytes written to WebSockets.
    pub tcp_bytes_sent: u64,
    /// Packets that were malformed, or for no known connection.
    pub packets_stray: u64,
    /// Packets that the system would not send.
    pub packets_unsent: u64,
    /// Packets that the kernel dropped unread, mostly because the buffer was full. Only Linux
    /// reports them.
    pub packets_overflowed: u64,
    /// Failed reads of the socket.
    pub receive_errors: u64,
    /// Times that reading paused because events were not being polled.
    pub receive_pauses: u64,
    /// Attempts that were asked to prove their address first.
    pub handshakes_retried: u64,
    /// Attempts ignored at the limit of handshakes, or of their unread packets. The client repeats them.
    pub handshakes_deferred: u64,
    /// Attempts refused at the limit of connections.
    pub handshakes_refused: u64,
    /// Attempts refused at the limit for one address.
    pub addresses_full: u64,
    /// Handshakes that failed or ran out of time.
    pub handshakes_failed: u64,
    /// Datagrams over the size limit, in either direction.
    pub datagrams_too_large: u64,
    /// Times that unsent datagrams made way for a newer one.
    pub datagrams_stale: u64,
    /// Datagrams and messages for a connection that had ended.
    pub sends_after_close: u64,
    /// Messages refused with [`Backlog`](crate::Backlog).
    pub messages_backlogged: u64,
    /// Connections ended by a message over the size limit.
    pub messages_too_large: u64,
}

impl ServerCounters {
    /// Everything dropped or refused, under names fit to be a metric's labels.
    pub fn drops(&self) -> impl Iterator<Item = (&'static str, u64)> + use<> {
        [
            ("packet_stray", self.packets_stray),
            ("packet_unsent", self.packets_unsent),
            ("receive_buffer_full", self.packets_overflowed),
            ("receive_error", self.receive_errors),
            ("receive_paused", self.receive_pauses),
            ("handshake_retried", self.handshakes_retried),
            ("handshake_deferred", self.handshakes_deferred),
            ("handshake_refused", self.handshakes_refused),
            ("address_full", self.addresses_full),
            ("handshake_failed", self.handshakes_failed),
            ("datagram_too_large", self.datagrams_too_large),
            ("datagram_stale", self.datagrams_stale),
            ("send_after_close", self.sends_after_close),
            ("message_backlogged", self.messages_backlogged),
            ("message_too_large", self.messages_too_large),
        ]
        .into_iter()
    }

    pub(super) fn count(&mut self, dropped: Dropped) {
        match dropped {
            Dropped::TooLarge => self.datagrams_too_large += 1,
            Dropped::Stale => self.datagrams_stale += 1,
            Dropped::NotOpen => self.sends_after_close += 1,
        }
    }
}
