//! Makes the stubs of every entity that is not a player lead to it.
//!
//! A letter follows stubs from the zone that made its addressee. Stubs from different moments can
//! end short of the entity, or form a ring in which the letter would travel for ever.

use std::collections::{BTreeMap, BTreeSet};

use zoneweave::{EntityId, ZoneId};
use zoneweave_cluster::records::{self, Key};
use zoneweave_proto::record::Kind;
use zoneweave_proto::{ForwardingAddress, mail};

use super::FindingKind;
use super::copies::Body;
use super::draft::{Address, Draft, contents};

/// The entity whose stubs a record is to have deleted: by mail, or when its zone next starts.
fn ends(key: Key, record: &Kind) -> Option<EntityId> {
    match (key, contents(record)) {
        (Key::Trail(id), _) => Some(id),
        (_, Some(mail::Kind::Forget(id))) => Some(records::id_from_proto(Some(*id))),
        _ => None,
    }
}

/// The entities that have despawned or are transient, so that their stubs prove no loss.
pub fn despawned(draft: &Draft) -> BTreeSet<EntityId> {
    draft.records().filter_map(|((_, key), record)| ends(key, record)).collect()
}

pub fn lead_to_entities(
    draft: &mut Draft,
    bodies: &BTreeMap<EntityId, Body>,
    despawned: &BTreeSet<EntityId>,
) {
    // The end of another copy must not take away the stubs of the one that is kept.
    let is_stale = |(zone, key): Address, body: &Body| {
        !matches!(key, Key::Trail(_)) || zone != body.holder() || body.destination().is_some()
    };
    let stale = draft.records().filter(|(address, record)| {
        let body = ends(address.1, record).and_then(|id| bodies.get(&id));
        body.is_some_and(|body| is_stale(*address, body))
    });
    for address in stale.map(|(address, _)| address).collect::<Vec<_>>() {
        draft.set(address, None);
    }

    let mut forwarding_addresses = BTreeMap::<_, BTreeMap<_, _>>::new();
    for ((zone, key), record) in draft.records() {
        if let (Key::ForwardingAddress(id), Kind::ForwardingAddress(forwarding_address)) =
            (key, record)
        {
            forwarding_addresses
                .entry(id)
                .or_default()
                .insert(zone, ZoneId(forwarding_address.zone));
        }
    }
    for (id, body) in bodies.iter().filter(|(id, _)| id.player().is_none()) {
        lead_to(draft, *id, body, forwarding_addresses.remove(id).unwrap_or_default());
    }
    for (id, forwarding_addresses) in forwarding_addresses {
        // An instance's stubs stay until it closes.
        if !despawned.contains(&id)
            && forwarding_addresses.keys().any(|zone| zone.instance().is_none())
        {
            draft.remark(FindingKind::EntityLost, format!("{id} is in no zone"));
        }
        for zone in forwarding_addresses.into_keys() {
            draft.set((zone, Key::ForwardingAddress(id)), None);
        }
    }
}

fn lead_to(draft: &mut Draft, id: EntityId, body: &Body, old: BTreeMap<ZoneId, ZoneId>) {
    let (holder, (maker, ..), mut forwarding_addresses) = (body.holder(), id.parts(), old.clone());
    match body.destination() {
        Some(to) if holder.instance().is_none() => drop(forwarding_addresses.insert(holder, to)),
        Some(_) => {}
        None => drop(forwarding_addresses.remove(&holder)),
    }
    let maker = Some(maker).filter(|zone| zone.instance().is_none() && draft.is_writable(*zone));
    for start in old.keys().copied().chain(maker) {
        let path =
            std::iter::successors(Some(start), |zone| forwarding_addresses.get(zone).copied());
        if !path.take(forwarding_addresses.len() + 1).any(|zone| zone == holder) {
            forwarding_addresses.insert(start, holder);
        }
    }
    if forwarding_addresses != old {
        draft.remark(FindingKind::Route, format!("letters for {id} are led to zone {holder}"));
        for zone in old.keys().chain(forwarding_addresses.keys()) {
            let forwarding_address = |to: &ZoneId| {
                Kind::ForwardingAddress(ForwardingAddress {
                    id: records::id_to_proto(id),
                    zone: to.0,
                })
            };
            draft.set(
                (*zone, Key::ForwardingAddress(id)),
                forwarding_addresses.get(zone).map(forwarding_address),
            );
        }
    }
}
