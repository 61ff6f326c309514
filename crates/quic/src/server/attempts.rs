//! Queues the packets of handshakes until the server has time for them.
//!
//! Reading a first packet costs a key derivation, and a ClientHello costs a key exchange and a
//! signature. Any later packet may complete the ClientHello, so every packet of a handshake is
//! queued here. Emptying the socket then takes none of that work, and a storm of handshakes cannot
//! delay or crowd out the packets of open connections.

use std::collections::{BTreeMap, BTreeSet, VecDeque};
use std::net::SocketAddr;

use bytes::BytesMut;
use quinn_proto::Incoming;

use super::handshake_cache::Fingerprint;
use super::socket::Route;

/// The most packets in each of `first` and `later`: about 5 MiB each. Past that a packet is
/// dropped, and its client resends it.
const MAX_UNREAD: usize = 4096;
/// The most packets in `later` from one address, so that it cannot crowd out the others.
const MAX_UNREAD_EACH: usize = 64;
/// After this many packets from `later`, new clients get a turn.
const MAX_LATER_IN_A_ROW: usize = 8;
const LONG_HEADER: u8 = 0x80;
const PACKET_TYPE: u8 = 0x30;

/// An attempt that is to be accepted, and the fingerprint of its first packet.
pub(super) type Attempt = (Incoming, Option<Fingerprint>);

#[derive(Default)]
pub(super) struct Attempts {
    /// Initial packets from addresses that have no accepted handshake.
    first: VecDeque<(Route, BytesMut)>,
    /// Packets from addresses that have an accepted handshake. All their packets go here, so that
    /// they stay in order.
    later: VecDeque<(Route, BytesMut)>,
    /// How many packets each address has in `later`.
    later_counts: BTreeMap<SocketAddr, usize>,
    later_in_a_row: usize,
    /// Attempts that passed admission and wait to be accepted. They count against
    /// [`Limits::max_handshakes`](super::Limits), which bounds this queue.
    allowed: VecDeque<Attempt>,
    /// The addresses of the attempts in `allowed`.
    waiting: BTreeSet<SocketAddr>,
    /// How many accepted handshakes each address has under way.
    accepted: BTreeMap<SocketAddr, usize>,
}

impl Attempts {
    /// Whether a packet may begin a handshake, or belong to one.
    pub fn is_handshake(&self, from: SocketAddr, packet: &[u8]) -> bool {
        packet.first().is_some_and(|flags| flags & (LONG_HEADER | PACKET_TYPE) == LONG_HEADER)
            || self.accepted.contains_key(&from)
    }

    /// Queues a handshake packet, and returns whether there was room for it.
    pub fn push(&mut self, route: Route, packet: &[u8]) -> bool {
        let is_later = self.accepted.contains_key(&route.remote);
        let unread = if is_later { &mut self.later } else { &mut self.first };
        let held = self.later_counts.get(&route.remote).copied().unwrap_or(0);
        let fits = unread.len() < MAX_UNREAD && held < MAX_UNREAD_EACH;
        if fits && is_later {
            self.later_counts.insert(route.remote, held + 1);
        }
        if fits {
            unread.push_back((route, packet.into()));
        }
        fits
    }

    /// The next packet of a handshake that is under way, unless it is new clients' turn.
    pub fn pop_later(&mut self) -> Option<(Route, BytesMut)> {
        let packet = self.later.pop_front_if(|_| self.later_in_a_row < MAX_LATER_IN_A_ROW);
        self.later_in_a_row = if packet.is_some() { self.later_in_a_row + 1 } else { 0 };
        packet.inspect(|(route, _)| count_down(&mut self.later_counts, route.remote))
    }

    pub fn pop_first(&mut self) -> Option<(Route, BytesMut)> {
        self.first.pop_front()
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
        self.first.is_empty() && self.later.is_empty() && self.allowed.is_empty()
    }

    pub fn handle_accepted(&mut self, from: SocketAddr) {
        *self.accepted.entry(from).or_default() += 1;
    }

    pub fn handle_handshake_ended(&mut self, from: SocketAddr) {
        count_down(&mut self.accepted, from);
    }
}

fn count_down(counts: &mut BTreeMap<SocketAddr, usize>, address: SocketAddr) {
    if let Some(count @ 2..) = counts.remove(&address) {
        counts.insert(address, count - 1);
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn one_address_cannot_fill_the_room_of_handshakes_under_way() {
        let mut attempts = Attempts::default();
        let [noisy, quiet] = [1, 2].map(|port| SocketAddr::from(([127, 0, 0, 1], port)));
        [noisy, quiet].into_iter().for_each(|address| attempts.handle_accepted(address));
        let mut push = |remote| attempts.push(Route { remote, local: None }, &[0]);
        assert_eq!((0..MAX_UNREAD).filter(|_| push(noisy)).count(), MAX_UNREAD_EACH);
        assert!(push(quiet));
        attempts.pop_later();
        assert!(attempts.push(Route { remote: noisy, local: None }, &[0]));
    }
}
