//! Commits and reads the records of a zone, whole or as [chains](crate::chain) of diffs.

use bytes::Bytes;
use zoneweave::ZoneId;

use super::history::GuardedPool;
use super::keys::ZoneKeys;
use super::scripts::{self, ScriptCall};
use super::{instances, scans};
use crate::chain::{self, Append, Fields, Header};
use crate::table::damaged;
use crate::{Commit, CommitResult, MAX_DUE, RECIPE, Snapshot, StoreError, Tier};

type Result<T> = std::result::Result<T, StoreError>;

/// How often a record is read for folding, while its writer keeps changing it.
const FOLD_TRIES: usize = 20;

/// One of a commit's writes.
struct Write<'a> {
    tier: Tier,
    name: &'a str,
    record: Option<&'a Bytes>,
    /// Sent in place of the record, unless Redis has refused it.
    append: Option<Append>,
}

/// Sends large records as diffs first. If Redis cannot append some of those, it writes nothing, and
/// the commit is sent again with those records whole.
pub(super) async fn commit(pool: &GuardedPool<'_>, commit: Commit) -> Result<CommitResult> {
    let zone = commit.zone;
    let Some(keys) = instances::keys_for_epoch(pool, zone).await? else {
        return Ok(CommitResult::Fenced);
    };
    let mut writes = Vec::new();
    for (tier, name, record) in &commit.writes {
        let previous = commit.previous.get(&(*tier, name.clone()));
        let append = previous.zip(record.as_ref()).and_then(|(old, new)| Append::between(old, new));
        writes.push(Write { tier: *tier, name, record: record.as_ref(), append });
    }
    // The script counts the diffs of the live tier first.
    writes.sort_by_key(|write| write.tier);
    loop {
        let reply: Vec<String> = pool.run(commit_call(&keys, &commit, &writes)).await?;
        let unknown = || damaged("a commit got an unknown verdict");
        let (verdict, refused) = reply.split_first().ok_or_else(unknown)?;
        match verdict.as_str() {
            "stored" => return Ok(CommitResult::Stored),
            "fenced" => return Ok(CommitResult::Fenced),
            "gap" => return Ok(CommitResult::Gap),
            "whole" if !refused.is_empty() => {}
            _ => return Err(unknown()),
        }
        let mut sent: Vec<_> = writes.iter_mut().filter(|write| write.append.is_some()).collect();
        for position in refused {
            let write = position.parse().ok().and_then(|position: usize| sent.get_mut(position));
            write.ok_or_else(unknown)?.append = None;
        }
    }
}

fn commit_call(keys: &ZoneKeys, commit: &Commit, writes: &[Write]) -> ScriptCall {
    let mut call = scripts::COMMIT.call(&keys.all()).arg(commit.epoch.0);
    call = call.arg(commit.number).arg(commit.number.saturating_sub(1));
    let text = |number: u64| Bytes::from(number.to_string());
    for tier in [Tier::Live, Tier::Cold] {
        let (mut puts, mut deletes, mut diffs) = (Vec::new(), Vec::new(), Vec::new());
        for write in writes.iter().filter(|write| write.tier == tier) {
            let name = Bytes::copy_from_slice(write.name.as_bytes());
            match (&write.append, write.record) {
                (Some(Append { old_checksum, new_checksum, new_len, diff }), _) => {
                    let [old, new, len] = [*old_checksum, *new_checksum, *new_len as u64].map(text);
                    diffs.extend([name, old, new, len, diff.clone()]);
                }
                (None, Some(record)) => {
                    puts.extend([name, record.clone()]);
                    if let Some(header) = Header::of_whole(record) {
                        puts.extend([chain::field(write.name, 0).into(), header.encode()]);
                    }
                }
                (None, None) => deletes.push(name),
            }
        }
        for list in [puts, deletes, diffs] {
            call = call.arg(scripts::packed(list));
        }
    }
    let (mut puts, mut deletes) = (Vec::new(), Vec::new());
    for (name, tick) in &commit.due {
        match tick {
            Some(tick) => puts.extend([MAX_DUE.min(*tick).to_string(), name.clone()]),
            None => deletes.push(name),
        }
    }
    call.arg(scripts::packed(puts)).arg(scripts::packed(deletes))
}

pub(super) async fn load(pool: &GuardedPool<'_>, zone: ZoneId) -> Result<Snapshot> {
    let Some(keys) = instances::keys_of(pool, zone).await? else { return Ok(Snapshot::default()) };
    let call = scripts::LOAD.call(&[keys.state(), keys.records(Tier::Live)]);
    let (number, fields): (_, Vec<(Vec<u8>, Bytes)>) = pool.run(call.with_long_reply()).await?;
    let mut snapshot = Snapshot { number, records: Fields::new(fields).records()?, home: None };
    if zone.instance().is_some() {
        // Read last, so that an instance which has just been deleted does not look like a new one.
        let Some(listed) = instances::find(pool, zone, true).await? else {
            return Ok(Snapshot::default());
        };
        snapshot.records.extend(listed.recipe.map(|recipe| (RECIPE.into(), recipe)));
        snapshot.records.sort();
        snapshot.home = Some(listed.home);
    }
    Ok(snapshot)
}

pub(super) async fn read_cold(
    pool: &GuardedPool<'_>,
    zone: ZoneId,
    names: &[String],
) -> Result<Vec<Option<Bytes>>> {
    let Some(keys) = instances::keys_of(pool, zone).await? else {
        return Ok(vec![None; names.len()]);
    };
    let call = scripts::READ_COLD.call(&[keys.records(Tier::Cold)]).arg(scripts::packed(names));
    let fields = Fields::new(pool.run::<Vec<(Vec<u8>, Bytes)>>(call).await?);
    names.iter().map(|name| fields.record(name)).collect()
}

pub(super) async fn scan_cold(
    pool: &GuardedPool<'_>,
    zone: ZoneId,
) -> Result<Vec<(String, Bytes)>> {
    let Some(keys) = instances::keys_of(pool, zone).await? else { return Ok(Vec::new()) };
    let fields = Fields::new(scans::present(pool, &keys.records(Tier::Cold)).await?);
    let mut records = Vec::new();
    for name in fields.names()? {
        let record = match fields.record(&name) {
            Ok(record) => record,
            // A commit may have changed the chain during the scan, so read it again at one instant.
            Err(_) => read_cold(pool, zone, std::slice::from_ref(&name)).await?.pop().flatten(),
        };
        records.extend(record.map(|record| (name, record)));
    }
    Ok(records)
}

/// Writes a record of the tier at `key` whole, if it has diffs. Its checksum stays the same, so its
/// writer's next diff still applies.
pub(super) async fn fold(pool: &GuardedPool<'_>, key: &str, name: &str) -> Result<()> {
    for _ in 0..FOLD_TRIES {
        let call = scripts::READ_COLD.call(&[key]).arg(scripts::packed([name]));
        let fields: Vec<(Vec<u8>, Bytes)> = pool.run(call).await?;
        let header = fields.iter().find(|(field, _)| *field == chain::field(name, 0));
        let header = header.map(|(_, header)| header.clone()).unwrap_or_default();
        let latest = Fields::new(fields).record(name)?;
        let chained = Header::decode(&header).filter(|header| header.diffs > 0);
        let Some((chained, latest)) = chained.zip(latest) else { return Ok(()) };
        let call = scripts::FOLD_CHAIN.call(&[key]).arg(name).arg(&header[..]).arg(&latest[..]);
        if pool.run::<bool>(call.arg(&chained.folded().encode()[..])).await? {
            return Ok(());
        }
    }
    Err(StoreError::Unavailable(format!("the record {name:?} changed each time it was read")))
}

pub(super) async fn read_due(
    pool: &GuardedPool<'_>,
    zone: ZoneId,
    from: u64,
    limit: u32,
) -> Result<Vec<(u64, String)>> {
    let Some(keys) = instances::keys_of(pool, zone).await? else { return Ok(Vec::new()) };
    let call = scripts::READ_DUE.call(&[keys.due()]).arg(from).arg(limit);
    let entries: Vec<(String, f64)> = pool.run(call).await?;
    Ok(entries.into_iter().map(|(name, tick)| (tick as u64, name)).collect())
}
