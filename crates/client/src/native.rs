//! The transport of a native client: QUIC, on a non-blocking UDP socket for each connection.

use std::collections::BTreeMap;
use std::hash::{BuildHasher, RandomState};
use std::ops::Range;
use std::time::Instant;

use bytes::Bytes;
use zoneweave::Game;
use zoneweave_connection::{ConnectionHandle, Transport, TransportEvent};
use zoneweave_quic::{ClientEvent, CloseReason, Connection, Dialer, Impairment, Trust};
use zoneweave_wire::DisconnectReason;

use crate::gateways::{Gateways, system_resolver};
use crate::{Client, ConnectError};

/// Where to connect, and whom to trust.
#[derive(Clone)]
#[must_use]
pub struct Options {
    gateways: Vec<String>,
    first: Option<usize>,
    server_name: Option<String>,
    trust: Trust,
    impairment: Option<(String, u64)>,
    outage: Option<Range<Instant>>,
}

impl Options {
    /// Gateways as `host:port`, which are tried in turn from a random one. Their certificates must come
    /// from a public authority, unless another method says otherwise.
    pub fn new(gateways: impl IntoIterator<Item = impl Into<String>>) -> Options {
        let gateways = gateways.into_iter().map(Into::into).collect();
        Options {
            gateways,
            first: None,
            server_name: None,
            trust: Trust::PublicRoots,
            impairment: None,
            outage: None,
        }
    }

    /// Trusts only the certificates in this PEM text, and those that they issued.
    pub fn trust_pem(self, pem: impl Into<Vec<u8>>) -> Options {
        Options { trust: Trust::Pem(pem.into()), ..self }
    }

    /// Trusts any certificate, and connects only to loopback addresses. For `zoneweave dev`.
    pub fn insecure_dev(self) -> Options {
        Options { trust: Trust::InsecureLoopback, ..self }
    }

    /// The name that certificates must have, if it is not the gateway's host.
    pub fn server_name(self, name: impl Into<String>) -> Options {
        Options { server_name: Some(name.into()), ..self }
    }

    /// Makes the network worse, for testing: any of `rtt=150ms,jitter=30ms,loss=20%,rate=64kbit`.
    pub fn impair(self, impairment: impl Into<String>, seed: u64) -> Options {
        Options { impairment: Some((impairment.into(), seed)), ..self }
    }

    /// Drops every packet for a while, for testing.
    #[doc(hidden)]
    pub fn outage(self, window: Range<Instant>) -> Options {
        Options { outage: Some(window), ..self }
    }

    /// Starts at this gateway and not at a random one, so that a load test spreads evenly.
    #[doc(hidden)]
    pub fn first_gateway(self, index: usize) -> Options {
        Options { first: Some(index), ..self }
    }

    fn resolve(&self) -> Result<Gateways, String> {
        let first = self.first.unwrap_or_else(|| RandomState::new().hash_one(()) as usize);
        let gateways = Gateways::new(&self.gateways, first, system_resolver())?;
        let remote = gateways.addresses().map(|(to, _)| to).find(|to| !to.ip().is_loopback());
        match (remote, &self.trust) {
            (Some(address), Trust::InsecureLoopback) => Err(format!(
                "{address} is not a loopback address, so its certificate must be checked"
            )),
            _ => Ok(gateways),
        }
    }

    fn dialer(&self) -> Result<Dialer, Box<dyn std::error::Error>> {
        let mut dialer = Dialer::new(self.trust.clone())?;
        if let Some((impairment, seed)) = &self.impairment {
            dialer = dialer.impaired(impairment.parse::<Impairment>()?, *seed);
        }
        if let Some(window) = &self.outage {
            dialer.set_outage(window.clone());
        }
        Ok(dialer)
    }
}

impl<G: Game> Client<G> {
    /// Starts to log in with a token from your backend. It blocks only until it has an address for some
    /// gateway, and fails if no name resolves. The outcome comes as an event: `Joined` or `Disconnected`.
    pub fn connect(options: &Options, token: impl Into<String>) -> Result<Self, ConnectError> {
        let native = Native {
            gateways: options.resolve().map_err(ConnectError)?,
            server_name: options.server_name.clone(),
            dialer: options.dialer().map_err(|error| ConnectError(error.to_string()))?,
            connections: BTreeMap::new(),
            failed: Vec::new(),
            dialed: 0,
            past_bytes: (0, 0),
        };
        Ok(Client::over(Box::new(native), token.into()).loading_on_threads())
    }
}

struct Native {
    gateways: Gateways,
    server_name: Option<String>,
    dialer: Dialer,
    /// Each connection, with whether its opening has been reported.
    connections: BTreeMap<ConnectionHandle, (Connection, bool)>,
    /// Dials that failed at once, until they are reported as closed.
    failed: Vec<ConnectionHandle>,
    dialed: ConnectionHandle,
    /// The bytes sent and received on connections that have finished.
    past_bytes: (u64, u64),
}

fn reason(close: &CloseReason) -> DisconnectReason {
    match close {
        CloseReason::Application(code) | CloseReason::Local(code) => {
            DisconnectReason::from_code((*code).into())
        }
        CloseReason::Tls(_) => DisconnectReason::Untrusted,
        CloseReason::MessageTooLarge => DisconnectReason::Malformed,
        CloseReason::Refused => DisconnectReason::Full,
        _ => DisconnectReason::Unreachable,
    }
}

impl Transport for Native {
    fn dial(&mut self) -> ConnectionHandle {
        let now = Instant::now();
        let connection = self.gateways.next(now).and_then(|(address, host)| {
            let name = self.server_name.as_deref().unwrap_or(host);
            Connection::dial(now, address, name, &self.dialer).ok()
        });
        self.dialed += 1;
        match connection {
            Some(connection) => drop(self.connections.insert(self.dialed, (connection, false))),
            None => self.failed.push(self.dialed),
        }
        self.dialed
    }

    fn gateways(&self) -> usize {
        self.gateways.count()
    }

    fn is_answered(&self, handle: ConnectionHandle) -> bool {
        self.connections
            .get(&handle)
            .is_some_and(|(connection, _)| connection.counters().bytes_down > 0)
    }

    fn receive(&mut self, events: &mut Vec<(ConnectionHandle, TransportEvent)>) {
        let now = Instant::now();
        self.gateways.poll(now);
        events.extend(
            self.failed
                .drain(..)
                .map(|id| (id, TransportEvent::Closed(DisconnectReason::Unreachable))),
        );
        for (&id, (connection, opened)) in &mut self.connections {
            connection.receive(now);
            if connection.is_connected() && !std::mem::replace(opened, true) {
                events.push((id, TransportEvent::Opened));
            }
            events.extend(std::iter::from_fn(|| connection.poll_event()).map(
                |event| match event {
                    ClientEvent::Datagram(bytes) => (id, TransportEvent::Datagram(bytes)),
                    ClientEvent::Message(bytes) => (id, TransportEvent::Message(bytes)),
                    ClientEvent::Closed(close) => (id, TransportEvent::Closed(reason(&close))),
                },
            ));
        }
        for (_, (connection, _)) in
            self.connections.extract_if(.., |_, (connection, _)| connection.is_finished())
        {
            let counters = connection.counters();
            self.past_bytes.0 += counters.bytes_up;
            self.past_bytes.1 += counters.bytes_down;
        }
    }

    fn send_datagram(&mut self, handle: ConnectionHandle, bytes: Bytes) {
        if let Some((connection, _)) = self.connections.get_mut(&handle) {
            connection.send_datagram(bytes);
        }
    }

    fn send_message(&mut self, handle: ConnectionHandle, bytes: Bytes) {
        // The windows of commands and queries keep the send buffer far below its limit, so only a
        // broken connection fails here.
        if self
            .connections
            .get_mut(&handle)
            .is_some_and(|(connection, _)| connection.send_message(bytes).is_err())
        {
            self.close(handle, DisconnectReason::Unreachable);
        }
    }

    fn close(&mut self, handle: ConnectionHandle, reason: DisconnectReason) {
        if let Some((connection, _)) = self.connections.get_mut(&handle) {
            connection.close(reason.code());
        }
    }

    fn flush(&mut self) {
        let now = Instant::now();
        self.connections.values_mut().for_each(|(connection, _)| connection.flush(now));
    }

    fn is_finished(&self) -> bool {
        self.connections.is_empty()
    }

    fn bytes(&self) -> (u64, u64) {
        let counters = self.connections.values().map(|(connection, _)| connection.counters());
        counters.fold(self.past_bytes, |(up, down), c| (up + c.bytes_up, down + c.bytes_down))
    }
}
