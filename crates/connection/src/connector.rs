//! Decides when to dial, and which connection to use.
//!
//! A new connection is made while the old one is still in use, and replaces it only once it has
//! been welcomed. Several handshakes may race, but only one connection at a time says hello, since
//! each hello fences the one before. A hello may wait in the gateway's login queue for any length
//! of time.

use zoneweave::Rng;
use zoneweave_wire::DisconnectReason;

use crate::handshakes::{DialDelays, Handshakes};
use crate::login_queue::{QUEUE_SILENT_US, QueuePlace};
use crate::transport::{ConnectionHandle, Transport};
use crate::{MS, SECOND};

/// A gateway is heard from five times a second, so one that is silent this long is suspect.
const SILENT_US: u64 = 900 * MS;
/// How long a hello may go unanswered.
const WELCOME_US: u64 = 5 * SECOND;
/// How long a login goes on trying once every gateway has been dialled and none has answered.
const FIRST_TIMEOUT_US: u64 = 15 * SECOND;
/// How long to go on without a snapshot or a place in a queue, once a gateway has answered.
const TIMEOUT_US: u64 = 60 * SECOND;

/// What the client is to send on a connection.
pub enum Greeting {
    /// Log in, or resume the login.
    Hello,
    /// Ask how long the login queue is, without joining it.
    Peek,
}

/// Decides which connection is in use, and when to make another.
pub struct Connector {
    current: Option<ConnectionHandle>,
    /// When the connection in use was last heard from.
    heard_us: u64,
    told_to_move: bool,
    /// The place in the zone's login queue, if the connection in use is waiting there.
    zone_place: Option<u32>,
    handshakes: Handshakes,
    /// The connection whose hello is unanswered, and when that was sent.
    greeting: Option<(ConnectionHandle, u64)>,
    /// When that connection was first heard from. A heartbeat may come well before its welcome.
    greeting_heard_us: Option<u64>,
    queued: Option<QueuePlace>,
    /// A connection whose place in a queue has been given up. It is closed only once the next hello
    /// is answered, so that if both went to the same gateway, the new one inherits the place.
    superseded: Option<ConnectionHandle>,
    /// A connection that the transport prefers to the working one in use. If it is refused or queued
    /// it is only given up, and the session goes on.
    better: Option<ConnectionHandle>,
    /// How much longer to try. Only time in which the client is polled counts.
    time_left_us: u64,
    /// Whether any gateway has shown that it is there.
    answered: bool,
    /// How many gateways were full or untrusted, since a connection last worked.
    refusals: usize,
    last_refusal: DisconnectReason,
    welcomed: bool,
    rng: Rng,
}

impl Connector {
    /// `seed` spreads out the retries of different clients.
    pub fn new(seed: u64) -> Connector {
        Connector {
            current: None,
            heard_us: 0,
            told_to_move: false,
            zone_place: None,
            handshakes: Handshakes::new(Rng::new(seed)),
            greeting: None,
            greeting_heard_us: None,
            queued: None,
            superseded: None,
            better: None,
            time_left_us: FIRST_TIMEOUT_US,
            answered: false,
            refusals: 0,
            last_refusal: DisconnectReason::Unreachable,
            welcomed: false,
            rng: Rng::new(!seed),
        }
    }

    /// The connection to send inputs and commands on. There is none while the player waits in a
    /// zone's queue.
    pub fn current(&self) -> Option<ConnectionHandle> {
        self.current.filter(|_| self.zone_place.is_none())
    }

    /// The place in a gateway's or a zone's login queue.
    pub fn place(&self) -> Option<u32> {
        self.queued.as_ref().map(QueuePlace::place).or(self.zone_place)
    }

    /// Notes that a connection is alive, and says whether it is the one in use.
    pub fn handle_heard(&mut self, now_us: u64, connection: ConnectionHandle) -> bool {
        if self.greeting.is_some_and(|(greeted, _)| greeted == connection) {
            self.greeting_heard_us.get_or_insert(now_us);
        }
        let current = self.current == Some(connection);
        if current {
            self.heard_us = now_us;
        }
        current
    }

    /// Restarts the timeout. Heartbeats do not, because a gateway that sends no snapshots is of no
    /// use.
    pub fn handle_snapshot(&mut self) {
        (self.time_left_us, self.zone_place) = (TIMEOUT_US, None);
    }

    /// Starts looking for another gateway, because this one is stopping or gets nothing from the
    /// zone.
    pub fn handle_move(&mut self, now_us: u64) {
        self.told_to_move = true;
        self.handshakes.restart_within(now_us, 500);
    }

    /// Says what to send on a connection whose handshake is done.
    pub fn handle_opened(
        &mut self,
        now_us: u64,
        connection: ConnectionHandle,
        transport: &mut dyn Transport,
    ) -> Option<Greeting> {
        if self.queued.as_ref().is_some_and(|queued| queued.is_peeking_on(connection)) {
            return Some(Greeting::Peek);
        }
        let is_better = self.better == Some(connection);
        (is_better || self.needs_handshake(now_us) && self.handshakes.take(connection))
            .then(|| self.greet(now_us, connection, transport))
    }

    /// Takes a place in a queue, or the answer to a peek. Says what to send on that connection.
    pub fn handle_queued(
        &mut self,
        now_us: u64,
        connection: ConnectionHandle,
        place: u32,
        transport: &mut dyn Transport,
    ) -> Option<Greeting> {
        if let Some(queued) = self.queued.as_mut().filter(|queued| queued.is_peeking_on(connection))
        {
            let moves = queued.handle_offer(place, transport);
            return moves.then(|| self.greet(now_us, connection, transport));
        }
        if self.forget_better(connection) {
            transport.close(connection, DisconnectReason::Moved);
            return None;
        }
        if let Some((_, asked_us)) = self.greeting.take_if(|(greeted, _)| *greeted == connection) {
            self.queued = Some(QueuePlace::new(now_us, connection, asked_us, place, &mut self.rng));
            self.close_superseded(transport);
        } else if let Some(queued) =
            self.queued.as_mut().filter(|queued| queued.connection == connection)
        {
            queued.handle_place(now_us, place);
        } else if self.current == Some(connection) {
            self.zone_place = Some(place);
        } else {
            return None;
        }
        (self.time_left_us, self.answered) = (TIMEOUT_US, true);
        None
    }

    /// Makes a welcomed connection the one in use, and returns how long its hello took to be answered.
    pub fn handle_welcome(
        &mut self,
        now_us: u64,
        connection: ConnectionHandle,
        transport: &mut dyn Transport,
    ) -> Option<u64> {
        let took_us = match self.greeting.take_if(|(greeted, _)| *greeted == connection) {
            Some((_, asked_us)) => self.greeting_heard_us.unwrap_or(now_us) - asked_us,
            None => self.leave_queue(Some(connection), transport)?.round_trip_us,
        };
        self.close_superseded(transport);
        if let Some(old) = self.current.replace(connection) {
            transport.close(old, DisconnectReason::Moved);
        }
        if !self.welcomed {
            self.time_left_us = TIMEOUT_US;
        }
        (self.heard_us, self.told_to_move, self.zone_place) = (now_us, false, None);
        (self.welcomed, self.answered, self.better) = (true, true, None);
        Some(took_us)
    }

    /// Forgets a connection that has closed. Fails if the reason ends the session.
    pub fn handle_closed(
        &mut self,
        connection: ConnectionHandle,
        reason: DisconnectReason,
        transport: &mut dyn Transport,
    ) -> Result<(), DisconnectReason> {
        if self.forget_better(connection) {
            return Ok(());
        }
        if let Some(queued) = &mut self.queued {
            queued.handle_closed(connection);
        }
        let current = self.current.take_if(|current| *current == connection).is_some();
        let greeted = self.greeting.take_if(|(greeted, _)| *greeted == connection).is_some();
        let queued = self.leave_queue(Some(connection), transport).is_some();
        if !(current || greeted || queued || self.handshakes.take(connection)) {
            return Ok(());
        }
        self.zone_place.take_if(|_| current);
        match reason {
            // These reasons apply only to one gateway. A first login tries each of the others, and
            // a client that has been welcomed keeps trying them all.
            DisconnectReason::Full | DisconnectReason::Untrusted if !current => {
                (self.refusals, self.last_refusal) = (self.refusals + 1, reason);
                let may_succeed = self.refusals < transport.gateways()
                    || self.handshakes.is_answered(transport)
                    || self.greeting.is_some();
                if may_succeed || self.welcomed { Ok(()) } else { Err(reason) }
            }
            DisconnectReason::Unavailable => {
                self.last_refusal = reason;
                self.note_answer();
                Ok(())
            }
            _ if reason.is_passing() => Ok(()),
            _ => Err(reason),
        }
    }

    /// Dials if that is due. Fails, with the last refusal, once the timeout has run out.
    pub fn handle_time(
        &mut self,
        now_us: u64,
        elapsed_us: u64,
        transport: &mut dyn Transport,
    ) -> Result<(), DisconnectReason> {
        if let Some((connection, _)) =
            self.greeting.take_if(|(_, asked_us)| now_us - *asked_us > WELCOME_US)
        {
            self.better = None;
            transport.close(connection, DisconnectReason::Moved);
        }
        if self.handshakes.is_answered(transport) {
            self.note_answer();
        }
        if self.answered || !self.handshakes.has_untried(transport) {
            self.time_left_us =
                self.time_left_us.checked_sub(elapsed_us.min(250 * MS)).ok_or(self.last_refusal)?;
        }
        if !self.needs_connection(now_us) {
            self.give_up_place(transport);
            self.close_superseded(transport);
            if self.greeting.is_none() && self.better.is_none() {
                self.better = self.current().and_then(|current| transport.poll_better(current));
            }
        }
        if self.needs_handshake(now_us) {
            let delays = if self.welcomed { DialDelays::RESUME } else { DialDelays::LOGIN };
            self.handshakes.dial_if_due(now_us, delays, transport);
        } else if self.queued.is_some() || !self.needs_connection(now_us) {
            self.handshakes.reset(transport);
            (self.refusals, self.last_refusal) = (0, DisconnectReason::Unreachable);
            if let Some(queued) = &mut self.queued {
                queued.handle_time(now_us, self.welcomed, transport);
            }
        }
        Ok(())
    }

    /// Closes every connection, as the session is over.
    pub fn close_all(&mut self, reason: DisconnectReason, transport: &mut dyn Transport) {
        self.handshakes.abandon(transport);
        self.zone_place = None;
        let queued = self.leave_queue(None, transport).map(|queued| queued.connection);
        let greeted = self.greeting.take().map(|(connection, _)| connection);
        let better = self.better.take().filter(|better| greeted != Some(*better));
        let connections = [self.current.take(), greeted, queued, self.superseded.take(), better];
        for connection in connections.into_iter().flatten() {
            transport.close(connection, reason);
        }
    }

    /// Forgets `connection` if it is the better one, and says whether it was.
    fn forget_better(&mut self, connection: ConnectionHandle) -> bool {
        let was_better = self.better.take_if(|better| *better == connection).is_some();
        self.greeting.take_if(|(greeted, _)| was_better && *greeted == connection);
        was_better
    }

    fn needs_connection(&self, now_us: u64) -> bool {
        let silent_us = if self.zone_place.is_some() { QUEUE_SILENT_US } else { SILENT_US };
        self.current.is_none() || self.told_to_move || now_us - self.heard_us > silent_us
    }

    fn needs_handshake(&self, now_us: u64) -> bool {
        self.needs_connection(now_us)
            && self.greeting.is_none()
            && self.queued.as_ref().is_none_or(|queued| queued.is_silent(now_us))
    }

    /// A gateway exists, and is only busy or waiting for its store. So a first login gets the
    /// longer timeout.
    fn note_answer(&mut self) {
        if !std::mem::replace(&mut self.answered, true) {
            self.time_left_us = TIMEOUT_US;
        }
    }

    fn greet(
        &mut self,
        now_us: u64,
        connection: ConnectionHandle,
        transport: &mut dyn Transport,
    ) -> Greeting {
        self.handshakes.abandon(transport);
        self.give_up_place(transport);
        (self.greeting, self.greeting_heard_us) = (Some((connection, now_us)), None);
        Greeting::Hello
    }

    fn give_up_place(&mut self, transport: &mut dyn Transport) {
        if let Some(queued) = self.leave_queue(None, transport) {
            self.close_superseded(transport);
            self.superseded = Some(queued.connection);
        }
    }

    /// Forgets the place in a gateway's queue: any, or only one that is on `connection`.
    fn leave_queue(
        &mut self,
        connection: Option<ConnectionHandle>,
        transport: &mut dyn Transport,
    ) -> Option<QueuePlace> {
        let mut queued = self.queued.take_if(|queued| {
            connection.is_none_or(|connection| connection == queued.connection)
        })?;
        queued.stop_peeking(transport);
        Some(queued)
    }

    fn close_superseded(&mut self, transport: &mut dyn Transport) {
        if let Some(connection) = self.superseded.take() {
            transport.close(connection, DisconnectReason::Moved);
        }
    }
}

#[cfg(test)]
mod tests {
    use bytes::Bytes;

    use super::*;
    use crate::transport::TransportEvent;

    /// Gateways at which no handshake ever completes.
    struct Stuck {
        gateways: usize,
        answers: bool,
        dialled: ConnectionHandle,
        open: Vec<ConnectionHandle>,
    }

    impl Transport for Stuck {
        fn dial(&mut self) -> ConnectionHandle {
            self.dialled += 1;
            self.open.push(self.dialled);
            self.dialled
        }
        fn gateways(&self) -> usize {
            self.gateways
        }
        fn is_answered(&self, _: ConnectionHandle) -> bool {
            self.answers
        }
        fn close(&mut self, connection: ConnectionHandle, _: DisconnectReason) {
            self.open.retain(|other| *other != connection);
        }
        fn receive(&mut self, _: &mut Vec<(ConnectionHandle, TransportEvent)>) {}
        fn send_datagram(&mut self, _: ConnectionHandle, _: Bytes) {}
        fn send_message(&mut self, _: ConnectionHandle, _: Bytes) {}
        fn flush(&mut self) {}
        fn is_finished(&self) -> bool {
            self.open.is_empty()
        }
        fn bytes(&self) -> (u64, u64) {
            (0, 0)
        }
    }

    /// Tries to log in for so long, and says whether the client is still trying.
    fn log_in(gateways: usize, answers: bool, seconds: u64) -> (Stuck, bool) {
        let mut transport = Stuck { gateways, answers, dialled: 0, open: Vec::new() };
        let mut connector = Connector::new(7);
        let trying = (0..seconds * 100)
            .all(|frame| connector.handle_time(frame * 10 * MS, 10 * MS, &mut transport).is_ok());
        (transport, trying)
    }

    #[test]
    fn a_slow_gateway_gets_no_second_handshake_for_seconds_and_keeps_its_first() {
        assert_eq!(log_in(1, false, 4).0.dialled, 1);
        let (transport, _) = log_in(1, false, 14);
        assert!(transport.dialled <= 4 && transport.open.len() <= 2 && transport.open[0] == 1);
    }

    #[test]
    fn a_gateway_that_has_answered_is_not_raced_and_is_waited_for_for_a_minute() {
        assert_eq!(log_in(8, true, 8).0.dialled, 1);
        assert_eq!([log_in(8, true, 59).1, log_in(8, true, 61).1], [true, false]);
    }

    #[test]
    fn every_gateway_of_a_long_list_is_tried_before_the_login_ends() {
        let (transport, trying) = log_in(40, false, 60);
        assert!(!trying && transport.dialled >= 40 && transport.open.len() <= 4);
    }
}
