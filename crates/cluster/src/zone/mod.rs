//! One zone: its world, its clients, its neighbours and its commits.
//!
//! All that is saved changes inside a tick, so the state between two ticks is always a consistent
//! cut. `tick.rs` is the place to start reading.

mod admission;
mod beside;
mod broadcasts;
mod calls;
mod commands;
mod daytime;
mod dead_letters;
mod doors;
mod doze;
mod frames;
mod full_sync;
mod ghost_feed;
mod ghosts;
mod handoff;
mod idempotency_records;
mod inputs;
mod instance;
mod journal;
mod leftovers;
mod letters;
mod lookups;
mod orders;
mod out_of_bounds;
mod peers;
mod players;
mod post;
mod quarantine;
mod recorder;
mod release;
mod resting;
mod restoring;
mod saving;
mod searches;
mod seats;
mod survey;
mod tick;
mod timing;
mod vacancies;
mod visitors;

use std::collections::{BTreeMap, BTreeSet, VecDeque};
use std::sync::Arc;

use bytes::BytesMut;
use zoneweave::{EntityId, Epoch, Game, Mode, PlayerId, Tick, WorldInfo, ZoneId};
use zoneweave_engine::{ActiveCall, SaveRank, Setting, SubTick, World, fingerprint};
use zoneweave_proto::{Down, Outcome, Peer};
use zoneweave_replication::Replicator;
use zoneweave_replication::SyncLog;
use zoneweave_store::{Answer, Request, Response};

use self::admission::Admission;
pub use self::broadcasts::EVERY_ZONE;
use self::calls::Calls;
pub use self::calls::{CALL_TIMEOUT_MS, CallId};
use self::doors::Doors;
use self::ghost_feed::GhostFeeds;
use self::ghosts::Ghosts;
use self::handoff::Passport;
use self::instance::Lodge;
pub(crate) use self::instance::relay_of;
use self::journal::Journal;
use self::letters::Letters;
pub use self::orders::AdminRequestId;
use self::out_of_bounds::OutOfBounds;
use self::peers::Peers;
use self::players::Player;
use self::post::Post;
use self::recorder::Recorder;
use self::restoring::Restored;
use self::saving::Stop;
use self::searches::Searches;
use self::seats::Seat;
use crate::{Count, Counts, Span, Start, Tuning, WorldSpec};

/// Names one gateway's stream to this node.
pub type GatewayId = u64;

/// Says which of a shard's store requests an answer is for.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct ZoneStoreCall(Call);

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
enum Call {
    Commit,
    Search(PlayerId),
    Place(ZoneId, u64),
    Release(AdminRequestId),
    Lookup(AdminRequestId),
    /// With the time at which the player set out.
    Door(EntityId, u64),
    FreeName,
    Close,
}

/// Why a shard is over.
#[derive(Clone, Debug, PartialEq, Eq)]
pub enum Ending {
    /// It was asked to stop, and all of it is saved.
    Stopped,
    /// The store refused a commit, as another node has the zone.
    Fenced,
    /// The store has lost some of its commits, unless another node has the zone.
    Forgotten,
    /// It was an instance, and the store has deleted it.
    Closed,
    /// Game code panicked, for this entity if that is known. The shell reports this one.
    Panicked(Option<ActiveCall>),
    /// Its records could not be loaded, for this reason. Nothing was changed.
    Unreadable(String),
}

/// What a shard's shell is to do.
#[derive(Debug)]
pub enum ZoneOutput {
    /// Send to a gateway.
    Down(GatewayId, Down),
    /// Send to the zone named in it, here or on another node, or to all if that is [`EVERY_ZONE`].
    Peer(Peer),
    /// Ask the store.
    Store(ZoneStoreCall, Request),
    /// Answer the console.
    Outcome(AdminRequestId, Outcome),
    /// Drop the shard, and tell the [`Node`](crate::Node).
    Ended(Ending),
}

/// One zone. Its times are the world's age, from the node's [`Clock`](crate::Clock).
///
/// Call [`handle_time`](ZoneMachine::handle_time) at [`next_due_us`](ZoneMachine::next_due_us), which any message
/// may bring forward. One call runs one tick at most, so that a late zone still reads its messages
/// between ticks. Beside `poll_output`, ask [`poll_call`](ZoneMachine::poll_call) until it gives nothing.
pub struct ZoneMachine<G: Game> {
    /// In an instance, this is its own map, but `info` is still that of the world.
    game: Arc<G>,
    info: WorldInfo,
    tuning: Tuning,
    zone: ZoneId,
    epoch: Epoch,
    /// Of the game's wire types and of its map.
    build: (u64, u64),
    rank: SaveRank,
    now_us: u64,
    started_us: u64,
    world: World<G>,
    /// What was loaded, until the first tick takes it in.
    restored: Option<Restored<G>>,
    replicator: Replicator<G>,
    admission: Admission,
    seats: BTreeMap<PlayerId, Seat<G>>,
    players: BTreeMap<PlayerId, Player<G>>,
    passports: BTreeMap<EntityId, Passport>,
    /// The entities that were too large to hand off, and when to weigh them again.
    bulky: BTreeMap<EntityId, u64>,
    out_of_bounds: OutOfBounds,
    /// The entities that have a live record, committed or staged.
    stored: BTreeSet<EntityId>,
    journal: Journal,
    post: Post,
    letters: Letters,
    calls: Calls,
    /// Other zones' events for every client, until the tick after their own.
    broadcasts: Vec<tick::Shown>,
    searches: Searches,
    orders: Vec<orders::Pending>,
    peers: Peers,
    doors: Doors,
    /// Only an instance has one.
    lodge: Option<Lodge>,
    /// Only an instance of rollback or lockstep has one.
    source: Option<SyncLog<G>>,
    recorder: Option<Recorder<G>>,
    ghost_feeds: GhostFeeds,
    ghosts: Ghosts<G::Public>,
    stop: Stop,
    /// The next tick that it will run, while it leaves ticks out.
    doze_until: Option<Tick>,
    /// Whether this tick comes in the middle of a doze.
    dormant: bool,
    /// An order is running, so a panic is not its player's fault.
    obeying: bool,
    /// When nothing was last unsaved.
    clean_us: u64,
    underway: Vec<(Span, timing::Until)>,
    datagrams: BytesMut,
    outputs: VecDeque<ZoneOutput>,
    counts: Counts,
}

impl<G: Game> ZoneMachine<G> {
    /// Reads a zone's last commit. It runs no hook but `migrate`, and for an instance `load`.
    pub fn load(
        mut game: Arc<G>,
        spec: &WorldSpec,
        mut tuning: Tuning,
        start: Start,
        now_us: u64,
    ) -> Result<Self, Ending> {
        let (info, zone, epoch) = (spec.info, start.zone, start.epoch);
        let mut setting = Setting::new(info, zone, epoch, spec.salt);
        setting.rewind = tuning.rewind_ms * SubTick::TICK * u64::from(info.tick_rate_hz()) / 1000;
        setting.made_unix_ms = spec.made_unix_ms;
        let (build, outside) =
            ((fingerprint::<G>(), game.map_hash()), (game.clone(), setting.clone()));
        let lodge = zone
            .instance()
            .map(|_| Lodge::load((&start, spec), &mut setting, &mut game))
            .transpose()?;
        let mode = lodge.as_ref().map_or(Mode::State, |lodge| lodge.recipe.mode);
        tuning.linger_ms = lodge.as_ref().map_or(tuning.linger_ms, |lodge| lodge.recipe.timeout_ms);
        let band_mm = out_of_bounds::band_mm::<G>(&tuning);
        let ghost_feeds = GhostFeeds::new(info.layout(), zone, band_mm);
        let mut world = World::new(game.clone(), setting, Tick(0));
        world.limit_spawns(tuning.zone_spawns);
        if mode != Mode::State {
            world.share(outside.0, outside.1);
        }
        let mut machine = ZoneMachine {
            build,
            world,
            restored: None,
            replicator: Replicator::new(tuning.view_radius_mm),
            admission: Admission::new(&tuning, info.tick_rate_hz()),
            seats: BTreeMap::new(),
            players: BTreeMap::new(),
            passports: BTreeMap::new(),
            bulky: BTreeMap::new(),
            out_of_bounds: OutOfBounds::default(),
            stored: BTreeSet::new(),
            journal: Journal::new(zone, epoch, start.snapshot.number),
            post: Post::default(),
            letters: Letters::default(),
            calls: Calls::default(),
            broadcasts: Vec::new(),
            rank: SaveRank::of::<G>(),
            searches: Searches::default(),
            orders: Vec::new(),
            peers: Peers::default(),
            doors: Doors::default(),
            lodge,
            source: (mode != Mode::State).then(|| SyncLog::new(mode)),
            recorder: None,
            ghosts: Ghosts::new(ghost_feeds.neighbours(), info.layout().rect(zone).grown(band_mm)),
            ghost_feeds,
            stop: Stop::Running,
            doze_until: None,
            dormant: false,
            obeying: false,
            clean_us: now_us,
            underway: Vec::new(),
            datagrams: BytesMut::new(),
            outputs: VecDeque::new(),
            counts: Counts::default(),
            game,
            info,
            tuning,
            zone,
            epoch,
            now_us,
            started_us: now_us,
        };
        machine.restore(start).map_err(Ending::Unreadable)?;
        Ok(machine)
    }

    /// The next thing to do.
    pub fn poll_output(&mut self) -> Option<ZoneOutput> {
        self.outputs.pop_front()
    }

    /// What was counted since the last call.
    pub fn take_counts(&mut self) -> Counts {
        std::mem::take(&mut self.counts)
    }

    /// The zone's entities and ghosts.
    pub fn world(&self) -> &World<G> {
        &self.world
    }

    /// See [`World::set_sync_test`].
    pub fn set_sync_test(&mut self, sync_test: Arc<G>) {
        self.world.set_sync_test(sync_test);
    }

    /// See [`World::set_stopwatch`].
    pub fn set_stopwatch(&mut self, now_ns: fn() -> u64) {
        self.world.set_stopwatch(now_ns);
    }

    /// See [`World::take_game_ns`].
    pub fn take_game_ns(&mut self) -> u64 {
        self.world.take_game_ns()
    }

    /// How many players' bodies are here, online or lingering.
    pub fn players(&self) -> usize {
        self.players.len()
    }

    /// How much mail it holds that is not yet delivered or acknowledged, unanswered calls included.
    pub fn undelivered(&self) -> usize {
        self.post.len() + self.letters.len() + self.calls.len()
    }

    /// The age of its last commit, leaving out any time in which it had nothing to save.
    pub fn commit_age_us(&self) -> u64 {
        self.now_us - self.clean_us.max(self.journal.stored_us())
    }

    /// How many it holds of each thing that could leak.
    #[doc(hidden)]
    pub fn holdings(&self) -> Vec<(&'static str, usize)> {
        vec![
            ("seats", self.seats.len()),
            ("players", self.players.len()),
            ("entities", self.world.entities().count()),
            (
                "ghosts",
                self.world.public_world().replicas().filter(|(_, replica)| !replica.local).count(),
            ),
            ("passports", self.passports.len()),
            ("stored", self.stored.len()),
            ("stubs", self.letters.forwarding_addresses.len()),
            ("searches", self.searches.len()),
            ("orders", self.orders.len()),
            ("legs", self.underway.len()),
            ("doors", self.doors.len()),
            (
                "instances",
                self.post.zones().chain([self.zone]).filter_map(ZoneId::instance).count(),
            ),
            ("mail", self.undelivered()),
        ]
    }

    /// After a panic in any of its methods, the entity to blame, and who spawned it.
    pub fn culprit(&self) -> Option<ActiveCall> {
        let call = self.world.public_world().hook_monitor().read().filter(|_| !self.obeying)?;
        Some(ActiveCall { entity: self.world.blamed_for(call.entity), ..call })
    }

    /// After a panic, the entity for which game code was running. With none, the bug is our own.
    pub fn running(&self) -> Option<EntityId> {
        self.world
            .public_world()
            .hook_monitor()
            .read()
            .map(|call| self.world.blamed_for(call.entity))
    }

    /// Takes the store's answer.
    pub fn handle_store(&mut self, now_us: u64, call: ZoneStoreCall, answer: Answer) {
        self.now_us = self.now_us.max(now_us);
        self.counts.add(Count::StoreError, answer.is_err().into());
        match (call.0, answer) {
            (Call::Commit, Ok(Response::Committed(verdict))) => self.committed(verdict),
            (Call::Commit, _) => self.journal.failed(self.now_us),
            (Call::Search(player), answer) => self.searches.answered(self.now_us, player, answer),
            (Call::Release(order), answer) => self.release_read(order, answer),
            (Call::Lookup(order), answer) => self.lookup_read(order, answer),
            (Call::Door(id, opened_us), answer) => {
                self.doors.answered(self.now_us, (id, opened_us), answer)
            }
            (Call::FreeName, answer) => self.name_freed(answer),
            (Call::Close, answer) => self.closed(answer),
            (Call::Place(from, number), answer) => {
                self.post.placed(self.now_us, (from, number), answer.is_ok(), &mut self.journal);
            }
        }
        self.flush();
    }

    fn ask(&mut self, call: Call, request: Request) {
        self.outputs.push_back(ZoneOutput::Store(ZoneStoreCall(call), request));
    }
}
