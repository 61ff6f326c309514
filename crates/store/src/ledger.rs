//! The ledger: entries that zones append, in shards that readers follow from a position.
//!
//! Each source numbers its entries, and its shard keeps the last as the source's mark. So an
//! entry is appended once, however often it is sent.

use bytes::Bytes;
use xxhash_rust::xxh3::Xxh3;
use zoneweave::ZoneId;
use zoneweave::internal::Epoch;

use crate::StoreError;
use crate::table::damaged;

/// How many shards the ledger has. Each has a Cluster slot of its own.
pub const LEDGER_SHARDS: u8 = 16;

/// What an entry counts for beyond its data, which is about what Redis spends on it.
pub(crate) const ENTRY_OVERHEAD: usize = 128;
/// A page ends with the entry that takes its data to this size.
pub(crate) const LEDGER_PAGE_BYTES: usize = 1 << 20;
/// The most entries that one request trims, beyond those that make room for what it appends.
pub(crate) const TRIM_STEP: usize = 2000;
/// Checks, indexes and sequences are below this, so that the sum of two is exact in Lua.
pub(crate) const LEDGER_MODULUS: u64 = 1 << 52;

/// The shard that holds all of a source's entries.
pub fn ledger_shard(source: ZoneId) -> u8 {
    let mixed = u64::from(source.0).wrapping_mul(0x9e37_79b9_7f4a_7c15) >> 60;
    mixed as u8 % LEDGER_SHARDS
}

/// How much the ledger keeps. A shard's oldest entries go first.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub struct Retention {
    /// How long an entry is kept, by the world's clock.
    pub age_ms: u64,
    /// The size of all entries, of which each shard has an equal share. An entry counts as its data
    /// and 128 bytes.
    pub bytes: u64,
}

impl Default for Retention {
    fn default() -> Retention {
        Retention { age_ms: 7 * 24 * 60 * 60 * 1000, bytes: 1 << 30 }
    }
}

impl Retention {
    /// The time of the oldest entry that may stay.
    pub(crate) fn oldest_us(self, now_us: u64) -> u64 {
        now_us.saturating_sub(self.age_ms.saturating_mul(1000))
    }

    pub(crate) fn shard_bytes(self) -> u64 {
        self.bytes / u64::from(LEDGER_SHARDS)
    }
}

/// A place between two entries of a shard. The default is before the first that it ever had.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, Hash)]
pub struct Position {
    /// How many entries came before.
    pub index: u64,
    /// The sum of their hashes. It tells this position from one with the same index in a history
    /// that the store has lost.
    pub check: u64,
}

impl Position {
    /// The position after the entry that is at this one.
    pub fn after(self, entry: &LedgerEntry) -> Position {
        let hash = entry_hash(entry.source, entry.sequence, &entry.data);
        let check = self.check.wrapping_add(hash) % LEDGER_MODULUS;
        Position { index: self.index.saturating_add(1), check }
    }
}

/// A source's last entry in the ledger. A zone whose commits were lost gives out its numbers again,
/// but in a later epoch.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord, Hash)]
pub struct LedgerMark {
    /// The epoch in which the entry was recorded.
    pub epoch: Epoch,
    /// Its number.
    pub sequence: u64,
}

/// An entry as the ledger keeps it.
#[derive(Clone, Debug, PartialEq, Eq, Hash)]
pub struct LedgerEntry {
    /// The zone, the partition or the home of the instance that appended it.
    pub source: ZoneId,
    /// Its number among its source's entries, from 1.
    pub sequence: u64,
    /// How many of its source's entries, just before this one, the store has lost.
    pub missing: u64,
    /// The world's age when it was appended.
    pub at_us: u64,
    /// What the source gave.
    pub data: Bytes,
}

/// Consecutive entries of one shard.
#[derive(Clone, Debug, Default, PartialEq, Eq)]
pub struct LedgerPage {
    /// The position of the first entry.
    pub start: Position,
    /// The entries, oldest first.
    pub entries: Vec<LedgerEntry>,
    /// The position after the shard's newest entry, which may be beyond this page.
    pub end: Position,
}

/// Why a shard cannot be read from a position.
#[derive(Clone, Copy, Debug, PartialEq, Eq, thiserror::Error)]
pub enum LedgerError {
    /// The entry at that position is past its retention.
    #[error("the ledger no longer keeps the entries at that position")]
    Trimmed,
    /// The entries before that position are not the ones that the store now has.
    #[error("that position belongs to a history that the store does not have")]
    Lost,
}

pub(crate) fn entry_hash(source: ZoneId, sequence: u64, data: &[u8]) -> u64 {
    let mut hasher = Xxh3::new();
    for part in [&source.0.to_be_bytes()[..], &sequence.to_be_bytes(), data] {
        hasher.update(part);
    }
    hasher.digest() % LEDGER_MODULUS
}

/// Refuses numbers that Lua would round, so that every store does the same with them.
pub(crate) fn check_range(numbers: &[u64]) -> Result<(), StoreError> {
    match numbers.iter().all(|number| *number < LEDGER_MODULUS) {
        true => Ok(()),
        false => Err(damaged("a number in the ledger is out of range")),
    }
}

pub(crate) fn out_of_order() -> StoreError {
    damaged("restored ledger entries do not follow those that the store has")
}
