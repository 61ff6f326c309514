//! Runs a zone's calls to outside services, each on a task of its own. The tasks are aborted when
//! the zone ends.

use std::panic::AssertUnwindSafe;
use std::sync::Arc;
use std::time::Duration;

use futures::FutureExt;
use tokio::task::JoinSet;
use zoneweave::{Call, Game};
use zoneweave_cluster::{CALL_TIMEOUT_MS, CallId};

pub(crate) struct OutsideCalls<G: Game> {
    game: Arc<G>,
    tasks: JoinSet<(CallId, Option<G::Mail>)>,
}

impl<G: Game> OutsideCalls<G> {
    pub fn new(game: Arc<G>) -> Self {
        OutsideCalls { game, tasks: JoinSet::new() }
    }

    pub fn start(&mut self, id: CallId, call: Call, request: G::Mail) {
        let game = self.game.clone();
        self.tasks.spawn(async move {
            let key = call.key.clone();
            let attempt =
                AssertUnwindSafe(async { game.serve(call, request).await }).catch_unwind();
            let why =
                match tokio::time::timeout(Duration::from_millis(CALL_TIMEOUT_MS), attempt).await {
                    Ok(Ok(Ok(answer))) => return (id, Some(answer)),
                    Ok(Ok(Err(error))) => error.to_string(),
                    Ok(Err(_)) => "it panicked".into(),
                    Err(_) => "it timed out".into(),
                };
            tracing::warn!(
                key,
                why,
                "a call to an outside service failed, and will be tried again"
            );
            (id, None)
        });
    }

    /// Takes an attempt that has finished: its id, and the answer or `None` if it failed.
    pub fn try_answer(&mut self) -> Option<(CallId, Option<G::Mail>)> {
        self.tasks.try_join_next()?.ok()
    }
}
