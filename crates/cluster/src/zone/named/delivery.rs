//! Delivers the mail in a partition's mailboxes, as far as each entity is awake and has time left.

use zoneweave::EntityId;
use zoneweave_engine::Work;
use zoneweave_proto::Letter;

use super::{Lookup, NamedEntities};
use crate::zone::residents::{ResidentDeps, Residents};
use crate::zone::world::Offer;
use crate::{Count, records};

/// What became of the mail at the front of a mailbox.
enum Outcome {
    Delivered,
    /// It is a reply, and so needs no hook.
    Reply,
    Refused,
    Waits,
}

pub fn deliver_mail(
    named: &mut NamedEntities,
    residents: &mut Residents,
    deps: &mut ResidentDeps<'_>,
) {
    for id in deps.mail.mailboxes().addressees() {
        while let Some(front) = deps.mail.mailboxes().front(id)
            && !deps.world.is_throttled(id, Work::Mail)
        {
            let (letter, is_tell) = (front.letter.clone(), front.is_tell());
            let outcome = if front.has_expired(deps.world.tick()) {
                Outcome::Refused
            } else {
                offer(id, &letter, is_tell, named, residents, deps)
            };
            if let Outcome::Waits = outcome {
                break;
            }
            deps.mail.mailboxes_mut().pop(id, deps.journal);
            match outcome {
                Outcome::Reply => deps.router().receive_reply(letter),
                Outcome::Refused if is_tell => deps.cx.counts.bump(Count::Tell),
                Outcome::Refused => deps.router().bounce(letter),
                Outcome::Delivered | Outcome::Waits => {}
            }
        }
    }
}

fn offer(
    id: EntityId,
    letter: &Letter,
    is_tell: bool,
    named: &mut NamedEntities,
    residents: &mut Residents,
    deps: &mut ResidentDeps<'_>,
) -> Outcome {
    let name = letter.name.as_ref().map(records::name_from_proto);
    match (named.look_up(id, deps.world, deps.cx), &name) {
        (Lookup::Awake, _) => {}
        (Lookup::Loading, _) => return Outcome::Waits,
        (Lookup::Absent, Some(name)) if name.id() == id && named.create(name, residents, deps) => {}
        (Lookup::Absent | Lookup::Barred(_), _) => return Outcome::Refused,
    }
    // Two names with one id cannot be found in practice. If they are, they still never share an entity.
    if name.is_some() && deps.world.entity(id).and_then(|entity| entity.name()) != name.as_ref() {
        return Outcome::Refused;
    }
    if letter.reply_ticket != 0 {
        return Outcome::Reply;
    }
    match if is_tell { deps.world.deliver_tell(letter) } else { deps.world.deliver(letter) } {
        Offer::Taken => Outcome::Delivered,
        // The entity has despawned in this tick. Later the mail makes it anew, or goes back.
        Offer::Declined => Outcome::Waits,
        Offer::Unreadable => {
            if is_tell {
                deps.peers.note_unreadable_tell(deps.cx);
            }
            deps.cx.counts.bump(Count::Unreadable);
            Outcome::Refused
        }
    }
}
