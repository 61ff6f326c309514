//! The public face of the client, and its poll loop.

use std::time::Duration;

use zoneweave::codec::{self, BitWriter};
use zoneweave::{Bot, EntityId, Game, Other, Own, Sight, Tick, Vec3, Visit, WorldInfo, ZoneId};
use zoneweave_connection::{Connector, Greeting};
use zoneweave_connection::{LinkEvent, LinkId, Transport};
use zoneweave_engine::fingerprint;
use zoneweave_wire::{
    ClientMessage, DisconnectReason, HEARTBEAT, InstanceStatus, Resume, ServerMessage, Welcome,
};

use crate::commands::Commands;
use crate::events::Events;
use crate::in_game::InGame;
use crate::{ClientEvent, CommandError, CommandId, SECOND, Stats};

/// Where a client stands.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
#[non_exhaustive]
pub enum Status {
    /// Not yet in the world. [`Client::queue_place`] says whether it is waiting for room.
    Connecting,
    /// In the world.
    Playing,
    /// No snapshot has come for a second. The client tries for a minute to get back.
    Reconnecting,
    /// The session is over.
    Disconnected(DisconnectReason),
}

/// Why a client could not even start to connect.
#[derive(Clone, Debug, PartialEq, Eq, thiserror::Error)]
#[error("{0}")]
pub struct ConnectError(pub(crate) String);

/// One player's connection to a world. Dropping it logs out.
pub struct Client<G: Game> {
    transport: Box<dyn Transport>,
    token: String,
    connector: Connector,
    play: Option<InGame<G>>,
    commands: Commands,
    events: Events<G>,
    ended: Option<DisconnectReason>,
    node: Option<u16>,
    now_us: u64,
    arrivals: Vec<(LinkId, LinkEvent)>,
}

impl<G: Game> Client<G> {
    #[doc(hidden)]
    pub fn over(transport: Box<dyn Transport>, token: String) -> Self {
        Client {
            transport,
            connector: Connector::new(codec::hash(&token, &mut BitWriter::default())),
            token,
            play: None,
            commands: Commands::default(),
            events: Events::new(),
            ended: None,
            node: None,
            now_us: 0,
            arrivals: Vec::new(),
        }
    }

    /// Receives, predicts and sends. Call it on every frame, with the time since any fixed start.
    ///
    /// `choose` is called once for each tick that has come due, which may be never or several times
    /// in one poll. So keep a button press until it has been asked for.
    pub fn poll(&mut self, now: Duration, mut choose: impl FnMut(&Sight<'_, G>) -> G::Input) {
        let now_us = self.now_us.max(now.as_micros() as u64);
        let times = (now_us, now_us - std::mem::replace(&mut self.now_us, now_us));
        let mut arrivals = std::mem::take(&mut self.arrivals);
        self.transport.receive(&mut arrivals);
        if self.ended.is_none() {
            self.play.iter_mut().for_each(|play| play.begin_poll(now_us));
            let outcome = arrivals
                .drain(..)
                .try_for_each(|(connection, event)| self.handle(connection, event));
            match outcome.and_then(|()| self.connector.handle_time(times, &mut *self.transport)) {
                Ok(()) => self.send(times, &mut choose),
                Err(reason) => self.end(reason),
            }
        }
        arrivals.clear();
        self.arrivals = arrivals;
        self.transport.flush();
    }

    /// As [`poll`](Client::poll), with a bot choosing the inputs and commands. It is shown the game's
    /// events and replies, which are still to be read by [`next_event`](Client::next_event).
    pub fn poll_bot(&mut self, now: Duration, bot: &mut dyn Bot<G>) {
        let (mut commands, mark) = (Vec::new(), self.events.mark());
        self.poll(now, |sight| {
            let input = bot.input(sight);
            commands.extend(bot.command(sight));
            input
        });
        for event in self.events.since(mark) {
            match event {
                ClientEvent::Event { entity, event, .. } => bot.event(*entity, event),
                ClientEvent::Reply(_, reply) => bot.reply(reply),
                _ => {}
            }
        }
        // A bot that gives more commands than are taken loses nothing of value by it.
        commands.iter().for_each(|command| _ = self.command(command));
    }

    /// The next thing that has happened. Read them all after each poll.
    pub fn next_event(&mut self) -> Option<ClientEvent<G>> {
        self.events.pop()
    }

    /// Sends a command. It is carried out exactly once and in order, whatever happens to the
    /// connection or the servers, and is answered by [`ClientEvent::Reply`] or [`ClientEvent::Failed`].
    pub fn command(&mut self, command: &G::Command) -> Result<CommandId, CommandError> {
        match self.ended {
            Some(_) => Err(CommandError::Disconnected),
            None => self.commands.push(command),
        }
    }

    /// Replaces the login token with a newer one for the same player. A client in the login queue needs
    /// one that has not expired in order to move to another gateway.
    pub fn set_token(&mut self, token: impl Into<String>) {
        self.token = token.into();
    }

    /// Logs out. The player's body stays in the world for the server's linger time.
    ///
    /// The goodbye is sent at once, but may be lost or held up. So go on polling until
    /// [`is_finished`](Client::is_finished), or call `leave_and_wait`, before the program exits.
    pub fn leave(&mut self) {
        self.end(DisconnectReason::Left);
        self.transport.flush();
    }

    /// Logs out, and blocks until [`is_finished`](Client::is_finished), which takes a few round
    /// trips, or for `limit` at most. Returns whether it finished.
    #[cfg(feature = "native")]
    pub fn leave_and_wait(&mut self, limit: Duration) -> bool {
        let start = std::time::Instant::now();
        self.leave();
        while !self.is_finished() && start.elapsed() < limit {
            std::thread::sleep(Duration::from_millis(2));
            self.poll(Duration::ZERO, |_| zoneweave::State::zero());
        }
        self.is_finished()
    }

    /// Whether the session is over and nothing is left to send, so that the program may exit.
    pub fn is_finished(&self) -> bool {
        self.ended.is_some() && self.transport.is_finished()
    }

    /// Where it stands.
    pub fn status(&self) -> Status {
        let joined = self.play.as_ref().filter(|play| play.own.has_joined());
        match (self.ended, joined.and_then(InGame::acked)) {
            (Some(reason), _) => Status::Disconnected(reason),
            (None, None) => Status::Connecting,
            (None, Some(acked)) if self.now_us - acked.arrived_us > SECOND => Status::Reconnecting,
            (None, Some(_)) => Status::Playing,
        }
    }

    /// The player's place in the login queue, from 1, while the servers have no room for them.
    pub fn queue_place(&self) -> Option<u32> {
        self.connector.place()
    }

    /// The map, once the server has said which it is. In an instance it is that of the instance.
    pub fn game(&self) -> Option<&G> {
        self.play.as_ref().map(|play| &*play.maps.here.game)
    }

    /// The shape of the world or the instance, once the server has said it.
    pub fn world(&self) -> Option<&WorldInfo> {
        self.play.as_ref().map(|play| &play.maps.here.info)
    }

    /// The player's place in the instance that they are in.
    pub fn visit(&self) -> Option<Visit> {
        self.play.as_ref()?.maps.here.visit()
    }

    /// In rollback and lockstep, the last tick whose hash was checked, and the client's own hash of it.
    #[doc(hidden)]
    pub fn checked(&self) -> Option<(Tick, u64)> {
        Some(self.play.as_ref()?.full_sync.as_ref()?.receiver.checked())
    }

    /// The player's own entity, once it has joined. In rollback and lockstep it is their avatar.
    ///
    /// It is `None` while the client lacks any part of it: after [`ClientEvent::TooLarge`], and for a
    /// moment on the way out of those modes if the private state is over a few hundred bytes.
    pub fn me(&self) -> Option<Own<'_, G>> {
        self.play.as_ref()?.me()
    }

    /// Where to draw the player: between ticks, and with corrections smoothed over.
    pub fn drawn_position(&self) -> Option<Vec3> {
        self.play.as_ref()?.drawn_position(self.now_us)
    }

    /// Where the last snapshot had the player.
    pub fn server_position(&self) -> Option<Vec3> {
        self.play.as_ref()?.acked().map(|acked| acked.pos)
    }

    /// The zone that has the player. Within 2 m of a border it may be either, even for a new player.
    pub fn zone(&self) -> Option<ZoneId> {
        self.play.as_ref()?.acked().map(|acked| acked.zone)
    }

    /// A tag for the node that runs that zone. The live map shows it as four hexadecimal digits.
    pub fn node(&self) -> Option<u16> {
        self.node
    }

    /// Every other entity in view, where it is to be drawn, in order of id.
    pub fn others(&self) -> impl Iterator<Item = Other<'_, G>> {
        self.play.iter().flat_map(|play| play.interpolator.others())
    }

    /// One other entity, if it is in view.
    pub fn other(&self, id: EntityId) -> Option<Other<'_, G>> {
        self.play.as_ref()?.interpolator.get(id)
    }

    /// Where the last snapshot had another entity, with no interpolation.
    pub fn server_position_of(&self, id: EntityId) -> Option<Vec3> {
        let play = self.play.as_ref()?;
        play.interpolator.position_at(id, play.view.tick())
    }

    /// What it has measured.
    pub fn stats(&self) -> Stats {
        let stats = self.play.as_ref().map(|play| play.stats(self.now_us)).unwrap_or_default();
        let (bytes_up, bytes_down) = self.transport.bytes();
        let (commands_confirmed, events_dropped) = (self.commands.confirmed, self.events.dropped);
        Stats { bytes_up, bytes_down, commands_confirmed, events_dropped, ..stats }
    }

    fn handle(&mut self, connection: LinkId, event: LinkEvent) -> Result<(), DisconnectReason> {
        let now_us = self.now_us;
        match event {
            LinkEvent::Opened => {
                let greeting =
                    self.connector.handle_opened(now_us, connection, &mut *self.transport);
                self.greet(connection, greeting);
            }
            LinkEvent::Closed(reason) => {
                self.connector.handle_closed(connection, reason, &mut *self.transport)?;
            }
            LinkEvent::Datagram(bytes) => {
                if self.connector.handle_heard(now_us, connection)
                    && bytes != HEARTBEAT
                    && let Some(play) = &mut self.play
                {
                    play.handle_datagram(now_us, &bytes, &mut self.events);
                    if play.acked().is_some_and(|acked| acked.arrived_us == now_us) {
                        self.connector.handle_snapshot();
                    }
                }
            }
            LinkEvent::Message(bytes) => {
                let message =
                    ServerMessage::decode(&bytes).map_err(|_| DisconnectReason::Malformed)?;
                self.handle_message(connection, message)?;
            }
        }
        Ok(())
    }

    fn handle_message(
        &mut self,
        connection: LinkId,
        message: ServerMessage,
    ) -> Result<(), DisconnectReason> {
        let current = self.connector.handle_heard(self.now_us, connection);
        match (message, &mut self.play) {
            (ServerMessage::Welcome(welcome), _) => self.handle_welcome(connection, welcome)?,
            (ServerMessage::Queued(place), _) => self.handle_queued(connection, place),
            (ServerMessage::Move, _) if current => self.connector.handle_move(self.now_us),
            (ServerMessage::Node(tag), _) if current => self.node = Some(tag),
            (ServerMessage::Arrived(tick), Some(play)) if current => play.maps.arrived = tick,
            (ServerMessage::InstanceStatus(bytes), Some(play)) if current => {
                let instance_status =
                    InstanceStatus::from_bytes(&bytes).map_err(|_| DisconnectReason::Malformed)?;
                play.maps.handle_instance_status(instance_status, &mut self.events)?;
            }
            (ServerMessage::Reliables { view, first, bodies }, Some(play)) if current => {
                play.handle_reliables((view, first), bodies, &mut self.events);
            }
            (ServerMessage::Reply { number, body }, _)
                if current && self.commands.confirm(number) =>
            {
                let reply = codec::from_wire(&body).map_err(|_| DisconnectReason::Malformed)?;
                self.events.push(ClientEvent::Reply(CommandId(number), reply));
            }
            (ServerMessage::Failed { number, failure }, _)
                if current && self.commands.confirm(number) =>
            {
                self.events.push(ClientEvent::Failed(CommandId(number), failure));
            }
            _ => {}
        }
        Ok(())
    }

    fn handle_queued(&mut self, connection: LinkId, place: u32) {
        let before = self.connector.place();
        let greeting =
            self.connector.handle_queued(self.now_us, (connection, place), &mut *self.transport);
        self.greet(connection, greeting);
        if let Some(place) = self.connector.place().filter(|place| before != Some(*place)) {
            self.events.push(ClientEvent::Queued(place));
        }
    }

    fn greet(&mut self, connection: LinkId, greeting: Option<Greeting>) {
        let Some(greeting) = greeting else { return };
        let token = self.token.clone();
        let resume = self.play.as_ref().map(|play| {
            let view = play.ack(self.now_us).map_or(0, |ack| ack.view);
            Resume { ticket: play.welcome.ticket, view }
        });
        match greeting {
            Greeting::Hello => {
                self.transport
                    .send_message(connection, ClientMessage::Hello { token, resume }.encode());
                self.say_ready(connection);
            }
            Greeting::Peek => {
                let peek = ClientMessage::Peek { token, resuming: resume.is_some() };
                self.transport.send_message(connection, peek.encode());
            }
        }
    }

    fn say_ready(&mut self, connection: LinkId) {
        if let Some(play) = &self.play {
            let ready = ClientMessage::Ready {
                fingerprint: fingerprint::<G>(),
                map_hash: play.maps.map.0.map_hash(),
            };
            self.transport.send_message(connection, ready.encode());
        }
    }

    fn handle_welcome(
        &mut self,
        connection: LinkId,
        welcome: Welcome,
    ) -> Result<(), DisconnectReason> {
        let Some(took_us) =
            self.connector.handle_welcome(self.now_us, connection, &mut *self.transport)
        else {
            return Ok(());
        };
        self.commands.rewind();
        match &mut self.play {
            Some(play) if play.welcome.world == welcome.world => play.handle_new_connection(),
            Some(_) => return Err(DisconnectReason::MapMismatch),
            None => {
                let game = G::load(&welcome.world).map_err(|_| DisconnectReason::MapMismatch)?;
                self.play = Some(InGame::new(game, welcome, took_us));
                self.say_ready(connection);
            }
        }
        Ok(())
    }

    fn send(&mut self, times: (u64, u64), choose: &mut dyn FnMut(&Sight<'_, G>) -> G::Input) {
        let Some(play) = &mut self.play else { return };
        play.handle_time(times, &mut self.events);
        let packet = play.make_packet(self.now_us, choose);
        if let Some(connection) = self.connector.current() {
            packet.into_iter().for_each(|packet| self.transport.send_datagram(connection, packet));
            while let Some(message) = self.commands.poll_message() {
                self.transport.send_message(connection, message.encode());
            }
        }
    }

    fn end(&mut self, reason: DisconnectReason) {
        if self.ended.is_none() {
            self.ended = Some(reason);
            self.connector.close_all(reason, &mut *self.transport);
            self.events.push(ClientEvent::Disconnected(reason));
        }
    }
}

impl<G: Game> Drop for Client<G> {
    fn drop(&mut self) {
        self.leave();
    }
}
