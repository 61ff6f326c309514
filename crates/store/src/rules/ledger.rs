//! The ledger's shards and its sources' marks.

use bytes::Bytes;
use zoneweave::ZoneId;
use zoneweave::internal::Epoch;

use super::{Result, Rules};
use crate::cut::MAX_PAGE;
use crate::ledger::{ENTRY_OVERHEAD, LEDGER_PAGE_BYTES, TRIM_STEP, check_range, out_of_order};
use crate::table::*;
use crate::{LedgerEntry, LedgerError, LedgerMark, LedgerPage, Position, Retention, ledger_shard};

/// A row of [`SHARDS`].
struct Shard {
    id: u8,
    first: u64,
    end: Position,
    bytes: u64,
}

fn size(entry: &LedgerEntry) -> u64 {
    (entry.data.len() + ENTRY_OVERHEAD) as u64
}

impl Shard {
    fn read(table: &impl Table, id: u8) -> Result<Shard> {
        let row = table.read_row(&[SHARDS, &[id]].concat())?;
        let ([first, index, check, bytes], _) = row.unwrap_or_default();
        Ok(Shard { id, first, end: Position { index, check }, bytes })
    }

    fn write(&self, table: &mut impl Table) -> Result<()> {
        let numbers = [self.first, self.end.index, self.end.check, self.bytes];
        table.write_row([SHARDS, &[self.id]].concat(), &numbers, &[])
    }

    fn key(&self, index: u64) -> Vec<u8> {
        [ENTRIES, &[self.id], &index.to_be_bytes()].concat()
    }

    /// An entry that is kept, and its position.
    fn entry(&self, table: &impl Table, index: u64) -> Result<(Position, LedgerEntry)> {
        let row = table.read_row(&self.key(index))?;
        let ([check, at_us, source, sequence, missing], data) =
            row.ok_or_else(|| damaged("an entry of the ledger is missing"))?;
        let entry = LedgerEntry { source: ZoneId(source as u32), sequence, missing, at_us, data };
        Ok((Position { index, check }, entry))
    }

    fn push(&mut self, table: &mut impl Table, entry: &LedgerEntry) -> Result<()> {
        let LedgerEntry { source, sequence, missing, at_us, ref data } = *entry;
        let numbers = [self.end.check, at_us, source.0.into(), sequence, missing];
        table.write_row(self.key(self.end.index), &numbers, data)?;
        (self.end, self.bytes) = (self.end.after(entry), self.bytes.saturating_add(size(entry)));
        Ok(())
    }
}

pub(super) fn decode_mark(row: Bytes) -> Result<LedgerMark> {
    let ([epoch, sequence], _) = decode_row(row)?;
    Ok(LedgerMark { epoch: Epoch(epoch as u32), sequence })
}

fn read_mark(table: &impl Table, source: ZoneId) -> Result<Option<LedgerMark>> {
    table.read(&zone_key(MARKS, source))?.map(decode_mark).transpose()
}

pub(super) fn raise_mark(table: &mut impl Table, source: ZoneId, mark: LedgerMark) -> Result<()> {
    check_range(&[mark.sequence])?;
    if read_mark(table, source)? < Some(mark) {
        table.write_row(zone_key(MARKS, source), &[mark.epoch.0.into(), mark.sequence], &[])?;
    }
    Ok(())
}

impl<T: Table> Rules<'_, T> {
    pub(super) fn append(
        &mut self,
        source: ZoneId,
        first: LedgerMark,
        entries: Vec<Bytes>,
        at_us: u64,
        retention: Retention,
    ) -> Result<Option<u64>> {
        check_range(&[first.sequence, at_us])?;
        let stored = read_mark(self.table, source)?;
        if stored.is_none() && source.instance().is_some() && !self.has_home(source)? {
            return Ok(None);
        }
        let mut last = stored.unwrap_or(LedgerMark { epoch: Epoch(0), sequence: 0 });
        let mut shard = Shard::read(self.table, ledger_shard(source))?;
        let bytes_before = shard.bytes;
        for (sequence, data) in (first.sequence..).zip(entries) {
            let mark = LedgerMark { sequence, ..first };
            if mark > last {
                let missing = sequence.saturating_sub(last.sequence).saturating_sub(1);
                shard.push(self.table, &LedgerEntry { source, sequence, missing, at_us, data })?;
                last = mark;
            }
        }
        if shard.bytes > bytes_before {
            shard.write(self.table)?;
            raise_mark(self.table, source, last)?;
            trim(self.table, shard.id, at_us, retention, shard.bytes - bytes_before)?;
        }
        Ok(Some(last.sequence))
    }
}

/// Says whether there is more to trim. It always makes room for the bytes that were just `added`.
pub(super) fn trim(
    table: &mut impl Table,
    shard: u8,
    now_us: u64,
    retention: Retention,
    added: u64,
) -> Result<bool> {
    let mut shard = Shard::read(table, shard)?;
    let (before, mut more) = (shard.first, false);
    while shard.first < shard.end.index {
        let (_, entry) = shard.entry(table, shard.first)?;
        if entry.at_us >= retention.oldest_us(now_us) && shard.bytes <= retention.shard_bytes() {
            break;
        }
        more = shard.first - before >= TRIM_STEP as u64 + added / ENTRY_OVERHEAD as u64;
        if more {
            break;
        }
        table.write(shard.key(shard.first), None)?;
        (shard.first, shard.bytes) = (shard.first + 1, shard.bytes.saturating_sub(size(&entry)));
    }
    if shard.first > before {
        shard.write(table)?;
    }
    Ok(more)
}

pub(super) fn read(
    table: &impl Table,
    shard: u8,
    from: Option<Position>,
    limit: u32,
) -> Result<std::result::Result<LedgerPage, LedgerError>> {
    let shard = Shard::read(table, shard)?;
    let (index, end) = (from.map_or(shard.first, |from| from.index), shard.end);
    if index < shard.first {
        return Ok(Err(LedgerError::Trimmed));
    }
    let start = if index < end.index { shard.entry(table, index)?.0 } else { end };
    if from.is_some_and(|from| from != start) {
        return Ok(Err(LedgerError::Lost));
    }
    let (mut entries, mut bytes) = (Vec::new(), 0);
    for index in (index..end.index).take(MAX_PAGE.min(limit as usize)) {
        let (_, entry) = shard.entry(table, index)?;
        bytes += entry.data.len();
        entries.push(entry);
        if bytes >= LEDGER_PAGE_BYTES {
            break;
        }
    }
    Ok(Ok(LedgerPage { start, entries, end }))
}

pub(super) fn restore(
    table: &mut impl Table,
    shard: u8,
    start: Position,
    entries: Vec<LedgerEntry>,
) -> Result<()> {
    check_range(&[start.index, start.check])?;
    let mut shard = Shard::read(table, shard)?;
    if shard.end.index == 0 {
        (shard.first, shard.end) = (start.index, start);
    }
    let stored = shard.end.index.checked_sub(start.index).ok_or_else(out_of_order)?;
    for entry in entries.iter().skip(stored.try_into().unwrap_or(usize::MAX)) {
        shard.push(table, entry)?;
    }
    shard.write(table)
}
