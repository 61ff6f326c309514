//! Which entities have a feed, and how much their logs may hold.
//!
//! An entity has one while it has subscribers. For a few seconds after the partition starts, any entity
//! that emits an event has one too. The subscribers of a partition that has moved then miss nothing while
//! their gateways find it again.

use std::collections::{BTreeMap, BTreeSet};

use zoneweave::EntityId;
use zoneweave_engine::Work;
use zoneweave_proto::FeedEntry;
use zoneweave_proto::named_notice::Kind;

use super::entities::{Entities, cost_ns};
use super::feed::{Feed, Join};
use super::gateways::Gateways;
use crate::SECOND;
use crate::zone::persistence::CommitNumber;

/// The most bytes in one log, and in all.
const MAX_LOG_BYTES: usize = 1 << 20;
const MAX_ALL_LOGS_BYTES: usize = 32 << 20;
/// How long after its start the partition keeps every event. It stops sooner once the feeds and first
/// states take so many bytes.
const EARLY_US: u64 = 5 * SECOND;
const MAX_EARLY_BYTES: usize = 32 << 20;
/// About what a feed takes in memory when it is empty.
const FEED_BYTES: usize = 1024;

/// What a tick has for one entity's feed.
#[derive(Default)]
pub struct News {
    pub has_changed: bool,
    pub joins: Vec<Join>,
    /// Its events, and then a notice if some were dropped.
    pub events: Vec<FeedEntry>,
    /// How many of the events came from queries.
    pub said: usize,
}

#[derive(Default)]
pub struct Feeds {
    feeds: BTreeMap<EntityId, Feed>,
    made: u32,
    log_bytes: usize,
    early_bytes: usize,
    /// The entities that have gone in the early seconds. A new one of the same name is not the one that
    /// the earlier subscribers had.
    gone_early: BTreeSet<EntityId>,
}

impl Feeds {
    /// How many feeds and subscribers there are.
    pub fn len(&self) -> usize {
        self.feeds.values().map(|feed| 1 + feed.subscribers()).sum()
    }

    pub fn subscribers(&self, entity: EntityId) -> usize {
        self.feeds.get(&entity).map_or(0, Feed::subscribers)
    }

    pub fn get_mut(&mut self, entity: EntityId) -> Option<&mut Feed> {
        self.feeds.get_mut(&entity)
    }

    /// The commit that an answer from an entity must wait for. Ask after [`publish`](Self::publish).
    pub fn commit_of(&self, entity: EntityId, entities: &mut dyn Entities) -> CommitNumber {
        self.feeds.get(&entity).map_or_else(|| entities.commit_of(entity), Feed::commit)
    }

    /// Brings the feeds up to date with a tick.
    pub fn publish(
        &mut self,
        mut news: BTreeMap<EntityId, News>,
        entities: &mut dyn Entities,
        gateways: &mut Gateways,
    ) {
        for entity in self.feeds.keys().filter(|entity| !entities.contains(**entity)) {
            news.entry(*entity).or_default();
        }
        for (entity, news) in news {
            self.log_bytes -= self.feeds.get(&entity).map_or(0, Feed::log_bytes);
            self.publish_one(entity, news, entities, gateways);
            self.log_bytes += self.feeds.get(&entity).map_or(0, Feed::log_bytes);
        }
        // The longest logs lose most, so that a busy entity costs a quiet one nothing.
        let mut max_bytes = MAX_LOG_BYTES;
        while self.log_bytes > MAX_ALL_LOGS_BYTES {
            max_bytes /= 2;
            self.trim(max_bytes, entities.cx().now_us());
        }
    }

    /// Drops what has expired, and keeps the entities that have subscribers awake.
    pub fn sweep(&mut self, entities: &mut dyn Entities, gateways: &Gateways) {
        let (now_us, started_us) = (entities.cx().now_us(), entities.cx().started_us);
        let is_late = now_us >= started_us + EARLY_US;
        if is_late {
            self.gone_early.clear();
        }
        self.feeds.retain(|entity, feed| {
            feed.expire(now_us, gateways);
            if is_late {
                feed.forget_first_state();
            }
            if !feed.is_unused() && entities.contains(*entity) {
                entities.look_up(*entity);
            }
            !feed.is_unused()
        });
        self.trim(MAX_LOG_BYTES, now_us);
    }

    pub fn check_invariants(&self) {
        let log_bytes: usize = self.feeds.values().map(Feed::log_bytes).sum();
        assert_eq!(log_bytes, self.log_bytes, "the bytes of the logs are miscounted");
        assert!(log_bytes <= MAX_ALL_LOGS_BYTES, "the logs are over their limit");
    }

    /// The change comes first and the events last. So a new subscriber sees no state from before they were
    /// allowed, and hears a line that they said in the same tick.
    fn publish_one(
        &mut self,
        entity: EntityId,
        News { has_changed, mut joins, events, said }: News,
        entities: &mut dyn Entities,
        gateways: &mut Gateways,
    ) {
        let cx = entities.cx();
        let (now_us, epoch) = (cx.now_us(), cx.epoch);
        let is_early = now_us < cx.started_us + EARLY_US && self.early_bytes < MAX_EARLY_BYTES;
        if !joins.is_empty() {
            let players = Vec::from_iter(joins.iter().map(|join| join.player));
            let refused = BTreeSet::from_iter(entities.refused(entity, &players));
            for Join { origin, .. } in joins.extract_if(.., |join| refused.contains(&join.player)) {
                // A refusal may show a change, such as an expulsion.
                let commit = entities.commit_of(entity);
                gateways.push(origin.channel, entity, commit, Kind::Ended(origin.requester));
            }
        }
        if !entities.contains(entity) {
            let feed = self.feeds.remove(&entity);
            if is_early && (feed.is_some() || has_changed || !events.is_empty()) {
                self.gone_early.insert(entity);
            }
            if let Some(feed) = feed {
                feed.end(events, entities, gateways);
            }
            return;
        }
        let has_all_events = is_early && !self.gone_early.contains(&entity);
        if let Some(feed) = self.feeds.get_mut(&entity) {
            if has_changed {
                feed.update(entities, gateways);
            }
        } else if !joins.is_empty() || (has_all_events && !events.is_empty()) {
            self.made = self.made.wrapping_add(1);
            let id = u64::from(epoch.0) << 32 | u64::from(self.made);
            let feed = Feed::new(entity, id, has_all_events, entities);
            self.early_bytes =
                self.early_bytes.saturating_add(FEED_BYTES + feed.first_state_bytes());
            // A feed whose first state is too large is dropped once it is unused, and its events with it.
            self.gone_early.extend((has_all_events && feed.is_unused()).then_some(entity));
            self.feeds.insert(entity, feed);
        }
        let Some(feed) = self.feeds.get_mut(&entity) else { return };
        feed.join(joins, gateways);
        if events.len() > said {
            feed.wait_for_hooks(entities);
        }
        // The cost slows whatever has caused it. Queries have paid for their deliveries as they ran.
        let bytes = events.iter().map(|event| event.body.len()).sum();
        let by_hooks = events.len().saturating_sub(said) + usize::from(has_changed);
        if said > 0 {
            entities.charge(entity, Work::Clients, cost_ns(bytes, 0));
        }
        if by_hooks > 0 {
            let cost_ns = cost_ns(if said > 0 { 0 } else { bytes }, by_hooks * feed.subscribers());
            entities.charge(entity, Work::Mail, cost_ns);
            entities.charge(entity, Work::Timers, cost_ns);
        }
        feed.emit(now_us, events, gateways);
        feed.trim(MAX_LOG_BYTES, now_us);
    }

    fn trim(&mut self, max_bytes: usize, now_us: u64) {
        self.feeds.values_mut().for_each(|feed| feed.trim(max_bytes, now_us));
        self.log_bytes = self.feeds.values().map(Feed::log_bytes).sum();
    }
}
