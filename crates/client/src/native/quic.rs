//! QUIC, on a non-blocking UDP socket for each connection.

use std::collections::BTreeMap;
use std::sync::Arc;
use std::time::Instant;

use bytes::Bytes;
use zoneweave_connection::{ConnectionHandle, Transport, TransportEvent};
use zoneweave_quic::{Connection, IDLE_TIMEOUT};
use zoneweave_wire::DisconnectReason;

use super::{Route, event};
use crate::gateways::Protocol;

pub struct Quic {
    route: Arc<Route>,
    /// Each connection, with whether its opening has been reported.
    connections: BTreeMap<ConnectionHandle, (Connection, bool)>,
    /// Dials that failed at once, until they are reported as closed.
    failed: Vec<ConnectionHandle>,
    dialed: ConnectionHandle,
    /// The bytes sent and received on connections that have finished.
    past_bytes: (u64, u64),
}

impl Quic {
    pub fn new(route: Arc<Route>) -> Quic {
        Quic {
            route,
            connections: BTreeMap::new(),
            failed: Vec::new(),
            dialed: 0,
            past_bytes: (0, 0),
        }
    }
}

impl Transport for Quic {
    fn dial(&mut self) -> ConnectionHandle {
        let connection = self.route.dial(Protocol::Quic, Connection::dial);
        self.dialed += 1;
        match connection {
            Some(connection) => drop(self.connections.insert(self.dialed, (connection, false))),
            None => self.failed.push(self.dialed),
        }
        self.dialed
    }

    fn gateways(&self) -> usize {
        self.route.gateways().count()
    }

    fn is_answered(&self, handle: ConnectionHandle) -> bool {
        self.connections
            .get(&handle)
            .is_some_and(|(connection, _)| connection.counters().bytes_down > 0)
    }

    fn receive(&mut self, events: &mut Vec<(ConnectionHandle, TransportEvent)>) {
        let now = Instant::now();
        self.route.gateways().poll(now);
        let conditions = self.route.conditions();
        self.route.dialer.set_impairment(conditions.impairment);
        self.route.dialer.set_outage(now..if conditions.cut { now + IDLE_TIMEOUT } else { now });
        events.extend(
            self.failed
                .drain(..)
                .map(|id| (id, TransportEvent::Closed(DisconnectReason::Unreachable))),
        );
        for (&id, (connection, opened)) in &mut self.connections {
            connection.receive(now);
            if connection.is_connected() && !std::mem::replace(opened, true) {
                events.push((id, TransportEvent::Opened));
            }
            events.extend(
                std::iter::from_fn(|| connection.poll_event()).map(|next| (id, event(next))),
            );
        }
        for (_, (connection, _)) in
            self.connections.extract_if(.., |_, (connection, _)| connection.is_finished())
        {
            let counters = connection.counters();
            self.past_bytes.0 += counters.bytes_up;
            self.past_bytes.1 += counters.bytes_down;
        }
    }

    fn send_datagram(&mut self, handle: ConnectionHandle, bytes: Bytes) {
        if let Some((connection, _)) = self.connections.get_mut(&handle) {
            connection.send_datagram(bytes);
        }
    }

    fn send_message(&mut self, handle: ConnectionHandle, bytes: Bytes) {
        // The windows of commands and queries keep the send buffer far below its limit, so only a
        // broken connection fails here.
        if self
            .connections
            .get_mut(&handle)
            .is_some_and(|(connection, _)| connection.send_message(bytes).is_err())
        {
            self.close(handle, DisconnectReason::Unreachable);
        }
    }

    fn close(&mut self, handle: ConnectionHandle, reason: DisconnectReason) {
        if let Some((connection, _)) = self.connections.get_mut(&handle) {
            connection.close(reason.code());
        }
    }

    fn flush(&mut self) {
        let now = Instant::now();
        self.connections.values_mut().for_each(|(connection, _)| connection.flush(now));
    }

    fn is_finished(&self) -> bool {
        self.connections.is_empty()
    }

    fn bytes(&self) -> (u64, u64) {
        let counters = self.connections.values().map(|(connection, _)| connection.counters());
        counters.fold(self.past_bytes, |(up, down), c| (up + c.bytes_up, down + c.bytes_down))
    }
}
