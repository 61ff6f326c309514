//! One client's view: the parts that the writer brings together on each tick.

use bytes::Bytes;
use zoneweave::{EntityId, Tick, ZoneId};
use zoneweave_engine::Slot;
use zoneweave_wire::Ack;
use zoneweave_wire::reliable::{self, Subject};

use super::baselines::Baselines;
use super::scheduler::UpdateScheduler;
use crate::reliable::Outbox;
use crate::version::{StateVersion, VersionTag};

/// How a view's datagrams have lately used its budget.
#[derive(Default)]
pub struct BudgetUse {
    /// Bits sent beyond the budget, which the next ticks make up for.
    pub excess_bits: usize,
    /// Whether the last tick had more updates than room.
    pub saturated: bool,
    /// What the datagrams took in the last tick that had a budget.
    pub datagram_bytes: usize,
}

pub struct Viewer {
    pub view: u8,
    pub zone: ZoneId,
    /// The slot of the player's own entity.
    pub slot: Slot,
    pub baselines: Baselines,
    pub outbox: Outbox,
    pub scheduler: UpdateScheduler,
    pub budget_use: BudgetUse,
}

impl Viewer {
    pub fn new(view: u8, zone: ZoneId, slot: Slot, me: EntityId, now: Tick) -> Viewer {
        Viewer {
            view,
            zone,
            slot,
            // Any first number will do. Taking the tick's makes real runs meet the wrap early and often.
            baselines: Baselines::new(now.0 as u16),
            outbox: Outbox::new(me),
            scheduler: UpdateScheduler::default(),
            budget_use: BudgetUse::default(),
        }
    }

    #[inline]
    pub fn apply_ack(&mut self, ack: &Ack) {
        if ack.view == self.view {
            self.baselines.acknowledge(ack.number, ack.earlier);
            let arrived = |version| self.baselines.reliable_arrived(version);
            self.outbox.reliable_queue.acknowledge(ack.reliables, arrived);
        }
    }

    /// Lets the states that were too large even for a reliable message be tried again.
    pub fn retry_too_large(&mut self) {
        for version in self.outbox.take_too_large() {
            self.baselines.reliable_ended(version);
        }
    }

    /// How many entities in view the client lacks only because they are too large to send.
    #[inline]
    pub fn unsendable(&self) -> usize {
        let is_missing = |version: &&StateVersion| match version {
            StateVersion::Entity(net_id, _) => self.baselines.table[*net_id].baseline.is_missing(),
            _ => false,
        };
        self.outbox.too_large().iter().filter(is_missing).count()
    }

    /// Drops the waiting states of entities that have left the view, so that their removals can be sent.
    pub fn cancel_departed(&mut self) {
        self.outbox.cancel_states(|version| {
            let StateVersion::Entity(net_id, _) = version else { return false };
            let departed = self.baselines.table[net_id].baseline == VersionTag::LEAVING;
            if departed {
                self.baselines.reliable_ended(version);
            }
            departed
        });
    }

    /// Sends a version of an entity as a reliable message.
    pub fn send_large(&mut self, net_id: u16, id: EntityId, version: u32, body: Bytes) {
        self.outbox.push_entity_state(id, net_id, VersionTag::of(version), body);
        self.await_reliable(net_id);
    }

    /// Tells the client that the version which starts at `since` is too large to send.
    pub fn refuse_large(&mut self, net_id: u16, id: EntityId, version: u32, since: Tick) {
        let notice = reliable::too_large(Subject::Entity(net_id.into(), id), since);
        self.outbox.refuse(notice, StateVersion::Entity(net_id, VersionTag::of(version)));
        self.await_reliable(net_id);
    }

    fn await_reliable(&mut self, net_id: u16) {
        let entry = &mut self.baselines.table[net_id];
        entry.note_sent();
        entry.set_in_reliable(true);
    }
}
