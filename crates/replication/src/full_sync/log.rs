//! An instance's recent turns, states and events, from which each [`SyncSender`](super::SyncSender) is written.

use std::collections::VecDeque;
use std::sync::Arc;

use bytes::Bytes;
use zoneweave::codec::BitWriter;
use zoneweave::{EntityId, Game, Mode};
use zoneweave_engine::{Audience, TickLog, World};
use zoneweave_wire::full_sync::{Checkpoint, MAX_KEPT};
use zoneweave_wire::{EventId, Missed};

const HASH_EVERY_TURNS: u64 = 8;
const STATE_EVERY_TURNS: u64 = 2;

/// What all the views of one instance are made from.
pub struct SyncLog<G: Game> {
    mode: Mode,
    /// How many turns there have been, and the last.
    count: u64,
    last: TickLog<G>,
    /// For lockstep: the recent turns, each as a change from the one before.
    tick_logs: VecDeque<Bytes>,
    /// For rollback: the recent states.
    checkpoints: VecDeque<Arc<Checkpoint<G>>>,
    /// The events of the recent turns, oldest first.
    events: VecDeque<KeptEvent>,
}

pub(super) struct KeptEvent {
    /// How many turns there had been when it was shown.
    count: u64,
    pub id: EventId,
    audience: Audience,
    /// Whether a client that steps its turn makes it too.
    pub stepped: bool,
    pub reliable: Bytes,
}

impl KeptEvent {
    fn is_for(&self, me: EntityId) -> bool {
        self.audience != Audience::Owner || self.id.entity == me
    }
}

fn keep<T>(kept: &mut VecDeque<T>, item: T, most: usize) {
    kept.push_back(item);
    kept.drain(..kept.len().saturating_sub(most));
}

impl<G: Game> SyncLog<G> {
    /// For rollback or lockstep.
    pub fn new(mode: Mode) -> Self {
        let (last, tick_logs, checkpoints, events) = Default::default();
        SyncLog { mode, count: 0, last, tick_logs, checkpoints, events }
    }

    /// Takes the turn that a world has just finished.
    pub fn push(&mut self, world: &World<G>, tick_log: TickLog<G>) {
        self.count += 1;
        while self.events.pop_front_if(|e| e.count + (MAX_KEPT as u64) < self.count).is_some() {}
        let before = std::mem::replace(&mut self.last, tick_log);
        if self.mode == Mode::Lockstep {
            let mut out = BitWriter::default();
            if out.flag(self.count.is_multiple_of(HASH_EVERY_TURNS)) {
                out.bits(world.hash(), 64);
            }
            self.last.write(&before, &mut out);
            keep(&mut self.tick_logs, Bytes::copy_from_slice(out.bytes()), MAX_KEPT);
        } else if self.count.is_multiple_of(STATE_EVERY_TURNS) {
            let checkpoint = Arc::new(self.checkpoint(world));
            keep(&mut self.checkpoints, checkpoint, MAX_KEPT / 8);
        }
    }

    /// Takes an event of the last turn's tick, in its wire form. It is `shared` if it came of that turn.
    pub fn show(&mut self, id: EventId, audience: Audience, event: &[u8], shared: bool) {
        let stepped = shared && self.mode == Mode::Lockstep;
        let reliable = zoneweave_wire::reliable::event::<()>(id, None, event, id.tick);
        self.events.push_back(KeptEvent { count: self.count, id, audience, stepped, reliable });
    }

    /// The event parcels that a player with no view is owed, up to the last turn.
    pub fn missed_by(&self, me: EntityId, missed: &Missed) -> Vec<Bytes> {
        let wanted = self.events.iter().filter(|event| {
            event.is_for(me)
                && (event.count == self.count || missed.covers(event.id, event.audience))
        });
        missed.events.iter().cloned().chain(wanted.map(|event| event.reliable.clone())).collect()
    }

    pub(super) fn mode(&self) -> Mode {
        self.mode
    }

    /// How many turns there have been.
    pub(super) fn count(&self) -> u64 {
        self.count
    }

    pub(super) fn last_tick_log(&self) -> &TickLog<G> {
        &self.last
    }

    /// For rollback: the recent states, newest first.
    pub(super) fn checkpoints(&self) -> impl Iterator<Item = &Arc<Checkpoint<G>>> {
        self.checkpoints.iter().rev()
    }

    /// A player's events from after so many turns.
    pub(super) fn events_after(
        &self,
        count: u64,
        me: EntityId,
    ) -> impl Iterator<Item = &KeptEvent> {
        let first = self.events.partition_point(|event| event.count <= count);
        self.events.range(first..).filter(move |event| event.is_for(me))
    }

    pub(super) fn checkpoint(&self, world: &World<G>) -> Checkpoint<G> {
        let lockstep = self.mode == Mode::Lockstep;
        let snapshot = if lockstep { world.long_snapshot() } else { world.snapshot() };
        Checkpoint { snapshot, inputs: self.last.inputs(), hash: world.hash() }
    }

    pub(super) fn tick_log(&self, number: u64) -> Option<&Bytes> {
        self.tick_logs.iter().rev().nth(self.count.checked_sub(number + 1)?.try_into().ok()?)
    }
}
