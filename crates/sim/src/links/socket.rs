//! The transport that a simulated client is given: two buffers, which the simulation fills before each
//! frame and empties after it.

use std::sync::{Arc, Mutex, MutexGuard};

use bytes::Bytes;
use zoneweave_connection::{ConnectionHandle, Transport, TransportEvent};
use zoneweave_wire::DisconnectReason;

use super::wire_bytes;

/// A client that is not polled has this many datagrams kept for it, as in a socket's buffer.
const BUFFER_DATAGRAMS: usize = 128;

#[derive(Default)]
struct Buffers {
    received: Vec<(ConnectionHandle, TransportEvent)>,
    sent: Vec<(ConnectionHandle, TransportEvent)>,
    last_dialed: ConnectionHandle,
    bytes_up: u64,
    bytes_down: u64,
}

/// The client and the simulation each hold a clone.
#[derive(Clone)]
pub struct Socket {
    buffers: Arc<Mutex<Buffers>>,
    /// How many gateways the client knows of.
    gateways: usize,
}

impl Socket {
    pub fn new(gateways: usize) -> Socket {
        Socket { buffers: Arc::default(), gateways }
    }

    fn lock(&self) -> MutexGuard<'_, Buffers> {
        self.buffers.lock().unwrap_or_else(|poisoned| poisoned.into_inner())
    }

    pub fn push_sent(&self, link: ConnectionHandle, event: TransportEvent) {
        self.lock().sent.push((link, event));
    }

    pub fn take_sent(&self) -> Vec<(ConnectionHandle, TransportEvent)> {
        let buffers = &mut *self.lock();
        buffers.bytes_up += buffers.sent.iter().map(|(_, event)| wire_bytes(event)).sum::<u64>();
        std::mem::take(&mut buffers.sent)
    }

    pub fn push_received(&self, link: ConnectionHandle, event: TransportEvent) {
        let buffers = &mut *self.lock();
        buffers.bytes_down += wire_bytes(&event);
        buffers.received.push((link, event));
    }

    /// Whether further datagrams are to be dropped.
    pub fn is_full(&self) -> bool {
        self.lock().received.len() >= BUFFER_DATAGRAMS
    }
}

impl Transport for Socket {
    fn dial(&mut self) -> ConnectionHandle {
        let buffers = &mut *self.lock();
        buffers.last_dialed += 1;
        buffers.sent.push((buffers.last_dialed, TransportEvent::Opened));
        buffers.last_dialed
    }

    fn gateways(&self) -> usize {
        self.gateways
    }

    fn receive(&mut self, events: &mut Vec<(ConnectionHandle, TransportEvent)>) {
        events.append(&mut self.lock().received);
    }

    fn send_datagram(&mut self, link: ConnectionHandle, bytes: Bytes) {
        self.push_sent(link, TransportEvent::Datagram(bytes));
    }

    fn send_message(&mut self, link: ConnectionHandle, bytes: Bytes) {
        self.push_sent(link, TransportEvent::Message(bytes));
    }

    fn close(&mut self, link: ConnectionHandle, reason: DisconnectReason) {
        self.push_sent(link, TransportEvent::Closed(reason));
    }

    fn flush(&mut self) {}

    fn is_finished(&self) -> bool {
        self.lock().sent.is_empty()
    }

    fn bytes(&self) -> (u64, u64) {
        let buffers = self.lock();
        (buffers.bytes_up, buffers.bytes_down)
    }
}
