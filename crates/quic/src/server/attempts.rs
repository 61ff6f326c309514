//! Connection attempts that wait for the server to have time for them.
//!
//! Reading a first packet costs a key derivation, and accepting it a key exchange and a signature. So
//! the socket is emptied without either, and a storm of attempts cannot hold up or crowd out the
//! packets of open connections.

use std::collections::{BTreeMap, BTreeSet, VecDeque};
use std::net::SocketAddr;

use bytes::BytesMut;
use quinn_proto::Incoming;

use super::flight::Fingerprint;
use super::socket::Route;

/// About 5 MiB. Past it a packet is dropped, and its client sends it again.
const MAX_UNREAD: usize = 4096;
const LONG_HEADER: u8 = 0x80;
const PACKET_TYPE: u8 = 0x30;

/// An attempt that is to be accepted, and the fingerprint of its first packet.
pub(super) type Attempt = (Incoming, Option<Fingerprint>);

#[derive(Default)]
pub(super) struct Attempts {
    unread: VecDeque<(Route, BytesMut)>,
    /// Bounded by [`Limits::max_handshakes`](super::Limits), which counts them.
    allowed: VecDeque<Attempt>,
    /// Where those come from.
    waiting: BTreeSet<SocketAddr>,
    /// How many accepted handshakes each address has under way.
    accepted: BTreeMap<SocketAddr, usize>,
}

impl Attempts {
    /// Whether a packet may begin a connection: it is an Initial, from a client with no accepted handshake.
    pub fn is_first(&self, from: SocketAddr, packet: &[u8]) -> bool {
        packet.first().is_some_and(|flags| flags & (LONG_HEADER | PACKET_TYPE) == LONG_HEADER)
            && !self.accepted.contains_key(&from)
    }

    /// Keeps such a packet, and says whether there was room for it.
    pub fn push_unread(&mut self, route: Route, packet: &[u8]) -> bool {
        let fits = self.unread.len() < MAX_UNREAD;
        self.unread.extend(fits.then(|| (route, packet.into())));
        fits
    }

    pub fn pop_unread(&mut self) -> Option<(Route, BytesMut)> {
        self.unread.pop_front()
    }

    pub fn push_allowed(&mut self, attempt: Attempt) {
        self.waiting.insert(attempt.0.remote_address());
        self.allowed.push_back(attempt);
    }

    pub fn pop_allowed(&mut self) -> Option<Attempt> {
        self.allowed
            .pop_front()
            .inspect(|(incoming, _)| _ = self.waiting.remove(&incoming.remote_address()))
    }

    pub fn is_waiting(&self, from: SocketAddr) -> bool {
        self.waiting.contains(&from)
    }

    pub fn allowed(&self) -> usize {
        self.allowed.len()
    }

    pub fn is_empty(&self) -> bool {
        self.unread.is_empty() && self.allowed.is_empty()
    }

    pub fn handle_accepted(&mut self, from: SocketAddr) {
        *self.accepted.entry(from).or_default() += 1;
    }

    pub fn handle_handshake_ended(&mut self, from: SocketAddr) {
        if let Some(count @ 2..) = self.accepted.remove(&from) {
            self.accepted.insert(from, count - 1);
        }
    }
}
