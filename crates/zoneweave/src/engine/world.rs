//! One zone's entities: who is here, who is due to wake, who has strayed and who is unsaved.

use std::cmp::Reverse;
use std::collections::{BTreeSet, BinaryHeap};
use std::sync::Arc;

use rustc_hash::FxHashMap;
use slab::Slab;

use super::op_log::{Op, OpOf};
use super::population::Population;
use super::stopwatch::Stopwatch;
use super::{Effects, Letter, PublicWorld, Setting, Slot};
use crate::entity::Life;
use crate::{Entity, EntityId, Game, Rect, State, Tick, ZoneId};

#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord)]
pub(super) enum Dirty {
    No,
    /// By `predict` or drift alone, which may lag in the store.
    Moved,
    Changed,
}

/// An entity and the world's notes on it.
pub(super) struct Resident<G: Game> {
    pub entity: Entity<G>,
    /// `None` for a resting player who is here only to get mail.
    pub slot: Option<Slot>,
    pub dirty: Dirty,
    /// The tick for which it is in the queue of timers.
    pub queued: Option<Tick>,
    pub touched: bool,
    pub out_of_bounds: bool,
}

/// One zone's deterministic simulation.
///
/// A tick is [`begin`](World::begin), then any arrivals, letters, commands and inputs, then
/// [`finish`](World::finish). The same calls on the same state always give the same state.
pub struct World<G: Game> {
    pub(super) game: Arc<G>,
    pub(super) setting: Setting,
    /// The zone's ground and the margin around it.
    pub(super) keep: Rect,
    pub(super) residents: Slab<Resident<G>>,
    pub(super) keys: FxHashMap<EntityId, usize>,
    /// The key of the resident that each slot of the scene last had.
    keys_by_slot: Vec<u32>,
    pub(super) public_world: PublicWorld<G::Public>,
    pub(super) effects: Effects<G>,
    /// Letters between entities here, which are delivered on the next tick.
    pub(super) queue: Vec<Letter<G::Mail>>,
    /// May hold entries that were since cancelled. They are skipped.
    pub(super) timers: BinaryHeap<Reverse<(Tick, EntityId)>>,
    pub(super) touched: Vec<usize>,
    pub(super) drifting: Vec<EntityId>,
    pub(super) out_of_bounds: BTreeSet<EntityId>,
    /// The players who are in this instance, or want to go to one.
    pub(super) instance_members: BTreeSet<EntityId>,
    pub(super) dirty: Vec<EntityId>,
    pub(super) population: Population,
    /// Whether any of the game's types holds itself, so that a hook can nest it too deep.
    pub(super) recursive: bool,
    pub(super) scratch: G::Predicted,
    /// The last tick at which a timer in game time falls due.
    pub(super) game_time_until: Tick,
    pub(super) sync_test: Option<Arc<G>>,
    pub(super) stopwatch: Stopwatch,
    /// The calls since the last turn was taken, while they are being kept.
    pub(super) op_log: Option<Vec<OpOf<G>>>,
    /// On the server of rollback or lockstep: the players' own entities. See `outside.rs`.
    pub(super) outside: Option<Box<World<G>>>,
}

impl<G: Game> World<G> {
    /// An empty world whose last tick was `tick`.
    pub fn new(game: Arc<G>, setting: Setting, tick: Tick) -> Self {
        World {
            game,
            keep: setting.info.layout().rect(setting.zone).grown(setting.margin_mm),
            public_world: PublicWorld::new(tick, setting.history_ticks),
            setting,
            residents: Slab::new(),
            keys: FxHashMap::default(),
            keys_by_slot: Vec::new(),
            effects: Effects::new(),
            queue: Vec::new(),
            timers: BinaryHeap::new(),
            touched: Vec::new(),
            drifting: Vec::new(),
            out_of_bounds: BTreeSet::new(),
            instance_members: BTreeSet::new(),
            dirty: Vec::new(),
            population: Population::default(),
            recursive: super::is_recursive::<G>(),
            scratch: State::zero(),
            game_time_until: Tick(0),
            sync_test: None,
            stopwatch: Stopwatch::default(),
            op_log: None,
            outside: None,
        }
    }

    /// The tick that is running or has just finished.
    pub fn tick(&self) -> Tick {
        self.public_world.tick()
    }

    /// What never changes.
    pub fn setting(&self) -> &Setting {
        &self.setting
    }

    /// Sets the time of day, between ticks, by saying what it was at tick 0.
    pub fn set_origin(&mut self, unix_ms: u64) {
        self.log(|| Op::Origin(unix_ms));
        self.setting.origin_unix_ms = Some(unix_ms);
    }

    /// What can be seen.
    pub fn public_world(&self) -> &PublicWorld<G::Public> {
        &self.public_world
    }

    /// For adding, updating and removing ghosts.
    pub fn public_world_mut(&mut self) -> &mut PublicWorld<G::Public> {
        &mut self.public_world
    }

    /// The results of the tick.
    pub fn effects(&mut self) -> &mut Effects<G> {
        &mut self.effects
    }

    /// An entity that this zone owns.
    pub fn entity(&self, id: EntityId) -> Option<&Entity<G>> {
        self.keys.get(&id).map(|key| &self.residents[*key].entity)
    }

    /// The same by its slot in the scene, which takes no search.
    #[inline]
    pub fn entity_at(&self, slot: Slot) -> Option<&Entity<G>> {
        let resident = self.residents.get(*self.keys_by_slot.get(slot)? as usize)?;
        (resident.slot == Some(slot)).then_some(&resident.entity)
    }

    /// Every entity that this zone owns, in no particular order.
    pub fn entities(&self) -> impl ExactSizeIterator<Item = &Entity<G>> {
        self.residents.iter().map(|(_, resident)| &resident.entity)
    }

    /// The letters that the next tick will deliver.
    pub fn queue(&self) -> &[Letter<G::Mail>] {
        &self.queue
    }

    /// Limits the entities here that hooks have spawned.
    pub fn limit_spawns(&mut self, limit: usize) {
        self.population.set_limit(limit);
    }

    /// The founders of the families that are at a limit here, of which other zones should send no more.
    pub fn full_families(&self) -> impl Iterator<Item = EntityId> {
        self.population.full_families()
    }

    /// The founder of an entity's family. One that is not here stands for itself.
    pub fn founder_of(&self, id: EntityId) -> EntityId {
        self.entity(id).map_or(id, Entity::founder)
    }

    /// Who is to blame for an entity's state: itself, or in its first tick the one that spawned it.
    /// A panic then undoes the spawn, so the entity would never offend twice under one id.
    pub fn blamed_for(&self, id: EntityId) -> EntityId {
        let mut parents = self.effects.parents.iter();
        parents.find(|(child, _)| *child == id).map_or(id, |(_, parent)| *parent)
    }

    /// The entities that are past the margin, each with the zone under it.
    pub fn out_of_bounds(&self) -> impl Iterator<Item = (EntityId, ZoneId)> {
        let layout = self.setting.info.layout();
        let entities = self.out_of_bounds.iter().filter_map(|id| self.entity(*id));
        entities.map(move |entity| (entity.id, layout.zone_at(entity.body().pos)))
    }

    /// Whether an entity is past the margin.
    pub fn is_out_of_bounds(&self, id: EntityId) -> bool {
        self.out_of_bounds.contains(&id)
    }

    /// Whether any durable entity may differ from what was last taken for saving.
    pub fn has_dirty(&self) -> bool {
        !self.dirty.is_empty()
    }

    /// Whether nothing moved or changed in the last tick, and nothing will but for a timer.
    pub fn is_at_rest(&self) -> bool {
        self.public_world.touched().is_empty()
            && self.queue.is_empty()
            && self.out_of_bounds.is_empty()
            && !self.has_dirty()
    }

    /// No timer falls due before this tick.
    pub fn next_timer(&self) -> Option<Tick> {
        self.timers.peek().map(|Reverse((due, _))| *due)
    }

    /// Stands for running every tick up to this one, in a world at rest with no timer due.
    pub fn idle_through(&mut self, tick: Tick) {
        self.public_world.begin(tick.max(self.tick()));
    }

    /// Whether a timer in game time may be running, so that the store should know how far time got.
    pub fn counts_game_time(&self) -> bool {
        self.tick() < self.game_time_until
    }

    /// Lists the durable entities to save, and counts them as saved. Without `moved_too`, those
    /// that have only moved wait for a later call.
    pub fn take_dirty(&mut self, moved_too: bool) -> Vec<EntityId> {
        let mut taken = Vec::new();
        self.dirty.retain(|id| {
            let Some(key) = self.keys.get(id) else { return false };
            let dirty = &mut self.residents[*key].dirty;
            if *dirty == Dirty::Changed || (*dirty == Dirty::Moved && moved_too) {
                *dirty = Dirty::No;
                taken.push(*id);
            }
            *dirty != Dirty::No
        });
        taken
    }

    /// Has an entity saved by the next commit.
    pub fn mark_dirty(&mut self, id: EntityId) {
        if let Some(key) = self.keys.get(&id) {
            self.note(*key, Dirty::Changed);
        }
    }

    pub(super) fn note(&mut self, key: usize, level: Dirty) {
        let resident = &mut self.residents[key];
        if level > resident.dirty && resident.entity.is_durable() {
            if resident.dirty == Dirty::No {
                self.dirty.push(resident.entity.id);
            }
            resident.dirty = level;
        }
    }

    pub(super) fn touch(&mut self, key: usize) {
        if !std::mem::replace(&mut self.residents[key].touched, true) {
            self.touched.push(key);
        }
    }

    pub(super) fn insert(&mut self, entity: Entity<G>, visible: bool) -> usize {
        let (id, fields) = (entity.id, &entity.fields);
        self.instance_members.extend(fields.instance_link.is_some().then_some(id));
        let show = || self.public_world.show(id, true, fields.stepped, fields.body, &fields.public);
        let slot = visible.then(show);
        if let Some(slot) = slot {
            self.public_world.set_maker(slot, entity.maker_if_lost(&self.setting));
        }
        let dirty = Dirty::No;
        let resident =
            Resident { entity, slot, dirty, queued: None, touched: false, out_of_bounds: false };
        let key = self.residents.insert(resident);
        self.keys.insert(id, key);
        if let Some(slot) = slot {
            self.keys_by_slot.resize(self.keys_by_slot.len().max(slot + 1), 0);
            self.keys_by_slot[slot] = key as u32;
        }
        self.touch(key);
        self.queue_timer(key);
        key
    }

    pub(super) fn queue_timer(&mut self, key: usize) {
        let resident = &mut self.residents[key];
        let wake = resident.entity.next_due();
        self.game_time_until = self.game_time_until.max(resident.entity.game_time_until());
        if resident.queued != wake && resident.slot.is_some() {
            resident.queued = wake;
            self.timers.extend(wake.map(|tick| Reverse((tick, resident.entity.id))));
        }
    }

    /// Gives up an entity, between ticks. It stays in the scene as a ghost if `keep_ghost`.
    pub fn release(&mut self, id: EntityId, keep_ghost: bool) -> Option<Entity<G>> {
        self.log(|| Op::Release { id, keep_ghost });
        if let Some(outside) = &mut self.outside {
            outside.remove(id, false);
        }
        self.remove(id, keep_ghost)
    }

    pub(super) fn remove(&mut self, id: EntityId, keep_ghost: bool) -> Option<Entity<G>> {
        let key = self.keys.remove(&id)?;
        let Resident { entity, slot, touched, .. } = self.residents.remove(key);
        if touched {
            self.touched.retain(|other| *other != key);
        }
        if let Some(lineage) = entity.lineage {
            self.population.remove(lineage);
        }
        self.out_of_bounds.remove(&id);
        self.instance_members.remove(&id);
        match slot {
            Some(slot) if keep_ghost => self.public_world.disown(slot),
            Some(slot) => self.public_world.remove(slot),
            None => {}
        }
        Some(entity)
    }
}

impl<G: Game> Entity<G> {
    #[doc(hidden)]
    pub fn is_durable(&self) -> bool {
        self.fields.life == Life::Durable
    }

    /// The last tick that moved it.
    #[doc(hidden)]
    pub fn stepped(&self) -> Tick {
        self.fields.stepped
    }

    /// Changes whenever its private state may have.
    #[doc(hidden)]
    pub fn private_edits(&self) -> u64 {
        self.private_edits
    }
}
