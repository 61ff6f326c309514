//! How far hooks see in a zone of the grid, and which entities it can run them for.
//!
//! A hook sees only what is within the game's reach of its entity, and a zone has ghosts somewhat
//! farther than that past its border. So the zone *covers* its own ground and a strip around it: it
//! has all that an entity there may see. An entity outside that is *suspended*: no hook runs for it
//! until it has been handed off, unless the zone excuses it because the handoff cannot be made.

use std::collections::BTreeSet;
use std::sync::atomic::AtomicU64;
use std::sync::atomic::Ordering::Relaxed;

use super::World;
use super::op_log::Op;
use crate::{EntityId, Game, Rect, Vec3};

/// A fleeting entity is handed off this far inside the covered ground, so that it is gone in time.
const FLEETING_LEAD_MM: i32 = 8000;

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
struct Limits {
    reach_mm: i32,
    covered: Rect,
    /// The ground on which a fleeting entity stays.
    keep_fleeting: Rect,
}

/// One zone's limits, and the searches that met them. An instance has no borders, and so no limits.
#[derive(Debug, Default)]
pub(crate) struct Reach {
    limits: Option<Limits>,
    /// Those that run in this tick wherever they are.
    exempt: BTreeSet<EntityId>,
    past_reach: AtomicU64,
    past_ghosts: AtomicU64,
}

/// Counts the searches that may have missed something.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct CutSearches {
    /// Those that asked for more than the game's reach.
    pub past_reach: u64,
    /// Those of an entity on ground that its zone does not cover.
    pub past_ghosts: u64,
}

impl Reach {
    /// How far a hook sees, if there is a limit.
    #[inline]
    pub fn limit_mm(&self) -> Option<i32> {
        self.limits.as_ref().map(|limits| limits.reach_mm)
    }

    #[inline]
    fn covers(&self, pos: Vec3) -> bool {
        self.limits.as_ref().is_none_or(|limits| limits.covered.contains(pos))
    }

    /// Notes that an entity at `origin` has looked at the others.
    pub fn note_search(&self, origin: Vec3) {
        if !self.covers(origin) {
            self.past_ghosts.fetch_add(1, Relaxed);
        }
    }

    /// Notes that a search was cut off at the reach.
    pub fn note_cut(&self) {
        self.past_reach.fetch_add(1, Relaxed);
    }

    pub(super) fn keeps_fleeting(&self, pos: Vec3) -> bool {
        self.limits.as_ref().is_none_or(|limits| limits.keep_fleeting.contains(pos))
    }
}

impl<G: Game> World<G> {
    /// After each [`begin`](World::begin) in a zone of the grid, says how far hooks see, and how far
    /// past its border the zone has ghosts.
    pub fn limit_reach(&mut self, reach_mm: i32, band_mm: i32) {
        self.log(|| Op::Reach { reach_mm, band_mm });
        let (rect, margin_mm) =
            (self.setting.info.layout().rect(self.setting.zone), self.setting.margin_mm);
        // A zone just outside the band may own entities that are up to its margin inside.
        let strip_mm = band_mm.saturating_sub(reach_mm).saturating_sub(margin_mm).max(margin_mm);
        let keep_fleeting = rect.grown(strip_mm.saturating_sub(FLEETING_LEAD_MM).max(margin_mm));
        let limits = Limits { reach_mm, covered: rect.grown(strip_mm), keep_fleeting };
        self.public_world.reach.exempt.clear();
        if self.public_world.reach.limits.replace(limits) != Some(limits) {
            for key in self.residents.iter().map(|(key, _)| key).collect::<Vec<_>>() {
                self.update_bounds(key);
            }
        }
    }

    /// Lets an entity's hooks run in this tick, wherever it stands.
    pub fn excuse(&mut self, id: EntityId) {
        self.log(|| Op::Exempt(id));
        self.public_world.reach.exempt.insert(id);
    }

    /// Whether this zone has all that a hook could see from a position.
    pub fn covers(&self, pos: Vec3) -> bool {
        self.public_world.reach.covers(pos)
    }

    /// Whether an entity is here, and must be handed off before another hook runs for it. The world
    /// puts off its mail and timers. All other hooks are for the caller to put off.
    #[inline]
    pub fn is_suspended(&self, id: EntityId) -> bool {
        self.keys.get(&id).is_some_and(|key| self.suspends(*key))
    }

    #[inline]
    pub(super) fn suspends(&self, key: usize) -> bool {
        let entity = &self.residents[key].entity;
        !self.covers(entity.body().pos) && !self.public_world.reach.exempt.contains(&entity.id)
    }

    /// What was counted since the last call.
    pub fn take_cut_searches(&mut self) -> CutSearches {
        let Reach { past_reach, past_ghosts, .. } = &mut self.public_world.reach;
        CutSearches {
            past_reach: std::mem::take(past_reach.get_mut()),
            past_ghosts: std::mem::take(past_ghosts.get_mut()),
        }
    }
}
