//! Asks for memory before it is needed.
//!
//! A large zone's views do not fit the processor's caches, and waiting for each in turn would take
//! longer than the work. Views are written in the same order on every tick, so while one is, the
//! next few are fetched. Nothing here changes a result.

use prefetch_index::prefetch_index;
use slab::Slab;
use zoneweave::Game;
use zoneweave_engine::World;

use super::{Viewer, ViewerId};

const LINE_BYTES: usize = 64;

/// Starts fetching all of a slice.
#[inline]
pub fn prefetch_slice<T>(items: &[T]) {
    // The library takes any index, in bounds or not, so an empty slice of bytes reaches any address.
    let (origin, start): (&[u8], _) = (&[], items.as_ptr().addr());
    let mut line = start - start % LINE_BYTES;
    while line < start + size_of_val(items) {
        prefetch_index(origin, line.wrapping_sub(origin.as_ptr().addr()));
        line += LINE_BYTES;
    }
}

#[derive(Default)]
pub struct Prefetcher {
    /// Who was written after each viewer, the last time.
    successors: Vec<u32>,
    last: ViewerId,
}

impl Prefetcher {
    /// Comes before a viewer is written. Each step reads what the one before fetched.
    #[inline]
    pub(super) fn advance<G: Game>(
        &mut self,
        id: ViewerId,
        viewers: &Slab<Viewer<G>>,
        world: &World<G>,
    ) {
        if self.successors.len() <= id {
            self.successors.resize(id + 1, 0);
        }
        self.successors[std::mem::replace(&mut self.last, id)] = id as u32;
        let mut ahead = id;
        let mut follow = || {
            ahead = self.successors[ahead] as ViewerId;
            viewers.get(ahead)
        };
        let (next, second, third) = (follow(), follow(), follow());
        third.into_iter().for_each(|viewer| prefetch_slice(std::slice::from_ref(viewer)));
        if let Some(Viewer { baselines, scheduler, slot, .. }) = second {
            world
                .entity_at(*slot)
                .into_iter()
                .for_each(|me| prefetch_slice(std::slice::from_ref(me)));
            baselines.prefetch();
            scheduler.prefetch(&baselines.table);
        }
        if let Some(Viewer { baselines, scheduler, .. }) =
            next.filter(|next| next.scheduler.is_staggered())
        {
            baselines.prefetch_entries();
            scheduler.prefetch_due(&baselines.table, world.tick());
        }
    }
}
