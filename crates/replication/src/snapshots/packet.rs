//! Packs records that are already encoded into a datagram. This is the innermost loop of a zone.

use zoneweave::codec::BitWriter;
use zoneweave_wire::MAX_DATAGRAM;
use zoneweave_wire::snapshot::{TRAILER_BITS, Trailer, skip_bits, skip_code};

use super::update_cache::EncodedUpdate;

/// The most bits that one unaligned word is sure to cover.
const STEP: usize = 56;
/// This many of a record's first bits are written in one step with its skip.
const FIRST: usize = 40;
/// A power of two, so that masking an offset proves it to be in bounds.
const ROOM: usize = MAX_DATAGRAM.next_power_of_two();

pub struct Packet(Box<[u8; ROOM + 8]>);

impl Default for Packet {
    fn default() -> Packet {
        Packet(Box::new([0; ROOM + 8]))
    }
}

/// A write position in a packet. Unlike a [`BitWriter`], it stays in registers.
struct BitCursor<'a> {
    bytes: &'a mut [u8; ROOM + 8],
    /// The bits of the unfinished byte.
    partial: u64,
    len: usize,
}

impl BitCursor<'_> {
    /// Writes the low `count` bits of a word, up to [`STEP`].
    #[inline(always)]
    fn put(&mut self, word: u64, count: usize) {
        let (at, used) = (self.len / 8 % ROOM, self.len % 8);
        let word = self.partial | (word & ((1 << count) - 1)) << used;
        self.bytes[at..at + 8].copy_from_slice(&word.to_le_bytes());
        (self.partial, self.len) = (word >> ((used + count) & 56), self.len + count);
    }
}

#[inline(always)]
fn word(bytes: &[u8]) -> u64 {
    bytes.first_chunk().map_or(0, |word| u64::from_le_bytes(*word))
}

impl Packet {
    /// Makes a datagram of a `head` and of as many updates as fit, and returns it with their count.
    ///
    /// `records` must be padded with 16 bytes. `hash` is the head's part of the datagram's hash.
    /// `missing` is how many entities in view the client may lack: if the datagram has them all, it
    /// reports the view as complete. With `None` it never does.
    #[inline(never)]
    pub fn pack(
        &mut self,
        head: &BitWriter,
        mut hash: u16,
        updates: &[EncodedUpdate],
        records: &[u8],
        missing: Option<usize>,
    ) -> (&[u8], usize) {
        let (bytes, len) = (head.bytes(), head.len());
        self.0[..bytes.len()].copy_from_slice(bytes);
        let partial = bytes.get(len / 8).map_or(0, |byte| u64::from(*byte));
        let (mut cursor, mut next, mut count) =
            (BitCursor { bytes: &mut self.0, partial, len }, 0, 0);
        let mut entered = 0;
        for update in updates {
            let (skip, bits) = (usize::from(update.net_id()) + 1 - next, update.bits() as usize);
            let (code_bits, record) = (skip_bits(skip), &records[update.start()..]);
            if cursor.len + code_bits + bits + TRAILER_BITS > MAX_DATAGRAM * 8 {
                break;
            }
            let code = skip_code(skip, code_bits);
            // Most records fit two steps, and always taking both is quicker than a mispredicted
            // branch.
            let (first, rest) = (word(record), word(&record[FIRST / 8..]));
            if code_bits + FIRST <= STEP {
                cursor.put(code | first << code_bits, code_bits + bits.min(FIRST));
            } else {
                cursor.put(code, code_bits);
                cursor.put(first, bits.min(FIRST));
            }
            cursor.put(rest, bits.saturating_sub(FIRST).min(STEP));
            let mut done = FIRST + STEP;
            while done < bits {
                cursor.put(word(&record[done / 8..]), (bits - done).min(STEP));
                done += STEP;
            }
            (count, hash, next) = (count + 1, hash.wrapping_add(update.hash()), next + skip);
            entered += usize::from(update.is_missing());
        }
        let complete = missing == Some(entered);
        cursor.put(Trailer { complete, hash }.code(), TRAILER_BITS);
        let len = cursor.len.div_ceil(8);
        (&self.0[..len], count)
    }
}
