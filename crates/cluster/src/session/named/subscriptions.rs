//! One client's subscriptions.
//!
//! Each has a cursor, which is how far the client will have got once its lane is empty. Whatever interrupts
//! a subscription, the gateway subscribes again from that cursor. That one rule covers resumes, slow
//! clients, lost channels and partitions that move or restart.

use std::collections::BTreeMap;

use bytes::Bytes;
use zoneweave::EntityId;
use zoneweave::internal::Epoch;
use zoneweave_proto::feed_entry::Kind as EntryKind;
use zoneweave_proto::named_request::Kind;
use zoneweave_proto::{FeedCursor, FeedEntries, FeedStart, SubscribeRequest};
use zoneweave_wire::DisconnectReason;
use zoneweave_wire::named::{Cursor, Item, MAX_SUBSCRIPTIONS};

use super::Outlets;
use super::lanes::Lanes;
use crate::{MS, SECOND};

/// A subscription pauses when so much waits in its lane, or in all of its client's lanes.
const MAX_LANE_BYTES: usize = 512 << 10;
const MAX_CLIENT_BYTES: usize = 4 << 20;
/// A lane that holds no more than this never pauses, so that a quiet entity does not suffer for a busy one.
const QUIET_LANE_BYTES: usize = 8 << 10;
/// The wait before a subscription is asked for again doubles up to the longest. All of a client's retries
/// then leave most of its rate to its queries.
const FIRST_RETRY_US: u64 = 250 * MS;
const MAX_RETRY_US: u64 = 4 * SECOND;

#[derive(Clone, Copy, PartialEq, Eq)]
enum Stage {
    /// It is to be asked for, from this time on.
    Wanted(u64),
    Asked,
    Live,
}

struct Subscription {
    lane: u64,
    cursor: Option<Cursor>,
    /// The epoch at whose end the cursor was after the last entry.
    complete_epoch: Option<Epoch>,
    stage: Stage,
    /// The client version of its entries, while it is live.
    version: u32,
    /// The latest attempt on the present channel. Notices for any other are stale.
    attempt: Option<u64>,
    /// How long it is to wait if the partition puts it off.
    retry_us: u64,
}

#[derive(Default)]
pub struct Subscriptions {
    by_entity: BTreeMap<EntityId, Subscription>,
    last_lane: u64,
    last_attempt: u64,
}

impl Subscriptions {
    pub fn entities(&self) -> impl Iterator<Item = EntityId> {
        self.by_entity.keys().copied()
    }

    /// Whether any has yet to be asked for.
    pub fn has_wanted(&self) -> bool {
        self.by_entity.values().any(|held| matches!(held.stage, Stage::Wanted(_)))
    }

    pub fn add(
        &mut self,
        lane: u64,
        entity: EntityId,
        cursor: Option<Cursor>,
        lanes: &Lanes,
    ) -> Result<(), DisconnectReason> {
        if lane <= self.last_lane || self.by_entity.contains_key(&entity) {
            return Err(DisconnectReason::Malformed);
        }
        // A lane outlasts its subscription until the client has been sent its end.
        if self.by_entity.len() >= MAX_SUBSCRIPTIONS || lanes.len() > MAX_SUBSCRIPTIONS {
            return Err(DisconnectReason::Flood);
        }
        self.last_lane = lane;
        let subscription = Subscription {
            lane,
            cursor,
            complete_epoch: None,
            stage: Stage::Wanted(0),
            version: 0,
            attempt: None,
            retry_us: FIRST_RETRY_US,
        };
        self.by_entity.insert(entity, subscription);
        Ok(())
    }

    /// Ends the subscription of a lane, and returns its entity if there was one.
    pub fn remove(&mut self, lane: u64, outlets: &mut Outlets<'_>) -> Option<EntityId> {
        outlets.lanes.clear(lane);
        let (entity, mut held) =
            self.by_entity.extract_if(.., |_, held| held.lane == lane).next()?;
        held.withdraw(entity, false, outlets);
        Some(entity)
    }

    /// Ends them all, as the connection has ended.
    pub fn remove_all(self, may_return: bool, outlets: &mut Outlets<'_>) {
        for (entity, mut held) in self.by_entity {
            held.withdraw(entity, may_return, outlets);
        }
    }

    /// Asks for those that are wanted, and that the client has room for.
    pub fn send(&mut self, now_us: u64, Outlets { requests, channels, lanes }: &mut Outlets<'_>) {
        for (&entity, held) in &mut self.by_entity {
            if matches!(held.stage, Stage::Wanted(from_us) if now_us >= from_us)
                && lanes.bytes_in(held.lane) <= MAX_LANE_BYTES / 8
                && lanes.bytes() <= MAX_CLIENT_BYTES / 2
                && requests.admit(now_us, entity, channels)
            {
                self.last_attempt += 1;
                (held.stage, held.attempt) = (Stage::Asked, Some(self.last_attempt));
                let request = SubscribeRequest {
                    cursor: held.cursor.map(|Cursor { feed, next }| FeedCursor { feed, next }),
                    complete_epoch: held.complete_epoch.map_or(0, |epoch| epoch.0),
                };
                requests.send(entity, self.last_attempt, Kind::Subscribe(request), channels);
            }
        }
    }

    pub fn handle_start(
        &mut self,
        entity: EntityId,
        attempt: u64,
        start: &FeedStart,
        outlets: &mut Outlets<'_>,
    ) {
        let Some(held) = self.current(entity, attempt) else { return };
        held.version = start.client_version;
        if !start.resumes {
            if outlets.lanes.bytes() > MAX_CLIENT_BYTES {
                return held.withdraw(entity, true, outlets);
            }
            let FeedCursor { feed, next } = start.cursor.unwrap_or_default();
            let cursor = Cursor { feed, next };
            let missed = held.cursor.replace(cursor).is_some() && !start.seamless;
            let (too_large, version) = (start.state.is_none(), start.client_version);
            let item = Item::Start { cursor, missed, too_large, version };
            outlets.lanes.push(held.lane, item, start.state.clone().unwrap_or_default());
        }
        (held.stage, held.complete_epoch, held.retry_us) = (Stage::Live, None, FIRST_RETRY_US);
    }

    pub fn handle_entries(
        &mut self,
        entity: EntityId,
        entries: &FeedEntries,
        outlets: &mut Outlets<'_>,
    ) {
        let held = self.by_entity.get_mut(&entity);
        let Some(held) = held.filter(|held| held.version == entries.client_version) else { return };
        let (Stage::Live, Some(cursor)) = (held.stage, &mut held.cursor) else { return };
        let first = entries.first.unwrap_or_default();
        let seen = cursor.next.checked_sub(first.next).filter(|_| cursor.feed == first.feed);
        let Some(seen) = seen else { return held.withdraw(entity, true, outlets) };
        for entry in entries.entries.iter().skip(seen as usize) {
            let lanes = &mut *outlets.lanes;
            let is_full =
                lanes.backlog_in(held.lane) > MAX_LANE_BYTES || lanes.bytes() > MAX_CLIENT_BYTES;
            if is_full && lanes.bytes_in(held.lane) + entry.body.len() > QUIET_LANE_BYTES {
                return held.withdraw(entity, true, outlets);
            }
            let item = match entry.kind() {
                EntryKind::Event => Item::Event,
                EntryKind::Delta => Item::Delta,
                EntryKind::Whole => Item::Whole,
                EntryKind::TooLarge => Item::TooLarge,
                EntryKind::Missed => Item::Missed,
                EntryKind::Skipped => Item::Skipped,
            };
            lanes.push(held.lane, item, entry.body.clone());
            cursor.next += 1;
        }
    }

    /// Returns whether the subscription has ended, which it does not for a stale notice.
    pub fn handle_ended(&mut self, entity: EntityId, attempt: u64, lanes: &mut Lanes) -> bool {
        let Some(held) = self.current(entity, attempt) else { return false };
        lanes.push(held.lane, Item::Ended, Bytes::new());
        self.by_entity.remove(&entity).is_some()
    }

    pub fn handle_retry(&mut self, now_us: u64, entity: EntityId, attempt: u64) {
        if let Some(held) = self.current(entity, attempt) {
            (held.stage, held.attempt) = (Stage::Wanted(now_us + held.retry_us), None);
            held.retry_us = MAX_RETRY_US.min(2 * held.retry_us);
        }
    }

    /// Has some entities' subscriptions asked for again, as their channel has ended. `stopped` is the
    /// partition's epoch, if it has sent its last entries and stopped.
    pub fn rewind(&mut self, is_affected: impl Fn(EntityId) -> bool, stopped: Option<Epoch>) {
        for (_, held) in self.by_entity.iter_mut().filter(|(entity, _)| is_affected(**entity)) {
            if held.stage == Stage::Live {
                held.complete_epoch = stopped;
            }
            (held.stage, held.attempt) = (Stage::Wanted(0), None);
        }
    }

    fn current(&mut self, entity: EntityId, attempt: u64) -> Option<&mut Subscription> {
        self.by_entity.get_mut(&entity).filter(|held| held.attempt == Some(attempt))
    }
}

impl Subscription {
    /// Tells the partition to send no more for the present attempt.
    fn withdraw(&mut self, entity: EntityId, may_return: bool, outlets: &mut Outlets<'_>) {
        if let Some(attempt) = self.attempt.take() {
            outlets.requests.send(entity, attempt, Kind::Unsubscribe(may_return), outlets.channels);
        }
        self.stage = Stage::Wanted(0);
    }
}
