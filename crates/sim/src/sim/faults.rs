//! The faults that any game's tests can inject. Each is passed on to the part that it affects.

use std::time::Duration;

use zoneweave::ZoneId;
use zoneweave_store::MemoryStore;

use super::Sim;
use crate::network::Cut;
use crate::queue::ProcessEvent;
use crate::{Backup, ClientId, Faults, MS, ProcessId};

impl Sim {
    /// Sets the random faults from now on.
    pub fn set_faults(&mut self, faults: Faults) {
        self.env.network.set_faults(faults);
    }

    /// Ends a process at once.
    pub fn kill(&mut self, process: ProcessId) {
        self.processes.kill(process);
    }

    /// Has a process hand its work over and exit.
    pub fn drain(&mut self, process: ProcessId) {
        self.processes.handle(&mut self.env, process, ProcessEvent::Drain);
    }

    /// Stops a process for a while.
    pub fn pause(&mut self, process: ProcessId, duration: Duration) {
        let until_us = self.env.queue.deadline_us(duration);
        self.processes.pause(&mut self.env.queue, process, until_us);
    }

    /// Cuts a process off from the other processes for a while.
    pub fn partition(&mut self, process: ProcessId, duration: Duration) {
        self.cut_network(Cut::Process(process), duration);
    }

    /// Loses every message from one process to another for a while.
    pub fn cut(&mut self, from: ProcessId, to: ProcessId, duration: Duration) {
        self.cut_network(Cut::OneWay { from, to }, duration);
    }

    /// Loses every message between a zone and other zones for a while.
    pub fn isolate_zone(&mut self, zone: ZoneId, duration: Duration) {
        self.cut_network(Cut::Zone(zone), duration);
    }

    pub(crate) fn cut_network(&mut self, cut: Cut, duration: Duration) {
        self.env.network.cut(cut, self.env.queue.deadline_us(duration));
    }

    /// Cuts a process off from the store for a while.
    pub fn partition_from_store(&mut self, process: ProcessId, duration: Duration) {
        self.env.store.cut_off(process, self.env.queue.deadline_us(duration));
    }

    /// Has the store answer nobody for a while.
    pub fn stop_store(&mut self, duration: Duration) {
        self.env.store.stop(self.env.queue.deadline_us(duration));
    }

    /// Sets the store's clock forward, or back.
    pub fn step_store_clock(&mut self, millis: i64) {
        self.env.store.step_clock(millis * MS as i64);
    }

    /// Ages the world without running the ticks between.
    pub fn skip_time(&mut self, duration: Duration) {
        self.env.store.skip_time(self.env.queue.now_us(), duration);
    }

    /// Copies the store.
    pub fn back_up_store(&self) -> Backup {
        Backup(self.env.store.memory().clone())
    }

    /// Puts the store back to a copy.
    pub fn restore_store(&mut self, backup: &Backup) {
        self.replace_store(backup.0.clone());
    }

    /// Has the store forget everything.
    pub fn empty_store(&mut self) {
        self.replace_store(MemoryStore::default());
    }

    fn replace_store(&mut self, memory: MemoryStore) {
        self.env.store.replace(&mut self.env.queue, memory);
        self.processes.fail_unread_store_answers();
    }

    /// Changes the impairment of a client's link.
    pub fn set_link(&mut self, client: ClientId, link: &str) {
        self.env.links.of(client).set_impairment(link);
    }

    /// Drops all of a client's packets for a while.
    pub fn cut_link(&mut self, client: ClientId, duration: Duration) {
        self.env.links.of(client).cut(self.env.queue.deadline_us(duration));
    }

    /// Has a client's present connections lose every packet from now on.
    pub fn break_connections(&mut self, client: ClientId) {
        self.env.links.of(client).break_connections();
    }

    /// Does not poll a client for a while.
    pub fn freeze(&mut self, client: ClientId, duration: Duration) {
        self.clients.freeze(client, self.env.queue.deadline_us(duration));
    }

    /// Ends a client with no word to the server.
    pub fn kill_client(&mut self, client: ClientId) {
        self.break_connections(client);
        self.clients.get_mut(client).leave();
    }
}
