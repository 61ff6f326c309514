//! Counts the entities that leave and come back within a second, while within the view radius. A correct
//! AOI and handoff never cause that.

use std::collections::BTreeMap;

use zoneweave::EntityId;

use crate::SECOND;

#[derive(Default)]
pub struct Flickers {
    /// The entities that have lately left while within the view radius, and when.
    lately_left: BTreeMap<EntityId, u64>,
    /// Set in rollback, where a mispredicted entity rightly comes and goes.
    paused: bool,
    count: u64,
}

impl Flickers {
    pub fn count(&self) -> u64 {
        self.count
    }

    pub fn set_paused(&mut self, paused: bool) {
        self.paused = paused;
        self.lately_left.clear();
    }

    pub fn forget_old(&mut self, now_us: u64) {
        self.lately_left.retain(|_, left_us| now_us - *left_us < SECOND);
    }

    pub fn handle_entered_nearby(&mut self, id: EntityId) {
        self.count += u64::from(self.lately_left.contains_key(&id));
    }

    pub fn handle_left_nearby(&mut self, id: EntityId, now_us: u64) {
        if !self.paused {
            self.lately_left.insert(id, now_us);
        }
    }
}
