//! Lists and reads everything that has records: zones, instances and partitions.

use std::collections::{BTreeMap, BTreeSet};

use anyhow::{Result, bail, ensure};
use bytes::Bytes;
use futures::{StreamExt, TryStreamExt, stream};
use zoneweave::internal::ZoneIdExt;
use zoneweave::{Layout, PlayerId, ZoneId};
use zoneweave_cluster::audit::{StoreDump, ZoneDump};
use zoneweave_cluster::{WorldSpec, records};
use zoneweave_proto::record::Kind;
use zoneweave_store::{NodeList, Place, Request, Response, Snapshot, Store, StoredInstance};

use crate::ask::{ask, call, stored_among};
use crate::repair::zone_faults;

/// Zones are read concurrently, which shortens the window in which mail can move between a zone
/// that has been read and one that has not.
const ZONES_AT_ONCE: usize = 16;
const TRIES_PER_ZONE: u32 = 20;
/// Redis does nothing else while it reads a page of a due index, and the world may be running.
const DUE_PAGE: u32 = 2000;
/// A grid of so many zones is listed whole, so that a repair fences even one that has left no trace.
const SMALL_GRID: usize = 256;

/// A zone, an instance or a partition.
#[derive(Clone, Copy, PartialEq, Eq, PartialOrd, Ord)]
pub struct Listed {
    /// The id by which the store gives its records.
    pub zone: ZoneId,
    /// For an instance, the id of its first run. Otherwise the same as `zone`.
    pub home: ZoneId,
    pub rests: bool,
}

impl Listed {
    fn permanent(zone: ZoneId) -> Listed {
        Listed { zone, home: zone, rests: false }
    }
}

pub struct StoredZone {
    pub zone: ZoneId,
    pub rests: bool,
    pub live: Snapshot,
    pub cold: Vec<(String, Bytes)>,
    pub due: Vec<(u64, String)>,
    /// Whether all of it was read as of one commit.
    pub is_of_one_commit: bool,
}

pub struct StoredWorld {
    pub zones: Vec<StoredZone>,
    pub directory: Vec<(PlayerId, Place)>,
    /// Read after the zones, so it counts every instance that they know.
    pub node_list: NodeList,
}

/// Lists a world in order of id.
pub async fn list(store: &dyn Store, spec: &WorldSpec) -> Result<Vec<Listed>> {
    let (mut instances, mut next) = (BTreeMap::new(), Some(String::new()));
    while let Some(cursor) = next {
        let page = ask!(store, Request::ScanInstances { cut: None, cursor } => StoredInstances);
        for StoredInstance { home, run, .. } in page.items {
            instances
                .insert(home, Listed { zone: run.unwrap_or(home), home, rests: run.is_none() });
        }
        next = page.next;
    }
    // The open instances are read again, so one that has woken meanwhile is not missed.
    instances.extend(open_instances(store).await?);
    let grid = list_grid(store, spec.info.layout()).await?;
    let fixed = grid.into_iter().chain(spec.partitions.zones()).map(Listed::permanent);
    let mut all = Vec::from_iter(fixed.chain(instances.into_values()));
    all.sort();
    Ok(all)
}

/// The zones of the grid that have been used. Either a zone or the zone index may have lost writes,
/// so both are asked.
async fn list_grid(store: &dyn Store, layout: Layout) -> Result<BTreeSet<ZoneId>> {
    let Response::Survey { visited, .. } = call(store, Request::ReadSurvey).await? else {
        bail!("the store did not answer with the visited zones");
    };
    let others = match layout.zones().nth(SMALL_GRID) {
        Some(_) => stored_among(store, layout.zones()).await?,
        None => layout.zones().collect(),
    };
    Ok(visited.into_iter().chain(others).collect())
}

/// By home.
async fn open_instances(store: &dyn Store) -> Result<BTreeMap<ZoneId, Listed>> {
    let open = ask!(store, Request::NodeList => NodeList).instances;
    let homes = BTreeMap::from_iter(ask!(store, Request::ReadHomes => Homes));
    let listed = |zone| {
        let home = homes.get(&zone).copied().unwrap_or(zone);
        (home, Listed { zone, home, rests: false })
    };
    Ok(open.into_iter().chain(homes.keys().copied()).map(listed).collect())
}

/// Reads a world. A zone that commits while it is read is read again, up to `tries` times in all.
pub async fn read_world(store: &dyn Store, spec: &WorldSpec, tries: u32) -> Result<StoredWorld> {
    let (mut zones, mut unread) = (Vec::new(), list(store, spec).await?);
    let mut known = BTreeSet::from_iter(unread.iter().map(|listed| listed.zone));
    // A zone that is not listed may have exchanged mail: it is new since the listing, or is lost.
    while !unread.is_empty() {
        let reads = stream::iter(unread).map(|zone| read_zone(store, zone, tries));
        let read: Vec<_> = reads.buffered(ZONES_AT_ONCE).try_collect().await?;
        let others = read.iter().flat_map(correspondents).filter(|zone| known.insert(*zone));
        unread = others.map(Listed::permanent).collect();
        zones.extend(read);
    }
    zones.sort_by_key(|stored| stored.zone);
    Ok(StoredWorld {
        zones,
        directory: ask!(store, Request::ScanDirectory => Directory),
        node_list: ask!(store, Request::NodeList => NodeList),
    })
}

/// The zones of the grid with which a zone has exchanged mail.
fn correspondents(stored: &StoredZone) -> impl Iterator<Item = ZoneId> {
    stored.live.records.iter().filter_map(|(_, bytes)| match records::decode(bytes) {
        Ok(Kind::Pair(pair)) => Some(ZoneId(pair.zone)).filter(|zone| zone.is_of_grid()),
        _ => None,
    })
}

async fn read_zone(store: &dyn Store, mut listed: Listed, mut tries: u32) -> Result<StoredZone> {
    loop {
        let Listed { zone, home, rests } = listed;
        let live = ask!(store, Request::Load(zone) => Loaded);
        let cold = ask!(store, Request::ScanCold(zone) => Cold);
        let has_run = live.number > 0 || !live.records.is_empty() || !cold.is_empty();
        let due = match zone.partition() {
            Some(_) if has_run => read_due(store, zone).await?,
            _ => Vec::new(),
        };
        let Response::Fence(_, number) = call(store, Request::ReadFence(zone)).await? else {
            bail!("the store did not answer with the commit number of zone {zone}");
        };
        let mut is_of_one_commit = number == live.number;
        if zone.instance().is_some() && live.home.is_none() {
            // It has woken, rested or closed since it was listed.
            let run = open_instances(store).await?.remove(&home);
            listed = run.unwrap_or(Listed { zone: home, home, rests: true });
            is_of_one_commit = listed.zone == zone;
        }
        tries -= 1;
        if is_of_one_commit || tries == 0 {
            return Ok(StoredZone { zone, rests, live, cold, due, is_of_one_commit });
        }
    }
}

/// Reads all of a due index. A page can begin only at a tick, so it is widened until it holds the whole
/// of its first tick.
async fn read_due(store: &dyn Store, zone: ZoneId) -> Result<Vec<(u64, String)>> {
    let (mut all, mut from, mut limit) = (Vec::new(), 0, DUE_PAGE);
    loop {
        let page = ask!(store, Request::ReadDue { zone, from, limit } => Due);
        match page.get(limit as usize - 1) {
            Some(&(last, _)) if last > from => {
                all.extend(page.into_iter().filter(|(tick, _)| *tick < last));
                (from, limit) = (last, DUE_PAGE);
            }
            Some(_) => limit = limit.saturating_mul(2),
            None => {
                all.extend(page);
                return Ok(all);
            }
        }
    }
}

/// Reads a world for an audit, each zone as of one commit. Also returns a line for each fault that is
/// not in entities or mail.
pub async fn read_for_audit(
    store: &dyn Store,
    spec: &WorldSpec,
) -> Result<(StoreDump, Vec<String>)> {
    let StoredWorld { zones: stored, directory, node_list } =
        read_world(store, spec, TRIES_PER_ZONE).await?;
    let (mut zones, mut faults) = (Vec::new(), Vec::new());
    for stored in stored {
        faults.extend(zone_faults(&stored, &node_list));
        let StoredZone { zone, live, mut cold, due, is_of_one_commit, .. } = stored;
        ensure!(
            is_of_one_commit,
            "zone {zone} changed each time it was read; audit the world when it is quiet"
        );
        cold.splice(..0, live.records);
        zones.push(ZoneDump { zone, records: cold, due });
    }
    Ok((StoreDump { zones, directory, partitions: spec.partitions }, faults))
}
