//! WebSocket, on a non-blocking TCP socket for each connection.

use std::collections::BTreeMap;
use std::sync::Arc;
use std::time::Instant;

use bytes::Bytes;
use zoneweave_connection::{ConnectionHandle, Transport, TransportEvent};
use zoneweave_quic::WebSocketConnection;
use zoneweave_wire::DisconnectReason;

use super::{Route, event};
use crate::gateways::Protocol;
use crate::network::Direction;

struct Connection {
    socket: WebSocketConnection,
    up: Direction,
    down: Direction,
    is_reported_open: bool,
    /// The caller has closed it, or has been told that it is closed.
    is_over: bool,
}

pub struct WebSockets {
    route: Arc<Route>,
    connections: BTreeMap<ConnectionHandle, Connection>,
    /// Dials that failed at once, until they are reported as closed.
    failed: Vec<ConnectionHandle>,
    dialed: ConnectionHandle,
    /// The bytes sent and received on connections that have finished.
    past_bytes: (u64, u64),
}

impl WebSockets {
    pub fn new(route: Arc<Route>) -> WebSockets {
        let connections = BTreeMap::new();
        WebSockets { route, connections, failed: Vec::new(), dialed: 0, past_bytes: (0, 0) }
    }
}

impl Transport for WebSockets {
    fn dial(&mut self) -> ConnectionHandle {
        self.dialed += 1;
        let dial = || self.route.dial(Protocol::WebSocket, WebSocketConnection::dial);
        match (!self.route.conditions().cut).then(dial).flatten() {
            Some(socket) => {
                let seed = self.route.seed ^ self.dialed.rotate_left(40);
                let (up, down) = (Direction::new(seed), Direction::new(!seed));
                let connection =
                    Connection { socket, up, down, is_reported_open: false, is_over: false };
                self.connections.insert(self.dialed, connection);
            }
            None => self.failed.push(self.dialed),
        }
        self.dialed
    }

    fn gateways(&self) -> usize {
        self.route.gateways().count()
    }

    fn receive(&mut self, events: &mut Vec<(ConnectionHandle, TransportEvent)>) {
        let unreachable = |id| (id, TransportEvent::Closed(DisconnectReason::Unreachable));
        events.extend(self.failed.drain(..).map(unreachable));
        self.connections.retain(|&id, connection| {
            let (now, conditions) = (Instant::now(), self.route.conditions());
            let Connection { socket, down, is_reported_open, is_over, .. } = connection;
            if !conditions.cut {
                socket.receive(now);
                if socket.has_opened() && !std::mem::replace(is_reported_open, true) {
                    down.push_reliable(conditions, TransportEvent::Opened);
                }
                while let Some(next) = socket.poll_event(now) {
                    match event(next) {
                        TransportEvent::Datagram(bytes) => down.push_datagram(conditions, bytes),
                        reliable => down.push_reliable(conditions, reliable),
                    }
                }
            }
            while !*is_over && let Some(next) = down.pop(conditions) {
                *is_over = matches!(next, TransportEvent::Closed(_));
                events.push((id, next));
            }
            let is_finished = *is_over && (socket.is_finished() || conditions.cut);
            if is_finished {
                self.past_bytes.0 += socket.counters().bytes_up;
                self.past_bytes.1 += socket.counters().bytes_down;
            }
            !is_finished
        });
    }

    fn send_datagram(&mut self, handle: ConnectionHandle, bytes: Bytes) {
        if let Some(connection) = self.connections.get_mut(&handle) {
            connection.up.push_datagram(self.route.conditions(), bytes);
        }
    }

    fn send_message(&mut self, handle: ConnectionHandle, bytes: Bytes) {
        if let Some(connection) = self.connections.get_mut(&handle) {
            connection.up.push_reliable(self.route.conditions(), TransportEvent::Message(bytes));
        }
    }

    fn close(&mut self, handle: ConnectionHandle, reason: DisconnectReason) {
        if let Some(connection) = self.connections.get_mut(&handle) {
            connection.is_over = true;
            // Closing writes at once, which a cut must not let through.
            if !self.route.conditions().cut {
                connection.socket.close(reason.code());
            }
        }
    }

    fn flush(&mut self) {
        for Connection { socket, up, is_over, .. } in self.connections.values_mut() {
            let conditions = self.route.conditions();
            while let Some(next) = up.pop(conditions) {
                match next {
                    TransportEvent::Datagram(bytes) => socket.send_datagram(&bytes),
                    // As over QUIC, only a broken connection has no room for a message.
                    TransportEvent::Message(bytes) => {
                        if socket.send_message(bytes).is_err() {
                            socket.close(DisconnectReason::Unreachable.code());
                        }
                    }
                    TransportEvent::Opened | TransportEvent::Closed(_) => {}
                }
            }
            if !conditions.cut {
                if *is_over {
                    socket.close(DisconnectReason::Moved.code());
                }
                socket.flush(Instant::now());
            }
        }
    }

    fn is_finished(&self) -> bool {
        self.connections.is_empty()
    }

    fn bytes(&self) -> (u64, u64) {
        let counters = self.connections.values().map(|connection| connection.socket.counters());
        counters.fold(self.past_bytes, |(up, down), c| (up + c.bytes_up, down + c.bytes_down))
    }
}
