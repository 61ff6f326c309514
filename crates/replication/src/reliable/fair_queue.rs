//! Reliable messages that wait to be sent, in one queue for each entity that caused them.
//!
//! The queues are served by deficit round robin, so each entity gets the same number of bytes while
//! it has any to send. One entity's messages keep their order.

use std::collections::VecDeque;

use bytes::Bytes;
use rustc_hash::FxHashMap;
use zoneweave::{EntityId, Tick};
use zoneweave_engine::Slot;
use zoneweave_wire::pieces::{self, Part};

use super::unacked::OnAck;
use crate::fair_share::share_out;
use crate::version::StateVersion;

/// What a queue's deficit grows by in one round. It is about one small event, so that a round is
/// short even in a crowd.
const QUANTUM_BYTES: isize = 32;
/// The memory that a message takes beside its bytes, and that an entity's queue takes.
const ITEM_BYTES: usize = 64;
const QUEUE_BYTES: usize = 384;

/// What a waiting message carries.
#[derive(Clone, Copy)]
pub enum Payload {
    /// An event of this tick.
    Event(Tick),
    State(Option<StateVersion>),
}

pub struct Pending {
    /// Comes before `body`. It is kept apart so that views can share the body.
    pub prefix: Option<[u8; 3]>,
    pub body: Bytes,
    pub payload: Payload,
}

impl Pending {
    fn prefix(&self) -> &[u8] {
        self.prefix.as_ref().map_or(&[], |prefix| prefix)
    }

    fn whole(self) -> (Bytes, OnAck) {
        let on_ack = match self.payload {
            Payload::Event(_) => OnAck::Event,
            Payload::State(version) => version.map_or(OnAck::Nothing, OnAck::State),
        };
        match self.prefix {
            Some(prefix) => ([&prefix, &self.body[..]].concat().into(), on_ack),
            None => (self.body, on_ack),
        }
    }
}

/// How an entity is kept on the client's screen until its waiting events have been sent.
#[derive(Clone, Copy, PartialEq, Eq)]
pub enum RemovalHold {
    Nothing,
    /// The entity is in this view, with this net id and slot. Its removal is held back.
    Entity(u16, Slot),
    /// Only the player's previous view had the entity. This view is not reported as complete,
    /// because the client would then remove the entity.
    EarlierView,
}

/// One entity's messages. It is never empty.
struct Queue {
    items: VecDeque<Pending>,
    /// If the first message is being sent in pieces: its transfer number, and how much of its body
    /// has gone.
    begun: Option<(u32, usize)>,
    deficit: isize,
    hold: RemovalHold,
}

/// Numbers those of a view's messages that are sent in pieces.
#[derive(Default)]
pub struct Transfers {
    count: u32,
    /// The transfers that will not be finished, until the client is told.
    pub cancelled: Vec<u32>,
}

#[derive(Default)]
pub struct FairQueue {
    queues: FxHashMap<EntityId, Queue>,
    round_robin: VecDeque<EntityId>,
    item_bytes: usize,
    held_removals: FxHashMap<(u16, Slot), EntityId>,
    earlier_view_holds: usize,
}

fn weight(item: &Pending) -> usize {
    ITEM_BYTES + item.body.len()
}

impl FairQueue {
    pub fn is_empty(&self) -> bool {
        self.round_robin.is_empty()
    }

    /// About how much memory it keeps in use.
    pub fn bytes(&self) -> usize {
        self.item_bytes + self.round_robin.len() * QUEUE_BYTES
    }

    /// Each entity's first message.
    pub fn heads(&self) -> impl Iterator<Item = &Pending> {
        self.round_robin.iter().filter_map(|source| self.queues.get(source)?.items.front())
    }

    pub fn holds(&self, net_id: u16, slot: Slot) -> bool {
        self.held_removals.contains_key(&(net_id, slot))
    }

    pub fn has_earlier_view_events(&self) -> bool {
        self.earlier_view_holds > 0
    }

    pub fn push(&mut self, source: EntityId, item: Pending, hold: RemovalHold) {
        let queue = self.queues.entry(source).or_insert_with(|| {
            self.round_robin.push_back(source);
            Queue {
                items: VecDeque::new(),
                begun: None,
                deficit: QUANTUM_BYTES,
                hold: RemovalHold::Nothing,
            }
        });
        self.item_bytes += weight(&item);
        queue.items.push_back(item);
        if hold != RemovalHold::Nothing && hold != queue.hold {
            let old = std::mem::replace(&mut queue.hold, hold);
            self.release(source, old);
            match hold {
                RemovalHold::Entity(net_id, slot) => {
                    _ = self.held_removals.insert((net_id, slot), source)
                }
                _ => self.earlier_view_holds += 1,
            }
        }
    }

    fn release(&mut self, source: EntityId, hold: RemovalHold) {
        match hold {
            // Another entity may since have been given both the net id and the slot.
            RemovalHold::Entity(net_id, slot)
                if self.held_removals.get(&(net_id, slot)) == Some(&source) =>
            {
                self.held_removals.remove(&(net_id, slot));
            }
            RemovalHold::EarlierView => self.earlier_view_holds -= 1,
            _ => {}
        }
    }

    /// Takes the next message if it has up to `max_bytes`, and otherwise a piece of that length.
    pub fn pop(&mut self, max_bytes: usize, transfers: &mut Transfers) -> Option<(Bytes, OnAck)> {
        let (source, queue) = loop {
            let source = *self.round_robin.front()?;
            let queue = self.queues.get_mut(&source)?;
            if queue.deficit > 0 {
                break (source, queue);
            }
            queue.deficit += QUANTUM_BYTES;
            self.round_robin.rotate_left(1);
        };
        let (item, sent) = (queue.items.front()?, queue.begun.map_or(0, |(_, sent)| sent));
        let popped = if item.body.len() - sent > max_bytes {
            let (part, transfer, prefix) = match queue.begun {
                Some((transfer, _)) => (Part::Middle, transfer, &[][..]),
                None => (Part::First, transfers.next(), item.prefix()),
            };
            queue.begun = Some((transfer, sent + max_bytes));
            let bytes = &item.body[sent..sent + max_bytes];
            ([&pieces::header(part, transfer), prefix, bytes].concat().into(), OnAck::Nothing)
        } else {
            let item = queue.items.pop_front()?;
            self.item_bytes -= weight(&item);
            match queue.begun.take() {
                Some((transfer, _)) => last_piece(item, transfer, sent),
                None => item.whole(),
            }
        };
        queue.deficit -= popped.0.len() as isize;
        if queue.items.is_empty() {
            let hold = queue.hold;
            self.queues.remove(&source);
            self.round_robin.pop_front();
            self.release(source, hold);
        }
        Some(popped)
    }

    /// Drops each entity's oldest messages. `count` says how many.
    pub fn drop_oldest(
        &mut self,
        transfers: &mut Transfers,
        mut count: impl FnMut(EntityId, &VecDeque<Pending>, RemovalHold) -> usize,
    ) {
        for source in &self.round_robin {
            let Some(queue) = self.queues.get_mut(source) else { continue };
            let count = count(*source, &queue.items, queue.hold);
            transfers.cancelled.extend(queue.begun.take_if(|_| count > 0).map(|begun| begun.0));
            self.item_bytes -= queue.items.drain(..count).map(|item| weight(&item)).sum::<usize>();
        }
        self.remove_empty();
    }

    /// Drops the newest messages of the entities that have most, until no more than `max_bytes` are
    /// in use.
    pub fn shrink(
        &mut self,
        max_bytes: usize,
        transfers: &mut Transfers,
        mut dropped: impl FnMut(EntityId, usize),
    ) {
        let want = |queue: &Queue| QUEUE_BYTES + queue.items.iter().map(weight).sum::<usize>();
        let wants =
            self.round_robin.iter().filter_map(|id| Some((want(self.queues.get(id)?), *id)));
        share_out(wants.collect(), max_bytes, |source, room| {
            let Some(queue) = self.queues.get_mut(&source) else { return 0 };
            let (mut bytes, count) = (want(queue), queue.items.len());
            while let Some(item) = queue.items.pop_back_if(|_| bytes > room) {
                bytes -= weight(&item);
                self.item_bytes -= weight(&item);
            }
            dropped(source, count - queue.items.len());
            queue.items.shrink_to(2 * queue.items.len());
            if queue.items.is_empty() {
                transfers.cancelled.extend(queue.begun.map(|begun| begun.0));
                bytes = 0;
            }
            bytes
        });
        self.remove_empty();
    }

    fn remove_empty(&mut self) {
        let mut round_robin = std::mem::take(&mut self.round_robin);
        round_robin.retain(|source| match self.queues.get(source) {
            Some(&Queue { ref items, hold, .. }) if items.is_empty() => {
                self.queues.remove(source);
                self.release(*source, hold);
                false
            }
            _ => true,
        });
        self.round_robin = round_robin;
    }

    /// The bodies of all that waits.
    pub fn into_bodies(mut self) -> impl Iterator<Item = Bytes> {
        let queues =
            self.round_robin.into_iter().filter_map(move |source| self.queues.remove(&source));
        queues.flat_map(|queue| queue.items).map(|item| item.body)
    }
}

impl Transfers {
    fn next(&mut self) -> u32 {
        self.count = self.count.wrapping_add(1);
        self.count
    }
}

fn last_piece(item: Pending, transfer: u32, sent: usize) -> (Bytes, OnAck) {
    let piece = [&pieces::header(Part::Last, transfer), &item.body[sent..]].concat().into();
    match item.payload {
        Payload::Event(_) => (piece, OnAck::LongEvent(item.body)),
        Payload::State(version) => (piece, version.map_or(OnAck::Nothing, OnAck::State)),
    }
}
