//! The resident table: the entities that a zone owns.
//!
//! A resident keeps its [`Key`] until it leaves, and the key is then reused. The world's other parts
//! keep their notes in arrays by key, and clear them when the resident leaves.

use std::ops::{Index, IndexMut};

use slab::Slab;
use zoneweave::internal::EntityAccess;
use zoneweave::{Entity, EntityId, Game};

use crate::Slot;
use crate::id_map::IdMap;

/// A resident's index in the table.
pub(crate) type Key = usize;

struct Resident<G: Game> {
    entity: Entity<G>,
    slot: Option<Slot>,
    /// A player whose last hook has run.
    is_erased: bool,
}

pub(crate) struct Residents<G: Game> {
    table: Slab<Resident<G>>,
    keys: IdMap,
    /// The key of the resident that each slot of the public world last had.
    keys_by_slot: Vec<u32>,
}

impl<G: Game> Residents<G> {
    pub fn new() -> Self {
        Residents { table: Slab::new(), keys: IdMap::new(), keys_by_slot: Vec::new() }
    }

    pub fn count(&self) -> usize {
        self.table.len()
    }

    pub fn keys_by_id(&self) -> &IdMap {
        &self.keys
    }

    /// Every key, lowest first.
    pub fn keys(&self) -> Vec<Key> {
        let mut keys = Vec::with_capacity(self.count());
        for (key, _) in &self.table {
            keys.push(key);
        }
        keys
    }

    #[inline]
    pub fn key_of(&self, id: EntityId) -> Option<Key> {
        self.keys.get(id)
    }

    /// The key of a resident that can still run hooks: one that has neither despawned nor been erased.
    #[inline]
    pub fn living(&self, id: EntityId) -> Option<Key> {
        let key = self.key_of(id)?;
        let resident = &self.table[key];
        (!resident.entity.data().marks.despawn && !resident.is_erased).then_some(key)
    }

    /// Keeps any more hooks from running for a resident.
    pub fn mark_erased(&mut self, id: EntityId) {
        if let Some(key) = self.key_of(id) {
            self.table[key].is_erased = true;
        }
    }

    #[inline]
    pub fn get(&self, id: EntityId) -> Option<&Entity<G>> {
        Some(&self[self.key_of(id)?])
    }

    #[inline]
    pub fn at_slot(&self, slot: Slot) -> Option<&Entity<G>> {
        let resident = self.table.get(*self.keys_by_slot.get(slot)? as Key)?;
        (resident.slot == Some(slot)).then_some(&resident.entity)
    }

    /// A resident's slot in the public world. An offline player, who is here only for mail, has none.
    #[inline]
    pub fn slot(&self, key: Key) -> Option<Slot> {
        self.table[key].slot
    }

    pub fn entities(&self) -> impl ExactSizeIterator<Item = &Entity<G>> {
        self.table.iter().map(|(_, resident)| &resident.entity)
    }

    pub fn entities_mut(&mut self) -> impl Iterator<Item = &mut Entity<G>> {
        self.table.iter_mut().map(|(_, resident)| &mut resident.entity)
    }

    pub fn insert(&mut self, entity: Entity<G>, slot: Option<Slot>) -> Key {
        let id = entity.id();
        let key = self.table.insert(Resident { entity, slot, is_erased: false });
        self.keys.insert(id, key);
        if let Some(slot) = slot {
            self.keys_by_slot.resize(self.keys_by_slot.len().max(slot + 1), 0);
            self.keys_by_slot[slot] = key as u32;
        }
        key
    }

    /// Takes a resident out, and gives the key and the slot that it had.
    pub fn remove(&mut self, id: EntityId) -> Option<(Key, Option<Slot>, Entity<G>)> {
        let key = self.keys.remove(id)?;
        let Resident { entity, slot, .. } = self.table.remove(key);
        Some((key, slot, entity))
    }
}

impl<G: Game> Index<Key> for Residents<G> {
    type Output = Entity<G>;

    #[inline]
    fn index(&self, key: Key) -> &Entity<G> {
        &self.table[key].entity
    }
}

impl<G: Game> IndexMut<Key> for Residents<G> {
    #[inline]
    fn index_mut(&mut self, key: Key) -> &mut Entity<G> {
        &mut self.table[key].entity
    }
}

/// Makes room for a new resident in an array by key.
pub(crate) fn make_room<T: Clone + Default>(notes: &mut Vec<T>, key: Key) {
    if notes.len() <= key {
        notes.resize(key + 1, T::default());
    }
}
