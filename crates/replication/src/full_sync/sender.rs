//! One client's view of a rollback or lockstep instance.

use std::sync::Arc;

use bytes::Bytes;
use zoneweave::codec::BitWriter;
use zoneweave::{EntityId, Game, Mode, State, Tick};
use zoneweave_engine::{EntityExt, World};
use zoneweave_wire::full_sync::{self, Checkpoint, MAX_PIECES, Opening, PIECE_BYTES};
use zoneweave_wire::{Ack, InputAck, Missed};

use super::SyncLog;
use super::stream::{SyncOutput, SyncStream};

/// A checkpoint goes in datagrams only if it takes no more than this many ticks of the budget.
const MAX_CHECKPOINT_TICKS: usize = 4;
/// Once a client's baseline is this old, its next checkpoint is a reliable message, which cannot be lost.
const MAX_BASELINE_AGE_MS: u64 = 2000;
/// A delta that is too large even for a reliable message has this long to shrink. After that the client
/// needs a new view.
const OVERSIZED_TIMEOUT_MS: u64 = 5000;

/// Writes one client's view.
pub struct SyncSender<G: Game> {
    stream: SyncStream,
    opened: Tick,
    /// For a spectator: their public state and count of private edits, as last sent.
    spectator: Option<(G::Public, u64)>,
    /// `None` in lockstep.
    rollback: Option<RollbackBaseline<G>>,
}

impl<G: Game> SyncSender<G> {
    /// Begins a player's view with the world as it is, unless that is too large to send.
    pub fn open(
        view: u8,
        me: EntityId,
        log: &SyncLog<G>,
        world: &World<G>,
        missed: &Missed,
    ) -> Option<Self> {
        let (checkpoint, recent) = (log.checkpoint(world), log.recent());
        let (last, at) = (log.last_tick_log(), log.tick_log_version());
        let opening = Opening::encode(recent.count(), world.setting(), last, &checkpoint, at)?;
        Some(SyncSender {
            stream: SyncStream::new(view, me, opening, recent, missed),
            opened: world.tick(),
            spectator: None,
            rollback: (recent.mode() == Mode::Rollback)
                .then(|| RollbackBaseline { acked: Arc::new(checkpoint), in_reliable: None }),
        })
    }

    /// Ends the view, and returns the events that its client is not known to have, with any notices of
    /// dropped ones.
    pub fn close(self, log: &SyncLog<G>, now: Tick) -> Vec<Bytes> {
        self.stream.close(log.recent(), now)
    }

    /// Whether any ack of the view has come.
    pub fn is_acknowledged(&self) -> bool {
        self.stream.is_acknowledged()
    }

    /// The view's number.
    pub fn view(&self) -> u8 {
        self.stream.view()
    }

    /// The tick at which the view began.
    pub fn opened(&self) -> Tick {
        self.opened
    }

    /// Sends the unacknowledged reliable messages again, as the path to the client has changed.
    pub fn resend_reliables(&mut self) {
        self.stream.resend_reliables();
    }

    /// Takes an ack of this view, and says whether the client can go on from what it has.
    pub fn handle_ack(&mut self, log: &SyncLog<G>, ack: &Ack) -> bool {
        self.stream.handle_ack(ack);
        match &mut self.rollback {
            Some(baseline) => baseline.handle_ack(log, ack),
            None => self.stream.repair(log.recent(), ack),
        }
        !self.stream.is_broken()
    }

    /// Makes what the client is to get for the log's last tick, which the world has just run.
    pub fn write(
        &mut self,
        log: &SyncLog<G>,
        world: &World<G>,
        input_ack: InputAck,
        budget_bytes: usize,
    ) -> SyncOutput {
        self.stream.queue_events(log.recent());
        // While one version waits no other is queued, so that a slow client skips to the newest.
        if !self.stream.has_state_waiting() {
            self.update_spectator(world);
        }
        let bodies = match &mut self.rollback {
            Some(baseline) => {
                let delta = baseline.next_delta(log, world, budget_bytes, &mut self.stream);
                full_sync::rollback_bodies(delta.as_ref().map_or(&[], BitWriter::bytes))
            }
            None => vec![self.stream.lockstep_body(log.recent())],
        };
        self.stream.send(&bodies, &world.setting().info, world.tick(), input_ack, budget_bytes)
    }

    /// Queues a spectator's own state, if it has changed.
    fn update_spectator(&mut self, world: &World<G>) {
        let Some(me) = world.server_only_entity(self.stream.me()) else { return };
        let plays = me.visit().is_some_and(|visit| visit.slot.is_some());
        let is_sent = |(public, edits): &(G::Public, u64)| {
            public.state_eq(me.public()) && *edits == me.private_edits()
        };
        if plays || self.spectator.as_ref().is_some_and(is_sent) {
            return;
        }
        self.spectator = Some((me.public().clone(), me.private_edits()));
        let message = full_sync::spectator_message::<G>(me.public(), me.private());
        if message.is_none() {
            self.stream.count_oversized();
        }
        self.stream.queue_spectator(message.unwrap_or_else(full_sync::spectator_too_large));
    }
}

/// The checkpoint against which a rollback client's next is encoded.
struct RollbackBaseline<G: Game> {
    /// The newest that the client has acknowledged, or else the one that opened the view.
    acked: Arc<Checkpoint<G>>,
    /// One that a reliable message is carrying. No other is sent until it has arrived.
    in_reliable: Option<Arc<Checkpoint<G>>>,
}

impl<G: Game> RollbackBaseline<G> {
    fn handle_ack(&mut self, log: &SyncLog<G>, ack: &Ack) {
        let is_named = |checkpoint: &&Arc<Checkpoint<G>>| checkpoint.tick().0 as u32 == ack.earlier;
        let named =
            log.checkpoints().iter().rfind(is_named).or(self.in_reliable.as_ref().filter(is_named));
        if let Some(named) = named
            && named.tick() > self.acked.tick()
        {
            self.acked = named.clone();
        }
        self.in_reliable.take_if(|checkpoint| checkpoint.tick() <= self.acked.tick());
    }

    /// The delta for this tick's datagrams, if a checkpoint is due and small enough. A larger one is
    /// queued as a reliable message.
    fn next_delta(
        &mut self,
        log: &SyncLog<G>,
        world: &World<G>,
        budget_bytes: usize,
        stream: &mut SyncStream,
    ) -> Option<BitWriter> {
        let (tick, info) = (world.tick(), &world.setting().info);
        let age = tick.since(self.acked.tick());
        if age == 0 || self.in_reliable.is_some() || stream.is_broken() {
            return None;
        }
        let checkpoint = log.checkpoints().back().filter(|checkpoint| checkpoint.tick() == tick)?;
        let (delta, is_sendable) = checkpoint.encode_delta(&self.acked);
        let max_bytes =
            budget_bytes.saturating_mul(MAX_CHECKPOINT_TICKS).min(MAX_PIECES * PIECE_BYTES);
        if delta.bytes().len() <= max_bytes && age <= info.ticks(MAX_BASELINE_AGE_MS) {
            return Some(delta);
        }
        if !is_sendable {
            stream.count_oversized();
            if age > info.ticks(OVERSIZED_TIMEOUT_MS) {
                stream.set_broken();
            }
        } else if budget_bytes > 0 {
            stream.queue_state(full_sync::checkpoint_message(tick, delta.bytes()));
            self.in_reliable = Some(checkpoint.clone());
        }
        None
    }
}
