//! Connects from a browser, over WebTransport. All else about a [`Client`] is as it is natively.
//!
//! Build for `wasm32-unknown-unknown` and run wasm-bindgen, as `wasm-pack build --target web` does.
//! Poll on each animation frame. A tab in the background gets none, and reconnects when it is back.

mod dialer;
mod link;
mod network;
mod schedule;
mod socket;

use std::collections::BTreeMap;

use bytes::Bytes;
use zoneweave::Game;
use zoneweave_connection::{LinkEvent, LinkId, Transport};
use zoneweave_wire::DisconnectReason;

use self::dialer::Dialer;
use self::link::Link;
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
        let web = Web { dialer, network, links: BTreeMap::new(), dialed: 0, bytes: (0, 0) };
        Ok(Client::over(Box::new(web), token.into()))
    }
}

/// A link is not one handshake here. The dialer makes as many as the browser can afford, and the first
/// that succeeds goes to the newest link.
struct Web {
    dialer: Dialer,
    network: Network,
    links: BTreeMap<LinkId, Link>,
    dialed: LinkId,
    bytes: (u64, u64),
}

impl Web {
    fn waiting_link(&mut self) -> Option<&mut Link> {
        self.links.values_mut().next_back().filter(|link| link.is_waiting())
    }
}

impl Transport for Web {
    fn dial(&mut self) -> LinkId {
        self.dialed += 1;
        self.links.insert(self.dialed, Link::new(self.dialed));
        self.dialed
    }

    fn gateways(&self) -> usize {
        self.dialer.gateways()
    }

    fn receive(&mut self, events: &mut Vec<(LinkId, LinkEvent)>) {
        let weather = self.network.weather();
        let is_wanted = self.waiting_link().is_some();
        if let Some((session, link)) = self.dialer.take_session(is_wanted).zip(self.waiting_link())
        {
            link.attach(session);
        }
        for (&id, link) in &mut self.links {
            link.receive(weather, |event| {
                if let LinkEvent::Datagram(bytes) | LinkEvent::Message(bytes) = &event {
                    self.bytes.1 += bytes.len() as u64;
                }
                events.push((id, event));
            });
        }
        self.links.retain(|_, link| !link.is_over());
    }

    fn send_datagram(&mut self, link: LinkId, bytes: Bytes) {
        if let Some(link) = self.links.get_mut(&link) {
            self.bytes.0 += bytes.len() as u64;
            link.up.push_datagram(self.network.weather(), bytes);
        }
    }

    fn send_message(&mut self, link: LinkId, bytes: Bytes) {
        if let Some(link) = self.links.get_mut(&link) {
            self.bytes.0 += bytes.len() as u64;
            link.up.push_reliable(self.network.weather(), LinkEvent::Message(bytes));
        }
    }

    fn close(&mut self, link: LinkId, reason: DisconnectReason) {
        self.links.remove(&link).inspect(|link| link.close(reason));
    }

    fn flush(&mut self) {
        let weather = self.network.weather();
        let is_wanted = !weather.cut && self.waiting_link().is_some();
        self.dialer.handle_time(weather.now_us, is_wanted);
        self.links.values_mut().for_each(|link| link.flush(weather));
    }

    fn is_finished(&self) -> bool {
        self.links.is_empty()
    }

    fn bytes(&self) -> (u64, u64) {
        self.bytes
    }
}
