//! The cluster as a test sees it: running time on, and looking inside.

use std::sync::Arc;
use std::time::Duration;

use zoneweave::{Entity, EntityId, Game, Layout, Rng, Tick, Totals, WorldInfo, ZoneId};
use zoneweave_cluster::audit::Report;
use zoneweave_cluster::{Count, Counts, Gateway, PAST_REACH, WorldSpec, ZoneMachine};

use crate::admin::Console;
use crate::agenda::{Agenda, Event, Stimulus};
use crate::clients::Seat;
use crate::cuts::Cuts;
use crate::digest::Digest;
use crate::history::Member;
use crate::link::Connection;
use crate::nodes::NodeProcess;
use crate::services::Service;
use crate::store::SimulatedStore;
use crate::{Faults, MS, Plan, micros};

/// A test's world is made at the start of 2030.
const MADE_UNIX_MS: u64 = 1_893_456_000_000;

/// Names a node or a gateway. One that is started in another's place has a new id.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord)]
pub struct ProcessId(pub(crate) usize);

pub(crate) enum Role<G: Game> {
    Node(Box<NodeProcess<G>>),
    Gateway(Box<Gateway>),
    Gone,
}

pub(crate) struct Process<G: Game> {
    pub role: Role<G>,
    pub member: Member,
    /// Its own clock counts from here.
    pub born_us: u64,
    /// Until when it is paused, and what is waiting for it.
    pub paused: Option<(u64, Vec<Stimulus>)>,
    /// Until when it cannot reach the other processes, and the store.
    pub cut_until_us: (u64, u64),
    /// How much each of a gateway's players adds to its lag.
    pub player_lag_us: u64,
}

/// What an audit of the store found.
#[derive(Clone, Debug)]
pub struct Audit(pub(crate) Report);

impl Audit {
    /// Whether nothing is duplicated, orphaned, lost or unreadable.
    pub fn is_clean(&self) -> bool {
        self.0.is_clean()
    }

    /// How many players have a body.
    pub fn players(&self) -> u64 {
        self.0.players
    }

    /// The game's sums, over entities, resting players and mail.
    pub fn totals(&self) -> &Totals {
        &self.0.totals
    }

    #[doc(hidden)]
    pub fn report(&self) -> &Report {
        &self.0
    }
}

/// A world with its nodes, gateways, store and clients.
pub struct Cluster<G: Game> {
    pub(crate) plan: Plan,
    pub(crate) spec: WorldSpec,
    pub(crate) game: Arc<G>,
    pub(crate) agenda: Agenda,
    pub(crate) rng: Rng,
    pub(crate) faults: Faults,
    pub(crate) cuts: Cuts,
    pub(crate) store: SimulatedStore,
    pub(crate) processes: Vec<Process<G>>,
    pub(crate) seats: Vec<Seat<G>>,
    pub(crate) connections: std::collections::BTreeMap<u64, Connection>,
    pub(crate) dialed: u64,
    pub(crate) counts: Counts,
    pub(crate) console: Console,
    pub(crate) service: Option<Service<G>>,
    pub(crate) digest: Option<Digest>,
}

impl<G: Game> Cluster<G> {
    /// Starts a cluster, runs it until its zones are spread over its nodes, and adds the plan's bots.
    ///
    /// # Panics
    /// If the plan is not valid, or the game does not load.
    pub fn new(plan: Plan) -> Self {
        let layout =
            Layout::new(plan.zones.0, plan.zones.1, plan.zone_size_m).expect("a valid plan");
        let info = WorldInfo::new(plan.seed, layout, plan.tick_rate_hz).expect("a valid plan");
        let spec = WorldSpec {
            game: G::NAME.into(),
            info,
            salt: Rng::of(&[plan.seed, 1]).bits(),
            made_unix_ms: MADE_UNIX_MS,
        };
        Self::open(
            plan.clone(),
            SimulatedStore::new(&spec, info.due_us(Tick(plan.first_tick))),
            spec,
        )
    }

    /// Starts on a store that another cluster left, perhaps with another build of the game.
    #[doc(hidden)]
    pub fn reopen(plan: Plan, (store, clock_us): (zoneweave_store::MemoryStore, u64)) -> Self {
        let (store, spec) = SimulatedStore::reopen(store, clock_us);
        Self::open(plan, store, spec)
    }

    fn open(plan: Plan, store: SimulatedStore, spec: WorldSpec) -> Self {
        let mut cluster = Cluster {
            game: Arc::new(G::load(&spec.info).expect("a game that loads")),
            agenda: Agenda::default(),
            rng: Rng::of(&[plan.seed, 2]),
            faults: Faults::default(),
            cuts: Cuts::default(),
            processes: Vec::new(),
            seats: Vec::new(),
            connections: Default::default(),
            dialed: 0,
            counts: Counts::default(),
            console: Console::default(),
            service: None,
            digest: Digest::from_env(plan.seed),
            plan: plan.clone(),
            store,
            spec,
        };
        (0..plan.nodes).for_each(|_| _ = cluster.add_node());
        (0..plan.gateways).for_each(|_| _ = cluster.add_gateway());
        cluster.run(Duration::from_millis(if plan.nodes > 1 { 2000 } else { 600 }));
        for (count, pattern) in &plan.bots {
            (0..*count).for_each(|_| _ = cluster.add_bot(pattern));
        }
        cluster
    }

    /// Lets time pass.
    pub fn run(&mut self, duration: Duration) {
        let end_us = self.agenda.now_us + micros(duration);
        while let Some(event) = self.agenda.next(end_us) {
            self.handle(event);
        }
        self.agenda.now_us = end_us;
    }

    /// Lets time pass until something is true, which is checked every 5 ms, and says whether it
    /// came true within the limit.
    #[must_use]
    pub fn run_until(&mut self, limit: Duration, mut done: impl FnMut(&mut Self) -> bool) -> bool {
        let end = self.now() + limit;
        while !done(self) {
            if self.now() >= end {
                return false;
            }
            self.run(Duration::from_micros(5 * MS));
        }
        true
    }

    /// Handles one event: one message, timer or frame. A fault can go between any two.
    #[doc(hidden)]
    pub fn step(&mut self) {
        self.agenda.next(u64::MAX).into_iter().for_each(|event| self.handle(event));
    }

    fn handle(&mut self, event: Event) {
        if let Some(digest) = &mut self.digest {
            digest.add_event(self.agenda.now_us, &event);
        }
        match event {
            Event::Process(id, stimulus) => self.stimulate(id, stimulus),
            Event::Wake(id) => self.wake(id),
            Event::Store(asker, request) => self.apply_request(asker, request),
            Event::AdminRouter(call) => self.begin_errand(call),
            Event::Outcome(attempt, outcome) => self.end_attempt(attempt, outcome),
            Event::Frame(client) => self.frame(client),
            Event::Uplink(client) => self.uplink(client),
            Event::Release(client, way, connection, bytes) => {
                self.enter_pipe(client, way, connection, bytes)
            }
        }
    }

    pub(crate) fn stimulate(&mut self, id: ProcessId, stimulus: Stimulus) {
        let process = &mut self.processes[id.0];
        if let Some((_, backlog)) = &mut process.paused {
            return backlog.push(stimulus);
        }
        let Some(stimulus) = self.screen(id, stimulus) else { return };
        let process = &mut self.processes[id.0];
        let local_us = self.agenda.now_us - process.born_us;
        if matches!(stimulus, Stimulus::Timer) && !matches!(process.role, Role::Gone) {
            self.agenda.after(50 * MS, Event::Process(id, Stimulus::Timer));
        }
        let mut role = std::mem::replace(&mut process.role, Role::Gone);
        let alive = match &mut role {
            Role::Node(node) => self.run_node((id, local_us), node, stimulus),
            Role::Gateway(gateway) => self.run_gateway((id, local_us), gateway, stimulus),
            Role::Gone => false,
        };
        if alive {
            self.processes[id.0].role = role;
        }
    }

    pub(crate) fn spawn(
        &mut self,
        role: impl FnOnce(ProcessId, &mut Self) -> Role<G>,
    ) -> ProcessId {
        let id = ProcessId(self.processes.len());
        let (role, born_us) = (role(id, self), self.agenda.now_us);
        let member = Member::default();
        self.processes.push(Process {
            role,
            member,
            born_us,
            paused: None,
            cut_until_us: (0, 0),
            player_lag_us: 0,
        });
        self.agenda.after(self.rng.below(10_000).into(), Event::Process(id, Stimulus::Timer));
        id
    }

    pub(crate) fn tally(&mut self, counts: &Counts) {
        if let Some(digest) = &mut self.digest {
            digest.add_counts(counts);
        }
        if counts.get(Count::PastReach) > 0 && self.counts.get(Count::PastReach) == 0 {
            eprintln!("warning: {PAST_REACH}");
        }
        counts.iter().for_each(|(count, amount)| self.counts.add(count, amount));
    }

    /// The time since the cluster was made.
    pub fn now(&self) -> Duration {
        Duration::from_micros(self.agenda.now_us)
    }

    /// The world's shape.
    pub fn world(&self) -> &WorldInfo {
        &self.spec.info
    }

    /// The map.
    pub fn game(&self) -> &G {
        &self.game
    }

    /// The live nodes.
    pub fn nodes(&self) -> Vec<ProcessId> {
        self.with_role(|role| matches!(role, Role::Node(_)))
    }

    /// The live gateways.
    pub fn gateways(&self) -> Vec<ProcessId> {
        self.with_role(|role| matches!(role, Role::Gateway(_)))
    }

    fn with_role(&self, wanted: impl Fn(&Role<G>) -> bool) -> Vec<ProcessId> {
        (0..self.processes.len())
            .filter(|n| wanted(&self.processes[*n].role))
            .map(ProcessId)
            .collect()
    }

    /// The open instances, in order.
    pub fn instances(&self) -> Vec<ZoneId> {
        self.store.instances()
    }

    pub(crate) fn zones(&self) -> impl Iterator<Item = ZoneId> + use<G> {
        self.spec.info.layout().zones().chain(self.instances())
    }

    /// The node that runs a zone. If two believe that they do, it is the one with the newer lease.
    pub fn node_of(&self, zone: ZoneId) -> Option<ProcessId> {
        self.machine(zone).map(|(node, _)| node)
    }

    #[doc(hidden)]
    pub fn machine(&self, zone: ZoneId) -> Option<(ProcessId, &ZoneMachine<G>)> {
        let running =
            self.processes.iter().enumerate().filter_map(|(n, process)| match &process.role {
                Role::Node(node) => Some((ProcessId(n), node.machines.get(&zone)?)),
                _ => None,
            });
        running
            .max_by_key(|(_, running)| running.epoch)
            .map(|(node, running)| (node, &running.machine))
    }

    /// An entity as the server has it, and its zone. It is in none while it is being handed off.
    /// For a player with a slot in rollback or lockstep, it is their avatar.
    pub fn entity(&self, id: impl Into<EntityId>) -> Option<(ZoneId, &Entity<G>)> {
        let (id, mut zones) = (id.into(), self.zones());
        zones.find_map(|zone| {
            let world = self.machine(zone)?.1.world();
            let watches = |me: &&Entity<G>| me.visit().is_some_and(|visit| visit.slot.is_none());
            Some((zone, world.entity_outside(id).filter(watches).or(world.entity(id))?))
        })
    }

    /// Every entity that is in a zone, in order of id.
    pub fn entities(&self) -> Vec<(ZoneId, &Entity<G>)> {
        let machines = self.zones().filter_map(|zone| Some((zone, self.machine(zone)?.1)));
        let entities =
            machines.flat_map(|(zone, machine)| machine.world().entities().map(move |e| (zone, e)));
        let mut entities: Vec<_> = entities.collect();
        entities.sort_by_key(|(_, entity)| entity.id());
        entities
    }

    /// How often the servers have counted something, those that are gone included.
    #[doc(hidden)]
    pub fn count(&self, count: Count) -> u64 {
        self.counts.get(count)
    }

    #[doc(hidden)]
    pub fn counts(&self) -> &Counts {
        &self.counts
    }

    /// How many the zones and gateways hold, together, of each thing that could leak.
    #[doc(hidden)]
    pub fn holdings(&self) -> std::collections::BTreeMap<&'static str, usize> {
        let held = self.processes.iter().flat_map(|process| match &process.role {
            Role::Node(node) => node.machines.values().flat_map(|r| r.machine.holdings()).collect(),
            Role::Gateway(gateway) => gateway.holdings(),
            Role::Gone => Vec::new(),
        });
        let mut sums = std::collections::BTreeMap::new();
        held.for_each(|(name, count)| *sums.entry(name).or_default() += count);
        sums
    }

    /// Whether a process would pass its readiness probe.
    #[doc(hidden)]
    pub fn is_ready(&self, process: ProcessId) -> bool {
        match &self.processes[process.0].role {
            Role::Node(process) => process.node.is_ready(),
            Role::Gateway(gateway) => gateway.is_ready(),
            Role::Gone => false,
        }
    }

    /// How many connections a gateway has.
    #[doc(hidden)]
    pub fn sessions(&self, gateway: ProcessId) -> usize {
        match &self.processes[gateway.0].role {
            Role::Gateway(gateway) => gateway.sessions(),
            _ => 0,
        }
    }
}
