//! Requests that go through rows a page at a time. A cursor is the first key to read, in hex.

use bytes::Bytes;
use zoneweave::ZoneId;
use zoneweave::internal::Epoch;

use super::directory::{decode_ban, decode_place, decode_player};
use super::instances::{decode_zone, decode_zone_key};
use super::ledger::decode_mark;
use super::records::Records;
use crate::cut::{MAX_PAGE, RECORD_PAGE, ScanError};
use crate::table::*;
use crate::{Page, Response, StoreError, StoredInstance, Tier, chain};

type Result<T> = std::result::Result<T, ScanError>;

/// A page of the rows under several prefixes, one after another. Each row comes with the index of
/// its prefix, which also begins the cursor.
fn page(
    table: &impl Table,
    prefixes: &[&[u8]],
    cursor: &str,
    limit: usize,
) -> Result<Page<(usize, Vec<u8>, Bytes)>> {
    let byte = |at| u8::from_str_radix(cursor.get(at..at + 2)?, 16).ok();
    let start: Option<Vec<u8>> = (0..cursor.len()).step_by(2).map(byte).collect();
    let start = start.ok_or(ScanError::UnknownCursor)?;
    let (first, mut from) = start.split_first().map_or((0, &[][..]), |(at, key)| (*at, key));
    let rest = prefixes.get(first.into()..).filter(|rest| !rest.is_empty());
    let mut items = Vec::new();
    for (part, prefix) in (first..).zip(rest.ok_or(ScanError::UnknownCursor)?) {
        for (key, row) in table.range(prefix, from, limit + 1 - items.len())? {
            if items.len() == limit {
                let next = [part].into_iter().chain(key).map(|byte| format!("{byte:02x}"));
                return Ok(Page { items, next: Some(next.collect()) });
            }
            items.push((part.into(), key, row));
        }
        from = &[];
    }
    Ok(Page { items, next: None })
}

pub(super) fn records(
    table: &impl Table,
    home: ZoneId,
    tier: Tier,
    cursor: &str,
) -> Result<Response> {
    let fields = page(table, &[&record_key(tier, home, &[])], cursor, RECORD_PAGE)?;
    let page = fields.convert(|(_, field, _)| {
        let name = match chain::name_of_first_diff(&field) {
            // Diffs that have lost their record must be reported, and reading them does that.
            Some(name) if table.read(&record_key(tier, home, name))?.is_none() => Some(name),
            _ => chain::name_of_whole(&field),
        };
        let Some(name) = name.map(|name| decode_name(name.to_vec())).transpose()? else {
            return Ok::<_, StoreError>(None);
        };
        Ok(Records(tier, home).read(table, &name)?.map(|record| (name, record)))
    })?;
    let ([epoch, number], _) = table.read_row(&zone_key(FENCES, home))?.unwrap_or_default();
    let epoch = epoch.try_into().map_err(|_| damaged("an epoch is out of range"))?;
    Ok(Response::RecordPage { epoch: Epoch(epoch), number, page })
}

pub(super) fn compact(table: &mut impl Table, home: ZoneId, cursor: &str) -> Result<Response> {
    let tiers = [Tier::Live, Tier::Cold];
    let [live, cold] = tiers.map(|tier| record_key(tier, home, &chain::field("", 1)));
    let Page { items, next } = page(table, &[&live, &cold], cursor, RECORD_PAGE)?;
    for (tier, name, _) in items {
        let (records, name) = (Records(tiers[tier], home), decode_name(name)?);
        let latest = records.read(table, &name)?;
        records.write(table, &name, latest, None)?;
    }
    Ok(Response::Compacted { next })
}

pub(super) fn instances(table: &impl Table, cursor: &str) -> Result<Response> {
    let page = page(table, &[INSTANCES, RESTING], cursor, MAX_PAGE)?;
    Ok(Response::StoredInstances(page.convert(|(list, id, recipe)| {
        let zone = decode_zone_key(id)?;
        let run = (list == 0).then_some(zone);
        let home = table.read(&zone_key(HOMES, zone))?.map(decode_zone).transpose()?;
        Ok::<_, StoreError>(Some(StoredInstance { home: home.unwrap_or(zone), run, recipe }))
    })?))
}

pub(super) fn players(table: &impl Table, cursor: &str, limit: u32) -> Result<Response> {
    let page = page(table, &[PLACES], cursor, (limit as usize).clamp(1, MAX_PAGE))?;
    Ok(Response::Players(page.convert(|(_, id, row)| {
        Ok::<_, StoreError>(Some((decode_player(id)?, decode_place(row)?)))
    })?))
}

pub(super) fn bans(table: &impl Table, cursor: &str, now_us: u64) -> Result<Response> {
    let page = page(table, &[BANS], cursor, MAX_PAGE)?;
    Ok(Response::Bans(page.convert(|(_, id, row)| {
        let player = decode_player(id)?;
        decode_ban(row, now_us).map(|until| Some((player, until?)))
    })?))
}

pub(super) fn marks(table: &impl Table, cursor: &str) -> Result<Response> {
    let page = page(table, &[MARKS], cursor, MAX_PAGE)?;
    Ok(Response::LedgerMarks(page.convert(|(_, id, row)| {
        Ok::<_, StoreError>(Some((decode_zone_key(id)?, decode_mark(row)?)))
    })?))
}
