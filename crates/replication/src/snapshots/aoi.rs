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
//!
//! An entity with a sight range of its own is seen from that far instead of the radius. Viewers find those
//! in further grids, so looking far costs nothing for the ordinary entities in between.

use std::cell::Cell;
use std::ops::Range;

use zoneweave::{EntityId, Vec3};
use zoneweave_engine::{Grid, Slot};

use super::ViewerId;

const SLACK_MM: i32 = 1250;
/// The longest move after which only the edge of an AOI is searched.
const STEP_MM: i32 = 4 * SLACK_MM;
/// The reaches up to this share the first of the ranged grids.
const FIRST_CLASS_MM: i32 = 1 << 13;

pub struct Aoi {
    reach_mm: i32,
    viewer_grid: Grid,
    other_grid: Grid,
    /// The entities with a reach of their own, viewers too. Each grid has reaches up to twice those of
    /// the one before.
    ranged_grids: Vec<Grid>,
    /// By slot, as far as any has one.
    own_reaches_mm: Vec<Option<i32>>,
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

fn class_of(reach_mm: i32) -> usize {
    (reach_mm as u32).div_ceil(FIRST_CLASS_MM as u32).next_power_of_two().ilog2() as usize
}

impl Aoi {
    pub fn new(radius_mm: i32) -> Aoi {
        let reach_mm = radius_mm + 2 * SLACK_MM;
        let [viewer_grid, other_grid] = [(); 2].map(|()| Grid::new(reach_mm as u32 / 2));
        let (ranged_grids, own_reaches_mm, anchors, ids, viewers, work) = Default::default();
        Aoi {
            reach_mm,
            viewer_grid,
            other_grid,
            ranged_grids,
            own_reaches_mm,
            anchors,
            ids,
            viewers,
            work,
        }
    }

    pub fn work(&self) -> u64 {
        self.work.get()
    }

    pub fn radius_mm(&self) -> i32 {
        self.reach_mm - 2 * SLACK_MM
    }

    #[inline]
    pub fn anchor(&self, slot: Slot) -> Option<Vec3> {
        self.anchors.get(slot).copied().flatten()
    }

    #[inline]
    fn own_reach_mm(&self, slot: Slot) -> Option<i32> {
        self.own_reaches_mm.get(slot).copied().flatten()
    }

    /// The grids in which an entity belongs.
    #[inline]
    fn grids_of(&mut self, slot: Slot) -> impl Iterator<Item = &mut Grid> {
        let ranged = self.own_reach_mm(slot).map(|mm| &mut self.ranged_grids[class_of(mm)]);
        let plain = match self.viewers[slot] {
            Some(_) => Some(&mut self.viewer_grid),
            None => ranged.is_none().then_some(&mut self.other_grid),
        };
        plain.into_iter().chain(ranged)
    }

    /// Makes a change that decides which grids an entity belongs in.
    fn regroup(&mut self, slot: Slot, change: impl FnOnce(&mut Aoi)) {
        let Some(anchor) = self.anchor(slot) else { return change(self) };
        self.grids_of(slot).for_each(|grid| grid.remove(slot));
        change(self);
        self.grids_of(slot).for_each(|grid| grid.place(slot, anchor));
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

    /// Visits the entities with a reach of their own that a viewer sees at only one of two positions,
    /// and says whether that is the new one.
    fn search_ranged(&self, old: Option<Vec3>, pos: Vec3, visit: &mut dyn FnMut(Slot, bool)) {
        for (class, grid) in self.ranged_grids.iter().enumerate() {
            let longest = FIRST_CLASS_MM << class;
            let mut search = |center, ring, wanted: Option<bool>| {
                let visited = grid.visit_ring(center, ring, |slot, at| {
                    let reach = self.own_reach_mm(slot).unwrap_or(self.reach_mm);
                    let sees = near(pos, at, reach);
                    if sees != old.is_some_and(|old| near(old, at, reach))
                        && wanted.is_none_or(|wanted| wanted == sees)
                    {
                        visit(slot, sees);
                    }
                });
                self.work.set(self.work.get() + visited as u64);
            };
            match old {
                _ if grid.is_empty() => {}
                None => search(pos, 0..longest, None),
                Some(old) if near(old, pos, STEP_MM) => {
                    let shortest = if class == 0 { 0 } else { longest / 2 };
                    search(pos, shortest - STEP_MM..longest + STEP_MM, None);
                }
                Some(old) => {
                    search(pos, 0..longest, Some(true));
                    search(old, 0..longest, Some(false));
                }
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

    /// Whether an entity is seen from this far already.
    #[inline]
    pub fn has_sight(&self, slot: Slot, sight_mm: i32) -> bool {
        self.own_reach_mm(slot).unwrap_or(self.reach_mm) == sight_mm + 2 * SLACK_MM
    }

    /// Sets from how far an entity is seen. `change` is told of each viewer that gains it (`true`) or
    /// loses it (`false`).
    pub fn set_sight(&mut self, slot: Slot, sight_mm: i32, mut change: impl FnMut(ViewerId, bool)) {
        let (old, new) =
            (self.own_reach_mm(slot).unwrap_or(self.reach_mm), sight_mm + 2 * SLACK_MM);
        self.regroup(slot, |aoi| {
            aoi.own_reaches_mm.resize(aoi.own_reaches_mm.len().max(slot + 1), None);
            aoi.own_reaches_mm[slot] = (new != aoi.reach_mm).then_some(new);
            while aoi.ranged_grids.len() <= class_of(new) {
                aoi.ranged_grids
                    .push(Grid::new((FIRST_CLASS_MM as u32 / 2) << aoi.ranged_grids.len()));
            }
        });
        let Some(anchor) = self.anchor(slot) else { return };
        let changed = move |at| near(anchor, at, old) != near(anchor, at, new);
        self.search(anchor, old.min(new)..old.max(new), false, changed, &mut |other, _| {
            if let Some(viewer) = self.viewers[other] {
                change(viewer, new > old);
            }
        });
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
        self.grids_of(slot).for_each(|grid| grid.place(slot, pos));
        if self.viewer_grid.is_empty() {
            return;
        }
        let (own_reach, mine) = (self.own_reach_mm(slot), self.viewers[slot]);
        // Between entities with the usual reach, one search serves both directions.
        if own_reach.is_none() || mine.is_some() {
            self.search_move(old, pos, self.reach_mm, mine.is_some(), |other, sees| {
                if other == slot {
                    return;
                }
                if let Some(viewer) = mine.filter(|_| self.own_reach_mm(other).is_none()) {
                    change(viewer, other, sees);
                }
                if let Some(viewer) = self.viewers[other].filter(|_| own_reach.is_none()) {
                    change(viewer, slot, sees);
                }
            });
        }
        if let Some(reach) = own_reach {
            self.search_move(old, pos, reach, false, |other, sees| {
                if let Some(viewer) = self.viewers[other].filter(|_| other != slot) {
                    change(viewer, slot, sees);
                }
            });
        }
        if let Some(viewer) = mine.filter(|_| !self.ranged_grids.is_empty()) {
            self.search_ranged(old, pos, &mut |other, sees| {
                if other != slot {
                    change(viewer, other, sees);
                }
            });
        }
    }

    /// Visits the viewers, and with `all` the others of the usual reach too, that a move brings within a
    /// distance (`true`) or takes out of it (`false`).
    #[inline]
    fn search_move(
        &self,
        old: Option<Vec3>,
        pos: Vec3,
        reach: i32,
        all: bool,
        mut flip: impl FnMut(Slot, bool),
    ) {
        let sees = move |at| near(pos, at, reach);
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
        self.grids_of(slot).for_each(|grid| grid.remove(slot));
        self.anchors[slot] = None;
        if let Some(reach) = self.own_reaches_mm.get_mut(slot) {
            *reach = None;
        }
    }

    /// Makes an entity a viewer, and tells `see` of each slot in its AOI, its own first.
    pub fn add_viewer(&mut self, slot: Slot, viewer: ViewerId, mut see: impl FnMut(Slot)) {
        self.regroup(slot, |aoi| aoi.viewers[slot] = Some(viewer));
        see(slot);
        let Some(anchor) = self.anchor(slot) else { return };
        self.search_move(None, anchor, self.reach_mm, true, |other, _| {
            if other != slot && self.own_reach_mm(other).is_none() {
                see(other);
            }
        });
        self.search_ranged(None, anchor, &mut |other, _| {
            if other != slot {
                see(other);
            }
        });
    }

    pub fn remove_viewer(&mut self, slot: Slot) {
        self.regroup(slot, |aoi| aoi.viewers[slot] = None);
    }

    /// Visits the viewers whose AOI has an entity.
    pub fn observers(&self, slot: Slot, mut visit: impl FnMut(ViewerId)) {
        let Some(anchor) = self.anchor(slot) else { return };
        let reach = self.own_reach_mm(slot).unwrap_or(self.reach_mm);
        self.search(anchor, 0..reach, false, move |at| near(anchor, at, reach), &mut |other, _| {
            if let Some(viewer) = self.viewers[other] {
                visit(viewer);
            }
        });
    }
}

#[cfg(test)]
mod tests;
