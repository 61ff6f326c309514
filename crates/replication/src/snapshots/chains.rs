//! The states of one view that are being sent as reliable messages, and when each sends its next.
//!
//! A datagram's delta is against the acknowledged baseline, so it repeats each edit of a collection until
//! the ack comes. Reliable messages arrive in order, so each can be a delta against the one before, and every
//! edit is sent once. A state's *chain* is such a series of messages. While it lasts, datagrams say nothing
//! of that state. It ends when all of it is acknowledged and no collection has been edited for a while.

use std::any::Any;
use std::collections::BTreeMap;
use std::sync::Arc;

use bytes::Bytes;
use zoneweave::codec::BitWriter;
use zoneweave::{State, Tick, WorldInfo};
use zoneweave_engine::{StateHistory, Version};
use zoneweave_wire::reliable::HeldState;

/// A chain sends at most one message in this time, unless its entity turns. The framing of a message costs
/// more than most edits do.
const INTERVAL_MS: u64 = 200;
/// A chain stays open this long after an edit of a collection.
const LINGER_MS: u64 = 1000;
/// A chain that has sent nothing for this long keeps a copy of the version that it sent last, which the
/// entity's history may soon forget.
const PIN_MS: u64 = 1000;
/// After a longer message, or so many unacknowledged ones, a chain waits for all its acks. A slow link
/// then gets fewer versions, and no queue.
const MAX_PIPELINED_BYTES: usize = 512;
const MAX_UNACKED: u32 = 16;
/// A record of up to this size costs less to repeat in datagrams than to send on a chain.
const MAX_REPEATED_BYTES: usize = 40;

/// Whether a delta `record` against `base` has new edits of a long collection, and repeats older ones.
#[inline]
pub fn repeats_edits<P: State>(
    record: &BitWriter,
    base: &Version<'_, P>,
    history: &StateHistory<P>,
) -> bool {
    if record.sparse_edits() < 2 || record.len() <= MAX_REPEATED_BYTES * 8 {
        return false;
    }
    let latest = history.latest();
    let previous = history.numbered(latest.number.wrapping_sub(1));
    previous.is_some_and(|previous| {
        ![base.state_hash, latest.state_hash].contains(&previous.state_hash)
    })
}

/// One version of a state, encoded for a chain.
#[derive(Clone)]
pub struct StateMessage {
    pub number: u32,
    pub body: Bytes,
    pub is_delta: bool,
    /// Whether it edits a long collection, so that more like it are likely to follow.
    pub has_edits: bool,
}

impl StateMessage {
    pub fn whole(number: u32, body: Bytes) -> StateMessage {
        StateMessage { number, body, is_delta: false, has_edits: false }
    }

    /// `None` if the whole state, which takes `state_bytes`, is no longer.
    pub fn delta(number: u32, delta: &BitWriter, state_bytes: usize) -> Option<StateMessage> {
        (delta.bytes().len() < state_bytes).then(|| StateMessage {
            number,
            body: Bytes::copy_from_slice(delta.bytes()),
            is_delta: true,
            has_edits: delta.sparse_edits() > 0,
        })
    }
}

/// A `Record` of the game's public state.
pub type Pinned = Arc<dyn Any + Send + Sync>;

#[derive(Default)]
pub struct Chain {
    /// The number of the version that was sent last.
    tip: u32,
    pinned: Option<Pinned>,
    unacked: u32,
    is_last_long: bool,
    next_at: Tick,
    pin_at: Tick,
    open_until: Tick,
}

impl Chain {
    pub fn tip(&self) -> u32 {
        self.tip
    }

    pub fn pinned(&self) -> Option<&Pinned> {
        self.pinned.as_ref()
    }

    pub fn needs_pin(&self, now: Tick) -> bool {
        self.pinned.is_none() && now >= self.pin_at
    }

    pub fn pin(&mut self, tip: Pinned) {
        self.pinned = Some(tip);
    }

    pub fn is_acked(&self) -> bool {
        self.unacked == 0
    }

    /// Whether datagrams can take over again.
    pub fn is_over(&self, now: Tick) -> bool {
        self.is_acked() && now >= self.open_until
    }

    /// Whether a new version would be sent now. An `urgent` one does not wait for the interval.
    pub fn is_due(&self, now: Tick, urgent: bool) -> bool {
        let has_room = self.is_acked() || (!self.is_last_long && self.unacked < MAX_UNACKED);
        has_room && now < self.open_until && (urgent || now >= self.next_at)
    }

    /// Sends nothing more, and ends once what it has sent is acknowledged.
    pub fn close(&mut self) {
        self.open_until = Tick(0);
    }

    pub fn on_sent(&mut self, message: &StateMessage, world: &WorldInfo, now: Tick) {
        (self.tip, self.pinned) = (message.number, None);
        self.unacked += 1;
        self.is_last_long = message.body.len() > MAX_PIPELINED_BYTES;
        (self.next_at, self.pin_at) = (now + world.ticks(INTERVAL_MS), now + world.ticks(PIN_MS));
        if message.has_edits {
            self.open_until = now + world.ticks(LINGER_MS);
        }
    }
}

#[derive(Default)]
pub struct Chains(BTreeMap<HeldState, Chain>);

impl Chains {
    #[inline]
    pub fn is_empty(&self) -> bool {
        self.0.is_empty()
    }

    pub fn get_mut(&mut self, state: HeldState) -> Option<&mut Chain> {
        self.0.get_mut(&state)
    }

    /// A state's chain, which is started if it has none.
    pub fn open(&mut self, state: HeldState) -> &mut Chain {
        self.0.entry(state).or_default()
    }

    pub fn remove(&mut self, state: HeldState) {
        self.0.remove(&state);
    }

    /// The lowest net id that has a chain and is above `after`.
    pub fn next_entity(&self, after: Option<u16>) -> Option<u16> {
        let first = after.map_or(Some(0), |net_id| net_id.checked_add(1))?;
        match self.0.range(HeldState::Entity(first)..).next()? {
            (HeldState::Entity(net_id), _) => Some(*net_id),
            _ => None,
        }
    }

    /// A message has been acknowledged, or will not be sent after all.
    pub fn resolve(&mut self, state: HeldState) {
        self.0.get_mut(&state).expect("a chain outlasts its messages").unacked -= 1;
    }
}
