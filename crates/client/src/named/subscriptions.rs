//! Which named entities a client follows, and how far it has got with each.

use std::collections::BTreeMap;

use bytes::Bytes;
use zoneweave::Name;
use zoneweave::codec::{DecodeError, Decoded};
use zoneweave_wire::named::{Cursor, Item, MAX_SUBSCRIPTIONS, NamedMessage, Part};

use super::Unfinished;

/// Why a subscription was not asked for.
#[derive(Clone, Copy, Debug, PartialEq, Eq, thiserror::Error)]
#[non_exhaustive]
pub enum SubscribeError {
    /// No entity can have the name, for this reason.
    #[error("the name is invalid: {0}")]
    InvalidName(&'static str),
    /// The client has 64 subscriptions.
    #[error("a client has at most {MAX_SUBSCRIPTIONS} subscriptions")]
    TooMany,
    /// The session is over.
    #[error("the client is disconnected")]
    Disconnected,
}

struct Subscription {
    name: Name,
    cursor: Option<Cursor>,
    /// The client version of its entries, from its first state on.
    version: Option<u32>,
    unfinished: Unfinished,
}

#[derive(Default)]
pub struct Subscriptions {
    by_lane: BTreeMap<u64, Subscription>,
    last_lane: u64,
    /// The lanes up to this one have been asked for on the present connection.
    sent_lane: u64,
    /// The lanes that the gateway has yet to be told to close.
    closed: Vec<u64>,
}

impl Subscriptions {
    pub fn add(&mut self, name: &Name) -> Result<(), SubscribeError> {
        if self.lane_of(name).is_some() {
            return Ok(());
        }
        if self.by_lane.len() == MAX_SUBSCRIPTIONS {
            return Err(SubscribeError::TooMany);
        }
        self.last_lane += 1;
        let (name, unfinished) = (name.clone(), Unfinished::default());
        self.by_lane
            .insert(self.last_lane, Subscription { name, cursor: None, version: None, unfinished });
        Ok(())
    }

    pub fn remove(&mut self, name: &Name) {
        if let Some(lane) = self.lane_of(name) {
            self.by_lane.remove(&lane);
            self.closed.extend((lane <= self.sent_lane).then_some(lane));
        }
    }

    pub fn rewind(&mut self) {
        (self.sent_lane, self.closed) = (0, Vec::new());
        for subscription in self.by_lane.values_mut() {
            subscription.unfinished = Unfinished::default();
        }
    }

    /// Lanes are closed before others are opened, so that the gateway never sees more than the limit.
    pub fn poll_messages(&mut self, messages: &mut Vec<NamedMessage>) {
        messages.extend(self.closed.drain(..).map(NamedMessage::Unsubscribe));
        for (&lane, Subscription { name, cursor, .. }) in self.by_lane.range(self.sent_lane + 1..) {
            messages.push(NamedMessage::Subscribe { lane, name: name.clone(), cursor: *cursor });
        }
        self.sent_lane = self.last_lane;
    }

    /// Returns the item that a part completes, unless its lane has been closed.
    pub fn handle_part(&mut self, part: Part) -> Decoded<Option<(Name, Item, Bytes)>> {
        let lane = part.lane;
        let Some(subscription) = self.by_lane.get_mut(&lane) else { return Ok(None) };
        let Some((item, body)) = subscription.unfinished.push(part)? else { return Ok(None) };
        let name = subscription.name.clone();
        match (item, &mut subscription.cursor) {
            (Item::Start { cursor, version, .. }, held) => {
                (*held, subscription.version) = (Some(cursor), Some(version));
            }
            (Item::Ended, _) => drop(self.by_lane.remove(&lane)),
            (_, Some(cursor)) => cursor.next = cursor.next.wrapping_add(1),
            (_, None) => return Err(DecodeError::Invalid("entry")),
        }
        Ok(Some((name, item, body)))
    }

    pub fn version(&self, lane: u64) -> Option<u32> {
        self.by_lane.get(&lane)?.version
    }

    fn lane_of(&self, name: &Name) -> Option<u64> {
        self.by_lane.iter().find(|(_, held)| held.name == *name).map(|(lane, _)| *lane)
    }
}
