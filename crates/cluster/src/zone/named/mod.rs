//! Which of a partition's named entities are awake.
//!
//! An entity is woken when something looks it up, or shortly before a timer of its own is due. When nothing
//! has looked it up for a while it *rests*: it is then only a record in the store.

mod delivery;
mod due;
mod loader;
mod suspects;

use std::collections::BTreeMap;

use zoneweave::{EntityId, Name, Tick};
use zoneweave_proto::EntityRecord;
use zoneweave_proto::record::Kind;
use zoneweave_store::Answer;

pub use self::delivery::deliver_mail;
use self::due::DueIndex;
use self::loader::{NamedLoader, Stored};
use super::context::Context;
use super::persistence::{CommitNumber, Journal};
use super::residents::{ResidentDeps, Residents, quarantine_name, rest_named, wake_named};
use super::world::AnyWorld;
use crate::records::{self, Key};
use crate::{Count, MS, SECOND};

/// An entity rests when it was last looked up this long ago, and has nothing due for as long.
const IDLE_MS: u64 = 10_000;
const _: () = assert!(IDLE_MS > due::LEAD_MS, "or an entity would be woken as soon as it rests");
const SWEEP_US: u64 = SECOND;
/// The due index is not read while this many entities wait to be loaded.
const MAX_LOADS_AHEAD: usize = 1024;
/// A barred entity with a record this large is read only once. Otherwise its mail would have the record
/// read on every few ticks, and the other entities of each batch would wait for it.
const READ_ONCE_BYTES: usize = 16 << 10;

/// Whether a named entity can be had in the tick that is running.
#[derive(Clone, Debug, PartialEq, Eq)]
pub enum Lookup {
    Awake,
    /// Look it up again on every tick. The answer that the store gives stands for one tick only.
    Loading,
    Absent,
    /// It exists and cannot run. The text follows the entity's name in a sentence.
    Barred(String),
}

#[derive(Default)]
pub struct NamedEntities {
    /// When each entity that is awake was last looked up. It may hold entities that have just despawned.
    used_us: BTreeMap<EntityId, u64>,
    /// The entities that were found absent or barred, for the tick that is running.
    missing: BTreeMap<EntityId, Lookup>,
    /// The barred entities that are not read again. Each stays barred until a release has woken it.
    barred: BTreeMap<EntityId, Lookup>,
    loader: NamedLoader,
    due: DueIndex,
    /// The idempotency keys that the next tick is to delete.
    expired_keys: Vec<Key>,
    sweep_us: u64,
}

impl NamedEntities {
    /// `suspects` are the entities that the node wants quarantined.
    pub fn new(suspects: &[EntityId], cx: &Context) -> NamedEntities {
        let mut named = NamedEntities::default();
        for &id in suspects.iter().filter(|id| id.is_named() && cx.is_partition()) {
            named.loader.want_suspect(id);
        }
        named
    }

    /// Inside a tick, keeps an entity awake, or has it read. The id must be of this partition.
    pub fn look_up(&mut self, id: EntityId, world: &dyn AnyWorld, cx: &Context) -> Lookup {
        if world.contains(id) {
            self.used_us.insert(id, cx.now_us());
            return Lookup::Awake;
        }
        self.missing.get(&id).or(self.barred.get(&id)).cloned().unwrap_or_else(|| {
            self.loader.want(id);
            Lookup::Loading
        })
    }

    /// Has the game make an entity that was found [absent](Lookup::Absent), and says whether it did.
    pub fn create(
        &mut self,
        name: &Name,
        residents: &mut Residents,
        deps: &mut ResidentDeps<'_>,
    ) -> bool {
        let id = name.id();
        assert_eq!(self.look_up(id, deps.world, deps.cx), Lookup::Absent, "{id} may exist");
        let Some(entity) = deps.world.create_named(name) else { return false };
        residents.admit(entity, EntityRecord::default(), false, deps);
        deps.world.mark_dirty(id);
        deps.cx.counts.bump(Count::NamedWake);
        self.missing.remove(&id);
        self.used_us.insert(id, deps.cx.now_us());
        true
    }

    pub fn handle_records(&mut self, read: u64, answer: Answer, now_us: u64) {
        self.loader.handle_answer(read, answer, now_us);
    }

    pub fn handle_due(&mut self, answer: Answer, world: &dyn AnyWorld, now_us: u64) {
        for key in self.due.handle_answer(answer, now_us) {
            match key {
                Key::Named(id) if world.contains(id) => {}
                Key::Named(id) => self.loader.want(id),
                expired => self.expired_keys.push(expired),
            }
        }
    }

    /// Has the record of an idempotency key deleted at a tick, or up to a few seconds before it.
    pub fn expire_key_at(&mut self, key: Key, due: Tick, journal: &mut Journal) {
        journal.set_due(key, Some(due));
        self.due.note(due);
    }

    /// At the start of a tick, takes in the entities that have been read.
    pub fn finish_loads(&mut self, residents: &mut Residents, deps: &mut ResidentDeps<'_>) {
        for (id, stored) in self.loader.take_found() {
            let quarantined = || Lookup::Barred("is quarantined".into());
            let is_large = stored.size() >= READ_ONCE_BYTES;
            let missing = match stored {
                Stored::Record(bytes) => {
                    let woken = match records::decode_at(&Key::Named(id).text(), &bytes) {
                        Ok(Kind::Named(record)) => wake_named(record, residents, deps),
                        _ => Err("has a damaged record".into()),
                    };
                    let Err(why) = woken else {
                        if deps.world.entity(id).is_some_and(|entity| entity.is_durable()) {
                            deps.journal.note_loaded(Key::Named(id), bytes);
                        }
                        deps.cx.counts.bump(Count::NamedWake);
                        self.used_us.insert(id, deps.cx.now_us());
                        continue;
                    };
                    deps.cx
                        .counts
                        .add(Count::Unreadable, (!residents.suspects().contains(id)).into());
                    Lookup::Barred(why)
                }
                Stored::Quarantined(_) => quarantined(),
                Stored::Nothing if residents.suspects().contains(id) => {
                    quarantine_name(id, deps);
                    quarantined()
                }
                Stored::Nothing => Lookup::Absent,
            };
            let known = if is_large { &mut self.barred } else { &mut self.missing };
            known.insert(id, missing);
        }
    }

    /// Just before the world's tick is finished, voids what was read of the entities that are awake.
    /// An admin request can wake one without a lookup, by releasing it from quarantine.
    pub fn end_lookups(&mut self, world: &dyn AnyWorld) {
        self.loader.void(|id| world.contains(id));
        self.barred.retain(|id, _| !world.contains(*id));
    }

    /// After a tick, lets idle entities rest, and asks the store for those that are wanted.
    pub fn end_tick(&mut self, residents: &mut Residents, deps: &mut ResidentDeps<'_>) {
        self.missing.clear();
        for key in std::mem::take(&mut self.expired_keys) {
            deps.journal.set_due(key, None);
            deps.journal.delete(key);
        }
        if deps.cx.now_us() >= self.sweep_us {
            self.sweep_us = deps.cx.now_us() + SWEEP_US;
            self.rest_idle(residents, deps);
        }
        // The letters that this tick has sent or accepted need not wait for the next to start their reads.
        for id in deps.mail.mailboxes().addressees() {
            self.look_up(id, deps.world, deps.cx);
        }
        if self.loader.len() < MAX_LOADS_AHEAD {
            self.due.poll(deps.world.tick(), deps.cx);
        }
        self.loader.start_reads(deps.cx, deps.journal);
    }

    fn rest_idle(&mut self, residents: &mut Residents, deps: &mut ResidentDeps<'_>) {
        let (now_us, soon) = (deps.cx.now_us(), deps.world.tick() + deps.cx.info.ticks(IDLE_MS));
        let before = std::mem::take(&mut self.used_us);
        let mut awake = deps.world.entity_ids();
        awake.sort_unstable();
        for id in awake {
            let entity = deps.world.entity(id).expect("it was listed");
            let (used_us, due) = (before.get(&id).copied().unwrap_or(now_us), entity.next_due());
            let is_idle = now_us - used_us >= IDLE_MS * MS
                && due.is_none_or(|due| due > soon && entity.is_durable())
                && !deps.world.is_dirty(id, true)
                && !deps.journal.is_unconfirmed(Key::Named(id));
            if !is_idle {
                self.used_us.insert(id, used_us);
                continue;
            }
            if let Some(due) = due {
                self.due.note(due);
            }
            rest_named(id, residents, deps);
        }
    }

    /// How many entities are being read.
    pub fn loads(&self) -> usize {
        self.loader.len()
    }

    /// Awake entities do not count: they rest during a dormant partition's few ticks.
    pub fn is_idle(&self, world: &dyn AnyWorld, cx: &Context) -> bool {
        let has_work = self.loader.len() > 0 || !self.expired_keys.is_empty();
        !cx.is_partition() || (!has_work && self.due.is_idle(world.tick(), cx))
    }
}

/// The commit after which a crash can no longer undo what an entity now is, apart from what tells have
/// done to it. That commit is requested if need be.
pub fn commit_of(id: EntityId, world: &dyn AnyWorld, journal: &mut Journal) -> CommitNumber {
    let is_unconfirmed = journal.is_unconfirmed(Key::Named(id));
    if world.is_dirty(id, false) || (is_unconfirmed && journal.has_staged()) {
        journal.request_commit()
    } else if is_unconfirmed {
        journal.sealed()
    } else {
        journal.confirmed()
    }
}
