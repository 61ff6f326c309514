//! The requests that act on a player who is in the world: locate, inspect, kick, teleport, command,
//! enter, and the zone's share of a ban and of an erasure.

use zoneweave::{EntityId, PlayerId};
use zoneweave_engine::EnterRequest;
use zoneweave_proto::refusal::Cause;
use zoneweave_proto::{AdminResult, EndLogins, EnterInstance, Presence, Refusal};

use super::request::PlayerAction;
use super::{erasure, gifts, idempotency, inspection, not_understood};
use crate::admin_router::refusal;
use crate::zone::residents::{ResidentDeps, ResidentTable, Residents};
use crate::zone::sessions::SessionNumber;

pub fn execute(
    player: PlayerId,
    action: &PlayerAction,
    residents: &mut Residents,
    deps: &mut ResidentDeps<'_>,
) -> Result<AdminResult, Refusal> {
    let id = EntityId::from(player);
    match action {
        PlayerAction::Locate | PlayerAction::Inspect => {
            let with_state = matches!(action, PlayerAction::Inspect);
            let presence = presence(player, residents.table(), deps);
            return inspection::describe(id, presence, with_state, deps);
        }
        PlayerAction::Kick => residents.kick(player, None, deps),
        PlayerAction::EndLogins(EndLogins { through, farewell }) => {
            residents.end_logins(player, SessionNumber(*through), farewell.clone(), deps);
        }
        PlayerAction::Erase(erase) => return Ok(erasure::advance(player, erase, residents, deps)),
        PlayerAction::Teleport(pos) => {
            if !deps.world.teleport(id, *pos) {
                return Err(refusal(Cause::Invalid, "the position is outside the world"));
            }
        }
        PlayerAction::Command(command) | PlayerAction::Hold(command, _) => {
            if let Some(resident) = residents.table_mut().player_mut(player) {
                resident.account_mut().ask_again();
            }
            let result =
                idempotency::run_once(id, command, residents.table_mut(), deps.world, deps.cx);
            gifts::drop_if_used(player, &command.key, residents.table_mut(), deps.cx.now_us());
            return result
                .unwrap_or_else(|| Err(refusal(Cause::Unfit, "the player cannot take commands")));
        }
        PlayerAction::Enter(_) if !residents.table().is_online(player, deps.sessions) => {
            return Err(refusal(Cause::Unfit, format!("player {player} is not online")));
        }
        PlayerAction::Enter(EnterInstance { instance, spectator }) => {
            let under_way = deps.world.entity(id).and_then(|entity| entity.enter_request());
            // The console may send a request twice.
            if under_way.is_none_or(|request| request.name != *instance) {
                let request = EnterRequest::new(instance.clone(), *spectator);
                deps.world
                    .try_request_entry(id, request)
                    .map_err(|why| refusal(Cause::Unfit, why.to_string()))?;
            }
        }
        PlayerAction::Unknown => return Err(not_understood()),
    }
    Ok(AdminResult::default())
}

fn presence(player: PlayerId, table: &ResidentTable, deps: &ResidentDeps<'_>) -> Presence {
    if !deps.cx.is_instance() && !deps.world.is_visible(player.into()) {
        Presence::Resting
    } else if table.is_online(player, deps.sessions) {
        Presence::Online
    } else {
        Presence::Lingering
    }
}
