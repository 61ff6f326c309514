//! Makes an entity's record, which is both how it is stored and how it is handed off.

use zoneweave::EntityId;
use zoneweave_proto::{Continuity, EntityRecord};

use super::ResidentTable;
use crate::records::{id_to_proto, name_to_proto};
use crate::zone::context::Context;
use crate::zone::persistence::Journal;
use crate::zone::world::{AnyEntity, AnyWorld};

/// An entity's record, without the continuity that only a seamless move needs.
pub fn entity_record(
    entity: &dyn AnyEntity,
    table: &ResidentTable,
    world: &dyn AnyWorld,
    cx: &Context,
) -> EntityRecord {
    let id = entity.id();
    let mut record = EntityRecord {
        id: id_to_proto(id),
        save_version: cx.build.save_version,
        idempotency_records: table.copy_idempotency_records(id, cx.now_us()),
        ..EntityRecord::default()
    };
    match world.server_only_entity(id) {
        Some(own) => (record.state, record.avatar) = (own.save().into(), entity.save().into()),
        None => record.state = entity.save().into(),
    }
    if let Some(meta) = table.handoff_meta(id) {
        (record.moves, record.trail) = (meta.moves, meta.trail.clone());
        if cx.is_instance() {
            record.home = meta.home.0;
        }
    }
    if let Some(player) = id.player().and_then(|player| table.player(player)) {
        player.save_into(&mut record);
    }
    if let Some(name) = entity.name() {
        // A transient one is saved only for a move. The next node must read it at once, to delete the record.
        let due = if entity.is_durable() { entity.next_due() } else { Some(world.tick()) };
        (record.name, record.due) = (Some(name_to_proto(name)), due.map_or(0, |due| due.0.max(1)));
    }
    if let Some(lineage) = entity.lineage() {
        (record.founder, record.descendant) = (id_to_proto(lineage.founder), lineage.descendant);
        if lineage.maker != lineage.founder {
            record.maker = id_to_proto(lineage.maker);
        }
    }
    record
}

/// The entities that a zone's last commit holds. Beside the dirty ones, those are the transient entities
/// and the players, so that another node can go on seamlessly.
pub fn in_last_commit(world: &mut dyn AnyWorld) -> Vec<EntityId> {
    world.mark_unsaved_dirty();
    let mut ids = world.take_dirty(true);
    ids.extend(world.players_and_transients());
    ids.sort_unstable();
    ids.dedup();
    ids
}

pub fn stage_for_last_commit(
    id: EntityId,
    continuity: Option<Continuity>,
    table: &mut ResidentTable,
    world: &dyn AnyWorld,
    journal: &mut Journal,
    cx: &Context,
) {
    let entity = world.entity(id).expect("the last commit's entities are in the world");
    let record = EntityRecord { continuity, ..entity_record(entity, table, world, cx) };
    table.store(id, record, journal);
}
