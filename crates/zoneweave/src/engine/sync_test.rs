//! Finds out whether a game is deterministic, by having a twin of it run every step again.
//!
//! The twin is loaded afresh and works on an entity that was saved and restored. So the hashes of
//! the two results differ if a hook reads a clock, iterates in hash order, or keeps state anywhere
//! but in its entity.

use std::sync::Arc;

use super::effects::{DrawnIds, Mark};
use super::{Effects, Letter, World};
use crate::codec::{self, BitWriter};
use crate::entity::FieldsOf;
use crate::{Entity, EntityId, Game, State};

#[derive(State, Clone, Debug, PartialEq)]
pub(super) struct Asked<M, E, F> {
    letters: Vec<Letter<M>>,
    events: Vec<(u8, E)>,
    spawned: Vec<F>,
}

impl<G: Game> Effects<G> {
    /// Empty ones, on which a hook gets the same answers as on these.
    pub(super) fn fork(&self) -> Self {
        Effects {
            next_counter: self.next_counter,
            drawn_ids: self.drawn_ids.as_ref().map(DrawnIds::fork),
            quotas: self.quotas.clone(),
            refusal_log: self.refusal_log.fork(),
            ..Effects::new()
        }
    }

    pub(super) fn since(
        &self,
        Mark { letters, events, spawned, .. }: Mark,
    ) -> Asked<G::Mail, G::Event, FieldsOf<G>> {
        Asked {
            letters: self.letters[letters..].to_vec(),
            events: self.events[events..]
                .iter()
                .map(|e| (e.audience as u8, e.event.clone()))
                .collect(),
            spawned: self.spawned[spawned..].iter().map(|entity| entity.fields.clone()).collect(),
        }
    }
}

impl<G: Game> Entity<G> {
    pub(super) fn saved_and_restored(&self) -> Self {
        let restored = Entity::load(self.id, &self.save());
        Entity {
            marks: self.marks,
            ..restored.unwrap_or_else(|why| panic!("{} cannot be restored: {why}", self.id))
        }
    }
}

impl<G: Game> World<G> {
    /// From now on, has another copy of the game run every hook again, and panics if they differ.
    pub fn set_sync_test(&mut self, sync_test: Arc<G>) {
        self.sync_test = Some(sync_test);
    }
}

/// What the panic says when a hook and its twin differ.
pub const NOT_DETERMINISTIC: &str = "is not deterministic, or rests on state that is not saved";

pub(super) fn assert_same<T: State>(hook: &str, entity: Option<EntityId>, first: &T, again: &T) {
    let scratch = &mut BitWriter::default();
    let whom = entity.map(|id| format!(" for {id}")).unwrap_or_default();
    assert!(
        codec::hash(first, scratch) == codec::hash(again, scratch),
        "`{hook}`{whom} {NOT_DETERMINISTIC}.\nIt gave {first:?}\nand then {again:?}"
    );
}
