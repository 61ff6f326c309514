//! What each request means, over any [`Table`]. The Redis scripts say the same in Lua.
//!
//! Safety rests on epochs and commit numbers alone. The wall clock only decides how soon a silent
//! node is replaced. When it steps back, a lease or report that now seems to begin in the future is
//! restarted from the present, so that it still lapses.

mod cut;
mod directory;
mod due;
mod history;
mod instances;
mod ledger;
mod records;
mod scans;
mod zone_index;

use bytes::Bytes;
use zoneweave::ZoneId;
use zoneweave::internal::Epoch;

pub(crate) use self::history::pass;
pub(crate) use self::instances::instances;
use self::records::Records;
use crate::cut::ScanError;
use crate::request::is_of_live_node;
use crate::table::*;
use crate::{
    Answer, Commit, CommitResult, LedgerMark, MAX_LEAD_US, NodeList, RECIPE, Request, Response,
    STORE_FORMAT, Snapshot, StoreError, Tier,
};

type Result<T> = std::result::Result<T, StoreError>;

pub(crate) fn apply(table: &mut impl Table, now_us: u64, request: Request) -> Answer {
    answer(&mut cut::Keeping::new(table)?, now_us, request)
}

fn answer(table: &mut cut::Keeping<impl Table>, now_us: u64, request: Request) -> Answer {
    let mut rules = Rules { table, now_us };
    if request.needs_current_format() {
        rules.raise_format()?;
    }
    Ok(match request {
        Request::CreateWorld(world) => Response::World(Some(rules.create_world(world)?)),
        Request::ReadWorld => Response::World(rules.table.read(WORLD_RECORD)?),
        Request::NodeList => Response::NodeList(rules.node_list(None, false)?),
        Request::Report { node, report, ttl_ms, clock_us } => {
            let key = [REPORTS, node.as_bytes()].concat();
            rules.table.write_row(key, &[now_us, micros(ttl_ms)], &report)?;
            Response::NodeList(rules.node_list(Some(clock_us), is_of_live_node(&node, ttl_ms))?)
        }
        Request::Acquire { zone, node, lease_ms } => {
            Response::Acquired(rules.acquire(zone, &node, lease_ms)?)
        }
        Request::Release(zone, epoch) => {
            if let Some(home) = rules.home(zone)?
                && rules.fence(zone)?[0] == u64::from(epoch.0)
            {
                rules.table.write(zone_key(LEASES, home), None)?;
            }
            Response::Done
        }
        Request::IndexZone { zone, epoch, due_us } => {
            let later = zone_index::set(rules.table, zone, epoch, due_us)?;
            later.map_or(Response::Done, Response::IndexedEpoch)
        }
        Request::HighestIndexedEpoch => {
            Response::IndexedEpoch(zone_index::highest_epoch(rules.table)?)
        }
        Request::WantZones(wants) => {
            for (zone, due_us) in wants {
                zone_index::want(rules.table, zone, due_us)?;
            }
            Response::Done
        }
        Request::ReadSurvey => {
            let visited = zone_index::visited(rules.table)?;
            Response::Survey { mark: rules.table.read(SURVEY)?, visited }
        }
        Request::SetSurvey(mark) => {
            if rules.table.read(WORLD_RECORD)?.is_some() {
                rules.table.write(SURVEY.to_vec(), Some(mark))?;
            }
            Response::Done
        }
        Request::RestoreDowntime { down_us, clock_us } => {
            if rules.table.read(WORLD_RECORD)?.is_some() {
                rules.table.write_row(DOWNTIME.to_vec(), &[down_us, clock_us], &[])?;
            }
            Response::Done
        }
        Request::FindStored(zones) => Response::Stored(rules.find_stored(zones)?),
        Request::Load(zone) => Response::Loaded(rules.load(zone)?),
        Request::Commit(commit) => Response::Committed(rules.commit(commit)?),
        Request::ReadCold(zone, names) => {
            let cold = rules.home(zone)?.map(|home| Records(Tier::Cold, home));
            let read = |name: &String| cold.map_or(Ok(None), |cold| cold.read(rules.table, name));
            Response::Records(names.iter().map(read).collect::<Result<_>>()?)
        }
        Request::ScanCold(zone) => Response::Cold(match rules.home(zone)? {
            Some(home) => Records(Tier::Cold, home).all(rules.table)?,
            None => Vec::new(),
        }),
        Request::ReadDue { zone, from, limit } => Response::Due(match rules.home(zone)? {
            Some(home) => due::read(rules.table, home, from, limit)?,
            None => Vec::new(),
        }),
        Request::Login { player, home, ticket, issued_us } => {
            rules.login(player, home, ticket, issued_us)?
        }
        Request::Resume(player, ticket) => rules.resume(player, ticket)?,
        Request::Locate(player) => Response::Located(rules.locate(player)?),
        Request::Place(player, place) => {
            rules.place(player, place)?;
            Response::Done
        }
        Request::ScanDirectory => Response::Directory(rules.directory()?),
        Request::ReadFence(zone) => {
            let [epoch, number] = rules.fence(zone)?;
            let epoch = epoch.try_into().map_err(|_| damaged("an epoch is out of range"))?;
            Response::Fence(Epoch(epoch), number)
        }
        Request::RaiseEpoch(zone, epoch) => {
            if let Some(home) = rules.home(zone)? {
                let [highest, number] = rules.fence(zone)?;
                let fence = [highest.max(epoch.0.into()), number];
                rules.table.write_row(zone_key(FENCES, home), &fence, &[])?;
            }
            Response::Done
        }
        Request::RaiseSession(player, session) => {
            let key = player_key(LOGINS, player);
            if rules.table.read_row::<3>(&key)?.map_or(0, |([last, ..], _)| last) < session {
                rules.table.write_row(key, &[session, session, 0], &[])?;
            }
            Response::Done
        }
        Request::ReplaceWorld { old, new, clock_us } => {
            if rules.table.read(WORLD_RECORD)? == Some(old) {
                rules.table.write_row(CLOCK.to_vec(), &[now_us, clock_us], &[])?;
                rules.table.write(WORLD_RECORD.to_vec(), Some(new))?;
            }
            Response::World(rules.table.read(WORLD_RECORD)?)
        }
        Request::GrowWorld { old, new } => {
            if rules.table.read(WORLD_RECORD)? == Some(old) {
                rules.table.write(WORLD_RECORD.to_vec(), Some(new))?;
            }
            Response::World(rules.table.read(WORLD_RECORD)?)
        }
        Request::OpenInstance(name, recipe) => Response::Instance(rules.open(name, recipe)?),
        Request::CloseInstance(zone, epoch, name) => {
            rules.close(zone, epoch, &name)?;
            Response::Done
        }
        Request::FreeName(zone, epoch, name) => {
            rules.free_name(zone, epoch, &name)?;
            Response::Done
        }
        Request::ReadInstances => Response::Instances(instances(rules.table)?),
        Request::RestInstance(zone, epoch) => {
            rules.rest(zone, epoch)?;
            Response::Done
        }
        Request::WakeInstance(home) => Response::Woken(rules.wake(home)?),
        Request::ReadHomes => Response::Homes(instances::homes(rules.table)?),
        Request::RestoreInstance(zone, entry) => {
            match entry {
                Some((name, recipe)) => rules.restore(zone, Some(zone), &name, recipe)?,
                None => rules.use_number(zone)?,
            }
            Response::Done
        }
        Request::RestoreHome { home, run, name, recipe } => {
            rules.restore(home, run, &name, recipe)?;
            Response::Done
        }
        Request::Guarded(guard, request) => match pass(rules.table, &guard)? {
            None => Response::Diverged,
            serial => Response::Guarded(serial, Box::new(answer(rules.table, now_us, *request)?)),
        },
        Request::ReadHistory => Response::History(history::read(rules.table)?),
        Request::BeginEra { world, old, new } => {
            Response::History(history::begin_era(rules.table, world, old, new)?)
        }
        Request::SetHalt(why) => {
            history::set_halt(rules.table, why)?;
            Response::Done
        }
        Request::Ban { player, until_unix_ms, issued_us } => {
            rules.ban(player, until_unix_ms, issued_us)?;
            Response::Done
        }
        Request::ReadAccount(player) => Response::Account(rules.account(player)?),
        Request::Compact { home, cursor } => {
            scans::compact(rules.table, home, &cursor).or_else(ScanError::into_answer)?
        }
        Request::AppendLedger { source, epoch, first, entries, now_us, retention } => {
            let first = LedgerMark { epoch, sequence: first };
            Response::Appended(rules.append(source, first, entries, now_us, retention)?)
        }
        Request::TrimLedger { shard, now_us, retention } => {
            Response::Trimmed { more: ledger::trim(rules.table, shard, now_us, retention, 0)? }
        }
        Request::ReadLedger { cut, shard, from, limit } => rules
            .read_at(cut, |table| Ok(Response::Ledger(ledger::read(table, shard, from, limit)?)))?,
        Request::RestoreLedger { shard, start, entries } => {
            ledger::restore(rules.table, shard, start, entries)?;
            Response::Done
        }
        Request::RestoreLedgerMark(source, mark) => {
            ledger::raise_mark(rules.table, source, mark)?;
            Response::Done
        }
        Request::BeginCut { exporter, lease_ms } => rules.begin_cut(exporter, lease_ms)?,
        Request::RenewCut(cut) => rules.renew_cut(cut)?,
        Request::EndCut(cut) => {
            rules.end_cut(cut)?;
            Response::Done
        }
        Request::ScanRecords { cut, home, tier, cursor } => {
            rules.read_at(cut, |table| scans::records(table, home, tier, &cursor))?
        }
        Request::ScanInstances { cut, cursor } => {
            rules.read_at(cut, |table| scans::instances(table, &cursor))?
        }
        Request::ScanPlayers { cut, cursor, limit } => {
            rules.read_at(cut, |table| scans::players(table, &cursor, limit))?
        }
        Request::ScanBans { cut, cursor } => {
            rules.read_at(cut, |table| scans::bans(table, &cursor, now_us))?
        }
        Request::ScanLedgerMarks { cut, cursor } => {
            rules.read_at(cut, |table| scans::marks(table, &cursor))?
        }
    })
}

struct Rules<'a, T> {
    table: &'a mut T,
    now_us: u64,
}

impl<T: Table> Rules<'_, T> {
    /// A store with a higher mark was refused when it was opened, so any other mark is lower.
    fn raise_format(&mut self) -> Result<()> {
        let current = Bytes::from(STORE_FORMAT.to_string());
        if self.table.read(FORMAT)?.is_some_and(|mark| mark != current) {
            self.table.write(FORMAT.to_vec(), Some(current))?;
        }
        Ok(())
    }

    fn create_world(&mut self, world: Bytes) -> Result<Bytes> {
        if let Some(winner) = self.table.read(WORLD_RECORD)? {
            return Ok(winner);
        }
        self.table.write_row(CLOCK.to_vec(), &[self.now_us, 0], &[])?;
        self.table.write(WORLD_RECORD.to_vec(), Some(world.clone()))?;
        self.table.write(SURVEY.to_vec(), Some(Bytes::new()))?;
        Ok(world)
    }

    fn node_list(&mut self, reported_us: Option<u64>, is_up: bool) -> Result<NodeList> {
        self.end_lapsed_cut()?;
        let instances = instances(self.table)?.into_iter().map(|(zone, _)| zone).collect();
        let (wall_us, last_instance) = (self.now_us, self.last_instance()?);
        let mut node_list = NodeList { wall_us, instances, last_instance, ..NodeList::default() };
        if let Some(([wall_us, clock_us], _)) = self.table.read_row(CLOCK)? {
            let own_us = clock_us.saturating_add(self.now_us.saturating_sub(wall_us));
            let known_us = clock_us.max(reported_us.unwrap_or(0));
            let has_reported_clock = reported_us.is_some_and(|reported_us| reported_us > 0);
            let stepped = has_reported_clock && own_us.saturating_sub(known_us) > MAX_LEAD_US;
            node_list.clock_us = if stepped { known_us } else { own_us.max(known_us) };
            if reported_us.is_some() || self.now_us < wall_us {
                self.table.write_row(CLOCK.to_vec(), &[self.now_us, node_list.clock_us], &[])?;
            }
            node_list.down_us = zone_index::downtime_us(self.table, node_list.clock_us, is_up)?;
        }
        node_list.world = self.table.read(WORLD_RECORD)?;
        node_list.zones = zone_index::needed(self.table, node_list.clock_us)?;
        for (node, row) in self.table.scan(REPORTS)? {
            let key = [REPORTS, &node].concat();
            let row = decode_row(row)?;
            if self.is_unexpired(&key, &row)? {
                node_list.add_report(decode_name(node)?, row.1);
            } else {
                self.table.write(key, None)?;
            }
        }
        Ok(node_list)
    }

    /// Whether a report or a lease has yet to lapse.
    fn is_unexpired(&mut self, key: &[u8], ([since_us, life_us], tail): &Row<2>) -> Result<bool> {
        if self.now_us < *since_us {
            self.table.write_row(key.to_vec(), &[self.now_us, *life_us], tail)?;
        }
        Ok(self.now_us.saturating_sub(*since_us) < *life_us)
    }

    /// A zone's highest epoch and last commit number.
    fn fence(&self, zone: ZoneId) -> Result<[u64; 2]> {
        let Some(home) = self.home(zone)? else { return Ok([0, 0]) };
        Ok(self.table.read_row(&zone_key(FENCES, home))?.map_or([0, 0], |(fence, _)| fence))
    }

    /// A table loses no row alone, so a zone that has a record has an epoch.
    fn find_stored(&self, zones: Vec<ZoneId>) -> Result<Vec<ZoneId>> {
        let stored = |zone| Ok(self.table.read(&zone_key(FENCES, zone))?.map(|_| zone));
        zones.into_iter().map(stored).filter_map(Result::transpose).collect()
    }

    fn acquire(&mut self, zone: ZoneId, node: &str, lease_ms: u32) -> Result<Option<Epoch>> {
        let may_run = zone.instance().is_none() || self.is_open(zone)?;
        let Some(home) = self.home(zone)?.filter(|_| may_run) else { return Ok(None) };
        let key = zone_key(LEASES, home);
        if let Some(lease) = self.table.read_row(&key)?
            && lease.1 != node.as_bytes()
            && self.is_unexpired(&key, &lease)?
        {
            return Ok(None);
        }
        let [highest, number] = self.fence(zone)?;
        let epoch = u32::try_from(highest.saturating_add(1))
            .map_err(|_| damaged("a zone has used every epoch"))?;
        self.table.write_row(zone_key(FENCES, home), &[epoch.into(), number], &[])?;
        self.table.write_row(key, &[self.now_us, micros(lease_ms)], node.as_bytes())?;
        Ok(Some(Epoch(epoch)))
    }

    fn load(&self, zone: ZoneId) -> Result<Snapshot> {
        let Some(home) = self.home(zone)? else { return Ok(Snapshot::default()) };
        let mut records = Records(Tier::Live, home).all(self.table)?;
        records.extend(self.recipe(zone)?.map(|recipe| (RECIPE.into(), recipe)));
        records.sort();
        Ok(Snapshot { number: self.fence(zone)?[1], records, home: zone.instance().map(|_| home) })
    }

    fn commit(&mut self, commit: Commit) -> Result<CommitResult> {
        let Commit { zone, epoch, number, writes, due, previous } = commit;
        let Some(home) = self.home(zone)? else { return Ok(CommitResult::Fenced) };
        let [highest, last] = self.fence(zone)?;
        if highest == 0 || highest != u64::from(epoch.0) {
            return Ok(CommitResult::Fenced);
        }
        if number <= last {
            return Ok(CommitResult::Stored);
        }
        if number - 1 != last {
            return Ok(CommitResult::Gap);
        }
        for (tier, name, value) in writes {
            let key = (tier, name);
            Records(tier, home).write(self.table, &key.1, value, previous.get(&key))?;
        }
        for (name, tick) in due {
            due::set(self.table, home, &name, tick)?;
        }
        self.table.write_row(zone_key(FENCES, home), &[highest, number], &[])?;
        Ok(CommitResult::Stored)
    }
}

fn micros(duration_ms: u32) -> u64 {
    u64::from(duration_ms) * 1000
}
