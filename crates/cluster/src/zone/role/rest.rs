//! When a persistent instance goes to rest, and taking its entities out of the world for that.

use zoneweave::Tick;

use crate::SECOND;
use crate::zone::residents::{ResidentDeps, Residents};

/// An instance stays open this long after its last player, letter or admin request, as more may follow.
const IDLE_US: u64 = 2 * SECOND;
/// How much longer it waits for its entities to stop mailing each other. That mail then rests with them.
const CHATTER_US: u64 = 3 * SECOND;

pub struct Rest {
    /// Until then the instance stays open.
    due_us: u64,
    /// Once the entities rest: the last tick that they ran. Their timers in game time go on from it.
    last_tick: Option<Tick>,
}

impl Rest {
    /// Unless something else comes first, the instance waits until `due_us` for a player.
    pub fn new(due_us: u64) -> Rest {
        Rest { due_us, last_tick: None }
    }

    pub fn last_tick(&self) -> Option<Tick> {
        self.last_tick
    }

    pub fn note_activity(&mut self, now_us: u64) {
        self.due_us = now_us + IDLE_US;
    }

    /// Notes that the entities are in the store, and are not to run again before the next run.
    pub fn begin(&mut self, last_tick: Tick, deps: &mut ResidentDeps<'_>) {
        self.last_tick = Some(last_tick);
        deps.mail.keep_letters_for_next_run();
    }

    /// After a tick, puts the entities to rest if it is time, and says whether the instance can now close.
    pub fn try_begin(&mut self, residents: &mut Residents, deps: &mut ResidentDeps<'_>) -> bool {
        let now_us = deps.cx.now_us();
        if residents.table().player_count() > 0 {
            self.note_activity(now_us);
        }
        if now_us < self.due_us {
            return false;
        }
        // The answers then come as letters from the relay, which wake the instance.
        deps.mail.pass_calls_to_relay(deps.cx, deps.journal);
        let is_chattering = deps.world.has_queued_mail() && now_us < self.due_us + CHATTER_US;
        if is_chattering || deps.mail.has_business_outside() {
            return false;
        }
        if self.last_tick.is_none() {
            residents.put_to_rest(deps);
            self.begin(deps.world.tick(), deps);
        }
        true
    }
}
