//! One view's table of net ids: which entity each stands for, and the client's baseline of that
//! entity.
//!
//! Every viewer's table is read on every tick, so an entry is twelve bytes and testing it for an
//! update takes no branch. A net id is reused only once the client has acknowledged its removal.

use std::collections::BTreeSet;
use std::hint::select_unpredictable;

use prefetch_index::prefetch_index;
use rustc_hash::FxHashMap;
use zoneweave_engine::Slot;
use zoneweave_wire::MAX_VIEW;

use crate::version::VersionTag;

/// Net ids come in blocks, and each block is in one bucket. In a crowd, the
/// [scheduler](super::scheduler) looks at only some buckets on each tick. Where possible an entity
/// is put in the bucket that its slot selects, so that all views send it on the same ticks and
/// share its encodings.
pub const BUCKETS: usize = 32;
pub const BLOCK: usize = 8;
/// The first net ids take any entity, so that a small view has no gaps.
const MIXED: usize = BUCKETS * BLOCK;

/// Past this many net ids in use, only players get one, so that no flood of other entities can hide
/// a player.
const MAX_NON_PLAYERS: usize = MAX_VIEW - 8192;

/// Set in the slot of an entry that is to be sent nothing: it is vacant, or awaits a reliable
/// message.
const MUTED: u32 = 1 << 31;

/// One net id of one view.
#[derive(Clone, Copy, Debug)]
pub struct ViewEntry {
    slot: u32,
    pub baseline: VersionTag,
    /// The [accumulated priority](super::priority), which is reset when an update is sent.
    pub priority_sum: u32,
}

impl ViewEntry {
    const VACANT: ViewEntry =
        ViewEntry { slot: MUTED, baseline: VersionTag::VACANT, priority_sum: 0 };

    #[inline]
    pub fn slot(self) -> Slot {
        (self.slot & !MUTED) as Slot
    }

    #[inline]
    pub fn is_vacant(self) -> bool {
        self.baseline == VersionTag::VACANT
    }

    /// `latest` has the number of each slot's latest version.
    #[inline]
    pub fn has_update(self, latest: &[u32]) -> bool {
        (VersionTag::of(latest[self.slot()]) != self.baseline) & (self.slot & MUTED == 0)
    }

    #[inline]
    pub fn note_sent(&mut self) {
        self.baseline = select_unpredictable(
            self.baseline == VersionTag::UNSENT,
            VersionTag::UNACKED,
            self.baseline,
        );
        self.priority_sum = 0;
    }

    /// While a reliable message for the entity is in flight, nothing else is sent for it. Even a
    /// removal waits, since it could overtake the message and leave the entity on the client for
    /// ever.
    pub fn set_in_reliable(&mut self, in_reliable: bool) {
        self.slot = self.slot & !MUTED | if in_reliable { MUTED } else { 0 };
    }
}

#[derive(Default)]
pub struct ViewTable {
    /// By net id.
    pub entries: Vec<ViewEntry>,
    /// How many entities are in view of which the client may have nothing.
    missing: usize,
    by_slot: FxHashMap<u32, u16>,
    /// For each net id, the first datagram that cannot be about an entity that had the id before.
    clear_from: Vec<u64>,
    buckets: Vec<u8>,
    /// A bit for each net id, set while its entity is leaving. It is empty until the view outgrows
    /// `MIXED`.
    leaving: Vec<u8>,
    vacant_mixed: Vec<u16>,
    vacant_in_bucket: Vec<Vec<u16>>,
    /// How many net ids are in use, counting those that are leaving.
    taken: usize,
    /// The slots of entities that are in range, and wait for a net id because the view is full.
    waiting: BTreeSet<u32>,
}

impl ViewTable {
    #[inline]
    pub fn visible(&self) -> usize {
        self.by_slot.len()
    }

    #[inline]
    pub fn missing(&self) -> usize {
        self.missing
    }

    /// The bucket of each block.
    #[inline]
    pub fn buckets(&self) -> &[u8] {
        &self.buckets
    }

    #[inline]
    pub fn leaving(&self) -> &[u8] {
        &self.leaving
    }

    pub fn clear_from(&self, net_id: u16) -> u64 {
        self.clear_from[usize::from(net_id)]
    }

    #[inline]
    pub fn net_id(&self, slot: Slot) -> Option<u16> {
        self.by_slot.get(&(slot as u32)).copied()
    }

    fn sees(&self, slot: Slot) -> bool {
        self.net_id(slot).is_some()
    }

    /// How many removals the client has yet to acknowledge.
    #[inline]
    pub fn removals(&self) -> usize {
        self.taken - self.by_slot.len()
    }

    /// Gives vacant net ids to entities that wait for one. Says whether some still wait.
    #[inline]
    pub fn fill_vacancies(&mut self) -> bool {
        while !self.waiting.is_empty()
            && self.taken < MAX_NON_PLAYERS
            && let Some(slot) = self.waiting.pop_first()
        {
            self.enter(slot as Slot, || false);
        }
        !self.waiting.is_empty()
    }

    /// Prefetches what entering or leaving a slot will read.
    #[inline]
    pub fn prefetch(&self, slot: Slot) {
        let net_id = self.net_id(slot).or_else(|| self.vacant_mixed.last().copied());
        prefetch_index(&self.entries, net_id.unwrap_or(0).into());
    }

    /// Enters or leaves a slot, unless that is already so.
    pub fn set(&mut self, slot: Slot, sees: bool, is_player: bool) {
        match (self.sees(slot), sees) {
            (false, true) => self.enter(slot, || is_player),
            (_, false) => self.leave(slot),
            _ => {}
        }
    }

    pub fn enter(&mut self, slot: Slot, is_player: impl FnOnce() -> bool) {
        let has_room = self.taken < MAX_NON_PLAYERS || is_player();
        let Some(net_id) = has_room.then(|| self.find_vacant(slot % BUCKETS)).flatten() else {
            self.waiting.insert(slot as u32);
            return;
        };
        if !self.waiting.is_empty() {
            self.waiting.remove(&(slot as u32));
        }
        self[net_id] =
            ViewEntry { slot: slot as u32, baseline: VersionTag::UNSENT, priority_sum: 0 };
        self.by_slot.insert(slot as u32, net_id);
        self.missing += 1;
        self.taken += 1;
    }

    pub fn leave(&mut self, slot: Slot) {
        let Some(net_id) = self.by_slot.remove(&(slot as u32)) else {
            self.waiting.remove(&(slot as u32));
            return;
        };
        let baseline = std::mem::replace(&mut self[net_id].baseline, VersionTag::LEAVING);
        self.missing -= usize::from(baseline.is_missing());
        if baseline == VersionTag::UNSENT {
            self.vacate(net_id);
        } else if let Some(block) = self.leaving.get_mut(usize::from(net_id) / BLOCK) {
            *block |= 1 << (usize::from(net_id) % BLOCK);
        }
    }

    /// Advances baselines to the versions among these acknowledged records. Says whether there are
    /// removals among them too.
    #[inline]
    pub fn advance(&mut self, records: &[(u16, VersionTag)]) -> bool {
        let (entries, mut entered, mut removals) = (&mut self.entries[..], 0, false);
        for &(net_id, tag) in records {
            let baseline = &mut entries[usize::from(net_id)].baseline;
            let (is_version, missing) = (tag != VersionTag::LEAVING, baseline.is_missing());
            let newer = (baseline.0 & 1 == 1) & (tag.0.wrapping_sub(baseline.0).cast_signed() > 0);
            *baseline = select_unpredictable(is_version & (missing | newer), tag, *baseline);
            entered += usize::from(is_version & missing);
            removals |= !is_version;
        }
        self.missing -= entered;
        removals
    }

    /// Frees a net id whose removal was in the acknowledged datagram `number`, unless an earlier
    /// ack has done so. `next` is the number of the next datagram to be written.
    pub fn removed(&mut self, net_id: u16, number: u64, next: u64) {
        if number >= self.clear_from(net_id) {
            self.clear_from[usize::from(net_id)] = next;
            self.vacate(net_id);
        }
    }

    fn find_vacant(&mut self, bucket: usize) -> Option<u16> {
        if let Some(net_id) = self.vacant_mixed.pop() {
            return Some(net_id);
        }
        let first = self.entries.len();
        if first < MIXED {
            self.grow(1);
            self.buckets.extend(first.is_multiple_of(BLOCK).then_some((first / BLOCK) as u8));
            return Some(first as u16);
        }
        self.vacant_in_bucket.resize(BUCKETS, Vec::new());
        if self.vacant_in_bucket[bucket].is_empty() && first < MAX_VIEW {
            self.grow(BLOCK);
            self.buckets.push(bucket as u8);
            self.leaving.resize(self.buckets.len(), 0);
            self.vacant_in_bucket[bucket].extend((first..first + BLOCK).rev().map(|at| at as u16));
        }
        self.vacant_in_bucket[bucket]
            .pop()
            .or_else(|| self.vacant_in_bucket.iter_mut().find_map(Vec::pop))
    }

    fn grow(&mut self, count: usize) {
        self.entries.resize(self.entries.len() + count, ViewEntry::VACANT);
        self.clear_from.resize(self.entries.len(), 0);
    }

    fn vacate(&mut self, net_id: u16) {
        self[net_id] = ViewEntry::VACANT;
        self.taken -= 1;
        if let Some(block) = self.leaving.get_mut(usize::from(net_id) / BLOCK) {
            *block &= !(1 << (usize::from(net_id) % BLOCK));
        }
        match usize::from(net_id) {
            ..MIXED => self.vacant_mixed.push(net_id),
            at => self.vacant_in_bucket[usize::from(self.buckets[at / BLOCK])].push(net_id),
        }
    }
}

impl std::ops::Index<u16> for ViewTable {
    type Output = ViewEntry;

    #[inline]
    fn index(&self, net_id: u16) -> &ViewEntry {
        &self.entries[usize::from(net_id)]
    }
}

impl std::ops::IndexMut<u16> for ViewTable {
    #[inline]
    fn index_mut(&mut self, net_id: u16) -> &mut ViewEntry {
        &mut self.entries[usize::from(net_id)]
    }
}
