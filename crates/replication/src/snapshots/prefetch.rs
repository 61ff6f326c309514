//! CPU prefetching for the writer. Nothing here changes a result.
//!
//! A large zone's viewers do not fit the processor's caches, and waiting for each in turn would take
//! longer than the work. Viewers are written in the same order on every tick, so the next few are
//! prefetched while one is written.

use prefetch_index::prefetch_index;
use zoneweave::Tick;
use zoneweave_engine::Slot;

use super::ViewerId;
use super::viewer::Viewer;
use super::views::Views;

const LINE_BYTES: usize = 64;

#[inline]
pub fn prefetch_slice<T>(items: &[T]) {
    prefetch_bytes(items.as_ptr().addr(), size_of_val(items));
}

#[inline]
pub fn prefetch_value<T>(value: &T) {
    prefetch_slice(std::slice::from_ref(value));
}

#[inline]
fn prefetch_bytes(start: usize, len: usize) {
    // The library takes any index, in bounds or not, so an empty slice of bytes reaches any address.
    let origin: &[u8] = &[];
    let mut line = start - start % LINE_BYTES;
    while line < start + len {
        prefetch_index(origin, line.wrapping_sub(origin.as_ptr().addr()));
        line += LINE_BYTES;
    }
}

/// What the caller should prefetch of the state that has the game's types.
pub struct Upcoming {
    /// Whose own states. The id may no longer be in use.
    pub viewer: ViewerId,
    /// Whose entity.
    pub slot: Option<Slot>,
}

#[derive(Default)]
pub struct Prefetcher {
    /// The viewer that was written after each viewer, the last time.
    successors: Vec<u32>,
    last: ViewerId,
}

impl Prefetcher {
    /// Call it before a viewer is written. The next three viewers are each at one stage of a pipeline,
    /// and each stage reads only what the stage before it prefetched.
    pub fn advance(&mut self, id: ViewerId, views: &Views, now: Tick) -> Upcoming {
        if self.successors.len() <= id {
            self.successors.resize(id + 1, 0);
        }
        self.successors[std::mem::replace(&mut self.last, id)] = id as u32;
        let next = self.successors[id] as ViewerId;
        let second = self.successors[next] as ViewerId;
        let third = self.successors[second] as ViewerId;
        let mut upcoming = Upcoming { viewer: third, slot: None };
        if let Some(viewer) = views.try_get(third) {
            prefetch_value(viewer);
        }
        if let Some(Viewer { baselines, scheduler, slot, .. }) = views.try_get(second) {
            upcoming.slot = Some(*slot);
            baselines.prefetch();
            scheduler.prefetch(&baselines.table);
        }
        if let Some(Viewer { baselines, scheduler, .. }) = views.try_get(next)
            && scheduler.is_staggered()
        {
            baselines.prefetch_entries();
            scheduler.prefetch_due(&baselines.table, now);
        }
        upcoming
    }
}
