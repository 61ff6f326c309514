//! Area of interest (AOI): which entities each viewer is near enough to see. The cost follows
//! movement, not the number of entities.
//!
//! Each entity has an *anchor*, which jumps to the entity whenever that has gone [`SLACK_MM`] from
//! it. Two entities are in each other's AOI exactly when their anchors are within the radius plus
//! twice the slack. So all within the radius is seen, nothing 5 m beyond it is, and a walking
//! entity costs one search every few ticks.
//!
//! Viewers and other entities are in separate spatial grids, and only viewers search the second. So
//! an entity costs as much as the viewers near it, however many other entities stand there.

use std::cell::Cell;
use std::ops::Range;

use zoneweave::{EntityId, Vec3};
use zoneweave_engine::{Grid, Slot};

use super::ViewerId;

const SLACK_MM: i32 = 1250;

pub struct Aoi {
    reach_mm: i32,
    viewer_grid: Grid,
    other_grid: Grid,
    /// These three are by slot.
    anchors: Vec<Option<Vec3>>,
    ids: Vec<EntityId>,
    viewers: Vec<Option<ViewerId>>,
    /// How many entities all searches have looked at.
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
        let (anchors, ids, viewers, work) = Default::default();
        Aoi { reach_mm, viewer_grid, other_grid, anchors, ids, viewers, work }
    }

    pub fn work(&self) -> u64 {
        self.work.get()
    }

    fn grid_of(&mut self, slot: Slot) -> &mut Grid {
        if self.viewers[slot].is_some() { &mut self.viewer_grid } else { &mut self.other_grid }
    }

    /// Visits the viewers in a ring whose anchors are `wanted`, and with `all` the other entities too.
    /// Few are wanted, so the test is inlined into the grid's loop and the visit is kept out of it.
    #[inline]
    fn search(
        &self,
        center: Vec3,
        ring: Range<i32>,
        all: bool,
        wanted: impl Fn(Vec3) -> bool + Copy,
        visit: &mut dyn FnMut(Slot, Vec3),
    ) {
        for grid in &[&self.viewer_grid, &self.other_grid][..1 + usize::from(all)] {
            if !grid.is_empty() {
                let visit = &mut *visit;
                let visited = grid.visit_ring(center, ring.clone(), move |slot, at| {
                    if wanted(at) {
                        visit(slot, at);
                    }
                });
                self.work.set(self.work.get() + visited as u64);
            }
        }
    }

    pub fn viewer_at(&self, slot: Slot) -> Option<ViewerId> {
        self.viewers.get(slot).copied().flatten()
    }

    /// The id of an entity that has an anchor.
    #[inline]
    pub fn id(&self, slot: Slot) -> EntityId {
        self.ids[slot]
    }

    #[inline]
    pub fn is_player(&self, slot: Slot) -> bool {
        self.ids[slot].player().is_some()
    }

    /// Whether an entity at `pos` is within the slack of its anchor, so that no AOI changes.
    #[inline]
    pub fn is_anchored_near(&self, slot: Slot, pos: Vec3) -> bool {
        matches!(self.anchors.get(slot), Some(Some(anchor)) if near(*anchor, pos, SLACK_MM))
    }

    /// Sets an entity's anchor. `change` is told of each viewer and slot that this brings together
    /// (`true`) or parts (`false`).
    #[inline]
    pub fn move_anchor(
        &mut self,
        slot: Slot,
        id: EntityId,
        pos: Vec3,
        mut change: impl FnMut(ViewerId, Slot, bool),
    ) {
        if self.anchors.len() <= slot {
            self.anchors.resize(slot + 1, None);
            self.ids.resize(slot + 1, id);
            self.viewers.resize(slot + 1, None);
        }
        self.ids[slot] = id;
        let old = self.anchors[slot].replace(pos);
        self.grid_of(slot).place(slot, pos);
        if self.viewer_grid.is_empty() {
            return;
        }
        let (reach, mine) = (self.reach_mm, self.viewers[slot]);
        let mut flip = |other: Slot, sees: bool| {
            if other == slot {
                return;
            }
            if let Some(viewer) = mine {
                change(viewer, other, sees);
            }
            if let Some(viewer) = self.viewers[other] {
                change(viewer, slot, sees);
            }
        };
        const STEP_MM: i32 = 4 * SLACK_MM;
        let (all, sees) = (mine.is_some(), move |at| near(pos, at, reach));
        match old {
            None => self.search(pos, 0..reach, all, sees, &mut |other, _| flip(other, true)),
            // After a short step, only entities near the edge of the AOI can have entered or left it.
            Some(old) if near(old, pos, STEP_MM) => {
                let step_mm = (pos - old).flat().length();
                let ring = reach - step_mm - 1..reach + step_mm + 1;
                let changed = move |at| sees(at) != near(old, at, reach);
                self.search(pos, ring, all, changed, &mut |other, at| flip(other, sees(at)));
            }
            Some(old) => {
                let entered = move |at| sees(at) && !near(old, at, reach);
                self.search(pos, 0..reach, all, entered, &mut |other, _| flip(other, true));
                let left = move |at| !sees(at) && near(old, at, reach);
                self.search(old, 0..reach, all, left, &mut |other, _| flip(other, false));
            }
        }
    }

    /// Forgets an entity, and tells `lose` of each viewer whose AOI had it.
    pub fn remove(&mut self, slot: Slot, lose: impl FnMut(ViewerId)) {
        self.observers(slot, lose);
        self.grid_of(slot).remove(slot);
        self.anchors[slot] = None;
    }

    /// Makes an entity a viewer, and tells `see` of each slot in its AOI, its own first.
    pub fn add_viewer(&mut self, slot: Slot, viewer: ViewerId, mut see: impl FnMut(Slot)) {
        self.set_viewer(slot, Some(viewer));
        see(slot);
        self.around(slot, true, |other| {
            if other != slot {
                see(other);
            }
        });
    }

    pub fn remove_viewer(&mut self, slot: Slot) {
        self.set_viewer(slot, None);
    }

    fn set_viewer(&mut self, slot: Slot, viewer: Option<ViewerId>) {
        self.grid_of(slot).remove(slot);
        self.viewers[slot] = viewer;
        if let Some(anchor) = self.anchors[slot] {
            self.grid_of(slot).place(slot, anchor);
        }
    }

    /// Visits the viewers whose AOI has an entity.
    pub fn observers(&self, slot: Slot, mut visit: impl FnMut(ViewerId)) {
        self.around(slot, false, |other| {
            if let Some(viewer) = self.viewers[other] {
                visit(viewer);
            }
        });
    }

    fn around(&self, slot: Slot, all: bool, mut visit: impl FnMut(Slot)) {
        let Some(anchor) = self.anchors.get(slot).copied().flatten() else { return };
        let reach = self.reach_mm;
        let in_reach = move |at| near(anchor, at, reach);
        self.search(anchor, 0..reach, all, in_reach, &mut |other, _| visit(other));
    }
}
