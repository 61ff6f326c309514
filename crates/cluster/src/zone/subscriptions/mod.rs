//! In a partition: clients' subscriptions and queries. Nothing here is stored.
//!
//! A request waits in the `inbox` until its entity is awake and has time left. A query then runs, unless
//! `answers` knows that it has. A subscriber joins the entity's `feed`, whose `log` lets them resume, and
//! gets it in the `forms` of their client version. All that goes back waits in `gateways` until the store has
//! whatever it shows.

mod answers;
mod entities;
mod feed;
mod feeds;
mod forms;
mod gateways;
mod inbox;
mod log;
#[cfg(test)]
mod tests;

use std::collections::{BTreeMap, BTreeSet};

use bytes::Bytes;
use zoneweave::codec::ClientVersion;
use zoneweave::{EntityId, PlayerId};
use zoneweave_engine::{Audience, Work};
use zoneweave_proto::feed_entry::Kind as EntryKind;
use zoneweave_proto::query_answer::Status;
use zoneweave_proto::{NamedRequest, QueryAnswer, QueryRequest, Up, named_notice, named_request};
use zoneweave_wire::forms::ClientLink;

use self::answers::{Answers, QueryKey};
pub use self::entities::SubscriptionDeps;
use self::entities::{Entities, cost_ns};
use self::feed::Join;
use self::feeds::{Feeds, News};
use self::forms::{FeedForms, new_entry};
use self::gateways::{ChannelId, Gateways, Origin};
use self::inbox::{Ask, Inbox, Request};
use super::context::Context;
use super::events::EncodedEvent;
use super::named::Lookup;
use super::output::GatewayId;
use super::persistence::CommitNumber;
use crate::{Count, SECOND, records};

const SWEEP_US: u64 = SECOND;

#[derive(Default)]
pub struct Subscriptions {
    gateways: Gateways,
    inbox: Inbox,
    answers: Answers,
    feeds: Feeds,
    /// For each client version that has ever subscribed.
    forms: BTreeMap<ClientVersion, FeedForms>,
    /// What the tick that is running has for the feeds.
    news: BTreeMap<EntityId, News>,
    /// The answers of that tick. Only its end shows which commit they must wait for.
    answered: Vec<(EntityId, Origin, named_notice::Kind)>,
    sweep_us: u64,
}

impl Subscriptions {
    /// Takes whatever a gateway has sent to this partition.
    pub fn handle_up(&mut self, gateway: GatewayId, up: Up, cx: &mut Context) {
        let Some(up) = up.partition else { return };
        let channel = up.channel;
        for request in self.gateways.handle_up(gateway, *up, cx) {
            self.handle_request(channel, request, cx);
        }
    }

    /// Inside a tick, after its mail and admin requests and before its timers.
    pub fn run(&mut self, entities: &mut dyn Entities) {
        let now_us = entities.cx().now_us();
        if now_us >= self.sweep_us {
            self.sweep_us = now_us + SWEEP_US;
            self.sweep(now_us, entities);
        }
        for entity in self.inbox.entities() {
            let lookup = entities.look_up(entity);
            while lookup != Lookup::Loading
                && !entities.is_throttled(entity)
                && let Some(request) = self.inbox.pop(entity)
            {
                self.serve(entity, request, entities);
            }
        }
    }

    /// After a tick. Entities that have despawned or were quarantined in it have left the world.
    pub fn publish(
        &mut self,
        events: &[EncodedEvent],
        changed: &[EntityId],
        entities: &mut dyn Entities,
    ) {
        let mut news = std::mem::take(&mut self.news);
        for entity in changed {
            news.entry(*entity).or_default().has_changed = true;
        }
        for EncodedEvent { id, audience, body } in events {
            if let Audience::Observers | Audience::RevealedTo = audience {
                let event = new_entry(EntryKind::Event, body.clone());
                news.entry(id.entity).or_default().events.push(event);
            }
        }
        for entity in BTreeSet::from_iter(entities.take_dropped()) {
            news.entry(entity).or_default().events.push(new_entry(EntryKind::Missed, Bytes::new()));
        }
        self.feeds.publish(news, entities, &mut self.gateways);
        for (entity, origin, answer) in self.answered.drain(..) {
            let commit = self.feeds.commit_of(entity, entities);
            self.gateways.push(origin.channel, entity, commit, answer);
        }
    }

    /// Sends what the confirmed commits allow. It also runs between ticks.
    pub fn flush(&mut self, confirmed: CommitNumber, cx: &mut Context) {
        self.gateways.flush(confirmed, cx);
    }

    /// The partition's last commit is confirmed, and it is about to end.
    pub fn stop(&mut self, cx: &mut Context) {
        self.gateways.stop(cx);
    }

    /// How many it holds of all that could leak.
    pub fn len(&self) -> usize {
        self.gateways.len() + self.inbox.len() + self.answers.len() + self.feeds.len()
    }

    /// Subscribers do not count: a dormant partition's few ticks keep their entities awake.
    pub fn is_idle(&self) -> bool {
        self.inbox.len() == 0 && self.gateways.is_idle()
    }

    pub fn check_invariants(&self) {
        self.gateways.check_invariants();
        self.feeds.check_invariants();
    }

    fn handle_request(&mut self, channel: ChannelId, request: NamedRequest, cx: &mut Context) {
        let (entity, player) = (records::id_from_proto(request.entity), PlayerId(request.player));
        let origin = Origin { channel, requester: request.requester.unwrap_or_default() };
        let ask = match request.kind {
            Some(named_request::Kind::Subscribe(subscribe)) => Ask::Subscribe(subscribe),
            Some(named_request::Kind::Query(mut query)) => {
                // The body would otherwise keep the whole batch that brought it in memory.
                query.body = Bytes::copy_from_slice(&query.body);
                Ask::Query(query)
            }
            Some(named_request::Kind::Unsubscribe(may_return)) => {
                return self.unsubscribe(cx.now_us(), (entity, player), origin, may_return);
            }
            None => return,
        };
        let Ok(link) = ClientLink::agree(&cx.build.versions, &request.client_versions) else {
            return self.refuse(entity, origin, &ask, Status::Incompatible, cx);
        };
        let status = if !entity.is_named() || cx.partitions.of(entity) != cx.zone {
            Status::Refused
        } else if self.inbox.is_full(entity) {
            Status::Busy
        } else {
            return self
                .inbox
                .push(entity, Request { origin, player, session: request.session, link, ask });
        };
        self.refuse(entity, origin, &ask, status, cx);
    }

    /// Turns a request down at once, with no look at its entity.
    fn refuse(
        &mut self,
        entity: EntityId,
        origin: Origin,
        ask: &Ask,
        why: Status,
        cx: &mut Context,
    ) {
        let refusal = match ask {
            Ask::Query(query) => {
                cx.counts.add(Count::QueriesFull, (why == Status::Busy).into());
                // Any other failure would say that a repeat has not run.
                let why = if query.sent_since.is_some() { Status::Unavailable } else { why };
                answer(origin, (why, Bytes::new()))
            }
            Ask::Subscribe(_) if why == Status::Refused => {
                named_notice::Kind::Ended(origin.requester)
            }
            // During a deploy, a client may have a version in common with its zone and none with this node.
            Ask::Subscribe(_) => named_notice::Kind::Retry(origin.requester),
        };
        self.gateways.refuse(origin.channel, entity, refusal);
    }

    fn unsubscribe(
        &mut self,
        now_us: u64,
        (entity, player): (EntityId, PlayerId),
        origin: Origin,
        may_return: bool,
    ) {
        self.inbox
            .retain(entity, |held| held.origin != origin || matches!(held.ask, Ask::Query(_)));
        if let Some(feed) = self.feeds.get_mut(entity) {
            feed.leave(now_us, player, origin, may_return);
        }
    }

    fn serve(&mut self, entity: EntityId, request: Request, entities: &mut dyn Entities) {
        let Request { origin, player, session, link, ask } = request;
        let cx = entities.cx();
        match ask {
            Ask::Query(ref query) if cx.now_us() >= query.expires_us => {
                self.refuse(entity, origin, &ask, Status::Unavailable, cx);
            }
            _ if self.gateways.is_busy(origin.channel, entity) => {
                self.refuse(entity, origin, &ask, Status::Busy, cx);
            }
            Ask::Subscribe(subscribe) => {
                let earlier = subscribe.complete_epoch;
                let was_complete = earlier != 0 && earlier.checked_add(1) == Some(cx.epoch.0);
                let version = link.version();
                let forms = *self.forms.entry(version).or_insert_with(|| entities.forms(version));
                let join =
                    Join { origin, player, session, forms, cursor: subscribe.cursor, was_complete };
                self.news.entry(entity).or_default().joins.push(join);
                entities.charge(entity, Work::Clients, 0);
            }
            Ask::Query(query) => {
                let (login, number) = (query.login, origin.requester.number);
                let outcome =
                    self.query(QueryKey { player, entity, login, number }, &query, link, entities);
                self.answered.push((entity, origin, answer(origin, outcome)));
            }
        }
    }

    fn query(
        &mut self,
        key: QueryKey,
        query: &QueryRequest,
        link: ClientLink,
        entities: &mut dyn Entities,
    ) -> (Status, Bytes) {
        let QueryKey { player, entity, .. } = key;
        if let Some(outcome) = self.answers.recall(key, query.sent_since, entities.cx()) {
            entities.charge(entity, Work::Clients, cost_ns(outcome.1.len(), 0));
            return outcome;
        }
        let before = entities.emitted();
        let outcome = entities.query(entity, player, &query.body, link);
        if let said @ 1.. = entities.emitted().saturating_sub(before) {
            self.news.entry(entity).or_default().said += said;
            entities.charge(
                entity,
                Work::Clients,
                cost_ns(0, said * self.feeds.subscribers(entity)),
            );
        }
        self.answers.insert(entities.cx().now_us(), key, outcome.clone());
        outcome
    }

    fn sweep(&mut self, now_us: u64, entities: &mut dyn Entities) {
        self.gateways.expire(now_us);
        self.answers.expire(now_us);
        self.feeds.sweep(entities, &self.gateways);
        // The gateway itself fails a query that expires, so that needs no answer.
        for entity in self.inbox.entities() {
            self.inbox.retain(entity, |request| match &request.ask {
                Ask::Query(query) if now_us >= query.expires_us => false,
                _ => self.gateways.contains(request.origin.channel),
            });
        }
    }
}

fn answer(origin: Origin, (status, body): (Status, Bytes)) -> named_notice::Kind {
    let requester = Some(origin.requester);
    named_notice::Kind::Answer(QueryAnswer { requester, status: status.into(), body })
}
