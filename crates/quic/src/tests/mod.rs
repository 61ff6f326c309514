//! Both ends over real loopback sockets, on a clock that the tests move.

mod arrivals;
mod bad_input;
mod bad_network;
mod certificates;
mod delivery;
mod impairment;
#[cfg(target_os = "linux")]
mod overflow;
mod web;
mod websocket;

use std::time::{Duration, Instant};

use bytes::Bytes;

use crate::*;

const STEP: Duration = Duration::from_millis(5);

struct Client {
    connection: Connection,
    events: Vec<ClientEvent>,
}

/// A server and its clients, with every event that they have reported.
struct Rig {
    now: Instant,
    server: Server,
    events: Vec<ServerEvent>,
    dialer: Dialer,
    clients: Vec<Client>,
}

impl Rig {
    fn new() -> Self {
        Self::with("127.0.0.1:0", Limits::default())
    }

    fn with(address: &str, limits: Limits) -> Self {
        let identity = Identity::self_signed().unwrap();
        Self {
            now: Instant::now(),
            server: Server::bind(address.parse().unwrap(), identity, limits).unwrap(),
            events: Vec::new(),
            dialer: Dialer::new(Trust::InsecureLoopback).unwrap(),
            clients: Vec::new(),
        }
    }

    fn impaired(link: &str) -> Self {
        let rig = Self::new();
        Self { dialer: rig.dialer.impaired(link.parse().unwrap(), 7), ..rig }
    }

    fn dial(&mut self) -> &mut Connection {
        let address = self.server.local_addr();
        let connection = Connection::dial(self.now, address, "localhost", &self.dialer).unwrap();
        self.clients.push(Client { connection, events: Vec::new() });
        self.client()
    }

    /// Adds a client whose stream is open, and forgets the server's events so far.
    fn connect(&mut self) -> ConnectionId {
        self.dial().send_message(Bytes::from_static(b"hello")).unwrap();
        self.until(|rig| matches!(rig.events.last(), Some(ServerEvent::Message(..))));
        let [.., ServerEvent::Connected(id), _] = self.events[..] else {
            panic!("a message came without a connection: {:?}", self.events)
        };
        self.events.clear();
        id
    }

    /// The newest client.
    fn client(&mut self) -> &mut Connection {
        &mut self.clients.last_mut().unwrap().connection
    }

    fn client_events(&self) -> &[ClientEvent] {
        &self.clients.last().unwrap().events
    }

    fn step_server(&mut self) {
        self.now += STEP;
        while !self.server.receive(self.now) {
            self.events.extend(std::iter::from_fn(|| self.server.poll_event()));
        }
        while self.server.accept(self.now) {}
        self.events.extend(std::iter::from_fn(|| self.server.poll_event()));
        self.server.flush(self.now);
    }

    fn step(&mut self) {
        self.step_server();
        for Client { connection, events } in &mut self.clients {
            connection.receive(self.now);
            events.extend(std::iter::from_fn(|| connection.poll_event()));
            connection.flush(self.now);
        }
    }

    fn run(&mut self, time: Duration) {
        let end = self.now + time;
        self.until(|rig| rig.now >= end);
    }

    /// Steps until `done`, for a minute at most on the rig's clock.
    #[track_caller]
    fn until(&mut self, done: impl Fn(&Self) -> bool) {
        let start = self.now;
        while !done(self) {
            assert!(self.now - start < Duration::from_secs(60), "{:?}", self.server.counters());
            self.step();
        }
    }

    #[track_caller]
    fn client_close_reason(&mut self) -> CloseReason {
        self.until(|rig| matches!(rig.client_events().last(), Some(ClientEvent::Closed(_))));
        let Some(ClientEvent::Closed(reason)) = self.client_events().last() else { unreachable!() };
        reason.clone()
    }

    /// Checks that the newest client and `id` can each reach the other.
    #[track_caller]
    fn assert_talks(&mut self, id: ConnectionId) {
        let text = Bytes::from(format!("{:?}", self.now));
        self.client().send_message(text.clone()).unwrap();
        self.server.send_message(id, text.clone()).unwrap();
        self.until(|rig| {
            rig.events.contains(&ServerEvent::Message(id, text.clone()))
                && rig.client_events().contains(&ClientEvent::Message(text.clone()))
        });
    }
}

fn pattern(size_bytes: usize) -> Bytes {
    (0..size_bytes).map(|index| (index % 251) as u8).collect()
}
