//! How both ends of a gRPC connection are set up: TLS, windows and keep-alive.

use std::time::Duration;

use tonic::transport::{
    Certificate, Channel, ClientTlsConfig, Endpoint, Identity, Server, ServerTlsConfig,
};
use zoneweave_proto::node_client::NodeClient;

/// The largest gRPC message that either end takes.
pub const MAX_MESSAGE_BYTES: usize = 16 << 20;

/// The name in every node's and console's certificate. Addresses change too often to be certified.
pub const INTERNAL_NAME: &str = "zoneweave";

const WINDOW_BYTES: u32 = 8 << 20;
const FRAME_BYTES: u32 = 256 << 10;
/// Together these drop a dead or paused peer in about the time that its leases take to lapse.
const PING_EVERY: Duration = Duration::from_millis(500);
const PING_TIMEOUT: Duration = Duration::from_millis(1500);
const CONNECT_TIMEOUT: Duration = Duration::from_secs(2);

/// Makes nodes and gateways prove to each other that one authority signed their certificates.
#[derive(Clone)]
pub struct MutualTls {
    /// The authority's certificate.
    pub ca_pem: Vec<u8>,
    /// This process's certificate. A node's must be for the DNS name `zoneweave`.
    pub cert_pem: Vec<u8>,
    /// This process's private key.
    pub key_pem: Vec<u8>,
}

/// What is wrong with the settings or a connection, in one line.
#[derive(Debug, thiserror::Error)]
#[error("{0}")]
pub struct TransportError(String);

impl TransportError {
    /// tonic's own text is only "transport error", and the cause is at the end of the chain.
    pub(crate) fn of(error: &(dyn std::error::Error + 'static)) -> TransportError {
        let root = std::iter::successors(Some(error), |error| error.source()).last();
        TransportError(root.unwrap_or(error).to_string())
    }
}

/// Checked settings for servers and clients.
#[derive(Clone)]
pub struct Transport {
    server: Server,
    client_tls: Option<ClientTlsConfig>,
}

impl Transport {
    /// Fails if the certificates or the key cannot be used.
    pub fn new(tls: Option<MutualTls>) -> Result<Transport, TransportError> {
        let server = Server::builder()
            .initial_stream_window_size(WINDOW_BYTES)
            .initial_connection_window_size(WINDOW_BYTES)
            .max_frame_size(FRAME_BYTES)
            .http2_keepalive_interval(Some(PING_EVERY))
            .http2_keepalive_timeout(Some(PING_TIMEOUT));
        let Some(tls) = tls else { return Ok(Transport { server, client_tls: None }) };
        let ca = Certificate::from_pem(tls.ca_pem);
        let identity = Identity::from_pem(tls.cert_pem, tls.key_pem);
        let server_tls = ServerTlsConfig::new().identity(identity.clone());
        let server = server.tls_config(server_tls.client_ca_root(ca.clone())).map_err(|error| {
            TransportError(format!("cannot set up mutual TLS: {}", TransportError::of(&error)))
        })?;
        let client_tls = ClientTlsConfig::new().domain_name(INTERNAL_NAME).ca_certificate(ca);
        Ok(Transport { server, client_tls: Some(client_tls.identity(identity)) })
    }

    /// A server to add services to.
    pub fn server(&self) -> Server {
        self.server.clone()
    }

    /// Fails if `address` is not a host and a port that others could dial.
    pub fn check_address(&self, address: &str) -> Result<(), TransportError> {
        self.endpoint(address).map(drop)
    }

    fn endpoint(&self, address: &str) -> Result<Endpoint, TransportError> {
        let scheme = if self.client_tls.is_some() { "https" } else { "http" };
        let endpoint = Endpoint::from_shared(format!("{scheme}://{address}"))
            .ok()
            .filter(|endpoint| endpoint.uri().port_u16().is_some_and(|port| port != 0))
            .ok_or_else(|| TransportError(format!("{address:?} is not of the form HOST:PORT")))?
            .tcp_nodelay(true)
            .initial_stream_window_size(WINDOW_BYTES)
            .initial_connection_window_size(WINDOW_BYTES)
            .max_frame_size(FRAME_BYTES)
            .http2_keep_alive_interval(PING_EVERY)
            .keep_alive_timeout(PING_TIMEOUT)
            .keep_alive_while_idle(true);
        match self.client_tls.clone() {
            Some(tls) => endpoint.tls_config(tls).map_err(|error| TransportError::of(&error)),
            None => Ok(endpoint),
        }
    }

    /// Opens one connection to a node.
    pub async fn connect(&self, address: &str) -> Result<NodeClient<Channel>, TransportError> {
        // Around the whole of it, as a paused process accepts TCP and never finishes TLS.
        let channel = tokio::time::timeout(CONNECT_TIMEOUT, self.endpoint(address)?.connect())
            .await
            .map_err(|_| TransportError("timed out".into()))?
            .map_err(|error| TransportError::of(&error))?;
        Ok(NodeClient::new(channel).max_decoding_message_size(MAX_MESSAGE_BYTES))
    }
}
