//! Which of a view's places are looked at on a tick.
//!
//! Usually all are. When there is far more news than fits, reading it all would cost more than
//! sending what does. Then lanes take turns, the nearest figures are looked at every other tick,
//! and only removals on every tick. So the work follows the budget, however large the crowd.

use prefetch_index::prefetch_index;
use zoneweave::{State, Tick, Vec3};
use zoneweave_engine::{PublicWorld, Slot};

use super::prefetch::prefetch_slice;
use super::view_table::{BLOCK, BUCKETS, VersionTag, ViewEntry, ViewTable};

/// How many figures count as near, and how often they are chosen anew.
const NEAR: usize = 64;
const CHOOSE_TICKS: usize = 6;
/// A view of up to so many figures is always looked at whole.
const SMALL_VIEW: usize = 512;
/// Up to so much news is weighed on every tick, however little of it fits.
const PLENTY: usize = 160;
const FIRST_RADIUS_MM: i32 = 8000;

#[derive(Clone, Copy)]
struct Near {
    slot: u32,
    place: u16,
    /// It is 0 only while choosing, for one whose place has yet to be looked up.
    priority: u8,
}

/// Room that all views share.
#[derive(Default)]
pub struct Scratch {
    /// Each has a bit for each place.
    due: Vec<u8>,
    found: Vec<u64>,
    /// Whether each slot is among the candidates.
    listed: Vec<bool>,
    candidates: Vec<Near>,
    /// A candidate's rank, above its index.
    ranks: Vec<u64>,
}

pub struct UpdateScheduler {
    /// A lane's turn comes once in so many ticks. It is a power of two.
    stride: usize,
    near: Vec<Near>,
    /// About how far away the last of those is.
    radius_mm: i32,
    /// The word of places at which the next turn of removals starts.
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

/// It slips now and then, so that no rhythm in the budget can keep missing a lane.
#[inline]
fn phase(now: Tick) -> u8 {
    (now.0 - now.0 / 256) as u8
}

/// The numbers of the bits that are set.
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

    /// Fits the next tick's share of the lanes to the count and size of this one's news.
    #[inline]
    pub fn adapt(&mut self, visible: usize, (offered, bits): (usize, usize), room: usize) {
        if visible <= SMALL_VIEW {
            self.stride = 1;
        } else if offered > PLENTY && bits > room {
            self.stride = (self.stride * 2).min(BUCKETS);
        } else if offered <= PLENTY / 3 || bits < room / 2 {
            self.stride = self.stride.div_ceil(2);
        }
    }

    /// Lets a figure of high priority compete with the nearest, as if it were so many times nearer.
    #[inline]
    pub fn promote(&mut self, slot: Slot, place: u16, priority: u8, distance_mm: u32) {
        let close = distance_mm / u32::from(priority) < self.radius_mm as u32;
        if self.is_staggered() && close && self.near.len() < 4 * NEAR {
            self.near.push(Near { slot: slot as u32, place, priority });
        }
    }

    /// A bit for each place, which is set if it is due and has news.
    #[inline]
    pub fn find<'a, P: State>(
        &mut self,
        (table, own): (&ViewTable, Slot),
        public_world: &PublicWorld<P>,
        scratch: &'a mut Scratch,
    ) -> &'a mut [u64] {
        let latest = public_world.latest_numbers();
        scratch.found.clear();
        if !self.is_staggered() {
            let add = |bits: u64, place: &ViewEntry| bits * 2 + u64::from(place.has_update(latest));
            let word =
                |all: &[ViewEntry]| all.iter().fold(0, add).reverse_bits() >> (64 - all.len());
            scratch.found.extend(table.all.chunks(64).map(word));
            return &mut scratch.found;
        }
        if self.near.is_empty()
            || (public_world.tick().0 as usize + own).is_multiple_of(CHOOSE_TICKS)
        {
            self.choose_near((table, own), public_world, scratch);
        }
        self.mark_due((table, own), public_world.tick(), &mut scratch.due);
        scratch.found.extend(scratch.due.as_chunks().0.iter().copied().map(u64::from_le_bytes));
        let found = &mut scratch.found[..];
        for (word, table) in found.iter_mut().zip(table.all.chunks(64)) {
            let add = |bits, bit: usize| bits | u64::from(table[bit].has_update(latest)) << bit;
            *word = ones(&[*word]).fold(0, add);
        }
        found
    }

    /// Leaves only about `count` removals among what was found, so that a crowd which goes all at once
    /// does not take the whole budget. The rest have their turns in the next ticks.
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

    /// Starts fetching what `find` will read first.
    #[inline]
    pub fn prefetch(&self, table: &ViewTable) {
        if self.is_staggered() {
            prefetch_slice(&self.near);
            prefetch_slice(table.buckets());
            prefetch_slice(table.leaving());
        } else {
            prefetch_slice(&table.all[..table.all.len().min(2048)]);
        }
    }

    /// The same for what it will read next.
    #[inline]
    pub fn prefetch_due(&self, table: &ViewTable, now: Tick) {
        if !self.is_staggered() {
            return;
        }
        let (phase, mask) = (phase(now), self.stride as u8 - 1);
        for (block, bucket) in table.all.chunks(BLOCK).zip(table.buckets()) {
            if (bucket ^ phase) & mask == 0 {
                prefetch_slice(block);
            }
        }
        for near in &self.near {
            let is_due = (near.slot as u8 ^ phase) & 1 == 0;
            prefetch_index(&table.all, usize::from(near.place) * usize::from(is_due));
        }
    }

    fn mark_due(&self, (table, own): (&ViewTable, Slot), now: Tick, due: &mut Vec<u8>) {
        let (phase, mask, len) = (phase(now), self.stride as u8 - 1, table.all.len());
        due.clear();
        due.extend(
            table
                .buckets()
                .iter()
                .map(|bucket| if (bucket ^ phase) & mask == 0 { 0xff } else { 0 }),
        );
        due.iter_mut().zip(table.leaving()).for_each(|(due, leaving)| *due |= leaving);
        if !len.is_multiple_of(BLOCK) {
            due[len / BLOCK] &= (1 << (len % BLOCK)) - 1;
        }
        due.resize(due.len().next_multiple_of(8), 0);
        let due = &mut due[..];
        for &Near { slot, place, .. } in &self.near {
            let is_due = ((slot as u8 ^ phase) & 1 == 0) | (slot as Slot == own);
            due[usize::from(place) / BLOCK] |= u8::from(is_due) << (usize::from(place) % BLOCK);
        }
    }

    fn choose_near<P: State>(
        &mut self,
        (table, own): (&ViewTable, Slot),
        public_world: &PublicWorld<P>,
        Scratch { listed, candidates, ranks, .. }: &mut Scratch,
    ) {
        listed.resize(public_world.latest_numbers().len(), false);
        candidates.clear();
        ranks.clear();
        let mut list = |near: Near, rank: u64| {
            if !std::mem::replace(&mut listed[near.slot as Slot], true) {
                ranks.push(rank.min(u32::MAX.into()) << 32 | candidates.len() as u64);
                candidates.push(near);
            }
        };
        let (center, reach) = (public_world[own].pos, (self.radius_mm as u64 >> 4).pow(2));
        // Those that were promoted come last, and have the priority that counts.
        for near in self.near.drain(..).rev() {
            let place = table[near.place];
            let in_view = !place.is_vacant() && place.baseline != VersionTag::LEAVING;
            if place.slot() == near.slot as Slot && in_view {
                let rank =
                    rank(center, public_world[place.slot()].pos) / u64::from(near.priority).pow(2);
                list(near, rank + u64::from(place.slot() != own));
            }
        }
        public_world.grid().visit(center, self.radius_mm, |slot, pos| {
            let rank = rank(center, pos);
            if rank <= reach {
                let near = Near { slot: slot as u32, place: 0, priority: 0 };
                list(near, rank + u64::from(slot != own));
            }
        });
        candidates.iter().for_each(|near| listed[near.slot as Slot] = false);
        self.radius_mm = if ranks.len() >= NEAR {
            let last = *ranks.select_nth_unstable(NEAR - 1).1 >> 32;
            (last.isqrt() as i32 + 1) << 4
        } else {
            (self.radius_mm + self.radius_mm / 2).min(1 << 20)
        };
        self.near.extend(ranks.iter().take(NEAR).filter_map(|rank| {
            let near = candidates[*rank as u32 as usize];
            match near.priority {
                0 => Some(Near { place: table.of(near.slot as Slot)?, priority: 1, ..near }),
                _ => Some(near),
            }
        }));
    }
}
