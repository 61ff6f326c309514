//! The public face of the client, and its poll loop.

mod embedding;

use std::time::Duration;

use zoneweave::codec;
use zoneweave::internal::WorldInfoExt;
use zoneweave::{
    Bot, Content, EntityId, Game, Name, Other, Own, Sight, Tick, Vec3, Visit, WorldInfo, ZoneId,
};
use zoneweave_connection::Transport;
use zoneweave_engine::ClientVersions;
use zoneweave_wire::forms::{ClientRange, FormWriter};
use zoneweave_wire::{ClientMessage, DisconnectReason, Resume, Welcome, full_sync};

use crate::bot_requests::BotRequests;
use crate::events::Events;
use crate::in_game::InGame;
use crate::loader::{Load, LoadMode, Loader};
use crate::named::Named;
use crate::session::{Session, SessionEvent};
use crate::{
    ClientEvent, CommandError, CommandId, QueryId, SECOND, Stats, SubscribeError, commands,
};

/// The state of a client's connection to the world.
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
    session: Session,
    loader: Loader,
    /// From the first welcome until the world's map is loaded.
    welcomed: Option<Welcomed<G>>,
    /// From then on.
    in_game: Option<InGame<G>>,
    command_forms: FormWriter,
    named: Named<G>,
    bot_requests: BotRequests,
    events: Events<G>,
}

struct Welcomed<G> {
    welcome: Box<Welcome>,
    round_trip_us: u64,
    load: Load<G>,
}

impl<G: Game> Client<G> {
    #[doc(hidden)]
    pub fn over(transport: Box<dyn Transport>, token: String) -> Self {
        let command_forms = FormWriter::of::<G::Command>(ClientRange::of::<G>());
        Client {
            session: Session::new(transport, token),
            loader: Loader::new(),
            welcomed: None,
            in_game: None,
            named: Named::new(command_forms.clone()),
            command_forms,
            bot_requests: BotRequests::default(),
            events: Events::new(),
        }
    }

    #[doc(hidden)]
    #[must_use]
    pub fn with_load_mode(mut self, mode: LoadMode) -> Self {
        self.loader.set_mode(mode);
        self
    }

    #[cfg(feature = "native")]
    pub(crate) fn loading_on_threads(self) -> Self {
        self.with_load_mode(LoadMode::Thread)
    }

    /// Gives the game's `load` its files and settings. Call it before the first poll.
    #[must_use]
    pub fn with_content(mut self, content: Content) -> Self {
        self.loader.set_content(content);
        self
    }

    /// Receives, predicts and sends. Call it on every frame, with the time since any fixed start.
    ///
    /// `choose` is called once for each tick that has come due, which may be never or several times
    /// in one poll. So keep a button press until it has been asked for.
    pub fn poll(&mut self, now: Duration, mut choose: impl FnMut(&Sight<'_, G>) -> G::Input) {
        self.poll_with(now, &mut choose);
    }

    /// As [`poll`](Client::poll), with a bot choosing the inputs, commands, subscriptions and
    /// queries. It is shown the game's events and replies, which are still to be read by
    /// [`next_event`](Client::next_event).
    pub fn poll_bot(&mut self, now: Duration, bot: &mut dyn Bot<G>) {
        let (mut commands, mut queries, mark) = (Vec::new(), Vec::new(), self.events.mark());
        self.poll(now, |sight| {
            let input = bot.input(sight);
            commands.extend(bot.command(sight));
            queries.extend(bot.query(sight));
            input
        });
        for event in self.events.since(mark) {
            match event {
                ClientEvent::Event { entity, event, .. } => bot.event(*entity, event),
                ClientEvent::Reply(_, reply) => bot.reply(reply),
                ClientEvent::Failed(..) => bot.failed(),
                event => self.bot_requests.show(event, &self.named, bot),
            }
        }
        if self.session.ended().is_none() {
            self.bot_requests.send(queries, &mut self.named, bot);
        }
        for command in &commands {
            if self.command(command).is_err() {
                bot.failed();
            }
        }
    }

    /// The next thing that has happened. Read them all after each poll.
    pub fn next_event(&mut self) -> Option<ClientEvent<G>> {
        self.events.pop()
    }

    /// Sends a command. It is carried out exactly once and in order, whatever happens to the
    /// connection or the servers, and is answered by [`ClientEvent::Reply`] or [`ClientEvent::Failed`].
    #[doc(alias("RPC"))]
    pub fn command(&mut self, command: &G::Command) -> Result<CommandId, CommandError> {
        if self.session.ended().is_some() {
            return Err(CommandError::Disconnected);
        }
        self.session.push_command(commands::encode(&self.command_forms, command)?)
    }

    /// Asks to follow a named entity's public state and events, if [`Game::may_subscribe`] allows it.
    /// [`ClientEvent::Subscribed`] or [`ClientEvent::Unsubscribed`] answers. The subscription lasts through
    /// handoffs, instances and reconnects. A second call for the same name does nothing.
    pub fn subscribe(&mut self, name: &Name) -> Result<(), SubscribeError> {
        if self.session.ended().is_some() {
            return Err(SubscribeError::Disconnected);
        }
        self.named.subscribe(name)
    }

    /// Ends a subscription, if there is one. No event reports that, and no later poll brings any for it.
    pub fn unsubscribe(&mut self, name: &Name) {
        self.named.unsubscribe(name);
    }

    /// The newest public state of a named entity that the client is subscribed to.
    pub fn named(&self, name: &Name) -> Option<&G::Public> {
        self.named.state(name)
    }

    /// Has [`Game::query`] run for a named entity, once at most. Queries to one entity run in the order
    /// of the calls. One [`ClientEvent::Answer`] comes within 15 s.
    pub fn query(&mut self, name: &Name, command: &G::Command) -> Result<QueryId, CommandError> {
        if self.session.ended().is_some() {
            return Err(CommandError::Disconnected);
        }
        self.named.query(name, command)
    }

    /// Replaces the login token with a newer one for the same player. A client in the login queue needs
    /// one that has not expired in order to move to another gateway.
    pub fn set_token(&mut self, token: impl Into<String>) {
        self.session.set_token(token.into());
    }

    /// Logs out. The player's body stays in the world for the server's linger time.
    ///
    /// The goodbye is sent at once, but may be lost or held up. So go on polling until
    /// [`is_finished`](Client::is_finished), or call `leave_and_wait`, before the program exits.
    pub fn leave(&mut self) {
        self.end(DisconnectReason::Left);
        self.session.flush();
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
        self.session.is_finished()
    }

    /// Whether the client is connecting, playing, reconnecting or disconnected.
    pub fn status(&self) -> Status {
        let joined = self.in_game.as_ref().filter(|in_game| in_game.has_joined());
        match (self.session.ended(), joined.and_then(InGame::newest)) {
            (Some(reason), _) => Status::Disconnected(reason),
            (None, None) => Status::Connecting,
            (None, Some(_)) if self.is_loading() => Status::Playing,
            (None, Some(newest)) if self.session.now_us() - newest.arrived_us > SECOND => {
                Status::Reconnecting
            }
            (None, Some(_)) => Status::Playing,
        }
    }

    /// Whether the game's `load` is running, for the world or an instance. No input is asked for meanwhile.
    /// In a browser it runs inside a poll, so this is never true.
    pub fn is_loading(&self) -> bool {
        self.session.ended().is_none()
            && (self.welcomed.is_some() || self.in_game.as_ref().is_some_and(InGame::is_loading))
    }

    /// The error or the panic of the game's `load`, if that ended the session. The reason is then
    /// [`DisconnectReason::MapMismatch`].
    pub fn load_error(&self) -> Option<&str> {
        self.loader.error()
    }

    /// The text for the player that came with the end of the session: what the game gave as it
    /// [refused the login](DisconnectReason::Refused) or [ended the session](DisconnectReason::Ended).
    /// It has at most 512 bytes.
    pub fn disconnect_text(&self) -> Option<&str> {
        Some(self.session.farewell()?.text.as_str()).filter(|text| !text.is_empty())
    }

    /// After [`DisconnectReason::Banned`]: when the ban ends, unless it is for good.
    pub fn banned_until_unix_ms(&self) -> Option<u64> {
        self.session.farewell()?.until_unix_ms
    }

    /// The player's place in the login queue, from 1, while the servers have no room for them.
    pub fn queue_place(&self) -> Option<u32> {
        self.session.queue_place()
    }

    /// The map, once the server has said which it is. In an instance it is that of the instance.
    pub fn game(&self) -> Option<&G> {
        Some(self.in_game.as_ref()?.map().game())
    }

    /// The shape of the world or the instance, once the server has said it.
    pub fn world(&self) -> Option<&WorldInfo> {
        Some(self.in_game.as_ref()?.map().info())
    }

    /// The player's slot in the instance that they are in, and its mode and start.
    pub fn visit(&self) -> Option<Visit> {
        self.in_game.as_ref()?.map().visit()
    }

    /// In rollback and lockstep, the last tick whose hash was checked, and the client's own hash of it.
    #[doc(hidden)]
    pub fn checked(&self) -> Option<(Tick, u64)> {
        self.in_game.as_ref()?.checked()
    }

    /// The player's own entity, once it has joined. In rollback and lockstep it is their avatar.
    ///
    /// It is `None` while the client lacks any part of it: after [`ClientEvent::TooLarge`], and for a
    /// moment on the way out of those modes if the private state is over a few hundred bytes.
    #[doc(alias("prediction"))]
    pub fn me(&self) -> Option<Own<'_, G>> {
        self.in_game.as_ref()?.me()
    }

    /// Where to draw the player: between ticks, and with corrections smoothed over.
    #[doc(alias("reconciliation", "smoothing"))]
    pub fn drawn_position(&self) -> Option<Vec3> {
        self.in_game.as_ref()?.drawn_position(self.session.now_us())
    }

    /// What the player rides, and where to draw them in its frame.
    pub fn ride(&self) -> Option<zoneweave::Ride> {
        self.in_game.as_ref()?.drawn_ride(self.session.now_us())
    }

    /// Where the last snapshot had the player.
    pub fn server_position(&self) -> Option<Vec3> {
        Some(self.in_game.as_ref()?.newest()?.pos)
    }

    /// The zone that has the player. Within 2 m of a border it may be either, even for a new player.
    pub fn zone(&self) -> Option<ZoneId> {
        Some(self.in_game.as_ref()?.newest()?.zone)
    }

    /// A tag for the node that runs that zone. The live map shows it as four hexadecimal digits.
    pub fn node(&self) -> Option<u16> {
        self.session.node()
    }

    /// Every other entity in view, where it is to be drawn, in order of id.
    #[doc(alias("interpolation", "AOI"))]
    pub fn others(&self) -> impl Iterator<Item = Other<'_, G>> {
        self.in_game.iter().flat_map(|in_game| in_game.others().iter())
    }

    /// One other entity, if it is in view.
    pub fn other(&self, id: EntityId) -> Option<Other<'_, G>> {
        self.in_game.as_ref()?.others().get(id)
    }

    /// Where the last snapshot had another entity, with no interpolation.
    pub fn server_position_of(&self, id: EntityId) -> Option<Vec3> {
        self.in_game.as_ref()?.server_position_of(id)
    }

    /// What the client has measured.
    pub fn stats(&self) -> Stats {
        let mut stats = match &self.in_game {
            Some(in_game) => in_game.stats(self.session.now_us()),
            None => Stats::default(),
        };
        self.session.add_stats(&mut stats);
        stats.events_dropped = self.events.dropped();
        stats
    }

    /// `choose` is a trait object, so that this is compiled once for a game and not for each caller.
    fn poll_with(&mut self, now: Duration, choose: &mut dyn FnMut(&Sight<'_, G>) -> G::Input) {
        let elapsed_us = self.session.receive(now);
        if self.session.ended().is_none() {
            if let Err(reason) = self.receive(elapsed_us) {
                self.end(reason);
            } else if let Some(in_game) = &mut self.in_game {
                let now_us = self.session.now_us();
                in_game.handle_time(now_us, elapsed_us, &mut self.events);
                self.session.send(in_game.make_packet(now_us, choose));
                if let Some(question) = in_game.poll_map_question(now_us) {
                    self.session.send_repeated(&question);
                }
                if let Some(newest) = in_game.newest() {
                    self.session.send_named(&mut || self.named.poll_messages(newest.tick));
                }
            }
            self.named.handle_time(self.session.now_us(), &mut self.events);
        }
        self.session.flush();
    }

    fn receive(&mut self, elapsed_us: u64) -> Result<(), DisconnectReason> {
        let now_us = self.session.now_us();
        if let Some(in_game) = &mut self.in_game {
            in_game.begin_poll(now_us);
        }
        self.finish_load(now_us)?;
        while let Some(event) = self.session.poll_event(self.resume())? {
            self.handle(now_us, event)?;
            self.finish_load(now_us)?;
        }
        if self.is_loading() {
            self.session.handle_loading();
        }
        self.session.handle_time(elapsed_us)
    }

    /// What a hello on another connection is to say, once there has been a welcome.
    fn resume(&self) -> Option<Resume> {
        let ticket = self.welcomed.as_ref().map(|welcomed| welcomed.welcome.ticket);
        self.in_game
            .as_ref()
            .map(InGame::resume)
            .or(ticket.map(|ticket| Resume { ticket, view: 0 }))
    }

    fn finish_load(&mut self, now_us: u64) -> Result<(), DisconnectReason> {
        if let Some(in_game) = &mut self.in_game {
            if let Some((world, map_hash)) = in_game.finish_growth(now_us, &mut self.loader)? {
                self.session.send_ready(&ready::<G>(&world, map_hash));
                self.events.push(ClientEvent::WorldGrew);
            }
            return in_game.finish_load(now_us, &mut self.loader, &mut self.events);
        }
        if let Some(Welcomed { welcome, round_trip_us, load }) =
            self.welcomed.take_if(|welcomed| welcomed.load.is_done(now_us))
        {
            let (game, map_hash) = self.loader.finish(load)?;
            self.session.send_ready(&ready::<G>(&welcome.world, map_hash));
            self.in_game = Some(InGame::new((game, map_hash), *welcome, round_trip_us));
        }
        Ok(())
    }

    fn handle(&mut self, now_us: u64, event: SessionEvent) -> Result<(), DisconnectReason> {
        let events = &mut self.events;
        match (event, &mut self.in_game) {
            (SessionEvent::Queued(place), _) => events.push(ClientEvent::Queued(place)),
            (SessionEvent::Welcome { welcome, round_trip_us }, None) => {
                let load = match self.welcomed.take() {
                    Some(earlier) if earlier.welcome.world == welcome.world => earlier.load,
                    _ => self.loader.start(now_us, welcome.world),
                };
                self.welcomed = Some(Welcomed { welcome, round_trip_us, load });
            }
            (SessionEvent::Grown(columns, rows), None) => {
                if let Some(Welcomed { welcome, load, .. }) = &mut self.welcomed
                    && let Ok(grown) = welcome.world.grown_to(columns, rows)
                    && grown != welcome.world
                {
                    (welcome.world, *load) = (grown, self.loader.start(now_us, grown));
                }
            }
            (SessionEvent::Grown(columns, rows), Some(in_game)) => {
                in_game.handle_size(now_us, (columns, rows), &self.loader)
            }
            // No zone knows of a client that has yet to say that it is ready.
            (_, None) => {}
            (SessionEvent::Welcome { welcome, .. }, Some(in_game)) => {
                self.named.rewind();
                in_game.handle_new_connection(now_us, &welcome, &self.loader)?
            }
            (SessionEvent::Datagram(bytes), Some(in_game)) => {
                in_game.handle_datagram(now_us, &bytes, events);
                if in_game.newest().is_some_and(|newest| newest.arrived_us == now_us) {
                    self.session.handle_snapshot();
                }
            }
            (SessionEvent::Reliables { view, first, bodies }, Some(in_game)) => {
                in_game.handle_reliables(now_us, view, first, bodies, events)
            }
            (SessionEvent::Arrived(tick), Some(in_game)) => in_game.handle_arrived(tick),
            (SessionEvent::InstanceStatus(status), Some(in_game)) => {
                in_game.handle_instance_status(now_us, status, &self.loader, events)?
            }
            (SessionEvent::Reply(id, body), _) => {
                let reply = ClientRange::of::<G>().read_reply(&body);
                events
                    .push(ClientEvent::Reply(id, reply.map_err(|_| DisconnectReason::Malformed)?));
            }
            (SessionEvent::OtherMap(connection, map_hash), Some(in_game)) => {
                self.session.send_map_verdict(connection, map_hash, in_game.accepts_map(map_hash))
            }
            (SessionEvent::InstanceMapAccepted(zone), Some(in_game)) => {
                in_game.handle_instance_map_accepted(zone)
            }
            (SessionEvent::Failed(id, failure), _) => events.push(ClientEvent::Failed(id, failure)),
            (SessionEvent::Parts(parts), _) => {
                self.named.handle_parts(parts, events).map_err(|_| DisconnectReason::Malformed)?
            }
        }
        Ok(())
    }

    fn end(&mut self, reason: DisconnectReason) {
        if self.session.end(reason) {
            self.named.fail_queries(&mut self.events);
            self.events.push(ClientEvent::Disconnected(reason));
        }
    }
}

/// The message that says that the open world's map is loaded.
fn ready<G: Game>(world: &WorldInfo, map_hash: u64) -> ClientMessage {
    ClientMessage::Ready {
        versions: codec::to_wire(&ClientVersions::of::<G>()).into(),
        map_hash,
        // The test keeps the server's types out of the client of a game with no rollback.
        sync_fingerprint: if const { G::AVATAR.is_some() } {
            full_sync::fingerprint::<G>()
        } else {
            0
        },
        grown_zones: world.grown_zones(),
    }
}

impl<G: Game> Drop for Client<G> {
    fn drop(&mut self) {
        self.leave();
    }
}
