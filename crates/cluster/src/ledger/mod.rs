//! Reading the store's ledger, and keeping it within its retention. `zone/ledger` writes it.
//!
//! The ledger has shards, and all of one zone's entries are in one of them. A [`Cursor`] is a position in
//! each.

mod cursor;
mod reader;
#[cfg(test)]
mod tests;
mod trimmer;

use bytes::Bytes;
use prost::Message;
use zoneweave::{EntityId, Tick, ZoneId};
use zoneweave_proto::StoredLedgerEntry;

pub use self::cursor::{BadCursor, Cursor};
pub use self::reader::{Origin, ReadError, Reader, Round};
pub(crate) use self::trimmer::Trimmer;
use crate::records::id_from_proto;

/// What a hook recorded.
#[derive(Clone, Debug, PartialEq, Eq)]
pub struct Entry {
    /// No other entry of the world has it, even after the store has gone back.
    pub id: String,
    /// The zone or partition that recorded it, or the instance's home.
    pub zone: ZoneId,
    /// Its number among that zone's entries, from 1.
    pub sequence: u64,
    /// The entity whose hook recorded it. A `Site` has none.
    pub entity: Option<EntityId>,
    /// How many handoffs the entity had had.
    pub moves: u64,
    /// The tick in which it was recorded.
    pub tick: Tick,
    /// That tick's time of day.
    pub unix_ms: u64,
    /// The save version of the build that recorded it.
    pub save_version: u32,
    /// The game's value in the saved form, or empty if it was too large or too deep, or is damaged.
    pub saved: Bytes,
    /// How many of the zone's entries just before this one the store has lost.
    pub lost_before: u64,
}

impl Entry {
    /// Reads an entry's data, as the ledger or a zone's `LedgerBatch` has it. Damaged data is no error,
    /// because no reader could then get past it.
    pub fn decode(zone: ZoneId, sequence: u64, data: Bytes) -> Entry {
        let StoredLedgerEntry { entity, moves, epoch, tick, unix_ms, save_version, saved } =
            StoredLedgerEntry::decode(data).unwrap_or_default();
        Entry {
            // A world that is restored from a backup repeats its epochs and numbers, but not its ticks.
            id: format!("{:x}-{epoch:x}-{tick:x}-{sequence:x}", zone.0),
            zone,
            sequence,
            entity: entity.is_some().then(|| id_from_proto(entity)),
            moves,
            tick: Tick(tick),
            unix_ms,
            save_version,
            saved,
            lost_before: 0,
        }
    }
}
