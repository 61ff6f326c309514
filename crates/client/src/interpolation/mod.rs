//! Entity interpolation: the other entities as they are drawn, a little in the past.
//!
//! Snapshots say what is in view now. The interpolator plays that back at render time, with each event
//! between its entity's `Entered` and `Left`. It keeps entities by entity id, not by net id, so they
//! carry on unbroken from one view to the next, as at a handoff.

mod flickers;
mod index;
mod revision;
mod seen_events;
#[cfg(test)]
mod tests;

use std::collections::VecDeque;

use slab::Slab;
use zoneweave::codec::BitWriter;
use zoneweave::internal::OtherExt;
use zoneweave::{Body, EntityId, Game, Other, State, Tick, Vec3, WorldInfo};
use zoneweave_engine::{PublicWorld, StateHistory, SubTick, Version};
use zoneweave_mirror::Mirror;
use zoneweave_wire::EventId;
use zoneweave_wire::record::Record;

use self::flickers::Flickers;
use self::index::EntityIndex;
use self::revision::Revision;
use self::seen_events::SeenEvents;
use crate::ClientEvent;
use crate::events::Events;
use crate::smoothing::ErrorSmoothing;

/// An unconfirmed entity leaves after this long, even if the new view is still not complete.
const UNCONFIRMED_MS: u64 = 5000;
/// For how long two zones may disagree about an entity only because one of them has it as a ghost.
const GHOST_LAG_MS: u64 = 300;

/// Whether the present view has an entity.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
enum Presence {
    /// It has, under this net id.
    InView(usize),
    /// Not yet. The entity is known as of this tick, from an earlier view or from an event.
    Unconfirmed(Tick),
    /// The entity is out of view from this tick on.
    Gone(Tick),
}

/// The time that is being drawn.
#[derive(Clone, Copy, Default)]
struct RenderTime {
    now_us: u64,
    sub_tick: SubTick,
}

struct RemoteEntity<P> {
    history: StateHistory<P>,
    presence: Presence,
    /// The hash of the state that the game was last told of, once the entity has entered.
    shown: Option<u64>,
    /// Whether `shown` is of the history's last version, so that playback need not read the history.
    caught_up: bool,
    /// Whether an event of it is due, so that it must enter even if its history starts later.
    must_enter: bool,
    /// When to overwrite the history with the view's version. It is set when a view gives a version
    /// that is no newer than the history, which may be only because the new zone's ghost lags.
    recheck: Option<Tick>,
    smoothing: ErrorSmoothing,
    revision: Revision,
}

impl<P: State> RemoteEntity<P> {
    fn sample(&self, sub_tick: SubTick) -> (Body, &P) {
        let earliest = || (self.history.earliest().body, self.history.earliest().state);
        self.history.sample(sub_tick).unwrap_or_else(earliest)
    }

    fn state_hash(&self, tick: Tick) -> u64 {
        self.history.at(tick).unwrap_or_else(|| self.history.earliest()).state_hash
    }

    fn extend(&mut self, record: Record<P>, drawn: RenderTime) {
        let was = self.sample(drawn.sub_tick).0;
        record.extend(&mut self.history);
        self.smooth_from(was, drawn);
    }

    /// Makes the history agree with `version` from `tick` on.
    fn overwrite(
        &mut self,
        version: &Version<'_, P>,
        tick: Tick,
        drawn: RenderTime,
        scratch: &mut BitWriter,
    ) {
        let was = self.sample(drawn.sub_tick).0;
        self.history.record((tick, tick), version.body_at(tick), Some(version.state), scratch);
        self.smooth_from(was, drawn);
    }

    /// Hides the jump that a change of history causes in the drawn position, unless it is a teleport.
    fn smooth_from(&mut self, was: Body, drawn: RenderTime) {
        self.caught_up = false;
        self.revision.handle_drawn(self.state_hash(drawn.sub_tick.tick()));
        let is = self.sample(drawn.sub_tick).0;
        if was.warps != is.warps {
            self.smoothing = ErrorSmoothing::default();
        } else if was.pos != is.pos && self.shown.is_some() {
            self.smoothing.absorb(drawn.now_us, was.pos, is.pos);
        }
    }
}

/// A game event that has arrived.
pub struct Incoming<G: Game> {
    pub id: EventId,
    pub event: G::Event,
    /// Its entity as of a tick, in case the client lacks the entity.
    pub source: Option<(Record<G::Public>, Tick)>,
}

pub struct Interpolator<G: Game> {
    world: WorldInfo,
    view_radius_mm: i32,
    entities: Slab<RemoteEntity<G::Public>>,
    index: EntityIndex,
    /// How many of the entities the game has been told of.
    entered: usize,
    /// Past the revision of every entity that has been removed, so that a reused key has a new one.
    first_revision: u64,
    /// The events that are not yet due, by tick and then in the order in which they came.
    queued: VecDeque<(Tick, EntityId, G::Event)>,
    seen: SeenEvents,
    flickers: Flickers,
    drawn: RenderTime,
    /// The last tick that was played back.
    played: Tick,
    scratch: BitWriter,
}

impl<G: Game> Interpolator<G> {
    pub fn new(world: WorldInfo, view_radius_mm: i32) -> Self {
        Interpolator {
            world,
            view_radius_mm,
            entities: Slab::new(),
            index: EntityIndex::default(),
            entered: 0,
            first_revision: 0,
            queued: VecDeque::new(),
            seen: SeenEvents::new(world),
            flickers: Flickers::default(),
            drawn: RenderTime::default(),
            played: Tick(0),
            scratch: BitWriter::default(),
        }
    }

    pub fn visible(&self) -> usize {
        self.entered
    }

    pub fn flickers(&self) -> u64 {
        self.flickers.count()
    }

    /// Says whether the entities are predicted, as they are in rollback.
    pub fn set_predicted(&mut self, predicted: bool) {
        self.flickers.set_paused(predicted);
    }

    pub fn get(&self, id: EntityId) -> Option<Other<'_, G>> {
        self.draw(id, self.index.get(id)?)
    }

    /// Every entity that has entered, in order of id.
    pub fn iter(&self) -> impl Iterator<Item = Other<'_, G>> {
        self.index.iter().filter_map(|(id, key)| self.draw(id, key))
    }

    /// As `iter`, with each entity's key in the slab, and its revision.
    pub fn iter_slots(&self) -> impl Iterator<Item = (Other<'_, G>, usize, u64)> {
        self.index.iter().filter_map(|(id, key)| {
            Some((self.draw(id, key)?, key, self.entities[key].revision.count()))
        })
    }

    pub fn position_at(&self, id: EntityId, tick: Tick) -> Option<Vec3> {
        let entity = &self.entities[self.index.get(id)?];
        entity.shown?;
        Some(entity.sample(SubTick::of(tick)).0.pos)
    }

    fn draw(&self, id: EntityId, key: usize) -> Option<Other<'_, G>> {
        let entity = &self.entities[key];
        entity.shown?;
        let (body, public) = entity.sample(self.drawn.sub_tick);
        Some(Other::new(id, body.pos + entity.smoothing.at(self.drawn.now_us), body.vel, public))
    }

    fn insert(&mut self, id: EntityId, record: Record<G::Public>, presence: Presence) -> usize {
        let history = record.into_history();
        let key = self.entities.insert(RemoteEntity {
            revision: Revision::new(self.first_revision, history.earliest().state_hash),
            history,
            presence,
            shown: None,
            caught_up: false,
            must_enter: false,
            recheck: None,
            smoothing: ErrorSmoothing::default(),
        });
        self.index.insert(id, key);
        key
    }

    /// Takes a version of an entity from the snapshot of `tick`.
    pub fn update(&mut self, net_id: usize, id: EntityId, record: Record<G::Public>, tick: Tick) {
        let Some(key) = self.index.get(id) else {
            self.insert(id, record, Presence::InView(net_id));
            return;
        };
        let entity = &mut self.entities[key];
        entity.presence = Presence::InView(net_id);
        if record.since > entity.history.latest().since {
            entity.recheck = None;
        } else if entity.recheck.is_none() {
            entity.recheck = Some(tick + self.world.ticks(GHOST_LAG_MS));
        }
        entity.extend(record, self.drawn);
    }

    /// Has an entity leave at `tick`, unless it has since come back under another net id.
    pub fn remove(&mut self, net_id: usize, id: EntityId, tick: Tick) {
        if let Some(key) = self.index.get(id)
            && self.entities[key].presence == Presence::InView(net_id)
        {
            self.entities[key].presence = Presence::Gone(tick);
        }
    }

    /// Has an entity leave at `tick`, whatever its net id, because its state is too large to send.
    pub fn withdraw(&mut self, id: EntityId, tick: Tick) {
        if let Some(key) = self.index.get(id) {
            self.entities[key].presence = Presence::Gone(tick);
        }
    }

    /// Takes every entity but `me` from a world that the client steps. In rollback, the same tick may
    /// come again with other states.
    pub fn follow(&mut self, public_world: &PublicWorld<G::Public>, me: EntityId) {
        let tick = public_world.tick();
        for (_, entity) in &mut self.entities {
            if !matches!(entity.presence, Presence::Gone(_)) {
                entity.presence = Presence::Gone(tick);
            }
        }
        for (slot, replica) in public_world.replicas() {
            if replica.removed || replica.id == me {
                continue;
            }
            let key = match self.index.get(replica.id) {
                Some(key) => key,
                None => {
                    self.insert(replica.id, replica.history.latest().into(), Presence::InView(slot))
                }
            };
            let entity = &mut self.entities[key];
            entity.presence = Presence::InView(slot);
            entity.overwrite(&replica.history.latest(), tick, self.drawn, &mut self.scratch);
        }
    }

    /// A new view has begun. Every entity stays, unconfirmed, until that view is complete.
    pub fn begin_view(&mut self, tick: Tick) {
        for (_, entity) in &mut self.entities {
            if matches!(entity.presence, Presence::InView(_)) {
                entity.presence = Presence::Unconfirmed(tick);
            }
        }
    }

    /// After a snapshot: has the unconfirmed entities leave if the view is `complete` without them, and
    /// makes the rechecks that are due.
    pub fn check_against(&mut self, mirror: &Mirror<G>, complete: bool) {
        let (tick, timeout) = (mirror.tick(), self.world.ticks(UNCONFIRMED_MS));
        for (_, entity) in &mut self.entities {
            match entity.presence {
                Presence::Unconfirmed(since)
                    if (complete && since <= tick) || since + timeout < tick =>
                {
                    entity.presence = Presence::Gone(tick);
                }
                Presence::InView(net_id) if entity.recheck.is_some_and(|due| due <= tick) => {
                    entity.recheck = None;
                    if let Some((_, history)) = mirror.entity(net_id) {
                        entity.overwrite(&history.latest(), tick, self.drawn, &mut self.scratch);
                    }
                }
                _ => {}
            }
        }
    }

    /// Queues an event for its tick, unless it has come before.
    pub fn queue(&mut self, Incoming { id, event, source }: Incoming<G>) {
        if !self.seen.insert(id, self.played) {
            return;
        }
        let position = self.queued.partition_point(|(tick, ..)| *tick <= id.tick);
        self.queued.insert(position, (id.tick, id.entity, event));
        if let Some((record, tick)) = source
            && self.index.get(id.entity).is_none()
        {
            self.insert(id.entity, record, Presence::Unconfirmed(tick));
        }
    }

    /// Plays every queued event now, before its time, and then has every entity leave.
    pub fn flush(&mut self, events: &mut Events<G>) {
        while let Some((tick, id, event)) = self.queued.pop_front() {
            if let Some(key) = self.index.get(id)
                && self.entities[key].shown.is_none()
            {
                self.entities[key].shown = Some(self.entities[key].state_hash(tick));
                events.push(ClientEvent::Entered(id));
            }
            events.push(ClientEvent::Event { entity: id, tick, event });
        }
        self.clear(Tick(0), events);
    }

    /// Has every entity leave at once, and drops the events from before `tick`, now and later.
    pub fn clear(&mut self, tick: Tick, events: &mut Events<G>) {
        for (id, key) in self.index.iter() {
            if self.entities[key].shown.is_some() {
                events.push(ClientEvent::Left(id));
            }
            self.first_revision = self.first_revision.max(self.entities[key].revision.count() + 1);
        }
        self.index.clear();
        self.entities.clear();
        self.entered = 0;
        while self.pop_event_before(tick).is_some() {}
        self.seen.refuse_before(tick);
    }

    /// Has every entity enter now, before its time.
    pub fn enter_all(&mut self, events: &mut Events<G>) {
        for (id, key) in self.index.iter() {
            let entity = &mut self.entities[key];
            entity.shown = Some(entity.state_hash(self.drawn.sub_tick.tick()));
            events.push(ClientEvent::Entered(id));
        }
        self.entered = self.entities.len();
    }

    /// Moves to a render time, and tells the game what has come due: first `Entered` and `Updated`, then
    /// events, then `Left`.
    ///
    /// `barrier` is the first tick for which an event may still be on its way. An entity that has gone
    /// since then stays, so that its events can play first. `center` is where the server has the player.
    pub fn play(
        &mut self,
        now_us: u64,
        sub_tick: SubTick,
        barrier: Option<Tick>,
        center: Vec3,
        events: &mut Events<G>,
    ) {
        self.drawn = RenderTime { now_us, sub_tick };
        let tick = sub_tick.tick();
        if std::mem::replace(&mut self.played, tick) == tick {
            return;
        }
        for (due, id, _) in &self.queued {
            if *due > tick {
                break;
            }
            if let Some(key) = self.index.get(*id) {
                self.entities[key].must_enter = true;
            }
        }
        self.flickers.forget_old(now_us);
        let mut leaving = Vec::new();
        for (id, key) in self.index.iter() {
            let entity = &mut self.entities[key];
            if entity.caught_up && !matches!(entity.presence, Presence::Gone(_)) {
                continue;
            }
            if entity.shown.is_none()
                && !entity.must_enter
                && entity.history.earliest().since > tick
            {
                continue;
            }
            entity.history.forget_before(tick);
            entity.caught_up = entity.history.latest().since <= tick;
            let hash = entity.state_hash(tick);
            let shown = entity.shown.replace(hash);
            entity.revision.handle_drawn(hash);
            let is_near = || entity.sample(sub_tick).0.pos.within(self.view_radius_mm, center);
            if shown.is_none() {
                if is_near() {
                    self.flickers.handle_entered_nearby(id);
                }
                self.entered += 1;
                events.push(ClientEvent::Entered(id));
            } else if shown != Some(hash) {
                events.push(ClientEvent::Updated(id));
            }
            if let Presence::Gone(gone) = entity.presence
                && gone <= tick
                && barrier.is_none_or(|barrier| gone < barrier)
            {
                leaving.push((id, key));
                if is_near() {
                    self.flickers.handle_left_nearby(id, now_us);
                }
            }
        }
        while let Some((tick, entity, event)) = self.pop_event_before(tick + 1) {
            events.push(ClientEvent::Event { entity, tick, event });
        }
        for &(id, key) in &leaving {
            self.index.remove(id);
            let revision = self.entities.remove(key).revision;
            self.first_revision = self.first_revision.max(revision.count() + 1);
            self.entered -= 1;
            events.push(ClientEvent::Left(id));
        }
        self.seen.forget_old(tick);
    }

    fn pop_event_before(&mut self, end: Tick) -> Option<(Tick, EntityId, G::Event)> {
        self.queued.pop_front_if(|(tick, ..)| *tick < end)
    }
}
