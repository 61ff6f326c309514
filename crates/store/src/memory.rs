//! A store in memory with no clock of its own, for tests that run in virtual time.

use std::collections::BTreeMap;

use bytes::Bytes;
use zoneweave::ZoneId;

use crate::table::{Entries, Table};
use crate::{Answer, Guard, Request, StoreError, rules};

/// A store that answers at once and never fails. A clone is an independent copy.
#[derive(Clone, Debug, Default)]
pub struct MemoryStore {
    rows: BTreeMap<Vec<u8>, Bytes>,
}

impl MemoryStore {
    /// Carries out a request at `now_us` on the store's wall clock, which may step back.
    pub fn apply(&mut self, now_us: u64, request: Request) -> Answer {
        rules::apply(&mut self.rows, now_us, request)
    }

    /// Checks a guard as [`Request::Guarded`] does, but carries out no request. Returns the write's
    /// serial if the guard passes.
    pub fn pass(&mut self, guard: &Guard) -> Result<Option<u64>, StoreError> {
        rules::pass(&mut self.rows, guard)
    }

    /// How many rows it has.
    pub fn rows(&self) -> usize {
        self.rows.len()
    }

    /// The open instances, in order.
    pub fn instances(&self) -> Vec<ZoneId> {
        rules::instances(&self.rows).into_iter().flatten().map(|(zone, _)| zone).collect()
    }
}

impl Table for BTreeMap<Vec<u8>, Bytes> {
    fn read(&self, key: &[u8]) -> Result<Option<Bytes>, StoreError> {
        Ok(self.get(key).cloned())
    }

    fn write(&mut self, key: Vec<u8>, value: Option<Bytes>) -> Result<(), StoreError> {
        match value {
            Some(value) => self.insert(key, value),
            None => self.remove(&key),
        };
        Ok(())
    }

    fn range(&self, prefix: &[u8], from: &[u8], limit: usize) -> Result<Entries, StoreError> {
        Ok(BTreeMap::range(self, [prefix, from].concat()..)
            .map_while(|(key, value)| Some((key.strip_prefix(prefix)?.to_vec(), value.clone())))
            .take(limit)
            .collect())
    }
}
