//! The fault simulator's public side. The storm itself is in `zoneweave-sim`.

use zoneweave::{Game, Rng, Tick};
use zoneweave_cluster::records;
use zoneweave_engine::EntityExt;
use zoneweave_proto::EntityRecord;
use zoneweave_sim::internals::ClusterInternals;
use zoneweave_sim::storm::{self, HostileCommands, Scenario, StormConfig};
use zoneweave_sim::{BuildId, Sim};

use crate::{Audit, Cluster, Failure, Hostility, Plan};

/// What a game's players do in a simulation, and what must hold of the game meanwhile.
#[allow(unused_variables)]
pub trait Workload<G: Game> {
    /// Adds players, before any fault.
    fn start(&mut self, cluster: &mut Cluster<G>, rng: &mut Rng);

    /// With `Some`, a hostile player and hostile entities are among the faults, and outlast the others.
    /// Once all has settled, a bystander's commands and snapshots must go on in spite of them.
    fn hostility(&self) -> Option<Hostility<G>> {
        None
    }

    /// Plays. It is called every 50 ms of the storm.
    fn act(&mut self, cluster: &mut Cluster<G>, rng: &mut Rng) {}

    /// Checks what must hold at every instant, such as [`Audit::totals`](crate::Audit::totals).
    /// It is called every 50 ms, in the storm and after it.
    fn check(&mut self, cluster: &mut Cluster<G>) -> Result<(), String>;

    /// With [`Plan::forgetful_store`]: the store has just gone back to an earlier state. Whatever it
    /// lacks now is lost, even if its confirmation is still on its way.
    fn went_back(&mut self, cluster: &mut Cluster<G>) {}

    /// Checks what must come to hold once the faults are over. It is called until it does.
    fn settled(&mut self, cluster: &mut Cluster<G>) -> Result<(), String> {
        Ok(())
    }
}

/// Runs a workload through 15 s of random faults, chosen by the plan's seed: lost, doubled and
/// reordered messages, network cuts, pauses, clock steps, crashes and drains of every role, and store
/// requests that time out or come late. The partitions of named entities are also moved and cut off.
/// Then it heals the cluster and requires that all settles.
///
/// Throughout, the store must pass its audit and no client may decode a wrong state or be thrown
/// out. In the end each zone, partition and entity has one owner, and every client plays. A zone that
/// has unloaded has none, and must hold no mail and no overdue timer.
pub fn simulate<G: Game>(plan: Plan, workload: &mut impl Workload<G>) -> Result<(), Failure> {
    run_storm(plan, Cluster::new, workload)
}

/// As [`simulate`], while the nodes roll from one build to another. The seed decides how far the
/// rollout gets, so the cluster may have to settle with both builds running.
///
/// The cluster starts with nodes and bots of `Old`. The workload sees it as a cluster of `New`, whose
/// audit reads both builds' saves. It reaches old clients through [`Cluster::as_build`].
pub fn simulate_rollout<Old: Game, New: Game>(
    plan: Plan,
    workload: &mut impl Workload<New>,
) -> Result<(), Failure> {
    run_storm(plan, |plan| Cluster::<Old>::new(plan).into_build(), workload)
}

fn run_storm<'a, G: Game>(
    plan: Plan,
    start: fn(Plan) -> Cluster<G>,
    workload: &'a mut dyn Workload<G>,
) -> Result<(), Failure> {
    let config = StormConfig {
        seed: plan.seed,
        forgetful_store: plan.forgetful_store,
        growing: plan.growing,
    };
    let make_scenario = move || -> Box<dyn Scenario + 'a> {
        let cluster = start(plan);
        let next_build = Some(cluster.build()).filter(|build| *build != cluster.sim().deployed());
        Box::new(GameScenario { cluster, next_build, workload })
    };
    storm::run(config, Box::new(make_scenario))
}

struct GameScenario<'a, G: Game> {
    cluster: Cluster<G>,
    next_build: Option<BuildId>,
    workload: &'a mut dyn Workload<G>,
}

impl<G: Game> Scenario for GameScenario<'_, G> {
    fn sim(&mut self) -> &mut Sim {
        self.cluster.sim_mut()
    }

    fn next_build(&self) -> Option<BuildId> {
        self.next_build
    }

    fn audit(&mut self) -> Audit {
        self.cluster.follow_growth();
        self.cluster.audit()
    }

    fn next_due(&self, record: &EntityRecord) -> Option<Tick> {
        records::entity_from_proto(self.cluster.game(), record).ok()?.next_due()
    }

    fn start(&mut self, rng: &mut Rng) {
        self.workload.start(&mut self.cluster, rng);
    }

    fn hostility(&self) -> Option<HostileCommands> {
        self.workload.hostility().map(|hostility| hostility.into_commands(self.cluster.build()))
    }

    fn act(&mut self, rng: &mut Rng) {
        self.workload.act(&mut self.cluster, rng);
    }

    fn check(&mut self) -> Result<(), String> {
        self.workload.check(&mut self.cluster)
    }

    fn went_back(&mut self) {
        self.workload.went_back(&mut self.cluster);
    }

    fn settled(&mut self) -> Result<(), String> {
        self.workload.settled(&mut self.cluster)
    }
}
