//! Makes the forwarding addresses of every entity lead to it. Players and named entities have none.
//!
//! A letter follows forwarding addresses, starting from the zone that made its addressee. Addresses
//! that were saved at different times can end short of the entity, or form a cycle in which the
//! letter would travel for ever.

use std::collections::{BTreeMap, BTreeSet};

use zoneweave::internal::EntityIdExt;
use zoneweave::{EntityId, ZoneId};
use zoneweave_cluster::records::{self, Key};
use zoneweave_proto::record::Kind;
use zoneweave_proto::{ForwardingAddress, mail};

use super::FindingKind;
use super::copies::EntityCopy;
use super::working_copy::{Address, WorkingCopy, contents};

/// The entity whose forwarding addresses this record will cause to be deleted, either by mail or
/// when its zone next starts.
fn ended_entity(key: Key, record: &Kind) -> Option<EntityId> {
    match (key, contents(record)) {
        (Key::Trail(id), _) => Some(id),
        (_, Some(mail::Kind::Forget(id) | mail::Kind::Lost(id))) => {
            Some(records::id_from_proto(Some(*id)))
        }
        _ => None,
    }
}

/// The entities that have despawned or are transient. A forwarding address of one does not mean
/// that it was lost.
pub fn despawned(world: &WorkingCopy) -> BTreeSet<EntityId> {
    world.records().filter_map(|((_, key), record)| ended_entity(key, record)).collect()
}

pub fn repair_routes(
    world: &mut WorkingCopy,
    bodies: &BTreeMap<EntityId, EntityCopy>,
    despawned: &BTreeSet<EntityId>,
) {
    // If another copy of an entity has despawned, that must not delete the forwarding addresses of
    // the copy that is kept.
    let is_stale = |(zone, key): Address, body: &EntityCopy| {
        !matches!(key, Key::Trail(_)) || zone != body.holder() || body.destination().is_some()
    };
    let stale = world.records().filter(|(address, record)| {
        let body = ended_entity(address.1, record).and_then(|id| bodies.get(&id));
        body.is_some_and(|body| is_stale(*address, body))
    });
    for address in stale.map(|(address, _)| address).collect::<Vec<_>>() {
        world.set(address, None);
    }

    let mut next_zones = BTreeMap::<_, BTreeMap<_, _>>::new();
    for ((zone, key), record) in world.records() {
        if let (Key::ForwardingAddress(id), Kind::ForwardingAddress(stored)) = (key, record) {
            next_zones.entry(id).or_default().insert(zone, ZoneId(stored.zone));
        }
    }
    for (id, body) in bodies.iter().filter(|(id, _)| id.player().is_none() && !id.is_named()) {
        repair_route(world, *id, body, next_zones.remove(id).unwrap_or_default());
    }
    for (id, next_zones) in next_zones {
        // An instance keeps its forwarding addresses until it closes, so those alone show no loss.
        if !despawned.contains(&id) && next_zones.keys().any(|zone| zone.instance().is_none()) {
            world.note(FindingKind::EntityLost, format!("{id} is in no zone"));
        }
        for zone in next_zones.into_keys() {
            world.set((zone, Key::ForwardingAddress(id)), None);
        }
    }
}

fn repair_route(
    world: &mut WorkingCopy,
    id: EntityId,
    body: &EntityCopy,
    old: BTreeMap<ZoneId, ZoneId>,
) {
    let (holder, (maker, ..), mut next_zones) = (body.holder(), id.parts(), old.clone());
    match body.destination() {
        Some(to) if holder.instance().is_none() => drop(next_zones.insert(holder, to)),
        Some(_) => {}
        None => drop(next_zones.remove(&holder)),
    }
    let maker = Some(maker).filter(|zone| zone.instance().is_none() && world.is_writable(*zone));
    for start in old.keys().copied().chain(maker) {
        let path = std::iter::successors(Some(start), |zone| next_zones.get(zone).copied());
        if !path.take(next_zones.len() + 1).any(|zone| zone == holder) {
            next_zones.insert(start, holder);
        }
    }
    if next_zones != old {
        world.note(FindingKind::Route, format!("letters for {id} are led to zone {holder}"));
        for zone in old.keys().chain(next_zones.keys()) {
            let stored = |to: &ZoneId| {
                Kind::ForwardingAddress(ForwardingAddress {
                    id: records::id_to_proto(id),
                    zone: to.0,
                })
            };
            world.set((*zone, Key::ForwardingAddress(id)), next_zones.get(zone).map(stored));
        }
    }
}
