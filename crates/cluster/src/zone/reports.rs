//! What a zone tells its node and tests about itself: its measures, its state and, after a panic, the culprit.

use std::sync::Arc;

use zoneweave::{EntityId, Game};
use zoneweave_engine::{ActiveCall, Telemetry, World};
use zoneweave_proto::{Outcome, PlayerPosition, PlayerQuery};

use super::world::AnyWorld;
use super::{AdminRequestId, ZoneMachine, admin};
use crate::{Counts, Lag};

impl<G: Game> ZoneMachine<G> {
    /// What was counted since the last call.
    pub fn take_counts(&mut self) -> Counts {
        std::mem::take(&mut self.cx.counts)
    }

    /// The zone's entities and ghosts.
    pub fn world(&self) -> &World<G> {
        self.world.engine()
    }

    /// See [`World::set_sync_test`].
    pub fn set_sync_test(&mut self, sync_test: Arc<G>) {
        self.world.engine_mut().set_sync_test(sync_test);
    }

    /// See [`World::set_stopwatch`].
    pub fn set_stopwatch(&mut self, now_ns: fn() -> u64) {
        self.world.engine_mut().set_stopwatch(now_ns);
    }

    /// See [`World::take_game_ns`].
    pub fn take_game_ns(&mut self) -> u64 {
        self.world.engine_mut().take_game_ns()
    }

    /// From now on, keeps what hooks log and measure until it is taken.
    pub fn keep_telemetry(&mut self) {
        self.world.engine_mut().keep_telemetry();
    }

    /// What hooks have logged and measured since the last call.
    pub fn take_telemetry(&mut self) -> Telemetry {
        self.world.engine_mut().take_telemetry()
    }

    /// How many players are here, online or lingering.
    pub fn players(&self) -> usize {
        self.residents.table().player_count()
    }

    /// The players that the query picks, the closest matches first.
    pub fn query_players(&self, query: &PlayerQuery) -> Vec<PlayerPosition> {
        admin::query_players(query, self.residents.table(), &self.sessions, &self.world, &self.cx)
    }

    /// How long after they were due its ticks end. It admits logins by this.
    pub fn lag(&self) -> Lag {
        self.sessions.lag()
    }

    /// How much mail it holds that is not yet delivered or acknowledged, unanswered calls included.
    pub fn undelivered(&self) -> usize {
        self.mail.undelivered()
    }

    /// The age of its last commit, leaving out any time in which it had nothing to save.
    pub fn commit_age_us(&self) -> u64 {
        self.persistence.commit_age_us(self.cx.now_us())
    }

    /// How long its oldest ledger entry has waited to be appended.
    pub fn ledger_age_us(&self) -> u64 {
        self.ledger.age_us(self.cx.now_us())
    }

    /// How many it holds of each thing that could leak.
    #[doc(hidden)]
    pub fn collection_sizes(&self) -> Vec<(&'static str, usize)> {
        let (table, replicas) = (self.residents.table(), self.world().public_world().replicas());
        vec![
            ("attached_sessions", self.sessions.len()),
            ("players", table.player_count()),
            ("entities", self.world.entity_count()),
            ("ghosts", replicas.filter(|(_, replica)| !replica.local).count()),
            ("handoff_meta", table.handoff_meta_count()),
            ("stored", table.stored_count()),
            ("forwarding_addresses", self.mail.forwarding().len()),
            ("login_checks", self.residents.login_checks().len()),
            ("player_loads", self.residents.loader().len()),
            ("named_loads", self.named.loads()),
            ("subscriptions", self.subscriptions.len()),
            ("admin_requests", self.admin.len()),
            ("spans", self.mail.open_spans()),
            ("instance_wakes", self.peers.wakes().len()),
            ("instance_entries", self.residents.instance_entry().len()),
            (
                "instances",
                self.mail.channels().instance_count() + usize::from(self.cx.is_instance()),
            ),
            ("ledger_batches", self.ledger.len()),
            ("mail", self.undelivered()),
        ]
    }

    /// Panics if an invariant of any part is broken. It is slow, and meant for tests.
    pub fn check_invariants(&self) {
        self.persistence.check_invariants();
        self.ledger.check_invariants();
        self.peers.check_invariants(&self.cx);
        self.mail.check_invariants();
        self.sessions.check_invariants();
        self.residents.check_invariants(&self.world);
        self.subscriptions.check_invariants();
        self.sync.check_invariants(&self.sessions, self.residents.table());
        self.admin.check_invariants(self.persistence.journal());
        self.role.check_invariants();
    }

    /// After a panic in any of its methods, the entity to blame, and who spawned it.
    pub fn culprit(&self) -> Option<ActiveCall> {
        let call = self.world().public_world().hook_monitor().read()?;
        let entity = self.world().blamed_for(call.entity);
        (!self.admin.was_executing()).then_some(ActiveCall { entity, ..call })
    }

    /// After a panic, the entity for which game code was running. With none, the bug is Zoneweave's own.
    pub fn running(&self) -> Option<EntityId> {
        let call = self.world().public_world().hook_monitor().read()?;
        Some(self.world().blamed_for(call.entity))
    }

    /// After a panic, the answers to the admin requests for the entity whose code was running.
    pub fn fatal_admin_requests(&self) -> impl Iterator<Item = (AdminRequestId, Outcome)> {
        self.admin.answers_after_panic(self.running(), self.persistence.journal()).into_iter()
    }
}
