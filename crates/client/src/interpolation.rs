//! The other entities as they are drawn: by id, a little in the past, and unbroken from one view to
//! the next.
//!
//! Snapshots say what is in view now. The stage plays that back at render time, with each event
//! between its entity's entrance and exit.

use std::collections::{BTreeMap, BTreeSet};

use zoneweave::codec::BitWriter;
use zoneweave::{Body, EntityId, Game, Other, State, Tick, Vec3, WorldInfo};
use zoneweave_engine::{PublicWorld, StateHistory, SubTick};
use zoneweave_mirror::Mirror;
use zoneweave_wire::EventId;
use zoneweave_wire::record::Record;

use crate::events::Events;
use crate::smoothing::ErrorSmoothing;
use crate::{ClientEvent, SECOND};

/// An entity of the last view goes after this long, even if the new one is still not complete.
const ORPHAN_MS: u64 = 5000;
/// How long two zones may differ about an entity only because one has it as a ghost.
const DOUBT_MS: u64 = 300;
/// How long an event's id is remembered.
const EVENT_MEMORY_MS: u64 = 15_000;
/// An event that comes this late may be a large one, whose repeat can take over a minute.
const LATE_MS: u64 = 3000;
const LATE_EVENT_MEMORY_MS: u64 = 90_000;

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
enum Backing {
    /// At this place in the present view.
    Place(usize),
    /// Known as of this tick from an earlier view or from an event, and not yet from this view.
    Orphan(Tick),
    /// Out of view from this tick.
    Gone(Tick),
}

struct RemoteEntity<P> {
    history: StateHistory<P>,
    backing: Backing,
    /// The hash of the state that the game was last told of, once the actor has entered.
    shown: Option<u64>,
    /// Whether `shown` is of the track's last version, so that the track need not be read.
    caught_up: bool,
    /// When to check that it agrees with the view, which had nothing newer for it.
    doubt: Option<Tick>,
    smoothing: ErrorSmoothing,
}

impl<P: State> RemoteEntity<P> {
    fn new(record: Record<P>, backing: Backing) -> Self {
        RemoteEntity {
            history: record.into_history(),
            backing,
            shown: None,
            caught_up: false,
            doubt: None,
            smoothing: ErrorSmoothing::default(),
        }
    }

    fn sample(&self, sub_tick: SubTick) -> (Body, &P) {
        let earliest = || (self.history.earliest().body, self.history.earliest().state);
        self.history.sample(sub_tick).unwrap_or_else(earliest)
    }

    /// Changes its track without a jump in where it is drawn, unless it has teleported.
    fn revise(
        &mut self,
        (now_us, sub_tick): (u64, SubTick),
        change: impl FnOnce(&mut StateHistory<P>),
    ) {
        let was = self.sample(sub_tick).0;
        change(&mut self.history);
        self.caught_up = false;
        let is = self.sample(sub_tick).0;
        if was.warps != is.warps {
            self.smoothing = ErrorSmoothing::default();
        } else if was.pos != is.pos && self.shown.is_some() {
            self.smoothing.absorb(now_us, was.pos, is.pos);
        }
    }

    fn state_hash(&self, tick: Tick) -> u64 {
        self.history.at(tick).unwrap_or_else(|| self.history.earliest()).state_hash
    }
}

/// An event that has come.
pub struct Incoming<G: Game> {
    pub id: EventId,
    pub event: G::Event,
    /// Its entity as of a tick, in case the client lacks it.
    pub source: Option<(Record<G::Public>, Tick)>,
}

/// What [`Interpolator::play`] goes by.
pub struct PlaybackLimit {
    /// The first tick for which an event may still be on its way.
    pub barrier: Option<Tick>,
    /// Where the server has the player.
    pub center: Vec3,
}

pub struct Interpolator<G: Game> {
    world: WorldInfo,
    view_radius_mm: i32,
    entities: BTreeMap<EntityId, RemoteEntity<G::Public>>,
    /// By tick, and then in the order in which they came.
    queued: BTreeMap<(Tick, u64), (EntityId, G::Event)>,
    arrivals: u64,
    seen: BTreeSet<EventId>,
    seen_late: BTreeSet<EventId>,
    /// Events from before this tick are of a world that has been replaced.
    first_tick: Tick,
    /// Who has lately left while within the view radius, and when.
    lately_left: BTreeMap<EntityId, u64>,
    /// The local time and the moment that are being drawn.
    drawn: (u64, SubTick),
    played: Tick,
    /// Whether what it is told stays true. A guess that comes and goes is no flicker.
    steady: bool,
    pub entered: usize,
    pub flickers: u64,
}

impl<G: Game> Interpolator<G> {
    pub fn new(world: WorldInfo, view_radius_mm: i32) -> Self {
        let (entities, queued, seen, lately_left) = Default::default();
        let (drawn, played, seen_late, first_tick) = Default::default();
        Interpolator {
            world,
            view_radius_mm,
            entities,
            queued,
            arrivals: 0,
            seen,
            seen_late,
            first_tick,
            lately_left,
            drawn,
            played,
            steady: true,
            entered: 0,
            flickers: 0,
        }
    }

    pub fn get(&self, id: EntityId) -> Option<Other<'_, G>> {
        self.draw(id, self.entities.get(&id)?)
    }

    pub fn position_at(&self, id: EntityId, tick: Tick) -> Option<Vec3> {
        let remote = self.entities.get(&id).filter(|remote| remote.shown.is_some())?;
        Some(remote.sample(SubTick::of(tick)).0.pos)
    }

    pub fn others(&self) -> impl Iterator<Item = Other<'_, G>> {
        self.entities.iter().filter_map(|(id, remote)| self.draw(*id, remote))
    }

    fn draw<'a>(&self, id: EntityId, remote: &'a RemoteEntity<G::Public>) -> Option<Other<'a, G>> {
        remote.shown?;
        let (body, public) = remote.sample(self.drawn.1);
        Some(Other::new(id, body.pos + remote.smoothing.at(self.drawn.0), body.vel, public))
    }

    pub fn set_steady(&mut self, steady: bool) {
        self.steady = steady;
        self.lately_left.clear();
    }

    pub fn set_time(&mut self, now_us: u64, sub_tick: SubTick) {
        self.drawn = (now_us, sub_tick);
    }

    /// The view has news of an entity, as of a tick.
    pub fn show(&mut self, (net_id, id): (usize, EntityId), record: Record<G::Public>, tick: Tick) {
        let Some(remote) = self.entities.get_mut(&id) else {
            return drop(
                self.entities.insert(id, RemoteEntity::new(record, Backing::Place(net_id))),
            );
        };
        remote.backing = Backing::Place(net_id);
        let newer = record.since > remote.history.latest().since;
        remote.doubt =
            (!newer).then_some(remote.doubt.unwrap_or(tick + self.world.ticks(DOUBT_MS)));
        remote.revise(self.drawn, |history| _ = record.extend(history));
    }

    pub fn remove(&mut self, (net_id, id): (usize, EntityId), tick: Tick) {
        if let Some(remote) =
            self.entities.get_mut(&id).filter(|a| a.backing == Backing::Place(net_id))
        {
            remote.backing = Backing::Gone(tick);
        }
    }

    /// Has an entity leave whose state can no longer be known, wherever the view has it.
    pub fn withdraw(&mut self, id: EntityId, tick: Tick) {
        if let Some(remote) = self.entities.get_mut(&id) {
            remote.backing = Backing::Gone(tick);
        }
    }

    /// Takes everyone but `me` from a world that the client steps. A tick may come again, revised.
    pub fn follow(&mut self, public_world: &PublicWorld<G::Public>, me: EntityId) {
        let (tick, scratch) = (public_world.tick(), &mut BitWriter::default());
        for remote in self.entities.values_mut().filter(|a| !matches!(a.backing, Backing::Gone(_)))
        {
            remote.backing = Backing::Gone(tick);
        }
        for (slot, replica) in public_world.replicas().filter(|(_, f)| !f.removed && f.id != me) {
            let (latest, backing) = (replica.history.latest(), Backing::Place(slot));
            let remote = self
                .entities
                .entry(replica.id)
                .or_insert_with(|| RemoteEntity::new(replica.history.latest().into(), backing));
            remote.backing = backing;
            let body = latest.body_at(tick);
            remote.revise(self.drawn, |t| {
                _ = t.record((tick, tick), body, Some(latest.state), scratch)
            });
        }
    }

    /// A new view has begun. Everyone stays until it is complete.
    pub fn orphan_all(&mut self, tick: Tick) {
        for remote in self.entities.values_mut().filter(|a| matches!(a.backing, Backing::Place(_)))
        {
            remote.backing = Backing::Orphan(tick);
        }
    }

    /// Settles what a snapshot has decided: who is not coming, and who was remembered wrongly.
    pub fn settle(&mut self, mirror: &Mirror<G>, complete: bool) {
        let (tick, patience) = (mirror.tick(), self.world.ticks(ORPHAN_MS));
        for remote in self.entities.values_mut() {
            match remote.backing {
                Backing::Orphan(since)
                    if (complete && since <= tick) || since + patience < tick =>
                {
                    remote.backing = Backing::Gone(tick);
                }
                Backing::Place(net_id) if remote.doubt.take_if(|due| *due <= tick).is_some() => {
                    let Some(truth) = mirror.entity(net_id).map(|(_, history)| history.latest())
                    else {
                        continue;
                    };
                    let (body, scratch) = (truth.body_at(tick), &mut BitWriter::default());
                    remote.revise(self.drawn, |t| {
                        _ = t.record((tick, tick), body, Some(truth.state), scratch)
                    });
                }
                _ => {}
            }
        }
    }

    /// Queues an event, unless it has come before.
    pub fn queue(&mut self, Incoming { id, event, source }: Incoming<G>) {
        let late = id.tick + self.world.ticks(LATE_MS) < self.played;
        if id.tick >= self.first_tick
            && (!late || self.seen_late.insert(id))
            && self.seen.insert(id)
        {
            self.arrivals += 1;
            self.queued.insert((id.tick, self.arrivals), (id.entity, event));
            if let Some((record, tick)) = source {
                self.entities
                    .entry(id.entity)
                    .or_insert_with(|| RemoteEntity::new(record, Backing::Orphan(tick)));
            }
        }
    }

    /// Plays every event now, rather than when its time comes, and then has everyone leave.
    pub fn play_out(&mut self, events: &mut Events<G>) {
        for ((tick, _), (entity, event)) in std::mem::take(&mut self.queued) {
            if let Some(remote) =
                self.entities.get_mut(&entity).filter(|remote| remote.shown.is_none())
            {
                remote.shown = Some(remote.state_hash(tick));
                events.push(ClientEvent::Entered(entity));
            }
            events.push(ClientEvent::Event { entity, tick, event });
        }
        self.clear(Tick(0), events);
    }

    /// Has everyone leave at once, and forgets the events from before a tick.
    pub fn clear(&mut self, tick: Tick, events: &mut Events<G>) {
        let entered =
            std::mem::take(&mut self.entities).into_iter().filter(|(_, a)| a.shown.is_some());
        entered.for_each(|(id, _)| events.push(ClientEvent::Left(id)));
        self.queued.retain(|(at, _), _| *at >= tick);
        (self.entered, self.first_tick) = (0, self.first_tick.max(tick));
    }

    /// Has everyone enter now, rather than when their time comes.
    pub fn enter_all(&mut self, events: &mut Events<G>) {
        for (id, remote) in &mut self.entities {
            remote.shown = Some(remote.state_hash(self.drawn.1.tick()));
            events.push(ClientEvent::Entered(*id));
        }
        self.entered = self.entities.len();
    }

    /// Tells the game what has come due: entrances and updates, then events, then exits.
    pub fn play(&mut self, limit: &PlaybackLimit, events: &mut Events<G>) {
        let (now_us, sub_tick) = self.drawn;
        let tick = sub_tick.tick();
        if std::mem::replace(&mut self.played, tick) == tick {
            return;
        }
        let due: Vec<_> = self.queued.extract_if(.., |(at, _), _| *at <= tick).collect();
        let emitters = BTreeSet::from_iter(due.iter().map(|(_, (entity, _))| *entity));
        let mut leaving = Vec::new();
        self.lately_left.retain(|_, left_us| now_us - *left_us < SECOND);
        for (&id, remote) in &mut self.entities {
            let near = |remote: &RemoteEntity<_>| {
                remote.sample(sub_tick).0.pos.within(self.view_radius_mm, limit.center)
            };
            if remote.caught_up && !matches!(remote.backing, Backing::Gone(_)) {
                continue;
            }
            let begun = remote.history.earliest().since <= tick || emitters.contains(&id);
            if remote.shown.is_none() && !begun {
                continue;
            }
            remote.history.forget_before(tick);
            remote.caught_up = remote.history.latest().since <= tick;
            let hash = remote.state_hash(tick);
            match remote.shown.replace(hash) {
                None => {
                    self.flickers += u64::from(self.lately_left.contains_key(&id) && near(remote));
                    self.entered += 1;
                    events.push(ClientEvent::Entered(id));
                }
                Some(shown) if shown != hash => events.push(ClientEvent::Updated(id)),
                Some(_) => {}
            }
            if let Backing::Gone(gone) = remote.backing
                && gone <= tick
                && limit.barrier.is_none_or(|barrier| gone < barrier)
            {
                leaving.push(id);
                self.lately_left.extend((self.steady && near(remote)).then_some((id, now_us)));
            }
        }
        for ((tick, _), (entity, event)) in due {
            events.push(ClientEvent::Event { entity, tick, event });
        }
        for id in leaving {
            self.entities.remove(&id);
            self.entered -= 1;
            events.push(ClientEvent::Left(id));
        }
        let memories =
            [(&mut self.seen, EVENT_MEMORY_MS), (&mut self.seen_late, LATE_EVENT_MEMORY_MS)];
        for (seen, memory_ms) in memories {
            let horizon = tick - self.world.ticks(memory_ms);
            while seen.first().is_some_and(|id| id.tick < horizon) {
                seen.pop_first();
            }
        }
    }
}
