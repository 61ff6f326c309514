//! Scripted players, for load tests and simulations. They play through the real client.

use crate::{Body, EntityId, Game, Mode, Name, Other, Ride, Tick};

/// What kind of bot is wanted.
#[derive(Clone, Debug, PartialEq, Eq)]
#[non_exhaustive]
pub struct BotBrief {
    /// How it should behave: the value of `bots --pattern`, such as `roam`.
    pub pattern: String,
    /// Differs from bot to bot. One seed should mean one behaviour.
    pub seed: u64,
    /// For a bot that plays matches: the value of `bots --mode`.
    pub mode: Mode,
}

impl BotBrief {
    /// From its parts.
    pub fn new(pattern: impl Into<String>, seed: u64) -> BotBrief {
        BotBrief { pattern: pattern.into(), seed, mode: Mode::State }
    }
}

/// A scripted player.
pub trait Bot<G: Game>: Send {
    /// Chooses the input for one tick.
    fn input(&mut self, sight: &Sight<'_, G>) -> G::Input;

    /// A command to send now, if any. It is asked after each input.
    fn command(&mut self, sight: &Sight<'_, G>) -> Option<G::Command> {
        let _ = sight;
        None
    }

    /// An entity's event has reached its client, such as an offer that it may want to answer.
    fn event(&mut self, entity: EntityId, event: &G::Event) {
        let _ = (entity, event);
    }

    /// One of its commands was answered. Replies come in the order of the commands.
    fn reply(&mut self, reply: &G::Reply) {
        let _ = reply;
    }

    /// One of its commands has failed, and so gets no reply. Failures come in order with the replies.
    fn failed(&mut self) {}

    /// The named entities that it wants to follow now. To ask again for one that was refused or has
    /// ended, leave its name out once.
    fn subscriptions(&self) -> &[Name] {
        &[]
    }

    /// The public state of an entity that it follows has arrived or changed. It is `None` if the
    /// subscription was refused or has ended, or the state is too large to send.
    fn named(&mut self, name: &Name, public: Option<&G::Public>) {
        let _ = (name, public);
    }

    /// An entity that it follows has emitted an event.
    fn published(&mut self, name: &Name, event: &G::Event) {
        let _ = (name, event);
    }

    /// A query to send now, if any. It is asked after each input.
    fn query(&mut self, sight: &Sight<'_, G>) -> Option<(Name, G::Command)> {
        let _ = sight;
        None
    }

    /// One of its queries was answered, with `None` if it failed.
    fn answer(&mut self, name: &Name, reply: Option<&G::Reply>) {
        let _ = (name, reply);
    }
}

/// What a client knows of its own entity.
#[derive(Debug)]
#[non_exhaustive]
pub struct Own<'a, G: Game> {
    /// Its id.
    pub id: EntityId,
    /// Its body in the world, as predicted. A rider's is on their carrier as that is drawn.
    pub body: Body,
    /// What it rides, and where on that it is predicted to be.
    pub ride: Option<Ride>,
    /// The rest of what is predicted.
    pub predicted: &'a G::Predicted,
    /// Its public state, as last heard from the server.
    pub public: &'a G::Public,
    /// Its private state, as last heard from the server.
    pub private: &'a G::Private,
}

/// Lists the other entities in a client's view.
pub(crate) type Others<'a, G> = &'a dyn Fn() -> Box<dyn Iterator<Item = Other<'a, G>> + 'a>;

/// What a client knows when it chooses an input.
#[non_exhaustive]
pub struct Sight<'a, G: Game> {
    /// The map.
    pub game: &'a G,
    /// The tick that the input is for.
    pub tick: Tick,
    /// The player's own entity, as predicted for the tick before.
    pub me: Own<'a, G>,
    pub(crate) others: Others<'a, G>,
}

impl<'a, G: Game> Sight<'a, G> {
    /// Every other entity in view, where it is being drawn, in order of id.
    pub fn others(&self) -> impl Iterator<Item = Other<'a, G>> + use<'a, G> {
        (self.others)()
    }
}
