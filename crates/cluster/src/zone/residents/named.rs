//! How a named entity comes into its partition's world from its record, and goes to rest again.

use zoneweave::EntityId;
use zoneweave_proto::EntityRecord;

use super::quarantine::quarantine;
use super::table::delete_record;
use super::{ResidentDeps, Residents};
use crate::records::{self, Key};

/// Takes in a named entity that was read, or says why it cannot run.
pub fn wake_named(
    record: EntityRecord,
    residents: &mut Residents,
    deps: &mut ResidentDeps<'_>,
) -> Result<(), String> {
    let id = records::id_from_proto(record.id);
    if residents.suspects.contains(id) || residents.suspects.is_maker(id) {
        delete_record(id, deps.journal);
        quarantine(id, record, deps.cx, deps.journal);
        deps.journal.request_commit();
        return Err("is quarantined".into());
    }
    let entity = deps
        .world
        .read_entity(&record)
        .map_err(|why| format!("cannot be read by this build: {why}"))?;
    let durable = entity.is_durable();
    residents.table.note_stored(id);
    residents.admit(entity, record, false, deps);
    if !durable {
        residents.table.unstore(id, deps.journal);
    }
    Ok(())
}

/// Stores a vacant record in quarantine for a suspect that has no record: it is transient, or its making or
/// its first hook failed. Without one, the next letter would make it again on the partition's next node.
pub fn quarantine_name(id: EntityId, deps: &mut ResidentDeps<'_>) {
    let waiting = deps.mail.mailboxes().front(id).and_then(|mail| mail.letter.name.clone());
    let name = waiting.filter(|name| records::name_from_proto(name).id() == id);
    let record = EntityRecord {
        id: records::id_to_proto(id),
        name,
        vacant: true,
        ..EntityRecord::default()
    };
    quarantine(id, record, deps.cx, deps.journal);
    deps.journal.request_commit();
}

/// After a tick, takes a named entity out of memory. Its record must be up to date. A transient one ends.
pub fn rest_named(id: EntityId, residents: &mut Residents, deps: &mut ResidentDeps<'_>) {
    if deps.world.entity(id).is_some_and(|entity| entity.is_durable()) {
        residents.table.forget(id);
    } else {
        residents.table.remove(id, deps.journal);
    }
    deps.world.release(id, false);
    deps.journal.forget(Key::Named(id));
}
