//! The part of a rollback or lockstep view that handles only encoded bytes: its datagram numbers, its
//! reliable channel, and in lockstep the repair of lost tick logs.

use std::collections::BTreeSet;

use bytes::Bytes;
use zoneweave::codec::BitWriter;
use zoneweave::{EntityId, Tick, WorldInfo};
use zoneweave_wire::full_sync::{self, NO_GAP, REPEATED_TICK_LOGS};
use zoneweave_wire::reliable::MAX_HEADER_BYTES;
use zoneweave_wire::{Ack, Header, InputAck, MAX_RELIABLE_BYTES, Missed};

use super::recent::RecentTicks;
use crate::reliable::{Outbox, ReliableBatch, RemovalHold, SendBudget};

/// A longer tick log goes as a reliable message, so that the repeated ones always fit one datagram.
const MAX_REPEATED_BYTES: usize = 340;

/// One tick of a rollback or lockstep view.
pub struct SyncOutput {
    /// The number of the first datagram.
    pub number: u16,
    /// The datagrams.
    pub datagrams: Vec<Bytes>,
    /// The reliable messages.
    pub reliable_batch: ReliableBatch,
    /// How many states or events were too large to send.
    pub oversized: u32,
    /// How many events were dropped because the budget could not carry them. The client is told.
    pub dropped_events: u64,
    /// Whether the client has stopped acknowledging reliable messages. The view must be closed.
    pub unread: bool,
}

pub struct SyncStream {
    view: u8,
    me: EntityId,
    next_number: u16,
    acknowledged: bool,
    outbox: Outbox,
    /// The message that holds the world, until the first tick is sent.
    opening: Option<Bytes>,
    /// What the last tick's datagrams took.
    datagram_bytes: usize,
    /// A tick log or a checkpoint could not be sent, so the client needs a new view.
    broken: bool,
    /// The events of this many ticks have been queued, or left for the client to make.
    events_queued: u64,
    /// For lockstep: the client is known to have stepped this many ticks.
    stepped: u64,
    /// For lockstep: each tick log before this number has either arrived or been queued as a reliable
    /// message.
    repaired: u64,
    /// For lockstep: the later tick logs that were queued as reliable messages because they are long.
    long_tick_logs: BTreeSet<u64>,
}

impl SyncStream {
    pub fn new(
        view: u8,
        me: EntityId,
        opening: Bytes,
        recent: &RecentTicks,
        missed: &Missed,
    ) -> SyncStream {
        let mut outbox = Outbox::new(me);
        outbox.catch_up(&recent.missed_by(me, missed), Vec::new(), missed.arrived, |_| None);
        SyncStream {
            view,
            me,
            next_number: 0,
            acknowledged: false,
            outbox,
            opening: Some(opening),
            datagram_bytes: 0,
            broken: false,
            events_queued: recent.count(),
            stepped: recent.count(),
            repaired: recent.count(),
            long_tick_logs: BTreeSet::new(),
        }
    }

    /// The events that the client is not known to have received or made, with any notices.
    pub fn close(self, recent: &RecentTicks, now: Tick) -> Vec<Bytes> {
        let mut events = self.outbox.close(now);
        let unmade =
            recent.events_after(self.stepped, self.me).filter(|event| event.made_by_client);
        events.extend(unmade.map(|event| event.message.clone()));
        events
    }

    pub fn view(&self) -> u8 {
        self.view
    }

    pub fn me(&self) -> EntityId {
        self.me
    }

    pub fn is_acknowledged(&self) -> bool {
        self.acknowledged
    }

    pub fn is_broken(&self) -> bool {
        self.broken
    }

    pub fn set_broken(&mut self) {
        self.broken = true;
    }

    pub fn count_oversized(&mut self) {
        self.outbox.count_oversized();
    }

    pub fn resend_reliables(&mut self) {
        self.outbox.reliable_queue.rewind();
    }

    pub fn handle_ack(&mut self, ack: &Ack) {
        self.acknowledged = true;
        self.outbox.reliable_queue.acknowledge(ack.reliables, |_| {});
    }

    /// For lockstep: notes how far the client has stepped. If it lacks a tick log, queues that one and
    /// all after it as reliable messages.
    pub fn repair(&mut self, recent: &RecentTicks, ack: &Ack) {
        let behind = match ack.earlier {
            // There is one datagram for each tick, so datagram numbers measure the distance too.
            NO_GAP => self.next_number.wrapping_sub(ack.number).wrapping_sub(1).into(),
            first_missing => (recent.count() as u32).wrapping_sub(first_missing),
        };
        let first = recent.count().saturating_sub(behind.into());
        self.stepped = self.stepped.max(first);
        while self.long_tick_logs.first().is_some_and(|number| *number < first) {
            self.long_tick_logs.pop_first();
        }
        if ack.earlier != NO_GAP && first >= self.repaired {
            self.repaired = recent.count();
            let queued = std::mem::take(&mut self.long_tick_logs);
            for number in (first..recent.count()).filter(|number| !queued.contains(number)) {
                self.queue_tick_log(recent, number);
                if self.broken {
                    break;
                }
            }
        }
    }

    /// Breaks the view if the tick log is no longer kept, or if the waiting ones would be larger than
    /// a whole world may be. A new view is then the cheaper way to catch up.
    fn queue_tick_log(&mut self, recent: &RecentTicks, number: u64) {
        let waiting = self.outbox.own_state_bytes() + MAX_HEADER_BYTES;
        match recent.tick_log(number).filter(|log| waiting + log.len() <= MAX_RELIABLE_BYTES) {
            Some(log) if !self.broken => self.queue_state(full_sync::tick_log_message(number, log)),
            _ => self.broken = true,
        }
    }

    /// Queues the new events that the client will not make itself.
    pub fn queue_events(&mut self, recent: &RecentTicks) {
        let queued = std::mem::replace(&mut self.events_queued, recent.count());
        for event in recent.events_after(queued, self.me).filter(|event| !event.made_by_client) {
            self.outbox.push_event(event.id, event.message.clone(), RemovalHold::Nothing);
        }
    }

    pub fn has_state_waiting(&self) -> bool {
        self.outbox.own_state_bytes() > 0
    }

    /// Queues a message outside the budget.
    pub fn queue_state(&mut self, message: Bytes) {
        self.outbox.push_own_state(message, None);
    }

    /// Queues a spectator's own state. The first must reach the client before the world does.
    pub fn queue_spectator(&mut self, message: Bytes) {
        match self.opening {
            Some(_) => self.outbox.push_now(message),
            None => self.queue_state(message),
        }
    }

    /// The body of this tick's lockstep datagram. Queues the newest tick log if it is too long for that.
    pub fn lockstep_body(&mut self, recent: &RecentTicks) -> BitWriter {
        let end = recent.count();
        let short = |number| recent.tick_log(number).filter(|log| log.len() <= MAX_REPEATED_BYTES);
        if end > self.repaired && short(end - 1).is_none() {
            self.long_tick_logs.insert(end - 1);
            self.queue_tick_log(recent, end - 1);
        }
        let ages = (0..REPEATED_TICK_LOGS.min(end) as usize).rev();
        let tick_logs = ages.map(|age| short(end - 1 - age as u64).map_or(&[][..], |log| log));
        full_sync::lockstep_body(end, tick_logs)
    }

    /// Sends one datagram for each of `bodies`, and the reliable messages that are due.
    pub fn send(
        &mut self,
        bodies: &[BitWriter],
        world: &WorldInfo,
        tick: Tick,
        input_ack: InputAck,
        budget_bytes: usize,
    ) -> SyncOutput {
        let datagram_bytes = Some(self.datagram_bytes);
        let budget = SendBudget { world, now: tick, budget_bytes, datagram_bytes };
        let (_, dropped_events) = self.outbox.send(&budget);
        // The world goes last, so that the client has the other messages when it changes maps. It
        // ignores the send window, because the client acknowledges nothing until it has the world.
        if let Some(opening) = self.opening.take() {
            self.outbox.push_now(opening);
        }
        let (first, mut datagrams) = (self.next_number, Vec::with_capacity(bodies.len()));
        for body in bodies {
            let (view, number) = (self.view, self.next_number);
            let header = Header { view, number, tick, opening: None, reliables: None, input_ack };
            datagrams.push(full_sync::datagram(&header, body));
            self.next_number = number.wrapping_add(1);
        }
        self.datagram_bytes = datagrams.iter().map(Bytes::len).sum();
        SyncOutput {
            number: first,
            datagrams,
            reliable_batch: self.outbox.reliable_queue.hand_over(),
            oversized: self.outbox.take_oversized(),
            dropped_events,
            unread: self.outbox.reliable_queue.is_unread(world),
        }
    }
}
