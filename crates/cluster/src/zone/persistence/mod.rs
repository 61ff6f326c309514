//! When a zone commits, and how it stops.
//!
//! Other parts stage their records in the [`Journal`]. Everything that is saved changes inside a tick,
//! so the state between two ticks is consistent, and a commit is built only then.

mod cold_read;
mod journal;
#[cfg(test)]
mod tests;

use zoneweave::Tick;
use zoneweave_proto::ZoneHead;
use zoneweave_proto::record::Kind;
use zoneweave_store::{CommitResult, Request};

pub use self::cold_read::ColdRead;
pub use self::journal::{CommitNumber, Journal};
use super::context::Context;
use super::output::{Ending, StoreCall, ZoneOutput};
use crate::records::Key;
use crate::{Count, MS, RECORD_FORMAT};

/// How often a zone with nothing else to save commits its tick, while a timer in game time runs.
/// A crash can lengthen such a timer by this much.
const GAME_TIME_COMMIT_US: u64 = 5000 * MS;

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
enum Stop {
    Running,
    /// The last commit is to be built as soon as no other is in flight.
    Wanted,
    /// The last commit is in flight, so nothing may change. The zone waits however slow the commit is.
    /// Only if it stalls is `until_us` set: the zone then plays on, and tries again later.
    Frozen {
        until_us: u64,
    },
    Ended,
}

/// What a commit is to hold.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum CommitScope {
    /// What has changed, but not the entities that have only moved.
    Changes,
    WithMovement,
    /// Also transient entities, and what players need to go on seamlessly on another node.
    Last,
}

/// How a zone unloads.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct Unload {
    /// Its next wake or timer.
    pub due: Option<Tick>,
    /// How long the cluster has been down, in all.
    pub down_us: u64,
}

pub struct Persistence {
    journal: Journal,
    stop: Stop,
    /// While the zone is frozen: whether it then unloads.
    unload: Option<Unload>,
    /// When a commit last included movement.
    movement_saved_us: u64,
    /// When the zone last had nothing to save.
    clean_us: u64,
}

impl Persistence {
    pub fn new(confirmed: u64, cx: &Context) -> Persistence {
        let journal = Journal::new(cx.zone, cx.epoch, confirmed);
        let (stop, clean_us) = (Stop::Running, cx.now_us());
        Persistence { journal, stop, unload: None, movement_saved_us: 0, clean_us }
    }

    pub fn journal(&self) -> &Journal {
        &self.journal
    }

    pub fn journal_mut(&mut self) -> &mut Journal {
        &mut self.journal
    }

    /// Says what to build a commit of, if one is due. The caller stages that, and then calls
    /// [`seal`](Self::seal). `dirty` says that another part has changes that it has yet to stage.
    pub fn plan_commit(
        &mut self,
        dirty: bool,
        counts_game_time: bool,
        cx: &Context,
    ) -> Option<CommitScope> {
        if self.journal.is_in_flight() {
            return None;
        }
        let dirty = dirty || self.journal.has_staged();
        let movement_is_due = cx.now_us() >= self.movement_saved_us + cx.tuning.commit_ms * MS;
        let game_time_is_due = counts_game_time && cx.now_us() >= self.game_time_due_us();
        if !dirty {
            self.clean_us = cx.now_us();
        }
        let scope = if self.stop == Stop::Wanted {
            self.stop = Stop::Frozen { until_us: u64::MAX };
            CommitScope::Last
        } else if movement_is_due && (dirty || game_time_is_due || self.journal.is_requested()) {
            CommitScope::WithMovement
        } else {
            return self.journal.is_requested().then_some(CommitScope::Changes);
        };
        self.movement_saved_us = cx.now_us();
        Some(scope)
    }

    /// Adds the head record, and makes all that is staged the next commit. `of_parts` has the head's
    /// fields that other parts own.
    pub fn seal(&mut self, of_parts: ZoneHead, cx: &Context) {
        let head = ZoneHead {
            format: RECORD_FORMAT,
            save_version: cx.build.rank.version,
            save_size: cx.build.rank.size,
            whole: self.is_frozen(),
            unloaded_down_us: self.unload.filter(|_| self.is_frozen()).map(|unload| unload.down_us),
            ..of_parts
        };
        self.journal.put(Key::Head, Kind::Head(head));
        self.journal.seal(cx.now_us());
    }

    /// Sends the sealed commit, or sends it again, if that is due.
    pub fn send_commit(&mut self, cx: &mut Context) {
        if let Stop::Frozen { until_us } = &mut self.stop
            && self.journal.is_stalled(cx.now_us())
        {
            *until_us = cx.now_us();
        }
        if let Some(commit) = self.journal.poll_commit(cx.now_us()) {
            cx.ask_store(StoreCall::Commit, Request::Commit(commit));
        }
    }

    /// Takes the store's verdict on the commit in flight, and says whether it was stored.
    pub fn handle_commit_result(&mut self, result: CommitResult, cx: &mut Context) -> bool {
        match result {
            CommitResult::Stored => {
                cx.counts.bump(Count::Commit);
                self.journal.on_stored(cx.now_us());
            }
            CommitResult::Fenced => self.end(Ending::Fenced, cx),
            CommitResult::Gap => self.end(Ending::Forgotten, cx),
        }
        result == CommitResult::Stored
    }

    /// When the store is next to be told how far game time has got, if a timer depends on that.
    pub fn game_time_due_us(&self) -> u64 {
        self.movement_saved_us + GAME_TIME_COMMIT_US
    }

    /// The age of the last commit, leaving out any time in which there was nothing to save.
    pub fn commit_age_us(&self, now_us: u64) -> u64 {
        now_us - self.clean_us.max(self.journal.stored_us())
    }

    /// Notes that there has been nothing to save until now.
    pub fn mark_clean(&mut self, now_us: u64) {
        self.clean_us = now_us;
    }

    /// Begins the stop sequence, and says whether it had not begun before.
    pub fn request_stop(&mut self) -> bool {
        let running = self.stop == Stop::Running;
        if running {
            self.stop = Stop::Wanted;
        }
        running
    }

    /// Before each last commit is sealed, says whether the zone unloads with it or is to run elsewhere.
    pub fn set_unload(&mut self, unload: Option<Unload>) {
        self.unload = unload;
    }

    /// Ends a frozen zone, all of which the store has.
    pub fn finish_stop(&mut self, cx: &mut Context) {
        let unloaded = self.unload.map(|Unload { due, .. }| Ending::Unloaded { due });
        self.end(unloaded.unwrap_or(Ending::Stopped), cx);
    }

    /// If the zone is frozen or has ended, the earliest time for its next tick.
    pub fn paused_until_us(&self) -> Option<u64> {
        match self.stop {
            Stop::Frozen { until_us } => Some(until_us),
            Stop::Ended => Some(u64::MAX),
            Stop::Running | Stop::Wanted => None,
        }
    }

    /// Whether the latest commit is meant to be the last.
    pub fn is_frozen(&self) -> bool {
        matches!(self.stop, Stop::Frozen { .. })
    }

    /// A tick is about to run, so a commit that has stalled will not be the last after all.
    pub fn thaw(&mut self) {
        if self.is_frozen() {
            self.stop = Stop::Wanted;
        }
    }

    pub fn has_ended(&self) -> bool {
        self.stop == Stop::Ended
    }

    /// Only the first ending is reported.
    pub fn end(&mut self, ending: Ending, cx: &mut Context) {
        if std::mem::replace(&mut self.stop, Stop::Ended) != Stop::Ended {
            cx.emit(ZoneOutput::Ended(ending));
        }
    }

    pub fn is_idle(&self) -> bool {
        self.stop == Stop::Running && self.journal.is_idle()
    }

    pub fn check_invariants(&self) {
        assert!(!self.is_frozen() || self.journal.is_in_flight(), "a frozen zone awaits a commit");
    }
}
