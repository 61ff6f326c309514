//! Keeps one copy of each entity: the one that has made the most moves, and so is the latest.

use std::collections::{BTreeMap, BTreeSet};

use zoneweave::{EntityId, ZoneId};
use zoneweave_cluster::records::{self, Key};
use zoneweave_proto::EntityRecord;
use zoneweave_proto::record::Kind;
use zoneweave_store::Request;

use super::FindingKind;
use super::working_copy::{Address, WorkingCopy, entity_of};

/// One record of an entity.
#[derive(Clone, Copy)]
pub struct EntityCopy {
    pub address: Address,
    pub moves: u64,
    pub vacant: bool,
    /// It is the vacant record that an erased player leaves.
    erased: bool,
    /// The highest session or login that it has saved.
    session: u64,
    /// The copy is in mail that its receiver has applied, and that only waits to be acknowledged.
    delivered: bool,
}

impl EntityCopy {
    /// The zone that stores the copy. For a copy in the mail, that is the sender.
    pub fn holder(&self) -> ZoneId {
        self.address.0
    }

    pub fn destination(&self) -> Option<ZoneId> {
        if let Key::Outgoing(to, _) = self.address.1 { Some(to) } else { None }
    }

    /// The best copy has the highest rank. An erasure counts as a body, so no earlier copy undoes it.
    fn rank(&self) -> impl Ord + use<> {
        let quarantined = matches!(self.address.1, Key::Quarantined(_));
        let is_state = !self.vacant || self.erased;
        (is_state, self.moves, !self.delivered, !quarantined, self.session, self.erased)
    }

    fn describe(&self) -> String {
        let place = match self.address.1 {
            Key::Outgoing(..) => "in the mail of",
            Key::Quarantined(_) => "in the quarantine of",
            _ => "in",
        };
        format!("{place} zone {} with {} moves", self.holder(), self.moves)
    }
}

/// Returns the copies that are kept. A handoff that arrived is taken out of `delivered`, to be sent
/// again, if the store has lost every later copy of its entity.
pub fn keep_one_of_each(
    world: &mut WorkingCopy,
    delivered: &mut BTreeSet<Address>,
    despawned: &BTreeSet<EntityId>,
) -> BTreeMap<EntityId, EntityCopy> {
    let mut kept = BTreeMap::new();
    for (id, copies) in find(world, delivered, despawned) {
        let Some(mut best) = copies.iter().copied().max_by_key(EntityCopy::rank) else { continue };
        if best.delivered {
            delivered.remove(&best.address);
            let text = format!("{id} was lost, and is back from its copy {}", best.describe());
            match id.player() {
                Some(_) => world.violation(FindingKind::Recovered, text),
                None => world.note(FindingKind::Recovered, text),
            }
        }
        let is_extra = |copy: &EntityCopy| !copy.delivered && copy.address != best.address;
        let extras: Vec<_> = copies.into_iter().filter(is_extra).collect();
        for other in &extras {
            let text =
                format!("kept {id} {}, and dropped it {}", best.describe(), other.describe());
            world.violation(FindingKind::Duplicate, text);
            world.discard(other.address, "duplicate");
        }
        if !extras.is_empty() {
            release_player(world, id, &mut best);
        }
        // A zone refuses any session below the one that is saved with the body.
        if let Some(player) = id.player().filter(|_| best.session > 0) {
            world.requests.push(Request::RaiseSession(player, best.session));
        }
        kept.insert(id, best);
    }
    kept
}

/// Takes a duplicated player out of quarantine. A zone quarantines a player who arrives while it
/// already has them, so the duplicate is the likely reason. The player is stored as offline, which
/// is safe whatever the reason was. Any other entity would be loaded with its zone, and would stop
/// the zone if it were unreadable, so it is left for `admin release`.
fn release_player(world: &mut WorkingCopy, id: EntityId, body: &mut EntityCopy) {
    if let (Some(player), Some(Kind::Quarantined(saved))) = (id.player(), world.get(body.address))
        && body.holder().instance().is_none()
    {
        let resting = Kind::Resting(EntityRecord { continuity: None, ..saved.clone() });
        world.set(body.address, None);
        body.address.1 = Key::Resting(player);
        world.set(body.address, Some(resting));
        world.note(FindingKind::Duplicate, format!("took {id} out of quarantine"));
    }
}

fn find(
    world: &WorkingCopy,
    delivered: &BTreeSet<Address>,
    despawned: &BTreeSet<EntityId>,
) -> BTreeMap<EntityId, Vec<EntityCopy>> {
    let mut found = BTreeMap::<_, Vec<EntityCopy>>::new();
    for (address, record) in world.records() {
        let Some(saved) = entity_of(record) else { continue };
        let (id, login) =
            (records::id_from_proto(saved.id), saved.commands.as_ref().map(|c| c.login));
        let copy = EntityCopy {
            address,
            moves: saved.moves,
            vacant: saved.vacant,
            erased: saved.vacant && saved.account.as_ref().is_some_and(|account| account.erased),
            session: saved.session.max(saved.kicked).max(login.unwrap_or(0)),
            delivered: delivered.contains(&address),
        };
        // A delivered handoff counts only if its entity should still exist. A player always should.
        // Any other entity may have despawned after it arrived, unless a forwarding address shows
        // that it moved on.
        let went_on =
            |to| world.get((to, Key::ForwardingAddress(id))).is_some() && !despawned.contains(&id);
        if !copy.delivered || id.player().is_some() || copy.destination().is_some_and(went_on) {
            found.entry(id).or_default().push(copy);
        }
    }
    found
}
