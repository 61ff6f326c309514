//! Update scheduling: which of a view's entities are checked for updates on a tick.
//!
//! Usually all are. In a crowd with far more updates than fit the budget, checking them all would cost
//! more than sending what fits. The view is then *staggered*: its buckets take turns, the nearest
//! entities are checked on every other tick, and only removals on every tick. So the work follows the
//! budget, however large the crowd.

use prefetch_index::prefetch_index;
use zoneweave::{State, Tick, Vec3};
use zoneweave_engine::{Grid, PublicWorld, Slot};

use super::prefetch::prefetch_slice;
use super::view_table::{BLOCK, BUCKETS, ViewEntry, ViewTable};
use crate::version::VersionTag;

/// How many entities count as near, and how often they are chosen again.
const NEAR: usize = 64;
const CHOOSE_TICKS: usize = 6;
/// A view of up to this many entities is never staggered.
const SMALL_VIEW: usize = 512;
/// Staggering never increases while a tick has no more than this many updates, however few of them fit.
const FEW_UPDATES: usize = 160;
const FIRST_RADIUS_MM: i32 = 8000;

/// One of the entities that are checked on every other tick.
#[derive(Clone, Copy)]
struct Near {
    slot: u32,
    net_id: u16,
    /// The game's priority. While choosing, 0 marks a candidate whose net id is not yet looked up.
    priority: u8,
}

/// Scratch space that all views share.
#[derive(Default)]
pub struct Scratch {
    /// These two have a bit for each net id.
    due: Vec<u8>,
    found: Vec<u64>,
    /// The position of each entity in a scheduler's `near`.
    positions: Vec<Vec3>,
    /// Whether each slot is among the candidates.
    listed: Vec<bool>,
    candidates: Vec<Near>,
    /// A candidate's rank in the high half, and its index in the low half.
    ranks: Vec<u64>,
}

pub struct UpdateScheduler {
    /// Each bucket is checked once in this many ticks. It is a power of two.
    stride: usize,
    near: Vec<Near>,
    /// About how far away the farthest of `near` is.
    radius_mm: i32,
    /// The word of net ids at which the next ration of removals starts.
    next_removals: u16,
}

impl Default for UpdateScheduler {
    fn default() -> UpdateScheduler {
        UpdateScheduler {
            stride: 1,
            near: Vec::new(),
            radius_mm: FIRST_RADIUS_MM,
            next_removals: 0,
        }
    }
}

/// The square of a distance on the ground, in units of 16 mm.
#[inline]
fn rank(a: Vec3, b: Vec3) -> u64 {
    let part = |a: i32, b: i32| u64::from(a.abs_diff(b) >> 4).pow(2);
    part(a.x, b.x) + part(a.y, b.y)
}

/// Selects the buckets that are due. It slips by one every 256 ticks, so that a budget which runs out
/// in a fixed rhythm cannot always miss the same bucket.
#[inline]
fn phase(now: Tick) -> u8 {
    (now.0 - now.0 / 256) as u8
}

/// The indexes of the bits that are set.
#[inline]
pub fn ones(words: &[u64]) -> impl Iterator<Item = usize> {
    let (mut words, mut word, mut end) = (words.iter(), 0u64, 0);
    std::iter::from_fn(move || {
        while word == 0 {
            (word, end) = (*words.next()?, end + 64);
        }
        let bit = word.trailing_zeros() as usize;
        word &= word - 1;
        Some(end - 64 + bit)
    })
}

impl UpdateScheduler {
    #[inline]
    pub fn is_staggered(&self) -> bool {
        self.stride > 1
    }

    /// Staggers the next tick more or less, given how many `updates` this one found, the `bits` that
    /// they needed and the `room` that there was.
    #[inline]
    pub fn adapt(&mut self, visible: usize, updates: usize, bits: usize, room: usize) {
        if visible <= SMALL_VIEW {
            self.stride = 1;
        } else if updates > FEW_UPDATES && bits > room {
            self.stride = (self.stride * 2).min(BUCKETS);
        } else if updates <= FEW_UPDATES / 3 || bits < room / 2 {
            self.stride = self.stride.div_ceil(2);
        }
    }

    /// Lets an entity compete with the nearest, as if its distance were divided by its priority.
    #[inline]
    pub fn promote(&mut self, slot: Slot, net_id: u16, priority: u8, distance_mm: u32) {
        let close = distance_mm / u32::from(priority) < self.radius_mm as u32;
        if self.is_staggered() && close && self.near.len() < 4 * NEAR {
            self.near.push(Near { slot: slot as u32, net_id, priority });
        }
    }

    /// A bit for each net id, which is set if the entity is due and has an update. `own` is the
    /// viewer's slot.
    #[inline]
    pub fn find<'a, P: State>(
        &mut self,
        table: &ViewTable,
        own: Slot,
        public_world: &PublicWorld<P>,
        scratch: &'a mut Scratch,
    ) -> &'a mut [u64] {
        let (latest, now) = (public_world.latest_numbers(), public_world.tick());
        if !self.is_staggered() {
            return find_all(table, latest, &mut scratch.found);
        }
        if self.near.is_empty() || (now.0 as usize + own).is_multiple_of(CHOOSE_TICKS) {
            self.forget_departed(table);
            scratch.positions.clear();
            for near in &self.near {
                scratch.positions.push(public_world[near.slot as Slot].pos);
            }
            let (center, grid) = (public_world[own].pos, public_world.grid());
            self.choose_near(table, own, center, grid, latest.len(), scratch);
        }
        self.find_due(table, own, latest, now, scratch)
    }

    /// Leaves only about `count` removals among what was found, so that a crowd which leaves all at once
    /// does not take the whole budget. The rest are sent in the next ticks.
    #[cold]
    pub fn ration_removals(&mut self, found: &mut [u64], table: &ViewTable, mut count: usize) {
        let start = usize::from(self.next_removals).min(found.len());
        for index in (start..found.len()).chain(0..start) {
            let bytes = table.leaving().iter().skip(index * 8).take(8).rev();
            let leaving = bytes.fold(0, |word, byte| word << 8 | u64::from(*byte));
            if count == 0 {
                found[index] &= !leaving;
            } else {
                count = count.saturating_sub((found[index] & leaving).count_ones() as usize);
                self.next_removals = index as u16 + 1;
            }
        }
    }

    /// Prefetches what `find` will read first.
    #[inline]
    pub fn prefetch(&self, table: &ViewTable) {
        if self.is_staggered() {
            prefetch_slice(&self.near);
            prefetch_slice(table.buckets());
            prefetch_slice(table.leaving());
        } else {
            prefetch_slice(&table.entries[..table.entries.len().min(2048)]);
        }
    }

    /// Prefetches the entries that a staggered `find` will read next.
    #[inline]
    pub fn prefetch_due(&self, table: &ViewTable, now: Tick) {
        let (phase, mask) = (phase(now), self.stride as u8 - 1);
        for (block, bucket) in table.entries.chunks(BLOCK).zip(table.buckets()) {
            if (bucket ^ phase) & mask == 0 {
                prefetch_slice(block);
            }
        }
        for near in &self.near {
            let is_due = (near.slot as u8 ^ phase) & 1 == 0;
            prefetch_index(&table.entries, usize::from(near.net_id) * usize::from(is_due));
        }
    }

    fn find_due<'a>(
        &self,
        table: &ViewTable,
        own: Slot,
        latest: &[u32],
        now: Tick,
        Scratch { due, found, .. }: &'a mut Scratch,
    ) -> &'a mut [u64] {
        self.mark_due(table, own, now, due);
        found.clear();
        found.extend(due.as_chunks().0.iter().copied().map(u64::from_le_bytes));
        let found = &mut found[..];
        for (word, entries) in found.iter_mut().zip(table.entries.chunks(64)) {
            let (mut due, mut changed) = (*word, 0);
            while due != 0 {
                let bit = due.trailing_zeros() as usize;
                due &= due - 1;
                changed |= u64::from(entries[bit].has_update(latest)) << bit;
            }
            *word = changed;
        }
        found
    }

    fn mark_due(&self, table: &ViewTable, own: Slot, now: Tick, due: &mut Vec<u8>) {
        let (phase, mask, len) = (phase(now), self.stride as u8 - 1, table.entries.len());
        let block_bits = |bucket: &u8| if (bucket ^ phase) & mask == 0 { 0xff } else { 0 };
        due.clear();
        due.extend(table.buckets().iter().map(block_bits));
        for (due, leaving) in due.iter_mut().zip(table.leaving()) {
            *due |= leaving;
        }
        if !len.is_multiple_of(BLOCK) {
            due[len / BLOCK] &= (1 << (len % BLOCK)) - 1;
        }
        due.resize(due.len().next_multiple_of(8), 0);
        let due = &mut due[..];
        for &Near { slot, net_id, .. } in &self.near {
            let is_due = ((slot as u8 ^ phase) & 1 == 0) | (slot as Slot == own);
            due[usize::from(net_id) / BLOCK] |= u8::from(is_due) << (usize::from(net_id) % BLOCK);
        }
    }

    fn forget_departed(&mut self, table: &ViewTable) {
        self.near.retain(|near| {
            let entry = table[near.net_id];
            let in_view = !entry.is_vacant() && entry.baseline != VersionTag::LEAVING;
            in_view && entry.slot() == near.slot as Slot
        });
    }

    /// Chooses `near` from those that were near or promoted, and from a spatial search around `center`.
    fn choose_near(
        &mut self,
        table: &ViewTable,
        own: Slot,
        center: Vec3,
        grid: &Grid,
        slots: usize,
        Scratch { positions, listed, candidates, ranks, .. }: &mut Scratch,
    ) {
        listed.resize(slots, false);
        candidates.clear();
        ranks.clear();
        let mut list = |near: Near, rank: u64| {
            if !std::mem::replace(&mut listed[near.slot as Slot], true) {
                let rank = rank + u64::from(near.slot as Slot != own);
                ranks.push(rank.min(u32::MAX.into()) << 32 | candidates.len() as u64);
                candidates.push(near);
            }
        };
        // An entity is listed only once. Promotions were pushed last and have its present priority, so
        // they go first.
        for (near, pos) in self.near.drain(..).zip(positions.iter()).rev() {
            list(near, rank(center, *pos) / u64::from(near.priority).pow(2));
        }
        let reach = (self.radius_mm as u64 >> 4).pow(2);
        grid.visit(center, self.radius_mm, |slot, pos| {
            let rank = rank(center, pos);
            if rank <= reach {
                list(Near { slot: slot as u32, net_id: 0, priority: 0 }, rank);
            }
        });
        for near in candidates.iter() {
            listed[near.slot as Slot] = false;
        }
        self.radius_mm = if ranks.len() >= NEAR {
            let last = *ranks.select_nth_unstable(NEAR - 1).1 >> 32;
            (last.isqrt() as i32 + 1) << 4
        } else {
            (self.radius_mm + self.radius_mm / 2).min(1 << 20)
        };
        for rank in ranks.iter().take(NEAR) {
            let near = candidates[*rank as u32 as usize];
            if near.priority > 0 {
                self.near.push(near);
            } else if let Some(net_id) = table.net_id(near.slot as Slot) {
                self.near.push(Near { net_id, priority: 1, ..near });
            }
        }
    }
}

fn find_all<'a>(table: &ViewTable, latest: &[u32], found: &'a mut Vec<u64>) -> &'a mut [u64] {
    let add = |bits: u64, entry: &ViewEntry| bits * 2 + u64::from(entry.has_update(latest));
    let word = |chunk: &[ViewEntry]| chunk.iter().fold(0, add).reverse_bits() >> (64 - chunk.len());
    found.clear();
    found.extend(table.entries.chunks(64).map(word));
    found
}
