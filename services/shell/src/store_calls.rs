//! An actor's store requests that are in flight. Answers bypass the actor's mailbox, so a full
//! mailbox cannot lose them: each request is answered exactly once, for as long as the actor lives.

use std::sync::{Arc, Mutex, PoisonError};

use futures::future::BoxFuture;
use futures::stream::FuturesUnordered;
use futures::{FutureExt, StreamExt};
use tokio::runtime::Handle;
use zoneweave_store::{Answer, Request, Store, StoreError};

use crate::now_us;

/// An outage is logged as over only after this long with no failure, so that a store which fails on
/// and off logs one warning.
const RECOVERED_AFTER_US: u64 = 3_000_000;

/// A store that logs when it starts to fail and when it has recovered.
pub struct WatchedStore {
    store: Arc<dyn Store>,
    /// The service's own runtime. Requests run here even when a zone makes them, so that game code
    /// on the zone threads cannot delay them.
    runtime: Handle,
    failed_us: Mutex<Option<u64>>,
}

impl WatchedStore {
    /// Make one for each service, on its runtime.
    pub fn new(store: Arc<dyn Store>) -> Arc<WatchedStore> {
        Arc::new(WatchedStore { store, runtime: Handle::current(), failed_us: Mutex::new(None) })
    }

    async fn call(self: Arc<Self>, request: Request) -> Answer {
        let answer = self.store.call(request).await;
        let mut failed_us = self.failed_us.lock().unwrap_or_else(PoisonError::into_inner);
        if let Err(error) = &answer {
            if failed_us.replace(now_us()).is_none() {
                tracing::warn!("{error}; retrying");
            }
        } else if failed_us.take_if(|at_us| now_us() - *at_us > RECOVERED_AFTER_US).is_some() {
            tracing::info!("the store is answering again");
        }
        answer
    }
}

/// One actor's requests in flight. Each has a `Tag`, by which the actor's machine recognises the
/// answer.
pub struct StoreCalls<Tag> {
    store: Arc<WatchedStore>,
    in_flight: FuturesUnordered<BoxFuture<'static, (Tag, Answer)>>,
}

impl<Tag: Send + 'static> StoreCalls<Tag> {
    /// Starts with no request in flight.
    pub fn new(store: Arc<WatchedStore>) -> Self {
        StoreCalls { store, in_flight: FuturesUnordered::new() }
    }

    /// Starts a request on a task of its own, so that it makes progress during a long tick and does
    /// not time out.
    pub fn ask(&mut self, tag: Tag, request: Request) {
        let task = self.store.runtime.spawn(self.store.clone().call(request));
        self.in_flight.push(Box::pin(task.map(|outcome| {
            (tag, outcome.unwrap_or_else(|error| Err(StoreError::Unavailable(error.to_string()))))
        })));
    }

    /// Waits for an answer, or gives `None` at once if nothing is in flight. It is cancel-safe.
    pub async fn answer(&mut self) -> Option<(Tag, Answer)> {
        self.in_flight.next().await
    }

    /// Takes an answer that has already arrived, without waiting.
    pub fn try_answer(&mut self) -> Option<(Tag, Answer)> {
        self.in_flight.next().now_or_never().flatten()
    }
}
