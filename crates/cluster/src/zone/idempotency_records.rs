//! Commands from the backend, each carried out once for its key.
//!
//! The receipt is saved with the entity, in the same record as the command's effects. It is never
//! forgotten early: a player with too many is refused new keys.

use zoneweave::codec::{self, Loaded, Saver};
use zoneweave::{Game, PlayerId, State};
use zoneweave_proto::refusal::Cause;
use zoneweave_proto::{AdminResult, IdempotencyRecord, KeyedCommand, Refusal};

use super::ZoneMachine;
use crate::SECOND;
use crate::admin_router::refusal;

/// Payment providers repeat a webhook for days. This is a week, and a day to spare.
const KEY_LIFE_DAYS: u64 = 8;
const KEY_LIFE_US: u64 = KEY_LIFE_DAYS * 24 * 3600 * SECOND;
const MAX_KEY_BYTES: usize = 128;
/// Every save of the player carries them all.
const MAX_KEYS: usize = 4096;
/// Half of what a handoff may carry, so that replies alone never keep a player in their zone.
const MAX_REPLY_BYTES: usize = 4 << 20;

pub fn is_live(receipt: &IdempotencyRecord, now_us: u64) -> bool {
    now_us.saturating_sub(receipt.made_us) < KEY_LIFE_US
}

/// A bare name stands for the variant of that name, with no fields given.
fn read_command<C: State>(saved: &[u8]) -> Loaded<C> {
    codec::from_whole_save(saved).or_else(|error| {
        let name: String = codec::from_whole_save(saved).map_err(|_| error)?;
        let mut variant = Saver::default();
        variant.variant(&name);
        variant.fields(0);
        codec::from_whole_save(&variant.into_bytes())
    })
}

impl<G: Game> ZoneMachine<G> {
    pub(super) fn run_keyed(
        &mut self,
        player: PlayerId,
        KeyedCommand { key, command }: KeyedCommand,
    ) -> Result<AdminResult, Refusal> {
        if !(1..=MAX_KEY_BYTES).contains(&key.len()) {
            return Err(refusal(Cause::Invalid, format!("a key has 1 to {MAX_KEY_BYTES} bytes")));
        }
        let gone = || refusal(Cause::Unfit, "the player cannot take commands");
        let idempotency_records =
            &mut self.players.get_mut(&player).ok_or_else(gone)?.idempotency_records;
        idempotency_records.retain(|receipt| is_live(receipt, self.now_us));
        // Of what was sent and not of what it reads as, which changes when a build adds a field.
        let command_hash = xxhash_rust::xxh3::xxh3_64(&command);
        if let Some(receipt) = idempotency_records.iter().find(|receipt| receipt.key == key) {
            if receipt.command_hash != command_hash {
                return Err(refusal(Cause::KeyReused, "the key was used for another command"));
            }
            return Ok(AdminResult {
                saved: receipt.reply.clone(),
                repeated: true,
                ..AdminResult::default()
            });
        }
        let reply_bytes: usize =
            idempotency_records.iter().map(|receipt| receipt.reply.len()).sum();
        if idempotency_records.len() >= MAX_KEYS || reply_bytes >= MAX_REPLY_BYTES {
            let why = format!(
                "player {player} has had {} keys with {reply_bytes} bytes of replies in the last \
                 {KEY_LIFE_DAYS} days; the limits are {MAX_KEYS} and {MAX_REPLY_BYTES}",
                idempotency_records.len()
            );
            return Err(refusal(Cause::TooManyKeys, why));
        }
        let command = read_command(&command).map_err(|error| {
            refusal(Cause::Invalid, format!("that is not a command of {}: {error}", G::NAME))
        })?;
        let reply = self.world.backend_command(player.into(), command).ok_or_else(gone)?;
        let reply =
            reply.map_err(|why| refusal(Cause::Unfit, format!("the command was undone: {why}")))?;
        let reply = bytes::Bytes::from(codec::to_save(&reply));
        idempotency_records.push(IdempotencyRecord {
            key,
            command_hash,
            reply: reply.clone(),
            made_us: self.now_us,
        });
        Ok(AdminResult { saved: reply, ..AdminResult::default() })
    }
}
