//! A client's login, over any number of connections. It owns the transport, the greeting of each
//! connection and the commands, and passes on only what needs the game's types.

use std::time::Duration;

use bytes::Bytes;
use zoneweave::codec::{self, BitWriter};
use zoneweave::{Tick, ZoneId};
use zoneweave_connection::{ConnectionHandle, Connector, Greeting, Transport, TransportEvent};
use zoneweave_wire::named::{NamedMessage, Part};
use zoneweave_wire::{
    ClientMessage, CommandFailure, DisconnectReason, Farewell, HEARTBEAT, InstanceStatus, Resume,
    ServerMessage, Welcome,
};

use crate::commands::Commands;
use crate::{CommandError, CommandId, Stats};

/// Something that the server has sent on the connection in use, or about the login queue.
pub enum SessionEvent {
    /// The place in the login queue has changed.
    Queued(u32),
    /// A connection has become the one in use. Its hello took `round_trip_us` to be answered.
    Welcome {
        welcome: Box<Welcome>,
        round_trip_us: u64,
    },
    Datagram(Bytes),
    Reliables {
        view: u8,
        first: u64,
        bodies: Vec<Bytes>,
    },
    Arrived(Tick),
    InstanceStatus(InstanceStatus),
    Reply(CommandId, Bytes),
    Failed(CommandId, CommandFailure),
    Parts(Vec<Part>),
    /// The zone has a map with this hash. Answer with [`Session::send_map_verdict`].
    OtherMap(ConnectionHandle, u64),
    InstanceMapAccepted(ZoneId),
    /// The world now has so many columns and rows.
    Grown(u32, u32),
}

/// An error ends the session.
type Polled = Result<Option<SessionEvent>, DisconnectReason>;

/// In each poll, call `receive`, then `poll_event` until it gives nothing, then `handle_time`, `send`
/// and `flush`.
pub struct Session {
    transport: Box<dyn Transport>,
    connector: Connector,
    token: String,
    /// The message that says that the map is loaded, once it is. It follows every later hello.
    ready: Option<Bytes>,
    /// The last connection that said hello. It may have yet to be welcomed when a map has loaded.
    greeted: Option<ConnectionHandle>,
    commands: Commands,
    ended: Option<DisconnectReason>,
    farewell: Option<Farewell>,
    node: Option<u16>,
    now_us: u64,
    /// What the transport has received in this poll and is not yet handled, newest first.
    arrivals: Vec<(ConnectionHandle, TransportEvent)>,
}

impl Session {
    pub fn new(transport: Box<dyn Transport>, token: String) -> Session {
        Session {
            transport,
            connector: Connector::new(codec::hash(&token, &mut BitWriter::default())),
            token,
            ready: None,
            greeted: None,
            commands: Commands::default(),
            ended: None,
            farewell: None,
            node: None,
            now_us: 0,
            arrivals: Vec::new(),
        }
    }

    /// The time of the last poll. It never goes back.
    pub fn now_us(&self) -> u64 {
        self.now_us
    }

    pub fn ended(&self) -> Option<DisconnectReason> {
        self.ended
    }

    /// What the server said as it ended the session.
    pub fn farewell(&self) -> Option<&Farewell> {
        self.farewell.as_ref()
    }

    pub fn is_finished(&self) -> bool {
        self.ended.is_some() && self.transport.is_finished()
    }

    pub fn queue_place(&self) -> Option<u32> {
        self.connector.place()
    }

    pub fn node(&self) -> Option<u16> {
        self.node
    }

    pub fn set_token(&mut self, token: String) {
        self.token = token;
    }

    pub fn add_stats(&self, stats: &mut Stats) {
        (stats.bytes_up, stats.bytes_down) = self.transport.bytes();
        stats.is_websocket =
            self.connector.current().is_some_and(|current| self.transport.is_websocket(current));
        stats.commands_confirmed = self.commands.confirmed();
        stats.commands_failed = self.commands.failed();
    }

    pub fn push_command(&mut self, body: Vec<u8>) -> Result<CommandId, CommandError> {
        self.commands.push(body)
    }

    /// Reads from the transport, and returns the microseconds since the last call.
    pub fn receive(&mut self, now: Duration) -> u64 {
        let last_us = self.now_us;
        self.now_us = last_us.max(now.as_micros() as u64);
        self.arrivals.clear();
        self.transport.receive(&mut self.arrivals);
        self.arrivals.reverse();
        self.now_us - last_us
    }

    /// Handles what has arrived, up to the next thing for the caller. `resume` is what a hello is to
    /// say, once the login has been welcomed.
    pub fn poll_event(&mut self, resume: Option<Resume>) -> Polled {
        while let Some((connection, event)) = self.arrivals.pop() {
            if let Some(event) = self.handle(connection, event, resume)? {
                return Ok(Some(event));
            }
        }
        Ok(None)
    }

    /// Tells the server that the map is loaded: on the connection in use, and on one that may replace it.
    pub fn send_ready(&mut self, ready: &ClientMessage) {
        let ready = self.ready.insert(ready.encode());
        let current = self.connector.current();
        let other = self.greeted.filter(|other| Some(*other) != current);
        for connection in current.into_iter().chain(other) {
            self.transport.send_message(connection, ready.clone());
        }
    }

    /// Answers on the connection that asked, even if that is waiting in a zone's queue.
    pub fn send_map_verdict(&mut self, connection: ConnectionHandle, map_hash: u64, accepts: bool) {
        self.transport
            .send_message(connection, ClientMessage::MapVerdict { map_hash, accepts }.encode());
    }

    /// Sends a message that its sender repeats, if there is a connection to play on.
    pub fn send_repeated(&mut self, message: &ClientMessage) {
        if let Some(connection) = self.connector.current() {
            self.transport.send_message(connection, message.encode());
        }
    }

    /// The client is loading a map. It can use no snapshot meanwhile, so it does not time out for lack of one.
    pub fn handle_loading(&mut self) {
        self.connector.handle_snapshot();
    }

    /// A snapshot of a new tick has been applied, which shows that the connection is of use.
    pub fn handle_snapshot(&mut self) {
        self.connector.handle_snapshot();
    }

    /// Dials if that is due. Fails once the client has tried for long enough.
    pub fn handle_time(&mut self, elapsed_us: u64) -> Result<(), DisconnectReason> {
        self.connector.handle_time(self.now_us, elapsed_us, &mut *self.transport)
    }

    /// Sends an input packet, and the commands that are due, if there is a connection to play on.
    pub fn send(&mut self, packet: Option<Bytes>) {
        let Some(connection) = self.connector.current() else { return };
        if let Some(packet) = packet {
            self.transport.send_datagram(connection, packet);
        }
        while let Some(message) = self.commands.poll_message() {
            self.transport.send_message(connection, message.encode());
        }
    }

    /// Sends all that `poll` gives, if there is a connection to play on.
    pub fn send_named(&mut self, poll: &mut dyn FnMut() -> Vec<NamedMessage>) {
        let Some(connection) = self.connector.current() else { return };
        for message in poll() {
            self.transport.send_message(connection, ClientMessage::Named(message).encode());
        }
    }

    pub fn flush(&mut self) {
        self.transport.flush();
    }

    /// Closes every connection. Says whether this ended the session, which it does only once.
    pub fn end(&mut self, reason: DisconnectReason) -> bool {
        if self.ended.is_some() {
            return false;
        }
        self.ended = Some(reason);
        self.connector.close_all(reason, &mut *self.transport);
        true
    }

    fn handle(
        &mut self,
        connection: ConnectionHandle,
        event: TransportEvent,
        resume: Option<Resume>,
    ) -> Polled {
        let (now_us, transport) = (self.now_us, &mut *self.transport);
        match event {
            TransportEvent::Opened => {
                if let Some(greeting) = self.connector.handle_opened(now_us, connection, transport)
                {
                    self.greet(connection, greeting, resume);
                }
                Ok(None)
            }
            TransportEvent::Closed(reason) => {
                self.greeted.take_if(|greeted| *greeted == connection);
                self.connector.handle_closed(connection, reason, transport)?;
                Ok(None)
            }
            TransportEvent::Datagram(bytes) => {
                let is_current = self.connector.handle_heard(now_us, connection);
                Ok((is_current && bytes != HEARTBEAT).then_some(SessionEvent::Datagram(bytes)))
            }
            TransportEvent::Message(bytes) => {
                let message =
                    ServerMessage::decode(&bytes).map_err(|_| DisconnectReason::Malformed)?;
                self.handle_message(connection, message, resume)
            }
        }
    }

    fn handle_message(
        &mut self,
        connection: ConnectionHandle,
        message: ServerMessage,
        resume: Option<Resume>,
    ) -> Polled {
        let is_current = self.connector.handle_heard(self.now_us, connection);
        Ok(match message {
            ServerMessage::Welcome(welcome) => self.handle_welcome(connection, welcome),
            ServerMessage::Queued(place) => self.handle_queued(connection, place, resume),
            ServerMessage::Farewell(farewell) => return Err(self.farewell.insert(farewell).reason),
            ServerMessage::Grown(columns, rows) => Some(SessionEvent::Grown(columns, rows)),
            _ if !is_current => None,
            ServerMessage::Move => {
                self.connector.handle_move(self.now_us);
                None
            }
            ServerMessage::Node(tag) => {
                self.node = Some(tag);
                None
            }
            ServerMessage::Arrived(tick) => Some(SessionEvent::Arrived(tick)),
            ServerMessage::InstanceStatus(bytes) => {
                let status =
                    InstanceStatus::from_bytes(&bytes).map_err(|_| DisconnectReason::Malformed)?;
                Some(SessionEvent::InstanceStatus(status))
            }
            ServerMessage::Reliables { view, first, bodies } => {
                Some(SessionEvent::Reliables { view, first, bodies })
            }
            ServerMessage::Reply { number, body } => {
                self.commands.confirm(number).map(|id| SessionEvent::Reply(id, body))
            }
            ServerMessage::Failed { number, failure } => {
                self.commands.fail(number).map(|id| SessionEvent::Failed(id, failure))
            }
            ServerMessage::Parts(parts) => Some(SessionEvent::Parts(parts)),
            ServerMessage::OtherMap(map_hash) => Some(SessionEvent::OtherMap(connection, map_hash)),
            ServerMessage::InstanceMapAccepted(zone) => {
                Some(SessionEvent::InstanceMapAccepted(zone))
            }
            ServerMessage::Unknown(_) => None,
        })
    }

    fn handle_welcome(
        &mut self,
        connection: ConnectionHandle,
        welcome: Box<Welcome>,
    ) -> Option<SessionEvent> {
        let round_trip_us =
            self.connector.handle_welcome(self.now_us, connection, &mut *self.transport)?;
        self.commands.rewind();
        Some(SessionEvent::Welcome { welcome, round_trip_us })
    }

    fn handle_queued(
        &mut self,
        connection: ConnectionHandle,
        place: u32,
        resume: Option<Resume>,
    ) -> Option<SessionEvent> {
        let (before, transport) = (self.connector.place(), &mut *self.transport);
        if let Some(greeting) =
            self.connector.handle_queued(self.now_us, connection, place, transport)
        {
            self.greet(connection, greeting, resume);
        }
        self.connector.place().filter(|place| before != Some(*place)).map(SessionEvent::Queued)
    }

    fn greet(&mut self, connection: ConnectionHandle, greeting: Greeting, resume: Option<Resume>) {
        let token = self.token.clone();
        match greeting {
            Greeting::Hello => {
                self.transport
                    .send_message(connection, ClientMessage::Hello { token, resume }.encode());
                self.greeted = Some(connection);
                if let Some(ready) = &self.ready {
                    self.transport.send_message(connection, ready.clone());
                }
            }
            Greeting::Peek => {
                let peek = ClientMessage::Peek { token, resuming: resume.is_some() };
                self.transport.send_message(connection, peek.encode());
            }
        }
    }
}
