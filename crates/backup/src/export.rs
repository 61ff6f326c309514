//! Writes a stopped world, without writing to its store.
//!
//! The check that no node is running only gives an early error. What proves the copy consistent is
//! that no zone's epoch or commit number changed between the start of the export and its end.

use std::fmt;
use std::io::Write;

use anyhow::{Context, Error, Result, bail, ensure};
use futures::{StreamExt, TryStreamExt, stream};
use zoneweave::internal::Epoch;
use zoneweave_cluster::WorldSpec;
use zoneweave_store::{RECIPE, Request, Store};

use crate::ask::{ask, fences, stopped_clock};
use crate::format::{Encoder, Entry, Header, Item, Record, Zone, unix_ms};
use crate::read::{Listed, list};

/// How many zones are read at once. Each is held in memory whole.
const ZONES_AT_ONCE: usize = 4;

/// How much a world's file holds.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
pub struct Tally {
    /// Zones, instances and partitions that have ever been leased.
    pub zones: u64,
    /// Their records.
    pub records: u64,
    /// Directory entries.
    pub players: u64,
}

impl Tally {
    pub(crate) fn count(&mut self, item: &Item) {
        match item {
            Item::Zone(_) => self.zones += 1,
            Item::Record(_) => self.records += 1,
            Item::Entry(_) => self.players += 1,
            _ => {}
        }
    }
}

impl fmt::Display for Tally {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(f, "zones {}, records {}, players {}", self.zones, self.records, self.players)
    }
}

/// Writes a world. After an error, what was written has no end frame and cannot be imported.
pub async fn export_world(store: &dyn Store, out: impl Write) -> Result<Tally> {
    // The stored bytes are copied, since a newer build may have put more in them.
    let world = ask!(store, Request::ReadWorld => World).context("the store holds no world")?;
    let spec = WorldSpec::decode(&world).map_err(Error::msg)?;
    let node_list = ask!(store, Request::NodeList => NodeList);
    let listed = list(store, &spec).await?;
    let all = || listed.iter().map(|listed| listed.zone);
    let before = fences(store, all()).await?;
    let header = Header {
        world,
        clock_us: stopped_clock(store).await?,
        taken_unix_ms: unix_ms(),
        last_instance: node_list.last_instance,
    };
    let (mut file, mut tally) = (Encoder::start(out, header)?, Tally::default());
    let mut put = |item| {
        tally.count(&item);
        file.put(item)
    };

    let read = async |(listed, (epoch, _)): (&Listed, (Epoch, u64))| {
        let live = ask!(store, Request::Load(listed.zone) => Loaded);
        Ok((*listed, epoch, live, ask!(store, Request::ScanCold(listed.zone) => Cold)))
    };
    let zones = stream::iter(listed.iter().zip(before.clone()));
    let mut zones = zones.map(read).buffered(ZONES_AT_ONCE);
    let mut damaged = None;
    while let Some((Listed { zone, home, rests }, epoch, live, cold)) = zones.try_next().await? {
        // If a zone that has lost its records were imported, it would be populated a second time.
        // One that has lost its epoch would give out its entity ids again.
        let empty = live.records.iter().all(|(key, _)| key == RECIPE) && cold.is_empty();
        if (empty && live.number > 0) || (!empty && epoch.0 == 0) {
            damaged = Some(zone);
        }
        if epoch.0 == 0 {
            continue;
        }
        let home = (home != zone).then_some(home.0);
        put(Item::Zone(Zone { id: zone.0, epoch: epoch.0, home, rests }))?;
        for (cold, records) in [(false, live.records), (true, cold)] {
            for (key, value) in records {
                put(Item::Record(Record { cold, key, value }))?;
            }
        }
    }
    for (player, place) in ask!(store, Request::ScanDirectory => Directory) {
        put(Item::Entry(Entry { player: player.0, zone: place.zone.0, moves: place.moves }))?;
    }

    ensure!(
        fences(store, all()).await? == before
            && ask!(store, Request::NodeList => NodeList).last_instance == node_list.last_instance,
        "the world changed while it was read; stop its nodes first"
    );
    if let Some(zone) = damaged {
        bail!("the store has lost the records or the epoch of zone {zone}");
    }
    file.finish()?;
    Ok(tally)
}
