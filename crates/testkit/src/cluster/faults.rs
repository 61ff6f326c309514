//! What a test can make go wrong: with processes, between them, with the store, and with clients.

use std::time::Duration;

use zoneweave::{Game, ZoneId};

use super::Cluster;
use crate::{Backup, ClientId, Faults, ProcessId};

impl<G: Game> Cluster<G> {
    /// Sets the random faults from now on.
    pub fn set_faults(&mut self, faults: Faults) {
        self.sim.set_faults(faults);
    }

    /// Ends a process at once, as `kill -9` does.
    pub fn kill(&mut self, process: ProcessId) {
        self.sim.kill(process);
    }

    /// Has a process hand its work over and exit, as SIGTERM does.
    pub fn drain(&mut self, process: ProcessId) {
        self.sim.drain(process);
    }

    /// Stops a process for a while, as SIGSTOP does. What is sent to it waits.
    pub fn pause(&mut self, process: ProcessId, duration: Duration) {
        self.sim.pause(process, duration);
    }

    /// Cuts a process off from the other processes for a while. It still reaches the store.
    pub fn partition(&mut self, process: ProcessId, duration: Duration) {
        self.sim.partition(process, duration);
    }

    /// Loses every message from one process to another for a while. The other direction still works.
    pub fn cut(&mut self, from: ProcessId, to: ProcessId, duration: Duration) {
        self.sim.cut(from, to, duration);
    }

    /// Loses every message between a zone and other zones for a while, so that mail piles up. Unlike a
    /// node that is [cut off](Cluster::partition), the zone stays where it is, and its players play on.
    pub fn isolate_zone(&mut self, zone: ZoneId, duration: Duration) {
        self.sim.isolate_zone(zone, duration);
    }

    /// Cuts a process off from the store for a while.
    pub fn partition_from_store(&mut self, process: ProcessId, duration: Duration) {
        self.sim.partition_from_store(process, duration);
    }

    /// Has the store answer nobody for a while.
    pub fn stop_store(&mut self, duration: Duration) {
        self.sim.stop_store(duration);
    }

    /// Sets the store's clock forward, or back. The time of day follows it, and timers do not.
    pub fn step_store_clock(&mut self, millis: i64) {
        self.sim.step_store_clock(millis);
    }

    /// Leaps ahead in time without running the ticks between, as if the world had been down. Timers
    /// on [`Clock::Wall`](zoneweave::Clock::Wall) count it. Zones notice within a second.
    pub fn skip_time(&mut self, duration: Duration) {
        self.sim.skip_time(duration);
    }

    /// Copies the store, for [`restore_store`](Cluster::restore_store).
    pub fn back_up_store(&self) -> Backup {
        self.sim.back_up_store()
    }

    /// Has the store forget every write since a copy was made. Its clock goes on.
    pub fn restore_store(&mut self, backup: &Backup) {
        self.sim.restore_store(backup);
    }

    /// Has the store forget everything, as `FLUSHALL` does.
    pub fn empty_store(&mut self) {
        self.sim.empty_store();
    }

    /// Changes a client's network. See [`Plan::link`](crate::Plan::link).
    pub fn set_link(&mut self, id: ClientId, link: &str) {
        self.sim.set_link(id, link);
    }

    /// Drops all of a client's packets for a while.
    pub fn cut_link(&mut self, id: ClientId, duration: Duration) {
        self.sim.cut_link(id, duration);
    }

    /// Has a client's present connections lose every packet for good, with neither end told. New
    /// connections work.
    pub fn break_connections(&mut self, id: ClientId) {
        self.sim.break_connections(id);
    }

    /// Does not poll a client for a while, as when its process is suspended.
    pub fn freeze(&mut self, id: ClientId, duration: Duration) {
        self.sim.freeze(id, duration);
    }

    /// Ends a client with no word to the server, as when its process is killed.
    pub fn kill_client(&mut self, id: ClientId) {
        self.sim.kill_client(id);
    }
}
