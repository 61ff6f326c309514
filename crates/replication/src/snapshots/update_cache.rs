//! The entity records of one tick. Each is encoded once per baseline, and copied to every viewer
//! that has that baseline.

use rustc_hash::{FxHashMap, FxHashSet};
use zoneweave::codec::BitWriter;
use zoneweave::{State, Tick};
use zoneweave_engine::{PublicWorld, Slot};
use zoneweave_wire::record::{write_delta, write_id, write_whole};

use super::large_states::{MAX_RECORD_BYTES, MEMORY_TICKS};
use super::view_table::VersionTag;

/// Follows the last record, so that each can be read in whole words.
const PADDING: [u8; 16] = [0; 16];

/// The record for one place of one view. It is two words, which the compiler keeps in registers.
#[derive(Clone, Copy, Debug)]
pub struct EncodedUpdate(u64, u64);

impl EncodedUpdate {
    /// Stands in for a record that is too large for a datagram.
    const LARGE: EncodedUpdate = EncodedUpdate(u64::MAX, 0);

    #[inline]
    pub fn is_large(self) -> bool {
        self.0 == EncodedUpdate::LARGE.0
    }

    /// Its first byte in [`UpdateCache::records`].
    #[inline]
    pub fn start(self) -> usize {
        self.0 as u32 as usize
    }

    #[inline]
    pub fn bits(self) -> u32 {
        (self.0 >> 33) as u32
    }

    /// Whether the client may have nothing of the entity.
    #[inline]
    pub fn is_missing(self) -> bool {
        self.0 >> 32 & 1 == 1
    }

    /// What the client has once it arrives.
    #[inline]
    pub fn tag(self) -> VersionTag {
        VersionTag(self.1 as u32)
    }

    /// The low bits of the hash of what it decodes to.
    #[inline]
    pub fn hash(self) -> u16 {
        (self.1 >> 32) as u16
    }

    #[inline]
    pub fn net_id(self) -> u16 {
        (self.1 >> 48) as u16
    }
}

#[derive(Default)]
pub struct UpdateCache {
    records: Vec<u8>,
    scratch: BitWriter,
    /// By slot and baseline.
    known: FxHashMap<u64, EncodedUpdate>,
    /// The hashes of the baseline's state and the new one, for records that were too large. Such a state
    /// may wait many ticks for its parcel, and is not encoded on each.
    large: FxHashSet<(Option<u64>, u64)>,
}

impl UpdateCache {
    pub fn begin_tick(&mut self, now: Tick) {
        if now.0.is_multiple_of(MEMORY_TICKS) {
            self.large.clear();
        }
        self.known.clear();
        self.records.clear();
        self.records.extend(PADDING);
    }

    /// What to send a client that has `baseline` of a figure at a place.
    #[inline]
    pub fn get<P: State>(
        &mut self,
        public_world: &PublicWorld<P>,
        slot: Slot,
        baseline: VersionTag,
        net_id: u16,
    ) -> EncodedUpdate {
        let key = (slot as u64) << 32 | u64::from(baseline.0);
        let known = self.known.get(&key).copied();
        let news = known.unwrap_or_else(|| self.encode(public_world, slot, baseline, key));
        EncodedUpdate(news.0, news.1 | u64::from(net_id) << 48)
    }

    #[inline(never)]
    fn encode<P: State>(
        &mut self,
        public_world: &PublicWorld<P>,
        slot: Slot,
        baseline: VersionTag,
        key: u64,
    ) -> EncodedUpdate {
        let out = &mut self.scratch;
        out.clear();
        let (mut tag, mut hash) = (VersionTag::LEAVING, 0);
        if baseline == VersionTag::LEAVING {
            out.bits(0b11, 2);
        } else {
            let (replica, latest) = (&public_world[slot], public_world[slot].history.latest());
            let base =
                baseline.version(latest.number).and_then(|number| replica.history.numbered(number));
            let hashes = (base.as_ref().map(|base| base.state_hash), latest.state_hash);
            if !self.large.is_empty() && self.large.contains(&hashes) {
                return EncodedUpdate::LARGE;
            }
            match base {
                Some(base) => {
                    out.bits(0b0, 1);
                    write_delta(&latest, &base, public_world.tick(), out);
                }
                None => {
                    out.bits(0b01, 2);
                    write_id(replica.id, out);
                    write_whole(&latest, public_world.tick(), out);
                }
            }
            if out.len() > MAX_RECORD_BYTES * 8 {
                self.large.insert(hashes);
                return EncodedUpdate::LARGE;
            }
            (tag, hash) = (VersionTag::of(latest.number), latest.hash() as u16);
        }
        let start = self.records.len() - PADDING.len();
        let span = start as u64 | u64::from(baseline.is_missing()) << 32 | (out.len() as u64) << 33;
        let news = EncodedUpdate(span, u64::from(tag.0) | u64::from(hash) << 32);
        self.records.truncate(start);
        self.records.extend_from_slice(out.bytes());
        self.records.extend(PADDING);
        self.known.insert(key, news);
        news
    }

    #[inline]
    pub fn records(&self) -> &[u8] {
        &self.records
    }
}
