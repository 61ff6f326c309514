//! Each [`Request`] as Redis commands, and their replies as a [`Response`].

use std::collections::{BTreeMap, BTreeSet};

use bytes::Bytes;
use zoneweave::ZoneId;
use zoneweave::internal::Epoch;

use super::directory::{self, on_player};
use super::history::{self, GuardedPool};
use super::keys::{self, ZoneKeys};
use super::scripts::{self, ScriptCall};
use super::{cuts, instances, ledger, records, scans, zone_index};
use crate::cut::ScanError;
use crate::request::is_of_live_node;
use crate::table::damaged;
use crate::{
    Answer, LedgerMark, MAX_LEAD_US, NodeList, Request, Response, STORE_FORMAT, StoreError,
    TICKET_LIFE_MS,
};

type Result<T> = std::result::Result<T, StoreError>;

/// How many zones are looked for in one pipeline, which other requests queue behind.
const PROBES_AT_ONCE: usize = 256;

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
            let is_up = u8::from(is_of_live_node(&node, ttl_ms));
            let call = node_list_call().arg(node).arg(micros(ttl_ms)).arg(&report[..]);
            node_list(pool, call.arg(clock_us).arg(MAX_LEAD_US).arg(is_up)).await?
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
        Request::Release(zone, epoch) => {
            if let Some(keys) = instances::keys_for_epoch(pool, zone).await? {
                pool.run::<()>(scripts::RELEASE.call(&[keys.state()]).arg(epoch.0)).await?;
            }
            Response::Done
        }
        Request::IndexZone { zone, epoch, due_us } => {
            zone_index::set(pool, zone, epoch, due_us).await?
        }
        Request::WantZones(wants) => zone_index::want(pool, wants).await?,
        Request::HighestIndexedEpoch => zone_index::highest_epoch(pool).await?,
        Request::ReadSurvey => zone_index::read_survey(pool).await?,
        Request::SetSurvey(mark) => {
            let call = scripts::SET_FIELDS.call(&keys::WORLD[..1]);
            pool.run::<()>(call.arg("survey").arg(&mark[..])).await?;
            Response::Done
        }
        Request::RestoreDowntime { down_us, clock_us } => {
            let call = scripts::SET_FIELDS.call(&keys::WORLD[..1]);
            pool.run::<()>(call.arg("down_us").arg(down_us).arg("up_at_us").arg(clock_us)).await?;
            Response::Done
        }
        Request::FindStored(zones) => Response::Stored(find_stored(pool, zones).await?),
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
            let call = on_player(&scripts::LOGIN, player).arg(&ticket[..]);
            directory::admit(pool, call.arg(home.0).arg(issued_us)).await?
        }
        Request::Resume(player, ticket) => {
            let call = on_player(&scripts::RESUME, player).arg(&ticket[..]);
            directory::admit(pool, call.arg(TICKET_LIFE_MS * 1000)).await?
        }
        Request::Locate(player) => Response::Located(directory::locate(pool, player).await?),
        Request::Place(player, place) => {
            let call = on_player(&scripts::PLACE, player);
            pool.run::<()>(call.arg(place.zone.0).arg(place.moves)).await?;
            Response::Done
        }
        Request::ScanDirectory => Response::Directory(directory::read_all(pool).await?),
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
            let call = scripts::RAISE_SESSION.call(&keys::player(player)[..1]).arg(player.0);
            pool.run::<()>(call.arg(session)).await?;
            Response::Done
        }
        Request::ReplaceWorld { old, new, clock_us } => {
            let call = scripts::REPLACE_WORLD.call(&keys::WORLD[..1]).arg(&old[..]).arg(&new[..]);
            Response::World(pool.run(call.arg(clock_us)).await?)
        }
        Request::GrowWorld { old, new } => {
            let call = scripts::REPLACE_WORLD.call(&keys::WORLD[..1]);
            Response::World(pool.run(call.arg(&old[..]).arg(&new[..])).await?)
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
        Request::Ban { player, until_unix_ms, issued_us } => {
            let call = on_player(&scripts::BAN, player);
            pool.run::<()>(call.arg(until_unix_ms).arg(issued_us)).await?;
            Response::Done
        }
        Request::ReadAccount(player) => Response::Account(directory::account(pool, player).await?),
        Request::Compact { home, cursor } => page(scans::compact(pool, home, &cursor).await)?,
        Request::AppendLedger { source, epoch, first, entries, now_us, retention } => {
            let first = LedgerMark { epoch, sequence: first };
            let last = ledger::append(pool, source, first, entries, now_us, retention).await?;
            Response::Appended(last)
        }
        Request::TrimLedger { shard, now_us, retention } => {
            Response::Trimmed { more: ledger::trim(pool, shard, now_us, retention).await? }
        }
        Request::ReadLedger { cut, shard, from, limit } => {
            page(ledger::read(pool, cut, shard, from, limit).await)?
        }
        Request::RestoreLedger { shard, start, entries } => {
            ledger::restore(pool, shard, start, entries).await?;
            Response::Done
        }
        Request::RestoreLedgerMark(source, mark) => {
            ledger::raise_mark(pool, source, mark).await?;
            Response::Done
        }
        Request::BeginCut { exporter, lease_ms } => {
            cuts::begin(pool, exporter, micros(lease_ms)).await?
        }
        Request::RenewCut(cut) => cuts::renew(pool, cut).await?,
        Request::EndCut(cut) => cuts::end(pool, cut).await?,
        Request::ScanRecords { cut, home, tier, cursor } => {
            page(scans::records(pool, cut, home, tier, &cursor).await)?
        }
        Request::ScanInstances { cut, cursor } => page(scans::instances(pool, cut, &cursor).await)?,
        Request::ScanPlayers { cut, cursor, limit } => {
            page(scans::players(pool, cut, &cursor, limit).await)?
        }
        Request::ScanBans { cut, cursor } => page(scans::bans(pool, cut, &cursor).await)?,
        Request::ScanLedgerMarks { cut, cursor } => page(scans::marks(pool, cut, &cursor).await)?,
    })
}

fn page(outcome: std::result::Result<Response, ScanError>) -> Answer {
    outcome.or_else(ScanError::into_answer)
}

fn node_list_call() -> ScriptCall {
    scripts::NODE_LIST.call(&[keys::WORLD[0], keys::WORLD[1], keys::OPEN, keys::ZONE_INDEX[1]])
}

async fn node_list(pool: &GuardedPool<'_>, call: ScriptCall) -> Answer {
    type Zones = BTreeSet<u32>;
    type Reply = (u64, u64, BTreeMap<String, Bytes>, Zones, u32, Zones, u64, Option<Bytes>);
    let (clock_us, wall_us, reports, open, last_instance, zones, down_us, world): Reply =
        pool.run(call).await?;
    let [instances, zones]: [Vec<_>; 2] =
        [open, zones].map(|ids| ids.into_iter().map(ZoneId).collect());
    let mut node_list = NodeList {
        world,
        clock_us,
        wall_us,
        instances,
        last_instance,
        zones,
        down_us,
        ..NodeList::default()
    };
    for (name, report) in reports {
        node_list.add_report(name, report);
    }
    Ok(Response::NodeList(node_list))
}

async fn find_stored(pool: &GuardedPool<'_>, zones: Vec<ZoneId>) -> Result<Vec<ZoneId>> {
    let mut stored = Vec::new();
    for zones in zones.chunks(PROBES_AT_ONCE) {
        let probe = |zone: &ZoneId| scripts::IS_STORED.call(&ZoneKeys::of(*zone).all()[..3]);
        let found: Vec<bool> = pool.run_all(|| zones.iter().map(probe)).await?;
        stored.extend(zones.iter().zip(found).filter(|(_, found)| *found).map(|(zone, _)| *zone));
    }
    // A pipeline does not ask who answered it, and a master that has been replaced may lack zones.
    pool.query::<u64>(redis::cmd("HLEN").arg(keys::WORLD[0])).await?;
    Ok(stored)
}

fn micros(duration_ms: u32) -> u64 {
    u64::from(duration_ms) * 1000
}
