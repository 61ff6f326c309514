//! What hooks have asked for in the tick that is running.

use std::hash::Hasher;
use std::sync::Arc;

use rustc_hash::FxHashMap;
use siphasher::sip::SipHasher24;

use super::op_log::Op;
use super::refusals::RefusalLog;
use super::{Quota, Setting, World};
use crate::codec::BitWriter;
use crate::{Entity, EntityId, Game, LimitError, Spawn, State, Tick, undo};

/// Set in the counter of an id that was drawn rather than counted.
pub(super) const DRAWN_ID: u64 = 1 << 63;

/// How a letter travels.
#[derive(State, Clone, Copy, Debug, PartialEq, Eq)]
pub enum Delivery {
    /// Exactly once, or back.
    Sent,
    /// On its way back. `to` is the entity that sent it, and `from` the one that was not found.
    Returned,
    /// At most once.
    Told,
    /// To [`Game::serve`], and its answer to `to`.
    Call,
}

/// Mail with its addresses.
#[derive(State, Clone, Debug, PartialEq)]
pub struct Letter<M> {
    /// Who gets it.
    pub to: EntityId,
    /// Who sent it.
    pub from: EntityId,
    /// What it says.
    pub mail: M,
    /// How it travels.
    #[state(name = "postage")]
    pub delivery: Delivery,
}

/// Who is shown an event.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Audience {
    /// The entity's own client.
    Owner,
    /// Every client that sees the entity.
    Observers,
    /// Those that see the entity in its concealment, in which it emitted the event.
    RevealedTo,
    /// Every client.
    World,
}

/// An event with its source.
#[derive(Clone, Debug, PartialEq)]
pub struct Emitted<E> {
    /// Whose hook emitted it.
    pub entity: EntityId,
    /// Who is shown it.
    pub audience: Audience,
    /// What happened.
    pub event: E,
}

/// Counts what game code asked for and did not get.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
pub struct Refused {
    /// Positions outside the world.
    pub positions: u64,
    /// Mail that met a full outbox.
    pub sends: u64,
    /// Mail past the limit of size or depth.
    pub too_large: u64,
    /// Tells past the limit for a tick.
    pub tells: u64,
    /// Events past the limit for a tick.
    pub events: u64,
    /// Events past the limit of size or depth.
    pub oversized: u64,
    /// Spawns past the limit of their family or their zone.
    pub spawns: u64,
    /// Hooks that were undone.
    pub undone: u64,
    /// The last of those: its entity, and why.
    pub last_undone: Option<(EntityId, LimitError)>,
}

impl Refused {
    pub(super) fn note_undone(&mut self, id: EntityId, why: LimitError) {
        self.undone += 1;
        self.last_undone = Some((id, why));
    }

    pub(super) fn absorb(&mut self, other: Refused) {
        self.positions += other.positions;
        self.sends += other.sends;
        self.too_large += other.too_large;
        self.tells += other.tells;
        self.events += other.events;
        self.oversized += other.oversized;
        self.spawns += other.spawns;
        self.undone += other.undone;
        self.last_undone = other.last_undone.or(self.last_undone);
    }
}

/// Gives ids of 63 pseudo-random bits to the spawns that clients are not to know of. A counted id
/// would leave a gap among those that they do see.
pub(super) struct DrawnIds<G> {
    tick: Tick,
    /// Says which spawns are concealed. With `None`, all are.
    game: Option<Arc<G>>,
    /// How many were drawn for each position in this tick.
    drawn: FxHashMap<[i32; 3], u64>,
}

impl<G: Game> DrawnIds<G> {
    pub(super) fn fork(&self) -> Self {
        DrawnIds { tick: self.tick, game: self.game.clone(), drawn: self.drawn.clone() }
    }

    fn draw(&mut self, salt: u64, Spawn(fields): &Spawn<G>) -> Option<u64> {
        if self.game.as_ref().is_some_and(|game| !game.concealed(&fields.public)) {
            return None;
        }
        let pos = [fields.body.pos.x, fields.body.pos.y, fields.body.pos.z];
        let (nth, [x, y, z]) = (self.drawn.entry(pos).or_default(), pos.map(|mm| mm as u64));
        *nth += 1;
        // Keyed and one-way, so that a client who learns an id finds neither the place nor the salt.
        let mut hash = SipHasher24::new_with_keys(salt, DRAWN_ID);
        [self.tick.0, x, y, z, *nth].iter().for_each(|part| hash.write(&part.to_le_bytes()));
        Some(DRAWN_ID | hash.finish())
    }
}

impl<G: Game> World<G> {
    /// After [`begin`](World::begin), keeps this tick's concealed spawns from changing others' ids.
    pub fn conceal_spawns(&mut self) {
        self.log(|| Op::ConcealSpawns);
        self.effects.draw_ids(self.tick(), Some(self.game.clone()));
    }
}

/// The results of one tick. The owner of the world takes what it needs before the next.
pub struct Effects<G: Game> {
    /// Once the tick is finished, the letters for entities that are not here.
    pub letters: Vec<Letter<G::Mail>>,
    /// The events, in order.
    pub events: Vec<Emitted<G::Event>>,
    /// The letters that came back and whose `undeliverable` hooks were undone, until they are taken.
    pub dead_letters: Vec<Letter<G::Mail>>,
    /// The entities that were despawned.
    pub despawned: Vec<EntityId>,
    /// What was refused, until it is taken.
    pub refused: Refused,
    pub(crate) spawned: Vec<Entity<G>>,
    /// Each entity that a hook spawned in this tick, and whose hook that was.
    pub(crate) parents: Vec<(EntityId, EntityId)>,
    pub(crate) next_counter: u64,
    pub(super) drawn_ids: Option<DrawnIds<G>>,
    pub(crate) quotas: Quotas,
    pub(crate) refusal_log: RefusalLog,
    pub(crate) scratch: BitWriter,
}

/// How long the lists of a tick's effects are so far.
#[derive(Clone, Copy, Default)]
pub(super) struct Mark {
    pub letters: usize,
    pub events: usize,
    pub spawned: usize,
    parents: usize,
}

/// What the hooks of one tick may send and show.
#[derive(Clone)]
pub(crate) struct Quotas {
    pub outbox: Quota,
    /// With `None`, calls count as letters.
    pub calls: Option<Quota>,
    pub tells: Quota,
    pub events: Quota,
    pub broadcasts: Quota,
}

impl Quotas {
    pub(super) fn new(letters: usize) -> Quotas {
        Quotas {
            outbox: Quota::plain(letters),
            calls: None,
            tells: Quota::of_messages(),
            events: Quota::of_messages(),
            broadcasts: Quota::of_broadcasts(),
        }
    }
}

impl<G: Game> Effects<G> {
    pub(crate) fn new() -> Self {
        Effects {
            letters: Vec::new(),
            events: Vec::new(),
            dead_letters: Vec::new(),
            despawned: Vec::new(),
            refused: Refused::default(),
            spawned: Vec::new(),
            parents: Vec::new(),
            next_counter: 0,
            drawn_ids: None,
            quotas: Quotas::new(0),
            refusal_log: RefusalLog::default(),
            scratch: BitWriter::default(),
        }
    }

    pub(super) fn mark(&self) -> Mark {
        Mark {
            letters: self.letters.len(),
            events: self.events.len(),
            spawned: self.spawned.len(),
            parents: self.parents.len(),
        }
    }

    /// Drops what was asked for since a mark. It still counts against this tick's quotas.
    pub(super) fn truncate(&mut self, mark: Mark) {
        self.letters.truncate(mark.letters);
        self.events.truncate(mark.events);
        self.spawned.truncate(mark.spawned);
        self.parents.truncate(mark.parents);
    }

    /// Has this tick's spawns draw their ids: those that `game` conceals, or with `None` all.
    pub(super) fn draw_ids(&mut self, tick: Tick, game: Option<Arc<G>>) {
        self.drawn_ids = Some(DrawnIds { tick, game, drawn: FxHashMap::default() });
    }

    pub(crate) fn spawn(&mut self, setting: &Setting, spawn: Spawn<G>) -> EntityId {
        let drawn = self.drawn_ids.as_mut().and_then(|ids| ids.draw(setting.salt, &spawn));
        let counter = drawn.unwrap_or(self.next_counter);
        self.next_counter += u64::from(drawn.is_none());
        let id = EntityId::from_parts(setting.zone, setting.epoch, counter);
        let entity = self.make(setting, id, spawn);
        self.spawned.push(entity);
        id
    }

    /// Makes an entity inside the world. Refusing it outright could destroy what it holds.
    pub(crate) fn make(&mut self, setting: &Setting, id: EntityId, spawn: Spawn<G>) -> Entity<G> {
        // Only `populate` and `create` get this far with such a value. They cannot be undone.
        assert!(undo::is_shallow::<G>(&spawn.0), "cannot make {id}: {}", LimitError::TooDeep);
        let mut entity = Entity::<G>::new(id, spawn.0);
        let (bounds, pos) = (setting.info.layout().bounds(), &mut entity.fields.body.pos);
        if !bounds.contains(*pos) {
            self.refused.positions += 1;
            (pos.x, pos.y) = (pos.x.clamp(0, bounds.max.x - 1), pos.y.clamp(0, bounds.max.y - 1));
        }
        entity
    }
}
