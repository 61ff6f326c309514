//! Decodes ghost frames. A mirror is a copy of what one neighbour has sent, which its deltas are read
//! against. A mirrored entity is shown in the public world only while that neighbour owns it.

use std::collections::{BTreeMap, BTreeSet};

use rustc_hash::FxHashMap;
use zoneweave::codec::{BitReader, BitWriter, ClientVersion, DecodeError, Decoded};
use zoneweave::{EntityId, State, Tick, Vec3, ZoneId};
use zoneweave_engine::{PublicWorld, StateHistory};
use zoneweave_proto::GhostFrame;
use zoneweave_wire::record::{Record, read_id};

use super::encoder::{kind, split_record};
use super::owners::{Claim, GhostOwners};

/// Each neighbour's mirror. It is kept apart from [`Ghosts`](super::Ghosts) because it has the game's type.
pub struct GhostMirrors<P> {
    neighbours: Vec<Mirror<P>>,
    /// Those of the zones that send only far-seen entities.
    far: BTreeMap<ZoneId, Mirror<P>>,
}

impl<P> GhostMirrors<P> {
    pub fn new() -> Self {
        GhostMirrors { neighbours: Vec::new(), far: BTreeMap::new() }
    }

    pub(super) fn of_neighbour(&mut self, index: usize) -> &mut Mirror<P> {
        while self.neighbours.len() <= index {
            self.neighbours.push(empty_mirror());
        }
        &mut self.neighbours[index]
    }

    pub(super) fn of_far(&mut self, zone: ZoneId) -> &mut Mirror<P> {
        self.far.entry(zone).or_insert_with(empty_mirror)
    }

    pub(super) fn forget_far(&mut self, zone: ZoneId) {
        self.far.remove(&zone);
    }
}

fn empty_mirror<P>() -> Mirror<P> {
    Mirror { entities: FxHashMap::default(), scratch: BitWriter::default() }
}

pub struct Mirror<P> {
    /// By the sender's slot. Only [`listed`](Self::listed) iterates over it, in order of slot.
    entities: FxHashMap<u32, Mirrored<P>>,
    scratch: BitWriter,
}

struct Mirrored<P> {
    name: Name,
    history: StateHistory<P>,
}

/// An entity during one stay in one zone.
#[derive(Clone, Copy)]
struct Name {
    id: EntityId,
    moves: u64,
}

/// Where one neighbour's ghosts are shown.
pub struct Target<'a, P> {
    pub from: ZoneId,
    pub now_us: u64,
    pub owners: &'a mut GhostOwners,
    pub world: &'a mut PublicWorld<P>,
}

impl<P: State> Target<'_, P> {
    /// Whether the ghost in the world is the one that this neighbour describes.
    fn is_shown(&self, name: Name) -> bool {
        self.owners.holds(name.id, Claim { zone: self.from, moves: name.moves })
    }

    fn show(&mut self, mirrored: &Mirrored<P>) {
        let Name { id, moves } = mirrored.name;
        let is_local = self
            .world
            .slot_of(id)
            .is_some_and(|slot| self.world[slot].local && !self.world[slot].removed);
        if !is_local && self.owners.claim(id, Claim { zone: self.from, moves }) {
            let latest = mirrored.history.latest();
            self.world.show(id, false, latest.since, latest.body, latest.state);
        }
    }

    fn hide(&mut self, name: Name) {
        if self.is_shown(name) {
            self.owners.forget(name.id);
            remove_replica(name.id, self.world);
        }
    }
}

pub fn remove_replica<P: State>(id: EntityId, world: &mut PublicWorld<P>) {
    if let Some(slot) = world.slot_of(id) {
        world.remove(slot);
    }
}

impl<P: State> Mirror<P> {
    /// Applies a frame, and returns how many of its records could not be read. Each of those costs only
    /// its own ghost.
    pub fn apply(
        &mut self,
        frame: &GhostFrame,
        version: ClientVersion,
        target: &mut Target<'_, P>,
    ) -> Decoded<u64> {
        if frame.number > 0 {
            return self.apply_records(frame, version, target);
        }
        // The feed has started over. Ghosts that it sends again stay in the world throughout.
        let before = self.listed();
        self.entities.clear();
        let unreadable = self.apply_records(frame, version, target);
        for name in not_among(before, &self.listed()) {
            target.hide(name);
        }
        unreadable
    }

    fn apply_records(
        &mut self,
        frame: &GhostFrame,
        version: ClientVersion,
        target: &mut Target<'_, P>,
    ) -> Decoded<u64> {
        let (mut records, mut unreadable) = (&frame.records[..], 0);
        while !records.is_empty() {
            let record = split_record(&mut records).ok_or(DecodeError::Short)?;
            let input = &mut BitReader::new(record).at(version);
            let (kind, slot) = (input.bits(kind::BITS)?, input.number(6)?);
            if self.apply_record(kind, slot, Tick(frame.tick), input, target).is_err() {
                unreadable += 1;
                if let Some(old) = self.entities.remove(&slot) {
                    target.hide(old.name);
                }
            }
        }
        Ok(unreadable)
    }

    fn apply_record(
        &mut self,
        kind: u64,
        slot: u32,
        tick: Tick,
        input: &mut BitReader<'_>,
        target: &mut Target<'_, P>,
    ) -> Decoded<()> {
        const UNKNOWN: DecodeError = DecodeError::Invalid("ghost");
        match kind {
            kind::ENTER => {
                let name = Name { id: read_id(input)?, moves: input.number(2)? };
                let history = Record::read_whole(input, tick, &mut self.scratch)?.into_history();
                let mirrored = Mirrored { name, history };
                target.show(&mirrored);
                if let Some(old) = self.entities.insert(slot, mirrored)
                    && old.name.id != name.id
                {
                    target.hide(old.name);
                }
            }
            kind::DELTA => {
                let mirrored = self.entities.get_mut(&slot).ok_or(UNKNOWN)?;
                let (record, base) =
                    Record::read_delta(input, tick, &mirrored.history, &mut self.scratch)?;
                mirrored.history.forget_before(base);
                record.extend(&mut mirrored.history);
                target.show(mirrored);
            }
            kind::REMOVE => target.hide(self.entities.remove(&slot).ok_or(UNKNOWN)?.name),
            _ => {
                let owner = ZoneId(input.number(12)?);
                let name = self.entities.remove(&slot).ok_or(UNKNOWN)?.name;
                if target.is_shown(name) {
                    target.owners.expect(name.id, owner, name.moves, target.now_us);
                }
            }
        }
        input.finish()
    }

    /// Stops the ghosts of a silent zone, and says whether any was moving.
    pub fn freeze(&self, target: &mut Target<'_, P>) -> bool {
        let (last_tick, mut any_moved) = (target.world.tick() - 1, false);
        for (_, name) in self.listed() {
            let Some(slot) = target.world.slot_of(name.id) else { continue };
            if !target.is_shown(name) || target.world[slot].removed {
                continue;
            }
            let latest = target.world[slot].history.latest();
            let body = latest.body_at(last_tick);
            if body.vel != Vec3::ZERO {
                let (mut still, public) = (body, latest.state.clone());
                still.vel = Vec3::ZERO;
                target.world.show(name.id, false, last_tick, still, &public);
                any_moved = true;
            }
        }
        any_moved
    }

    /// Removes all of this neighbour's ghosts, and says whether there were any.
    pub fn clear(&mut self, target: &mut Target<'_, P>) -> bool {
        if self.entities.is_empty() {
            return false;
        }
        for (_, name) in self.listed() {
            target.hide(name);
        }
        self.entities.clear();
        true
    }

    fn listed(&self) -> Vec<(u32, Name)> {
        let mut listed = Vec::with_capacity(self.entities.len());
        #[expect(clippy::iter_over_hash_type, reason = "the list is sorted below")]
        for (slot, mirrored) in &self.entities {
            listed.push((*slot, mirrored.name));
        }
        sorted_by_slot(listed)
    }
}

fn sorted_by_slot(mut listed: Vec<(u32, Name)>) -> Vec<(u32, Name)> {
    listed.sort_unstable_by_key(|(slot, _)| *slot);
    listed
}

fn not_among(before: Vec<(u32, Name)>, after: &[(u32, Name)]) -> Vec<Name> {
    let kept: BTreeSet<_> = after.iter().map(|(_, name)| name.id).collect();
    before.into_iter().map(|(_, name)| name).filter(|name| !kept.contains(&name.id)).collect()
}
