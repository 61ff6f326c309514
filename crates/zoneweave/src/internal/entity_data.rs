//! What is inside an [`Entity`]: its saved fields, and the notes that its methods leave for the engine.

use super::{InstanceLink, SavedRide, Wake};
use crate::{Body, Clock, Entity, EntityId, Game, Name, Spawn, State, Tick};

/// What becomes of an entity at a border and in a crash.
#[derive(State, Clone, Copy, Debug, PartialEq, Eq)]
pub enum Life {
    /// It is saved, and so survives a crash.
    Durable,
    /// See [`Spawn::transient`].
    Transient,
    /// See [`Spawn::fleeting`].
    Fleeting,
}

/// Mail that an entity has sent to its own future. The field names are part of the stored format.
#[derive(State, Clone, Debug, PartialEq)]
pub struct Timer<M> {
    /// The tick at which it is now expected.
    pub due: Tick,
    /// Which time it counts.
    pub clock: Clock,
    /// What it delivers.
    pub mail: M,
}

/// All that is saved of an entity. The field names are part of the stored format.
#[derive(State, Clone, Debug, PartialEq)]
pub struct Fields<Predicted, Public, Private, Hidden, Mail> {
    /// What it rides. Its wire form needs `life` to come next.
    #[state(omit_zero)]
    pub ride: SavedRide,
    /// Whether it is saved, and when it is handed off.
    pub life: Life,
    /// The last tick that moved it.
    pub stepped: Tick,
    /// What its next wake waits for.
    pub wake: Wake,
    /// In the order in which they fall due.
    pub timers: Vec<Timer<Mail>>,
    /// How many of its hooks have drawn random numbers.
    pub rolls: u64,
    /// Boxed, as few entities have one.
    #[state(name = "trip")]
    pub instance_link: Option<Box<InstanceLink>>,
    /// Its position and velocity.
    pub body: Body,
    /// See [`Game::Predicted`].
    pub predicted: Predicted,
    /// See [`Game::Public`].
    pub public: Public,
    /// See [`Game::Private`].
    pub private: Private,
    /// See [`Game::Hidden`].
    pub hidden: Hidden,
}

/// The [`Fields`] of a game's entities.
pub type FieldsOf<G> = Fields<
    <G as Game>::Predicted,
    <G as Game>::Public,
    <G as Game>::Private,
    <G as Game>::Hidden,
    <G as Game>::Mail,
>;

/// What hooks have done to an entity since the engine last looked.
#[derive(Clone, Copy, Debug, Default)]
pub struct Marks {
    /// It must be saved.
    pub changed: bool,
    /// Its wake, its body or one of the game's values was open to a change. It must be saved, unless the
    /// engine compares them and finds no need.
    pub edited: bool,
    /// Its public state may have changed.
    pub public: bool,
    /// It is to be removed at the end of the tick.
    pub despawn: bool,
    /// Set by the engine for the hook that is running: the player is offline, or will be after this tick.
    pub offline: bool,
}

/// The parts of an entity as they were before the running hook first changed them. `None` is a part
/// that has not changed, and so was not copied.
#[derive(Debug)]
pub struct Originals<G: Game> {
    /// See [`Fields::predicted`].
    pub predicted: Option<G::Predicted>,
    /// See [`Fields::public`].
    pub public: Option<G::Public>,
    /// See [`Fields::private`].
    pub private: Option<G::Private>,
    /// See [`Fields::hidden`].
    pub hidden: Option<G::Hidden>,
    /// See [`Fields::timers`].
    pub timers: Option<Vec<Timer<G::Mail>>>,
}

/// Where a spawned entity comes from.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct Lineage {
    /// The founder of its family.
    pub founder: EntityId,
    /// Whether its parent was spawned too. Otherwise its parent is the founder.
    pub descendant: bool,
    /// Its nearest durable ancestor, who would spawn it again after a restart.
    pub maker: EntityId,
}

/// The inside of an [`Entity`].
#[derive(Debug)]
pub struct EntityData<G: Game> {
    /// Its id.
    pub id: EntityId,
    /// Only a named entity has one. It is saved beside the fields.
    pub name: Option<Box<Name>>,
    /// All that is saved of it.
    pub fields: FieldsOf<G>,
    /// What hooks have done to it.
    pub marks: Marks,
    /// Counts calls of `private_mut`, so that a large inventory is not compared on every tick.
    pub private_edits: u64,
    /// The avatar of a player who is on their way into a world. Admitting the player takes it.
    pub avatar: Option<Box<Entity<G>>>,
    /// Only an entity that a hook spawned has one.
    pub lineage: Option<Lineage>,
    /// Present while a hook runs that may have to be undone.
    pub originals: Option<Box<Originals<G>>>,
}

impl<G: Game> EntityData<G> {
    /// Its timers, which are copied first if the running hook may have to be undone.
    pub fn timers_mut(&mut self) -> &mut Vec<Timer<G::Mail>> {
        if let Some(originals) = &mut self.originals {
            originals.timers.get_or_insert_with(|| self.fields.timers.clone());
        }
        &mut self.fields.timers
    }

    /// Adds a timer after all those that are due no later.
    pub fn add_timer(&mut self, timer: Timer<G::Mail>) {
        let timers = self.timers_mut();
        timers.insert(timers.partition_point(|other| other.due <= timer.due), timer);
        self.marks.changed = true;
    }
}

/// Makes and opens an [`Entity`].
pub trait EntityAccess<G: Game> {
    /// An entity with no name, marks, avatar or lineage.
    fn from_fields(id: EntityId, fields: FieldsOf<G>) -> Self;

    /// Its inside.
    fn data(&self) -> &EntityData<G>;

    /// Its inside. A change that is made through this sets no mark.
    fn data_mut(&mut self) -> &mut EntityData<G>;
}

impl<G: Game> EntityAccess<G> for Entity<G> {
    fn from_fields(id: EntityId, fields: FieldsOf<G>) -> Self {
        let data = EntityData {
            id,
            name: None,
            fields,
            marks: Marks::default(),
            private_edits: 0,
            avatar: None,
            lineage: None,
            originals: None,
        };
        Entity { data }
    }

    #[inline]
    fn data(&self) -> &EntityData<G> {
        &self.data
    }

    #[inline]
    fn data_mut(&mut self) -> &mut EntityData<G> {
        &mut self.data
    }
}

/// The fields that an entity made from this recipe starts with.
pub fn spawn_fields<G: Game>(spawn: Spawn<G>) -> FieldsOf<G> {
    spawn.0
}
