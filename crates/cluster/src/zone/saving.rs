//! Cutting a zone into commits, and stopping it.

use std::collections::BTreeSet;

use zoneweave::{Entity, Game};
use zoneweave_engine::SaveRank;
use zoneweave_proto::record::Kind;
use zoneweave_proto::{EntityRecord, ZoneHead};
use zoneweave_store::{Request, Response, Verdict};

use super::{Call, Ending, ZoneMachine, ZoneOutput};
use crate::records::Key;
use crate::{Count, MS, RECORD_FORMAT};

/// How often a zone with nothing else to save notes its tick, while a timer in game time runs.
/// A crash can lengthen such a timer by this much.
const GAME_TIME_US: u64 = 5000 * MS;

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Stop {
    Running,
    /// It stops as soon as no commit is in flight.
    Wanted,
    /// Its last commit is in flight, and nothing may change. However slow that is, the zone waits
    /// for it. Only if it stalls is `until_us` set, and the zone plays on and tries again later.
    Frozen {
        until_us: u64,
    },
    Ended,
}

impl<G: Game> ZoneMachine<G> {
    /// Saves everything, transient entities too, and then ends with [`Ending::Stopped`].
    pub fn stop(&mut self, now_us: u64) {
        self.now_us = self.now_us.max(now_us);
        self.rouse();
        if self.stop == Stop::Running {
            self.stop = Stop::Wanted;
            self.flush();
        }
    }

    pub(super) fn commit_if_due(&mut self) {
        if self.journal.is_idle() && self.restored.is_none() {
            let thorough = self.now_us >= self.journal.thorough_us + self.tuning.commit_ms * MS;
            let dirty = self.journal.has_staged() || self.world.has_dirty() || self.letters.changed;
            let timing = self.game_time_due_us().is_some_and(|due_us| self.now_us >= due_us);
            if !dirty {
                self.clean_us = self.now_us;
            }
            if self.stop == Stop::Wanted {
                self.stop = Stop::Frozen { until_us: u64::MAX };
                self.cut_last();
            } else if self.journal.urgent || (thorough && (dirty || timing)) {
                self.cut(thorough);
            }
        }
        if let Stop::Frozen { until_us } = &mut self.stop
            && self.journal.is_stalled(self.now_us)
        {
            *until_us = self.now_us;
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
        for id in self.world.take_dirty(thorough) {
            let Some(entity) = self.world.entity(id) else { continue };
            let entity_record = self.entity_record(entity);
            self.check_save_size(id, &entity_record);
            self.journal.put(Key::Entity(id), Kind::Entity(entity_record));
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

    /// Beside what is dirty, the last commit holds what no other does: transient entities, and what
    /// players need to go on seamlessly.
    fn cut_last(&mut self) {
        let mut ids = BTreeSet::from_iter(self.world.take_dirty(true));
        let extra = self.world.entities().filter(|e| !e.is_durable() || e.id().player().is_some());
        ids.extend(extra.map(Entity::id));
        for id in ids {
            let continuity = id.player().and_then(|player| self.continuity(player));
            let Some(entity) = self.world.entity(id) else { continue };
            let entity_record = EntityRecord { continuity, ..self.entity_record(entity) };
            self.journal.put(Key::Entity(id), Kind::Entity(entity_record));
            self.stored.insert(id);
        }
        self.cut(true);
    }

    /// The last commit has stalled, so the zone goes on and it will not be the last.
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
        match verdict {
            Verdict::Stored => {}
            Verdict::Fenced => return self.end(Ending::Fenced),
            Verdict::Gap => return self.end(Ending::Forgotten),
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
            self.outputs.push_back(ZoneOutput::Ended(ending));
        }
    }
}
