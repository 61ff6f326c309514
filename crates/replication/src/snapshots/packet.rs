//! Packs records that are already encoded into a datagram. This is the innermost loop of a zone.

use zoneweave::codec::BitWriter;
use zoneweave_wire::MAX_DATAGRAM;

use super::update_cache::EncodedUpdate;

/// The end of the records, the flag for a complete view, and the hash.
pub const TRAILER_BITS: usize = 2 + 1 + 16;

/// The most bits that one unaligned word is sure to cover.
const STEP: usize = 56;
/// So many of a record's bits share a step with its skip.
const FIRST: usize = 40;
/// A power of two, so that masking an offset proves it to be in bounds.
const ROOM: usize = MAX_DATAGRAM.next_power_of_two();

/// The bits that say how far a record's place is after the last one's.
#[inline]
pub fn skip_bits(skip: usize) -> usize {
    // Some processors are slow to find a highest bit.
    const SHORT: [u8; 256] = {
        let (mut bits, mut skip) = ([0; 256], 0usize);
        while skip < bits.len() {
            bits[skip] = 2 * (skip + 2).ilog2() as u8;
            skip += 1;
        }
        bits
    };
    SHORT.get(skip).map_or_else(|| 2 * (skip + 2).ilog2() as usize, |bits| usize::from(*bits))
}

pub struct Packet(Box<[u8; ROOM + 8]>);

impl Default for Packet {
    fn default() -> Packet {
        Packet(Box::new([0; ROOM + 8]))
    }
}

/// A place in a packet. Unlike a [`BitWriter`], it stays in registers.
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
    /// Makes a datagram of a head and of as much news as fits, and returns it with the count.
    ///
    /// `records` must go on for 16 bytes after the last. `hash` is that of the head. The view is
    /// complete if the datagram has `missing` records of which the client may have nothing.
    #[inline(never)]
    pub fn pack(
        &mut self,
        (head, mut hash): (&BitWriter, u16),
        (news, records): (&[EncodedUpdate], &[u8]),
        missing: Option<usize>,
    ) -> (&[u8], usize) {
        let (bytes, len) = (head.bytes(), head.len());
        self.0[..bytes.len()].copy_from_slice(bytes);
        let partial = bytes.get(len / 8).map_or(0, |byte| u64::from(*byte));
        let (mut cursor, mut next, mut count) =
            (BitCursor { bytes: &mut self.0, partial, len }, 0, 0);
        let mut entered = 0;
        for news in news {
            let (skip, bits) = (usize::from(news.net_id()) + 1 - next, news.bits() as usize);
            let (code_bits, record) = (skip_bits(skip), &records[news.start()..]);
            if cursor.len + code_bits + bits + TRAILER_BITS > MAX_DATAGRAM * 8 {
                break;
            }
            // The same as `number(skip, 1)`.
            let code = ((skip as u64 + 2) << 1 | 1) << (code_bits / 2 - 1) & ((1 << code_bits) - 1);
            // Most records fit two steps, and taking both is quicker than guessing which need one.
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
            (count, hash, next) = (count + 1, hash.wrapping_add(news.hash()), next + skip);
            entered += usize::from(news.is_missing());
        }
        let complete = missing == Some(entered);
        cursor.put(u64::from(hash) << 3 | u64::from(complete) << 2 | 0b01, TRAILER_BITS);
        let len = cursor.len.div_ceil(8);
        (&self.0[..len], count)
    }
}
