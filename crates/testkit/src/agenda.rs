//! Virtual time: what is to happen, and when.

use std::collections::BTreeMap;

use bytes::Bytes;
use zoneweave::{Epoch, ZoneId};
use zoneweave_client::transport::LinkEvent;
use zoneweave_cluster::{
    AdminRequestId, CallId, ConnectionId, GatewayStoreCall, GuardToken, NodeStoreCall,
    ZoneStoreCall,
};
use zoneweave_proto::{AdminRequest, Claim, Down, Outcome, Peer, Up};
use zoneweave_store::{Answer, Era, Request, Stamp};

use crate::{BackendCall, ClientId, ProcessId, Way};

/// Who asked the store.
#[derive(Clone, Copy, Debug)]
pub enum Asker {
    Node(NodeStoreCall),
    Zone(ZoneId, Epoch, ZoneStoreCall),
    Gateway(GatewayStoreCall),
}

/// One request to the store.
#[derive(Clone, Copy, Debug)]
pub struct StoreCall {
    pub asker: Asker,
    /// Which run of its process asked.
    pub run: u32,
    /// None for a process that had not joined.
    pub guard_token: Option<GuardToken>,
}

/// Something for a node or a gateway to handle.
#[derive(Clone, Debug)]
pub enum Stimulus {
    Timer,
    Drain,
    ZoneTimer(ZoneId, Epoch),
    /// Has the machines' outputs carried out, after their process has started over.
    StartedOver,
    /// A message from another process, before the witness has seen it.
    Stamped((Era, Stamp), Box<Stimulus>),
    /// The store's answer, before the witness has seen it.
    Stored(StoreCall, Answer),
    Answer(Asker, Answer),
    /// An outside service's answer, in its saved form.
    Served(ZoneId, Epoch, CallId, Option<Vec<u8>>),
    Up(ProcessId, Up),
    Down(Down),
    Peer(Peer),
    Claim(Claim),
    Offer(ZoneId),
    /// From a process, for the node with this id.
    Probe(ProcessId, u64),
    ProbeAnswer(u64),
    AdminRequest(AdminRequestId, AdminRequest),
    Connection(ConnectionId, LinkEvent),
}

#[derive(Debug)]
pub enum Event {
    Process(ProcessId, Stimulus),
    /// A request reaches the store. With no asker, it has been given up on.
    Store(Option<(ProcessId, StoreCall)>, Request),
    /// A paused process may be due to go on.
    Wake(ProcessId),
    /// The console tries again.
    AdminRouter(BackendCall),
    /// The console has a node's answer, or has waited long enough for it.
    Outcome(AdminRequestId, Option<Outcome>),
    Frame(ClientId),
    /// Something that a client sent may have reached its gateway.
    Uplink(ClientId),
    /// A datagram that a test held back goes on its way.
    Release(ClientId, Way, ConnectionId, Bytes),
}

#[derive(Default)]
pub struct Agenda {
    pub now_us: u64,
    events: BTreeMap<(u64, u64), Box<Event>>,
    added: u64,
}

impl Agenda {
    /// Events of one time happen in the order in which they were added.
    pub fn at(&mut self, time_us: u64, event: Event) {
        self.added += 1;
        self.events.insert((time_us.max(self.now_us), self.added), Box::new(event));
    }

    pub fn after(&mut self, delay_us: u64, event: Event) {
        self.at(self.now_us + delay_us, event);
    }

    /// Takes out the requests to the store and its answers that are on their way, and gives who waits
    /// for them.
    pub fn drop_store_calls(&mut self) -> Vec<(ProcessId, StoreCall)> {
        let is_call = |event: &Event| {
            matches!(event, Event::Store(..) | Event::Process(_, Stimulus::Stored(_, Ok(_))))
        };
        let waiting = |(_, event): (_, Box<Event>)| match *event {
            Event::Store(asker, _) => asker,
            Event::Process(process, Stimulus::Stored(call, _)) => Some((process, call)),
            _ => None,
        };
        self.events.extract_if(.., |_, event| is_call(event)).filter_map(waiting).collect()
    }

    /// Moves on to the next event, if it is no later than `limit_us`.
    pub fn next(&mut self, limit_us: u64) -> Option<Event> {
        let entry = self.events.first_entry().filter(|entry| entry.key().0 <= limit_us)?;
        self.now_us = entry.key().0;
        Some(*entry.remove())
    }
}
