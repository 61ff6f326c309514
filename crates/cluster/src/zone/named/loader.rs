//! Reads the records of the named entities that are wanted, many in one request.
//!
//! A read starts only while its entity has no unconfirmed write, and is void if the entity turns up
//! meanwhile. So what it finds is never stale.

use std::collections::{BTreeMap, VecDeque};

use bytes::Bytes;
use zoneweave::EntityId;
use zoneweave_store::{Answer, Request, Response, StoreError};

use super::suspects::PendingSuspects;
use crate::MS;
use crate::records::Key;
use crate::zone::context::Context;
use crate::zone::output::StoreCall;
use crate::zone::persistence::Journal;

const MAX_BATCH: usize = 256;
const MAX_READS: usize = 4;
const RETRY_US: u64 = 100 * MS;

/// What the store has for a named entity.
pub enum Stored {
    /// It is empty if the store cannot put the record together.
    Record(Bytes),
    Quarantined(Bytes),
    Nothing,
}

impl Stored {
    pub fn size(&self) -> usize {
        match self {
            Stored::Record(record) | Stored::Quarantined(record) => record.len(),
            Stored::Nothing => 0,
        }
    }
}

enum Load {
    Queued,
    /// In the read with this number.
    Reading(u64),
    Done(Stored),
}

pub struct NamedLoader {
    loads: BTreeMap<EntityId, Load>,
    /// In the order in which they were first wanted. It may hold entities that are no longer queued.
    queue: VecDeque<EntityId>,
    /// The halves of batches that held a damaged record. Each is read by itself, until that record is alone.
    halves: Vec<VecDeque<EntityId>>,
    reads: BTreeMap<u64, Vec<EntityId>>,
    suspects: PendingSuspects,
    last_read: u64,
    /// It is halved when a read fails, because a batch of large records might otherwise time out for ever.
    batch: usize,
    retry_us: u64,
}

impl Default for NamedLoader {
    fn default() -> NamedLoader {
        let (loads, queue, halves, reads, suspects) = Default::default();
        NamedLoader {
            loads,
            queue,
            halves,
            reads,
            suspects,
            last_read: 0,
            batch: MAX_BATCH,
            retry_us: 0,
        }
    }
}

impl NamedLoader {
    pub fn len(&self) -> usize {
        self.loads.len()
    }

    pub fn want(&mut self, id: EntityId) {
        self.loads.entry(id).or_insert_with(|| {
            self.queue.push_back(id);
            Load::Queued
        });
    }

    /// Has a suspect read, and reads no other entity until its quarantine is stored.
    pub fn want_suspect(&mut self, id: EntityId) {
        self.suspects.add(id);
        self.want(id);
    }

    /// Gives up the loads of the entities that have turned up.
    pub fn void(&mut self, is_here: impl Fn(EntityId) -> bool) {
        for (id, _) in self.loads.extract_if(.., |id, _| is_here(*id)) {
            self.suspects.mark_read(id);
        }
    }

    pub fn start_reads(&mut self, cx: &mut Context, journal: &mut Journal) {
        self.suspects.settle(journal);
        let mut waiting = Vec::new();
        while self.reads.len() < MAX_READS && cx.now_us() >= self.retry_us {
            let (number, mut ids) = (self.last_read + 1, Vec::new());
            let mut half = self.halves.pop();
            let limit = half.as_ref().map_or(self.batch, VecDeque::len);
            let source = half.as_mut().unwrap_or(&mut self.queue);
            while ids.len() < limit
                && let Some(id) = source.pop_front()
            {
                let Some(load @ Load::Queued) = self.loads.get_mut(&id) else { continue };
                if self.suspects.holds_back(id) {
                    waiting.push(id);
                } else if keys(id).into_iter().any(|key| journal.is_unconfirmed(key)) {
                    journal.request_commit();
                    waiting.push(id);
                } else {
                    *load = Load::Reading(number);
                    ids.push(id);
                }
            }
            if ids.is_empty() {
                break;
            }
            let keys = ids.iter().flat_map(|id| keys(*id)).map(Key::text).collect();
            cx.ask_store(StoreCall::LoadNamed(number), Request::ReadCold(cx.zone, keys));
            self.reads.insert(number, ids);
            self.last_read = number;
        }
        self.queue.extend(waiting);
    }

    pub fn handle_answer(&mut self, number: u64, answer: Answer, now_us: u64) {
        let ids = self.reads.remove(&number).unwrap_or_default();
        let (records, is_damaged) = match answer {
            Ok(Response::Records(records)) if records.len() == 2 * ids.len() => (records, false),
            Err(StoreError::Unreadable(_)) if ids.len() == 1 => {
                (vec![Some(Bytes::new()), None], false)
            }
            Err(StoreError::Unreadable(_)) => (Vec::new(), true),
            _ => (Vec::new(), false),
        };
        let (mut pairs, mut again) = (records.as_chunks().0.iter(), VecDeque::new());
        for id in ids {
            let found = pairs.next();
            let Some(load) = self.loads.get_mut(&id) else { continue };
            if !matches!(load, Load::Reading(read) if *read == number) {
                continue;
            }
            *load = match found {
                Some([Some(record), _]) => Load::Done(Stored::Record(record.clone())),
                Some([None, Some(record)]) => Load::Done(Stored::Quarantined(record.clone())),
                Some([None, None]) => Load::Done(Stored::Nothing),
                None => {
                    again.push_back(id);
                    Load::Queued
                }
            };
        }
        if is_damaged {
            self.halves.extend([again.split_off(again.len() / 2), again]);
        } else if records.is_empty() {
            self.queue.extend(again);
            (self.batch, self.retry_us) = (self.batch.div_ceil(2), now_us + RETRY_US);
        } else {
            self.batch = MAX_BATCH.min(2 * self.batch);
        }
    }

    /// Ends the loads that are done, and returns what they found.
    pub fn take_found(&mut self) -> Vec<(EntityId, Stored)> {
        let done = self.loads.extract_if(.., |_, load| matches!(load, Load::Done(_)));
        let done = done.inspect(|(id, _)| self.suspects.mark_read(*id));
        let found = done.map(|(id, load)| match load {
            Load::Done(stored) => (id, stored),
            _ => unreachable!("only loads that are done were taken"),
        });
        found.collect()
    }
}

fn keys(id: EntityId) -> [Key; 2] {
    [Key::Named(id), Key::Quarantined(id)]
}

#[cfg(test)]
mod tests {
    use zoneweave::internal::ZoneIdExt;
    use zoneweave::{Name, ZoneId};

    use super::*;
    use crate::zone::tests::Bench;

    #[test]
    fn a_damaged_record_is_found_in_its_batch_and_holds_up_no_other() {
        let (mut bench, mut loader) = (Bench::new(ZoneId::of_partition(0)), NamedLoader::default());
        let ids = Vec::from_iter((0..100).map(|n| Name::new("guild", n.to_string()).id()));
        ids.iter().for_each(|id| loader.want(*id));
        let (damaged, mut reads) = (Key::Named(ids[37]).text(), 0);
        for _ in 0..10 {
            loader.start_reads(&mut bench.cx, bench.persistence.journal_mut());
            for request in bench.requests() {
                let Request::ReadCold(_, keys) = request else { panic!("{request:?}") };
                let answer = match keys.contains(&damaged) {
                    true => Err(StoreError::Unreadable("a diff is missing".into())),
                    false => Ok(Response::Records(vec![None; keys.len()])),
                };
                reads += 1;
                loader.handle_answer(reads, answer, bench.cx.now_us());
            }
        }
        let (absent, rest): (Vec<_>, Vec<_>) = loader
            .take_found()
            .into_iter()
            .partition(|(_, stored)| matches!(stored, Stored::Nothing));
        assert_eq!((absent.len(), rest.len(), rest[0].0), (99, 1, ids[37]));
        assert!(reads <= 15, "{reads} reads");
    }
}
