//! A whole simulated cluster. It owns the parts, and hands each event to the part that it is for.
//!
//! The test kit's `Cluster` has a method for most of the public ones here, and documents it in full.

mod builds;
mod faults;
mod ledger;

use std::collections::BTreeSet;
use std::time::Duration;

use zoneweave::internal::{Epoch, ZoneIdExt};
use zoneweave::{BotBrief, EntityId, Login, PlayerId, WorldInfo, ZoneId};
use zoneweave_cluster::audit::{Report, StoreDump};
use zoneweave_cluster::records::{self, Key};
use zoneweave_cluster::{AdminRouter, AdminTarget, Ending, Start};
use zoneweave_connection::TransportEvent;
use zoneweave_proto::admin_request::Kind;
use zoneweave_proto::{AdminResult, EntityRecord, Refusal, record};
use zoneweave_store::{MemoryStore, Request, Response};

use crate::clients::Clients;
use crate::console::Console;
use crate::environment::Environment;
use crate::game::{AnyClient, AnyGame, AnyZone};
use crate::processes::{Processes, Role, token_for};
use crate::queue::{ProcessEvent, SimEvent};
use crate::{Audit, BackendCall, BuildId, ClientId, Config, ProcessId, SavedWorld};

const FIRST_BOT: u64 = 1_000_001;

/// A world with its nodes, gateways, store, console and clients.
pub struct Sim {
    pub(crate) env: Environment,
    pub(crate) processes: Processes,
    pub(crate) clients: Clients,
    console: Console,
}

impl Sim {
    /// Starts the processes, and runs until the zones are spread over the nodes.
    pub fn start(config: Config, world: SavedWorld, game: Box<dyn AnyGame>) -> Sim {
        let Config { nodes, gateways, frame_rate_hz, .. } = config;
        let mut sim = Sim {
            env: Environment::new(config, world, game),
            processes: Processes::default(),
            clients: Clients::new(frame_rate_hz),
            console: Console::default(),
        };
        for _ in 0..nodes {
            sim.add_node();
        }
        for _ in 0..gateways {
            sim.add_gateway();
        }
        sim.run(Duration::from_millis(if nodes > 1 { 2000 } else { 600 }));
        sim
    }

    /// Lets time pass.
    pub fn run(&mut self, duration: Duration) {
        let end_us = self.env.queue.deadline_us(duration);
        while let Some(event) = self.env.queue.pop_until(end_us) {
            self.handle(event);
        }
    }

    /// Handles the next event.
    pub(crate) fn step(&mut self) {
        if let Some(event) = self.env.queue.pop() {
            self.handle(event);
        }
    }

    fn handle(&mut self, event: SimEvent) {
        let Sim { env, processes, clients, console } = self;
        env.digest.add_event(env.queue.now_us(), &event);
        match event {
            SimEvent::Process(id, event) => processes.handle(env, id, event),
            SimEvent::Unpause(id) => processes.unpause(env, id),
            SimEvent::Store(call, request) => {
                env.store.receive(&mut env.queue, &mut env.rng, &env.network, call, request)
            }
            SimEvent::AdminRetry(call) => console.attempt(env, processes, call),
            SimEvent::AdminOutcome(attempt, outcome) => {
                console.handle_outcome(env, processes, attempt, outcome)
            }
            SimEvent::Frame(client) => {
                env.links.deliver_down(env.queue.now_us(), client);
                clients.run_frame(&mut env.queue, client);
                self.send_up(client);
            }
            SimEvent::Uplink(client) => {
                while let Some((gateway, id, event)) = env.links.poll_uplink(&mut env.queue, client)
                {
                    processes.handle(env, gateway, ProcessEvent::Connection(id, event));
                }
            }
            SimEvent::DelayedDatagram(client, way, id, bytes) => {
                env.links.of(client).send_datagram(&mut env.queue, way, id, bytes)
            }
        }
    }

    fn send_up(&mut self, client: ClientId) {
        let Environment { links, queue, digest, .. } = &mut self.env;
        links.send_up(queue, digest, client, || self.processes.gateways());
    }

    /// Sends a datagram or a message on a client's newest connection, as if the client had.
    pub(crate) fn inject(&mut self, client: ClientId, event: TransportEvent) {
        self.env.links.of(client).inject(event);
        self.send_up(client);
    }

    /// The time since the simulation began.
    pub fn now(&self) -> Duration {
        Duration::from_micros(self.env.queue.now_us())
    }

    /// The world's record.
    pub fn spec(&self) -> &zoneweave_cluster::WorldSpec {
        &self.env.spec
    }

    /// The world's shape.
    pub fn world(&self) -> &WorldInfo {
        &self.env.spec.info
    }

    /// Starts another node, of the [deployed](Sim::deployed) build.
    pub fn add_node(&mut self) -> ProcessId {
        self.add_node_of(self.deployed())
    }

    /// Whether a process would pass its readiness check.
    pub fn is_ready(&self, process: ProcessId) -> bool {
        match self.processes.role(process) {
            Role::Node(node) => node.machine().is_ready(),
            Role::Gateway(gateway) => gateway.machine().is_ready(),
            Role::Gone => false,
        }
    }

    /// Begins to grow the world to so many columns and rows.
    pub fn grow(&mut self, columns: u32, rows: u32) -> BackendCall {
        let call = zoneweave_cluster::GrowthCall::new(columns, rows);
        self.console.start(&mut self.env, &self.processes, call)
    }

    /// Starts another gateway.
    pub fn add_gateway(&mut self) -> ProcessId {
        self.processes.add_gateway(&mut self.env)
    }

    /// The live nodes.
    pub fn nodes(&self) -> Vec<ProcessId> {
        self.processes.nodes()
    }

    /// The live gateways.
    pub fn gateways(&self) -> Vec<ProcessId> {
        self.processes.gateways()
    }

    /// The open instances, in order.
    pub fn instances(&self) -> Vec<ZoneId> {
        self.env.store.memory().instances()
    }

    /// The partitions, in order. A game with no named kinds has none.
    pub fn partitions(&self) -> Vec<ZoneId> {
        let has_kinds = self.builds().any(|(_, game)| !game.named_kinds().is_empty());
        self.env.spec.partitions.zones().filter(|_| has_kinds).collect()
    }

    /// The partition of a named entity.
    pub fn partition_of(&self, id: EntityId) -> ZoneId {
        self.env.spec.partitions.of(id)
    }

    /// Whether the world loads the zones of its grid on demand.
    pub fn unloads(&self) -> bool {
        self.env.config.tuning.unloads(self.world().layout())
    }

    /// The zones of the grid that some node runs, in order.
    pub fn loaded_zones(&self) -> Vec<ZoneId> {
        let running = self.processes.running_zones().map(|(zone, _)| zone);
        Vec::from_iter(BTreeSet::from_iter(running.filter(ZoneId::is_of_grid)))
    }

    /// The zones of the grid, then the open instances, and then the partitions. In a world that
    /// [unloads](Sim::unloads), the zones of the grid are only those that are loaded.
    pub fn zones(&self) -> Vec<ZoneId> {
        let grid = match self.unloads() {
            true => self.loaded_zones(),
            false => self.world().layout().zones().collect(),
        };
        [grid, self.instances(), self.partitions()].concat()
    }

    /// The zones of the grid that the store has, loaded or not, then the open instances, and then
    /// the partitions.
    pub fn stored_zones(&mut self) -> Vec<ZoneId> {
        let grid = match self.env.ask_store(Request::ReadSurvey) {
            Ok(Response::Survey { mark: Some(_), visited }) if self.unloads() => visited,
            _ => self.world().layout().zones().collect(),
        };
        [grid, self.instances(), self.partitions()].concat()
    }

    /// The stored record of a named entity, unless it has none or is quarantined.
    pub fn named_record(&mut self, id: EntityId) -> Option<EntityRecord> {
        let read = Request::ReadCold(self.partition_of(id), vec![Key::Named(id).text()]);
        let Ok(Response::Records(mut found)) = self.env.ask_store(read) else { return None };
        match records::decode(&found.pop()??) {
            Ok(record::Kind::Named(record)) => Some(record),
            _ => None,
        }
    }

    /// How many commits a zone has sent to the store.
    pub fn commits_of(&self, zone: ZoneId) -> u64 {
        self.env.store.commits_of(zone)
    }

    /// A running zone and its node. If two nodes run it, this is the one with the newer lease.
    pub fn zone(&self, zone: ZoneId) -> Option<(ProcessId, &dyn AnyZone)> {
        self.processes.zone(zone)
    }

    /// Starts a client.
    pub fn connect_as(&mut self, build: BuildId, login: &Login) -> ClientId {
        self.connect_with_token(build, token_for(login))
    }

    pub(crate) fn connect_with_token(&mut self, build: BuildId, token: String) -> ClientId {
        let Environment { config, builds, links, queue, rng, .. } = &mut self.env;
        let transport = links.add(&config.link, self.processes.gateways().len(), rng);
        let id = self.clients.add(builds[build].new_client(transport, token));
        queue.after(rng.below(30_000).into(), SimEvent::Frame(id));
        id
    }

    /// Chooses the player and the seed of a bot that is to be the next client.
    pub fn next_bot(&mut self, pattern: &str) -> (PlayerId, BotBrief) {
        let player = PlayerId(FIRST_BOT + self.clients.ids().len() as u64);
        (player, BotBrief::new(pattern, self.env.rng.bits()))
    }

    /// Every client, in the order in which they were started.
    pub fn clients(&self) -> Vec<ClientId> {
        self.clients.ids().collect()
    }

    /// One client.
    pub fn client(&self, id: ClientId) -> &dyn AnyClient {
        self.clients.get(id)
    }

    /// One client.
    pub fn client_mut(&mut self, id: ClientId) -> &mut dyn AnyClient {
        self.clients.get_mut(id)
    }

    /// The gateway of a client's newest connection.
    pub fn gateway_of(&self, id: ClientId) -> Option<ProcessId> {
        self.env.links.gateway_of(id)
    }

    /// Has the console start an admin request for a zone, or for an entity wherever it is.
    pub fn admin(&mut self, zone: ZoneId, entity: Option<EntityId>, kind: Kind) -> BackendCall {
        self.console.start(&mut self.env, &self.processes, AdminRouter::new(zone, entity, kind))
    }

    /// Starts an admin request for an entity as an operator gives it, which may be by name.
    pub fn admin_for(&mut self, target: &AdminTarget, kind: Kind) -> BackendCall {
        self.console.start(&mut self.env, &self.processes, AdminRouter::for_target(target, kind))
    }

    /// Starts a ban, a listing or an erasure.
    pub fn account_call(&mut self, call: zoneweave_cluster::AccountCall) -> BackendCall {
        self.console.start(&mut self.env, &self.processes, call)
    }

    /// The answer to an admin request, once it has one.
    pub fn admin_result(&self, call: BackendCall) -> Option<&Result<AdminResult, Refusal>> {
        self.console.result(call)
    }

    /// A copy of the store, and the time on its clock.
    pub fn copy_store(&self) -> (MemoryStore, u64) {
        (self.env.store.memory().clone(), self.env.store.clock_us(self.env.queue.now_us()))
    }

    /// Reads the whole store at this instant, for a function that audits it with the game's types.
    pub fn audit(&mut self, audit: &mut dyn FnMut(&StoreDump) -> Report) -> Audit {
        Audit(audit(&self.env.store.dump(&self.env.spec)))
    }

    /// Checks that another build of the game can read every stored zone, or says why it cannot.
    pub fn check_readable_by(&mut self, build: &dyn AnyGame) -> Result<(), String> {
        for zone in self.stored_zones() {
            let Ok(Response::Loaded(snapshot)) = self.env.ask_store(Request::Load(zone)) else {
                panic!("the store has no zone {zone}");
            };
            let start = Start {
                zone,
                epoch: Epoch(0),
                snapshot,
                quarantine: Vec::new(),
                makers: Vec::new(),
                hang: None,
                recent_panics: 0,
                down_us: 0,
            };
            let loaded = build.load_zone(&self.env.spec, self.env.config.tuning.clone(), start, 0);
            if let Err(Ending::Unreadable(why)) = loaded {
                return Err(why);
            }
        }
        Ok(())
    }
}
