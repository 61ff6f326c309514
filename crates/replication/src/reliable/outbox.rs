//! All of one view's reliable traffic, and the rules for when its link cannot carry it.
//!
//! Events and other entities' large states are sent within the budget. Four classes share it
//! equally: the player's own events, other players' events, all other events, and states. Within a
//! class, entities share it equally. An event that waits too long is dropped, and the client is
//! told. A state is never dropped, though a newer version may replace it. The player's own state is
//! outside the budget, and is sent as fast as the client acknowledges it.
//!
//! Only what the client may see is ever queued, so timing here cannot reveal a concealed entity.

use bytes::Bytes;
use rustc_hash::{FxHashMap, FxHashSet};
use zoneweave::{EntityId, Tick, WorldInfo};
use zoneweave_engine::Slot;
use zoneweave_wire::pieces::{self, Part};
use zoneweave_wire::{
    EventId, MAX_RELIABLE_BYTES, MESSAGE_OVERHEAD_BYTES, RELIABLE_OVERHEAD_BYTES, reliable,
};

use super::dropped_events::DroppedEvents;
use super::fair_queue::{FairQueue, Payload, Pending, RemovalHold, Transfers};
use super::unacked::{OnAck, ReliableQueue};
use crate::fair_share::SourceClass;
use crate::version::StateVersion;

/// An event may wait this long, plus a millisecond for each `WAIT_BYTES_PER_MS` of its size.
const MAX_WAIT_MS: u64 = 5000;
const WAIT_BYTES_PER_MS: u64 = 16;
/// When an event expires, its entity's next events are dropped with it unless they are younger than
/// this. Otherwise each in turn would start sending with no time left to finish.
const FRESH_MS: u64 = 1000;
/// The most memory for the waiting events of one class.
const MAX_CLASS_BYTES: usize = 2 << 20;
/// How often waiting events are checked for expiry, and how often a client is told of dropped ones.
const EXPIRY_MS: u64 = 250;
const NOTICE_MS: u64 = 500;

/// The send window. The client's own state waits while this much of the budget is unacknowledged.
/// Other messages wait at one and a half times that, so that own state cannot shut them out.
const WINDOW_MS: u64 = 2000;
const MIN_WINDOW_BYTES: usize = 4 << 10;
const MIN_PIECE_BYTES: usize = 128;
const MAX_PIECE_BYTES: usize = 16 << 10;
/// For how many ticks a budget that nothing has used may be saved up.
const BURST_TICKS: u64 = 3;
/// Past this many events in one tick, they go to their entities' queues at once, so that the memory
/// limit applies.
const MAX_NEW_EVENTS: usize = 512;
/// An entity's large state is attached to at most one of its events in this many ticks.
const INTRODUCTION_TICKS: u64 = 96;

/// The index of the class of states. The classes of events come before it.
const STATES: usize = 3;

/// What a view may send in one tick.
pub struct SendBudget<'a> {
    pub world: &'a WorldInfo,
    pub now: Tick,
    /// With 0 the client is disconnected, and its events do not age.
    pub budget_bytes: usize,
    /// What the view's datagrams took in the last tick, or `None` if they wanted more than they got.
    pub datagram_bytes: Option<usize>,
}

impl SendBudget<'_> {
    fn budget_in(&self, millis: u64) -> usize {
        self.budget_bytes.min(MAX_RELIABLE_BYTES) * self.world.ticks(millis) as usize
    }

    /// The reliable channel's share: half of the budget, or nearly all that datagrams leave unused.
    fn share(&self) -> usize {
        let budget = self.budget_bytes.min(MAX_RELIABLE_BYTES);
        let left =
            self.datagram_bytes.map_or(0, |bytes| (budget - budget / 8).saturating_sub(bytes));
        left.max(budget / 2)
    }
}

/// What has not been sent.
#[derive(Default)]
struct Backlog {
    /// This tick's events. If all fit and no older message waits, they are sent in this order.
    new_events: Vec<(EntityId, Pending, RemovalHold)>,
    classes: [FairQueue; STATES + 1],
    /// How many bytes each class has sent. A class that was idle counts as having sent
    /// `served_floor`, so that it cannot save up.
    served: [u64; STATES + 1],
    served_floor: u64,
    own_state: FairQueue,
    transfers: Transfers,
    dropped: DroppedEvents,
    /// A token bucket: how many bytes may be sent now, and the tick at which it was last refilled.
    credit: isize,
    credited: Tick,
    next_expiry: Tick,
    /// The last tick at which the client was disconnected.
    disconnected: Tick,
    /// When the player came onto this map, if events of the previous map wait. The first send
    /// clears it.
    arrived: Option<Tick>,
    introduced: FxHashMap<EntityId, Tick>,
}

pub struct Outbox {
    me: EntityId,
    pub reliable_queue: ReliableQueue,
    /// Boxed, because every viewer is read on every tick and most have no reliable messages.
    backlog: Box<Backlog>,
    busy: bool,
    /// How many events and states were too large for a reliable message, since the last
    /// `take_oversized`.
    oversized: u32,
    /// The states among those, until they are tried again. There is at most one version of each.
    too_large: Vec<StateVersion>,
}

impl Outbox {
    pub fn new(me: EntityId) -> Outbox {
        let (reliable_queue, backlog, too_large) = Default::default();
        Outbox { me, reliable_queue, backlog, busy: false, oversized: 0, too_large }
    }

    /// Whether anything waits.
    #[inline]
    pub fn is_busy(&self) -> bool {
        self.busy
    }

    pub fn push_event(&mut self, id: EventId, body: Bytes, hold: RemovalHold) {
        self.busy = true;
        if body.len() > MAX_RELIABLE_BYTES {
            self.oversized += 1;
            return self.backlog.dropped.add(id.entity, 1);
        }
        let item = Pending { prefix: None, body, payload: Payload::Event(id.tick) };
        self.backlog.new_events.push((id.entity, item, hold));
        if self.backlog.new_events.len() > MAX_NEW_EVENTS {
            self.backlog.queue_new_events(self.me);
        }
    }

    /// Starts a view with what the client may have missed: the events and notices `carried` from
    /// its last view, and this zone's `recent` events. `find` gives an entity's net id and slot in
    /// this view.
    pub fn catch_up(
        &mut self,
        carried: &[Bytes],
        recent: Vec<(EventId, Bytes)>,
        arrived: Tick,
        find: impl Fn(EntityId) -> Option<(u16, Slot)>,
    ) {
        let mut events = Vec::new();
        for body in carried {
            if let Some(id) = EventId::of_reliable(body) {
                events.push((id, body.clone()));
            } else if let Some(tick) = reliable::tick_of_missed(body) {
                self.backlog.dropped.follow(tick);
                self.reliable_queue.push(body.clone(), OnAck::Event);
            }
        }
        events.extend(recent);
        let mut seen = FxHashSet::default();
        events.retain(|(id, _)| seen.insert(*id));
        events.sort_by_key(|(id, _)| id.tick);
        self.backlog.arrived = events.first().filter(|(id, _)| id.tick < arrived).map(|_| arrived);
        for (id, body) in events {
            let hold = match find(id.entity).filter(|_| id.tick >= arrived) {
                Some((net_id, slot)) => RemovalHold::Entity(net_id, slot),
                None if id.entity == self.me || id.is_broadcast() => RemovalHold::Nothing,
                None => RemovalHold::EarlierView,
            };
            self.push_event(id, body, hold);
        }
    }

    /// Whether to attach an entity's large state to its next event. It is true once in a while.
    pub fn introduce(&mut self, source: EntityId, now: Tick) -> bool {
        let until = self.backlog.introduced.entry(source).or_default();
        let due = *until <= now;
        if due {
            *until = now + INTRODUCTION_TICKS;
        }
        due
    }

    /// Queues the large state of the entity with a net id. The player's own is sent in the order in
    /// which it was queued.
    pub fn push_entity_state(
        &mut self,
        id: EntityId,
        version: StateVersion,
        prefix: [u8; 3],
        body: Bytes,
    ) {
        let payload = Payload::State(Some(version));
        self.push_state(id, Pending { prefix: Some(prefix), body, payload });
    }

    /// Queues a message that is outside the budget. In rollback and lockstep it has no `version`.
    pub fn push_own_state(&mut self, body: Bytes, version: Option<StateVersion>) {
        self.push_state(self.me, Pending { prefix: None, body, payload: Payload::State(version) });
    }

    fn push_state(&mut self, source: EntityId, item: Pending) {
        let Backlog { own_state, classes, .. } = &mut *self.backlog;
        let queue = if source == self.me { own_state } else { &mut classes[STATES] };
        queue.push(source, item, RemovalHold::Nothing);
        self.busy = true;
    }

    /// Sends a message at once, whatever the budget and the window.
    pub fn push_now(&mut self, body: Bytes) {
        self.reliable_queue.push(body, OnAck::Nothing);
    }

    /// How many bytes of the player's own state wait.
    pub fn own_state_bytes(&self) -> usize {
        self.backlog.own_state.bytes()
    }

    /// Sends a notice in place of a state that is too large.
    pub fn refuse(&mut self, notice: Bytes, version: StateVersion) {
        self.oversized += 1;
        self.too_large.push(version);
        self.push_now(notice);
    }

    /// The states for which a notice was sent, and which are not yet to be tried again.
    #[inline]
    pub fn too_large(&self) -> &[StateVersion] {
        &self.too_large
    }

    /// Takes those states, so that they can be tried again.
    pub fn take_too_large(&mut self) -> impl Iterator<Item = StateVersion> {
        self.too_large.drain(..)
    }

    /// Counts something that was too large to be queued.
    pub fn count_oversized(&mut self) {
        self.oversized += 1;
    }

    #[inline]
    pub fn take_oversized(&mut self) -> u32 {
        std::mem::take(&mut self.oversized)
    }

    /// The sizes of the other entities' states that wait.
    pub fn state_sizes(&self) -> impl Iterator<Item = usize> {
        self.backlog.classes[STATES].heads().map(|item| item.body.len())
    }

    pub fn has_waiting_state(&self) -> bool {
        !(self.backlog.own_state.is_empty() && self.backlog.classes[STATES].is_empty())
    }

    /// Drops the waiting states of other entities for which `cancel` says so.
    pub fn cancel_states(&mut self, mut cancel: impl FnMut(StateVersion) -> bool) {
        let Backlog { classes, transfers, .. } = &mut *self.backlog;
        let mut is_cancelled = |item: &&Pending| match item.payload {
            Payload::State(Some(version)) => cancel(version),
            _ => false,
        };
        classes[STATES].drop_oldest(transfers, |_, items, _| {
            items.iter().take_while(&mut is_cancelled).count()
        });
    }

    /// Whether the entity with this net id and slot has events that wait.
    pub fn holds(&self, net_id: u16, slot: Slot) -> bool {
        self.backlog.classes[..STATES].iter().any(|class| class.holds(net_id, slot))
    }

    /// Whether an entity that only an earlier view had has events that wait.
    pub fn has_earlier_view_events(&self) -> bool {
        self.backlog.classes[..STATES].iter().any(FairQueue::has_earlier_view_events)
    }

    /// Moves this tick's messages to the reliable queue. Returns how much of the budget they take,
    /// and how many events were dropped since the last call.
    #[inline]
    pub fn send(&mut self, budget: &SendBudget<'_>) -> (usize, u64) {
        if !self.busy {
            return (0, 0);
        }
        let taken = self.backlog.send(self.me, &mut self.reliable_queue, budget);
        self.busy = !self.backlog.is_empty();
        (taken, self.backlog.dropped.take_count())
    }

    /// The events and notices that the client is not known to have.
    pub fn close(self, now: Tick) -> Vec<Bytes> {
        let Backlog { new_events, classes, mut dropped, .. } = *self.backlog;
        let waiting = classes.into_iter().take(STATES).flat_map(FairQueue::into_bodies);
        let new = new_events.into_iter().map(|(_, item, _)| item.body);
        self.reliable_queue
            .into_events()
            .chain(waiting)
            .chain(new)
            .chain(dropped.take_notice(now))
            .collect()
    }
}

impl Backlog {
    fn is_empty(&self) -> bool {
        self.classes.iter().all(FairQueue::is_empty)
            && self.own_state.is_empty()
            && self.dropped.is_empty()
    }

    fn queue_new_events(&mut self, me: EntityId) {
        for (source, item, hold) in self.new_events.drain(..) {
            let class = &mut self.classes[SourceClass::of(source, Some(me)) as usize];
            class.push(source, item, hold);
            if class.bytes() > MAX_CLASS_BYTES {
                // Shrink to well below the limit, so that this is not repeated for every event.
                let lose = |source, count| self.dropped.add(source, count);
                class.shrink(MAX_CLASS_BYTES / 4 * 3, &mut self.transfers, lose);
            }
        }
    }

    #[inline(never)]
    fn send(
        &mut self,
        me: EntityId,
        reliable_queue: &mut ReliableQueue,
        budget: &SendBudget<'_>,
    ) -> usize {
        let (share, window) = (budget.share(), budget.budget_in(WINDOW_MS).max(MIN_WINDOW_BYTES));
        let max_ticks = if budget.datagram_bytes.is_some() { BURST_TICKS } else { 1 };
        let max_credit = (share * max_ticks as usize) as isize;
        let ticks =
            budget.now.since(std::mem::replace(&mut self.credited, budget.now)).min(max_ticks);
        let overdrawn = if ticks > 1 { 0 } else { -self.credit.min(0) };
        self.credit = (self.credit + (share * ticks as usize) as isize).min(max_credit);
        // The client changes maps once this tick's messages have come, so the previous map's events
        // must be sent now or never.
        let arrived = self.arrived.take();
        if arrived.is_some() {
            self.credit += window as isize / 2;
        }
        let before = self.credit;
        self.expire(budget);
        self.send_within_budget(me, reliable_queue, window + window / 2, budget);
        if let Some(arrived) = arrived {
            self.drop_previous_map(arrived);
        }
        for transfer in self.transfers.cancelled.drain(..) {
            reliable_queue
                .push(pieces::header(Part::Cancel, transfer).to_vec().into(), OnAck::Nothing);
        }
        while reliable_queue.bytes() < window
            && let Some((body, on_ack)) =
                self.own_state.pop((window / 2).min(MAX_PIECE_BYTES), &mut self.transfers)
        {
            reliable_queue.push(body, on_ack);
        }
        ((before - self.credit + overdrawn) as usize).min(share)
    }

    fn send_within_budget(
        &mut self,
        me: EntityId,
        reliable_queue: &mut ReliableQueue,
        window: usize,
        budget: &SendBudget<'_>,
    ) {
        if self.credit <= 0 || reliable_queue.bytes() >= window {
            return self.queue_new_events(me);
        }
        let (before, cost) =
            (self.credit, |body: &Bytes| (body.len() + RELIABLE_OVERHEAD_BYTES) as isize);
        if self.dropped.noticed() + budget.world.ticks(NOTICE_MS) <= budget.now
            && let Some(notice) = self.dropped.take_notice(budget.now)
        {
            self.credit -= cost(&notice);
            reliable_queue.push(notice, OnAck::Event);
        }
        let new_bytes: isize = self.new_events.iter().map(|(_, item, _)| cost(&item.body)).sum();
        if new_bytes <= self.credit && self.classes.iter().all(FairQueue::is_empty) {
            self.credit -= new_bytes;
            for (_, item, _) in self.new_events.drain(..) {
                reliable_queue.push(item.body, OnAck::Event);
            }
        }
        self.queue_new_events(me);
        while self.credit > 0 && reliable_queue.bytes() < window {
            let waiting = (0..=STATES).filter(|class| !self.classes[*class].is_empty());
            let served = |class: &usize| self.served[*class].max(self.served_floor);
            let Some(class) = waiting.min_by_key(served) else { break };
            self.served_floor = served(&class);
            let max_bytes = (self.credit as usize).clamp(MIN_PIECE_BYTES, MAX_PIECE_BYTES);
            let Some((body, on_ack)) = self.classes[class].pop(max_bytes, &mut self.transfers)
            else {
                break;
            };
            self.served[class] = self.served_floor + cost(&body) as u64;
            self.credit -= cost(&body);
            reliable_queue.push(body, on_ack);
        }
        if self.credit < before {
            self.credit -= MESSAGE_OVERHEAD_BYTES as isize;
        }
    }

    fn expire(&mut self, &SendBudget { world, now, budget_bytes, .. }: &SendBudget<'_>) {
        if budget_bytes == 0 {
            self.disconnected = now;
        }
        if now < self.next_expiry {
            return;
        }
        self.next_expiry = now + world.ticks(EXPIRY_MS);
        self.introduced.retain(|_, until| now < *until);
        let is_older = |item: &Pending, millis: u64| {
            let max_ticks = world.ticks(millis + item.body.len() as u64 / WAIT_BYTES_PER_MS);
            matches!(item.payload, Payload::Event(tick) if now.since(tick.max(self.disconnected)) > max_ticks)
        };
        for class in &mut self.classes[..STATES] {
            class.drop_oldest(&mut self.transfers, |source, items, _| {
                let expired = is_older(&items[0], MAX_WAIT_MS);
                let count =
                    items.iter().take_while(|item| expired && is_older(item, FRESH_MS)).count();
                self.dropped.add(source, count);
                count
            });
        }
    }

    fn drop_previous_map(&mut self, arrived: Tick) {
        let is_earlier =
            |item: &&Pending| matches!(item.payload, Payload::Event(tick) if tick < arrived);
        for class in &mut self.classes[..STATES] {
            class.drop_oldest(&mut self.transfers, |source, items, hold| {
                let earlier = items.iter().take_while(is_earlier);
                let count = if hold == RemovalHold::Nothing { 0 } else { earlier.count() };
                self.dropped.add(source, count);
                count
            });
        }
    }
}
