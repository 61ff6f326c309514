//! How far hooks see in a zone of the grid, and which entities it can run them for.
//!
//! A hook sees only what is within the game's reach of its entity, and a zone has ghosts somewhat
//! farther than that past its border. So the zone *covers* its own ground and a strip around it: it
//! has all that an entity there may see. An entity outside that is *suspended*: no hook runs for it
//! until it has been handed off, unless the zone exempts it because the handoff cannot be made.

use std::collections::BTreeSet;
use std::sync::atomic::AtomicU64;
use std::sync::atomic::Ordering::Relaxed;

use zoneweave::{EntityId, Rect, Vec3};

use crate::Setting;
use crate::missing_ground::MissingGround;

/// A fleeting entity is handed off this far inside the covered ground, so that it has left before it
/// would be suspended.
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
    /// The entities that run in this tick wherever they are.
    exempt: BTreeSet<EntityId>,
    missing: MissingGround,
    past_reach: AtomicU64,
    past_ghosts: AtomicU64,
}

/// Counts the searches that may have missed something.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct CutSearches {
    /// Searches that asked for more than the game's reach.
    pub past_reach: u64,
    /// Searches by an entity on ground that its zone does not cover.
    pub past_ghosts: u64,
}

impl Reach {
    /// How far a hook sees, if there is a limit.
    #[inline]
    pub fn limit_mm(&self) -> Option<i32> {
        self.limits.as_ref().map(|limits| limits.reach_mm)
    }

    /// Whether the zone has all that a hook could see from a position.
    #[inline]
    pub fn covers(&self, pos: Vec3) -> bool {
        self.limits.as_ref().is_none_or(|limits| limits.covered.contains(pos))
    }

    /// Notes that an entity at `origin` has looked at the others.
    #[inline]
    pub fn note_search(&self, origin: Vec3) {
        if !self.covers(origin) {
            self.past_ghosts.fetch_add(1, Relaxed);
        }
    }

    /// Notes that a search was cut off at the reach.
    pub fn note_cut(&self) {
        self.past_reach.fetch_add(1, Relaxed);
    }

    #[inline]
    pub fn keeps_fleeting(&self, pos: Vec3) -> bool {
        self.limits.as_ref().is_none_or(|limits| limits.keep_fleeting.contains(pos))
    }

    /// Sets how far hooks see and how far past its border the zone has ghosts, and ends the last tick's
    /// exemptions. Says whether the limits changed.
    pub fn limit(&mut self, setting: &Setting, reach_mm: i32, band_mm: i32) -> bool {
        let (rect, margin_mm) = (setting.info.layout().rect(setting.zone), setting.margin_mm);
        // A zone just outside the band sends no ghosts, yet may own entities up to its margin inside.
        let strip_mm = band_mm.saturating_sub(reach_mm).saturating_sub(margin_mm).max(margin_mm);
        let keep_fleeting = rect.grown(strip_mm.saturating_sub(FLEETING_LEAD_MM).max(margin_mm));
        let limits = Limits { reach_mm, covered: rect.grown(strip_mm), keep_fleeting };
        self.exempt.clear();
        self.missing = MissingGround::default();
        self.limits.replace(limits) != Some(limits)
    }

    /// Lets an entity's hooks run in this tick, wherever it stands.
    pub fn exempt(&mut self, id: EntityId) {
        self.exempt.insert(id);
    }

    /// Whether an entity at this position must be handed off before another hook runs for it.
    #[inline]
    pub fn suspends(&self, id: EntityId, pos: Vec3) -> bool {
        !self.covers(pos) && !self.is_exempt(id)
    }

    #[inline]
    pub fn missing(&self) -> &MissingGround {
        &self.missing
    }

    pub fn missing_mut(&mut self) -> &mut MissingGround {
        &mut self.missing
    }

    pub fn is_exempt(&self, id: EntityId) -> bool {
        self.exempt.contains(&id)
    }

    pub fn take_cut_searches(&mut self) -> CutSearches {
        CutSearches {
            past_reach: std::mem::take(self.past_reach.get_mut()),
            past_ghosts: std::mem::take(self.past_ghosts.get_mut()),
        }
    }
}
