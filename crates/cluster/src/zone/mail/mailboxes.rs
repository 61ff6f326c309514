//! In a partition: the mail that waits for each named entity, while that is read or has had its share of the time.
//!
//! Mail is taken off the channels at once, so that a busy entity holds up no mail for the others. Each
//! letter is a record of its own until it is delivered. Tells keep their place in line, and are not stored.

use std::collections::{BTreeMap, VecDeque};

use zoneweave::{EntityId, Tick};
use zoneweave_proto::record::Kind;
use zoneweave_proto::{Letter, QueuedLetter};

use crate::records::{self, Key};
use crate::zone::persistence::Journal;

/// Mail counts as one unit, and one more for each of this many bytes.
const UNIT_BYTES: usize = 1 << 10;
/// A mailbox with this many units takes no more tells, or letters. It takes twice as much of the letters
/// that are coming back and the answers to calls, because those have nowhere else to go.
const MAX_TELL_UNITS: usize = 1024;
const MAX_LETTER_UNITS: usize = 8192;
/// While all mailboxes together hold this many units, each takes only its reserve.
const CROWDED_UNITS: usize = 32_768;
const RESERVE_UNITS: usize = 64;
/// Past this, mail stays with the zones that sent it.
const FULL_UNITS: usize = 2 * CROWDED_UNITS;

pub struct Waiting {
    pub letter: Letter,
    /// The number of its record. A tell has none.
    number: Option<u64>,
    /// The last tick in which a tell may be delivered.
    expires: Option<Tick>,
}

impl Waiting {
    pub fn is_tell(&self) -> bool {
        self.number.is_none()
    }

    pub fn has_expired(&self, now: Tick) -> bool {
        self.expires.is_some_and(|expires| expires < now)
    }
}

#[derive(Default)]
struct Mailbox {
    queue: VecDeque<Waiting>,
    units: usize,
}

#[derive(Default)]
pub struct Mailboxes {
    by_entity: BTreeMap<EntityId, Mailbox>,
    units: usize,
    last_number: u64,
}

impl Mailboxes {
    /// Takes a stored letter. They may come in any order.
    pub(super) fn restore(&mut self, QueuedLetter { number, letter }: QueuedLetter) {
        self.last_number = self.last_number.max(number);
        let letter = letter.unwrap_or_default();
        let queue = self.add(Waiting { letter, number: Some(number), expires: None });
        let waiting = queue.pop_back().expect("it has just been added");
        queue.insert(queue.partition_point(|other| other.number < waiting.number), waiting);
    }

    fn add(&mut self, waiting: Waiting) -> &mut VecDeque<Waiting> {
        let mailbox = self.by_entity.entry(records::id_from_proto(waiting.letter.to)).or_default();
        mailbox.units += units(&waiting.letter);
        self.units += units(&waiting.letter);
        mailbox.queue.push_back(waiting);
        &mut mailbox.queue
    }

    fn has_room(&self, letter: &Letter, limit: usize) -> bool {
        let mailbox = self.by_entity.get(&records::id_from_proto(letter.to));
        mailbox.is_none_or(|mailbox| mailbox.units < limit)
    }

    pub(super) fn has_room_for(&self, letter: &Letter) -> bool {
        if letter.returned {
            return self.has_room_for_own(letter);
        }
        let limit = if self.units < CROWDED_UNITS { MAX_LETTER_UNITS } else { RESERVE_UNITS };
        self.has_room(letter, limit)
    }

    /// For a letter that is coming back, or the answer to a call.
    pub(super) fn has_room_for_own(&self, letter: &Letter) -> bool {
        self.has_room(letter, 2 * MAX_LETTER_UNITS)
    }

    pub(super) fn is_full(&self) -> bool {
        self.units >= FULL_UNITS
    }

    pub(super) fn push_letter(&mut self, letter: Letter, journal: &mut Journal) {
        self.last_number = self.last_number.wrapping_add(1);
        let number = self.last_number;
        let record = QueuedLetter { number, letter: Some(letter.clone()) };
        journal.put(Key::Queued(number), Kind::Queued(record));
        self.add(Waiting { letter, number: Some(number), expires: None });
    }

    /// Says whether there was room.
    pub(super) fn push_tell(&mut self, letter: Letter, expires: Tick) -> bool {
        let has_room = self.units < CROWDED_UNITS && self.has_room(&letter, MAX_TELL_UNITS);
        if has_room {
            self.add(Waiting { letter, number: None, expires: Some(expires) });
        }
        has_room
    }

    /// The entities that have mail.
    pub fn addressees(&self) -> Vec<EntityId> {
        self.by_entity.keys().copied().collect()
    }

    pub fn front(&self, id: EntityId) -> Option<&Waiting> {
        self.by_entity.get(&id)?.queue.front()
    }

    /// Takes out what [`front`](Self::front) gave. For a letter, whatever came of it is committed at once.
    pub fn pop(&mut self, id: EntityId, journal: &mut Journal) -> Waiting {
        let mailbox = self.by_entity.get_mut(&id).expect("the entity has mail");
        let waiting = mailbox.queue.pop_front().expect("no mailbox is empty");
        mailbox.units -= units(&waiting.letter);
        self.units -= units(&waiting.letter);
        if mailbox.queue.is_empty() {
            self.by_entity.remove(&id);
        }
        if let Some(number) = waiting.number {
            journal.delete(Key::Queued(number));
            journal.request_commit();
        }
        waiting
    }

    pub(super) fn letters(&self) -> impl Iterator<Item = &Letter> {
        let all = self.by_entity.values().flat_map(|mailbox| &mailbox.queue);
        all.filter(|waiting| !waiting.is_tell()).map(|waiting| &waiting.letter)
    }

    pub(super) fn is_idle(&self) -> bool {
        self.by_entity.is_empty()
    }

    pub(super) fn check_invariants(&self) {
        let all = self.by_entity.values().flat_map(|mailbox| &mailbox.queue);
        let counted: usize = all.map(|waiting| units(&waiting.letter)).sum();
        assert_eq!(counted, self.units, "all mail in the mailboxes is counted");
    }
}

fn units(letter: &Letter) -> usize {
    1 + letter.mail.len() / UNIT_BYTES
}
