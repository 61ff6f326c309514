//! The places of one view: which figure each has, and what the client is known to hold of it.
//!
//! Every viewer's places are read on every tick, so a place is twelve bytes and finding those with
//! news takes no branch. A place is reused only once its removal is acknowledged.

use std::collections::BTreeSet;
use std::hint::select_unpredictable;

use prefetch_index::prefetch_index;
use rustc_hash::FxHashMap;
use zoneweave_engine::Slot;
use zoneweave_wire::MAX_VIEW;

/// Places come in blocks, each of which is in one lane. A view that has too much news looks at only
/// some lanes on each tick. A figure is put in the lane of its slot where that can be done, so that
/// such views all send it on the same ticks, and share its encodings.
pub const BUCKETS: usize = 32;
pub const BLOCK: usize = 8;
/// The first places take any figure, so that a small view has no gaps.
const MIXED: usize = BUCKETS * BLOCK;

/// The last places are for players alone, so that no flood of other entities can hide one.
const MAX_NON_PLAYERS: usize = MAX_VIEW - 8192;

/// Set in the slot of a place that is vacant, or is waiting for a parcel.
const MUTED: u32 = 1 << 31;

/// What a client has at a place, or is sent for it. An odd one stands for a version.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct VersionTag(pub u32);

impl VersionTag {
    /// In view, and never yet sent.
    pub const UNSENT: VersionTag = VersionTag(0);
    /// Sent, and never yet acknowledged.
    const UNACKED: VersionTag = VersionTag(2);
    /// Out of view, which the client is being told.
    pub const LEAVING: VersionTag = VersionTag(4);
    const VACANT: VersionTag = VersionTag(6);

    #[inline]
    pub fn of(version: u32) -> VersionTag {
        VersionTag(version << 1 | 1)
    }

    /// The number of the version that it stands for, given that of a later one.
    #[inline]
    pub fn version(self, later: u32) -> Option<u32> {
        (self.0 & 1 == 1)
            .then(|| later.wrapping_sub(VersionTag::of(later).0.wrapping_sub(self.0) >> 1))
    }

    /// Whether the client may have nothing of a figure that is in view.
    #[inline]
    pub fn is_missing(self) -> bool {
        self == VersionTag::UNSENT || self == VersionTag::UNACKED
    }
}

#[derive(Clone, Copy, Debug)]
pub struct ViewEntry {
    slot: u32,
    pub baseline: VersionTag,
    /// Grows each time that its news is weighed, until it is sent.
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

    /// While a parcel is on its way nothing else is sent. Not even a removal, which could overtake
    /// the parcel and leave the entity there for ever.
    pub fn set_in_reliable(&mut self, in_reliable: bool) {
        self.slot = self.slot & !MUTED | if in_reliable { MUTED } else { 0 };
    }
}

#[derive(Default)]
pub struct ViewTable {
    pub all: Vec<ViewEntry>,
    /// How many figures are in view of which the client may have nothing.
    missing: usize,
    by_slot: FxHashMap<u32, u16>,
    /// For each place, the first datagram that cannot be about an earlier tenant.
    clear_from: Vec<u64>,
    buckets: Vec<u8>,
    /// A bit for each place, set while it is leaving. It is empty until the view outgrows `MIXED`.
    leaving: Vec<u8>,
    vacant_mixed: Vec<u16>,
    vacant_in_bucket: Vec<Vec<u16>>,
    taken: usize,
    /// The figures that are in range and wait for a place.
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

    /// The lane of each block.
    #[inline]
    pub fn buckets(&self) -> &[u8] {
        &self.buckets
    }

    #[inline]
    pub fn leaving(&self) -> &[u8] {
        &self.leaving
    }

    pub fn clear_from(&self, index: u16) -> u64 {
        self.clear_from[usize::from(index)]
    }

    #[inline]
    pub fn of(&self, slot: Slot) -> Option<u16> {
        self.by_slot.get(&(slot as u32)).copied()
    }

    pub fn sees(&self, slot: Slot) -> bool {
        self.of(slot).is_some()
    }

    /// How many places wait for the client to acknowledge their removal.
    #[inline]
    pub fn removals(&self) -> usize {
        self.taken - self.by_slot.len()
    }

    /// Gives the places that have become vacant to figures that wait. Says whether some still do.
    #[inline]
    pub fn fill_vacancies(&mut self) -> bool {
        while !self.waiting.is_empty() && self.taken < MAX_NON_PLAYERS {
            self.waiting
                .pop_first()
                .into_iter()
                .for_each(|slot| self.enter(slot as Slot, || false));
        }
        !self.waiting.is_empty()
    }

    /// Starts fetching what entering or leaving a slot will read.
    #[inline]
    pub fn prefetch(&self, slot: Slot) {
        let index = self.of(slot).or_else(|| self.vacant_mixed.last().copied());
        prefetch_index(&self.all, index.unwrap_or(0).into());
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
        let Some(index) = has_room.then(|| self.find_vacant(slot % BUCKETS)).flatten() else {
            self.waiting.insert(slot as u32);
            return;
        };
        if !self.waiting.is_empty() {
            self.waiting.remove(&(slot as u32));
        }
        self[index] =
            ViewEntry { slot: slot as u32, baseline: VersionTag::UNSENT, priority_sum: 0 };
        self.by_slot.insert(slot as u32, index);
        self.missing += 1;
        self.taken += 1;
    }

    pub fn leave(&mut self, slot: Slot) {
        let Some(index) = self.by_slot.remove(&(slot as u32)) else {
            self.waiting.remove(&(slot as u32));
            return;
        };
        let baseline = std::mem::replace(&mut self[index].baseline, VersionTag::LEAVING);
        self.missing -= usize::from(baseline.is_missing());
        if baseline == VersionTag::UNSENT {
            self.vacate(index);
        } else if let Some(block) = self.leaving.get_mut(usize::from(index) / BLOCK) {
            *block |= 1 << (usize::from(index) % BLOCK);
        }
    }

    /// The client has the versions among these records. Says whether there are removals too.
    #[inline]
    pub fn advance(&mut self, records: &[(u16, VersionTag)]) -> bool {
        let (all, mut entered, mut removals) = (&mut self.all[..], 0, false);
        for &(index, tag) in records {
            let baseline = &mut all[usize::from(index)].baseline;
            let (is_version, missing) = (tag != VersionTag::LEAVING, baseline.is_missing());
            let newer = (baseline.0 & 1 == 1) & (tag.0.wrapping_sub(baseline.0).cast_signed() > 0);
            *baseline = select_unpredictable(is_version & (missing | newer), tag, *baseline);
            entered += usize::from(is_version & missing);
            removals |= !is_version;
        }
        self.missing -= entered;
        removals
    }

    /// The client has datagram `number`, which emptied a place. `next` is the next to be written.
    pub fn removed(&mut self, index: u16, number: u64, next: u64) {
        if number >= self.clear_from(index) {
            self.clear_from[usize::from(index)] = next;
            self.vacate(index);
        }
    }

    fn find_vacant(&mut self, bucket: usize) -> Option<u16> {
        if let Some(index) = self.vacant_mixed.pop() {
            return Some(index);
        }
        let first = self.all.len();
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
        self.all.resize(self.all.len() + count, ViewEntry::VACANT);
        self.clear_from.resize(self.all.len(), 0);
    }

    fn vacate(&mut self, index: u16) {
        self[index] = ViewEntry::VACANT;
        self.taken -= 1;
        if let Some(block) = self.leaving.get_mut(usize::from(index) / BLOCK) {
            *block &= !(1 << (usize::from(index) % BLOCK));
        }
        match usize::from(index) {
            ..MIXED => self.vacant_mixed.push(index),
            at => self.vacant_in_bucket[usize::from(self.buckets[at / BLOCK])].push(index),
        }
    }
}

impl std::ops::Index<u16> for ViewTable {
    type Output = ViewEntry;

    #[inline]
    fn index(&self, index: u16) -> &ViewEntry {
        &self.all[usize::from(index)]
    }
}

impl std::ops::IndexMut<u16> for ViewTable {
    #[inline]
    fn index_mut(&mut self, index: u16) -> &mut ViewEntry {
        &mut self.all[usize::from(index)]
    }
}
