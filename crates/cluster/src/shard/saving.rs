//! Cutting a zone into commits, stopping it, and starting it again from its records.

use zoneweave::engine::SaveRank;
use zoneweave::{Entity, Game, Tick, ZoneId};
use zoneweave_proto::instance_head::Phase;
use zoneweave_proto::record::Kind;
use zoneweave_proto::{InstanceHead, Traveller, ZoneHead};
use zoneweave_store::{RECIPE, Request, Response, Verdict};

use super::handoff::Passport;
use super::{Call, Ending, Shard, ShardOutput};
use crate::records::{self, Key};
use crate::{Count, MS, RECORD_FORMAT, Start};

/// If its last commit takes longer than this, a zone plays on and tries again later.
const FREEZE_US: u64 = 1000 * MS;

/// How often a zone with nothing else to save notes its tick, while a timer in game time runs.
/// A crash can lengthen such a timer by this much.
const GAME_TIME_US: u64 = 5000 * MS;

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Stop {
    Running,
    /// It stops as soon as no commit is in flight.
    Wanted,
    /// Its last commit is in flight, and nothing may change.
    Frozen {
        until_us: u64,
    },
    Ended,
}

pub struct Restored<G: Game> {
    pub tick: Tick,
    /// The zone has never been committed.
    fresh: bool,
    entities: Vec<(Entity<G>, Traveller)>,
    /// What an instance that is over held.
    stranded: Vec<Traveller>,
}

impl<G: Game> Shard<G> {
    /// Saves everything, transient entities too, and then ends with [`Ending::Stopped`].
    pub fn stop(&mut self, now_us: u64) {
        self.now_us = self.now_us.max(now_us);
        self.rouse();
        if self.stop == Stop::Running {
            self.stop = Stop::Wanted;
            self.flush();
        }
    }

    pub(super) fn restore(&mut self, start: Start) -> Result<(), String> {
        let fresh = start.snapshot.number == 0;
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
                    Kind::Entity(traveller) if self.phase() != Phase::Open => {
                        restored.stranded.push(traveller)
                    }
                    Kind::Entity(traveller) => {
                        let id = records::id_from_proto(traveller.id);
                        if start.quarantine.contains(&id) {
                            self.journal.delete(Key::Entity(id));
                            self.quarantine(id, traveller);
                            self.journal.hurry();
                        } else if !self.stored.insert(id) {
                            Err("its entity is stored twice")?;
                        } else {
                            restored.entities.push((
                                records::entity_from_proto(&*self.game, &traveller)?,
                                traveller,
                            ));
                        }
                    }
                    Kind::Pair(pair) => self.post.restore_pair(pair),
                    Kind::Outgoing(outgoing) => self.post.restore_outgoing(outgoing),
                    Kind::Owed(owed) => self.post.restore_owed(owed),
                    Kind::Trail(trail) => {
                        let passport =
                            Passport { moves: 0, trail: trail.zones, apart: true, home: 0 };
                        self.passports.insert(records::id_from_proto(trail.id), passport);
                    }
                    Kind::Call(call) => self.calls.restore(call),
                    Kind::Waiting(waiting) => self.letters.restore_waiting(waiting),
                    Kind::Stub(stub) => {
                        self.letters
                            .stubs
                            .insert(records::id_from_proto(stub.id), ZoneId(stub.zone));
                    }
                    _ => Err("it is on the wrong shelf")?,
                }
                Ok(())
            });
            outcome.map_err(|why| format!("zone {} cannot read {key:?}: {why}", self.zone))?;
        }
        // One that was not in the last commit is on its way in, and is set aside when it arrives.
        self.ghosts.bar(&start.quarantine);
        self.searches.suspects = start.quarantine;
        self.restored = Some(restored);
        Ok(())
    }

    fn restore_lodge(&mut self, head: InstanceHead) {
        let Some(lodge) = &mut self.lodge else { return };
        self.counts.add(Count::InstanceLost, lodge.restore(head).into());
        // The store is to learn that its last commit is no longer all there is.
        self.journal.hurry();
    }

    pub(super) fn take_in_restored(&mut self) {
        let Some(restored) = self.restored.take() else { return };
        for traveller in restored.stranded {
            let id = records::id_from_proto(traveller.id);
            self.journal.delete(Key::Entity(id));
            if id.player().is_some() {
                self.send_home(traveller, None);
            }
        }
        if restored.fresh && self.phase() == Phase::Open {
            self.world.populate();
            self.journal.hurry();
        }
        for (mut entity, traveller) in restored.entities {
            entity.ran_until(restored.tick);
            let (id, durable) = (entity.id(), entity.is_durable());
            let online = traveller.continuity.is_some();
            let visible =
                entity.visit().is_none_or(|visit| visit.slot.is_some() || self.lodge.is_none());
            self.admit(entity, traveller, visible);
            if !durable {
                self.unstore(id);
            } else if online {
                self.world.mark_unsaved(id);
            }
        }
        let lost = self.passports.keys().filter(|id| self.world.entity(**id).is_none());
        lost.copied().collect::<Vec<_>>().into_iter().for_each(|id| self.bury(id));
    }

    pub(super) fn commit_if_due(&mut self) {
        if self.journal.is_idle() && self.restored.is_none() {
            let thorough = self.now_us >= self.journal.thorough_us + self.tuning.commit_ms * MS;
            let unsaved =
                self.journal.has_staged() || self.world.has_unsaved() || self.letters.changed;
            let timing = self.game_time_due_us().is_some_and(|due_us| self.now_us >= due_us);
            if !unsaved {
                self.clean_us = self.now_us;
            }
            if self.stop == Stop::Wanted {
                self.stop = Stop::Frozen { until_us: self.now_us + FREEZE_US };
                self.cut_everything();
            } else if self.journal.urgent || (thorough && (unsaved || timing)) {
                self.cut(thorough);
            }
        }
        if let Some(commit) = self.journal.poll_commit(self.now_us) {
            self.ask(Call::Commit, Request::Commit(commit));
        }
    }

    /// When the store is next to be told how far game time has got.
    pub(super) fn game_time_due_us(&self) -> Option<u64> {
        self.world.counts_game_time().then_some(self.journal.thorough_us + GAME_TIME_US)
    }

    fn cut(&mut self, thorough: bool) {
        if thorough {
            self.journal.thorough_us = self.now_us;
        }
        for id in self.world.take_unsaved(thorough) {
            let Some(entity) = self.world.entity(id) else { continue };
            self.journal.put(Key::Entity(id), Kind::Entity(self.traveller(entity)));
            self.stored.insert(id);
        }
        self.letters.stage_waiting::<G>(self.world.queue(), &mut self.journal);
        let (SaveRank { version: save_version, size: save_size }, tick) =
            (self.rank, self.world.tick().0);
        let whole = matches!(self.stop, Stop::Frozen { .. });
        let (instance, instances_closed) =
            (self.lodge.as_ref().map(|lodge| lodge.head(whole)), self.doors.closed);
        let head = ZoneHead {
            format: RECORD_FORMAT,
            save_version,
            save_size,
            tick,
            instances_closed,
            instance,
        };
        self.journal.put(Key::Head, Kind::Head(head));
        self.void_stale_releases();
        self.journal.seal(self.now_us);
    }

    fn cut_everything(&mut self) {
        self.world.take_unsaved(true);
        let ids: Vec<_> = self.world.entities().map(Entity::id).collect();
        for id in ids {
            let continuity = id.player().and_then(|player| self.continuity(player));
            let Some(entity) = self.world.entity(id) else { continue };
            let traveller = Traveller { continuity, ..self.traveller(entity) };
            self.journal.put(Key::Entity(id), Kind::Entity(traveller));
            self.stored.insert(id);
        }
        self.cut(true);
    }

    /// The last commit was too slow, so the zone goes on and it will not be the last.
    pub(super) fn thaw(&mut self) {
        if let Stop::Frozen { .. } = self.stop {
            self.stop = Stop::Wanted;
        }
    }

    pub(super) fn committed(&mut self, verdict: Verdict) {
        if verdict != Verdict::Stored
            && self.lodge.as_ref().is_some_and(|lodge| lodge.is_being_deleted())
        {
            return self.closed(Ok(Response::Done));
        }
        if verdict != Verdict::Stored {
            return self.end(Ending::Fenced);
        }
        self.counts.bump(Count::Commit);
        self.journal.stored(self.now_us);
        self.confirm_commands();
        self.confirm_orders();
        if let Stop::Frozen { .. } = self.stop {
            self.end(Ending::Stopped);
        }
    }

    pub(super) fn end(&mut self, ending: Ending) {
        if std::mem::replace(&mut self.stop, Stop::Ended) != Stop::Ended {
            self.outputs.push_back(ShardOutput::Ended(ending));
        }
    }
}
