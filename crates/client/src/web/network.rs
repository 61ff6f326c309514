//! A simulated network in front of a browser's real one.
//!
//! A page cannot touch packets, so this works above QUIC: datagrams are delayed and lost, and
//! reliable messages are only delayed.

use std::collections::VecDeque;
use std::sync::{Arc, Mutex, MutexGuard, PoisonError};
use std::time::Duration;

use bytes::Bytes;
use wasm_bindgen::prelude::wasm_bindgen;
use zoneweave_connection::TransportEvent;
use zoneweave_quic::{Impairment, Pipe};

use crate::ConnectError;

#[wasm_bindgen]
extern "C" {
    #[wasm_bindgen(js_namespace = performance, js_name = now)]
    fn now_ms() -> f64;
}

fn now_us() -> u64 {
    (now_ms() * 1000.0) as u64
}

/// A network for [`Options::network`](super::Options::network). It starts out doing nothing, and clones
/// are the same network.
#[derive(Clone, Debug, Default)]
pub struct Network(Arc<Mutex<(Impairment, u64)>>);

impl Network {
    /// Sets any of `rtt=150ms,jitter=30ms,loss=20%,rate=64kbit`, and clears the rest.
    pub fn impair(&self, impairment: &str) -> Result<(), ConnectError> {
        self.lock().0 =
            impairment.parse::<Impairment>().map_err(|why| ConnectError(why.to_string()))?;
        Ok(())
    }

    /// Lets nothing through, from now and for this long.
    pub fn cut(&self, length: Duration) {
        self.lock().1 = now_us().saturating_add(length.as_micros().try_into().unwrap_or(u64::MAX));
    }

    pub(super) fn conditions(&self) -> Conditions {
        let ((impairment, cut_until_us), now_us) = (*self.lock(), now_us());
        Conditions { now_us, impairment, cut: now_us < cut_until_us }
    }

    fn lock(&self) -> MutexGuard<'_, (Impairment, u64)> {
        self.0.lock().unwrap_or_else(PoisonError::into_inner)
    }
}

/// The network's settings at one time.
#[derive(Clone, Copy)]
pub struct Conditions {
    pub now_us: u64,
    impairment: Impairment,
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
