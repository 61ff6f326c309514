//! The idempotency keys of named entities. Each is a cold record of its own, which is written in the same
//! commit as its command's effects, and which the due index has deleted when it expires.
//!
//! So a key outlives its entity, and a retry does not make the entity anew. An entity can also take any
//! number of keys without growing. A deferred reply finds its command through the entity, so until it
//! has come and been collected, the entity holds a copy of the record.

use zoneweave::internal::WorldInfoExt;
use zoneweave::{EntityId, Tick};
use zoneweave_proto::record::Kind;
use zoneweave_proto::refusal::Cause;
use zoneweave_proto::{IdempotencyRecord, NamedKey, Refusal};
use zoneweave_store::Answer;

use crate::SECOND;
use crate::admin_router::refusal;
use crate::records::{self, Key};
use crate::zone::named::NamedEntities;
use crate::zone::output::{AdminRequestId, StoreCall};
use crate::zone::persistence::ColdRead;
use crate::zone::residents::{KEY_LIFE_DAYS, ResidentDeps, ResidentTable};

/// The extra minute covers the due index's lead. It also lets the entity's copy expire first, so that
/// collecting a reply never writes a record that has been deleted.
const LIFE_US: u64 = (KEY_LIFE_DAYS * 24 * 3600 + 60) * SECOND;
/// How many deferred replies one entity may wait for.
const MAX_AWAITED: usize = 1024;
/// At that limit, the replies that have been awaited this long are given up.
const GIVE_UP_US: u64 = 30 * SECOND;

/// One request's read of its key.
pub struct KeyRead {
    key: Key,
    read: ColdRead,
    /// It is kept while the request waits for its entity.
    found: Option<Result<Option<IdempotencyRecord>, Refusal>>,
}

impl KeyRead {
    pub fn new(id: EntityId, idempotency_key: &str) -> KeyRead {
        let key = records::named_key(id, idempotency_key);
        KeyRead { key, read: ColdRead::default(), found: None }
    }

    /// Once the store has answered, gives the key's record, if it has one.
    pub fn poll(
        &mut self,
        request: AdminRequestId,
        deps: &mut ResidentDeps<'_>,
    ) -> Option<Result<Option<IdempotencyRecord>, Refusal>> {
        if self.found.is_none() {
            let call = StoreCall::AdminRead(request);
            let stored = self.read.poll(&[self.key], call, deps.cx, deps.journal)?.pop().flatten();
            let decode = |bytes| match records::decode_at(&self.key.text(), &bytes) {
                Ok(Kind::NamedKey(NamedKey { record: Some(record), .. })) => Ok(record),
                _ => Err(refusal(Cause::Unfit, "the key has been used, but its record is damaged")),
            };
            self.found = Some(stored.map(decode).transpose());
        }
        self.found.clone()
    }

    pub fn handle_answer(&mut self, answer: &Answer) {
        self.read.handle_answer(answer);
    }

    /// Reads the key again if it is one of these, which have just been written.
    pub fn void_if_among(&mut self, written: &[Key]) {
        if written.contains(&self.key) {
            self.read.void();
            self.found = None;
        }
    }
}

/// Keeps the record of a command that has just run. Returns the key that was written.
pub fn insert(
    id: EntityId,
    record: IdempotencyRecord,
    named: &mut NamedEntities,
    table: &mut ResidentTable,
    deps: &mut ResidentDeps<'_>,
) -> Key {
    if record.reply_ticket != 0 {
        table.idempotency_records(id, deps.cx.now_us()).push(record.clone());
    }
    let (key, due) = write(id, record, deps);
    named.expire_key_at(key, due, deps.journal);
    key
}

fn write(id: EntityId, record: IdempotencyRecord, deps: &mut ResidentDeps<'_>) -> (Key, Tick) {
    let key = records::named_key(id, &record.key);
    let due = deps.cx.info.tick_at(record.made_us.saturating_add(LIFE_US));
    let stored = NamedKey { id: records::id_to_proto(id), record: Some(record), due: due.0 };
    deps.journal.put(key, Kind::NamedKey(stored));
    deps.journal.forget(key);
    (key, due)
}

/// Moves the deferred replies that an awake entity has received into their keys' own records. Returns the
/// keys that were written.
pub fn collect_replies(
    id: EntityId,
    table: &mut ResidentTable,
    deps: &mut ResidentDeps<'_>,
) -> Vec<Key> {
    let held = table.idempotency_records(id, deps.cx.now_us());
    let answered = held.extract_if(.., |record| record.reply_ticket == 0);
    let written: Vec<_> = answered.map(|record| write(id, record, deps).0).collect();
    if !written.is_empty() {
        deps.world.mark_dirty(id);
    }
    written
}

/// Whether an awake entity still waits for the reply to this command.
pub fn is_awaited(id: EntityId, key: &str, table: &mut ResidentTable, now_us: u64) -> bool {
    table.idempotency_records(id, now_us).iter().any(|record| record.key == key)
}

/// Fails if an awake entity could not wait for one more reply.
pub fn make_room(id: EntityId, table: &mut ResidentTable, now_us: u64) -> Result<(), Refusal> {
    let awaited = table.idempotency_records(id, now_us);
    if awaited.len() >= MAX_AWAITED {
        awaited.retain(|record| now_us.saturating_sub(record.made_us) < GIVE_UP_US);
    }
    if awaited.len() >= MAX_AWAITED {
        let why = format!("the entity is waiting for the replies to {MAX_AWAITED} commands");
        return Err(refusal(Cause::TooManyKeys, why));
    }
    Ok(())
}
