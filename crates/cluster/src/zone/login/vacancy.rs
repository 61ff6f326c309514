//! The records of players who have no body: it was lost, they were erased, or they have only been sent
//! gifts. The directory leads to such a *vacant* record as to any other, and the next login fills it.

use zoneweave::PlayerId;
use zoneweave_proto::record::Kind;
use zoneweave_proto::refusal::Cause;
use zoneweave_proto::{AdminResult, EntityRecord, EraseProgress, outcome};
use zoneweave_wire::DisconnectReason;

use super::{hold_letters, wake};
use crate::Count;
use crate::admin_router::refusal;
use crate::records::{self, Key};
use crate::zone::admin::{Admin, PlayerAction, hold_gift};
use crate::zone::residents::{Found, ResidentDeps, Residents, erased_record, refusal_of};

/// A login gets a new entity for a vacant record. For everything else there is no such player.
pub fn fill(
    player: PlayerId,
    mut vacant: EntityRecord,
    admin: &mut Admin,
    residents: &mut Residents,
    deps: &mut ResidentDeps<'_>,
) {
    if let Some(session) = deps.sessions.get(player) {
        if let Some(refusal) = refusal_of(&vacant, session.login()) {
            deps.sessions.detach(player, Some(refusal), deps.cx);
        } else if let Some(birth) = session.rebirth() {
            return wake::create(player, birth.clone(), vacant, residents, deps);
        }
    }
    // A session that played with the lost entity must connect again, so that its client starts afresh.
    deps.sessions.refuse(player, DisconnectReason::Moved, deps.cx);
    let is_erased = vacant.account.as_ref().is_some_and(|account| account.erased);
    let why = match is_erased {
        true => format!("player {player} was erased"),
        false => format!("player {player} has no body until they log in or are imported"),
    };
    admin.turn_away(player, &outcome::Kind::Refused(refusal(Cause::NotFound, why)), deps.cx);
    if is_erased {
        // What an erased player wrote is theirs, and must not reach a new player of the same number.
        for letter in deps.mail.waiting_mut().take_for(player) {
            if records::author(&letter) == player.into() {
                deps.cx.counts.bump(Count::ErasedMail);
            } else {
                deps.router().bounce(letter);
            }
        }
    } else if hold_letters(player, &mut vacant, deps) {
        deps.journal.put(Key::Resting(player), Kind::Resting(vacant));
    }
}

/// Carries out the admin requests that make or change a vacant record: gifts for a player who has no body,
/// and the erasure of one who has none or cannot be woken. Says whether it has stored such a record.
pub fn serve_admin(
    player: PlayerId,
    found: &Found,
    admin: &mut Admin,
    residents: &mut Residents,
    deps: &mut ResidentDeps<'_>,
) -> bool {
    let (world, save_version) = (&*deps.world, deps.cx.build.save_version);
    let is_suspect = residents.suspects().contains(player.into());
    let stored = match found {
        Found::Offline(record) | Found::Quarantined(record) => Some(&**record),
        _ => None,
    };
    let vacant = stored.filter(|record| record.vacant);
    let is_unborn = matches!(found, Found::Absent { born: false }) && !deps.cx.is_instance();
    let cannot_wake = || match found {
        Found::Offline(record) => is_suspect || world.read_entity(record).is_err(),
        _ => matches!(found, Found::Quarantined(_) | Found::Damaged),
    };
    let (mut written, mut is_erased) = (None::<EntityRecord>, false);
    admin.serve_without_entity(player, deps.journal, |action| match action {
        PlayerAction::Hold(command, moves) if vacant.is_some() || (is_unborn && *moves == 0) => {
            let id = records::id_to_proto(player.into());
            let blank = || EntityRecord { id, save_version, vacant: true, ..Default::default() };
            let mut record = written.as_ref().or(vacant).cloned().unwrap_or_else(blank);
            let result = hold_gift(command, &mut record, world);
            if result.as_ref().is_ok_and(|result| !result.repeated) {
                written = Some(record);
            }
            Some(result)
        }
        PlayerAction::Erase(erase) if vacant.is_some() || (erase.force && cannot_wake()) => {
            let moves = stored.map_or(erase.moves, |record| record.moves);
            let session = stored.map_or(0, |record| record.session).max(erase.through);
            (written, is_erased) =
                (Some(erased_record(player, moves, session, save_version)), true);
            let erase_progress = EraseProgress::Erased.into();
            Some(Ok(AdminResult { erase_progress, ..AdminResult::default() }))
        }
        _ => None,
    });
    let Some(record) = written else { return false };
    if is_unborn {
        // As after a repair, so that an import need not ask where a vacant record has come from.
        deps.journal.put(Key::Born(player), Kind::Born(player.0));
    }
    if is_erased {
        deps.journal.delete(Key::Quarantined(player.into()));
    }
    deps.journal.put(Key::Resting(player), Kind::Resting(record));
    residents.loader_mut().void(player);
    true
}
