//! Chooses and binds the addresses that services listen on. With the well-known keys of
//! development, only loopback may be listened on or dialled.

use std::io::ErrorKind;
use std::net::{IpAddr, Ipv4Addr, Ipv6Addr, SocketAddr, UdpSocket};

use anyhow::{Context, Result, bail};
use tokio::net::TcpListener;
use zoneweave_cluster::Tuning;
use zoneweave_quic::{Identity, Limits, Server, WebSocketOptions};
use zoneweave_shell::raise_file_limit;

use crate::settings::Endpoint;

pub const GATEWAY_PORT: u16 = 4433;
pub const CONSOLE_PORT: u16 = 4434;
pub const DEV_PAGES_PORT: u16 = 8080;
/// How many free UDP ports are tried, to find one whose TCP port is free too.
const FREE_PORT_TRIES: usize = 32;

pub fn require_loopback(
    flag: &str,
    addresses: impl IntoIterator<Item = impl Into<Endpoint>>,
) -> Result<()> {
    match addresses.into_iter().map(Into::into).find(|address| !address.is_loopback()) {
        Some(Endpoint { host, .. }) => {
            bail!("{flag} {host} is refused: dev and --insecure-dev use only loopback addresses")
        }
        None => Ok(()),
    }
}

pub async fn bind_tcp(address: SocketAddr) -> Result<TcpListener> {
    TcpListener::bind(address).await.with_context(|| format!("cannot listen on TCP {address}"))
}

/// Binds a node's listener, and returns it with the address to advertise.
pub async fn bind_node(
    listen: Option<SocketAddr>,
    advertise: Option<Endpoint>,
) -> Result<(TcpListener, String)> {
    let listen = match (listen, &advertise) {
        (Some(listen), _) => listen,
        (None, None) => (Ipv4Addr::LOCALHOST, 0).into(),
        (None, Some(own)) if own.is_loopback() => own.resolve(0).map_err(anyhow::Error::msg)?,
        (None, Some(Endpoint { host, port })) => match host.parse::<Ipv6Addr>() {
            Ok(_) => (Ipv6Addr::UNSPECIFIED, port.unwrap_or(0)).into(),
            Err(_) => (Ipv4Addr::UNSPECIFIED, port.unwrap_or(0)).into(),
        },
    };
    let listener = bind_tcp(listen).await?;
    let bound = listener.local_addr()?;
    let advertise = advertise.unwrap_or(bound.into());
    if ["0.0.0.0", "::"].contains(&&*advertise.host) {
        bail!("nobody can dial {}, so name this node's host with --advertise", advertise.host);
    }
    let port = advertise.port.filter(|port| *port != 0);
    Ok((listener, Endpoint { port, ..advertise }.with_port(bound.port())))
}

/// Listens on `listen` if it is given. Otherwise it listens on loopback, at `usual_port` or at any
/// free port if that is taken.
pub async fn bind_or_usual(listen: Option<SocketAddr>, usual_port: u16) -> Result<TcpListener> {
    if let Some(listen) = listen {
        return bind_tcp(listen).await;
    }
    match bind_tcp((Ipv4Addr::LOCALHOST, usual_port).into()).await {
        Err(error) => {
            tracing::warn!("using another port: {error:#}");
            bind_tcp((Ipv4Addr::LOCALHOST, 0).into()).await
        }
        bound => bound,
    }
}

/// Binds a gateway's UDP port and, if `websocket`, the TCP port of the same number.
pub fn bind_gateway(
    listen: Option<SocketAddr>,
    max_per_address: Option<u32>,
    websocket: bool,
    insecure_dev: bool,
    identity: Identity,
    tuning: &Tuning,
) -> Result<Server> {
    // Allow more connections than sessions, for clients that are logging in, moving between
    // gateways, or being told that the gateway is full.
    let max_connections =
        tuning.gateway_sessions + tuning.login_queue + 2 * Limits::default().max_handshakes;
    // In development every client comes from loopback, so there is no limit for one address.
    let usual = if insecure_dev { max_connections } else { Limits::default().max_per_address };
    let max_per_address = max_per_address.map_or(usual, |most| most as usize);
    let limits = Limits { max_connections, max_per_address, ..Limits::default() };
    let bind = |address| Server::bind(address, identity.clone(), limits);
    let host: IpAddr = if insecure_dev {
        Ipv4Addr::LOCALHOST.into()
    } else if UdpSocket::bind((Ipv6Addr::UNSPECIFIED, 0)).is_ok() {
        Ipv6Addr::UNSPECIFIED.into()
    } else {
        Ipv4Addr::UNSPECIFIED.into()
    };
    let mut address = listen.unwrap_or((host, GATEWAY_PORT).into());
    let mut server = match bind(address) {
        // Fall back to another port only in development. In production, players and load balancers
        // know only the usual one.
        Err(error)
            if insecure_dev && listen.is_none() && error.cause.kind() == ErrorKind::AddrInUse =>
        {
            tracing::warn!("UDP port {GATEWAY_PORT} is taken, so this gateway uses another");
            address.set_port(0);
            bind(address)
        }
        bound => bound,
    }?;
    if !websocket {
        return Ok(server);
    }
    // `dev` shares its open files with a node and a console.
    let max_sockets = raise_file_limit() / if insecure_dev { 4 } else { 2 };
    let options = WebSocketOptions { max_sockets, insecure_loopback: insecure_dev };
    let mut tries_left = if address.port() == 0 { FREE_PORT_TRIES } else { 0 };
    while let Err(error) = server.listen_for_websockets(options) {
        let failure =
            format!("cannot listen for WebSockets on TCP {}: {error}", server.local_addr());
        if tries_left > 0 && error.kind() == ErrorKind::AddrInUse {
            (server, tries_left) = (bind(address)?, tries_left - 1);
        } else if insecure_dev {
            tracing::warn!("{failure}; only UDP will work, unless you --listen on another port");
            break;
        } else {
            bail!("{failure}; free that port, --listen on another, or pass --no-websocket");
        }
    }
    Ok(server)
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn only_loopback_passes_for_loopback() {
        let passes = |text: &str| require_loopback("--x", text.parse::<Endpoint>()).is_ok();
        assert!(["127.0.0.1:1", "[::1]:1", "LocalHost"].into_iter().all(passes));
        assert!(!["0.0.0.0:1", "[::]:1", "192.0.2.1", "localhost.test"].into_iter().any(passes));
    }

    #[test]
    fn a_taken_tcp_port_stops_a_gateway_unless_it_is_in_development_or_wants_none() {
        let bind = |address, websocket, insecure_dev| {
            let (identity, tuning) = (Identity::self_signed().unwrap(), Tuning::default());
            bind_gateway(Some(address), None, websocket, insecure_dev, identity, &tuning)
        };
        let free = bind((Ipv4Addr::LOCALHOST, 0).into(), true, false).unwrap();
        let address = free.local_addr();
        assert!(std::net::TcpListener::bind(address).is_err());
        drop(free);
        let _taken = std::net::TcpListener::bind(address).unwrap();
        assert!(bind(address, true, false).err().unwrap().to_string().contains("--no-websocket"));
        assert_eq!(bind(address, true, true).unwrap().websockets(), None);
        assert_eq!(bind(address, false, false).unwrap().websockets(), None);
    }

    #[tokio::test]
    async fn a_node_advertises_the_port_that_it_was_given_by_the_system() {
        for (advertise, host) in [(None, "127.0.0.1"), (Some("localhost:0"), "localhost")] {
            let advertise = advertise.map(|text| text.parse().unwrap());
            let (listener, told) = bind_node(None, advertise).await.unwrap();
            assert_eq!(told, format!("{host}:{}", listener.local_addr().unwrap().port()));
        }
    }
}
