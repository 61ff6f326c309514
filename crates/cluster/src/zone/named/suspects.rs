//! Holds back a partition's other entities until the quarantine of each suspect is stored.
//!
//! Otherwise the next entity to panic or hang would undo those writes with its tick, and a partition that
//! has several such entities might never commit again.

use std::collections::BTreeMap;

use zoneweave::EntityId;

use crate::records::Key;
use crate::zone::persistence::Journal;

/// The suspects whose quarantine may not be stored yet, and whether each has been read.
#[derive(Default)]
pub struct PendingSuspects(BTreeMap<EntityId, bool>);

impl PendingSuspects {
    pub fn add(&mut self, id: EntityId) {
        self.0.insert(id, false);
    }

    pub fn mark_read(&mut self, id: EntityId) {
        self.0.entry(id).and_modify(|is_read| *is_read = true);
    }

    /// Drops the suspects whose quarantine is confirmed.
    pub fn settle(&mut self, journal: &Journal) {
        self.0.retain(|id, is_read| !*is_read || journal.is_unconfirmed(Key::Quarantined(*id)));
    }

    /// Whether an entity's read must wait.
    pub fn holds_back(&self, id: EntityId) -> bool {
        !self.0.is_empty() && !self.0.contains_key(&id)
    }
}
