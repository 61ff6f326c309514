//! Binds a console to the first world that it finds in its store, and checks that the store still
//! has that world.

use std::pin::Pin;
use std::sync::{Arc, Mutex, MutexGuard, PoisonError};
use std::time::Duration;

use zoneweave_cluster::{Absence, WorldSpec};
use zoneweave_shell::{Control, Member, MembershipEnd};
use zoneweave_store::{Answer, Request, Response, Store, StoreError};

const CHECK_EVERY: Duration = Duration::from_millis(250);

/// A store that fails every request while the world is gone or halted. Otherwise an emptied store
/// would tell a backend that its players do not exist.
pub struct Membership {
    store: Arc<dyn Store>,
    absence: Mutex<Option<Absence>>,
}

impl Membership {
    pub fn new(store: Arc<dyn Store>) -> Arc<Membership> {
        Arc::new(Membership { store, absence: Mutex::default() })
    }

    /// Keeps checking the store's history, and sets the console's readiness. It returns only if the
    /// console may not join the world, with the reason.
    pub async fn watch(&self, keyed: bool, control: &Control) -> &'static str {
        control.set_ready(true);
        let mut member = Member::new(self.store.clone(), self.first_world().await, keyed);
        loop {
            tokio::select! {
                biased;
                end = member.ended() => match end {
                    MembershipEnd::Diverged => member = member.successor(),
                    MembershipEnd::Refused(why) => return why,
                },
                () = self.check(&member, control) => {}
            }
        }
    }

    async fn first_world(&self) -> WorldSpec {
        loop {
            if let Ok(Response::World(Some(record))) = self.store.call(Request::ReadWorld).await
                && let Ok(spec) = WorldSpec::decode(&record)
            {
                return spec;
            }
            tokio::time::sleep(CHECK_EVERY).await;
        }
    }

    async fn check(&self, member: &Member, control: &Control) {
        // The answer is not needed. The request is made so that its guard is checked.
        let _ = member.call(Request::NodeList).await;
        *self.absence() = member.absence();
        control.set_ready(self.absence().is_none());
        tokio::time::sleep(CHECK_EVERY).await;
    }

    fn absence(&self) -> MutexGuard<'_, Option<Absence>> {
        self.absence.lock().unwrap_or_else(PoisonError::into_inner)
    }
}

impl Store for Membership {
    fn call(&self, request: Request) -> Pin<Box<dyn Future<Output = Answer> + Send + '_>> {
        match self.absence().as_ref().map(Absence::to_string) {
            Some(why) => Box::pin(async { Err(StoreError::Unavailable(why)) }),
            None => self.store.call(request),
        }
    }
}
