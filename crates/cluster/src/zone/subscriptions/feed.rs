//! One named entity's feed: its subscribers, and its changes and events in one order.
//!
//! A subscriber whose client is away stays listed for a while, and is checked like the others. Only a
//! listed subscriber is sent past entries, and none from before they were listed. So no cursor, which a
//! client can make up, reaches anything that its player was not allowed to see.

use std::collections::{BTreeMap, BTreeSet};

use bytes::Bytes;
use zoneweave::{EntityId, PlayerId};
use zoneweave_engine::MAX_VALUE_BYTES;
use zoneweave_proto::feed_entry::Kind as EntryKind;
use zoneweave_proto::named_notice::Kind;
use zoneweave_proto::{FeedCursor, FeedEntries, FeedEntry, FeedStart, Requester};

use super::entities::Entities;
use super::gateways::{ChannelId, Gateways, Origin};
use super::log::Log;
use crate::SECOND;
use crate::zone::persistence::CommitNumber;

/// How long a subscriber may be away, and how long an entry is kept.
const KEEP_US: u64 = 30 * SECOND;

/// A request to subscribe.
pub struct Join {
    pub origin: Origin,
    pub player: PlayerId,
    pub session: u64,
    pub cursor: Option<FeedCursor>,
    /// The player had every entry when the owner before this one stopped.
    pub was_complete: bool,
}

#[derive(Clone, Copy, PartialEq)]
enum Presence {
    At(Origin),
    Away { since_us: u64 },
}

struct Subscriber {
    session: u64,
    /// The first entry that they may be sent.
    first: u64,
    presence: Presence,
}

/// Where a subscriber starts.
#[derive(Clone, Copy, PartialEq, Eq, PartialOrd, Ord)]
enum Start {
    /// At their own cursor.
    Resume(u64),
    /// At the feed's first state.
    Beginning,
    Present,
}

pub struct Feed {
    entity: EntityId,
    id: u64,
    /// The public state after the last entry, unless it is too large.
    state: Option<Bytes>,
    /// The state before the first entry, while the feed has every event of this epoch.
    first_state: Option<Bytes>,
    log: Log,
    subscribers: BTreeMap<PlayerId, Subscriber>,
    /// The commit that holds all that the feed has shown.
    commit: CommitNumber,
}

impl Feed {
    pub fn new(
        entity: EntityId,
        id: u64,
        has_all_events: bool,
        entities: &mut dyn Entities,
    ) -> Feed {
        let (state, commit) = (entities.whole(entity), entities.commit_of(entity));
        let first_state = state.clone().filter(|_| has_all_events);
        let (log, subscribers) = Default::default();
        Feed { entity, id, state, first_state, log, subscribers, commit }
    }

    pub fn commit(&self) -> CommitNumber {
        self.commit
    }

    pub fn subscribers(&self) -> usize {
        self.subscribers.len()
    }

    pub fn log_bytes(&self) -> usize {
        self.log.bytes()
    }

    pub fn first_state_bytes(&self) -> usize {
        self.first_state.as_ref().map_or(0, Bytes::len)
    }

    /// Whether it is of use to nobody.
    pub fn is_unused(&self) -> bool {
        self.subscribers.is_empty() && self.first_state.is_none()
    }

    pub fn forget_first_state(&mut self) {
        self.first_state = None;
    }

    pub fn trim(&mut self, max_bytes: usize, now_us: u64) {
        self.log.trim(max_bytes, now_us.saturating_sub(KEEP_US));
    }

    /// The entity has changed. Drops those who may no longer subscribe, and shows the rest the change.
    pub fn update(&mut self, entities: &mut dyn Entities, gateways: &mut Gateways) {
        // A commit that has only what tells have done is not waited for.
        if entities.is_dirty(self.entity) {
            self.commit = entities.commit_of(self.entity);
        }
        for player in
            entities.refused(self.entity, &Vec::from_iter(self.subscribers.keys().copied()))
        {
            self.end_for(player, gateways);
        }
        let state = entities.whole(self.entity);
        if state == self.state {
            return;
        }
        let base = std::mem::replace(&mut self.state, state.clone());
        let entry = match state {
            None => entry(EntryKind::TooLarge, Bytes::new()),
            Some(whole) => match base.and_then(|base| entities.delta(self.entity, &base)) {
                Some(delta) if delta.len() < whole.len() => entry(EntryKind::Delta, delta),
                _ => entry(EntryKind::Whole, whole),
            },
        };
        self.append(entities.cx().now_us(), vec![entry], gateways);
    }

    /// Holds what follows until the entity's hooks of this tick are stored, so that no event comes twice.
    pub fn wait_for_hooks(&mut self, entities: &mut dyn Entities) {
        self.commit = entities.commit_of_hooks(self.entity).unwrap_or(self.commit);
    }

    pub fn emit(&mut self, now_us: u64, events: Vec<FeedEntry>, gateways: &mut Gateways) {
        let (mut entries, mut bytes) = (Vec::new(), 0);
        for event in events {
            bytes += event.body.len();
            entries.push(event);
            // One notice must fit in a message between processes.
            if bytes + 8 * entries.len() >= MAX_VALUE_BYTES {
                self.append(now_us, std::mem::take(&mut entries), gateways);
                bytes = 0;
            }
        }
        self.append(now_us, entries, gateways);
    }

    /// The entity has despawned or was quarantined. Sends its last events, and ends every subscription.
    pub fn end(
        mut self,
        events: Vec<FeedEntry>,
        entities: &mut dyn Entities,
        gateways: &mut Gateways,
    ) {
        self.commit = entities.commit_of(self.entity);
        self.wait_for_hooks(entities);
        self.emit(entities.cx().now_us(), events, gateways);
        for player in Vec::from_iter(self.subscribers.keys().copied()) {
            self.end_for(player, gateways);
        }
    }

    /// Starts players whom the game allows. Those of one gateway share the state and the past entries.
    pub fn join(&mut self, joins: Vec<Join>, gateways: &mut Gateways) {
        let mut starts = BTreeMap::<ChannelId, BTreeMap<Start, Vec<Requester>>>::new();
        let mut displaced = Vec::new();
        for join in joins {
            let (Origin { channel, requester }, old) =
                (join.origin, self.subscribers.get(&join.player));
            if old.is_some_and(|old| old.session > join.session) {
                self.send(channel, Kind::Ended(requester), gateways);
                continue;
            }
            let start = self.start_of(&join);
            let first = old.map_or(self.number_of(start), |old| old.first);
            let new =
                Subscriber { session: join.session, first, presence: Presence::At(join.origin) };
            if let Some(Subscriber { presence: Presence::At(origin), .. }) =
                self.subscribers.insert(join.player, new)
            {
                displaced.push(origin);
            }
            starts.entry(channel).or_default().entry(start).or_default().push(requester);
        }
        for (channel, starts) in starts {
            let earliest = starts.keys().map(|start| self.number_of(*start)).min();
            for (start, requesters) in starts {
                self.send(channel, Kind::Start(self.start_notice(start, requesters)), gateways);
            }
            if let Some(earliest) = earliest.filter(|number| *number < self.log.next()) {
                self.send_since(earliest, channel, gateways);
            }
        }
        // A displaced connection would not hear of a revocation, so it must stop now.
        for Origin { channel, requester } in displaced {
            self.send(channel, Kind::Retry(requester), gateways);
        }
    }

    /// A gateway has withdrawn a subscription.
    pub fn leave(&mut self, now_us: u64, player: PlayerId, origin: Origin, may_return: bool) {
        let subscriber = self.subscribers.get_mut(&player);
        match subscriber.filter(|subscriber| subscriber.presence == Presence::At(origin)) {
            Some(subscriber) if may_return => {
                subscriber.presence = Presence::Away { since_us: now_us }
            }
            Some(_) => drop(self.subscribers.remove(&player)),
            None => {}
        }
    }

    /// Notes whose gateways have gone, and drops those who have been away for too long.
    pub fn expire(&mut self, now_us: u64, gateways: &Gateways) {
        self.subscribers.retain(|_, subscriber| match subscriber.presence {
            Presence::At(origin) => {
                if !gateways.contains(origin.channel) {
                    subscriber.presence = Presence::Away { since_us: now_us };
                }
                true
            }
            Presence::Away { since_us } => now_us < since_us + KEEP_US,
        });
    }

    fn start_of(&self, join: &Join) -> Start {
        let first = self.subscribers.get(&join.player).map(|subscriber| subscriber.first);
        match (join.cursor, first) {
            (Some(FeedCursor { feed, next }), Some(first))
                if feed == self.id && next >= first && self.log.reaches(next) =>
            {
                Start::Resume(next)
            }
            _ if join.was_complete && self.first_state.is_some() && self.log.reaches(0) => {
                Start::Beginning
            }
            _ => Start::Present,
        }
    }

    fn number_of(&self, start: Start) -> u64 {
        match start {
            Start::Resume(next) => next,
            Start::Beginning => 0,
            Start::Present => self.log.next(),
        }
    }

    fn start_notice(&self, start: Start, requesters: Vec<Requester>) -> FeedStart {
        let next = self.number_of(start);
        FeedStart {
            requesters,
            cursor: Some(FeedCursor { feed: self.id, next }),
            resumes: matches!(start, Start::Resume(_)),
            state: match start {
                Start::Resume(_) => None,
                Start::Beginning => self.first_state.clone(),
                Start::Present => self.state.clone(),
            },
            seamless: start == Start::Beginning,
            replay_bytes: self.log.since(next).map(|entry| entry.body.len() as u64 + 8).sum(),
        }
    }

    fn end_for(&mut self, player: PlayerId, gateways: &mut Gateways) {
        if let Some(Subscriber { presence: Presence::At(origin), .. }) =
            self.subscribers.remove(&player)
        {
            self.send(origin.channel, Kind::Ended(origin.requester), gateways);
        }
    }

    /// Adds entries, and sends them once to each gateway that has subscribers and is not too far behind.
    fn append(&mut self, now_us: u64, entries: Vec<FeedEntry>, gateways: &mut Gateways) {
        if entries.is_empty() {
            return;
        }
        let first = self.log.next();
        entries.into_iter().for_each(|entry| self.log.push(now_us, entry));
        let origins =
            self.subscribers.values().filter_map(|subscriber| match subscriber.presence {
                Presence::At(origin) => Some(origin.channel),
                Presence::Away { .. } => None,
            });
        for channel in BTreeSet::from_iter(origins) {
            if !gateways.is_full(channel, self.entity) {
                self.send_since(first, channel, gateways);
                continue;
            }
            for subscriber in self.subscribers.values_mut() {
                if let Presence::At(origin) = subscriber.presence
                    && origin.channel == channel
                {
                    subscriber.presence = Presence::Away { since_us: now_us };
                    gateways.push(channel, self.entity, self.commit, Kind::Retry(origin.requester));
                }
            }
        }
    }

    fn send_since(&self, next: u64, channel: ChannelId, gateways: &mut Gateways) {
        let first = Some(FeedCursor { feed: self.id, next });
        let entries = self.log.since(next).cloned().collect();
        self.send(channel, Kind::Entries(FeedEntries { first, entries }), gateways);
    }

    fn send(&self, channel: ChannelId, kind: Kind, gateways: &mut Gateways) {
        gateways.push(channel, self.entity, self.commit, kind);
    }
}

pub fn entry(kind: EntryKind, body: Bytes) -> FeedEntry {
    FeedEntry { kind: kind.into(), body }
}
