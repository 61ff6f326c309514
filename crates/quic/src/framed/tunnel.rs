//! A protocol layered between QUIC and a connection's datagrams and messages. The only one is the
//! server's WebTransport.

use std::time::Instant;

use bytes::Bytes;
use quinn_proto::{Connection, StreamId};

use super::CloseReason;

/// Starts a tunnel on a connection whose handshake asked for one.
pub(crate) type OpenTunnel = fn(&mut Connection) -> Option<Box<dyn Tunnel>>;

pub(crate) trait Tunnel: Send {
    /// Reads the tunnel's own streams. Returns the message stream once the peer has opened it.
    fn advance(&mut self, quic: &mut Connection) -> Result<Option<StreamId>, CloseReason>;

    fn wrap(&self, payload: &[u8]) -> Bytes;

    /// `None` for a datagram that is not the tunnel's.
    fn unwrap(&self, datagram: Bytes) -> Option<Bytes>;

    /// Sends the tunnel's own close to the peer. Returns `None` while that may still be on its way,
    /// and then the code to close QUIC with.
    fn close(&mut self, now: Instant, quic: &mut Connection, code: u32) -> Option<u32>;

    /// When `close` stops waiting.
    fn deadline(&self) -> Option<Instant>;
}
