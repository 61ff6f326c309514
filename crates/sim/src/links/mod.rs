//! The connections between clients and gateways, standing in for QUIC.
//!
//! A client names a connection by a `ConnectionHandle` of its own, and a gateway by a `ConnectionId`. This module
//! maps one to the other, and applies what a test has done to a client's link.
//!
//! The way up is driven by [`SimEvent::Uplink`], so that a gateway gets each packet when it arrives. The
//! way down needs no events, because a client only reads at its frames.

mod path;
mod sender;
mod socket;

use std::collections::BTreeMap;
use std::time::Duration;

use bytes::Bytes;
use zoneweave::Rng;
use zoneweave_cluster::ConnectionId;
use zoneweave_connection::{ConnectionHandle, Transport, TransportEvent};
use zoneweave_quic::MAX_SERVER_MESSAGE_BYTES;
use zoneweave_wire::MAX_DATAGRAM;

use self::path::Path;
use self::socket::Socket;
use crate::digest::Digest;
use crate::queue::{EventQueue, SimEvent, Way};
use crate::{ClientId, ProcessId, micros};

/// What QUIC adds to a datagram.
const OVERHEAD_BYTES: usize = 30;
/// The most in one QUIC packet.
const PACKET_BYTES: usize = 1200;

fn wire_bytes(event: &TransportEvent) -> u64 {
    match event {
        TransportEvent::Datagram(bytes) | TransportEvent::Message(bytes) => {
            (bytes.len() + OVERHEAD_BYTES) as u64
        }
        _ => 0,
    }
}

/// Replaces one datagram by any number, each with a delay.
pub type Tamper = Box<dyn FnMut(Way, Bytes) -> Vec<(Duration, Bytes)>>;

struct Connection {
    client: ClientId,
    link: ConnectionHandle,
    gateway: ProcessId,
}

/// One client's end of the network.
pub struct ClientLink {
    client: ClientId,
    socket: Socket,
    path: Path,
    /// The client's connections that still carry packets.
    routes: BTreeMap<ConnectionHandle, ConnectionId>,
    /// The time of the earliest [`SimEvent::Uplink`] that is scheduled.
    uplink_us: Option<u64>,
    tamper: Option<Tamper>,
    /// All that has reached the client, if a test asked for it.
    capture: Option<Vec<Bytes>>,
    reads_messages: bool,
}

impl ClientLink {
    pub fn set_impairment(&mut self, link: &str) {
        self.path.set_impairment(link);
    }

    pub fn cut(&mut self, until_us: u64) {
        self.path.cut(until_us);
    }

    pub fn break_connections(&mut self) {
        self.routes.clear();
    }

    pub fn stop_reading(&mut self) {
        self.reads_messages = false;
    }

    pub fn set_tamper(&mut self, tamper: Tamper) {
        self.tamper = Some(tamper);
    }

    /// What has reached the client since this was first called.
    pub fn capture(&mut self) -> &[Bytes] {
        self.capture.get_or_insert_default()
    }

    /// Puts an event in the socket as if the client had sent it on its newest connection.
    pub fn inject(&mut self, event: TransportEvent) {
        if let Some((link, _)) = self.routes.last_key_value() {
            self.socket.push_sent(*link, event);
        }
    }

    fn transmit(
        &mut self,
        queue: &mut EventQueue,
        way: Way,
        id: ConnectionId,
        event: TransportEvent,
    ) {
        match (event, &mut self.tamper) {
            (TransportEvent::Datagram(bytes), Some(tamper)) => {
                for (delay, bytes) in tamper(way, bytes) {
                    let delayed = SimEvent::DelayedDatagram(self.client, way, id, bytes);
                    queue.after(micros(delay), delayed);
                }
            }
            (TransportEvent::Datagram(bytes), None) => self.send_datagram(queue, way, id, bytes),
            (TransportEvent::Message(bytes), _) if way == Way::Down && !self.reads_messages => {
                self.path.hold(id, bytes.len());
            }
            (event, _) => {
                self.path.send(queue.now_us(), way, id, event);
                self.schedule_uplink(queue);
            }
        }
    }

    /// Sends a datagram, past any tampering.
    pub fn send_datagram(
        &mut self,
        queue: &mut EventQueue,
        way: Way,
        id: ConnectionId,
        bytes: Bytes,
    ) {
        assert!(bytes.len() <= MAX_DATAGRAM, "a datagram of {} bytes", bytes.len());
        if !self.path.is_cut(queue.now_us()) {
            self.path.send(queue.now_us(), way, id, TransportEvent::Datagram(bytes));
            self.schedule_uplink(queue);
        }
    }

    fn schedule_uplink(&mut self, queue: &mut EventQueue) {
        if let Some(due_us) = self.path.next_up_us()
            && self.uplink_us.is_none_or(|scheduled_us| due_us < scheduled_us)
        {
            self.uplink_us = Some(due_us);
            queue.at(due_us, SimEvent::Uplink(self.client));
        }
    }
}

#[derive(Default)]
pub struct ClientLinks {
    /// Indexed by [`ClientId`].
    links: Vec<ClientLink>,
    connections: BTreeMap<ConnectionId, Connection>,
    last_connection: ConnectionId,
}

impl ClientLinks {
    /// Adds the link of the next client, and returns the transport to give that client.
    pub fn add(&mut self, link: &str, gateways: usize, rng: &mut Rng) -> Box<dyn Transport> {
        let socket = Socket::new(gateways);
        self.links.push(ClientLink {
            client: ClientId(self.links.len()),
            socket: socket.clone(),
            path: Path::new(link, rng),
            routes: BTreeMap::new(),
            uplink_us: None,
            tamper: None,
            capture: None,
            reads_messages: true,
        });
        Box::new(socket)
    }

    pub fn of(&mut self, client: ClientId) -> &mut ClientLink {
        &mut self.links[client.0]
    }

    /// The gateway of a client's newest connection.
    pub fn gateway_of(&self, client: ClientId) -> Option<ProcessId> {
        let (_, id) = self.links[client.0].routes.last_key_value()?;
        Some(self.connections.get(id)?.gateway)
    }

    /// Puts on the network what a client has sent. `live_gateways` is called if the client has dialled.
    pub fn send_up(
        &mut self,
        queue: &mut EventQueue,
        digest: &mut Digest,
        client: ClientId,
        live_gateways: impl Fn() -> Vec<ProcessId>,
    ) {
        for (link, event) in self.of(client).socket.take_sent() {
            if matches!(event, TransportEvent::Opened) {
                self.connect(client, link, &live_gateways());
            }
            let end = self.of(client);
            if let Some(&id) = end.routes.get(&link) {
                if matches!(event, TransportEvent::Closed(_)) {
                    end.routes.remove(&link);
                }
                digest.add_client_traffic(&event);
                end.transmit(queue, Way::Up, id, event);
            }
        }
    }

    /// Clients are spread over the live gateways, and each dial of a client goes to the next one.
    fn connect(&mut self, client: ClientId, link: ConnectionHandle, gateways: &[ProcessId]) {
        if let Some(index) = (client.0 + link as usize - 1).checked_rem(gateways.len()) {
            self.last_connection += 1;
            let (id, gateway) = (self.last_connection, gateways[index]);
            self.connections.insert(id, Connection { client, link, gateway });
            self.of(client).routes.insert(link, id);
        }
    }

    /// Puts on the network what a gateway has sent, unless the connection is gone.
    pub fn send_down(
        &mut self,
        queue: &mut EventQueue,
        digest: &mut Digest,
        id: ConnectionId,
        event: TransportEvent,
    ) {
        if let Some(connection) = self.connections.get(&id) {
            digest.add_client_traffic(&event);
            self.links[connection.client.0].transmit(queue, Way::Down, id, event);
        }
    }

    /// Whether a gateway may send this message, or too much is already waiting for the client.
    pub fn has_room(&self, id: ConnectionId, message: &[u8]) -> bool {
        assert!(message.len() <= MAX_SERVER_MESSAGE_BYTES, "a message of {} bytes", message.len());
        let has_room = |to: &Connection| self.links[to.client.0].path.has_room(id, message.len());
        self.connections.get(&id).is_none_or(has_room)
    }

    /// Takes the next event from a client that has reached its gateway. At a [`SimEvent::Uplink`], call
    /// this until it gives `None`: that last call schedules the next uplink.
    pub fn poll_uplink(
        &mut self,
        queue: &mut EventQueue,
        client: ClientId,
    ) -> Option<(ProcessId, ConnectionId, TransportEvent)> {
        let (end, now_us) = (&mut self.links[client.0], queue.now_us());
        while let Some((id, event)) = end.path.pop(now_us, Way::Up) {
            if let Some(&Connection { gateway, .. }) = self.connections.get(&id) {
                if matches!(event, TransportEvent::Closed(_)) {
                    self.connections.remove(&id);
                }
                return Some((gateway, id, event));
            }
        }
        end.uplink_us.take_if(|scheduled_us| *scheduled_us <= now_us);
        end.schedule_uplink(queue);
        None
    }

    /// Puts in a client's socket what has reached it.
    pub fn deliver_down(&mut self, now_us: u64, client: ClientId) {
        let end = &mut self.links[client.0];
        end.path.run_sender(now_us);
        // Judged once, so that a client which reads on every frame never loses a datagram here.
        let is_full = end.socket.is_full();
        while let Some((id, event)) = end.path.pop(now_us, Way::Down) {
            let Some(&Connection { link, .. }) = self.connections.get(&id) else { continue };
            let overflows = is_full && matches!(event, TransportEvent::Datagram(_));
            if overflows || !end.routes.contains_key(&link) {
                continue;
            }
            match (&event, &mut end.capture) {
                (TransportEvent::Closed(_), _) => {
                    end.routes.remove(&link);
                    self.connections.remove(&id);
                }
                (
                    TransportEvent::Datagram(bytes) | TransportEvent::Message(bytes),
                    Some(capture),
                ) => {
                    capture.push(bytes.clone());
                }
                _ => {}
            }
            end.socket.push_received(link, event);
        }
    }
}
