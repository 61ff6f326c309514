//! Finds remote entities by id, and lists them in order of id.
//!
//! The entities themselves are in a slab. A B-tree of them would be compiled again for every game.

use std::collections::{BTreeMap, btree_map};

use zoneweave::EntityId;

/// Each entity's key in the slab.
#[derive(Default)]
pub struct EntityIndex(BTreeMap<EntityId, usize>);

impl EntityIndex {
    pub fn get(&self, id: EntityId) -> Option<usize> {
        self.0.get(&id).copied()
    }

    pub fn insert(&mut self, id: EntityId, key: usize) {
        self.0.insert(id, key);
    }

    pub fn remove(&mut self, id: EntityId) {
        self.0.remove(&id);
    }

    pub fn clear(&mut self) {
        self.0.clear();
    }

    pub fn iter(&self) -> Iter<'_> {
        Iter(self.0.iter())
    }
}

pub struct Iter<'a>(btree_map::Iter<'a, EntityId, usize>);

impl Iterator for Iter<'_> {
    type Item = (EntityId, usize);

    #[inline]
    fn next(&mut self) -> Option<(EntityId, usize)> {
        self.0.next().map(|(id, key)| (*id, *key))
    }
}
