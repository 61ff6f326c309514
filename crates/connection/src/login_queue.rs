//! A client's place in a gateway's login queue, and its search for a shorter queue.
//!
//! The client keeps its place while it *peeks* at the other gateways, one at a time: it asks each
//! how long its queue is. After that it peeks only seldom, to find gateways that have been added
//! since.

use zoneweave::Rng;
use zoneweave_wire::DisconnectReason;

use crate::transport::{ConnectionHandle, Transport};
use crate::{MS, SECOND};

/// A gateway repeats a place at least every 5 s, and keeps it for 15 s after the connection has died.
pub const QUEUE_SILENT_US: u64 = 10 * SECOND;
/// How long a peek may take, handshake included.
const PEEK_TIMEOUT_US: u64 = 5 * SECOND;

pub struct QueuePlace {
    pub connection: ConnectionHandle,
    /// How long the hello took to be answered.
    pub round_trip_us: u64,
    place: u32,
    heard_us: u64,
    /// The connection that is peeking, and when it was dialled.
    peeking: Option<(ConnectionHandle, u64)>,
    peeks: usize,
    /// When the last peek began. Before the first, when the client joined the queue.
    peeked_us: u64,
    /// Stretches each pause between peeks, in 1,000ths, so that a crowd's peeks are spread out.
    stretch: u64,
}

impl QueuePlace {
    pub fn new(
        now_us: u64,
        connection: ConnectionHandle,
        asked_us: u64,
        place: u32,
        rng: &mut Rng,
    ) -> QueuePlace {
        QueuePlace {
            connection,
            round_trip_us: now_us - asked_us,
            place,
            heard_us: now_us,
            peeking: None,
            peeks: 0,
            peeked_us: now_us,
            stretch: 1000 + u64::from(rng.below(1000)),
        }
    }

    pub fn place(&self) -> u32 {
        self.place
    }

    pub fn handle_place(&mut self, now_us: u64, place: u32) {
        (self.place, self.heard_us) = (place, now_us);
    }

    pub fn is_silent(&self, now_us: u64) -> bool {
        now_us - self.heard_us > QUEUE_SILENT_US
    }

    pub fn is_peeking_on(&self, connection: ConnectionHandle) -> bool {
        self.peeking.is_some_and(|(peeking, _)| peeking == connection)
    }

    /// Takes the answer to a peek, and says whether to move to that gateway. If so its connection is
    /// the caller's from now on.
    pub fn handle_offer(&mut self, place: u32, transport: &mut dyn Transport) -> bool {
        // A place that is only a little better is not worth the risk that others take it first.
        let better = place.saturating_mul(2) < self.place;
        match better {
            true => self.peeking = None,
            false => self.stop_peeking(transport),
        }
        better
    }

    pub fn handle_closed(&mut self, connection: ConnectionHandle) {
        self.peeking.take_if(|(peeking, _)| *peeking == connection);
    }

    /// Starts a peek if one is due. The longer the queue, the less often each client in it peeks. A
    /// client that is `resuming` peeks more often, because its body will not linger in the world
    /// for long.
    pub fn handle_time(&mut self, now_us: u64, resuming: bool, transport: &mut dyn Transport) {
        if self.peeking.is_some_and(|(_, dialled_us)| now_us - dialled_us > PEEK_TIMEOUT_US) {
            self.stop_peeking(transport);
        }
        let has_untried = self.peeks + 1 < transport.gateways();
        let pause_us = if resuming || has_untried { 500 * MS } else { 30 * SECOND };
        let pause_us = pause_us + u64::from(self.place) * if resuming { 5 * MS } else { 50 * MS };
        if self.peeking.is_none() && now_us - self.peeked_us >= pause_us * self.stretch / 1000 {
            self.peeking = Some((transport.dial(), now_us));
            (self.peeks, self.peeked_us) = (self.peeks + 1, now_us);
        }
    }

    pub fn stop_peeking(&mut self, transport: &mut dyn Transport) {
        if let Some((connection, _)) = self.peeking.take() {
            transport.close(connection, DisconnectReason::Moved);
        }
    }
}
