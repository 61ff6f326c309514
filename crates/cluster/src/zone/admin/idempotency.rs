//! Commands from the backend, each carried out once for its key.
//!
//! The idempotency record is saved with the entity, in the same record as the command's effects. It is
//! never forgotten early: an entity that has too many is refused new keys. An entity that despawns takes
//! its keys with it, which is safe because its id is never used again. A name is, so see `named_keys.rs`.

use xxhash_rust::xxh3::xxh3_64;
use zoneweave::EntityId;
use zoneweave_proto::refusal::Cause;
use zoneweave_proto::{AdminResult, IdempotencyRecord, KeyedCommand, Refusal};

use super::Progress;
use crate::admin_router::refusal;
use crate::zone::context::Context;
use crate::zone::residents::{KEY_LIFE_DAYS, ResidentTable};
use crate::zone::world::{AnyWorld, CommandError};

const MAX_KEY_BYTES: usize = 128;
/// Every save of the entity carries all its keys.
const MAX_KEYS: usize = 4096;
const MAX_REPLY_BYTES: usize = ResidentTable::MAX_REPLY_BYTES;

pub fn check_key(KeyedCommand { key, .. }: &KeyedCommand) -> Result<(), Refusal> {
    if !(1..=MAX_KEY_BYTES).contains(&key.len()) {
        let why = format!("an idempotency key has 1 to {MAX_KEY_BYTES} bytes");
        return Err(refusal(Cause::Invalid, why));
    }
    Ok(())
}

/// For an entity that is in the world, and is not named.
pub fn run_once(
    id: EntityId,
    keyed: &KeyedCommand,
    table: &mut ResidentTable,
    world: &mut dyn AnyWorld,
    cx: &Context,
) -> Progress {
    let records = table.idempotency_records(id, cx.now_us());
    if let Some(record) = records.iter().find(|record| record.key == keyed.key) {
        return Some(repeat(record, keyed));
    }
    let reply_bytes: usize = records.iter().map(|record| record.reply.len()).sum();
    if records.len() >= MAX_KEYS || reply_bytes >= MAX_REPLY_BYTES {
        let who = id.player().map_or(id.to_string(), |player| format!("player {player}"));
        let why = format!(
            "{who} has had {} keys with {reply_bytes} bytes of replies in the last \
             {KEY_LIFE_DAYS} days; the limits are {MAX_KEYS} and {MAX_REPLY_BYTES}",
            records.len()
        );
        return Some(Err(refusal(Cause::TooManyKeys, why)));
    }
    Some(run(id, keyed, world, cx)?.and_then(|record| {
        let result = result_of(&record, false);
        records.push(record);
        result
    }))
}

/// Runs a command whose key is new, and gives the record to keep. It gives `None` if the entity has
/// despawned in this tick.
pub fn run(
    id: EntityId,
    KeyedCommand { key, command }: &KeyedCommand,
    world: &mut dyn AnyWorld,
    cx: &Context,
) -> Option<Result<IdempotencyRecord, Refusal>> {
    Some(match world.backend_command(id, command) {
        Ok(reply) => {
            let ticket = world.take_deferred_reply();
            Ok(IdempotencyRecord {
                key: key.clone(),
                // The hash is of the bytes as sent. What they decode to changes when a build adds a field.
                command_hash: xxh3_64(command),
                reply: if ticket.is_some() { Default::default() } else { reply },
                made_us: cx.now_us(),
                reply_ticket: ticket.unwrap_or(0),
            })
        }
        Err(CommandError::NoEntity) => return None,
        Err(CommandError::Unreadable(why)) => Err(refusal(
            Cause::Invalid,
            format!("that is not a command of {}: {why}", cx.build.name),
        )),
        Err(CommandError::Undone(why)) => {
            Err(refusal(Cause::Unfit, format!("the command was undone: {why}")))
        }
    })
}

/// The answer to a command whose key has this record.
pub fn repeat(record: &IdempotencyRecord, keyed: &KeyedCommand) -> Result<AdminResult, Refusal> {
    if record.key != keyed.key || record.command_hash != xxh3_64(&keyed.command) {
        return Err(refusal(Cause::KeyReused, "the key was used for another command"));
    }
    result_of(record, true)
}

pub fn result_of(record: &IdempotencyRecord, repeated: bool) -> Result<AdminResult, Refusal> {
    let deferred = record.reply_ticket != 0;
    // No value is saved as no bytes.
    if !deferred && record.reply.is_empty() {
        return Err(refusal(Cause::ReplyLost, "the command ran, but its reply was too large"));
    }
    Ok(AdminResult { saved: record.reply.clone(), repeated, deferred, ..AdminResult::default() })
}
