//! Entities that leave the world other than by a handoff: they despawn, go offline, are kicked, or are
//! quarantined.

use zoneweave::internal::ZoneIdExt;
use zoneweave::{EntityId, PlayerId, ZoneId};
use zoneweave_engine::may_have_spawn_point;
use zoneweave_proto::record::Kind;
use zoneweave_proto::{EntityRecord, Farewell, down, mail};
use zoneweave_wire::DisconnectReason;

use super::quarantine::quarantine;
use super::{ResidentDeps, Residents, entity_record, erased_record};
use crate::claims::farewell;
use crate::records::{self, Key};
use crate::zone::sessions::SessionNumber;

impl Residents {
    /// Takes an entity out of the zone, after the world's tick, and returns its record.
    pub fn release(
        &mut self,
        id: EntityId,
        keep_ghost: bool,
        deps: &mut ResidentDeps<'_>,
    ) -> Option<EntityRecord> {
        let record = entity_record(deps.world.entity(id)?, &self.table, deps.world, deps.cx);
        deps.world.release(id, keep_ghost);
        self.table.remove(id, deps.journal);
        Some(record)
    }

    /// Deletes the records and forwarding addresses of an entity that has despawned or was lost in a crash.
    pub fn on_despawn(&mut self, id: EntityId, deps: &mut ResidentDeps<'_>) {
        self.end_trail(id, false, deps);
    }

    /// As [`on_despawn`](Self::on_despawn), for a transient entity that a crash has lost.
    pub(super) fn on_lost(&mut self, id: EntityId, deps: &mut ResidentDeps<'_>) {
        self.end_trail(id, true, deps);
    }

    fn end_trail(&mut self, id: EntityId, is_lost: bool, deps: &mut ResidentDeps<'_>) {
        for zone in self.table.remove(id, deps.journal).into_iter().map(ZoneId) {
            if zone != deps.cx.zone {
                let may_replace = is_lost && zone.is_of_grid() && may_have_spawn_point(id, zone);
                let kind = if may_replace { mail::Kind::Lost } else { mail::Kind::Forget };
                let notice = kind(records::id_to_proto(id).unwrap_or_default());
                deps.mail.send(zone, notice, deps.cx, deps.journal);
            }
        }
    }

    /// Moves a player out of the world and into a cold record, which is vacant if they have been erased.
    pub fn take_offline(&mut self, player: PlayerId, deps: &mut ResidentDeps<'_>) {
        deps.sessions.detach(player, Some(down::Kind::NotAttached(true)), deps.cx);
        let is_erased = self.table.player(player).is_some_and(|one| one.account().is_erased());
        let Some(mut record) = self.release(player.into(), false, deps) else { return };
        if is_erased {
            record = erased_record(player, record.moves, record.session, record.save_version);
            deps.journal.delete(Key::Quarantined(player.into()));
        }
        deps.journal.put(Key::Resting(player), Kind::Resting(record));
    }

    /// Ends a player's logins so far, and takes them offline. With no farewell, they are told `kicked`.
    pub fn kick(&mut self, id: PlayerId, farewell: Option<Farewell>, deps: &mut ResidentDeps<'_>) {
        if let Some(player) = self.table.player(id) {
            self.end_logins(id, player.session(), farewell, deps);
        }
    }

    /// As [`kick`](Self::kick), for the logins that began with `through` or an earlier session.
    pub fn end_logins(
        &mut self,
        id: PlayerId,
        through: SessionNumber,
        farewell: Option<Farewell>,
        deps: &mut ResidentDeps<'_>,
    ) {
        let Some(player) = self.table.player_mut(id) else { return };
        player.bar(through, farewell);
        deps.world.mark_dirty(id.into());
        deps.journal.request_commit();
        self.finish_kick(id, deps);
    }

    /// After a tick, ends the sessions that its hooks have ended.
    pub fn end_sessions(&mut self, ended: Vec<(PlayerId, String)>, deps: &mut ResidentDeps<'_>) {
        for (id, text) in ended {
            self.kick(id, Some(farewell(DisconnectReason::Ended, text)), deps);
        }
    }

    /// Disconnects a player whose login is barred, and ends their linger time. One who was kicked in an
    /// instance goes offline so once home, unless they have logged in again.
    pub(super) fn finish_kick(&mut self, id: PlayerId, deps: &mut ResidentDeps<'_>) {
        let player = self.table.player_mut(id).expect("the player is in the table");
        let login = deps.sessions.get(id).map_or(player.login(), |session| session.login());
        let Some(refusal) = player.account().refusal(login) else { return };
        deps.sessions.detach(id, Some(refusal), deps.cx);
        // Skip an offline player who was woken for one tick: ending their linger would run `left` again.
        if deps.cx.is_instance() || deps.world.is_visible(id.into()) {
            player.stop_lingering(deps.cx.now_us());
        }
    }

    /// At the end of a tick, quarantines the suspects that are in the world. An instance cannot, because
    /// its cold records are deleted when it closes.
    pub fn quarantine_suspects(&mut self, deps: &mut ResidentDeps<'_>) {
        if deps.cx.is_instance() {
            return;
        }
        for id in self.suspects.entities().to_vec() {
            let Some(record) = self.release(id, false, deps) else { continue };
            if let Some(player) = id.player() {
                deps.sessions.refuse(player, DisconnectReason::Quarantined, deps.cx);
            }
            quarantine(id, record, deps.cx, deps.journal);
            deps.journal.request_commit();
        }
    }
}
