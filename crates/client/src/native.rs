//! The transport of a native client: QUIC, or else WebSocket, on non-blocking sockets.

mod quic;
mod websocket;

use std::hash::{BuildHasher, RandomState};
use std::net::SocketAddr;
use std::ops::Range;
use std::sync::{Arc, LazyLock, Mutex, MutexGuard, PoisonError};
use std::time::Instant;

use zoneweave::Game;
use zoneweave_connection::{Fallback, TransportEvent};
use zoneweave_quic::{ClientEvent, CloseReason, DialError, Dialer, Impairment, Trust};
use zoneweave_wire::DisconnectReason;

use self::quic::Quic;
use self::websocket::WebSockets;
use crate::gateways::{Gateways, Protocol, system_resolver};
use crate::network::Conditions;
use crate::{Client, ConnectError, Network};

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
    network: Network,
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
            network: Network::default(),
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

    /// Plays through a network that can be made worse at any time, for testing.
    pub fn network(self, network: &Network) -> Options {
        Options { network: network.clone(), ..self }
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

    fn route(&self) -> Result<Route, Box<dyn std::error::Error>> {
        let gateways = Mutex::new(self.resolve()?);
        let (impairment, seed) = self.impairment.clone().unwrap_or_default();
        let impairment = impairment.parse::<Impairment>()?;
        Ok(Route {
            gateways,
            server_name: self.server_name.clone(),
            dialer: Dialer::new(self.trust.clone())?.impaired(impairment, seed),
            network: self.network.clone(),
            impairment,
            outage: self.outage.clone(),
            seed,
        })
    }
}

impl<G: Game> Client<G> {
    /// Starts to log in with a token from your backend. It blocks only until it has an address for some
    /// gateway, and fails if no name resolves. The outcome comes as an event: `Joined` or `Disconnected`.
    pub fn connect(options: &Options, token: impl Into<String>) -> Result<Self, ConnectError> {
        let route = Arc::new(options.route().map_err(|error| ConnectError(error.to_string()))?);
        let native = Fallback::new(Quic::new(route.clone()), WebSockets::new(route), now_us);
        Ok(Client::over(Box::new(native), token.into()).loading_on_threads())
    }
}

/// What both protocols dial, and the simulated network that they go through.
struct Route {
    gateways: Mutex<Gateways>,
    server_name: Option<String>,
    dialer: Dialer,
    network: Network,
    /// It applies whenever `network` has no impairment.
    impairment: Impairment,
    outage: Option<Range<Instant>>,
    seed: u64,
}

impl Route {
    fn gateways(&self) -> MutexGuard<'_, Gateways> {
        self.gateways.lock().unwrap_or_else(PoisonError::into_inner)
    }

    fn dial<C>(
        &self,
        protocol: Protocol,
        dial: impl FnOnce(Instant, SocketAddr, &str, &Dialer) -> Result<C, DialError>,
    ) -> Option<C> {
        let (now, mut gateways) = (Instant::now(), self.gateways());
        let (address, host) = gateways.next(now, protocol)?;
        dial(now, address, self.server_name.as_deref().unwrap_or(host), &self.dialer).ok()
    }

    fn conditions(&self) -> Conditions {
        let mut conditions = self.network.conditions(now_us());
        if conditions.impairment == Impairment::default() {
            conditions.impairment = self.impairment;
        }
        conditions.cut |=
            self.outage.as_ref().is_some_and(|window| window.contains(&Instant::now()));
        conditions
    }
}

/// One origin for the process, because clients may share a [`Network`].
fn now_us() -> u64 {
    static ORIGIN: LazyLock<Instant> = LazyLock::new(Instant::now);
    ORIGIN.elapsed().as_micros() as u64
}

fn event(event: ClientEvent) -> TransportEvent {
    match event {
        ClientEvent::Datagram(bytes) => TransportEvent::Datagram(bytes),
        ClientEvent::Message(bytes) => TransportEvent::Message(bytes),
        ClientEvent::Closed(close) => TransportEvent::Closed(reason(&close)),
    }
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
