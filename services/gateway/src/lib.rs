//! The gateway service. Internal to Zoneweave, with no stable API.
//!
//! One actor owns the session machine and the QUIC server, and has one gRPC stream to each node.

mod actor;
mod jwt;
mod keys;
mod login_budget;
mod node_stream;
mod socket_poller;

use std::sync::Arc;
use std::sync::mpsc::Receiver;

use kameo::actor::PreparedActor;
use kameo::error::ActorStopReason;
use zoneweave_cluster::{Authenticator, Tuning, WorldSpec};
use zoneweave_quic::{Identity, Server};
use zoneweave_shell::{Control, MutualTls};
use zoneweave_store::Store;

use self::actor::GatewayActor;
pub use self::jwt::{Jwt, KeySet, KeySetError, Parties, PublishedKeys, SignError, sign};
pub use self::keys::{KeyError, SigningKey, VerifyingKey};

/// The capacity of the actor's mailbox, in batches from nodes. Any more are dropped and counted.
const MAILBOX_BATCHES: usize = 1024;

// Neither crate depends on the other, so their limits are compared here. QUIC would drop a datagram
// that is over its own limit.
const _: () = assert!(zoneweave_wire::MAX_DATAGRAM == zoneweave_quic::MAX_DATAGRAM_BYTES);

/// The configuration of a gateway.
pub struct GatewayConfig {
    /// The world, as the store has it.
    pub spec: WorldSpec,
    /// Limits and timings.
    pub tuning: Tuning,
    /// The store that has the node list and the directory.
    pub store: Arc<dyn Store>,
    /// Where clients connect.
    pub server: Server,
    /// Checks login tokens.
    pub authenticator: Box<dyn Authenticator>,
    /// Delivers reloaded keys. `None` if the keys never change.
    pub renewals: Option<Receiver<Renewal>>,
    /// For the streams to nodes. Without it they are in the clear.
    pub tls: Option<MutualTls>,
    /// The handle for watching and draining the gateway.
    pub control: Control,
}

/// New keys for a running gateway. Its sessions are not interrupted.
pub enum Renewal {
    /// The certificate that clients are shown.
    Identity(Identity),
    /// The checker of login tokens.
    Authenticator(Box<dyn Authenticator>),
}

/// Why a gateway ended without draining.
#[derive(Debug, thiserror::Error)]
pub enum Error {
    /// The world is not one that this gateway may join.
    #[error("{0}")]
    Refused(&'static str),
    /// The actor panicked, which is a bug.
    #[error("the gateway crashed: {0}")]
    Crashed(String),
}

/// Runs a gateway until it has drained.
pub async fn run(config: GatewayConfig) -> Result<(), Error> {
    let control = config.control.clone();
    let prepared = PreparedActor::<GatewayActor>::new(kameo::mailbox::bounded(MAILBOX_BATCHES));
    let outcome = prepared.run(config).await;
    control.set_ready(false);
    match outcome {
        Ok((actor, ActorStopReason::Normal)) => {
            let refusal = actor.refusal();
            actor.finish().await;
            refusal.map_or(Ok(()), |why| Err(Error::Refused(why)))
        }
        Ok((_, reason)) => Err(Error::Crashed(reason.to_string())),
        Err(panic) => Err(Error::Crashed(panic.to_string())),
    }
}
