//! Wakes an offline player, or makes a new one, in the zone under them.
//!
//! An offline player may stand in another zone: `create` put them there, or they were teleported while
//! offline. Their record is then handed off as it is, before any hook runs. They are offline in every
//! commit on the way, so `joined` runs once, in the zone that wakes them.

use prost::Message;
use zoneweave::{EntityId, PlayerId, ZoneId};
use zoneweave_engine::MAX_ENTITY_BYTES;
use zoneweave_proto::record::Kind;
use zoneweave_proto::{Birth, EntityRecord};
use zoneweave_wire::DisconnectReason;

use crate::records::{self, Key};
use crate::zone::admin::Admin;
use crate::zone::ghosts::point;
use crate::zone::residents::{ResidentDeps, Residents, admitted_login, refusal_of};
use crate::zone::sessions::SessionNumber;
use crate::zone::world::{AnyEntity, LooseEntity};

/// Acts on an offline player's record, and says whether they are now in the world for this tick alone.
/// It fails if the record cannot be read.
pub fn wake(
    player: PlayerId,
    record: EntityRecord,
    admin: &Admin,
    residents: &mut Residents,
    deps: &mut ResidentDeps<'_>,
) -> Result<bool, String> {
    let (id, entity) = (EntityId::from(player), deps.world.read_entity(&record)?);
    if entity.id() != id {
        return Err("the record is another's".into());
    }
    if let Some(session) = deps.sessions.get(player) {
        if let Some(refusal) = refusal_of(&record, session.login()) {
            deps.sessions.detach(player, Some(refusal), deps.cx);
        } else if session.number() < SessionNumber(record.session) {
            deps.sessions.refuse(player, DisconnectReason::Moved, deps.cx);
        }
    }
    let mut elsewhere = other_zone_under(&*entity, deps);
    let cannot_go = |zone: &mut ZoneId| {
        deps.peers.runs_older_build(*zone, deps.cx) || record.encoded_len() > MAX_ENTITY_BYTES
    };
    if elsewhere.take_if(cannot_go).is_some() {
        deps.world.exempt_from_suspension(id);
    }
    let hook_is_due = deps.sessions.contains(player)
        || admin.awaits(player, true)
        || deps.mail.waiting().awaits(player);
    if let Some(zone) = elsewhere {
        if hook_is_due && may_hand_off_to(zone, &*entity, deps) {
            hand_off_offline(player, zone, record, residents, deps);
            return Ok(false);
        }
        // An operator can inspect the player, or teleport them back, while the other zone is down.
        if !admin.awaits(player, false) {
            residents.loader_mut().keep_record(player, record);
            return Ok(false);
        }
    } else if hook_is_due && entity.visit().is_none() && deps.world.awaits_ground(entity.body().pos)
    {
        residents.loader_mut().keep_record(player, record);
        return Ok(false);
    } else {
        let last_login = record.commands.as_ref().map(|cursor| SessionNumber(cursor.login));
        let players = residents.table().player_count();
        if deps.sessions.turn_away_if_full(player, last_login, players, deps.cx) {
            return Ok(false);
        }
    }
    deps.journal.delete(Key::Resting(player));
    let plays = elsewhere.is_none() && deps.sessions.contains(player);
    if plays {
        join(entity, record, residents, deps);
    } else {
        residents.admit(entity, record, false, deps);
        if deps.mail.waiting().awaits(player)
            && let Some(resident) = residents.table_mut().player_mut(player)
        {
            resident.account_mut().ask_again();
        }
    }
    Ok(!plays)
}

/// Makes the entity of a player who has a session here. `record` is all that is kept of them so far.
pub fn create(
    player: PlayerId,
    birth: Birth,
    record: EntityRecord,
    residents: &mut Residents,
    deps: &mut ResidentDeps<'_>,
) {
    let session = deps.sessions.get(player).expect("the player has a session");
    let entity = match admitted_login(player, &birth, session, None, deps.world) {
        Ok(login) => deps.world.create(&login),
        Err(refusal) => return deps.sessions.detach(player, Some(refusal), deps.cx),
    };
    let (elsewhere, players) = (other_zone_under(&*entity, deps), residents.table().player_count());
    if elsewhere.is_none() && deps.sessions.turn_away_if_full(player, None, players, deps.cx) {
        return;
    }
    deps.journal.put(Key::Born(player), Kind::Born(player.0));
    // The list of players is read from the store.
    deps.journal.request_commit();
    if elsewhere.is_none() && !deps.world.awaits_ground(entity.body().pos) {
        if record.vacant {
            deps.journal.delete(Key::Resting(player));
        }
        return join(entity, record, residents, deps);
    }
    let record = EntityRecord {
        id: records::id_to_proto(player.into()),
        state: entity.save().into(),
        save_version: deps.cx.build.save_version,
        vacant: false,
        ..record
    };
    deps.journal.put(Key::Resting(player), Kind::Resting(record.clone()));
    residents.loader_mut().void(player);
    match elsewhere.filter(|zone| may_hand_off_to(*zone, &*entity, deps)) {
        Some(zone) => hand_off_offline(player, zone, record, residents, deps),
        None => residents.loader_mut().keep_record(player, record),
    }
}

/// The zone that must run an entity's hooks, unless this one can.
fn other_zone_under(entity: &dyn AnyEntity, deps: &ResidentDeps<'_>) -> Option<ZoneId> {
    // A player who was last in an instance has a position on its map, and not on the grid.
    let pos = Some(entity.body().pos).filter(|_| entity.visit().is_none())?;
    (!deps.world.covers(pos)).then(|| deps.cx.info.layout().zone_at(pos))
}

fn join(
    entity: LooseEntity,
    record: EntityRecord,
    residents: &mut Residents,
    deps: &mut ResidentDeps<'_>,
) {
    let id = entity.id();
    residents.admit(entity, record, true, deps);
    deps.world.joined(id);
}

fn may_hand_off_to(zone: ZoneId, entity: &dyn AnyEntity, deps: &mut ResidentDeps<'_>) -> bool {
    if deps.cx.unloads() {
        // The player's hooks will wait for these zones, which can load while they are on their way.
        let in_reach = point(entity.body().pos).grown(deps.cx.build.reach_mm);
        for other in deps.cx.info.layout().zones_in(in_reach).filter(|other| *other != deps.cx.zone)
        {
            deps.peers.ping(other);
        }
    }
    // The zone and the store are both asked at once, so that both answers are fresh in the same tick.
    deps.peers.ping(zone);
    let zone_is_up = deps.peers.can_take_entities(zone, deps.cx);
    let store_is_up = deps.journal.confirm_store_is_up(deps.cx.now_us());
    zone_is_up && store_is_up && deps.mail.channels().is_prompt(zone, deps.cx.now_us())
}

fn hand_off_offline(
    player: PlayerId,
    to: ZoneId,
    record: EntityRecord,
    residents: &mut Residents,
    deps: &mut ResidentDeps<'_>,
) {
    residents.loader_mut().void(player);
    let moves = record.moves.saturating_add(1);
    deps.sessions.redirect(player, to, moves, deps.cx);
    deps.journal.delete(Key::Resting(player));
    deps.mail.send_handoff(
        to,
        EntityRecord { moves, resting: true, ..record },
        deps.cx,
        deps.journal,
    );
}
