//! Public states that are too large for a datagram, and go as reliable messages. Each is measured once
//! and encoded at most once a tick, however many views wait for it.

use std::cmp::Reverse;

use bytes::Bytes;
use rustc_hash::FxHashMap;
use zoneweave::codec::BitWriter;
use zoneweave::{State, Tick};
use zoneweave_engine::{PublicWorld, Slot, Version};
use zoneweave_wire::record::is_sendable;
use zoneweave_wire::reliable;

use super::viewer::Viewer;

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

#[derive(Default)]
pub struct LargeStates {
    /// By the state's hash.
    sizes: FxHashMap<u64, Option<usize>>,
    /// This tick's messages, without the prefix that differs from view to view.
    messages: FxHashMap<Slot, Bytes>,
    scratch: BitWriter,
}

impl LargeStates {
    pub fn begin_tick(&mut self, now: Tick) {
        self.messages.clear();
        if now.0.is_multiple_of(MEMORY_TICKS) {
            self.sizes.clear();
        }
    }

    /// The encoded size of a state, unless it is too large for a reliable message.
    pub fn size<P: State>(&mut self, version: &Version<'_, P>) -> Option<usize> {
        if let Some(size) = self.known_size(version.state_hash) {
            return size;
        }
        self.scratch.clear();
        version.state.encode(&mut self.scratch);
        self.measure_scratch(version.state_hash)
    }

    /// Queues the entities with these net ids for a viewer, the longest waiting first, while their size
    /// class has less than `allowance_bytes` waiting. Empties the list, and says whether some were left
    /// for a later tick.
    pub fn queue<P: State>(
        &mut self,
        net_ids: &mut Vec<u16>,
        viewer: &mut Viewer,
        public_world: &PublicWorld<P>,
        allowance_bytes: usize,
    ) -> bool {
        let (mut waiting, mut left) = (WaitingBytes::of(viewer), net_ids.len());
        sort_sendable(net_ids, viewer);
        for &net_id in net_ids.iter() {
            let slot = viewer.baselines.table[net_id].slot();
            let (id, latest) = (public_world[slot].id, public_world[slot].history.latest());
            match self.size(&latest) {
                Some(bytes) if slot == viewer.slot || *waiting.class(bytes) < allowance_bytes => {
                    *waiting.class(bytes) += bytes;
                    let body = self.known_message(slot).unwrap_or_else(|| {
                        self.keep_message(slot, reliable::entity(id, &latest, public_world.tick()))
                    });
                    viewer.send_large(net_id, id, latest.number, body);
                }
                Some(_) => continue,
                None => viewer.refuse_large(net_id, id, latest.number, latest.since),
            }
            left -= 1;
        }
        net_ids.clear();
        left > 0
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

    fn known_message(&self, slot: Slot) -> Option<Bytes> {
        self.messages.get(&slot).cloned()
    }

    fn keep_message(&mut self, slot: Slot, message: Bytes) -> Bytes {
        self.messages.insert(slot, message.clone());
        message
    }
}

/// Keeps the net ids for which a reliable message is safe to send, and puts the longest waiting first.
fn sort_sendable(net_ids: &mut Vec<u16>, Viewer { baselines, .. }: &Viewer) {
    net_ids.retain(|net_id| baselines.is_clear(*net_id));
    net_ids.sort_unstable_by_key(|net_id| Reverse(baselines.table[*net_id].priority_sum));
}
