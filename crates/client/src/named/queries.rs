//! Queries from when the game gives them until they are answered, over any number of connections.

use std::collections::BTreeMap;

use bytes::Bytes;
use zoneweave::codec::{DecodeError, Decoded};
use zoneweave::{Name, Tick};
use zoneweave_wire::named::{Item, NamedMessage, Part, QUERY_WINDOW, QueryFailure};

use super::Unfinished;
use crate::{CommandError, SECOND};

const MAX_UNANSWERED: usize = 256;
const TIMEOUT_US: u64 = 15 * SECOND;

/// Matches an answer to its query. Queries count from 1.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord, Hash)]
pub struct QueryId(pub u64);

type Answer = (QueryId, Result<Bytes, QueryFailure>);

struct Query {
    name: Name,
    body: Bytes,
    /// It is set by the first poll after the query was made.
    deadline_us: Option<u64>,
    /// The newest tick that the client knew when it first sent the query.
    sent_since: Option<Tick>,
}

#[derive(Default)]
pub struct Queries {
    unanswered: BTreeMap<u64, Query>,
    last_number: u64,
    /// The queries up to this one have been sent on the present connection, or have failed.
    sent_number: u64,
    /// How many answers the gateway owes. A query that has timed out here still counts.
    in_window: usize,
    unfinished: Unfinished,
}

impl Queries {
    pub fn push(&mut self, name: &Name, body: Vec<u8>) -> Result<QueryId, CommandError> {
        if self.unanswered.len() == MAX_UNANSWERED {
            return Err(CommandError::Busy);
        }
        self.last_number += 1;
        let query =
            Query { name: name.clone(), body: body.into(), deadline_us: None, sent_since: None };
        self.unanswered.insert(self.last_number, query);
        Ok(QueryId(self.last_number))
    }

    pub fn rewind(&mut self) {
        (self.sent_number, self.in_window, self.unfinished) = Default::default();
    }

    pub fn poll_messages(&mut self, tick: Tick, messages: &mut Vec<NamedMessage>) {
        let unsent = self.unanswered.range_mut(self.sent_number + 1..);
        for (&number, query) in unsent.take(QUERY_WINDOW - self.in_window) {
            let (name, body, sent_since) =
                (query.name.clone(), query.body.clone(), query.sent_since);
            messages.push(NamedMessage::Query { number, name, sent_since, body });
            query.sent_since.get_or_insert(tick);
            (self.sent_number, self.in_window) = (number, self.in_window + 1);
        }
    }

    /// Returns the answer that a part completes, unless its query has timed out.
    pub fn handle_part(&mut self, part: Part) -> Decoded<Option<Answer>> {
        let (number, answer) = match self.unfinished.push(part)? {
            None => return Ok(None),
            Some((Item::Reply(number), body)) => (number, Ok(body)),
            Some((Item::Failed(number, failure), _)) => (number, Err(failure)),
            Some(_) => return Err(DecodeError::Invalid("lane")),
        };
        self.in_window = self.in_window.saturating_sub(1);
        Ok(self.unanswered.remove(&number).map(|_| (QueryId(number), answer)))
    }

    pub fn take_overdue(&mut self, now_us: u64) -> Vec<QueryId> {
        let overdue = self.unanswered.extract_if(.., |_, query| {
            now_us >= *query.deadline_us.get_or_insert(now_us + TIMEOUT_US)
        });
        overdue.map(|(number, _)| QueryId(number)).collect()
    }

    pub fn take_all(&mut self) -> Vec<QueryId> {
        std::mem::take(&mut self.unanswered).into_keys().map(QueryId).collect()
    }
}
