//! The store as simulated processes reach it: the real rules, behind a network that can fail.
//!
//! Every request that a process sends is answered exactly once, if only with a timeout. A request that
//! timed out may still be applied, at any later time.

use std::collections::BTreeMap;
use std::time::Duration;

use zoneweave::internal::WorldInfoExt;
use zoneweave::{Rng, Tick, WorldInfo, ZoneId};
use zoneweave_cluster::audit::StoreDump;
use zoneweave_cluster::{Partitions, WorldSpec};
use zoneweave_store::{Answer, MemoryStore, Request, Response, StoreError};

use crate::network::Network;
use crate::queue::{EventQueue, ProcessEvent, SimEvent, StoreCall};
use crate::{MS, ProcessId, dump_store, micros};

/// A test's world is made at the start of 2030.
const MADE_UNIX_MS: u64 = 1_893_456_000_000;
const TIMEOUT_US: u64 = 1000 * MS;

/// Answers a request in the store's place, given the store and its time.
pub type Hook = Box<dyn FnMut(&mut MemoryStore, u64, Request) -> Answer>;
/// Says how much longer a request takes to reach the store.
pub type Lag = Box<dyn FnMut(&Request) -> Duration>;

/// A copy of the store as it was at one moment, as a snapshot of Redis is.
#[derive(Clone, Debug)]
pub struct Backup(pub(crate) MemoryStore);

/// The record of a test's new world. Its salt follows from the world's seed.
pub fn new_world_spec(game: &str, info: WorldInfo) -> WorldSpec {
    let salt = Rng::of(&[info.seed(), 1]).bits();
    WorldSpec {
        game: game.into(),
        info,
        salt,
        made_unix_ms: MADE_UNIX_MS,
        partitions: Default::default(),
    }
}

/// A store that holds a world, for a simulation to start on.
pub struct SavedWorld {
    memory: MemoryStore,
    clock_us: u64,
    spec: WorldSpec,
}

impl SavedWorld {
    /// A new world, whose clock has already reached `first_tick`.
    pub fn create(
        game: &str,
        info: WorldInfo,
        partitions: Partitions,
        first_tick: Tick,
    ) -> SavedWorld {
        let spec = WorldSpec { partitions, ..new_world_spec(game, info) };
        let (mut memory, made_us) = (MemoryStore::default(), MADE_UNIX_MS * MS);
        memory.apply(made_us, Request::CreateWorld(spec.encode())).expect("an empty store");
        SavedWorld { memory, clock_us: made_us + info.due_us(first_tick), spec }
    }

    /// The world in a store that another simulation left, with the store's clock at this time.
    pub fn reopen(mut memory: MemoryStore, clock_us: u64) -> SavedWorld {
        let Ok(Response::World(Some(record))) = memory.apply(clock_us, Request::ReadWorld) else {
            panic!("the store has no world");
        };
        let spec = WorldSpec::decode(&record).expect("a readable world");
        SavedWorld { memory, clock_us, spec }
    }

    /// The world's shape.
    pub fn info(&self) -> &WorldInfo {
        &self.spec.info
    }
}

/// The answer to a request that was given up on.
pub fn timed_out() -> Answer {
    Err(StoreError::Unavailable("timed out".into()))
}

/// Schedules a call's failure.
pub fn fail_call(queue: &mut EventQueue, call: StoreCall, delay_us: u64) {
    answer_call(queue, call, delay_us, timed_out());
}

fn answer_call(queue: &mut EventQueue, call: StoreCall, delay_us: u64, answer: Answer) {
    let answer = ProcessEvent::UncheckedAnswer(call, answer);
    queue.after(delay_us, SimEvent::Process(call.process, answer));
}

fn is_commit(request: &Request) -> bool {
    match request {
        Request::Guarded(_, request) => is_commit(request),
        _ => matches!(request, Request::Commit(_)),
    }
}

/// What must be read from a request before its guard wraps it.
pub struct RequestInfo {
    /// The zone, if the request is a commit.
    commit_of: Option<ZoneId>,
    lag_us: u64,
}

pub struct SimulatedStore {
    memory: MemoryStore,
    /// The store's clock at the simulation's time zero.
    clock_offset_us: u64,
    down_until_us: u64,
    cut_off_until_us: BTreeMap<ProcessId, u64>,
    hook: Option<Hook>,
    lag: Option<Lag>,
    commits_requested: u64,
    commits_by_zone: BTreeMap<ZoneId, u64>,
    commit_bytes: u64,
    /// Commits that timed out. Each arrives at the worst time: just after its zone is next loaded.
    late_commits: BTreeMap<ZoneId, Request>,
}

impl SimulatedStore {
    pub fn open(SavedWorld { memory, clock_us, spec }: SavedWorld) -> (SimulatedStore, WorldSpec) {
        let store = SimulatedStore {
            memory,
            clock_offset_us: clock_us,
            down_until_us: 0,
            cut_off_until_us: BTreeMap::new(),
            hook: None,
            lag: None,
            commits_requested: 0,
            commits_by_zone: BTreeMap::new(),
            commit_bytes: 0,
            late_commits: BTreeMap::new(),
        };
        (store, spec)
    }

    pub fn memory(&self) -> &MemoryStore {
        &self.memory
    }

    /// The store's own clock at a time of the simulation.
    pub fn clock_us(&self, now_us: u64) -> u64 {
        self.clock_offset_us + now_us
    }

    pub fn commits_requested(&self) -> u64 {
        self.commits_requested
    }

    pub fn commits_of(&self, zone: ZoneId) -> u64 {
        self.commits_by_zone.get(&zone).copied().unwrap_or(0)
    }

    pub fn commit_bytes(&self) -> u64 {
        self.commit_bytes
    }

    pub fn step_clock(&mut self, step_us: i64) {
        self.clock_offset_us = self.clock_offset_us.saturating_add_signed(step_us);
    }

    /// Moves the clock forward, and the world's age with it.
    pub fn skip_time(&mut self, now_us: u64, duration: Duration) {
        self.clock_offset_us += micros(duration);
        // A running process would report an age that disputes the leap, and the store would take it
        // for a step of its clock. So read the clock first, as a process that has just started does.
        let (node, report) = Default::default();
        let reading = Request::Report { node, report, ttl_ms: 0, clock_us: 0 };
        self.apply(now_us, reading).expect("a readable store");
    }

    pub fn stop(&mut self, until_us: u64) {
        self.down_until_us = until_us;
    }

    pub fn cut_off(&mut self, process: ProcessId, until_us: u64) {
        self.cut_off_until_us.insert(process, until_us);
    }

    pub fn set_hook(&mut self, hook: Hook) {
        self.hook = Some(hook);
    }

    pub fn set_lag(&mut self, lag: Lag) {
        self.lag = Some(lag);
    }

    /// Swaps the contents. Calls in flight fail, as they do when Redis restarts or changes its master.
    pub fn replace(&mut self, queue: &mut EventQueue, memory: MemoryStore) {
        self.memory = memory;
        self.late_commits.clear();
        for call in queue.cancel_store_calls() {
            fail_call(queue, call, 0);
        }
    }

    /// Applies a request at once, past every fault and the hook.
    pub fn apply(&mut self, now_us: u64, request: Request) -> Answer {
        self.memory.apply(self.clock_us(now_us), request)
    }

    pub fn dump(&mut self, spec: &WorldSpec) -> StoreDump {
        dump_store(&mut self.memory, spec)
    }

    pub fn is_reachable(&self, now_us: u64, process: ProcessId) -> bool {
        now_us >= self.unreachable_until_us(process)
    }

    fn unreachable_until_us(&self, process: ProcessId) -> u64 {
        self.down_until_us.max(self.cut_off_until_us.get(&process).copied().unwrap_or(0))
    }

    /// Notes a request that a process is about to guard and [`send`](SimulatedStore::send).
    pub fn note_request(&mut self, request: &Request) -> RequestInfo {
        let commit_of = match request {
            Request::Commit(commit) => {
                *self.commits_by_zone.entry(commit.zone).or_default() += 1;
                Some(commit.zone)
            }
            _ => None,
        };
        self.commits_requested += u64::from(commit_of.is_some());
        RequestInfo { commit_of, lag_us: self.lag.as_mut().map_or(0, |lag| micros(lag(request))) }
    }

    /// Schedules a request's arrival at the store, or its timeout.
    pub fn send(
        &mut self,
        queue: &mut EventQueue,
        rng: &mut Rng,
        network: &Network,
        call: StoreCall,
        request: Request,
        info: RequestInfo,
    ) {
        if self.is_reachable(queue.now_us(), call.process) && !network.draw_store_timeout(rng) {
            let delay_us = network.draw_delay_us(rng) + info.lag_us;
            return queue.after(delay_us, SimEvent::Store(Some(call), request));
        }
        fail_call(queue, call, TIMEOUT_US);
        let late_us = match (rng.below(4), info.commit_of) {
            (1, Some(zone)) => {
                self.late_commits.insert(zone, request);
                return;
            }
            // The request is lost.
            (0 | 1, _) => return,
            // Only the answer is lost.
            (2, _) => 0,
            _ => rng.below(3 * TIMEOUT_US as u32).into(),
        };
        let reachable_us = self.unreachable_until_us(call.process).max(queue.now_us());
        queue.at(reachable_us + late_us, SimEvent::Store(None, request));
    }

    /// Applies a request that has arrived, and sends the answer back if its process still waits.
    pub fn receive(
        &mut self,
        queue: &mut EventQueue,
        rng: &mut Rng,
        network: &Network,
        call: Option<StoreCall>,
        request: Request,
    ) {
        if let Request::Load(zone) = &request
            && let Some(commit) = self.late_commits.remove(zone)
        {
            queue.after(0, SimEvent::Store(None, commit));
        }
        let bytes_before = is_commit(&request).then(|| self.memory.bytes_written());
        let answer = self.apply_through_hook(queue.now_us(), request);
        if let Some(before) = bytes_before {
            self.commit_bytes += self.memory.bytes_written().saturating_sub(before);
        }
        if let Some(call) = call {
            answer_call(queue, call, network.draw_delay_us(rng), answer);
        }
    }

    /// The guard is checked here, so that a hook can match on the bare request.
    fn apply_through_hook(&mut self, now_us: u64, request: Request) -> Answer {
        let clock_us = self.clock_us(now_us);
        let Some(hook) = &mut self.hook else { return self.memory.apply(clock_us, request) };
        let Request::Guarded(guard, request) = request else {
            return hook(&mut self.memory, clock_us, request);
        };
        Ok(match self.memory.pass(&guard)? {
            None => Response::Diverged,
            serial => Response::Guarded(serial, hook(&mut self.memory, clock_us, *request)?.into()),
        })
    }
}
