//! Connects from a browser, over WebTransport. All else about a [`Client`] is as it is natively.
//!
//! Build for `wasm32-unknown-unknown` and run wasm-bindgen, as `wasm-pack build --target web` does.
//! Poll on each animation frame. A tab in the background gets none, and reconnects when it is back.

mod connection;
mod dialer;
mod network;
mod schedule;
mod socket;

use std::collections::BTreeMap;

use bytes::Bytes;
use zoneweave::Game;
use zoneweave_connection::{ConnectionHandle, Transport, TransportEvent};
use zoneweave_wire::DisconnectReason;

use self::connection::WebConnection;
use self::dialer::Dialer;
pub use self::network::Network;
use crate::{Client, ConnectError};

/// Where to connect, and whom to trust.
#[derive(Clone)]
#[must_use]
pub struct Options {
    gateways: Vec<String>,
    certificate_hash: Option<String>,
    network: Network,
}

impl Options {
    /// Gateways as `host:port`, which are tried in turn from a random one. Their certificates must come
    /// from an authority that the browser trusts, unless a hash is given.
    pub fn new(gateways: impl IntoIterator<Item = impl Into<String>>) -> Options {
        let gateways = gateways.into_iter().map(Into::into).collect();
        Options { gateways, certificate_hash: None, network: Network::default() }
    }

    /// Trusts only the certificate with this SHA-256, in hexadecimal. Browsers allow that for a P-256
    /// certificate that lasts under two weeks, such as that of `zoneweave dev`.
    pub fn certificate_hash(self, sha256: impl Into<String>) -> Options {
        Options { certificate_hash: Some(sha256.into()), ..self }
    }

    /// Plays through a network that can be made worse at any time, for testing.
    pub fn network(self, network: &Network) -> Options {
        Options { network: network.clone(), ..self }
    }
}

impl<G: Game> Client<G> {
    /// Starts to log in with a token from your backend. The outcome comes as an event: `Joined` or
    /// `Disconnected`. A browser does not say why a handshake failed, so an untrusted certificate and a
    /// gateway that refuses connections both show as `Unreachable`.
    pub fn connect_web(options: &Options, token: impl Into<String>) -> Result<Self, ConnectError> {
        let dialer = Dialer::new(&options.gateways, options.certificate_hash.as_deref())?;
        let network = options.network.clone();
        let web = Web { dialer, network, connections: BTreeMap::new(), dialed: 0, bytes: (0, 0) };
        Ok(Client::over(Box::new(web), token.into()))
    }
}

/// Here a dial is not one handshake. The dialer makes as many handshakes as the browser can afford,
/// and the first that succeeds goes to the newest connection.
struct Web {
    dialer: Dialer,
    network: Network,
    connections: BTreeMap<ConnectionHandle, WebConnection>,
    dialed: ConnectionHandle,
    bytes: (u64, u64),
}

impl Web {
    fn waiting_connection(&mut self) -> Option<&mut WebConnection> {
        self.connections.values_mut().next_back().filter(|connection| connection.is_waiting())
    }
}

impl Transport for Web {
    fn dial(&mut self) -> ConnectionHandle {
        self.dialed += 1;
        self.connections.insert(self.dialed, WebConnection::new(self.dialed));
        self.dialed
    }

    fn gateways(&self) -> usize {
        self.dialer.gateways()
    }

    fn receive(&mut self, events: &mut Vec<(ConnectionHandle, TransportEvent)>) {
        let conditions = self.network.conditions();
        let is_wanted = self.waiting_connection().is_some();
        if let Some((session, connection)) =
            self.dialer.take_session(is_wanted).zip(self.waiting_connection())
        {
            connection.attach(session);
        }
        for (&id, connection) in &mut self.connections {
            connection.receive(conditions, |event| {
                if let TransportEvent::Datagram(bytes) | TransportEvent::Message(bytes) = &event {
                    self.bytes.1 += bytes.len() as u64;
                }
                events.push((id, event));
            });
        }
        self.connections.retain(|_, connection| !connection.is_over());
    }

    fn send_datagram(&mut self, handle: ConnectionHandle, bytes: Bytes) {
        if let Some(connection) = self.connections.get_mut(&handle) {
            self.bytes.0 += bytes.len() as u64;
            connection.up.push_datagram(self.network.conditions(), bytes);
        }
    }

    fn send_message(&mut self, handle: ConnectionHandle, bytes: Bytes) {
        if let Some(connection) = self.connections.get_mut(&handle) {
            self.bytes.0 += bytes.len() as u64;
            connection.up.push_reliable(self.network.conditions(), TransportEvent::Message(bytes));
        }
    }

    fn close(&mut self, handle: ConnectionHandle, reason: DisconnectReason) {
        self.connections.remove(&handle).inspect(|connection| connection.close(reason));
    }

    fn flush(&mut self) {
        let conditions = self.network.conditions();
        let is_wanted = !conditions.cut && self.waiting_connection().is_some();
        self.dialer.handle_time(conditions.now_us, is_wanted);
        self.connections.values_mut().for_each(|connection| connection.flush(conditions));
    }

    fn is_finished(&self) -> bool {
        self.connections.is_empty()
    }

    fn bytes(&self) -> (u64, u64) {
        self.bytes
    }
}
