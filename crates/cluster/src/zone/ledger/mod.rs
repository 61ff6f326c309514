//! The entries that a zone's hooks have recorded, on their way to the store's ledger.
//!
//! 1. A tick's entries are numbered, and staged as records. So they are in the commit that holds the
//!    tick's other changes.
//! 2. Once that is stored, they are appended to the ledger, in order and one request at a time. The
//!    store skips those that it has, so a retry, or a new owner's repeat, does no harm.
//! 3. Their records are then deleted.

#[cfg(test)]
mod tests;

use std::collections::BTreeMap;

use bytes::Bytes;
use prost::Message;
use zoneweave::EntityId;
use zoneweave::internal::{Epoch, WorldInfoExt};
use zoneweave_engine::LedgerEntry;
use zoneweave_proto::record::Kind;
use zoneweave_proto::{LedgerBatch, StoredLedgerEntry};
use zoneweave_store::{Answer, Request, Response};

use super::context::Context;
use super::output::StoreCall;
use super::persistence::{CommitNumber, Journal};
use crate::records::{Key, id_to_proto};
use crate::{Count, MS};

/// With this much unsent, hooks that record are undone.
const MAX_UNSENT_BYTES: usize = 16 << 20;
/// What an entry counts for beside its bytes. It also keeps a request to about 1,000 entries.
const ENTRY_OVERHEAD_BYTES: usize = 256;
/// About the most in one record, and in one request.
const BATCH_BYTES: usize = 256 << 10;
const RETRY_US: u64 = 200 * MS;

/// The epoch in which a batch was recorded, and the number of its first entry.
type BatchId = (Epoch, u64);

struct Batch {
    entries: Vec<Bytes>,
    bytes: usize,
    /// The last commit that lacks the batch, or `None` if it was loaded.
    after: Option<CommitNumber>,
    since_us: u64,
}

#[derive(Default)]
pub struct LedgerOutbox {
    /// The number of the zone's latest entry.
    sequence: u64,
    batches: BTreeMap<BatchId, Batch>,
    bytes: usize,
    /// How many of the first batches the request in flight has.
    in_flight: usize,
    retry_us: u64,
}

impl LedgerOutbox {
    /// Takes a stored record, or gives it back if it is another part's.
    pub fn restore(&mut self, record: Kind, cx: &Context) -> Option<Kind> {
        match record {
            Kind::LedgerSequence(sequence) => self.sequence = self.sequence.max(sequence),
            Kind::Ledger(batch) => self.insert(batch, None, cx),
            other => return Some(other),
        }
        None
    }

    /// How much the hooks of the next tick may record.
    pub fn room_bytes(&self) -> usize {
        MAX_UNSENT_BYTES.saturating_sub(self.bytes)
    }

    /// Stages entries for the next commit. `moves` gives an entity's count of handoffs.
    pub fn record(
        &mut self,
        entries: Vec<LedgerEntry>,
        moves: &dyn Fn(EntityId) -> u64,
        origin_unix_ms: u64,
        journal: &mut Journal,
        cx: &Context,
    ) {
        let encode = |LedgerEntry { entity, tick, saved }| {
            let stored = StoredLedgerEntry {
                entity: entity.and_then(id_to_proto),
                moves: entity.map_or(0, moves),
                epoch: cx.epoch.0,
                tick: tick.0,
                unix_ms: origin_unix_ms + cx.info.due_us(tick) / MS,
                save_version: cx.build.save_version,
                saved: saved.into(),
            };
            Bytes::from(stored.encode_to_vec())
        };
        let mut encoded = entries.into_iter().map(encode).peekable();
        while encoded.peek().is_some() {
            let (mut entries, mut bytes) = (Vec::new(), 0);
            while let Some(entry) = encoded.next_if(|_| bytes < BATCH_BYTES) {
                bytes += cost(&entry);
                entries.push(entry);
            }
            let first = self.sequence.saturating_add(1);
            let batch = LedgerBatch { epoch: cx.epoch.0, first, entries };
            journal.put(Key::Ledger(cx.epoch, first), Kind::Ledger(batch.clone()));
            self.insert(batch, Some(journal.sealed()), cx);
            journal.put(Key::LedgerSequence, Kind::LedgerSequence(self.sequence));
        }
    }

    fn insert(&mut self, batch: LedgerBatch, after: Option<CommitNumber>, cx: &Context) {
        let LedgerBatch { epoch, first, entries } = batch;
        let (bytes, since_us) = (entries.iter().map(cost).sum(), cx.now_us());
        let last = first.saturating_add(entries.len() as u64).saturating_sub(1);
        (self.sequence, self.bytes) = (self.sequence.max(last), self.bytes + bytes);
        self.batches.insert((Epoch(epoch), first), Batch { entries, bytes, after, since_us });
    }

    /// Appends the oldest entries that are stored, unless a request is in flight or has just failed.
    pub fn flush(&mut self, confirmed: CommitNumber, cx: &mut Context) {
        let Some(&(epoch, first)) = self.batches.keys().next() else { return };
        if self.in_flight > 0 || cx.now_us() < self.retry_us {
            return;
        }
        let (mut entries, mut bytes) = (Vec::new(), 0);
        for (id, batch) in &self.batches {
            let follows = *id == (epoch, first.saturating_add(entries.len() as u64));
            if !follows || batch.after >= Some(confirmed) || bytes >= BATCH_BYTES {
                break;
            }
            entries.extend_from_slice(&batch.entries);
            (bytes, self.in_flight) = (bytes + batch.bytes, self.in_flight + 1);
        }
        if self.in_flight > 0 {
            let (source, now_us, retention) = (cx.home, cx.now_us(), cx.tuning.ledger);
            let append = Request::AppendLedger { source, epoch, first, entries, now_us, retention };
            cx.ask_store(StoreCall::AppendLedger, append);
        }
    }

    pub fn handle_answer(&mut self, answer: &Answer, journal: &mut Journal, cx: &mut Context) {
        let sent = std::mem::take(&mut self.in_flight);
        if !matches!(answer, Ok(Response::Appended(_))) {
            self.retry_us = cx.now_us() + RETRY_US;
            return;
        }
        for ((epoch, first), batch) in std::iter::from_fn(|| self.batches.pop_first()).take(sent) {
            self.bytes -= batch.bytes;
            cx.counts.add(Count::LedgerEntry, batch.entries.len() as u64);
            journal.delete(Key::Ledger(epoch, first));
        }
    }

    /// How long the oldest unsent entry has waited on this node.
    pub fn age_us(&self, now_us: u64) -> u64 {
        self.batches.values().next().map_or(0, |batch| now_us - batch.since_us)
    }

    /// How many batches are unsent.
    pub fn len(&self) -> usize {
        self.batches.len()
    }

    pub fn is_idle(&self) -> bool {
        self.batches.is_empty()
    }

    pub fn check_invariants(&self) {
        let bytes: usize = self.batches.values().map(|batch| batch.bytes).sum();
        assert_eq!(bytes, self.bytes, "the unsent entries are counted");
        assert!(self.in_flight <= self.batches.len(), "a batch is kept until it is appended");
    }
}

fn cost(entry: &Bytes) -> usize {
    entry.len() + ENTRY_OVERHEAD_BYTES
}
