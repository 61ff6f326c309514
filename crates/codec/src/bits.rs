//! Bit strings. The first bit is the lowest of the first byte, and numbers go low bit first.

use super::{ClientVersion, MAX_CLIENT_DEPTH, MAX_FREE_ITEMS, MAX_READ_DEPTH};

/// Why bytes from the wire were refused.
#[derive(Clone, Copy, Debug, PartialEq, Eq, thiserror::Error)]
pub enum DecodeError {
    /// They end before the value does.
    #[error("the message ends early")]
    Short,
    /// The named part has a value that no encoder writes.
    #[error("the message has an invalid {0}")]
    Invalid(&'static str),
    /// They pass the limit on nesting or on items.
    #[error("the message is too deep or too large")]
    TooLarge,
}

/// The outcome of decoding.
pub type Decoded<T> = Result<T, DecodeError>;

/// The most bits that one unaligned 64-bit access is sure to cover.
const CHUNK: u32 = 56;

fn mask(count: u32) -> u64 {
    if count >= 64 { u64::MAX } else { (1 << count) - 1 }
}

/// A growing bit string.
#[derive(Clone, Debug, Default)]
pub struct BitWriter {
    /// Whole bytes, then the unfinished one, then spare room.
    buffer: Vec<u8>,
    /// The bits of the unfinished byte.
    partial: u64,
    len: usize,
    sparse_edits: usize,
    version: ClientVersion,
}

impl BitWriter {
    /// An empty one that writes values as this client version has them.
    pub fn at(version: ClientVersion) -> BitWriter {
        BitWriter { version, ..BitWriter::default() }
    }

    /// The client version at which it writes values.
    #[inline]
    pub fn version(&self) -> ClientVersion {
        self.version
    }

    /// Writes later values at this client version.
    #[inline]
    pub fn set_version(&mut self, version: ClientVersion) {
        self.version = version;
    }

    /// Empties it, and keeps its memory and its version.
    #[inline]
    pub fn clear(&mut self) {
        (self.len, self.partial, self.sparse_edits) = (0, 0, 0);
    }

    /// Its length in bits.
    #[inline]
    pub fn len(&self) -> usize {
        self.len
    }

    /// Whether nothing is written.
    pub fn is_empty(&self) -> bool {
        self.len == 0
    }

    /// How many items it holds of long collections whose deltas leave most items alone. Such a delta
    /// grows with the age of its base, which a delta of other values does not.
    #[inline]
    pub fn sparse_edits(&self) -> usize {
        self.sparse_edits
    }

    #[inline]
    pub(super) fn count_sparse_edits(&mut self, count: usize) {
        self.sparse_edits += count;
    }

    /// Its bytes, the last padded with zeros.
    #[inline]
    pub fn bytes(&self) -> &[u8] {
        &self.buffer[..self.len.div_ceil(8)]
    }

    /// The 64-bit XXH3 hash of its bytes.
    pub fn hash(&self) -> u64 {
        xxhash_rust::xxh3::xxh3_64(self.bytes())
    }

    /// Writes the low `count` bits of `value`, up to 64.
    #[inline]
    pub fn bits(&mut self, value: u64, count: u32) {
        if count > CHUNK {
            self.chunk(value, 32);
            self.chunk(value >> 32, count - 32);
        } else {
            self.chunk(value, count);
        }
    }

    #[inline]
    fn chunk(&mut self, value: u64, count: u32) {
        let (at, used) = (self.len / 8, (self.len % 8) as u32);
        let word = self.partial | (value & ((1 << count) - 1)) << used;
        match self.buffer.get_mut(at..at + 8) {
            Some(bytes) => bytes.copy_from_slice(&word.to_le_bytes()),
            None => grow(&mut self.buffer, at, word),
        }
        self.partial = word >> ((used + count) & !7);
        self.len += count as usize;
    }

    /// Writes one bit, and returns it so that what it announces can follow in an `if`.
    #[inline]
    pub fn flag(&mut self, value: bool) -> bool {
        self.chunk(u64::from(value), 1);
        value
    }

    /// Writes a number in an exponential Golomb code, in which those below `2^order` take
    /// `order + 1` bits and each doubling takes two more.
    #[inline(always)]
    pub fn number(&mut self, value: u64, order: u32) {
        let shifted = u128::from(value) + (1 << order);
        let width = shifted.ilog2();
        let zeros = width - order;
        if zeros + 1 + width <= CHUNK {
            self.chunk(((shifted as u64) << 1 | 1) << zeros, zeros + 1 + width);
        } else {
            self.long_number(shifted as u64, zeros, width);
        }
    }

    #[cold]
    fn long_number(&mut self, shifted: u64, zeros: u32, width: u32) {
        self.bits(0, zeros);
        self.flag(true);
        self.bits(shifted, width);
    }

    /// Writes 0, -1, 1, -2 and so on as the numbers 0, 1, 2, 3 and so on.
    #[inline]
    pub fn signed(&mut self, value: i64, order: u32) {
        self.number((value << 1 ^ value >> 63) as u64, order);
    }

    /// Writes a length and that many bytes.
    pub fn blob(&mut self, bytes: &[u8]) {
        self.number(bytes.len() as u64, 2);
        self.append(bytes, bytes.len() * 8);
    }

    /// Writes the first `count` bits of `bytes`.
    #[inline]
    pub fn append(&mut self, bytes: &[u8], count: usize) {
        let mut done = 0;
        while done < count {
            let step = (count - done).min(CHUNK as usize);
            self.chunk(word_at(bytes, done / 8), step as u32);
            done += step;
        }
    }

    /// Appends the bits of another writer.
    #[inline]
    pub fn extend(&mut self, other: &BitWriter) {
        self.append(&other.buffer, other.len);
    }
}

#[cold]
fn grow(buffer: &mut Vec<u8>, at: usize, word: u64) {
    buffer.resize(at * 2 + 32, 0);
    buffer[at..at + 8].copy_from_slice(&word.to_le_bytes());
}

/// The eight bytes from `at`, with zeros past the end.
#[inline]
fn word_at(bytes: &[u8], at: usize) -> u64 {
    let rest = bytes.get(at..).unwrap_or_default();
    match rest.first_chunk() {
        Some(word) => u64::from_le_bytes(*word),
        None => rest.iter().rev().fold(0, |word, byte| word << 8 | u64::from(*byte)),
    }
}

/// Reads what a [`BitWriter`] wrote.
#[derive(Clone, Debug)]
pub struct BitReader<'a> {
    bytes: &'a [u8],
    at: usize,
    levels_left: u32,
    items_left: usize,
    version: ClientVersion,
}

impl<'a> BitReader<'a> {
    /// Starts at the first bit. It reads any number of values that were each within their limits.
    pub fn new(bytes: &'a [u8]) -> Self {
        let version = ClientVersion::ALL;
        BitReader { bytes, at: 0, levels_left: MAX_READ_DEPTH, items_left: usize::MAX, version }
    }

    /// Reads values as this client version has them.
    pub fn at(self, version: ClientVersion) -> Self {
        BitReader { version, ..self }
    }

    /// The client version at which it reads values.
    #[inline]
    pub fn version(&self) -> ClientVersion {
        self.version
    }

    /// Reads later values at this client version.
    #[inline]
    pub fn set_version(&mut self, version: ClientVersion) {
        self.version = version;
    }

    /// For a value that a client made. All its lists together may have about one item for each bit.
    pub(super) fn of_client(bytes: &'a [u8]) -> Self {
        let items_left = bytes.len() * 8 + MAX_FREE_ITEMS;
        BitReader { levels_left: MAX_CLIENT_DEPTH, items_left, ..BitReader::new(bytes) }
    }

    /// How many bits are unread.
    pub(super) fn left(&self) -> usize {
        self.bytes.len() * 8 - self.at
    }

    /// Reads `count` bits, up to 64.
    #[inline]
    pub fn bits(&mut self, count: u32) -> Decoded<u64> {
        if count > CHUNK {
            return Ok(self.chunk(32)? | self.chunk(count - 32)? << 32);
        }
        self.chunk(count)
    }

    #[inline]
    fn chunk(&mut self, count: u32) -> Decoded<u64> {
        if count as usize > self.left() {
            return Err(DecodeError::Short);
        }
        let value = word_at(self.bytes, self.at / 8) >> (self.at % 8) & mask(count);
        self.at += count as usize;
        Ok(value)
    }

    /// Reads one bit.
    #[inline]
    pub fn flag(&mut self) -> Decoded<bool> {
        Ok(self.chunk(1)? == 1)
    }

    /// Reads what [`BitWriter::number`] wrote, and refuses it if `T` cannot hold it.
    #[inline]
    pub fn number<T: TryFrom<u64>>(&mut self, order: u32) -> Decoded<T> {
        const INVALID: DecodeError = DecodeError::Invalid("number");
        let word = word_at(self.bytes, self.at / 8) >> (self.at % 8);
        let (zeros, mut width) = (word.trailing_zeros(), order);
        if 2 * zeros + 1 + order <= CHUNK {
            let low = self.chunk(2 * zeros + 1 + order)? >> (zeros + 1);
            return T::try_from((1 << (zeros + order) | low) - (1 << order)).map_err(|_| INVALID);
        }
        while !self.flag()? {
            width += 1;
            if width > 64 {
                return Err(INVALID);
            }
        }
        let value = (1u128 << width | u128::from(self.bits(width)?)) - (1 << order);
        T::try_from(u64::try_from(value).map_err(|_| INVALID)?).map_err(|_| INVALID)
    }

    /// Reads what [`BitWriter::signed`] wrote, and refuses it if `T` cannot hold it.
    #[inline]
    pub fn signed<T: TryFrom<i64>>(&mut self, order: u32) -> Decoded<T> {
        let value: u64 = self.number(order)?;
        let value = (value >> 1) as i64 ^ -((value & 1) as i64);
        T::try_from(value).map_err(|_| DecodeError::Invalid("number"))
    }

    /// Reads what [`BitWriter::blob`] wrote.
    pub fn blob<C: FromIterator<u8>>(&mut self) -> Decoded<C> {
        let len: usize = self.number(2)?;
        if len > self.left() / 8 {
            return Err(DecodeError::Short);
        }
        (0..len).map(|_| Ok(self.chunk(8)? as u8)).collect()
    }

    /// Reads a count of items that follow, and refuses more than the rest of the message can hold.
    pub fn count(&mut self) -> Decoded<usize> {
        let count: usize = self.number(1)?;
        if count > self.left().max(MAX_FREE_ITEMS) {
            return Err(DecodeError::Short);
        }
        self.items_left = self.items_left.checked_sub(count).ok_or(DecodeError::TooLarge)?;
        Ok(count)
    }

    /// Reads something one level deeper.
    pub fn nested<T>(&mut self, read: impl FnOnce(&mut Self) -> Decoded<T>) -> Decoded<T> {
        self.levels_left = self.levels_left.checked_sub(1).ok_or(DecodeError::TooLarge)?;
        let value = read(self);
        self.levels_left += 1;
        value
    }

    /// Checks that only zero padding is left.
    pub fn finish(&mut self) -> Decoded<()> {
        match self.left() {
            left @ 0..8 if self.chunk(left as u32)? == 0 => Ok(()),
            _ => Err(DecodeError::Invalid("ending")),
        }
    }
}
