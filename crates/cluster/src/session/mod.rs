//! A gateway's sessions. It knows no game: inputs, commands and snapshots are bytes to it.
//!
//! `client.rs` handles what clients send, `login.rs` takes a hello as far as the store, and `zone.rs`
//! handles what zones and the store answer.

mod active;
mod bandwidth;
mod client;
mod login;
mod queue;
mod reach;
mod relogins;
mod sequencer;
mod zone;

use std::collections::{BTreeMap, BTreeSet, VecDeque};
use std::sync::Arc;

use bytes::Bytes;
use rustc_hash::FxHashMap;
use zoneweave::{Login, PlayerId, WorldInfo, ZoneId};
use zoneweave_proto::Up;
use zoneweave_store::{Request, Ticket};
use zoneweave_wire::{DisconnectReason, HEARTBEAT, ServerMessage};

use self::active::ActiveSession;
use self::login::{Hello, PendingLogins};
use self::queue::LoginQueue;
use self::relogins::Relogins;
use crate::placement::{Probe, ReachabilityMonitor};
use crate::{ClusterView, Count, Counts, Lag, MS, SECOND, Span, Tuning};

/// A client that has sent nothing for this long is disconnected.
const SILENT_US: u64 = 12 * SECOND;
/// A client has this long to say hello, and then this long to load its map.
const HELLO_US: u64 = 10 * SECOND;
const READY_US: u64 = 120 * SECOND;
/// How often a session repeats itself to a silent zone, and tells its client that it is there.
const REPEAT_US: u64 = 200 * MS;
/// A client that gets no frames for this long is told to move, as the fault may be this gateway's.
const STARVED_US: u64 = 5 * SECOND;
/// A draining gateway exits after this long even if some clients have not moved.
const DRAIN_US: u64 = 4500 * MS;

/// Names a client's connection. The shell never reuses one.
pub type ConnectionId = u64;

/// The two things that a gateway needs from cryptography.
pub trait Authenticator: Send {
    /// Checks a login token. When `resuming`, an expired one is good: the ticket is the proof.
    fn verify(&mut self, token: &str, resuming: bool) -> Result<Login, DisconnectReason>;

    /// Random bytes that nobody can guess.
    fn ticket(&mut self) -> Ticket;
}

/// Says which of a gateway's store requests an answer is for.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct GatewayStoreCall(StoreCall);

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
enum StoreCall {
    NodeList {
        asked_us: u64,
    },
    /// With the reason to give if the store says no.
    Admit(ConnectionId, DisconnectReason),
    Refresh,
    Relogin(PlayerId),
    Locate(ConnectionId, u32),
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
    /// Send a probe, and pass its answer to [`Gateway::handle_answer`].
    Probe(Probe),
    /// Ask the store.
    Store(GatewayStoreCall, Request),
    /// The drain is over.
    Exit,
}

enum SessionState {
    /// It has not said hello. It may peek at the queue once before it does.
    AwaitingHello { peeked: bool },
    /// Its token is waiting to be checked.
    Verifying,
    /// Waiting for room at this gateway.
    Queued(Box<Hello>),
    /// Waiting for the store.
    Admitting(Box<Hello>),
    /// Logged in. It may still have to wait for room in its zone.
    Active(Box<ActiveSession>),
}

struct Session {
    state: SessionState,
    opened_us: u64,
    /// When it, or the connection that it replaced, began to wait.
    since_us: u64,
    /// Whether it has been in the queue.
    has_waited: bool,
    /// When it was last given room, or else when it opened.
    admitted_us: u64,
    heard_us: u64,
    sent_us: u64,
    /// The fingerprint and map hash, once the client has loaded its map.
    ready: Option<(u64, u64)>,
    /// The time up to which the client has used its allowance of packets.
    spent_until_us: u64,
}

/// All the sessions of one process. Its times are the process's own monotonic ones.
///
/// Call [`handle_time`](Gateway::handle_time) every 50 ms or so, and
/// [`check_token`](Gateway::check_token) whenever there is time to spare.
pub struct Gateway {
    world: WorldInfo,
    tuning: Tuning,
    authenticator: Box<dyn Authenticator>,
    cluster_view: ClusterView,
    monitor: ReachabilityMonitor,
    sessions: BTreeMap<ConnectionId, Session>,
    players: FxHashMap<PlayerId, ConnectionId>,
    pending: PendingLogins,
    queue: LoginQueue,
    /// When the roster is next due, or `None` while it is being read.
    node_list_us: Option<u64>,
    /// When it was last read.
    node_list_read_us: Option<u64>,
    /// Whether the last attempt to read it failed.
    node_list_failed: bool,
    relogins: Relogins,
    drain_by_us: Option<u64>,
    /// While it sends its clients on for want of nodes: when they are all to have gone.
    empty_by_us: Option<u64>,
    exited: bool,
    outputs: VecDeque<GatewayOutput>,
    counts: Counts,
}

impl Gateway {
    /// With no sessions.
    pub fn new(
        world: WorldInfo,
        tuning: Tuning,
        mut authenticator: Box<dyn Authenticator>,
    ) -> Gateway {
        Gateway {
            monitor: ReachabilityMonitor::for_gateway(authenticator.ticket()),
            world,
            pending: PendingLogins::default(),
            queue: LoginQueue::new(&tuning, world.tick_rate_hz()),
            tuning,
            authenticator,
            cluster_view: ClusterView::default(),
            sessions: BTreeMap::new(),
            players: FxHashMap::default(),
            node_list_us: Some(0),
            node_list_read_us: None,
            node_list_failed: false,
            relogins: Relogins::default(),
            drain_by_us: None,
            empty_by_us: None,
            exited: false,
            outputs: VecDeque::new(),
            counts: Counts::default(),
        }
    }

    /// Checks tokens by other keys from now on. Sessions that have begun are untouched.
    pub fn set_authenticator(&mut self, authenticator: Box<dyn Authenticator>) {
        self.authenticator = authenticator;
    }

    /// How many zones no live node says that it runs.
    pub fn zones_unowned(&self) -> usize {
        let reports = self.cluster_view.nodes().values().flat_map(|node| &node.zones);
        let layout = self.world.layout();
        let running = reports.filter(|z| z.epoch > 0 && layout.has(ZoneId(z.zone)));
        let running: BTreeSet<_> = running.map(|z| z.zone).collect();
        ((layout.columns() * layout.rows()) as usize).saturating_sub(running.len())
    }

    /// Which nodes to keep streams to.
    pub fn cluster_view(&self) -> &ClusterView {
        &self.cluster_view
    }

    /// Whether it has heard from the store and the nodes. It stays ready while it drains, since a load
    /// balancer may cut the flows to one that is not.
    pub fn is_ready(&self) -> bool {
        self.node_list_read_us.is_some() && self.reaches_nodes()
    }

    /// How many connections it has.
    pub fn sessions(&self) -> usize {
        self.sessions.len()
    }

    /// How many of them have had a snapshot.
    pub fn players(&self) -> usize {
        let plays = |state: &SessionState| matches!(state, SessionState::Active(active) if active.opening.is_none());
        self.sessions.values().filter(|session| plays(&session.state)).count()
    }

    /// How many of them wait for room, here or in a zone.
    pub fn queued(&self) -> usize {
        self.queue.len()
    }

    /// Says for how long players' packets have had to wait. Report every delay: it takes the worst
    /// between two calls of [`handle_time`](Gateway::handle_time) as one sample.
    pub fn handle_lag(&mut self, lag_us: u64) {
        self.queue.handle_lag(lag_us);
    }

    /// The lag that it admits logins by.
    pub fn lag(&self) -> Lag {
        self.queue.lag()
    }

    /// How many it holds of each thing that could leak.
    #[doc(hidden)]
    pub fn holdings(&self) -> Vec<(&'static str, usize)> {
        vec![
            ("sessions", self.sessions.len()),
            ("routes", self.players.len()),
            ("queued", self.queue.len()),
            ("arrivals", self.pending.len()),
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
        if self.drain_by_us.is_none() {
            self.drain_by_us = Some(now_us + DRAIN_US);
            self.tell_players_to_move();
        }
    }

    /// Those who wait are sent on later, so that they take no player's room at the next gateway.
    fn tell_players_to_move(&mut self) {
        let message = ServerMessage::Move.encode();
        let players = self.sessions.keys().filter(|id| !self.queue.has(**id));
        self.outputs.extend(players.map(|id| GatewayOutput::Message(*id, message.clone())));
    }

    /// Ends a session for a reason.
    pub fn close(&mut self, id: ConnectionId, reason: DisconnectReason) {
        if self.forget(id, !reason.is_passing(), reason.name()) {
            self.counts.bump(Count::Disconnect(reason));
            self.outputs.push_back(GatewayOutput::Close(id, reason));
        }
    }

    /// A connection has ended. `left` says that its client logged out, so will not be back.
    pub fn handle_closed(&mut self, id: ConnectionId, left: bool) {
        self.forget(id, left, "closed");
    }

    fn forget(&mut self, id: ConnectionId, for_good: bool, why: &'static str) -> bool {
        let Some(session) = self.sessions.remove(&id) else { return false };
        self.queue.remove(id);
        if let SessionState::Queued(hello) = &session.state {
            self.pending.forget(id, hello);
        }
        if let SessionState::Active(active) = session.state {
            self.players.remove(&active.login.player);
            for span in active.opening.into_iter().chain(active.rerouting) {
                self.counts
                    .end(Span { failure: Some(why), ..span }, session.heard_us.max(span.began_us));
            }
            if for_good {
                self.send_up(Up { detach: true, ..active.up() });
            }
        }
        true
    }

    /// Does what is due.
    pub fn handle_time(&mut self, now_us: u64) {
        self.probe_nodes(now_us);
        if self.node_list_us.take_if(|due| *due <= now_us).is_some() {
            let request = self.monitor.gateway_request(now_us, &self.cluster_view);
            self.ask(StoreCall::NodeList { asked_us: now_us }, request);
        }
        self.serve_queue(now_us);
        let overdue = self.drain_by_us.is_some_and(|deadline| now_us >= deadline);
        let due = |session: &Session| match &session.state {
            SessionState::Active(active) if !overdue => {
                now_us - active.frame_us.min(session.heard_us) >= REPEAT_US
                    || !active.commands.is_empty()
            }
            SessionState::Queued(_) => overdue,
            _ => true,
        };
        let ids: Vec<_> = self.sessions.iter().filter(|(_, s)| due(s)).map(|(id, _)| *id).collect();
        for id in ids {
            if overdue { self.close(id, DisconnectReason::Moved) } else { self.tend(now_us, id) }
        }
        if self.drain_by_us.is_some() && self.sessions.is_empty() && !self.exited {
            self.exited = true;
            self.outputs.push_back(GatewayOutput::Exit);
        }
    }

    fn tend(&mut self, now_us: u64, id: ConnectionId) {
        // A client in the queue sends nothing, and it is left to the transport to notice that it has gone.
        if self.queue.has(id) {
            if !self.queue.is_idle(id)
                && self.active(id).is_some_and(|active| now_us - active.frame_us >= REPEAT_US)
            {
                self.seek(now_us, id);
            }
            return;
        }
        let Some(session) = self.sessions.get_mut(&id) else { return };
        let (age_us, silence_us) = (now_us - session.admitted_us, now_us - session.heard_us);
        let expired = match (&session.state, session.ready) {
            (SessionState::AwaitingHello { .. } | SessionState::Verifying, _) => age_us > HELLO_US,
            (_, None) => age_us > READY_US,
            _ => silence_us > SILENT_US,
        };
        if expired {
            return self.close(id, DisconnectReason::Silent);
        }
        let SessionState::Active(active) = &mut session.state else { return };
        if now_us - session.sent_us >= REPEAT_US {
            session.sent_us = now_us;
            self.outputs.push_back(GatewayOutput::Datagram(id, Bytes::from_static(HEARTBEAT)));
        }
        // For a silent client nothing is repeated, so that its zone sees it as gone.
        if session.ready.is_none() || silence_us > SECOND {
            active.starved_us = now_us;
            return;
        }
        if now_us - active.starved_us >= STARVED_US {
            active.starved_us = now_us;
            self.outputs.push_back(GatewayOutput::Message(id, ServerMessage::Move.encode()));
        }
        if now_us - active.frame_us >= REPEAT_US {
            self.seek(now_us, id);
        } else if !active.commands.is_empty() && now_us - active.commands_us >= 2 * REPEAT_US {
            active.commands_us = now_us;
            let up = Up { commands: active.commands.iter().cloned().collect(), ..active.up() };
            self.send_up(up);
        }
    }

    fn active(&mut self, id: ConnectionId) -> Option<&mut ActiveSession> {
        match &mut self.sessions.get_mut(&id)?.state {
            SessionState::Active(active) => Some(active),
            _ => None,
        }
    }

    fn attach(&mut self, now_us: u64, id: ConnectionId) {
        if let Some(Session {
            state: SessionState::Active(active),
            ready: Some(ready),
            since_us,
            ..
        }) = self.sessions.get_mut(&id)
            && !self.queue.is_idle(id)
        {
            let mut up = active.attach(now_us, *ready);
            if let Some(attach) = &mut up.attach {
                attach.since_us = self.cluster_view.clock().world_us(*since_us);
                attach.behind_others = self.queue.would_jump(id, active.zone);
            }
            self.send_up(up);
        }
    }

    fn send_up(&mut self, up: Up) {
        match self.cluster_view.owner(ZoneId(up.zone)) {
            Some(address) => self.outputs.push_back(GatewayOutput::Up(address.clone(), up)),
            None => self.counts.bump(Count::NoRoute),
        }
    }

    fn send(&mut self, id: ConnectionId, message: &ServerMessage) {
        self.outputs.push_back(GatewayOutput::Message(id, message.encode()));
    }

    fn ask(&mut self, call: StoreCall, request: Request) {
        self.outputs.push_back(GatewayOutput::Store(GatewayStoreCall(call), request));
    }
}
