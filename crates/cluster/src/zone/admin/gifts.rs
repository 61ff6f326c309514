//! Gifts: the backend's commands for a player who has no body. They are kept in the player's vacant record,
//! pass to the body that a login makes, and each goes in the commit that holds its effects and its key.

use zoneweave::PlayerId;
use zoneweave_proto::refusal::Cause;
use zoneweave_proto::{AdminResult, EntityRecord, Gift, KeyedCommand, Refusal};

use super::idempotency;
use crate::Count;
use crate::admin_router::refusal;
use crate::zone::residents::{ResidentDeps, ResidentTable};
use crate::zone::world::AnyWorld;

/// All of a player's gifts run in one tick.
const MAX_GIFTS: usize = 256;
const MAX_GIFT_BYTES: usize = 1 << 20;

/// Adds a gift to a vacant record, unless it has one under that key.
pub fn hold_gift(
    KeyedCommand { key, command }: &KeyedCommand,
    vacant: &mut EntityRecord,
    world: &dyn AnyWorld,
) -> Result<AdminResult, Refusal> {
    let gifts = &mut vacant.account.get_or_insert_default().gifts;
    let held = |repeated| AdminResult { held: true, repeated, ..AdminResult::default() };
    match gifts.iter().find(|gift| gift.key == *key) {
        Some(gift) if gift.command == *command => return Ok(held(true)),
        Some(_) => return Err(refusal(Cause::KeyReused, "the key was used for another command")),
        None => {}
    }
    world.check_backend_command(command).map_err(|why| {
        refusal(Cause::Invalid, format!("that is not a command of this game: {why}"))
    })?;
    let bytes: usize = gifts.iter().map(|gift| gift.command.len()).sum();
    if gifts.len() >= MAX_GIFTS || bytes + command.len() > MAX_GIFT_BYTES {
        let why = format!(
            "{} commands of {bytes} bytes are held for the player; the limits are {MAX_GIFTS} and \
             {MAX_GIFT_BYTES}",
            gifts.len()
        );
        return Err(refusal(Cause::TooManyKeys, why));
    }
    gifts.push(Gift { key: key.clone(), command: command.clone() });
    Ok(held(false))
}

/// Runs the gifts of a player who is in the world. One that is undone, or that this build cannot read,
/// has not used its key up, and is kept.
pub fn run(player: PlayerId, table: &mut ResidentTable, deps: &mut ResidentDeps<'_>) {
    let (id, now_us) = (player.into(), deps.cx.now_us());
    let Some(account) = table.player_mut(player).map(|player| player.account_mut()) else { return };
    if !account.has_gifts_due(now_us) || deps.world.is_suspended(id) {
        return;
    }
    let mut gifts = account.take_gifts();
    let count = gifts.len();
    gifts.retain(|Gift { key, command }| {
        let keyed = KeyedCommand { key: key.clone(), command: command.clone() };
        let result = idempotency::run_once(id, &keyed, table, deps.world, deps.cx);
        if matches!(result, Some(Err(refusal)) if refusal.cause() == Cause::Invalid) {
            deps.cx.counts.bump(Count::Unreadable);
        }
        !table.idempotency_records(id, now_us).iter().any(|record| record.key == *key)
    });
    if gifts.len() < count {
        deps.world.mark_dirty(id);
        deps.journal.request_commit();
    }
    let resident = table.player_mut(player).expect("the player is in the world");
    resident.account_mut().keep_gifts(gifts, now_us);
}

/// After a backend's command, drops the gift whose key it has used. That gift would otherwise run again once
/// the key had expired.
pub fn drop_if_used(player: PlayerId, key: &str, table: &mut ResidentTable, now_us: u64) {
    if table.idempotency_records(player.into(), now_us).iter().any(|record| record.key == key)
        && let Some(resident) = table.player_mut(player)
    {
        resident.account_mut().drop_gift(key);
    }
}
