//! Store requests in flight. Answers bypass mailboxes, so a full one cannot lose them: each request
//! is answered exactly once, for as long as its actor lives.

use std::sync::{Arc, Mutex, PoisonError};

use futures::future::BoxFuture;
use futures::stream::FuturesUnordered;
use futures::{FutureExt, StreamExt};
use tokio::runtime::Handle;
use zoneweave_store::{Answer, Request, Store, StoreError};

use crate::now_us;

/// Trouble is over after this long without a failure, so that a half-working store logs once.
const CALM_US: u64 = 3_000_000;

/// A store that logs when trouble begins and when it ends.
pub struct WatchedStore {
    store: Arc<dyn Store>,
    /// Requests run here, whichever runtime asks, so that no game code can hold one up.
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
        } else if failed_us.take_if(|at_us| now_us() - *at_us > CALM_US).is_some() {
            tracing::info!("the store is answering again");
        }
        answer
    }
}

/// One actor's requests, each with the `Call` that its machine knows it by.
pub struct StoreCalls<Call> {
    store: Arc<WatchedStore>,
    flying: FuturesUnordered<BoxFuture<'static, (Call, Answer)>>,
}

impl<Call: Send + 'static> StoreCalls<Call> {
    /// With none in flight.
    pub fn new(store: Arc<WatchedStore>) -> Self {
        StoreCalls { store, flying: FuturesUnordered::new() }
    }

    /// Starts a request on a task of its own, so that a long tick does not use up its timeout.
    pub fn ask(&mut self, call: Call, request: Request) {
        let task = self.store.runtime.spawn(self.store.clone().call(request));
        self.flying.push(Box::pin(task.map(|outcome| {
            (call, outcome.unwrap_or_else(|error| Err(StoreError::Unavailable(error.to_string()))))
        })));
    }

    /// Waits for an answer, or gives `None` at once if nothing is in flight. It is cancel-safe.
    pub async fn answer(&mut self) -> Option<(Call, Answer)> {
        self.flying.next().await
    }

    /// An answer that has already come.
    pub fn try_answer(&mut self) -> Option<(Call, Answer)> {
        self.flying.next().now_or_never().flatten()
    }
}
