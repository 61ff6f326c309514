//! A zone's writes on their way to the store. One commit is in flight at a time, and it is repeated
//! unchanged until the store gives a verdict.

use std::collections::BTreeMap;

use bytes::Bytes;
use zoneweave::{Epoch, ZoneId};
use zoneweave_proto::record::Kind;
use zoneweave_store::Commit;

use crate::MS;
use crate::records::{self, Key};

/// The least time between two sendings of a commit.
const RETRY_US: u64 = 100 * MS;

/// How long a confirmed commit vouches for the store. It is just over the longest tick.
const VOUCH_US: u64 = 110 * MS;

/// A commit that keeps timing out for this long has stalled, however slow the one before was.
const MAX_TIMEOUT_US: u64 = 30_000 * MS;

struct Flight {
    writes: BTreeMap<Key, Option<Bytes>>,
    /// When to send it, or `None` while it is out.
    send_us: Option<u64>,
    sealed_us: u64,
    sent_us: u64,
    failed: bool,
}

pub struct Journal {
    zone: ZoneId,
    epoch: Epoch,
    confirmed: u64,
    stored_us: u64,
    /// How long the last confirmed commit took, with its repeats.
    took_us: u64,
    flight: Option<Flight>,
    staged: BTreeMap<Key, Option<Bytes>>,
    /// Something waits on the next commit, so it should start at once.
    pub urgent: bool,
    /// When plain movement was last included.
    pub thorough_us: u64,
}

impl Journal {
    pub fn new(zone: ZoneId, epoch: Epoch, confirmed: u64) -> Journal {
        let staged = BTreeMap::new();
        Journal {
            zone,
            epoch,
            confirmed,
            stored_us: 0,
            took_us: 0,
            flight: None,
            staged,
            urgent: false,
            thorough_us: 0,
        }
    }

    pub fn put(&mut self, key: Key, record: Kind) {
        self.staged.insert(key, Some(records::encode(record)));
    }

    pub fn delete(&mut self, key: Key) {
        self.staged.insert(key, None);
    }

    /// The number of the last commit that the store has confirmed.
    pub fn confirmed(&self) -> u64 {
        self.confirmed
    }

    /// Hurries the commit that will hold what is being changed now, and returns its number.
    pub fn hurry(&mut self) -> u64 {
        self.urgent = true;
        self.sealed().saturating_add(1)
    }

    /// The number of the last commit that the store may have.
    pub fn sealed(&self) -> u64 {
        self.confirmed.saturating_add(self.flight.is_some().into())
    }

    pub fn is_idle(&self) -> bool {
        self.flight.is_none()
    }

    pub fn is_settled(&self) -> bool {
        self.is_idle() && !self.has_staged() && !self.urgent
    }

    pub fn has_staged(&self) -> bool {
        !self.staged.is_empty()
    }

    /// Whether the store's copy of a record may be out of date.
    pub fn is_unconfirmed(&self, key: Key) -> bool {
        let in_flight = self.flight.as_ref().is_some_and(|flight| flight.writes.contains_key(&key));
        in_flight || self.staged.contains_key(&key)
    }

    /// When the store last confirmed a commit.
    pub fn stored_us(&self) -> u64 {
        self.stored_us
    }

    /// Whether the store has just taken a commit. If it has not, one is hurried to find out.
    pub fn probe_store(&mut self, now_us: u64) -> bool {
        let failing = self.flight.as_ref().is_some_and(|flight| flight.failed);
        let up = now_us - self.stored_us < VOUCH_US && !failing;
        self.urgent |= !up && self.is_idle();
        up
    }

    /// Whether the commit in flight has failed and is not worth standing still for: the store
    /// refused it at once, or it has taken over twice as long as the one before.
    pub fn is_stalled(&self, now_us: u64) -> bool {
        let patience_us = (2 * self.took_us).min(MAX_TIMEOUT_US);
        self.flight.as_ref().is_some_and(|flight| {
            let overdue = now_us - flight.sealed_us >= patience_us;
            flight.failed && flight.send_us.is_some_and(|send_us| send_us > now_us || overdue)
        })
    }

    /// Makes all that is staged the next commit. The journal must be idle.
    pub fn seal(&mut self, now_us: u64) {
        assert!(self.is_idle(), "one commit is in flight at a time");
        let writes = std::mem::take(&mut self.staged);
        let (send_us, sealed_us, sent_us) = (Some(now_us), now_us, now_us);
        self.flight = Some(Flight { writes, send_us, sealed_us, sent_us, failed: false });
        self.urgent = false;
    }

    /// The commit, if it is to be sent now.
    pub fn poll_commit(&mut self, now_us: u64) -> Option<Commit> {
        let flight = self.flight.as_mut()?;
        flight.send_us.take_if(|due| *due <= now_us)?;
        flight.sent_us = now_us;
        let writes =
            flight.writes.iter().map(|(key, value)| (key.tier(), key.text(), value.clone()));
        let number = self.confirmed.saturating_add(1);
        Some(Commit { zone: self.zone, epoch: self.epoch, number, writes: writes.collect() })
    }

    pub fn stored(&mut self, now_us: u64) {
        if let Some(flight) = self.flight.take() {
            (self.stored_us, self.took_us) = (now_us, now_us - flight.sealed_us);
            self.confirmed = self.confirmed.saturating_add(1);
        }
    }

    pub fn failed(&mut self, now_us: u64) {
        if let Some(flight) = &mut self.flight {
            (flight.send_us, flight.failed) = (Some(now_us.max(flight.sent_us + RETRY_US)), true);
        }
    }
}
