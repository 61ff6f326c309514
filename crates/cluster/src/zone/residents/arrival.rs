//! Entities that come to a zone of the grid in the mail: by a handoff, back from an instance that never
//! took them, on their way from one instance to another, or left behind by an instance.

use std::mem::take;

use zoneweave::internal::EntityIdExt;
use zoneweave::{PlayerId, ZoneId};
use zoneweave_proto::record::Kind;
use zoneweave_proto::{DirectoryWrite, EntityRecord, mail};

use super::quarantine::{quarantine, quarantine_offline};
use super::table::HandoffMeta;
use super::{ResidentDeps, Residents};
use crate::Count;
use crate::records::{self, Key};
use crate::zone::mail::Arrival;
use crate::zone::peers::Run;
use crate::zone::world::LooseEntity;

impl Residents {
    pub fn arrive(&mut self, arrival: Arrival, deps: &mut ResidentDeps<'_>) {
        let Arrival { from, number, entity, mut record } = arrival;
        let id = records::id_from_proto(record.id);
        // The record may be stored, and sent again without them.
        record.riders = 0;
        deps.cx.counts.bump(Count::Handoff);
        deps.mail.time_arrival(id, record.moves, deps.cx, deps.journal);
        deps.mail.forwarding_mut().remove(id, deps.journal);
        if let Some(player) = id.player() {
            let write =
                DirectoryWrite { from: from.0, number, player: player.0, moves: record.moves };
            deps.mail.write_directory(write, deps.journal);
            self.loader.void(player);
            if record.resting {
                return self.receive_offline(player, record, deps);
            }
        }
        let onward = ZoneId(take(&mut record.onward));
        // The entity can be here already only if the store has lost writes. Neither copy is thrown away.
        let barred = record.suspect || self.suspects.contains(id) || deps.world.contains(id);
        let Some(entity) = entity.filter(|_| !barred) else {
            return quarantine(id, record, deps.cx, deps.journal);
        };
        if deps.peers.instances().accepts(onward) {
            let record = EntityRecord { moves: record.moves.saturating_add(1), ..record };
            return deps.mail.send_handoff(onward, record, deps.cx, deps.journal);
        }
        if self.suspects.bars_spawn(&*entity) {
            deps.cx.counts.bump(Count::Spawn);
            let meta = HandoffMeta { trail: record.trail, ..HandoffMeta::default() };
            self.table.set_handoff_meta(id, meta);
            return self.on_despawn(id, deps);
        }
        if record.left_behind {
            return self.receive_leftover(entity, record, deps);
        }
        self.admit(entity, record, true, deps);
        deps.world.mark_dirty(id);
        if let Some(player) = id.player() {
            self.finish_kick(player, deps);
        }
    }

    /// Takes in an offline player's record, which was handed off without waking them.
    fn receive_offline(
        &mut self,
        player: PlayerId,
        record: EntityRecord,
        deps: &mut ResidentDeps<'_>,
    ) {
        let record = EntityRecord { resting: false, ..record };
        // The player can be here already only if the store has lost writes. Neither copy is thrown away.
        if self.table.has_player(player) {
            return quarantine_offline(player, record, deps.cx, deps.journal);
        }
        deps.journal.put(Key::Resting(player), Kind::Resting(record.clone()));
        self.loader.keep_record(player, record);
    }

    /// Gives the game one tick to dispose of an entity that an instance has left behind.
    fn receive_leftover(
        &mut self,
        mut entity: LooseEntity,
        record: EntityRecord,
        deps: &mut ResidentDeps<'_>,
    ) {
        if !entity.is_durable() {
            return;
        }
        let id = entity.id();
        entity.body_mut().teleport(deps.cx.info.layout().rect(deps.cx.zone).center());
        // The entity is not to make up the ticks since its instance ended.
        entity.ran_until(deps.world.tick() - 1);
        self.admit(entity, record, false, deps);
        self.leftovers.push(id);
    }

    /// At the end of a tick, quarantines the leftovers that the game did not despawn.
    pub fn quarantine_leftovers(&mut self, deps: &mut ResidentDeps<'_>) {
        for id in take(&mut self.leftovers) {
            let Some(record) = self.release(id, false, deps) else { continue };
            deps.cx.counts.bump(Count::LeftBehind);
            let record = EntityRecord { left_behind: true, ..record };
            deps.journal.put(Key::Quarantined(id), Kind::Quarantined(record));
        }
    }

    /// Sends an entity out of quarantine, to the persistent instance that it came from. If that has ended,
    /// the entity counts as left behind.
    pub fn return_to_instance(&mut self, record: EntityRecord, deps: &mut ResidentDeps<'_>) {
        let (home, ..) = records::id_from_proto(record.id).parts();
        let run = match deps.peers.instances().is_gone(home) {
            true => deps.peers.wakes_mut().find(home, deps.cx),
            false => Some(Run::Open(home)),
        };
        let to = match run {
            Some(Run::Gone) => {
                let (entity, record) = (
                    deps.world.read_entity(&record).ok(),
                    EntityRecord { suspect: false, ..record },
                );
                return self.arrive(Arrival { from: home, number: 0, entity, record }, deps);
            }
            Some(Run::Open(run)) if deps.peers.instances().accepts(run) => run,
            // Until the run is known, the entity is stored as mail that the first run never took.
            _ => {
                deps.peers.instances_mut().sweep_again();
                home
            }
        };
        deps.mail.send(to, mail::Kind::Handoff(record), deps.cx, deps.journal);
    }

    /// Takes back the mail for the instances that have closed.
    ///
    /// An instance closes only after each zone has committed its close notice, which says how much of
    /// that zone's mail it took. So whatever is still in the outbox for it was never taken.
    pub fn reclaim_from_closed_instances(&mut self, deps: &mut ResidentDeps<'_>) {
        let Some(list) = deps.peers.forget_closed_instances() else { return };
        let gone: Vec<_> =
            deps.mail.channels().zones().filter(|zone| list.is_gone(*zone)).collect();
        if gone.is_empty() {
            return;
        }
        // Letters that wait for an instance's next run were sent after those that its last run never took.
        let later = deps.mail.waiting_mut().take(|to| to.parts().0.instance().is_some());
        for zone in gone {
            deps.peers.instances_mut().note_forgotten(list.closed());
            for untaken in deps.mail.channels_mut().remove(zone, deps.journal) {
                match untaken.kind {
                    Some(mail::Kind::Handoff(record)) if record.suspect => {
                        self.return_to_instance(record, deps);
                    }
                    Some(mail::Kind::Handoff(record)) => {
                        let entity = deps.world.read_entity(&record).ok();
                        // The number keys a directory write, so it must differ from those of the
                        // instance's own mail.
                        let number = u64::MAX - untaken.number;
                        self.arrive(Arrival { from: zone, number, entity, record }, deps);
                    }
                    Some(mail::Kind::Letter(letter)) => deps.router().receive(letter),
                    _ => {}
                }
            }
        }
        deps.mail.waiting_mut().extend(later);
    }
}
