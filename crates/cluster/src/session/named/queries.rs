//! One client's queries, from their arrival until an answer is in its lane.

use std::collections::BTreeMap;

use bytes::Bytes;
use zoneweave::{EntityId, Tick};
use zoneweave_proto::named_request::Kind;
use zoneweave_proto::query_answer::Status;
use zoneweave_proto::{QueryAnswer, QueryRequest};
use zoneweave_wire::DisconnectReason;
use zoneweave_wire::named::{ANSWER_LANE, Item, QUERY_WINDOW, QueryFailure};

use super::lanes::Lanes;
use super::{Now, Outlets};
use crate::SECOND;

const TIMEOUT_US: u64 = 10 * SECOND;
/// A reply is dropped, and its query fails, if so many bytes of answers wait for the client.
const MAX_ANSWER_BYTES: usize = 4 << 20;

struct Query {
    entity: EntityId,
    body: Bytes,
    arrived: Now,
    /// If it may have run already: a tick before which it has not.
    sent_since: Option<Tick>,
    /// Whether it is on the present channel to its partition.
    is_sent: bool,
}

#[derive(Default)]
pub struct Queries {
    unanswered: BTreeMap<u64, Query>,
    last_number: u64,
}

impl Queries {
    pub fn is_empty(&self) -> bool {
        self.unanswered.is_empty()
    }

    pub fn add(
        &mut self,
        now: Now,
        number: u64,
        (entity, body): (EntityId, Bytes),
        sent_since: Option<Tick>,
        lanes: &Lanes,
    ) -> Result<(), DisconnectReason> {
        if number <= self.last_number {
            return Err(DisconnectReason::Malformed);
        }
        if self.unanswered.len() + lanes.items_in(ANSWER_LANE) >= QUERY_WINDOW {
            return Err(DisconnectReason::Flood);
        }
        self.last_number = number;
        let query = Query { entity, body, arrived: now, sent_since, is_sent: false };
        self.unanswered.insert(number, query);
        Ok(())
    }

    /// Fails the queries that have waited too long.
    pub fn expire(&mut self, now_us: u64, lanes: &mut Lanes) {
        let is_overdue = |_: &u64, query: &mut Query| now_us >= query.arrived.local_us + TIMEOUT_US;
        for (number, _) in self.unanswered.extract_if(.., is_overdue) {
            lanes.push(ANSWER_LANE, Item::Failed(number, QueryFailure::Unavailable), Bytes::new());
        }
    }

    /// Sends the queries that may go. If one may not, no later one for the same entity may either.
    ///
    /// A session that has had no frame since the partition started may have been replaced before that. Its
    /// client may then have had the same query run by the owner before, so its queries wait for a frame.
    pub fn send(&mut self, now_us: u64, last_frame: Tick, outlets: &mut Outlets<'_>) {
        let Outlets { requests, channels, .. } = outlets;
        for (&number, query) in &mut self.unanswered {
            if !query.is_sent
                && channels.started_before(query.entity, last_frame)
                && requests.admit(now_us, query.entity, channels)
            {
                query.is_sent = true;
                let request = QueryRequest {
                    login: requests.login(),
                    body: query.body.clone(),
                    expires_us: query.arrived.world_us + TIMEOUT_US,
                    sent_since: query.sent_since.map(|tick| tick.0),
                };
                requests.send(query.entity, number, Kind::Query(request), channels);
            }
        }
    }

    pub fn handle_answer(&mut self, number: u64, answer: &QueryAnswer, lanes: &mut Lanes) {
        if self.unanswered.remove(&number).is_none() {
            return;
        }
        let failure = match answer.status() {
            Status::Replied if lanes.bytes_in(ANSWER_LANE) < MAX_ANSWER_BYTES => {
                return lanes.push(ANSWER_LANE, Item::Reply(number), answer.body.clone());
            }
            Status::Replied | Status::Unavailable => QueryFailure::Unavailable,
            Status::Refused => QueryFailure::Refused,
            Status::Busy => QueryFailure::Busy,
            Status::ReplyTooLarge => QueryFailure::ReplyTooLarge,
            Status::Incompatible => QueryFailure::Incompatible,
            Status::ReplyIncompatible => QueryFailure::ReplyIncompatible,
        };
        lanes.push(ANSWER_LANE, Item::Failed(number, failure), Bytes::new());
    }

    /// Has the queries for some entities sent again, as their channel has ended.
    pub fn rewind(&mut self, is_affected: impl Fn(EntityId) -> bool, may_have_run: bool) {
        for query in self.unanswered.values_mut().filter(|query| is_affected(query.entity)) {
            if std::mem::take(&mut query.is_sent) && may_have_run {
                query.sent_since.get_or_insert(query.arrived.tick);
            }
        }
    }
}
