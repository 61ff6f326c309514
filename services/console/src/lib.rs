//! The console, which serves the admin API and the live map. Internal to Zoneweave, with no stable
//! API.
//!
//! It knows no game and stores nothing, so any number may run. Listings are read from the store,
//! and every other call becomes an admin request to a node.

mod cluster_client;
mod credential;
mod dead_letters;
mod entities;
mod erasures;
mod instances;
mod json;
mod ledger;
mod lists;
mod map;
mod membership;
pub mod overview;
mod quarantine;
mod repair;
mod service;

use std::sync::Arc;
use std::time::Duration;

use tokio::net::TcpListener;
use tonic::service::InterceptorLayer;
use tonic::transport::Server;
use zoneweave_proto::ADMIN_DESCRIPTORS;
use zoneweave_proto::admin_server::AdminServer;
use zoneweave_shell::{Callers, Control, MutualTls, Transport, trust_caller};
use zoneweave_store::Store;

use self::cluster_client::ClusterClient;
pub use self::credential::{BadCredential, Credential, Credentials};
pub use self::instances::sync_mode;
use self::ledger::Followers;
pub use self::map::LiveMap;
use self::membership::Membership;
use self::service::Service;

/// Twice the longest command, so that a command which is a little too long gets our own error
/// rather than tonic's.
const MAX_REQUEST_BYTES: usize = 2 * json::MAX_COMMAND_BYTES;
/// How long calls get to finish during a drain. A reflection stream may never end by itself.
const DRAIN_TIMEOUT: Duration = Duration::from_secs(3);
/// A backend's connection stays open between its calls, for as long as it answers these pings.
const PING_INTERVAL: Duration = Duration::from_secs(20);
const PING_TIMEOUT: Duration = Duration::from_secs(20);
/// Ends a call whose request never finishes arriving. It is longer than every call's own deadline.
const CALL_TIMEOUT: Duration = Duration::from_secs(180);

/// The configuration of a console.
pub struct ConsoleConfig {
    /// The store that has the directory and the node list.
    pub store: Arc<dyn Store>,
    /// Whether the game has a [`Game::AVATAR`](zoneweave::Game::AVATAR), which rollback and lockstep need.
    pub has_avatars: bool,
    /// Where callers connect.
    pub listener: TcpListener,
    /// Every caller must show one of these.
    pub credentials: Credentials,
    /// For connections to nodes. Callers are shown the same certificate. Without it, everything is
    /// in the clear.
    pub tls: Option<MutualTls>,
    /// The handle for watching and draining the console.
    pub control: Control,
}

/// Why a console could not start, or ended badly.
#[derive(Debug, thiserror::Error)]
pub enum Error {
    /// The world is not one that this console may join.
    #[error("{0}")]
    Refused(&'static str),
    /// The server failed.
    #[error("cannot serve the admin API")]
    Server(#[from] tonic::transport::Error),
    /// The API's own description is not valid.
    #[error("cannot describe the admin API")]
    Reflection(#[from] tonic_reflection::server::Error),
}

/// Runs a console until it has drained.
pub async fn run(config: ConsoleConfig) -> Result<(), Error> {
    let ConsoleConfig { store, has_avatars, listener, credentials, tls, control } = config;
    let (membership, keyed) = (Membership::new(store), tls.is_some());
    let transport = Transport::new(tls);
    let incoming = transport.incoming(listener, Callers::Anyone);
    let admin = AdminServer::new(Service::new(
        ClusterClient::new(membership.clone(), transport),
        Followers::new(membership.clone(), credentials.clone(), control.clone()),
        has_avatars,
    ));
    let reflection = || {
        tonic_reflection::server::Builder::configure()
            .register_encoded_file_descriptor_set(ADMIN_DESCRIPTORS)
    };
    // The credential check wraps the whole router, so that no service can be added without it.
    let guard = InterceptorLayer::new(move |request| credentials.check(request).map(trust_caller));
    let serving = Server::builder()
        .http2_keepalive_interval(Some(PING_INTERVAL))
        .http2_keepalive_timeout(Some(PING_TIMEOUT))
        .timeout(CALL_TIMEOUT)
        .layer(guard)
        .add_service(admin.max_decoding_message_size(MAX_REQUEST_BYTES))
        .add_service(reflection().build_v1()?)
        .add_service(reflection().build_v1alpha()?)
        .serve_with_incoming_shutdown(incoming, control.drain_wanted());
    let overdue = async {
        tokio::select! {
            () = control.drain_wanted() => {}
            why = membership.watch(keyed, &control) => return Err(Error::Refused(why)),
        }
        control.set_ready(false);
        tokio::time::sleep(DRAIN_TIMEOUT).await;
        Ok(())
    };
    tokio::select! {
        served = serving => Ok(served?),
        ended = overdue => ended,
    }
}
