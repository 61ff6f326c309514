//! Guards and eras on Redis.
//!
//! A guard and its request run as one script. On a Cluster that works only for keys in the world's
//! own slot. For other keys the guard is checked first, by a separate script.

use std::ops::Deref;
use std::sync::OnceLock;

use bytes::Bytes;
use redis::FromRedisValue;

use super::pool::ConnectionPool;
use super::scripts::{self, ScriptCall};
use super::{keys, requests};
use crate::table::damaged;
use crate::{Answer, Era, Guard, History, Request, Response, STORE_FORMAT, StoreError};

/// A pool as one request uses it: its scripts run behind the request's guard, if it has one.
pub(super) struct GuardedPool<'a> {
    pool: &'a ConnectionPool,
    guard: Option<String>,
    /// Set once the guard has been tried.
    outcome: OnceLock<GuardOutcome>,
}

#[derive(Clone, Copy)]
enum GuardOutcome {
    Passed(Option<u64>),
    Refused,
}

/// Answers any request, guarded or not.
pub(super) async fn answer(pool: &ConnectionPool, request: Request) -> Answer {
    let (guard, request) = match request {
        Request::Guarded(guard, request) => (Some(guard_text(&guard)), *request),
        request => (None, request),
    };
    let guarded = GuardedPool { pool, guard, outcome: OnceLock::new() };
    let answer = requests::answer(&guarded, request).await;
    match guarded.outcome.get() {
        None => answer,
        Some(GuardOutcome::Passed(serial)) => Ok(Response::Guarded(*serial, Box::new(answer?))),
        Some(GuardOutcome::Refused) => Ok(Response::Diverged),
    }
}

impl GuardedPool<'_> {
    /// As [`ConnectionPool::run`], behind the guard.
    pub(super) async fn run<T: FromRedisValue>(&self, call: ScriptCall) -> Result<T, StoreError> {
        let (pool, world) = (self.pool, keys::WORLD[0]);
        let Some(guard) = &self.guard else { return pool.run(call).await };
        let passed = if pool.shared().is_cluster() && !keys::is_of_world(call.first_key()) {
            let check = || scripts::CHECK_GUARD.call(&[world]).arg(guard);
            // A master that has been replaced also lacks the latest writes. So check a refusal
            // again while waiting for replicas, which fails on such a master.
            match pool.run(check()).await? || pool.run(check().waiting()).await? {
                true => Some((None, pool.run(call).await?)),
                false => None,
            }
        } else {
            pool.run(call.guarded(world, guard)).await?
        };
        let outcome = passed
            .as_ref()
            .map_or(GuardOutcome::Refused, |(serial, _)| GuardOutcome::Passed(*serial));
        self.outcome.get_or_init(|| outcome);
        // `answer` replaces this error with `Response::Diverged`.
        passed.map(|(_, reply)| reply).ok_or_else(|| damaged("a guard did not pass"))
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
