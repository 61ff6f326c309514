//! The entities of neighbouring zones, as they appear in this one.
//!
//! A neighbour's frame is applied on the tick after its own, so ghosts are seen exactly as late as
//! local entities are. Where two zones speak of one entity, the higher move count wins. An entity
//! that is changing owners is kept for a moment, so that it does not flicker.

use std::collections::{BTreeMap, BTreeSet, VecDeque};

use zoneweave::codec::{BitReader, BitWriter, DecodeError, Decoded};
use zoneweave::{Body, EntityId, Game, Rect, State, Tick, Vec3, ZoneId};
use zoneweave_engine::{Audience, PublicWorld, StateHistory};
use zoneweave_proto::{GhostEvent, GhostFrame};
use zoneweave_wire::EventId;
use zoneweave_wire::record::{Record, read_id};

use super::ZoneMachine;
use super::ghost_feed::DROWSY_HEARTBEAT_US;
use super::ghost_feed::records::{kind, split_record};
use super::tick::Shown;
use crate::{Count, Counts, MS, SECOND, records};

/// Past this many waiting frames, the feed is started over.
const MAX_QUEUED: usize = 64;
const ASK_US: u64 = 200 * MS;
/// The ghosts of a silent zone stop moving, and in the end they go.
const FREEZE_US: u64 = 400 * MS;
const EXPIRE_US: u64 = 6 * SECOND;
/// How long a ghost is kept for its new owner to speak of it.
const LIMBO_US: u64 = 2 * SECOND;

struct Mirrored<P> {
    id: EntityId,
    moves: u64,
    history: StateHistory<P>,
}

/// One neighbour's feed.
struct Source<P> {
    /// The next frame's number, or `None` until the feed starts over.
    next: Option<u64>,
    queue: VecDeque<GhostFrame>,
    mirror: BTreeMap<u32, Mirrored<P>>,
    applied_us: u64,
    frozen: bool,
    /// When its last frame was applied, if that said that it dozes.
    drowsy_us: Option<u64>,
    ask_us: u64,
}

struct Ghost {
    owner: ZoneId,
    moves: u64,
}

/// Who owns each ghost in the scene.
#[derive(Default)]
struct Roll {
    ghosts: BTreeMap<EntityId, Ghost>,
    /// Ghosts between owners, and when each is given up.
    limbo: BTreeMap<EntityId, u64>,
    barred: Vec<EntityId>,
}

pub struct Ghosts<P> {
    /// The ground on which this zone has ghosts.
    pub band: Rect,
    sources: BTreeMap<ZoneId, Source<P>>,
    roll: Roll,
    scratch: BitWriter,
}

impl<P: State> Ghosts<P> {
    pub fn new(neighbours: impl Iterator<Item = ZoneId>, band: Rect) -> Self {
        let source = |zone| {
            let (next, queue, mirror, applied_us, drowsy_us) = Default::default();
            (zone, Source { next, queue, mirror, applied_us, frozen: true, drowsy_us, ask_us: 0 })
        };
        let sources = neighbours.map(source).collect();
        Ghosts { band, sources, roll: Roll::default(), scratch: BitWriter::default() }
    }

    pub fn owner(&self, id: EntityId) -> Option<ZoneId> {
        self.roll.ghosts.get(&id).map(|ghost| ghost.owner)
    }

    pub fn is_drowsy(&self, zone: ZoneId) -> bool {
        self.sources.get(&zone).is_some_and(|source| source.drowsy_us.is_some())
    }

    /// Whether every feed is in step, and has brought nothing but a few empty frames.
    pub fn are_settled(&self) -> bool {
        let is_empty = |frame: &GhostFrame| {
            frame.number > 0 && frame.events.is_empty() && frame.records.is_empty()
        };
        let settled = |Source { next, queue, .. }: &Source<P>| {
            next.is_some() && queue.len() < MAX_QUEUED / 4 && queue.iter().all(is_empty)
        };
        self.roll.limbo.is_empty() && self.sources.values().all(settled)
    }

    /// Never shows these. Only its owner can quarantine an entity whose ghost makes the game panic.
    pub fn bar(&mut self, ids: &[EntityId]) {
        self.roll.barred = ids.to_vec();
    }

    /// The entity is this zone's own now.
    pub fn forget(&mut self, id: EntityId) {
        self.roll.forget(id);
    }

    /// The entity, last seen with so many moves, has been handed to a zone.
    pub fn expect(&mut self, id: EntityId, owner: ZoneId, moves: u64, now_us: u64) {
        self.roll.expect(id, Ghost { owner, moves }, now_us);
    }

    pub fn queue(
        &mut self,
        from: ZoneId,
        frame: GhostFrame,
        fingerprint: u64,
        counts: &mut Counts,
    ) {
        let Some(source) = self.sources.get_mut(&from) else { return };
        let follows = frame.number == 0 || source.next == Some(frame.number);
        if follows && frame.fingerprint == fingerprint && source.queue.len() < MAX_QUEUED {
            source.next = Some(frame.number + 1);
            source.queue.push_back(frame);
        } else if source.next.take().is_some() || follows {
            counts.bump(Count::GhostFrame);
        }
    }
}

pub fn event_from_proto(tick: Tick, audience: Audience, event: GhostEvent) -> Shown {
    let entity = records::id_from_proto(event.entity);
    let audience = if event.secret { Audience::RevealedTo } else { audience };
    (EventId { tick, index: event.index, entity }, audience, event.event)
}

impl Roll {
    fn forget(&mut self, id: EntityId) {
        self.ghosts.remove(&id);
        self.limbo.remove(&id);
    }

    fn expect(&mut self, id: EntityId, ghost: Ghost, now_us: u64) {
        self.ghosts.insert(id, ghost);
        self.limbo.insert(id, now_us + LIMBO_US);
    }

    /// Whether the ghost in the scene is the one that this zone's feed describes.
    fn is_from<P>(&self, from: ZoneId, mirrored: &Mirrored<P>) -> bool {
        self.ghosts.get(&mirrored.id).is_some_and(|g| g.owner == from && g.moves == mirrored.moves)
    }

    fn show<P: State>(
        &mut self,
        from: ZoneId,
        mirrored: &Mirrored<P>,
        public_world: &mut PublicWorld<P>,
    ) {
        let Mirrored { id, moves, history } = mirrored;
        let own = public_world
            .slot_of(*id)
            .is_some_and(|slot| public_world[slot].local && !public_world[slot].removed);
        if !own
            && !self.barred.contains(id)
            && self.ghosts.get(id).is_none_or(|ghost| ghost.moves <= *moves)
        {
            self.ghosts.insert(*id, Ghost { owner: from, moves: *moves });
            self.limbo.remove(id);
            let latest = history.latest();
            public_world.show(*id, false, latest.since, latest.body, latest.state);
        }
    }

    fn remove<P: State>(&mut self, id: EntityId, public_world: &mut PublicWorld<P>) {
        self.forget(id);
        public_world.slot_of(id).into_iter().for_each(|slot| public_world.remove(slot));
    }

    fn drop_from<P: State>(
        &mut self,
        from: ZoneId,
        mirrored: &Mirrored<P>,
        public_world: &mut PublicWorld<P>,
    ) {
        if self.is_from(from, mirrored) {
            self.remove(mirrored.id, public_world);
        }
    }
}

impl<P: State> Source<P> {
    /// Applies a frame, and returns how many of its records could not be read. Each of those costs only
    /// its own ghost.
    fn apply(
        &mut self,
        (from, now_us): (ZoneId, u64),
        frame: &GhostFrame,
        (roll, public_world, scratch): (&mut Roll, &mut PublicWorld<P>, &mut BitWriter),
    ) -> Decoded<u64> {
        let (mut records, mut unreadable) = (&frame.records[..], 0);
        while !records.is_empty() {
            let input = &mut BitReader::new(split_record(&mut records).ok_or(DecodeError::Short)?);
            let record = (input.bits(kind::BITS)?, input.number(6)?, Tick(frame.tick));
            if self
                .apply_record((from, now_us), record, input, (roll, public_world, scratch))
                .is_err()
            {
                unreadable += 1;
                self.mirror
                    .remove(&record.1)
                    .iter()
                    .for_each(|old| roll.drop_from(from, old, public_world));
            }
        }
        Ok(unreadable)
    }

    fn apply_record(
        &mut self,
        (from, now_us): (ZoneId, u64),
        (kind, slot, tick): (u64, u32, Tick),
        input: &mut BitReader<'_>,
        (roll, public_world, scratch): (&mut Roll, &mut PublicWorld<P>, &mut BitWriter),
    ) -> Decoded<()> {
        const UNKNOWN: DecodeError = DecodeError::Invalid("ghost");
        match kind {
            kind::ENTER => {
                let (id, moves) = (read_id(input)?, input.number(2)?);
                let history = Record::read_whole(input, tick, scratch)?.into_history();
                let mirrored = Mirrored { id, moves, history };
                roll.show(from, &mirrored, public_world);
                let replaced = self.mirror.insert(slot, mirrored).filter(|old| old.id != id);
                replaced.iter().for_each(|old| roll.drop_from(from, old, public_world));
            }
            kind::DELTA => {
                let mirrored = self.mirror.get_mut(&slot).ok_or(UNKNOWN)?;
                let (record, base) = Record::read_delta(input, tick, &mirrored.history, scratch)?;
                mirrored.history.forget_before(base);
                record.extend(&mut mirrored.history);
                roll.show(from, mirrored, public_world);
            }
            kind::REMOVE => {
                roll.drop_from(from, &self.mirror.remove(&slot).ok_or(UNKNOWN)?, public_world)
            }
            _ => {
                let owner = ZoneId(input.number(12)?);
                let mirrored = self.mirror.remove(&slot).ok_or(UNKNOWN)?;
                if roll.is_from(from, &mirrored) {
                    roll.expect(mirrored.id, Ghost { owner, moves: mirrored.moves }, now_us);
                }
            }
        }
        input.finish()
    }

    /// Stops the ghosts of a silent zone. They then differ from the feed, which must start over.
    fn freeze(&mut self, from: ZoneId, roll: &Roll, public_world: &mut PublicWorld<P>) {
        self.frozen = true;
        for mirrored in self.mirror.values().filter(|mirrored| roll.is_from(from, mirrored)) {
            let Some(slot) =
                public_world.slot_of(mirrored.id).filter(|slot| !public_world[*slot].removed)
            else {
                continue;
            };
            let body = public_world[slot].history.latest().body_at(public_world.tick() - 1);
            if body.vel != Vec3::ZERO {
                let mut still = Body::new(body.pos, Vec3::ZERO);
                still.warps = body.warps;
                let public = public_world[slot].history.latest().state.clone();
                public_world.show(mirrored.id, false, public_world.tick() - 1, still, &public);
                self.next = None;
            }
        }
    }
}

impl<G: Game> ZoneMachine<G> {
    /// Brings the ghosts up to the previous tick, and returns the events that they emitted.
    pub(super) fn apply_ghost_frames(&mut self) -> Vec<Shown> {
        let (now_us, now, mut events) = (self.now_us, self.world.tick(), Vec::new());
        let (public_world, Ghosts { sources, roll, scratch, .. }) =
            (self.world.public_world_mut(), &mut self.ghosts);
        for (&from, source) in sources {
            while let Some(frame) = source.queue.pop_front_if(|frame| Tick(frame.tick) < now) {
                let old = (frame.number == 0).then(|| std::mem::take(&mut source.mirror));
                match source.apply((from, now_us), &frame, (roll, public_world, scratch)) {
                    Ok(unreadable) => self.counts.add(Count::GhostFrame, unreadable),
                    Err(_) => {
                        self.counts.bump(Count::GhostFrame);
                        source.queue.clear();
                        source.next = None;
                    }
                }
                if let Some(old) = old {
                    let kept: BTreeSet<_> = source.mirror.values().map(|m| m.id).collect();
                    let gone = old.values().filter(|mirrored| !kept.contains(&mirrored.id));
                    gone.for_each(|mirrored| roll.drop_from(from, mirrored, public_world));
                }
                (source.applied_us, source.frozen) = (now_us, false);
                source.drowsy_us = frame.dormant.then_some(now_us);
                let shown = |event| event_from_proto(Tick(frame.tick), Audience::Observers, event);
                events.extend(frame.events.into_iter().map(shown));
            }
            if !source.frozen && now_us - source.applied_us > FREEZE_US {
                source.freeze(from, roll, public_world);
            }
            source.drowsy_us.take_if(|at_us| now_us - *at_us > 2 * DROWSY_HEARTBEAT_US);
            if self.dormant && source.drowsy_us.is_some() {
                source.applied_us = now_us;
            }
            if now_us - source.applied_us > EXPIRE_US && !source.mirror.is_empty() {
                let mirror = std::mem::take(&mut source.mirror);
                mirror.values().for_each(|mirrored| roll.drop_from(from, mirrored, public_world));
                source.next = None;
            }
            if source.next.is_none() && now_us >= source.ask_us {
                (self.peers.to(from).ghost_reset, source.ask_us) = (true, now_us + ASK_US);
            }
        }
        let lost: Vec<_> = roll.limbo.extract_if(.., |_, until_us| *until_us <= now_us).collect();
        lost.into_iter().for_each(|(id, _)| roll.remove(id, public_world));
        events
    }
}
