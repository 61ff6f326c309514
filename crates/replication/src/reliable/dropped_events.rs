//! Counts the events that were dropped for one client, until the client is told of them.

use std::collections::BTreeMap;

use bytes::Bytes;
use zoneweave::{EntityId, Tick};
use zoneweave_wire::reliable::{self, EventId};

use crate::keep_fair_share;

/// One notice names this many entities, and gives one count for all the rest.
const MAX_NAMED: usize = 32;
/// A player who changes zones carries their unacknowledged events, which go into a commit and so
/// are limited to this. The limit grows by the size of the largest event, up to double, because one
/// large event may be in flight to any client. The largest of the player's own events is not
/// counted at all.
const MAX_CARRIED_BYTES: usize = 64 << 10;
/// How many unacknowledged notices of dropped events the player carries. The newest are kept.
const MAX_CARRIED_NOTICES: usize = 16;

#[derive(Default)]
pub(crate) struct DroppedEvents {
    named: BTreeMap<EntityId, u64>,
    unnamed: u64,
    /// How many events were dropped since the last `take_count`.
    uncounted: u64,
    /// The tick of the last notice. Each notice has a later tick, which lets a client detect a
    /// repeat.
    noticed: Tick,
}

impl DroppedEvents {
    pub fn add(&mut self, source: EntityId, count: usize) {
        if count == 0 {
            return;
        }
        self.uncounted += count as u64;
        if self.named.len() < MAX_NAMED || self.named.contains_key(&source) {
            *self.named.entry(source).or_default() += count as u64;
        } else {
            self.unnamed += count as u64;
        }
    }

    pub fn is_empty(&self) -> bool {
        self.named.is_empty()
    }

    pub fn noticed(&self) -> Tick {
        self.noticed
    }

    /// Makes later notices follow one that an earlier view sent.
    pub fn follow(&mut self, notice: Tick) {
        self.noticed = self.noticed.max(notice);
    }

    pub fn take_count(&mut self) -> u64 {
        std::mem::take(&mut self.uncounted)
    }

    pub fn take_notice(&mut self, now: Tick) -> Option<Bytes> {
        if self.is_empty() {
            return None;
        }
        self.noticed = now.max(self.noticed + 1);
        let (named, unnamed) = (std::mem::take(&mut self.named), std::mem::take(&mut self.unnamed));
        Some(reliable::missed(&named, unnamed, self.noticed))
    }
}

/// Trims a closed view's unacknowledged events to what its player may carry to another zone. The
/// entities that emitted most lose theirs first, and a notice tells the client. Returns how many
/// events were dropped.
pub fn trim_carried(reliables: &mut Vec<Bytes>, me: EntityId, now: Tick) -> u64 {
    let (mut dropped, mut notices, mut events) = (DroppedEvents::default(), Vec::new(), Vec::new());
    for body in reliables.drain(..) {
        if let Some(id) = EventId::of_reliable(&body) {
            events.push((id.entity, body.len(), body));
        } else if let Some(tick) = reliable::tick_of_missed(&body) {
            dropped.follow(tick);
            notices.push(body);
        }
    }
    let own = events.iter_mut().filter(|(source, ..)| *source == me);
    if let Some((_, weight, _)) = own.max_by_key(|(_, weight, _)| *weight) {
        *weight = 0;
    }
    let largest = events.iter().map(|(_, weight, _)| *weight).max().unwrap_or(0);
    let room = MAX_CARRIED_BYTES + largest.min(MAX_CARRIED_BYTES);
    let trimmed =
        keep_fair_share(&mut events, room, Some(me), |(source, weight, _)| (*source, *weight));
    for (source, ..) in trimmed {
        dropped.add(source, 1);
    }
    notices.extend(dropped.take_notice(now + 1));
    reliables.extend(events.into_iter().map(|(.., body)| body));
    reliables.extend(notices.drain(notices.len().saturating_sub(MAX_CARRIED_NOTICES)..));
    dropped.take_count()
}
