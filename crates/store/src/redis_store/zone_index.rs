//! The [zone index](crate::zone_index) on Redis.

use std::collections::BTreeSet;

use zoneweave::ZoneId;
use zoneweave::internal::Epoch;

use super::history::GuardedPool;
use super::{keys, scripts};
use crate::{Answer, MAX_DUE, Response};

pub(super) async fn set(
    pool: &GuardedPool<'_>,
    zone: ZoneId,
    epoch: Epoch,
    due_us: Option<u64>,
) -> Answer {
    let call = scripts::INDEX_ZONE.call(&keys::ZONE_INDEX).arg(zone.0).arg(epoch.0);
    let later: Option<u32> = pool.run(call.arg(due_us.map(|due_us| due_us.min(MAX_DUE)))).await?;
    Ok(later.map_or(Response::Done, |epoch| Response::IndexedEpoch(Epoch(epoch))))
}

pub(super) async fn highest_epoch(pool: &GuardedPool<'_>) -> Answer {
    let call = scripts::HIGHEST_INDEXED.call(&keys::ZONE_INDEX[..1]);
    Ok(Response::IndexedEpoch(Epoch(pool.run(call.with_long_reply()).await?)))
}

pub(super) async fn want(pool: &GuardedPool<'_>, wants: Vec<(ZoneId, u64)>) -> Answer {
    let words = wants.iter().flat_map(|(zone, due_us)| [u64::from(zone.0), MAX_DUE.min(*due_us)]);
    let list = scripts::packed(words.map(|number| number.to_string()));
    pool.run::<()>(scripts::WANT_ZONES.call(&keys::ZONE_INDEX).arg(list)).await?;
    Ok(Response::Done)
}

pub(super) async fn read_survey(pool: &GuardedPool<'_>) -> Answer {
    let call = scripts::READ_SURVEY.call(&[keys::WORLD[0], keys::ZONE_INDEX[0]]);
    let (mark, visited): (_, BTreeSet<u32>) = pool.run(call.with_long_reply()).await?;
    Ok(Response::Survey { mark, visited: visited.into_iter().map(ZoneId).collect() })
}
