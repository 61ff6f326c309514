//! What a node does about a store that has lost writes.
//!
//! If all of the store went back, so does the node. If only part did, as one master of a Redis Cluster
//! can, no state is left that all zones agree on, and the node halts the world.

use std::collections::BTreeMap;

use zoneweave::{Epoch, ZoneId};
use zoneweave_store::{Answer, Request, Response};

use super::{Node, StoreCall};

#[derive(Clone, Default)]
pub struct LostWrites {
    /// The epochs and instance numbers that were used before the store went back. Entities' ids and
    /// the keys of calls are made of them and may be known outside, so they are not used again.
    epochs: BTreeMap<ZoneId, Epoch>,
    last_instance: u32,
    /// A zone whose writes the store has lost while it kept others.
    forgotten: Option<ZoneId>,
}

impl LostWrites {
    pub fn is_spent(&self, zone: ZoneId, epoch: Epoch) -> bool {
        self.epochs.get(&zone).is_some_and(|spent| epoch <= *spent)
    }
}

impl Node {
    /// Has a new node take the place of one whose guard has failed, in the same process.
    pub fn succeed(&mut self, old: &Node, now_us: u64) {
        let LostWrites { epochs, last_instance, .. } = &old.lost_writes;
        self.lost_writes.epochs = epochs.clone();
        for (zone, epoch) in old.cluster_view.epochs() {
            let spent = self.lost_writes.epochs.entry(zone).or_default();
            *spent = epoch.max(*spent);
        }
        self.lost_writes.last_instance =
            old.cluster_view.open_instances().last().max(*last_instance);
        self.cluster_view = old.cluster_view.with_clock_only();
        self.monitor = old.monitor.clone();
        if old.is_draining() {
            self.drain(now_us);
        }
    }

    /// A shard has found itself behind. So does one that has lost its lease, as its successor's mail
    /// goes on without it.
    pub(super) fn check_loss(&mut self, zone: ZoneId, epoch: Epoch) {
        self.ask(StoreCall::Loss(zone, epoch), Request::ReadFence(zone));
    }

    pub(super) fn loss_checked(&mut self, zone: ZoneId, epoch: Epoch, answer: Answer) {
        match answer {
            Ok(Response::Fence(highest, _)) if highest <= epoch => self.halt(zone),
            // If the loss is real, the zone's next owner finds it again.
            _ => self.forget_shunned(zone),
        }
    }

    pub(super) fn halt(&mut self, forgotten: ZoneId) {
        self.lost_writes.forgotten = Some(forgotten);
        self.tell_losses();
    }

    /// Asks for what the store has yet to do. It is called with each report.
    pub(super) fn tell_losses(&mut self) {
        if let Some(zone) = self.lost_writes.forgotten {
            let why = format!("the store has lost writes of zone {zone}, and kept those of others");
            self.ask(StoreCall::Notice, Request::SetHalt(Some(why)));
        }
        if self.cluster_view.open_instances().last() < self.lost_writes.last_instance {
            let last = ZoneId::of_instance(self.lost_writes.last_instance);
            self.ask(StoreCall::Notice, Request::RestoreInstance(last, None));
        }
    }
}
