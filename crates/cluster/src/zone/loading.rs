//! What a zone of the grid adds to its tick in a world that unloads: it goes on from where it unloaded,
//! keeps the ground loaded that it needs, and unloads once nothing needs it.

use zoneweave::Game;
use zoneweave::internal::WorldInfoExt;
use zoneweave_engine::EntityExt;
use zoneweave_proto::Peer;

use super::ZoneMachine;
use super::role::{Grid, Role};
use super::world::AnyWorld;

impl<G: Game> ZoneMachine<G> {
    /// Notes what a message from another zone means for how long this one stays loaded.
    pub(super) fn note_peer(&mut self, peer: &Peer) {
        let Some(unloading) = self.role.unloading_mut() else { return };
        if peer.ping || peer.wants_ghosts == Some(true) {
            unloading.note_needed(self.cx.now_us());
        }
        if !peer.mail.is_empty() {
            unloading.note_use(&self.cx);
        }
    }

    /// At the start of a tick, has the hooks wait that would look into a zone whose ghosts are not here.
    pub(super) fn mark_missing_ground(&mut self) {
        if let Role::Grid(Grid { ghosts, .. }) = &self.role
            && self.cx.unloads()
        {
            let missing = ghosts.missing_ground(self.world.setting().margin_mm, &self.cx);
            self.world.engine_mut().set_missing_ground(missing);
        }
    }

    /// In the first tick, admits the stored entities. If the zone had unloaded, their game time has gone on.
    pub(super) fn admit_restored(&mut self) {
        let (now, is_open) = (self.world.tick(), self.role.is_open());
        let (unloading, journal) = (self.role.unloading_mut(), self.persistence.journal());
        let ran_until = unloading.and_then(|unloading| unloading.resume(now, journal, &self.cx));
        if let Some((ran_until, stored)) = ran_until.zip(self.residents.restored_tick()) {
            self.residents.restore_tick(ran_until.max(stored));
        }
        let (_, _, residents, mut deps) = self.lend();
        residents.admit_restored(is_open, &mut deps);
        if ran_until.is_some() {
            // The stored transient entities are not stale before some other change is stored.
            self.persistence.journal_mut().defer_staged();
            if self.world.next_timer().is_some_and(|due| due <= now)
                && let Some(unloading) = self.role.unloading_mut()
            {
                unloading.note_change();
            }
        }
    }

    /// After a tick's hooks, asks for the ground that its active entities need.
    pub(super) fn pursue_demand(&mut self, is_first: bool) {
        if let Role::Grid(Grid { ghosts, activity, unloading, .. }) = &mut self.role {
            if !self.cx.unloads() {
                // The world may yet grow large enough.
                return unloading.end_tick(true, false, &self.cx);
            }
            let is_stirring = activity.observe(self.world.engine(), is_first, ghosts, &self.cx);
            unloading.end_tick(is_stirring, is_first, &self.cx);
            ghosts.pursue_demand(&mut self.peers, &self.cx);
        }
    }

    /// After a tick, unloads the zone if it is time. Otherwise it sees that a tick runs when it may be.
    pub(super) fn unload_if_idle(&mut self) {
        if !self.cx.unloads() {
            return;
        }
        let (has_work, may_unload, now_us) = (self.has_work(), self.may_unload(), self.cx.now_us());
        let Role::Grid(Grid { dormancy, unloading, .. }) = &mut self.role else { return };
        if has_work {
            unloading.note_work(now_us);
        } else if now_us < unloading.earliest_us() {
            dormancy.end_by(self.cx.info.tick_at(unloading.earliest_us()) + 1);
        } else if may_unload && self.persistence.is_idle() {
            self.stop(now_us);
        }
    }

    /// Before a last commit, decides whether the zone unloads with it. It says whether the zone has ended
    /// instead, because the store has all of it already.
    pub(super) fn prepare_last_commit(&mut self) -> bool {
        let may_unload = self.may_unload();
        let Some(unloading) = self.role.unloading_mut().filter(|_| may_unload) else {
            self.persistence.set_unload(None);
            return false;
        };
        // The timer queue may have cancelled entries, for which the zone would be loaded in vain.
        let due = self.world.engine().entities().filter_map(|entity| entity.next_due()).min();
        self.persistence.set_unload(Some(unloading.unload(due)));
        let has_ended =
            unloading.is_unchanged(self.persistence.journal()) && !self.world.has_dirty();
        if has_ended {
            self.persistence.finish_stop(&mut self.cx);
        }
        has_ended
    }

    fn may_unload(&self) -> bool {
        let Role::Grid(Grid { unloading, .. }) = &self.role else { return false };
        self.cx.unloads()
            && !self.has_work()
            && unloading.is_free(self.world.next_timer(), &self.cx)
    }

    /// Whether the zone has anything of its own to do, apart from commits, timers and movement.
    fn has_work(&self) -> bool {
        let is_done = self.residents.is_idle()
            && self.sessions.is_idle()
            && self.ledger.is_idle()
            && self.mail.is_idle()
            && self.sync.is_idle()
            && self.admin.is_idle();
        !is_done
            || self.world.has_queued_mail()
            || self.world.engine().out_of_bounds().next().is_some()
    }
}
