//! What Zoneweave's own tests can do beyond the test kit's public API. None of it is stable.
//!
//! A test gets it all with `use zoneweave_sim::internals::*`. To give the tests another fault or another
//! look inside, add a provided method to [`ClusterInternals`]. The test kit needs no change.

use std::collections::BTreeMap;
use std::time::Duration;

use bytes::Bytes;
use zoneweave::{EntityId, ZoneId};
use zoneweave_cluster::audit::Report;
use zoneweave_cluster::{Count, Counts, Tuning};
use zoneweave_connection::TransportEvent;
use zoneweave_proto::admin_request::Kind;
use zoneweave_proto::{AdminResult, Down, Refusal};
use zoneweave_store::{Answer, MemoryStore, Request};

pub use crate::hook_clock::{spend, spent_ns};
use crate::network::Cut;
use crate::processes::Role;
pub use crate::processes::{hang, token_for};
pub use crate::queue::Way;
use crate::{Audit, BackendCall, ClientId, ProcessId, Sim, micros};

/// Extends the test kit's `Plan`.
pub trait PlanInternals {
    /// Sets how old the world is when the test begins.
    fn first_tick(self, tick: u64) -> Self;

    /// Changes the settings of nodes, zones and gateways.
    fn tune(self, tune: impl FnOnce(&mut Tuning)) -> Self;
}

/// Extends the test kit's `Cluster`.
pub trait ClusterInternals: Sized {
    /// The test kit's `Plan`.
    type Plan;
    /// The game's `ZoneMachine`.
    type Machine;

    /// The simulation inside.
    fn sim(&self) -> &Sim;

    /// The simulation inside.
    fn sim_mut(&mut self) -> &mut Sim;

    /// Starts on what [`copy_store`](Self::copy_store) gave, perhaps with another build of the game.
    fn reopen(plan: Self::Plan, copy: (MemoryStore, u64)) -> Self;

    /// A zone's machine and its node. If two nodes run it, this is the one with the newer lease. It is
    /// `None` if that node runs another build.
    fn machine(&self, zone: ZoneId) -> Option<(ProcessId, &Self::Machine)>;

    /// Handles one event: one message, timer or frame. A fault can go between any two.
    fn step(&mut self) {
        self.sim_mut().step();
    }

    /// How often the servers have counted something, those that are gone included.
    fn count(&self, count: Count) -> u64 {
        self.counts().get(count)
    }

    /// All that the servers have counted.
    fn counts(&self) -> &Counts {
        self.sim().env.counters.totals()
    }

    /// How many the zones and gateways hold, together, of each thing that could leak.
    fn collection_sizes(&self) -> BTreeMap<&'static str, usize> {
        collection_sizes(self.sim())
    }

    /// How many named entities are awake.
    fn named_awake(&self) -> usize {
        self.sim().processes.named_awake()
    }

    /// How many commits all zones together have sent to the store.
    fn commits(&self) -> u64 {
        self.sim().env.store.commits_requested()
    }

    /// The bytes of keys and values that commits have written. A record that is stored as a diff counts as that.
    fn commit_bytes(&self) -> u64 {
        self.sim().env.store.commit_bytes()
    }

    /// Whether a process would pass its readiness check.
    fn is_ready(&self, process: ProcessId) -> bool {
        self.sim().is_ready(process)
    }

    /// Why a process is out of service, if it is unreachable.
    fn unreachable(&self, process: ProcessId) -> Option<&str> {
        match self.sim().processes.role(process) {
            Role::Node(node) => node.machine().unreachable(),
            Role::Gateway(gateway) => gateway.machine().unreachable(),
            Role::Gone => None,
        }
    }

    /// How many connections a gateway has.
    fn sessions(&self, gateway: ProcessId) -> usize {
        match self.sim().processes.role(gateway) {
            Role::Gateway(gateway) => gateway.machine().sessions(),
            _ => 0,
        }
    }

    /// Starts a node that gives the address of another process, live or dead, as its own.
    fn add_node_advertising(&mut self, other: ProcessId) -> ProcessId {
        let sim = self.sim_mut();
        let build = sim.deployed();
        let named_kinds = sim.build(build).named_kinds();
        sim.processes.add_node(&mut sim.env, build, Some(other), named_kinds)
    }

    /// Starts a node that is placed as one whose build has no named kinds. Its zones run the same game.
    fn add_node_without_kinds(&mut self) -> ProcessId {
        let sim = self.sim_mut();
        let build = sim.deployed();
        sim.processes.add_node(&mut sim.env, build, None, &[])
    }

    /// Keeps one process from having a stream to a node for a while, as a firewall does. A stream that
    /// the node dials in return still works.
    fn block(&mut self, dialer: ProcessId, node: ProcessId, duration: Duration) {
        self.sim_mut().cut_network(Cut::Stream { dialer, node }, duration);
    }

    /// Has each message from a zone take as much longer to reach its gateway as a function says.
    fn slow_downstream(&mut self, lag: impl FnMut(&Down) -> Duration + 'static) {
        self.sim_mut().env.network.set_down_lag(Box::new(lag));
    }

    /// Has every tick on a node take this long from now on.
    fn slow_node(&mut self, node: ProcessId, tick_time: Duration) {
        if let Role::Node(node) = self.sim_mut().processes.role_mut(node) {
            node.set_tick_time(micros(tick_time));
        }
    }

    /// Has a zone get stuck for good, outside any hook.
    fn hang_zone(&mut self, zone: ZoneId) {
        let processes = &mut self.sim_mut().processes;
        if let Some((host, _)) = processes.zone(zone)
            && let Role::Node(node) = processes.role_mut(host)
        {
            node.hang_zone(zone);
        }
    }

    /// Has each of a gateway's players add this much to the lag that it measures, from now on.
    fn slow_gateway(&mut self, gateway: ProcessId, lag_per_player: Duration) {
        if let Role::Gateway(gateway) = self.sim_mut().processes.role_mut(gateway) {
            gateway.set_lag_per_player(micros(lag_per_player));
        }
    }

    /// Has a gateway take every token for one that has expired, from now on.
    fn expire_tokens(&mut self, gateway: ProcessId) {
        let sim = self.sim_mut();
        if let Role::Gateway(gateway) = sim.processes.role_mut(gateway) {
            gateway.expire_tokens(&mut sim.env.rng);
        }
    }

    /// Starts an admin request for a zone, or for an entity wherever it is.
    fn admin(&mut self, zone: ZoneId, entity: Option<EntityId>, kind: Kind) -> BackendCall {
        self.sim_mut().admin(zone, entity, kind)
    }

    /// The answer to an [`admin`](Self::admin) request, once it has one.
    fn admin_result(&self, call: BackendCall) -> Option<&Result<AdminResult, Refusal>> {
        self.sim().admin_result(call)
    }

    /// Asks the store at once, past every fault.
    fn ask_store(&mut self, request: Request) -> Answer {
        self.sim_mut().env.ask_store(request)
    }

    /// A copy of the store, and the time on its clock.
    fn copy_store(&self) -> (MemoryStore, u64) {
        self.sim().copy_store()
    }

    /// Has a function answer the processes' requests. It is given the store, the store's time, and the
    /// request without its guard.
    fn hook_store(&mut self, hook: impl FnMut(&mut MemoryStore, u64, Request) -> Answer + 'static) {
        self.sim_mut().env.store.set_hook(Box::new(hook));
    }

    /// Has each request take as much longer to reach the store as a function says.
    fn slow_store(&mut self, lag: impl FnMut(&Request) -> Duration + 'static) {
        self.sim_mut().env.store.set_lag(Box::new(lag));
    }

    /// Starts a client with any token. A valid one is the player, name and data, joined by NULs.
    fn connect_with_token(&mut self, token: String) -> ClientId {
        let build = self.sim().deployed();
        self.sim_mut().connect_with_token(build, token)
    }

    /// Has a client go on sending, but never again get a reliable message.
    fn stop_reading(&mut self, client: ClientId) {
        self.sim_mut().env.links.of(client).stop_reading();
    }

    /// Has a client's clock run at this multiple of the true speed.
    fn set_clock_speed(&mut self, client: ClientId, speed: f64) {
        self.sim_mut().clients.set_clock_speed(client, speed);
    }

    /// Has a function replace each of a client's datagrams by any number, each with a delay.
    fn tamper(
        &mut self,
        client: ClientId,
        tamper: impl FnMut(Way, Bytes) -> Vec<(Duration, Bytes)> + 'static,
    ) {
        self.sim_mut().env.links.of(client).set_tamper(Box::new(tamper));
    }

    /// The datagrams and messages that have reached a client since this was first called.
    fn capture(&mut self, client: ClientId) -> &[Bytes] {
        self.sim_mut().env.links.of(client).capture()
    }

    /// Sends a datagram or a message on a client's newest connection, as if the client had.
    fn inject(&mut self, client: ClientId, event: TransportEvent) {
        self.sim_mut().inject(client, event);
    }
}

fn collection_sizes(sim: &Sim) -> BTreeMap<&'static str, usize> {
    let held = sim.processes.roles().flat_map(|(_, role)| match role {
        Role::Node(node) => node.zones().flat_map(|(_, zone)| zone.collection_sizes()).collect(),
        Role::Gateway(gateway) => gateway.machine().collection_sizes(),
        Role::Gone => Vec::new(),
    });
    let mut sums = BTreeMap::new();
    for (name, count) in held {
        *sums.entry(name).or_default() += count;
    }
    sums
}

/// Extends [`Audit`].
pub trait AuditInternals {
    /// Every count, and a line for each violation.
    fn report(&self) -> &Report;
}

impl AuditInternals for Audit {
    fn report(&self) -> &Report {
        &self.0
    }
}

/// Extends [`ProcessId`].
pub trait ProcessInternals {
    /// A node's address, as the node list and admin requests give it.
    fn address(self) -> String;
}

impl ProcessInternals for ProcessId {
    fn address(self) -> String {
        self.to_address()
    }
}
