//! All of a zone's viewers, and which entities each has in view.
//!
//! An entity is in a view when it is in the viewer's AOI and is not concealed from the viewer, and its
//! state has a form in the viewer's client version. Entities that enter a view together get their net ids
//! in order of entity id. The order of slots, or of the spatial grid, depends on concealed entities and
//! would reveal them.

use std::collections::BTreeSet;

use bytes::Bytes;
use slab::Slab;
use zoneweave::codec::ClientVersion;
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

/// By slot, the client versions in which the entity's state has no form. A build speaks at most 64
/// consecutive versions, so each has a bit of its own.
#[derive(Default)]
struct Formless(Vec<u64>);

impl Formless {
    #[inline]
    fn bit(version: ClientVersion) -> u64 {
        1 << (version.0 % u64::BITS)
    }

    #[inline]
    fn has(&self, slot: Slot, version: ClientVersion) -> bool {
        self.0.get(slot).is_some_and(|versions| versions & Formless::bit(version) != 0)
    }

    /// Whether an entity is kept out of a view. A viewer's own never is: that ends the view instead.
    #[inline]
    fn hides(&self, slot: Slot, viewer: &Viewer) -> bool {
        self.has(slot, viewer.version) && slot != viewer.slot
    }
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
    formless: Formless,
    /// The entities that have lost or gained a form, until the views follow.
    form_changes: Vec<Slot>,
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
            formless: Formless::default(),
            form_changes: Vec::new(),
        }
    }

    pub fn open(
        &mut self,
        slot: Slot,
        view: u8,
        (zone, version): (ZoneId, ClientVersion),
        now: Tick,
    ) -> ViewerId {
        let (id, mut seen) = (self.viewers.vacant_key(), Vec::new());
        self.aoi.add_viewer(slot, id, |other| {
            if other == slot
                || !(self.concealed.contains(&other) || self.formless.has(other, version))
            {
                seen.push(other);
            }
        });
        seen.sort_unstable_by_key(|other| (*other != slot, self.aoi.id(*other)));
        let mut viewer = Viewer::new(view, (zone, version), slot, self.aoi.id(slot), now);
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

    /// As [`handle_position`](Self::handle_position), for a rider, after that of its carrier. The two share
    /// an anchor, so that no view has the rider alone.
    pub fn handle_rider(&mut self, slot: Slot, id: EntityId, carrier: Slot, carrier_pos: Vec3) {
        let anchor = self.aoi.anchor(carrier).unwrap_or(carrier_pos);
        if self.aoi.anchor(slot) != Some(anchor) {
            self.move_anchor(slot, id, anchor);
        }
    }

    pub fn radius_mm(&self) -> i32 {
        self.aoi.radius_mm()
    }

    /// Notes from how far an entity is seen. Call it before its position is handled.
    #[inline]
    pub fn set_sight(&mut self, slot: Slot, sight_mm: i32) {
        if !self.aoi.has_sight(slot, sight_mm) {
            self.aoi.set_sight(slot, sight_mm, |viewer, entered| {
                self.changes.push(AoiChange { viewer: viewer as u32, slot: slot as u32, entered });
            });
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
            let (viewer, slot) = (&mut self.viewers[viewer as ViewerId], slot as Slot);
            if !entered {
                viewer.baselines.table.leave(slot);
            } else if !self.concealed.contains(&slot) && !self.formless.hides(slot, viewer) {
                viewer.baselines.table.enter(slot, || self.aoi.is_player(slot));
            }
        }
    }

    /// Call [`apply_form_changes`](Self::apply_form_changes) after the last.
    pub fn set_formless(&mut self, slot: Slot, version: ClientVersion, formless: bool) {
        if self.formless.has(slot, version) != formless {
            let slots = &mut self.formless.0;
            slots.resize(slots.len().max(slot + 1), 0);
            slots[slot] ^= Formless::bit(version);
            self.form_changes.push(slot);
        }
    }

    /// A concealed entity only leaves views here. Concealment puts it into those that may see it.
    pub fn apply_form_changes(&mut self) {
        self.form_changes.sort_unstable_by_key(|slot| self.aoi.id(*slot));
        for slot in self.form_changes.drain(..) {
            let (is_player, is_concealed) =
                (self.aoi.is_player(slot), self.concealed.contains(&slot));
            self.aoi.observers(slot, |id| {
                let viewer = &mut self.viewers[id];
                let is_hidden = self.formless.hides(slot, viewer);
                if is_hidden || !is_concealed {
                    viewer.baselines.table.set(slot, !is_hidden, is_player);
                }
            });
        }
    }

    /// No viewer has this version any more.
    pub fn forget_version(&mut self, version: ClientVersion) {
        self.formless.0.iter_mut().for_each(|versions| *versions &= !Formless::bit(version));
    }

    #[inline]
    pub fn is_own_entity_formless(&self, id: ViewerId) -> bool {
        self.formless.has(self.viewers[id].slot, self.viewers[id].version)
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
            self.aoi.observers(slot, |id| {
                let viewer = &mut self.viewers[id];
                let is_hidden = self.formless.hides(slot, viewer);
                viewer.baselines.table.set(slot, !is_hidden, is_player);
            });
        }
    }

    pub fn concealed_by_id(&self) -> Vec<Slot> {
        let mut slots = Vec::from_iter(self.concealed.iter().copied());
        slots.sort_unstable_by_key(|slot| self.aoi.id(*slot));
        slots
    }

    /// Shows or hides an entity that is in a viewer's AOI.
    pub fn set_visible(&mut self, id: ViewerId, slot: Slot, visible: bool) {
        let visible = visible && !self.formless.hides(slot, &self.viewers[id]);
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
