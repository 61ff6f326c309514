//! Asks the game whether a login may play. A gateway asks before it tells the store of the login, so a
//! refusal leaves the player's session, and its ticket, as they were.

use zoneweave::{Login, PlayerId};
use zoneweave_proto::account_state::Erasure;
use zoneweave_proto::login_verdict::Kind as Verdict;
use zoneweave_wire::DisconnectReason;

use crate::Count;
use crate::claims::farewell;
use crate::zone::residents::{Found, PendingCheck, ResidentDeps, Residents};
use crate::zone::world::{AnyEntity, AnyWorld};

/// Answers for the players who are in the world, and for those whom the directory does not know.
pub fn answer_without_loads(residents: &mut Residents, deps: &mut ResidentDeps<'_>) {
    residents.login_checks_mut().expire(deps.cx.now_us());
    let world = &*deps.world;
    for player in Vec::from_iter(residents.login_checks().players()) {
        let me = world.entity(player.into());
        let is_erasing = residents.table().player(player).is_some_and(|p| p.account().is_erasing());
        let is_suspect = residents.suspects().contains(player.into());
        residents.login_checks_mut().answer(player, deps.cx, |check| match me {
            None if !check.is_unknown => None,
            _ if is_erasing => Some(refused(DisconnectReason::Deleted)),
            _ if is_suspect => Some(refused(DisconnectReason::Quarantined)),
            _ => Some(ask_game(&check.login, me, world)),
        });
    }
}

/// Answers from what the store has of a player, and says whether any check waited for that.
pub fn answer_from_load(
    player: PlayerId,
    found: &Found,
    residents: &mut Residents,
    deps: &mut ResidentDeps<'_>,
) -> bool {
    let (world, is_instance) = (&*deps.world, deps.cx.is_instance());
    let (is_suspect, mut is_unreadable) = (residents.suspects().contains(player.into()), false);
    let quarantined = || refused(DisconnectReason::Quarantined);
    let judge = |check: &PendingCheck| {
        Some(match found {
            Found::Located { .. } => return None,
            Found::Absent { born } if *born || is_instance || !check.is_at_home => {
                Verdict::NotHere(true)
            }
            Found::Quarantined(_) | Found::Damaged => quarantined(),
            _ if is_suspect => quarantined(),
            Found::Offline(record) if !record.vacant => {
                match (&record.account, world.read_entity(record)) {
                    (Some(account), _) if account.erasure() != Erasure::None => {
                        refused(DisconnectReason::Deleted)
                    }
                    (_, Ok(me)) => ask_game(&check.login, Some(&*me), world),
                    (_, Err(_)) => {
                        is_unreadable = true;
                        quarantined()
                    }
                }
            }
            Found::Offline(_) | Found::Absent { .. } => ask_game(&check.login, None, world),
        })
    };
    let answered = residents.login_checks_mut().answer(player, deps.cx, judge);
    let is_damaged = answered && matches!(found, Found::Damaged);
    deps.cx.counts.add(Count::Unreadable, (is_unreadable || is_damaged).into());
    answered
}

fn ask_game(login: &Login, me: Option<&dyn AnyEntity>, world: &dyn AnyWorld) -> Verdict {
    match world.admit_login(login, me) {
        Ok(()) => Verdict::Admitted(true),
        Err(text) => Verdict::Refused(farewell(DisconnectReason::Refused, text)),
    }
}

fn refused(reason: DisconnectReason) -> Verdict {
    Verdict::Refused(farewell(reason, ""))
}
