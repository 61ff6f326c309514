//! Limits the entities that hooks spawn, and charges each to its family.
//!
//! A *family* is all that descends from one founder: a player, or an entity that `populate` made. A
//! spawn that runs away is its own descendant, so it stops long before the zone is full.

use rustc_hash::FxHashMap;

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
    /// Its nearest durable ancestor, who would spawn it again after a restart. It is not saved: the
    /// founder then stands in.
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

    pub(super) fn lineage_of_children(&self) -> Lineage {
        let founder = self.lineage.map_or(self.id, |lineage| lineage.founder);
        let maker = if self.is_durable() { self.id } else { self.maker() };
        Lineage { founder, descendant: self.lineage.is_some(), maker }
    }

    pub(super) fn maker(&self) -> EntityId {
        self.lineage.map_or(self.id, |lineage| lineage.maker)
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
    families: FxHashMap<EntityId, Family>,
}

impl Population {
    pub fn set_limit(&mut self, limit: usize) {
        self.limit = Some(limit);
    }

    pub fn add(&mut self, lineage: Lineage) {
        let family = self.families.entry(lineage.founder).or_default();
        family.members += 1;
        family.descendants += usize::from(lineage.descendant);
        self.total += 1;
    }

    pub fn remove(&mut self, lineage: Lineage) {
        let family = self.families.get_mut(&lineage.founder).expect("a family that was added");
        family.members -= 1;
        family.descendants -= usize::from(lineage.descendant);
        self.total -= 1;
        if family.members == 0 {
            self.families.remove(&lineage.founder);
        }
    }

    /// Whether the zone is at its ceiling, where only players may spawn.
    pub fn is_crowded(&self) -> bool {
        self.limit.is_some_and(|limit| self.total / 2 >= limit)
    }

    /// How many more entities this one may spawn.
    #[inline]
    pub fn room<G: Game>(&self, parent: &Entity<G>) -> usize {
        let Some(limit) = self.limit else { return usize::MAX };
        let Lineage { founder, descendant, .. } = parent.lineage_of_children();
        let family = self.families.get(&founder).copied().unwrap_or_default();
        let reserve = (limit / RESERVE_PARTS).saturating_sub(family.members);
        let room = limit.saturating_sub(self.total).max(reserve);
        let descendants = (limit / DESCENDANT_PARTS).saturating_sub(family.descendants);
        if parent.id.player().is_some() {
            room
        } else if descendants == 0 || self.is_crowded() {
            0
        } else if descendant {
            room.min(descendants)
        } else {
            room
        }
    }
}

/// Which of a tick's attempts to spawn were refused, by their numbers.
#[derive(Default)]
pub(crate) struct SpawnLog {
    attempts: u32,
    refused: Vec<u32>,
    /// In a copy of a world: those that the original refused.
    dictated: Vec<u32>,
}

impl SpawnLog {
    pub(super) fn dictate(&mut self, refused: Vec<u32>) {
        self.dictated = refused;
    }

    pub(super) fn has_dictated_refusals(&self) -> bool {
        !self.dictated.is_empty()
    }

    pub(super) fn refused(&self) -> &[u32] {
        &self.refused
    }

    /// One that gives the same answers from here on.
    pub(super) fn fork(&self) -> SpawnLog {
        SpawnLog { attempts: self.attempts, refused: Vec::new(), dictated: self.dictated.clone() }
    }

    /// Notes an attempt, and says whether it is allowed.
    pub fn attempt(&mut self, has_room: bool) -> bool {
        let allowed = has_room && self.dictated.binary_search(&self.attempts).is_err();
        if !allowed {
            self.refused.push(self.attempts);
        }
        self.attempts = self.attempts.saturating_add(1);
        allowed
    }
}
