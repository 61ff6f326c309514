//! Carries wants from zones and gateways to the node actor. Adding one never blocks, and a zone that
//! is wanted many times waits once.

use std::collections::BTreeSet;
use std::sync::{Mutex, MutexGuard, PoisonError};

use tokio::sync::Notify;
use zoneweave::ZoneId;

/// Further wants are dropped. Their senders repeat them.
const MAX_WAITING: usize = 4096;

#[derive(Default)]
pub(crate) struct Wants {
    zones: Mutex<BTreeSet<ZoneId>>,
    added: Notify,
}

impl Wants {
    pub fn add(&self, zone: ZoneId) {
        let mut zones = self.lock();
        if zones.len() < MAX_WAITING && zones.insert(zone) {
            self.added.notify_one();
        }
    }

    /// Waits for wants, and takes them all. Dropping the future loses none.
    pub async fn take(&self) -> BTreeSet<ZoneId> {
        self.added.notified().await;
        std::mem::take(&mut self.lock())
    }

    fn lock(&self) -> MutexGuard<'_, BTreeSet<ZoneId>> {
        self.zones.lock().unwrap_or_else(PoisonError::into_inner)
    }
}
