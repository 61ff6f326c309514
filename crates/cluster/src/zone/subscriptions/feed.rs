//! One named entity's feed: its subscribers, and its changes and events in one order.
//!
//! A subscriber whose client is away stays listed for a while, and is checked like the others. Only a
//! listed subscriber is sent past entries, and none from before they were listed. So no cursor, which a
//! client can make up, reaches anything that its player was not allowed to see.

use std::collections::{BTreeMap, BTreeSet};

use bytes::Bytes;
use zoneweave::codec::ClientVersion;
use zoneweave::{EntityId, PlayerId};
use zoneweave_engine::MAX_VALUE_BYTES;
use zoneweave_proto::feed_entry::Kind as EntryKind;
use zoneweave_proto::named_notice::Kind;
use zoneweave_proto::{FeedCursor, FeedEntries, FeedEntry, FeedStart, Requester};

use super::entities::Entities;
use super::forms::{FeedForms, new_entry};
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
    pub forms: FeedForms,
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
    version: ClientVersion,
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
    /// For every client version that a subscriber has.
    forms: BTreeMap<ClientVersion, FeedForms>,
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
        let (log, subscribers, forms) = Default::default();
        Feed { entity, id, state, first_state, log, subscribers, forms, commit }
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

    /// The entity has changed. Drops those who may no longer subscribe, or whose client version has no form
    /// for it now, and shows the rest the change.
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
        let formless = self.forms.extract_if(.., |_, forms| !forms.shows(state.as_ref()));
        for (version, _) in Vec::from_iter(formless) {
            let ended = self.subscribers.iter().filter(|(_, held)| held.version == version);
            for player in Vec::from_iter(ended.map(|(player, _)| *player)) {
                self.end_for(player, gateways);
            }
        }
        let entry = match state {
            None => new_entry(EntryKind::TooLarge, Bytes::new()),
            Some(whole) => match base.as_ref().and_then(|base| entities.delta(self.entity, base)) {
                Some(delta) if delta.len() < whole.len() => new_entry(EntryKind::Delta, delta),
                _ => new_entry(EntryKind::Whole, whole),
            },
        };
        self.append(entities.cx().now_us(), vec![entry], base.as_ref(), gateways);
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
                self.append(now_us, std::mem::take(&mut entries), None, gateways);
                bytes = 0;
            }
        }
        self.append(now_us, entries, None, gateways);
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

    /// Starts players whom the game allows. Those of one gateway and client version share the state and
    /// the past entries.
    pub fn join(&mut self, joins: Vec<Join>, gateways: &mut Gateways) {
        let mut starts =
            BTreeMap::<(ChannelId, ClientVersion), BTreeMap<Start, Vec<Requester>>>::new();
        let (mut displaced, mut shown) = (Vec::new(), BTreeMap::new());
        for join in joins {
            let (Origin { channel, requester }, old) =
                (join.origin, self.subscribers.get(&join.player));
            let (forms, version) = (join.forms, join.forms.version());
            let shows =
                || [&self.state, &self.first_state].map(|state| forms.shows(state.as_ref()));
            let [shows_state, shows_first] = *shown.entry(version).or_insert_with(shows);
            if !shows_state || old.is_some_and(|old| old.session > join.session) {
                self.send(channel, Kind::Ended(requester), gateways);
                continue;
            }
            let start = self.start_of(&join, shows_first);
            let first = old.map_or(self.number_of(start), |old| old.first);
            let presence = Presence::At(join.origin);
            let new = Subscriber { session: join.session, version, first, presence };
            self.forms.insert(version, forms);
            if let Some(Subscriber { presence: Presence::At(origin), .. }) =
                self.subscribers.insert(join.player, new)
            {
                displaced.push(origin);
            }
            starts.entry((channel, version)).or_default().entry(start).or_default().push(requester);
        }
        for ((channel, version), starts) in starts {
            let earliest = starts.keys().map(|start| self.number_of(*start)).min();
            for (start, requesters) in starts {
                let notice = self.start_notice(start, requesters, version);
                self.send(channel, Kind::Start(notice), gateways);
            }
            if let Some(earliest) = earliest.filter(|number| *number < self.log.next()) {
                self.send(channel, self.entries_since(earliest, version, None), gateways);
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
        self.forms
            .retain(|version, _| self.subscribers.values().any(|held| held.version == *version));
    }

    /// `shows_first` says that the join's client version has a form for the first state.
    fn start_of(&self, join: &Join, shows_first: bool) -> Start {
        let first = self.subscribers.get(&join.player).map(|subscriber| subscriber.first);
        match (join.cursor, first) {
            (Some(FeedCursor { feed, next }), Some(first))
                if feed == self.id && next >= first && self.log.reaches(next) =>
            {
                Start::Resume(next)
            }
            _ if join.was_complete
                && shows_first
                && self.first_state.is_some()
                && self.log.reaches(0) =>
            {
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

    fn start_notice(
        &self,
        start: Start,
        requesters: Vec<Requester>,
        version: ClientVersion,
    ) -> FeedStart {
        let (next, forms) = (self.number_of(start), &self.forms[&version]);
        FeedStart {
            requesters,
            cursor: Some(FeedCursor { feed: self.id, next }),
            resumes: matches!(start, Start::Resume(_)),
            state: match start {
                Start::Resume(_) => None,
                Start::Beginning => forms.sendable(self.first_state.as_ref()),
                Start::Present => forms.sendable(self.state.as_ref()),
            },
            client_version: version.0,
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

    /// Adds entries, and sends them to each gateway that is not too far behind, once for each client version
    /// of its subscribers. `base` is the state before them, if they change it.
    fn append(
        &mut self,
        now_us: u64,
        entries: Vec<FeedEntry>,
        base: Option<&Bytes>,
        gateways: &mut Gateways,
    ) {
        if entries.is_empty() {
            return;
        }
        let first = self.log.next();
        entries.into_iter().for_each(|entry| self.log.push(now_us, entry));
        let origins =
            self.subscribers.values().filter_map(|subscriber| match subscriber.presence {
                Presence::At(origin) => Some((origin.channel, subscriber.version)),
                Presence::Away { .. } => None,
            });
        let mut notices = BTreeMap::new();
        for (channel, version) in BTreeSet::from_iter(origins) {
            if !gateways.is_full(channel, self.entity) {
                let convert = || self.entries_since(first, version, base);
                self.send(
                    channel,
                    notices.entry(version).or_insert_with(convert).clone(),
                    gateways,
                );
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

    /// `base` is the state before entry `next`, if that is known.
    fn entries_since(&self, next: u64, version: ClientVersion, base: Option<&Bytes>) -> Kind {
        let first = Some(FeedCursor { feed: self.id, next });
        let mut entries = Vec::from_iter(self.log.since(next).cloned());
        self.forms[&version].convert(&mut entries, base, self.state.as_ref());
        Kind::Entries(FeedEntries { first, entries, client_version: version.0 })
    }

    fn send(&self, channel: ChannelId, kind: Kind, gateways: &mut Gateways) {
        gateways.push(channel, self.entity, self.commit, kind);
    }
}
