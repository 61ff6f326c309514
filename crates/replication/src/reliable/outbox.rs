//! All of one view's reliable traffic, and the rule for when its link cannot carry it.
//!
//! Events and other entities' large states are sent within the budget. Four classes share that equally:
//! the player's own events, other players', all other entities', and states. Within a class, entities
//! share it equally. An event that waits too long is dropped, and the client is told. A state is never
//! dropped, as a newer one takes its place. The player's own state is outside the budget, and goes as
//! fast as the client acknowledges it.
//!
//! Only what the client is entitled to is ever queued, so nothing here can depend on what is concealed.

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
use crate::snapshots::StateVersion;

/// An event may wait this long, and a millisecond more for each so many bytes of it.
const MAX_WAIT_MS: u64 = 5000;
const WAIT_BYTES_PER_MS: u64 = 16;
/// When one has waited longer, its entity's next events go with it unless they are fresher than this.
/// Otherwise each would be begun with no time left to finish it.
const FRESH_MS: u64 = 1000;
/// The most memory for the waiting events of one class.
const MAX_CLASS_BYTES: usize = 2 << 20;
/// How often waiting events are checked for their age, and how often a client is told of losses.
const EXPIRY_MS: u64 = 250;
const NOTICE_MS: u64 = 500;

/// The client's own state waits while this much of the budget is unacknowledged. All else waits at one
/// and a half times that, so that it always has room.
const WINDOW_MS: u64 = 2000;
const MIN_WINDOW_BYTES: usize = 4 << 10;
const MIN_PIECE_BYTES: usize = 128;
const MAX_PIECE_BYTES: usize = 16 << 10;
/// For how many ticks a budget that nothing has used may be saved up.
const BURST_TICKS: u64 = 3;
/// More events than this in one tick are sorted by entity at once, so that the limits apply.
const MAX_NEW_EVENTS: usize = 512;
/// A large state goes with one of its entity's events in this long, and not with each.
const INTRODUCTION_TICKS: u64 = 96;

/// The index of the class that follows those of events.
const STATES: usize = 3;

/// What a view may send in one tick.
pub struct SendBudget<'a> {
    pub world: &'a WorldInfo,
    pub now: Tick,
    /// With 0 the client is away, and events do not age.
    pub budget_bytes: usize,
    /// What the view's datagrams took in the last tick, or `None` if they wanted more than they got.
    pub datagram_bytes: Option<usize>,
}

impl SendBudget<'_> {
    fn budget_in(&self, millis: u64) -> usize {
        self.budget_bytes.min(MAX_RELIABLE_BYTES) * self.world.ticks(millis) as usize
    }

    /// Half of the budget, or nearly all that datagrams leave of it.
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
    /// This tick's events. If all fit and none waits, they go in this order.
    new_events: Vec<(EntityId, Pending, RemovalHold)>,
    classes: [FairQueue; STATES + 1],
    /// How much each class has sent. One that was idle catches up to `served_floor` for nothing.
    served: [u64; STATES + 1],
    served_floor: u64,
    own_state: FairQueue,
    transfers: Transfers,
    dropped: DroppedEvents,
    /// How many bytes may be sent now, and when that was last raised.
    credit: isize,
    credited: Tick,
    next_expiry: Tick,
    /// The last tick at which the client was away.
    away: Tick,
    /// Until the first write: events from before this tick are of the player's last map.
    arrived: Option<Tick>,
    introduced: FxHashMap<EntityId, Tick>,
}

pub struct Outbox {
    me: EntityId,
    pub reliable_queue: ReliableQueue,
    /// Apart, as every view is read on every tick and most have no parcels.
    backlog: Box<Backlog>,
    busy: bool,
    /// Counts what was too large for a parcel, until it is taken.
    pub oversized: u32,
    /// The states among those, until they are tried again. There is at most one for each track.
    pub too_large: Vec<StateVersion>,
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

    /// Starts with what the client may have missed: the events and notices that its last view left, and
    /// `recent` events. `net_id` finds an entity in this view.
    pub fn catch_up(
        &mut self,
        (carried, arrived): (&[Bytes], Tick),
        recent: impl Iterator<Item = (EventId, Bytes)>,
        net_id: impl Fn(EntityId) -> Option<(u16, Slot)>,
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
            let hold = match net_id(id.entity).filter(|_| id.tick >= arrived) {
                Some((net_id, slot)) => RemovalHold::Entity(net_id, slot),
                None if id.entity == self.me || id.is_broadcast() => RemovalHold::Nothing,
                None => RemovalHold::EarlierView,
            };
            self.push_event(id, body, hold);
        }
    }

    /// Whether an entity's large state is to go with its next event, as it has not lately.
    pub fn introduce(&mut self, source: EntityId, now: Tick) -> bool {
        let until = self.backlog.introduced.entry(source).or_default();
        let due = *until <= now;
        if due {
            *until = now + INTRODUCTION_TICKS;
        }
        due
    }

    /// Queues the state of an entity. The player's own is sent in the order in which it was queued.
    pub fn push_state(&mut self, source: EntityId, item: Pending) {
        let Backlog { own_state, classes, .. } = &mut *self.backlog;
        let queue = if source == self.me { own_state } else { &mut classes[STATES] };
        queue.push(source, item, RemovalHold::Nothing);
        self.busy = true;
    }

    pub fn push_own_state(&mut self, body: Bytes, version: Option<StateVersion>) {
        self.push_state(self.me, Pending { prefix: None, body, payload: Payload::State(version) });
    }

    /// How much of the player's own state waits.
    pub fn own_state_bytes(&self) -> usize {
        self.backlog.own_state.bytes()
    }

    /// Sends the notice that stands in for a state that is too large.
    pub fn refuse(&mut self, notice: Bytes, version: StateVersion) {
        self.oversized += 1;
        self.too_large.push(version);
        self.reliable_queue.push(notice, OnAck::Nothing);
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
        classes[STATES].drop_oldest(transfers, |_, items, _| match items[0].payload {
            Payload::State(Some(version)) => cancel(version).into(),
            _ => 0,
        });
    }

    /// Whether the entity at a place has events that wait.
    pub fn holds(&self, net_id: u16, slot: Slot) -> bool {
        self.backlog.classes[..STATES].iter().any(|class| class.holds(net_id, slot))
    }

    /// Whether an entity that only an earlier view had has events that wait.
    pub fn has_earlier_view_events(&self) -> bool {
        self.backlog.classes[..STATES].iter().any(FairQueue::has_earlier_view_events)
    }

    /// Moves this tick's parcels to the postbox. Returns how much of the budget they take, and how many
    /// events were dropped since the last time.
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
                // Well below the limit, so that this is not done for every event.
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
        let owed = if ticks > 1 { 0 } else { -self.credit.min(0) };
        self.credit = (self.credit + (share * ticks as usize) as isize).min(max_credit);
        // The client changes maps once this tick's parcels have come, so it is their last chance.
        let arrived = self.arrived.take();
        if arrived.is_some() {
            self.credit += window as isize / 2;
        }
        let before = self.credit;
        self.expire(budget);
        self.send_within_budget(me, reliable_queue, window + window / 2, budget);
        if let Some(arrived) = arrived {
            self.drop_last_map(arrived);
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
        ((before - self.credit + owed) as usize).min(share)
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
            self.new_events
                .drain(..)
                .for_each(|(_, item, _)| reliable_queue.push(item.body, OnAck::Event));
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
            self.away = now;
        }
        if now < self.next_expiry {
            return;
        }
        self.next_expiry = now + world.ticks(EXPIRY_MS);
        self.introduced.retain(|_, until| now < *until);
        let is_older = |item: &Pending, millis: u64| {
            let max_ticks = world.ticks(millis + item.body.len() as u64 / WAIT_BYTES_PER_MS);
            matches!(item.payload, Payload::Event(tick) if now.since(tick.max(self.away)) > max_ticks)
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

    fn drop_last_map(&mut self, arrived: Tick) {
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
