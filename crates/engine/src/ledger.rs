//! The entries that hooks have recorded, until the zone takes them for a commit.

use zoneweave::{EntityId, Name, Tick};

/// What an entry costs beyond its own bytes.
const OVERHEAD_BYTES: usize = 64;

/// One call of [`Zone::record`](zoneweave::Zone::record) or [`Site::record`](zoneweave::Site::record).
#[derive(Clone, Debug, PartialEq, Eq)]
pub struct LedgerEntry {
    /// Whose hook recorded it. A site has no entity.
    pub entity: Option<EntityId>,
    /// That entity's name, if it is a named one.
    pub name: Option<Name>,
    /// The tick of that hook.
    pub tick: Tick,
    /// The game's value, in its saved form.
    pub saved: Vec<u8>,
}

impl LedgerEntry {
    /// How much of the [room for entries](crate::World::limit_entries) it takes.
    pub fn cost(&self) -> usize {
        cost_of(&self.saved)
    }
}

pub(crate) fn cost_of(saved: &[u8]) -> usize {
    saved.len() + OVERHEAD_BYTES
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
            self.list.push(LedgerEntry { entity, name: None, tick, saved });
        }
    }

    #[inline]
    pub fn mark(&self) -> usize {
        self.list.len()
    }

    pub fn since(&self, mark: usize) -> &[LedgerEntry] {
        &self.list[mark..]
    }

    /// Gives the entries since a mark the name of their entity.
    pub fn name_since(&mut self, mark: usize, name: Option<&Name>) {
        for entry in &mut self.list[mark..] {
            entry.name = name.cloned();
        }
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
