//! Opens the saves of earlier releases.

use zoneweave::{EntityId, LoadError, OldSave, Part, PlayerId, State};

use crate::state::*;

/// In version 1, a seller kept the answers to trades that a full outbox had refused, and woke to
/// send them again.
#[derive(State, Clone, Debug, PartialEq)]
struct FirstBag {
    owed: Vec<(PlayerId, Vec<Item>)>,
}

pub fn migrate(save: &mut OldSave<'_>) -> Result<(), LoadError> {
    if save.version() < 2
        && let Some(FirstBag { owed }) = save.read(Part::Private)?
    {
        // `migrate` cannot send, so the wake that version 1 had set does.
        let unsent: Vec<(EntityId, Post)> =
            owed.into_iter().map(|(to, items)| (to.into(), Post::Items(items))).collect();
        save.convert(Part::Hidden, |old: Secrets| Secrets { unsent: unsent.clone(), ..old })?;
    }
    Ok(())
}
