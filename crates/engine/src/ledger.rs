//! The entries that hooks have recorded, until the zone takes them for a commit.

use zoneweave::{EntityId, Tick};

/// One call of [`Zone::record`](zoneweave::Zone::record) or [`Site::record`](zoneweave::Site::record).
#[derive(Clone, Debug, PartialEq, Eq)]
pub struct LedgerEntry {
    /// Whose hook recorded it. A site has no entity.
    pub entity: Option<EntityId>,
    /// The tick of that hook.
    pub tick: Tick,
    /// The game's value, in its saved form. It is empty if the value was too large or too deep.
    pub saved: Vec<u8>,
}

/// It keeps nothing until it is turned on, because nobody takes the entries of a copy of a world.
#[derive(Default)]
pub(crate) struct Entries {
    is_on: bool,
    list: Vec<LedgerEntry>,
}

impl Entries {
    pub fn turn_on(&mut self) {
        self.is_on = true;
    }

    /// An empty list that is on if this one is.
    pub fn fork(&self) -> Entries {
        Entries { is_on: self.is_on, list: Vec::new() }
    }

    pub fn push(&mut self, entity: Option<EntityId>, tick: Tick, saved: Vec<u8>) {
        if self.is_on {
            self.list.push(LedgerEntry { entity, tick, saved });
        }
    }

    #[inline]
    pub fn mark(&self) -> usize {
        self.list.len()
    }

    pub fn since(&self, mark: usize) -> &[LedgerEntry] {
        &self.list[mark..]
    }

    pub fn truncate(&mut self, mark: usize) {
        self.list.truncate(mark);
    }

    /// Takes them all, merged by tick with those of another world.
    pub fn take_with(&mut self, mut others: Vec<LedgerEntry>) -> Vec<LedgerEntry> {
        if others.is_empty() {
            return std::mem::take(&mut self.list);
        }
        others.append(&mut self.list);
        others.sort_by_key(|entry| entry.tick);
        others
    }
}
