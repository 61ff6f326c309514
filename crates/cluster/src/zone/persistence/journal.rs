//! A zone's writes on their way to the store. One commit is in flight at a time, and it is repeated
//! unchanged until the store gives a verdict.

use std::collections::BTreeMap;

use bytes::Bytes;
use zoneweave::ZoneId;
use zoneweave::internal::Epoch;
use zoneweave_proto::record::Kind;
use zoneweave_store::Commit;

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

struct InFlight {
    writes: BTreeMap<Key, Option<Bytes>>,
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
    staged: BTreeMap<Key, Option<Bytes>>,
    /// Something waits on the next commit, so it should start at once.
    requested: bool,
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
            staged: BTreeMap::new(),
            requested: false,
        }
    }

    pub fn put(&mut self, key: Key, record: Kind) {
        self.staged.insert(key, Some(records::encode(record)));
    }

    pub fn delete(&mut self, key: Key) {
        self.staged.insert(key, None);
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
        !self.staged.is_empty()
    }

    /// Whether the store's copy of a record may be out of date.
    pub fn is_unconfirmed(&self, key: Key) -> bool {
        let in_flight = self.in_flight.as_ref().is_some_and(|sent| sent.writes.contains_key(&key));
        in_flight || self.staged.contains_key(&key)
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
            writes: std::mem::take(&mut self.staged),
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
        let writes =
            commit.writes.iter().map(|(key, value)| (key.tier(), key.text(), value.clone()));
        let number = self.confirmed.next().0;
        Some(Commit { zone: self.zone, epoch: self.epoch, number, writes: writes.collect() })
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

    pub(super) fn is_requested(&self) -> bool {
        self.requested
    }

    pub(super) fn is_in_flight(&self) -> bool {
        self.in_flight.is_some()
    }

    pub(super) fn is_idle(&self) -> bool {
        !self.is_in_flight() && !self.has_staged() && !self.requested
    }
}
