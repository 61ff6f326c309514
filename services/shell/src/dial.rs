//! Keeps one outgoing gRPC stream to each wanted node, and redials with backoff when it breaks.

use std::collections::{BTreeMap, BTreeSet};
use std::time::{Duration, Instant};

use tokio::task::{AbortHandle, JoinSet};
use tonic::Status;
use tonic::transport::Channel;
use zoneweave_cluster::Probe;
use zoneweave_proto::node_client::NodeClient;

use crate::{BatchItem, Batches, Metrics, Queue, Transport, TransportError};

const FIRST_BACKOFF: Duration = Duration::from_millis(20);
const MAX_BACKOFF: Duration = Duration::from_millis(250);
/// A stream that stays up this long resets the backoff.
const STABLE_AFTER: Duration = Duration::from_secs(5);
/// Nodes come and go, so a warning is logged only after this many failures in a row (about 3 s).
const FAILURES_TO_WARN: u32 = 16;
const FLUSH_TIMEOUT: Duration = Duration::from_millis(200);

/// One kind of streaming gRPC call: a gateway's to a node, or a node's to another node.
pub trait StreamKind: Clone + Send + Sync + 'static {
    /// The message that this end sends.
    type Batch: Clone + Default + Send + 'static;

    /// Makes the call, sends `batches` on it, and returns when the stream ends.
    fn run(
        &self,
        client: NodeClient<Channel>,
        batches: Batches<Self::Batch>,
    ) -> impl Future<Output = Result<(), Status>> + Send;
}

/// One stream for each node address. Dropping the pool ends them all.
pub struct StreamPool<C: StreamKind> {
    kind: C,
    transport: Transport,
    metrics: Metrics,
    open: BTreeMap<String, (Queue<C::Batch>, AbortHandle)>,
    tasks: JoinSet<()>,
}

impl<C: StreamKind> StreamPool<C> {
    /// A pool with no streams.
    pub fn new(kind: C, transport: Transport, metrics: Metrics) -> Self {
        StreamPool { kind, transport, metrics, open: BTreeMap::new(), tasks: JoinSet::new() }
    }

    /// Dials the addresses that have no stream yet, and closes the streams to all other addresses.
    pub fn set_addresses(&mut self, addresses: &BTreeSet<&str>) {
        let unwanted = self.open.extract_if(.., |address, _| !addresses.contains(&**address));
        for (_, (queue, task)) in unwanted {
            queue.close();
            task.abort();
        }
        while self.tasks.try_join_next().is_some() {}
        addresses.iter().for_each(|address| self.dial(address));
    }

    fn dial(&mut self, address: &str) {
        if !self.open.contains_key(address) {
            let queue = Queue::new(self.metrics.clone());
            let (kind, transport) = (self.kind.clone(), self.transport.clone());
            let task = redial(kind, transport, address.to_owned(), queue.clone());
            self.open.insert(address.to_owned(), (queue, self.tasks.spawn(task)));
        }
    }

    /// Sends a reachability probe, first dialling its address if there is no stream to it.
    pub fn probe(&mut self, probe: Probe)
    where
        Probe: BatchItem<C::Batch>,
    {
        self.dial(&probe.address);
        if let Some(queue) = self.get(&probe.address) {
            queue.push([probe]);
        }
    }

    /// The send queue for an address, if the pool has a stream to it.
    pub fn get(&self, address: &str) -> Option<&Queue<C::Batch>> {
        self.open.get(address).map(|(queue, _)| queue)
    }

    /// Every address with its queue.
    pub fn iter(&self) -> impl Iterator<Item = (&str, &Queue<C::Batch>)> {
        self.open.iter().map(|(address, (queue, _))| (address.as_str(), queue))
    }

    /// Sends what is queued, giving up on nodes that do not take it promptly.
    pub async fn flush(&mut self) {
        self.iter().for_each(|(_, queue)| queue.close());
        let all_ended = async { while self.tasks.join_next().await.is_some() {} };
        let _ = tokio::time::timeout(FLUSH_TIMEOUT, all_ended).await;
    }
}

impl<C: StreamKind> Drop for StreamPool<C> {
    fn drop(&mut self) {
        // Aborting a task is not enough: its connection stays open until the request body ends, and
        // only closing the queue ends the body.
        self.iter().for_each(|(_, queue)| queue.close());
    }
}

async fn redial<C: StreamKind>(
    kind: C,
    transport: Transport,
    address: String,
    queue: Queue<C::Batch>,
) {
    let mut failures = 0_u32;
    loop {
        let began = Instant::now();
        let outcome = match transport.connect(&address).await {
            Ok(client) => {
                let ended = kind.run(client, queue.batches()).await;
                ended.map_err(|status| TransportError::of(&status))
            }
            Err(error) => Err(error),
        };
        if queue.is_closed() {
            return;
        }
        failures = if began.elapsed() > STABLE_AFTER { 0 } else { failures.saturating_add(1) };
        let cause = outcome.map_or_else(|error| error.to_string(), |()| "it hung up".into());
        if failures == FAILURES_TO_WARN {
            tracing::warn!("cannot reach the node at {address}: {cause}; still trying");
        } else {
            tracing::debug!(address, cause, "stream ended");
        }
        tokio::time::sleep((FIRST_BACKOFF * (1 << failures.min(8))).min(MAX_BACKOFF)).await;
    }
}
