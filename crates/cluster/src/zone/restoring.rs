//! Starting a zone again from its records. They are read at once, and the entities among them enter
//! the world in its first tick.

use prost::Message;
use zoneweave::codec::TOO_DEEP;
use zoneweave::{Entity, Game, Tick, ZoneId};
use zoneweave_engine::SaveRank;
use zoneweave_proto::instance_head::Phase;
use zoneweave_proto::record::Kind;
use zoneweave_proto::{EntityRecord, InstanceHead, ZoneHead};
use zoneweave_store::RECIPE;

use super::handoff::Passport;
use super::{ZoneMachine, quarantine};
use crate::records::{self, Key};
use crate::{Count, RECORD_FORMAT, Start};

pub struct Restored<G: Game> {
    pub tick: Tick,
    /// The zone has never been committed.
    fresh: bool,
    entities: Vec<(Entity<G>, EntityRecord)>,
    /// What an instance that is over held.
    stranded: Vec<EntityRecord>,
}

impl<G: Game> ZoneMachine<G> {
    pub(super) fn restore(&mut self, start: Start) -> Result<(), String> {
        let (fresh, makers) = (start.snapshot.number == 0, quarantine::makers(&start));
        let mut restored =
            Restored { tick: Tick(0), fresh, entities: Vec::new(), stranded: Vec::new() };
        // The head goes first, as it explains best why a newer build's records are refused.
        let head = Key::Head.text();
        let records =
            start.snapshot.records.iter().filter(|r| self.lodge.is_none() || r.0 != RECIPE);
        let (heads, rest): (Vec<_>, _) = records.partition(|r| r.0 == head);
        // Every commit writes the head, so the store has lost either it or the commit number.
        if heads.is_empty() != fresh || (fresh && !rest.is_empty()) {
            let lost = if fresh { "commit number" } else { "\"head\" record" };
            return Err(format!("zone {} has lost its {lost}", self.zone));
        }
        if fresh {
            self.restore_lodge(InstanceHead::default());
        }
        for (key, bytes) in heads.into_iter().chain(rest) {
            let outcome = records::decode_at(key, bytes).and_then(|kind| {
                match kind {
                    Kind::Head(ZoneHead { format, .. }) if format > RECORD_FORMAT => {
                        Err(format!(
                            "it has format {format}, and this build reads {RECORD_FORMAT}"
                        ))?;
                    }
                    Kind::Head(head) => {
                        self.rank
                            .check(SaveRank { version: head.save_version, size: head.save_size })?;
                        (restored.tick, self.doors.closed) =
                            (Tick(head.tick), head.instances_closed);
                        self.restore_lodge(head.instance.unwrap_or_default());
                    }
                    Kind::Entity(entity_record) if self.phase() != Phase::Open => {
                        restored.stranded.push(entity_record)
                    }
                    Kind::Entity(entity_record) => {
                        let id = records::id_from_proto(entity_record.id);
                        let read = || records::entity_from_proto(&*self.game, &entity_record);
                        let is_suspect = start.quarantine.contains(&id) || makers.contains(&id);
                        match (!is_suspect).then(read) {
                            Some(Ok(_)) if !self.stored.insert(id) => {
                                Err("its entity is stored twice")?
                            }
                            Some(Ok(entity)) => restored.entities.push((entity, entity_record)),
                            // No build can read one that is too deep, so the zone does not wait for one.
                            Some(Err(why)) if !why.ends_with(TOO_DEEP) || self.lodge.is_some() => {
                                Err(why)?
                            }
                            _ => {
                                self.journal.delete(Key::Entity(id));
                                self.quarantine(id, entity_record);
                            }
                        }
                    }
                    Kind::Pair(pair) => self.post.restore_pair(pair),
                    Kind::Outgoing(outgoing) => self.post.restore_outgoing(outgoing),
                    Kind::DirectoryWrite(owed) => self.post.restore_owed(owed),
                    Kind::Trail(trail) => {
                        let passport =
                            Passport { moves: 0, trail: trail.zones, apart: true, home: 0 };
                        self.passports.insert(records::id_from_proto(trail.id), passport);
                    }
                    Kind::Call(call) => self.calls.restore(call),
                    Kind::Waiting(waiting) => self.letters.restore_waiting(waiting),
                    Kind::ForwardingAddress(forwarding_address) => {
                        self.letters.forwarding_addresses.insert(
                            records::id_from_proto(forwarding_address.id),
                            ZoneId(forwarding_address.zone),
                        );
                    }
                    _ => Err("it is on the wrong shelf")?,
                }
                Ok(())
            });
            outcome.map_err(|why| format!("zone {} cannot read {key:?}: {why}", self.zone))?;
        }
        // One that was not in the last commit is on its way in, and is set aside when it arrives.
        self.ghosts.bar(&start.quarantine);
        (self.searches.suspects, self.searches.makers) = (start.quarantine, makers);
        self.restored = Some(restored);
        // Before any hook runs, as the next entity may hang too and this zone never get to commit.
        if self.lodge.is_none() && self.journal.has_staged() {
            self.journal.seal(self.now_us);
            self.commit_if_due();
        }
        Ok(())
    }

    fn restore_lodge(&mut self, head: InstanceHead) {
        let Some(lodge) = &mut self.lodge else { return };
        self.counts.add(Count::InstanceLost, lodge.restore(head).into());
        // The store is to learn that its last commit is no longer all there is.
        self.journal.hurry();
    }

    pub(super) fn take_in_restored(&mut self) {
        let Some(mut restored) = self.restored.take() else { return };
        // One who is too large for a message would hold up all behind them.
        restored.stranded.sort_by_key(EntityRecord::encoded_len);
        for entity_record in restored.stranded {
            let id = records::id_from_proto(entity_record.id);
            self.journal.delete(Key::Entity(id));
            if id.player().is_some() {
                self.send_home(entity_record, None);
            } else {
                self.leave_behind(entity_record);
            }
        }
        if restored.fresh && self.phase() == Phase::Open {
            self.world.populate();
            self.journal.hurry();
        }
        for (mut entity, entity_record) in restored.entities {
            entity.ran_until(restored.tick);
            let (id, durable) = (entity.id(), entity.is_durable());
            let online = entity_record.continuity.is_some();
            let visible =
                entity.visit().is_none_or(|visit| visit.slot.is_some() || self.lodge.is_none());
            self.admit(entity, entity_record, visible);
            if !durable {
                self.unstore(id);
            } else if online {
                self.world.mark_dirty(id);
            }
        }
        let lost = self.passports.keys().filter(|id| self.world.entity(**id).is_none());
        lost.copied().collect::<Vec<_>>().into_iter().for_each(|id| self.bury(id));
    }
}
