//! What both real stores refuse: too many calls, a call that takes too long, and another format.

use std::collections::BTreeMap;
use std::sync::{Mutex, PoisonError};
use std::time::Duration;

use tokio::sync::Semaphore;
use zoneweave::ZoneId;

use crate::cut::MAX_PAGE;
use crate::ledger::{LEDGER_PAGE_BYTES, TRIM_STEP};
use crate::{Answer, MAX_CALLS, Request, STORE_FORMAT, StoreError};

const MAX_LOAD_TIMEOUT: Duration = Duration::from_secs(240);
/// A read that asks for more entries than this gets no more time.
const MAX_TIMED_ENTRIES: usize = 500_000;

/// Bounds the calls in flight, in number and in time.
pub(crate) struct Limiter {
    permits: Semaphore,
    /// The timeout for the next load of each zone whose last load timed out. A load's size is not
    /// known beforehand, so its timeout doubles with each failure.
    slow_loads: Mutex<BTreeMap<ZoneId, Duration>>,
}

impl Limiter {
    pub(crate) fn new() -> Limiter {
        Limiter { permits: Semaphore::new(MAX_CALLS), slow_loads: Mutex::default() }
    }

    /// Runs `answer` on a request. It fails if too many calls are in flight, or if it times out.
    pub(crate) async fn run<F: Future<Output = Answer>>(
        &self,
        request: Request,
        answer: impl FnOnce(Request) -> F,
    ) -> Answer {
        let _permit = self.permits.try_acquire().map_err(|_| too_many())?;
        let slow_loads = || self.slow_loads.lock().unwrap_or_else(PoisonError::into_inner);
        let zone = loaded_zone(&request);
        let longer = zone.and_then(|zone| slow_loads().remove(&zone));
        let timeout = longer.unwrap_or_else(|| timeout_for(&request));
        tokio::time::timeout(timeout, answer(request)).await.unwrap_or_else(|_| {
            if let Some(zone) = zone {
                slow_loads().insert(zone, MAX_LOAD_TIMEOUT.min(2 * timeout));
            }
            Err(StoreError::Unavailable(format!("no answer within {} ms", timeout.as_millis())))
        })
    }
}

fn loaded_zone(request: &Request) -> Option<ZoneId> {
    match request {
        Request::Guarded(_, request) => loaded_zone(request),
        Request::Load(zone) => Some(*zone),
        _ => None,
    }
}

/// The timeout grows with the request's size, or a large request would fail at every retry.
fn timeout_for(request: &Request) -> Duration {
    let (records, bytes) = match request {
        Request::Guarded(_, request) => return timeout_for(request),
        Request::Load(_)
        | Request::ReadSurvey
        | Request::HighestIndexedEpoch
        | Request::FindStored(_)
        | Request::Compact { .. }
        | Request::ScanRecords { .. }
        | Request::ScanInstances { .. }
        | Request::ScanPlayers { .. }
        | Request::ScanBans { .. }
        | Request::ScanLedgerMarks { .. } => return Duration::from_secs(15),
        // Each may delete what a cut has kept, all over the store.
        Request::BeginCut { .. } | Request::EndCut(_) => return Duration::from_secs(120),
        Request::AppendLedger { entries, .. } => {
            (entries.len(), entries.iter().map(|data| data.len()).sum())
        }
        Request::RestoreLedger { entries, .. } => {
            (entries.len(), entries.iter().map(|entry| entry.data.len()).sum())
        }
        Request::TrimLedger { .. } => (TRIM_STEP, 0),
        Request::ReadLedger { .. } => (MAX_PAGE, LEDGER_PAGE_BYTES),
        Request::ScanCold(_) | Request::ScanDirectory => return Duration::from_secs(120),
        Request::Commit(commit) => {
            let values = commit.writes.iter().filter_map(|(_, _, value)| value.as_ref());
            (commit.writes.len() + commit.due.len(), values.map(|value| value.len()).sum())
        }
        Request::WantZones(wants) => (wants.len(), 0),
        Request::ReadCold(_, names) => (names.len(), 0),
        Request::ReadDue { limit, .. } => (MAX_TIMED_ENTRIES.min(*limit as usize), 0),
        _ => (0, 0),
    };
    // Allows for a store as slow as 5,000 records and 1 MB a second.
    Duration::from_micros(1_000_000 + 200 * records as u64 + bytes as u64)
}

pub(crate) fn too_many() -> StoreError {
    StoreError::Unavailable(format!("{MAX_CALLS} calls are already waiting"))
}

/// Checks the format that a store is marked with, which is a decimal number.
pub(crate) fn check_format(mark: &[u8]) -> Result<(), String> {
    match str::from_utf8(mark).ok().and_then(|mark| mark.parse::<u32>().ok()) {
        Some(1..=STORE_FORMAT) => Ok(()),
        Some(newer) if newer > STORE_FORMAT => Err(format!(
            "it is in store format {newer} and this build reads format {STORE_FORMAT}; \
             use a newer build"
        )),
        _ => Err("its format mark is damaged".to_owned()),
    }
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::Response;

    #[tokio::test(start_paused = true)]
    async fn a_load_that_ran_out_of_time_gets_longer() {
        let limiter = Limiter::new();
        let slow = async |_| {
            tokio::time::sleep(Duration::from_secs(40)).await;
            Ok(Response::Done)
        };
        for in_time in [false, false, true] {
            assert_eq!(limiter.run(Request::Load(ZoneId(1)), slow).await.is_ok(), in_time);
        }
    }
}
