//! The store on Redis 7 or newer: one node, a Sentinel group or a Cluster.
//!
//! Every request uses the current [`ConnectionPool`]. After a failure a new pool is dialled in the
//! background. The old one stays in use meanwhile, so that one lost Cluster master or Sentinel does
//! not stop the requests that can still be served. The pool is also checked every second, so that a
//! process that seldom makes a request has a working one when it does.
//!
//! A write that anything may depend on is answered only once the [`replicas`] have it.

use std::path::PathBuf;
use std::pin::{Pin, pin};
use std::sync::Arc;
use std::time::Duration;

use futures::TryFutureExt;
use futures::future::select;
use tokio::sync::watch;
use tokio::task::JoinHandle;

use self::access::Access;
use self::dial::Dialler;
use self::instances::KnownKeys;
use self::pool::ConnectionPool;
use crate::limits::Limiter;
use crate::{Answer, OpenError, Request, Store, StoreError};

mod access;
mod connection;
mod cuts;
mod dial;
mod directory;
mod history;
mod instances;
mod keys;
mod ledger;
mod missing;
mod pool;
mod records;
mod replicas;
mod replication;
mod requests;
mod scans;
mod scripts;
mod sentinel;
mod settings;
mod url;
mod zone_index;

/// The least time between two attempts to dial.
const REDIAL_PAUSE: Duration = Duration::from_millis(100);
const PROBE_PAUSE: Duration = Duration::from_secs(1);
/// A master whose host has died closes no connection, so a check that times out counts as failed.
const PROBE_TIMEOUT: Duration = Duration::from_secs(1);
/// How often a process looks for a cut that has lapsed.
const SWEEP_PAUSE: Duration = Duration::from_secs(1);
/// A sweep that takes longer goes on from where it was, through the pool that is then in use.
const SWEEP_TIMEOUT: Duration = Duration::from_secs(10);

/// What a Redis URL does not say.
#[derive(Clone, Debug, Default)]
pub struct RedisOptions {
    /// PEM certificates to trust in place of the system's. It needs a `rediss` URL.
    pub ca_file: Option<PathBuf>,
    /// The PEM files of a client certificate and its private key. They need a `rediss` URL.
    pub client_files: Option<(PathBuf, PathBuf)>,
    /// The fewest replicas that must have a write. Every live replica is waited for in any case.
    pub wait_replicas: u32,
    /// Whether nothing is to be written, so that a replica will do. A request that writes fails.
    pub read_only: bool,
}

/// The pool in use, and the replication id of its master, which a restart or a failover changes.
type Current = (Arc<ConnectionPool>, Option<String>);

/// A store on Redis, which reconnects by itself.
pub struct RedisStore {
    limiter: Limiter,
    access: Arc<Access>,
    pool: watch::Receiver<Current>,
    known_keys: KnownKeys,
    redial: JoinHandle<()>,
    /// `None` if the store only reads.
    sweeper: Option<JoinHandle<()>>,
    address: String,
    risks: Vec<String>,
}

impl RedisStore {
    /// Connects, or says why not within a few seconds. The URL is one of:
    ///
    /// - `redis://[[user]:password@]host[:port][/db]`, for one node, or any node of a Cluster
    /// - `redis+cluster://[[user]:password@]host[:port],host[:port]`
    /// - `redis+sentinel://[[user]:password@]host[:port],host[:port]/name[/db]`, and then
    ///   perhaps `?sentinel_password=…` or `?sentinel_user=…&sentinel_password=…`
    ///
    /// `rediss` in place of `redis` turns on TLS. Names and passwords are percent-decoded.
    pub async fn connect(url: &str, options: RedisOptions) -> Result<RedisStore, OpenError> {
        let url =
            url::parse(url).map_err(|why| OpenError(format!("the Redis URL is wrong: {why}")))?;
        let address = url.to_string();
        let refuse = |why| OpenError(format!("cannot use Redis at {address}: {why}"));
        let writes = !options.read_only;
        let mut dialler = Dialler::new(url, options).map_err(refuse)?;
        let dialled = dialler.dial().await.map_err(refuse)?;
        let risks = dialler.inspect(&dialled.pool).await.map_err(refuse)?;
        dialler.check_late_replicas(&dialled).await;
        let (current, pool) = watch::channel((dialled.pool, dialled.master_id));
        let access = dialler.access.clone();
        let redial = tokio::spawn(redial(dialler, current));
        let sweeper = writes.then(|| tokio::spawn(sweep_abandoned_cuts(pool.clone())));
        let (limiter, known_keys) = (Limiter::new(), KnownKeys::default());
        Ok(RedisStore { limiter, access, pool, known_keys, redial, sweeper, address, risks })
    }

    /// The ways, as found on connecting, in which Redis could lose what it has acknowledged.
    pub fn risks(&self) -> &[String] {
        &self.risks
    }

    /// The URL without its secrets, for logs.
    pub fn address(&self) -> &str {
        &self.address
    }
}

impl Store for RedisStore {
    fn call(&self, request: Request) -> Pin<Box<dyn Future<Output = Answer> + Send + '_>> {
        Box::pin(async move {
            let (pool, master_id) = self.pool.borrow().clone();
            let answer = |request| history::answer(&pool, &self.known_keys, request);
            let answer = self.limiter.run(request, answer).await;
            if matches!(answer, Err(StoreError::Unavailable(_))) {
                pool.needs_redial.notify_one();
            }
            // Do not trust an answer from a master that has since been replaced. A later write to
            // the new master may have raised this process's serial already, and then no guard would
            // show that this write was lost.
            if answer.is_ok() && self.pool.borrow().1 != master_id {
                return Err(StoreError::Unavailable("Redis has changed its master".into()));
            }
            answer
        })
    }

    fn is_world_reported_missing(
        &self,
    ) -> Pin<Box<dyn Future<Output = Result<bool, StoreError>> + Send + '_>> {
        let database = self.pool.borrow().0.database();
        Box::pin(missing::listen(&self.access, database).map_err(StoreError::Unavailable))
    }
}

impl Drop for RedisStore {
    fn drop(&mut self) {
        self.redial.abort();
        self.sweeper.iter().for_each(JoinHandle::abort);
    }
}

async fn redial(mut dialler: Dialler, current: watch::Sender<Current>) {
    loop {
        let (pool, master_id) = current.borrow().clone();
        select(pin!(pool.needs_redial.notified()), pin!(probe_until_broken(&pool))).await;
        match dialler.dial().await {
            Ok(fresh) => {
                current.send_replace((fresh.pool.clone(), fresh.master_id.clone()));
                dialler.check_late_replicas(&fresh).await;
                // Only warn about a new master's settings. Refusing it would stop all saving, which
                // would lose more than those settings can.
                if fresh.master_id != master_id {
                    for risk in dialler.inspect(&fresh.pool).await.unwrap_or_default() {
                        tracing::warn!("Redis could lose confirmed writes: {risk}");
                    }
                }
            }
            Err(why) => {
                pool.note_failed_dial(why);
                pool.needs_redial.notify_one();
            }
        }
        tokio::time::sleep(REDIAL_PAUSE).await;
    }
}

async fn probe_until_broken(pool: &ConnectionPool) {
    loop {
        tokio::time::sleep(PROBE_PAUSE).await;
        // A Cluster's client would send PING to every master.
        let probe = async { pool.query(redis::cmd("GET").arg(keys::FORMAT)).await };
        if tokio::time::timeout(PROBE_TIMEOUT, probe).await != Ok(Ok(())) {
            return;
        }
    }
}

async fn sweep_abandoned_cuts(current: watch::Receiver<Current>) {
    loop {
        tokio::time::sleep(SWEEP_PAUSE).await;
        let pool = current.borrow().0.clone();
        let swept = tokio::time::timeout(SWEEP_TIMEOUT, cuts::sweep_if_ended(&pool)).await;
        if let Ok(Err(error)) = swept {
            // Requests report an outage, and the next round tries again.
            tracing::debug!("cannot look for an abandoned export: {error}");
        }
    }
}
