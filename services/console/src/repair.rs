//! Runs the repair of a player whose body is lost.

use std::time::Duration;

use futures::{StreamExt, TryStreamExt, stream};
use tonic::Status;
use zoneweave::PlayerId;
use zoneweave_cluster::{AdminRouter, Repair, RepairStep};

use crate::courier::{Courier, status};
use crate::lists;

const ZONES_AT_ONCE: usize = 256;

/// `zone_timeout` is how long each zone has to answer.
pub async fn run(courier: &Courier, player: PlayerId, patience: Duration) -> Result<(), Status> {
    let (mut repair, mut step) = Repair::begin(player, lists::layout(&*courier.store).await?);
    let order = |(zone, kind)| async move {
        let result =
            tokio::time::timeout(patience, courier.carry(AdminRouter::new(zone, None, kind)));
        result.await.map_err(|_| {
            Status::deadline_exceeded(format!(
                "zone {zone} did not answer, and may hold player {player}; try again when it runs"
            ))
        })
    };
    loop {
        step = match step {
            RepairStep::Store(request) => {
                repair.handle_store(lists::ask(&*courier.store, request).await?)
            }
            RepairStep::Orders(orders) => {
                let results = stream::iter(orders).map(order).buffered(ZONES_AT_ONCE);
                repair.handle_results(results.try_collect().await?)
            }
            RepairStep::Over(result) => return result.map_err(status),
        };
    }
}
