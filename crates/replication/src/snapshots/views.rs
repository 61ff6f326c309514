//! All of a zone's viewers, and which entities each has in view.
//!
//! An entity is in a view when it is in the viewer's AOI and is not concealed from the viewer. Entities
//! that enter a view together get their net ids in order of entity id. The order of slots, or of the
//! spatial grid, depends on concealed entities and would reveal them.

use std::collections::BTreeSet;

use bytes::Bytes;
use slab::Slab;
use zoneweave::{EntityId, Tick, Vec3, ZoneId};
use zoneweave_engine::Slot;
use zoneweave_wire::Ack;

use super::ViewerId;
use super::aoi::Aoi;
use super::viewer::Viewer;

/// AOI changes are applied in batches of about this many, so that their cache misses overlap.
const CHANGE_BATCH: usize = 64;

/// An entity has entered or left a viewer's AOI.
#[derive(Clone, Copy)]
struct AoiChange {
    viewer: u32,
    slot: u32,
    entered: bool,
}

pub struct Views {
    viewers: Slab<Viewer>,
    /// Each viewer's last ack. Applying it waits until the viewer is next in the processor's cache.
    acks: Vec<Option<Ack>>,
    aoi: Aoi,
    changes: Vec<AoiChange>,
    concealed: BTreeSet<Slot>,
    /// The entities that have left their concealment in this tick.
    unconcealed: Vec<Slot>,
}

impl Views {
    pub fn new(radius_mm: i32) -> Views {
        Views {
            viewers: Slab::new(),
            acks: Vec::new(),
            aoi: Aoi::new(radius_mm),
            changes: Vec::new(),
            concealed: BTreeSet::new(),
            unconcealed: Vec::new(),
        }
    }

    pub fn open(&mut self, slot: Slot, view: u8, zone: ZoneId, now: Tick) -> ViewerId {
        let (id, mut seen) = (self.viewers.vacant_key(), Vec::new());
        self.aoi.add_viewer(slot, id, |other| {
            if other == slot || !self.concealed.contains(&other) {
                seen.push(other);
            }
        });
        seen.sort_unstable_by_key(|other| (*other != slot, self.aoi.id(*other)));
        let mut viewer = Viewer::new(view, zone, slot, self.aoi.id(slot), now);
        for other in seen {
            viewer.baselines.table.enter(other, || self.aoi.is_player(other));
        }
        self.acks.resize(self.acks.len().max(id + 1), None);
        self.viewers.insert(viewer)
    }

    /// Returns the events and notices that the client has not acknowledged.
    pub fn close(&mut self, id: ViewerId, now: Tick) -> Vec<Bytes> {
        self.apply_deferred_ack(id);
        let viewer = self.viewers.remove(id);
        self.aoi.remove_viewer(viewer.slot);
        viewer.outbox.close(now)
    }

    /// A viewer, whose last ack may not be applied yet.
    #[inline]
    pub fn get(&self, id: ViewerId) -> &Viewer {
        &self.viewers[id]
    }

    /// The same, for an id that may no longer be in use.
    #[inline]
    pub fn try_get(&self, id: ViewerId) -> Option<&Viewer> {
        self.viewers.get(id)
    }

    /// A viewer, with its last ack applied.
    pub fn acked_mut(&mut self, id: ViewerId) -> &mut Viewer {
        self.apply_deferred_ack(id);
        &mut self.viewers[id]
    }

    pub fn handle_ack(&mut self, id: ViewerId, ack: &Ack) {
        self.apply_deferred_ack(id);
        self.acks[id] = Some(*ack);
    }

    #[inline]
    fn apply_deferred_ack(&mut self, id: ViewerId) {
        if let Some(ack) = self.acks[id].take() {
            self.viewers[id].apply_ack(&ack);
        }
    }

    /// Notes where an entity is. Call [`apply_aoi_changes`](Self::apply_aoi_changes) after the last.
    #[inline]
    pub fn handle_position(&mut self, slot: Slot, id: EntityId, pos: Vec3) {
        if !self.aoi.is_anchored_near(slot, pos) {
            self.move_anchor(slot, id, pos);
        }
    }

    #[inline(never)]
    fn move_anchor(&mut self, slot: Slot, id: EntityId, pos: Vec3) {
        let first = self.changes.len();
        self.aoi.move_anchor(slot, id, pos, |viewer, slot, entered| {
            self.changes.push(AoiChange { viewer: viewer as u32, slot: slot as u32, entered });
        });
        // Only a viewer that moves can gain several entities at once.
        if self.changes.len() > first + 1 && self.aoi.viewer_at(slot).is_some() {
            self.changes[first..].sort_unstable_by_key(|change| self.aoi.id(change.slot as Slot));
        }
        if self.changes.len() >= CHANGE_BATCH {
            self.apply_aoi_changes();
        }
    }

    pub fn apply_aoi_changes(&mut self) {
        for change in &self.changes {
            self.viewers[change.viewer as ViewerId].baselines.table.prefetch(change.slot as Slot);
        }
        for AoiChange { viewer, slot, entered } in self.changes.drain(..) {
            let (table, slot) =
                (&mut self.viewers[viewer as ViewerId].baselines.table, slot as Slot);
            if !entered {
                table.leave(slot);
            } else if !self.concealed.contains(&slot) {
                table.enter(slot, || self.aoi.is_player(slot));
            }
        }
    }

    pub fn remove_entity(&mut self, slot: Slot) {
        self.concealed.remove(&slot);
        self.aoi.remove(slot, |viewer| self.viewers[viewer].baselines.table.leave(slot));
    }

    /// It is called for every entity that changed, so the usual case must not cost a call.
    #[inline]
    pub fn set_concealed(&mut self, slot: Slot, concealed: bool) {
        if concealed || !self.concealed.is_empty() {
            self.update_concealed(slot, concealed);
        }
    }

    fn update_concealed(&mut self, slot: Slot, concealed: bool) {
        if concealed {
            self.concealed.insert(slot);
        } else if self.concealed.remove(&slot) {
            self.unconcealed.push(slot);
        }
    }

    pub fn is_concealed(&self, slot: Slot) -> bool {
        self.concealed.contains(&slot)
    }

    /// Puts the entities that have left their concealment into the view of everyone in range.
    pub fn restore_unconcealed(&mut self) {
        for slot in self.unconcealed.drain(..) {
            let is_player = self.aoi.is_player(slot);
            self.aoi
                .observers(slot, |id| self.viewers[id].baselines.table.set(slot, true, is_player));
        }
    }

    pub fn concealed_by_id(&self) -> Vec<Slot> {
        let mut slots = Vec::from_iter(self.concealed.iter().copied());
        slots.sort_unstable_by_key(|slot| self.aoi.id(*slot));
        slots
    }

    /// Shows or hides an entity that is in a viewer's AOI.
    pub fn set_visible(&mut self, id: ViewerId, slot: Slot, visible: bool) {
        self.viewers[id].baselines.table.set(slot, visible, self.aoi.is_player(slot));
    }

    /// Replaces `out` with the viewers whose AOI has an entity.
    pub fn observers(&self, slot: Slot, out: &mut Vec<ViewerId>) {
        out.clear();
        self.aoi.observers(slot, |id| out.push(id));
    }

    /// The viewer whose own entity is in a slot.
    pub fn viewer_at(&self, slot: Slot) -> Option<ViewerId> {
        self.aoi.viewer_at(slot)
    }

    pub fn ids(&self) -> impl Iterator<Item = ViewerId> {
        self.viewers.iter().map(|(id, _)| id)
    }

    pub fn visible(&self) -> usize {
        self.viewers.iter().map(|(_, viewer)| viewer.baselines.table.visible()).sum()
    }

    pub fn search_work(&self) -> u64 {
        self.aoi.work()
    }
}
