//! The cluster as a test sees it: starting it, letting time pass, and looking inside.
//!
//! All state is in the [`Sim`]. These methods give it a documented, stable face with the game's types.

mod accounts;
mod builds;
mod clients;
mod faults;
mod growth;
mod ledger;
mod upgrade;

use std::sync::Arc;
use std::time::Duration;

use zoneweave::{Call, Entity, EntityId, Game, Name, Tick, WorldInfo, ZoneId, codec};
use zoneweave_cluster::audit::{add_pending_content, audit};
use zoneweave_cluster::{AdminTarget, Partitions, ZoneMachine, records};
use zoneweave_engine::EntityExt;
use zoneweave_proto::KeyedCommand;
use zoneweave_proto::admin_request::Kind;
use zoneweave_sim::internals::ClusterInternals;
use zoneweave_sim::{BuildId, SavedWorld, Sim};
use zoneweave_store::MemoryStore;

pub use self::builds::AsBuild;
use self::builds::SimSlot;
pub use self::ledger::LedgerEntry;
pub use self::upgrade::Refusal;
use crate::adapters::{GameAdapter, ZoneAdapter};
use crate::{Audit, BackendCall, BackendError, Plan, ProcessId};

/// A world with its nodes, gateways, store and clients.
pub struct Cluster<G: Game> {
    plan: Plan,
    game: Arc<G>,
    build: BuildId,
    sim: SimSlot,
}

impl<G: Game> Cluster<G> {
    /// Starts a cluster, runs it until its zones are spread over its nodes, and adds the plan's bots.
    ///
    /// # Panics
    /// If the plan is not valid, or the game does not load.
    pub fn new(plan: Plan) -> Self {
        let partitions = Partitions::new(plan.partitions).expect("a valid plan");
        let world =
            SavedWorld::create(G::NAME, plan.world_info(), partitions, Tick(plan.first_tick));
        Self::start(plan, world)
    }

    fn start(plan: Plan, world: SavedWorld) -> Self {
        let game = plan.load::<G>(world.info());
        let adapter = Box::new(GameAdapter::new(game.clone(), plan.clone()));
        let sim = Sim::start(plan.sim_config(), world, adapter);
        let (build, sim) = (sim.deployed(), SimSlot::new(sim));
        let mut cluster = Cluster { plan: plan.clone(), game, build, sim };
        for (count, pattern) in &plan.bots {
            for _ in 0..*count {
                cluster.add_bot(pattern);
            }
        }
        cluster
    }

    /// Lets time pass.
    pub fn run(&mut self, duration: Duration) {
        self.sim.run(duration);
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
            self.run(Duration::from_millis(5));
        }
        true
    }

    /// The time since the cluster was made.
    pub fn now(&self) -> Duration {
        self.sim.now()
    }

    /// The world's shape.
    pub fn world(&self) -> &WorldInfo {
        self.sim.world()
    }

    /// The map.
    pub fn game(&self) -> &G {
        &self.game
    }

    /// Starts another node.
    pub fn add_node(&mut self) -> ProcessId {
        self.sim.add_node_of(self.build)
    }

    /// Starts another gateway.
    pub fn add_gateway(&mut self) -> ProcessId {
        self.sim.add_gateway()
    }

    /// The live nodes.
    pub fn nodes(&self) -> Vec<ProcessId> {
        self.sim.nodes()
    }

    /// The live gateways.
    pub fn gateways(&self) -> Vec<ProcessId> {
        self.sim.gateways()
    }

    /// The open instances, in order.
    pub fn instances(&self) -> Vec<ZoneId> {
        self.sim.instances()
    }

    /// The partition that has, or would have, a named entity. Give it to [`node_of`](Cluster::node_of)
    /// or [`isolate_zone`](Cluster::isolate_zone).
    pub fn partition_of(&self, name: &Name) -> ZoneId {
        self.sim.partition_of(name.id())
    }

    /// How many commits one zone, instance or partition has sent to the store.
    pub fn commits_of(&self, zone: ZoneId) -> u64 {
        self.sim.commits_of(zone)
    }

    /// The node that runs a zone. If two believe that they do, it is the one with the newer lease.
    pub fn node_of(&self, zone: ZoneId) -> Option<ProcessId> {
        self.sim.zone(zone).map(|(node, _)| node)
    }

    /// Whether some node runs a zone. In a world of over [`Plan::always_loaded`] zones, a zone is
    /// loaded only while it is needed.
    pub fn is_loaded(&self, zone: ZoneId) -> bool {
        self.sim.zone(zone).is_some()
    }

    /// The zones of the grid that are [loaded](Cluster::is_loaded), in order.
    pub fn loaded_zones(&self) -> Vec<ZoneId> {
        self.sim.loaded_zones()
    }

    /// An entity as the server has it, and its zone. It is in none while it is being handed off, or
    /// while its zone is not loaded: [`audit_with`](Cluster::audit_with) finds those.
    /// For a player with a slot in rollback or lockstep, it is their avatar. A named entity is found
    /// only while it is awake: see [`named`](Cluster::named).
    pub fn entity(&self, id: impl Into<EntityId>) -> Option<(ZoneId, &Entity<G>)> {
        let id = id.into();
        let is_spectator = |me: &&Entity<G>| me.visit().is_some_and(|visit| visit.slot.is_none());
        self.sim.zones().into_iter().find_map(|zone| {
            let world = self.machine(zone)?.1.world();
            Some((zone, world.server_only_entity(id).filter(is_spectator).or(world.entity(id))?))
        })
    }

    /// A copy of a named entity: as its partition has it while it is awake, and otherwise as it is stored.
    /// This does not wake it. It is `None` if there is no such entity, or it is quarantined.
    ///
    /// # Panics
    /// If this build cannot read the stored entity.
    pub fn named(&mut self, name: &Name) -> Option<Entity<G>> {
        let id = name.id();
        if let Some((_, awake)) = self.entity(id) {
            let copy = Entity::<G>::load(id, &awake.save()).expect("a readable entity");
            return Some(copy.with_name(Some(name.clone())));
        }
        let record = self.sim.named_record(id)?;
        Some(records::entity_from_proto(&*self.game, &record).expect("a readable entity"))
    }

    /// Every entity that is in a loaded zone or an instance, in order of id. Named entities are in neither.
    pub fn entities(&self) -> Vec<(ZoneId, &Entity<G>)> {
        let mut entities = Vec::new();
        for zone in self.sim.zones().into_iter().filter(|zone| zone.partition().is_none()) {
            if let Some((_, machine)) = self.machine(zone) {
                entities.extend(machine.world().entities().map(|entity| (zone, entity)));
            }
        }
        entities.sort_by_key(|(_, entity)| entity.id());
        entities
    }

    /// Checks what is in the store at this instant, as `zoneweave audit` does. In a world that unloads,
    /// the totals include what `populate` and the patches have yet to add.
    pub fn audit(&mut self) -> Audit {
        self.audit_with(|_| {})
    }

    /// As [`audit`](Cluster::audit), and shows `visit` every stored entity, offline players and named
    /// entities too.
    pub fn audit_with(&mut self, mut visit: impl FnMut(&Entity<G>)) -> Audit {
        let pending = self.sim.unloads().then(|| self.sim.spec().clone());
        self.sim.audit(&mut |dump| {
            let mut report = audit(&*self.game, dump, &mut visit);
            if let Some(spec) = &pending {
                let added = add_pending_content(&self.game, spec, dump, &mut report.totals);
                report.violations.extend(added.err());
            }
            report
        })
    }

    /// Sends a command to [`Game::backend_command`], as your backend does through the admin API.
    ///
    /// It reaches a player who is online, offline or between zones, or any other entity that exists,
    /// and is tried until it is answered. The same `key` for the same entity gives the first reply and
    /// no second effect.
    pub fn backend_command(
        &mut self,
        to: impl Into<EntityId>,
        key: &str,
        command: &G::Command,
    ) -> BackendCall {
        self.send_backend_command(AdminTarget::Id(to.into()), key, command)
    }

    /// As [`backend_command`](Cluster::backend_command), and has [`Game::create_named`] make the entity
    /// if there is none.
    pub fn backend_command_named(
        &mut self,
        name: &Name,
        key: &str,
        command: &G::Command,
    ) -> BackendCall {
        self.send_backend_command(AdminTarget::Name(name.clone()), key, command)
    }

    fn send_backend_command(
        &mut self,
        to: AdminTarget,
        key: &str,
        command: &G::Command,
    ) -> BackendCall {
        let keyed = KeyedCommand { key: key.into(), command: codec::to_save(command).into() };
        self.sim.admin_for(&to, Kind::Command(keyed))
    }

    /// The answer to a [`backend_command`](Cluster::backend_command), once enough time has been run.
    /// A reply means that the command's effects are stored.
    pub fn backend_reply(&self, call: BackendCall) -> Option<Result<G::Reply, BackendError>> {
        Some(match self.sim.admin_result(call)? {
            Ok(done) if done.held => Err(BackendError::Held),
            Ok(done) => {
                codec::from_save(&done.saved).map_err(|why| BackendError::Other(why.to_string()))
            }
            Err(refusal) => Err(BackendError::of(refusal)),
        })
    }

    /// Has a function answer the game's calls in place of [`Game::serve`]. It says how long each
    /// attempt takes, and gives the answer, or `None` for a failure. As on a real node, an attempt
    /// fails after 30 s.
    ///
    /// Without one the game's own `serve` is used, which must then not wait for anything.
    pub fn serve_with(
        &mut self,
        service: impl FnMut(Call, G::Mail) -> (Duration, Option<G::Mail>) + 'static,
    ) {
        GameAdapter::<G>::of_mut(self.sim.build_mut(self.build)).set_service(Box::new(service));
    }
}

#[doc(hidden)]
impl<G: Game> ClusterInternals for Cluster<G> {
    type Plan = Plan;
    type Machine = ZoneMachine<G>;

    fn sim(&self) -> &Sim {
        &self.sim
    }

    fn sim_mut(&mut self) -> &mut Sim {
        &mut self.sim
    }

    fn reopen(plan: Plan, (store, clock_us): (MemoryStore, u64)) -> Self {
        Self::start(plan, SavedWorld::reopen(store, clock_us))
    }

    fn machine(&self, zone: ZoneId) -> Option<(ProcessId, &ZoneMachine<G>)> {
        self.sim.zone(zone).and_then(|(node, zone)| Some((node, ZoneAdapter::machine(zone)?)))
    }
}
