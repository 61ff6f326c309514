//! What a client tells its game.

use std::collections::VecDeque;

use zoneweave::{EntityId, Game, Name, Return, Tick, Visit, ZoneId};
use zoneweave_wire::named::QueryFailure;
use zoneweave_wire::{CommandFailure, DisconnectReason};

use crate::{CommandId, QueryId};

/// Past this many unread events, the oldest is dropped and counted.
const MAX_UNREAD: usize = 1 << 18;

/// Something that has happened. Those about other entities come when they are due to be drawn.
#[derive(Debug)]
#[non_exhaustive]
pub enum ClientEvent<G: Game> {
    /// The servers have no room yet, and this is the player's place in the login queue, from 1. It comes
    /// again whenever the place changes. The client waits for as long as it takes.
    Queued(u32),
    /// The player is in the world, and [`Client::me`](crate::Client::me) has all their state.
    Joined,
    /// Another entity came into view. For one entity, this and `Left` strictly alternate.
    Entered(EntityId),
    /// An entity's public state changed, the player's own too. Movement is not reported.
    Updated(EntityId),
    /// An entity went out of view, or despawned.
    Left(EntityId),
    /// The player's private state arrived, or changed.
    PrivateUpdated,
    /// The player's own state has grown past 1 MiB, so [`Client::me`](crate::Client::me) is `None` and no
    /// input is asked for until it is smaller. Commands still work.
    TooLarge,
    /// The game emitted an event. It comes once, after its entity's `Entered` and before its `Left`.
    #[non_exhaustive]
    Event {
        /// Who emitted it.
        entity: EntityId,
        /// When.
        tick: Tick,
        /// What happened.
        event: G::Event,
    },
    /// Events were dropped, as more were emitted than this client's link carries. Those who emit most
    /// lose theirs first. Around a change of zone, the count may include some that did arrive.
    #[non_exhaustive]
    EventsMissed {
        /// Who emitted them, or `None` if there were too many to name.
        entity: Option<EntityId>,
        /// How many.
        count: u64,
    },
    /// A command was carried out, and its effects are stored.
    Reply(CommandId, G::Reply),
    /// In place of a command's reply, when it has none for this reason.
    Failed(CommandId, CommandFailure),
    /// A subscription has begun, and [`Client::named`](crate::Client::named) has the entity's state.
    Subscribed(Name),
    /// The public state of a named entity changed.
    NamedUpdated(Name),
    /// The public state of a named entity is over 1 MiB, so [`Client::named`](crate::Client::named) is
    /// `None` until the next `NamedUpdated`. Its events still come.
    NamedTooLarge(Name),
    /// A named entity emitted an event. Each comes once, in the same order for every subscriber.
    #[non_exhaustive]
    Published {
        /// Who emitted it.
        name: Name,
        /// What happened.
        event: G::Event,
    },
    /// Events of a named entity may have been missed about here, as after a crash, a long cut or a tick
    /// with too many events. The subscription goes on, and its state is up to date.
    PublishedMissed(Name),
    /// A subscription was refused or revoked, or there is no such entity any more.
    Unsubscribed(Name),
    /// A query's one answer.
    Answer(QueryId, Result<G::Reply, QueryFailure>),
    /// The player is now in this zone. A game has nothing to do about it.
    Handoff(ZoneId),
    /// The player is in an instance. Every entity has just left, and the client's `game` and `world`
    /// are the instance's.
    EnteredInstance(Visit),
    /// All are present, and the match starts at the visit's `start`.
    MatchStarting(Visit),
    /// The player is back in the world, or was not let into an instance.
    Returned(Return),
    /// Snapshots flow again after more than a second without, and no event was missed.
    Resumed,
    /// The world was replaced after more than five seconds without snapshots. Every entity has just
    /// left, and those in view now enter in this same poll. Events from the gap are lost.
    #[doc(alias = "full resync")]
    Resynced,
    /// The world has grown, and its larger map has loaded. The client's `game` and `world` are the new
    /// ones, or will be when the player is back from an instance.
    WorldGrew,
    /// The session is over, and no reconnect will be tried.
    Disconnected(DisconnectReason),
}

pub struct Events<G: Game> {
    queue: VecDeque<ClientEvent<G>>,
    /// Until the player has joined, events about the view wait here, so that the game gets `Joined`
    /// first. A large own state can arrive later than the entities around it.
    held: Option<Vec<ClientEvent<G>>>,
    dropped: u64,
}

impl<G: Game> Events<G> {
    pub fn new() -> Self {
        Events { queue: VecDeque::new(), held: Some(Vec::new()), dropped: 0 }
    }

    /// How many events were dropped because the game did not read them.
    pub fn dropped(&self) -> u64 {
        self.dropped
    }

    pub fn push(&mut self, event: ClientEvent<G>) {
        use ClientEvent::{Entered, Event, Joined, Left, TooLarge, Updated};
        let in_view = matches!(event, Entered(_) | Updated(_) | Left(_) | Event { .. });
        match &mut self.held {
            Some(held) if in_view && held.len() < MAX_UNREAD => held.push(event),
            Some(_) if matches!(event, Joined | TooLarge) => {
                self.enqueue(event);
                for event in self.held.take().unwrap_or_default() {
                    self.enqueue(event);
                }
            }
            _ => self.enqueue(event),
        }
    }

    fn enqueue(&mut self, event: ClientEvent<G>) {
        if self.queue.len() == MAX_UNREAD {
            self.queue.pop_front();
            self.dropped += 1;
        }
        self.queue.push_back(event);
    }

    /// A position in the stream of events, for `since`. It is valid until the next `pop`.
    pub fn mark(&self) -> u64 {
        self.dropped + self.queue.len() as u64
    }

    pub fn since(&self, mark: u64) -> impl Iterator<Item = &ClientEvent<G>> {
        self.queue.iter().skip(mark.saturating_sub(self.dropped) as usize)
    }

    pub fn pop(&mut self) -> Option<ClientEvent<G>> {
        self.queue.pop_front()
    }
}
