//! Cuts on Redis, where on a Cluster no script can see both the world's state and a zone.
//!
//! The world's state has the latest cut, and each hash tag has a *seal*.
//!
//! 1. A write learns the latest cut from the check of its guard, just before it is sent.
//! 2. A write that knows of an open cut opens its seal for that cut. So does a read of the cut.
//! 3. A write whose seal is open is after the cut, whatever it knows. It keeps the old values.
//!
//! A write is after the cut only once the cut has begun. So any write that follows it learns of the
//! cut, and is after it too. Seals only move forward, so late and repeated writes change nothing.
//!
//! A seal is listed in the world's slot before it opens. Once the cut has ended, any process *sweeps*
//! it: it closes each listed seal, deletes what was kept, and deletes the instances that closed
//! meanwhile. The next cut begins only after that. A reader fails if its seal has closed, so closing
//! one is always safe. If the world's master loses a cut, each slot's own writes close its seal.

use std::collections::{BTreeMap, BTreeSet};
use std::sync::Mutex;

use futures::future::try_join_all;
use redis::FromRedisValue;

use super::history::GuardedPool;
use super::instances::{self, KnownKeys};
use super::keys;
use super::pool::{ConnectionPool, lock};
use super::scripts::{self, ScriptCall};
use crate::cut::ScanError;
use crate::table::damaged;
use crate::{Answer, Cut, CutRefusal, Response, StoreError};

type Result<T> = std::result::Result<T, StoreError>;

/// How many seals are swept at once, and about how many keys one script deletes.
pub(super) const SWEEP_STEP: usize = 16;
/// How long after a seal has opened a write may still not know of its cut. A later one closes the seal.
pub(super) const LATEST_WRITE_US: u64 = 60_000_000;

/// An open cut, and the seals that this pool has listed for it. Each then costs one request a cut.
#[derive(Default)]
pub(super) struct ListedSeals(Mutex<(String, BTreeSet<String>)>);

impl ListedSeals {
    fn contains(&self, cut: &str, seal: &str) -> bool {
        let listed = lock(&self.0);
        listed.0 == cut && listed.1.contains(seal)
    }

    fn insert(&self, cut: &str, seal: String) {
        let mut listed = lock(&self.0);
        if listed.0 != cut {
            *listed = (cut.to_owned(), BTreeSet::new());
        }
        listed.1.insert(seal);
    }
}

fn open(cut: Cut) -> String {
    format!("{} open", cut.0)
}

/// The latest cut as `number phase`, or nothing if there has been none.
pub(super) async fn latest(pool: &ConnectionPool) -> Result<String> {
    let cut: Option<String> = pool.query(redis::cmd("HGET").arg(keys::WORLD[0]).arg("cut")).await?;
    Ok(cut.unwrap_or_default())
}

/// Ends the latest cut if it has lapsed, renews or ends a given cut, and returns the latest.
async fn update(pool: &ConnectionPool, change: Option<(&str, Cut)>) -> Result<String> {
    let mut call = scripts::UPDATE_CUT.call(&keys::WORLD[..1]);
    if let Some((verb, cut)) = change {
        call = call.arg(verb).arg(cut.0);
    }
    pool.run(call).await
}

/// Lists the seal of a call for an open cut, and returns the latest cut. This waits for replicas, so
/// no seal opens for a cut that a failover could forget.
async fn list_seal(pool: &ConnectionPool, call: &ScriptCall, cut: String) -> Result<String> {
    let seal = keys::seal_beside(call.first_key());
    if pool.listed_seals.contains(&cut, &seal) {
        return Ok(cut);
    }
    let list = scripts::LIST_SEAL.call(&[keys::WORLD[0], keys::SEALS]).arg(&seal);
    let latest: String = pool.run(list).await?;
    if latest == cut {
        pool.listed_seals.insert(&cut, seal);
    }
    Ok(latest)
}

/// Readies a write to another slot than the world's, given the latest cut as it has just been read.
pub(super) async fn prepare_write(
    pool: &ConnectionPool,
    call: ScriptCall,
    mut cut: String,
) -> Result<ScriptCall> {
    if cut.ends_with(" open") {
        cut = list_seal(pool, &call, cut).await?;
    }
    Ok(call.with_cut(Some(&cut)))
}

/// Runs a script that begins with `view.lua`, as of a cut or in the present.
pub(super) async fn read<T: FromRedisValue>(
    pool: &GuardedPool<'_>,
    cut: Option<Cut>,
    call: ScriptCall,
) -> std::result::Result<T, ScanError> {
    let reply = read_unconfirmed(pool, cut, call).await?;
    confirm(pool, cut).await?;
    Ok(reply)
}

/// As [`read`], but the reply counts only once [`confirm`] has followed it.
pub(super) async fn read_unconfirmed<T: FromRedisValue>(
    pool: &GuardedPool<'_>,
    cut: Option<Cut>,
    call: ScriptCall,
) -> std::result::Result<T, ScanError> {
    let Some(cut) = cut.map(open) else { return Ok(pool.run(call.with_cut(Some(""))).await?) };
    if list_seal(pool, &call, cut.clone()).await? != cut {
        return Err(ScanError::CutLapsed);
    }
    // The replicas must have the seal, or a late write could join the cut after a failover.
    let reply: Option<T> = pool.run(call.with_cut(Some(&cut)).waiting()).await?;
    reply.ok_or(ScanError::CutLapsed)
}

/// A cut never opens again, so if it is open now, every write so far has kept its old values.
pub(super) async fn confirm(
    pool: &ConnectionPool,
    cut: Option<Cut>,
) -> std::result::Result<(), ScanError> {
    match cut {
        Some(cut) if update(pool, None).await? != open(cut) => Err(ScanError::CutLapsed),
        _ => Ok(()),
    }
}

pub(super) async fn begin(pool: &ConnectionPool, exporter: u64, lease_us: u64) -> Answer {
    loop {
        let call = scripts::BEGIN_CUT.call(&keys::WORLD).arg(exporter).arg(lease_us);
        let (verdict, detail): (String, String) = pool.run(call).await?;
        return Ok(Response::CutBegun(match verdict.as_str() {
            "begun" => Ok(Cut(detail.parse().map_err(|_| damaged("a cut has no number"))?)),
            "open" => Err(CutRefusal::Busy),
            "no world" => Err(CutRefusal::NoWorld),
            "older" => Err(CutRefusal::OlderBuild(detail)),
            "lapsed" => return Ok(Response::CutLapsed),
            "ended" => {
                sweep(pool, &detail).await?;
                continue;
            }
            _ => return Err(damaged("the latest cut is damaged")),
        }));
    }
}

pub(super) async fn renew(pool: &ConnectionPool, cut: Cut) -> Answer {
    let holds = update(pool, Some(("renew", cut))).await? == open(cut);
    Ok(if holds { Response::Done } else { Response::CutLapsed })
}

pub(super) async fn end(pool: &ConnectionPool, cut: Cut) -> Answer {
    update(pool, Some(("end", cut))).await?;
    sweep(pool, &cut.0.to_string()).await?;
    Ok(Response::Done)
}

/// Sweeps the latest cut if it has lapsed, or if whoever ended it has not finished.
pub(super) async fn sweep_if_ended(pool: &ConnectionPool) -> Result<()> {
    let mut cut = latest(pool).await?;
    if cut.ends_with(" open") {
        cut = update(pool, None).await?;
    }
    match cut.strip_suffix(" ended") {
        Some(number) => sweep(pool, number).await,
        None => Ok(()),
    }
}

async fn sweep(pool: &ConnectionPool, number: &str) -> Result<()> {
    type Work = (Vec<String>, Option<u32>, BTreeMap<u32, u32>);
    let (mut swept, known_keys) = (Vec::<String>::new(), KnownKeys::default());
    loop {
        let call = scripts::NEXT_TO_SWEEP.call(&[keys::WORLD[0], keys::SEALS, keys::CLOSED]);
        let work: Option<Work> = pool.run(call.arg(number).arg(scripts::packed(&swept))).await?;
        let Some((seals, first_spread, closed)) = work else { return Ok(()) };
        try_join_all(seals.iter().map(|seal| sweep_seal(pool, seal, number))).await?;
        swept = seals;
        let unguarded = GuardedPool::unguarded(pool, &known_keys);
        instances::delete(&unguarded, first_spread, closed).await?;
    }
}

async fn sweep_seal(pool: &ConnectionPool, seal: &str, number: &str) -> Result<()> {
    let mut kept: Vec<String> = Vec::new();
    loop {
        kept.insert(0, seal.to_owned());
        kept = pool.run(scripts::SWEEP_SEAL.call(&kept).arg(number)).await?;
        if kept.is_empty() {
            return Ok(());
        }
    }
}
