//! What hooks have asked for in the tick that is running: letters, events and spawns.
//!
//! [`Effects`] is the [`Host`] behind a hook's `Zone`. It measures each value, asks the [`Budget`], and
//! lists what is allowed.

use std::sync::Arc;

use zoneweave::codec::{self, BitWriter, MAX_DEPTH};
use zoneweave::internal::{
    EntityAccess, FieldsOf, Host, MAX_VALUE_BYTES, NameExt, Sending, spawn_fields,
};
use zoneweave::{Entity, EntityId, Game, LimitError, Name, Rect, SendError, Spawn, State, Tick};

use crate::budget::{Budget, Refused};
use crate::id_source::IdSource;
use crate::limits::{MAX_ENTITY_BYTES, is_shallow, mail_bytes, wire_bytes};
use crate::{EntityExt, Setting};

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
        // Only `populate`, `create` and `create_named` get this far with such a value. They cannot be undone.
        assert!(is_shallow::<G>(&fields), "cannot make {id}: {}", LimitError::TooDeep);
        if !self.world_bounds.contains(fields.body.pos) {
            self.refused.positions += 1;
            fields.body.pos = self.world_bounds.clamp(fields.body.pos);
        }
        Entity::from_fields(id, fields)
    }

    fn add_entity(&mut self, fields: FieldsOf<G>) -> EntityId {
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

impl<G: Game> Host<G> for Effects<G> {
    fn place(&mut self, spawn: Spawn<G>) -> EntityId {
        self.add_entity(spawn_fields(spawn))
    }

    fn spawn(&mut self, spawn: Spawn<G>) -> Option<EntityId> {
        // A hook that began with room kept no copy of `me`, so it cannot be undone and may overshoot.
        let result = self.add_child(self.budget.began_with_spawn_room(), spawn);
        if let Err(why) = result {
            self.budget.undo_hook(why);
        }
        result.ok()
    }

    fn try_spawn(&mut self, spawn: Spawn<G>) -> Result<EntityId, LimitError> {
        self.add_child(self.budget.has_spawn_room(), spawn)
    }

    fn check_limits(&mut self, me: &Entity<G>) -> Result<(), LimitError> {
        self.budget.check()?;
        if !is_shallow::<G>(&me.data().fields) {
            return Err(LimitError::TooDeep);
        }
        wire_bytes(me.predicted(), &mut self.scratch)?;
        wire_bytes(me.public(), &mut self.scratch)?;
        wire_bytes(me.private(), &mut self.scratch)?;
        if me.save().len() > MAX_ENTITY_BYTES { Err(LimitError::TooLarge) } else { Ok(()) }
    }

    fn send(
        &mut self,
        how: Sending,
        to: EntityId,
        name: Option<Name>,
        mut mail: G::Mail,
    ) -> Result<(), SendError> {
        let from = self.budget.me();
        let delivery = match how {
            Sending::Send | Sending::Post => Delivery::Sent,
            Sending::Tell | Sending::TellFar => Delivery::Told,
            Sending::Call => Delivery::Call,
        };
        let mut bytes = mail_bytes(&mail);
        if name.as_ref().is_some_and(|name| name.check(G::NAMED_KINDS).is_err()) {
            bytes = bytes.and(Err(SendError::InvalidName));
        }
        if how == Sending::Post {
            let Some(admitted) = self.admit_post(to, mail, bytes) else { return Ok(()) };
            mail = admitted;
        } else if let Err(why) = self.budget.take_mail(delivery, bytes, &mut self.refused) {
            if why == SendError::TooDeep {
                codec::discard(mail);
            }
            return Err(why);
        }
        // Nothing is near a named entity, so all its tells are far ones.
        let is_far = how == Sending::TellFar || (how == Sending::Tell && from.is_named());
        let letter = Letter { to, from, mail, delivery };
        if (to.is_named() && how != Sending::Call) || (is_far && to.player().is_some()) {
            self.remote.push(Remote::Letter { letter, name });
        } else {
            self.letters.push(letter);
        }
        Ok(())
    }

    fn defer_reply(&mut self) {
        self.budget.defer_reply();
    }

    fn reply(&mut self, to: EntityId, ticket: u64, reply: G::Reply) {
        if !reply.nests_within(MAX_DEPTH) {
            codec::discard(reply);
            return self.budget.undo_hook(LimitError::TooDeep);
        }
        let bytes = codec::to_save(&reply).len();
        let reply = (bytes <= MAX_VALUE_BYTES).then_some(reply);
        if self.budget.take_post(if reply.is_some() { bytes } else { 0 }, &mut self.refused) {
            self.remote.push(Remote::Reply { to, from: self.budget.me(), ticket, reply });
        }
    }

    fn emit(&mut self, event: G::Event) {
        self.add_event(Audience::Observers, event);
    }

    fn notify(&mut self, event: G::Event) {
        self.add_event(Audience::Owner, event);
    }

    fn broadcast(&mut self, event: G::Event) {
        self.add_event(Audience::World, event);
    }

    fn end_instance(&mut self) {
        self.ends_instance = true;
    }
}
