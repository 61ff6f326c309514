//! Requests to the store. Each is safe to repeat, so a short outage does not end a long job.

use std::time::Duration;

use anyhow::{Result, bail, ensure};
use futures::{StreamExt, TryStreamExt, stream};
use zoneweave::ZoneId;
use zoneweave::internal::Epoch;
use zoneweave_store::{
    Commit, CommitResult, LEDGER_SHARDS, MAX_ZONES_A_REQUEST, Position, Request, Response, Store,
    StoreError,
};

const RETRIES: u32 = 5;
const PAUSE: Duration = Duration::from_millis(500);

/// How many small requests are in flight together.
pub const AT_ONCE: usize = 128;

pub async fn call(store: &dyn Store, request: Request) -> Result<Response> {
    for _ in 0..RETRIES {
        match store.call(request.clone()).await {
            Err(StoreError::Unavailable(_)) => tokio::time::sleep(PAUSE).await,
            answer => return Ok(answer?),
        }
    }
    Ok(store.call(request).await?)
}

/// Makes a request, and evaluates to the payload of the expected response. Any other outcome
/// returns an error from the calling function.
macro_rules! ask {
    ($store:expr, $request:expr => $variant:ident) => {
        match $crate::ask::call($store, $request).await? {
            zoneweave_store::Response::$variant(payload) => payload,
            _ => anyhow::bail!("the store did not answer with {}", stringify!($variant)),
        }
    };
}
pub(crate) use ask;

/// Those of some zones and partitions that have an epoch or a record. The zone index is not asked,
/// since on a Redis Cluster it can lose writes that the zones have not.
pub async fn stored_among(
    store: &dyn Store,
    zones: impl Iterator<Item = ZoneId>,
) -> Result<Vec<ZoneId>> {
    let mut stored = Vec::new();
    for zones in Vec::from_iter(zones).chunks(MAX_ZONES_A_REQUEST) {
        stored.extend(ask!(store, Request::FindStored(zones.to_vec()) => Stored));
    }
    Ok(stored)
}

/// Each zone's epoch and commit number.
pub async fn fences(
    store: &dyn Store,
    zones: impl Iterator<Item = ZoneId>,
) -> Result<Vec<(Epoch, u64)>> {
    let read = async |zone| match call(store, Request::ReadFence(zone)).await? {
        Response::Fence(epoch, number) => Ok((epoch, number)),
        _ => bail!("the store did not answer with the epoch of zone {zone}"),
    };
    stream::iter(zones).map(read).buffered(AT_ONCE).try_collect().await
}

/// The position after the newest entry of each shard of the ledger.
pub async fn ledger_ends(store: &dyn Store) -> Result<Vec<Position>> {
    let mut ends = Vec::new();
    for shard in 0..LEDGER_SHARDS {
        let read = Request::ReadLedger { cut: None, shard, from: None, limit: 0 };
        let Ok(page) = ask!(store, read => Ledger) else { bail!("the ledger cannot be read") };
        ends.push(page.end);
    }
    Ok(ends)
}

pub async fn commit(store: &dyn Store, commit: Commit) -> Result<()> {
    let zone = commit.zone;
    match ask!(store, Request::Commit(commit) => Committed) {
        CommitResult::Stored => Ok(()),
        CommitResult::Fenced => bail!("another process has taken zone {zone}"),
        CommitResult::Gap => bail!("the store has lost writes to zone {zone}"),
    }
}

/// The world's age. It fails if any node is running.
pub async fn stopped_clock(store: &dyn Store) -> Result<u64> {
    let node_list = ask!(store, Request::NodeList => NodeList);
    ensure!(
        node_list.nodes.is_empty(),
        "the world is running; stop its nodes first ({} still reporting)",
        node_list.nodes.len()
    );
    Ok(node_list.clock_us)
}
