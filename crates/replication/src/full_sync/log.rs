//! What all the views of one rollback or lockstep instance are written from.

use std::collections::VecDeque;
use std::sync::Arc;

use bytes::Bytes;
use zoneweave::codec::ClientVersion;
use zoneweave::{EntityId, Game, Mode};
use zoneweave_engine::{Audience, TickLog, World};
use zoneweave_wire::forms::is_whole;
use zoneweave_wire::full_sync::{Checkpoint, MAX_KEPT, encode_tick_log, tick_log_version};
use zoneweave_wire::{EventId, Missed, reliable};

use super::recent::RecentTicks;
use crate::snapshots::EventForms;

/// How often a lockstep client is sent the world's hash, by which it detects a desync.
const HASH_EVERY_TICKS: u64 = 8;
/// How often a rollback client is sent a checkpoint.
const CHECKPOINT_EVERY_TICKS: u64 = 2;
const MAX_CHECKPOINTS: usize = MAX_KEPT / 8;

/// An instance's recent tick logs, checkpoints and events.
pub struct SyncLog<G: Game> {
    recent: RecentTicks,
    last: TickLog<G>,
    tick_log_version: ClientVersion,
    /// Every client has this build's own version.
    events: EventForms,
    /// For rollback, oldest first.
    checkpoints: VecDeque<Arc<Checkpoint<G>>>,
}

impl<G: Game> SyncLog<G> {
    /// For rollback or lockstep.
    pub fn new(mode: Mode) -> Self {
        SyncLog {
            recent: RecentTicks::new(mode),
            last: TickLog::default(),
            tick_log_version: tick_log_version::<G>(),
            events: EventForms::of::<G::Event>(ClientVersion(G::CLIENT_VERSION)),
            checkpoints: VecDeque::new(),
        }
    }

    /// Takes the log of the tick that `world` has just finished. Returns `false` if the log has a command
    /// that only the backend knows. No client can run that tick, so every view must then start over.
    pub fn push(&mut self, world: &World<G>, tick_log: TickLog<G>) -> bool {
        let at = self.tick_log_version;
        let can_send = tick_log.backend_commands().all(|command| is_whole(command, at));
        let tick_log = if can_send { tick_log } else { TickLog::default() };
        self.recent.begin_tick();
        let (before, count) = (std::mem::replace(&mut self.last, tick_log), self.recent.count());
        if self.recent.mode() == Mode::Lockstep {
            let hash = count.is_multiple_of(HASH_EVERY_TICKS).then(|| world.hash());
            self.recent.push_tick_log(encode_tick_log(&self.last, &before, hash, at));
        } else if count.is_multiple_of(CHECKPOINT_EVERY_TICKS) {
            if self.checkpoints.len() == MAX_CHECKPOINTS {
                self.checkpoints.pop_front();
            }
            self.checkpoints.push_back(Arc::new(self.checkpoint(world)));
        }
        can_send
    }

    /// Takes an event of the last tick, in its wire form. It is `shared` if the shared world emitted it.
    pub fn show(&mut self, id: EventId, audience: Audience, event: &[u8], shared: bool) {
        if let Some(form) = self.events.get(event) {
            let message = reliable::event(id, &form, id.tick, self.events.version());
            self.recent.push_event(id, audience, message, shared);
        }
    }

    /// The events that a player with no view has yet to be sent, up to the last tick.
    pub fn missed_by(&self, me: EntityId, missed: &Missed) -> Vec<Bytes> {
        self.recent.missed_by(me, missed)
    }

    pub(super) fn recent(&self) -> &RecentTicks {
        &self.recent
    }

    pub(super) fn tick_log_version(&self) -> ClientVersion {
        self.tick_log_version
    }

    pub(super) fn last_tick_log(&self) -> &TickLog<G> {
        &self.last
    }

    pub(super) fn checkpoints(&self) -> &VecDeque<Arc<Checkpoint<G>>> {
        &self.checkpoints
    }

    /// Makes a checkpoint of the world after the last tick.
    pub(super) fn checkpoint(&self, world: &World<G>) -> Checkpoint<G> {
        let lockstep = self.recent.mode() == Mode::Lockstep;
        let snapshot = if lockstep { world.long_snapshot() } else { world.snapshot() };
        Checkpoint { snapshot, inputs: self.last.inputs(), hash: world.hash() }
    }
}
