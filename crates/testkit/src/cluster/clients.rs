//! A test's clients: real ones, each polled on its own frames and played by a script or a bot.

use std::time::Duration;

use zoneweave::{Bot, Game, Login, Name, PlayerId, Sight};
use zoneweave_client::{Client, ClientEvent, QueryFailure, Stats};

use super::Cluster;
use crate::adapters::{Awaited, ClientAdapter, Script};
use crate::{ClientId, ProcessId};

/// How long `join`, `command` and `query` wait.
const TIMEOUT: Duration = Duration::from_secs(20);

impl<G: Game> Cluster<G> {
    /// Starts a client, which does nothing until it is given a script.
    pub fn connect_as(&mut self, login: &Login) -> ClientId {
        self.sim.connect_as(self.build, login)
    }

    /// Logs a player in, with this [`Login::data`], and runs until they are in the world.
    ///
    /// # Panics
    /// If they are not there within 20 s.
    pub fn join(&mut self, player: u64, data: &str) -> ClientId {
        let id = self.connect_as(&Login::new(PlayerId(player), format!("player {player}"), data));
        let joined = self.run_until(TIMEOUT, |cluster| cluster.client(id).me().is_some());
        assert!(joined, "player {player} did not join: {:?}", self.client(id).status());
        id
    }

    /// Starts a client that one of the game's own bots plays.
    ///
    /// # Panics
    /// If the game has no bot of this pattern.
    pub fn add_bot(&mut self, pattern: &str) -> ClientId {
        let (player, mut brief) = self.sim.next_bot(pattern);
        brief.mode = self.plan.mode;
        let login = Login::new(player, format!("bot {}", player.0), G::bot_login(&brief));
        let id = self.connect_as(&login);
        self.play(id, self.game.bot(&brief).expect("a pattern that the game has"));
        self.adapter(id).drop_events();
        id
    }

    /// Has a function choose a client's inputs from now on.
    pub fn script(
        &mut self,
        id: ClientId,
        script: impl FnMut(&Sight<'_, G>) -> G::Input + Send + 'static,
    ) {
        self.play(id, Box::new(Script(script)));
    }

    /// Has a bot choose a client's inputs and commands from now on.
    pub fn play(&mut self, id: ClientId, bot: Box<dyn Bot<G>>) {
        self.adapter(id).set_bot(bot);
    }

    /// Every client, in the order in which they were started.
    pub fn clients(&self) -> Vec<ClientId> {
        self.sim.clients()
    }

    /// One client.
    pub fn client(&self, id: ClientId) -> &Client<G> {
        ClientAdapter::of(self.sim.client(id)).client()
    }

    /// One client, for giving it commands or logging it out.
    pub fn client_mut(&mut self, id: ClientId) -> &mut Client<G> {
        self.adapter(id).client_mut()
    }

    /// Has a client send a command, and runs until the reply comes. Mail that the command sent may
    /// still be on its way. The client's other events are kept for [`events`](Cluster::events).
    ///
    /// # Panics
    /// If the client does not take the command, is told that it failed, or has no reply within 20 s.
    #[track_caller]
    pub fn command(&mut self, id: ClientId, command: &G::Command) -> G::Reply {
        let sent = self.client_mut(id).command(command).expect("a command that the client takes");
        match self.run_until_answered(id, Awaited::Command(sent)) {
            Some(ClientEvent::Reply(_, reply)) => reply,
            Some(ClientEvent::Failed(_, why)) => panic!("{command:?}: {why}"),
            _ => panic!("{command:?} had no reply: {:?}", self.client(id).status()),
        }
    }

    /// Has a client query a named entity, and runs until the answer comes. The client's other events are
    /// kept for [`events`](Cluster::events).
    ///
    /// # Panics
    /// If the client does not take the query, or has no answer within 20 s.
    #[track_caller]
    pub fn query(
        &mut self,
        id: ClientId,
        name: &Name,
        command: &G::Command,
    ) -> Result<G::Reply, QueryFailure> {
        let sent = self.client_mut(id).query(name, command).expect("a query that the client takes");
        match self.run_until_answered(id, Awaited::Query(sent)) {
            Some(ClientEvent::Answer(_, answer)) => answer,
            _ => panic!("{command:?} had no answer: {:?}", self.client(id).status()),
        }
    }

    /// A client's events since they were last taken. One from [`add_bot`](Cluster::add_bot) keeps none.
    pub fn events(&mut self, id: ClientId) -> Vec<ClientEvent<G>> {
        self.adapter(id).take_events()
    }

    /// One statistic, summed over all clients of all builds.
    pub fn total(&self, statistic: impl Fn(&Stats) -> u64) -> u64 {
        self.clients().into_iter().map(|id| statistic(&self.sim.client(id).stats())).sum()
    }

    /// The gateway of a client's newest connection.
    pub fn gateway_of(&self, id: ClientId) -> Option<ProcessId> {
        self.sim.gateway_of(id)
    }

    fn run_until_answered(&mut self, id: ClientId, awaited: Awaited) -> Option<ClientEvent<G>> {
        let mut answer = None;
        _ = self.run_until(TIMEOUT, |cluster| {
            answer = cluster.adapter(id).poll_answer(awaited);
            answer.is_some()
        });
        answer
    }

    fn adapter(&mut self, id: ClientId) -> &mut ClientAdapter<G> {
        ClientAdapter::of_mut(self.sim.client_mut(id))
    }
}
