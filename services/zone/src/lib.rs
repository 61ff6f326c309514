//! The zone service. Internal to Zoneweave, with no stable API.
//!
//! One node actor decides which zones run here, and supervises an actor for each. Zone traffic
//! bypasses the node actor: streams and zones reach each other through the router.

mod calls;
mod node;
mod router;
mod service;
#[cfg(test)]
mod tests;
mod threads;
mod trial;
mod wants;
mod zone;

use std::sync::Arc;
use std::time::Duration;

use kameo::actor::PreparedActor;
use kameo::error::ActorStopReason;
use tokio::net::TcpListener;
use tokio::sync::watch;
use tokio::task::JoinSet;
use zoneweave::{Content, Game};
use zoneweave_cluster::{Node, Tuning, WorldSpec};
use zoneweave_engine::SaveRank;
use zoneweave_proto::node_server::NodeServer;
use zoneweave_shell::{
    Callers, Control, GameTelemetry, MAX_MESSAGE_BYTES, Member, MembershipEnd, Metrics, MutualTls,
    Traces, Transport, TransportError, WatchedStore, WorldMap, now_us,
};
use zoneweave_store::Store;

use self::node::{End, NodeActor};
use self::router::Router;
use self::service::Service;
use self::threads::ZoneThreads;
use self::wants::Wants;

/// The capacity of the node actor's mailbox. When it is full, the stream that brings a message
/// waits.
const MAILBOX_MESSAGES: usize = 1024;
/// How long gateways get to take the last messages, once the node has drained.
const FLUSH_TIMEOUT: Duration = Duration::from_millis(200);

/// The configuration of a node.
pub struct NodeConfig<G> {
    /// The game, loaded for this world.
    pub game: Arc<G>,
    /// What instances' maps are loaded from.
    pub content: Content,
    /// The world, as the store has it.
    pub spec: WorldSpec,
    /// Limits and timings.
    pub tuning: Tuning,
    /// Where leases and commits go.
    pub store: Arc<dyn Store>,
    /// Where gateways and other nodes connect.
    pub listener: TcpListener,
    /// The `host:port` by which they reach the listener.
    pub advertise: String,
    /// For the streams in both directions. Without it they are in the clear, and open to anyone.
    pub tls: Option<MutualTls>,
    /// The handle for watching and draining the node.
    pub control: Control,
}

/// Why a node could not start, or ended badly.
#[derive(Debug, thiserror::Error)]
pub enum Error {
    /// The advertised address cannot be used.
    #[error(transparent)]
    Transport(#[from] TransportError),
    /// The world is not one that this node may join.
    #[error("{0}")]
    Refused(&'static str),
    /// Its listener cannot be used.
    #[error("cannot listen: {0}")]
    Listener(#[from] std::io::Error),
    /// The node itself failed, as opposed to one of its zones.
    #[error("the node crashed: {0}")]
    Crashed(String),
}

/// What all of a node's actors and streams share.
struct Shared<G: Game> {
    map: Arc<WorldMap<G>>,
    content: Content,
    /// The world at the size that it had when the era began. `map` has the present one.
    spec: WorldSpec,
    tuning: Tuning,
    address: String,
    store: Arc<WatchedStore>,
    member: Arc<Member>,
    control: Control,
    metrics: Metrics,
    game_telemetry: GameTelemetry,
    traces: Traces,
    router: Router<G>,
    wants: Wants,
}

/// Runs a node until it has drained. Dropping the future stops its zones without saving, as a crash
/// would.
///
/// It needs a runtime with worker threads.
pub async fn run<G: Game>(config: NodeConfig<G>) -> Result<(), Error> {
    let NodeConfig { game, content, spec, tuning, store, listener, advertise, tls, control } =
        config;
    let mut member = Member::new(store, spec.clone(), tls.is_some());
    let map = WorldMap::new(game, spec, content.clone());
    let transport = Transport::new(tls);
    transport.check_address(&advertise)?;
    let run = getrandom::u64().map_err(|error| Error::Crashed(error.to_string()))?;
    let name = format!("{advertise}/{run:016x}");
    let (listener, mut last) = (listener.into_std()?, None);
    // Each era gets new actors, routes and streams, so that no message of the previous era can
    // reach it.
    loop {
        let (metrics, (_, spec)) = (Metrics::global(), map.in_use());
        let shared = Arc::new(Shared {
            map: map.clone(),
            content: content.clone(),
            traces: Traces::global(spec.made_unix_ms),
            spec: spec.clone(),
            tuning: tuning.clone(),
            address: advertise.clone(),
            store: WatchedStore::new(member.clone()),
            member: member.clone(),
            control: control.clone(),
            router: Router::new(metrics.clone()),
            wants: Wants::default(),
            game_telemetry: GameTelemetry::global(metrics.clone()),
            metrics,
        });
        let (rank, kinds, version) = (SaveRank::of::<G>(), G::NAMED_KINDS, G::CONTENT_VERSION);
        let mut node =
            Node::new(name.clone(), advertise.clone(), &spec, rank, kinds, version, &tuning);
        if let Some(last) = &last {
            node.succeed(last, now_us());
        }
        let listener = TcpListener::from_std(listener.try_clone()?)?;
        match run_era(shared, node, listener, transport.clone()).await? {
            (_, End::Drained) => return Ok(()),
            (_, End::MembershipEnded(MembershipEnd::Refused(why))) => {
                return Err(Error::Refused(why));
            }
            (node, End::MembershipEnded(MembershipEnd::Diverged)) => last = Some(node),
        }
        member = member.successor();
    }
}

async fn run_era<G: Game>(
    shared: Arc<Shared<G>>,
    machine: Node,
    listener: TcpListener,
    transport: Transport,
) -> Result<(Node, End), Error> {
    let node = PreparedActor::<NodeActor<G>>::new(kameo::mailbox::bounded(MAILBOX_MESSAGES));

    // Nothing is sent on this channel. Dropping `open` ends the server and its streams.
    let (open, mut closing) = watch::channel(());
    let service =
        Service::new(shared.clone(), node.actor_ref().clone(), machine.id(), closing.clone());
    let service = NodeServer::new(service).max_decoding_message_size(MAX_MESSAGE_BYTES);
    let incoming = transport.incoming(listener, Callers::Certified);
    let closed = async move { drop(closing.changed().await) };
    let mut server = JoinSet::new();
    server.spawn(transport.server().serve_with_incoming_shutdown(service, incoming, closed));

    let threads = ZoneThreads::new().map_err(|error| Error::Crashed(error.to_string()))?;
    let outcome = node.run((shared.clone(), machine, transport, threads)).await;
    shared.control.set_ready(false);
    let node = match outcome {
        Ok((node, ActorStopReason::Normal)) => node,
        Ok((_, reason)) => return Err(Error::Crashed(reason.to_string())),
        Err(panic) => return Err(Error::Crashed(panic.to_string())),
    };
    drop(open);
    let (ended, _) =
        tokio::join!(node.finish(), tokio::time::timeout(FLUSH_TIMEOUT, server.join_next()));
    Ok(ended)
}
