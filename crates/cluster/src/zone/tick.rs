//! One tick of a zone, from top to bottom, and then the commit and the messages that follow it.

use zoneweave::internal::WorldInfoExt;
use zoneweave::{EntityId, Game, PlayerId, Tick};
use zoneweave_engine::sight_mm;
use zoneweave_proto::ZoneHead;

use super::events::EncodedEvent;
use super::mail::send_broadcast;
use super::output::Ending;
use super::persistence::CommitScope;
use super::role::{Grid, InstanceState, Role};
use super::sync::TickReport;
use super::world::{AnyWorld, TickEffects};
use super::{ZoneMachine, content, ghosts, login, named, residents};
use crate::Count;

/// A zone that is later than this skips ticks. One that is less late runs them back to back.
const MAX_LATE_MS: u64 = 270;
/// A snapshot carries 16 bits of its tick, so a view cannot follow a much longer skip.
const MAX_VIEW_SKIP_TICKS: u64 = 30_000;

impl<G: Game> ZoneMachine<G> {
    /// When [`handle_time`](Self::handle_time) next has work. It may be past.
    pub fn next_due_us(&self) -> u64 {
        let next_tick = self.role.dormant_until().unwrap_or(self.last_tick() + 1);
        self.persistence.paused_until_us().unwrap_or(self.cx.info.due_us(next_tick))
    }

    /// Runs a tick if one is due, and says whether it did.
    pub fn handle_time(&mut self, now_us: u64) -> bool {
        self.cx.advance_to(now_us);
        if self.cx.now_us() < self.next_due_us() {
            return false;
        }
        self.persistence.thaw();
        if let Some(dormancy) = self.role.dormancy_mut() {
            dormancy.on_tick();
        }
        self.wake();
        let (tick, thin) = self.choose_tick();
        let is_first = self.residents.is_restoring();

        let mut events = self.begin_tick(tick);
        let mut going_offline = self.take_in();
        going_offline.extend(self.run_requests());
        let mut effects = self.world.finish_tick(&mut self.cx.counts);
        self.save_drift_in_sight();
        self.stage_entries();
        let first_own = events.len() + effects.server_only_events.len();
        let named_changed = std::mem::take(&mut effects.named_changed);
        self.apply_effects(effects, &going_offline, &mut events);

        if self.cx.is_partition() {
            self.end_partition_tick(&events, &named_changed);
        } else {
            self.send_frames(&mut events, first_own, thin);
            self.pursue_demand(is_first);
            // Entities leave after their last frames, and before the neighbours are told.
            self.hand_off();
            self.send_ghosts(&events);
        }
        // No hook may have run without its entries being in the next commit.
        self.stage_entries();
        self.end_tick();
        self.flush();
        if self.is_idle()
            && let Some(dormancy) = self.role.dormancy_mut()
        {
            dormancy.begin(&self.world, &self.persistence, &self.cx);
        }
        self.unload_if_idle();
        true
    }

    fn last_tick(&self) -> Tick {
        self.residents.restored_tick().unwrap_or(self.world.tick())
    }

    /// Gives the tick to run, and whether the zone is so late that its snapshots should be thin.
    fn choose_tick(&mut self) -> (Tick, bool) {
        let (due, mut tick) = (self.cx.info.tick_at(self.cx.now_us()), self.last_tick() + 1);
        if self.residents.is_restoring() {
            // Entities make up for a short gap one by one, as they do after a handoff.
            tick = due;
        } else if due.since(tick) > self.cx.info.ticks(MAX_LATE_MS) {
            self.cx.counts.add(Count::TickSkipped, due.since(tick));
            if due.since(tick) > MAX_VIEW_SKIP_TICKS {
                self.sessions.detach_all(&mut self.cx);
            }
            tick = due;
        }
        let thin = due.since(tick) >= 2 && tick.0 % 3 != 0;
        self.cx.counts.add(Count::TickThinned, thin.into());
        (tick, thin)
    }

    /// Sets the tick's limits, and updates the ghosts. Returns the events from other zones.
    fn begin_tick(&mut self, tick: Tick) -> Vec<EncodedEvent> {
        self.world.engine_mut().begin(tick, 0);
        self.world.engine_mut().limit_entries(self.ledger.room_bytes());
        self.mail.share_outbox(&mut self.world, &self.cx);
        if let Role::Grid(_) = self.role {
            self.world.engine_mut().limit_reach(G::REACH_MM, ghosts::band_mm(&self.cx));
        }
        match self.lend() {
            (Some(instance), _, _, mut deps) => instance.limit_server_only_spawns(&mut deps),
            (None, _, _, deps) if deps.cx.is_partition() => {
                deps.world.block_spawns(&deps.peers.poll_full_families());
            }
            (None, _, residents, mut deps) => residents.exempt_out_of_bounds(&mut deps),
        }
        if !self.sync.is_full_sync() {
            self.world.engine_mut().conceal_spawns();
        }
        let mut events = Vec::new();
        if let Role::Grid(Grid { ghosts, mirrors, dormancy, .. }) = &mut self.role {
            let (world, dormant) =
                (self.world.engine_mut().public_world_mut(), dormancy.is_dormant_tick());
            events = ghosts.apply_frames(mirrors, world, dormant, &mut self.peers, &mut self.cx);
        }
        self.mark_missing_ground();
        self.mail.broadcasts_mut().take_due(tick, &mut events);
        events
    }

    /// Takes in the entities and the mail that have come. Returns the offline players who are in the world
    /// for this tick alone.
    fn take_in(&mut self) -> Vec<PlayerId> {
        self.take_in_stored();
        let (mut instance, admin, residents, mut deps) = self.lend();
        if deps.cx.unloads() && deps.ghosts.is_some() {
            deps.router().retry_for_residents();
        }
        deps.world.deliver_queue();
        // This comes first, so that the letters that an instance never took stay ahead of later ones.
        residents.reclaim_from_closed_instances(&mut deps);
        for from in deps.mail.channels().senders() {
            if let Some(instance) = &mut instance {
                instance.note_activity(deps.cx);
            }
            while let (mail, mail_deps) = deps.mail_and_deps()
                && let Some(arrival) = mail.next_arrival(from, mail_deps)
            {
                match &mut instance {
                    Some(instance) => instance.receive(arrival, residents, &mut deps),
                    None => residents.arrive(arrival, &mut deps),
                }
            }
        }
        content::replace_lost(deps.world, deps.mail);
        deps.router().deliver_answers();
        let here_for_one_tick = login::finish_loads(admin, residents, &mut deps);
        deps.router().retry_waiting();
        deps.router().deliver_tells();
        if deps.cx.is_partition() {
            let (_, named, residents, mut deps) = self.lend_with_named();
            named.finish_loads(residents, &mut deps);
            named::deliver_mail(named, residents, &mut deps);
        }
        here_for_one_tick
    }

    /// In the first tick, takes in the stored entities, and has the game patch the zone and fill it.
    fn take_in_stored(&mut self) {
        let is_open = self.role.is_open();
        let is_lasting = self.role.instance().is_none_or(|state| state.recipe().is_persistent);
        if let (Some(instance), _, _, mut deps) = self.lend() {
            instance.send_out_stranded(&mut deps);
        }
        self.admit_restored();
        let runs_hooks = is_open && !self.cx.is_partition();
        if self.content.begin(runs_hooks, is_lasting, &mut self.world, &self.mail) {
            self.persistence.journal_mut().request_commit();
        }
    }

    /// Runs the players' commands and inputs, the admin requests and clients' queries. Returns the players
    /// whose linger time is over.
    fn run_requests(&mut self) -> Vec<PlayerId> {
        let ZoneMachine { cx, world, persistence, sessions, inputs, .. } = self;
        let table = self.residents.table_mut();
        if let Role::Instance(instance) = &mut self.role {
            let spectators = instance.update_members(table, world, cx);
            residents::run_spectator_inputs(&spectators, table, sessions, inputs, world);
        }
        residents::settle_sessions(table, sessions, world, cx);
        residents::update_presence(table, sessions, world, cx);
        let lockstep = self.sync.is_lockstep();
        residents::run_commands(table, sessions, lockstep, world, persistence.journal_mut(), cx);
        let unheard = self.role.ghosts_mut().map(|ghosts| ghosts.unheard_borders(cx));
        residents::run_inputs(table, sessions, inputs, &unheard.unwrap_or_default(), world, cx);

        let (admin, named, residents, mut deps) = self.lend_with_named();
        residents::apply_replies(deps.mail.take_replies(), residents.table_mut(), &mut deps);
        admin.run(named, residents, &mut deps);
        if self.cx.is_partition() {
            let (subscriptions, mut deps) = self.lend_to_subscriptions();
            subscriptions.run(&mut deps);
            deps.named.end_lookups(deps.world);
        }
        let ZoneMachine { cx, world, residents, .. } = self;
        residents.pursue_enter_requests(world, cx);
        residents::dismiss_lingerers(residents.table_mut(), world, cx)
    }

    fn save_drift_in_sight(&mut self) {
        let sees_all = self.sync.is_full_sync();
        let radius_mm = if sees_all { i32::MAX } else { self.cx.tuning.view_radius_mm };
        let ghosts = self.role.ghosts_mut();
        let is_watched = ghosts.as_ref().is_some_and(|ghosts| ghosts.is_watched());
        let onlookers = ghosts.map(|ghosts| ghosts.unseen_onlookers(&self.cx)).unwrap_or_default();
        self.world.engine_mut().save_drift_in_sight(radius_mm, is_watched, &onlookers);
    }

    /// Stages what the hooks have recorded, while their entities are still here.
    fn stage_entries(&mut self) {
        let (entries, table) = (self.world.engine_mut().take_entries(), self.residents.table());
        let origin_ms = self.world.setting().origin_unix_ms();
        let journal = self.persistence.journal_mut();
        self.ledger.record(entries, &|id| table.moves(id), origin_ms, journal, &self.cx);
    }

    /// Carries out what the hooks have asked for, and adds their events to `events`.
    fn apply_effects(
        &mut self,
        effects: TickEffects,
        going_offline: &[PlayerId],
        events: &mut Vec<EncodedEvent>,
    ) {
        let (_, _, residents, mut deps) = self.lend();
        let from_other_zones = events.len();
        events.extend(effects.server_only_events);
        events.extend(effects.events);
        send_broadcast(&events[from_other_zones..], deps.world.tick(), deps.peers, deps.cx);
        let mut replies = deps.mail.take_replies();
        replies.extend(effects.own_replies);
        residents::apply_replies(replies, residents.table_mut(), &mut deps);
        for entity in effects.remote_spawns {
            residents.send_spawn(&*entity, &mut deps);
        }
        for id in effects.despawned {
            residents.on_despawn(id, &mut deps);
        }
        residents.end_sessions(effects.ended_sessions, &mut deps);
        residents.quarantine_leftovers(&mut deps);
        for &player in going_offline {
            residents.take_offline(player, &mut deps);
        }
        residents.quarantine_suspects(&mut deps);
        deps.router().dispatch(effects.letters, effects.dead_letters);
        deps.router().send_far_tells(effects.far_tells);
    }

    fn end_partition_tick(&mut self, events: &[EncodedEvent], changed: &[EntityId]) {
        let (subscriptions, mut deps) = self.lend_to_subscriptions();
        subscriptions.publish(events, changed, &mut deps);
        let (_, named, residents, mut deps) = self.lend_with_named();
        named.end_tick(residents, &mut deps);
    }

    fn send_frames(&mut self, events: &mut [EncodedEvent], first_own: usize, thin: bool) {
        self.sync.take_tick_log(&mut self.world, self.cx.now_us());
        let has_secrets = self.role.instance().is_some_and(InstanceState::has_secrets);
        let (sync, mut deps) = self.lend_to_sync();
        let unserved = sync.publish(TickReport { events, first_own, thin, has_secrets }, &mut deps);
        if let Role::Instance(instance) = &mut self.role {
            instance.note_unserved(unserved);
        }
    }

    fn hand_off(&mut self) {
        let (_, _, residents, mut deps) = self.lend();
        let planned = residents.plan_handoffs(&mut deps);
        for &(id, to) in &planned {
            let (_, _, residents, mut deps) = self.lend();
            let group = residents.leaving_with(id, to, &mut deps);
            for (index, &id) in group.iter().enumerate() {
                let riders = if index == 0 { group.len() - 1 } else { 0 };
                let (sync, mut deps) = self.lend_to_sync();
                let continuity = sync.continuity(id, &mut deps);
                let (_, _, residents, mut deps) = self.lend();
                residents.hand_off(id, to, riders, continuity, &mut deps);
            }
        }
        if !planned.is_empty() {
            let (sync, mut deps) = self.lend_to_sync();
            sync.forget_departed(&mut deps);
        }
    }

    fn send_ghosts(&mut self, events: &[EncodedEvent]) {
        if let Role::Grid(Grid { ghosts, dormancy, .. }) = &mut self.role {
            let (world, dormant) = (self.world.engine().public_world(), dormancy.is_dormant_tick());
            let moves = |id| self.residents.table().moves(id);
            let concealed = &|public: &G::Public| self.world.game().concealed(public);
            let view_radius_mm = self.cx.tuning.view_radius_mm;
            let sight_mm = &|slot| sight_mm(self.world.game(), world, slot, view_radius_mm);
            let shown = ghosts::Shown { world, events, moves, concealed, sight_mm };
            ghosts.send_frames(shown, dormant, &mut self.peers, &mut self.cx);
        }
    }

    /// Asks the store for the players who are wanted here, and has an instance wind down.
    fn end_tick(&mut self) {
        let (recording, has_entries) = (!self.sync.recorder().is_idle(), !self.ledger.is_idle());
        let (instance, admin, residents, mut deps) = self.lend();
        login::start_loads(admin, residents, &mut deps);
        let Some(instance) = instance else { return };
        if recording || !admin.is_idle() {
            instance.note_activity(deps.cx);
        }
        if instance.wind_down(recording, has_entries, residents, &mut deps) {
            self.persistence.end(Ending::Closed, &mut self.cx);
        }
    }

    /// Commits if that is due, and sends whatever has become ready. It also runs between ticks.
    pub(super) fn flush(&mut self) {
        if self.persistence.has_ended() {
            return;
        }
        self.mail.end_spans(self.persistence.journal(), &mut self.cx);
        let dirty = self.world.has_dirty() || self.mail.waiting().is_dirty();
        if !self.residents.is_restoring()
            && let Some(scope) =
                self.persistence.plan_commit(dirty, self.world.counts_game_time(), &self.cx)
        {
            if scope == CommitScope::Last && self.prepare_last_commit() {
                return;
            }
            self.build_commit(scope);
        }
        self.persistence.send_commit(&mut self.cx);
        self.ledger.flush(self.persistence.journal().confirmed(), &mut self.cx);
        self.mail.flush(self.persistence.journal(), &mut self.peers, &mut self.cx);
        self.subscriptions.flush(self.persistence.journal().confirmed(), &mut self.cx);
        self.peers.flush(!self.role.is_open(), &self.world, &mut self.cx);
    }

    fn build_commit(&mut self, scope: CommitScope) {
        if scope == CommitScope::Last {
            for id in residents::in_last_commit(&mut self.world) {
                let (sync, mut deps) = self.lend_to_sync();
                let continuity = sync.continuity(id, &mut deps);
                let (table, journal) = (self.residents.table_mut(), self.persistence.journal_mut());
                residents::stage_for_last_commit(
                    id,
                    continuity,
                    table,
                    &self.world,
                    journal,
                    &self.cx,
                );
            }
        }
        let journal = self.persistence.journal_mut();
        self.residents.stage_dirty(
            scope != CommitScope::Changes,
            &mut self.world,
            journal,
            &self.cx,
        );
        self.mail.waiting_mut().stage(self.world.queued_letters(), journal);
        self.admin.void_stale_reads(journal);
        self.seal(scope == CommitScope::Last);
    }

    /// Makes all that is staged the next commit. `whole` says that it is a last commit.
    pub(super) fn seal(&mut self, whole: bool) {
        let instance = self.role.instance();
        let tick = instance.and_then(InstanceState::rests_since).unwrap_or(self.last_tick());
        let head = ZoneHead {
            tick: tick.0,
            instances_closed: self.peers.instances().forgotten_at(),
            instance: instance.map(|instance| instance.head(whole, &self.cx)),
            content_version: self.content.version(),
            has_had_solids: self.role.ghosts_mut().is_some_and(|ghosts| {
                ghosts.expects_solids() || self.world.engine().has_had_solids()
            }),
            ..ZoneHead::default()
        };
        self.persistence.seal(head, &self.cx);
    }

    /// Whether a tick would do nothing, timers aside.
    fn is_idle(&self) -> bool {
        self.residents.is_idle()
            && self.sessions.is_idle()
            && self.world.engine().is_at_rest()
            && self.persistence.is_idle()
            && self.ledger.is_idle()
            && self.peers.is_idle()
            && self.mail.is_idle()
            && self.named.is_idle(&self.world, &self.cx)
            && self.subscriptions.is_idle()
            && self.sync.is_idle()
            && self.admin.is_idle()
            && self.role.is_idle()
    }

    /// Whether its next tick is being put off.
    pub fn is_dormant(&self) -> bool {
        self.role.dormant_until().is_some()
    }

    pub(super) fn wake(&mut self) {
        if self.is_dormant() {
            self.mail.broadcasts_mut().forget_old(&self.cx);
        }
        if let Some(dormancy) = self.role.dormancy_mut() {
            dormancy.wake(&mut self.world, &mut self.persistence, &self.cx);
        }
    }

    pub(super) fn wake_unless_idle(&mut self) {
        if self.is_dormant() && !self.is_idle() {
            self.wake();
        }
    }
}
