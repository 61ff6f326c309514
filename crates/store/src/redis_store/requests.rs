//! Each [`Request`] as Redis commands, and their replies as a [`Response`].

use std::collections::{BTreeMap, BTreeSet};

use futures::{StreamExt, TryStreamExt, stream};
use redis::FromRedisValue;
use zoneweave::internal::{Epoch, ZoneIdExt};
use zoneweave::{PlayerId, ZoneId};

use super::history::{self, GuardedPool};
use super::keys;
use super::scripts::{self, ScriptCall};
use crate::table::damaged;
use crate::{
    Admission, Answer, Commit, CommitResult, MAX_DUE, MAX_INSTANCES, MAX_LEAD_US, NodeList, Place,
    RECIPE, Request, Response, STORE_FORMAT, Snapshot, StoreError, TICKET_LIFE_MS, Tier,
};

type Result<T> = std::result::Result<T, StoreError>;

const SCAN_STEP: u32 = 500;
const SCANS_AT_ONCE: usize = 8;

pub(super) async fn answer(pool: &GuardedPool<'_>, request: Request) -> Answer {
    Ok(match request {
        Request::CreateWorld(world) => {
            let call = scripts::CREATE_WORLD.call(&[keys::WORLD[0], keys::FORMAT]);
            Response::World(Some(pool.run(call.arg(&world[..]).arg(STORE_FORMAT)).await?))
        }
        Request::ReadWorld => {
            Response::World(pool.query(redis::cmd("HGET").arg(keys::WORLD[0]).arg("shape")).await?)
        }
        Request::NodeList => node_list(pool, scripts::NODE_LIST.call(&keys::WORLD)).await?,
        Request::Report { node, report, ttl_ms, clock_us } => {
            let call = scripts::NODE_LIST.call(&keys::WORLD).arg(node).arg(micros(ttl_ms));
            node_list(pool, call.arg(&report[..]).arg(clock_us).arg(MAX_LEAD_US)).await?
        }
        Request::Acquire { zone, node, lease_ms } => {
            let call = scripts::ACQUIRE.call(&keys::zone(zone, 1));
            let epoch: Option<u32> =
                pool.run(call.arg(node).arg(micros(lease_ms)).arg(zone.0)).await?;
            Response::Acquired(epoch.map(Epoch))
        }
        Request::Renew { leases, lease_ms } => {
            Response::Renewed(renew(pool, leases, lease_ms).await?)
        }
        Request::Release(zone, epoch) => {
            pool.run::<()>(scripts::RELEASE.call(&keys::zone(zone, 1)).arg(epoch.0)).await?;
            Response::Done
        }
        Request::Load(zone) => {
            let call = scripts::LOAD.call(&keys::zone(zone, 2)).arg(zone.0).arg(RECIPE);
            let (number, records) = pool.run(call.with_long_reply()).await?;
            Response::Loaded(Snapshot { number, records: sorted(records) })
        }
        Request::Commit(writes) => Response::Committed(commit(pool, writes).await?),
        Request::ReadCold(zone, names) => {
            let names = scripts::packed(names.iter().map(String::as_bytes));
            let call = scripts::READ_COLD.call(&keys::zone(zone, 3)).arg(names);
            Response::Records(pool.run(call).await?)
        }
        Request::ScanCold(zone) => {
            Response::Cold(sorted(scan(pool, &keys::zone(zone, 3)[2]).await?))
        }
        Request::ReadDue { zone, from, limit } => {
            let call = scripts::READ_DUE.call(&[keys::due(zone)]).arg(from).arg(limit);
            let entries: Vec<(String, f64)> = pool.run(call).await?;
            Response::Due(entries.into_iter().map(|(name, tick)| (tick as u64, name)).collect())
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
            let call = scripts::READ_FENCE.call(&keys::zone(zone, 1));
            let (epoch, number): (Option<u32>, Option<u64>) = pool.run(call).await?;
            Response::Fence(Epoch(epoch.unwrap_or(0)), number.unwrap_or(0))
        }
        Request::RaiseEpoch(zone, epoch) => {
            pool.run::<()>(scripts::RAISE_EPOCH.call(&keys::zone(zone, 1)).arg(epoch.0)).await?;
            Response::Done
        }
        Request::RaiseSession(player, session) => {
            let call = scripts::RAISE_SESSION.call(&keys::player(player)).arg(player.0);
            pool.run::<()>(call.arg(session)).await?;
            Response::Done
        }
        Request::ReplaceWorld { old, new, clock_us } => {
            let call = scripts::REPLACE_WORLD.call(&keys::WORLD).arg(&old[..]).arg(&new[..]);
            Response::World(pool.run(call.arg(clock_us)).await?)
        }
        Request::OpenInstance(name, recipe) => {
            let call = scripts::OPEN_INSTANCE.call(&keys::WORLD).arg(name).arg(MAX_INSTANCES);
            let call = call.arg(ZoneId::of_instance(0).0).arg(recipe.as_deref());
            Response::Instance(pool.run::<Option<u32>>(call).await?.map(ZoneId))
        }
        Request::FreeName(zone, epoch, name) => close(pool, zone, epoch, name, false).await?,
        Request::CloseInstance(zone, epoch, name) => close(pool, zone, epoch, name, true).await?,
        Request::ReadInstances => {
            let open: BTreeMap<u32, _> =
                pool.query(redis::cmd("HGETALL").arg(keys::WORLD[2])).await?;
            Response::Instances(open.into_iter().map(|(id, recipe)| (ZoneId(id), recipe)).collect())
        }
        Request::RestoreInstance(zone, entry) => {
            let call =
                scripts::RESTORE_INSTANCE.call(&keys::WORLD).arg(zone.instance().unwrap_or(0));
            let entry = entry.as_ref().map(|(name, recipe)| (zone.0, name, &recipe[..]));
            pool.run::<()>(call.arg(entry)).await?;
            Response::Done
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

async fn close(
    pool: &GuardedPool<'_>,
    zone: ZoneId,
    epoch: Epoch,
    name: String,
    delete: bool,
) -> Answer {
    let call = scripts::CLOSE_INSTANCE.call(&keys::zone(zone, 3));
    pool.run::<()>(call.arg(zone.0).arg(epoch.0).arg(name).arg(u8::from(delete))).await?;
    Ok(Response::Done)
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
    let renew = |&(zone, epoch): &(ZoneId, Epoch)| {
        let call = scripts::RENEW.call(&keys::zone(zone, 1));
        call.arg(epoch.0).arg(micros(lease_ms))
    };
    let extended: Vec<bool> = pool.run_all(|| leases.iter().map(renew)).await?;
    Ok(leases.into_iter().zip(extended).filter(|(_, kept)| !kept).map(|(lease, _)| lease).collect())
}

async fn commit(
    pool: &GuardedPool<'_>,
    Commit { zone, epoch, number, writes, due, .. }: Commit,
) -> Result<CommitResult> {
    let mut call = scripts::COMMIT.call(&[&keys::zone(zone, 3)[..3], &[keys::due(zone)]].concat());
    call = call.arg(epoch.0).arg(number).arg(number.saturating_sub(1));
    for tier in [Tier::Live, Tier::Cold] {
        let (mut puts, mut deletes) = (Vec::<&[u8]>::new(), Vec::<&[u8]>::new());
        for (_, name, value) in writes.iter().filter(|write| write.0 == tier) {
            match value {
                Some(value) => puts.extend([name.as_bytes(), value]),
                None => deletes.push(name.as_bytes()),
            }
        }
        call = call.arg(scripts::packed(puts)).arg(scripts::packed(deletes));
    }
    let (mut puts, mut deletes) = (Vec::new(), Vec::new());
    for (name, tick) in due {
        match tick {
            Some(tick) => puts.extend([tick.min(MAX_DUE).to_string(), name]),
            None => deletes.push(name),
        }
    }
    for list in [puts, deletes] {
        call = call.arg(scripts::packed(list.iter().map(String::as_bytes)));
    }
    match pool.run::<String>(call).await?.as_str() {
        "stored" => Ok(CommitResult::Stored),
        "fenced" => Ok(CommitResult::Fenced),
        "gap" => Ok(CommitResult::Gap),
        _ => Err(damaged("a commit got an unknown verdict")),
    }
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
async fn scan<K, V>(pool: &GuardedPool<'_>, key: &str) -> Result<BTreeMap<K, V>>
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
