//! The console's client for the cluster: carries out an [`AdminCall`]'s steps against the store
//! and the nodes, and caches one gRPC connection for each node.

use std::collections::BTreeMap;
use std::sync::{Arc, Mutex, MutexGuard, PoisonError};
use std::time::Duration;

use futures::future::join_all;
use tokio::sync::Semaphore;
use tonic::metadata::MetadataValue;
use tonic::transport::Channel;
use tonic::{Code, Status};
use zoneweave_cluster::{ATTEMPT_MS, AdminCall, AdminStep};
use zoneweave_proto::node_client::NodeClient;
use zoneweave_proto::refusal::Cause;
use zoneweave_proto::{AdminRequest, AdminResult, Outcome, PlayerPositions, PlayerQuery, Refusal};
use zoneweave_shell::{Transport, in_era};
use zoneweave_store::{Answer, Request, Response, Store};

/// The limit on cached connections. Those to nodes that have gone are never removed singly, so at
/// the limit all are dropped and then redialled as needed.
const MAX_CONNECTIONS: usize = 1024;
/// The most pages that all erasures together read at once. Zones' commits wait behind them in the store.
const MAX_PAGES: usize = 16;
/// The metadata of an error which says that the command has run all the same.
pub const COMMAND_RAN: &str = "command-ran";

pub struct ClusterClient {
    pub store: Arc<dyn Store>,
    transport: Transport,
    nodes: Mutex<BTreeMap<String, NodeClient<Channel>>>,
    pages: Semaphore,
}

impl ClusterClient {
    pub fn new(store: Arc<dyn Store>, transport: Transport) -> ClusterClient {
        ClusterClient {
            store,
            transport,
            nodes: Mutex::default(),
            pages: Semaphore::new(MAX_PAGES),
        }
    }

    /// Retries until the admin request is carried out or refused. The caller sets the deadline.
    pub async fn execute(&self, router: &mut dyn AdminCall) -> Result<AdminResult, Refusal> {
        let mut step = router.begin();
        loop {
            step = match step {
                AdminStep::Store(request) => router.handle_store(self.store.call(request).await),
                AdminStep::StoreAll(requests) => {
                    let pages = requests.into_iter().map(|request| self.page(request));
                    router.handle_store_all(join_all(pages).await)
                }
                AdminStep::Send(address, request) => {
                    let timeout = Duration::from_millis(ATTEMPT_MS);
                    let outcome = tokio::time::timeout(timeout, self.send(&address, request)).await;
                    router.handle_outcome(outcome.ok().flatten())
                }
                AdminStep::Pause(pause_us) => {
                    tokio::time::sleep(Duration::from_micros(pause_us)).await;
                    router.begin()
                }
                AdminStep::Over(result) => return result,
            };
        }
    }

    /// Asks one node where its players are.
    pub async fn query_players(
        &self,
        address: &str,
        request: PlayerQuery,
    ) -> Option<PlayerPositions> {
        let answer = self.node(address).await?.survey(self.in_current_era(request).await?).await;
        let answer =
            answer.inspect_err(|why| tracing::debug!(address, %why, "no player positions"));
        Some(answer.ok()?.into_inner())
    }

    async fn page(&self, request: Request) -> Answer {
        let _permit = self.pages.acquire().await;
        self.store.call(request).await
    }

    async fn send(&self, address: &str, request: AdminRequest) -> Option<Outcome> {
        let outcome = self.node(address).await?.obey(self.in_current_era(request).await?).await;
        let outcome = outcome.inspect_err(|why| tracing::debug!(address, %why, "no outcome"));
        Some(outcome.ok()?.into_inner())
    }

    /// Wraps a message in a request that carries the store's current era. If a node of another
    /// world has taken over the address, it then refuses the call.
    async fn in_current_era<T>(&self, message: T) -> Option<tonic::Request<T>> {
        match self.store.call(Request::ReadHistory).await.ok()? {
            Response::History(history) => Some(in_era(history.era?, message)),
            _ => None,
        }
    }

    async fn node(&self, address: &str) -> Option<NodeClient<Channel>> {
        if let Some(known) = self.nodes().get(address) {
            return Some(known.clone());
        }
        let node = self.transport.connect(address).await;
        let node = node.inspect_err(|why| tracing::debug!(address, %why, "no node")).ok()?;
        let mut nodes = self.nodes();
        if nodes.len() >= MAX_CONNECTIONS {
            nodes.clear();
        }
        nodes.insert(address.into(), node.clone());
        Some(node)
    }

    fn nodes(&self) -> MutexGuard<'_, BTreeMap<String, NodeClient<Channel>>> {
        self.nodes.lock().unwrap_or_else(PoisonError::into_inner)
    }
}

pub fn status(refusal: Refusal) -> Status {
    let code = match refusal.cause() {
        Cause::Invalid => Code::InvalidArgument,
        Cause::NotFound | Cause::NoEntity => Code::NotFound,
        Cause::KeyReused => Code::AlreadyExists,
        Cause::TooManyKeys => Code::ResourceExhausted,
        Cause::Unfit => Code::FailedPrecondition,
        Cause::Panicked => Code::Internal,
        Cause::Unanswered => Code::DeadlineExceeded,
        Cause::ReplyLost => Code::DataLoss,
    };
    let has_run = matches!(refusal.cause(), Cause::Unanswered | Cause::ReplyLost);
    let mut status = Status::new(code, refusal.why);
    if has_run {
        // The code alone would not tell a backend this from a call that never reached the entity.
        status.metadata_mut().insert(COMMAND_RAN, MetadataValue::from_static("true"));
    }
    status
}
