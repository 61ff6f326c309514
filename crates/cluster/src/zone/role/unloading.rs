//! When a zone of the grid unloads, and how much game time has passed when it is loaded again.

use zoneweave::Tick;
use zoneweave::internal::WorldInfoExt;
use zoneweave_store::LOAD_AHEAD_US;

use crate::zone::context::Context;
use crate::zone::ghosts::GRANT_US;
use crate::zone::persistence::{CommitNumber, Journal, Unload};
use crate::{MS, SECOND, Start, records};

/// A zone that nobody has used stays this long after its last work.
const UNUSED_US: u64 = 2 * SECOND;
/// A zone with a wake or a timer due this soon stays, as it would be loaded again almost at once.
const SOON_US: u64 = LOAD_AHEAD_US + 2 * SECOND;

pub struct Unloading {
    /// It has not been idle for long enough before this.
    idle_until_us: u64,
    /// Another zone needs it until this.
    needed_until_us: u64,
    /// One of its own entities moved or ran a hook in the last tick.
    is_stirring: bool,
    /// How long the cluster has been down, in all.
    down_us: u64,
    /// Until the first tick: what that was when the zone unloaded, if its last commit says that it did.
    unloaded_down_us: Option<u64>,
    /// The commit with which it unloaded, for as long as no entity has stirred since.
    unloaded_with: Option<CommitNumber>,
}

impl Unloading {
    /// A head that cannot be read keeps the zone from starting, so it need not be reported here.
    pub fn new(start: &Start, cx: &Context) -> Unloading {
        let head = records::find_head(&start.snapshot.records);
        let unloaded_down_us = head.and_then(|head| head.unloaded_down_us);
        // After a move or a crash, the zone's players may be on their way back to it.
        let was_running = start.snapshot.number > 0 && unloaded_down_us.is_none();
        Unloading {
            idle_until_us: cx.now_us() + UNUSED_US,
            needed_until_us: if was_running { cx.now_us() + UNUSED_US } else { 0 },
            is_stirring: true,
            down_us: start.down_us,
            unloaded_down_us,
            unloaded_with: None,
        }
    }

    /// Before the first tick: whether the zone had unloaded.
    pub fn had_unloaded(&self) -> bool {
        self.unloaded_down_us.is_some()
    }

    /// In the first tick of a zone that had unloaded: the tick until which it counts as having run. That
    /// leaves out the time for which the cluster has been down since.
    pub fn resume(&mut self, now: Tick, journal: &Journal, cx: &Context) -> Option<Tick> {
        let down_us = self.down_us.saturating_sub(self.unloaded_down_us.take()?);
        self.unloaded_with = Some(journal.confirmed());
        Some(now - 1 - cx.info.ticks(down_us / MS))
    }

    pub fn set_down(&mut self, down_us: u64) {
        self.down_us = self.down_us.max(down_us);
    }

    /// Notes a player, a hook, mail or an admin request. More of those are likely to follow.
    pub fn note_use(&mut self, cx: &Context) {
        let until_us = cx.now_us().saturating_add(cx.tuning.unload_after_ms.saturating_mul(MS));
        self.idle_until_us = self.idle_until_us.max(until_us);
    }

    /// Notes any other work, such as making the body of a player who starts elsewhere.
    pub fn note_work(&mut self, now_us: u64) {
        self.idle_until_us = self.idle_until_us.max(now_us + UNUSED_US);
    }

    pub fn note_needed(&mut self, now_us: u64) {
        self.needed_until_us = now_us + GRANT_US;
    }

    /// Notes that an entity may differ from the store's copy, in a way that no commit is made for.
    pub fn note_change(&mut self) {
        self.unloaded_with = None;
    }

    /// After each tick. In the first, all entities stir just by being admitted.
    pub fn end_tick(&mut self, is_stirring: bool, is_first: bool, cx: &Context) {
        self.is_stirring = is_stirring;
        if is_stirring && !is_first {
            self.note_change();
            self.note_use(cx);
        }
    }

    /// The earliest time at which the zone unloads by itself.
    pub fn earliest_us(&self) -> u64 {
        self.idle_until_us.max(self.needed_until_us)
    }

    /// Whether a zone with no work could unload now, however lately it was used.
    pub fn is_free(&self, next_timer: Option<Tick>, cx: &Context) -> bool {
        let soon = cx.info.tick_at(cx.now_us() + SOON_US);
        !self.is_stirring
            && cx.now_us() >= self.needed_until_us
            && next_timer.is_none_or(|due| due > soon)
    }

    pub fn unload(&self, due: Option<Tick>) -> Unload {
        Unload { due, down_us: self.down_us }
    }

    /// Whether the commit with which the zone last unloaded still holds all of it.
    pub fn is_unchanged(&self, journal: &Journal) -> bool {
        self.unloaded_with == Some(journal.sealed()) && !journal.has_staged()
    }
}
