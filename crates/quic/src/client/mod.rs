//! One connection to a server, on a socket of its own.
//!
//! It reports `Closed` last and once, whichever end closes it. A poll with nothing to do costs one
//! system call.

mod dialer;
mod path;
mod repeat;
mod trust;
mod websocket;

pub use dialer::{DialError, Dialer};
pub use trust::Trust;
pub use websocket::WebSocketConnection;

use std::{collections::VecDeque, net::SocketAddr, time::Instant};

use bytes::Bytes;
use quinn_proto::{DatagramEvent, Endpoint};

use crate::{
    IDLE_TIMEOUT,
    framed::{Backlog, CloseReason, FramedConnection},
};
use path::Path;
use repeat::Repeater;

/// With this many datagrams waiting for `poll_event`, the oldest is dropped.
const MAX_UNREAD_DATAGRAMS: usize = 512;

/// What happened on a connection.
#[derive(Clone, Debug, PartialEq, Eq)]
pub enum ClientEvent {
    /// A datagram arrived.
    Datagram(Bytes),
    /// The next message arrived.
    Message(Bytes),
    /// The connection ended, or never began.
    Closed(CloseReason),
}

/// Totals since [`Connection::dial`].
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
pub struct ClientCounters {
    /// UDP or TCP payload bytes sent, before any impairment.
    pub bytes_up: u64,
    /// UDP or TCP payload bytes received, after any impairment.
    pub bytes_down: u64,
}

/// A QUIC client.
///
/// Every frame, call [`receive`](Self::receive), then [`poll_event`](Self::poll_event) until it is
/// empty, then send, then [`flush`](Self::flush). Dropping it tells the server nothing.
pub struct Connection {
    path: Path,
    server: SocketAddr,
    endpoint: Endpoint,
    pub(crate) framed: FramedConnection,
    /// Present until the server confirms the handshake.
    repeater: Option<Repeater>,
    packet: Vec<u8>,
    datagrams: VecDeque<Bytes>,
    last_polled: Instant,
    /// Something has happened since the last flush that may need a packet.
    dirty: bool,
    reported_closed: bool,
    counters: ClientCounters,
}

impl Connection {
    /// Starts a handshake with `server`, whose certificate must be for `server_name`.
    pub fn dial(
        now: Instant,
        server: SocketAddr,
        server_name: &str,
        dialer: &Dialer,
    ) -> Result<Self, DialError> {
        dialer.permit(server)?;
        let mut endpoint = Endpoint::new(dialer.endpoint.clone(), None, false, None);
        let (handle, quic) = endpoint
            .connect(now, dialer.config.clone(), server, server_name)
            .map_err(|error| DialError::Target(error.to_string()))?;
        Ok(Self {
            path: Path::open(now, server, dialer.network.clone()).map_err(DialError::Socket)?,
            server,
            endpoint,
            framed: FramedConnection::new(now, handle, quic, |_| None),
            repeater: Some(Repeater::default()),
            packet: Vec::new(),
            datagrams: VecDeque::new(),
            last_polled: now,
            dirty: true,
            reported_closed: false,
            counters: ClientCounters::default(),
        })
    }

    /// Reads what has arrived and runs the timers that are due.
    pub fn receive(&mut self, now: Instant) {
        // After this long with no poll, the server has timed the connection out. Close it now,
        // before old packets in the socket make it look alive.
        if now.saturating_duration_since(self.last_polled) >= IDLE_TIMEOUT {
            self.dirty = true;
            self.framed.close(CloseReason::TimedOut);
        }
        self.last_polled = now;
        self.path.receive(now, |packet| {
            self.counters.bytes_down += packet.len() as u64;
            self.packet.clear();
            match self.endpoint.handle(now, self.server, None, None, packet, &mut self.packet) {
                Some(DatagramEvent::ConnectionEvent(_, packet)) => {
                    self.framed.handle_packet(now, packet)
                }
                _ => return,
            }
            self.dirty = true;
            self.framed.pump(&mut self.endpoint);
            while let Some(datagram) = self.framed.recv_datagram() {
                self.datagrams.extend(datagram.ok());
                if self.datagrams.len() > MAX_UNREAD_DATAGRAMS {
                    self.datagrams.pop_front();
                }
            }
        });
        if self.framed.next_timeout().is_some_and(|due| due <= now) {
            self.dirty = true;
            self.framed.handle_timeout(now);
            self.framed.pump(&mut self.endpoint);
        }
    }

    /// The next event. Messages that are not polled back up to the server, where they count as its
    /// backlog.
    pub fn poll_event(&mut self) -> Option<ClientEvent> {
        if self.reported_closed {
            return None;
        }
        // Reading, even part of a message, frees flow-control credit that the server must hear of.
        self.dirty |= self.framed.is_readable();
        if let Some(message) = self.framed.recv_message() {
            return Some(ClientEvent::Message(message));
        }
        if let Some(payload) = self.datagrams.pop_front() {
            return Some(ClientEvent::Datagram(payload));
        }
        let reason = self.framed.ended()?.clone();
        self.reported_closed = true;
        Some(ClientEvent::Closed(reason))
    }

    /// Queues a datagram. Before the handshake has completed it is dropped.
    pub fn send_datagram(&mut self, payload: Bytes) {
        self.dirty = true;
        _ = self.framed.send_datagram(payload);
    }

    /// Queues a message, even before the handshake has completed. One over
    /// [`MAX_CLIENT_MESSAGE_BYTES`](crate::MAX_CLIENT_MESSAGE_BYTES) closes the connection.
    pub fn send_message(&mut self, message: Bytes) -> Result<(), Backlog> {
        self.dirty = true;
        self.framed.send_message(message)
    }

    /// Closes the connection. One `flush` tells the server; to survive loss or an impairment's
    /// delay, go on polling until [`is_finished`](Self::is_finished).
    pub fn close(&mut self, code: u32) {
        self.dirty = true;
        self.framed.close(CloseReason::Local(code));
    }

    /// Sends all that can be sent.
    pub fn flush(&mut self, now: Instant) {
        if std::mem::take(&mut self.dirty) {
            while self.framed.poll_transmit(now, &mut self.packet).is_some() {
                self.counters.bytes_up += self.packet.len() as u64;
                self.path.send(now, &self.packet);
                if let Some(repeater) = &mut self.repeater {
                    repeater.handle_sent(now, &self.packet, &self.framed.quic().stats());
                }
            }
            self.framed.pump(&mut self.endpoint);
            self.repeater.take_if(|_| {
                self.framed.ended().is_some()
                    || self.framed.quic().stats().frame_rx.handshake_done > 0
            });
        }
        if let Some(packet) = self.repeater.as_mut().and_then(|repeater| repeater.poll(now)) {
            self.counters.bytes_up += packet.len() as u64;
            self.path.send(now, packet);
        }
        self.path.release(now);
    }

    /// Moves to a new source port without telling QUIC, as a NAT does. The server follows once
    /// this end has sent something.
    #[cfg(test)]
    pub(crate) fn rebind(&mut self) -> std::io::Result<()> {
        self.path.rebind()
    }

    /// Whether the handshake has completed and the connection has not ended.
    pub fn is_connected(&self) -> bool {
        self.framed.is_established() && self.framed.ended().is_none()
    }

    /// Whether the connection has ended and has nothing left to send.
    pub fn is_finished(&self) -> bool {
        self.framed.quic().is_drained() && !self.path.is_holding_packets()
    }

    /// The address of this end's socket.
    #[cfg(test)]
    pub(crate) fn local_addr(&self) -> std::io::Result<SocketAddr> {
        self.path.local_addr()
    }

    /// What has been carried.
    pub fn counters(&self) -> ClientCounters {
        self.counters
    }
}
