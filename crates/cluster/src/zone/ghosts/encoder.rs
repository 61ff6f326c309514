//! Encodes the records of one neighbour's ghost frames, and keeps each frame within a size.
//!
//! Each record is a length and a bit string of its own, so the decoder's limits apply to it alone.
//! Small records have an allowance that large ones cannot use. An entity whose update does not fit waits
//! its turn, and is then sent whole. One that is too large for any frame has no ghost until it changes.
//!
//! A neighbour of another build is sent each state as their common client version has it. An entity that
//! has no form there has no ghost.

use std::borrow::Cow;
use std::collections::VecDeque;

use bytes::Bytes;
use rustc_hash::{FxHashMap, FxHashSet};
use zoneweave::codec::{BitWriter, ClientVersion};
use zoneweave::{EntityId, Rect, State, Tick};
use zoneweave_engine::{PublicWorld, Slot, Version};
use zoneweave_wire::forms::downgrade;
use zoneweave_wire::record::{is_sendable, write_delta, write_id, write_whole};

use super::far_seen::FarSeen;
use super::owners::GhostOwners;

/// The two bits that start each record. The sender's slot follows them.
pub mod kind {
    pub const BITS: u32 = 2;
    /// An id, a move count and a whole version.
    pub const ENTER: u64 = 0;
    pub const DELTA: u64 = 1;
    pub const REMOVE: u64 = 2;
    /// The zone that has the entity now.
    pub const HANDED: u64 = 3;
}

/// One entity's update is small up to this size.
const MAX_SMALL_BYTES: usize = 4 << 10;
const MAX_FRAME_SMALL_BYTES: usize = 2 << 20;
/// All other updates get this much for each frame, and may save up a few frames' worth.
const LARGE_BYTES_PER_FRAME: isize = 256 << 10;
const MAX_LARGE_CREDIT_BYTES: isize = 1 << 20;

/// What frames are made from.
pub struct Source<'a, P, M> {
    pub world: &'a PublicWorld<P>,
    pub owners: &'a GhostOwners,
    /// Gives an entity's count of handoffs.
    pub moves: M,
    /// The game's `concealed`.
    pub concealed: &'a dyn Fn(&P) -> bool,
    pub far_seen: &'a FarSeen,
    /// The frames are for zones that get only the far-seen entities.
    pub is_far: bool,
}

impl<P: State, M> Source<'_, P, M> {
    /// The slots that may have news in this tick.
    pub fn changed(&self) -> &[Slot] {
        if self.is_far { self.far_seen.changed() } else { self.world.touched() }
    }

    /// Whether an entity stands where it is a ghost for the zone that has this band.
    #[inline]
    pub fn shows(&self, band: Rect, slot: Slot) -> bool {
        match self.far_seen.extra_mm(slot) {
            Some(extra_mm) => band.grown(extra_mm).contains(self.world.anchor(slot)),
            None => !self.is_far && band.contains(self.world.anchor(slot)),
        }
    }

    /// A state as a client version has it. A concealed entity has no form in a version that lacks what
    /// conceals it, since a zone of that version would show it to everyone.
    pub fn form<'s>(&self, slot: Slot, state: &'s P, version: ClientVersion) -> Option<Cow<'s, P>> {
        if version == ClientVersion::ALL {
            return Some(Cow::Borrowed(state));
        }
        self.world.watch(slot, || {
            let form = downgrade(state.clone(), version)?;
            (!(self.concealed)(state) || (self.concealed)(&form)).then_some(Cow::Owned(form))
        })
    }

    /// Writes a delta at the writer's client version, unless either state has no form there.
    fn write_delta(
        &self,
        slot: Slot,
        next: &Version<'_, P>,
        base: &Version<'_, P>,
        tick: Tick,
        out: &mut BitWriter,
    ) -> Option<()> {
        if std::ptr::eq(next.state, base.state) {
            write_delta(next, base, tick, out);
        } else {
            let version = out.version();
            let (new, old) =
                (self.form(slot, next.state, version)?, self.form(slot, base.state, version)?);
            let (next, base) =
                (Version { state: &*new, ..*next }, Version { state: &*old, ..*base });
            write_delta(&next, &base, tick, out);
        }
        Some(())
    }
}

/// One frame's records, as they are written.
#[derive(Default)]
pub struct FrameBuffer {
    bytes: Vec<u8>,
    small_bytes: usize,
    record: BitWriter,
    oversized: u64,
}

impl FrameBuffer {
    fn start_record(&mut self, kind: u64, slot: Slot) -> &mut BitWriter {
        self.record.clear();
        self.record.bits(kind, kind::BITS);
        self.record.number(slot as u64, 6);
        &mut self.record
    }

    fn finish_record(&mut self) {
        prost::encoding::encode_varint(self.record.bytes().len() as u64, &mut self.bytes);
        self.bytes.extend_from_slice(self.record.bytes());
    }

    pub fn take(&mut self) -> Bytes {
        let records = Bytes::copy_from_slice(&self.bytes);
        self.bytes.clear();
        self.small_bytes = 0;
        records
    }

    /// How many entities were found too large since the last call.
    pub fn take_oversized(&mut self) -> u64 {
        std::mem::take(&mut self.oversized)
    }
}

/// Takes the next record from a frame's, unless its length is wrong.
pub fn split_record<'a>(records: &mut &'a [u8]) -> Option<&'a [u8]> {
    let len = prost::encoding::decode_varint(records).ok()?;
    records.split_off(..usize::try_from(len).ok()?)
}

pub struct FeedEncoder {
    band: Rect,
    client_version: ClientVersion,
    /// The last version sent of each slot.
    sent: FxHashMap<Slot, u32>,
    /// The slots whose updates did not fit. The queue may also have some that no longer wait.
    waiting: FxHashSet<Slot>,
    queue: VecDeque<Slot>,
    /// The hash of each state that was too large.
    oversized: FxHashMap<Slot, u64>,
    large_credit: isize,
}

impl FeedEncoder {
    pub fn new(band: Rect, client_version: ClientVersion) -> FeedEncoder {
        let (sent, waiting, queue, oversized) = Default::default();
        let large_credit = MAX_LARGE_CREDIT_BYTES;
        FeedEncoder { band, client_version, sent, waiting, queue, oversized, large_credit }
    }

    pub fn band(&self) -> Rect {
        self.band
    }

    pub fn is_behind(&self) -> bool {
        !self.waiting.is_empty()
    }

    /// Writes a tick's updates of some slots, and says whether any concerns this neighbour.
    pub fn write<P: State>(
        &mut self,
        slots: &[Slot],
        source: &Source<'_, P, impl Fn(EntityId) -> u64>,
        buffer: &mut FrameBuffer,
    ) -> bool {
        self.large_credit = (self.large_credit + LARGE_BYTES_PER_FRAME).min(MAX_LARGE_CREDIT_BYTES);
        buffer.record.set_version(self.client_version);
        let mut any_concerned = self.is_behind();
        for &slot in slots {
            let replica = &source.world[slot];
            let inside = source.shows(self.band, slot);
            let concerned = (inside && replica.local) || self.sent.contains_key(&slot);
            if concerned && !self.waiting.contains(&slot) {
                self.write_update(slot, source, buffer);
            }
            if !inside || !replica.local || replica.removed {
                self.retire(slot, inside.then_some(replica.id), source.owners, buffer);
            }
            any_concerned |= concerned;
        }
        while let Some(slot) = self.next_waiting() {
            let start = buffer.bytes.len();
            if self.write_whole(slot, source, buffer) {
                let version = source.world[slot].history.latest().number;
                self.charge_large(slot, version, buffer.bytes.len() - start);
            }
        }
        any_concerned
    }

    /// Writes every version that the neighbour lacks, or has the slot wait.
    fn write_update<P: State>(
        &mut self,
        slot: Slot,
        source: &Source<'_, P, impl Fn(EntityId) -> u64>,
        buffer: &mut FrameBuffer,
    ) {
        let (history, tick) = (&source.world[slot].history, source.world.tick());
        let (start, mut sendable) = (buffer.bytes.len(), true);
        match self.sent.get(&slot).and_then(|number| history.numbered(*number)) {
            Some(mut base) => {
                while let Some(next) = history.numbered(base.number.wrapping_add(1)) {
                    let record = buffer.start_record(kind::DELTA, slot);
                    if source.write_delta(slot, &next, &base, tick, record).is_none() {
                        buffer.bytes.truncate(start);
                        self.remove_ghost(slot, buffer);
                        return self.write_update(slot, source, buffer);
                    }
                    sendable &= is_sendable(&buffer.record);
                    buffer.finish_record();
                    base = next;
                }
            }
            None if self.write_whole(slot, source, buffer) => {}
            None => return,
        }
        self.keep_or_defer(slot, history.latest().number, start, sendable, buffer);
    }

    /// Says whether it wrote the state. If that is too large or has no form, it removes the ghost instead.
    fn write_whole<P: State>(
        &mut self,
        slot: Slot,
        source: &Source<'_, P, impl Fn(EntityId) -> u64>,
        buffer: &mut FrameBuffer,
    ) -> bool {
        let (id, latest) = (source.world[slot].id, source.world[slot].history.latest());
        if self.is_oversized(slot, latest.state_hash) {
            return false;
        }
        let Some(state) = source.form(slot, latest.state, self.client_version) else {
            self.remove_ghost(slot, buffer);
            return false;
        };
        let record = buffer.start_record(kind::ENTER, slot);
        write_id(id, record);
        record.number((source.moves)(id), 2);
        write_whole(&Version { state: &*state, ..latest }, source.world.tick(), record);
        self.finish_whole(slot, latest.state_hash, buffer)
    }

    fn is_oversized(&self, slot: Slot, state_hash: u64) -> bool {
        self.oversized.get(&slot) == Some(&state_hash)
    }

    fn finish_whole(&mut self, slot: Slot, state_hash: u64, buffer: &mut FrameBuffer) -> bool {
        if is_sendable(&buffer.record) {
            self.oversized.remove(&slot);
            buffer.finish_record();
            return true;
        }
        self.oversized.insert(slot, state_hash);
        buffer.oversized += 1;
        self.remove_ghost(slot, buffer);
        false
    }

    fn remove_ghost(&mut self, slot: Slot, buffer: &mut FrameBuffer) {
        if self.sent.remove(&slot).is_some() {
            buffer.start_record(kind::REMOVE, slot);
            buffer.finish_record();
        }
    }

    /// Charges the records from `start` on to an allowance. If neither has room, takes them back.
    fn keep_or_defer(
        &mut self,
        slot: Slot,
        version: u32,
        start: usize,
        sendable: bool,
        buffer: &mut FrameBuffer,
    ) {
        let bytes = buffer.bytes.len() - start;
        if bytes <= MAX_SMALL_BYTES && buffer.small_bytes + bytes <= MAX_FRAME_SMALL_BYTES {
            buffer.small_bytes += bytes;
            self.sent.insert(slot, version);
        } else if sendable && !self.is_behind() && bytes as isize <= self.large_credit {
            self.charge_large(slot, version, bytes);
        } else {
            buffer.bytes.truncate(start);
            self.waiting.insert(slot);
            self.queue.push_back(slot);
        }
    }

    fn charge_large(&mut self, slot: Slot, version: u32, bytes: usize) {
        self.large_credit -= bytes as isize;
        self.sent.insert(slot, version);
    }

    /// Takes the slot that has waited longest, if there is credit left.
    fn next_waiting(&mut self) -> Option<Slot> {
        while self.large_credit > 0 {
            let slot = self.queue.pop_front()?;
            if self.waiting.remove(&slot) {
                return Some(slot);
            }
        }
        None
    }

    /// Ends the neighbour's ghost of a slot, if it has one. `in_band` is the entity, if it still stands
    /// in the band: the neighbour is then told of a handoff, and keeps the ghost for its new owner.
    fn retire(
        &mut self,
        slot: Slot,
        in_band: Option<EntityId>,
        owners: &GhostOwners,
        buffer: &mut FrameBuffer,
    ) {
        self.waiting.remove(&slot);
        self.oversized.remove(&slot);
        if self.sent.remove(&slot).is_some() {
            match in_band.and_then(|id| owners.handed_to(id)) {
                Some(zone) => buffer.start_record(kind::HANDED, slot).number(zone.0.into(), 12),
                None => _ = buffer.start_record(kind::REMOVE, slot),
            }
            buffer.finish_record();
        }
    }
}

#[cfg(test)]
mod tests {
    use zoneweave::codec::BitReader;
    use zoneweave::{Body, Layout, PlayerId};

    use super::*;

    /// Has entities of these sizes appear at once, and then a small one change on every tick. Returns
    /// each frame's length and the slots in it.
    fn frames(sizes: &[usize], ticks: u64) -> Vec<(usize, Vec<Slot>)> {
        let mut encoder =
            FeedEncoder::new(Layout::new(1, 1, 64).unwrap().bounds(), ClientVersion::ALL);
        let (mut public_world, mut buffer) = (PublicWorld::new(Tick(0), 8), FrameBuffer::default());
        let frame = |tick| {
            public_world.begin(Tick(tick));
            let big = sizes.iter().filter(|_| tick == 1).map(|bytes| "x".repeat(*bytes));
            for (id, name) in (1..).zip(big).chain([(0, tick.to_string())]) {
                public_world.show(PlayerId(id).into(), true, Tick(tick), Body::default(), &name);
            }
            public_world.finish();
            let owners = &GhostOwners::default();
            let source = Source {
                world: &public_world,
                owners,
                moves: |_| 0,
                concealed: &|_| false,
                far_seen: &FarSeen::default(),
                is_far: false,
            };
            encoder.write(public_world.touched(), &source, &mut buffer);
            let (bytes, mut slots) = (buffer.take(), Vec::new());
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
