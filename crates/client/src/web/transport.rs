//! A browser's connections of one kind: WebTransport or WebSocket.

use std::collections::BTreeMap;

use bytes::Bytes;
use zoneweave_connection::{ConnectionHandle, Transport, TransportEvent};
use zoneweave_wire::DisconnectReason;

use super::connection::WebConnection;
use super::dialer::Dialer;
use super::host::{Host, now_us};
use super::socket::{Kind, Socket};
use crate::network::{Conditions, Network};

pub enum Sockets {
    /// Here a dial is not one handshake. The dialer makes as many handshakes as the browser can
    /// afford, and the first that succeeds goes to the newest connection.
    WebTransport(Dialer),
    /// Each dial takes the next of these URLs.
    WebSocket { urls: Vec<String>, next: usize },
}

pub struct Web {
    host: &'static dyn Host,
    sockets: Sockets,
    network: Network,
    connections: BTreeMap<ConnectionHandle, WebConnection>,
    dialed: ConnectionHandle,
    bytes: (u64, u64),
}

impl Web {
    pub fn new(host: &'static dyn Host, sockets: Sockets, network: Network) -> Web {
        Web { host, sockets, network, connections: BTreeMap::new(), dialed: 0, bytes: (0, 0) }
    }

    fn conditions(&self) -> Conditions {
        self.network.conditions(now_us(self.host))
    }
}

fn waiting(
    connections: &mut BTreeMap<ConnectionHandle, WebConnection>,
) -> Option<&mut WebConnection> {
    connections.values_mut().next_back().filter(|connection| connection.is_waiting())
}

impl Transport for Web {
    fn dial(&mut self) -> ConnectionHandle {
        self.dialed += 1;
        let (mut connection, conditions) = (WebConnection::new(self.dialed), self.conditions());
        match &mut self.sockets {
            Sockets::WebTransport(_) => {}
            Sockets::WebSocket { .. } if conditions.cut => connection.fail(conditions),
            Sockets::WebSocket { urls, next } => {
                connection.attach(Socket::open(self.host, Kind::WebSocket, &urls[*next], &[]));
                *next = (*next + 1) % urls.len();
            }
        }
        self.connections.insert(self.dialed, connection);
        self.dialed
    }

    fn gateways(&self) -> usize {
        match &self.sockets {
            Sockets::WebTransport(dialer) => dialer.gateways(),
            Sockets::WebSocket { urls, .. } => urls.len(),
        }
    }

    fn is_websocket(&self, _: ConnectionHandle) -> bool {
        matches!(self.sockets, Sockets::WebSocket { .. })
    }

    fn receive(&mut self, events: &mut Vec<(ConnectionHandle, TransportEvent)>) {
        let conditions = self.conditions();
        if let Sockets::WebTransport(dialer) = &mut self.sockets {
            let connection = waiting(&mut self.connections);
            if let Some((session, connection)) =
                dialer.take_session(connection.is_some()).zip(connection)
            {
                connection.attach(session);
            }
        }
        for (&id, connection) in &mut self.connections {
            connection.receive(conditions, |event| {
                if let TransportEvent::Datagram(bytes) | TransportEvent::Message(bytes) = &event {
                    self.bytes.1 += bytes.len() as u64;
                }
                events.push((id, event));
            });
        }
        self.connections.retain(|_, connection| !connection.is_over());
    }

    fn send_datagram(&mut self, handle: ConnectionHandle, bytes: Bytes) {
        let conditions = self.conditions();
        if let Some(connection) = self.connections.get_mut(&handle) {
            self.bytes.0 += bytes.len() as u64;
            connection.up.push_datagram(conditions, bytes);
        }
    }

    fn send_message(&mut self, handle: ConnectionHandle, bytes: Bytes) {
        let conditions = self.conditions();
        if let Some(connection) = self.connections.get_mut(&handle) {
            self.bytes.0 += bytes.len() as u64;
            connection.up.push_reliable(conditions, TransportEvent::Message(bytes));
        }
    }

    fn close(&mut self, handle: ConnectionHandle, reason: DisconnectReason) {
        self.connections.remove(&handle).inspect(|connection| connection.close(reason));
    }

    fn flush(&mut self) {
        let conditions = self.conditions();
        if let Sockets::WebTransport(dialer) = &mut self.sockets {
            let is_wanted = !conditions.cut && waiting(&mut self.connections).is_some();
            dialer.handle_time(conditions.now_us, is_wanted);
        }
        self.connections.values_mut().for_each(|connection| connection.flush(conditions));
    }

    fn is_finished(&self) -> bool {
        self.connections.is_empty()
    }

    fn bytes(&self) -> (u64, u64) {
        self.bytes
    }
}
