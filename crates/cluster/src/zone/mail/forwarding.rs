//! Where the entities that left this zone went. Players have no forwarding addresses: the directory
//! finds them. An address goes when its entity comes back, or when mail says that it has despawned.

use std::collections::BTreeMap;

use zoneweave::{EntityId, ZoneId};
use zoneweave_proto::ForwardingAddress;
use zoneweave_proto::record::Kind;

use crate::records::{self, Key};
use crate::zone::persistence::Journal;

#[derive(Default)]
pub struct ForwardingAddresses(BTreeMap<EntityId, ZoneId>);

impl ForwardingAddresses {
    pub(super) fn restore(&mut self, address: ForwardingAddress) {
        self.0.insert(records::id_from_proto(address.id), ZoneId(address.zone));
    }

    pub fn len(&self) -> usize {
        self.0.len()
    }

    pub fn get(&self, id: EntityId) -> Option<ZoneId> {
        self.0.get(&id).copied()
    }

    pub fn insert(&mut self, id: EntityId, zone: ZoneId, journal: &mut Journal) {
        self.0.insert(id, zone);
        let address = ForwardingAddress { id: records::id_to_proto(id), zone: zone.0 };
        journal.put(Key::ForwardingAddress(id), Kind::ForwardingAddress(address));
    }

    pub fn remove(&mut self, id: EntityId, journal: &mut Journal) {
        if self.0.remove(&id).is_some() {
            journal.delete(Key::ForwardingAddress(id));
        }
    }
}
