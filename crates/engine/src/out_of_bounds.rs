//! The residents that have gone so far past the zone's border that they are to be handed off.

use std::collections::BTreeSet;

use zoneweave::internal::Life;
use zoneweave::{EntityId, Rect, Vec3};

use crate::Setting;
use crate::reach::Reach;
use crate::residents::{Key, make_room};

pub(crate) struct OutOfBounds {
    /// The zone's ground and the margin around it.
    bounds: Rect,
    ids: BTreeSet<EntityId>,
    /// The same set by key, so that a resident that stays on its side costs no search.
    is_out: Vec<bool>,
}

impl OutOfBounds {
    pub fn new(setting: &Setting) -> OutOfBounds {
        let bounds = setting.info.layout().rect(setting.zone).grown(setting.margin_mm);
        OutOfBounds { bounds, ids: BTreeSet::new(), is_out: Vec::new() }
    }

    pub fn add(&mut self, key: Key) {
        make_room(&mut self.is_out, key);
    }

    /// Whether the zone keeps an entity at this position. It keeps a fleeting one farther out.
    #[inline]
    pub fn keeps(&self, life: Life, pos: Vec3, reach: &Reach) -> bool {
        match life {
            Life::Fleeting => reach.keeps_fleeting(pos),
            Life::Durable | Life::Transient => self.bounds.contains(pos),
        }
    }

    #[inline]
    pub fn set(&mut self, key: Key, id: EntityId, is_out: bool) {
        if self.is_out[key] != is_out {
            self.flip(key, id);
        }
    }

    fn flip(&mut self, key: Key, id: EntityId) {
        self.is_out[key] = !self.is_out[key];
        if self.is_out[key] {
            self.ids.insert(id);
        } else {
            self.ids.remove(&id);
        }
    }

    pub fn contains(&self, id: EntityId) -> bool {
        self.ids.contains(&id)
    }

    pub fn is_empty(&self) -> bool {
        self.ids.is_empty()
    }

    /// In order of id.
    pub fn ids(&self) -> impl Iterator<Item = EntityId> {
        self.ids.iter().copied()
    }
}
