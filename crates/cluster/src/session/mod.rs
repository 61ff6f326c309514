//! A gateway's sessions. It knows no game: inputs, commands and snapshots are bytes to it.
//!
//! [`Gateway`] connects these parts, each of which owns its state:
//!
//! | Module | Owns |
//! |---|---|
//! | `table` | All sessions, by connection and by player |
//! | `connection` | One session's login state, timeouts and rate limit |
//! | `active` | One logged-in session's route, inputs, commands and bandwidth estimate |
//! | `pending` | The tokens that have yet to be checked, and each player's queued connection |
//! | `login_checks` | The logins that wait for the game to admit them |
//! | `ban_checks` | The sessions whose zones could not yet end them for a ban |
//! | `queue` | Who has room, and the order of those who wait |
//! | `discovery` | The node list, and whether the nodes can be reached |
//! | `named` | Subscriptions to named entities, and queries |
//! | `drain` | The deadlines for sending clients to other gateways |
//! | `farewells` | The connections that stay open until their clients have read why they end |
//! | `relogins` | The logins to repeat after the store has rolled back |
//!
//! `client` handles what clients send, `login` takes a hello to an active session, `zone` handles
//! what zones send, and `reports` acts on the node list.

mod active;
mod ban_checks;
mod channel;
mod client;
mod connection;
mod discovery;
mod drain;
mod farewells;
mod login;
mod login_checks;
mod named;
mod pending;
mod queue;
mod relogins;
mod reports;
mod table;
mod zone;

use std::collections::VecDeque;
use std::sync::Arc;

use bytes::Bytes;
use zoneweave::{Login, PlayerId, WorldInfo, ZoneId};
use zoneweave_proto::Up;
use zoneweave_store::{Answer, Request, Ticket};
use zoneweave_wire::{DisconnectReason, Farewell, HEARTBEAT, ServerMessage};

use self::ban_checks::BanChecks;
pub(crate) use self::channel::{Channel, Segment};
use self::connection::SessionState;
use self::discovery::Discovery;
use self::drain::Drain;
use self::farewells::Farewells;
use self::login_checks::LoginChecks;
use self::named::NamedRelay;
use self::pending::PendingLogins;
use self::queue::LoginQueue;
use self::relogins::Relogins;
use self::table::SessionTable;
use crate::growth::GatewayGrowth;
use crate::{ClusterView, Count, Counts, Lag, Probe, Span, Tuning, WorldSpec};

/// Names a client's connection. The shell never reuses one.
pub type ConnectionId = u64;

/// The two things that a gateway needs from cryptography.
pub trait Authenticator: Send {
    /// Checks a login token. When `resuming`, an expired token is accepted: the ticket is the
    /// proof.
    fn verify(&mut self, token: &str, resuming: bool) -> Result<Login, DisconnectReason>;

    /// Random bytes that nobody can guess.
    fn ticket(&mut self) -> Ticket;
}

/// Says which of a gateway's store requests an answer is for.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct GatewayStoreCall(Purpose);

/// Why a store request was made.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
enum Purpose {
    Report {
        asked_us: u64,
    },
    /// A login or a resume, with the reason to give the client if the store refuses it.
    Admit(ConnectionId, DisconnectReason),
    ReadAccount(ConnectionId),
    ReadBan(ConnectionId),
    RefreshTicket,
    Relogin(PlayerId),
    Locate {
        id: ConnectionId,
        generation: u32,
    },
}

/// What a gateway's shell is to do.
#[derive(Debug)]
#[allow(clippy::large_enum_variant, reason = "the large one is the most common")]
pub enum GatewayOutput {
    /// Send a client a datagram.
    Datagram(ConnectionId, Bytes),
    /// Send a client a reliable message. If it cannot be queued, call [`Gateway::close`].
    Message(ConnectionId, Bytes),
    /// Close a connection.
    Close(ConnectionId, DisconnectReason),
    /// Send to the node at this address.
    Up(Arc<str>, Up),
    /// Ask the node at this address to load a zone.
    Want(String, ZoneId),
    /// Send a probe, and pass its answer to [`Gateway::handle_answer`].
    Probe(Probe),
    /// Ask the store, and pass its answer to [`Gateway::handle_store`].
    Store(GatewayStoreCall, Request),
    /// Exit, as the drain is over.
    Exit,
}

/// All the sessions of one process. Its times are the process's own monotonic ones.
///
/// Call [`handle_time`](Gateway::handle_time) every 50 ms or so, and
/// [`check_token`](Gateway::check_token) whenever there is time to spare.
pub struct Gateway {
    world: WorldInfo,
    tuning: Tuning,
    authenticator: Box<dyn Authenticator>,
    discovery: Discovery,
    growth: GatewayGrowth,
    sessions: SessionTable,
    pending: PendingLogins,
    login_checks: LoginChecks,
    ban_checks: BanChecks,
    queue: LoginQueue,
    relogins: Relogins,
    named: NamedRelay,
    drain: Drain,
    farewells: Farewells,
    outputs: VecDeque<GatewayOutput>,
    counts: Counts,
}

impl Gateway {
    /// A gateway with no sessions.
    pub fn new(
        spec: &WorldSpec,
        tuning: Tuning,
        mut authenticator: Box<dyn Authenticator>,
    ) -> Gateway {
        let (world, random) = (spec.info, authenticator.ticket());
        Gateway {
            discovery: Discovery::new(random),
            growth: GatewayGrowth::new(spec),
            named: NamedRelay::new(spec.partitions, u128::from_le_bytes(random) as u64),
            sessions: SessionTable::default(),
            pending: PendingLogins::default(),
            login_checks: LoginChecks::default(),
            ban_checks: BanChecks::default(),
            queue: LoginQueue::new(&tuning, world.tick_rate_hz()),
            relogins: Relogins::default(),
            drain: Drain::default(),
            farewells: Farewells::default(),
            outputs: VecDeque::new(),
            counts: Counts::default(),
            world,
            tuning,
            authenticator,
        }
    }

    /// Checks tokens with other keys from now on. Sessions that have begun are untouched.
    pub fn set_authenticator(&mut self, authenticator: Box<dyn Authenticator>) {
        self.authenticator = authenticator;
    }

    /// Says which nodes to keep streams to.
    pub fn cluster_view(&self) -> &ClusterView {
        self.discovery.view()
    }

    /// Whether the gateway has heard from the store and the nodes. It stays ready while it drains,
    /// since a load balancer may cut existing connections to a gateway that is not ready.
    pub fn is_ready(&self) -> bool {
        self.discovery.is_ready()
    }

    /// Why the gateway is out of service, if unanswered probes are the reason.
    pub fn unreachable(&self) -> Option<&str> {
        self.discovery.unreachable()
    }

    /// How many connections the gateway has.
    pub fn sessions(&self) -> usize {
        self.sessions.len()
    }

    /// How many connections have had a snapshot.
    pub fn players(&self) -> usize {
        let active = self.sessions.iter().filter_map(|(_, session)| session.active());
        active.filter(|active| active.has_had_frame()).count()
    }

    /// How many connections wait for room, at this gateway or in a zone.
    pub fn queued(&self) -> usize {
        self.queue.len()
    }

    /// Takes how long players' packets have had to wait. Report every delay: the worst between two
    /// calls of [`handle_time`](Gateway::handle_time) becomes one sample.
    pub fn handle_lag(&mut self, lag_us: u64) {
        self.queue.handle_lag(lag_us);
    }

    /// The lag by which the gateway throttles logins.
    pub fn lag(&self) -> Lag {
        self.queue.lag()
    }

    /// How many entries it holds in each collection that could leak.
    #[doc(hidden)]
    pub fn collection_sizes(&self) -> Vec<(&'static str, usize)> {
        vec![
            ("sessions", self.sessions.len()),
            ("routes", self.sessions.active_len()),
            ("queued", self.queue.len()),
            (
                "pending_logins",
                self.pending.len() + self.login_checks.len() + self.ban_checks.len(),
            ),
            ("named_relay", self.named.len()),
            ("farewells", self.farewells.len()),
        ]
    }

    /// The next thing to do.
    pub fn poll_output(&mut self) -> Option<GatewayOutput> {
        self.outputs.pop_front()
    }

    /// What was counted since the last call.
    pub fn take_counts(&mut self) -> Counts {
        std::mem::take(&mut self.counts)
    }

    /// Tells every client to move to another gateway, and exits once they have.
    pub fn drain(&mut self, now_us: u64) {
        if self.drain.begin(now_us) {
            self.tell_players_to_move();
        }
    }

    /// Starts over after the gateway's guard has failed. The store may have forgotten its routes
    /// and its sessions' numbers, so every client connects again. Store requests that are in flight
    /// must not be answered.
    pub fn restart(&mut self) {
        self.discovery.restart();
        let logins = Vec::from_iter(self.sessions.iter().filter_map(|(_, session)| {
            let active = session.active()?;
            let login = self.login_request(active.player(), active.ticket(), session.opened_us());
            Some((active.player(), login))
        }));
        self.relogins.restart(logins.into_iter());
        // The store knows nothing of connections that wait for room here, so they keep their
        // places.
        for id in self.sessions.select(|s| !matches!(s.state(), SessionState::Queued(_))) {
            self.close(id, DisconnectReason::Moved);
        }
    }

    /// Ends a session for a reason.
    pub fn close(&mut self, id: ConnectionId, reason: DisconnectReason) {
        if self.remove_session(id, !reason.is_passing(), reason.name()) {
            self.counts.bump(Count::Disconnect(reason));
            self.outputs.push_back(GatewayOutput::Close(id, reason));
        }
    }

    /// As [`close`](Gateway::close), with a text or the end of a ban for the client.
    fn close_with(&mut self, now_us: u64, id: ConnectionId, farewell: zoneweave_proto::Farewell) {
        let reason = DisconnectReason::from_code(farewell.reason.into());
        let until_unix_ms = Some(farewell.until_unix_ms).filter(|until| *until > 0);
        if farewell.text.is_empty() && until_unix_ms.is_none() {
            self.close(id, reason);
        } else if self.remove_session(id, true, reason.name()) {
            self.counts.bump(Count::Disconnect(reason));
            let farewell = Farewell::new(reason, &farewell.text, until_unix_ms);
            self.send(id, &ServerMessage::Farewell(farewell));
            self.farewells.insert(now_us, id, reason);
        }
    }

    /// A connection has ended. `left` says that its client logged out, and so will not resume.
    pub fn handle_closed(&mut self, id: ConnectionId, left: bool) {
        self.remove_session(id, left, "closed");
        self.farewells.remove(id);
    }

    /// A node has answered a probe.
    pub fn handle_answer(&mut self, now_us: u64, node: u64) {
        self.discovery.handle_probe_answer(now_us, node);
    }

    /// Does what is due.
    pub fn handle_time(&mut self, now_us: u64) {
        let unloaded = self.discovery.handle_timer();
        self.reattach(now_us, &unloaded);
        self.probe_nodes(now_us);
        let logins = || self.queue.report(now_us, self.sessions.len());
        if let Some(request) = self.discovery.poll_report(now_us, logins) {
            self.ask(Purpose::Report { asked_us: now_us }, request);
        }
        self.serve_queue(now_us);
        self.pursue_login_checks(now_us);
        self.pursue_ban_checks(now_us);
        if self.drain.is_overdue(now_us) {
            for id in self.sessions.select(|_| true) {
                self.close(id, DisconnectReason::Moved);
            }
        }
        for id in self.sessions.select(|session| session.needs_timer(now_us)) {
            self.handle_session_time(now_us, id);
        }
        for (id, reason) in self.farewells.take_overdue(now_us) {
            self.outputs.push_back(GatewayOutput::Close(id, reason));
        }
        self.follow_partitions(now_us);
        if self.sessions.is_empty() && self.farewells.len() == 0 && self.drain.poll_exit() {
            self.outputs.push_back(GatewayOutput::Exit);
        }
    }

    /// Takes the store's answer.
    pub fn handle_store(&mut self, now_us: u64, call: GatewayStoreCall, answer: Answer) {
        self.counts.add(Count::StoreError, answer.is_err().into());
        match call.0 {
            Purpose::Report { asked_us } => self.handle_report_answer(now_us, asked_us, answer),
            Purpose::Admit(id, refusal) => self.handle_login_answer(now_us, id, refusal, answer),
            Purpose::ReadAccount(id) => self.handle_account_answer(now_us, id, answer),
            Purpose::ReadBan(id) => self.handle_ban_answer(now_us, id, answer),
            Purpose::RefreshTicket => {}
            Purpose::Relogin(player) => {
                if self.relogins.handle_outcome(player, answer.is_ok()) {
                    self.send_relogins(now_us);
                }
            }
            Purpose::Locate { id, generation } => {
                self.handle_locate_answer(now_us, id, generation, answer);
            }
        }
    }

    fn handle_session_time(&mut self, now_us: u64, id: ConnectionId) {
        let Some(session) = self.sessions.get_mut(id) else { return };
        let zone_is_silent = session.active().is_some_and(|a| a.route().is_silent(now_us));
        // A queued client sends nothing, so it has no timeout. The transport notices if it has
        // gone.
        if self.queue.has(id) {
            if zone_is_silent && !self.queue.is_idle(id) {
                self.search(now_us, id);
            }
            return;
        }
        if session.has_timed_out(now_us) {
            return self.close(id, DisconnectReason::Silent);
        }
        if session.poll_heartbeat(now_us) {
            self.outputs.push_back(GatewayOutput::Datagram(id, Bytes::from_static(HEARTBEAT)));
        }
        let wants_frames = session.wants_frames(now_us);
        let Some(active) = session.active_mut() else { return };
        if active.poll_starved(now_us, wants_frames) {
            self.outputs.push_back(GatewayOutput::Message(id, ServerMessage::Move.encode()));
        }
        // Nothing is repeated for a client that is away, so that its zone sees it as gone.
        if !wants_frames {
            return;
        }
        if zone_is_silent {
            self.search(now_us, id);
        } else if let Some(up) = active.poll_resend(now_us) {
            self.send_up(up);
        }
    }

    /// Returns whether there was such a session. With `detach`, its zone is told that the player
    /// will not resume. `why` goes into its unfinished spans.
    fn remove_session(&mut self, id: ConnectionId, detach: bool, why: &'static str) -> bool {
        let Some(mut session) = self.sessions.remove(id) else { return false };
        self.queue.remove(id);
        self.named.remove(id, !detach);
        if let SessionState::Queued(hello) = session.state() {
            self.pending.remove_queued(id, hello);
        }
        let heard_us = session.heard_us();
        if let Some(active) = session.active_mut() {
            for span in active.take_spans() {
                self.counts.end(Span { failure: Some(why), ..span }, heard_us.max(span.began_us));
            }
            if detach {
                self.send_up(Up { detach: true, ..active.up() });
            }
        }
        true
    }

    /// Queued clients are left out, as they are sent away later.
    fn tell_players_to_move(&mut self) {
        let message = ServerMessage::Move.encode();
        let players = self.sessions.iter().filter(|(id, _)| !self.queue.has(*id));
        self.outputs.extend(players.map(|(id, _)| GatewayOutput::Message(id, message.clone())));
    }

    fn send_relogins(&mut self, now_us: u64) {
        for (player, login) in self.relogins.poll(now_us) {
            self.ask(Purpose::Relogin(player), login);
        }
    }

    fn send(&mut self, id: ConnectionId, message: &ServerMessage) {
        self.outputs.push_back(GatewayOutput::Message(id, message.encode()));
    }

    fn ask(&mut self, purpose: Purpose, request: Request) {
        self.outputs.push_back(GatewayOutput::Store(GatewayStoreCall(purpose), request));
    }
}
