//! Runs each erasure as a task of its own, which a repeated call joins. An erasure reads the whole world,
//! so one that began again at every call's deadline would never end in a large one.

use std::collections::BTreeMap;
use std::sync::{Arc, Mutex, MutexGuard, PoisonError};
use std::time::Duration;

use futures::FutureExt;
use futures::future::{BoxFuture, Shared};
use tonic::Status;
use zoneweave::PlayerId;

const MAX_ERASURES: usize = 1024;
/// Ends an erasure whose zone or store stays down.
const TIMEOUT: Duration = Duration::from_secs(3600);

type Outcome = Result<(), Status>;
/// By player, and by whether the erasure is forced.
type Running = BTreeMap<(PlayerId, bool), Shared<BoxFuture<'static, Outcome>>>;

#[derive(Clone, Default)]
pub struct Erasures(Arc<Mutex<Running>>);

impl Erasures {
    /// Waits for the erasure that is under way, or else for `work`. Either goes on if this is dropped.
    pub async fn join(
        &self,
        player: PlayerId,
        force: bool,
        work: impl Future<Output = Outcome> + Send + 'static,
    ) -> Outcome {
        let key = (player, force);
        let erasure = {
            let mut running = self.running();
            if running.len() >= MAX_ERASURES && !running.contains_key(&key) {
                return Err(Status::unavailable(format!("{MAX_ERASURES} erasures are under way")));
            }
            running.entry(key).or_insert_with(|| self.start(key, work).shared()).clone()
        };
        erasure.await
    }

    fn start(
        &self,
        key: (PlayerId, bool),
        work: impl Future<Output = Outcome> + Send + 'static,
    ) -> BoxFuture<'static, Outcome> {
        let erasures = self.clone();
        let task = tokio::spawn(async move {
            let outcome = tokio::time::timeout(TIMEOUT, work).await;
            erasures.running().remove(&key);
            outcome.ok()
        });
        let unfinished =
            || Status::unavailable("the erasure did not finish; delete the player again");
        async move { task.await.ok().flatten().ok_or_else(unfinished)? }.boxed()
    }

    fn running(&self) -> MutexGuard<'_, Running> {
        self.0.lock().unwrap_or_else(PoisonError::into_inner)
    }
}

#[cfg(test)]
mod tests {
    use tokio::sync::oneshot;

    use super::*;

    #[tokio::test]
    async fn an_erasure_outlives_its_caller_and_a_repeat_joins_it() {
        let (erasures, player) = (Erasures::default(), PlayerId(7));
        let (finish, finished) = oneshot::channel();
        let first = erasures.join(player, false, async { finished.await.unwrap() });
        assert!(first.now_or_never().is_none());

        let anew = || async { Err(Status::internal("it began anew")) };
        finish.send(Ok(())).unwrap();
        erasures.join(player, false, anew()).await.unwrap();
        erasures.join(player, false, anew()).await.unwrap_err();
    }
}
