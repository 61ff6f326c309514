//! The entities of a zone that is starting. They are read at once, and enter the world in its first tick.

use zoneweave::codec::TOO_DEEP;
use zoneweave::{EntityId, Tick};
use zoneweave_proto::{EntityRecord, Trail};

use super::quarantine::quarantine;
use super::table::HandoffMeta;
use super::{ResidentDeps, Residents, Suspects};
use crate::Start;
use crate::records::{self, Key};
use crate::zone::world::LooseEntity;

pub struct Restored {
    /// The tick of the last commit.
    tick: Tick,
    /// The zone has never been committed.
    fresh: bool,
    entities: Vec<(LooseEntity, EntityRecord)>,
}

impl Residents {
    pub fn begin_restore(&mut self, start: &Start) {
        let fresh = start.snapshot.number == 0;
        self.restored = Some(Restored { tick: Tick(0), fresh, entities: Vec::new() });
        self.suspects = Suspects::of(start);
    }

    fn restored(&mut self) -> &mut Restored {
        self.restored.as_mut().expect("records are restored before the first tick")
    }

    pub fn restore_tick(&mut self, tick: Tick) {
        self.restored().tick = tick;
    }

    pub fn restore_trail(&mut self, trail: Trail) {
        let meta =
            HandoffMeta { trail: trail.zones, trail_is_stored: true, ..HandoffMeta::default() };
        self.table.set_handoff_meta(records::id_from_proto(trail.id), meta);
    }

    /// Whether an entity, or what it spawns, has made this zone panic or hang too often.
    pub fn is_blamed(&self, id: EntityId) -> bool {
        self.suspects.contains(id) || self.suspects.is_maker(id)
    }

    /// Reads an entity for the first tick, or quarantines it. An error keeps the zone from starting,
    /// since another build may be able to read the record.
    pub fn restore_entity(
        &mut self,
        record: EntityRecord,
        deps: &mut ResidentDeps<'_>,
    ) -> Result<(), String> {
        let id = records::id_from_proto(record.id);
        match (!self.is_blamed(id)).then(|| deps.world.read_entity(&record)) {
            Some(Ok(_)) if !self.table.note_stored(id) => Err("its entity is stored twice")?,
            Some(Ok(entity)) => self.restored().entities.push((entity, record)),
            // No build can read a record that is too deep, so the zone does not wait for another build.
            Some(Err(why)) if !why.ends_with(TOO_DEEP) || deps.cx.is_instance() => Err(why)?,
            _ => {
                deps.journal.delete(Key::Entity(id));
                quarantine(id, record, deps.cx, deps.journal);
            }
        }
        Ok(())
    }

    pub fn is_restoring(&self) -> bool {
        self.restored.is_some()
    }

    /// Until the first tick: the tick of the last commit.
    pub fn restored_tick(&self) -> Option<Tick> {
        self.restored.as_ref().map(|restored| restored.tick)
    }

    /// In the first tick, admits what was read. A new zone is populated, unless it is a partition, or an
    /// instance that is no longer `open`.
    pub fn admit_restored(&mut self, open: bool, deps: &mut ResidentDeps<'_>) {
        let Some(restored) = self.restored.take() else { return };
        if restored.fresh && open && !deps.cx.is_partition() {
            deps.world.populate();
            deps.journal.request_commit();
        }
        for (mut entity, record) in restored.entities {
            entity.ran_until(restored.tick);
            let (id, durable, online) =
                (entity.id(), entity.is_durable(), record.continuity.is_some());
            let spectates = entity.visit().is_some_and(|visit| visit.slot.is_none());
            self.admit(entity, record, !(spectates && deps.cx.is_instance()), deps);
            // Only a last commit holds transient entities and continuity. After a crash they would be
            // stale, so the next commit takes them out again.
            if !durable {
                self.table.unstore(id, deps.journal);
            } else if online {
                deps.world.mark_dirty(id);
            }
        }
        for lost in self.table.absent_with_trail(deps.world) {
            self.on_lost(lost, deps);
        }
    }
}
