//! Runs the repair of a player whose body is lost.

use std::time::Duration;

use futures::future::try_join_all;
use futures::{StreamExt, TryStreamExt, stream};
use tonic::Status;
use zoneweave::PlayerId;
use zoneweave_cluster::{AdminRouter, Repair, RepairStep};

use crate::cluster_client::{ClusterClient, status};
use crate::lists;

const ZONES_AT_ONCE: usize = 256;

/// `zone_timeout` is how long each zone has to answer.
pub async fn run(
    cluster: &ClusterClient,
    player: PlayerId,
    zone_timeout: Duration,
) -> Result<(), Status> {
    let (mut repair, mut step) = Repair::begin(player);
    let execute = |(zone, kind)| async move {
        let mut router = AdminRouter::new(zone, None, kind);
        tokio::time::timeout(zone_timeout, cluster.execute(&mut router)).await.map_err(|_| {
            Status::deadline_exceeded(format!(
                "zone {zone} did not answer, and may hold player {player}; try again when it runs"
            ))
        })
    };
    loop {
        step = match step {
            RepairStep::Store(requests) => {
                let asks = requests.into_iter().map(|request| lists::ask(&*cluster.store, request));
                repair.handle_store(try_join_all(asks).await?)
            }
            RepairStep::AdminRequests(requests) => {
                let results = stream::iter(requests).map(execute).buffered(ZONES_AT_ONCE);
                repair.handle_results(results.try_collect().await?)
            }
            RepairStep::Over(result) => return result.map_err(status),
        };
    }
}
