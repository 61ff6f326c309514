//! A process's membership of its world. The real `Joiner` and `HistoryChecker` stand between the process's
//! machines and everything else: they guard its store requests, and stamp and check its messages.

use zoneweave::Rng;
use zoneweave_cluster::{Count, HistoryChecker, JoinStep, Joiner};
use zoneweave_store::{Era, Request, Stamp};

use crate::environment::Environment;
use crate::queue::{ProcessEvent, Requester, StoreCall};
use crate::store::fail_call;
use crate::{MS, ProcessId};

/// How soon a store request fails if its process cannot join the world.
const JOIN_FAILURE_US: u64 = 100 * MS;

/// Why an event does not reach the machines.
pub enum Rejection {
    /// The event is from another era, or for an earlier incarnation.
    Stale,
    /// The store has lost something that the process relied on, so the process must start over.
    Diverged,
}

#[derive(Default)]
pub struct Membership {
    /// How often the process has started over.
    incarnation: u32,
    /// The era in which its guard last failed.
    left_era: Option<Era>,
    /// `None` until the process has joined.
    checker: Option<HistoryChecker>,
}

impl Membership {
    /// What goes with the process's messages.
    pub fn stamp(&self) -> Option<(Era, Stamp)> {
        self.checker.as_ref().map(|checker| (checker.era(), checker.stamp()))
    }

    /// Guards a request and sends it to the store. A process joins the world at its first request.
    pub fn ask_store(
        &mut self,
        env: &mut Environment,
        process: ProcessId,
        requester: Requester,
        request: Request,
    ) {
        let info = env.store.note_request(&request);
        if self.checker.is_none() && env.store.is_reachable(env.queue.now_us(), process) {
            self.join(env, process);
        }
        let call =
            StoreCall { process, requester, incarnation: self.incarnation, guard_token: None };
        let Some(checker) = &mut self.checker else {
            return fail_call(&mut env.queue, call, JOIN_FAILURE_US);
        };
        let (request, guard_token) = checker.guard(request);
        let call = StoreCall { guard_token: Some(guard_token), ..call };
        env.store.send(&mut env.queue, &mut env.rng, &env.network, call, request, info);
    }

    /// Joining takes no virtual time, and meets no random fault.
    fn join(&mut self, env: &mut Environment, process: ProcessId) {
        // A reopened world has the same seed. The store's clock keeps its writer ids from repeating.
        let clock_us = env.store.clock_us(env.queue.now_us());
        let random = Rng::of(&[clock_us, process.0 as u64, self.incarnation.into()]).bits();
        let mut joiner = Joiner::new(env.spec.clone(), false, random, self.left_era);
        let mut step = joiner.begin();
        while let JoinStep::Store(request) = step {
            step = joiner.handle_store(env.ask_store(request));
        }
        if let JoinStep::Joined(checker) = step {
            env.counters.add(Count::StoreRollback, joiner.is_returning().into());
            self.checker = Some(checker);
        }
    }

    /// Shows an event to the history checker, and unwraps it for the machines.
    pub fn check(&mut self, event: ProcessEvent) -> Result<ProcessEvent, Rejection> {
        match event {
            ProcessEvent::Stamped(era, stamp, message) => match &mut self.checker {
                Some(checker) if checker.era() == era => {
                    checker.hear(stamp);
                    Ok(*message)
                }
                _ => Err(Rejection::Stale),
            },
            ProcessEvent::UncheckedAnswer(call, _) if call.incarnation != self.incarnation => {
                Err(Rejection::Stale)
            }
            ProcessEvent::UncheckedAnswer(call, mut answer) => {
                if let (Some(checker), Some(guard_token)) = (&mut self.checker, call.guard_token) {
                    answer = checker.handle_store(guard_token, answer);
                    if checker.has_diverged() {
                        return Err(Rejection::Diverged);
                    }
                }
                Ok(ProcessEvent::StoreAnswer(call.requester, answer))
            }
            event => Ok(event),
        }
    }

    /// Leaves the era. The next store request joins again.
    pub fn start_over(&mut self) {
        self.incarnation += 1;
        self.left_era = self.checker.take().as_ref().map(HistoryChecker::era);
    }
}
