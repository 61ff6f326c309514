//! The letters that a zone has accepted, and can neither deliver nor pass on yet. Most are for players
//! who are being looked for. All are saved in one record.

use std::collections::BTreeMap;
use std::collections::btree_map::Entry;

use zoneweave::{EntityId, PlayerId};
use zoneweave_engine::{QUOTA_CEILING, QUOTA_RESERVE};
use zoneweave_proto::record::Kind;
use zoneweave_proto::{Letter, Waiting};

use crate::records::{self, Key, author};
use crate::zone::persistence::Journal;

/// Past this many waiting letters, a sender may have only its reserve, and the rest go back. Past twice
/// as many, the same goes for letters that are going back, and the rest become dead letters.
const MAX_WAITING: usize = 4096;

#[derive(Default)]
pub struct WaitingLetters {
    letters: Vec<Letter>,
    /// How many of the letters each entity wrote.
    by_author: BTreeMap<EntityId, usize>,
    /// The letters differ from what was last staged.
    dirty: bool,
    has_record: bool,
}

impl WaitingLetters {
    pub(super) fn restore(&mut self, record: Waiting) {
        self.extend(record.letters);
        (self.dirty, self.has_record) = (false, true);
    }

    pub(super) fn len(&self) -> usize {
        self.letters.len()
    }

    pub(super) fn letters(&self) -> &[Letter] {
        &self.letters
    }

    pub fn awaited_players(&self) -> impl Iterator<Item = PlayerId> {
        self.letters.iter().filter_map(|letter| records::id_from_proto(letter.to).player())
    }

    pub fn awaits(&self, player: PlayerId) -> bool {
        self.awaited_players().any(|awaited| awaited == player)
    }

    pub(super) fn has_room_for(&self, letter: &Letter) -> bool {
        let limit = MAX_WAITING * (1 + usize::from(letter.returned));
        let from_author = self.by_author.get(&author(letter)).copied().unwrap_or(0);
        self.len() < limit
            || (self.len() < QUOTA_CEILING * MAX_WAITING && from_author < QUOTA_RESERVE)
    }

    pub(super) fn push(&mut self, letter: Letter) {
        *self.by_author.entry(author(&letter)).or_default() += 1;
        self.letters.push(letter);
        self.dirty = true;
    }

    /// Adds letters that were stored, whether or not there is room.
    pub fn extend(&mut self, letters: Vec<Letter>) {
        for letter in letters {
            self.push(letter);
        }
    }

    pub fn take_for(&mut self, player: PlayerId) -> Vec<Letter> {
        self.take(|to| to == player.into())
    }

    /// Takes out the letters whose addressee is chosen.
    pub fn take(&mut self, chosen: impl Fn(EntityId) -> bool) -> Vec<Letter> {
        let is_chosen = |letter: &mut Letter| chosen(records::id_from_proto(letter.to));
        let taken: Vec<_> = self.letters.extract_if(.., is_chosen).collect();
        for letter in &taken {
            let Entry::Occupied(mut count) = self.by_author.entry(author(letter)) else {
                unreachable!("every waiting letter is counted for its author");
            };
            *count.get_mut() -= 1;
            if *count.get() == 0 {
                count.remove();
            }
        }
        self.dirty |= !taken.is_empty();
        taken
    }

    pub fn is_dirty(&self) -> bool {
        self.dirty
    }

    /// Stages these letters, behind those that the world will deliver on its next tick.
    pub fn stage(&mut self, queued_in_world: Vec<Letter>, journal: &mut Journal) {
        let mut letters = queued_in_world;
        letters.extend_from_slice(&self.letters);
        let had_record = std::mem::replace(&mut self.has_record, !letters.is_empty());
        self.dirty = false;
        if self.has_record {
            journal.put(Key::Waiting, Kind::Waiting(Waiting { letters }));
        } else if had_record {
            journal.delete(Key::Waiting);
        }
    }

    pub(super) fn is_idle(&self) -> bool {
        self.letters.is_empty() && !self.dirty
    }

    pub(super) fn check_invariants(&self) {
        let counted: usize = self.by_author.values().sum();
        assert_eq!(counted, self.len(), "every waiting letter is counted for its author");
    }
}
