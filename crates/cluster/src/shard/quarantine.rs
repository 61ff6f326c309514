//! Sets aside the entities that would harm their zone. Each is kept whole as a cold record, until an
//! operator releases it.

use zoneweave::{EntityId, Game};
use zoneweave_proto::Traveller;
use zoneweave_proto::record::Kind;
use zoneweave_wire::DisconnectReason;

use super::Shard;
use crate::records::Key;
use crate::{Count, Start};

/// An entity whose save is larger would slow every commit of its zone, and in the end stop them.
const MAX_SAVE_BYTES: usize = 32 << 20;

/// The entities to keep out of a zone that is starting. An entity that hung before it was stored would
/// only be spawned again, so its maker is kept out too.
pub fn suspects(start: &Start) -> Vec<EntityId> {
    let is_stored = |id| {
        let key = Key::Entity(id).text();
        start.snapshot.records.iter().any(|(other, _)| *other == key)
    };
    let makers = start.hang.filter(|call| call.maker != call.entity && !is_stored(call.entity));
    start.quarantine.iter().copied().chain(makers.map(|call| call.maker)).collect()
}

impl<G: Game> Shard<G> {
    /// Sets aside an entity that was in the world.
    pub(super) fn quarantine(&mut self, id: EntityId, traveller: Traveller) {
        self.counts.bump(Count::Quarantined);
        let traveller = Traveller { owes_left: id.player().is_some(), ..traveller };
        self.journal.put(Key::Quarantined(id), Kind::Quarantined(traveller));
    }

    /// Marks an entity that is being saved for [`evict_suspects`](Self::evict_suspects), if it is far
    /// too large. An instance cannot keep a cold record, as it is deleted when it closes.
    pub(super) fn check_save_size(&mut self, id: EntityId, traveller: &Traveller) {
        let suspects = &mut self.searches.suspects;
        if traveller.state.len() > MAX_SAVE_BYTES && self.lodge.is_none() && !suspects.contains(&id)
        {
            suspects.push(id);
        }
    }

    /// At the end of a tick, sets aside the suspects that are in the world.
    pub(super) fn evict_suspects(&mut self) {
        for id in self.searches.suspects.clone() {
            if self.lodge.is_none()
                && let Some(traveller) = self.release(id, false)
            {
                if let Some(player) = id.player() {
                    self.refuse(player, DisconnectReason::Quarantined);
                }
                self.quarantine(id, traveller);
                self.journal.hurry();
            }
        }
    }
}
