//! An instance's recent tick logs and events, already encoded.

use std::collections::VecDeque;

use bytes::Bytes;
use zoneweave::{EntityId, Mode};
use zoneweave_engine::Audience;
use zoneweave_wire::full_sync::MAX_KEPT;
use zoneweave_wire::{EventId, Missed};

pub struct RecentEvent {
    /// How many ticks there had been when it happened.
    count: u64,
    audience: Audience,
    pub id: EventId,
    /// Whether a lockstep client makes this event itself, by stepping its tick.
    pub made_by_client: bool,
    pub message: Bytes,
}

impl RecentEvent {
    fn is_for(&self, me: EntityId) -> bool {
        self.audience != Audience::Owner || self.id.entity == me
    }
}

pub struct RecentTicks {
    mode: Mode,
    /// How many ticks there have been. Tick logs are numbered from 0.
    count: u64,
    /// For lockstep, oldest first. Each is encoded against the one before.
    tick_logs: VecDeque<Bytes>,
    /// Oldest first.
    events: VecDeque<RecentEvent>,
}

impl RecentTicks {
    pub fn new(mode: Mode) -> RecentTicks {
        RecentTicks { mode, count: 0, tick_logs: VecDeque::new(), events: VecDeque::new() }
    }

    pub fn mode(&self) -> Mode {
        self.mode
    }

    pub fn count(&self) -> u64 {
        self.count
    }

    /// Counts a tick, and forgets the events that are now too old.
    pub fn begin_tick(&mut self) {
        self.count += 1;
        while self.events.pop_front_if(|e| e.count + (MAX_KEPT as u64) < self.count).is_some() {}
    }

    pub fn push_tick_log(&mut self, tick_log: Bytes) {
        if self.tick_logs.len() == MAX_KEPT {
            self.tick_logs.pop_front();
        }
        self.tick_logs.push_back(tick_log);
    }

    pub fn push_event(&mut self, id: EventId, audience: Audience, message: Bytes, shared: bool) {
        self.events.push_back(RecentEvent {
            count: self.count,
            audience,
            id,
            made_by_client: shared && self.mode == Mode::Lockstep,
            message,
        });
    }

    /// The tick log with a number, if it is still kept.
    pub fn tick_log(&self, number: u64) -> Option<&Bytes> {
        self.tick_logs.iter().rev().nth(self.count.checked_sub(number + 1)?.try_into().ok()?)
    }

    /// A player's events from after the first `count` ticks.
    pub fn events_after(&self, count: u64, me: EntityId) -> impl Iterator<Item = &RecentEvent> {
        let first = self.events.partition_point(|event| event.count <= count);
        self.events.range(first..).filter(move |event| event.is_for(me))
    }

    pub fn missed_by(&self, me: EntityId, missed: &Missed) -> Vec<Bytes> {
        let wanted = self.events.iter().filter(|event| {
            event.is_for(me)
                && (event.count == self.count || missed.covers(event.id, event.audience))
        });
        missed.events.iter().cloned().chain(wanted.map(|event| event.message.clone())).collect()
    }
}
