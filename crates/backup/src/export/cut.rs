//! Holds a cut: one consistent state of a running world, which the store keeps readable for as long as
//! the cut's lease is renewed.

use std::sync::{Mutex, PoisonError};
use std::time::{Duration, Instant};

use anyhow::{Result, bail, ensure};
use zoneweave_store::{Cut, Request, Response, Store};

use crate::ask::call;

/// How long a cut outlives an export that was killed. No other export can begin meanwhile.
const LEASE_MS: u32 = 30_000;
const RENEW_EVERY: Duration = Duration::from_secs(5);

pub const LAPSED: &str = "the export lost its cut, because it stalled, or the store lost writes; \
                          run it again";

/// A cut that has begun. Until it ends, the store keeps the old value of whatever is written.
pub struct OpenCut {
    cut: Cut,
    pub(crate) renew_every: Duration,
    renewed: Mutex<Instant>,
}

impl OpenCut {
    /// Begins a cut. `exporter` is a random number.
    pub async fn begin(store: &dyn Store, exporter: u64) -> Result<OpenCut> {
        let renewed = Mutex::new(Instant::now());
        let begin = Request::BeginCut { exporter, lease_ms: LEASE_MS };
        // A request that had to be repeated may find that its cut has lapsed.
        let Response::CutBegun(cut) = call(store, begin).await? else { bail!(LAPSED) };
        Ok(OpenCut { cut: cut?, renew_every: RENEW_EVERY, renewed })
    }

    /// Ends the cut, if it has not ended. A failure does not matter, as its lease then lapses.
    pub async fn end(&self, store: &dyn Store) {
        _ = call(store, Request::EndCut(self.cut)).await;
    }

    pub(super) fn cut(&self) -> Cut {
        self.cut
    }

    /// Fails unless the cut has held since it began.
    pub(super) async fn renew(&self, store: &dyn Store) -> Result<()> {
        ensure!(call(store, Request::RenewCut(self.cut)).await? == Response::Done, LAPSED);
        Ok(())
    }

    pub(super) async fn renew_if_due(&self, store: &dyn Store) -> Result<()> {
        {
            let mut renewed = self.renewed.lock().unwrap_or_else(PoisonError::into_inner);
            if renewed.elapsed() < self.renew_every {
                return Ok(());
            }
            *renewed = Instant::now();
        }
        self.renew(store).await
    }
}
