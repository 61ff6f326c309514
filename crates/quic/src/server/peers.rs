//! The table of connections, and which of them need attention.
//!
//! No operation scans every connection. A connection is reached by its id, through the dirty list
//! of those that may have something to send, or by its timer. Each has at most one entry in the
//! dirty list, and one timer.

use std::{collections::BTreeSet, net::SocketAddr, time::Instant};

use super::admission::Origin;
use super::handshake_cache::{Fingerprint, HandshakeCache};
use crate::{IDLE_TIMEOUT, framed::FramedConnection};

/// The low bits of an id are the connection's slot, so finding it takes no hashing.
const SLOT_BITS: u32 = 20;
pub(super) const MAX_SLOTS: usize = 1 << SLOT_BITS;

/// Names one connection. A server never gives the same id twice.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash, PartialOrd, Ord)]
pub struct ConnectionId(pub u64);

impl ConnectionId {
    pub(super) fn slot(self) -> usize {
        self.0 as usize % MAX_SLOTS
    }
}

/// How far a connection has got, as reported to the application.
pub(super) enum Phase {
    /// Nothing has been reported yet. The deadline stops a peer from holding a handshake open by
    /// sending packets.
    Handshaking {
        deadline: Instant,
        cache: HandshakeCache,
        from: SocketAddr,
    },
    Connected,
    /// Nothing more will be reported. The connection stays in the table to repeat its close.
    Closed,
}

pub(super) struct Peer {
    pub id: ConnectionId,
    pub framed: FramedConnection,
    pub phase: Phase,
    pub origin: Origin,
    dirty: bool,
    timer: Option<Instant>,
}

#[derive(Default)]
pub(super) struct Peers {
    /// Indexed by quinn's handle, which it keeps dense.
    slots: Vec<Option<Box<Peer>>>,
    inserted: u64,
    dirty: Vec<usize>,
    timers: BTreeSet<(Instant, usize)>,
}

impl Peers {
    pub fn insert(
        &mut self,
        now: Instant,
        slot: usize,
        framed: FramedConnection,
        origin: Origin,
        heard: Option<Fingerprint>,
    ) {
        self.inserted += 1;
        let id = ConnectionId(self.inserted << SLOT_BITS | slot as u64);
        let (cache, from) = (HandshakeCache::new(heard), framed.quic().remote_address());
        let phase = Phase::Handshaking { deadline: now + IDLE_TIMEOUT, cache, from };
        if self.slots.len() <= slot {
            self.slots.resize_with(slot + 1, || None);
        }
        self.slots[slot] =
            Some(Box::new(Peer { id, framed, phase, origin, dirty: false, timer: None }));
    }

    pub fn remove(&mut self, slot: usize) {
        if let Some(timer) = self.slots[slot].take().and_then(|peer| peer.timer) {
            self.timers.remove(&(timer, slot));
        }
    }

    /// The connection, if it has been reported and has not ended.
    pub fn open(&self, id: ConnectionId) -> Option<&Peer> {
        let peer = self.slots.get(id.slot())?.as_deref()?;
        (peer.id == id && matches!(peer.phase, Phase::Connected)).then_some(peer)
    }

    pub fn at(&mut self, slot: usize) -> Option<&mut Peer> {
        self.slots.get_mut(slot)?.as_deref_mut()
    }

    /// Like `at`, but also marks the connection dirty, so that the next flush visits it.
    pub fn touch(&mut self, slot: usize) -> Option<&mut Peer> {
        let peer = self.slots.get_mut(slot)?.as_deref_mut()?;
        if !std::mem::replace(&mut peer.dirty, true) {
            self.dirty.push(slot);
        }
        Some(peer)
    }

    pub fn touch_open(&mut self, id: ConnectionId) -> Option<&mut Peer> {
        self.open(id)?;
        self.touch(id.slot())
    }

    /// The `index`th slot that was touched since `clear_dirty`.
    pub fn dirty(&self, index: usize) -> Option<usize> {
        self.dirty.get(index).copied()
    }

    /// Ends a flush, and sets the timers of the connections that it visited.
    pub fn clear_dirty(&mut self) {
        for slot in self.dirty.drain(..) {
            let Some(peer) = &mut self.slots[slot] else { continue };
            peer.dirty = false;
            let deadline = match peer.phase {
                Phase::Handshaking { deadline, .. } => Some(deadline),
                _ => None,
            };
            let due = peer.framed.next_timeout().into_iter().chain(deadline).min();
            // Move the timer only to an earlier time. Most packets push the deadline later, and
            // waking early once is cheaper than moving the timer for each.
            if let Some(due) = due
                && peer.timer.is_none_or(|timer| due < timer)
            {
                if let Some(timer) = peer.timer.replace(due) {
                    self.timers.remove(&(timer, slot));
                }
                self.timers.insert((due, slot));
            }
        }
    }

    pub fn next_timeout(&self) -> Option<Instant> {
        self.timers.first().map(|(due, _)| *due)
    }

    pub fn pop_due(&mut self, now: Instant) -> Option<usize> {
        self.next_timeout().filter(|due| *due <= now)?;
        let (_, slot) = self.timers.pop_first()?;
        self.at(slot)?.timer = None;
        Some(slot)
    }
}
