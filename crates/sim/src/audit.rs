//! What an audit reads from the store, and what it finds. The audit itself needs the game.

use zoneweave::{Totals, ZoneId};
use zoneweave_cluster::WorldSpec;
use zoneweave_cluster::audit::{Report, StoreDump, ZoneDump};
use zoneweave_store::{MemoryStore, Page, Request, Response};

/// A dump of a larger grid leaves out the zones that have never run.
const SMALL_GRID: usize = 256;

/// Reads all that an audit needs. It changes nothing, as none of these requests reads the clock.
pub fn dump_store(store: &mut MemoryStore, spec: &WorldSpec) -> StoreDump {
    let mut zones = Vec::from_iter(spec.info.layout().zones());
    let mut ask = |request| store.apply(0, request).expect("a readable store");
    if zones.len() > SMALL_GRID
        && let Response::Stored(stored) = ask(Request::FindStored(zones.clone()))
    {
        zones = stored;
    }
    let mut page = Some(String::new());
    while let Some(cursor) = page
        && let Response::StoredInstances(Page { items, next }) =
            ask(Request::ScanInstances { cut: None, cursor })
    {
        zones.extend(items.into_iter().map(|instance| instance.run.unwrap_or(instance.home)));
        page = next;
    }
    let dump = |zone: ZoneId| {
        let due = Request::ReadDue { zone, from: 0, limit: u32::MAX };
        match [Request::Load(zone), Request::ScanCold(zone), due].map(&mut ask) {
            [Response::Loaded(live), Response::Cold(cold), Response::Due(due)] => {
                ZoneDump { zone, records: [live.records, cold].concat(), due }
            }
            other => panic!("the store answered {other:?}"),
        }
    };
    let zones = zones.into_iter().chain(spec.partitions.zones()).map(dump).collect();
    let Response::Directory(directory) = ask(Request::ScanDirectory) else {
        panic!("the store has no directory");
    };
    StoreDump { zones, directory, partitions: spec.partitions }
}

/// What an audit of the store found.
#[derive(Clone, Debug)]
pub struct Audit(pub(crate) Report);

impl Audit {
    /// Whether nothing is duplicated, orphaned, lost or unreadable.
    pub fn is_clean(&self) -> bool {
        self.0.is_clean()
    }

    /// How many players have a body.
    pub fn players(&self) -> u64 {
        self.0.players
    }

    /// The game's sums, over entities, offline players and mail.
    pub fn totals(&self) -> &Totals {
        &self.0.totals
    }
}
