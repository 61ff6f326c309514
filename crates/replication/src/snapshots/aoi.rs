//! Who sees whom, kept up to date in proportion to movement.
//!
//! Each figure has an anchor, which jumps to it whenever it has gone [`SLACK_MM`] from there. Two
//! figures see each other exactly when their anchors are within the radius plus twice the slack.
//! So all within the radius is seen, nothing 5 m beyond it is, and a walker costs one search every
//! few ticks.
//!
//! Viewers and other figures are in separate grids, and only a viewer searches the second. So a figure
//! costs as much as the viewers near it, however many other figures stand there.

use std::cell::Cell;
use std::ops::Range;

use zoneweave::Vec3;
use zoneweave_engine::{Grid, Slot};

use super::ViewerId;

const SLACK_MM: i32 = 1250;

pub struct Aoi {
    reach_mm: i32,
    viewer_grid: Grid,
    other_grid: Grid,
    anchors: Vec<Option<Vec3>>,
    viewers: Vec<Option<ViewerId>>,
    /// How many figures all searches have looked at.
    work: Cell<u64>,
}

#[inline]
fn near(a: Vec3, b: Vec3, reach_mm: i32) -> bool {
    // Only a damaged ghost can be far enough outside the world for this to wrap.
    let square = |a: i32, b: i32| i64::from(a.wrapping_sub(b)).pow(2) as u64;
    square(a.x, b.x) + square(a.y, b.y) <= (reach_mm as u64).pow(2)
}

impl Aoi {
    pub fn new(radius_mm: i32) -> Aoi {
        let reach_mm = radius_mm + 2 * SLACK_MM;
        let [viewer_grid, other_grid] = [(); 2].map(|()| Grid::new(reach_mm as u32 / 2));
        let (anchors, viewers, work) = Default::default();
        Aoi { reach_mm, viewer_grid, other_grid, anchors, viewers, work }
    }

    pub fn work(&self) -> u64 {
        self.work.get()
    }

    fn grid_of(&mut self, slot: Slot) -> &mut Grid {
        if self.viewers[slot].is_some() { &mut self.viewer_grid } else { &mut self.other_grid }
    }

    /// Visits the viewers in a ring, and with `all` the other figures too.
    #[inline]
    fn search(&self, center: Vec3, ring: Range<i32>, all: bool, mut visit: impl FnMut(Slot, Vec3)) {
        for grid in &[&self.viewer_grid, &self.other_grid][..1 + usize::from(all)] {
            if !grid.is_empty() {
                let visited = grid.visit_ring(center, ring.clone(), &mut visit);
                self.work.set(self.work.get() + visited as u64);
            }
        }
    }

    pub fn viewer_at(&self, slot: Slot) -> Option<ViewerId> {
        self.viewers.get(slot).copied().flatten()
    }

    /// Notes where a figure is, and tells `change` of each viewer that gains or loses a slot.
    #[inline]
    pub fn shift(&mut self, slot: Slot, pos: Vec3, change: impl FnMut(ViewerId, Slot, bool)) {
        if self.anchors.len() <= slot {
            self.anchors.resize(slot + 1, None);
            self.viewers.resize(slot + 1, None);
        }
        if self.anchors[slot].is_none_or(|old| !near(old, pos, SLACK_MM)) {
            self.reanchor(slot, pos, change);
        }
    }

    #[inline(never)]
    fn reanchor(&mut self, slot: Slot, pos: Vec3, mut change: impl FnMut(ViewerId, Slot, bool)) {
        let old = self.anchors[slot].replace(pos);
        self.grid_of(slot).place(slot, pos);
        if self.viewer_grid.is_empty() {
            return;
        }
        let (reach, mine) = (self.reach_mm, self.viewers[slot]);
        let saw = |at| old.is_some_and(|old| near(old, at, reach));
        let mut flip = |other: Slot, sees: bool| {
            if other != slot {
                mine.into_iter().for_each(|viewer| change(viewer, other, sees));
                self.viewers[other].into_iter().for_each(|viewer| change(viewer, slot, sees));
            }
        };
        const STEP_MM: i32 = 4 * SLACK_MM;
        let jumped_from = old.filter(|old| !near(*old, pos, STEP_MM));
        // After a short step, only what is about at the edge of the view can have changed sides.
        let step_mm = old.filter(|_| jumped_from.is_none()).map(|old| (pos - old).flat().length());
        let ring = step_mm.map_or(0..reach, |step_mm| reach - step_mm - 1..reach + step_mm + 1);
        self.search(pos, ring, mine.is_some(), |other, at| {
            let sees = near(pos, at, reach);
            if sees != saw(at) && (sees || jumped_from.is_none()) {
                flip(other, sees);
            }
        });
        if let Some(old) = jumped_from {
            self.search(old, 0..reach, mine.is_some(), |other, at| {
                if saw(at) && !near(pos, at, reach) {
                    flip(other, false);
                }
            });
        }
    }

    /// Forgets a figure, and tells `lose` of each viewer that saw it.
    pub fn remove(&mut self, slot: Slot, lose: impl FnMut(ViewerId)) {
        self.observers(slot, lose);
        self.grid_of(slot).remove(slot);
        self.anchors[slot] = None;
    }

    /// Makes a figure a viewer, and tells `see` of each slot in its view, its own first.
    pub fn watch(&mut self, slot: Slot, viewer: ViewerId, mut see: impl FnMut(Slot)) {
        self.set_viewer(slot, Some(viewer));
        see(slot);
        self.around(slot, true, |other| {
            if other != slot {
                see(other);
            }
        });
    }

    pub fn unwatch(&mut self, slot: Slot) {
        self.set_viewer(slot, None);
    }

    fn set_viewer(&mut self, slot: Slot, viewer: Option<ViewerId>) {
        self.grid_of(slot).remove(slot);
        self.viewers[slot] = viewer;
        if let Some(anchor) = self.anchors[slot] {
            self.grid_of(slot).place(slot, anchor);
        }
    }

    /// Visits the viewers that see a figure.
    pub fn observers(&self, slot: Slot, mut visit: impl FnMut(ViewerId)) {
        self.around(slot, false, |other| self.viewers[other].into_iter().for_each(&mut visit));
    }

    fn around(&self, slot: Slot, all: bool, mut visit: impl FnMut(Slot)) {
        let Some(anchor) = self.anchors.get(slot).copied().flatten() else { return };
        self.search(anchor, 0..self.reach_mm, all, |other, at| {
            if near(anchor, at, self.reach_mm) {
                visit(other);
            }
        });
    }
}
