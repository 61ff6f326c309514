//! The sync test finds out whether a game is deterministic, by running every hook twice.
//!
//! The extra run uses a copy of the game that was loaded afresh, and an entity that was saved and
//! restored. So the two results differ if a hook reads a clock, iterates in hash order, or keeps state
//! anywhere but in its entity.

use std::fmt::Debug;
use std::sync::Arc;

use zoneweave::codec::{self, BitWriter};
use zoneweave::internal::{EntityAccess, FieldsOf};
use zoneweave::{Entity, EntityId, Game, PlayerId, State};

use crate::effects::Mark;
use crate::hook::{Hook, Scope};
use crate::{Effects, EntityExt, Letter, Remote};

/// What the panic says when the two runs of a hook differ.
pub const NOT_DETERMINISTIC: &str = "is not deterministic, or rests on state that is not saved";

/// All that one run of a hook did.
#[derive(State, Clone, Debug, PartialEq)]
pub(crate) struct Outcome<R, F, M, E> {
    reply: Option<R>,
    /// A site's hook has none.
    entity: Option<F>,
    despawn: bool,
    letters: Vec<Letter<M>>,
    remote: Vec<Remote<M, R>>,
    /// Each with its audience.
    events: Vec<(u8, E)>,
    spawned: Vec<F>,
    entries: Vec<Vec<u8>>,
    ended_sessions: Vec<(PlayerId, String)>,
}

pub(crate) type OutcomeOf<G> =
    Outcome<<G as Game>::Reply, FieldsOf<G>, <G as Game>::Mail, <G as Game>::Event>;

/// The outcome of the hook that has run since a mark.
pub(crate) fn outcome<G: Game>(
    reply: Option<G::Reply>,
    entity: Option<&Entity<G>>,
    effects: &Effects<G>,
    since: Mark,
) -> OutcomeOf<G> {
    let (mut events, mut spawned) = (Vec::new(), Vec::new());
    for emitted in &effects.events[since.events..] {
        events.push((emitted.audience as u8, emitted.event.clone()));
    }
    for child in &effects.spawned[since.spawned..] {
        spawned.push(child.data().fields.clone());
    }
    Outcome {
        reply,
        entity: entity.map(|entity| entity.data().fields.clone()),
        despawn: entity.is_some_and(|entity| entity.data().marks.despawn),
        letters: effects.letters[since.letters..].to_vec(),
        remote: effects.remote[since.remote..].to_vec(),
        events,
        spawned,
        entries: effects
            .entries
            .since(since.entries)
            .iter()
            .map(|entry| entry.saved.clone())
            .collect(),
        ended_sessions: effects.ended_sessions[since.ended_sessions..].to_vec(),
    }
}

/// Owns the second copy of the game.
pub(crate) struct SyncTest<G>(Arc<G>);

impl<G: Game> SyncTest<G> {
    pub fn new(game: Arc<G>) -> Self {
        SyncTest(game)
    }

    pub fn game(&self) -> &G {
        &self.0
    }

    /// Runs a hook on copies, before its real run, and gives the outcome that the real run must have.
    #[cold]
    pub fn rehearse(
        &self,
        hook: &Hook<'_, G>,
        scope: &Scope<'_, G>,
        entity: &Entity<G>,
        effects: &Effects<G>,
    ) -> Box<OutcomeOf<G>> {
        let id = entity.id();
        let mut restored = Entity::<G>::load(id, &entity.save())
            .unwrap_or_else(|why| panic!("{id} cannot be restored: {why}"));
        restored.data_mut().name.clone_from(&entity.data().name);
        restored.data_mut().marks = entity.data().marks;
        let mut effects = effects.fork();
        let reply = hook.clone().run(self.game(), scope, &mut restored, &mut effects);
        Box::new(outcome(reply, Some(&restored), &effects, Mark::default()))
    }
}

/// Panics, and names the hook, unless its two runs gave the same.
pub(crate) fn assert_same<T: State>(hook: &str, entity: Option<EntityId>, first: &T, again: &T) {
    let scratch = &mut BitWriter::default();
    if codec::hash(first, scratch) != codec::hash(again, scratch) {
        report_desync(hook, entity, first, again);
    }
}

fn report_desync(hook: &str, entity: Option<EntityId>, first: &dyn Debug, again: &dyn Debug) -> ! {
    let whom = entity.map(|id| format!(" for {id}")).unwrap_or_default();
    panic!("`{hook}`{whom} {NOT_DETERMINISTIC}.\nIt gave {first:?}\nand then {again:?}");
}
