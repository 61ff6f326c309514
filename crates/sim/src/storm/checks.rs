//! What the fault simulator requires of every game. Each check says what is wrong, if anything is.

use std::collections::BTreeSet;

use zoneweave::EntityId;
use zoneweave_client::{DisconnectReason, Status};
use zoneweave_cluster::Count;
use zoneweave_store::{History, Request, Response};

use crate::{Audit, ClientId, Sim};

pub fn audit_is_clean(Audit(report): &Audit) -> Result<(), String> {
    if report.is_clean() {
        return Ok(());
    }
    Err(format!("the audit failed: {}", report.violations.join("; ")))
}

/// The world is not halted, and no process has started over without cause.
pub fn history_is_sound(sim: &mut Sim, store_went_back: bool) -> Result<(), String> {
    if let Ok(Response::History(History { halt: Some(why), .. })) =
        sim.env.ask_store(Request::ReadHistory)
    {
        return Err(format!("the world was halted: {why}"));
    }
    if !store_went_back && sim.env.counters.totals().get(Count::StoreRollback) > 0 {
        return Err("a process went back, though the store had lost nothing".into());
    }
    Ok(())
}

pub fn store_is_empty(sim: &Sim) -> Result<(), String> {
    match sim.env.store.memory().rows() {
        0 => Ok(()),
        rows => Err(format!("{rows} rows were written to an emptied store")),
    }
}

/// No client has had a desync, or been thrown out. A login may be refused for a passing reason.
pub fn clients_are_unharmed(
    sim: &Sim,
    clients: &[ClientId],
    store_went_back: bool,
) -> Result<(), String> {
    for &id in clients {
        let client = sim.client(id);
        if client.stats().hash_mismatches > 0 {
            return Err(format!("{id:?} had a hash mismatch"));
        }
        match client.status() {
            Status::Disconnected(DisconnectReason::Left) => {}
            // The store has forgotten the login, and its gateway was not there to make it again.
            Status::Disconnected(DisconnectReason::Replaced) if store_went_back => {}
            Status::Disconnected(reason) if client.has_own_state() || !reason.is_passing() => {
                return Err(format!("{id:?} was disconnected: {reason}"));
            }
            _ => {}
        }
    }
    Ok(())
}

/// Each partition runs, as does each zone of a world that does not unload. Nothing runs twice.
pub fn everything_has_one_owner(sim: &Sim) -> Result<(), String> {
    let (mut zones, mut entities) = (BTreeSet::new(), BTreeSet::new());
    for (zone, machine) in sim.processes.running_zones() {
        if !zones.insert(zone) {
            return Err(format!("two nodes run zone {zone}"));
        }
        if let Some(entity) = machine.entity_ids().into_iter().find(|id| !entities.insert(*id)) {
            return Err(format!("two zones run {entity}"));
        }
    }
    let layout = sim.world().layout();
    let always_loaded = layout.zones().take_while(|_| !sim.env.config.tuning.unloads(layout));
    match always_loaded.chain(sim.partitions()).find(|zone| !zones.contains(zone)) {
        Some(zone) => Err(format!("no node runs zone {zone}")),
        None => Ok(()),
    }
}

/// A partition runs only the named entities that belong to it, and no other zone runs any.
pub fn named_entities_are_in_their_partitions(sim: &Sim) -> Result<(), String> {
    for (zone, machine) in sim.processes.running_zones() {
        let is_stray = |id: &EntityId| {
            if id.is_named() { sim.partition_of(*id) != zone } else { zone.partition().is_some() }
        };
        if let Some(entity) = machine.entity_ids().into_iter().find(is_stray) {
            return Err(format!("zone {zone} runs {entity}, which does not belong there"));
        }
    }
    Ok(())
}

/// No client is still trying to connect.
pub fn clients_are_playing(sim: &Sim, clients: &[ClientId]) -> Result<(), String> {
    for &id in clients {
        if matches!(sim.client(id).status(), Status::Connecting | Status::Reconnecting) {
            return Err(format!("{id:?} is not playing"));
        }
    }
    Ok(())
}
