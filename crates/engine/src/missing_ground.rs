//! The places from which a hook would look into a zone whose ghosts have yet to come.
//!
//! In a world that unloads, a zone has a neighbour's ghosts only while it needs them. A hook that is due
//! in such a place waits, and so tells the zone to fetch them.

use std::sync::atomic::AtomicBool;
use std::sync::atomic::Ordering::Relaxed;

use zoneweave::{Rect, Vec3};

/// Each area, and whether anything has waited for it in this tick.
#[derive(Debug, Default)]
pub(crate) struct MissingGround(Vec<(Rect, AtomicBool)>);

impl MissingGround {
    pub fn new(areas: Vec<Rect>) -> MissingGround {
        MissingGround(areas.into_iter().map(|area| (area, AtomicBool::new(false))).collect())
    }

    /// Whether a hook at this position must wait. If so, the areas that it waits for are noted.
    #[inline]
    pub fn holds_up(&self, pos: Vec3) -> bool {
        let mut waits = false;
        for (_, is_awaited) in self.0.iter().filter(|(area, _)| area.contains(pos)) {
            is_awaited.store(true, Relaxed);
            waits = true;
        }
        waits
    }

    pub fn awaited(&self) -> Vec<Rect> {
        let awaited = self.0.iter().filter(|(_, is_awaited)| is_awaited.load(Relaxed));
        awaited.map(|(area, _)| *area).collect()
    }
}
