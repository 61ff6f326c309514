//! The requests that act on a player who is in the world: locate, inspect, kick, teleport, command and enter.

use zoneweave::{EntityId, PlayerId};
use zoneweave_engine::EnterRequest;
use zoneweave_proto::refusal::Cause;
use zoneweave_proto::{AdminResult, EnterInstance, Location, Position, Presence, Refusal};

use super::request::PlayerAction;
use super::{idempotency, not_understood};
use crate::admin_router::refusal;
use crate::records;
use crate::zone::residents::{ResidentDeps, ResidentTable, Residents};

pub fn execute(
    player: PlayerId,
    action: &PlayerAction,
    residents: &mut Residents,
    deps: &mut ResidentDeps<'_>,
) -> Result<AdminResult, Refusal> {
    let (id, mut done) = (EntityId::from(player), AdminResult::default());
    match action {
        PlayerAction::Locate => done.location = location(player, residents.table(), deps),
        PlayerAction::Inspect => {
            done.location = location(player, residents.table(), deps);
            let entity = deps.world.server_only_entity(id).or(deps.world.entity(id));
            done.saved = entity.map(|entity| entity.save().into()).unwrap_or_default();
        }
        PlayerAction::Kick => residents.kick(player, deps),
        PlayerAction::Teleport(pos) => {
            if !deps.world.teleport(id, *pos) {
                return Err(refusal(Cause::Invalid, "the position is outside the world"));
            }
        }
        PlayerAction::Command(command) => {
            return idempotency::run_once(
                player,
                command,
                residents.table_mut(),
                deps.world,
                deps.cx,
            );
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
    Ok(done)
}

fn location(player: PlayerId, table: &ResidentTable, deps: &ResidentDeps<'_>) -> Option<Location> {
    let pos = deps.world.entity(player.into())?.body().pos;
    let presence = if !deps.cx.is_instance() && !deps.world.is_visible(player.into()) {
        Presence::Resting
    } else if table.is_online(player, deps.sessions) {
        Presence::Online
    } else {
        Presence::Lingering
    };
    Some(Location {
        zone: Some(records::cell(deps.cx.zone)),
        node: String::new(),
        position: Some(Position { x_mm: pos.x, y_mm: pos.y, z_mm: pos.z }),
        presence: presence.into(),
    })
}
