//! Writes a world: a running one as of a cut, or a stopped one with no write to its store.
//!
//! The store gives pages in no order. They are sorted on disk, so memory does not grow with the
//! world, and the file is written once the store is no longer needed.

mod cut;
mod reader;
mod spool;
mod stopped;

use std::fmt;
use std::io::Write;
use std::path::Path;

use anyhow::{Context, Error, Result, bail, ensure};
use bytes::Bytes;
use zoneweave_cluster::{WorldSpec, records};
use zoneweave_proto::record::Kind;
use zoneweave_store::{Request, Store};

pub use self::cut::OpenCut;
use self::reader::{Basis, Reader};
use self::spool::Spool;
use self::stopped::{CHANGED, StoppedWorld};
use crate::ask::{ask, stored_among};
use crate::format::{Encoder, Header, Item, unix_ms};

/// How many frames are written between two chances for the caller to stop the export.
const FRAMES_AT_ONCE: usize = 10_000;

/// How much a world's file holds.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
pub struct Tally {
    /// Zones, instances and partitions that have ever been leased.
    pub zones: u64,
    /// Their records.
    pub records: u64,
    /// Directory entries.
    pub players: u64,
    /// How many of those have no body, as they were erased or have only gifts.
    pub vacant: u64,
}

impl Tally {
    pub(crate) fn count(&mut self, item: &Item) {
        match item {
            Item::Zone(_) => self.zones += 1,
            Item::Record(record) => {
                self.records += 1;
                let kind = record.cold.then(|| records::decode(&record.value));
                self.vacant += u64::from(matches!(kind, Some(Ok(Kind::Resting(it))) if it.vacant));
            }
            Item::Entry(_) => self.players += 1,
            _ => {}
        }
    }
}

impl fmt::Display for Tally {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        let players = self.players.saturating_sub(self.vacant);
        write!(f, "zones {}, records {}, players {players}", self.zones, self.records)
    }
}

/// Writes a stopped world, with its temporary data in the system's temporary directory.
pub async fn export_world(store: &dyn Store, out: impl Write) -> Result<Tally> {
    export_as_of(store, None, &std::env::temp_dir(), out).await
}

/// Writes a world as of a cut, and ends the cut. With no cut, the world must be stopped. Temporary data
/// goes in `dir`. After an error, what was written has no end frame and cannot be imported.
pub async fn export_as_of(
    store: &dyn Store,
    cut: Option<&OpenCut>,
    dir: &Path,
    out: impl Write,
) -> Result<Tally> {
    let read = read(store, cut, dir).await;
    if let Some(cut) = cut {
        cut.end(store).await;
    }
    let (header, spool) = read?;
    let (mut file, mut tally) = (Encoder::start(out, header)?, Tally::default());
    for (count, item) in (1..).zip(spool.finish()?) {
        let item = item?;
        tally.count(&item);
        file.put(item)?;
        if count % FRAMES_AT_ONCE == 0 {
            tokio::task::yield_now().await;
        }
    }
    file.finish()?;
    Ok(tally)
}

async fn read(store: &dyn Store, cut: Option<&OpenCut>, dir: &Path) -> Result<(Header, Spool)> {
    // The stored bytes are copied, since a newer build may have put more in them.
    let world = ask!(store, Request::ReadWorld => World).context("the store holds no world")?;
    let (spec, spool) = (WorldSpec::decode(&world).map_err(Error::msg)?, Spool::new(dir)?);
    // A cut has begun already, and no zone stops being stored, so these are all that the cut has.
    let find_zones =
        || stored_among(store, spec.info.layout().zones().chain(spec.partitions.zones()));
    let zones = find_zones().await?;
    let (header, damaged);
    if let Some(cut) = cut {
        header = header_of(store, world).await?;
        damaged = Reader::new(store, Basis::Cut(cut), &spool).read_world(&zones).await?;
        cut.renew(store).await?;
    } else {
        let stopped = StoppedWorld::before_reading(store, dir).await?;
        header = header_of(store, world).await?;
        damaged = Reader::new(store, Basis::Stopped(&stopped), &spool).read_world(&zones).await?;
        stopped.confirm(store).await?;
        ensure!(find_zones().await? == zones, CHANGED);
    }
    if let Some(zone) = damaged {
        bail!("the store has lost the records or the epoch of zone {zone}");
    }
    Ok((header, spool))
}

/// Read after a cut has begun, the clocks and the count of instances are no lower than the cut's.
async fn header_of(store: &dyn Store, world: Bytes) -> Result<Header> {
    let list = ask!(store, Request::NodeList => NodeList);
    let (clock_us, last_instance, down_us) = (list.clock_us, list.last_instance, list.down_us);
    Ok(Header { world, clock_us, taken_unix_ms: unix_ms(), last_instance, down_us })
}
