//! A simulated network in front of the real one.
//!
//! Native QUIC applies it to packets. A page cannot touch packets, and nobody can touch TCP's, so
//! there a [`Direction`] delays and loses datagrams, and only delays reliable messages.

use std::collections::VecDeque;
use std::sync::{Arc, Mutex, MutexGuard, PoisonError};
use std::time::Duration;

use bytes::Bytes;
use zoneweave_connection::TransportEvent;
use zoneweave_quic::{Impairment, Pipe};

use crate::ConnectError;

/// A network that can be made worse at any time, for testing. Give it to the client's `Options`. It
/// starts out doing nothing, and clones are the same network.
#[derive(Clone, Debug, Default)]
pub struct Network(Arc<Mutex<Settings>>);

#[derive(Debug, Default)]
struct Settings {
    impairment: Impairment,
    /// A cut that starts at the next poll, since only a transport has a clock.
    next_cut: Option<Duration>,
    cut_until_us: u64,
}

impl Network {
    /// Sets any of `rtt=150ms,jitter=30ms,loss=20%,rate=64kbit`, and clears the rest.
    pub fn impair(&self, impairment: &str) -> Result<(), ConnectError> {
        self.lock().impairment =
            impairment.parse::<Impairment>().map_err(|why| ConnectError(why.to_string()))?;
        Ok(())
    }

    /// Lets nothing through for this long, from the client's next poll.
    pub fn cut(&self, length: Duration) {
        self.lock().next_cut = Some(length);
    }

    pub(crate) fn conditions(&self, now_us: u64) -> Conditions {
        let mut settings = self.lock();
        if let Some(length) = settings.next_cut.take() {
            let length_us = length.as_micros().try_into().unwrap_or(u64::MAX);
            settings.cut_until_us = now_us.saturating_add(length_us);
        }
        Conditions { now_us, impairment: settings.impairment, cut: now_us < settings.cut_until_us }
    }

    fn lock(&self) -> MutexGuard<'_, Settings> {
        self.0.lock().unwrap_or_else(PoisonError::into_inner)
    }
}

/// The network's settings at one time.
#[derive(Clone, Copy)]
pub struct Conditions {
    pub now_us: u64,
    pub impairment: Impairment,
    pub cut: bool,
}

/// One direction of one connection.
pub struct Direction {
    datagrams: Pipe<Bytes>,
    /// Each with the time at which it is due. Towards the server, the command window bounds this
    /// queue. Towards the client, the socket is not read during a cut.
    reliable: VecDeque<(u64, TransportEvent)>,
}

impl Direction {
    pub fn new(seed: u64) -> Direction {
        Direction { datagrams: Pipe::new(Impairment::default(), seed), reliable: VecDeque::new() }
    }

    pub fn push_datagram(&mut self, conditions: Conditions, bytes: Bytes) {
        if !conditions.cut {
            self.datagrams.set_impairment(conditions.impairment);
            self.datagrams.push(conditions.now_us, bytes.len(), bytes);
        }
    }

    pub fn push_reliable(&mut self, conditions: Conditions, event: TransportEvent) {
        let delay_us = conditions.impairment.rtt.as_micros() as u64 / 2;
        self.reliable.push_back((conditions.now_us + delay_us, event));
    }

    /// The next thing that has got through.
    pub fn pop(&mut self, Conditions { now_us, cut, .. }: Conditions) -> Option<TransportEvent> {
        if cut {
            while self.datagrams.pop(now_us).is_some() {}
            return None;
        }
        match self.reliable.pop_front_if(|(due_us, _)| *due_us <= now_us) {
            Some((_, event)) => Some(event),
            None => self.datagrams.pop(now_us).map(TransportEvent::Datagram),
        }
    }
}
