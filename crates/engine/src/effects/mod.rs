//! What hooks have asked for in the tick that is running: letters, events, spawns and entries.
//!
//! [`Effects`] is the host behind a hook's `Zone`: see `host.rs`. It measures each value, asks the
//! [`Budget`], and lists what is allowed.

mod host;

use std::sync::Arc;

use zoneweave::codec::{self, BitWriter};
use zoneweave::internal::{EntityAccess, FieldsOf, spawn_fields};
use zoneweave::{
    Entity, EntityId, Game, LimitError, Name, PlayerId, Rect, SendError, Spawn, State, Tick,
};

use crate::Setting;
use crate::budget::{Budget, Refused};
use crate::id_source::IdSource;
use crate::ledger::Entries;
use crate::limits::{MAX_ENTITY_BYTES, is_shallow, wire_bytes};
use crate::telemetry::Collector;

/// How a letter travels.
#[derive(State, Clone, Copy, Debug, PartialEq, Eq)]
pub enum Delivery {
    /// Exactly once, or else back to its sender.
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

/// What only the zone can deliver, even if its entity is in this world. Recordings hold [`Letter`]s in
/// their wire form, which has no room for a name or a reply.
#[derive(State, Clone, Debug, PartialEq)]
pub enum Remote<M, R> {
    /// Mail for a named entity, or a far tell.
    Letter {
        /// It is `Sent` or `Told`.
        letter: Letter<M>,
        /// The name that it was sent to. With one, its entity is made if need be.
        name: Option<Name>,
    },
    /// The reply to a command that has waited for it.
    Reply {
        /// Whose command it was.
        to: EntityId,
        /// Who answers.
        from: EntityId,
        /// Which command it was.
        ticket: u64,
        /// `None` if it is too large to send.
        reply: Option<R>,
    },
}

/// Who is shown an event.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Audience {
    /// The entity's own client.
    Owner,
    /// Every client that sees the entity.
    Observers,
    /// The clients to which the entity is revealed. It was concealed when it emitted the event.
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

/// Which spawns get drawn ids, because clients are not to learn of them.
pub(crate) enum ConcealedSpawns<G> {
    None,
    /// Those of which [`Game::concealed`] says so.
    ByGame(Arc<G>),
    All,
}

/// The results of one tick. The owner of the world takes what it needs before the next.
pub struct Effects<G: Game> {
    /// Once the tick is finished, the letters for entities that are not here.
    pub letters: Vec<Letter<G::Mail>>,
    /// Mail for named entities, far tells and replies, in order.
    pub remote: Vec<Remote<G::Mail, G::Reply>>,
    /// The events, in order.
    pub events: Vec<Emitted<G::Event>>,
    /// The letters that came back and whose `undeliverable` hooks were undone.
    pub dead_letters: Vec<Letter<G::Mail>>,
    /// The entities that were despawned.
    pub despawned: Vec<EntityId>,
    /// The named entities that hooks have changed. One may be listed twice.
    pub named_changed: Vec<EntityId>,
    /// The named entities that had an event for their subscribers dropped. One may be listed twice.
    pub named_dropped: Vec<EntityId>,
    /// Each hook that was undone: its entity, and why.
    pub undone: Vec<(EntityId, LimitError)>,
    /// What was refused. It adds up over ticks, until it is taken.
    pub refused: Refused,
    /// A hook has ended the instance. It stays set in later ticks.
    pub(crate) ends_instance: bool,
    pub(crate) ended_sessions: Vec<(PlayerId, String)>,
    /// These two add up over ticks, until they are taken.
    pub(crate) entries: Entries,
    pub(crate) telemetry: Collector,
    pub(crate) ids: IdSource,
    pub(crate) budget: Budget,
    /// The new entities, which join the world at the end of the tick.
    pub(crate) spawned: Vec<Entity<G>>,
    /// Each entity that a hook spawned in this tick, and whose hook that was.
    parents: Vec<(EntityId, EntityId)>,
    concealed_spawns: ConcealedSpawns<G>,
    world_bounds: Rect,
    scratch: BitWriter,
}

/// How long the lists of a tick's effects were at some point.
#[derive(Clone, Copy, Default)]
pub(crate) struct Mark {
    pub letters: usize,
    pub remote: usize,
    pub events: usize,
    pub spawned: usize,
    pub ended_sessions: usize,
    pub entries: usize,
    samples: usize,
    parents: usize,
    ends_instance: bool,
}

impl<G: Game> Effects<G> {
    pub(crate) fn new(setting: &Setting) -> Self {
        Effects::empty(IdSource::new(setting), Budget::new(0), setting.info.layout().bounds())
    }

    fn empty(ids: IdSource, budget: Budget, world_bounds: Rect) -> Self {
        Effects {
            letters: Vec::new(),
            remote: Vec::new(),
            events: Vec::new(),
            named_changed: Vec::new(),
            named_dropped: Vec::new(),
            dead_letters: Vec::new(),
            despawned: Vec::new(),
            undone: Vec::new(),
            refused: Refused::default(),
            ends_instance: false,
            ended_sessions: Vec::new(),
            entries: Entries::default(),
            telemetry: Collector::default(),
            ids,
            budget,
            spawned: Vec::new(),
            parents: Vec::new(),
            concealed_spawns: ConcealedSpawns::None,
            world_bounds,
            scratch: BitWriter::default(),
        }
    }

    /// Empty effects, from which a hook gets the same ids and refusals as it would from these.
    pub(crate) fn fork(&self) -> Self {
        let mut fork = Effects::empty(self.ids.clone(), self.budget.clone(), self.world_bounds);
        fork.entries = self.entries.fork();
        fork.concealed_spawns = match &self.concealed_spawns {
            ConcealedSpawns::None => ConcealedSpawns::None,
            ConcealedSpawns::ByGame(game) => ConcealedSpawns::ByGame(Arc::clone(game)),
            ConcealedSpawns::All => ConcealedSpawns::All,
        };
        fork
    }

    /// Starts a tick in which at most so many letters may be sent.
    pub(crate) fn begin(&mut self, letters: usize) {
        self.budget = Budget::new(letters);
        self.letters.clear();
        self.remote.clear();
        self.events.clear();
        self.named_changed.clear();
        self.named_dropped.clear();
        self.dead_letters.clear();
        self.despawned.clear();
        self.undone.clear();
        self.parents.clear();
        self.ended_sessions.clear();
    }

    pub(crate) fn conceal_spawns(&mut self, tick: Tick, which: ConcealedSpawns<G>) {
        self.ids.begin_draws(tick);
        self.concealed_spawns = which;
    }

    /// The entities that hooks have spawned in this tick, in order.
    pub fn children(&self) -> impl Iterator<Item = EntityId> {
        self.parents.iter().map(|(child, _)| *child)
    }

    /// Whose hook spawned an entity, if that happened in this tick.
    pub(crate) fn parent_of(&self, id: EntityId) -> Option<EntityId> {
        self.parents.iter().find(|(child, _)| *child == id).map(|(_, parent)| *parent)
    }

    #[inline]
    pub(crate) fn mark(&self) -> Mark {
        Mark {
            letters: self.letters.len(),
            remote: self.remote.len(),
            events: self.events.len(),
            spawned: self.spawned.len(),
            ended_sessions: self.ended_sessions.len(),
            entries: self.entries.mark(),
            samples: self.telemetry.mark(),
            parents: self.parents.len(),
            ends_instance: self.ends_instance,
        }
    }

    /// Drops what was asked for since a mark. It still counts against this tick's quotas.
    pub(crate) fn truncate(&mut self, mark: Mark) {
        self.letters.truncate(mark.letters);
        self.remote.truncate(mark.remote);
        self.events.truncate(mark.events);
        self.spawned.truncate(mark.spawned);
        self.ended_sessions.truncate(mark.ended_sessions);
        self.entries.truncate(mark.entries);
        self.telemetry.truncate(mark.samples);
        self.parents.truncate(mark.parents);
        self.ends_instance = mark.ends_instance;
    }

    pub(crate) fn note_undone(&mut self, id: EntityId, why: LimitError) {
        self.refused.note_undone(id, why);
        self.undone.push((id, why));
    }

    /// Makes an entity. A position outside the world is moved inside, because refusing the entity
    /// would destroy what it holds.
    pub(crate) fn make(&mut self, id: EntityId, mut fields: FieldsOf<G>) -> Entity<G> {
        // Only a site's hooks, `create` and `create_named` get this far with such a value. They cannot be undone.
        assert!(is_shallow::<G>(&fields), "cannot make {id}: {}", LimitError::TooDeep);
        if !self.world_bounds.contains(fields.body.pos) {
            self.refused.positions += 1;
            fields.body.pos = self.world_bounds.clamp(fields.body.pos);
        }
        Entity::from_fields(id, fields)
    }

    pub(crate) fn add_entity(&mut self, fields: FieldsOf<G>) -> EntityId {
        let is_concealed = match &self.concealed_spawns {
            ConcealedSpawns::None => false,
            ConcealedSpawns::ByGame(game) => game.concealed(&fields.public),
            ConcealedSpawns::All => true,
        };
        let id = if is_concealed { self.ids.draw(fields.body.pos) } else { self.ids.count() };
        let entity = self.make(id, fields);
        self.spawned.push(entity);
        id
    }

    fn add_child(&mut self, has_room: bool, spawn: Spawn<G>) -> Result<EntityId, LimitError> {
        let fields = spawn_fields(spawn);
        if !is_shallow::<G>(&fields) {
            codec::discard(fields);
            return Err(LimitError::TooDeep);
        }
        self.budget.take_spawn(has_room, &mut self.refused)?;
        let id = self.add_entity(fields);
        self.parents.push((id, self.budget.me()));
        Ok(id)
    }

    /// Charges for a post, and says whether it can go. One that cannot is sent back, or undoes its hook.
    fn admit_post(
        &mut self,
        to: EntityId,
        mail: G::Mail,
        bytes: Result<usize, SendError>,
    ) -> Option<G::Mail> {
        if bytes == Err(SendError::TooDeep) {
            codec::discard(mail);
            self.budget.undo_hook(LimitError::TooDeep);
            return None;
        }
        let size = bytes.unwrap_or_else(|_| codec::to_save(&mail).len());
        // On its way back it may have to follow its sender to another zone. No message could carry more.
        assert!(size <= MAX_ENTITY_BYTES, "{} posts {size} bytes at once", self.budget.me());
        if !self.budget.take_post(size, &mut self.refused) {
            return None;
        }
        if bytes.is_ok() {
            return Some(mail);
        }
        self.refused.too_large += u64::from(bytes == Err(SendError::TooLarge));
        let (to, from) = (self.budget.me(), to);
        self.letters.push(Letter { to, from, mail, delivery: Delivery::Returned });
        None
    }

    fn add_event(&mut self, audience: Audience, event: G::Event) {
        let (entity, bytes) = (self.budget.me(), wire_bytes(&event, &mut self.scratch));
        if self.budget.take_event(audience, bytes, &mut self.refused) {
            return self.events.push(Emitted { entity, audience, event });
        }
        let is_for_subscribers =
            entity.is_named() && matches!(audience, Audience::Observers | Audience::RevealedTo);
        if is_for_subscribers && self.named_dropped.last() != Some(&entity) {
            self.named_dropped.push(entity);
        }
        if bytes.is_err() {
            codec::discard(event);
        }
    }
}
