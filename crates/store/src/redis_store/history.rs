//! Guards and eras on Redis.
//!
//! A guard and its request run as one script. On a Cluster that works only for keys in the world's
//! own slot. For other keys the guard is checked first, by a separate script. A request that takes
//! several scripts has the guard checked for each.

use std::ops::Deref;
use std::sync::Mutex;
use std::sync::atomic::Ordering;

use bytes::Bytes;
use redis::FromRedisValue;

use super::instances::KnownKeys;
use super::pool::{ConnectionPool, lock};
use super::scripts::{self, ScriptCall};
use super::{cuts, keys, requests};
use crate::table::damaged;
use crate::{Answer, Era, Guard, History, Request, Response, STORE_FORMAT, StoreError};

/// A pool as one request uses it: its scripts run behind the request's guard, if it has one.
pub(super) struct GuardedPool<'a> {
    pool: &'a ConnectionPool,
    known_keys: &'a KnownKeys,
    guard: Option<String>,
    /// Set once the guard has been tried.
    outcome: Mutex<Option<GuardOutcome>>,
}

/// The greatest outcome of a request's scripts is the request's.
#[derive(Clone, Copy, PartialEq, Eq, PartialOrd, Ord)]
enum GuardOutcome {
    Passed(Option<u64>),
    Refused,
}

/// Answers any request, guarded or not.
pub(super) async fn answer(
    pool: &ConnectionPool,
    known_keys: &KnownKeys,
    request: Request,
) -> Answer {
    let (guard, request) = match request {
        Request::Guarded(guard, request) => (Some(guard_text(&guard)), *request),
        request => (None, request),
    };
    let guarded = GuardedPool { pool, known_keys, guard, outcome: Mutex::default() };
    let answer = requests::answer(&guarded, request).await;
    let outcome = *lock(&guarded.outcome);
    match outcome {
        None => answer,
        Some(GuardOutcome::Passed(serial)) => Ok(Response::Guarded(serial, Box::new(answer?))),
        Some(GuardOutcome::Refused) => Ok(Response::Diverged),
    }
}

impl<'a> GuardedPool<'a> {
    pub(super) fn unguarded(pool: &'a ConnectionPool, known_keys: &'a KnownKeys) -> Self {
        GuardedPool { pool, known_keys, guard: None, outcome: Mutex::default() }
    }

    /// As [`ConnectionPool::run`], behind the guard. A script that keeps old values is also told the
    /// latest cut, whether or not there is a guard.
    pub(super) async fn run<T: FromRedisValue>(&self, call: ScriptCall) -> Result<T, StoreError> {
        let (pool, world) = (self.pool, keys::WORLD[0]);
        if !pool.shared().is_cluster() || keys::is_of_world(call.first_key()) {
            let call = if call.keeps() { call.with_cut(None) } else { call };
            let Some(guard) = &self.guard else { return pool.run(call).await };
            let passed: Option<(Option<u64>, T)> = pool.run(call.guarded(world, guard)).await?;
            let (serial, reply) = passed.ok_or_else(|| self.refused())?;
            self.note(GuardOutcome::Passed(serial));
            return Ok(reply);
        }
        let cut = match &self.guard {
            Some(guard) => self.check(guard).await?,
            None if call.keeps() => cuts::latest(pool).await?,
            None => String::new(),
        };
        let call = if call.keeps() { cuts::prepare_write(pool, call, cut).await? } else { call };
        pool.run(call).await
    }

    /// Checks a guard by itself, and returns the latest cut.
    async fn check(&self, guard: &str) -> Result<String, StoreError> {
        let check = || scripts::CHECK_GUARD.call(&keys::WORLD[..1]).arg(guard);
        let mut cut: Option<String> = self.pool.run(check()).await?;
        // A master that has been replaced also lacks the latest writes. So check a refusal again
        // while waiting for replicas, which fails on such a master.
        if cut.is_none() {
            cut = self.pool.run(check().waiting()).await?;
        }
        let cut = cut.ok_or_else(|| self.refused())?;
        self.note(GuardOutcome::Passed(None));
        Ok(cut)
    }

    fn note(&self, outcome: GuardOutcome) {
        let mut so_far = lock(&self.outcome);
        *so_far = Some(outcome).max(*so_far);
    }

    /// `answer` replaces this error with [`Response::Diverged`].
    fn refused(&self) -> StoreError {
        self.note(GuardOutcome::Refused);
        damaged("a guard did not pass")
    }

    /// Runs a script that only reads, and that a guarded one will follow.
    pub(super) async fn run_unguarded<T: FromRedisValue>(
        &self,
        call: ScriptCall,
    ) -> Result<T, StoreError> {
        self.pool.run(call).await
    }

    pub(super) fn has_guard(&self) -> bool {
        self.guard.is_some()
    }

    pub(super) fn known_keys(&self) -> &KnownKeys {
        self.known_keys
    }

    /// Marks an older store with this build's format, once for each pool. A new pool may lead to a
    /// store that has been restored.
    pub(super) async fn raise_format(&self) -> Result<(), StoreError> {
        if !self.pool.has_raised_format.load(Ordering::Relaxed) {
            self.run::<()>(scripts::RAISE_FORMAT.call(&[keys::FORMAT]).arg(STORE_FORMAT)).await?;
            self.pool.has_raised_format.store(true, Ordering::Relaxed);
        }
        Ok(())
    }
}

impl Deref for GuardedPool<'_> {
    type Target = ConnectionPool;

    fn deref(&self) -> &ConnectionPool {
        self.pool
    }
}

pub(super) async fn read(pool: &ConnectionPool) -> Answer {
    let channel = keys::missing_channel(pool.database());
    history(pool, scripts::READ_HISTORY.call(&keys::WORLD[..1]).arg(channel)).await
}

pub(super) async fn begin_era(
    pool: &ConnectionPool,
    world: Bytes,
    old: Option<Era>,
    new: Era,
) -> Answer {
    let call = scripts::BEGIN_ERA.call(&[keys::WORLD[0], keys::FORMAT]).arg(&world[..]);
    let call = call.arg(old.map(era_text).unwrap_or_default()).arg(era_text(new));
    history(pool, call.arg(STORE_FORMAT)).await
}

async fn history(pool: &ConnectionPool, call: ScriptCall) -> Answer {
    let (world, era, halt): (_, Option<String>, _) = pool.run(call).await?;
    let era = era.map(|text| decode_era(&text).ok_or_else(|| damaged("the era is damaged")));
    Ok(Response::History(History { world, era: era.transpose()?, halt }))
}

fn era_text(Era { id, keyed }: Era) -> String {
    format!("{id}:{keyed}")
}

fn decode_era(text: &str) -> Option<Era> {
    let (id, keyed) = text.split_once(':')?;
    Some(Era { id: id.parse().ok()?, keyed: keyed.parse().ok()? })
}

fn guard_text(Guard { era, writer, after }: &Guard) -> String {
    let stamps = after.iter().map(|stamp| format!(" {}:{}", stamp.writer, stamp.serial));
    std::iter::once(format!("{} {writer}", era_text(*era))).chain(stamps).collect()
}
