//! Requests that go through hashes a page at a time.
//!
//! A cursor is the index of a hash among those that its request reads, a dot, and a cursor of
//! `cursor.lua` within that hash.

use std::collections::BTreeMap;
use std::time::{Duration, Instant};

use bytes::Bytes;
use redis::FromRedisValue;
use zoneweave::internal::Epoch;
use zoneweave::{PlayerId, ZoneId};

use super::directory::{decode_ban, decode_place};
use super::history::GuardedPool;
use super::ledger::decode_mark;
use super::{cuts, instances, keys, records, scripts};
use crate::chain::Fields;
use crate::cut::{MAX_PAGE, ScanError};
use crate::table::damaged;
use crate::{Cut, LEDGER_SHARDS, Page, Response, StoreError, StoredInstance, Tier};

type Result<T> = std::result::Result<T, ScanError>;

/// How long a request goes on looking for a page's items. A count of steps would either split a small
/// directory into many pages, or time out at every retry on a slow network.
const PAGE_TIME: Duration = Duration::from_secs(2);
const PRESENT_STEP: usize = 500;

struct Cursor {
    hash: u64,
    hashes: u64,
    within: String,
}

impl Cursor {
    /// For a request that reads so many hashes.
    fn parse(text: &str, hashes: u64) -> Result<Cursor> {
        let (hash, within) = if text.is_empty() { Some(("0", "")) } else { text.split_once('.') }
            .ok_or(ScanError::UnknownCursor)?;
        let is_well_formed = match Vec::from_iter(within.split('-'))[..] {
            [""] => true,
            ["0" | "1", position, _] => position.parse::<u64>().is_ok(),
            _ => false,
        };
        let hash = hash.parse().ok().filter(|hash| *hash < hashes && is_well_formed);
        Ok(Cursor { hash: hash.ok_or(ScanError::UnknownCursor)?, hashes, within: within.into() })
    }

    /// Takes the cursor that a script has returned, which is empty at the end of a hash.
    fn advance(&mut self, within: String) {
        self.hash += u64::from(within.is_empty());
        self.within = within;
    }

    fn is_at_end(&self) -> bool {
        self.hash == self.hashes
    }

    fn text(&self) -> Option<String> {
        (!self.is_at_end()).then(|| format!("{}.{}", self.hash, self.within))
    }
}

/// Reads on through hashes until it has about `limit` fields. Each comes with its value and Redis's
/// clock.
async fn page<K: FromRedisValue, V: FromRedisValue>(
    pool: &GuardedPool<'_>,
    cut: Option<Cut>,
    mut cursor: Cursor,
    key: impl Fn(u64) -> String,
    limit: usize,
) -> Result<Page<(K, V, u64)>> {
    let (mut items, started) = (Vec::new(), Instant::now());
    while !cursor.is_at_end() && items.len() < limit && started.elapsed() < PAGE_TIME {
        let call = scripts::SCAN.call(&[key(cursor.hash)]).arg(&cursor.within);
        let (within, found, now_us): (String, Vec<(K, V)>, u64) =
            cuts::read_unconfirmed(pool, cut, call.arg(limit - items.len())).await?;
        items.extend(found.into_iter().map(|(field, value)| (field, value, now_us)));
        cursor.advance(within);
    }
    cuts::confirm(pool, cut).await?;
    Ok(Page { items, next: cursor.text() })
}

/// Reads all of a hash as it is now. Unlike plain `HSCAN`, it misses nothing if a Cluster moves the
/// hash to another master meanwhile.
pub(super) async fn present<K: FromRedisValue + Ord, V: FromRedisValue>(
    pool: &GuardedPool<'_>,
    key: &str,
) -> std::result::Result<BTreeMap<K, V>, StoreError> {
    let (mut all, mut cursor) = (BTreeMap::new(), String::new());
    loop {
        let call = scripts::SCAN.call(&[key]).arg(&cursor).arg(PRESENT_STEP).with_cut(Some(""));
        let (next, found, _): (String, Vec<(K, V)>, u64) = pool.run(call).await?;
        all.extend(found);
        if next.is_empty() {
            return Ok(all);
        }
        cursor = next;
    }
}

pub(super) async fn records(
    pool: &GuardedPool<'_>,
    cut: Option<Cut>,
    home: ZoneId,
    tier: Tier,
    cursor: &str,
) -> Result<Response> {
    let mut cursor = Cursor::parse(cursor, 1)?;
    let keys = instances::keys_of_home(pool, home).await?;
    let tier_name = if tier == Tier::Live { "live" } else { "cold" };
    let call = scripts::SCAN_RECORDS.call(&[keys.state(), keys.records(tier)]);
    let call = call.arg(&cursor.within).arg(tier_name).with_long_reply();
    let (within, fields, epoch, number, is_lost): (String, Vec<_>, u32, u64, bool) =
        cuts::read(pool, cut, call).await?;
    if is_lost {
        Err(damaged(&format!("the store has lost the records of zone {home}")))?;
    }
    cursor.advance(within);
    let page = Page { items: Fields::new(fields).records()?, next: cursor.text() };
    Ok(Response::RecordPage { epoch: Epoch(epoch), number, page })
}

pub(super) async fn compact(
    pool: &GuardedPool<'_>,
    home: ZoneId,
    cursor: &str,
) -> Result<Response> {
    let mut cursor = Cursor::parse(cursor, 2)?;
    let keys = instances::keys_of_home(pool, home).await?;
    let started = Instant::now();
    while !cursor.is_at_end() && started.elapsed() < PAGE_TIME {
        let key = keys.records(if cursor.hash == 0 { Tier::Live } else { Tier::Cold });
        let (within, names): (String, Vec<String>) =
            pool.run(scripts::FIND_CHAINS.call(&[&key]).arg(&cursor.within)).await?;
        for name in &names {
            records::fold(pool, &key, name).await?;
        }
        cursor.advance(within);
    }
    Ok(Response::Compacted { next: cursor.text() })
}

/// The first page has all the open instances, whose number is limited. The resting ones follow.
pub(super) async fn instances(
    pool: &GuardedPool<'_>,
    cut: Option<Cut>,
    cursor: &str,
) -> Result<Response> {
    if !cursor.is_empty() {
        let resting =
            page(pool, cut, Cursor::parse(cursor, 1)?, |_| keys::RESTING.into(), MAX_PAGE);
        return Ok(Response::StoredInstances(resting.await?.convert(|(home, recipe, _)| {
            Ok::<_, StoreError>(Some(StoredInstance { home: ZoneId(home), run: None, recipe }))
        })?));
    }
    let open: BTreeMap<u32, Bytes> = whole(pool, cut, keys::OPEN).await?;
    let homes: BTreeMap<u32, u32> = whole(pool, cut, keys::HOMES).await?;
    let instance = |(run, recipe)| {
        let home = ZoneId(homes.get(&run).copied().unwrap_or(run));
        StoredInstance { home, run: Some(ZoneId(run)), recipe }
    };
    let items = open.into_iter().map(instance).collect();
    Ok(Response::StoredInstances(Page { items, next: Cursor::parse("", 1)?.text() }))
}

/// All of a hash whose fields are zones.
async fn whole<V: FromRedisValue>(
    pool: &GuardedPool<'_>,
    cut: Option<Cut>,
    key: &str,
) -> Result<BTreeMap<u32, V>> {
    let (mut all, mut next) = (BTreeMap::new(), Some(String::new()));
    while let Some(cursor) = next {
        let page =
            page::<u32, V>(pool, cut, Cursor::parse(&cursor, 1)?, |_| key.into(), MAX_PAGE).await?;
        all.extend(page.items.into_iter().map(|(zone, value, _)| (zone, value)));
        next = page.next;
    }
    Ok(all)
}

pub(super) async fn players(
    pool: &GuardedPool<'_>,
    cut: Option<Cut>,
    cursor: &str,
    limit: u32,
) -> Result<Response> {
    let (cursor, limit) = (Cursor::parse(cursor, keys::BUCKETS)?, limit as usize);
    let key = |bucket| keys::bucket(bucket)[1].clone();
    let page = page::<u64, String>(pool, cut, cursor, key, limit.clamp(1, MAX_PAGE)).await?;
    Ok(Response::Players(page.convert(|(player, place, _)| {
        decode_place(&place).map(|place| Some((PlayerId(player), place)))
    })?))
}

pub(super) async fn bans(
    pool: &GuardedPool<'_>,
    cut: Option<Cut>,
    cursor: &str,
) -> Result<Response> {
    let cursor = Cursor::parse(cursor, keys::BUCKETS)?;
    let key = |bucket| keys::bucket(bucket)[2].clone();
    let page = page::<u64, String>(pool, cut, cursor, key, MAX_PAGE).await?;
    Ok(Response::Bans(page.convert(|(player, row, now_us)| {
        decode_ban(&row, now_us).map(|until| Some((PlayerId(player), until?)))
    })?))
}

pub(super) async fn marks(
    pool: &GuardedPool<'_>,
    cut: Option<Cut>,
    cursor: &str,
) -> Result<Response> {
    let cursor = Cursor::parse(cursor, LEDGER_SHARDS.into())?;
    let key = |shard: u64| keys::ledger(shard as u8)[1].clone();
    let page = page::<u32, String>(pool, cut, cursor, key, MAX_PAGE).await?;
    Ok(Response::LedgerMarks(
        page.convert(|(source, row, _)| {
            decode_mark(&row).map(|mark| Some((ZoneId(source), mark)))
        })?,
    ))
}
