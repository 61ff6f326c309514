//! Takes an entity out of quarantine. A player becomes an offline player, and any other entity runs again.
//! A named entity is released awake, so its next save puts it back in the due index.
//!
//! The read of its records counts only if no commit since could have written one of them.

use bytes::Bytes;
use zoneweave::EntityId;
use zoneweave_proto::record::Kind;
use zoneweave_proto::refusal::Cause;
use zoneweave_proto::{AdminResult, EntityRecord, Refusal};

use super::Progress;
use crate::admin_router::refusal;
use crate::records::{self, Key};
use crate::zone::output::{AdminRequestId, StoreCall};
use crate::zone::persistence::{ColdRead, Journal};
use crate::zone::residents::{ResidentDeps, Residents};

/// The quarantined record, and for a player or a named entity the one that it has at rest.
fn keys(id: EntityId) -> Vec<Key> {
    let at_rest = id.player().map(Key::Resting).or(id.is_named().then_some(Key::Named(id)));
    [Key::Quarantined(id)].into_iter().chain(at_rest).collect()
}

pub fn has_unconfirmed_write(id: EntityId, journal: &Journal) -> bool {
    keys(id).into_iter().any(|key| journal.is_unconfirmed(key))
}

pub fn advance(
    request: AdminRequestId,
    id: EntityId,
    read: &mut ColdRead,
    residents: &mut Residents,
    deps: &mut ResidentDeps<'_>,
) -> Progress {
    if has_unconfirmed_write(id, deps.journal) {
        deps.journal.request_commit();
        return None;
    }
    let found = read.poll(&keys(id), StoreCall::Unquarantine(request), deps.cx, deps.journal)?;
    Some(reinstate(id, &found, residents, deps).map(|()| AdminResult::default()))
}

fn reinstate(
    id: EntityId,
    found: &[Option<Bytes>],
    residents: &mut Residents,
    deps: &mut ResidentDeps<'_>,
) -> Result<(), Refusal> {
    let was_suspect = residents.suspects_mut().clear(id);
    if let Some(ghosts) = &mut deps.ghosts {
        ghosts.owners_mut().bar(residents.suspects().entities());
    }
    let [Some(record), offline @ ..] = found else {
        // A player who made `create` panic is a suspect without having a record.
        let why = format!("{id} is not quarantined");
        return if was_suspect { Ok(()) } else { Err(refusal(Cause::NotFound, why)) };
    };
    let live = deps.world.contains(id) || deps.mail.forwarding().get(id).is_some();
    if live || offline.iter().any(Option::is_some) {
        return Err(refusal(Cause::Unfit, format!("another copy of {id} is in the world")));
    }
    let unreadable = |why| refusal(Cause::Unfit, format!("cannot read {id}: {why}"));
    let key = Key::Quarantined(id);
    let Kind::Quarantined(record) = records::decode_at(&key.text(), record).map_err(unreadable)?
    else {
        return Err(unreadable("it is of another kind".into()));
    };
    // A named entity that failed before it was first stored has only this marker.
    if record.vacant && id.is_named() {
        deps.journal.delete(key);
        return Ok(());
    }
    let entity = deps.world.read_entity(&record).map_err(unreadable)?;
    let record = EntityRecord { continuity: None, ..record };
    deps.journal.delete(key);
    if let Some(player) = id.player() {
        residents.loader_mut().void(player);
        deps.journal.put(Key::Resting(player), Kind::Resting(record));
    } else if record.suspect {
        residents.return_to_instance(record, deps);
    } else {
        residents.admit(entity, record, true, deps);
        deps.world.mark_dirty(id);
    }
    Ok(())
}
