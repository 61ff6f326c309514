//! The entities that would harm their zone. Each is kept whole as a cold record, until an operator
//! releases it.

use zoneweave::{EntityId, PlayerId};
use zoneweave_engine::ActiveCall;
use zoneweave_proto::EntityRecord;
use zoneweave_proto::record::Kind;

use crate::records::Key;
use crate::zone::context::Context;
use crate::zone::persistence::Journal;
use crate::zone::world::AnyEntity;
use crate::{Count, Start};

/// An entity whose save is larger would slow every commit of its zone, and in the end stop them.
const MAX_SAVE_BYTES: usize = 32 << 20;

#[derive(Default)]
pub struct Suspects {
    /// Entities that keep making the game panic, made it hang, or are far too large. One that was not in
    /// the last commit is on its way in, and is quarantined when it arrives.
    entities: Vec<EntityId>,
    /// Entities whose spawns made the game panic or hang. One that is stored here is quarantined. For
    /// any other, the zone drops the spawns that a crash could lose anyway.
    makers: Vec<EntityId>,
}

impl Suspects {
    pub(super) fn of(start: &Start) -> Suspects {
        // A spawn that hung is lost if it was never stored, and its maker would only spawn it again.
        let is_lost = |call: &ActiveCall| {
            let key = Key::Entity(call.entity).text();
            call.maker != call.entity
                && !start.snapshot.records.iter().any(|(other, _)| *other == key)
        };
        let mut makers = start.makers.clone();
        makers.extend(start.hang.filter(is_lost).map(|call| call.maker));
        Suspects { entities: start.quarantine.clone(), makers }
    }

    pub fn entities(&self) -> &[EntityId] {
        &self.entities
    }

    pub fn contains(&self, id: EntityId) -> bool {
        self.entities.contains(&id)
    }

    pub(super) fn is_maker(&self, id: EntityId) -> bool {
        self.makers.contains(&id)
    }

    /// Whether an arriving entity is to be dropped, for what its maker's other spawns did.
    pub(super) fn bars_spawn(&self, entity: &dyn AnyEntity) -> bool {
        !entity.is_durable() && entity.lineage().is_some_and(|lineage| self.is_maker(lineage.maker))
    }

    /// Makes a suspect of an entity whose save is far too large. An instance cannot quarantine it.
    pub(super) fn check_save_size(&mut self, id: EntityId, record: &EntityRecord, cx: &Context) {
        if record.state.len() > MAX_SAVE_BYTES && !cx.is_instance() && !self.contains(id) {
            self.entities.push(id);
        }
    }

    /// Stops suspecting an entity or its spawns, and says whether the entity itself was a suspect.
    pub fn clear(&mut self, id: EntityId) -> bool {
        let was_suspect = self.contains(id);
        self.entities.retain(|other| *other != id);
        self.makers.retain(|other| *other != id);
        was_suspect
    }
}

/// Quarantines an entity that was in a world. A player's `left` hook runs when they are released.
pub fn quarantine(id: EntityId, record: EntityRecord, cx: &mut Context, journal: &mut Journal) {
    cx.counts.bump(Count::Quarantined);
    let record = EntityRecord { left_hook_pending: id.player().is_some(), ..record };
    journal.put(Key::Quarantined(id), Kind::Quarantined(record));
}

/// Quarantines an offline player, whose `left` hook has run already.
pub fn quarantine_offline(
    player: PlayerId,
    record: EntityRecord,
    cx: &mut Context,
    journal: &mut Journal,
) {
    cx.counts.bump(Count::Quarantined);
    journal.put(Key::Quarantined(player.into()), Kind::Quarantined(record));
}
