//! The server's side of the handshakes of TLS and WebSocket.

use std::io;
use std::net::IpAddr;
use std::sync::Arc;

use mio::net::TcpStream;
use tungstenite::handshake::MidHandshake;
use tungstenite::handshake::server::{Callback, ErrorResponse, Request, Response};
use tungstenite::http::header::{CONTENT_LENGTH, ORIGIN, SEC_WEBSOCKET_PROTOCOL};
use tungstenite::http::{HeaderValue, StatusCode, Uri};
use tungstenite::{HandshakeError, ServerHandshake, WebSocket};

use crate::CloseReason;
use crate::websocket::{self, PROTOCOL, Stream};

pub(super) struct Upgrade(MidHandshake<ServerHandshake<Stream, RequestCheck>>);

pub(super) enum Progress {
    Waiting(Box<Upgrade>),
    Open(Box<WebSocket<Stream>>),
    Failed(CloseReason),
    /// The peer left without sending anything.
    Abandoned,
}

impl Upgrade {
    /// `is_insecure` lets the client leave out TLS.
    pub fn start(
        tcp: TcpStream,
        tls: Arc<rustls::ServerConfig>,
        is_insecure: bool,
    ) -> io::Result<Box<Upgrade>> {
        let tls = rustls::ServerConnection::new(tls).map_err(io::Error::other)?;
        let (stream, check) =
            (Stream::new(tcp, tls.into(), is_insecure), RequestCheck { is_insecure });
        Ok(Box::new(Upgrade(ServerHandshake::start(stream, check, Some(websocket::config())))))
    }

    pub fn advance(self) -> Progress {
        if self.0.get_ref().get_ref().is_abandoned() {
            return Progress::Abandoned;
        }
        match self.0.handshake() {
            Ok(socket) => Progress::Open(Box::new(socket)),
            Err(HandshakeError::Interrupted(rest)) => Progress::Waiting(Box::new(Upgrade(rest))),
            Err(HandshakeError::Failure(error)) => Progress::Failed(websocket::reason(error)),
        }
    }
}

struct RequestCheck {
    is_insecure: bool,
}

impl Callback for RequestCheck {
    fn on_request(
        self,
        request: &Request,
        mut answer: Response,
    ) -> Result<Response, ErrorResponse> {
        let headers = request.headers();
        let lists = headers.get_all(SEC_WEBSOCKET_PROTOCOL).iter().flat_map(HeaderValue::to_str);
        let mut protocols = lists.flat_map(|list| list.split(','));
        // Anyone can sign a token with the keys of development, and no certificate keeps pages out.
        let is_foreign = self.is_insecure && !headers.get_all(ORIGIN).iter().all(is_loopback);
        let (status, why) = if is_foreign {
            (StatusCode::FORBIDDEN, "in development, only pages from loopback may connect".into())
        } else if !protocols.any(|protocol| protocol.trim() == PROTOCOL) {
            (StatusCode::BAD_REQUEST, format!("ask for the subprotocol {PROTOCOL}"))
        } else {
            answer.headers_mut().insert(SEC_WEBSOCKET_PROTOCOL, HeaderValue::from_static(PROTOCOL));
            return Ok(answer);
        };
        let length = HeaderValue::from(why.len());
        let mut refusal = ErrorResponse::new(Some(why));
        *refusal.status_mut() = status;
        refusal.headers_mut().insert(CONTENT_LENGTH, length);
        Err(refusal)
    }
}

fn is_loopback(origin: &HeaderValue) -> bool {
    let Ok(origin) = Uri::try_from(origin.as_bytes()) else { return false };
    let host = origin.host().unwrap_or_default().trim_matches(['[', ']']);
    host.eq_ignore_ascii_case("localhost") || host.parse().is_ok_and(|ip: IpAddr| ip.is_loopback())
}
