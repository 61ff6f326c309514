//! The places from which a hook would look into a zone whose ghosts have yet to come.
//!
//! In a world that unloads, a zone has a neighbour's ghosts only while it needs them. A hook that is due
//! in such a place waits, and so tells the zone to fetch them.

use std::collections::BTreeSet;
use std::sync::atomic::AtomicBool;
use std::sync::atomic::Ordering::Relaxed;

use zoneweave::{EntityId, Rect, Vec3};

/// It lasts for one tick.
#[derive(Debug, Default)]
pub(crate) struct MissingGround {
    /// Each area, and whether anything has waited for it.
    areas: Vec<(Rect, AtomicBool)>,
    /// The entities that have not drifted, because a hook of theirs would then have had to wait.
    halted: BTreeSet<EntityId>,
}

impl MissingGround {
    pub fn new(areas: Vec<Rect>) -> MissingGround {
        let areas = areas.into_iter().map(|area| (area, AtomicBool::new(false))).collect();
        MissingGround { areas, halted: BTreeSet::new() }
    }

    #[inline]
    pub fn is_empty(&self) -> bool {
        self.areas.is_empty()
    }

    pub fn halt(&mut self, id: EntityId) {
        self.halted.insert(id);
    }

    pub fn has_halted(&self, id: EntityId) -> bool {
        self.halted.contains(&id)
    }

    /// Whether a hook at this position must wait. If so, the areas that it waits for are noted.
    #[inline]
    pub fn holds_up(&self, pos: Vec3) -> bool {
        let mut waits = false;
        for (_, is_awaited) in self.areas.iter().filter(|(area, _)| area.contains(pos)) {
            is_awaited.store(true, Relaxed);
            waits = true;
        }
        waits
    }

    pub fn awaited(&self) -> Vec<Rect> {
        let awaited = self.areas.iter().filter(|(_, is_awaited)| is_awaited.load(Relaxed));
        awaited.map(|(area, _)| *area).collect()
    }
}
