//! The zone's side. Give the [`SyncLog`] each turn and its events, and then have each [`SyncSender`] write.
//!
//! Events are sent within the budget, as in state sync. The shared world is the client's own state here,
//! so its turns and states go as fast as the client acknowledges them.

use std::collections::BTreeSet;
use std::sync::Arc;

use bytes::Bytes;
use zoneweave::codec::BitWriter;
use zoneweave::{EntityId, Game, Mode, State, Tick};
use zoneweave_engine::{TickLog, World};
use zoneweave_wire::full_sync::{Checkpoint, KIND, MAX_PIECES, NO_GAP, REPEATED_TICK_LOGS};
use zoneweave_wire::record::is_sendable;
use zoneweave_wire::reliable::{MAX_HEADER_BYTES, kind};
use zoneweave_wire::{Ack, Header, InputAck, MAX_RELIABLE_BYTES, Missed};

use super::SyncLog;
use crate::reliable::fair_queue::RemovalHold;
use crate::reliable::outbox::{Outbox, SendBudget};
use crate::reliable::unacked::{OnAck, ReliableBatch};

/// A longer turn goes as a parcel, so that the newest always fit one datagram.
const MAX_REPEATED: usize = 340;
const PIECE_BYTES: usize = 1024;
/// A state goes in datagrams only if it takes no more than so many ticks of the budget.
const MAX_STATE_TICKS: usize = 4;
/// A client that gets no state for this long is sent the next by parcel, which cannot be lost.
const MAX_BASE_AGE_MS: u64 = 2000;
/// A change that is too large for a parcel has this long to shrink, and then the client needs a new view.
const OVERSIZED_TIMEOUT_MS: u64 = 5000;

fn bytes(out: &BitWriter) -> Bytes {
    Bytes::copy_from_slice(out.bytes())
}

/// One tick of a view.
pub struct SyncOutput {
    /// The number of the first datagram.
    pub number: u16,
    /// The datagrams.
    pub datagrams: Vec<Bytes>,
    /// The parcels.
    pub reliable_batch: ReliableBatch,
    /// How many states or events were too large to send.
    pub oversized: u32,
    /// How many events were dropped because the budget could not carry them. The client is told.
    pub dropped_events: u64,
    /// Whether the client has stopped acknowledging parcels. The view must be ended.
    pub unread: bool,
}

/// One client's view.
pub struct SyncSender<G: Game> {
    view: u8,
    me: EntityId,
    number: u16,
    opened: Tick,
    acknowledged: bool,
    outbox: Outbox,
    /// The parcel that holds the world, until the first write.
    opening: Option<Bytes>,
    /// What the last tick's datagrams took.
    datagram_bytes: usize,
    /// A turn or a state could not be sent, so the client needs a new view.
    broken: bool,
    /// For a spectator: their public state and count of private edits, as last sent.
    spectator: Option<(G::Public, u64)>,
    /// The events of so many turns have been posted, or left for the client to make.
    shown: u64,
    /// For lockstep: the client is known to have stepped so many turns.
    stepped: u64,
    /// For lockstep: the client gets all turns before this one by parcel, if not otherwise.
    mended: u64,
    /// For lockstep: the later turns that it gets by parcel, as they are long.
    long_turns: BTreeSet<u64>,
    /// For rollback: the newest state that the client has, or will have by parcel.
    base: Option<Arc<Checkpoint<G>>>,
    /// For rollback: the state that a parcel is bringing. No other is sent until it has arrived.
    coming: Option<Arc<Checkpoint<G>>>,
}

impl<G: Game> SyncSender<G> {
    /// Begins a player's view with the world as it is, unless that is too large to send.
    pub fn open(
        (view, me): (u8, EntityId),
        (log, world): (&SyncLog<G>, &World<G>),
        missed: &Missed,
    ) -> Option<Self> {
        let (checkpoint, mut state, mut out) =
            (log.checkpoint(world), BitWriter::default(), BitWriter::default());
        (kind::WORLD, log.count()).encode(&mut out);
        world.setting().write(&mut out);
        log.last_tick_log().write(&TickLog::default(), &mut out);
        checkpoint.write(None, &mut state);
        out.extend(&state);
        if out.bytes().len() > MAX_RELIABLE_BYTES || !is_sendable(&state) {
            return None;
        }
        let mut outbox = Outbox::new(me);
        outbox.catch_up((&log.missed_by(me, missed), missed.arrived), std::iter::empty(), |_| None);
        Some(SyncSender {
            view,
            me,
            number: 0,
            opened: world.tick(),
            acknowledged: false,
            outbox,
            opening: Some(bytes(&out)),
            datagram_bytes: 0,
            broken: false,
            spectator: None,
            shown: log.count(),
            stepped: log.count(),
            mended: log.count(),
            long_turns: BTreeSet::new(),
            base: (log.mode() == Mode::Rollback).then(|| Arc::new(checkpoint)),
            coming: None,
        })
    }

    /// Ends the view, and returns the event parcels that its client is not known to have, with any
    /// notices of dropped ones.
    pub fn close(self, log: &SyncLog<G>, now: Tick) -> Vec<Bytes> {
        let unmade = log.events_after(self.stepped, self.me).filter(|event| event.stepped);
        self.outbox
            .close(now)
            .into_iter()
            .chain(unmade.map(|event| event.reliable.clone()))
            .collect()
    }

    /// Whether any ack of it has come.
    pub fn is_acknowledged(&self) -> bool {
        self.acknowledged
    }

    /// Its number.
    pub fn view(&self) -> u8 {
        self.view
    }

    /// The tick with which it began.
    pub fn opened(&self) -> Tick {
        self.opened
    }

    /// Hands the unacknowledged parcels over again.
    pub fn resend_reliables(&mut self) {
        self.outbox.reliable_queue.rewind();
    }

    /// A spectator's own state, if it has changed.
    fn spectator_reliable(&mut self, world: &World<G>) -> Option<Bytes> {
        let me = world.entity_outside(self.me)?;
        let is_sent = |(public, edits): &(G::Public, u64)| {
            public == me.public() && *edits == me.private_edits()
        };
        let plays = me.visit().is_some_and(|visit| visit.slot.is_some());
        if plays || self.spectator.as_ref().is_some_and(is_sent) {
            return None;
        }
        self.spectator = Some((me.public().clone(), me.private_edits()));
        let (state, mut out) = ((me.public().clone(), me.private().clone()), BitWriter::default());
        (kind::SPECTATOR, true).encode(&mut out);
        state.encode(&mut out);
        if !is_sendable(&out) {
            self.outbox.oversized += 1;
            out.clear();
            (kind::SPECTATOR, false).encode(&mut out);
        }
        Some(bytes(&out))
    }

    /// Takes an ack of this view, and says whether the client can go on from what it has.
    pub fn handle_ack(&mut self, log: &SyncLog<G>, ack: &Ack) -> bool {
        self.acknowledged = true;
        self.outbox.reliable_queue.acknowledge(ack.reliables, |_| {});
        if let Some(base) = &mut self.base {
            let is_acked = |checkpoint: &&Arc<Checkpoint<G>>| {
                checkpoint.snapshot.tick().0 as u32 == ack.earlier
            };
            let newer = |checkpoint: &&Arc<Checkpoint<G>>| {
                checkpoint.snapshot.tick() > base.snapshot.tick()
            };
            if let Some(acked) = log.checkpoints().chain(&self.coming).find(is_acked).filter(newer)
            {
                *base = acked.clone();
            }
            self.coming.take_if(|coming| coming.snapshot.tick() <= base.snapshot.tick());
            return !self.broken;
        }
        let behind = match ack.earlier {
            // In lockstep there is one datagram for each turn.
            NO_GAP => self.number.wrapping_sub(ack.number).wrapping_sub(1).into(),
            first => (log.count() as u32).wrapping_sub(first),
        };
        let first = log.count().saturating_sub(behind.into());
        self.stepped = self.stepped.max(first);
        while self.long_turns.first().is_some_and(|number| *number < first) {
            self.long_turns.pop_first();
        }
        if ack.earlier != NO_GAP && first >= self.mended {
            self.mended = log.count();
            let sent = std::mem::take(&mut self.long_turns);
            for number in (first..log.count()).filter(|number| !sent.contains(number)) {
                self.queue_turn(log, number);
                if self.broken {
                    break;
                }
            }
        }
        !self.broken
    }

    /// A client that lacks more turns than a world may take is sent the world instead.
    fn queue_turn(&mut self, log: &SyncLog<G>, number: u64) {
        let waiting = self.outbox.own_state_bytes() + MAX_HEADER_BYTES;
        match log.tick_log(number).filter(|tick_log| waiting + tick_log.len() <= MAX_RELIABLE_BYTES)
        {
            Some(tick_log) if !self.broken => {
                let mut out = BitWriter::default();
                (kind::TICK_LOG, number).encode(&mut out);
                out.blob(tick_log);
                self.outbox.push_own_state(bytes(&out), None);
            }
            _ => self.broken = true,
        }
    }

    /// Makes what the client is to get for the source's last turn, which the world has just run.
    pub fn write(
        &mut self,
        log: &SyncLog<G>,
        world: &World<G>,
        (input_ack, budget_bytes): (InputAck, usize),
    ) -> SyncOutput {
        let (tick, shown) = (world.tick(), std::mem::replace(&mut self.shown, log.count()));
        for event in log.events_after(shown, self.me).filter(|event| !event.stepped) {
            self.outbox.push_event(event.id, event.reliable.clone(), RemovalHold::Nothing);
        }
        let (info, opening) = (&world.setting().info, self.opening.take());
        // A newer state takes the place of one that could not yet be sent.
        let spectator =
            (self.outbox.own_state_bytes() == 0).then(|| self.spectator_reliable(world));
        match spectator.flatten() {
            Some(body) if opening.is_some() => {
                self.outbox.reliable_queue.push(body, OnAck::Nothing)
            }
            Some(body) => self.outbox.push_own_state(body, None),
            None => {}
        }
        let bodies = match self.base.clone() {
            Some(base) => pieces(self.state(log, &base, world, budget_bytes).bytes()),
            None => vec![self.newest_turns(log)],
        };
        let datagram_bytes = Some(self.datagram_bytes);
        let budget = SendBudget { world: info, now: tick, budget_bytes, datagram_bytes };
        let (_, dropped_events) = self.outbox.send(&budget);
        // The world goes last, so that the client has all the rest when it changes maps. It goes all at
        // once, as the client acknowledges nothing of the view before it.
        opening.into_iter().for_each(|body| self.outbox.reliable_queue.push(body, OnAck::Nothing));
        let (view, first) = (self.view, self.number);
        let datagram = |(body, index): (&BitWriter, u16)| {
            let (mut out, number) = (BitWriter::default(), first.wrapping_add(index));
            KIND.encode(&mut out);
            Header { view, number, tick, opening: None, reliables: None, input_ack }
                .encode(&mut out);
            out.extend(body);
            bytes(&out)
        };
        self.number = first.wrapping_add(bodies.len() as u16);
        let datagrams: Vec<_> = bodies.iter().zip(0..).map(datagram).collect();
        self.datagram_bytes = datagrams.iter().map(Bytes::len).sum();
        SyncOutput {
            number: first,
            datagrams,
            reliable_batch: self.outbox.reliable_queue.hand_over(),
            oversized: std::mem::take(&mut self.outbox.oversized),
            dropped_events,
            unread: self.outbox.reliable_queue.is_unread(info),
        }
    }

    fn newest_turns(&mut self, log: &SyncLog<G>) -> BitWriter {
        let (mut out, count) = (BitWriter::default(), REPEATED_TICK_LOGS.min(log.count()));
        out.bits(log.count(), 16);
        out.bits(count, 2);
        for number in log.count() - count..log.count() {
            let short = log.tick_log(number).filter(|tick_log| tick_log.len() <= MAX_REPEATED);
            out.blob(short.map_or(&[], |tick_log| tick_log));
            if short.is_none() && number + 1 == log.count() && number >= self.mended {
                self.long_turns.insert(number);
                self.queue_turn(log, number);
            }
        }
        out
    }

    /// The state for this tick's datagrams. It is empty if there is none, or if it goes by parcel.
    fn state(
        &mut self,
        log: &SyncLog<G>,
        base: &Checkpoint<G>,
        world: &World<G>,
        budget_bytes: usize,
    ) -> BitWriter {
        let (tick, mut out) = (world.tick(), BitWriter::default());
        let age = tick.since(base.snapshot.tick());
        let is_due = age > 0 && self.coming.is_none() && !self.broken;
        let Some(checkpoint) = log
            .checkpoints()
            .next()
            .filter(|checkpoint| is_due && checkpoint.snapshot.tick() == tick)
        else {
            return out;
        };
        let mut change = BitWriter::default();
        checkpoint.write(Some(base), &mut change);
        age.encode(&mut out);
        out.extend(&change);
        let max_bytes = budget_bytes.saturating_mul(MAX_STATE_TICKS).min(MAX_PIECES * PIECE_BYTES);
        if out.bytes().len() <= max_bytes && age <= world.setting().info.ticks(MAX_BASE_AGE_MS) {
            return out;
        }
        if !is_sendable(&change) {
            self.outbox.oversized += 1;
            self.broken = age > world.setting().info.ticks(OVERSIZED_TIMEOUT_MS);
        } else if budget_bytes > 0 {
            let mut reliable = BitWriter::default();
            (kind::CHECKPOINT, tick).encode(&mut reliable);
            reliable.blob(out.bytes());
            self.outbox.push_own_state(bytes(&reliable), None);
            self.coming = Some(checkpoint.clone());
        }
        BitWriter::default()
    }
}

/// The body of each datagram of a state. With no state, there is one that says so.
fn pieces(state: &[u8]) -> Vec<BitWriter> {
    let pieces: Vec<_> = state.chunks(PIECE_BYTES).collect();
    let body = |index: usize| {
        let mut out = BitWriter::default();
        out.number(pieces.len() as u64, 0);
        if let Some(piece) = pieces.get(index) {
            out.number(index as u64, 0);
            out.blob(piece);
        }
        out
    };
    (0..pieces.len().max(1)).map(body).collect()
}
