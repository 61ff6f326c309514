//! The answers to `locate` and `inspect`, for any entity.

use zoneweave::EntityId;
use zoneweave_proto::refusal::Cause;
use zoneweave_proto::{AdminResult, Location, Position, Presence, Refusal};

use crate::admin_router::refusal;
use crate::records;
use crate::zone::residents::ResidentDeps;

/// A larger state would not fit in the answer's message, which holds 16 MiB.
const MAX_STATE_BYTES: usize = 15 << 20;

/// The entity must be in the world.
pub fn describe(
    id: EntityId,
    presence: Presence,
    with_state: bool,
    deps: &ResidentDeps<'_>,
) -> Result<AdminResult, Refusal> {
    let entity = deps.world.entity(id).expect("the entity is in the world");
    let pos = Some(entity.body().pos).filter(|_| !id.is_named());
    let location = Some(Location {
        zone: Some(records::cell(deps.cx.zone)),
        node: String::new(),
        position: pos.map(|pos| Position { x_mm: pos.x, y_mm: pos.y, z_mm: pos.z }),
        presence: presence.into(),
    });
    let name = entity.name().map(records::name_to_proto);
    let located = AdminResult { location, name, ..AdminResult::default() };
    if !with_state {
        return Ok(located);
    }
    let entity = deps.world.server_only_entity(id).unwrap_or(entity);
    let saved = entity.save();
    if saved.len() > MAX_STATE_BYTES {
        let why =
            format!("{id} takes {} bytes; at most {MAX_STATE_BYTES} can be shown", saved.len());
        return Err(refusal(Cause::Unfit, why));
    }
    let ticks = entity.next_due().map(|due| due.since(deps.world.tick()));
    let rate_hz = u64::from(deps.cx.info.tick_rate_hz());
    let next_timer_ms = ticks.map(|ticks| ticks.saturating_mul(1000) / rate_hz);
    Ok(AdminResult { saved: saved.into(), next_timer_ms, ..located })
}
