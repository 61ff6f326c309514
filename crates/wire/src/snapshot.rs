//! The body of a snapshot datagram, which follows its [`Header`](crate::Header).
//!
//! It has the client's two own states, then entity records in order of net id, then a trailer. A
//! *net id* is an entity's index in one view. Each record follows a *skip*: the distance from the
//! previous record's net id.

use zoneweave::codec::{BitReader, BitWriter, Decoded};

/// The length of the trailer: a skip of 0 that ends the records, the `complete` flag and the hash.
pub const TRAILER_BITS: usize = 2 + 1 + 16;

/// How one of the client's own states is sent.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum OwnKind {
    /// The client has acknowledged the latest version.
    Same,
    /// A delta follows.
    Delta,
    /// A whole record follows.
    Whole,
    /// It is too large for a datagram, and comes as a reliable message.
    InReliable,
}

impl OwnKind {
    /// Appends the kind.
    #[inline]
    pub fn write(self, out: &mut BitWriter) {
        out.bits(self as u64, 2);
    }

    /// Reads a kind.
    pub fn read(input: &mut BitReader<'_>) -> Decoded<OwnKind> {
        Ok([Self::Same, Self::Delta, Self::Whole, Self::InReliable][input.bits(2)? as usize])
    }
}

/// What an entity record holds.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum RecordKind {
    /// A delta against a version that the client has.
    Delta,
    /// An entity's id and a whole record.
    Whole,
    /// Nothing: the entity has left the view.
    Removal,
}

impl RecordKind {
    /// Appends the kind.
    #[inline]
    pub fn write(self, out: &mut BitWriter) {
        match self {
            Self::Delta => out.bits(0b0, 1),
            Self::Whole => out.bits(0b01, 2),
            Self::Removal => out.bits(0b11, 2),
        }
    }

    /// Reads a kind.
    #[inline]
    pub fn read(input: &mut BitReader<'_>) -> Decoded<RecordKind> {
        if !input.flag()? {
            return Ok(Self::Delta);
        }
        Ok(if input.flag()? { Self::Removal } else { Self::Whole })
    }
}

/// How many bits a skip takes.
#[inline]
pub fn skip_bits(skip: usize) -> usize {
    // A table, because some processors are slow to find the highest set bit.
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

/// What `BitWriter::number(skip, 1)` writes, as a word. `bits` is the skip's [`skip_bits`].
#[inline(always)]
pub fn skip_code(skip: usize, bits: usize) -> u64 {
    ((skip as u64 + 2) << 1 | 1) << (bits / 2 - 1) & ((1 << bits) - 1)
}

/// Reads a skip, and returns how many net ids it passes over. `None` ends the records.
#[inline]
pub fn read_skip(input: &mut BitReader<'_>) -> Decoded<Option<usize>> {
    Ok(input.number::<u32>(1)?.checked_sub(1).map(|passed| passed as usize))
}

/// The end of a snapshot datagram.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct Trailer {
    /// With this datagram, the client has every entity that is in view.
    pub complete: bool,
    /// The low bits of the sum of the hashes of the datagram's versions, which detects a desync.
    pub hash: u16,
}

impl Trailer {
    /// Its [`TRAILER_BITS`] bits, as a word.
    #[inline(always)]
    pub fn code(self) -> u64 {
        u64::from(self.hash) << 3 | u64::from(self.complete) << 2 | 0b01
    }

    /// Reads the rest of a datagram, once [`read_skip`] has found the end of the records.
    pub fn read(input: &mut BitReader<'_>) -> Decoded<Trailer> {
        let trailer = Trailer { complete: input.flag()?, hash: input.bits(16)? as u16 };
        input.finish()?;
        Ok(trailer)
    }
}
