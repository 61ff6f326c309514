//! A test's clients: real ones, each polled on its own frames and played by a script or a bot.

use std::time::Duration;

use bytes::Bytes;
use zoneweave::{Bot, BotBrief, Game, Login, PlayerId, Sight, State};
use zoneweave_client::transport::LinkEvent;
use zoneweave_client::{Client, ClientEvent, Stats, Status};

use crate::agenda::Event;
use crate::link::Link;
use crate::{Cluster, ProcessId, Way, gateways, micros};

/// Names one of a test's clients.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord)]
pub struct ClientId(pub(crate) usize);

struct Script<F>(F);

impl<G: Game, F: FnMut(&Sight<'_, G>) -> G::Input + Send> Bot<G> for Script<F> {
    fn input(&mut self, sight: &Sight<'_, G>) -> G::Input {
        self.0(sight)
    }
}

pub(crate) struct Seat<G: Game> {
    client: Client<G>,
    pub link: Link,
    bot: Box<dyn Bot<G>>,
    /// Nobody reads a bot's events, so they are not kept.
    keeps_events: bool,
    /// What `command` read while it waited.
    passed_over: Vec<ClientEvent<G>>,
    frozen_until_us: u64,
    /// Its own clock, and how fast that runs.
    clock: Duration,
    speed: f64,
}

impl<G: Game> Cluster<G> {
    /// Starts a client, which does nothing until it is given a script.
    pub fn connect_as(&mut self, login: &Login) -> ClientId {
        self.connect_with_token(gateways::token(login))
    }

    #[doc(hidden)]
    pub fn connect_with_token(&mut self, token: String) -> ClientId {
        let (id, link) = (ClientId(self.seats.len()), Link::new(&self.plan.link, &mut self.rng));
        link.socket.lock().gateways = self.gateways().len();
        self.seats.push(Seat {
            client: Client::over(Box::new(link.socket.clone()), token),
            link,
            bot: Box::new(Script(|_: &Sight<'_, G>| State::zero())),
            keeps_events: true,
            passed_over: Vec::new(),
            frozen_until_us: 0,
            clock: Duration::ZERO,
            speed: 1.0,
        });
        self.agenda.after(self.rng.below(30_000).into(), Event::Frame(id));
        id
    }

    /// Logs a player in, with this [`Login::data`], and runs until they are in the world.
    ///
    /// # Panics
    /// If they are not there within 20 s.
    pub fn join(&mut self, player: u64, data: &str) -> ClientId {
        let id = self.connect_as(&Login::new(PlayerId(player), format!("player {player}"), data));
        let joined =
            self.run_until(Duration::from_secs(20), |cluster| cluster.client(id).me().is_some());
        assert!(joined, "player {player} did not join: {:?}", self.client(id).status());
        id
    }

    /// Starts a client that one of the game's own bots plays.
    ///
    /// # Panics
    /// If the game has no bot of this pattern.
    pub fn add_bot(&mut self, pattern: &str) -> ClientId {
        let (player, mut brief) =
            (1_000_001 + self.seats.len() as u64, BotBrief::new(pattern, self.rng.bits()));
        brief.mode = self.plan.mode;
        let id = self.connect_as(&Login::new(
            PlayerId(player),
            format!("bot {player}"),
            G::bot_login(&brief),
        ));
        self.play(id, self.game.bot(&brief).expect("a pattern that the game has"));
        self.seats[id.0].keeps_events = false;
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
        self.seats[id.0].bot = bot;
    }

    /// Every client, in the order in which they were started.
    pub fn clients(&self) -> Vec<ClientId> {
        (0..self.seats.len()).map(ClientId).collect()
    }

    /// One client.
    pub fn client(&self, id: ClientId) -> &Client<G> {
        &self.seats[id.0].client
    }

    /// One client, for giving it commands or logging it out.
    pub fn client_mut(&mut self, id: ClientId) -> &mut Client<G> {
        &mut self.seats[id.0].client
    }

    /// Has a client send a command, and runs until the reply comes. Mail that the command sent may
    /// still be on its way. The client's other events are kept for [`events`](Cluster::events).
    ///
    /// # Panics
    /// If the client does not take the command, is told that it failed, or has no reply within 20 s.
    #[track_caller]
    pub fn command(&mut self, id: ClientId, command: &G::Command) -> G::Reply {
        let asked = self.client_mut(id).command(command).expect("a command that the client takes");
        let kept = std::mem::replace(&mut self.seats[id.0].keeps_events, true);
        let mut answer = None;
        _ = self.run_until(Duration::from_secs(20), |cluster| {
            let seat = &mut cluster.seats[id.0];
            while let Some(event) = seat.client.next_event() {
                match event {
                    ClientEvent::Reply(to, reply) if to == asked => answer = Some(reply),
                    ClientEvent::Failed(to, why) if to == asked => panic!("{command:?}: {why}"),
                    event => seat.passed_over.extend(kept.then_some(event)),
                }
            }
            answer.is_some()
        });
        self.seats[id.0].keeps_events = kept;
        let Some(reply) = answer else {
            panic!("{command:?} had no reply: {:?}", self.client(id).status());
        };
        reply
    }

    /// A client's events since they were last taken. One from [`add_bot`](Cluster::add_bot) keeps none.
    pub fn events(&mut self, id: ClientId) -> Vec<ClientEvent<G>> {
        let Seat { passed_over, client, .. } = &mut self.seats[id.0];
        passed_over.drain(..).chain(std::iter::from_fn(|| client.next_event())).collect()
    }

    /// One statistic, summed over all clients.
    pub fn total(&self, statistic: impl Fn(&Stats) -> u64) -> u64 {
        self.seats.iter().map(|seat| statistic(&seat.client.stats())).sum()
    }

    /// The gateway of a client's newest connection.
    pub fn gateway_of(&self, id: ClientId) -> Option<ProcessId> {
        let (_, connection) = self.seats[id.0].link.routes.last_key_value()?;
        Some(self.connections.get(connection)?.gateway)
    }

    /// Changes a client's network. See [`Plan::link`](crate::Plan::link).
    pub fn set_link(&mut self, id: ClientId, link: &str) {
        self.seats[id.0].link.set(link);
    }

    /// Drops all of a client's packets for a while.
    pub fn cut_link(&mut self, id: ClientId, duration: Duration) {
        self.seats[id.0].link.cut_until_us = self.agenda.now_us + micros(duration);
    }

    /// Has a client's connections go dark for good, with neither end told. New ones work.
    pub fn break_connections(&mut self, id: ClientId) {
        self.seats[id.0].link.routes.clear();
    }

    /// Does not poll a client for a while, as when its process is suspended.
    pub fn freeze(&mut self, id: ClientId, duration: Duration) {
        self.seats[id.0].frozen_until_us = self.agenda.now_us + micros(duration);
    }

    /// Has a client go on sending, but never again get a reliable message.
    #[doc(hidden)]
    pub fn stop_reading(&mut self, id: ClientId) {
        self.seats[id.0].link.unread = true;
    }

    /// Ends a client with no word to the server, as when its process is killed.
    pub fn kill_client(&mut self, id: ClientId) {
        self.break_connections(id);
        self.seats[id.0].client.leave();
    }

    /// Has a client's clock run at this multiple of the true speed.
    #[doc(hidden)]
    pub fn set_clock_speed(&mut self, id: ClientId, speed: f64) {
        self.seats[id.0].speed = speed;
    }

    /// Has a function replace each of a client's datagrams by any number, each with a delay.
    #[doc(hidden)]
    pub fn tamper(
        &mut self,
        id: ClientId,
        tamper: impl FnMut(Way, Bytes) -> Vec<(Duration, Bytes)> + 'static,
    ) {
        self.seats[id.0].link.tamper = Some(Box::new(tamper));
    }

    /// The datagrams and messages that have reached a client since this was first called.
    #[doc(hidden)]
    pub fn tape(&mut self, id: ClientId) -> &[Bytes] {
        self.seats[id.0].link.tape.get_or_insert_default()
    }

    /// Sends a datagram or a message on a client's newest connection, as if it had.
    #[doc(hidden)]
    pub fn inject(&mut self, id: ClientId, event: LinkEvent) {
        let link = &self.seats[id.0].link;
        link.socket
            .lock()
            .sent
            .extend(link.routes.last_key_value().map(|(link, _)| (*link, event)));
        self.send_up(id);
    }

    pub(crate) fn frame(&mut self, id: ClientId) {
        self.downlink(id);
        let (seat, frame_us) =
            (&mut self.seats[id.0], 1_000_000 / u64::from(self.plan.frame_rate_hz));
        seat.clock += Duration::from_micros(frame_us).mul_f64(seat.speed);
        if self.agenda.now_us >= seat.frozen_until_us {
            seat.client.poll_bot(seat.clock, &mut *seat.bot);
            while !seat.keeps_events && seat.client.next_event().is_some() {}
        }
        if !matches!(seat.client.status(), Status::Disconnected(_)) {
            self.agenda.after(frame_us, Event::Frame(id));
        }
        self.send_up(id);
    }
}
