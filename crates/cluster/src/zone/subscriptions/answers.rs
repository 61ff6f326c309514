//! Remembers the queries that have lately run, so that one that is sent again does not run twice.

use std::collections::{BTreeMap, VecDeque};
use std::ops::Bound;

use bytes::Bytes;
use zoneweave::internal::WorldInfoExt;
use zoneweave::{EntityId, PlayerId};
use zoneweave_proto::query_answer::Status;

use crate::zone::context::Context;
use crate::{MS, SECOND};

/// It is longer than a client and then a gateway can go on sending a query.
const KEEP_US: u64 = 30 * SECOND;
const MAX_QUERIES: usize = 1 << 17;
/// Past this many bytes of replies, it is only remembered that a query ran.
const MAX_REPLY_BYTES: usize = 16 << 20;
/// More than two processes disagree about the world's age.
const CLOCK_SLACK_US: u64 = 100 * MS;

/// The fields are in this order so that one player's queries to one entity sort as they were sent.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord)]
pub struct QueryKey {
    pub player: PlayerId,
    pub entity: EntityId,
    pub login: u64,
    pub number: u64,
}

#[derive(Default)]
pub struct Answers {
    answers: BTreeMap<QueryKey, (Status, Bytes)>,
    /// Each with when it ran, oldest first.
    order: VecDeque<(u64, QueryKey)>,
    reply_bytes: usize,
    /// When the last query that has been forgotten ran.
    forgotten_us: u64,
}

impl Answers {
    pub fn len(&self) -> usize {
        self.answers.len()
    }

    /// The answer to a query that must not run now: it has run, may have, or has been overtaken.
    /// `sent_since` is as in the request.
    pub fn recall(
        &self,
        key: QueryKey,
        sent_since: Option<u64>,
        cx: &Context,
    ) -> Option<(Status, Bytes)> {
        let last = QueryKey { number: u64::MAX, ..key };
        let horizon = cx.info.tick_at(self.forgotten_us.max(cx.started_us) + CLOCK_SLACK_US);
        match self.answers.range((Bound::Included(key), Bound::Included(last))).next() {
            Some((found, answer)) if *found == key => Some(answer.clone()),
            None if sent_since.is_none_or(|tick| tick > horizon.0) => None,
            _ => Some((Status::Unavailable, Bytes::new())),
        }
    }

    pub fn insert(&mut self, now_us: u64, key: QueryKey, mut answer: (Status, Bytes)) {
        if self.reply_bytes + answer.1.len() > MAX_REPLY_BYTES {
            answer = (Status::Unavailable, Bytes::new());
        }
        self.reply_bytes += answer.1.len();
        self.answers.insert(key, answer);
        self.order.push_back((now_us, key));
        self.expire(now_us);
    }

    pub fn expire(&mut self, now_us: u64) {
        while let Some(&(ran_us, key)) = self.order.front()
            && (now_us >= ran_us + KEEP_US || self.order.len() > MAX_QUERIES)
        {
            self.order.pop_front();
            self.reply_bytes -= self.answers.remove(&key).map_or(0, |(_, reply)| reply.len());
            self.forgotten_us = ran_us;
        }
    }
}
