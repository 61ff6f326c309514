//! Instances on Redis. The world's slot lists them, and each has its own keys in another slot, so no
//! script can change both.
//!
//! An instance opens when it is listed, and its first lease makes its keys. A run ends in steps:
//!
//! 1. Its own state is marked with how it ends, and its epoch is raised. Nothing can lease or write
//!    the run after that.
//! 2. It is taken off the list. If it closes, it is noted as closed.
//! 3. If it closes, its keys and its mark in the ledger are deleted, and then the note. While a cut is
//!    open, this step is left to the cut's sweep.
//!
//! Each step can be repeated. After a crash between 1 and 2, the next request for the lease does the
//! rest. After a crash between 2 and 3, the end of another run does. A listed instance always has
//! all its records.
//!
//! A late request for a lease must not make the keys of a deleted instance again. So it reads how
//! many instances have been deleted from the slot, then sees that the instance is listed, and makes
//! the keys only if the count is still the same.

use std::collections::BTreeMap;
use std::sync::Mutex;

use bytes::Bytes;
use redis::Value;
use zoneweave::ZoneId;
use zoneweave::internal::{Epoch, ZoneIdExt};

use super::connection::read;
use super::history::GuardedPool;
use super::keys::{self, ZoneKeys};
use super::pool::lock;
use super::scripts::{self, Script, ScriptCall};
use crate::table::damaged;
use crate::{Answer, MAX_INSTANCES, Response, StoreError, Wake, ledger_shard};

type Result<T> = std::result::Result<T, StoreError>;

/// How often a first lease is tried, while other instances are being deleted from its slot.
const LEASE_TRIES: usize = 5;
/// At this many entries, [`KnownKeys`] starts afresh. Dropping only the lowest ids would keep those of
/// runs that are over, and have each commit of a long run read the world's slot.
const MAX_KNOWN_KEYS: usize = 4 * MAX_INSTANCES;

/// An instance that is open or resting.
pub(super) struct Listed {
    pub home: ZoneId,
    pub keys: ZoneKeys,
    /// Given only if it was asked for.
    pub recipe: Option<Bytes>,
    is_open: bool,
}

/// The keys of the instances that were last looked up, so that commits need not read
/// the world's slot. An entry for a run that is over is harmless, since that run's epoch is stale.
#[derive(Default)]
pub(super) struct KnownKeys(Mutex<BTreeMap<ZoneId, ZoneKeys>>);

impl KnownKeys {
    fn note(&self, zone: ZoneId, keys: Option<&ZoneKeys>) {
        let mut known = lock(&self.0);
        if known.len() >= MAX_KNOWN_KEYS {
            known.clear();
        }
        match keys {
            Some(keys) => known.insert(zone, keys.clone()),
            None => known.remove(&zone),
        };
    }
}

fn on_lists(script: &'static Script) -> ScriptCall {
    script
        .call(&keys::INSTANCE_LISTS)
        .arg(ZoneId::of_instance(0).0)
        .arg(ZoneId::of_instance(u32::MAX).0)
}

async fn find_all(
    pool: &GuardedPool<'_>,
    zones: &[ZoneId],
    with_recipes: bool,
) -> Result<Vec<Option<Listed>>> {
    type Reply = (Option<u32>, Vec<Option<(u32, bool, Option<Bytes>)>>);
    let ids = scripts::packed(zones.iter().map(|zone| zone.0.to_string()));
    let call = || on_lists(&scripts::FIND_INSTANCES).arg(&ids).arg(u8::from(with_recipes));
    let mut reply: Reply = pool.run_unguarded(call()).await?;
    // No other script follows for a run that is not open, so the guard is checked here.
    if pool.has_guard() && reply.1.iter().any(|found| !matches!(found, Some((_, true, _)))) {
        reply = pool.run(call()).await?;
    }
    let (first_spread, found) = reply;
    let list = |(zone, found): (&ZoneId, Option<_>)| {
        let listed = found.map(|(home, is_open, recipe)| {
            let home = ZoneId(home);
            Listed { home, keys: ZoneKeys::of_instance(home, first_spread), recipe, is_open }
        });
        pool.known_keys().note(*zone, listed.as_ref().map(|listed| &listed.keys));
        listed
    };
    Ok(zones.iter().zip(found).map(list).collect())
}

/// Looks up an open run, or a resting instance by its home.
pub(super) async fn find(
    pool: &GuardedPool<'_>,
    zone: ZoneId,
    with_recipe: bool,
) -> Result<Option<Listed>> {
    Ok(find_all(pool, &[zone], with_recipe).await?.pop().flatten())
}

async fn find_open(pool: &GuardedPool<'_>, run: ZoneId) -> Result<Option<ZoneKeys>> {
    Ok(find(pool, run, false).await?.filter(|listed| listed.is_open).map(|listed| listed.keys))
}

/// The keys of any zone, or `None` for a run that is over.
pub(super) async fn keys_of(pool: &GuardedPool<'_>, zone: ZoneId) -> Result<Option<ZoneKeys>> {
    if zone.instance().is_none() {
        return Ok(Some(ZoneKeys::of(zone)));
    }
    Ok(find(pool, zone, false).await?.map(|listed| listed.keys))
}

/// The keys of a zone, or of the instance with this home whether or not it is still listed.
pub(super) async fn keys_of_home(pool: &GuardedPool<'_>, home: ZoneId) -> Result<ZoneKeys> {
    if home.instance().is_none() {
        return Ok(ZoneKeys::of(home));
    }
    let first_spread =
        pool.query(redis::cmd("HGET").arg(keys::WORLD[0]).arg("first_spread")).await?;
    Ok(ZoneKeys::of_instance(home, first_spread))
}

/// Whether an instance with this home is open or resting.
pub(super) async fn has_home(pool: &GuardedPool<'_>, home: ZoneId) -> Result<bool> {
    pool.run(on_lists(&scripts::HAS_HOME).arg(home.0)).await
}

/// As [`keys_of`], but it may give the keys of a run that is over. So it is only for scripts that
/// check an epoch.
pub(super) async fn keys_for_epoch(
    pool: &GuardedPool<'_>,
    zone: ZoneId,
) -> Result<Option<ZoneKeys>> {
    let known = lock(&pool.known_keys().0).get(&zone).cloned();
    match known {
        Some(keys) => Ok(Some(keys)),
        None => keys_of(pool, zone).await,
    }
}

pub(super) async fn acquire(
    pool: &GuardedPool<'_>,
    run: ZoneId,
    node: &str,
    lease_us: u64,
) -> Result<Option<u32>> {
    let unreadable = |_| damaged("a request for a lease got an unknown answer");
    let mut deletions = String::new();
    for _ in 0..LEASE_TRIES {
        let Some(keys) = find_open(pool, run).await? else { return Ok(None) };
        let call = scripts::ACQUIRE_RUN.call(&[keys.state(), keys.deletions()]);
        let reply = pool.run(call.arg(node).arg(lease_us).arg(run.0).arg(&deletions)).await?;
        if !matches!(reply, Value::Array(_)) {
            return read(reply).map_err(unreadable);
        }
        match read::<(String, String)>(reply).map_err(unreadable)? {
            (verdict, count) if verdict == "unmade" => deletions = count,
            (ending, name) => return unlist(pool, run, &ending, &name).await.map(|()| None),
        }
    }
    Err(StoreError::Unavailable("many instances are closing at once".into()))
}

/// Ends a run, or only frees its name. `ending` is as `end_run.lua` takes it.
pub(super) async fn end(
    pool: &GuardedPool<'_>,
    run: ZoneId,
    epoch: Epoch,
    ending: &str,
    name: &str,
) -> Answer {
    let todo: Option<(String, String)> = match find_open(pool, run).await? {
        Some(keys) => {
            let call = scripts::END_RUN.call(&[keys.state()]).arg(run.0).arg(epoch.0);
            pool.run(call.arg(name).arg(ending)).await?
        }
        // A repeat finds the run unlisted, but may still have keys to delete.
        None => Some((ending.into(), name.into())),
    };
    if let Some((ending, name)) = todo {
        unlist(pool, run, &ending, &name).await?;
    }
    Ok(Response::Done)
}

async fn unlist(pool: &GuardedPool<'_>, run: ZoneId, ending: &str, name: &str) -> Result<()> {
    let call = on_lists(&scripts::UNLIST_RUN).arg(run.0).arg(ending).arg(name);
    let (first_spread, closed): (_, BTreeMap<u32, u32>) = pool.run(call).await?;
    pool.known_keys().note(run, None);
    delete(pool, first_spread, closed).await
}

/// Deletes the keys and the ledger's marks of runs that have closed, given with their homes.
pub(super) async fn delete(
    pool: &GuardedPool<'_>,
    first_spread: Option<u32>,
    closed: BTreeMap<u32, u32>,
) -> Result<()> {
    for (run, home) in closed {
        let keys = ZoneKeys::of_instance(ZoneId(home), first_spread);
        let all = [keys.all(), vec![keys.deletions()]].concat();
        pool.run::<()>(scripts::DELETE_INSTANCE.call(&all)).await?;
        let shard = keys::ledger(ledger_shard(ZoneId(home)));
        pool.run::<()>(scripts::DELETE_MARK.call(&shard).arg(home)).await?;
        pool.run::<()>(scripts::FORGET_CLOSED.call(&[keys::CLOSED]).arg(run)).await?;
    }
    Ok(())
}

pub(super) async fn open(pool: &GuardedPool<'_>, name: String, recipe: Option<Bytes>) -> Answer {
    let call = on_lists(&scripts::OPEN_INSTANCE).arg(name).arg(recipe.as_deref());
    Ok(Response::Instance(pool.run::<Option<u32>>(call).await?.map(ZoneId)))
}

pub(super) async fn wake(pool: &GuardedPool<'_>, home: ZoneId) -> Answer {
    let call = on_lists(&scripts::WAKE_INSTANCE).arg(home.0);
    Ok(Response::Woken(match pool.run::<(Option<u32>, bool)>(call).await? {
        (Some(run), _) => Wake::Open(ZoneId(run)),
        (None, true) => Wake::Full,
        (None, false) => Wake::Gone,
    }))
}

/// `entry` is the instance's name and recipe.
pub(super) async fn restore(
    pool: &GuardedPool<'_>,
    home: ZoneId,
    run: Option<ZoneId>,
    entry: Option<(String, Bytes)>,
) -> Answer {
    let mut call = on_lists(&scripts::RESTORE_INSTANCE).arg(home.0);
    if let Some((name, recipe)) = entry {
        call = call.arg(name).arg(&recipe[..]).arg(run.map(|run| run.0));
    }
    pool.run::<()>(call).await?;
    Ok(Response::Done)
}

pub(super) async fn read_open(pool: &GuardedPool<'_>) -> Answer {
    let open: BTreeMap<u32, _> = pool.query(redis::cmd("HGETALL").arg(keys::OPEN)).await?;
    Ok(Response::Instances(open.into_iter().map(|(run, recipe)| (ZoneId(run), recipe)).collect()))
}

pub(super) async fn read_homes(pool: &GuardedPool<'_>) -> Answer {
    let homes: BTreeMap<u32, u32> = pool.query(redis::cmd("HGETALL").arg(keys::HOMES)).await?;
    Ok(Response::Homes(homes.into_iter().map(|(run, home)| (ZoneId(run), ZoneId(home))).collect()))
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn an_old_run_is_still_remembered_after_many_newer_ones() {
        let (known, old) = (KnownKeys::default(), ZoneId::of_instance(1));
        for run in (2..MAX_KNOWN_KEYS as u32 + 100).map(ZoneId::of_instance).chain([old]) {
            known.note(run, Some(&ZoneKeys::of_instance(run, Some(1))));
        }
        let known = lock(&known.0);
        assert!(known.contains_key(&old) && known.len() <= MAX_KNOWN_KEYS);
    }
}
