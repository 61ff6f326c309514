//! What a server reports to its caller.

use std::{io, net::SocketAddr};

use bytes::Bytes;

use super::ConnectionId;
use crate::CloseReason;

/// What happened on a connection.
#[derive(Clone, Debug, PartialEq, Eq)]
pub enum ServerEvent {
    /// A handshake completed.
    Connected(ConnectionId),
    /// A datagram arrived.
    Datagram(ConnectionId, Bytes),
    /// The next message arrived.
    Message(ConnectionId, Bytes),
    /// The connection ended.
    Closed(ConnectionId, CloseReason),
}

/// The socket could not be opened.
#[derive(Debug, thiserror::Error)]
#[error("cannot listen on UDP {address}: {cause}")]
pub struct BindError {
    /// What was asked for.
    pub address: SocketAddr,
    /// What the system said.
    pub cause: io::Error,
}
