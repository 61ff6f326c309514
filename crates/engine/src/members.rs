//! The residents that have an [`InstanceLink`](zoneweave::internal::InstanceLink): players who are in this
//! instance, or have asked to enter one. The list spares each tick a walk over every resident.

use std::collections::BTreeSet;

use zoneweave::EntityId;

pub(crate) struct InstanceMembers(BTreeSet<EntityId>);

impl InstanceMembers {
    pub fn new() -> InstanceMembers {
        InstanceMembers(BTreeSet::new())
    }

    pub fn insert(&mut self, id: EntityId) {
        self.0.insert(id);
    }

    pub fn remove(&mut self, id: EntityId) {
        self.0.remove(&id);
    }

    /// In order of id.
    pub fn ids(&self) -> impl Iterator<Item = EntityId> {
        self.0.iter().copied()
    }

    /// A copy of [`ids`](InstanceMembers::ids), to run hooks over.
    pub fn to_vec(&self) -> Vec<EntityId> {
        self.ids().collect()
    }
}
