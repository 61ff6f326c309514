//! Subscriptions to named entities, and queries. Only this file needs the game's types.

mod queries;
mod subscriptions;
#[cfg(test)]
mod tests;

use std::collections::BTreeMap;

use bytes::Bytes;
use zoneweave::codec::{self, BitReader, ClientVersion, DecodeError, Decoded};
use zoneweave::internal::NameExt;
use zoneweave::{Game, Name, State, Tick};
use zoneweave_wire::MAX_RELIABLE_BYTES;
use zoneweave_wire::forms::{ClientRange, FormWriter};
use zoneweave_wire::named::{ANSWER_LANE, Item, NamedMessage, Part, QueryFailure};

use self::queries::Queries;
pub use self::queries::QueryId;
pub use self::subscriptions::SubscribeError;
use self::subscriptions::Subscriptions;
use crate::events::Events;
use crate::{ClientEvent, CommandError, commands};

pub struct Named<G: Game> {
    subscriptions: Subscriptions,
    /// A subscription is here from its first state on. It has `None` while the state is too large.
    states: BTreeMap<Name, Option<G::Public>>,
    queries: Queries,
    query_forms: FormWriter,
    /// How many `Parts` messages have come on this connection, and how many the gateway was told of.
    received: u64,
    reported: u64,
}

impl<G: Game> Named<G> {
    pub fn new(query_forms: FormWriter) -> Self {
        let (subscriptions, states, queries) = Default::default();
        Named { subscriptions, states, queries, query_forms, received: 0, reported: 0 }
    }

    pub fn state(&self, name: &Name) -> Option<&G::Public> {
        self.states.get(name)?.as_ref()
    }

    pub fn subscribe(&mut self, name: &Name) -> Result<(), SubscribeError> {
        name.check(G::NAMED_KINDS).map_err(SubscribeError::InvalidName)?;
        self.subscriptions.add(name)
    }

    pub fn unsubscribe(&mut self, name: &Name) {
        self.subscriptions.remove(name);
        self.states.remove(name);
    }

    pub fn query(&mut self, name: &Name, command: &G::Command) -> Result<QueryId, CommandError> {
        name.check(G::NAMED_KINDS).map_err(CommandError::InvalidName)?;
        self.queries.push(name, commands::encode(&self.query_forms, command)?)
    }

    /// Has all that is open asked for again, on a new connection.
    pub fn rewind(&mut self) {
        self.subscriptions.rewind();
        self.queries.rewind();
        (self.received, self.reported) = (0, 0);
    }

    /// What is to be sent. `tick` is that of the newest snapshot. Subscriptions go before queries, so that
    /// a player who subscribes and then speaks hears their own line.
    pub fn poll_messages(&mut self, tick: Tick) -> Vec<NamedMessage> {
        let mut messages = Vec::new();
        if std::mem::replace(&mut self.reported, self.received) != self.received {
            messages.push(NamedMessage::Received(self.received));
        }
        self.subscriptions.poll_messages(&mut messages);
        self.queries.poll_messages(tick, &mut messages);
        messages
    }

    /// Fails the queries that have waited too long.
    pub fn handle_time(&mut self, now_us: u64, events: &mut Events<G>) {
        fail(self.queries.take_overdue(now_us), events);
    }

    /// Fails every query, as the session is over.
    pub fn fail_queries(&mut self, events: &mut Events<G>) {
        fail(self.queries.take_all(), events);
    }

    pub fn handle_parts(&mut self, parts: Vec<Part>, events: &mut Events<G>) -> Decoded<()> {
        self.received += 1;
        for part in parts {
            let lane = part.lane;
            if lane == ANSWER_LANE {
                if let Some((id, answer)) = self.queries.handle_part(part)? {
                    let answer = match answer {
                        Ok(body) => Ok(ClientRange::of::<G>().read_reply(&body)?),
                        Err(failure) => Err(failure),
                    };
                    events.push(ClientEvent::Answer(id, answer));
                }
            } else if let Some((name, item, body)) = self.subscriptions.handle_part(part)? {
                // An ended subscription has no lane, and its last item has no body.
                let version = self.subscriptions.version(lane).unwrap_or(G::CLIENT_VERSION);
                let version = ClientRange::of::<G>().check(ClientVersion(version))?;
                self.apply(name, item, (&body, version), events)?;
            }
        }
        Ok(())
    }

    fn apply(
        &mut self,
        name: Name,
        item: Item,
        (body, version): (&[u8], ClientVersion),
        events: &mut Events<G>,
    ) -> Decoded<()> {
        match item {
            Item::Event => events
                .push(ClientEvent::Published { name, event: codec::from_wire_at(body, version)? }),
            Item::Delta => {
                let base = self.state(&name).ok_or(DecodeError::Invalid("delta"))?;
                let mut input = BitReader::new(body).at(version);
                let state = codec::decode_change(base, &mut input)?;
                input.finish()?;
                self.set_state(name, Some(state), events);
            }
            Item::Whole => self.set_state(name, Some(codec::from_wire_at(body, version)?), events),
            Item::TooLarge => self.set_state(name, None, events),
            Item::Missed => events.push(ClientEvent::PublishedMissed(name)),
            Item::Start { missed, too_large, .. } => {
                let state =
                    if too_large { None } else { Some(codec::from_wire_at(body, version)?) };
                if missed {
                    events.push(ClientEvent::PublishedMissed(name.clone()));
                }
                self.set_state(name, state, events);
            }
            Item::Skipped => {}
            Item::Ended => {
                self.states.remove(&name);
                events.push(ClientEvent::Unsubscribed(name));
            }
            Item::Reply(_) | Item::Failed(..) => return Err(DecodeError::Invalid("lane")),
        }
        Ok(())
    }

    fn set_state(&mut self, name: Name, state: Option<G::Public>, events: &mut Events<G>) {
        let (before, is_too_large) = (self.states.get(&name), state.is_none());
        if before.is_some_and(|before| before.state_eq(&state)) {
            return;
        }
        if before.is_none() {
            events.push(ClientEvent::Subscribed(name.clone()));
        } else if !is_too_large {
            events.push(ClientEvent::NamedUpdated(name.clone()));
        }
        if is_too_large {
            events.push(ClientEvent::NamedTooLarge(name.clone()));
        }
        self.states.insert(name, state);
    }
}

fn fail<G: Game>(queries: Vec<QueryId>, events: &mut Events<G>) {
    for id in queries {
        events.push(ClientEvent::Answer(id, Err(QueryFailure::Unavailable)));
    }
}

/// The bytes of an item whose last part has yet to come.
#[derive(Default)]
struct Unfinished(Vec<u8>);

impl Unfinished {
    /// Takes a lane's next part, and returns the item that it completes.
    fn push(&mut self, Part { item, bytes, .. }: Part) -> Decoded<Option<(Item, Bytes)>> {
        if self.0.len() + bytes.len() > MAX_RELIABLE_BYTES {
            return Err(DecodeError::TooLarge);
        }
        if let Some(item) = item
            && self.0.is_empty()
        {
            return Ok(Some((item, bytes)));
        }
        self.0.extend_from_slice(&bytes);
        Ok(item.map(|item| (item, std::mem::take(&mut self.0).into())))
    }
}
