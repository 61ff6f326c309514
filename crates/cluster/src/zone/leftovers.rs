//! Entities other than players that pass from an instance to the world.
//!
//! A durable one that is left when its instance ends is mailed to a zone of the grid. That zone gives
//! it to the game for one tick, and keeps it in quarantine unless the game despawns it. The instance
//! runs no game code for this, so one that was lost loses nothing either.

use prost::Message;
use zoneweave::{Entity, Game};
use zoneweave_engine::MAX_ENTITY_BYTES;
use zoneweave_proto::record::Kind;
use zoneweave_proto::{EntityRecord, ForwardingAddress, mail};

use super::ZoneMachine;
use crate::records::Key;
use crate::{Count, SECOND};

impl<G: Game> ZoneMachine<G> {
    /// Empties an instance that is over. An entity that is too large for a message stays, and keeps the
    /// instance open until it is smaller.
    pub(super) fn clear_out(&mut self) {
        self.bulky.retain(|_, again_us| self.now_us < *again_us);
        let ids = self.world.entities().map(Entity::id).filter(|id| !self.bulky.contains_key(id));
        for id in ids.collect::<Vec<_>>() {
            let durable = self.world.entity(id).filter(|entity| entity.is_durable());
            let bytes = durable.map(|entity| self.entity_record(entity).encoded_len());
            if bytes > Some(MAX_ENTITY_BYTES) {
                self.counts.bump(Count::TooLarge);
                self.bulky.insert(id, self.now_us + SECOND);
            } else if let Some(entity_record) = self.release(id, false).filter(|_| bytes.is_some())
            {
                self.leave_behind(entity_record);
            }
        }
    }

    /// In an instance that is over: mails an entity that is no longer in its world to the grid.
    pub(super) fn leave_behind(&mut self, entity_record: EntityRecord) {
        let handoff = mail::Kind::Handoff(EntityRecord { left_behind: true, ..entity_record });
        self.post.send(self.relay_zone(), handoff, &mut self.journal);
    }

    /// Inside a tick of a zone of the grid, takes in what an instance has left.
    pub(super) fn receive_leftover(&mut self, mut entity: Entity<G>, entity_record: EntityRecord) {
        if !entity.is_durable() {
            return;
        }
        let id = entity.id();
        entity.body_mut().teleport(self.info.layout().rect(self.zone).center());
        // It is not to make up any ticks.
        entity.ran_until(self.world.tick() - 1);
        self.admit(entity, entity_record, false);
        self.doors.leftovers.push(id);
    }

    /// After that tick, sets aside those that the game did not despawn.
    pub(super) fn keep_leftovers(&mut self) {
        for id in std::mem::take(&mut self.doors.leftovers) {
            let Some(entity_record) = self.release(id, false) else { continue };
            self.counts.bump(Count::LeftBehind);
            let kept = Kind::Quarantined(EntityRecord { left_behind: true, ..entity_record });
            self.journal.put(Key::Quarantined(id), kept);
        }
    }

    /// What players who have avatars here spawn goes to one zone, so that zone's limits are theirs.
    pub(super) fn limit_spawns_outside(&mut self) {
        if self.source.is_some() {
            let zone = self.relay_zone();
            self.world.bar_spawns_outside(self.peers.full_families(zone));
            if !self.peers.full_families(zone).is_empty() {
                // Only its next message says whether it has room again.
                self.peers.to(zone).ping = true;
            }
        }
    }

    /// Mails to the world an entity that was spawned there by a player who has an avatar here.
    pub(super) fn send_spawn_out(&mut self, entity: &Entity<G>) {
        let (id, zone) = (entity.id(), self.relay_zone());
        let entity_record = EntityRecord { moves: 1, ..self.entity_record(entity) };
        self.letters.forwarding_addresses.insert(id, zone);
        self.journal.put(
            Key::ForwardingAddress(id),
            Kind::ForwardingAddress(ForwardingAddress { id: entity_record.id, zone: zone.0 }),
        );
        self.post.send(zone, mail::Kind::Handoff(entity_record), &mut self.journal);
    }
}
