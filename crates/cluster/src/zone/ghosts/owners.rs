//! Which zone owns each ghost.
//!
//! When two zones send the same entity, the higher move count wins. A ghost that is changing owners is
//! *in transit*: it is kept for a moment, so that it does not flicker.

use std::collections::BTreeMap;

use zoneweave::{EntityId, ZoneId};

use crate::SECOND;

/// How long a ghost is kept for its new owner to send it.
const TRANSIT_US: u64 = 2 * SECOND;

/// A zone's claim to own an entity that has been handed off `moves` times.
#[derive(Clone, Copy, PartialEq, Eq)]
pub struct Claim {
    pub zone: ZoneId,
    pub moves: u64,
}

#[derive(Default)]
pub struct GhostOwners {
    claims: BTreeMap<EntityId, Claim>,
    /// When each ghost in transit is given up.
    in_transit: BTreeMap<EntityId, u64>,
    /// Where this zone has handed entities in this tick.
    handed: BTreeMap<EntityId, ZoneId>,
    barred: Vec<EntityId>,
}

impl GhostOwners {
    /// A ghost's owner. That is this zone itself while the entity is being handed here.
    pub fn owner(&self, id: EntityId) -> Option<ZoneId> {
        self.claims.get(&id).map(|claim| claim.zone)
    }

    /// Never shows these ghosts. A ghost may make the game panic, and only its owner can quarantine it.
    pub fn bar(&mut self, ids: &[EntityId]) {
        self.barred = ids.to_vec();
    }

    /// The entity is no longer a ghost.
    pub fn forget(&mut self, id: EntityId) {
        self.claims.remove(&id);
        self.in_transit.remove(&id);
    }

    /// The entity, last seen with so many moves, has been handed to a zone.
    pub fn expect(&mut self, id: EntityId, zone: ZoneId, moves: u64, now_us: u64) {
        self.claims.insert(id, Claim { zone, moves });
        self.in_transit.insert(id, now_us + TRANSIT_US);
    }

    /// Has this tick's frames tell the neighbours where one of this zone's entities went.
    pub fn announce_handoff(&mut self, id: EntityId, to: ZoneId) {
        self.handed.insert(id, to);
    }

    pub(super) fn handed_to(&self, id: EntityId) -> Option<ZoneId> {
        self.handed.get(&id).copied()
    }

    pub(super) fn end_tick(&mut self) {
        self.handed.clear();
    }

    /// Accepts a claim, unless the ghost is barred or another zone's claim is later.
    pub(super) fn claim(&mut self, id: EntityId, claim: Claim) -> bool {
        let accepted = !self.barred.contains(&id)
            && self.claims.get(&id).is_none_or(|held| held.moves <= claim.moves);
        if accepted {
            self.claims.insert(id, claim);
            self.in_transit.remove(&id);
        }
        accepted
    }

    pub(super) fn holds(&self, id: EntityId, claim: Claim) -> bool {
        self.claims.get(&id) == Some(&claim)
    }

    /// Forgets the ghosts that have been in transit for too long, and returns them.
    pub(super) fn take_unclaimed(&mut self, now_us: u64) -> Vec<EntityId> {
        let expired = self.in_transit.extract_if(.., |_, until_us| *until_us <= now_us);
        let expired: Vec<_> = expired.map(|(id, _)| id).collect();
        for id in &expired {
            self.claims.remove(id);
        }
        expired
    }

    pub(super) fn is_idle(&self) -> bool {
        self.in_transit.is_empty()
    }

    pub(super) fn check_invariants(&self) {
        let has_owner = |id| self.claims.contains_key(id);
        assert!(self.in_transit.keys().all(has_owner), "a ghost in transit has a destination");
        assert!(self.handed.is_empty(), "handoffs are announced in their own tick");
    }
}
