//! Chooses between QUIC and WebSocket.
//!
//! A dial starts over QUIC. If that stays unanswered, a WebSocket races it, and the first to open is
//! the connection. While a WebSocket is in use, QUIC is *probed* with a handshake at ever longer
//! intervals, so that a client which fell back during an outage returns.
//!
//! Some firewalls pass a handshake and then drop the flow. So QUIC connections that *stall*, by falling
//! silent soon after they open, count against QUIC too.

use std::collections::BTreeMap;

use bytes::Bytes;
use zoneweave_wire::DisconnectReason;

use crate::transport::{ConnectionHandle, Transport, TransportEvent};
use crate::{MS, SECOND};

/// How long QUIC may go unanswered before a WebSocket is tried.
const PATIENCE_US: u64 = SECOND;
/// The same, when an earlier dial has already found QUIC silent.
const HEAD_START_US: u64 = 200 * MS;
/// The same, when the gateway has answered and so is most likely only busy.
const ANSWERED_PATIENCE_US: u64 = 8 * SECOND;
/// A refusal over TCP counts only once QUIC has been silent for this much longer, because another
/// server may own the TCP port.
const REFUSAL_DELAY_US: u64 = 4 * SECOND;

/// The pause before a probe. It triples each time, since Chromium penalises those that fail.
const MIN_PROBE_PAUSE_US: u64 = 2 * SECOND;
const MAX_PROBE_PAUSE_US: u64 = 60 * SECOND;
const PROBE_TIMEOUT_US: u64 = 4 * SECOND;

/// A connection has stalled if it is silent this long, and was not heard from once it had this age.
const STALL_SILENCE_US: u64 = 800 * MS;
const SETTLED_US: u64 = 10 * SECOND;
/// From this many stalls in a row, each has the next dial skip QUIC, and holds off probes for a while.
const MAX_STALLS: u32 = 2;
const STALLED_PROBE_PAUSE_US: u64 = 300 * SECOND;

/// Indexes into [`Fallback::transports`] and [`Link::legs`].
const QUIC: usize = 0;
const WEBSOCKET: usize = 1;

/// One dial. Once it is open it has exactly one leg.
#[derive(Default)]
struct Link {
    /// Its connection in each transport.
    legs: [Option<ConnectionHandle>; 2],
    is_open: bool,
    dialed_us: u64,
    /// When to dial the WebSocket, until that is done.
    fallback_us: Option<u64>,
    /// Why the WebSocket was refused, and when.
    refusal: Option<(DisconnectReason, u64)>,
    skips_quic: bool,
    /// Over QUIC, when it opened and when it was last heard from, until it has settled or stalled.
    young: Option<(u64, u64)>,
}

struct Probe {
    connection: ConnectionHandle,
    dialed_us: u64,
    is_open: bool,
}

/// A transport that uses QUIC where it can, and otherwise WebSocket.
pub struct Fallback {
    transports: [Box<dyn Transport>; 2],
    clock_us: Box<dyn Fn() -> u64 + Send>,
    now_us: u64,
    links: BTreeMap<ConnectionHandle, Link>,
    last_handle: ConnectionHandle,
    probe: Option<Probe>,
    next_probe_us: u64,
    probe_pause_us: u64,
    stalls: u32,
    skips_quic_next: bool,
    /// What the next `receive` gives.
    events: Vec<(ConnectionHandle, TransportEvent)>,
    /// Kept empty, for its capacity.
    arrivals: Vec<(ConnectionHandle, TransportEvent)>,
}

impl Fallback {
    /// Each transport takes the gateways in its own turn. `clock_us` must never go back.
    pub fn new(
        quic: impl Transport + 'static,
        websocket: impl Transport + 'static,
        clock_us: impl Fn() -> u64 + Send + 'static,
    ) -> Fallback {
        Fallback {
            transports: [Box::new(quic), Box::new(websocket)],
            now_us: clock_us(),
            clock_us: Box::new(clock_us),
            links: BTreeMap::new(),
            last_handle: 0,
            probe: None,
            next_probe_us: 0,
            probe_pause_us: MIN_PROBE_PAUSE_US,
            stalls: 0,
            skips_quic_next: false,
            events: Vec::new(),
            arrivals: Vec::new(),
        }
    }

    fn insert(&mut self, link: Link) -> ConnectionHandle {
        self.last_handle += 1;
        self.links.insert(self.last_handle, link);
        self.last_handle
    }

    fn open_leg(&self, handle: ConnectionHandle) -> Option<(usize, ConnectionHandle)> {
        let link = self.links.get(&handle).filter(|link| link.is_open)?;
        [QUIC, WEBSOCKET].into_iter().find_map(|leg| Some((leg, link.legs[leg]?)))
    }

    fn handle_event(&mut self, leg: usize, connection: ConnectionHandle, event: TransportEvent) {
        if let Some(probe) =
            self.probe.as_mut().filter(|probe| (leg, connection) == (QUIC, probe.connection))
        {
            probe.is_open |= matches!(event, TransportEvent::Opened);
            if let TransportEvent::Closed(_) = event {
                self.stop_probing();
            }
            return;
        }
        let found = self.links.iter_mut().find(|(_, link)| link.legs[leg] == Some(connection));
        let Some((&handle, link)) = found else { return };
        match event {
            TransportEvent::Opened => {
                (link.is_open, link.fallback_us, link.refusal) = (true, None, None);
                link.young = (leg == QUIC).then_some((self.now_us, self.now_us));
                if let Some(loser) = link.legs[1 - leg].take() {
                    self.transports[1 - leg].close(loser, DisconnectReason::Moved);
                }
                if leg == WEBSOCKET {
                    self.schedule_probe();
                }
            }
            TransportEvent::Closed(reason) => {
                link.legs[leg] = None;
                let is_refusal = reason != DisconnectReason::Unreachable && !link.skips_quic;
                if link.is_open || (leg == QUIC && is_refusal) {
                    self.close(handle, DisconnectReason::Moved);
                } else {
                    // `handle_time` reports the failure once both legs have ended.
                    link.refusal = is_refusal.then_some((reason, self.now_us)).or(link.refusal);
                    return;
                }
            }
            TransportEvent::Datagram(_) | TransportEvent::Message(_) => {
                link.young = link.young.map(|(opened_us, _)| (opened_us, self.now_us));
                if link
                    .young
                    .take_if(|(opened_us, _)| self.now_us > *opened_us + SETTLED_US)
                    .is_some()
                {
                    self.stalls = 0;
                }
            }
        }
        self.events.push((handle, event));
    }

    /// Dials the WebSockets that are due, and ends the dials and the probe that have failed.
    fn handle_time(&mut self) {
        let (now_us, [quic, websocket]) = (self.now_us, &mut self.transports);
        self.links.retain(|&handle, link| {
            let is_answered = link.legs[QUIC].is_some_and(|leg| quic.is_answered(leg));
            let is_due = |due_us: &mut u64| match link.legs[QUIC] {
                None => true,
                Some(_) if is_answered => now_us >= link.dialed_us + ANSWERED_PATIENCE_US,
                Some(_) => now_us >= *due_us,
            };
            if link.fallback_us.take_if(is_due).is_some() {
                link.legs[WEBSOCKET] = Some(websocket.dial());
                // Handshakes fail too, so the silence was an outage or a plain block.
                self.stalls = 0;
            }
            let is_refused =
                link.refusal.is_some_and(|(_, at_us)| now_us >= at_us + REFUSAL_DELAY_US);
            let has_failed = link.legs == [None; 2] || (is_refused && !is_answered);
            if has_failed {
                link.legs[QUIC].inspect(|leg| quic.close(*leg, DisconnectReason::Moved));
                let reason = link.refusal.map_or(DisconnectReason::Unreachable, |(why, _)| why);
                self.events.push((handle, TransportEvent::Closed(reason)));
            }
            !has_failed
        });
        if self.probe.as_ref().is_some_and(|probe| now_us > probe.dialed_us + PROBE_TIMEOUT_US) {
            self.stop_probing();
        }
    }

    /// Call it when the caller has lost patience: a login queue is silent for seconds on purpose.
    fn count_stalls(&mut self) {
        let is_silent = |(_, heard_us): &mut (u64, u64)| self.now_us > *heard_us + STALL_SILENCE_US;
        for _ in self.links.values_mut().filter_map(|link| link.young.take_if(is_silent)) {
            self.stalls += 1;
            self.skips_quic_next = self.stalls >= MAX_STALLS;
        }
    }

    /// The pause starts afresh only after a quiet while, so that a client does not change over every
    /// few seconds.
    fn schedule_probe(&mut self) {
        if self.now_us > self.next_probe_us + MAX_PROBE_PAUSE_US {
            self.probe_pause_us = MIN_PROBE_PAUSE_US;
        }
        let pause_us =
            if self.stalls >= MAX_STALLS { STALLED_PROBE_PAUSE_US } else { self.probe_pause_us };
        self.next_probe_us = self.now_us + pause_us;
    }

    fn stop_probing(&mut self) {
        if let Some(probe) = self.probe.take() {
            self.transports[QUIC].close(probe.connection, DisconnectReason::Moved);
        }
    }
}

impl Transport for Fallback {
    fn dial(&mut self) -> ConnectionHandle {
        self.stop_probing();
        self.count_stalls();
        if std::mem::take(&mut self.skips_quic_next) {
            let legs = [None, Some(self.transports[WEBSOCKET].dial())];
            return self.insert(Link {
                legs,
                dialed_us: self.now_us,
                skips_quic: true,
                ..Link::default()
            });
        }
        let now_us = self.now_us;
        let due_us = |(&handle, link): (&ConnectionHandle, &Link)| match link.is_open {
            true => self.is_websocket(handle).then_some(now_us),
            false => Some(link.dialed_us + PATIENCE_US),
        };
        let due_us = self.links.iter().filter_map(due_us).min().unwrap_or(now_us + PATIENCE_US);
        let fallback_us = Some(due_us.max(now_us + HEAD_START_US));
        let legs = [Some(self.transports[QUIC].dial()), None];
        self.insert(Link { legs, dialed_us: now_us, fallback_us, ..Link::default() })
    }

    fn gateways(&self) -> usize {
        self.transports[QUIC].gateways()
    }

    fn is_answered(&self, handle: ConnectionHandle) -> bool {
        let leg = self.links.get(&handle).and_then(|link| link.legs[QUIC]);
        leg.is_some_and(|leg| self.transports[QUIC].is_answered(leg))
    }

    fn is_websocket(&self, handle: ConnectionHandle) -> bool {
        matches!(self.open_leg(handle), Some((WEBSOCKET, _)))
    }

    fn poll_better(&mut self, current: ConnectionHandle) -> Option<ConnectionHandle> {
        if !self.is_websocket(current) {
            return None;
        }
        if self.probe.is_none() && self.now_us >= self.next_probe_us {
            let connection = self.transports[QUIC].dial();
            self.probe = Some(Probe { connection, dialed_us: self.now_us, is_open: false });
            self.probe_pause_us = (3 * self.probe_pause_us).min(MAX_PROBE_PAUSE_US);
            self.next_probe_us = self.now_us + self.probe_pause_us;
        }
        let legs = [Some(self.probe.take_if(|probe| probe.is_open)?.connection), None];
        let young = Some((self.now_us, self.now_us));
        let handle = self.insert(Link { legs, is_open: true, young, ..Link::default() });
        self.events.push((handle, TransportEvent::Opened));
        Some(handle)
    }

    fn receive(&mut self, events: &mut Vec<(ConnectionHandle, TransportEvent)>) {
        self.now_us = (self.clock_us)();
        let mut arrivals = std::mem::take(&mut self.arrivals);
        for leg in [QUIC, WEBSOCKET] {
            self.transports[leg].receive(&mut arrivals);
            for (connection, event) in arrivals.drain(..) {
                self.handle_event(leg, connection, event);
            }
        }
        self.arrivals = arrivals;
        self.handle_time();
        events.append(&mut self.events);
    }

    fn send_datagram(&mut self, handle: ConnectionHandle, bytes: Bytes) {
        if let Some((leg, connection)) = self.open_leg(handle) {
            self.transports[leg].send_datagram(connection, bytes);
        }
    }

    fn send_message(&mut self, handle: ConnectionHandle, bytes: Bytes) {
        if let Some((leg, connection)) = self.open_leg(handle) {
            self.transports[leg].send_message(connection, bytes);
        }
    }

    fn close(&mut self, handle: ConnectionHandle, reason: DisconnectReason) {
        self.count_stalls();
        let Some(link) = self.links.remove(&handle) else { return };
        for (transport, leg) in self.transports.iter_mut().zip(link.legs) {
            leg.inspect(|connection| transport.close(*connection, reason));
        }
        if self.links.is_empty() {
            self.stop_probing();
        }
    }

    fn flush(&mut self) {
        self.transports.iter_mut().for_each(|transport| transport.flush());
    }

    fn is_finished(&self) -> bool {
        self.transports.iter().all(|transport| transport.is_finished())
    }

    fn bytes(&self) -> (u64, u64) {
        let [(up, down), (more_up, more_down)] = self.transports.each_ref().map(|one| one.bytes());
        (up + more_up, down + more_down)
    }
}

#[cfg(test)]
mod tests;
