//! Every connection of a server's TCP port, under the same admission control as those over QUIC.
//!
//! A connection is visited only when the system reports it ready or something is sent on it, and by
//! a sweep for timeouts twice a second.

mod upgrade;

use std::collections::{BTreeMap, VecDeque};
use std::io::{self, ErrorKind};
use std::net::SocketAddr;
use std::sync::Arc;
use std::time::{Duration, Instant};

use bytes::Bytes;
use mio::net::{TcpListener, TcpStream};
use mio::{Events, Interest, Poll, Token};
use quinn_proto::Side;
use socket2::{Domain, Socket, Type};

use self::upgrade::{Progress, Upgrade};
use super::admission::{Admission, AdmissionControl, Limits, Origin};
use super::{ConnectionId, MAX_EVENTS, ServerCounters, ServerEvent};
use crate::framed::{Backlog, CloseReason};
use crate::websocket::{Arrival, HANDSHAKE_TIMEOUT, Link};

/// Set in the id of every WebSocket. QUIC's ids would reach it after 2^43 connections.
const ID_FLAG: u64 = 1 << 63;
const LISTENER: Token = Token(0);
const LISTEN_BACKLOG: i32 = 1024;
const SWEEP_INTERVAL: Duration = Duration::from_millis(500);
/// One `receive` takes at most this many new connections, and this many reports of ready ones.
const ACCEPTS_PER_RECEIVE: usize = 128;
const READY_PER_RECEIVE: usize = 1024;
/// One `receive` reads about this much from one connection, and from all: as much as from UDP.
const READ_BYTES_EACH: usize = 16 << 10;
const READ_BYTES: u64 = 1536 << 10;

/// How a server takes WebSockets.
#[derive(Clone, Copy, Debug)]
pub struct WebSocketOptions {
    /// The most TCP connections, each of which takes a file descriptor.
    pub max_sockets: usize,
    /// For development: loopback may leave out TLS, and only pages from loopback may connect.
    pub insecure_loopback: bool,
}

/// What the connections of both protocols share.
pub(super) struct Shared<'a> {
    pub tls: &'a Arc<rustls::ServerConfig>,
    pub admission: &'a mut AdmissionControl,
    pub events: &'a mut VecDeque<ServerEvent>,
    pub counters: &'a mut ServerCounters,
}

enum Phase {
    Upgrading(Box<Upgrade>, Instant),
    Open(Box<Link>),
}

struct Peer {
    phase: Phase,
    origin: Origin,
    /// It is in `readable` or `upgrades`.
    is_queued: bool,
    is_dirty: bool,
    is_reported_closed: bool,
}

pub(super) struct WebSockets {
    listener: TcpListener,
    has_arrivals: bool,
    options: WebSocketOptions,
    /// Keeps TCP to half of the handshakes. A silent socket holds one at no cost to its owner, and
    /// must not keep QUIC's clients out.
    own_share: AdmissionControl,
    poll: Poll,
    ready: Events,
    peers: BTreeMap<Token, Peer>,
    last_token: Token,
    /// Open connections that may have something to read.
    readable: VecDeque<Token>,
    /// Handshakes that can go on.
    upgrades: VecDeque<Token>,
    /// Open connections that may have something to send.
    dirty: Vec<Token>,
    next_sweep: Option<Instant>,
}

pub(super) fn is_websocket(id: ConnectionId) -> bool {
    id.0 & ID_FLAG != 0
}

fn id_of(token: Token) -> ConnectionId {
    ConnectionId(ID_FLAG | token.0 as u64)
}

fn token_of(id: ConnectionId) -> Token {
    Token((id.0 & !ID_FLAG) as usize)
}

impl WebSockets {
    pub fn bind(
        address: SocketAddr,
        limits: Limits,
        options: WebSocketOptions,
    ) -> io::Result<WebSockets> {
        let socket = Socket::new(Domain::for_address(address), Type::STREAM, None)?;
        if address.is_ipv6() {
            socket.set_only_v6(false)?;
        }
        // A restart must not wait for the last run's connections to expire. On Windows it does not,
        // and this option would let another process take the port.
        socket.set_reuse_address(cfg!(unix))?;
        socket.set_nonblocking(true)?;
        socket.bind(&address.into())?;
        socket.listen(LISTEN_BACKLOG)?;
        let (mut listener, poll) = (TcpListener::from_std(socket.into()), Poll::new()?);
        poll.registry().register(&mut listener, LISTENER, Interest::READABLE)?;
        Ok(WebSockets {
            listener,
            has_arrivals: false,
            options,
            own_share: AdmissionControl::new(Limits {
                max_handshakes: limits.max_handshakes.div_ceil(2),
                ..limits
            }),
            poll,
            ready: Events::with_capacity(READY_PER_RECEIVE),
            peers: BTreeMap::new(),
            last_token: LISTENER,
            readable: VecDeque::new(),
            upgrades: VecDeque::new(),
            dirty: Vec::new(),
            next_sweep: None,
        })
    }

    /// How many sockets it holds, counting those that are starting or have just closed.
    pub fn sockets(&self) -> usize {
        self.peers.len()
    }

    pub fn has_upgrades(&self) -> bool {
        !self.upgrades.is_empty()
    }

    /// Returns whether every connection that was ready has had its turn.
    pub fn receive(&mut self, now: Instant, quic_connections: usize, shared: &mut Shared) -> bool {
        if self.poll.poll(&mut self.ready, Some(Duration::ZERO)).is_err() {
            shared.counters.receive_errors += 1;
        }
        for event in &self.ready {
            self.has_arrivals |= event.token() == LISTENER;
            if let Some(peer) = self.peers.get_mut(&event.token())
                && !std::mem::replace(&mut peer.is_queued, true)
            {
                match peer.phase {
                    Phase::Upgrading(..) => self.upgrades.push_back(event.token()),
                    Phase::Open(_) => self.readable.push_back(event.token()),
                }
            }
        }
        self.take_arrivals(now, quic_connections, shared);
        let until_bytes = shared.counters.tcp_bytes_received + READ_BYTES;
        let mut turns = self.readable.len();
        while turns > 0
            && shared.events.len() < MAX_EVENTS
            && shared.counters.tcp_bytes_received < until_bytes
            && let Some(token) = self.readable.pop_front()
        {
            turns -= 1;
            self.read(now, token, shared);
        }
        if self.next_sweep.is_none_or(|due| due <= now) {
            self.next_sweep = Some(now + SWEEP_INTERVAL);
            self.sweep(now, shared);
        }
        turns == 0 && self.ready.iter().count() < READY_PER_RECEIVE
    }

    /// Takes one handshake as far as it can go, and returns whether there was any.
    pub fn upgrade(&mut self, now: Instant, shared: &mut Shared) -> bool {
        let Some(token) = self.upgrades.pop_front() else { return false };
        let Some(Peer { phase: Phase::Upgrading(upgrade, deadline), origin, .. }) =
            self.peers.remove(&token)
        else {
            return true;
        };
        let progress = upgrade.advance();
        if !matches!(progress, Progress::Waiting(_)) {
            self.own_share.handle_handshake_ended(origin, false);
            shared.admission.handle_handshake_ended(origin, matches!(progress, Progress::Open(_)));
        }
        match progress {
            Progress::Waiting(upgrade) => {
                self.peers.insert(token, Peer::new(Phase::Upgrading(upgrade, deadline), origin));
            }
            Progress::Open(socket) => {
                let link = Box::new(Link::new(now, *socket, Side::Server));
                self.peers.insert(token, Peer::new(Phase::Open(link), origin));
                shared.events.push_back(ServerEvent::Connected(id_of(token)));
                self.read(now, token, shared);
            }
            Progress::Failed(reason) => {
                tracing::debug!(%reason, "WebSocket handshake failed");
                shared.counters.handshakes_failed += 1;
            }
            Progress::Abandoned => {}
        }
        true
    }

    pub fn send_datagram(&mut self, id: ConnectionId, payload: &[u8], shared: &mut Shared) {
        match self.change(token_of(id), shared, |link| link.send_datagram(payload)) {
            Some(Ok(())) => {}
            Some(Err(dropped)) => shared.counters.count(dropped),
            None => shared.counters.sends_after_close += 1,
        }
    }

    pub fn send_message(
        &mut self,
        id: ConnectionId,
        message: Bytes,
        shared: &mut Shared,
    ) -> Result<(), Backlog> {
        let queued = self.change(token_of(id), shared, |link| link.send_message(message));
        shared.counters.sends_after_close += u64::from(queued.is_none());
        shared.counters.messages_backlogged += u64::from(queued == Some(Err(Backlog)));
        queued.unwrap_or(Ok(()))
    }

    pub fn close(&mut self, id: ConnectionId, code: u32, shared: &mut Shared) {
        self.change(token_of(id), shared, |link| link.close(CloseReason::Local(code)));
    }

    pub fn flush(&mut self, now: Instant, shared: &mut Shared) {
        self.dirty.retain(|&token| {
            let Some(peer) = self.peers.get_mut(&token) else { return false };
            let Phase::Open(link) = &mut peer.phase else { return false };
            let (has_more, is_finished) = (link.flush(now), link.is_finished());
            peer.is_dirty = has_more;
            peer.report(token, shared);
            if is_finished {
                self.peers.remove(&token);
            }
            has_more
        });
    }

    /// Acts on a connection that has not ended, and has the next flush visit it.
    fn change<T>(
        &mut self,
        token: Token,
        shared: &mut Shared,
        change: impl FnOnce(&mut Link) -> T,
    ) -> Option<T> {
        let peer = self.peers.get_mut(&token).filter(|peer| !peer.is_reported_closed)?;
        let Phase::Open(link) = &mut peer.phase else { return None };
        let outcome = change(link);
        peer.report(token, shared);
        peer.mark_dirty(token, &mut self.dirty);
        Some(outcome)
    }

    fn take_arrivals(&mut self, now: Instant, quic_connections: usize, shared: &mut Shared) {
        for _ in 0..ACCEPTS_PER_RECEIVE {
            if !self.has_arrivals {
                break;
            }
            match self.listener.accept() {
                Ok((tcp, from)) => self.admit(now, tcp, from, quic_connections, shared),
                Err(error) if error.kind() == ErrorKind::WouldBlock => self.has_arrivals = false,
                // Most likely the process is out of file descriptors. The next `receive` tries again.
                Err(_) => return shared.counters.receive_errors += 1,
            }
        }
    }

    /// A client that is refused is only closed, because telling it why would cost a handshake.
    fn admit(
        &mut self,
        now: Instant,
        mut tcp: TcpStream,
        from: SocketAddr,
        quic_connections: usize,
        Shared { tls, admission, counters, .. }: &mut Shared,
    ) {
        let origin = Origin::new(from.ip(), true);
        let has_room = self.sockets() < self.options.max_sockets;
        let verdict = match admission.admit(quic_connections + self.sockets(), origin) {
            Admission::Accept => self.own_share.admit(0, origin),
            refusal => refusal,
        };
        match verdict {
            Admission::Accept if has_room => {}
            Admission::Accept | Admission::Refuse => return counters.handshakes_refused += 1,
            Admission::RefuseAddress => return counters.addresses_full += 1,
            Admission::Defer | Admission::Retry => return counters.handshakes_deferred += 1,
        }
        self.last_token.0 += 1;
        let (token, interest) = (self.last_token, Interest::READABLE | Interest::WRITABLE);
        let registered = self.poll.registry().register(&mut tcp, token, interest);
        let is_insecure = self.options.insecure_loopback && from.ip().to_canonical().is_loopback();
        match registered.and_then(|()| Upgrade::start(tcp, Arc::clone(tls), is_insecure)) {
            Ok(upgrade) => {
                admission.handle_accepted(origin);
                self.own_share.handle_accepted(origin);
                let phase = Phase::Upgrading(upgrade, now + HANDSHAKE_TIMEOUT);
                self.peers.insert(token, Peer::new(phase, origin));
            }
            Err(_) => counters.handshakes_failed += 1,
        }
    }

    fn read(&mut self, now: Instant, token: Token, shared: &mut Shared) {
        let Some(peer) = self.peers.get_mut(&token) else { return };
        let Phase::Open(link) = &mut peer.phase else { return };
        link.stream().set_allowance(READ_BYTES_EACH);
        while let Some(arrival) = link.poll(now) {
            match arrival {
                Arrival::Datagram(Ok(payload)) => {
                    shared.events.push_back(ServerEvent::Datagram(id_of(token), payload));
                }
                Arrival::Datagram(Err(dropped)) => shared.counters.count(dropped),
                Arrival::Message(message) => {
                    shared.events.push_back(ServerEvent::Message(id_of(token), message));
                }
            }
        }
        // The system reports a socket again only after it has been read to its end.
        peer.is_queued = link.stream().is_throttled();
        if peer.is_queued {
            self.readable.push_back(token);
        }
        peer.report(token, shared);
        peer.mark_dirty(token, &mut self.dirty);
    }

    fn sweep(&mut self, now: Instant, shared: &mut Shared) {
        self.peers.retain(|&token, peer| {
            match &mut peer.phase {
                Phase::Upgrading(_, deadline) if *deadline <= now => {
                    self.own_share.handle_handshake_ended(peer.origin, false);
                    shared.admission.handle_handshake_ended(peer.origin, false);
                    shared.counters.handshakes_failed += 1;
                    return false;
                }
                Phase::Upgrading(..) => {}
                Phase::Open(link) => {
                    if link.handle_time(now) {
                        peer.report(token, shared);
                        peer.mark_dirty(token, &mut self.dirty);
                    }
                }
            }
            true
        });
    }
}

impl Peer {
    fn new(phase: Phase, origin: Origin) -> Peer {
        Peer { phase, origin, is_queued: false, is_dirty: false, is_reported_closed: false }
    }

    fn mark_dirty(&mut self, token: Token, dirty: &mut Vec<Token>) {
        if !std::mem::replace(&mut self.is_dirty, true) {
            dirty.push(token);
        }
    }

    /// Counts the bytes that were carried, and reports the end of the connection once.
    fn report(&mut self, token: Token, shared: &mut Shared) {
        let Phase::Open(link) = &mut self.phase else { return };
        let (read_bytes, written_bytes) = link.stream().take_bytes();
        shared.counters.tcp_bytes_received += read_bytes;
        shared.counters.tcp_bytes_sent += written_bytes;
        if let Some(reason) = link.ended()
            && !std::mem::replace(&mut self.is_reported_closed, true)
        {
            shared.counters.messages_too_large +=
                u64::from(*reason == CloseReason::MessageTooLarge);
            shared.admission.handle_closed(self.origin);
            shared.events.push_back(ServerEvent::Closed(id_of(token), reason.clone()));
        }
    }
}
