//! The store as the simulated processes reach it: the real rules, behind a network that can fail.

use std::collections::BTreeMap;
use std::time::Duration;

use zoneweave::{Entity, Game, ZoneId};
use zoneweave_cluster::WorldSpec;
use zoneweave_cluster::audit::{ZoneDump, audit};
use zoneweave_store::{Answer, MemoryStore, Request, Response, StoreError};

use crate::agenda::{Asker, Event, Stimulus, StoreCall};
use crate::{Audit, Cluster, MS, ProcessId, micros};

const TIMEOUT_US: u64 = 1000 * MS;

type Hook = Box<dyn FnMut(&mut MemoryStore, u64, Request) -> Answer>;
type Lag = Box<dyn FnMut(&Request) -> Duration>;

pub struct SimulatedStore {
    memory: MemoryStore,
    /// Its clock at the cluster's time zero.
    pub start_us: u64,
    down_until_us: u64,
    hook: Option<Hook>,
    lag: Option<Lag>,
    pub commits_asked: u64,
    /// Commits that were given up on, and arrive at the worst time: just after their zone is loaded.
    lurking: BTreeMap<ZoneId, Request>,
}

impl SimulatedStore {
    pub fn new(spec: &WorldSpec, age_us: u64) -> Self {
        let (mut memory, made_us) = (MemoryStore::default(), spec.made_unix_ms * MS);
        memory.apply(made_us, Request::CreateWorld(spec.encode())).expect("an empty store");
        Self::of(memory, made_us + age_us)
    }

    fn of(memory: MemoryStore, start_us: u64) -> Self {
        SimulatedStore {
            memory,
            start_us,
            down_until_us: 0,
            hook: None,
            lag: None,
            commits_asked: 0,
            lurking: BTreeMap::new(),
        }
    }

    pub fn instances(&self) -> Vec<ZoneId> {
        self.memory.instances()
    }

    /// A hook sees a request without its guard.
    fn answer(&mut self, age_us: u64, request: Request) -> Answer {
        let now_us = self.start_us + age_us;
        match (&mut self.hook, request) {
            (Some(hook), Request::Guarded(guard, request)) => {
                Ok(match self.memory.pass(&guard)? {
                    None => Response::Diverged,
                    serial => {
                        Response::Guarded(serial, hook(&mut self.memory, now_us, *request)?.into())
                    }
                })
            }
            (Some(hook), request) => hook(&mut self.memory, now_us, request),
            (None, request) => self.memory.apply(now_us, request),
        }
    }

    pub fn reopen(mut memory: MemoryStore, start_us: u64) -> (Self, WorldSpec) {
        let Ok(Response::World(Some(record))) = memory.apply(start_us, Request::ReadWorld) else {
            panic!("the store has no world");
        };
        let spec = WorldSpec::decode(&record).expect("a readable world");
        (Self::of(memory, start_us), spec)
    }
}

impl<G: Game> Cluster<G> {
    /// Has the store answer nobody for a while.
    pub fn stop_store(&mut self, duration: Duration) {
        self.store.down_until_us = self.agenda.now_us + micros(duration);
    }

    /// Sets the store's clock forward, or back. The time of day follows it, and timers do not.
    pub fn step_store_clock(&mut self, millis: i64) {
        self.store.start_us = self.store.start_us.saturating_add_signed(millis * MS as i64);
    }

    /// Leaps ahead in time without running the ticks between, as if the world had been down. Timers
    /// on [`Clock::Wall`](zoneweave::Clock::Wall) count it. Zones notice within a second.
    pub fn skip_time(&mut self, duration: Duration) {
        self.store.start_us += micros(duration);
        // This is how a process that has just started reads the clock: it cannot dispute the leap.
        let (node, report) = Default::default();
        let reading = Request::Report { node, report, ttl_ms: 0, clock_us: 0 };
        self.ask_store(reading).expect("a readable store");
    }

    /// Puts a function in front of the store, which is given the store's time.
    #[doc(hidden)]
    pub fn hook_store(
        &mut self,
        hook: impl FnMut(&mut MemoryStore, u64, Request) -> Answer + 'static,
    ) {
        self.store.hook = Some(Box::new(hook));
    }

    /// Has each request take as much longer to reach the store as a function says.
    #[doc(hidden)]
    pub fn slow_store(&mut self, lag: impl FnMut(&Request) -> Duration + 'static) {
        self.store.lag = Some(Box::new(lag));
    }

    /// A copy of the store, and its time.
    #[doc(hidden)]
    pub fn copy_store(&self) -> (MemoryStore, u64) {
        (self.store.memory.clone(), self.store.start_us + self.agenda.now_us)
    }

    /// Asks the store directly, past every fault.
    #[doc(hidden)]
    pub fn ask_store(&mut self, request: Request) -> Answer {
        self.store.memory.apply(self.store.start_us + self.agenda.now_us, request)
    }

    /// Checks what is in the store at this instant, as `zoneweave audit` does.
    pub fn audit(&mut self) -> Audit {
        self.audit_with(|_| {})
    }

    /// As [`audit`](Cluster::audit), and shows `visit` every stored entity, resting players too.
    pub fn audit_with(&mut self, mut visit: impl FnMut(&Entity<G>)) -> Audit {
        let zones = self.zones();
        let dump = |zone| match (
            self.ask_store(Request::Load(zone)),
            self.ask_store(Request::ScanCold(zone)),
        ) {
            (Ok(Response::Loaded(live)), Ok(Response::Cold(cold))) => {
                ZoneDump { zone, records: [live.records, cold].concat() }
            }
            other => panic!("the store answered {other:?}"),
        };
        let zones: Vec<_> = zones.map(dump).collect();
        let Ok(Response::Directory(directory)) = self.ask_store(Request::ScanDirectory) else {
            panic!("the store has no directory");
        };
        Audit(audit(&*self.game, &zones, &directory, &mut visit))
    }

    /// Calls that are under way fail, as they do when Redis has restarted or changed its master.
    pub(crate) fn replace_store(&mut self, memory: MemoryStore) {
        self.store.memory = memory;
        self.store.lurking.clear();
        for (process, call) in self.agenda.drop_store_calls() {
            self.fail_call(process, call, 0);
        }
        let paused = self.processes.iter_mut().filter_map(|process| process.paused.as_mut());
        for stimulus in paused.flat_map(|(_, backlog)| backlog) {
            if let Stimulus::Stored(_, answer) = stimulus {
                *answer = Err(StoreError::Unavailable("timed out".into()));
            }
        }
    }

    pub(crate) fn reaches_store(&self, process: ProcessId) -> bool {
        self.agenda.now_us >= self.out_until_us(process)
    }

    fn out_until_us(&self, process: ProcessId) -> u64 {
        self.processes[process.0].cut_until_us.1.max(self.store.down_until_us)
    }

    fn fail_call(&mut self, process: ProcessId, call: StoreCall, delay_us: u64) {
        let failure = Stimulus::Stored(call, Err(StoreError::Unavailable("timed out".into())));
        self.agenda.after(delay_us, Event::Process(process, failure));
    }

    pub(crate) fn ask(&mut self, process: ProcessId, asker: Asker, request: Request) {
        let zone = if let Request::Commit(commit) = &request { Some(commit.zone) } else { None };
        self.store.commits_asked += u64::from(zone.is_some());
        let call =
            StoreCall { asker, run: self.processes[process.0].member.run, guard_token: None };
        let lag_us = self.store.lag.as_mut().map_or(0, |lag| micros(lag(&request)));
        let Some((request, guard_token)) = self.guard(process, request) else {
            return self.fail_call(process, call, 100 * MS);
        };
        let call = StoreCall { guard_token: Some(guard_token), ..call };
        if self.reaches_store(process) && !self.rng.chance(self.faults.store_timeout, 1000) {
            let delay_us = self.hop_us() + lag_us;
            return self.agenda.after(delay_us, Event::Store(Some((process, call)), request));
        }
        self.fail_call(process, call, TIMEOUT_US);
        // The request may have been lost, or only its answer, or it may be very late.
        let late_us = match (self.rng.below(4), zone) {
            (1, Some(zone)) => return drop(self.store.lurking.insert(zone, request)),
            (0 | 1, _) => return,
            (2, _) => 0,
            _ => self.rng.below(3 * TIMEOUT_US as u32).into(),
        };
        let back_us = self.out_until_us(process).max(self.agenda.now_us);
        self.agenda.at(back_us + late_us, Event::Store(None, request));
    }

    pub(crate) fn apply_request(&mut self, call: Option<(ProcessId, StoreCall)>, request: Request) {
        if let Request::Load(zone) = &request
            && let Some(commit) = self.store.lurking.remove(zone)
        {
            self.agenda.after(0, Event::Store(None, commit));
        }
        let answer = self.store.answer(self.agenda.now_us, request);
        if let Some((process, call)) = call {
            let delay_us = self.hop_us();
            self.agenda.after(delay_us, Event::Process(process, Stimulus::Stored(call, answer)));
        }
    }
}
