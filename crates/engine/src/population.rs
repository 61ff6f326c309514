//! Limits the entities that hooks spawn, and charges each to its family.
//!
//! A *family* is all that descends from one founder: a player, or an entity that a `Site` made. In a
//! runaway chain, spawned entities spawn more. Such *descendants* have a tighter limit, so the chain
//! stops long before the zone is full.

use std::collections::BTreeSet;

use rustc_hash::FxHashMap;
use zoneweave::internal::EntityIdExt;
use zoneweave::{Entity, EntityId, Game};

use crate::{EntityExt, Lineage, Setting};

/// A family's descendants may be one part in this many of the zone's limit.
const DESCENDANT_PARTS: usize = 25;
/// When the zone is at its limit, a family may still have one part in this many.
const RESERVE_PARTS: usize = 250;

/// The lineage of whatever an entity spawns.
pub(crate) fn lineage_of_children<G: Game>(parent: &Entity<G>) -> Lineage {
    let maker = if parent.is_durable() { parent.id() } else { maker_of(parent) };
    Lineage { founder: parent.founder(), descendant: parent.lineage().is_some(), maker }
}

/// An entity's maker, if a restart of this zone could lose the entity. Otherwise the entity itself.
#[inline]
pub(crate) fn maker_if_lost<G: Game>(entity: &Entity<G>, setting: &Setting) -> EntityId {
    let (zone, epoch, _) = entity.id().parts();
    let is_new = (zone, epoch) == (setting.zone, setting.epoch);
    if is_new || !entity.is_durable() { maker_of(entity) } else { entity.id() }
}

#[inline]
fn maker_of<G: Game>(entity: &Entity<G>) -> EntityId {
    entity.lineage().map_or(entity.id(), |lineage| lineage.maker)
}

#[derive(Clone, Copy, Default)]
struct Family {
    members: usize,
    descendants: usize,
}

/// The spawned entities of one zone.
#[derive(Default)]
pub(crate) struct Population {
    /// A copy of a world has no limit. It is told which spawns the original refused.
    limit: Option<usize>,
    total: usize,
    /// The total, counting no family for more than its reserve.
    reserved: usize,
    families: FxHashMap<EntityId, Family>,
    /// The founders of the families that have used up their reserve.
    large: BTreeSet<EntityId>,
    /// The founders who have no room in the zone that this world's spawns are sent to.
    blocked: Vec<EntityId>,
}

impl Population {
    /// Call it before any entity is added.
    pub fn set_limit(&mut self, limit: usize) {
        self.limit = Some(limit);
    }

    /// Leaves these founders no room, in a world that has no limit of its own.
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
    pub fn full_families(&self) -> Vec<EntityId> {
        let limit = self.limit.unwrap_or(usize::MAX);
        let is_full = |founder: &EntityId| {
            self.total >= limit || self.families[founder].descendants >= limit / DESCENDANT_PARTS
        };
        self.large.iter().copied().filter(is_full).collect()
    }

    /// How many more entities a parent with this lineage may spawn.
    #[inline]
    pub fn room(&self, parent: EntityId, lineage: Option<Lineage>) -> usize {
        let founder = lineage.map_or(parent, |lineage| lineage.founder);
        let Some(limit) = self.limit else {
            return if self.blocked.contains(&founder) { 0 } else { usize::MAX };
        };
        let family = self.families.get(&founder).copied().unwrap_or_default();
        let room =
            limit.saturating_sub(self.total).max(self.reserve().saturating_sub(family.members));
        let descendants = (limit / DESCENDANT_PARTS).saturating_sub(family.descendants);
        if parent.player().is_some() {
            room
        } else if descendants == 0 || self.reserved / 2 >= limit {
            0
        } else if lineage.is_some() {
            room.min(descendants)
        } else {
            room
        }
    }
}
