//! One WebSocket to a server, on a non-blocking TCP socket.

use std::net::SocketAddr;
use std::time::Instant;

use bytes::Bytes;
use mio::net::TcpStream;
use quinn_proto::Side;
use rustls::pki_types::ServerName;
use tungstenite::client::IntoClientRequest;
use tungstenite::handshake::MidHandshake;
use tungstenite::http::{HeaderValue, header::SEC_WEBSOCKET_PROTOCOL};
use tungstenite::{ClientHandshake, HandshakeError};

use super::{ClientCounters, ClientEvent, DialError, Dialer};
use crate::framed::{Backlog, CloseReason};
use crate::websocket::{self, Arrival, HANDSHAKE_TIMEOUT, Link, PROTOCOL, Stream};

/// One `receive` lets this much be read, so that a flood cannot hold up a frame.
const READ_BYTES: usize = 256 << 10;

enum Phase {
    Upgrading(Box<MidHandshake<ClientHandshake<Stream>>>, Instant),
    Open(Box<Link>),
    /// It ended before it had opened.
    Failed(CloseReason),
}

/// A WebSocket client, which is driven as a [`Connection`](super::Connection) is. The dialer's
/// simulated network does not apply to it.
pub struct WebSocketConnection {
    phase: Phase,
    reported_closed: bool,
    counters: ClientCounters,
}

impl WebSocketConnection {
    /// Starts a handshake with `server`, whose certificate must be for `server_name`.
    pub fn dial(
        now: Instant,
        server: SocketAddr,
        server_name: &str,
        dialer: &Dialer,
    ) -> Result<Self, DialError> {
        dialer.permit(server)?;
        let name = ServerName::try_from(server_name.to_owned()).map_err(bad_target)?;
        let tls = rustls::ClientConnection::new(dialer.websocket_tls.clone(), name);
        let url = match server_name.contains(':') {
            true => format!("wss://[{server_name}]:{}/", server.port()),
            false => format!("wss://{server_name}:{}/", server.port()),
        };
        let mut request = url.into_client_request().map_err(bad_target)?;
        request.headers_mut().insert(SEC_WEBSOCKET_PROTOCOL, HeaderValue::from_static(PROTOCOL));
        let tcp = TcpStream::connect(server).map_err(DialError::Socket)?;
        let stream = Stream::new(tcp, tls.map_err(bad_target)?.into(), false);
        let upgrade = ClientHandshake::start(stream, request, Some(websocket::config()));
        Ok(Self {
            phase: Phase::Upgrading(
                Box::new(upgrade.map_err(bad_target)?),
                now + HANDSHAKE_TIMEOUT,
            ),
            reported_closed: false,
            counters: ClientCounters::default(),
        })
    }

    /// Takes the handshake further and runs the timers. Reading is left to `poll_event`.
    pub fn receive(&mut self, now: Instant) {
        self.phase = match std::mem::replace(&mut self.phase, Phase::Failed(CloseReason::TimedOut))
        {
            Phase::Upgrading(_, deadline) if deadline <= now => return,
            Phase::Upgrading(upgrade, deadline) => match upgrade.handshake() {
                Ok((socket, _)) => Phase::Open(Box::new(Link::new(now, socket, Side::Client))),
                Err(HandshakeError::Interrupted(rest)) => {
                    Phase::Upgrading(Box::new(rest), deadline)
                }
                Err(HandshakeError::Failure(error)) => Phase::Failed(websocket::reason(error)),
            },
            other => other,
        };
        if let Phase::Open(link) = &mut self.phase {
            link.handle_time(now);
            link.stream().set_allowance(READ_BYTES);
        }
    }

    /// The next event.
    pub fn poll_event(&mut self, now: Instant) -> Option<ClientEvent> {
        let reason = match &mut self.phase {
            Phase::Upgrading(..) => return None,
            Phase::Open(link) => loop {
                match link.poll(now) {
                    Some(Arrival::Datagram(Ok(bytes))) => {
                        return Some(ClientEvent::Datagram(bytes));
                    }
                    Some(Arrival::Datagram(Err(_))) => {}
                    Some(Arrival::Message(bytes)) => return Some(ClientEvent::Message(bytes)),
                    None => break link.ended()?.clone(),
                }
            },
            Phase::Failed(reason) => reason.clone(),
        };
        (!std::mem::replace(&mut self.reported_closed, true)).then_some(ClientEvent::Closed(reason))
    }

    /// Queues a datagram. Before the handshake has completed it is dropped.
    pub fn send_datagram(&mut self, payload: &[u8]) {
        if let Phase::Open(link) = &mut self.phase {
            _ = link.send_datagram(payload);
        }
    }

    /// Queues a message. Before the handshake has completed it is refused.
    pub fn send_message(&mut self, message: Bytes) -> Result<(), Backlog> {
        let Phase::Open(link) = &mut self.phase else { return Err(Backlog) };
        link.send_message(message)
    }

    /// Closes the connection. Go on polling until [`is_finished`](Self::is_finished).
    pub fn close(&mut self, code: u32) {
        match &mut self.phase {
            Phase::Upgrading(..) => self.phase = Phase::Failed(CloseReason::Local(code)),
            Phase::Open(link) => link.close(CloseReason::Local(code)),
            Phase::Failed(_) => {}
        }
    }

    /// Sends all that can be sent.
    pub fn flush(&mut self, now: Instant) {
        if let Phase::Open(link) = &mut self.phase {
            link.flush(now);
            let (read_bytes, written_bytes) = link.stream().take_bytes();
            self.counters.bytes_down += read_bytes;
            self.counters.bytes_up += written_bytes;
        }
    }

    /// Whether the handshake has completed, even if the connection has ended since.
    pub fn has_opened(&self) -> bool {
        matches!(self.phase, Phase::Open(_))
    }

    /// Whether the connection has ended and has nothing left to send.
    pub fn is_finished(&self) -> bool {
        match &self.phase {
            Phase::Upgrading(..) => false,
            Phase::Open(link) => link.is_finished(),
            Phase::Failed(_) => true,
        }
    }

    /// What has been carried.
    pub fn counters(&self) -> ClientCounters {
        self.counters
    }
}

fn bad_target(cause: impl ToString) -> DialError {
    DialError::Target(cause.to_string())
}
