//! A protocol between QUIC and a link's datagrams and messages. Only a server has one.

use std::time::Instant;

use bytes::Bytes;
use quinn_proto::{Connection, StreamId};

use super::CloseReason;

/// Starts a tunnel on a connection whose handshake asked for one.
pub(crate) type OpenTunnel = fn(&mut Connection) -> Option<Box<dyn Tunnel>>;

pub(crate) trait Tunnel: Send {
    /// Reads the tunnel's own streams. It gives the stream of messages once that has begun.
    fn advance(&mut self, quic: &mut Connection) -> Result<Option<StreamId>, CloseReason>;

    fn wrap(&self, payload: &[u8]) -> Bytes;

    /// `None` for a datagram that is not the tunnel's.
    fn unwrap(&self, datagram: Bytes) -> Option<Bytes>;

    /// Tells the peer of a close. Gives the code to close QUIC with, once the peer has had its chance
    /// to hear.
    fn close(&mut self, now: Instant, quic: &mut Connection, code: u32) -> Option<u32>;

    /// When `close` stops waiting.
    fn deadline(&self) -> Option<Instant>;
}
