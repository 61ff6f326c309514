//! The requests that wait for their entities, each entity's in the order of their arrival.

use std::collections::{BTreeMap, VecDeque};

use zoneweave::{EntityId, PlayerId};
use zoneweave_proto::{QueryRequest, SubscribeRequest};
use zoneweave_wire::forms::ClientLink;

use super::gateways::Origin;

/// The most bytes of requests that wait for one entity, and for all.
const MAX_ENTITY_BYTES: usize = 1 << 20;
const MAX_BYTES: usize = 32 << 20;
/// About what a waiting request takes in memory, beside a query's body.
const REQUEST_BYTES: usize = 256;

pub enum Ask {
    Subscribe(SubscribeRequest),
    Query(QueryRequest),
}

pub struct Request {
    pub origin: Origin,
    pub player: PlayerId,
    pub session: u64,
    pub link: ClientLink,
    pub ask: Ask,
}

impl Request {
    fn bytes(&self) -> usize {
        REQUEST_BYTES + if let Ask::Query(query) = &self.ask { query.body.len() } else { 0 }
    }
}

#[derive(Default)]
struct Queue {
    requests: VecDeque<Request>,
    bytes: usize,
}

#[derive(Default)]
pub struct Inbox {
    /// None of them is empty.
    queues: BTreeMap<EntityId, Queue>,
    bytes: usize,
}

impl Inbox {
    /// For how many entities requests wait.
    pub fn len(&self) -> usize {
        self.queues.len()
    }

    pub fn entities(&self) -> Vec<EntityId> {
        self.queues.keys().copied().collect()
    }

    pub fn is_full(&self, entity: EntityId) -> bool {
        self.bytes >= MAX_BYTES
            || self.queues.get(&entity).is_some_and(|queue| queue.bytes >= MAX_ENTITY_BYTES)
    }

    pub fn push(&mut self, entity: EntityId, request: Request) {
        let queue = self.queues.entry(entity).or_default();
        queue.bytes += request.bytes();
        self.bytes += request.bytes();
        queue.requests.push_back(request);
    }

    pub fn pop(&mut self, entity: EntityId) -> Option<Request> {
        let queue = self.queues.get_mut(&entity)?;
        let request = queue.requests.pop_front()?;
        queue.bytes -= request.bytes();
        self.bytes -= request.bytes();
        if queue.requests.is_empty() {
            self.queues.remove(&entity);
        }
        Some(request)
    }

    /// Drops those of an entity's requests that fail a test.
    pub fn retain(&mut self, entity: EntityId, keep: impl Fn(&Request) -> bool) {
        let Some(queue) = self.queues.get_mut(&entity) else { return };
        self.bytes -= queue.bytes;
        queue.requests.retain(keep);
        queue.bytes = queue.requests.iter().map(Request::bytes).sum();
        self.bytes += queue.bytes;
        if queue.requests.is_empty() {
            self.queues.remove(&entity);
        }
    }
}
