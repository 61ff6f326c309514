//! What each request means, over any [`Table`]. The Redis scripts say the same in Lua.
//!
//! Safety rests on epochs and commit numbers alone. The wall clock only decides how soon a silent
//! node is replaced. When it steps back, a lease or report that now seems to begin in the future is
//! restarted from the present, so that it still lapses.

mod due;
mod history;
mod instances;

use bytes::Bytes;
use zoneweave::internal::Epoch;
use zoneweave::{PlayerId, ZoneId};

pub(crate) use self::history::pass;
pub(crate) use self::instances::instances;
use crate::table::*;
use crate::{
    Admission, Answer, Commit, CommitResult, MAX_LEAD_US, NodeList, Place, RECIPE, Request,
    Response, Snapshot, StoreError, TICKET_LIFE_MS, Ticket, Tier,
};

type Result<T> = std::result::Result<T, StoreError>;

pub(crate) fn apply(table: &mut impl Table, now_us: u64, request: Request) -> Answer {
    let mut rules = Rules { table, now_us };
    Ok(match request {
        Request::CreateWorld(world) => Response::World(Some(rules.create_world(world)?)),
        Request::ReadWorld => Response::World(rules.table.read(WORLD_RECORD)?),
        Request::NodeList => Response::NodeList(rules.node_list(None)?),
        Request::Report { node, report, ttl_ms, clock_us } => {
            let key = [REPORTS, node.as_bytes()].concat();
            rules.table.write_row(key, &[now_us, micros(ttl_ms)], &report)?;
            Response::NodeList(rules.node_list(Some(clock_us))?)
        }
        Request::Acquire { zone, node, lease_ms } => {
            Response::Acquired(rules.acquire(zone, &node, lease_ms)?)
        }
        Request::Renew { leases, lease_ms } => Response::Renewed(rules.renew(leases, lease_ms)?),
        Request::Release(zone, epoch) => {
            if rules.fence(zone)?[0] == u64::from(epoch.0) {
                rules.table.write(zone_key(LEASES, zone), None)?;
            }
            Response::Done
        }
        Request::Load(zone) => {
            let mut records = rules.records(Tier::Live, zone)?;
            records.extend(rules.recipe(zone)?.map(|recipe| (RECIPE.into(), recipe)));
            records.sort();
            Response::Loaded(Snapshot { number: rules.fence(zone)?[1], records })
        }
        Request::Commit(commit) => Response::Committed(rules.commit(commit)?),
        Request::ReadCold(zone, names) => {
            let read = |name: &String| rules.table.read(&record_key(Tier::Cold, zone, name));
            Response::Records(names.iter().map(read).collect::<Result<_>>()?)
        }
        Request::ScanCold(zone) => Response::Cold(rules.records(Tier::Cold, zone)?),
        Request::ReadDue { zone, from, limit } => {
            Response::Due(due::read(rules.table, zone, from, limit)?)
        }
        Request::Login { player, home, ticket, issued_us } => {
            Response::Admitted(rules.login(player, home, ticket, issued_us)?)
        }
        Request::Resume(player, ticket) => Response::Admitted(rules.resume(player, ticket)?),
        Request::Locate(player) => Response::Located(rules.locate(player)?),
        Request::Place(player, place) => {
            if rules.locate(player)?.is_none_or(|stored| stored.moves < place.moves) {
                rules.write_place(player, place)?;
            }
            Response::Done
        }
        Request::ScanDirectory => Response::Directory(rules.directory()?),
        Request::ReadFence(zone) => {
            let [epoch, number] = rules.fence(zone)?;
            let epoch = epoch.try_into().map_err(|_| damaged("an epoch is out of range"))?;
            Response::Fence(Epoch(epoch), number)
        }
        Request::RaiseEpoch(zone, epoch) => {
            let [highest, number] = rules.fence(zone)?;
            let fence = [highest.max(epoch.0.into()), number];
            rules.table.write_row(zone_key(FENCES, zone), &fence, &[])?;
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
        Request::RestoreInstance(zone, entry) => {
            rules.restore(zone, entry)?;
            Response::Done
        }
        Request::Guarded(guard, request) => match pass(rules.table, &guard)? {
            None => Response::Diverged,
            serial => Response::Guarded(serial, Box::new(apply(rules.table, now_us, *request)?)),
        },
        Request::ReadHistory => Response::History(history::read(rules.table)?),
        Request::BeginEra { world, old, new } => {
            Response::History(history::begin_era(rules.table, world, old, new)?)
        }
        Request::SetHalt(why) => {
            history::set_halt(rules.table, why)?;
            Response::Done
        }
    })
}

struct Rules<'a, T> {
    table: &'a mut T,
    now_us: u64,
}

impl<T: Table> Rules<'_, T> {
    fn create_world(&mut self, world: Bytes) -> Result<Bytes> {
        if let Some(winner) = self.table.read(WORLD_RECORD)? {
            return Ok(winner);
        }
        self.table.write_row(CLOCK.to_vec(), &[self.now_us, 0], &[])?;
        self.table.write(WORLD_RECORD.to_vec(), Some(world.clone()))?;
        Ok(world)
    }

    fn node_list(&mut self, reported_us: Option<u64>) -> Result<NodeList> {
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
        }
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
        Ok(self.table.read_row(&zone_key(FENCES, zone))?.map_or([0, 0], |(fence, _)| fence))
    }

    fn acquire(&mut self, zone: ZoneId, node: &str, lease_ms: u32) -> Result<Option<Epoch>> {
        if zone.instance().is_some() && self.recipe(zone)?.is_none() {
            return Ok(None);
        }
        let key = zone_key(LEASES, zone);
        if let Some(lease) = self.table.read_row(&key)?
            && lease.1 != node.as_bytes()
            && self.is_unexpired(&key, &lease)?
        {
            return Ok(None);
        }
        let [highest, number] = self.fence(zone)?;
        let epoch = u32::try_from(highest.saturating_add(1))
            .map_err(|_| damaged("a zone has used every epoch"))?;
        self.table.write_row(zone_key(FENCES, zone), &[epoch.into(), number], &[])?;
        self.table.write_row(key, &[self.now_us, micros(lease_ms)], node.as_bytes())?;
        Ok(Some(Epoch(epoch)))
    }

    fn renew(
        &mut self,
        leases: Vec<(ZoneId, Epoch)>,
        lease_ms: u32,
    ) -> Result<Vec<(ZoneId, Epoch)>> {
        let mut lost = Vec::new();
        for (zone, epoch) in leases {
            let key = zone_key(LEASES, zone);
            match self.table.read_row::<2>(&key)? {
                Some((_, holder)) if self.fence(zone)?[0] == u64::from(epoch.0) => {
                    self.table.write_row(key, &[self.now_us, micros(lease_ms)], &holder)?;
                }
                _ => lost.push((zone, epoch)),
            }
        }
        Ok(lost)
    }

    fn commit(&mut self, commit: Commit) -> Result<CommitResult> {
        let Commit { zone, epoch, number, writes, due, .. } = commit;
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
            self.table.write(record_key(tier, zone, &name), value)?;
        }
        for (name, tick) in due {
            due::set(self.table, zone, &name, tick)?;
        }
        self.table.write_row(zone_key(FENCES, zone), &[highest, number], &[])?;
        Ok(CommitResult::Stored)
    }

    fn records(&self, tier: Tier, zone: ZoneId) -> Result<Vec<(String, Bytes)>> {
        let records = self.table.scan(&record_key(tier, zone, ""))?;
        records.into_iter().map(|(name, value)| Ok((decode_name(name)?, value))).collect()
    }

    fn login(
        &mut self,
        player: PlayerId,
        home: ZoneId,
        ticket: Ticket,
        issued_us: u64,
    ) -> Result<Option<Admission>> {
        let key = player_key(LOGINS, player);
        let ([last, last_login, _], kept) = self.table.read_row(&key)?.unwrap_or_default();
        let last_issued = kept.get(ticket.len()..).and_then(|bytes| bytes.try_into().ok());
        if issued_us < last_issued.map_or(0, u64::from_be_bytes) {
            return Ok(None);
        }
        let session = last.saturating_add(1);
        let login = if kept.starts_with(&ticket) { last_login } else { session };
        let place = self.locate(player)?.unwrap_or(Place { zone: home, moves: 0 });
        self.write_place(player, place)?;
        let tail = [&ticket[..], &issued_us.to_be_bytes()].concat();
        self.table.write_row(key, &[session, login, self.now_us], &tail)?;
        Ok(Some(Admission { place, session, login }))
    }

    fn resume(&mut self, player: PlayerId, ticket: Ticket) -> Result<Option<Admission>> {
        let key = player_key(LOGINS, player);
        let (Some(([last, login, used_us], kept)), Some(place)) =
            (self.table.read_row(&key)?, self.locate(player)?)
        else {
            return Ok(None);
        };
        if !kept.starts_with(&ticket)
            || self.now_us.saturating_sub(used_us) >= TICKET_LIFE_MS * 1000
        {
            return Ok(None);
        }
        let session = last.saturating_add(1);
        self.table.write_row(key, &[session, login, self.now_us], &kept)?;
        Ok(Some(Admission { place, session, login }))
    }

    fn locate(&self, player: PlayerId) -> Result<Option<Place>> {
        self.table.read(&player_key(PLACES, player))?.map(decode_place).transpose()
    }

    fn write_place(&mut self, player: PlayerId, place: Place) -> Result<()> {
        self.table.write_row(player_key(PLACES, player), &[place.zone.0.into(), place.moves], &[])
    }

    fn directory(&self) -> Result<Vec<(PlayerId, Place)>> {
        let entry = |(id, row): (Vec<u8>, Bytes)| {
            let id = id.try_into().map_err(|_| damaged("a player id is not eight bytes"))?;
            Ok((PlayerId(u64::from_be_bytes(id)), decode_place(row)?))
        };
        self.table.scan(PLACES)?.into_iter().map(entry).collect()
    }
}

fn decode_place(row: Bytes) -> Result<Place> {
    let ([zone, moves], _) = decode_row(row)?;
    let zone = zone.try_into().map_err(|_| damaged("a zone id is out of range"))?;
    Ok(Place { zone: ZoneId(zone), moves })
}

fn micros(duration_ms: u32) -> u64 {
    u64::from(duration_ms) * 1000
}
