//! Tells that reach any distance: to a named entity's partition, or to the zone that the directory gives
//! for a player. Like any tell, one is never stored or repeated.

use zoneweave::{EntityId, PlayerId, Tick, ZoneId};
use zoneweave_proto::{Letter, Tell};

use super::places::Whereabouts;
use super::{Mail, MailDeps};
use crate::zone::world::Offer;
use crate::{Count, records};

const LIFE_MS: u64 = 3000;
/// The directory may be behind a player who keeps changing zones.
const MAX_HOPS: u32 = 4;

/// Sends on a tell that a hook has made in the tick that has just finished.
pub fn send(letter: Letter, mail: &mut Mail, deps: &mut MailDeps<'_>) {
    let tell = Tell { tick: deps.world.tick().0, hops: 0, letter: Some(letter), far: true };
    let is_for_resident =
        addressee(&tell).player().is_some() && deps.world.contains(addressee(&tell));
    let kept = if is_for_resident { Some(tell) } else { pass_on(tell, mail, deps) };
    mail.far_tells.queue(kept, &mut deps.cx.counts);
}

/// Inside a tick, delivers or passes on the tells that wait here.
pub fn deliver(mail: &mut Mail, deps: &mut MailDeps<'_>) {
    mail.places.begin_tick(deps.cx.now_us());
    let (now, life) = (deps.world.tick(), deps.cx.info.ticks(LIFE_MS));
    for tell in mail.far_tells.take() {
        let (to, is_current) = (addressee(&tell), tell.tick.abs_diff(now.0) <= life);
        let kept = match &tell.letter {
            Some(letter) if is_current && to.player().is_some() && deps.world.contains(to) => {
                match deps.world.deliver_tell(letter) {
                    Offer::Taken => None,
                    Offer::Declined if deps.world.is_suspended(to) => Some(tell),
                    Offer::Declined => drop_tell(deps),
                    Offer::Unreadable => {
                        deps.peers.note_unreadable_tell(deps.cx);
                        drop_tell(deps)
                    }
                }
            }
            Some(_) if is_current => pass_on(tell, mail, deps),
            _ => drop_tell(deps),
        };
        mail.far_tells.queue(kept, &mut deps.cx.counts);
    }
}

/// Gives the tell back if it must wait for the directory.
fn pass_on(tell: Tell, mail: &mut Mail, deps: &mut MailDeps<'_>) -> Option<Tell> {
    let to = addressee(&tell);
    let whereabouts = match to.player() {
        Some(player) => find(player, records::tell_author(&tell), mail, deps),
        None if to.is_named() && deps.cx.has_partitions() => {
            Whereabouts::In(deps.cx.partitions.of(to))
        }
        None => Whereabouts::Nowhere,
    };
    match whereabouts {
        Whereabouts::Unknown => return Some(tell),
        Whereabouts::In(zone) if zone == deps.cx.zone && to.is_named() => {
            let expires = Tick(tell.tick) + deps.cx.info.ticks(LIFE_MS);
            let taken = mail.mailboxes.push_tell(tell.letter.unwrap_or_default(), expires);
            deps.cx.counts.add(Count::MailboxFull, (!taken).into());
        }
        Whereabouts::In(zone) if tell.hops < MAX_HOPS && deps.peers.accepts(zone, deps.cx) => {
            deps.peers.message_to(zone).tells.push(Tell { hops: tell.hops + 1, ..tell });
        }
        Whereabouts::In(_) | Whereabouts::Nowhere => return drop_tell(deps),
    }
    None
}

/// Gives `Nowhere` too if the author has too many tells that wait.
fn find(
    player: PlayerId,
    author: EntityId,
    mail: &mut Mail,
    deps: &mut MailDeps<'_>,
) -> Whereabouts {
    let owner: Option<ZoneId> = deps.ghosts.and_then(|ghosts| ghosts.owners().owner(player.into()));
    let whereabouts = match owner {
        // The player is on their way here.
        Some(zone) if zone == deps.cx.zone => return Whereabouts::Unknown,
        Some(zone) => Whereabouts::In(zone),
        None => mail.places.get(player),
    };
    if whereabouts == Whereabouts::Unknown && !mail.places.look_up(player, author, deps.cx) {
        return Whereabouts::Nowhere;
    }
    whereabouts
}

fn drop_tell(deps: &mut MailDeps<'_>) -> Option<Tell> {
    deps.cx.counts.bump(Count::Tell);
    None
}

fn addressee(tell: &Tell) -> EntityId {
    records::id_from_proto(tell.letter.as_ref().and_then(|letter| letter.to))
}
