//! A zone's share in erasing a player. [`AccountCall`](crate::AccountCall) has the whole procedure.
//!
//! The mark is saved with the player, and bars every login. So the game's hooks run only while the player
//! is offline, in the ticks for which a letter or a request wakes them.

use zoneweave::PlayerId;
use zoneweave_proto::{AdminResult, Erase, EraseProgress};
use zoneweave_wire::DisconnectReason;

use crate::claims::farewell;
use crate::zone::residents::{Account, ResidentDeps, ResidentTable, Residents};
use crate::zone::sessions::SessionNumber;

/// For a player who is in the world.
pub fn advance(
    player: PlayerId,
    erase: &Erase,
    residents: &mut Residents,
    deps: &mut ResidentDeps<'_>,
) -> AdminResult {
    let through = SessionNumber(erase.through);
    // The request is a late repeat, and must spare the new player.
    if residents.table().player(player).is_some_and(|resident| resident.is_reborn_since(through)) {
        return AdminResult {
            erase_progress: EraseProgress::Erased.into(),
            ..AdminResult::default()
        };
    }
    account(player, residents.table_mut()).begin_erasure(erase.force);
    let deleted = Some(farewell(DisconnectReason::Deleted, ""));
    residents.end_logins(player, through, deleted, deps);
    ask_if_due(player, residents.table_mut(), deps);
    let account = account(player, residents.table_mut());
    let is_due = erase.finish && account.erase_progress() == EraseProgress::Settled;
    // A hook that was undone has recorded nothing, so it is tried again unless the erasure is forced.
    if is_due && may_run(player, deps) && (deps.world.erased(player.into()) || erase.force) {
        account.note_erased();
    }
    AdminResult { erase_progress: account.erase_progress().into(), ..AdminResult::default() }
}

/// Runs the `erasing` hook, if that is due and the player has gone offline.
pub fn ask_if_due(player: PlayerId, table: &mut ResidentTable, deps: &mut ResidentDeps<'_>) {
    let account = account(player, table);
    if account.is_to_be_asked()
        && may_run(player, deps)
        && let Some(answer) = deps.world.erasing(player.into())
    {
        account.note_answer(answer);
    }
}

/// Whether the player is offline, and is here for this tick alone, in the zone under them.
fn may_run(player: PlayerId, deps: &ResidentDeps<'_>) -> bool {
    let id = player.into();
    !deps.cx.is_instance() && !deps.world.is_visible(id) && !deps.world.is_suspended(id)
}

fn account(player: PlayerId, table: &mut ResidentTable) -> &mut Account {
    table.player_mut(player).expect("the player is in the world").account_mut()
}
