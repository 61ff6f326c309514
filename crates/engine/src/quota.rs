//! Zone-wide limits, shared so that one entity cannot use up another's part.
//!
//! Up to its capacity a quota is first come, first served. Past that, an entity that holds almost
//! nothing still gets through, until its family holds twice the capacity or everyone together eight times.

use rustc_hash::FxHashMap;
use zoneweave::{EntityId, State};

use crate::refusal_log::RefusalLog;

/// What an entity may hold of a quota that is full. It is enough for the letters of one trade.
pub const QUOTA_RESERVE: usize = 4;
/// The most that one family may hold, as a multiple of the capacity.
const FAMILY_CEILING: usize = 2;
/// The hard limit of a quota, as a multiple of its capacity.
pub const QUOTA_CEILING: usize = 8;

/// One entity may hold one part in this many of an outbox, or `MIN_OUTBOX_SHARE` if that is more.
const OUTBOX_PARTS: usize = 8;
const MIN_OUTBOX_SHARE: usize = 16;
/// A letter or a call counts as one more unit for each of this many bytes.
const LETTER_UNIT_BYTES: usize = 16 << 10;

/// However small an outbox is, it takes this many posts.
const MIN_POSTS: usize = 1024;

/// A tick has room for this many tells, and as many events.
const MAX_MESSAGES: usize = 1 << 16;
/// A tell or an event counts as one more unit for each of this many bytes, so that all those of one
/// tick fit in a message between zones.
const MESSAGE_UNIT_BYTES: usize = 64;
/// Each broadcast costs a message to every client in the world.
const MAX_BROADCASTS: usize = 16;

/// The mail, or the calls, that a zone has yet to deliver. Recordings hold these.
#[derive(State, Clone, Debug, Default, PartialEq)]
pub struct Backlog {
    capacity: u64,
    /// The messages that count against no entity, such as handoffs.
    unowned: u64,
    /// Each sender, once for each unit that it holds.
    senders: Vec<EntityId>,
}

impl Backlog {
    /// With no letters yet.
    pub fn new(capacity: usize, unowned: usize) -> Backlog {
        Backlog { capacity: capacity as u64, unowned: unowned as u64, senders: Vec::new() }
    }

    /// Adds a letter or a call of this size.
    pub fn add(&mut self, sender: EntityId, bytes: usize) {
        self.senders.extend(std::iter::repeat_n(sender, 1 + bytes / LETTER_UNIT_BYTES));
    }

    /// A rounded copy for full-sync clients. The exact figures would show them when a spectator or a
    /// server-only entity sends mail.
    pub(crate) fn coarsened(mut self, is_hidden: &dyn Fn(EntityId) -> bool) -> Backlog {
        const STEP: usize = 1024;
        self.senders.retain(|id| !is_hidden(*id));
        if self.senders.len() < STEP {
            self.senders.clear();
        }
        self.unowned -= self.unowned % STEP as u64;
        self
    }
}

/// An entity that asks for some of a quota.
#[derive(Clone, Copy, Debug, Default)]
pub(crate) struct Holder {
    pub id: EntityId,
    pub founder: EntityId,
}

/// One limit, and who holds how much of it.
#[derive(Clone, Debug, Default)]
pub(crate) struct Quota {
    capacity: usize,
    /// The most that one entity may hold while there is room. With `None`, it may hold all.
    share: Option<usize>,
    reserve: usize,
    /// Whether a player keeps their reserve even when the quota is past its hard limit.
    favours_players: bool,
    unit_bytes: usize,
    used: usize,
    /// What named entities have posted past their shares, up to the ceiling of each. It is kept out of
    /// `used`, where one entity's posts would leave the others of its partition no room to send.
    past_shares: usize,
    /// With no `share`, only what is taken past the capacity is noted, so most ticks never write this map.
    held: FxHashMap<EntityId, usize>,
    /// What each family holds, by its founder.
    families: FxHashMap<EntityId, usize>,
}

impl Quota {
    /// First come, first served, whatever the sizes.
    pub fn plain(capacity: usize) -> Quota {
        Quota { capacity, unit_bytes: usize::MAX, ..Quota::default() }
    }

    /// For one tick's tells, or its events.
    pub fn of_messages() -> Quota {
        Quota {
            reserve: QUOTA_RESERVE,
            unit_bytes: MESSAGE_UNIT_BYTES,
            ..Quota::plain(MAX_MESSAGES)
        }
    }

    pub fn of_broadcasts() -> Quota {
        Quota { reserve: 1, share: Some(MAX_BROADCASTS), ..Quota::plain(MAX_BROADCASTS) }
    }

    pub fn of_backlog(backlog: &Backlog, holder: &dyn Fn(EntityId) -> Holder) -> Quota {
        let size = |count| usize::try_from(count).unwrap_or(usize::MAX);
        let capacity = size(backlog.capacity);
        let mut quota = Quota {
            share: Some((capacity / OUTBOX_PARTS).max(MIN_OUTBOX_SHARE)),
            reserve: QUOTA_RESERVE,
            favours_players: true,
            unit_bytes: LETTER_UNIT_BYTES,
            used: size(backlog.unowned),
            ..Quota::plain(capacity)
        };
        for sender in &backlog.senders {
            quota.charge(holder(*sender), 0);
        }
        quota
    }

    /// Limits what each entity may hold. Each of `holders` holds one unit already, which was taken off
    /// the capacity before.
    pub fn set_share(&mut self, share: usize, holders: &[EntityId]) {
        self.share = Some(share);
        for holder in holders {
            *self.held.entry(*holder).or_default() += 1;
        }
    }

    /// Counts something of this size against an entity, if that may have it.
    pub fn take(&mut self, holder: Holder, bytes: usize, log: &mut RefusalLog) -> bool {
        let held = self.held.get(&holder.id).copied().unwrap_or(0);
        let allowed = if self.used < self.capacity {
            self.share.is_none_or(|share| held < share)
        } else if self.favours_players && holder.id.player().is_some() {
            held < self.reserve
        } else {
            let family = self.families.get(&holder.founder).copied().unwrap_or(0);
            let is_modest = holder.founder == holder.id || family / FAMILY_CEILING < self.capacity;
            held < self.reserve
                && self.used / QUOTA_CEILING < self.capacity
                && log.attempt(is_modest)
        };
        if allowed {
            self.charge(holder, bytes);
        }
        allowed
    }

    /// Whether an entity may post, which goes past its share. It may hold as much as the whole capacity,
    /// or only its reserve once the quota is at its hard limit.
    #[inline]
    pub fn has_room_to_post(&self, id: EntityId) -> bool {
        let (ceiling, used) = (self.post_ceiling(), self.used.saturating_add(self.past_shares));
        let limit = if used / QUOTA_CEILING < ceiling { ceiling } else { QUOTA_RESERVE };
        used < ceiling || self.held.get(&id).is_none_or(|held| *held < limit)
    }

    #[inline]
    fn post_ceiling(&self) -> usize {
        self.capacity.max(MIN_POSTS)
    }

    /// Counts something that was allowed earlier.
    pub fn charge(&mut self, holder: Holder, bytes: usize) {
        let units = 1 + bytes / self.unit_bytes.max(1);
        let mut counted = units;
        if self.share.is_some() || self.used >= self.capacity {
            let ceiling = self.post_ceiling();
            let held = self.held.entry(holder.id).or_default();
            if let Some(share) = self.share.filter(|_| holder.id.is_named()) {
                let part_under = |limit: usize| units.min(limit.saturating_sub(*held));
                counted = part_under(share);
                self.past_shares += part_under(ceiling).saturating_sub(counted);
            }
            *held += units;
            *self.families.entry(holder.founder).or_default() += units;
        }
        self.used = self.used.saturating_add(counted);
    }
}

#[cfg(test)]
mod tests {
    use super::*;
    use zoneweave::internal::{EntityIdExt, Epoch};
    use zoneweave::{Name, PlayerId, ZoneId};

    fn founder(id: EntityId) -> Holder {
        Holder { id, founder: id }
    }

    fn monster(number: u64) -> Holder {
        founder(EntityId::from_parts(ZoneId(0), Epoch(1), number))
    }

    fn outbox(capacity: usize) -> Quota {
        Quota::of_backlog(&Backlog::new(capacity, 0), &founder)
    }

    fn takes(quota: &mut Quota, holder: Holder, bytes: usize) -> usize {
        (0..1 << 20).take_while(|_| quota.take(holder, bytes, &mut RefusalLog::default())).count()
    }

    #[test]
    fn a_full_outbox_keeps_a_reserve_for_each_sender_and_past_its_ceiling_for_players() {
        let mut outbox = outbox(128);
        let taken: Vec<_> = (0..300).map(|n| takes(&mut outbox, monster(n), 0)).collect();
        assert_eq!(taken[..9], [16, 16, 16, 16, 16, 16, 16, 16, QUOTA_RESERVE]);
        assert_eq!(taken.iter().sum::<usize>(), 128 * QUOTA_CEILING);
        assert_eq!(takes(&mut outbox, founder(PlayerId(1).into()), 0), QUOTA_RESERVE);
    }

    #[test]
    fn posts_go_past_an_entitys_share_and_end_at_the_capacity_or_the_hard_limit() {
        let mut outbox = outbox(2048);
        let posted = (0..10).map(|n| {
            let mut count = 0;
            while outbox.has_room_to_post(monster(n).id) {
                outbox.charge(monster(n), 0);
                count += 1;
            }
            count
        });
        assert_eq!(Vec::from_iter(posted)[6..], [2048, 2048, QUOTA_RESERVE, QUOTA_RESERVE]);
    }

    #[test]
    fn a_named_entitys_posts_take_no_room_from_others_until_many_are_at_their_ceilings() {
        let (mut outbox, guild) =
            (outbox(2048), |n: u8| founder(Name::new("g", n.to_string()).id()));
        outbox.charge(guild(0), 100_000 * LETTER_UNIT_BYTES);
        assert!(!outbox.has_room_to_post(guild(0).id));
        assert_eq!(takes(&mut outbox, guild(9), 0), 2048 / OUTBOX_PARTS);
        assert!(outbox.has_room_to_post(guild(9).id));
        (1..8).for_each(|n| outbox.charge(guild(n), 2048 * LETTER_UNIT_BYTES));
        assert!(!outbox.has_room_to_post(guild(9).id));
    }

    #[test]
    fn one_family_cannot_use_up_the_reserves() {
        let mut outbox = outbox(128);
        let kin = |n| Holder { founder: monster(0).id, ..monster(n) };
        let taken: usize = (1..300).map(|n| takes(&mut outbox, kin(n), 0)).sum();
        assert_eq!(
            (taken, takes(&mut outbox, monster(300), 0)),
            (128 * FAMILY_CEILING, QUOTA_RESERVE)
        );
    }

    #[test]
    fn large_letters_and_messages_count_for_more() {
        assert_eq!(takes(&mut outbox(8192), monster(0), 1 << 20), 16);
        let mut tells = Quota::of_messages();
        assert_eq!([0, 1].map(|n| takes(&mut tells, monster(n), 1 << 20)), [5, 1]);
    }
}
