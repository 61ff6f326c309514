//! A service's membership in its world: joins an era with [`Joiner`], then passes every store
//! request through [`HistoryChecker`], which detects a store that has lost writes.

use std::pin::Pin;
use std::sync::{Arc, Mutex, MutexGuard, PoisonError};

use tokio::sync::SetOnce;
use tonic::Status;
use zoneweave_cluster::{Absence, Count, HistoryChecker, JoinStep, Joiner, WorldSpec};
use zoneweave_proto::Stamp;
use zoneweave_store::{Answer, Era, Request, Response, Store, StoreError};

use crate::{GaugeKind, Metrics, now_us};

const ERA_HEADER: &str = "zoneweave-era";

/// Why a membership ended.
#[derive(Clone, Copy, Debug)]
pub enum MembershipEnd {
    /// A guard failed: the store is not as this process last saw it. Drop all state in memory, and
    /// continue with [`Member::successor`].
    Diverged,
    /// The process may not join this world. Exit with this reason.
    Refused(&'static str),
}

/// One service's membership in one era of its world.
///
/// It wraps the store. It joins on the first request, adds a guard to every write, and fails every
/// request once the membership has ended.
pub struct Member {
    store: Arc<dyn Store>,
    /// The world, at the largest size that the store has given.
    spec: Mutex<WorldSpec>,
    keyed: bool,
    metrics: Metrics,
    /// The joiner, and the time and error of its last failed attempt.
    joiner: tokio::sync::Mutex<(Joiner, Option<(u64, StoreError)>)>,
    absence: Mutex<Option<Absence>>,
    history_checker: Mutex<Option<HistoryChecker>>,
    end: SetOnce<MembershipEnd>,
}

impl Member {
    /// `keyed` says whether the service has real keys.
    pub fn new(store: Arc<dyn Store>, spec: WorldSpec, keyed: bool) -> Arc<Member> {
        Member::following(store, spec, keyed, None)
    }

    /// A new member to replace this one after [`MembershipEnd::Diverged`].
    pub fn successor(&self) -> Arc<Member> {
        let spec = lock(&self.spec).clone();
        Member::following(self.store.clone(), spec, self.keyed, self.era())
    }

    fn following(
        store: Arc<dyn Store>,
        spec: WorldSpec,
        keyed: bool,
        previous_era: Option<Era>,
    ) -> Arc<Member> {
        let random = getrandom::u64().expect("the system to have random numbers");
        let joiner = (Joiner::new(spec.clone(), keyed, random, previous_era), None).into();
        let (absence, history_checker, end) = Default::default();
        let (spec, metrics) = (Mutex::new(spec), Metrics::global());
        Arc::new(Member { store, spec, keyed, metrics, joiner, absence, history_checker, end })
    }

    /// Waits until the membership is over. It is cancel-safe.
    pub async fn ended(&self) -> MembershipEnd {
        *self.end.wait().await
    }

    /// Why the last attempt to join failed, if the store gave a reason: the world is gone or
    /// halted.
    pub fn absence(&self) -> Option<Absence> {
        lock(&self.absence).clone()
    }

    /// The stamp to put on a batch for another process. `None` until this member has joined.
    pub fn stamp(&self) -> Option<Stamp> {
        let stamp = lock(&self.history_checker).as_ref()?.stamp();
        Some(Stamp { writer: stamp.writer, serial: stamp.serial })
    }

    /// Records the stamp of a received batch. Call it before using anything else in the batch, so
    /// that writes which depend on the batch are guarded by its stamp.
    pub fn observe_stamp(&self, stamp: Option<Stamp>) {
        if let (Some(history_checker), Some(Stamp { writer, serial })) =
            (&mut *lock(&self.history_checker), stamp)
        {
            history_checker.hear(zoneweave_store::Stamp { writer, serial });
        }
    }

    /// Wraps a message in a gRPC request that carries this member's era.
    pub fn call_node<T>(&self, message: T) -> Result<tonic::Request<T>, Status> {
        Ok(in_era(self.era().ok_or_else(not_joined)?, message))
    }

    /// Refuses a call that is from any other world or era.
    pub fn admit<T>(&self, call: &tonic::Request<T>) -> Result<(), Status> {
        let own = self.era().ok_or_else(not_joined)?.id.to_string();
        if call.metadata().get(ERA_HEADER).is_some_and(|era| *era == own) {
            return Ok(());
        }
        let WorldSpec { game, info, .. } = &*lock(&self.spec);
        Err(Status::failed_precondition(format!(
            "it runs another world ({game}, seed {}), or one of the two has yet to go back with \
             the store",
            info.seed()
        )))
    }

    fn era(&self) -> Option<Era> {
        lock(&self.history_checker).as_ref().map(HistoryChecker::era)
    }

    async fn answer(&self, request: Request) -> Answer {
        if self.era().is_none() {
            self.join().await?;
        }
        let guarded = match &mut *lock(&self.history_checker) {
            Some(history_checker) if !history_checker.has_diverged() => {
                Some(history_checker.guard(request))
            }
            _ => None,
        };
        let membership_ended = || StoreError::Unavailable("this process is starting over".into());
        let (request, guard_token) = guarded.ok_or_else(membership_ended)?;
        let answer = self.store.call(request).await;
        let mut history_checker = lock(&self.history_checker);
        let history_checker = history_checker.as_mut().ok_or_else(membership_ended)?;
        let answer = history_checker.handle_store(guard_token, answer);
        if history_checker.has_diverged() && self.end.set(MembershipEnd::Diverged).is_ok() {
            tracing::error!(
                "the store is not as this process last saw it; dropping all unsaved play"
            );
        }
        if let Ok(Response::NodeList(node_list)) = &answer {
            self.note_growth(node_list.world.as_deref());
        }
        answer
    }

    fn note_growth(&self, record: Option<&[u8]>) {
        let mut spec = lock(&self.spec);
        if let Some(grown) = spec.growth_in(record) {
            let layout = grown.info.layout();
            tracing::info!("the world has grown to {}x{} zones", layout.columns(), layout.rows());
            *spec = grown;
        }
    }

    /// Makes one attempt to join. Requests that were waiting during a failed attempt get its error,
    /// rather than each trying again in turn.
    async fn join(&self) -> Result<(), StoreError> {
        let asked_us = now_us();
        let (joiner, failure) = &mut *self.joiner.lock().await;
        if self.era().is_some() {
            return Ok(());
        }
        if let Some((_, error)) = failure.as_ref().filter(|(at_us, _)| *at_us >= asked_us) {
            return Err(error.clone());
        }
        let mut step = joiner.begin();
        let error = loop {
            step = match step {
                JoinStep::Store(request) => joiner.handle_store(self.store.call(request).await),
                JoinStep::Failed(error) => break error,
                JoinStep::Absent(absence) => break self.note_absence(absence),
                JoinStep::Refused(why) => {
                    let _ = self.end.set(MembershipEnd::Refused(why));
                    break StoreError::Unavailable(why.into());
                }
                JoinStep::Joined(history_checker) => {
                    self.note_joined(history_checker, joiner.is_returning());
                    return Ok(());
                }
            }
        };
        *failure = Some((now_us(), error.clone()));
        Err(error)
    }

    fn note_absence(&self, absence: Absence) -> StoreError {
        self.metrics.gauge(GaugeKind::WorldLost, 1.0);
        if lock(&self.absence).replace(absence.clone()).as_ref() != Some(&absence) {
            tracing::error!("{absence}; until then this process writes nothing, and is not ready");
        }
        StoreError::Unavailable(absence.to_string())
    }

    fn note_joined(&self, history_checker: HistoryChecker, returning: bool) {
        (*lock(&self.history_checker), *lock(&self.absence)) = (Some(history_checker), None);
        self.metrics.gauge(GaugeKind::WorldLost, 0.0);
        if returning {
            self.metrics.count(Count::StoreRollback, 1);
            tracing::error!(
                "the whole cluster has started over from what the store holds; what it forgot is lost"
            );
        }
    }
}

impl Store for Member {
    fn call(&self, request: Request) -> Pin<Box<dyn Future<Output = Answer> + Send + '_>> {
        Box::pin(self.answer(request))
    }
}

/// Wraps a message in a gRPC request that carries `era`. A node refuses calls of any other era.
pub fn in_era<T>(era: Era, message: T) -> tonic::Request<T> {
    let mut call = tonic::Request::new(message);
    call.metadata_mut().insert(ERA_HEADER, era.id.into());
    call
}

fn not_joined() -> Status {
    Status::unavailable("it has not joined its world")
}

fn lock<T>(mutex: &Mutex<T>) -> MutexGuard<'_, T> {
    mutex.lock().unwrap_or_else(PoisonError::into_inner)
}
