//! A store in memory with no clock of its own, for tests that run in virtual time.

use std::collections::BTreeMap;

use bytes::Bytes;
use zoneweave::ZoneId;

use crate::table::{Entries, Table};
use crate::{Answer, Guard, Request, StoreError, rules};

/// A store that answers at once and never fails. A clone is an independent copy.
#[derive(Clone, Debug, Default)]
pub struct MemoryStore {
    rows: Rows,
}

#[derive(Clone, Debug, Default)]
struct Rows {
    by_key: BTreeMap<Vec<u8>, Bytes>,
    bytes_written: u64,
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
        self.rows.by_key.len()
    }

    /// The bytes of all keys and values that have been put or deleted. Unlike the size of a commit,
    /// this counts only the diff of a record that was stored as one.
    pub fn bytes_written(&self) -> u64 {
        self.rows.bytes_written
    }

    /// The open instances, in order.
    pub fn instances(&self) -> Vec<ZoneId> {
        rules::instances(&self.rows).into_iter().flatten().map(|(zone, _)| zone).collect()
    }
}

impl Table for Rows {
    fn read(&self, key: &[u8]) -> Result<Option<Bytes>, StoreError> {
        Ok(self.by_key.get(key).cloned())
    }

    fn write(&mut self, key: Vec<u8>, value: Option<Bytes>) -> Result<(), StoreError> {
        self.bytes_written += (key.len() + value.as_ref().map_or(0, Bytes::len)) as u64;
        match value {
            Some(value) => self.by_key.insert(key, value),
            None => self.by_key.remove(&key),
        };
        Ok(())
    }

    fn range(&self, prefix: &[u8], from: &[u8], limit: usize) -> Result<Entries, StoreError> {
        Ok(self
            .by_key
            .range([prefix, from].concat()..)
            .map_while(|(key, value)| Some((key.strip_prefix(prefix)?.to_vec(), value.clone())))
            .take(limit)
            .collect())
    }
}
