//! The ledger on Redis. A shard is a hash and not a stream, so that it needs no more of an ACL, and
//! so that a cut can keep its fields.
//!
//! A late append must not make the mark of a closed instance again, which would repeat its entries.
//! So an instance's first append reads how many marks the shard has deleted, then sees that the
//! instance is listed, and is carried out only if the count is still the same.

use bytes::Bytes;
use zoneweave::ZoneId;
use zoneweave::internal::Epoch;

use super::history::GuardedPool;
use super::{cuts, instances, keys, scripts};
use crate::cut::{MAX_PAGE, ScanError};
use crate::ledger::{check_range, entry_hash, out_of_order};
use crate::table::damaged;
use crate::{
    Cut, LedgerEntry, LedgerError, LedgerMark, LedgerPage, Position, Response, Retention,
    StoreError, ledger_shard,
};

type Result<T> = std::result::Result<T, StoreError>;

/// How often a first append is tried, while other instances' marks are being deleted.
const APPEND_TRIES: usize = 8;

pub(super) async fn append(
    pool: &GuardedPool<'_>,
    source: ZoneId,
    LedgerMark { epoch, sequence: first }: LedgerMark,
    entries: Vec<Bytes>,
    now_us: u64,
    retention: Retention,
) -> Result<Option<u64>> {
    check_range(&[first, now_us])?;
    let list = scripts::packed((first..).zip(entries).flat_map(|(sequence, data)| {
        [Bytes::from(entry_hash(source, sequence, &data).to_string()), data]
    }));
    let mut deletions = String::from(if source.instance().is_some() { "" } else { "any" });
    for _ in 0..APPEND_TRIES {
        let call = scripts::APPEND_LEDGER.call(&keys::ledger(ledger_shard(source)));
        let call =
            call.arg(source.0).arg(epoch.0).arg(first).arg(now_us).arg(retention.oldest_us(now_us));
        let call = call.arg(retention.shard_bytes()).arg(&list).arg(&deletions);
        let (verdict, number): (String, u64) = pool.run(call).await?;
        if verdict == "appended" {
            return Ok(Some(number));
        }
        if !instances::has_home(pool, source).await? {
            return Ok(None);
        }
        deletions = number.to_string();
    }
    Err(StoreError::Unavailable("many instances are closing at once".into()))
}

/// Says whether there is more to trim.
pub(super) async fn trim(
    pool: &GuardedPool<'_>,
    shard: u8,
    now_us: u64,
    retention: Retention,
) -> Result<bool> {
    let call = scripts::TRIM_LEDGER.call(&keys::ledger(shard)[..1]);
    pool.run(call.arg(retention.oldest_us(now_us)).arg(retention.shard_bytes())).await
}

pub(super) async fn read(
    pool: &GuardedPool<'_>,
    cut: Option<Cut>,
    shard: u8,
    from: Option<Position>,
    limit: u32,
) -> std::result::Result<Response, ScanError> {
    // One entry is read in any case, since it has the check of the position before it.
    let index = from.map(|from| from.index.to_string()).unwrap_or_default();
    let call = scripts::READ_LEDGER.call(&keys::ledger(shard)[..1]).arg(index);
    let call = call.arg((limit as usize).clamp(1, MAX_PAGE));
    let (first, index, check, rows): (u64, u64, u64, Vec<Option<Bytes>>) =
        cuts::read(pool, cut, call).await?;
    let (end, index) = (Position { index, check }, from.map_or(first, |from| from.index));
    if index < first {
        return Ok(Response::Ledger(Err(LedgerError::Trimmed)));
    }
    let rows: Option<Vec<_>> = rows.into_iter().map(|row| decode_entry(row?)).collect();
    let rows = rows.ok_or_else(|| damaged("an entry of the ledger is missing or damaged"))?;
    let start = rows.first().map_or(end, |(check, _)| Position { index, check: *check });
    if from.is_some_and(|from| from != start) {
        return Ok(Response::Ledger(Err(LedgerError::Lost)));
    }
    let entries = rows.into_iter().map(|(_, entry)| entry).take(limit as usize).collect();
    Ok(Response::Ledger(Ok(LedgerPage { start, entries, end })))
}

/// The check of the position before an entry, and the entry.
fn decode_entry(row: Bytes) -> Option<(u64, LedgerEntry)> {
    let mut parts = row.splitn(6, |byte| *byte == b' ');
    let mut number = || str::from_utf8(parts.next()?).ok()?.parse::<u64>().ok();
    let (check, at_us, source) = (number()?, number()?, ZoneId(number()?.try_into().ok()?));
    let (sequence, missing) = (number()?, number()?);
    let data = row.slice_ref(parts.next()?);
    Some((check, LedgerEntry { source, sequence, missing, at_us, data }))
}

pub(super) async fn restore(
    pool: &GuardedPool<'_>,
    shard: u8,
    start: Position,
    entries: Vec<LedgerEntry>,
) -> Result<()> {
    check_range(&[start.index, start.check])?;
    let list = scripts::packed(entries.into_iter().flat_map(|entry| {
        let LedgerEntry { source, sequence, missing, at_us, data } = entry;
        let numbers = format!("{at_us} {} {sequence} {missing}", source.0);
        [Bytes::from(entry_hash(source, sequence, &data).to_string()), numbers.into(), data]
    }));
    let call = scripts::RESTORE_LEDGER.call(&keys::ledger(shard)[..1]);
    let follows: bool = pool.run(call.arg(start.index).arg(start.check).arg(list)).await?;
    follows.then_some(()).ok_or_else(out_of_order)
}

pub(super) async fn raise_mark(
    pool: &GuardedPool<'_>,
    source: ZoneId,
    mark: LedgerMark,
) -> Result<()> {
    check_range(&[mark.sequence])?;
    let call = scripts::RAISE_MARK.call(&keys::ledger(ledger_shard(source))[1..]);
    pool.run(call.arg(source.0).arg(mark.epoch.0).arg(mark.sequence)).await
}

pub(super) fn decode_mark(row: &str) -> Result<LedgerMark> {
    let mark = row.split_once(' ').and_then(|(epoch, sequence)| {
        Some(LedgerMark { epoch: Epoch(epoch.parse().ok()?), sequence: sequence.parse().ok()? })
    });
    mark.ok_or_else(|| damaged("a mark in the ledger is not an epoch and a number"))
}
