//! One client's view: the parts that the writer brings together on each tick.

use zoneweave::codec::ClientVersion;
use zoneweave::{EntityId, Tick, WorldInfo, ZoneId};
use zoneweave_engine::Slot;
use zoneweave_wire::Ack;
use zoneweave_wire::reliable::{self, HeldState, Subject};

use super::baselines::Baselines;
use super::chains::{Chains, StateMessage};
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
    pub version: ClientVersion,
    /// The slot of the player's own entity.
    pub slot: Slot,
    pub baselines: Baselines,
    pub chains: Chains,
    pub outbox: Outbox,
    pub scheduler: UpdateScheduler,
    pub budget_use: BudgetUse,
}

impl Viewer {
    pub fn new(
        view: u8,
        (zone, version): (ZoneId, ClientVersion),
        slot: Slot,
        me: EntityId,
        now: Tick,
    ) -> Viewer {
        Viewer {
            view,
            zone,
            version,
            slot,
            // Any first number will do. Taking the tick's makes real runs meet the wrap early and often.
            baselines: Baselines::new(now.0 as u16),
            chains: Chains::default(),
            outbox: Outbox::new(me),
            scheduler: UpdateScheduler::default(),
            budget_use: BudgetUse::default(),
        }
    }

    #[inline]
    pub fn apply_ack(&mut self, ack: &Ack) {
        if ack.view == self.view {
            self.baselines.acknowledge(ack.number, ack.earlier);
            self.outbox.reliable_queue.acknowledge(ack.reliables, |version| {
                self.baselines.reliable_arrived(version);
                self.chains.resolve(version.state());
            });
        }
    }

    /// Lets the states that were too large even for a reliable message be tried again.
    pub fn retry_too_large(&mut self) {
        for version in self.outbox.take_too_large() {
            self.baselines.set_in_reliable(version.state(), false);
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
                self.chains.resolve(version.state());
            }
            departed
        });
    }

    /// Sends a version on its state's chain. `id` is the entity that has the state.
    pub fn send_on_chain(
        &mut self,
        (state, id): (HeldState, EntityId),
        message: StateMessage,
        world: &WorldInfo,
        now: Tick,
    ) {
        self.chains.open(state).on_sent(&message, world, now);
        let version = StateVersion::of(state, message.number);
        if let HeldState::Entity(net_id) = state {
            let prefix = reliable::entity_prefix(net_id, message.is_delta);
            self.outbox.push_entity_state(id, version, prefix, message.body);
        } else {
            self.outbox.push_own_state(message.body, Some(version));
        }
        self.await_reliable(state);
    }

    /// Lets datagrams carry a state again. Every message of its chain must be resolved.
    pub fn end_chain(&mut self, state: HeldState) {
        self.chains.remove(state);
        self.baselines.set_in_reliable(state, false);
    }

    /// Tells the client that the version which starts at `since` is too large to send. If the state has a
    /// chain, that is closed instead, and the version is found to be too large again once it has ended.
    pub fn refuse_large(&mut self, (state, id): (HeldState, EntityId), version: u32, since: Tick) {
        if let Some(chain) = self.chains.get_mut(state) {
            return chain.close();
        }
        let notice = reliable::too_large(Subject::of(state, id), since);
        self.outbox.refuse(notice, StateVersion::of(state, version));
        self.await_reliable(state);
    }

    fn await_reliable(&mut self, state: HeldState) {
        if let HeldState::Entity(net_id) = state {
            self.baselines.table[net_id].note_sent();
        }
        self.baselines.set_in_reliable(state, true);
    }
}
