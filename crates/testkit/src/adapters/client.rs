//! One client, the script or bot that plays it, and its unread events.

use std::any::Any;
use std::time::Duration;

use zoneweave::{Bot, Game, Sight, State};
use zoneweave_client::{Client, ClientEvent, CommandId, QueryId, Stats, Status};
use zoneweave_sim::game::{AnyClient, AnyCommand};

use super::OWN_TYPES;

const OTHER_BUILD: &str = "the client is of another build: reach it through `Cluster::as_build`";

/// A function that chooses inputs, as a bot.
pub struct Script<F>(pub F);

impl<G: Game, F: FnMut(&Sight<'_, G>) -> G::Input + Send> Bot<G> for Script<F> {
    fn input(&mut self, sight: &Sight<'_, G>) -> G::Input {
        self.0(sight)
    }
}

/// What a test is running until it is answered.
#[derive(Clone, Copy, PartialEq)]
pub enum Awaited {
    Command(CommandId),
    Query(QueryId),
}

pub struct ClientAdapter<G: Game> {
    client: Client<G>,
    bot: Box<dyn Bot<G>>,
    /// Nobody reads the events of the game's own bots, so they are dropped at each frame.
    keeps_events: bool,
    /// Its answer is kept even if other events are not.
    awaited: Option<Awaited>,
    /// The events that were read while looking for that answer.
    skipped_events: Vec<ClientEvent<G>>,
}

impl<G: Game> ClientAdapter<G> {
    pub fn new(client: Client<G>) -> Self {
        let bot = Box::new(Script(|_: &Sight<'_, G>| State::zero()));
        ClientAdapter { client, bot, keeps_events: true, awaited: None, skipped_events: Vec::new() }
    }

    pub fn of(client: &dyn AnyClient) -> &Self {
        (client as &dyn Any).downcast_ref().expect(OTHER_BUILD)
    }

    pub fn of_mut(client: &mut dyn AnyClient) -> &mut Self {
        (client as &mut dyn Any).downcast_mut().expect(OTHER_BUILD)
    }

    pub fn client(&self) -> &Client<G> {
        &self.client
    }

    pub fn client_mut(&mut self) -> &mut Client<G> {
        &mut self.client
    }

    pub fn set_bot(&mut self, bot: Box<dyn Bot<G>>) {
        self.bot = bot;
    }

    pub fn drop_events(&mut self) {
        self.keeps_events = false;
    }

    pub fn take_events(&mut self) -> Vec<ClientEvent<G>> {
        let mut events = std::mem::take(&mut self.skipped_events);
        while let Some(event) = self.client.next_event() {
            events.push(event);
        }
        events
    }

    /// Reads the client's events, until the one that answers a command or a query.
    pub fn poll_answer(&mut self, awaited: Awaited) -> Option<ClientEvent<G>> {
        self.awaited = Some(awaited);
        while let Some(event) = self.client.next_event() {
            let answered = match &event {
                ClientEvent::Reply(to, _) | ClientEvent::Failed(to, _) => {
                    Some(Awaited::Command(*to))
                }
                ClientEvent::Answer(to, _) => Some(Awaited::Query(*to)),
                _ => None,
            };
            if answered == self.awaited {
                self.awaited = None;
                return Some(event);
            }
            if self.keeps_events {
                self.skipped_events.push(event);
            }
        }
        None
    }
}

impl<G: Game> AnyClient for ClientAdapter<G> {
    fn poll(&mut self, now: Duration) {
        self.client.poll_bot(now, &mut *self.bot);
        if !self.keeps_events && self.awaited.is_none() {
            while self.client.next_event().is_some() {}
        }
    }

    fn status(&self) -> Status {
        self.client.status()
    }

    fn stats(&self) -> Stats {
        self.client.stats()
    }

    fn has_own_state(&self) -> bool {
        self.client.me().is_some()
    }

    fn leave(&mut self) {
        self.client.leave();
    }

    fn command(&mut self, command: &dyn AnyCommand) -> Result<(), String> {
        match self.client.command((command as &dyn Any).downcast_ref().expect(OWN_TYPES)) {
            Ok(_) => Ok(()),
            Err(why) => Err(why.to_string()),
        }
    }

    fn take_command_results(&mut self) -> Vec<Result<(), String>> {
        let mut results = Vec::new();
        for event in self.take_events() {
            match event {
                ClientEvent::Reply(..) => results.push(Ok(())),
                ClientEvent::Failed(_, why) => results.push(Err(why.to_string())),
                _ => {}
            }
        }
        results
    }
}
