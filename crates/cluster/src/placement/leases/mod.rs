//! The zones that this node runs, is starting or is handing over.
//!
//! [`Leases`] owns one [`ZoneLease`] for each, and turns their transitions into store requests and
//! outputs. A zone machine is started only after its epoch has been raised and its records loaded.

mod lease;
mod panics;
#[cfg(test)]
mod tests;

use std::collections::BTreeMap;

use zoneweave::internal::Epoch;
use zoneweave::{EntityId, WorldInfo, ZoneId};
use zoneweave_engine::ActiveCall;
use zoneweave_store::{Answer, Request};

use self::lease::Next;
pub use self::lease::{SETTLE_US, ZoneLease};
use super::outbox::{Outbox, Purpose};
use super::{ClusterView, NodeOutput, Start, balance};
use crate::{Count, Ending};

/// An outcome of a store request that concerns more of the node than the zone's lease.
#[derive(Debug)]
pub enum LeaseEvent {
    /// The zone has been loaded. Start it and announce it.
    Loaded(Start),
    /// The zone has been released at this epoch, for the node at this address.
    Released(String, Epoch),
    /// The zone has been unloaded and released at this epoch.
    Unloaded(Epoch),
    /// The store has granted an epoch for the second time, so it has lost writes.
    EpochReused,
}

pub struct Leases {
    node_name: String,
    lease_ms: u32,
    /// Only its tick rate is used.
    info: WorldInfo,
    zones: BTreeMap<ZoneId, ZoneLease>,
}

impl Leases {
    pub fn new(node_name: String, lease_ms: u32, info: WorldInfo) -> Leases {
        Leases { node_name, lease_ms, info, zones: BTreeMap::new() }
    }

    pub fn get(&self, zone: ZoneId) -> Option<&ZoneLease> {
        self.zones.get(&zone)
    }

    pub fn iter(&self) -> impl Iterator<Item = (ZoneId, &ZoneLease)> {
        self.zones.iter().map(|(zone, lease)| (*zone, lease))
    }

    pub fn is_empty(&self) -> bool {
        self.zones.is_empty()
    }

    pub fn starting(&self) -> usize {
        self.zones.values().filter(|lease| lease.is_starting()).count()
    }

    pub fn record_load(&mut self, zone: ZoneId, players: usize, tick_us: u32) {
        if let Some(lease) = self.zones.get_mut(&zone) {
            lease.record_load(players, tick_us);
        }
    }

    pub fn mark_outdated(&mut self, zone: ZoneId) {
        if let Some(lease) = self.zones.get_mut(&zone) {
            lease.mark_outdated();
        }
    }

    pub fn record_slow_move(&mut self, now_us: u64, zone: ZoneId) {
        if let Some(lease) = self.zones.get_mut(&zone) {
            lease.record_slow_move(now_us);
        }
    }

    pub fn forget_panics_of(&mut self, zone: ZoneId, entity: EntityId) {
        if let Some(lease) = self.zones.get_mut(&zone) {
            lease.forget_panics_of(entity);
        }
    }

    /// Lets the node take a zone again without waiting out its backoff.
    pub fn end_backoff(&mut self, zone: ZoneId) {
        if self.get(zone).is_some_and(ZoneLease::is_in_backoff) {
            self.zones.remove(&zone);
        }
    }

    /// Asks for a zone's lease, unless the node has the zone already. Returns whether it did. The store
    /// must grant an epoch above `known_epoch`.
    pub fn take(
        &mut self,
        zone: ZoneId,
        stay_until_us: u64,
        known_epoch: Epoch,
        view: &ClusterView,
        outbox: &mut Outbox,
    ) -> bool {
        if self.get(zone).is_some_and(|lease| !lease.is_offered()) {
            return false;
        }
        let reports =
            || view.nodes().values().flat_map(|node| &node.zones).filter(|z| z.zone == zone.0);
        let load_us = reports().map(|report| report.load_us).max().unwrap_or(0);
        let was_slow_to_move = reports().any(balance::is_held_up);
        self.zones
            .insert(zone, ZoneLease::new(stay_until_us, load_us, was_slow_to_move, known_epoch));
        self.acquire(zone, view, outbox);
        true
    }

    /// Stops a zone if it is running, and returns whether it was. After its last commit, the zone
    /// is offered to the node at the address `target`.
    pub fn stop(&mut self, zone: ZoneId, target: Option<String>, outbox: &mut Outbox) -> bool {
        let stopped = self.zones.get_mut(&zone).is_some_and(|lease| lease.stop(target));
        if stopped {
            outbox.push(NodeOutput::Stop(zone));
        }
        stopped
    }

    /// The lease that this node held at `epoch` has gone to another node.
    pub fn lose(&mut self, zone: ZoneId, epoch: Epoch, outbox: &mut Outbox) {
        if let Some(lease) = self.zones.get_mut(&zone)
            && lease.epoch() == Some(epoch)
            && lease.lose()
        {
            self.zones.remove(&zone);
            outbox.counts().bump(Count::ZoneFenced);
            outbox.push(NodeOutput::Kill(zone));
        }
    }

    /// Gives up a zone if another node is known to have a higher epoch of it.
    pub fn drop_if_superseded(&mut self, zone: ZoneId, view: &ClusterView, outbox: &mut Outbox) {
        if let Some(epoch) = self.get(zone).and_then(ZoneLease::epoch)
            && epoch < view.epoch(zone)
        {
            self.lose(zone, epoch, outbox);
        }
    }

    /// Whether a zone's current machine is the one that was started at `epoch`.
    pub fn has_machine_at(&self, zone: ZoneId, epoch: Epoch) -> bool {
        self.get(zone).is_some_and(|lease| lease.has_machine_at(epoch))
    }

    /// Kills a zone's current machine, which is stuck, and loads the zone again at a new epoch.
    pub fn restart(
        &mut self,
        now_us: u64,
        zone: ZoneId,
        culprit: Option<ActiveCall>,
        view: &ClusterView,
        outbox: &mut Outbox,
    ) {
        let lease = self.zones.get_mut(&zone).expect("a zone with a machine has a lease");
        lease.record_hang(now_us, culprit);
        outbox.push(NodeOutput::Kill(zone));
        self.acquire(zone, view, outbox);
    }

    /// Retries the zones that are due, and forgets those whose offer or backoff has ended. Unless the
    /// node's report `is_live`, no zone is acquired again.
    pub fn handle_time(
        &mut self,
        now_us: u64,
        draining: bool,
        is_live: bool,
        view: &ClusterView,
        outbox: &mut Outbox,
    ) {
        let steps = self.zones.iter_mut().map(|(zone, lease)| {
            (*zone, lease.handle_time(now_us, draining, is_live.then(|| view.epoch(*zone))))
        });
        let steps: Vec<_> = steps.filter(|(_, next)| !matches!(next, Next::Wait)).collect();
        for (zone, next) in steps {
            self.carry_out(zone, next, view, outbox);
        }
    }

    /// Takes the ending of a zone machine. Returns `false`, and ignores the ending, if the machine
    /// had already been replaced or killed.
    pub fn handle_ending(
        &mut self,
        now_us: u64,
        zone: ZoneId,
        epoch: Epoch,
        ending: Ending,
        view: &ClusterView,
        outbox: &mut Outbox,
    ) -> bool {
        let Some(lease) = self.zones.get_mut(&zone).filter(|lease| lease.has_machine_at(epoch))
        else {
            return false;
        };
        match ending {
            Ending::Stopped => outbox.counts().bump(Count::ZoneStopped),
            Ending::Unloaded { .. } => outbox.counts().bump(Count::ZoneUnloaded),
            Ending::Fenced | Ending::Forgotten => outbox.counts().bump(Count::ZoneFenced),
            Ending::Panicked(_) => outbox.counts().bump(Count::ZonePanicked),
            Ending::Unreadable(_) | Ending::Closed => {}
        }
        let next = lease.handle_ending(now_us, epoch, ending, &self.info);
        self.carry_out(zone, next, view, outbox);
        true
    }

    /// Takes the answer to a zone's store request. Epochs up to `used_epoch` are skipped.
    pub fn handle_store(
        &mut self,
        now_us: u64,
        zone: ZoneId,
        answer: Answer,
        used_epoch: Epoch,
        view: &ClusterView,
        outbox: &mut Outbox,
    ) -> Option<LeaseEvent> {
        let next = self.zones.get_mut(&zone)?.handle_store(
            now_us,
            zone,
            answer,
            used_epoch,
            view.clock().down_us(),
        );
        self.carry_out(zone, next, view, outbox)
    }

    fn carry_out(
        &mut self,
        zone: ZoneId,
        next: Next,
        view: &ClusterView,
        outbox: &mut Outbox,
    ) -> Option<LeaseEvent> {
        match next {
            Next::Wait => {}
            Next::Acquire => self.acquire(zone, view, outbox),
            Next::Index(epoch, due_us) => {
                outbox.ask(Purpose::Lease(zone), Request::IndexZone { zone, epoch, due_us });
            }
            Next::Load => outbox.ask(Purpose::Lease(zone), Request::Load(zone)),
            Next::Start(start) => return Some(LeaseEvent::Loaded(start)),
            Next::Release(epoch) => outbox.ask(Purpose::Lease(zone), Request::Release(zone, epoch)),
            Next::Offer(target, epoch) => return Some(LeaseEvent::Released(target, epoch)),
            Next::Unloaded(epoch) => {
                self.zones.remove(&zone);
                return Some(LeaseEvent::Unloaded(epoch));
            }
            Next::CheckLostWrites(epoch) => {
                outbox.ask(Purpose::CheckLostWrites(zone, epoch), Request::ReadFence(zone));
            }
            Next::Halt => return Some(LeaseEvent::EpochReused),
            Next::Unreadable => outbox.counts().bump(Count::ZoneUnreadable),
            Next::Abandon(epoch) => {
                outbox.counts().bump(Count::ZoneUnreadable);
                outbox.ask(Purpose::Abandon, Request::Release(zone, epoch));
            }
            Next::Remove => _ = self.zones.remove(&zone),
        }
        None
    }

    fn acquire(&mut self, zone: ZoneId, view: &ClusterView, outbox: &mut Outbox) {
        let lease = self.zones.get_mut(&zone).expect("a zone is listed before it is acquired");
        lease.begin_acquire(view.epoch(zone));
        let (node, lease_ms) = (self.node_name.clone(), self.lease_ms);
        outbox.ask(Purpose::Lease(zone), Request::Acquire { zone, node, lease_ms });
    }
}
