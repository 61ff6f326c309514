//! Public states that go as reliable messages, on [chains](super::chains). Each is measured once, and
//! encoded at most once a tick for each baseline, however many views wait for it.

use std::cmp::Reverse;
use std::sync::Arc;

use rustc_hash::FxHashMap;
use zoneweave::codec::{BitWriter, ClientVersion};
use zoneweave::{State, Tick, WorldInfo};
use zoneweave_engine::{PublicWorld, Slot, Version};
use zoneweave_wire::record::{Record, is_sendable};
use zoneweave_wire::reliable::{self, HeldState};

use super::chains::{Pinned, StateMessage};
use super::downgrades::Downgrades;
use super::viewer::Viewer;
use crate::version::VersionTag;

/// Larger records go as reliable messages.
pub const MAX_RECORD_BYTES: usize = 512;
/// How often measurements are forgotten.
pub const MEMORY_TICKS: u64 = 64;

/// How many bytes of large states wait in one view's outbox, for each power of two of their size. Each
/// size class has its own allowance, so that a huge state holds up no smaller one.
struct WaitingBytes([usize; usize::BITS as usize]);

impl WaitingBytes {
    fn of(viewer: &Viewer) -> WaitingBytes {
        let mut waiting = WaitingBytes([0; _]);
        for bytes in viewer.outbox.state_sizes() {
            *waiting.class(bytes) += bytes;
            // A message is a little longer than its state, so the state may be of the class below.
            let state_bytes = bytes.saturating_sub(reliable::MAX_HEADER_BYTES);
            if size_class(state_bytes) < size_class(bytes) {
                *waiting.class(state_bytes) += bytes;
            }
        }
        waiting
    }

    fn class(&mut self, bytes: usize) -> &mut usize {
        &mut self.0[size_class(bytes)]
    }
}

fn size_class(bytes: usize) -> usize {
    bytes.max(1).ilog2() as usize
}

pub struct LargeStates {
    downgrades: Downgrades,
    /// By the state's hash.
    sizes: FxHashMap<u64, Option<usize>>,
    /// The length of a state's message for a client that has a baseline, by the hashes of the two.
    message_sizes: FxHashMap<(u64, u64), usize>,
    /// This tick's messages by slot and baseline, without the prefix that differs from view to view.
    messages: FxHashMap<(Slot, Option<u32>), StateMessage>,
    /// The versions that chains have copied in this tick, by slot and number.
    pinned: FxHashMap<(Slot, u32), Pinned>,
    scratch: BitWriter,
}

impl LargeStates {
    /// `is_whole` says that the version has all of the public state's type.
    pub fn new(version: ClientVersion, is_whole: bool) -> LargeStates {
        let (sizes, message_sizes, messages, pinned) = Default::default();
        let (downgrades, scratch) = (Downgrades::new(version, is_whole), BitWriter::at(version));
        LargeStates { downgrades, sizes, message_sizes, messages, pinned, scratch }
    }

    pub fn downgrades(&mut self) -> &mut Downgrades {
        &mut self.downgrades
    }

    pub fn begin_tick(&mut self, now: Tick) {
        self.downgrades.begin_tick();
        self.messages.clear();
        self.pinned.clear();
        if now.0.is_multiple_of(MEMORY_TICKS) {
            self.sizes.clear();
            self.message_sizes.clear();
        }
    }

    /// The encoded size of a state, unless it is too large for a reliable message.
    pub fn size<P: State>(&mut self, version: &Version<'_, P>) -> Option<usize> {
        if let Some(size) = self.known_size(version.state_hash) {
            return size;
        }
        self.scratch.clear();
        self.downgrades.show(version)?.get().state.encode(&mut self.scratch);
        self.measure_scratch(version.state_hash)
    }

    /// Starts chains for the entities with these net ids, the longest waiting first, while their size
    /// class has less than `allowance_bytes` waiting. Empties the list, and says whether some were left
    /// for a later tick.
    pub fn queue<P: State>(
        &mut self,
        net_ids: &mut Vec<u16>,
        viewer: &mut Viewer,
        (public_world, world): (&PublicWorld<P>, &WorldInfo),
        allowance_bytes: usize,
    ) -> bool {
        let (mut waiting, mut left) = (WaitingBytes::of(viewer), false);
        let count = net_ids.len();
        sort_sendable(net_ids, viewer);
        for &net_id in net_ids.iter() {
            let entry = viewer.baselines.table[net_id];
            let (slot, history) = (entry.slot(), &public_world[entry.slot()].history);
            let base = entry.baseline.version(history.latest().number);
            let base = base.and_then(|number| history.numbered(number));
            if let Some(bytes) = self.message_size(slot, base.as_ref(), public_world) {
                if slot != viewer.slot && *waiting.class(bytes) >= allowance_bytes {
                    left = true;
                    continue;
                }
                *waiting.class(bytes) += bytes;
            }
            self.send(net_id, base.as_ref(), viewer, (public_world, world));
        }
        left |= net_ids.len() < count;
        net_ids.clear();
        left
    }

    /// Sends the next message on each of a viewer's chains of entities that has one due, and ends those
    /// that are over. Says whether it held a version back.
    #[inline(never)]
    pub fn advance_chains<P: State>(
        &mut self,
        viewer: &mut Viewer,
        worlds: (&PublicWorld<P>, &WorldInfo),
        has_budget: bool,
    ) -> bool {
        let (mut net_id, mut withheld) = (viewer.chains.next_entity(None), false);
        while let Some(next) = net_id {
            withheld |= self.advance_chain(next, viewer, worlds, has_budget);
            net_id = viewer.chains.next_entity(net_id);
        }
        withheld
    }

    fn advance_chain<P: State>(
        &mut self,
        net_id: u16,
        viewer: &mut Viewer,
        (public_world, world): (&PublicWorld<P>, &WorldInfo),
        has_budget: bool,
    ) -> bool {
        let (state, entry) = (HeldState::Entity(net_id), viewer.baselines.table[net_id]);
        let (chain, now) = (viewer.chains.open(state), public_world.tick());
        // The slot of an entity that is leaving may already be another's.
        if entry.baseline == VersionTag::LEAVING {
            if chain.is_acked() {
                viewer.end_chain(state);
            }
            return false;
        }
        let history = &public_world[entry.slot()].history;
        let (latest, number) = (history.latest(), chain.tip());
        if latest.number == number {
            if chain.is_over(now) {
                viewer.end_chain(state);
            }
            return false;
        }
        if let Some(tip) = history.numbered(number).filter(|_| chain.needs_pin(now)) {
            let copy = || Arc::new(Record::from(tip)) as Pinned;
            chain.pin(self.pinned.entry((entry.slot(), number)).or_insert_with(copy).clone());
        }
        let pinned = chain.pinned().cloned();
        let copy = pinned.as_deref().and_then(|pinned| pinned.downcast_ref::<Record<P>>());
        let tip = history.numbered(number).or(copy.map(|copy| copy.as_version(number)));
        let is_due = if chain.is_over(now) {
            // Datagrams cannot take over from a baseline that the history may have forgotten, so one more
            // delta catches up. A state that is mostly new waits its turn with the others instead.
            let mut saves_much = || {
                let bytes = self.message_size(entry.slot(), tip.as_ref(), public_world)?;
                Some(bytes < self.size(&latest)? / 2)
            };
            if copy.is_none() || saves_much() != Some(true) {
                viewer.end_chain(state);
                return false;
            }
            true
        } else {
            // A client learns how its own entity moves from its own state.
            let turned = |tip: &Version<'_, P>| tip.body_at(latest.since) != latest.body;
            chain.is_due(now, entry.slot() != viewer.slot && tip.as_ref().is_some_and(turned))
        };
        !(is_due && has_budget && self.send(net_id, tip.as_ref(), viewer, (public_world, world)))
    }

    /// Sends an entity's latest version to a client that has `base`, or will have. Returns `false` if it
    /// is too large.
    fn send<P: State>(
        &mut self,
        net_id: u16,
        base: Option<&Version<'_, P>>,
        viewer: &mut Viewer,
        (public_world, world): (&PublicWorld<P>, &WorldInfo),
    ) -> bool {
        let slot = viewer.baselines.table[net_id].slot();
        let subject = (HeldState::Entity(net_id), public_world[slot].id);
        let Some(message) = self.message(slot, base, public_world) else {
            let latest = public_world[slot].history.latest();
            viewer.refuse_large(subject, latest.number, latest.since);
            return false;
        };
        viewer.send_on_chain(subject, message, world, public_world.tick());
        true
    }

    /// About the length of [`message`](Self::message), which a state that has to wait need not encode again.
    fn message_size<P: State>(
        &mut self,
        slot: Slot,
        base: Option<&Version<'_, P>>,
        public_world: &PublicWorld<P>,
    ) -> Option<usize> {
        let latest = public_world[slot].history.latest();
        let Some(base_hash) = base.map(|base| base.state_hash) else { return self.size(&latest) };
        if let Some(bytes) = self.message_sizes.get(&(base_hash, latest.state_hash)) {
            return Some(*bytes);
        }
        let bytes = self.message(slot, base, public_world)?.body.len();
        self.message_sizes.insert((base_hash, latest.state_hash), bytes);
        Some(bytes)
    }

    /// An entity's latest version, as a delta if that is shorter. `None` if the state is too large to send.
    fn message<P: State>(
        &mut self,
        slot: Slot,
        base: Option<&Version<'_, P>>,
        public_world: &PublicWorld<P>,
    ) -> Option<StateMessage> {
        let key = (slot, base.map(|base| base.number));
        if let Some(message) = self.messages.get(&key) {
            return Some(message.clone());
        }
        let (replica, now) = (&public_world[slot], public_world.tick());
        let latest = replica.history.latest();
        let state_bytes = self.size(&latest)?;
        let (shown, at) = (self.downgrades.show(&latest)?, self.downgrades.version());
        let latest = shown.get();
        let message = match base.and_then(|base| self.downgrades.show(base)) {
            Some(base) => {
                let delta = reliable::delta(HeldState::Entity(0), &latest, &base.get(), now, at);
                StateMessage::delta(latest.number, &delta, state_bytes)
                    .or_else(|| self.message(slot, None, public_world))?
            }
            None => {
                StateMessage::whole(latest.number, reliable::entity(replica.id, &latest, now, at))
            }
        };
        self.messages.insert(key, message.clone());
        Some(message)
    }

    fn known_size(&self, state_hash: u64) -> Option<Option<usize>> {
        self.sizes.get(&state_hash).copied()
    }

    fn measure_scratch(&mut self, state_hash: u64) -> Option<usize> {
        let bytes = self.scratch.bytes().len();
        let size = is_sendable(&self.scratch).then_some(bytes);
        if bytes > MAX_RECORD_BYTES {
            self.sizes.insert(state_hash, size);
        }
        size
    }
}

/// Keeps the net ids for which a reliable message is safe to send, and puts the longest waiting first.
fn sort_sendable(net_ids: &mut Vec<u16>, Viewer { baselines, .. }: &Viewer) {
    net_ids.retain(|net_id| baselines.is_clear(*net_id));
    net_ids.sort_unstable_by_key(|net_id| Reverse(baselines.table[*net_id].priority_sum));
}
