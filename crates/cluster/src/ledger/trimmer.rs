//! Applies the retention to shards that nothing is appended to. An append trims its own shard.

use zoneweave_store::{Answer, LEDGER_SHARDS, Request, Response, Retention};

use crate::SECOND;

/// The pause between two sweeps over all shards.
pub(super) const SWEEP_US: u64 = 60 * SECOND;

pub struct Trimmer {
    retention: Retention,
    shard: u8,
    /// When the sweep begins, once the clock has been seen.
    due_us: Option<u64>,
    is_in_flight: bool,
}

impl Trimmer {
    pub fn new(retention: Retention) -> Trimmer {
        Trimmer { retention, shard: 0, due_us: None, is_in_flight: false }
    }

    /// The next request, if one is due. `now_us` is the world's age.
    pub fn poll(&mut self, now_us: u64) -> Option<Request> {
        if self.is_in_flight || now_us < *self.due_us.get_or_insert(now_us + SWEEP_US) {
            return None;
        }
        self.is_in_flight = true;
        Some(Request::TrimLedger { shard: self.shard, now_us, retention: self.retention })
    }

    /// A shard that fails is left to the next sweep, so that it does not hold up the others.
    pub fn handle_answer(&mut self, answer: &Answer) {
        self.is_in_flight = false;
        if !matches!(answer, Ok(Response::Trimmed { more: true })) {
            self.shard = (self.shard + 1) % LEDGER_SHARDS;
            self.due_us = self.due_us.filter(|_| self.shard > 0);
        }
    }
}
