//! Undoes a hook that has passed a limit. The small fields of its entity are copied before the hook
//! runs. Each of the game's values is copied by the entity, only when the hook first changes it.

use zoneweave::codec::{self, MAX_DEPTH};
use zoneweave::internal::{EntityData, InstanceLink, Marks, Originals, SavedRide, Wake};
use zoneweave::{Body, Game, State};

use crate::limits::are_timers_shallow;

/// The small fields of an entity, as they were before the hook that is running.
pub(crate) struct Undo {
    body: Body,
    ride: SavedRide,
    wake: Wake,
    instance_link: Option<Box<InstanceLink>>,
    marks: Marks,
}

impl Undo {
    /// Has the entity keep its originals until [`commit`](Undo::commit) or [`roll_back`](Undo::roll_back).
    pub fn begin<G: Game>(entity: &mut EntityData<G>) -> Undo {
        let originals =
            Originals { predicted: None, public: None, private: None, hidden: None, timers: None };
        entity.originals = Some(Box::new(originals));
        Undo {
            body: entity.fields.body,
            ride: entity.fields.ride.clone(),
            wake: entity.fields.wake,
            instance_link: entity.fields.instance_link.clone(),
            marks: entity.marks,
        }
    }

    /// Whether none of the values that the hook has changed is too deep.
    pub fn are_changes_shallow<G: Game>(&self, entity: &EntityData<G>) -> bool {
        let (originals, fields) = (entity.originals.as_ref().expect(BEGUN), &entity.fields);
        (originals.predicted.is_none() || fields.predicted.nests_within(MAX_DEPTH))
            && (originals.public.is_none() || fields.public.nests_within(MAX_DEPTH))
            && (originals.private.is_none() || fields.private.nests_within(MAX_DEPTH))
            && (originals.hidden.is_none() || fields.hidden.nests_within(MAX_DEPTH))
            && (originals.timers.is_none() || are_timers_shallow(&fields.timers))
    }

    /// Whether the hook has changed the body, the ride or any of the game's values.
    pub fn are_edits_real<G: Game>(&self, entity: &EntityData<G>) -> bool {
        let (originals, fields) = (entity.originals.as_ref().expect(BEGUN), &entity.fields);
        fields.body != self.body
            || fields.ride != self.ride
            || differs(&fields.predicted, &originals.predicted)
            || differs(&fields.public, &originals.public)
            || differs(&fields.private, &originals.private)
            || differs(&fields.hidden, &originals.hidden)
    }

    pub fn commit<G: Game>(self, entity: &mut EntityData<G>) {
        entity.originals = None;
    }

    pub fn roll_back<G: Game>(self, entity: &mut EntityData<G>) {
        let (originals, fields) = (entity.originals.take().expect(BEGUN), &mut entity.fields);
        fields.body = self.body;
        fields.ride = self.ride;
        fields.wake = self.wake;
        fields.instance_link = self.instance_link;
        restore(&mut fields.predicted, originals.predicted);
        restore(&mut fields.public, originals.public);
        restore(&mut fields.private, originals.private);
        restore(&mut fields.hidden, originals.hidden);
        restore(&mut fields.timers, originals.timers);
        entity.marks = self.marks;
    }
}

const BEGUN: &str = "`Undo::begin` gave the entity its originals";

fn differs<T: State>(part: &T, original: &Option<T>) -> bool {
    original.as_ref().is_some_and(|original| !part.state_eq(original))
}

fn restore<T: State>(part: &mut T, original: Option<T>) {
    if let Some(original) = original {
        // The hook's value may be too deep for an ordinary drop.
        codec::discard(std::mem::replace(part, original));
    }
}
