//! Writes the records of one neighbour's ghost frames, and keeps each frame within a size.
//!
//! Each record is a length and a bit string of its own, so the neighbour's limits apply to it alone.
//! Small records have an allowance that large ones cannot use. An entity whose news does not fit waits
//! its turn, and is then sent whole. One that is too large for any frame is no ghost until it changes.

use std::collections::VecDeque;

use bytes::Bytes;
use rustc_hash::{FxHashMap, FxHashSet};
use zoneweave::codec::BitWriter;
use zoneweave::{EntityId, Rect, State, ZoneId};
use zoneweave_engine::{PublicWorld, Slot};
use zoneweave_wire::record::{is_sendable, write_delta, write_id, write_whole};

/// The two bits that start each record. The sender's slot follows them.
pub mod kind {
    pub const BITS: u32 = 2;
    /// An id, a move count and a whole version.
    pub const ENTER: u64 = 0;
    pub const DELTA: u64 = 1;
    pub const REMOVE: u64 = 2;
    /// The zone that has it now.
    pub const HANDED: u64 = 3;
}

/// One entity's news is small up to this size, and one frame has this much of such news.
const MAX_SMALL_BYTES: usize = 4 << 10;
const MAX_FRAME_SMALL_BYTES: usize = 2 << 20;
/// All other news gets this much for each frame, and may save up a few frames' worth.
const LARGE_BYTES_PER_FRAME: isize = 256 << 10;
const MAX_LARGE_CREDIT_BYTES: isize = 1 << 20;

/// What the zone knows of an entity's changes of zone.
pub trait Travels {
    fn moves(&self, id: EntityId) -> u64;

    /// Where it went, if it was handed off in this tick.
    fn handed_to(&self, id: EntityId) -> Option<ZoneId>;
}

/// One frame's records, as they are written.
#[derive(Default)]
pub struct Page {
    bytes: Vec<u8>,
    small_bytes: usize,
    record: BitWriter,
    /// How many entities were found too large, until it is taken.
    pub oversized: u64,
}

impl Page {
    fn start(&mut self, kind: u64, slot: Slot) -> &mut BitWriter {
        self.record.clear();
        self.record.bits(kind, kind::BITS);
        self.record.number(slot as u64, 6);
        &mut self.record
    }

    fn finish(&mut self) {
        prost::encoding::encode_varint(self.record.bytes().len() as u64, &mut self.bytes);
        self.bytes.extend_from_slice(self.record.bytes());
    }

    pub fn take(&mut self) -> Bytes {
        let records = Bytes::copy_from_slice(&self.bytes);
        self.bytes.clear();
        self.small_bytes = 0;
        records
    }
}

/// Takes the next record from a frame's, unless its length is wrong.
pub fn split_record<'a>(records: &mut &'a [u8]) -> Option<&'a [u8]> {
    let len = prost::encoding::decode_varint(records).ok()?;
    records.split_off(..usize::try_from(len).ok()?)
}

pub struct Records {
    /// The ground on which an entity is a ghost for this neighbour.
    pub band: Rect,
    /// The last version sent of each slot.
    sent: FxHashMap<Slot, u32>,
    /// The slots whose news did not fit. The queue may also have some that no longer wait.
    waiting: FxHashSet<Slot>,
    queue: VecDeque<Slot>,
    /// The hash of each state that was too large.
    oversized: FxHashMap<Slot, u64>,
    large_credit: isize,
}

impl Records {
    pub fn new(band: Rect) -> Records {
        let (sent, waiting, queue, oversized) = Default::default();
        Records { band, sent, waiting, queue, oversized, large_credit: MAX_LARGE_CREDIT_BYTES }
    }

    pub fn is_behind(&self) -> bool {
        !self.waiting.is_empty()
    }

    /// Writes a tick's news of some slots, and says whether any concerns this neighbour.
    pub fn write<P: State>(
        &mut self,
        (public_world, slots): (&PublicWorld<P>, impl Iterator<Item = Slot>),
        travels: &impl Travels,
        page: &mut Page,
    ) -> bool {
        self.large_credit = (self.large_credit + LARGE_BYTES_PER_FRAME).min(MAX_LARGE_CREDIT_BYTES);
        let mut concerned = self.is_behind();
        slots.for_each(|slot| concerned |= self.write_slot((public_world, slot), travels, page));
        while self.large_credit > 0
            && let Some(slot) = self.queue.pop_front()
        {
            let start = page.bytes.len();
            if self.waiting.remove(&slot) && self.write_whole((public_world, slot), travels, page) {
                self.sent.insert(slot, public_world[slot].history.latest().number);
                self.large_credit -= (page.bytes.len() - start) as isize;
            }
        }
        concerned
    }

    fn write_slot<P: State>(
        &mut self,
        (public_world, slot): (&PublicWorld<P>, Slot),
        travels: &impl Travels,
        page: &mut Page,
    ) -> bool {
        let (replica, inside) = (&public_world[slot], self.band.contains(public_world[slot].pos));
        let concerned = (inside && replica.local) || self.sent.contains_key(&slot);
        if concerned && !self.waiting.contains(&slot) {
            self.write_news((public_world, slot), travels, page);
        }
        if inside && replica.local && !replica.removed {
            return true;
        }
        self.waiting.remove(&slot);
        self.oversized.remove(&slot);
        if self.sent.remove(&slot).is_some() {
            match travels.handed_to(replica.id).filter(|_| inside) {
                Some(zone) => page.start(kind::HANDED, slot).number(zone.0.into(), 12),
                None => _ = page.start(kind::REMOVE, slot),
            }
            page.finish();
        }
        concerned
    }

    /// Writes every version that the neighbour lacks, or has the slot wait.
    fn write_news<P: State>(
        &mut self,
        (public_world, slot): (&PublicWorld<P>, Slot),
        travels: &impl Travels,
        page: &mut Page,
    ) {
        let (history, start, mut sendable) = (&public_world[slot].history, page.bytes.len(), true);
        match self.sent.get(&slot).and_then(|number| history.numbered(*number)) {
            Some(mut base) => {
                while let Some(next) = history.numbered(base.number.wrapping_add(1)) {
                    write_delta(&next, &base, public_world.tick(), page.start(kind::DELTA, slot));
                    sendable &= is_sendable(&page.record);
                    page.finish();
                    base = next;
                }
            }
            None if self.write_whole((public_world, slot), travels, page) => {}
            None => return,
        }
        let bytes = page.bytes.len() - start;
        if bytes <= MAX_SMALL_BYTES && page.small_bytes + bytes <= MAX_FRAME_SMALL_BYTES {
            page.small_bytes += bytes;
        } else if sendable && !self.is_behind() && bytes as isize <= self.large_credit {
            self.large_credit -= bytes as isize;
        } else {
            page.bytes.truncate(start);
            self.waiting.insert(slot);
            return self.queue.push_back(slot);
        }
        self.sent.insert(slot, history.latest().number);
    }

    /// Says whether it did. If the state is too large, it removes the ghost instead.
    fn write_whole<P: State>(
        &mut self,
        (public_world, slot): (&PublicWorld<P>, Slot),
        travels: &impl Travels,
        page: &mut Page,
    ) -> bool {
        let (id, latest) = (public_world[slot].id, public_world[slot].history.latest());
        if self.oversized.get(&slot) == Some(&latest.state_hash) {
            return false;
        }
        let record = page.start(kind::ENTER, slot);
        write_id(id, record);
        record.number(travels.moves(id), 2);
        write_whole(&latest, public_world.tick(), record);
        if is_sendable(record) {
            self.oversized.remove(&slot);
            page.finish();
            return true;
        }
        self.oversized.insert(slot, latest.state_hash);
        page.oversized += 1;
        if self.sent.remove(&slot).is_some() {
            page.start(kind::REMOVE, slot);
            page.finish();
        }
        false
    }
}

#[cfg(test)]
mod tests {
    use zoneweave::codec::BitReader;
    use zoneweave::{Body, Layout, PlayerId, Tick};

    use super::*;

    struct Homebodies;

    impl Travels for Homebodies {
        fn moves(&self, _: EntityId) -> u64 {
            0
        }

        fn handed_to(&self, _: EntityId) -> Option<ZoneId> {
            None
        }
    }

    /// Has entities of these sizes appear at once, and then a small one change on every tick. Returns
    /// each frame's length and the slots in it.
    fn frames(sizes: &[usize], ticks: u64) -> Vec<(usize, Vec<Slot>)> {
        let mut records = Records::new(Layout::new(1, 1, 64).unwrap().bounds());
        let (mut public_world, mut page) = (PublicWorld::new(Tick(0), 8), Page::default());
        let frame = |tick| {
            public_world.begin(Tick(tick));
            let big = sizes.iter().filter(|_| tick == 1).map(|bytes| "x".repeat(*bytes));
            for (id, name) in (1..).zip(big).chain([(0, tick.to_string())]) {
                public_world.show(PlayerId(id).into(), true, Tick(tick), Body::default(), &name);
            }
            public_world.finish();
            records.write(
                (&public_world, public_world.touched().iter().copied()),
                &Homebodies,
                &mut page,
            );
            let (bytes, mut slots) = (page.take(), Vec::new());
            let rest = &mut &bytes[..];
            while let Some(record) = split_record(rest) {
                let input = &mut BitReader::new(record);
                input.bits(kind::BITS).unwrap();
                slots.push(input.number(6).unwrap());
            }
            (bytes.len(), slots)
        };
        (1..=ticks).map(frame).collect()
    }

    #[test]
    fn large_states_are_spread_over_frames_and_hold_up_no_small_one() {
        let frames = frames(&[900_000; 20], 80);
        assert!(frames.iter().all(|(bytes, slots)| *bytes < 2 << 20 && slots.contains(&20)));
        let large = frames.iter().flat_map(|(_, slots)| slots).filter(|slot| **slot != 20);
        assert!(large.copied().eq(0..20));
    }

    #[test]
    fn a_crowd_that_is_too_much_for_one_frame_comes_in_several() {
        let frames = frames(&[1000; 5000], 12);
        assert!(frames.iter().all(|(bytes, _)| *bytes < 4 << 20));
        let slots = FxHashSet::from_iter(frames.into_iter().flat_map(|(_, slots)| slots));
        assert_eq!(slots.len(), 5001);
    }
}
