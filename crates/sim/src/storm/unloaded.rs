//! What the fault simulator requires of the zones that are not loaded.

use zoneweave::internal::WorldInfoExt;
use zoneweave::{Tick, ZoneId};
use zoneweave_cluster::records;
use zoneweave_proto::EntityRecord;
use zoneweave_proto::record::Kind;
use zoneweave_store::{Request, Response};

use crate::Sim;

/// The live records of the stored zones of the grid that no node runs.
pub struct UnloadedZones {
    records: Vec<(ZoneId, Kind)>,
    now: Tick,
}

impl UnloadedZones {
    pub fn read(sim: &Sim) -> UnloadedZones {
        let mut zones = UnloadedZones { records: Vec::new(), now: Tick(0) };
        if !sim.env.config.tuning.unloads(sim.world().layout()) {
            return zones;
        }
        // Reading the world's age is a write, which must not change the simulation.
        let (mut store, clock_us) = sim.copy_store();
        let mut ask = |request| store.apply(clock_us, request);
        let (node, report) = Default::default();
        if let Ok(Response::NodeList(list)) =
            ask(Request::Report { node, report, ttl_ms: 0, clock_us: 0 })
        {
            zones.now = sim.world().tick_at(list.clock_us);
        }
        let unloaded = sim.world().layout().zones().filter(|zone| sim.zone(*zone).is_none());
        let find = Request::FindStored(unloaded.collect());
        let Ok(Response::Stored(stored)) = ask(find) else { return zones };
        for zone in stored {
            if let Ok(Response::Loaded(snapshot)) = ask(Request::Load(zone)) {
                let kinds = snapshot.records.iter().flat_map(|(_, bytes)| records::decode(bytes));
                zones.records.extend(kinds.map(|kind| (zone, kind)));
            }
        }
        zones
    }

    /// Each has unloaded by itself, and holds no player, no mail, and no wake or timer that is overdue.
    pub fn have_nothing_to_do(
        &self,
        next_due: impl Fn(&EntityRecord) -> Option<Tick>,
    ) -> Result<(), String> {
        for (zone, record) in &self.records {
            let problem = match record {
                Kind::Head(head) if head.unloaded_down_us.is_none() => "did not unload",
                Kind::Entity(entity) if records::id_from_proto(entity.id).player().is_some() => {
                    "has a player"
                }
                Kind::Entity(entity) if next_due(entity).is_some_and(|due| due < self.now) => {
                    "has an overdue wake or timer"
                }
                Kind::Outgoing(_) | Kind::Waiting(_) => "has undelivered mail",
                Kind::Call(_) => "has an unanswered call",
                Kind::DirectoryWrite(_) | Kind::Ledger(_) => "has a write to make",
                _ => continue,
            };
            return Err(format!("no node runs zone {zone}, which {problem}"));
        }
        Ok(())
    }
}
