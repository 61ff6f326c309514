//! Finds an entity's index in a table by its id.
//!
//! The tables are generic over the game. This is not, so the hash map's code is compiled only once.

use rustc_hash::FxHashMap;
use zoneweave::EntityId;

#[derive(Debug)]
pub(crate) struct IdMap(FxHashMap<EntityId, usize>);

impl IdMap {
    pub fn new() -> IdMap {
        IdMap(FxHashMap::default())
    }

    #[inline]
    pub fn get(&self, id: EntityId) -> Option<usize> {
        self.0.get(&id).copied()
    }

    pub fn insert(&mut self, id: EntityId, index: usize) {
        self.0.insert(id, index);
    }

    pub fn remove(&mut self, id: EntityId) -> Option<usize> {
        self.0.remove(&id)
    }

    /// Every index, in order of id.
    pub fn sorted_indices(&self) -> Vec<usize> {
        let mut entries: Vec<_> = self.0.iter().map(|(id, index)| (*id, *index)).collect();
        entries.sort_unstable();
        entries.into_iter().map(|(_, index)| index).collect()
    }
}
