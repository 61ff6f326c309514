//! The requests for an entity that is neither a player nor named: locate, inspect and command. The console
//! finds it as a letter does, by the forwarding addresses that it has left behind.

use zoneweave::EntityId;
use zoneweave_proto::{Presence, outcome};

use super::request::EntityAction;
use super::{idempotency, inspection, outcome_of};
use crate::zone::residents::{ResidentDeps, ResidentTable};

/// Gives `None` while the request must wait.
pub fn advance(
    id: EntityId,
    action: &EntityAction,
    table: &mut ResidentTable,
    deps: &mut ResidentDeps<'_>,
) -> Option<outcome::Kind> {
    if !deps.world.contains(id) {
        return match deps.mail.forwarding().get(id) {
            // Until the other zone has acknowledged the entity, it might say that there is none.
            Some(_) if deps.mail.channels().carries(id) => None,
            Some(zone) => Some(outcome::Kind::Elsewhere(zone.0)),
            None => Some(outcome::Kind::Absent(false)),
        };
    }
    Some(outcome_of(match action {
        EntityAction::Locate => inspection::describe(id, Presence::Active, false, deps),
        EntityAction::Inspect => inspection::describe(id, Presence::Active, true, deps),
        EntityAction::Command(_) if deps.world.is_suspended(id) => return None,
        EntityAction::Command(keyed) => {
            idempotency::run_once(id, keyed, table, deps.world, deps.cx)?
        }
    }))
}
