//! The ordered table that the memory and embedded stores share, and how rows are laid out in it.
//!
//! A key is one letter for its kind and then big-endian ids, so a scan comes out sorted. A row is
//! a fixed count of numbers and then bytes. Changing either changes the store format.

use bytes::{Buf, BufMut, Bytes};
use zoneweave::{PlayerId, ZoneId};

use crate::{StoreError, Tier};

/// An ordered map of bytes. The caller makes each request atomic.
pub(crate) trait Table {
    fn read(&self, key: &[u8]) -> Result<Option<Bytes>, StoreError>;
    /// Puts a value, or deletes the key for `None`.
    fn write(&mut self, key: Vec<u8>, value: Option<Bytes>) -> Result<(), StoreError>;
    /// The first `limit` entries under a prefix in key order, with the prefix taken off. It starts
    /// at the key that is the prefix followed by `from`.
    fn range(&self, prefix: &[u8], from: &[u8], limit: usize) -> Result<Entries, StoreError>;

    /// All the entries under a prefix.
    fn scan(&self, prefix: &[u8]) -> Result<Entries, StoreError> {
        self.range(prefix, &[], usize::MAX)
    }

    fn read_row<const N: usize>(&self, key: &[u8]) -> Result<Option<Row<N>>, StoreError> {
        self.read(key)?.map(decode_row).transpose()
    }

    fn write_row(&mut self, key: Vec<u8>, numbers: &[u64], tail: &[u8]) -> Result<(), StoreError> {
        let mut row = Vec::with_capacity(size_of_val(numbers) + tail.len());
        for &number in numbers {
            row.put_u64(number);
        }
        row.put_slice(tail);
        self.write(key, Some(row.into()))
    }
}

pub(crate) type Entries = Vec<(Vec<u8>, Bytes)>;
pub(crate) type Row<const N: usize> = ([u64; N], Bytes);

pub(crate) fn decode_row<const N: usize>(mut row: Bytes) -> Result<Row<N>, StoreError> {
    if row.len() < N * size_of::<u64>() {
        return Err(damaged("a row is cut short"));
    }
    Ok((std::array::from_fn(|_| row.get_u64()), row))
}

pub(crate) fn decode_name(name: Vec<u8>) -> Result<String, StoreError> {
    String::from_utf8(name).map_err(|_| damaged("a name is not UTF-8"))
}

pub(crate) fn damaged(what: &str) -> StoreError {
    StoreError::Unreadable(what.to_owned())
}

/// The store format, as a decimal number.
pub(crate) const FORMAT: &[u8] = b"#format";
/// The world's record, as it was given.
pub(crate) const WORLD_RECORD: &[u8] = b"w";
/// `[wall_us, clock_us]`: the two clocks, read together at the latest report.
pub(crate) const CLOCK: &[u8] = b"t";
/// By node name: `[since_us, ttl_us]` and the report.
pub(crate) const REPORTS: &[u8] = b"r";
/// By zone: `[since_us, lease_us]` and the holder's name. A release deletes it.
pub(crate) const LEASES: &[u8] = b"l";
/// By zone: `[epoch, last commit number]`.
pub(crate) const FENCES: &[u8] = b"f";
/// By zone and field: a live record, or a part of its chain of diffs.
pub(crate) const LIVE: &[u8] = b"v";
/// The same for cold records.
pub(crate) const COLD: &[u8] = b"c";
/// By player: `[zone, moves]`.
pub(crate) const PLACES: &[u8] = b"p";
/// By player: `[session, login, used_us]`, the ticket, and the login's `issued_us` if it is known.
pub(crate) const LOGINS: &[u8] = b"s";

/// By player: `[until_unix_ms, issued_us]` of their latest ban, which may be over.
pub(crate) const BANS: &[u8] = b"a";

/// By shard: `[first index, next index, check at the end, bytes]`.
pub(crate) const SHARDS: &[u8] = b"b";
/// By shard and index: `[check before it, at_us, source, sequence, missing]` and the entry's data.
pub(crate) const ENTRIES: &[u8] = b"y";
/// By source: `[epoch, sequence]` of its last entry in the ledger.
pub(crate) const MARKS: &[u8] = b"m";

/// `[number, is open, exporter, since_us, lease_us]` of the latest cut.
pub(crate) const CUT: &[u8] = b"#cut";
/// By key, for each row that has changed since the open cut began: nothing if there was no such
/// row, or else one byte and the row.
pub(crate) const KEPT: &[u8] = b"x";

/// By zone, tick and a cold record's name: nothing. This is the due index.
pub(crate) const DUE: &[u8] = b"d";
/// By zone and a cold record's name: `[tick]` of its entry in the due index.
pub(crate) const DUE_TICKS: &[u8] = b"k";

/// By zone: `[epoch, has unloaded, due_us]` of its entry in the zone index.
pub(crate) const VISITED: &[u8] = b"V";
/// By `due_us` and zone: nothing. This is the zone index in order of time.
pub(crate) const ZONES_DUE: &[u8] = b"D";
/// The survey's mark, as it was given.
pub(crate) const SURVEY: &[u8] = b"#survey";
/// `[down_us, clock_us]`: the downtime and the world's age at a node's latest report.
pub(crate) const DOWNTIME: &[u8] = b"#downtime";

/// By zone: the recipe of an open instance.
pub(crate) const INSTANCES: &[u8] = b"i";
/// By name: `[home]` of an open or resting instance.
pub(crate) const NAMES: &[u8] = b"n";
/// By zone: `[home]` of an open run that is not its instance's first.
pub(crate) const HOMES: &[u8] = b"o";
/// The reverse of [`HOMES`]. By home: `[zone]`.
pub(crate) const RUNS: &[u8] = b"q";
/// By home: the recipe of a resting instance.
pub(crate) const RESTING: &[u8] = b"z";
/// `[number]` of the last instance that was made.
pub(crate) const LAST_INSTANCE: &[u8] = b"j";

/// `[id, keyed]` of the world's era.
pub(crate) const ERA: &[u8] = b"e";
/// Why the world is halted.
pub(crate) const HALT: &[u8] = b"h";
/// `[serial]` of the last guarded write.
pub(crate) const SERIAL: &[u8] = b"g";
/// By writer: `[serial]` of its last guarded write.
pub(crate) const WRITERS: &[u8] = b"u";

pub(crate) fn zone_key(kind: &[u8], zone: ZoneId) -> Vec<u8> {
    [kind, &zone.0.to_be_bytes()].concat()
}

pub(crate) fn player_key(kind: &[u8], player: PlayerId) -> Vec<u8> {
    [kind, &player.0.to_be_bytes()].concat()
}

/// `field` is a record's name, or names a part of its chain of diffs.
pub(crate) fn record_key(tier: Tier, zone: ZoneId, field: &[u8]) -> Vec<u8> {
    let kind = match tier {
        Tier::Live => LIVE,
        Tier::Cold => COLD,
    };
    [kind, &zone.0.to_be_bytes(), field].concat()
}
