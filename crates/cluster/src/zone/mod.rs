//! One zone: its world, its clients, its neighbours and its commits. Start reading at `tick.rs`.
//!
//! [`ZoneMachine`] is made of parts, each of which owns its state. Only this file, `tick.rs`, `loading.rs`,
//! `lending.rs` and `reports.rs` see them all. The list has the lowest layer first. A module may use only those
//! before it, which `tests/layering.rs` checks.
//!
//! - `output`, `context`, `index_pool`, `merge_join`, `events`: what all parts share
//! - `world`: the game's world, and a view of it without the game's type
//! - `persistence`: staged writes, commits, cold reads and the stop sequence
//! - `ledger`: recorded entries, until the store's ledger has them
//! - `peers`: what is known of other zones, and the next message for each
//! - `ghosts`: the feeds to and from neighbours
//! - `mail`: letters, tells, broadcasts, directory writes and outside calls
//! - `sessions`: attachment, admission, the input buffer and commands
//! - `residents`: the zone's entities, and their saves, handoffs and quarantine
//! - `content`: content patches, and the transient entities that a zone spawns when it starts
//! - `named`: in a partition, which named entities are awake, and the delivery of their mail
//! - `subscriptions`: in a partition, clients' subscriptions and queries
//! - `sync`: views and frames for snapshots, rollback and lockstep, and the recorder
//! - `admin`: the console's requests
//! - `login`: waking or making a player who is wanted here
//! - `role`: dormancy and unloading, and an instance's lifecycle, slots and rest
//! - `recovery`: starting from the last commit

mod admin;
mod content;
mod context;
mod events;
mod ghosts;
mod index_pool;
mod ledger;
mod lending;
mod loading;
mod login;
mod mail;
mod merge_join;
mod named;
mod output;
mod peers;
mod persistence;
mod recovery;
mod reports;
mod residents;
mod role;
mod sessions;
mod subscriptions;
mod sync;
#[cfg(test)]
mod tests;
mod tick;
mod world;

use zoneweave::internal::WorldInfoExt;
use zoneweave::{Call, Game, Mode, PlayerId, ZoneId};
use zoneweave_engine::{Setting, SubTick};
use zoneweave_proto::{AdminRequest, Peer, Up, outcome};
use zoneweave_store::{Answer, CommitResult, Response};

use self::admin::{Admin, RecorderRequest};
use self::content::Content;
use self::context::{Build, Context};
pub(crate) use self::context::{relay_of, zone_for_key};
use self::ledger::LedgerOutbox;
use self::mail::Mail;
pub use self::mail::{CALL_TIMEOUT_MS, CallId};
use self::named::NamedEntities;
use self::output::StoreCall;
pub use self::output::{AdminRequestId, EVERY_ZONE, Ending, GatewayId, ZoneOutput, ZoneStoreCall};
use self::peers::{PeerEpoch, Peers};
use self::persistence::Persistence;
use self::residents::{ResidentDeps, Residents};
pub use self::role::ZoneMaps;
use self::role::{InstanceRecipe, InstanceState, Role};
use self::sessions::{Attachment, InputBuffers, Sessions};
use self::subscriptions::Subscriptions;
use self::sync::ClientSync;
use self::world::{AnyWorld, GameWorld};
use crate::{Clock, Count, MS, OpenInstances, Start, Tuning, WorldSpec, records};

/// The time of day follows the store's clock in steps of this much. It is less than a tick, so time
/// still goes forward.
const CLOCK_DRIFT_MS: u64 = 5;
/// A step of the store's clock that is this large is too much for clients to predict across.
const CLOCK_STEP_MS: u64 = 1000;

/// One zone. Its times are the world's age, from the node's [`Clock`].
///
/// Call [`handle_time`](Self::handle_time) at [`next_due_us`](Self::next_due_us), which any message may
/// bring forward. One call runs one tick at most, so that a late zone still reads its messages between
/// ticks. Beside `poll_output`, ask [`poll_call`](Self::poll_call) until it gives nothing.
pub struct ZoneMachine<G: Game> {
    cx: Context,
    world: GameWorld<G>,
    persistence: Persistence,
    ledger: LedgerOutbox,
    peers: Peers,
    mail: Mail,
    sessions: Sessions,
    inputs: InputBuffers<G>,
    residents: Residents,
    content: Content,
    named: NamedEntities,
    subscriptions: Subscriptions,
    sync: ClientSync<G>,
    admin: Admin,
    role: Role<G::Public>,
}

impl<G: Game> ZoneMachine<G> {
    /// Reads a zone's last commit. It runs no hook but `migrate`.
    pub fn load(
        maps: ZoneMaps<G>,
        spec: &WorldSpec,
        tuning: Tuning,
        start: Start,
        now_us: u64,
    ) -> Result<Self, Ending> {
        let game = maps.world();
        let mut cx = Context::new(spec, tuning, &start, Build::of(game.clone()), now_us);
        let mut grid_setting = Setting::new(spec.info, cx.home, start.epoch, spec.salt);
        grid_setting.rewind =
            cx.tuning.rewind_ms * SubTick::TICK * u64::from(spec.info.tick_rate_hz()) / 1000;
        grid_setting.made_unix_ms = spec.made_unix_ms;
        let (mut own_game, mut setting) = (game.clone(), grid_setting.clone());
        let (mut instance, mut mode) = (None, Mode::State);
        if cx.is_instance() {
            let loaded = InstanceRecipe::load(&start, spec, maps, &mut setting, &mut own_game)?;
            (mode, cx.tuning.linger_ms) = (loaded.recipe.mode, loaded.recipe.timeout_ms);
            instance = Some(InstanceState::new(loaded, start.recent_panics));
        }
        let mut world = GameWorld::new(own_game, setting);
        // What a partition's entities spawn counts against the zone that it goes to.
        if !cx.is_partition() {
            world.engine_mut().limit_spawns(cx.tuning.zone_spawns);
        }
        world.engine_mut().begin_run(cx.zone);
        if mode != Mode::State {
            world.engine_mut().share(game, grid_setting);
        }
        let mut persistence = Persistence::new(start.snapshot.number, &cx);
        let (mut peers, mut mail) = (Peers::new::<G>(), Mail::default());
        let (mut sessions, mut residents) = (Sessions::new(&cx), Residents::default());
        let mut role = Role::new(instance, &start, &cx);
        let (instance, ghosts) = role.split_mut();
        let mut deps = ResidentDeps {
            cx: &mut cx,
            world: &mut world,
            journal: persistence.journal_mut(),
            peers: &mut peers,
            ghosts,
            mail: &mut mail,
            sessions: &mut sessions,
        };
        let ledger = recovery::restore(&start, instance, &mut residents, &mut deps)
            .map_err(Ending::Unreadable)?;
        let mut machine = ZoneMachine {
            world,
            persistence,
            ledger,
            peers,
            mail,
            sessions,
            inputs: InputBuffers::new(),
            residents,
            content: Content::new(&start),
            named: NamedEntities::new(&start.quarantine, &cx),
            subscriptions: Subscriptions::default(),
            sync: ClientSync::new(mode, &cx),
            admin: Admin::default(),
            role,
            cx,
        };
        machine.send_out_blamed();
        machine.persistence.send_commit(&mut machine.cx);
        Ok(machine)
    }

    /// Has an open instance commit the removal of the entities that it blames, before any hook runs. The next
    /// entity may hang too, before a tick has ended.
    fn send_out_blamed(&mut self) {
        if let (Some(instance), _, _, mut deps) = self.lend()
            && instance.is_open()
        {
            instance.send_out_stranded(&mut deps);
            if deps.journal.has_staged() {
                self.seal(false);
            }
        }
    }

    /// A session has sent something.
    pub fn handle_up(&mut self, now_us: u64, gateway: GatewayId, up: Up) {
        self.cx.advance_to(now_us);
        if self.cx.is_partition() {
            self.subscriptions.handle_up(gateway, up, &mut self.cx);
            return self.wake_unless_idle();
        }
        self.wake();
        let player = PlayerId(up.player);
        if let Some(check) = up.login_check {
            return self.residents.login_checks_mut().add(player, gateway, *check, &self.cx);
        }
        let Some(attachment) = self.sessions.attach(gateway, &up, &mut self.cx) else { return };
        if let Attachment::Repeated | Attachment::Resumed = attachment {
            let (sync, mut deps) = self.lend_to_sync();
            sync.on_reattach(player, attachment == Attachment::Resumed, &mut deps);
        }
        if up.detach {
            if let Some(resident) = self.residents.table_mut().player_mut(player) {
                resident.start_lingering(&self.cx);
            }
            return self.sessions.detach(player, None, &mut self.cx);
        }
        let session = self.sessions.get_mut(player).expect("the session has just attached");
        if attachment == Attachment::New {
            self.inputs.open_queue(session);
        }
        session.on_heard(gateway, up.budget_bytes, self.cx.now_us());
        self.inputs.receive(&up, session, &self.world, &mut self.cx);
        session.commands_mut().extend(up.commands);
        if let Some(ack) = up.ack {
            let (sync, mut deps) = self.lend_to_sync();
            sync.handle_ack(player, ack, &mut deps);
        }
        if let Some(map) = up.instance_map {
            let (sync, mut deps) = self.lend_to_sync();
            sync.handle_instance_map(player, map, &mut deps);
        }
    }

    /// Another zone has sent something.
    pub fn handle_peer(&mut self, now_us: u64, peer: Peer) {
        let (cx, from) = (&mut self.cx, ZoneId(peer.from));
        cx.advance_to(now_us);
        if !self.peers.accepts(from, cx) || (peer.broadcast.is_some() && cx.is_partition()) {
            return;
        }
        if self.mail.channels().shows_lost_commits(&peer) {
            return self.persistence.end(Ending::Forgotten, cx);
        }
        match self.peers.handle_header(&peer, cx) {
            PeerEpoch::Stale => return,
            PeerEpoch::Newer => {
                self.mail.channels_mut().rewind(from);
                if let Some(ghosts) = self.role.ghosts_mut() {
                    ghosts.far_feeds_mut().handle_start(from, &mut self.peers, cx);
                }
            }
            PeerEpoch::Same => {}
        }
        if let Some(frame) = peer.broadcast {
            return self.mail.broadcasts_mut().queue(frame, &self.peers, cx);
        }
        self.note_peer(&peer);
        let cx = &mut self.cx;
        let takes_mail = self.role.instance().is_none_or(InstanceState::takes_mail);
        let mail = if takes_mail { peer.mail } else { Vec::new() };
        self.mail.channels_mut().handle(from, mail, peer.mail_ack, self.persistence.journal_mut());
        // Mail has numbers of its own. All else is dropped if it comes twice or out of order.
        if self.peers.handle_sequence(from, peer.number, &peer.full_families) {
            self.mail.queue_tells(peer.tells, cx);
            if let Role::Grid(grid) = &mut self.role {
                if let Some(anew) = peer.watches {
                    grid.ghosts.far_feeds_mut().handle_watch(from, anew, cx);
                }
                grid.ghosts.handle_peer(from, peer.ghosts, peer.ghost_reset, &mut self.peers, cx);
                grid.ghosts.handle_demand(from, peer.wants_ghosts, peer.expected, cx);
            }
        }
        self.wake_unless_idle();
        if peer.ping {
            self.peers.message_to(from);
            self.flush();
        }
    }

    /// Takes the store's answer.
    pub fn handle_store(&mut self, now_us: u64, call: ZoneStoreCall, answer: Answer) {
        let (cx, ok) = (&mut self.cx, answer.is_ok());
        cx.advance_to(now_us);
        cx.counts.add(Count::StoreError, (!ok).into());
        match (call.0, &mut self.role) {
            (StoreCall::Commit, _) => match answer {
                Ok(Response::Committed(result)) => self.handle_commit_result(result),
                _ => self.persistence.journal_mut().on_failed(cx.now_us()),
            },
            (StoreCall::AppendLedger, _) => {
                self.ledger.handle_answer(&answer, self.persistence.journal_mut(), cx);
            }
            (StoreCall::DirectoryWrite { from, number }, _) => {
                let journal = self.persistence.journal_mut();
                self.mail.directory_mut().handle_answer(from, number, ok, cx, journal);
            }
            (StoreCall::LoadPlayer(player), _) => {
                self.residents.loader_mut().handle_answer(player, answer, cx.now_us());
            }
            (StoreCall::LocatePlayer(player), _) => {
                self.mail.places_mut().handle_answer(player, &answer, cx.now_us());
            }
            (StoreCall::LoadNamed(read), _) => self.named.handle_records(read, answer, cx.now_us()),
            (StoreCall::ReadDue, _) => self.named.handle_due(answer, &self.world, cx.now_us()),
            (StoreCall::OpenInstance { player, began_us }, _) => {
                self.residents.instance_entry_mut().handle_answer(
                    player,
                    began_us,
                    &answer,
                    cx.now_us(),
                );
            }
            (StoreCall::WakeInstance(home), _) => {
                self.peers.handle_wake_answer(home, &answer, cx.now_us());
            }
            (StoreCall::Unquarantine(id), _) => self.admin.handle_quarantine_read(id, &answer),
            (StoreCall::AdminRead(id), _) => self.admin.handle_read(id, &answer),
            (StoreCall::FreeName, Role::Instance(instance)) => instance.on_name_freed(ok, cx),
            (StoreCall::CloseInstance, Role::Instance(instance)) => {
                instance.on_deleted(ok, &mut self.persistence, cx);
            }
            (StoreCall::FreeName | StoreCall::CloseInstance, _) => {
                unreachable!("only an instance closes")
            }
        }
        self.flush();
    }

    fn handle_commit_result(&mut self, result: CommitResult) {
        let (cx, persistence) = (&mut self.cx, &mut self.persistence);
        if let Role::Instance(instance) = &mut self.role
            && instance.is_being_deleted()
            && result != CommitResult::Stored
        {
            instance.on_deleted(true, persistence, cx);
        } else if persistence.handle_commit_result(result, cx) {
            self.sessions.send_confirmed_replies(persistence.journal().confirmed(), cx);
            self.admin.send_confirmed(persistence.journal().confirmed(), cx);
            if persistence.is_frozen() {
                self.subscriptions.stop(cx);
                persistence.finish_stop(cx);
            }
        }
    }

    /// Takes an admin request, which is answered by [`ZoneOutput::Outcome`] unless the machine ends first.
    pub fn handle_admin_request(&mut self, now_us: u64, id: AdminRequestId, request: AdminRequest) {
        self.cx.advance_to(now_us);
        self.wake();
        if let Some(unloading) = self.role.unloading_mut() {
            unloading.note_use(&self.cx);
        }
        if self.role.instance().is_some_and(|instance| instance.rests_since().is_some()) {
            return self.cx.answer_admin(id, outcome::Kind::Later(true));
        }
        let outcome = match self.admin.handle_request(id, request, &mut self.cx) {
            Some(RecorderRequest::Start) => self.sync.recorder_mut().start(&self.cx),
            Some(RecorderRequest::Stop) => self.sync.recorder_mut().stop(&self.cx),
            None => return,
        };
        self.cx.answer_admin(id, outcome);
    }

    /// Takes what came of a call: its answer, or `None` if it is to be tried again.
    pub fn handle_answer(&mut self, now_us: u64, id: CallId, answer: Option<G::Mail>) {
        let (cx, calls) = (&mut self.cx, self.mail.calls_mut());
        cx.advance_to(now_us);
        let Some(caller) = calls.caller_in_flight(id) else { return };
        let letter =
            answer.and_then(|mail| GameWorld::<G>::answer_letter(caller, mail, &mut cx.counts));
        calls.end_attempt(id, letter, cx);
    }

    /// Takes the node's latest list of instances. Call it before each [`handle_time`](Self::handle_time).
    pub fn handle_open_instances(&mut self, open_instances: &OpenInstances) {
        self.peers.instances_mut().set_list(open_instances);
    }

    /// Keeps the time of day at the store's clock. Call it before each tick.
    pub fn handle_clock(&mut self, clock: Clock) {
        if let Some(unloading) = self.role.unloading_mut() {
            unloading.set_down(clock.down_us());
        }
        let Some(origin_us) = clock.origin_us() else { return };
        let error_ms = (origin_us / MS).abs_diff(self.world.setting().origin_unix_ms());
        if error_ms >= CLOCK_DRIFT_MS {
            self.world.engine_mut().set_origin(origin_us / MS);
        }
        if error_ms >= CLOCK_STEP_MS {
            let (sync, mut deps) = self.lend_to_sync();
            sync.on_clock_step(&mut deps);
        }
    }

    /// Says when the tick that [`handle_time`](Self::handle_time) has just run was over.
    pub fn handle_tick_end(&mut self, end_us: u64) {
        let lag_us = end_us.saturating_sub(self.cx.info.due_us(self.world.tick()));
        self.sessions.record_lag(lag_us, self.players(), self.cx.now_us());
    }

    /// Saves everything, transient entities too, and then ends with [`Ending::Stopped`], or with
    /// [`Ending::Unloaded`] if nothing needs the zone.
    pub fn stop(&mut self, now_us: u64) {
        self.cx.advance_to(now_us);
        self.wake();
        if self.persistence.request_stop() {
            self.flush();
        }
    }

    /// The next thing to do.
    pub fn poll_output(&mut self) -> Option<ZoneOutput> {
        self.cx.poll_output()
    }

    /// The next request for [`Game::serve`]. Each must be answered, if only with `None`.
    pub fn poll_call(&mut self) -> Option<(CallId, Call, G::Mail)> {
        let (cx, calls) = (&mut self.cx, self.mail.calls_mut());
        loop {
            let (id, request) =
                calls.start_next(self.persistence.journal().confirmed(), cx.now_us())?;
            if let Ok(letter) = records::letter_from_proto(self.world.game(), request) {
                return Some((id, Call::new(calls.key(id, cx), letter.from), letter.mail));
            }
            cx.counts.bump(Count::Unreadable);
            calls.end_attempt(id, None, cx);
        }
    }
}
