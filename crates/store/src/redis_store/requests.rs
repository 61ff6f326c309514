//! Each [`Request`] as Redis commands, and their replies as a [`Response`].

use std::collections::{BTreeMap, BTreeSet};

use futures::{StreamExt, TryStreamExt, stream};
use redis::FromRedisValue;
use zoneweave::internal::Epoch;
use zoneweave::{PlayerId, ZoneId};

use super::history::{self, GuardedPool};
use super::keys::{self, ZoneKeys};
use super::scripts::{self, ScriptCall};
use super::{instances, records};
use crate::table::damaged;
use crate::{
    Admission, Answer, MAX_LEAD_US, NodeList, Place, Request, Response, STORE_FORMAT, StoreError,
    TICKET_LIFE_MS,
};

type Result<T> = std::result::Result<T, StoreError>;

const SCAN_STEP: u32 = 500;
const SCANS_AT_ONCE: usize = 8;

pub(super) async fn answer(pool: &GuardedPool<'_>, request: Request) -> Answer {
    if request.needs_current_format() {
        pool.raise_format().await?;
    }
    Ok(match request {
        Request::CreateWorld(world) => {
            let call = scripts::CREATE_WORLD.call(&[keys::WORLD[0], keys::FORMAT]);
            Response::World(Some(pool.run(call.arg(&world[..]).arg(STORE_FORMAT)).await?))
        }
        Request::ReadWorld => {
            Response::World(pool.query(redis::cmd("HGET").arg(keys::WORLD[0]).arg("shape")).await?)
        }
        Request::NodeList => node_list(pool, node_list_call()).await?,
        Request::Report { node, report, ttl_ms, clock_us } => {
            let call = node_list_call().arg(node).arg(micros(ttl_ms));
            node_list(pool, call.arg(&report[..]).arg(clock_us).arg(MAX_LEAD_US)).await?
        }
        Request::Acquire { zone, node, lease_ms } => {
            let epoch = if zone.instance().is_some() {
                instances::acquire(pool, zone, &node, micros(lease_ms)).await?
            } else {
                let call = scripts::ACQUIRE.call(&[ZoneKeys::of(zone).state()]);
                pool.run(call.arg(node).arg(micros(lease_ms))).await?
            };
            Response::Acquired(epoch.map(Epoch))
        }
        Request::Renew { leases, lease_ms } => {
            Response::Renewed(renew(pool, leases, lease_ms).await?)
        }
        Request::Release(zone, epoch) => {
            if let Some(keys) = instances::keys_for_epoch(pool, &[zone]).await?.get(&zone) {
                pool.run::<()>(scripts::RELEASE.call(&[keys.state()]).arg(epoch.0)).await?;
            }
            Response::Done
        }
        Request::Load(zone) => Response::Loaded(records::load(pool, zone).await?),
        Request::Commit(commit) => Response::Committed(records::commit(pool, commit).await?),
        Request::ReadCold(zone, names) => {
            Response::Records(records::read_cold(pool, zone, &names).await?)
        }
        Request::ScanCold(zone) => Response::Cold(records::scan_cold(pool, zone).await?),
        Request::ReadDue { zone, from, limit } => {
            Response::Due(records::read_due(pool, zone, from, limit).await?)
        }
        Request::Login { player, home, ticket, issued_us } => {
            let call = scripts::LOGIN.call(&keys::player(player)).arg(player.0);
            admit(pool, call.arg(&ticket[..]).arg(home.0).arg(issued_us)).await?
        }
        Request::Resume(player, ticket) => {
            let call = scripts::RESUME.call(&keys::player(player)).arg(player.0);
            admit(pool, call.arg(&ticket[..]).arg(TICKET_LIFE_MS * 1000)).await?
        }
        Request::Locate(player) => {
            let [_, places] = keys::player(player);
            let entry: Option<String> =
                pool.query(redis::cmd("HGET").arg(places).arg(player.0)).await?;
            Response::Located(entry.as_deref().map(decode_place).transpose()?)
        }
        Request::Place(player, place) => {
            let call = scripts::PLACE.call(&keys::player(player)).arg(player.0);
            pool.run::<()>(call.arg(place.zone.0).arg(place.moves)).await?;
            Response::Done
        }
        Request::ScanDirectory => Response::Directory(directory(pool).await?),
        Request::ReadFence(zone) => {
            let (epoch, number) = match instances::keys_of(pool, zone).await? {
                Some(keys) => pool.run(scripts::READ_FENCE.call(&[keys.state()])).await?,
                None => (None::<u32>, None::<u64>),
            };
            Response::Fence(Epoch(epoch.unwrap_or(0)), number.unwrap_or(0))
        }
        Request::RaiseEpoch(zone, epoch) => {
            if let Some(keys) = instances::keys_of(pool, zone).await? {
                pool.run::<()>(scripts::RAISE_EPOCH.call(&[keys.state()]).arg(epoch.0)).await?;
            }
            Response::Done
        }
        Request::RaiseSession(player, session) => {
            let call = scripts::RAISE_SESSION.call(&keys::player(player)).arg(player.0);
            pool.run::<()>(call.arg(session)).await?;
            Response::Done
        }
        Request::ReplaceWorld { old, new, clock_us } => {
            let call = scripts::REPLACE_WORLD.call(&keys::WORLD[..1]).arg(&old[..]).arg(&new[..]);
            Response::World(pool.run(call.arg(clock_us)).await?)
        }
        Request::OpenInstance(name, recipe) => instances::open(pool, name, recipe).await?,
        Request::FreeName(run, epoch, name) => {
            instances::end(pool, run, epoch, "free", &name).await?
        }
        Request::CloseInstance(run, epoch, name) => {
            instances::end(pool, run, epoch, "close", &name).await?
        }
        Request::RestInstance(run, epoch) => instances::end(pool, run, epoch, "rest", "").await?,
        Request::WakeInstance(home) => instances::wake(pool, home).await?,
        Request::ScanResting { cursor } => instances::scan_resting(pool, cursor).await?,
        Request::ReadHomes => instances::read_homes(pool).await?,
        Request::ReadInstances => instances::read_open(pool).await?,
        Request::RestoreInstance(zone, entry) => {
            instances::restore(pool, zone, Some(zone), entry).await?
        }
        Request::RestoreHome { home, run, name, recipe } => {
            instances::restore(pool, home, run, Some((name, recipe))).await?
        }
        Request::Guarded(..) => Err(damaged("a request has two guards"))?,
        Request::ReadHistory => history::read(pool).await?,
        Request::BeginEra { world, old, new } => history::begin_era(pool, world, old, new).await?,
        Request::SetHalt(why) => {
            pool.run::<()>(scripts::SET_HALT.call(&keys::WORLD[..1]).arg(why)).await?;
            Response::Done
        }
    })
}

fn node_list_call() -> ScriptCall {
    scripts::NODE_LIST.call(&[keys::WORLD[0], keys::WORLD[1], keys::OPEN])
}

async fn node_list(pool: &GuardedPool<'_>, call: ScriptCall) -> Answer {
    let (clock_us, wall_us, reports, open, last_instance): (_, _, _, BTreeSet<u32>, _) =
        pool.run(call).await?;
    let instances = open.into_iter().map(ZoneId).collect();
    let mut node_list =
        NodeList { clock_us, wall_us, instances, last_instance, ..NodeList::default() };
    for (name, report) in sorted(reports) {
        node_list.add_report(name, report);
    }
    Ok(Response::NodeList(node_list))
}

async fn renew(
    pool: &GuardedPool<'_>,
    leases: Vec<(ZoneId, Epoch)>,
    lease_ms: u32,
) -> Result<Vec<(ZoneId, Epoch)>> {
    let zones: Vec<_> = leases.iter().map(|(zone, _)| *zone).collect();
    let keys = instances::keys_for_epoch(pool, &zones).await?;
    let renew = |(zone, epoch): &(ZoneId, Epoch)| {
        Some(scripts::RENEW.call(&[keys.get(zone)?.state()]).arg(epoch.0).arg(micros(lease_ms)))
    };
    let extended: Vec<bool> = pool.run_all(|| leases.iter().filter_map(renew)).await?;
    let mut extended = extended.into_iter();
    let is_lost =
        |(zone, _): &(ZoneId, Epoch)| !keys.contains_key(zone) || extended.next() != Some(true);
    Ok(leases.into_iter().filter(is_lost).collect())
}

async fn admit(pool: &GuardedPool<'_>, call: ScriptCall) -> Answer {
    let Some((place, session, login)) = pool.run::<Option<(String, u64, u64)>>(call).await? else {
        return Ok(Response::Admitted(None));
    };
    Ok(Response::Admitted(Some(Admission { place: decode_place(&place)?, session, login })))
}

async fn directory(pool: &GuardedPool<'_>) -> Result<Vec<(PlayerId, Place)>> {
    let mut buckets = stream::iter(0..keys::BUCKETS)
        .map(|bucket| async move { scan::<u64, String>(pool, &keys::bucket(bucket)[1]).await })
        .buffer_unordered(SCANS_AT_ONCE);
    let mut entries = BTreeMap::new();
    while let Some(bucket) = buckets.try_next().await? {
        for (player, place) in bucket {
            entries.insert(PlayerId(player), decode_place(&place)?);
        }
    }
    Ok(sorted(entries))
}

/// Reads a hash in steps. The map drops the repeats that `HSCAN` may give.
pub(super) async fn scan<K, V>(pool: &GuardedPool<'_>, key: &str) -> Result<BTreeMap<K, V>>
where
    K: FromRedisValue + Ord,
    V: FromRedisValue,
{
    let (mut found, mut cursor) = (BTreeMap::new(), 0);
    loop {
        let mut step = redis::cmd("HSCAN");
        step.arg(key).arg(cursor).arg("COUNT").arg(SCAN_STEP);
        let (next, entries): (u64, Vec<(K, V)>) = pool.query(&step).await?;
        found.extend(entries);
        if next == 0 {
            return Ok(found);
        }
        cursor = next;
    }
}

fn decode_place(entry: &str) -> Result<Place> {
    let place = entry.split_once(' ').and_then(|(zone, moves)| {
        Some(Place { zone: ZoneId(zone.parse().ok()?), moves: moves.parse().ok()? })
    });
    place.ok_or_else(|| damaged("a directory entry is not a zone and a count of moves"))
}

fn sorted<K, V>(entries: BTreeMap<K, V>) -> Vec<(K, V)> {
    entries.into_iter().collect()
}

fn micros(duration_ms: u32) -> u64 {
    u64::from(duration_ms) * 1000
}
