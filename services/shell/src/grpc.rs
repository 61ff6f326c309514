//! How both ends of a gRPC connection are set up: TLS, windows and keep-alive.

use std::io;
use std::time::Duration;

use futures::Stream;
use tokio::net::TcpListener;
use tonic::service::InterceptorLayer;
use tonic::transport::{Channel, Endpoint, Server};
use tonic::{Request, Status};
use tower::layer::util::{Identity, Stack};
use zoneweave_proto::node_client::NodeClient;

use crate::connection;
use crate::{Caller, Callers, Connection, Listener, MutualTls, Serves};

/// The largest gRPC message that either end takes.
pub const MAX_MESSAGE_BYTES: usize = 16 << 20;

/// The DNS name in every node's and console's certificate. Addresses change too often to put in
/// certificates.
pub const INTERNAL_NAME: &str = "zoneweave";

const WINDOW_BYTES: u32 = 8 << 20;
const FRAME_BYTES: u32 = 256 << 10;
/// With `PING_TIMEOUT`, this detects a dead or paused peer in about the time that its lease takes
/// to lapse.
const PING_EVERY: Duration = Duration::from_millis(500);
const PING_TIMEOUT: Duration = Duration::from_millis(1500);
const CONNECT_TIMEOUT: Duration = Duration::from_secs(2);

/// What is wrong with the settings or a connection, in one line.
#[derive(Debug, thiserror::Error)]
#[error("{0}")]
pub struct TransportError(pub(crate) String);

impl TransportError {
    /// Reports the root cause of `error`, because tonic's own message is only "transport error".
    pub(crate) fn of(error: &(dyn std::error::Error + 'static)) -> TransportError {
        let root = std::iter::successors(Some(error), |error| error.source()).last();
        TransportError(root.unwrap_or(error).to_string())
    }
}

type Interceptor = fn(Request<()>) -> Result<Request<()>, Status>;

/// Exempts the connection of an authenticated request from the listener's idle timeout. The server
/// must have keep-alive pings, because nothing else will notice that the caller has died.
pub fn trust_caller(request: Request<()>) -> Request<()> {
    if let Some(Some(caller)) = request.extensions().get::<Option<Caller>>() {
        caller.trust();
    }
    request
}

/// The settings of servers and clients.
#[derive(Clone)]
pub struct Transport {
    tls: Option<MutualTls>,
}

impl Transport {
    /// Without TLS everything is in the clear, and open to anyone.
    pub fn new(tls: Option<MutualTls>) -> Transport {
        Transport { tls }
    }

    /// A server to add a node's services to. It must serve what [`incoming`](Self::incoming) gives.
    pub fn server(&self) -> Server<Stack<InterceptorLayer<Interceptor>, Identity>> {
        // Every request can be trusted: with TLS, a caller with no valid certificate fails the
        // handshake before it can make a call.
        let trust: Interceptor = |request| Ok(trust_caller(request));
        Server::builder()
            .layer(InterceptorLayer::new(trust))
            .initial_stream_window_size(WINDOW_BYTES)
            .initial_connection_window_size(WINDOW_BYTES)
            .max_frame_size(FRAME_BYTES)
            .http2_keepalive_interval(Some(PING_EVERY))
            .http2_keepalive_timeout(Some(PING_TIMEOUT))
    }

    /// The connections to a listener, each after its TLS handshake.
    pub fn incoming(
        &self,
        listener: TcpListener,
        callers: Callers,
    ) -> impl Stream<Item = io::Result<Connection>> + Send + use<> {
        connection::incoming(Listener::new(listener, Serves::Grpc), self.tls.clone(), callers)
    }

    /// Fails if `address` is not a host and a port that others could dial.
    pub fn check_address(&self, address: &str) -> Result<(), TransportError> {
        self.endpoint(address).map(drop)
    }

    fn endpoint(&self, address: &str) -> Result<Endpoint, TransportError> {
        // The scheme is `http` even with TLS. Our connector does the TLS, and with `https` tonic
        // would add a second layer.
        let endpoint = Endpoint::from_shared(format!("http://{address}"))
            .ok()
            .filter(|endpoint| endpoint.uri().port_u16().is_some_and(|port| port != 0))
            .ok_or_else(|| TransportError(format!("{address:?} is not of the form HOST:PORT")))?
            .connect_timeout(CONNECT_TIMEOUT)
            .initial_stream_window_size(WINDOW_BYTES)
            .initial_connection_window_size(WINDOW_BYTES)
            .max_frame_size(FRAME_BYTES)
            .http2_keep_alive_interval(PING_EVERY)
            .keep_alive_timeout(PING_TIMEOUT)
            .keep_alive_while_idle(true);
        Ok(endpoint)
    }

    /// Opens one connection to a node.
    pub async fn connect(&self, address: &str) -> Result<NodeClient<Channel>, TransportError> {
        let (endpoint, tls) = (self.endpoint(address)?, self.tls.clone());
        let connector = tower::service_fn(move |uri| connection::dial(uri, tls.clone()));
        // The timeout covers the TLS and HTTP/2 handshakes too, because a paused process still
        // accepts TCP connections and then answers nothing.
        let channel =
            tokio::time::timeout(CONNECT_TIMEOUT, endpoint.connect_with_connector(connector))
                .await
                .map_err(|_| TransportError("timed out".into()))?
                .map_err(|error| TransportError::of(&error))?;
        Ok(NodeClient::new(channel).max_decoding_message_size(MAX_MESSAGE_BYTES))
    }
}
