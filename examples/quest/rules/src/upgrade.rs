//! Opens the saves of earlier releases.

use zoneweave::{LoadError, OldSave, Part, PlayerId, State};

use crate::state::*;
use crate::{Entity, Zone};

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
        save.convert(Part::Hidden, |old: Secrets| Secrets { unsent: owed.clone(), ..old })?;
    }
    Ok(())
}

/// `migrate` cannot send, so the wake that version 1 had set does.
pub fn send_unsent(zone: &mut Zone, me: &mut Entity) {
    for (to, items) in std::mem::take(&mut me.hidden_mut().unsent) {
        zone.post(to, Post::Items(items));
    }
}
