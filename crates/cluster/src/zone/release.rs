//! Takes an entity out of quarantine. A player is put to rest, and any other entity runs again.
//!
//! As in a search, the read starts only while none of the entity's records has an unconfirmed
//! write. It counts only if no commit has been stored since that could have held one.

use bytes::Bytes;
use zoneweave::{EntityId, Game};
use zoneweave_proto::record::Kind;
use zoneweave_proto::refusal::Cause;
use zoneweave_proto::{AdminResult, EntityRecord, Refusal};
use zoneweave_store::{Answer, Request, Response};

use super::orders::{AdminRequestId, Stage};
use super::{Call, ZoneMachine};
use crate::admin_router::refusal;
use crate::records::{self, Key};

pub enum Lookup {
    Due,
    Reading,
    /// The entity's cold records were written while they were being read.
    Void,
    Read(Vec<Option<Bytes>>),
}

/// The quarantined record, and for a player the resting one.
fn keys(id: EntityId) -> impl Iterator<Item = Key> {
    [Key::Quarantined(id)].into_iter().chain(id.player().map(Key::Resting))
}

impl<G: Game> ZoneMachine<G> {
    /// Before a commit is sealed, voids the reads that it will make stale.
    pub(super) fn void_stale_releases(&mut self) {
        for order in &mut self.orders {
            if let Stage::Releasing(lookup) = &mut order.stage
                && keys(order.entity).any(|key| self.journal.is_unconfirmed(key))
            {
                let flying = matches!(lookup, Lookup::Reading | Lookup::Void);
                *lookup = if flying { Lookup::Void } else { Lookup::Due };
            }
        }
    }

    pub(super) fn release_read(&mut self, id: AdminRequestId, answer: Answer) {
        for order in self.orders.iter_mut().filter(|order| order.id == id) {
            let Stage::Releasing(lookup) = &mut order.stage else { continue };
            *lookup = match (&lookup, &answer) {
                (Lookup::Reading, Ok(Response::Records(found))) => Lookup::Read(found.clone()),
                _ => Lookup::Due,
            };
        }
    }

    pub(super) fn advance_release(&mut self, index: usize) -> Option<Result<AdminResult, Refusal>> {
        let order = &mut self.orders[index];
        let (call, id) = (Call::Release(order.id), order.entity);
        let Stage::Releasing(lookup) = &mut order.stage else { return None };
        if keys(id).any(|key| self.journal.is_unconfirmed(key)) {
            self.journal.hurry();
            return None;
        }
        match lookup {
            Lookup::Due => {
                *lookup = Lookup::Reading;
                self.ask(call, Request::ReadCold(self.zone, keys(id).map(Key::text).collect()));
                None
            }
            Lookup::Reading | Lookup::Void => None,
            Lookup::Read(found) => {
                let found = std::mem::take(found);
                Some(self.reinstate(id, &found).map(|()| AdminResult::default()))
            }
        }
    }

    fn reinstate(&mut self, id: EntityId, found: &[Option<Bytes>]) -> Result<(), Refusal> {
        let suspected = self.searches.suspects.extract_if(.., |other| *other == id).count() > 0;
        self.searches.makers.retain(|maker| *maker != id);
        self.ghosts.bar(&self.searches.suspects);
        let [Some(record), resting @ ..] = found else {
            // One who made `create` panic is barred without having a record.
            let why = format!("{id} is not quarantined");
            return if suspected { Ok(()) } else { Err(refusal(Cause::NotFound, why)) };
        };
        let live =
            self.world.entity(id).is_some() || self.letters.forwarding_addresses.contains_key(&id);
        if live || resting.iter().any(Option::is_some) {
            return Err(refusal(Cause::Unfit, format!("another copy of {id} is in the world")));
        }
        let unreadable = |why| refusal(Cause::Unfit, format!("cannot read {id}: {why}"));
        let key = Key::Quarantined(id);
        let Kind::Quarantined(entity_record) =
            records::decode_at(&key.text(), record).map_err(unreadable)?
        else {
            return Err(unreadable("it is of another kind".into()));
        };
        let entity = records::entity_from_proto(&*self.game, &entity_record).map_err(unreadable)?;
        let entity_record = EntityRecord { continuity: None, ..entity_record };
        self.journal.delete(key);
        if let Some(player) = id.player() {
            self.searches.void(player);
            self.journal.put(Key::Resting(player), Kind::Resting(entity_record));
        } else {
            self.admit(entity, entity_record, true);
            self.world.mark_dirty(id);
        }
        Ok(())
    }
}
