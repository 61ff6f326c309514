//! What carries a client's bytes.

use bytes::Bytes;
use zoneweave_wire::DisconnectReason;

/// Names one connection. A transport never reuses one.
pub type ConnectionHandle = u64;

/// Something that happened on a connection.
#[derive(Clone, Debug)]
pub enum TransportEvent {
    /// The handshake is done.
    Opened,
    /// A datagram arrived.
    Datagram(Bytes),
    /// The next reliable message arrived.
    Message(Bytes),
    /// The connection ended, or never began.
    Closed(DisconnectReason),
}

/// Connections to gateways, several at a time while one replaces another.
pub trait Transport: Send {
    /// Opens a connection, from a new socket, to the next gateway in turn.
    fn dial(&mut self) -> ConnectionHandle;
    /// How many addresses `dial` takes in turn.
    fn gateways(&self) -> usize;
    /// Whether the gateway has answered a handshake that is not yet done, and so is busy, not dead.
    fn is_answered(&self, _link: ConnectionHandle) -> bool {
        false
    }
    /// Whether an open connection is a WebSocket.
    fn is_websocket(&self, _connection: ConnectionHandle) -> bool {
        false
    }
    /// Looks for a better connection than `current`, for as long as it is called. One that it returns
    /// is the caller's to close, and reports `Opened` next.
    fn poll_better(&mut self, _current: ConnectionHandle) -> Option<ConnectionHandle> {
        None
    }
    /// Appends the events of every connection since the last call.
    fn receive(&mut self, events: &mut Vec<(ConnectionHandle, TransportEvent)>);
    /// Queues a datagram.
    fn send_datagram(&mut self, connection: ConnectionHandle, bytes: Bytes);
    /// Queues a reliable message.
    fn send_message(&mut self, connection: ConnectionHandle, bytes: Bytes);
    /// Ends a connection.
    fn close(&mut self, connection: ConnectionHandle, reason: DisconnectReason);
    /// Sends what is queued.
    fn flush(&mut self);
    /// Whether every connection is closed and its last packets have been sent.
    fn is_finished(&self) -> bool;
    /// The bytes sent and received so far, over all connections.
    fn bytes(&self) -> (u64, u64);
}
