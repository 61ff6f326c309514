//! The subscriptions and queries that a client has made for a [`Bot`].

use std::collections::BTreeMap;

use zoneweave::{Bot, Game, Name};

use crate::named::Named;
use crate::{ClientEvent, QueryId};

#[derive(Default)]
pub struct BotRequests {
    /// What the bot wanted to follow at the last poll.
    followed: Vec<Name>,
    queries: BTreeMap<QueryId, Name>,
}

impl BotRequests {
    /// Tells the bot of an event, if that is about a named entity.
    pub fn show<G: Game>(
        &mut self,
        event: &ClientEvent<G>,
        named: &Named<G>,
        bot: &mut dyn Bot<G>,
    ) {
        match event {
            ClientEvent::Subscribed(name)
            | ClientEvent::NamedUpdated(name)
            | ClientEvent::NamedTooLarge(name)
            | ClientEvent::Unsubscribed(name) => bot.named(name, named.state(name)),
            ClientEvent::Published { name, event } => bot.published(name, event),
            ClientEvent::Answer(id, answer) => {
                if let Some(name) = self.queries.remove(id) {
                    bot.answer(&name, answer.as_ref().ok());
                }
            }
            _ => {}
        }
    }

    /// Brings the subscriptions in line with the bot's list, and sends its queries. The bot is told at
    /// once of any that the client does not take.
    pub fn send<G: Game>(
        &mut self,
        queries: Vec<(Name, G::Command)>,
        named: &mut Named<G>,
        bot: &mut dyn Bot<G>,
    ) {
        if bot.subscriptions() != self.followed {
            let before = std::mem::replace(&mut self.followed, bot.subscriptions().to_vec());
            for name in before.iter().filter(|name| !self.followed.contains(name)) {
                named.unsubscribe(name);
            }
            for name in self.followed.iter().filter(|name| !before.contains(name)) {
                if named.subscribe(name).is_err() {
                    bot.named(name, None);
                }
            }
        }
        for (name, command) in queries {
            match named.query(&name, &command) {
                Ok(id) => drop(self.queries.insert(id, name)),
                Err(_) => bot.answer(&name, None),
            }
        }
    }
}
