//! Limits the entities that hooks spawn, and charges each to its family.
//!
//! A *family* is all that descends from one founder: a player, or an entity that `populate` made. A
//! spawn that runs away is its own descendant, so it stops long before the zone is full.

use std::collections::BTreeSet;

use rustc_hash::FxHashMap;

use super::Setting;
use crate::{Entity, EntityId, Game};

/// A family's descendants may be one part in this many of the zone's limit.
const DESCENDANT_PARTS: usize = 25;
/// When the zone is at its limit, a family may still have one part in this many.
const RESERVE_PARTS: usize = 250;

/// Where a spawned entity comes from.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct Lineage {
    /// The founder of its family.
    pub founder: EntityId,
    /// Whether its parent was spawned too. Otherwise its parent is the founder.
    pub descendant: bool,
    /// Its nearest durable ancestor, who would spawn it again after a restart.
    pub maker: EntityId,
}

#[doc(hidden)]
impl<G: Game> Entity<G> {
    /// Where it comes from, if a hook spawned it.
    pub fn lineage(&self) -> Option<Lineage> {
        self.lineage
    }

    /// With the lineage that was saved beside it.
    pub fn with_lineage(self, lineage: Option<Lineage>) -> Self {
        Entity { lineage, ..self }
    }

    /// The founder of its family, which may be the entity itself.
    pub fn founder(&self) -> EntityId {
        self.lineage.map_or(self.id, |lineage| lineage.founder)
    }

    pub(super) fn lineage_of_children(&self) -> Lineage {
        let maker = if self.is_durable() { self.id } else { self.maker() };
        Lineage { founder: self.founder(), descendant: self.lineage.is_some(), maker }
    }

    fn maker(&self) -> EntityId {
        self.lineage.map_or(self.id, |lineage| lineage.maker)
    }

    /// Its maker, if a restart of this zone could lose it. Otherwise it answers for itself.
    pub(super) fn maker_if_lost(&self, setting: &Setting) -> EntityId {
        let (zone, epoch, _) = self.id.parts();
        let is_new = (zone, epoch) == (setting.zone, setting.epoch);
        if is_new || !self.is_durable() { self.maker() } else { self.id }
    }
}

#[derive(Clone, Copy, Default)]
struct Family {
    members: usize,
    descendants: usize,
}

/// The spawned entities of one zone.
#[derive(Default)]
pub(super) struct Population {
    /// A copy of a world has none. It is told which spawns the original refused.
    limit: Option<usize>,
    total: usize,
    /// The same, counting no family for more than its reserve.
    reserved: usize,
    families: FxHashMap<EntityId, Family>,
    /// The founders of those that have used up their reserve.
    large: BTreeSet<EntityId>,
    /// The founders who have no room in the zone that this world's spawns are sent to.
    blocked: Vec<EntityId>,
}

impl Population {
    /// Call it before any entity is added.
    pub fn set_limit(&mut self, limit: usize) {
        self.limit = Some(limit);
    }

    pub fn block(&mut self, founders: &[EntityId]) {
        founders.clone_into(&mut self.blocked);
    }

    fn reserve(&self) -> usize {
        self.limit.map_or(usize::MAX, |limit| (limit / RESERVE_PARTS).max(1))
    }

    pub fn add(&mut self, lineage: Lineage) {
        let reserve = self.reserve();
        let family = self.families.entry(lineage.founder).or_default();
        family.members += 1;
        family.descendants += usize::from(lineage.descendant);
        self.total += 1;
        self.reserved += usize::from(family.members <= reserve);
        if family.members == reserve {
            self.large.insert(lineage.founder);
        }
    }

    pub fn remove(&mut self, lineage: Lineage) {
        let reserve = self.reserve();
        let family = self.families.get_mut(&lineage.founder).expect("a family that was added");
        if family.members == reserve {
            self.large.remove(&lineage.founder);
        }
        self.reserved -= usize::from(family.members <= reserve);
        self.total -= 1;
        family.members -= 1;
        family.descendants -= usize::from(lineage.descendant);
        if family.members == 0 {
            self.families.remove(&lineage.founder);
        }
    }

    /// The founders of the families that are at a limit here.
    pub fn full_families(&self) -> impl Iterator<Item = EntityId> {
        let limit = self.limit.unwrap_or(usize::MAX);
        self.large.iter().copied().filter(move |founder| {
            self.total >= limit || self.families[founder].descendants >= limit / DESCENDANT_PARTS
        })
    }

    /// How many more entities this one may spawn.
    #[inline]
    pub fn room<G: Game>(&self, parent: &Entity<G>) -> usize {
        let Some(limit) = self.limit else {
            return if self.blocked.contains(&parent.founder()) { 0 } else { usize::MAX };
        };
        let family = self.families.get(&parent.founder()).copied().unwrap_or_default();
        let room =
            limit.saturating_sub(self.total).max(self.reserve().saturating_sub(family.members));
        let descendants = (limit / DESCENDANT_PARTS).saturating_sub(family.descendants);
        if parent.id.player().is_some() {
            room
        } else if descendants == 0 || self.reserved / 2 >= limit {
            0
        } else if parent.lineage.is_some() {
            room.min(descendants)
        } else {
            room
        }
    }
}
