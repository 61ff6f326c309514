//! Sets aside the entities that would harm their zone. Each is kept whole as a cold record, until an
//! operator releases it.

use zoneweave::{Entity, EntityId, Game};
use zoneweave_engine::{ActiveCall, Lineage};
use zoneweave_proto::EntityRecord;
use zoneweave_proto::record::Kind;
use zoneweave_wire::DisconnectReason;

use super::ZoneMachine;
use crate::records::Key;
use crate::{Count, Start};

/// An entity whose save is larger would slow every commit of its zone, and in the end stop them.
const MAX_SAVE_BYTES: usize = 32 << 20;

/// The entities whose spawns have harmed a zone that is starting. One that is stored here is set aside.
/// Of any other, the zone takes in no spawn that a crash could lose anyway.
pub fn makers(start: &Start) -> Vec<EntityId> {
    // A spawn that hung is lost if it was never stored, and would only be spawned again.
    let is_lost = |call: &ActiveCall| {
        let key = Key::Entity(call.entity).text();
        call.maker != call.entity && !start.snapshot.records.iter().any(|(other, _)| *other == key)
    };
    start.makers.iter().copied().chain(start.hang.filter(is_lost).map(|call| call.maker)).collect()
}

impl<G: Game> ZoneMachine<G> {
    /// Sets aside an entity that was in the world.
    pub(super) fn quarantine(&mut self, id: EntityId, entity_record: EntityRecord) {
        self.counts.bump(Count::Quarantined);
        let entity_record = EntityRecord { owes_left: id.player().is_some(), ..entity_record };
        self.journal.put(Key::Quarantined(id), Kind::Quarantined(entity_record));
    }

    /// Whether an entity that arrives is to be dropped, for what its maker's other spawns did.
    pub(super) fn is_barred_spawn(&self, entity: &Entity<G>) -> bool {
        let is_barred = |lineage: Lineage| self.searches.makers.contains(&lineage.maker);
        !entity.is_durable() && entity.lineage().is_some_and(is_barred)
    }

    /// Marks an entity that is being saved for [`evict_suspects`](Self::evict_suspects), if it is far
    /// too large. An instance cannot keep a cold record, as it is deleted when it closes.
    pub(super) fn check_save_size(&mut self, id: EntityId, entity_record: &EntityRecord) {
        let suspects = &mut self.searches.suspects;
        if entity_record.state.len() > MAX_SAVE_BYTES
            && self.lodge.is_none()
            && !suspects.contains(&id)
        {
            suspects.push(id);
        }
    }

    /// At the end of a tick, sets aside the suspects that are in the world.
    pub(super) fn evict_suspects(&mut self) {
        for id in self.searches.suspects.clone() {
            if self.lodge.is_none()
                && let Some(entity_record) = self.release(id, false)
            {
                if let Some(player) = id.player() {
                    self.refuse(player, DisconnectReason::Quarantined);
                }
                self.quarantine(id, entity_record);
                self.journal.hurry();
            }
        }
    }
}
