//! Virtual time, and the events that are yet to happen. Time moves only when an event is taken, and
//! events of the same time happen in the order in which they were scheduled.

use std::collections::BTreeMap;
use std::time::Duration;

use bytes::Bytes;
use zoneweave::ZoneId;
use zoneweave::internal::Epoch;
use zoneweave_cluster::{
    AdminRequestId, CallId, ConnectionId, GatewayStoreCall, GuardToken, NodeStoreCall,
    ZoneStoreCall,
};
use zoneweave_connection::TransportEvent;
use zoneweave_proto::{AdminRequest, Claim, Down, Offer, Outcome, Peer, Up};
use zoneweave_store::{Answer, Era, Request, Stamp};

use crate::{BackendCall, ClientId, ProcessId, micros};

/// A direction on a client's link.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Way {
    /// From the client.
    Up,
    /// To the client.
    Down,
}

/// The machine that made a store request, and its own name for the request.
#[derive(Clone, Copy, Debug)]
pub enum Requester {
    Node(NodeStoreCall),
    Zone(ZoneId, Epoch, ZoneStoreCall),
    Gateway(GatewayStoreCall),
}

/// Says where the answer to a store request goes.
#[derive(Clone, Copy, Debug)]
pub struct StoreCall {
    pub process: ProcessId,
    pub requester: Requester,
    /// How often the process had started over when it asked.
    pub incarnation: u32,
    /// `None` if the process had not joined the world.
    pub guard_token: Option<GuardToken>,
}

/// Something for a node or a gateway to handle.
#[derive(Clone, Debug)]
pub enum ProcessEvent {
    Timer,
    Drain,
    ZoneTimer(ZoneId, Epoch),
    /// The process has started over, so its machines have outputs waiting.
    StartedOver,
    /// A message from another process, which the history checker has yet to see.
    Stamped(Era, Stamp, Box<ProcessEvent>),
    /// The store's answer, which the history checker has yet to see.
    UncheckedAnswer(StoreCall, Answer),
    StoreAnswer(Requester, Answer),
    /// An outside service's answer, in its saved form. `None` is a failed attempt.
    ServiceAnswer(ZoneId, Epoch, CallId, Option<Vec<u8>>),
    /// From this gateway.
    Up(ProcessId, Up),
    Down(Down),
    Peer(Peer),
    Claim(Claim),
    Offer(Offer),
    /// From a gateway.
    Want(ZoneId),
    /// A reachability probe, for the node that has this id in the node list.
    Probe {
        from: ProcessId,
        node: u64,
    },
    ProbeAnswer(u64),
    AdminRequest(AdminRequestId, AdminRequest),
    Connection(ConnectionId, TransportEvent),
}

/// Something that happens at one instant of a simulation.
#[derive(Debug)]
pub enum SimEvent {
    Process(ProcessId, ProcessEvent),
    /// A request reaches the store. It has no call if its process has given up on it.
    Store(Option<StoreCall>, Request),
    /// A process's pause ends, unless it has been extended.
    Unpause(ProcessId),
    /// The console tries an admin request again.
    AdminRetry(BackendCall),
    /// The console gets a node's answer. `None` is a timeout.
    AdminOutcome(AdminRequestId, Option<Outcome>),
    /// A client is polled.
    Frame(ClientId),
    /// Something that a client sent may have reached its gateway.
    Uplink(ClientId),
    /// A datagram that a test delayed enters the link.
    DelayedDatagram(ClientId, Way, ConnectionId, Bytes),
}

#[derive(Default)]
pub struct EventQueue {
    now_us: u64,
    /// By time, and then by order of scheduling.
    events: BTreeMap<(u64, u64), Box<SimEvent>>,
    scheduled: u64,
}

impl EventQueue {
    pub fn now_us(&self) -> u64 {
        self.now_us
    }

    /// The time that is this far in the future.
    pub fn deadline_us(&self, duration: Duration) -> u64 {
        self.now_us + micros(duration)
    }

    /// Schedules an event. A time in the past means now.
    pub fn at(&mut self, time_us: u64, event: SimEvent) {
        self.scheduled += 1;
        self.events.insert((time_us.max(self.now_us), self.scheduled), Box::new(event));
    }

    pub fn after(&mut self, delay_us: u64, event: SimEvent) {
        self.at(self.now_us + delay_us, event);
    }

    /// Takes the next event and moves time to it. If none is due by `limit_us`, time moves to that.
    pub fn pop_until(&mut self, limit_us: u64) -> Option<SimEvent> {
        if self.events.first_key_value().is_some_and(|((time_us, _), _)| *time_us <= limit_us) {
            return self.pop();
        }
        self.now_us = limit_us;
        None
    }

    /// Takes the next event, however late, and moves time to it.
    pub fn pop(&mut self) -> Option<SimEvent> {
        let ((time_us, _), event) = self.events.pop_first()?;
        self.now_us = time_us;
        Some(*event)
    }

    /// Removes the store requests and successful answers that are in flight. Returns the calls that
    /// were waiting for them.
    pub fn cancel_store_calls(&mut self) -> Vec<StoreCall> {
        let in_flight = |event: &SimEvent| {
            matches!(
                event,
                SimEvent::Store(..) | SimEvent::Process(_, ProcessEvent::UncheckedAnswer(_, Ok(_)))
            )
        };
        let waiting = |(_, event): (_, Box<SimEvent>)| match *event {
            SimEvent::Store(call, _) => call,
            SimEvent::Process(_, ProcessEvent::UncheckedAnswer(call, _)) => Some(call),
            _ => None,
        };
        self.events.extract_if(.., |_, event| in_flight(event)).filter_map(waiting).collect()
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn events_come_by_time_and_then_in_the_order_of_scheduling() {
        let mut queue = EventQueue::default();
        for (client, time_us) in [20, 10, 20, 10, 31].into_iter().enumerate() {
            queue.at(time_us, SimEvent::Frame(ClientId(client)));
        }
        let mut frames = Vec::new();
        while let Some(SimEvent::Frame(ClientId(client))) = queue.pop_until(30) {
            frames.push((queue.now_us(), client));
        }
        assert_eq!(frames, [(10, 1), (10, 3), (20, 0), (20, 2)]);
        assert_eq!(queue.now_us(), 30);
    }
}
