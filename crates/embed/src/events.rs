//! The events that an engine has yet to read, in flat form. They outlast a connection.

use std::collections::VecDeque;

use zoneweave::{Game, State};
use zoneweave_client::{Client, ClientEvent as Happened, CommandId, QueryId};
use zoneweave_schema::values::{ClientEvent, Disconnect};

/// Past either of these, the oldest event is dropped.
const MAX_UNREAD: usize = 1 << 18;
const MAX_UNREAD_BYTES: usize = 64 << 20;

#[derive(Default)]
pub struct Events {
    /// The unread events are those from `start` on.
    bytes: Vec<u8>,
    start: usize,
    lengths: VecDeque<usize>,
    /// How many were dropped. An `EventsMissed` stands in their place.
    dropped: u64,
    notice: Vec<u8>,
}

impl Events {
    pub fn len(&self) -> usize {
        self.lengths.len() + usize::from(self.dropped > 0)
    }

    pub fn push(&mut self, event: &impl State) {
        self.push_with(&|out| event.flatten(out));
    }

    fn push_with(&mut self, write: &dyn Fn(&mut Vec<u8>)) {
        while self.lengths.len() >= MAX_UNREAD || self.bytes.len() - self.start > MAX_UNREAD_BYTES {
            self.start += self.lengths.pop_front().expect("there are unread events");
            self.dropped += 1;
        }
        if self.start > self.bytes.len() / 2 {
            self.bytes.drain(..std::mem::take(&mut self.start));
        }
        let before = self.bytes.len();
        write(&mut self.bytes);
        self.lengths.push_back(self.bytes.len() - before);
    }

    pub fn peek(&mut self) -> Option<&[u8]> {
        if self.dropped > 0 {
            return Some(self.notice(self.dropped));
        }
        Some(&self.bytes[self.start..][..*self.lengths.front()?])
    }

    pub fn pop(&mut self) -> Option<&[u8]> {
        let dropped = std::mem::take(&mut self.dropped);
        if dropped > 0 {
            return Some(self.notice(dropped));
        }
        let start = self.start;
        self.start += self.lengths.pop_front()?;
        Some(&self.bytes[start..self.start])
    }

    fn notice(&mut self, count: u64) -> &[u8] {
        self.notice.clear();
        ClientEvent::<(), ()>::EventsMissed { entity: None, count }.flatten(&mut self.notice);
        &self.notice
    }
}

/// The Rust client's event as engines get it.
pub fn convert<G: Game>(event: Happened<G>, client: &Client<G>) -> ClientEvent<G::Event, G::Reply> {
    match event {
        Happened::Queued(place) => ClientEvent::Queued { place },
        Happened::Joined => ClientEvent::Joined,
        Happened::Entered(entity) => ClientEvent::Entered { entity },
        Happened::Updated(entity) => ClientEvent::Updated { entity },
        Happened::Left(entity) => ClientEvent::Left { entity },
        Happened::PrivateUpdated => ClientEvent::PrivateUpdated,
        Happened::TooLarge => ClientEvent::TooLarge,
        Happened::Event { entity, tick, event, .. } => ClientEvent::Event { entity, tick, event },
        Happened::EventsMissed { entity, count, .. } => ClientEvent::EventsMissed { entity, count },
        Happened::Reply(CommandId(command), reply) => ClientEvent::Reply { command, reply },
        Happened::Failed(CommandId(command), failure) => ClientEvent::Failed { command, failure },
        Happened::Subscribed(name) => ClientEvent::Subscribed { name },
        Happened::NamedUpdated(name) => ClientEvent::NamedUpdated { name },
        Happened::NamedTooLarge(name) => ClientEvent::NamedTooLarge { name },
        Happened::Published { name, event, .. } => ClientEvent::Published { name, event },
        Happened::PublishedMissed(name) => ClientEvent::PublishedMissed { name },
        Happened::Unsubscribed(name) => ClientEvent::Unsubscribed { name },
        Happened::Answer(QueryId(query), Ok(reply)) => ClientEvent::Answer { query, reply },
        Happened::Answer(QueryId(query), Err(failure)) => {
            ClientEvent::QueryFailed { query, failure }
        }
        Happened::Handoff(zone) => ClientEvent::Handoff { zone },
        Happened::EnteredInstance(visit) => ClientEvent::EnteredInstance { visit },
        Happened::MatchStarting(visit) => ClientEvent::MatchStarting { visit },
        Happened::Returned(why) => ClientEvent::Returned { why },
        Happened::Resumed => ClientEvent::Resumed,
        Happened::Resynced => ClientEvent::Resynced,
        Happened::WorldGrew => ClientEvent::WorldGrew,
        Happened::Disconnected(reason) => {
            let load_error = client.load_error();
            let why = Disconnect {
                reason: reason.name().into(),
                message: load_error.map_or(reason.to_string(), |why| format!("{reason}: {why}")),
                text: client.disconnect_text().map(String::from),
                banned_until_unix_ms: client.banned_until_unix_ms(),
            };
            ClientEvent::Disconnected { why }
        }
        // The two crates are released together, so this is reached only by a variant that was forgotten here.
        _ => unreachable!("an event of the client has no form for engines"),
    }
}

#[cfg(test)]
mod tests {
    use zoneweave::codec::from_flat;

    use super::*;

    #[test]
    fn events_come_in_order_however_reads_and_writes_mix() {
        let (mut events, mut read) = (Events::default(), 0);
        for number in 0..500 {
            events.push(&"x".repeat(number));
            while number % 7 == 0 && events.len() > number % 3 {
                let peeked = events.peek().unwrap().to_vec();
                assert_eq!(events.pop().unwrap(), peeked);
                assert_eq!(from_flat::<String>(&peeked).unwrap().len(), read);
                read += 1;
            }
        }
        assert_eq!(events.len(), 500 - read);
    }

    #[test]
    fn unread_events_are_bounded_and_their_loss_is_reported() {
        let mut events = Events::default();
        (0..MAX_UNREAD as u32 + 3).for_each(|number| events.push(&number));
        let notice = from_flat::<ClientEvent<(), ()>>(events.pop().unwrap()).unwrap();
        assert_eq!(notice, ClientEvent::EventsMissed { entity: None, count: 3 });
        assert_eq!(from_flat::<u32>(events.pop().unwrap()).unwrap(), 3);
    }
}
