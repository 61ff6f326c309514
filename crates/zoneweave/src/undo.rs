//! Lets a hook be undone. A part of the entity is copied only when the hook first changes it.

use crate::codec::{self, MAX_DEPTH};
use crate::entity::{FieldsOf, Marks};
use crate::instance::InstanceLink;
use crate::timers::Timer;
use crate::{Body, Entity, Game, State, Tick};

/// An entity as it was before the hook that is running. `None` is a part that has not changed.
#[derive(Debug)]
pub(crate) struct Undo<G: Game> {
    body: Body,
    wake: Option<Tick>,
    instance_link: Option<Box<InstanceLink>>,
    marks: Marks,
    pub predicted: Option<G::Predicted>,
    pub public: Option<G::Public>,
    pub private: Option<G::Private>,
    pub hidden: Option<G::Hidden>,
    pub timers: Option<Vec<Timer<G::Mail>>>,
}

fn timers_nest_within<M: State>(timers: &[Timer<M>]) -> bool {
    timers.iter().all(|timer| timer.mail.nests_within(MAX_DEPTH))
}

/// Whether none of the game's values in an entity is too deep.
pub(crate) fn is_shallow<G: Game>(fields: &FieldsOf<G>) -> bool {
    fields.predicted.nests_within(MAX_DEPTH)
        && fields.public.nests_within(MAX_DEPTH)
        && fields.private.nests_within(MAX_DEPTH)
        && fields.hidden.nests_within(MAX_DEPTH)
        && timers_nest_within(&fields.timers)
}

impl<G: Game> Undo<G> {
    pub fn of(entity: &Entity<G>) -> Box<Self> {
        Box::new(Undo {
            body: entity.fields.body,
            wake: entity.fields.wake,
            instance_link: entity.fields.instance_link.clone(),
            marks: entity.marks,
            predicted: None,
            public: None,
            private: None,
            hidden: None,
            timers: None,
        })
    }

    /// As [`is_shallow`], for the parts that have changed.
    pub fn are_changes_shallow(&self, fields: &FieldsOf<G>) -> bool {
        (self.predicted.is_none() || fields.predicted.nests_within(MAX_DEPTH))
            && (self.public.is_none() || fields.public.nests_within(MAX_DEPTH))
            && (self.private.is_none() || fields.private.nests_within(MAX_DEPTH))
            && (self.hidden.is_none() || fields.hidden.nests_within(MAX_DEPTH))
            && (self.timers.is_none() || timers_nest_within(&fields.timers))
    }

    pub fn apply(self, entity: &mut Entity<G>) {
        fn restore<T: State>(part: &mut T, before: Option<T>) {
            match before {
                Some(before) if part.nests_within(MAX_DEPTH) => *part = before,
                Some(before) => codec::discard(std::mem::replace(part, before)),
                None => {}
            }
        }
        let fields = &mut entity.fields;
        (fields.body, fields.wake, fields.instance_link) =
            (self.body, self.wake, self.instance_link);
        restore(&mut fields.predicted, self.predicted);
        restore(&mut fields.public, self.public);
        restore(&mut fields.private, self.private);
        restore(&mut fields.hidden, self.hidden);
        restore(&mut fields.timers, self.timers);
        entity.marks = self.marks;
    }
}
