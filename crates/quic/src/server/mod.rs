//! Every connection of one UDP socket, and of the TCP port beside it, driven by one caller.
//!
//! A connection reports `Connected` first and `Closed` last, once each, whichever end closes it. A
//! failed handshake reports nothing, and is only counted.

mod admission;
mod attempts;
mod buffers;
mod counters;
mod events;
mod handshake_cache;
mod identity;
mod peers;
mod socket;
mod stun;
mod web;
mod websockets;

pub use admission::Limits;
pub use buffers::{Buffers, WANTED_BUFFER_BYTES};
pub use counters::ServerCounters;
pub use events::{BindError, ServerEvent};
pub use identity::{Identity, IdentityError};
pub use peers::ConnectionId;
pub use websockets::WebSocketOptions;

use std::{
    collections::VecDeque,
    io,
    net::{SocketAddr, UdpSocket},
    sync::Arc,
    time::Instant,
};

use bytes::{Bytes, BytesMut};
use quinn_proto::{DatagramEvent, Endpoint, Incoming, ServerConfig, Side};

use crate::framed::{Backlog, CloseReason, FramedConnection, tuning};
use admission::{Admission, AdmissionControl, Origin};
use attempts::{Attempt, Attempts};
use handshake_cache::Fingerprint;
use peers::{Peers, Phase};
use socket::{Inbox, Outbox, Route};
use websockets::{Shared, WebSockets, is_websocket};

/// One `receive` reads this many batches at most, so that a flood cannot hold up sending.
const BATCHES_PER_RECEIVE: usize = 16;
/// With this many events waiting, reading pauses and the socket's own buffer takes the overflow.
const MAX_EVENTS: usize = 16_384;
/// One `accept` reads at most this many first packets, which takes about as long as one handshake.
const FIRST_PACKETS_PER_ACCEPT: usize = 16;
/// How much quinn buffers for an attempt that waits: enough for a ClientHello of several packets.
const ATTEMPT_BUFFER_BYTES: u64 = 6 << 10;

/// A QUIC server.
///
/// Whenever the socket is readable or [`next_timeout`](Self::next_timeout) has passed, call
/// [`receive`](Self::receive), then [`poll_event`](Self::poll_event) until it is empty, then
/// [`flush`](Self::flush). Sends and closes also wait for a `flush`. New clients wait for
/// [`accept`](Self::accept), which is the expensive call.
pub struct Server {
    socket: UdpSocket,
    address: SocketAddr,
    buffers: Buffers,
    inbox: Inbox,
    outbox: Outbox,
    config: ServerConfig,
    endpoint: Endpoint,
    admission: AdmissionControl,
    attempts: Attempts,
    peers: Peers,
    websocket_tls: Arc<rustls::ServerConfig>,
    websockets: Option<WebSockets>,
    events: VecDeque<ServerEvent>,
    counters: ServerCounters,
}

impl Server {
    /// Listens on `address`. `[::]` takes IPv4 as well as IPv6.
    pub fn bind(
        address: SocketAddr,
        identity: Identity,
        limits: Limits,
    ) -> Result<Self, BindError> {
        let error = |cause| BindError { address, cause };
        let (socket, buffers) = socket::bind(address).map_err(error)?;
        let mut config = ServerConfig::with_crypto(identity.tls);
        config
            .transport_config(tuning::transport(Side::Server))
            .incoming_buffer_size(ATTEMPT_BUFFER_BYTES);
        Ok(Self {
            address: socket.local_addr().map_err(error)?,
            socket,
            buffers,
            inbox: Inbox::new(),
            outbox: Outbox::new(),
            endpoint: Endpoint::new(Arc::default(), Some(Arc::new(config.clone())), false, None),
            config,
            admission: AdmissionControl::new(limits),
            attempts: Attempts::default(),
            peers: Peers::default(),
            websocket_tls: identity.websocket_tls,
            websockets: None,
            events: VecDeque::new(),
            counters: ServerCounters::default(),
        })
    }

    /// Takes WebSockets too, on the TCP port of the same number. Nothing signals their traffic, so
    /// call `receive` often while there are any, and now and then to take new ones.
    pub fn listen_for_websockets(&mut self, options: WebSocketOptions) -> io::Result<()> {
        self.websockets = Some(WebSockets::bind(self.address, self.admission.limits(), options)?);
        Ok(())
    }

    /// How many of the connections are WebSockets, or `None` if it takes none.
    pub fn websockets(&self) -> Option<usize> {
        self.websockets.as_ref().map(WebSockets::sockets)
    }

    /// The address listened on, with the port that the system chose for port 0.
    pub fn local_addr(&self) -> SocketAddr {
        self.address
    }

    /// The sizes of the socket's buffers, which may be less than was asked for.
    pub fn buffers(&self) -> Buffers {
        self.buffers
    }

    /// Brings [`ServerCounters::packets_overflowed`] up to date, at the cost of a system call.
    pub fn count_kernel_drops(&mut self) {
        if let Some(drops) = buffers::kernel_drops(&self.socket) {
            let total = &mut self.counters.packets_overflowed;
            *total += u64::from(drops.wrapping_sub(*total as u32));
        }
    }

    /// A second, non-blocking handle to the socket, to await readability on. Do not read from it.
    pub fn try_clone_socket(&self) -> io::Result<UdpSocket> {
        self.socket.try_clone()
    }

    /// Presents another certificate from now on. Existing connections are untouched.
    pub fn set_identity(&mut self, identity: Identity) {
        (self.config.crypto, self.websocket_tls) = (identity.tls, identity.websocket_tls);
        self.endpoint.set_server_config(Some(Arc::new(self.config.clone())));
    }

    /// Reads up to 1,024 packets and runs the timers that are due. Returns whether the socket was
    /// emptied; if not, come back without waiting for it.
    pub fn receive(&mut self, now: Instant) -> bool {
        let (mut drained, others) = (self.read_socket(now), self.quic_connections());
        if let Some((tcp, shared)) = &mut self.tcp() {
            drained &= tcp.receive(now, others, shared);
        }
        while let Some(slot) = self.peers.pop_due(now) {
            let Some(peer) = self.peers.touch(slot) else { continue };
            peer.framed.handle_timeout(now);
            if matches!(peer.phase, Phase::Handshaking { deadline, .. } if deadline <= now) {
                peer.framed.close(CloseReason::TimedOut);
            }
            self.report(slot);
        }
        drained
    }

    /// Does at most about one handshake's work for each protocol, and returns whether there was any.
    pub fn accept(&mut self, now: Instant) -> bool {
        let upgraded = self.tcp().is_some_and(|(tcp, mut shared)| tcp.upgrade(now, &mut shared));
        if let Some((route, packet)) = self.attempts.pop_later() {
            self.handle_packet(now, route, packet);
            return true;
        }
        let had_attempts = upgraded || self.has_attempts();
        for _ in 0..FIRST_PACKETS_PER_ACCEPT {
            let Some((route, packet)) = self.attempts.pop_first() else { break };
            self.handle_packet(now, route, packet);
        }
        if let Some(attempt) = self.attempts.pop_allowed() {
            self.start_handshake(now, attempt);
        }
        had_attempts
    }

    /// Whether [`accept`](Self::accept) has anything to do.
    pub fn has_attempts(&self) -> bool {
        !self.attempts.is_empty() || self.websockets.as_ref().is_some_and(WebSockets::has_upgrades)
    }

    /// The next event.
    pub fn poll_event(&mut self) -> Option<ServerEvent> {
        self.events.pop_front()
    }

    /// Queues a datagram. If five full ones are already waiting, the oldest is dropped.
    pub fn send_datagram(&mut self, id: ConnectionId, payload: Bytes) {
        if let Some((tcp, shared)) = self.tcp().as_mut().filter(|_| is_websocket(id)) {
            return tcp.send_datagram(id, &payload, shared);
        }
        match self.peers.touch_open(id).map(|peer| peer.framed.send_datagram(payload)) {
            Some(Ok(())) => {}
            Some(Err(dropped)) => self.counters.count(dropped),
            None => self.counters.sends_after_close += 1,
        }
    }

    /// Queues a message. None leaves before the client's first message has opened the stream.
    /// One over [`MAX_SERVER_MESSAGE_BYTES`](crate::MAX_SERVER_MESSAGE_BYTES) closes the connection.
    pub fn send_message(&mut self, id: ConnectionId, message: Bytes) -> Result<(), Backlog> {
        if let Some((tcp, shared)) = self.tcp().as_mut().filter(|_| is_websocket(id)) {
            return tcp.send_message(id, message, shared);
        }
        let Some(peer) = self.peers.touch_open(id) else {
            self.counters.sends_after_close += 1;
            return Ok(());
        };
        let queued = peer.framed.send_message(message);
        self.counters.messages_backlogged += u64::from(queued.is_err());
        if peer.framed.ended().is_some() {
            self.report(id.slot());
        }
        queued
    }

    /// Closes a connection. Queued messages are sent once at most, so put what matters in `code`.
    pub fn close(&mut self, id: ConnectionId, code: u32) {
        if let Some((tcp, shared)) = self.tcp().as_mut().filter(|_| is_websocket(id)) {
            return tcp.close(id, code, shared);
        }
        if let Some(peer) = self.peers.touch_open(id) {
            peer.framed.close(CloseReason::Local(code));
            self.report(id.slot());
        }
    }

    /// Sends all that can be sent.
    pub fn flush(&mut self, now: Instant) {
        if let Some((tcp, shared)) = &mut self.tcp() {
            tcp.flush(now, shared);
        }
        let mut index = 0;
        while let Some(slot) = self.peers.dirty(index) {
            index += 1;
            let Some(peer) = self.peers.at(slot) else { continue };
            while let Some(to) = peer.framed.poll_transmit(now, self.outbox.buffer()) {
                if let Phase::Handshaking { cache, .. } = &mut peer.phase {
                    cache.handle_sent(
                        self.outbox.written(),
                        peer.framed.quic().stats().frame_tx.crypto,
                    );
                }
                let route = Route { remote: to, local: peer.framed.quic().local_ip() };
                self.outbox.commit(route, &self.socket, &mut self.counters);
            }
            if let Phase::Handshaking { cache, .. } = &mut peer.phase {
                cache.handle_flushed();
            }
            if peer.framed.quic().is_closed() {
                self.report(slot);
            }
        }
        self.peers.clear_dirty();
        self.outbox.send(&self.socket, &mut self.counters);
    }

    /// When `receive` is next due even if nothing arrives, as of the last `flush`.
    pub fn next_timeout(&self) -> Option<Instant> {
        self.peers.next_timeout()
    }

    /// Where an open connection's client is now.
    #[cfg(test)]
    pub(crate) fn remote_addr(&self, id: ConnectionId) -> Option<SocketAddr> {
        self.peers.open(id).map(|peer| peer.framed.quic().remote_address())
    }

    /// How many connections count against [`Limits::max_connections`].
    pub fn connections(&self) -> usize {
        self.quic_connections() + self.websockets().unwrap_or(0)
    }

    /// What has been carried, dropped and refused.
    pub fn counters(&self) -> ServerCounters {
        self.counters
    }

    fn quic_connections(&self) -> usize {
        self.endpoint.open_connections() + self.attempts.allowed()
    }

    fn tcp(&mut self) -> Option<(&mut WebSockets, Shared<'_>)> {
        let Server { websockets, websocket_tls: tls, admission, events, counters, .. } = self;
        Some((websockets.as_mut()?, Shared { tls, admission, events, counters }))
    }

    fn read_socket(&mut self, now: Instant) -> bool {
        for _ in 0..BATCHES_PER_RECEIVE {
            if self.events.len() >= MAX_EVENTS {
                self.counters.receive_pauses += 1;
                break;
            }
            let drained = self.inbox.read(&self.socket, &mut self.counters);
            let mut index = 0;
            while let Some((packet, route)) = self.inbox.get(index) {
                index += 1;
                self.counters.packets_received += 1;
                self.counters.bytes_received += packet.len() as u64;
                match route {
                    Some(route) if self.attempts.is_handshake(route.remote, packet) => {
                        let kept = self.attempts.push(route, packet);
                        self.counters.handshakes_deferred += u64::from(!kept);
                    }
                    Some(route) => self.handle_packet(now, route, packet.into()),
                    None => self.counters.packets_stray += 1,
                }
            }
            if drained {
                return true;
            }
        }
        false
    }

    fn handle_packet(&mut self, now: Instant, route: Route, packet: BytesMut) {
        if let Some(answer) = stun::answer(&packet) {
            self.outbox.buffer().extend(answer);
            return self.outbox.commit(route, &self.socket, &mut self.counters);
        }
        let (from, heard) = (route.remote, handshake_cache::fingerprint(&packet));
        match self.endpoint.handle(now, from, route.local, None, packet, self.outbox.buffer()) {
            Some(DatagramEvent::ConnectionEvent(handle, packet)) => {
                let Some(peer) = self.peers.touch(handle.0) else { return };
                if let Phase::Handshaking { cache, .. } = &mut peer.phase
                    && from == peer.framed.quic().remote_address()
                    && let Some(answer) = cache.handle_heard(heard)
                {
                    for packet in answer {
                        self.outbox.buffer().extend_from_slice(packet);
                        self.outbox.commit(route, &self.socket, &mut self.counters);
                    }
                } else {
                    peer.framed.handle_packet(now, packet);
                    self.report(handle.0);
                }
            }
            Some(DatagramEvent::NewConnection(incoming)) => self.handle_attempt(incoming, heard),
            Some(DatagramEvent::Response(response)) => {
                self.counters.packets_stray += 1;
                self.outbox.commit(Route::of(&response), &self.socket, &mut self.counters);
            }
            // Do not count a repeat from a client that waits to be accepted as a stray packet.
            None if self.attempts.is_waiting(from) => {}
            None => self.counters.packets_stray += 1,
        }
    }

    fn handle_attempt(&mut self, incoming: Incoming, heard: Option<Fingerprint>) {
        let origin = Origin::of(&incoming);
        let verdict = self.admission.admit(self.connections(), origin);
        let buffer = self.outbox.buffer();
        let response = match verdict {
            Admission::Refuse => {
                self.counters.handshakes_refused += 1;
                Some(self.endpoint.refuse(incoming, buffer))
            }
            Admission::RefuseAddress => {
                self.counters.addresses_full += 1;
                Some(self.endpoint.refuse(incoming, buffer))
            }
            Admission::Retry => {
                self.counters.handshakes_retried += 1;
                let retry = self.endpoint.retry(incoming, buffer);
                retry.map_err(|error| self.endpoint.ignore(error.into_incoming())).ok()
            }
            Admission::Defer => {
                self.counters.handshakes_deferred += 1;
                self.endpoint.ignore(incoming);
                None
            }
            Admission::Accept => {
                self.admission.handle_accepted(origin);
                self.attempts.push_allowed((incoming, heard));
                None
            }
        };
        if let Some(response) = response {
            self.outbox.commit(Route::of(&response), &self.socket, &mut self.counters);
        }
    }

    fn start_handshake(&mut self, now: Instant, (incoming, heard): Attempt) {
        let (origin, from) = (Origin::of(&incoming), incoming.remote_address());
        match self.endpoint.accept(incoming, now, self.outbox.buffer(), None) {
            Ok((handle, quic)) => {
                self.attempts.handle_accepted(from);
                let framed = FramedConnection::new(now, handle, quic, web::open);
                self.peers.insert(now, handle.0, framed, origin, heard);
                self.peers.touch(handle.0);
                self.report(handle.0);
            }
            Err(error) => {
                tracing::debug!(cause = ?error.cause, "handshake failed");
                self.admission.handle_handshake_ended(origin, false);
                self.counters.handshakes_failed += 1;
                if let Some(response) = error.response {
                    self.outbox.commit(Route::of(&response), &self.socket, &mut self.counters);
                }
            }
        }
    }

    /// Turns a connection's new data and state into events, and removes the connection once QUIC
    /// has drained it.
    fn report(&mut self, slot: usize) {
        let Some(peer) = self.peers.at(slot) else { return };
        let (id, framed) = (peer.id, &mut peer.framed);
        framed.pump(&mut self.endpoint);
        if let Phase::Handshaking { from, .. } = peer.phase {
            if framed.is_established() {
                self.attempts.handle_handshake_ended(from);
                self.admission.handle_handshake_ended(peer.origin, true);
                peer.phase = Phase::Connected;
                self.events.push_back(ServerEvent::Connected(id));
            } else if let Some(reason) = framed.ended() {
                tracing::debug!(%reason, "handshake failed");
                self.attempts.handle_handshake_ended(from);
                self.admission.handle_handshake_ended(peer.origin, false);
                self.counters.handshakes_failed += 1;
                peer.phase = Phase::Closed;
            }
        }
        if let Phase::Connected = peer.phase {
            while let Some(message) = framed.recv_message() {
                self.events.push_back(ServerEvent::Message(id, message));
            }
            while let Some(datagram) = framed.recv_datagram() {
                match datagram {
                    Ok(payload) => self.events.push_back(ServerEvent::Datagram(id, payload)),
                    Err(dropped) => self.counters.count(dropped),
                }
            }
            if let Some(reason) = framed.ended() {
                self.counters.messages_too_large +=
                    u64::from(*reason == CloseReason::MessageTooLarge);
                self.admission.handle_closed(peer.origin);
                peer.phase = Phase::Closed;
                self.events.push_back(ServerEvent::Closed(id, reason.clone()));
            }
        }
        if framed.quic().is_drained() {
            self.peers.remove(slot);
        }
    }
}
