//! Decides what the hooks of one tick may spawn, send, show and record, and counts what they are refused.
//!
//! It sees only sizes, never the game's values.

use zoneweave::{EntityId, LimitError, SendError};

use crate::quota::{Holder, Quota};
use crate::refusal_log::RefusalLog;
use crate::{Audience, Delivery};

/// A hook that spawns, posts or records more than this is taken to be in an endless loop.
const MAX_PER_HOOK: usize = 1 << 20;
/// About what the zone counts for an entry beside its value.
const ENTRY_OVERHEAD_BYTES: usize = 300;

/// Counts what game code asked for and did not get.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
pub struct Refused {
    /// Positions outside the world.
    pub positions: u64,
    /// Mail that met a full outbox.
    pub sends: u64,
    /// Mail and entries past the limit of size or depth.
    pub too_large: u64,
    /// Tells past the limit for a tick.
    pub tells: u64,
    /// Events past the limit for a tick.
    pub events: u64,
    /// Events past the limit of size or depth.
    pub oversized: u64,
    /// Spawns past the limit of their family or their zone.
    pub spawns: u64,
    /// Hooks that were undone.
    pub undone: u64,
    /// The last hook that was undone: its entity, and why.
    pub last_undone: Option<(EntityId, LimitError)>,
}

impl Refused {
    pub(crate) fn note_undone(&mut self, id: EntityId, why: LimitError) {
        self.undone += 1;
        self.last_undone = Some((id, why));
    }

    pub(crate) fn absorb(&mut self, other: Refused) {
        self.positions += other.positions;
        self.sends += other.sends;
        self.too_large += other.too_large;
        self.tells += other.tells;
        self.events += other.events;
        self.oversized += other.oversized;
        self.spawns += other.spawns;
        self.undone += other.undone;
        self.last_undone = other.last_undone.or(self.last_undone);
    }
}

/// The part of the budget that starts afresh for each hook.
#[derive(Clone, Copy, Default)]
struct RunningHook {
    holder: Holder,
    /// How many entities it could spawn when it began.
    spawn_room: usize,
    spawned: usize,
    /// Whether it could post when it began.
    may_post: bool,
    posted: usize,
    /// Whether it could record when it began.
    may_record: bool,
    recorded: usize,
    is_site: bool,
    defers_reply: bool,
    /// Whether it has spawned or sent something that must be saved together with its entity.
    must_save: bool,
    undo_reason: Option<LimitError>,
    /// Why a tell, an event or an entry's value was dropped, until `check_limits` has reported that.
    drop_reason: Option<LimitError>,
}

#[derive(Clone)]
pub(crate) struct Budget {
    outbox: Quota,
    /// With `None`, calls count as letters.
    calls: Option<Quota>,
    tells: Quota,
    events: Quota,
    broadcasts: Quota,
    entry_room_bytes: usize,
    /// A site's mail is being delivered. It comes once, so no lack of room may undo its hooks.
    is_site_mail: bool,
    refusal_log: RefusalLog,
    hook: RunningHook,
}

impl Budget {
    /// For a tick in which at most so many letters may be sent.
    pub fn new(letters: usize) -> Budget {
        Budget {
            outbox: Quota::plain(letters),
            calls: None,
            tells: Quota::of_messages(),
            events: Quota::of_messages(),
            broadcasts: Quota::of_broadcasts(),
            entry_room_bytes: usize::MAX,
            is_site_mail: false,
            refusal_log: RefusalLog::default(),
            hook: RunningHook::default(),
        }
    }

    /// Replaces the plain limit on letters by quotas that know who holds how much.
    pub fn share_outbox(&mut self, outbox: Quota, calls: Quota) {
        (self.outbox, self.calls) = (outbox, Some(calls));
    }

    /// See [`Quota::set_share`].
    pub fn set_outbox_share(&mut self, share: usize, senders: &[EntityId]) {
        self.outbox.set_share(share, senders);
    }

    pub fn refusal_log(&self) -> &RefusalLog {
        &self.refusal_log
    }

    /// See [`RefusalLog::dictate`].
    pub fn dictate_refusals(&mut self, refused: Vec<u32>) {
        self.refusal_log.dictate(refused);
    }

    #[inline]
    pub fn begin_hook(&mut self, holder: Holder, spawn_room: usize) {
        let may_post = self.is_site_mail || self.has_room_to_post(holder.id);
        let may_record = self.is_site_mail || self.has_room_to_record();
        let spawn_room = if self.is_site_mail { usize::MAX } else { spawn_room };
        self.hook =
            RunningHook { holder, spawn_room, may_post, may_record, ..RunningHook::default() };
    }

    /// Begins a hook that runs for no entity, and so cannot be undone.
    pub fn begin_site_hook(&mut self) {
        self.hook = RunningHook { may_record: true, is_site: true, ..RunningHook::default() };
    }

    pub fn set_site_mail(&mut self, is_site_mail: bool) {
        self.is_site_mail = is_site_mail;
    }

    pub fn limit_entries(&mut self, room_bytes: usize) {
        self.entry_room_bytes = room_bytes;
    }

    #[inline]
    pub fn has_room_to_record(&self) -> bool {
        self.entry_room_bytes > 0
    }

    /// Refuses none of this hook's entries for lack of room.
    pub fn allow_entries(&mut self) {
        self.hook.may_record = true;
    }

    /// Charges for an entry, and says whether it is allowed. If it is not, the hook is to be undone. A hook
    /// that began with room kept no copy of `me`, so it may overshoot.
    pub fn take_entry(&mut self, bytes: usize) -> bool {
        if !self.refusal_log.attempt(self.hook.may_record) {
            self.undo_hook(LimitError::TooMuchMail);
            return false;
        }
        self.hook.recorded += 1;
        assert!(self.hook.recorded <= MAX_PER_HOOK, "{} records without end", self.me());
        self.entry_room_bytes = self.entry_room_bytes.saturating_sub(bytes + ENTRY_OVERHEAD_BYTES);
        self.hook.must_save = true;
        true
    }

    /// Notes that an entry goes without its value.
    pub fn drop_entry_value(&mut self, why: LimitError, refused: &mut Refused) {
        refused.too_large += 1;
        self.hook.drop_reason = Some(why);
    }

    /// The entity whose hook is running, unless that is a site's.
    pub fn author(&self) -> Option<EntityId> {
        (!self.hook.is_site).then_some(self.me())
    }

    /// Refuses none of this hook's posts.
    pub fn allow_posts(&mut self) {
        self.hook.may_post = true;
    }

    #[inline]
    pub fn has_room_to_post(&self, id: EntityId) -> bool {
        self.outbox.has_room_to_post(id)
    }

    /// Charges for a post, and says whether it is allowed. If it is not, the hook is to be undone. A hook
    /// that began with room kept no copy of `me`, so it may overshoot.
    pub fn take_post(&mut self, bytes: usize, refused: &mut Refused) -> bool {
        if !self.hook.may_post {
            refused.sends += 1;
            self.undo_hook(LimitError::TooMuchMail);
            return false;
        }
        self.hook.posted += 1;
        assert!(self.hook.posted <= MAX_PER_HOOK, "{} posts without end", self.me());
        self.outbox.charge(self.hook.holder, bytes);
        self.hook.must_save = true;
        true
    }

    pub fn defer_reply(&mut self) {
        self.hook.defers_reply = true;
    }

    /// Whether the last hook asked for its reply to wait.
    pub fn defers_reply(&self) -> bool {
        self.hook.defers_reply
    }

    /// The entity whose hook is running.
    #[inline]
    pub fn me(&self) -> EntityId {
        self.hook.holder.id
    }

    /// Whether the hook has spawned or sent something that must be saved together with its entity.
    #[inline]
    pub fn must_save(&self) -> bool {
        self.hook.must_save
    }

    /// Why the hook is to be undone, if it is.
    #[inline]
    pub fn undo_reason(&self) -> Option<LimitError> {
        self.hook.undo_reason
    }

    pub fn undo_hook(&mut self, why: LimitError) {
        self.hook.undo_reason = Some(why);
    }

    /// Reports a limit that the hook has passed. A dropped message is reported only once.
    pub fn check(&mut self) -> Result<(), LimitError> {
        let drop_reason = self.hook.drop_reason.take();
        self.hook.undo_reason.or(drop_reason).map_or(Ok(()), Err)
    }

    /// Whether the hook could spawn anything when it began.
    pub fn began_with_spawn_room(&self) -> bool {
        self.hook.spawn_room > 0
    }

    pub fn has_spawn_room(&self) -> bool {
        self.hook.spawned < self.hook.spawn_room
    }

    pub fn take_spawn(&mut self, has_room: bool, refused: &mut Refused) -> Result<(), LimitError> {
        if !self.refusal_log.attempt(has_room) {
            refused.spawns += 1;
            return Err(LimitError::TooManySpawns);
        }
        self.hook.spawned += 1;
        assert!(self.hook.spawned <= MAX_PER_HOOK, "{} spawns without end", self.me());
        self.hook.must_save = true;
        Ok(())
    }

    /// Charges for a letter, a call or a tell, given its size or why it has none.
    pub fn take_mail(
        &mut self,
        delivery: Delivery,
        bytes: Result<usize, SendError>,
        refused: &mut Refused,
    ) -> Result<(), SendError> {
        let quota = match (delivery, &mut self.calls) {
            (Delivery::Told, _) => &mut self.tells,
            (Delivery::Call, Some(calls)) => calls,
            _ => &mut self.outbox,
        };
        let why = match bytes {
            Ok(bytes) if quota.take(self.hook.holder, bytes, &mut self.refusal_log) => {
                self.hook.must_save |= delivery != Delivery::Told;
                return Ok(());
            }
            Ok(_) => SendError::OutboxFull,
            Err(why) => why,
        };
        let (count, drop_reason) = match (why, delivery) {
            (SendError::OutboxFull, Delivery::Told) => {
                (&mut refused.tells, LimitError::TooManyMessages)
            }
            (SendError::OutboxFull, _) => (&mut refused.sends, LimitError::TooManyMessages),
            (SendError::InvalidName, Delivery::Told) => {
                (&mut refused.tells, LimitError::InvalidName)
            }
            (SendError::InvalidName, _) => return Err(why),
            (SendError::TooDeep, _) => (&mut refused.too_large, LimitError::TooDeep),
            _ => (&mut refused.too_large, LimitError::TooLarge),
        };
        *count += 1;
        // `tell` returns nothing, so only `check_limits` can report its failure.
        if delivery == Delivery::Told {
            self.hook.drop_reason = Some(drop_reason);
        }
        Err(why)
    }

    /// Charges for an event, given its size or why it has none. Says whether it is to be shown.
    pub fn take_event(
        &mut self,
        audience: Audience,
        bytes: Result<usize, LimitError>,
        refused: &mut Refused,
    ) -> bool {
        let bytes = match bytes {
            Ok(bytes) => bytes,
            Err(why) => {
                refused.oversized += 1;
                self.hook.drop_reason = Some(why);
                return false;
            }
        };
        let (holder, log) = (self.hook.holder, &mut self.refusal_log);
        let allowed = (audience != Audience::World || self.broadcasts.take(holder, bytes, log))
            && self.events.take(holder, bytes, log);
        if !allowed {
            refused.events += 1;
            self.hook.drop_reason = Some(LimitError::TooManyMessages);
        }
        allowed
    }
}
