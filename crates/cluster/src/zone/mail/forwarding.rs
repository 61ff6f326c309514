//! Where the entities that left this zone went. Players have no forwarding addresses: the directory
//! finds them. An address goes when its entity comes back, or when mail says that it has despawned.

use std::collections::BTreeMap;

use zoneweave::{EntityId, ZoneId};
use zoneweave_proto::ForwardingAddress;
use zoneweave_proto::record::Kind;

use crate::records::{self, Key};
use crate::zone::persistence::Journal;

#[derive(Default)]
pub struct ForwardingAddresses {
    zones: BTreeMap<EntityId, ZoneId>,
    /// The entities that mail has reported lost, in the tick that is running.
    lost: Vec<EntityId>,
}

impl ForwardingAddresses {
    pub(super) fn restore(&mut self, address: ForwardingAddress) {
        self.zones.insert(records::id_from_proto(address.id), ZoneId(address.zone));
    }

    pub fn len(&self) -> usize {
        self.zones.len()
    }

    pub fn get(&self, id: EntityId) -> Option<ZoneId> {
        self.zones.get(&id).copied()
    }

    pub fn ids(&self) -> impl Iterator<Item = EntityId> {
        self.zones.keys().copied()
    }

    /// Removes the address of an entity that a crash has lost.
    pub(super) fn note_lost(&mut self, id: EntityId, journal: &mut Journal) {
        self.remove(id, journal);
        self.lost.push(id);
    }

    pub fn take_lost(&mut self) -> Vec<EntityId> {
        std::mem::take(&mut self.lost)
    }

    pub fn insert(&mut self, id: EntityId, zone: ZoneId, journal: &mut Journal) {
        self.zones.insert(id, zone);
        let address = ForwardingAddress { id: records::id_to_proto(id), zone: zone.0 };
        journal.put(Key::ForwardingAddress(id), Kind::ForwardingAddress(address));
    }

    pub fn remove(&mut self, id: EntityId, journal: &mut Journal) {
        if self.zones.remove(&id).is_some() {
            journal.delete(Key::ForwardingAddress(id));
        }
    }
}
