//! [`World`] holds the parts of one zone's simulation, and keeps them in step.
//!
//! | File | What it does |
//! |---|---|
//! | `mod.rs` | Answers questions, and adds and removes residents in every part at once |
//! | `step.rs` | One tick, from `begin` to `finish` |
//! | `predict.rs` | Moves a player by one input, among the solids that their client knew |
//! | `hooks.rs` | Runs one hook, and notes what it did or undoes it |
//! | `ground.rs` | Has hooks wait for a neighbour's ghosts |
//! | `rides.rs` | Keeps riders on their carriers |
//! | `wakes.rs` | Runs `wake`, for a tick or for a player who is near |
//! | `unsaved.rs` | Saves what commits have left out, once that matters |
//! | `site.rs` | Runs the hooks of a whole zone: `populate`, `patch` and `loaded` |
//! | `accounts.rs` | Logins, ended sessions and erasure |
//! | `reports.rs` | Gives out entries for the ledger, log lines and metrics |
//! | `instances.rs` | Instance membership, avatars and the server-only world |
//! | `named.rs` | What only a partition asks for |
//! | `replay.rs` | The op log and world snapshots, from which a copy goes on as the original does |

mod accounts;
mod ground;
mod hooks;
mod instances;
mod named;
mod predict;
mod replay;
mod reports;
mod rides;
mod site;
mod step;
mod unsaved;
mod wakes;

use std::collections::{BTreeMap, BTreeSet};
use std::sync::Arc;

use zoneweave::internal::EntityAccess;
use zoneweave::{Entity, EntityId, Game, Tick, Vec3, ZoneId};

pub use self::instances::ServerOnlyEffects;
pub use self::named::Named;
pub use self::predict::advance;
use self::rides::published_body;
pub use self::site::SiteHook;
use crate::dirty::{Dirty, DirtySet, TouchedSet};
use crate::members::InstanceMembers;
use crate::op_log::{Op, OpLog};
use crate::out_of_bounds::OutOfBounds;
use crate::population::{Population, maker_if_lost};
use crate::residents::{Key, Residents};
use crate::sleepers::Sleepers;
use crate::solids::SolidIndex;
use crate::stopwatch::Stopwatch;
use crate::sync_test::SyncTest;
use crate::throttle::Throttle;
use crate::tickets::Tickets;
use crate::timers::TimerQueue;
use crate::{CutSearches, Effects, EntityExt, Letter, PublicWorld, Setting, Slot, Work, schema};

/// One zone's deterministic simulation.
///
/// A tick is [`begin`](World::begin), then any arrivals, letters, commands and inputs, then
/// [`finish`](World::finish). The same calls on the same state always give the same state.
pub struct World<G: Game> {
    game: Arc<G>,
    setting: Setting,
    /// Whether any of the game's types holds itself, so that a hook can nest it too deep.
    has_recursive_types: bool,

    residents: Residents<G>,
    public_world: PublicWorld<G::Public>,
    solids: SolidIndex,
    effects: Effects<G>,
    /// Letters between residents, which are delivered on the next tick.
    queue: Vec<Letter<G::Mail>>,

    // Indexes of the residents.
    timers: TimerQueue,
    sleepers: Sleepers,
    touched: TouchedSet,
    dirty: DirtySet,
    out_of_bounds: OutOfBounds,
    members: InstanceMembers,
    population: Population,
    /// The residents, other than players, that the next tick moves by their velocity.
    drifting: Vec<EntityId>,
    /// By carrier. It may list those whose rides have ended since the last tick did.
    riders: BTreeMap<EntityId, BTreeSet<EntityId>>,

    /// The copy of a player's predicted state that `predict` changes. It is kept here for its memory.
    predicted_copy: Option<G::Predicted>,
    op_log: OpLog<G>,
    sync_test: Option<SyncTest<G>>,
    stopwatch: Stopwatch,
    throttle: Throttle,
    tickets: Tickets,
    /// On the server of a full-sync instance: the players' own entities. See `instances.rs`.
    server_only: Option<Box<World<G>>>,
}

impl<G: Game> World<G> {
    /// An empty world whose last tick was `tick`.
    pub fn new(game: Arc<G>, setting: Setting, tick: Tick) -> Self {
        World {
            game,
            has_recursive_types: schema::is_recursive::<G>(),
            residents: Residents::new(),
            public_world: PublicWorld::new(tick, setting.history_ticks)
                // The longest rewind is 1 s, and a player may make up 500 ms of ticks.
                .with_short_history(setting.info.ticks(2000)),
            solids: SolidIndex::new(&setting),
            effects: Effects::new(&setting),
            queue: Vec::new(),
            timers: TimerQueue::new(),
            sleepers: Sleepers::default(),
            touched: TouchedSet::new(),
            dirty: DirtySet::new(),
            out_of_bounds: OutOfBounds::new(&setting),
            members: InstanceMembers::new(),
            population: Population::default(),
            drifting: Vec::new(),
            riders: BTreeMap::new(),
            predicted_copy: None,
            op_log: OpLog::new(false),
            sync_test: None,
            stopwatch: Stopwatch::default(),
            throttle: Throttle::new(setting.info.tick_rate_hz()),
            tickets: Tickets::default(),
            server_only: None,
            setting,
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
        self.log(Op::Origin(unix_ms));
        self.setting.origin_unix_ms = Some(unix_ms);
    }

    /// From now on, has another copy of the game run every hook too, and panics if the two differ.
    pub fn set_sync_test(&mut self, game: Arc<G>) {
        self.sync_test = Some(SyncTest::new(game));
    }

    /// Has hooks timed by a monotonic clock.
    pub fn set_stopwatch(&mut self, now_ns: fn() -> u64) {
        self.stopwatch.set_clock(now_ns);
    }

    /// The time spent in `predict` and in the hooks of entities since the last call.
    pub fn take_game_ns(&mut self) -> u64 {
        self.stopwatch.take_total_ns()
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

    /// After a command: its ticket, if its reply is to wait. The reply that it gave is then not to be sent.
    pub fn take_deferred_reply(&mut self) -> Option<u64> {
        let of_server_only =
            self.server_only.as_mut().and_then(|world| world.take_deferred_reply());
        self.tickets.take_deferred().or(of_server_only)
    }

    /// After [`finish`](World::finish), takes out the entities that this tick's hooks have spawned. It is for a
    /// world whose spawns belong in another, and is not logged.
    pub fn take_spawns(&mut self) -> Vec<Entity<G>> {
        let mut spawns = Vec::new();
        for id in self.effects.children().collect::<Vec<_>>() {
            if let Some(child) = self.remove(id, false) {
                spawns.push(child);
            }
        }
        spawns
    }

    /// Keeps these founders from spawning, in a world whose spawns go to a zone that has no room for them.
    pub fn block_spawns(&mut self, founders: &[EntityId]) {
        match &mut self.server_only {
            Some(server_only) => server_only.population.block(founders),
            None => self.population.block(founders),
        }
    }

    /// For what only a partition does.
    pub fn named(&mut self) -> Named<'_, G> {
        Named(self)
    }

    /// Whether a named entity has had its share of the time, so that this work must wait for a later tick.
    #[inline]
    pub fn is_throttled(&self, id: EntityId, work: Work) -> bool {
        id.is_named() && self.throttle.holds(id, work)
    }

    /// An entity that this zone owns.
    pub fn entity(&self, id: EntityId) -> Option<&Entity<G>> {
        self.residents.get(id)
    }

    /// An entity that this zone owns, by its slot in the public world. This takes no search.
    #[inline]
    pub fn entity_at(&self, slot: Slot) -> Option<&Entity<G>> {
        self.residents.at_slot(slot)
    }

    /// Every entity that this zone owns, in no particular order.
    pub fn entities(&self) -> impl ExactSizeIterator<Item = &Entity<G>> {
        self.residents.entities()
    }

    /// The letters that the next tick will deliver.
    pub fn queue(&self) -> &[Letter<G::Mail>] {
        &self.queue
    }

    /// Limits how many entities here may have been spawned by hooks.
    pub fn limit_spawns(&mut self, limit: usize) {
        self.population.set_limit(limit);
    }

    /// The founders of the families that are at a limit here. Other zones should hand off no more
    /// members of those.
    pub fn full_families(&self) -> impl Iterator<Item = EntityId> {
        self.population.full_families().into_iter()
    }

    /// The founder of an entity's family. An entity that is not here counts as its own founder.
    pub fn founder_of(&self, id: EntityId) -> EntityId {
        self.entity(id).map_or(id, Entity::founder)
    }

    /// Who is to blame for a panic over an entity's state: the entity, or in its first tick its parent.
    /// The restart after a panic undoes the spawn, so blaming the new entity would stop nothing.
    pub fn blamed_for(&self, id: EntityId) -> EntityId {
        self.effects.parent_of(id).unwrap_or(id)
    }

    /// The entities that are past the margin, each with the zone under it.
    pub fn out_of_bounds(&self) -> impl Iterator<Item = (EntityId, ZoneId)> {
        self.out_of_bounds.ids().map(|id| {
            let entity = self.entity(id).expect("only residents are out of bounds");
            (id, self.setting.info.layout().zone_at(entity.body().pos))
        })
    }

    /// Whether an entity is past the margin.
    pub fn is_out_of_bounds(&self, id: EntityId) -> bool {
        self.out_of_bounds.contains(id)
    }

    /// Whether this zone has all that a hook could see from a position.
    pub fn covers(&self, pos: Vec3) -> bool {
        self.public_world.reach().covers(pos)
    }

    /// Whether an entity is here, and must be handed off or get missing ground before another hook runs
    /// for it. The world postpones its mail and timers. The caller must postpone all its other hooks.
    #[inline]
    pub fn is_suspended(&self, id: EntityId) -> bool {
        self.residents.key_of(id).is_some_and(|key| self.suspends(key))
    }

    #[inline]
    fn suspends(&self, key: Key) -> bool {
        let entity = &self.residents[self.carrier_key(key).unwrap_or(key)];
        self.public_world.reach().suspends(entity.id(), entity.body().pos)
            || self.waits_for_ground(key)
    }

    /// The searches that may have missed something, since the last call.
    pub fn take_cut_searches(&mut self) -> CutSearches {
        self.public_world.reach_mut().take_cut_searches()
    }

    /// Whether nothing moved or changed in the last tick, and nothing will but for a timer.
    pub fn is_at_rest(&self) -> bool {
        self.public_world.touched().is_empty()
            && self.queue.is_empty()
            && self.out_of_bounds.is_empty()
            && !self.has_riders_of_ghosts()
            && !self.has_dirty()
    }

    /// No wake or timer falls due before this tick.
    pub fn next_timer(&self) -> Option<Tick> {
        self.timers.next_due()
    }

    /// Skips to a tick as if every tick before it had run. The world must be at rest, with no timer due.
    pub fn idle_through(&mut self, tick: Tick) {
        self.throttle.advance(tick.since(self.tick()));
        self.solids.begin(&*self.game, &self.public_world);
        self.public_world.begin(tick.max(self.tick()));
    }

    /// Whether a timer in game time may be running, so that the store should know how far time got.
    pub fn counts_game_time(&self) -> bool {
        self.tick() < self.timers.game_time_until()
    }

    /// Whether any durable entity has a change that a commit is to save.
    pub fn has_dirty(&self) -> bool {
        !self.dirty.is_empty()
    }

    /// Whether [`take_dirty`](World::take_dirty) would list an entity.
    pub fn is_dirty(&self, id: EntityId, include_moved: bool) -> bool {
        let key = self.residents.key_of(id);
        key.is_some_and(|key| self.dirty.level(key) >= Dirty::least(include_moved))
    }

    /// Lists the durable entities to save, and counts them as saved. Without `include_moved`, those
    /// that have only moved wait for a later call.
    pub fn take_dirty(&mut self, include_moved: bool) -> Vec<EntityId> {
        self.dirty.take(Dirty::least(include_moved), self.residents.keys_by_id())
    }

    /// Has an entity saved by the next commit.
    pub fn mark_dirty(&mut self, id: EntityId) {
        if let Some(key) = self.residents.key_of(id) {
            self.set_dirty(key, Dirty::Changed);
        }
    }

    #[inline]
    fn set_dirty(&mut self, key: Key, level: Dirty) {
        let entity = &self.residents[key];
        if entity.is_durable() {
            self.dirty.mark(key, entity.id(), level);
        }
    }

    #[inline]
    fn update_timers(&mut self, key: Key) {
        let entity = self.residents[key].data();
        self.timers.update(key, entity, self.residents.slot(key).is_some() || entity.id.is_named());
    }

    #[inline]
    fn update_bounds(&mut self, key: Key) {
        let entity = self.residents[key].data();
        let (life, pos) = (entity.fields.life, entity.fields.body.pos);
        let is_kept = self.out_of_bounds.keeps(life, pos, self.public_world.reach())
            || self.carrier_key(key).is_some();
        self.out_of_bounds.set(key, entity.id, !is_kept && self.residents.slot(key).is_some());
    }

    /// Makes an entity a resident. The caller counts it in the population, since a spawn is counted
    /// when its parent's hook ends.
    fn insert(&mut self, mut entity: Entity<G>, visible: bool) -> Key {
        let id = entity.id();
        if entity.data().fields.instance_link.is_some() {
            self.members.insert(id);
        }
        let slot = visible.then(|| {
            let body =
                published_body((&*self.game, &self.setting), &self.public_world, &mut entity, None);
            let fields = &entity.data().fields;
            let slot = self.public_world.show(id, true, fields.stepped, body, &fields.public);
            self.public_world.set_maker(slot, maker_if_lost(&entity, &self.setting));
            slot
        });
        let key = self.residents.insert(entity, slot);
        self.dirty.add(key);
        self.touched.add(key);
        self.out_of_bounds.add(key);
        self.timers.add(key);
        self.update_sleeper(key);
        self.note_ride(key);
        self.update_timers(key);
        key
    }

    /// Gives up an entity, between ticks. It stays in the public world as a ghost if `keep_ghost`.
    pub fn release(&mut self, id: EntityId, keep_ghost: bool) -> Option<Entity<G>> {
        self.log(Op::Release { id, keep_ghost });
        if let Some(server_only) = &mut self.server_only {
            server_only.remove(id, false);
        }
        self.remove(id, keep_ghost)
    }

    fn remove(&mut self, id: EntityId, keep_ghost: bool) -> Option<Entity<G>> {
        let (key, slot, entity) = self.residents.remove(id)?;
        self.touched.remove(key);
        self.timers.remove(key);
        self.sleepers.remove(key);
        self.out_of_bounds.set(key, id, false);
        self.members.remove(id);
        if let Some(lineage) = entity.lineage() {
            self.population.remove(lineage);
        }
        match slot {
            Some(slot) if keep_ghost => self.public_world.disown(slot),
            Some(slot) => self.public_world.remove(slot),
            None => {}
        }
        Some(entity)
    }
}
