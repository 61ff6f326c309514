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
    /// Guards the writes to accounts, so that the loss of a ban is noticed as that of a commit is.
    member: Mutex<Option<Arc<Member>>>,
}

impl Membership {
    pub fn new(store: Arc<dyn Store>) -> Arc<Membership> {
        Arc::new(Membership { store, absence: Mutex::default(), member: Mutex::default() })
    }

    /// Keeps checking the store's history, and sets the console's readiness. It returns only if the
    /// console may not join the world, with the reason.
    pub async fn watch(&self, keyed: bool, control: &Control) -> &'static str {
        control.set_ready(true);
        let mut member = Member::new(self.store.clone(), self.first_world().await, keyed);
        loop {
            *self.member() = Some(member.clone());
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

    fn member(&self) -> MutexGuard<'_, Option<Arc<Member>>> {
        self.member.lock().unwrap_or_else(PoisonError::into_inner)
    }

    async fn call_guarded(&self, request: Request) -> Answer {
        let member = self.member().clone();
        let not_joined = || StoreError::Unavailable("the console has not joined its world".into());
        member.ok_or_else(not_joined)?.call(request).await
    }

    fn absence(&self) -> MutexGuard<'_, Option<Absence>> {
        self.absence.lock().unwrap_or_else(PoisonError::into_inner)
    }
}

impl Store for Membership {
    fn call(&self, request: Request) -> Pin<Box<dyn Future<Output = Answer> + Send + '_>> {
        use Request::{Ban, Compact, GrowWorld, Place, RaiseSession};
        match (self.absence().as_ref().map(Absence::to_string), &request) {
            (Some(why), _) => Box::pin(async { Err(StoreError::Unavailable(why)) }),
            (
                None,
                Ban { .. } | Place(..) | RaiseSession(..) | Compact { .. } | GrowWorld { .. },
            ) => Box::pin(self.call_guarded(request)),
            (None, _) => self.store.call(request),
        }
    }
}

#[cfg(test)]
mod tests {
    use futures::FutureExt;
    use zoneweave::{Layout, PlayerId, WorldInfo};
    use zoneweave_cluster::Partitions;
    use zoneweave_store::MemoryStore;

    use super::*;

    #[derive(Default)]
    struct Memory(Mutex<MemoryStore>);

    impl Store for Memory {
        fn call(&self, request: Request) -> Pin<Box<dyn Future<Output = Answer> + Send + '_>> {
            Box::pin(std::future::ready(self.0.lock().unwrap().apply(0, request)))
        }
    }

    #[tokio::test]
    async fn a_store_that_has_lost_a_ban_is_noticed() {
        let (store, partitions) = (Arc::new(Memory::default()), Partitions::new(1).unwrap());
        let info = WorldInfo::new(1, Layout::new(1, 1, 64).unwrap(), 30).unwrap();
        let world = WorldSpec { game: "any".into(), info, salt: 0, made_unix_ms: 0, partitions };
        store.call(Request::CreateWorld(world.encode())).await.unwrap();
        let (membership, control) = (Membership::new(store.clone()), Control::default());
        let mut watch = Box::pin(membership.watch(false, &control));
        assert!((&mut watch).now_or_never().is_none());

        let before = store.0.lock().unwrap().clone();
        let ban = || Request::Ban { player: PlayerId(7), until_unix_ms: u64::MAX, issued_us: 0 };
        assert_eq!(membership.call(ban()).await, Ok(Response::Done));
        *store.0.lock().unwrap() = before;
        assert!(membership.call(ban()).await.is_err());
    }
}
