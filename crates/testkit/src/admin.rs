//! The console as a test uses it. It makes the real console's decisions, over the simulated
//! network, and has no deadline.

use std::collections::BTreeMap;

use zoneweave::{EntityId, Game, PlayerId, ZoneId, codec};
use zoneweave_cluster::{ATTEMPT_MS, AdminRequestId, AdminRouter, AdminStep};
use zoneweave_proto::admin_request::Kind;
use zoneweave_proto::refusal::Cause;
use zoneweave_proto::{AdminResult, KeyedCommand, Outcome, Refusal};

use crate::agenda::{Event, Stimulus};
use crate::cluster::Role;
use crate::{Cluster, MS, nodes};

/// Names one call of the admin API.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord)]
pub struct BackendCall(usize);

/// Why a backend command was refused.
#[derive(Clone, Debug, PartialEq, Eq)]
#[non_exhaustive]
pub enum BackendError {
    /// The player has never entered the world.
    UnknownPlayer,
    /// The key was used for another command.
    KeyReused,
    /// The player has as many live keys as are allowed.
    TooManyKeys,
    /// Any other cause, in the words of the admin API.
    Other(String),
}

impl std::fmt::Display for BackendError {
    fn fmt(&self, f: &mut std::fmt::Formatter<'_>) -> std::fmt::Result {
        f.write_str(match self {
            BackendError::UnknownPlayer => "the player has never entered the world",
            BackendError::KeyReused => "the key was used for another command",
            BackendError::TooManyKeys => "the player has too many live keys",
            BackendError::Other(why) => why,
        })
    }
}

impl std::error::Error for BackendError {}

#[derive(Default)]
pub(crate) struct Console {
    calls: Vec<(AdminRouter, Option<Result<AdminResult, Refusal>>)>,
    /// The attempts that are still waited for.
    attempts: BTreeMap<AdminRequestId, BackendCall>,
    last_attempt: AdminRequestId,
}

impl<G: Game> Cluster<G> {
    /// Sends a command to [`Game::backend_command`], as your backend does through the admin API.
    ///
    /// It reaches a player who is online, offline or between zones, and is tried until it is
    /// answered. The same `key` for the same player gives the first reply and no second effect.
    pub fn backend_command(
        &mut self,
        player: PlayerId,
        key: &str,
        command: &G::Command,
    ) -> BackendCall {
        let keyed = KeyedCommand { key: key.into(), command: codec::to_save(command).into() };
        self.admin(ZoneId(0), Some(player.into()), Kind::Command(keyed))
    }

    /// The answer to a [`backend_command`](Cluster::backend_command), once enough time has been run.
    /// A reply means that the command's effects are stored.
    pub fn backend_reply(&self, call: BackendCall) -> Option<Result<G::Reply, BackendError>> {
        Some(match self.admin_result(call)? {
            Ok(done) => {
                codec::from_save(&done.saved).map_err(|why| BackendError::Other(why.to_string()))
            }
            Err(refusal) => Err(match refusal.cause() {
                Cause::NotFound => BackendError::UnknownPlayer,
                Cause::KeyReused => BackendError::KeyReused,
                Cause::TooManyKeys => BackendError::TooManyKeys,
                _ => BackendError::Other(refusal.why.clone()),
            }),
        })
    }

    /// Starts any order. A node's address is from [`ProcessId::address`](crate::ProcessId::address).
    #[doc(hidden)]
    pub fn admin(&mut self, zone: ZoneId, entity: Option<EntityId>, kind: Kind) -> BackendCall {
        let call = BackendCall(self.console.calls.len());
        self.console.calls.push((AdminRouter::new(zone, entity, kind), None));
        self.begin_errand(call);
        call
    }

    #[doc(hidden)]
    pub fn admin_result(&self, call: BackendCall) -> Option<&Result<AdminResult, Refusal>> {
        self.console.calls[call.0].1.as_ref()
    }

    pub(crate) fn begin_errand(&mut self, call: BackendCall) {
        self.follow_errand(call, self.console.calls[call.0].0.begin());
    }

    /// Sends a node's answer back to the console.
    pub(crate) fn post_outcome(&mut self, attempt: AdminRequestId, outcome: Outcome) {
        if !self.rng.chance(self.faults.loss, 1000) {
            let delay_us = self.hop_us();
            self.agenda.after(delay_us, Event::Outcome(attempt, Some(outcome)));
        }
    }

    pub(crate) fn end_attempt(&mut self, attempt: AdminRequestId, outcome: Option<Outcome>) {
        if let Some(call) = self.console.attempts.remove(&attempt) {
            let step = self.console.calls[call.0].0.handle_outcome(outcome);
            self.follow_errand(call, step);
        }
    }

    fn follow_errand(&mut self, call: BackendCall, step: AdminStep) {
        match step {
            AdminStep::Store(request) => {
                let answer = self.ask_store(request);
                let step = self.console.calls[call.0].0.handle_store(answer);
                self.follow_errand(call, step);
            }
            AdminStep::Send(address, order) => {
                self.console.last_attempt += 1;
                let (node, attempt) = (nodes::at(&address), self.console.last_attempt);
                self.console.attempts.insert(attempt, call);
                // A process that is gone refuses the connection at once.
                let gone = matches!(self.processes[node.0].role, Role::Gone);
                self.agenda
                    .after(if gone { MS } else { ATTEMPT_MS * MS }, Event::Outcome(attempt, None));
                self.post(node, node, Stimulus::AdminRequest(attempt, order));
            }
            AdminStep::Pause(pause_us) => self.agenda.after(pause_us, Event::AdminRouter(call)),
            AdminStep::Over(result) => self.console.calls[call.0].1 = Some(result),
        }
    }
}

impl crate::ProcessId {
    /// A node's address in the roster.
    #[doc(hidden)]
    pub fn address(self) -> String {
        self.0.to_string()
    }
}
