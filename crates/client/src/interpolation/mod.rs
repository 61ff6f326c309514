//! Entity interpolation: the other entities as they are drawn, a little in the past.
//!
//! Snapshots say what is in view now. The interpolator plays that back at render time, with each event
//! between its entity's `Entered` and `Left`. It keeps entities by entity id, not by net id, so they
//! carry on unbroken from one view to the next, as at a handoff.

mod flickers;
mod index;
mod remote_entity;
mod revision;
mod seen_events;
#[cfg(test)]
mod tests;
mod turning;

use std::collections::VecDeque;

use slab::Slab;
use zoneweave::codec::BitWriter;
use zoneweave::internal::OtherExt;
use zoneweave::{EntityId, Game, Other, Tick, Vec3, WorldInfo};
use zoneweave_engine::{PublicWorld, SubTick, Version};
use zoneweave_mirror::Mirror;
use zoneweave_wire::EventId;
use zoneweave_wire::record::Record;

use self::flickers::Flickers;
use self::index::EntityIndex;
use self::remote_entity::{Drawing, Presence, RemoteEntity, RenderTime};
use self::revision::Revision;
use self::seen_events::SeenEvents;
use crate::ClientEvent;
use crate::events::Events;
use crate::smoothing::ErrorSmoothing;

/// An unconfirmed entity leaves after this long, even if the new view is still not complete.
const UNCONFIRMED_MS: u64 = 5000;
/// For how long two zones may disagree about an entity only because one of them has it as a ghost.
const GHOST_LAG_MS: u64 = 300;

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
        let key = self.index.get(id)?;
        self.entities[key].shown?;
        // No smoothing is left by then.
        let time = RenderTime { now_us: u64::MAX, sub_tick: SubTick::of(tick) };
        Some(Drawing { time, ..self.drawing() }.place(key).0.pos)
    }

    fn drawing(&self) -> Drawing<'_, G::Public> {
        Drawing { entities: &self.entities, index: &self.index, time: self.drawn }
    }

    /// Changes an entity's history, and hides the jump that this causes in the drawn position, unless it is
    /// a teleport.
    fn amend(
        &mut self,
        key: usize,
        change: impl FnOnce(&mut RemoteEntity<G::Public>, &mut BitWriter),
    ) {
        let was = self.drawing().unsmoothed(key);
        self.entities[key].last_pos = was.pos;
        change(&mut self.entities[key], &mut self.scratch);
        let is = self.drawing().unsmoothed(key);
        let entity = &mut self.entities[key];
        entity.caught_up = false;
        entity.revision.handle_drawn(entity.state_hash(self.drawn.sub_tick.tick()));
        if was.warps != is.warps {
            (entity.smoothing, entity.turning) = (ErrorSmoothing::default(), None);
        } else if entity.shown.is_some() {
            if was.pos != is.pos {
                entity.smoothing.absorb(self.drawn.now_us, was.pos, is.pos);
            }
            if let (Some(was), Some(is)) = (was.frame.deck(), is.frame.deck()) {
                entity.turning.get_or_insert_default().absorb(self.drawn.now_us, was, is);
            }
        }
    }

    /// Makes an entity's history agree with `version` from `tick` on.
    fn overwrite(&mut self, key: usize, version: &Version<'_, G::Public>, tick: Tick) {
        self.amend(key, |entity, scratch| {
            entity.history.record(
                (tick, tick),
                version.body_at(tick),
                Some(version.state),
                scratch,
            );
        });
    }

    fn draw(&self, id: EntityId, key: usize) -> Option<Other<'_, G>> {
        self.entities[key].shown?;
        let (placed, public) = self.drawing().draw(key);
        Some(Other::placed(id, placed, public))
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
            last_pos: Vec3::ZERO,
            turning: None,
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
        self.amend(key, |entity, scratch| entity.extend(record, scratch));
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
            self.entities[key].presence = Presence::InView(slot);
            self.overwrite(key, &replica.history.latest(), tick);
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
        let mut rechecks = Vec::new();
        for (key, entity) in &mut self.entities {
            match entity.presence {
                Presence::Unconfirmed(since)
                    if (complete && since <= tick) || since + timeout < tick =>
                {
                    entity.presence = Presence::Gone(tick);
                }
                Presence::InView(net_id) if entity.recheck.is_some_and(|due| due <= tick) => {
                    entity.recheck = None;
                    rechecks.extend(mirror.entity(net_id).map(|(_, history)| (key, history)));
                }
                _ => {}
            }
        }
        for (key, history) in rechecks {
            self.overwrite(key, &history.latest(), tick);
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
        self.entered = 0;
        for (id, key) in self.index.iter() {
            self.entities[key].must_enter = true;
            if !self.drawing().lacks_carrier(key) {
                let entity = &mut self.entities[key];
                entity.shown = Some(entity.state_hash(self.drawn.sub_tick.tick()));
                self.entered += 1;
                events.push(ClientEvent::Entered(id));
            }
        }
    }

    /// Moves to a render time, and tells the game what has come due: first `Entered` and `Updated`, then
    /// events, then `Left`. A rider is shown only while its carrier is.
    ///
    /// `barrier` is the first tick for which an event may still be on its way. An entity that has gone
    /// since then stays, so that its events can play first. `center` is where the server has the player.
    pub fn play(
        &mut self,
        now_us: u64,
        sub_tick: SubTick,
        barrier: Option<Tick>,
        (game, center): (&G, Vec3),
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
        let (mut leaving, mut hiding) = (Vec::new(), Vec::new());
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
            let is_over = matches!(entity.presence, Presence::Gone(gone)
                if gone <= tick && barrier.is_none_or(|barrier| gone < barrier));
            let body = entity.sample(sub_tick).0;
            let rides = body.frame.carrier().is_some();
            entity.caught_up = entity.history.latest().since <= tick && !rides;
            if rides && self.drawing().lacks_carrier(key) {
                if is_over { &mut leaving } else { &mut hiding }.push((id, key));
                continue;
            }
            let pos = if rides { self.drawing().place(key).0.pos } else { body.pos };
            let entity = &mut self.entities[key];
            entity.last_pos = pos;
            let hash = entity.state_hash(tick);
            let shown = entity.shown.replace(hash);
            entity.revision.handle_drawn(hash);
            let is_near = || {
                let sight_mm = game.sight_mm(entity.sample(sub_tick).1).unwrap_or(i32::MAX);
                pos.within(sight_mm.min(self.view_radius_mm), center)
            };
            if shown.is_none() {
                if is_near() {
                    self.flickers.handle_entered_nearby(id);
                }
                self.entered += 1;
                events.push(ClientEvent::Entered(id));
            } else if shown != Some(hash) {
                events.push(ClientEvent::Updated(id));
            }
            if is_over {
                leaving.push((id, key));
                if is_near() {
                    self.flickers.handle_left_nearby(id, now_us);
                }
            }
        }
        while let Some((tick, entity, event)) = self.pop_event_before(tick + 1) {
            events.push(ClientEvent::Event { entity, tick, event });
        }
        for &(id, key) in leaving.iter().chain(&hiding) {
            if self.entities[key].shown.take().is_some() {
                self.entered -= 1;
                events.push(ClientEvent::Left(id));
            }
        }
        for &(id, key) in &leaving {
            self.index.remove(id);
            let revision = self.entities.remove(key).revision;
            self.first_revision = self.first_revision.max(revision.count() + 1);
        }
        self.seen.forget_old(tick);
    }

    fn pop_event_before(&mut self, end: Tick) -> Option<(Tick, EntityId, G::Event)> {
        self.queued.pop_front_if(|(tick, ..)| *tick < end)
    }
}
