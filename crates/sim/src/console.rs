//! The console: the admin requests that a test has made, and their attempts. It makes the real
//! console's decisions, over the simulated network, and retries with no deadline.

use std::collections::BTreeMap;

use zoneweave_cluster::{ATTEMPT_MS, AdminCall, AdminRequestId, AdminStep};
use zoneweave_proto::{AdminResult, Outcome, Refusal};

use crate::environment::Environment;
use crate::processes::Processes;
use crate::queue::{ProcessEvent, SimEvent};
use crate::{BackendCall, MS, ProcessId};

struct Call {
    router: Box<dyn AdminCall>,
    result: Option<Result<AdminResult, Refusal>>,
}

#[derive(Default)]
pub struct Console {
    calls: Vec<Call>,
    /// The attempts that have neither been answered nor timed out.
    attempts: BTreeMap<AdminRequestId, BackendCall>,
    last_attempt: AdminRequestId,
}

impl Console {
    pub fn start(
        &mut self,
        env: &mut Environment,
        processes: &Processes,
        router: impl AdminCall + 'static,
    ) -> BackendCall {
        let call = BackendCall(self.calls.len());
        self.calls.push(Call { router: Box::new(router), result: None });
        self.attempt(env, processes, call);
        call
    }

    pub fn result(&self, call: BackendCall) -> Option<&Result<AdminResult, Refusal>> {
        self.calls[call.0].result.as_ref()
    }

    pub fn attempt(&mut self, env: &mut Environment, processes: &Processes, call: BackendCall) {
        let step = self.calls[call.0].router.begin();
        self.follow(env, processes, call, step);
    }

    /// Takes an attempt's answer or its timeout, whichever comes first.
    pub fn handle_outcome(
        &mut self,
        env: &mut Environment,
        processes: &Processes,
        attempt: AdminRequestId,
        outcome: Option<Outcome>,
    ) {
        if let Some(call) = self.attempts.remove(&attempt) {
            let step = self.calls[call.0].router.handle_outcome(outcome);
            self.follow(env, processes, call, step);
        }
    }

    fn follow(
        &mut self,
        env: &mut Environment,
        processes: &Processes,
        call: BackendCall,
        mut step: AdminStep,
    ) {
        let router = &mut self.calls[call.0].router;
        loop {
            step = match step {
                AdminStep::Store(request) => router.handle_store(env.ask_store(request)),
                AdminStep::StoreAll(requests) => router
                    .handle_store_all(requests.into_iter().map(|one| env.ask_store(one)).collect()),
                _ => break,
            };
        }
        match step {
            AdminStep::Store(_) | AdminStep::StoreAll(_) => {
                unreachable!("the store has been asked")
            }
            AdminStep::Send(address, request) => {
                self.last_attempt += 1;
                let (node, attempt) = (ProcessId::from_address(&address), self.last_attempt);
                self.attempts.insert(attempt, call);
                // A process that is gone refuses the connection at once.
                let timeout_us = if processes.is_gone(node) { MS } else { ATTEMPT_MS * MS };
                env.queue.after(timeout_us, SimEvent::AdminOutcome(attempt, None));
                // The console is not a process and has no stamp, so the node sends this to itself.
                let request = ProcessEvent::AdminRequest(attempt, request);
                env.send(processes.envelope(node, node, request));
            }
            AdminStep::Pause(pause_us) => env.queue.after(pause_us, SimEvent::AdminRetry(call)),
            AdminStep::Over(result) => self.calls[call.0].result = Some(result),
        }
    }
}
