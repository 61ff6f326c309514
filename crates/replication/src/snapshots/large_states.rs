//! The public states that are too large for a datagram. Each is measured once and encoded at most once
//! a tick, however many views wait for it.

use bytes::Bytes;
use rustc_hash::FxHashMap;
use zoneweave::State;
use zoneweave::codec::BitWriter;
use zoneweave_engine::{PublicWorld, Slot, Version};
use zoneweave_wire::record::is_sendable;
use zoneweave_wire::reliable;

/// Larger records go by parcel.
pub const MAX_RECORD_BYTES: usize = 512;
/// How often what was measured is forgotten.
pub const MEMORY_TICKS: u64 = 64;

#[derive(Default)]
pub struct LargeStates {
    /// By the state's hash.
    sizes: FxHashMap<u64, Option<usize>>,
    /// This tick's parcels.
    reliables: FxHashMap<Slot, Bytes>,
    scratch: BitWriter,
}

impl LargeStates {
    pub fn begin_tick<P: State>(&mut self, public_world: &PublicWorld<P>) {
        self.reliables.clear();
        if public_world.tick().0.is_multiple_of(MEMORY_TICKS) {
            self.sizes.clear();
        }
    }

    /// The length of a state, unless it is too large for a parcel.
    pub fn size<P: State>(&mut self, version: &Version<'_, P>) -> Option<usize> {
        if let Some(size) = self.sizes.get(&version.state_hash) {
            return *size;
        }
        self.scratch.clear();
        version.state.encode(&mut self.scratch);
        let bytes = self.scratch.bytes().len();
        let size = is_sendable(&self.scratch).then_some(bytes);
        if bytes > MAX_RECORD_BYTES {
            self.sizes.insert(version.state_hash, size);
        }
        size
    }

    /// A figure's parcel, but for its [prefix](parcel::entity_prefix).
    pub fn reliable<P: State>(&mut self, public_world: &PublicWorld<P>, slot: Slot) -> Bytes {
        let replica = &public_world[slot];
        let encode =
            || reliable::entity(replica.id, &replica.history.latest(), public_world.tick());
        self.reliables.entry(slot).or_insert_with(encode).clone()
    }
}
