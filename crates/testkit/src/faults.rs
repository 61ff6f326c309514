//! What can go wrong between and to the servers.

use std::time::Duration;

use zoneweave::{Game, ZoneId};

use crate::agenda::{Event, Stimulus};
use crate::cluster::Role;
use crate::{Cluster, ProcessId, micros};

/// How long a message takes between two healthy processes.
pub(crate) const HOP_US: u64 = 200;

/// Random faults of the cluster's own network and of the store. Chances are in 1,000.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
#[non_exhaustive]
pub struct Faults {
    /// That a message between processes is lost.
    pub loss: u32,
    /// That it comes twice.
    pub duplication: u32,
    /// That it, or a store request or its answer, is held up and so overtaken.
    pub delay: u32,
    /// The longest that anything is held up.
    pub longest_delay: Duration,
    /// That a store request times out. It may have taken effect, or may still.
    pub store_timeout: u32,
}

pub(crate) struct Hang;

/// For a hook to call in place of an endless loop, which virtual time cannot run. Its zone is then stuck.
#[doc(hidden)]
pub fn hang() -> ! {
    std::panic::resume_unwind(Box::new(Hang))
}

impl<G: Game> Cluster<G> {
    /// Sets the random faults from now on.
    pub fn set_faults(&mut self, faults: Faults) {
        self.faults = faults;
    }

    /// Ends a process at once, as `kill -9` does.
    pub fn kill(&mut self, process: ProcessId) {
        self.processes[process.0].role = Role::Gone;
    }

    /// Has a process hand its work over and exit, as SIGTERM does.
    pub fn drain(&mut self, process: ProcessId) {
        self.stimulate(process, Stimulus::Drain);
    }

    /// Stops a process for a while, as SIGSTOP does. What is sent to it waits.
    pub fn pause(&mut self, process: ProcessId, duration: Duration) {
        let (until_us, _) = self.processes[process.0].paused.get_or_insert_default();
        *until_us = self.agenda.now_us + micros(duration);
        self.agenda.at(*until_us, Event::Wake(process));
    }

    pub(crate) fn wake(&mut self, process: ProcessId) {
        let paused = &mut self.processes[process.0].paused;
        if let Some((_, backlog)) = paused.take_if(|(until_us, _)| *until_us <= self.agenda.now_us)
        {
            backlog.into_iter().for_each(|stimulus| self.stimulate(process, stimulus));
        }
    }

    /// Cuts a process off from the other processes for a while. It still reaches the store.
    pub fn partition(&mut self, process: ProcessId, duration: Duration) {
        self.processes[process.0].cut_until_us.0 = self.agenda.now_us + micros(duration);
    }

    /// Cuts a process off from the store for a while.
    pub fn partition_from_store(&mut self, process: ProcessId, duration: Duration) {
        self.processes[process.0].cut_until_us.1 = self.agenda.now_us + micros(duration);
    }

    /// Has every tick on a node take this long from now on.
    #[doc(hidden)]
    pub fn slow(&mut self, node: ProcessId, tick_time: Duration) {
        if let Role::Node(node) = &mut self.processes[node.0].role {
            node.tick_us = micros(tick_time);
        }
    }

    /// Has a zone get stuck for good, as if its game code looped.
    #[doc(hidden)]
    pub fn hang(&mut self, zone: ZoneId) {
        if let Some(ProcessId(host)) = self.node_of(zone)
            && let Role::Node(node) = &mut self.processes[host].role
            && let Some(running) = node.machines.remove(&zone)
        {
            node.hung.insert((zone, running.epoch), Default::default());
        }
    }

    pub(crate) fn hop_us(&mut self) -> u64 {
        let held = self.faults.delay > 0 && self.rng.chance(self.faults.delay, 1000);
        HOP_US
            + if held { self.rng.below(micros(self.faults.longest_delay) as u32).into() } else { 0 }
    }

    /// Sends a message from one process to another, or to itself.
    pub(crate) fn post(&mut self, from: ProcessId, to: ProcessId, stimulus: Stimulus) {
        let cut = |id: ProcessId| self.agenda.now_us < self.processes[id.0].cut_until_us.0;
        if (from != to && (cut(from) || cut(to))) || self.rng.chance(self.faults.loss, 1000) {
            return;
        }
        if self.is_cut(from, to, &stimulus) {
            return;
        }
        let Some(stamp) = self.stamp(from) else { return };
        let stimulus = Stimulus::Stamped(stamp, Box::new(stimulus));
        if self.rng.chance(self.faults.duplication, 1000) {
            let delay_us = self.hop_us();
            self.agenda.after(delay_us, Event::Process(to, stimulus.clone()));
        }
        let delay_us = self.hop_us();
        self.agenda.after(delay_us, Event::Process(to, stimulus));
    }
}
