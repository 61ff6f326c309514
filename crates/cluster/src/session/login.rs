//! A session's way from its hello to the store: the check of its token, and its wait for room.

use std::collections::{BTreeMap, VecDeque};

use zoneweave::{Login, PlayerId};
use zoneweave_store::{Request, Ticket};
use zoneweave_wire::{DisconnectReason, Resume, ServerMessage};

use super::queue::{Rank, WaitFor};
use super::{ConnectionId, Gateway, Session, SessionState, StoreCall};
use crate::SECOND;
use crate::repair::home_zone;

/// A gateway that has not read the clock for this long takes no login.
const STALE_CLOCK_US: u64 = 3 * SECOND / 2;
/// A client gives up on a hello that is unanswered for this long, so one that took longer was queued.
const WELCOME_US: u64 = 5 * SECOND;
/// A gateway that drains or is cut off sends its queue away between these times before its end. Its players have
/// moved by then, so newcomers do not take their room at the next gateway.
const DRAIN_QUEUE_FROM_US: u64 = 3 * SECOND;
const DRAIN_QUEUE_BY_US: u64 = SECOND;
/// A client that takes longer than this to load its map is paced again once it has.
const SLOW_LOAD_US: u64 = SECOND;
/// About how often `handle_time` is called.
const TIMER_US: u64 = SECOND / 20;
/// Leaves room for views that the old connection opened and the client never saw.
const VIEW_LEAP: u8 = 16;

/// A hello or a peek whose token has yet to be checked.
pub enum Unchecked {
    Hello { token: String, resume: Option<Resume> },
    Peek { token: String, resuming: bool },
}

/// A hello whose token is good. It stays good however long the wait.
pub struct Hello {
    pub login: Login,
    pub ticket: Ticket,
    /// The number for its first view.
    pub view: u8,
    newcomer: bool,
    token: String,
}

impl Hello {
    /// A resume is kept apart from a login, as its ticket is not checked until its turn comes.
    pub fn holder(&self) -> (PlayerId, bool) {
        (self.login.player, self.newcomer)
    }
}

/// The connections that have spoken and are not yet logged in.
#[derive(Default)]
pub struct PendingLogins {
    /// Resumes, and then all else. A connection has one entry at most.
    unchecked: [VecDeque<(ConnectionId, Unchecked)>; 2],
    /// Each player's one connection in the gateway's line.
    holders: BTreeMap<(PlayerId, bool), ConnectionId>,
}

impl PendingLogins {
    pub fn push(&mut self, id: ConnectionId, unchecked: Unchecked) {
        let resumes = matches!(unchecked, Unchecked::Hello { resume: Some(_), .. });
        self.unchecked[usize::from(!resumes)].push_back((id, unchecked));
    }

    pub fn len(&self) -> usize {
        self.unchecked.iter().map(VecDeque::len).sum::<usize>() + self.holders.len()
    }

    pub fn forget(&mut self, id: ConnectionId, hello: &Hello) {
        if self.holders.get(&hello.holder()) == Some(&id) {
            self.holders.remove(&hello.holder());
        }
    }
}

impl Gateway {
    /// Checks one token, and says whether there was one. That takes as long as dozens of packets, so
    /// the shell calls this in the time that the players leave it.
    pub fn check_token(&mut self, now_us: u64) -> bool {
        let [resumes, others] = &mut self.pending.unchecked;
        let Some((id, unchecked)) = resumes.pop_front().or_else(|| others.pop_front()) else {
            return false;
        };
        let outcome = match unchecked {
            _ if !self.sessions.contains_key(&id) => Ok(()),
            _ if self.drain_by_us.or(self.empty_by_us).is_some() => Err(DisconnectReason::Moved),
            Unchecked::Hello { token, resume } => self.handle_hello(now_us, id, token, resume),
            Unchecked::Peek { token, resuming } => self.answer_peek(now_us, id, &token, resuming),
        };
        if let Err(reason) = outcome {
            self.close(id, reason);
        }
        true
    }

    /// Whether [`check_token`](Gateway::check_token) has work.
    pub fn has_unchecked_tokens(&self) -> bool {
        self.pending.unchecked.iter().any(|unchecked| !unchecked.is_empty())
    }

    fn answer_peek(
        &mut self,
        now_us: u64,
        id: ConnectionId,
        token: &str,
        resuming: bool,
    ) -> Result<(), DisconnectReason> {
        // The client is about to give up its place elsewhere, so its hello must not then fail.
        self.authenticator.verify(token, resuming)?;
        if !self.knows_time(now_us, !resuming) {
            return Err(DisconnectReason::Moved);
        }
        self.set_state(id, SessionState::AwaitingHello { peeked: true });
        self.send(id, &ServerMessage::Queued(self.queue.next_place(!resuming)));
        Ok(())
    }

    fn handle_hello(
        &mut self,
        now_us: u64,
        id: ConnectionId,
        token: String,
        resume: Option<Resume>,
    ) -> Result<(), DisconnectReason> {
        let newcomer = resume.is_none();
        let knows_time = self.knows_time(now_us, newcomer);
        // A roster that is merely late may be this process's fault, so the login waits for it.
        if !knows_time && self.node_list_failed && !self.queue.is_behind() {
            return Err(DisconnectReason::Unavailable);
        }
        let login = self.verify(&token, newcomer)?;
        let (ticket, view) = match resume {
            Some(Resume { ticket, view }) => (ticket, view.wrapping_add(VIEW_LEAP)),
            None => (self.authenticator.ticket(), 0),
        };
        let hello = Box::new(Hello { login, ticket, view, newcomer, token });
        if let Some(&other) = self.pending.holders.get(&hello.holder()) {
            self.inherit_rank(id, other);
            self.close(
                other,
                if newcomer { DisconnectReason::Replaced } else { DisconnectReason::Moved },
            );
        }
        // One who has a session here already takes its room.
        let has_room =
            self.players.contains_key(&hello.login.player) || self.queue.next_place(newcomer) == 0;
        if has_room && knows_time {
            self.queue.admit(id, newcomer);
            self.log_in(now_us, id, hello);
            return Ok(());
        }
        self.enqueue(now_us, id, hello)
    }

    /// A token that has expired is still good for the place that it took.
    fn verify(&mut self, token: &str, newcomer: bool) -> Result<Login, DisconnectReason> {
        match self.authenticator.verify(token, !newcomer) {
            Err(DisconnectReason::TokenExpired) => {
                let login = self.authenticator.verify(token, true)?;
                let holder = self.pending.holders.get(&(login.player, true));
                match holder.and_then(|id| self.sessions.get(id)).map(|session| &session.state) {
                    Some(SessionState::Queued(hello)) if hello.token == token => Ok(login),
                    _ => Err(DisconnectReason::TokenExpired),
                }
            }
            other => other,
        }
    }

    /// Logins are ordered by the world's clock, which may have been stepped since it was last read.
    fn knows_time(&self, now_us: u64, newcomer: bool) -> bool {
        self.node_list_read_us.is_some_and(|at_us| !newcomer || now_us - at_us <= STALE_CLOCK_US)
    }

    /// Has a connection count as having waited for as long as the one that it replaces.
    pub(super) fn inherit_rank(&mut self, id: ConnectionId, other: ConnectionId) {
        let since_us = self.sessions.get(&other).map(|other| other.since_us);
        if let Some((session, since_us)) = self.sessions.get_mut(&id).zip(since_us) {
            session.since_us = session.since_us.min(since_us);
            session.has_waited = true;
        }
    }

    fn enqueue(
        &mut self,
        now_us: u64,
        id: ConnectionId,
        hello: Box<Hello>,
    ) -> Result<(), DisconnectReason> {
        self.join_line(now_us, id, WaitFor::Gateway, hello.newcomer)?;
        self.pending.holders.insert(hello.holder(), id);
        self.set_state(id, SessionState::Queued(hello));
        Ok(())
    }

    pub(super) fn join_line(
        &mut self,
        now_us: u64,
        id: ConnectionId,
        wait: WaitFor,
        newcomer: bool,
    ) -> Result<(), DisconnectReason> {
        let Some(session) = self.sessions.get_mut(&id) else { return Ok(()) };
        if newcomer && !session.has_waited && self.queue.is_full() {
            return Err(DisconnectReason::Full);
        }
        session.has_waited = true;
        self.queue.wait(now_us, id, (wait, Rank { newcomer, since_us: session.since_us }));
        Ok(())
    }

    /// A client has loaded its map. It was no load while it did, so if that took long, the room that it
    /// was given may have gone to others, and it waits for its turn again at the front of the line.
    pub(super) fn handle_ready(&mut self, now_us: u64, id: ConnectionId) {
        let Some(session) = self.sessions.get(&id) else { return };
        let was_slow = matches!(session.state, SessionState::Active(_))
            && now_us - session.admitted_us > SLOW_LOAD_US;
        if !was_slow || self.queue.try_spend() {
            self.attach(now_us, id);
        } else if let Err(reason) = self.join_line(now_us, id, WaitFor::Gateway, true) {
            self.close(id, reason);
        }
    }

    fn log_in(&mut self, now_us: u64, id: ConnectionId, hello: Box<Hello>) {
        let Some(session) = self.sessions.get_mut(&id) else { return };
        let (player, ticket) = (hello.login.player, hello.ticket);
        let request = match hello.newcomer {
            true => {
                // Not the present, as the hello itself may be one that its client has given up on.
                let issued_us = self.cluster_view.clock().world_us(session.opened_us);
                Request::Login {
                    player,
                    home: home_zone(player, self.world.layout()),
                    ticket,
                    issued_us,
                }
            }
            false => Request::Resume(player, ticket),
        };
        // If the store knows a later login, a client that is still waiting tries again, and is then the
        // latest. But one that has been in the queue meanwhile was overtaken by another device.
        let retries = hello.newcomer && now_us - session.opened_us < WELCOME_US;
        let refusal = if retries { DisconnectReason::Moved } else { DisconnectReason::Replaced };
        (session.state, session.admitted_us, session.heard_us) =
            (SessionState::Admitting(hello), now_us, now_us);
        self.ask(StoreCall::Admit(id, refusal), request);
    }

    /// The store has not answered a login. One that has waited keeps its place, and a gateway that is
    /// behind does not blame the store.
    pub(super) fn handle_login_failed(&mut self, now_us: u64, id: ConnectionId) {
        let Some(session) = self.sessions.get(&id) else { return };
        let waits = session.has_waited || self.queue.is_behind();
        let outcome = match self.set_state(id, SessionState::Verifying) {
            Some(SessionState::Admitting(hello))
                if self.pending.holders.contains_key(&hello.holder()) =>
            {
                Err(DisconnectReason::Moved)
            }
            Some(SessionState::Admitting(hello)) if waits => self.enqueue(now_us, id, hello),
            _ => Err(DisconnectReason::Unavailable),
        };
        if let Err(reason) = outcome {
            self.close(id, reason);
        }
    }

    /// Lets in those whose turn has come, and tells the rest their places.
    pub(super) fn serve_queue(&mut self, now_us: u64) {
        self.queue.sample_lag(now_us, self.players());
        if let Some(deadline_us) = self.drain_by_us.or(self.empty_by_us) {
            self.send_queue_away(deadline_us.saturating_sub(now_us));
        } else if self.knows_time(now_us, true) {
            for id in self.queue.admit_next(now_us) {
                self.leave_queue(now_us, id);
            }
        }
        for (id, place) in self.queue.places_due(now_us) {
            self.send(id, &ServerMessage::Queued(place));
        }
    }

    /// From the front and a few at a time, so that they reach the next gateway in this order.
    fn send_queue_away(&mut self, left_us: u64) {
        if left_us <= DRAIN_QUEUE_FROM_US {
            let calls_left = left_us.saturating_sub(DRAIN_QUEUE_BY_US) / TIMER_US + 1;
            let line = self.queue.in_order();
            let share = line.len().div_ceil(calls_left as usize);
            for id in line.into_iter().take(share) {
                self.close(id, DisconnectReason::Moved);
            }
        }
    }

    fn leave_queue(&mut self, now_us: u64, id: ConnectionId) {
        if let Some(Session { state: SessionState::Active(active), heard_us, .. }) =
            self.sessions.get_mut(&id)
        {
            (active.frame_us, active.starved_us, *heard_us) = (now_us, now_us, now_us);
            self.attach(now_us, id);
        } else if let Some(SessionState::Queued(hello)) =
            self.set_state(id, SessionState::Verifying)
        {
            self.pending.forget(id, &hello);
            self.log_in(now_us, id, hello);
        }
    }

    fn set_state(&mut self, id: ConnectionId, state: SessionState) -> Option<SessionState> {
        Some(std::mem::replace(&mut self.sessions.get_mut(&id)?.state, state))
    }
}
