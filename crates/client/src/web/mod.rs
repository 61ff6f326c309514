//! Connects from a browser, over WebTransport or else WebSocket. All else about a [`Client`] is as it
//! is natively.
//!
//! Build for `wasm32-unknown-unknown` and run wasm-bindgen, as `wasm-pack build --target web` does.
//! Poll on each animation frame. A tab in the background gets none, and reconnects when it is back.

#[cfg(feature = "web")]
mod bindgen;
mod connection;
mod dialer;
mod host;
mod schedule;
mod socket;
mod transport;

use std::net::IpAddr;

use zoneweave::Game;
use zoneweave_connection::{Fallback, Transport};

use self::dialer::Dialer;
#[doc(hidden)]
pub use self::host::Host;
use self::host::{HAS_WEB_TRANSPORT, HAS_WEBSOCKET, now_us};
use self::transport::{Sockets, Web};
pub use crate::network::Network;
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
    /// certificate that lasts under two weeks, such as that of `zoneweave dev`. They do not allow it for
    /// WebSocket, so the client then falls back only to a gateway in development on this machine.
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
    #[cfg(feature = "web")]
    pub fn connect_web(options: &Options, token: impl Into<String>) -> Result<Self, ConnectError> {
        Client::connect_with_host(&bindgen::Bindgen, options, token)
    }

    /// Like `connect_web`, for a caller that links to `socket.js` itself.
    #[doc(hidden)]
    pub fn connect_with_host(
        host: &'static dyn Host,
        options: &Options,
        token: impl Into<String>,
    ) -> Result<Self, ConnectError> {
        Ok(Client::over(transport(host, options).map_err(ConnectError)?, token.into()))
    }
}

fn transport(host: &'static dyn Host, options: &Options) -> Result<Box<dyn Transport>, String> {
    let Options { gateways, certificate_hash, network } = options;
    let urls = Vec::from_iter(gateways.iter().map(|gateway| format!("https://{gateway}/")));
    if let Some((gateway, _)) = gateways.iter().zip(&urls).find(|(_, url)| !host.is_url(url)) {
        return Err(format!("gateway {gateway:?}: expected HOST:PORT"));
    } else if gateways.is_empty() {
        return Err("no gateway address was given".into());
    }
    let hash =
        certificate_hash.as_ref().map(|text| <[u8; 32] as hex::FromHex>::from_hex(text.trim()));
    let hash = hash.transpose().map_err(|_| "a certificate's hash is 64 hexadecimal digits")?;
    let (abilities, first) = (host.abilities(), (host.random() * urls.len() as f64) as usize);
    let web = |sockets| Web::new(host, sockets, network.clone());
    let quic = (abilities & HAS_WEB_TRANSPORT != 0).then(|| {
        let hash = hash.map(Vec::from).unwrap_or_default();
        web(Sockets::WebTransport(Dialer::new(host, urls, first, hash)))
    });
    let urls = Vec::from_iter(gateways.iter().filter_map(|to| websocket_url(to, hash.is_some())));
    let websocket = (abilities & HAS_WEBSOCKET != 0 && !urls.is_empty())
        .then(|| web(Sockets::WebSocket { next: first % urls.len(), urls }));
    match (quic, websocket) {
        (Some(quic), Some(websocket)) => Ok(Box::new(Fallback::new(quic, websocket, move || now_us(host)))),
        (Some(only), None) | (None, Some(only)) => Ok(Box::new(only)),
        (None, None) if abilities & HAS_WEBSOCKET != 0 => Err("there is no WebTransport here, and \
            WebSocket cannot trust a certificate by its hash; give the gateway one from an authority"
            .into()),
        (None, None) => Err("there is neither WebTransport nor WebSocket here; Node.js before \
            version 22 needs --experimental-websocket"
            .into()),
    }
}

/// A WebSocket cannot pin a certificate, and the browser's authorities are no substitute. So with a
/// hash there is a WebSocket only to this machine, where it needs no TLS.
fn websocket_url(gateway: &str, is_pinned: bool) -> Option<String> {
    if !is_pinned {
        return Some(format!("wss://{gateway}/"));
    }
    let (host, _) = gateway.rsplit_once(':').filter(|(_, port)| port.parse::<u16>().is_ok())?;
    let is_loopback = host.eq_ignore_ascii_case("localhost")
        || host.trim_matches(['[', ']']).parse().is_ok_and(|ip: IpAddr| ip.is_loopback());
    is_loopback.then(|| format!("ws://{gateway}/"))
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_websocket_is_in_the_clear_only_to_loopback_and_never_loosens_a_pinned_certificate() {
        for gateway in ["127.0.0.1:1", "[::1]:1", "LocalHost:1"] {
            assert_eq!(websocket_url(gateway, true), Some(format!("ws://{gateway}/")));
            assert_eq!(websocket_url(gateway, false), Some(format!("wss://{gateway}/")));
        }
        for gateway in ["192.0.2.1:1", "localhost.test:1", "localhost:1@play.test", "play.test"] {
            assert_eq!(websocket_url(gateway, true), None);
        }
    }
}
