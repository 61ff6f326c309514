//! How a gateway logs a client in.
//!
//! 1. [`Gateway::check_token`] verifies the token in the client's hello.
//! 2. If the gateway has no room, the connection waits in the login queue.
//! 3. Unless the client resumes, the player's zone checks that the game admits the login.
//! 4. The gateway asks the store for a session number and the player's zone.
//! 5. The session becomes active, and the client is welcomed.
//! 6. Once the client has loaded its map, the session attaches to its zone. If the zone has no
//!    room, the session waits in that zone's line.

use zoneweave::{Login, PlayerId};
use zoneweave_store::{Admission, Answer, Request, Response, Ticket};
use zoneweave_wire::{DisconnectReason, Resume, ServerMessage, Welcome};

use super::active::{ActiveSession, BandwidthEstimator};
use super::connection::{Session, SessionState};
use super::pending::{Hello, Unchecked};
use super::queue::WaitFor;
use super::{ConnectionId, Gateway, Purpose};
use crate::claims::ban_farewell;
use crate::repair::home_zone;
use crate::{Count, SECOND, Span, SpanKind, TraceKey};

/// A client gives up on a hello that is unanswered for this long. So a login that has taken longer
/// must have been in the queue.
const WELCOME_TIMEOUT_US: u64 = 5 * SECOND;
/// A client that takes longer than this to load its map is throttled again once it has.
const SLOW_LOAD_US: u64 = SECOND;

/// `Err` is the reason to close the connection.
type Outcome = Result<(), DisconnectReason>;

impl Gateway {
    /// Checks one token, and returns whether there was one. A check takes as long as dozens of
    /// packets, so the shell calls this only when it has no packets to handle.
    pub fn check_token(&mut self, now_us: u64) -> bool {
        let Some((id, unchecked)) = self.pending.pop_unchecked() else { return false };
        let outcome = match unchecked {
            _ if self.sessions.get(id).is_none() => Ok(()),
            _ if self.drain.is_sending_away() => Err(DisconnectReason::Moved),
            Unchecked::Hello { token, resume } => self.handle_hello(now_us, id, token, resume),
            Unchecked::Peek { token, resuming } => self.handle_peek(now_us, id, &token, resuming),
        };
        if let Err(reason) = outcome {
            self.close(id, reason);
        }
        true
    }

    /// Whether [`check_token`](Gateway::check_token) has work.
    pub fn has_unchecked_tokens(&self) -> bool {
        self.pending.has_unchecked()
    }

    /// Admits the connections at the front of the queue, and tells the rest their places.
    pub(super) fn serve_queue(&mut self, now_us: u64) {
        self.queue.sample_lag(now_us, self.players());
        if self.drain.is_sending_away() {
            for id in self.queue.front(self.drain.queue_share(now_us, self.queue.len())) {
                self.close(id, DisconnectReason::Moved);
            }
        } else if self.discovery.knows_time(now_us, true) {
            for id in self.queue.admit_next(now_us) {
                self.leave_queue(now_us, id);
            }
        }
        for (id, place) in self.queue.places_due(now_us) {
            self.send(id, &ServerMessage::Queued(place));
        }
    }

    /// Takes the store's answer to a login or a resume. `refusal` is the reason to give if it says
    /// no.
    pub(super) fn handle_login_answer(
        &mut self,
        now_us: u64,
        id: ConnectionId,
        refusal: DisconnectReason,
        answer: Answer,
    ) {
        let outcome = match answer {
            Ok(Response::Admitted(Some(admission))) => self.activate(now_us, id, admission),
            Ok(Response::Banned { until_unix_ms }) => {
                return self.close_with(now_us, id, ban_farewell(until_unix_ms));
            }
            Ok(_) if self.relogins.are_unsettled(now_us) => Err(DisconnectReason::Unavailable),
            Ok(_) => Err(refusal),
            Err(_) => self.requeue(now_us, id),
        };
        if let Err(reason) = outcome {
            self.close(id, reason);
        }
    }

    /// A client has loaded its map. It caused no lag while it loaded, so if that took long, the
    /// throttle may have admitted others in its place. It then waits again, at the front of the
    /// line.
    pub(super) fn handle_ready(&mut self, now_us: u64, id: ConnectionId) -> Outcome {
        let session = self.session(id);
        let was_slow = session.active().is_some() && now_us - session.admitted_us() > SLOW_LOAD_US;
        if was_slow && !self.queue.try_spend() {
            return self.join_line(now_us, id, WaitFor::Gateway, true);
        }
        self.attach(now_us, id);
        Ok(())
    }

    /// A full queue refuses only newcomers who have not waited before.
    pub(super) fn join_line(
        &mut self,
        now_us: u64,
        id: ConnectionId,
        line: WaitFor,
        newcomer: bool,
    ) -> Outcome {
        if newcomer && !self.session(id).has_waited() && self.queue.is_full() {
            return Err(DisconnectReason::Full);
        }
        let rank = self.session(id).begin_wait(newcomer);
        self.queue.wait(now_us, id, line, rank);
        Ok(())
    }

    /// Logins are ordered by when their connections opened, not by when they reach the store. A
    /// hello that its client gave up on long ago then cannot replace that client's newer login.
    pub(super) fn login_request(
        &self,
        player: PlayerId,
        ticket: Ticket,
        opened_us: u64,
    ) -> Request {
        let home = home_zone(player, self.world.first_layout());
        Request::Login { player, home, ticket, issued_us: self.discovery.world_us(opened_us) }
    }

    /// Tells a client which place it would get in the queue. It may then give up its place at
    /// another gateway, so this fails for any reason that would make its hello fail.
    fn handle_peek(
        &mut self,
        now_us: u64,
        id: ConnectionId,
        token: &str,
        resuming: bool,
    ) -> Outcome {
        self.authenticator.verify(token, resuming)?;
        if !self.discovery.knows_time(now_us, !resuming) {
            return Err(DisconnectReason::Moved);
        }
        self.session(id).set_state(SessionState::AwaitingHello { peeked: true });
        self.send(id, &ServerMessage::Queued(self.queue.next_place(!resuming)));
        Ok(())
    }

    fn handle_hello(
        &mut self,
        now_us: u64,
        id: ConnectionId,
        token: String,
        resume: Option<Resume>,
    ) -> Outcome {
        let newcomer = resume.is_none();
        let knows_time = self.discovery.knows_time(now_us, newcomer);
        // Refuse only if the store is to blame. A node list that is merely late, or that failed
        // while this gateway was overloaded, may be this gateway's fault, so the login waits for
        // the next.
        if !knows_time && self.discovery.last_read_failed() && !self.queue.is_behind() {
            return Err(DisconnectReason::Unavailable);
        }
        let login = self.verify(&token, newcomer)?;
        let player = login.player;
        let mut hello = Box::new(match resume {
            Some(resume) => Hello::resuming(login, token, resume),
            None => Hello::new(login, token, self.authenticator.ticket()),
        });
        if !hello.has_first_token() && self.authenticator.verify(hello.token(), false).is_err() {
            hello.mark_stale();
        }
        if let Some(older) = self.pending.queued(player, newcomer) {
            self.inherit_wait(id, older);
            let reason =
                if newcomer { DisconnectReason::Replaced } else { DisconnectReason::Moved };
            self.close(older, reason);
        }
        // A player who has an active session here needs no more room, as the new one replaces it.
        let has_room =
            self.sessions.connection_of(player).is_some() || self.queue.next_place(newcomer) == 0;
        if !has_room || !knows_time {
            return self.enqueue(now_us, id, hello);
        }
        self.queue.admit(id, newcomer);
        self.request_admission(now_us, id, hello);
        Ok(())
    }

    /// An expired token is still accepted if a connection is waiting in the line with it, so that a
    /// client that reconnects during a long wait keeps its place.
    fn verify(&mut self, token: &str, newcomer: bool) -> Result<Login, DisconnectReason> {
        match self.authenticator.verify(token, !newcomer) {
            Err(DisconnectReason::TokenExpired) => {
                let login = self.authenticator.verify(token, true)?;
                let waiting = self.pending.queued(login.player, true);
                match waiting.and_then(|id| self.sessions.get(id)).map(Session::state) {
                    Some(SessionState::Queued(hello)) if hello.token() == token => Ok(login),
                    _ => Err(DisconnectReason::TokenExpired),
                }
            }
            other => other,
        }
    }

    /// Gives a connection the place in the queue of the one that it replaces.
    fn inherit_wait(&mut self, id: ConnectionId, replaced: ConnectionId) {
        let since_us = self.session(replaced).waiting_since_us();
        self.session(id).inherit_wait(since_us);
    }

    fn enqueue(&mut self, now_us: u64, id: ConnectionId, hello: Box<Hello>) -> Outcome {
        self.join_line(now_us, id, WaitFor::Gateway, hello.is_newcomer())?;
        self.pending.insert_queued(id, &hello);
        self.session(id).set_state(SessionState::Queued(hello));
        Ok(())
    }

    /// The queue has given a connection room. An active session attaches, and any other logs in.
    fn leave_queue(&mut self, now_us: u64, id: ConnectionId) {
        let session = self.session(id);
        if let Some(active) = session.active_mut() {
            active.reset_silence(now_us);
            session.record_heard(now_us);
            self.attach(now_us, id);
        } else if let SessionState::Queued(hello) = session.set_state(SessionState::Verifying) {
            self.pending.remove_queued(id, &hello);
            self.request_admission(now_us, id, hello);
        }
    }

    fn request_admission(&mut self, now_us: u64, id: ConnectionId, hello: Box<Hello>) {
        let is_newcomer = hello.is_newcomer();
        self.session(id).begin_admission(now_us, hello);
        if is_newcomer {
            self.begin_login_check(now_us, id)
        } else {
            self.ask_for_session(now_us, id)
        }
    }

    /// Asks the store to start the session of a resume, or of a login that the game has admitted.
    pub(super) fn ask_for_session(&mut self, now_us: u64, id: ConnectionId) {
        let Some(hello) = self.admitting(id) else { return };
        let (player, ticket, is_newcomer) =
            (hello.login().player, hello.ticket(), hello.is_newcomer());
        let opened_us = self.session(id).opened_us();
        let request = match is_newcomer {
            true => self.login_request(player, ticket, opened_us),
            false => Request::Resume(player, ticket),
        };
        // The store refuses a login if it knows a later one. A client that has only just connected
        // should try again, which makes its login the latest. One that has been in the queue was
        // overtaken by another device, and must not take the player back.
        let may_retry = is_newcomer && now_us - opened_us < WELCOME_TIMEOUT_US;
        let refusal = if may_retry { DisconnectReason::Moved } else { DisconnectReason::Replaced };
        self.ask(Purpose::Admit(id, refusal), request);
    }

    /// The store has not answered a login. The connection goes back into the queue if it has waited
    /// there, or if this gateway's own lag may be the cause.
    pub(super) fn requeue(&mut self, now_us: u64, id: ConnectionId) -> Outcome {
        let Some(session) = self.sessions.get_mut(id) else { return Ok(()) };
        // An active session must keep its state, by which the table finds its index entry.
        if session.active().is_some() {
            return Err(DisconnectReason::Unavailable);
        }
        let SessionState::Admitting(hello) = session.set_state(SessionState::Verifying) else {
            return Err(DisconnectReason::Unavailable);
        };
        if self.pending.queued(hello.login().player, hello.is_newcomer()).is_some() {
            Err(DisconnectReason::Moved)
        } else if session.has_waited() || self.queue.is_behind() {
            self.enqueue(now_us, id, hello)
        } else {
            Err(DisconnectReason::Unavailable)
        }
    }

    /// The store has started a session.
    fn activate(&mut self, now_us: u64, id: ConnectionId, admission: Admission) -> Outcome {
        let Some(session) = self.sessions.get(id) else { return Ok(()) };
        let SessionState::Admitting(hello) = session.state() else { return Ok(()) };
        let (player, ticket) = (hello.login().player, hello.ticket());
        let trace_key = TraceKey::Session(player, admission.session);
        let span =
            Span::begin(trace_key, SpanKind::Admit, admission.place.zone, session.admitted_us());
        let bandwidth =
            BandwidthEstimator::new(self.tuning.budget_bytes, self.world.tick_rate_hz());
        let (wall_us, opened_us) = (self.discovery.wall_us(now_us), session.opened_us());
        let active = ActiveSession::new(now_us, wall_us, opened_us, hello, admission, bandwidth);

        self.replace_older_session(id, player, admission)?;
        self.sessions.activate(id, active);
        self.ban_checks.begin(now_us, id);
        let is_login = admission.login == admission.session;
        self.counts.bump(if is_login { Count::Login } else { Count::Resume });
        self.counts.end(span, now_us);
        let (world, view_radius_mm) = (self.world, self.tuning.view_radius_mm);
        let rewind_ms = self.tuning.rewind_ms;
        let welcome = Box::new(Welcome { player, ticket, world, view_radius_mm, rewind_ms });
        self.send(id, &ServerMessage::Welcome(welcome));
        self.attach(now_us, id);
        Ok(())
    }

    /// Closes the player's active session here, if they have one. The store's answers can come out
    /// of order, so if that session has the higher number, the new one fails instead.
    fn replace_older_session(
        &mut self,
        id: ConnectionId,
        player: PlayerId,
        admission: Admission,
    ) -> Outcome {
        let Some(other) = self.sessions.connection_of(player) else { return Ok(()) };
        let theirs = self.session(other).active().expect("only active sessions are indexed");
        let theirs = theirs.admission();
        let same_login = theirs.login == admission.login;
        let reason = if same_login { DisconnectReason::Moved } else { DisconnectReason::Replaced };
        if theirs.session > admission.session {
            return Err(reason);
        }
        if self.queue.has(other) {
            self.inherit_wait(id, other);
        }
        self.close(other, reason);
        Ok(())
    }

    /// The session of a connection that is known to be open.
    fn session(&mut self, id: ConnectionId) -> &mut Session {
        self.sessions.get_mut(id).expect("a closed connection is in no queue or index")
    }
}
