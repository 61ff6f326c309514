//! Commands from the backend, each carried out once for its key.
//!
//! The idempotency record is saved with the entity, in the same record as the command's effects. It is
//! never forgotten early: a player who has too many is refused new keys.

use zoneweave::PlayerId;
use zoneweave_proto::refusal::Cause;
use zoneweave_proto::{AdminResult, IdempotencyRecord, KeyedCommand, Refusal};

use crate::admin_router::refusal;
use crate::zone::context::Context;
use crate::zone::residents::{KEY_LIFE_DAYS, ResidentTable};
use crate::zone::world::{AnyWorld, CommandError};

const MAX_KEY_BYTES: usize = 128;
/// Every save of the player carries all their keys.
const MAX_KEYS: usize = 4096;
/// Half of what a handoff may carry, so that replies alone never keep a player in their zone.
const MAX_REPLY_BYTES: usize = 4 << 20;

pub fn run_once(
    player: PlayerId,
    KeyedCommand { key, command }: &KeyedCommand,
    table: &mut ResidentTable,
    world: &mut dyn AnyWorld,
    cx: &Context,
) -> Result<AdminResult, Refusal> {
    if !(1..=MAX_KEY_BYTES).contains(&key.len()) {
        return Err(refusal(Cause::Invalid, format!("a key has 1 to {MAX_KEY_BYTES} bytes")));
    }
    let records = table.idempotency_records(player.into(), cx.now_us());
    // The hash is of the bytes as sent. What they decode to changes when a build adds a field.
    let command_hash = xxhash_rust::xxh3::xxh3_64(command);
    if let Some(record) = records.iter().find(|record| record.key == *key) {
        if record.command_hash != command_hash {
            return Err(refusal(Cause::KeyReused, "the key was used for another command"));
        }
        return Ok(AdminResult {
            saved: record.reply.clone(),
            repeated: true,
            ..AdminResult::default()
        });
    }
    let reply_bytes: usize = records.iter().map(|record| record.reply.len()).sum();
    if records.len() >= MAX_KEYS || reply_bytes >= MAX_REPLY_BYTES {
        let why = format!(
            "player {player} has had {} keys with {reply_bytes} bytes of replies in the last \
             {KEY_LIFE_DAYS} days; the limits are {MAX_KEYS} and {MAX_REPLY_BYTES}",
            records.len()
        );
        return Err(refusal(Cause::TooManyKeys, why));
    }
    let reply = world.backend_command(player.into(), command).map_err(|error| match error {
        CommandError::Unreadable(why) => {
            refusal(Cause::Invalid, format!("that is not a command of {}: {why}", cx.build.name))
        }
        CommandError::NoEntity => refusal(Cause::Unfit, "the player cannot take commands"),
        CommandError::Undone(why) => {
            refusal(Cause::Unfit, format!("the command was undone: {why}"))
        }
    })?;
    let (key, made_us) = (key.clone(), cx.now_us());
    let reply_ticket = world.take_deferred_reply().unwrap_or(0);
    records.push(IdempotencyRecord {
        key,
        command_hash,
        reply: reply.clone(),
        made_us,
        reply_ticket,
    });
    Ok(AdminResult { saved: reply, ..AdminResult::default() })
}
