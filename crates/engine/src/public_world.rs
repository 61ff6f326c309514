//! All that can be seen from a zone: the public past of its own entities and of its ghosts.
//!
//! An entity keeps its slot when it changes owner, so those who watch it notice nothing. A removed
//! replica can be read until the next tick begins, and only then is its slot reused.

use std::collections::BTreeSet;
use std::ops::Index;

use slab::Slab;
use zoneweave::codec::{self, BitWriter};
use zoneweave::internal::{OtherExt, Placed, Pose};
use zoneweave::{Body, EntityId, Game, Other, State, Tick, Vec3};

use crate::framed_body::FramedBody;
use crate::id_map::IdMap;
use crate::reach::Reach;
use crate::{Grid, HookMonitor, StateHistory, SubTick};

/// A history whose states take more than this when encoded is cut short.
const MAX_HISTORY_BYTES: usize = 1 << 20;

/// A replica's index in its public world.
pub type Slot = usize;

/// What can be seen of one entity.
#[derive(Debug)]
pub struct Replica<P> {
    /// Which entity it is.
    pub id: EntityId,
    /// Its recent past.
    pub history: StateHistory<P>,
    /// Where it is in the world as of the last finished tick. A rider's history is in its carrier's frame.
    pub pos: Vec3,
    /// Whether this zone owns it.
    pub local: bool,
    /// Whether it left the public world in this tick.
    pub removed: bool,
    /// See [`ActiveCall::maker`](crate::ActiveCall::maker).
    maker: EntityId,
    touched: bool,
}

/// A change to a ghost. Recordings hold these.
#[derive(State, Clone, Debug, PartialEq)]
pub(crate) enum GhostOp<P> {
    Show { id: EntityId, tick: Tick, body: FramedBody, public: P },
    Remove(EntityId),
}

/// The replicas of one zone.
#[derive(Debug)]
pub struct PublicWorld<P> {
    tick: Tick,
    history_ticks: u64,
    /// How much is remembered of a large state that changes often.
    short_history_ticks: u64,
    replicas: Slab<Replica<P>>,
    slots: IdMap,
    players: BTreeSet<Slot>,
    grid: Grid,
    /// The number of each slot's latest version, packed for the loop that every viewer runs.
    latest: Vec<u32>,
    touched: Vec<Slot>,
    /// The slots that had a velocity at the end of the last tick.
    moving: Vec<Slot>,
    /// Each rider's slot, after its carrier. It may list those whose rides have ended in this tick.
    riders: BTreeSet<(EntityId, Slot)>,
    scratch: BitWriter,
    hook_monitor: HookMonitor,
    /// How far a hook sees.
    reach: Reach,
    /// While the op log is on: the changes to ghosts that it has yet to take.
    ghost_ops: Option<Vec<GhostOp<P>>>,
}

impl<P: State> PublicWorld<P> {
    /// An empty public world that remembers so many ticks.
    pub fn new(tick: Tick, history_ticks: u64) -> Self {
        PublicWorld {
            tick,
            history_ticks,
            short_history_ticks: history_ticks,
            replicas: Slab::new(),
            slots: IdMap::new(),
            players: BTreeSet::new(),
            grid: Grid::new(16_000),
            latest: Vec::new(),
            touched: Vec::new(),
            moving: Vec::new(),
            riders: BTreeSet::new(),
            scratch: BitWriter::default(),
            hook_monitor: HookMonitor::default(),
            reach: Reach::default(),
            ghost_ops: None,
        }
    }

    /// Remembers only so many ticks of a large state that changes often. They must cover all that a hook
    /// can look back on.
    pub fn with_short_history(self, ticks: u64) -> Self {
        PublicWorld { short_history_ticks: ticks.min(self.history_ticks), ..self }
    }

    /// The tick that is running or has just finished.
    pub fn tick(&self) -> Tick {
        self.tick
    }

    /// The oldest tick that is remembered.
    pub fn horizon(&self) -> Tick {
        self.tick - self.history_ticks
    }

    /// All game code that runs for an entity or a ghost of this zone is to run under this.
    #[inline]
    pub fn hook_monitor(&self) -> &HookMonitor {
        &self.hook_monitor
    }

    /// Runs game code that is asked about a replica, under the hook monitor.
    #[inline]
    pub fn watch<T>(&self, slot: Slot, code: impl FnOnce() -> T) -> T {
        self.hook_monitor.watch_made(self.replicas[slot].id, self.replicas[slot].maker, code)
    }

    pub(crate) fn set_hook_monitor(&mut self, hook_monitor: HookMonitor) {
        self.hook_monitor = hook_monitor;
    }

    #[inline]
    pub(crate) fn reach(&self) -> &Reach {
        &self.reach
    }

    pub(crate) fn reach_mut(&mut self) -> &mut Reach {
        &mut self.reach
    }

    /// Starts or stops keeping the changes to ghosts.
    pub(crate) fn set_ghost_logging(&mut self, on: bool) {
        self.ghost_ops = on.then(Vec::new);
    }

    pub(crate) fn take_ghost_ops(&mut self) -> Vec<GhostOp<P>> {
        self.ghost_ops.as_mut().map(std::mem::take).unwrap_or_default()
    }

    /// The latest slot of each entity, in order of id.
    pub(crate) fn sorted_slots(&self) -> Vec<Slot> {
        self.slots.sorted_indices()
    }

    pub(crate) fn set_maker(&mut self, slot: Slot, maker: EntityId) {
        self.replicas[slot].maker = maker;
    }

    /// The replicas by position.
    pub fn grid(&self) -> &Grid {
        &self.grid
    }

    /// An entity's slot.
    pub fn slot_of(&self, id: EntityId) -> Option<Slot> {
        self.slots.get(id)
    }

    /// Whether any replica may be a rider.
    #[inline]
    pub fn has_riders(&self) -> bool {
        !self.riders.is_empty()
    }

    /// The slot of the carrier that a replica rides, if this world has that.
    #[inline]
    pub fn carrier_of(&self, slot: Slot) -> Option<Slot> {
        self.slot_of(self.replicas[slot].history.carrier()?)
    }

    /// Where a replica counts as standing for ghosts, sight and reach. For a rider that is its carrier's
    /// position, so that neither is anywhere without the other.
    #[inline]
    pub fn anchor(&self, slot: Slot) -> Vec3 {
        self.replicas[self.carrier_of(slot).unwrap_or(slot)].pos
    }

    /// Where a carrier's deck was at a time, or at the oldest time that is remembered.
    pub fn pose(&self, carrier: EntityId, sub_tick: SubTick) -> Option<Pose> {
        self.replicas[self.slot_of(carrier)?].history.pose(sub_tick)
    }

    /// A replica as a hook sees it at a time. A rider is not seen without its carrier.
    #[inline]
    pub fn other<G: Game<Public = P>>(
        &self,
        slot: Slot,
        sub_tick: SubTick,
    ) -> Option<Other<'_, G>> {
        let (placed, public) = self.place(slot, sub_tick)?;
        Some(Other::placed(self.replicas[slot].id, placed, public))
    }

    #[inline]
    pub(crate) fn place(&self, slot: Slot, sub_tick: SubTick) -> Option<(Placed, &P)> {
        self.replicas[slot].history.place(sub_tick, |carrier| self.pose(carrier, sub_tick))
    }

    /// Every replica.
    pub fn replicas(&self) -> impl Iterator<Item = (Slot, &Replica<P>)> {
        self.replicas.iter()
    }

    /// The replicas of players, local or not.
    pub fn players(&self) -> impl Iterator<Item = &Replica<P>> {
        self.players.iter().map(|slot| &self.replicas[*slot])
    }

    /// The number of each slot's latest version.
    pub fn latest_numbers(&self) -> &[u32] {
        &self.latest
    }

    /// The slots that were added, moved, changed or removed in this tick.
    pub fn touched(&self) -> &[Slot] {
        &self.touched
    }

    /// Starts a tick.
    pub fn begin(&mut self, tick: Tick) {
        self.tick = tick;
        self.moving.clear();
        for slot in self.touched.drain(..) {
            let replica = &mut self.replicas[slot];
            replica.touched = false;
            if replica.removed {
                // The entity may have come back, to another slot.
                if self.slots.get(replica.id) == Some(slot) {
                    self.slots.remove(replica.id);
                }
                self.replicas.remove(slot);
            } else if replica.history.latest().body.vel != Vec3::ZERO {
                self.moving.push(slot);
            }
        }
    }

    /// Shows an entity as of a tick, adding it if it is new.
    pub fn show(&mut self, id: EntityId, local: bool, tick: Tick, body: Body, public: &P) -> Slot {
        if let Some(log) = self.ghost_ops.as_mut().filter(|_| !local) {
            log.push(GhostOp::Show { id, tick, body: FramedBody(body), public: public.clone() });
        }
        let known = self.slot_of(id).filter(|slot| !self.replicas[*slot].removed);
        let slot = known.unwrap_or_else(|| {
            let hash = codec::hash(public, &mut self.scratch);
            let history = StateHistory::new(tick.min(self.tick), body, public.clone(), hash);
            let replica = Replica {
                id,
                history,
                pos: body.pos,
                local,
                removed: false,
                maker: id,
                touched: false,
            };
            let slot = self.replicas.insert(replica);
            self.slots.insert(id, slot);
            self.players.extend(id.player().map(|_| slot));
            self.latest.resize(self.latest.len().max(slot + 1), 0);
            slot
        });
        self.replicas[slot].local = local;
        self.update(slot, tick, body, Some(public));
        // Hooks in this tick look for it where it was at the end of the last.
        self.locate(slot, self.tick - 1);
        if body.frame.deck().is_some() {
            for (_, rider) in Vec::from_iter(self.riders.range((id, 0)..=(id, Slot::MAX)).copied())
            {
                if self.replicas.contains(rider) {
                    self.locate(rider, self.tick - 1);
                }
            }
        }
        slot
    }

    /// Adds a saved version of a ghost exactly as it was, even one that repeats the last.
    pub(crate) fn restore_version(&mut self, id: EntityId, since: Tick, body: Body, public: P) {
        let Some(slot) = self.slot_of(id) else {
            self.show(id, false, since, body, &public);
            return;
        };
        let hash = codec::hash(&public, &mut self.scratch);
        let history = &mut self.replicas[slot].history;
        history.push(since.min(self.tick), body, public, hash);
        self.latest[slot] = history.latest().number;
        self.riders.extend(body.frame.carrier().map(|carrier| (carrier, slot)));
    }

    /// Notes a replica as of a tick, with `None` for a public state known not to have changed.
    pub(crate) fn update(&mut self, slot: Slot, tick: Tick, body: Body, public: Option<&P>) {
        let history = &mut self.replicas[slot].history;
        self.scratch.clear();
        if history.record((tick, self.tick), body, public, &mut self.scratch) {
            // A state that has changed was encoded in `scratch` to be hashed.
            let is_large = self.scratch.len() / 8 * history.state_count() > MAX_HISTORY_BYTES;
            let ticks = if is_large { self.short_history_ticks } else { self.history_ticks };
            history.forget_before(self.tick - ticks);
        }
        self.latest[slot] = history.latest().number;
        if let Some(carrier) = body.frame.carrier() {
            self.riders.insert((carrier, slot));
        }
        self.touch(slot);
    }

    /// Turns a replica into a ghost.
    pub fn disown(&mut self, slot: Slot) {
        self.replicas[slot].local = false;
        self.touch(slot);
    }

    /// Takes a replica out.
    pub fn remove(&mut self, slot: Slot) {
        if let Some(log) = self.ghost_ops.as_mut().filter(|_| !self.replicas[slot].local) {
            log.push(GhostOp::Remove(self.replicas[slot].id));
        }
        self.replicas[slot].removed = true;
        self.players.remove(&slot);
        self.grid.remove(slot);
        self.touch(slot);
    }

    /// Ends a tick: brings every position up to it, those of steadily moving ghosts too.
    pub fn finish(&mut self) {
        while let Some(slot) = self.moving.pop() {
            self.touch(slot);
        }
        let mut riders = std::mem::take(&mut self.riders);
        riders.retain(|&(carrier, slot)| {
            let rides =
                self.replicas.get(slot).is_some_and(|r| r.history.carrier() == Some(carrier));
            if rides && self.carrier_of(slot).is_some_and(|slot| self.replicas[slot].touched) {
                self.touch(slot);
            }
            rides
        });
        self.riders = riders;
        for index in 0..self.touched.len() {
            self.locate(self.touched[index], self.tick);
        }
    }

    fn locate(&mut self, slot: Slot, tick: Tick) {
        let body = self.replicas[slot].history.latest().body_at(tick);
        let Some(placed) = Placed::of(body, |carrier| self.pose(carrier, SubTick::of(tick))) else {
            return self.grid.remove(slot);
        };
        let replica = &mut self.replicas[slot];
        replica.pos = placed.pos;
        if !replica.removed {
            self.grid.place(slot, replica.pos);
        }
    }

    fn touch(&mut self, slot: Slot) {
        if !std::mem::replace(&mut self.replicas[slot].touched, true) {
            self.touched.push(slot);
        }
    }
}

impl<P> Index<Slot> for PublicWorld<P> {
    type Output = Replica<P>;

    fn index(&self, slot: Slot) -> &Replica<P> {
        &self.replicas[slot]
    }
}
