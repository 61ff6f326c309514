//! What the connections of one client share: the certificates to trust, and the simulated network.

use std::{
    fmt, io,
    net::SocketAddr,
    ops::Range,
    sync::{
        Arc, Mutex, PoisonError,
        atomic::{AtomicU64, Ordering::Relaxed},
    },
    time::Instant,
};

use quinn_proto::{ClientConfig, EndpointConfig, RandomConnectionIdGenerator, Side};

use super::Trust;
use crate::{ALPN, Impairment, Pipe, framed::tuning, websocket};

/// Why a connection could not be started.
#[derive(Debug, thiserror::Error)]
pub enum DialError {
    /// The certificates to trust are unusable.
    #[error("cannot use the certificates to trust: {0}")]
    Trust(String),
    /// [`Trust::InsecureLoopback`] was used for another machine.
    #[error("{0} is not a loopback address, so its certificate must be checked")]
    NotLoopback(SocketAddr),
    /// The server's name or address is not one that can be dialled.
    #[error("cannot dial: {0}")]
    Target(String),
    /// The system gave no socket.
    #[error("cannot open a socket: {0}")]
    Socket(io::Error),
}

/// Settings for new connections. Clones are cheap, and share one simulated network.
#[derive(Clone)]
pub struct Dialer {
    pub(super) config: ClientConfig,
    pub(super) websocket_tls: Arc<rustls::ClientConfig>,
    pub(super) endpoint: Arc<EndpointConfig>,
    pub(super) network: Arc<Network>,
    loopback_only: bool,
}

impl Dialer {
    /// A dialer with no impairment.
    pub fn new(trust: Trust) -> Result<Self, DialError> {
        let mut config = ClientConfig::new(Arc::new(trust.tls(ALPN)?));
        config.transport_config(tuning::transport(Side::Client));
        // Each socket has one connection, so incoming packets need no connection id. That saves 8
        // bytes on each.
        let mut endpoint = EndpointConfig::default();
        endpoint.cid_generator(|| Box::new(RandomConnectionIdGenerator::new(0)));
        Ok(Self {
            config,
            websocket_tls: Arc::new(trust.rustls(websocket::ALPN)?),
            endpoint: Arc::new(endpoint),
            network: Arc::default(),
            loopback_only: trust == Trust::InsecureLoopback,
        })
    }

    /// A dialer with the same trust and a new simulated network, whose outages are its own. Each
    /// connection's losses are drawn separately, from `seed` and the order of dialling.
    pub fn impaired(&self, impairment: Impairment, seed: u64) -> Self {
        let network = Network { impairment: Mutex::new(impairment), seed, ..Network::default() };
        Self { network: Arc::new(network), ..self.clone() }
    }

    /// Changes the impairment of present and future QUIC connections.
    pub fn set_impairment(&self, impairment: Impairment) {
        *self.network.impairment.lock().unwrap_or_else(PoisonError::into_inner) = impairment;
    }

    /// Drops every QUIC packet during `window`, both ways, on present and future connections.
    /// It replaces any earlier window.
    pub fn set_outage(&self, window: Range<Instant>) {
        *self.network.outage.lock().unwrap_or_else(PoisonError::into_inner) = Some(window);
    }

    pub(crate) fn permit(&self, server: SocketAddr) -> Result<(), DialError> {
        if self.loopback_only && !server.ip().is_loopback() {
            return Err(DialError::NotLoopback(server));
        }
        Ok(())
    }
}

impl fmt::Debug for Dialer {
    fn fmt(&self, formatter: &mut fmt::Formatter<'_>) -> fmt::Result {
        formatter.debug_struct("Dialer").field("network", &self.network).finish_non_exhaustive()
    }
}

#[derive(Debug, Default)]
pub(super) struct Network {
    impairment: Mutex<Impairment>,
    seed: u64,
    pipes_made: AtomicU64,
    outage: Mutex<Option<Range<Instant>>>,
}

impl Network {
    /// One direction of one connection, or `None` if nothing is impaired.
    pub fn pipe<T>(&self) -> Option<Pipe<T>> {
        let impairment = self.impairment();
        (impairment != Impairment::default()).then(|| {
            // Rotate the counter into the high bits, so that dialers with consecutive seeds never
            // give two pipes the same seed.
            let seed = self.seed ^ self.pipes_made.fetch_add(1, Relaxed).rotate_left(40);
            Pipe::new(impairment, seed)
        })
    }

    /// Brings a direction up to date with [`Dialer::set_impairment`].
    pub fn update<T>(&self, pipe: &mut Option<Pipe<T>>) {
        match pipe {
            Some(pipe) => pipe.set_impairment(self.impairment()),
            None => *pipe = self.pipe(),
        }
    }

    fn impairment(&self) -> Impairment {
        *self.impairment.lock().unwrap_or_else(PoisonError::into_inner)
    }

    pub fn is_out(&self, now: Instant) -> bool {
        let outage = self.outage.lock().unwrap_or_else(PoisonError::into_inner);
        outage.as_ref().is_some_and(|window| window.contains(&now))
    }
}
