//! Shows for which entity game code is running, so that a panic or a hang can be blamed on it.

use std::sync::Arc;
use std::sync::atomic::AtomicU64;
use std::sync::atomic::Ordering::Relaxed;

use zoneweave::internal::{EntityIdExt, Epoch};
use zoneweave::{EntityId, ZoneId};

/// One call of game code that has not returned.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct ActiveCall {
    /// Tells it from every other call in its zone.
    pub number: u64,
    /// For whom it runs.
    pub entity: EntityId,
    /// Who would spawn that entity again if it were lost in a restart, or else the entity itself.
    pub maker: EntityId,
}

/// Written by one zone, and read from any thread. Clones share one state.
///
/// A reading from another thread can be torn, so trust a reading only if it is the same a moment later.
#[derive(Clone, Debug, Default)]
pub struct HookMonitor(Arc<Cells>);

#[derive(Debug, Default)]
struct Cells {
    /// Odd during a call.
    number: AtomicU64,
    /// The entity, then its maker.
    ids: [[AtomicU64; 2]; 2],
}

#[inline]
fn store_id(cells: &[AtomicU64; 2], id: EntityId) {
    let (zone, epoch, counter) = id.parts();
    cells[0].store(u64::from(zone.0) << 32 | u64::from(epoch.0), Relaxed);
    cells[1].store(counter, Relaxed);
}

impl HookMonitor {
    /// Runs game code for an entity. Calls do not nest.
    #[inline]
    pub fn watch<T>(&self, entity: EntityId, code: impl FnOnce() -> T) -> T {
        let number = self.enter(entity, entity);
        let result = code();
        self.leave(number);
        result
    }

    /// As [`watch`](HookMonitor::watch), for an entity that may have been spawned.
    #[inline]
    pub(crate) fn watch_made<T>(
        &self,
        entity: EntityId,
        maker: EntityId,
        code: impl FnOnce() -> T,
    ) -> T {
        let number = self.enter(entity, maker);
        let result = code();
        self.leave(number);
        result
    }

    /// Shows that a call has begun, and returns its number for [`leave`](HookMonitor::leave).
    #[inline]
    pub(crate) fn enter(&self, entity: EntityId, maker: EntityId) -> u64 {
        store_id(&self.0.ids[0], entity);
        store_id(&self.0.ids[1], maker);
        let number = self.0.number.load(Relaxed) | 1;
        self.0.number.store(number, Relaxed);
        number
    }

    #[inline]
    pub(crate) fn leave(&self, number: u64) {
        self.0.number.store(number + 1, Relaxed);
    }

    /// The call that is running, or that panicked.
    pub fn read(&self) -> Option<ActiveCall> {
        let number = self.0.number.load(Relaxed);
        let [entity, maker] = self.0.ids.each_ref().map(|cells| {
            let [origin, counter] = cells.each_ref().map(|cell| cell.load(Relaxed));
            EntityId::from_parts(ZoneId((origin >> 32) as u32), Epoch(origin as u32), counter)
        });
        (number % 2 == 1).then_some(ActiveCall { number, entity, maker })
    }
}
