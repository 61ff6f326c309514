//! The entity records of one tick. Each is encoded once for each baseline, and copied to every
//! viewer that has that baseline.

use rustc_hash::{FxHashMap, FxHashSet};
use zoneweave::codec::{BitWriter, ClientVersion};
use zoneweave::{State, Tick};
use zoneweave_engine::{PublicWorld, Slot};
use zoneweave_wire::record::{write_delta, write_id, write_whole};
use zoneweave_wire::snapshot::RecordKind;

use super::chains::repeats_edits;
use super::downgrades::Downgrades;
use super::large_states::{MAX_RECORD_BYTES, MEMORY_TICKS};
use crate::version::VersionTag;

/// Follows the last record, so that each can be read in whole words.
const PADDING: [u8; 16] = [0; 16];

/// The record for one net id of one view. It is packed into two words, which the compiler keeps in
/// registers: the record's start, `is_missing` and length; and its tag, hash and net id.
#[derive(Clone, Copy, Debug)]
pub struct EncodedUpdate(u64, u64);

impl EncodedUpdate {
    /// Stands in for a record that is too large for a datagram, or would repeat many edits.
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

    /// The client's baseline once the record is acknowledged.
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

pub struct UpdateCache {
    downgrades: Downgrades,
    records: Vec<u8>,
    scratch: BitWriter,
    /// By slot and baseline.
    known: FxHashMap<u64, EncodedUpdate>,
    /// The hashes of the baseline's state and the new one, for records that were too large. Such a
    /// state may wait many ticks for its reliable message, and this avoids encoding it on each.
    large: FxHashSet<(Option<u64>, u64)>,
}

impl UpdateCache {
    /// `is_whole` says that the version has all of the public state's type.
    pub fn new(version: ClientVersion, is_whole: bool) -> UpdateCache {
        let (records, known, large) = Default::default();
        let (downgrades, scratch) = (Downgrades::new(version, is_whole), BitWriter::at(version));
        UpdateCache { downgrades, records, scratch, known, large }
    }

    pub fn begin_tick(&mut self, now: Tick) {
        self.downgrades.begin_tick();
        if now.0.is_multiple_of(MEMORY_TICKS) {
            self.large.clear();
        }
        self.known.clear();
        self.records.clear();
        self.records.extend(PADDING);
    }

    /// The update for a client that has `baseline` of the entity in `slot`.
    #[inline]
    pub fn get<P: State>(
        &mut self,
        public_world: &PublicWorld<P>,
        slot: Slot,
        baseline: VersionTag,
        net_id: u16,
    ) -> EncodedUpdate {
        let key = (slot as u64) << 32 | u64::from(baseline.0);
        let shared = match self.known.get(&key) {
            Some(shared) => *shared,
            None => self.encode(public_world, slot, baseline, key),
        };
        EncodedUpdate(shared.0, shared.1 | u64::from(net_id) << 48)
    }

    #[inline(never)]
    fn encode<P: State>(
        &mut self,
        public_world: &PublicWorld<P>,
        slot: Slot,
        baseline: VersionTag,
        key: u64,
    ) -> EncodedUpdate {
        self.scratch.clear();
        if baseline == VersionTag::LEAVING {
            RecordKind::Removal.write(&mut self.scratch);
            return self.store(key, baseline, VersionTag::LEAVING, 0);
        }
        let (replica, latest) = (&public_world[slot], public_world[slot].history.latest());
        let base = baseline.version(latest.number).and_then(|n| replica.history.numbered(n));
        let hashes = (base.as_ref().map(|base| base.state_hash), latest.state_hash);
        if !self.large.is_empty() && self.is_known_large(hashes) {
            return EncodedUpdate::LARGE;
        }
        // An entity with no form is in no view.
        let Some(shown) = self.downgrades.show(&latest) else { return EncodedUpdate::LARGE };
        let (latest, out) = (shown.get(), &mut self.scratch);
        let repeats = match base.and_then(|base| Some((self.downgrades.show(&base)?, base))) {
            Some((shown_base, base)) => {
                RecordKind::Delta.write(out);
                write_delta(&latest, &shown_base.get(), public_world.tick(), out);
                repeats_edits(out, &base, &replica.history)
            }
            None => {
                RecordKind::Whole.write(out);
                write_id(replica.id, out);
                write_whole(&latest, public_world.tick(), out);
                false
            }
        };
        if repeats || out.len() > MAX_RECORD_BYTES * 8 {
            self.note_large(hashes);
            return EncodedUpdate::LARGE;
        }
        self.store(key, baseline, VersionTag::of(latest.number), latest.hash() as u16)
    }

    fn is_known_large(&self, hashes: (Option<u64>, u64)) -> bool {
        self.large.contains(&hashes)
    }

    fn note_large(&mut self, hashes: (Option<u64>, u64)) {
        self.large.insert(hashes);
    }

    /// Adds the record that is in `scratch`.
    fn store(
        &mut self,
        key: u64,
        baseline: VersionTag,
        tag: VersionTag,
        hash: u16,
    ) -> EncodedUpdate {
        let (start, bits) = (self.records.len() - PADDING.len(), self.scratch.len() as u64);
        let span = start as u64 | u64::from(baseline.is_missing()) << 32 | bits << 33;
        let update = EncodedUpdate(span, u64::from(tag.0) | u64::from(hash) << 32);
        self.records.truncate(start);
        self.records.extend_from_slice(self.scratch.bytes());
        self.records.extend(PADDING);
        self.known.insert(key, update);
        update
    }

    #[inline]
    pub fn records(&self) -> &[u8] {
        &self.records
    }
}
