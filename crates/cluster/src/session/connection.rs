//! One client connection: how far its login has got, its timeouts, and its packet rate limit.

use super::active::{ActiveSession, Ready};
use super::pending::Hello;
use super::queue::Rank;
use crate::{MS, SECOND};

/// How long a client has to say hello.
const HELLO_TIMEOUT_US: u64 = 10 * SECOND;
/// How long a client has to load its map, once it has been admitted.
const READY_TIMEOUT_US: u64 = 120 * SECOND;
/// A client that has sent nothing for this long is disconnected.
const IDLE_TIMEOUT_US: u64 = 12 * SECOND;
/// A client that has sent nothing for this long is treated as away, though it stays connected.
const AWAY_US: u64 = SECOND;
/// How often a client that gets no frames is sent a heartbeat.
const HEARTBEAT_US: u64 = 200 * MS;

/// A client's sustained packet rate may be this many for each tick.
const PACKETS_PER_TICK: u64 = 4;
/// Packets are dropped once a client is this far ahead of that rate.
const BURST_US: u64 = 2 * SECOND;
/// A client that is this far ahead of that rate is disconnected.
const FLOOD_US: u64 = 60 * SECOND;

/// A login goes through these in order. It skips `Queued` if the gateway has room.
pub enum SessionState {
    /// The client has not said hello. Before it does, it may peek at the queue once.
    AwaitingHello { peeked: bool },
    /// Its token is waiting to be checked.
    Verifying,
    /// It is waiting for room at this gateway.
    Queued(Box<Hello>),
    /// It is waiting for the store to start its session.
    Admitting(Box<Hello>),
    /// It has logged in, but may still have to wait for room in its zone.
    Active(Box<ActiveSession>),
}

/// What the rate limit says of a packet.
#[derive(Debug, PartialEq, Eq)]
pub enum PacketRate {
    Allowed,
    Dropped,
    Flood,
}

pub struct Session {
    state: SessionState,
    opened_us: u64,
    /// When this connection, or the one that it replaced, began to wait.
    waiting_since_us: u64,
    /// Whether it has been in the login queue.
    has_waited: bool,
    /// When it was last given room, or else when it opened.
    admitted_us: u64,
    heard_us: u64,
    /// When the client was last sent a frame or a heartbeat.
    sent_us: u64,
    ready: Option<Ready>,
    /// The time up to which the client has used its allowance of packets.
    spent_until_us: u64,
}

impl Session {
    pub fn new(now_us: u64) -> Session {
        Session {
            state: SessionState::AwaitingHello { peeked: false },
            opened_us: now_us,
            waiting_since_us: now_us,
            has_waited: false,
            admitted_us: now_us,
            heard_us: now_us,
            sent_us: now_us,
            ready: None,
            spent_until_us: now_us,
        }
    }

    pub fn state(&self) -> &SessionState {
        &self.state
    }

    /// Returns the state that the session was in.
    pub fn set_state(&mut self, state: SessionState) -> SessionState {
        std::mem::replace(&mut self.state, state)
    }

    /// The session has been given room, and is about to ask the store.
    pub fn begin_admission(&mut self, now_us: u64, hello: Box<Hello>) {
        self.state = SessionState::Admitting(hello);
        (self.admitted_us, self.heard_us) = (now_us, now_us);
    }

    pub fn active(&self) -> Option<&ActiveSession> {
        if let SessionState::Active(active) = &self.state { Some(active) } else { None }
    }

    pub fn active_mut(&mut self) -> Option<&mut ActiveSession> {
        if let SessionState::Active(active) = &mut self.state { Some(active) } else { None }
    }

    /// The active session, once its client has also loaded its map.
    pub fn playing_mut(&mut self) -> Option<&mut ActiveSession> {
        self.ready.is_some().then(|| self.active_mut())?
    }

    pub fn ready(&self) -> Option<Ready> {
        self.ready.clone()
    }

    /// Returns `false` if the client may not say so now: it has not said hello, or was ready
    /// already with a world of this size or a larger one.
    pub fn set_ready(&mut self, ready: Ready) -> bool {
        let greeted = !matches!(self.state, SessionState::AwaitingHello { .. });
        let allowed = greeted
            && self.ready.as_ref().is_none_or(|earlier| {
                earlier.grown_zones < ready.grown_zones && ready.grown_zones <= 1 << 16
            });
        if allowed {
            self.ready = Some(ready);
        }
        allowed
    }

    pub fn opened_us(&self) -> u64 {
        self.opened_us
    }

    pub fn admitted_us(&self) -> u64 {
        self.admitted_us
    }

    pub fn heard_us(&self) -> u64 {
        self.heard_us
    }

    pub fn waiting_since_us(&self) -> u64 {
        self.waiting_since_us
    }

    pub fn has_waited(&self) -> bool {
        self.has_waited
    }

    /// The session is joining a line. Returns its rank there.
    pub fn begin_wait(&mut self, newcomer: bool) -> Rank {
        self.has_waited = true;
        Rank { newcomer, since_us: self.waiting_since_us }
    }

    /// Credits the session with the wait of a connection that it replaces.
    pub fn inherit_wait(&mut self, since_us: u64) {
        self.waiting_since_us = self.waiting_since_us.min(since_us);
        self.has_waited = true;
    }

    pub fn record_heard(&mut self, now_us: u64) {
        self.heard_us = now_us;
    }

    pub fn record_sent(&mut self, now_us: u64) {
        self.sent_us = now_us;
    }

    /// Counts a packet against the rate limit.
    pub fn charge_packet(&mut self, now_us: u64, tick_rate_hz: u32) -> PacketRate {
        let cost_us = SECOND / (PACKETS_PER_TICK * u64::from(tick_rate_hz));
        self.spent_until_us = self.spent_until_us.max(now_us) + cost_us;
        match self.spent_until_us - now_us {
            FLOOD_US.. => PacketRate::Flood,
            BURST_US.. => PacketRate::Dropped,
            _ => PacketRate::Allowed,
        }
    }

    /// Whether any of the session's timers can be due. None is while frames and packets flow.
    pub fn needs_timer(&self, now_us: u64) -> bool {
        match &self.state {
            SessionState::Active(active) => {
                active.route().is_silent(now_us)
                    || now_us - self.heard_us >= HEARTBEAT_US
                    || active.has_pending_commands()
            }
            SessionState::Queued(_) => false,
            _ => true,
        }
    }

    pub fn has_timed_out(&self, now_us: u64) -> bool {
        let age_us = now_us - self.admitted_us;
        match self.state {
            SessionState::AwaitingHello { .. } | SessionState::Verifying => {
                age_us > HELLO_TIMEOUT_US
            }
            _ if self.ready.is_none() => age_us > READY_TIMEOUT_US,
            _ => now_us - self.heard_us > IDLE_TIMEOUT_US,
        }
    }

    /// Whether the client has loaded its map and is sending packets.
    pub fn wants_frames(&self, now_us: u64) -> bool {
        self.ready.is_some() && now_us - self.heard_us <= AWAY_US
    }

    /// Returns whether the client is now to be sent a heartbeat.
    pub fn poll_heartbeat(&mut self, now_us: u64) -> bool {
        let due = self.active().is_some() && now_us - self.sent_us >= HEARTBEAT_US;
        if due {
            self.sent_us = now_us;
        }
        due
    }
}

#[cfg(test)]
mod tests {
    use zoneweave::{Login, PlayerId};

    use super::*;

    #[test]
    fn a_burst_is_allowed_then_dropped_and_then_a_flood() {
        let mut session = Session::new(0);
        let rates = Vec::from_iter((0..6000).map(|_| session.charge_packet(0, 25)));
        let first = |rate| rates.iter().position(|other| *other == rate);
        assert_eq!([PacketRate::Dropped, PacketRate::Flood].map(first), [Some(199), Some(5999)]);
        assert_eq!(session.charge_packet(FLOOD_US, 25), PacketRate::Allowed);
    }

    #[test]
    fn each_step_of_a_login_has_its_own_timeout() {
        let expires_after = |session: &Session, at_us| {
            !session.has_timed_out(at_us) && session.has_timed_out(at_us + 1)
        };
        let (mut session, ready) = (Session::new(0), Ready::default);
        assert!(expires_after(&session, HELLO_TIMEOUT_US) && !session.set_ready(ready()));

        let hello = Hello::new(Login::new(PlayerId(1), "", ""), String::new(), [0; 16]);
        session.begin_admission(SECOND, Box::new(hello));
        assert!(expires_after(&session, SECOND + READY_TIMEOUT_US));
        assert!(session.set_ready(ready()) && !session.set_ready(ready()));
        assert!(expires_after(&session, SECOND + IDLE_TIMEOUT_US));
    }
}
