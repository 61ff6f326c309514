//! Ferries between a simulated process's candidate or witness and the store, and has the store lose
//! what it had confirmed.

use zoneweave::{Game, Rng};
use zoneweave_cluster::{Count, GuardToken, HistoryChecker, JoinStep, Joiner};
use zoneweave_store::{Era, MemoryStore, Request, Stamp};

use crate::agenda::{Event, Stimulus};
use crate::cluster::Role;
use crate::{Cluster, ProcessId};

/// A process's part in its world.
#[derive(Default)]
pub struct Member {
    /// Counts the times that it has started over.
    pub run: u32,
    /// The era in which its guard last failed.
    left: Option<Era>,
    history_checker: Option<HistoryChecker>,
}

/// A copy of the store as it was at one moment, as a snapshot of Redis is.
#[derive(Clone, Debug)]
pub struct Backup(MemoryStore);

impl<G: Game> Cluster<G> {
    /// Copies the store, for [`restore_store`](Cluster::restore_store).
    pub fn back_up_store(&self) -> Backup {
        Backup(self.copy_store().0)
    }

    /// Has the store forget all that it took after a copy was made. Its clock goes on.
    pub fn restore_store(&mut self, backup: &Backup) {
        self.replace_store(backup.0.clone());
    }

    /// Has the store forget everything, as `FLUSHALL` does.
    pub fn empty_store(&mut self) {
        self.replace_store(MemoryStore::default());
    }

    /// Guards a request. It gives nothing if the process has not joined, and cannot now.
    pub(crate) fn guard(
        &mut self,
        id: ProcessId,
        request: Request,
    ) -> Option<(Request, GuardToken)> {
        if self.processes[id.0].member.history_checker.is_none() && self.reaches_store(id) {
            self.join_world(id);
        }
        Some(self.processes[id.0].member.history_checker.as_mut()?.guard(request))
    }

    fn join_world(&mut self, id: ProcessId) {
        let Member { run, left, .. } = self.processes[id.0].member;
        // A cluster that is reopened has the same seed, and must not have the same writers.
        let random =
            Rng::of(&[self.store.start_us + self.agenda.now_us, id.0 as u64, run.into()]).bits();
        let mut joiner = Joiner::new(self.spec.clone(), false, random, left);
        let mut step = joiner.begin();
        while let JoinStep::Store(request) = step {
            step = joiner.handle_store(self.ask_store(request));
        }
        if let JoinStep::Joined(history_checker) = step {
            self.counts.add(Count::StoreRollback, joiner.is_returning().into());
            self.processes[id.0].member.history_checker = Some(history_checker);
        }
    }

    /// What goes with a process's messages. One that has not joined sends none.
    pub(crate) fn stamp(&self, id: ProcessId) -> Option<(Era, Stamp)> {
        self.processes[id.0]
            .member
            .history_checker
            .as_ref()
            .map(|history_checker| (history_checker.era(), history_checker.stamp()))
    }

    /// Takes off what is for the process's witness, and gives what is left for its machines.
    pub(crate) fn screen(&mut self, id: ProcessId, stimulus: Stimulus) -> Option<Stimulus> {
        let member = &mut self.processes[id.0].member;
        match stimulus {
            Stimulus::Stamped((era, stamp), message) => {
                member
                    .history_checker
                    .as_mut()
                    .filter(|history_checker| history_checker.era() == era)?
                    .hear(stamp);
                Some(*message)
            }
            Stimulus::Stored(call, _) if call.run != member.run => None,
            Stimulus::Stored(call, mut answer) => {
                if let (Some(history_checker), Some(guard_token)) =
                    (&mut member.history_checker, call.guard_token)
                {
                    answer = history_checker.handle_store(guard_token, answer);
                    if history_checker.has_diverged() {
                        self.start_over(id);
                        return None;
                    }
                }
                Some(Stimulus::Answer(call.asker, answer))
            }
            stimulus => Some(stimulus),
        }
    }

    fn start_over(&mut self, id: ProcessId) {
        let process = &mut self.processes[id.0];
        let left = process.member.history_checker.as_ref().map(HistoryChecker::era);
        process.member = Member { run: process.member.run + 1, left, history_checker: None };
        let local_us = self.agenda.now_us - process.born_us;
        let role = match std::mem::replace(&mut process.role, Role::Gone) {
            Role::Node(old) => {
                let mut new = self.new_node(id, old.name.clone());
                new.node.succeed(&old.node, local_us);
                Role::Node(new)
            }
            Role::Gateway(mut gateway) => {
                gateway.restart();
                Role::Gateway(gateway)
            }
            Role::Gone => Role::Gone,
        };
        self.processes[id.0].role = role;
        self.agenda.after(0, Event::Process(id, Stimulus::StartedOver));
    }
}
