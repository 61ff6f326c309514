//! All that the simulation needs of a game, with the game's types erased. The test kit implements these
//! traits, and downcasts through [`Any`] to get its own types back.

use std::any::Any;
use std::fmt::Debug;
use std::time::Duration;

use zoneweave::{EntityId, WorldInfo, ZoneId};
use zoneweave_client::{Stats, Status};
use zoneweave_cluster::{
    AdminRequestId, CallId, Clock, Counts, Ending, GatewayId, MapVerdict, OpenInstances, Start,
    Tuning, WorldSpec, ZoneOutput, ZoneStoreCall,
};
use zoneweave_connection::Transport;
use zoneweave_engine::{ActiveCall, SaveRank};
use zoneweave_proto::{AdminRequest, Outcome, Peer, Up};
use zoneweave_store::Answer;

/// One build of a game, and the outside services that it calls.
pub trait AnyGame: Any {
    /// Which saves this build can read.
    fn save_rank(&self) -> SaveRank;

    /// The game's `NAMED_KINDS`.
    fn named_kinds(&self) -> &'static [&'static str];

    /// The game's `CONTENT_VERSION`.
    fn content_version(&self) -> u32;

    /// See [`active_zones`](zoneweave_cluster::active_zones).
    fn active_zones(&self, spec: &WorldSpec, zones: &[ZoneId]) -> Vec<ZoneId>;

    /// Loads a zone from its last commit.
    fn load_zone(
        &self,
        spec: &WorldSpec,
        tuning: Tuning,
        start: Start,
        now_us: u64,
    ) -> Result<Box<dyn AnyZone>, Ending>;

    /// Loads the map of a world that is to grow from `old` to `new`, and checks its old ground.
    fn load_grown_map(&self, old: &WorldInfo, new: &WorldInfo) -> MapVerdict;

    /// Makes a client that gives the zero input.
    fn new_client(&self, transport: Box<dyn Transport>, token: String) -> Box<dyn AnyClient>;

    /// Takes a zone's next call to an outside service, if it has one, and has the service answer it.
    fn serve_next_call(&mut self, zone: &mut dyn AnyZone) -> Option<CallAttempt>;
}

/// One attempt at a call to an outside service.
pub struct CallAttempt {
    /// The zone's name for the call.
    pub id: CallId,
    /// How long the service takes.
    pub duration: Duration,
    /// The answer in its saved form, or `None` if the attempt fails.
    pub answer: Option<Vec<u8>>,
}

/// A [`ZoneMachine`](zoneweave_cluster::ZoneMachine) of any game. A method with no comment is the machine's own.
#[allow(missing_docs)]
pub trait AnyZone: Any {
    /// Runs a tick if one is due, which takes `tick_us`. Returns when the next is due.
    fn handle_timer(
        &mut self,
        now_us: u64,
        tick_us: u64,
        instances: &OpenInstances,
        clock: Clock,
    ) -> u64;
    fn handle_up(&mut self, now_us: u64, gateway: GatewayId, up: Up);
    fn handle_peer(&mut self, now_us: u64, peer: Peer);
    fn handle_store(&mut self, now_us: u64, call: ZoneStoreCall, answer: Answer);
    fn handle_admin_request(&mut self, now_us: u64, id: AdminRequestId, request: AdminRequest);
    /// Takes a [`CallAttempt::answer`].
    fn handle_service_answer(&mut self, now_us: u64, id: CallId, answer: Option<Vec<u8>>);
    fn stop(&mut self, now_us: u64);
    fn poll_output(&mut self) -> Option<ZoneOutput>;
    fn take_counts(&mut self) -> Counts;

    /// Gives the sync test a freshly loaded game, which lacks any state that hooks have kept outside
    /// their entities.
    fn renew_sync_test(&mut self);
    /// After a panic or a hang, the hook that was running.
    fn active_call(&self) -> Option<ActiveCall>;
    fn culprit(&self) -> Option<ActiveCall>;
    fn fatal_admin_requests(&self) -> Vec<(AdminRequestId, Outcome)>;

    fn players(&self) -> usize;
    /// The entities that it owns.
    fn entity_ids(&self) -> Vec<EntityId>;
    fn collection_sizes(&self) -> Vec<(&'static str, usize)>;
    /// Panics if its state is inconsistent. The fault simulator calls this on every beat.
    fn check_invariants(&self);
}

/// A client of any game, with the script or bot that plays it.
pub trait AnyClient: Any {
    /// Runs one frame, at a time on the client's own clock.
    fn poll(&mut self, now: Duration);
    /// Where the client is in its session.
    fn status(&self) -> Status;
    /// The client's statistics.
    fn stats(&self) -> Stats;
    /// Whether the client has its own player's state.
    fn has_own_state(&self) -> bool;
    /// Logs out.
    fn leave(&mut self);
    /// Sends a command, or says why the client did not take it.
    fn command(&mut self, command: &dyn AnyCommand) -> Result<(), String>;
    /// Uses up the client's events, and returns for each answered command whether it worked.
    fn take_command_results(&mut self) -> Vec<Result<(), String>>;
}

/// A command of any game.
pub trait AnyCommand: Any + Debug + Send + Sync {}

impl<T: Any + Debug + Send + Sync> AnyCommand for T {}
