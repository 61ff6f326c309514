//! Opens the store that the settings name.

use std::sync::Arc;
use std::time::{Duration, Instant};

use anyhow::{Context, Result, bail, ensure};
use zoneweave_cluster::WorldSpec;
use zoneweave_store::{EmbeddedStore, RedisOptions, RedisStore, Store};

use crate::settings::{Location, RedisAccess};
use crate::world;

/// How long a service retries its first connection, because Redis may have been started at the same
/// time.
const START_TIMEOUT: Duration = Duration::from_secs(1);
const RETRY_PAUSE: Duration = Duration::from_millis(100);

/// What a command does with its store. One that only reads can use a Redis replica.
#[derive(Clone, Copy, PartialEq, Eq)]
pub enum Use {
    Read,
    Write,
}

/// Connects for a service. It refuses a Redis that could lose confirmed writes, unless
/// `--redis-accept-loss` or `--insecure-dev` is set.
pub async fn for_service(url: &str, access: &RedisAccess) -> Result<Arc<dyn Store>> {
    let began = Instant::now();
    let store = loop {
        match connect(url, access, Use::Write).await {
            Err(_) if began.elapsed() < START_TIMEOUT => tokio::time::sleep(RETRY_PAUSE).await,
            outcome => break outcome?,
        }
    };
    ensure!(
        store.risks().is_empty() || access.redis_accept_loss || access.insecure_dev,
        "Redis at {} could lose confirmed writes: {}. Put that right, or accept the loss with \
         --redis-accept-loss",
        store.address(),
        store.risks().join("; ")
    );
    tracing::info!("using Redis at {}", store.address());
    warn_of_risks(&store);
    Ok(Arc::new(store))
}

/// Opens a store that must hold a world already, only to read it.
pub async fn for_inspection(location: &Location) -> Result<(Box<dyn Store>, WorldSpec)> {
    with_world(location, Use::Read).await
}

/// Opens a store that must hold a world already.
pub async fn with_world(location: &Location, purpose: Use) -> Result<(Box<dyn Store>, WorldSpec)> {
    // Check first, because opening creates a store, and a mistyped path must not leave one behind.
    if let Some(dir) = location.data.as_ref().filter(|dir| !dir.join("store.redb").exists()) {
        bail!("{} holds no world", dir.display());
    }
    let (store, place) = open(location, purpose).await?;
    let spec = world::find(&*store).await?;
    Ok((store, spec.with_context(|| format!("{place} holds no world yet"))?))
}

/// Opens a store, creating an embedded one if needed. Also returns its location, for messages.
pub async fn open(location: &Location, purpose: Use) -> Result<(Box<dyn Store>, String)> {
    match (&location.redis, &location.data) {
        (Some(url), _) => {
            let store = connect(url, &location.redis_access, purpose).await?;
            warn_of_risks(&store);
            let place = format!("Redis at {}", store.address());
            Ok((Box::new(store), place))
        }
        (None, Some(dir)) => Ok((Box::new(EmbeddedStore::open(dir)?), dir.display().to_string())),
        (None, None) => bail!("say where the world is, with --redis URL or --data DIR"),
    }
}

async fn connect(url: &str, access: &RedisAccess, purpose: Use) -> Result<RedisStore> {
    ensure!(
        access.redis_cert.is_some() == access.redis_key.is_some(),
        "give both --redis-cert and --redis-key, or neither"
    );
    let options = RedisOptions {
        ca_file: access.redis_ca.clone(),
        client_files: access.redis_cert.clone().zip(access.redis_key.clone()),
        wait_replicas: access.redis_wait_replicas,
        read_only: purpose == Use::Read,
    };
    Ok(RedisStore::connect(url, options).await?)
}

fn warn_of_risks(store: &RedisStore) {
    for risk in store.risks() {
        tracing::warn!("Redis could lose confirmed writes: {risk}");
    }
}
