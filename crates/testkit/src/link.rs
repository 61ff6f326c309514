//! The network between one client and the gateways, standing in for QUIC.
//!
//! Datagrams go through the same impairment as `bots --link` uses. All else is reliable and in
//! order, and each loss of it costs a round trip. What a gateway sends first passes a model of QUIC's
//! sending side, which has the real limits.

mod sender;

use std::collections::{BTreeMap, VecDeque};
use std::sync::{Arc, Mutex, MutexGuard};
use std::time::Duration;

use bytes::Bytes;
use zoneweave::{Game, Rng};
use zoneweave_client::transport::{LinkEvent, LinkId, Transport};
use zoneweave_cluster::ConnectionId;
use zoneweave_quic::{Impairment, MAX_SERVER_MESSAGE_BYTES, Pipe};
use zoneweave_wire::{DisconnectReason, MAX_DATAGRAM};

use self::sender::Sender;
use crate::agenda::{Event, Stimulus};
use crate::{ClientId, Cluster, MS, ProcessId, micros};

/// What QUIC adds to a datagram.
const OVERHEAD_BYTES: usize = 30;
/// The most in one QUIC packet.
const PACKET_BYTES: usize = 1200;
/// A client that is not polled has this many datagrams kept for it, as in a socket's buffer.
const SOCKET_BUFFER: usize = 128;

/// A direction.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Way {
    /// From the client.
    Up,
    /// To the client.
    Down,
}

/// Replaces one datagram by any number, each with a delay.
pub type Tamper = Box<dyn FnMut(Way, Bytes) -> Vec<(Duration, Bytes)>>;

/// What passes between a client and the simulation around one poll.
#[derive(Default)]
pub struct Socket {
    received: Vec<(LinkId, LinkEvent)>,
    pub sent: Vec<(LinkId, LinkEvent)>,
    pub dialed: LinkId,
    /// How many gateways the client knows of.
    pub gateways: usize,
    bytes: (u64, u64),
}

#[derive(Clone, Default)]
pub struct SharedSocket(Arc<Mutex<Socket>>);

impl SharedSocket {
    pub fn lock(&self) -> MutexGuard<'_, Socket> {
        self.0.lock().unwrap_or_else(|poisoned| poisoned.into_inner())
    }
}

fn size(event: &LinkEvent) -> u64 {
    match event {
        LinkEvent::Datagram(bytes) | LinkEvent::Message(bytes) => {
            (bytes.len() + OVERHEAD_BYTES) as u64
        }
        _ => 0,
    }
}

impl Transport for SharedSocket {
    fn dial(&mut self) -> LinkId {
        let socket = &mut *self.lock();
        socket.dialed += 1;
        socket.sent.push((socket.dialed, LinkEvent::Opened));
        socket.dialed
    }

    fn gateways(&self) -> usize {
        self.lock().gateways
    }

    fn receive(&mut self, events: &mut Vec<(LinkId, LinkEvent)>) {
        events.append(&mut self.lock().received);
    }

    fn send_datagram(&mut self, link: LinkId, bytes: Bytes) {
        self.lock().sent.push((link, LinkEvent::Datagram(bytes)));
    }

    fn send_message(&mut self, link: LinkId, bytes: Bytes) {
        self.lock().sent.push((link, LinkEvent::Message(bytes)));
    }

    fn close(&mut self, link: LinkId, reason: DisconnectReason) {
        self.lock().sent.push((link, LinkEvent::Closed(reason)));
    }

    fn flush(&mut self) {}

    fn is_finished(&self) -> bool {
        self.lock().sent.is_empty()
    }

    fn bytes(&self) -> (u64, u64) {
        self.lock().bytes
    }
}

pub struct Connection {
    pub client: ClientId,
    pub gateway: ProcessId,
    link: LinkId,
}

/// One direction of a client's network.
struct Lane {
    datagrams: Pipe<(ConnectionId, Bytes)>,
    reliable: VecDeque<(u64, ConnectionId, LinkEvent)>,
}

impl Lane {
    fn pop(&mut self, now_us: u64) -> Option<(ConnectionId, LinkEvent)> {
        let reliable = self.reliable.pop_front_if(|(due_us, ..)| *due_us <= now_us);
        let datagram =
            || self.datagrams.pop(now_us).map(|(id, bytes)| (id, LinkEvent::Datagram(bytes)));
        reliable.map(|(_, id, event)| (id, event)).or_else(datagram)
    }

    fn next_due_us(&self) -> Option<u64> {
        self.reliable
            .front()
            .map(|(due_us, ..)| *due_us)
            .into_iter()
            .chain(self.datagrams.next_due_us())
            .min()
    }
}

pub struct Link {
    pub socket: SharedSocket,
    pub tamper: Option<Tamper>,
    /// All that has reached the client, if a test asked for it.
    pub tape: Option<Vec<Bytes>>,
    pub cut_until_us: u64,
    /// The client does not read its reliable stream.
    pub unread: bool,
    /// The connections that packets still find their way on.
    pub routes: BTreeMap<LinkId, ConnectionId>,
    impairment: Impairment,
    sender: Sender,
    lanes: [Lane; 2],
    uplink_us: Option<u64>,
    rng: Rng,
}

/// On the way down, the [`Sender`] has already applied the rate.
fn of_lanes(impairment: Impairment) -> [Impairment; 2] {
    [impairment, Impairment { rate_bits_per_s: None, ..impairment }]
}

impl Link {
    pub fn new(link: &str, rng: &mut Rng) -> Link {
        let impairment: Impairment = link.parse().expect("a valid link");
        let lane = |impairment| Lane {
            datagrams: Pipe::new(impairment, rng.bits()),
            reliable: VecDeque::new(),
        };
        let (lanes, socket, routes) =
            (of_lanes(impairment).map(lane), Default::default(), BTreeMap::new());
        let rng = Rng::new(rng.bits());
        Link {
            socket,
            tamper: None,
            tape: None,
            cut_until_us: 0,
            unread: false,
            routes,
            impairment,
            sender: Sender::new(impairment),
            lanes,
            uplink_us: None,
            rng,
        }
    }

    pub fn set(&mut self, link: &str) {
        self.impairment = link.parse().expect("a valid link");
        self.sender.set_impairment(self.impairment);
        for (lane, impairment) in self.lanes.iter_mut().zip(of_lanes(self.impairment)) {
            lane.datagrams.set_impairment(impairment);
        }
    }

    /// Puts on the way down what has left the sender by this time.
    fn run_sender(&mut self, until_us: u64) {
        for (left_us, id, event) in self.sender.pop(until_us, self.cut_until_us) {
            match event {
                LinkEvent::Datagram(bytes) => self.push_datagram(left_us, Way::Down, id, bytes),
                event => self.push_reliable(left_us, Way::Down, id, event),
            }
        }
    }

    fn send(&mut self, now_us: u64, way: Way, id: ConnectionId, event: LinkEvent) {
        self.run_sender(now_us.saturating_sub(1));
        match (way, event) {
            (Way::Down, event) => self.sender.push(now_us, id, event),
            (Way::Up, LinkEvent::Datagram(bytes)) => self.push_datagram(now_us, way, id, bytes),
            (Way::Up, event) => self.push_reliable(now_us, way, id, event),
        }
    }

    fn push_datagram(&mut self, now_us: u64, way: Way, id: ConnectionId, bytes: Bytes) {
        self.lanes[way as usize].datagrams.push(now_us, bytes.len() + OVERHEAD_BYTES, (id, bytes));
    }

    /// A message is as late as the unluckiest of its packets.
    fn push_reliable(&mut self, now_us: u64, way: Way, id: ConnectionId, event: LinkEvent) {
        let (rtt_us, loss) = (micros(self.impairment.rtt), (self.impairment.loss * 1000.0) as u32);
        let losses = |_| (0..20).take_while(|_| self.rng.chance(loss, 1000)).count() as u64;
        let losses = (0..=size(&event) / PACKET_BYTES as u64).map(losses).fold(0, u64::max);
        let due_us = now_us.max(self.cut_until_us) + rtt_us / 2 + losses * (rtt_us + 50 * MS);
        self.lanes[way as usize].reliable.push_back((due_us, id, event));
    }
}

impl<G: Game> Cluster<G> {
    /// Puts on the network what a client has sent.
    pub(crate) fn send_up(&mut self, client: ClientId) {
        let sent = std::mem::take(&mut self.seats[client.0].link.socket.lock().sent);
        for (link, event) in sent {
            if matches!(event, LinkEvent::Opened) {
                self.connect(client, link);
            }
            let net = &mut self.seats[client.0].link;
            net.socket.lock().bytes.0 += size(&event);
            if let Some(&id) = net.routes.get(&link) {
                if matches!(event, LinkEvent::Closed(_)) {
                    net.routes.remove(&link);
                }
                self.transmit(client, Way::Up, id, event);
            }
        }
    }

    /// Clients are spread over the live gateways, and each tries them in turn.
    fn connect(&mut self, client: ClientId, link: LinkId) {
        let gateways = self.gateways();
        if let Some(turn) = (client.0 + link as usize - 1).checked_rem(gateways.len()) {
            self.dialed += 1;
            self.connections
                .insert(self.dialed, Connection { client, gateway: gateways[turn], link });
            self.seats[client.0].link.routes.insert(link, self.dialed);
        }
    }

    pub(crate) fn send_down(&mut self, id: ConnectionId, event: LinkEvent) {
        if let Some(connection) = self.connections.get(&id) {
            self.transmit(connection.client, Way::Down, id, event);
        }
    }

    /// Sends a client a message, unless too much is waiting for it, and says whether it did.
    pub(crate) fn send_message_down(&mut self, id: ConnectionId, bytes: Bytes) -> bool {
        assert!(bytes.len() <= MAX_SERVER_MESSAGE_BYTES, "a message of {} bytes", bytes.len());
        let has_room =
            |to: &Connection| self.seats[to.client.0].link.sender.has_room(id, bytes.len());
        let taken = self.connections.get(&id).is_none_or(has_room);
        if taken {
            self.send_down(id, LinkEvent::Message(bytes));
        }
        taken
    }

    fn transmit(&mut self, client: ClientId, way: Way, id: ConnectionId, event: LinkEvent) {
        if let Some(digest) = &mut self.digest {
            digest.add_client_traffic(&event);
        }
        let net = &mut self.seats[client.0].link;
        match (event, &mut net.tamper) {
            (LinkEvent::Datagram(bytes), Some(tamper)) => {
                for (delay, bytes) in tamper(way, bytes) {
                    self.agenda.after(micros(delay), Event::Release(client, way, id, bytes));
                }
            }
            (LinkEvent::Datagram(bytes), None) => self.enter_pipe(client, way, id, bytes),
            (LinkEvent::Message(bytes), _) if net.unread && way == Way::Down => {
                net.sender.hold(id, bytes.len());
            }
            (event, _) => {
                net.send(self.agenda.now_us, way, id, event);
                self.watch_uplink(client);
            }
        }
    }

    pub(crate) fn enter_pipe(
        &mut self,
        client: ClientId,
        way: Way,
        id: ConnectionId,
        bytes: Bytes,
    ) {
        assert!(bytes.len() <= MAX_DATAGRAM, "a datagram of {} bytes", bytes.len());
        let net = &mut self.seats[client.0].link;
        if self.agenda.now_us >= net.cut_until_us {
            net.send(self.agenda.now_us, way, id, LinkEvent::Datagram(bytes));
            self.watch_uplink(client);
        }
    }

    fn watch_uplink(&mut self, client: ClientId) {
        let net = &mut self.seats[client.0].link;
        let due_us = net.lanes[Way::Up as usize].next_due_us();
        if let Some(due_us) =
            due_us.filter(|due_us| net.uplink_us.is_none_or(|set_us| *due_us < set_us))
        {
            net.uplink_us = Some(due_us);
            self.agenda.at(due_us, Event::Uplink(client));
        }
    }

    /// Hands the gateways what has reached them from a client.
    pub(crate) fn uplink(&mut self, client: ClientId) {
        let now_us = self.agenda.now_us;
        while let Some((id, event)) = self.seats[client.0].link.lanes[Way::Up as usize].pop(now_us)
        {
            let Some(gateway) = self.connections.get(&id).map(|connection| connection.gateway)
            else {
                continue;
            };
            if matches!(event, LinkEvent::Closed(_)) {
                self.connections.remove(&id);
            }
            self.stimulate(gateway, Stimulus::Connection(id, event));
        }
        self.seats[client.0].link.uplink_us.take_if(|set_us| *set_us <= now_us);
        self.watch_uplink(client);
    }

    /// Puts in a client's socket what has reached it.
    pub(crate) fn downlink(&mut self, client: ClientId) {
        let net = &mut self.seats[client.0].link;
        net.run_sender(self.agenda.now_us);
        let socket = &mut *net.socket.lock();
        let mut arrived = 0;
        let backlog = socket.received.len();
        while let Some((id, event)) = net.lanes[Way::Down as usize].pop(self.agenda.now_us) {
            let Some(link) = self.connections.get(&id).map(|connection| connection.link) else {
                continue;
            };
            let overflows = matches!(event, LinkEvent::Datagram(_)) && backlog >= SOCKET_BUFFER;
            if net.routes.contains_key(&link) && !overflows {
                if matches!(event, LinkEvent::Closed(_)) {
                    net.routes.remove(&link);
                    self.connections.remove(&id);
                }
                arrived += size(&event);
                if let (Some(tape), LinkEvent::Datagram(bytes) | LinkEvent::Message(bytes)) =
                    (&mut net.tape, &event)
                {
                    tape.push(bytes.clone());
                }
                socket.received.push((link, event));
            }
        }
        socket.bytes.1 += arrived;
    }
}
