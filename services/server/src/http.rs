//! Serves `/healthz`, `/readyz` and `/metrics`, and whatever pages a role has.

use std::net::SocketAddr;

use anyhow::Result;
use axum::Router;
use axum::extract::connect_info::Connected;
use axum::extract::{ConnectInfo, Request};
use axum::http::StatusCode;
use axum::http::header::CONTENT_TYPE;
use axum::middleware::{Next, from_fn};
use axum::response::Response;
use axum::routing::get;
use axum::serve::IncomingStream;
use prometheus::{Registry, TEXT_FORMAT, TextEncoder};
use tokio::net::TcpListener;
use zoneweave_shell::{Accepted, Caller, Control, Listener, Serves};

use crate::addresses;

/// Serves HTTP for one service, if `address` is set.
pub async fn start(
    address: Option<SocketAddr>,
    registry: Registry,
    service: &Control,
    pages: Router,
) -> Result<()> {
    let Some(address) = address else { return Ok(()) };
    serve(addresses::bind_tcp(address).await?, registry, vec![service.clone()], pages)
}

/// Serves until the process ends. The process is healthy if none of `services` is hung, and ready
/// if all are ready.
pub fn serve(
    listener: TcpListener,
    registry: Registry,
    services: Vec<Control>,
    pages: Router,
) -> Result<()> {
    let watched = services.clone();
    let healthy = async move || match watched.iter().any(Control::is_hung) {
        false => (StatusCode::OK, "ok\n"),
        true => (StatusCode::SERVICE_UNAVAILABLE, "hung\n"),
    };
    let ready = async move || match services.iter().all(Control::is_ready) {
        true => (StatusCode::OK, "ready\n".to_owned()),
        false => {
            let why = services.iter().find_map(Control::unreachable).map(|why| format!(": {why}"));
            (StatusCode::SERVICE_UNAVAILABLE, format!("not ready{}\n", why.unwrap_or_default()))
        }
    };
    let metrics = async move || match TextEncoder::new().encode_to_string(&registry.gather()) {
        Ok(text) => Ok(([(CONTENT_TYPE, TEXT_FORMAT)], text)),
        Err(error) => Err((StatusCode::INTERNAL_SERVER_ERROR, error.to_string())),
    };
    let routes = pages
        .route("/healthz", get(healthy))
        .route("/readyz", get(ready))
        .route("/metrics", get(metrics));
    tracing::info!("serving /healthz, /readyz and /metrics on TCP {}", listener.local_addr()?);
    let routes = routes.layer(from_fn(note_progress)).into_make_service_with_connect_info::<Peer>();
    let listener = HttpListener(Listener::new(listener, Serves::Http));
    tokio::spawn(axum::serve(listener, routes).into_future());
    Ok(())
}

struct HttpListener(Listener);

impl axum::serve::Listener for HttpListener {
    type Io = Accepted;
    type Addr = SocketAddr;

    async fn accept(&mut self) -> (Accepted, SocketAddr) {
        self.0.accept().await
    }

    fn local_addr(&self) -> std::io::Result<SocketAddr> {
        self.0.local_addr()
    }
}

#[derive(Clone)]
struct Peer {
    address: SocketAddr,
    caller: Caller,
}

impl Connected<IncomingStream<'_, HttpListener>> for Peer {
    fn connect_info(stream: IncomingStream<'_, HttpListener>) -> Peer {
        Peer { address: *stream.remote_addr(), caller: stream.io().caller() }
    }
}

/// Restarts the connection's idle timeout when a request's head is complete, and again when it is
/// answered. Single bytes do not restart it, so a client that trickles them times out.
async fn note_progress(
    ConnectInfo(Peer { address, caller }): ConnectInfo<Peer>,
    mut request: Request,
    next: Next,
) -> Response {
    // The live map needs the peer's address, because it answers only local peers.
    request.extensions_mut().insert(ConnectInfo(address));
    caller.note_progress();
    let response = next.run(request).await;
    caller.note_progress();
    response
}

#[cfg(test)]
mod tests {
    use std::io::{Read, Write};
    use std::time::Duration;

    use super::*;

    #[tokio::test(flavor = "multi_thread", worker_threads = 1)]
    async fn healthz_fails_while_any_service_hangs() {
        let listener = TcpListener::bind("127.0.0.1:0").await.unwrap();
        let (address, services) =
            (listener.local_addr().unwrap(), [(); 2].map(|()| Control::new()));
        let heartbeat = services[1].heartbeat();
        serve(listener, Registry::new(), services.to_vec(), Router::new()).unwrap();
        let status = || {
            let (mut stream, mut reply) = (std::net::TcpStream::connect(address).unwrap(), [0; 12]);
            stream.write_all(b"GET /healthz HTTP/1.0\r\n\r\n").unwrap();
            stream.read_exact(&mut reply).unwrap();
            String::from_utf8_lossy(&reply[9..]).into_owned()
        };
        let fails = |_| {
            std::thread::sleep(Duration::from_millis(100));
            status() == "503"
        };
        assert!((0..300).any(fails));
        drop(heartbeat);
        assert_eq!(status(), "200");
    }
}
