//! A zone's writes on their way to the store. One commit is in flight at a time, and it is repeated
//! unchanged until the store gives a verdict.

use std::collections::BTreeMap;

use bytes::Bytes;
use zoneweave::internal::Epoch;
use zoneweave::{Tick, ZoneId};
use zoneweave_proto::record::Kind;
use zoneweave_store::{Commit, LARGE_RECORD_BYTES, Tier};

use crate::MS;
use crate::records::{self, Key};

/// The least time between two sendings of a commit.
const RETRY_US: u64 = 100 * MS;
/// How long a confirmed commit counts as proof that the store is up. It is just over the longest tick.
const PROOF_US: u64 = 110 * MS;
/// A commit that keeps timing out for this long has stalled, however slow the one before was.
const MAX_TIMEOUT_US: u64 = 30_000 * MS;

/// Counts a zone's commits from 1. The default stands for what was loaded, which is always confirmed.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, PartialOrd, Ord)]
pub struct CommitNumber(u64);

impl CommitNumber {
    fn next(self) -> CommitNumber {
        CommitNumber(self.0.saturating_add(1))
    }
}

/// What one commit changes.
#[derive(Default)]
struct Changes {
    writes: BTreeMap<Key, Option<Bytes>>,
    /// What some of the written records held before this commit.
    previous: BTreeMap<Key, Bytes>,
    due: BTreeMap<Key, Option<Tick>>,
}

impl Changes {
    fn to_commit(&self, zone: ZoneId, epoch: Epoch, number: u64) -> Commit {
        let writes = self.writes.iter().map(|(key, value)| (key.tier(), key.text(), value.clone()));
        let due = self.due.iter().map(|(key, due)| (key.text(), due.map(|tick| tick.0)));
        let previous =
            self.previous.iter().map(|(key, value)| ((key.tier(), key.text()), value.clone()));
        let (writes, due, previous) = (writes.collect(), due.collect(), previous.collect());
        Commit { zone, epoch, number, writes, due, previous }
    }
}

struct InFlight {
    changes: Changes,
    /// When to send it, or `None` while an answer is awaited.
    send_us: Option<u64>,
    sealed_us: u64,
    sent_us: u64,
    failed: bool,
}

pub struct Journal {
    zone: ZoneId,
    epoch: Epoch,
    confirmed: CommitNumber,
    stored_us: u64,
    /// How long the last confirmed commit took, with its repeats.
    took_us: u64,
    in_flight: Option<InFlight>,
    staged: Changes,
    /// The latest bytes of each large record that is likely to be written again. The store is given
    /// them with the next write, so that it can store only the difference.
    large_records: BTreeMap<Key, Bytes>,
    /// Something waits on the next commit, so it should start at once.
    requested: bool,
    /// All that is staged can wait for a commit that something else causes.
    is_deferred: bool,
}

impl Journal {
    pub fn new(zone: ZoneId, epoch: Epoch, confirmed: u64) -> Journal {
        Journal {
            zone,
            epoch,
            confirmed: CommitNumber(confirmed),
            stored_us: 0,
            took_us: 0,
            in_flight: None,
            staged: Changes::default(),
            large_records: BTreeMap::new(),
            requested: false,
            is_deferred: false,
        }
    }

    pub fn put(&mut self, key: Key, record: Kind) {
        let record = records::encode(record);
        if let Some(previous) = self.large_records.remove(&key)
            && !self.staged.writes.contains_key(&key)
        {
            self.staged.previous.insert(key, previous);
        }
        if is_rewritten_often(key) {
            self.note_loaded(key, record.clone());
        }
        self.staged.writes.insert(key, Some(record));
        self.is_deferred = false;
    }

    pub fn delete(&mut self, key: Key) {
        self.forget(key);
        self.staged.writes.insert(key, None);
        self.is_deferred = false;
    }

    /// Has what is staged so far cause no commit. It goes with the next, if there is one.
    pub fn defer_staged(&mut self) {
        self.is_deferred = true;
    }

    /// Sets a cold record's tick in the due index, or removes its entry. Deleting the record does
    /// not remove the entry.
    pub fn set_due(&mut self, key: Key, due: Option<Tick>) {
        debug_assert_eq!(key.tier(), Tier::Cold, "the due index holds cold records");
        self.staged.due.insert(key, due);
    }

    /// Notes a record as it was read from the store, so that its next write costs only what changed.
    pub fn note_loaded(&mut self, key: Key, record: Bytes) {
        if record.len() >= LARGE_RECORD_BYTES {
            self.large_records.insert(key, record);
        }
    }

    /// Frees what is kept of a record whose entity has left memory. Call it after the last `put`.
    pub fn forget(&mut self, key: Key) {
        self.large_records.remove(&key);
    }

    /// Has the next commit start as soon as it can, and returns its number. That commit will hold
    /// whatever is being changed now.
    pub fn request_commit(&mut self) -> CommitNumber {
        self.requested = true;
        self.sealed().next()
    }

    /// The last commit that the store has confirmed.
    pub fn confirmed(&self) -> CommitNumber {
        self.confirmed
    }

    /// The last commit that the store may have.
    pub fn sealed(&self) -> CommitNumber {
        if self.is_in_flight() { self.confirmed.next() } else { self.confirmed }
    }

    pub fn has_staged(&self) -> bool {
        (!self.staged.writes.is_empty() && !self.is_deferred) || !self.staged.due.is_empty()
    }

    /// Whether the store's copy of a record may be out of date.
    pub fn is_unconfirmed(&self, key: Key) -> bool {
        let touches =
            |changes: &Changes| changes.writes.contains_key(&key) || changes.due.contains_key(&key);
        touches(&self.staged) || self.in_flight.as_ref().is_some_and(|sent| touches(&sent.changes))
    }

    /// Whether the store has just taken a commit. If it has not, one is requested to find out.
    pub fn confirm_store_is_up(&mut self, now_us: u64) -> bool {
        let failing = self.in_flight.as_ref().is_some_and(|commit| commit.failed);
        let up = now_us - self.stored_us < PROOF_US && !failing;
        self.requested |= !up && !self.is_in_flight();
        up
    }

    /// Makes all that is staged the next commit.
    pub fn seal(&mut self, now_us: u64) {
        assert!(!self.is_in_flight(), "one commit is in flight at a time");
        self.in_flight = Some(InFlight {
            changes: std::mem::take(&mut self.staged),
            send_us: Some(now_us),
            sealed_us: now_us,
            sent_us: now_us,
            failed: false,
        });
        self.requested = false;
    }

    /// The store gave no verdict, so the commit is to be sent again.
    pub fn on_failed(&mut self, now_us: u64) {
        if let Some(commit) = &mut self.in_flight {
            (commit.send_us, commit.failed) = (Some(now_us.max(commit.sent_us + RETRY_US)), true);
        }
    }

    pub(super) fn on_stored(&mut self, now_us: u64) {
        if let Some(commit) = self.in_flight.take() {
            (self.stored_us, self.took_us) = (now_us, now_us - commit.sealed_us);
            self.confirmed = self.confirmed.next();
        }
    }

    /// The commit, if it is to be sent now.
    pub(super) fn poll_commit(&mut self, now_us: u64) -> Option<Commit> {
        let commit = self.in_flight.as_mut()?;
        commit.send_us.take_if(|due| *due <= now_us)?;
        commit.sent_us = now_us;
        Some(commit.changes.to_commit(self.zone, self.epoch, self.confirmed.next().0))
    }

    /// Whether the commit in flight has failed and is not worth standing still for: the store
    /// refused it at once, or it has taken over twice as long as the one before.
    pub(super) fn is_stalled(&self, now_us: u64) -> bool {
        let timeout_us = (2 * self.took_us).min(MAX_TIMEOUT_US);
        self.in_flight.as_ref().is_some_and(|commit| {
            let overdue = now_us - commit.sealed_us >= timeout_us;
            commit.failed && commit.send_us.is_some_and(|send_us| send_us > now_us || overdue)
        })
    }

    /// When the store last confirmed a commit.
    pub(super) fn stored_us(&self) -> u64 {
        self.stored_us
    }

    pub fn is_requested(&self) -> bool {
        self.requested
    }

    pub(super) fn is_in_flight(&self) -> bool {
        self.in_flight.is_some()
    }

    pub(super) fn is_idle(&self) -> bool {
        !self.is_in_flight() && !self.has_staged() && !self.requested
    }
}

/// Whether a record is written again whenever something in memory changes. Other records are written
/// once, or belong to entities that have left memory.
fn is_rewritten_often(key: Key) -> bool {
    matches!(key, Key::Entity(_) | Key::Named(_) | Key::Waiting)
}
