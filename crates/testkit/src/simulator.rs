//! A seeded storm of faults over a game's own workload, then calm in which all must settle.

use std::collections::BTreeSet;
use std::fmt;
use std::panic::{AssertUnwindSafe, catch_unwind};
use std::time::Duration;

use zoneweave::{Game, Rng};
use zoneweave_client::{DisconnectReason, Status};
use zoneweave_cluster::Count;
use zoneweave_store::{History, Request, Response};

use crate::cluster::Role;
use crate::hostility::Attack;
use crate::{Backup, ClientId, Cluster, Faults, Hostility, Plan};

/// How often the workload acts and the store is checked.
const BEAT: Duration = Duration::from_millis(50);
const STORM_BEATS: u32 = 300;
/// No fault lasts longer.
const MAX_FAULT_MS: u32 = 6000;
/// All must be well this long after the storm, and must have been for a second.
const CALM_BEATS: u32 = 600;
const STEADY_BEATS: u32 = 20;
/// How long the bystander is then watched, with no fault but the hostile ones.
const ATTACK_BEATS: u32 = 100;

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

/// A simulation that went wrong. The same plan and workload make it go wrong in the same way.
#[derive(Clone, Debug, PartialEq, Eq)]
#[non_exhaustive]
pub struct Failure {
    /// The plan's seed.
    pub seed: u64,
    /// What did not hold.
    pub problem: String,
    /// The faults until then, each with its time.
    pub faults: Vec<String>,
}

impl fmt::Display for Failure {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(f, "seed {}: {}", self.seed, self.problem)?;
        self.faults.iter().try_for_each(|fault| write!(f, "\n  {fault}"))
    }
}

impl std::error::Error for Failure {}

/// Runs a workload through 15 s of random faults, chosen by the plan's seed: lost, doubled and
/// reordered messages, partitions, pauses, clock steps, crashes and drains of every role, and store
/// requests that time out or come late. Then it heals the cluster and requires that all settles.
///
/// Throughout, the store must pass its audit and no client may decode a wrong state or be thrown
/// out. In the end each zone and entity has one owner, and every client plays.
pub fn simulate<G: Game>(plan: Plan, workload: &mut impl Workload<G>) -> Result<(), Failure> {
    let (seed, mut faults) = (plan.seed, Vec::new());
    let run = AssertUnwindSafe(|| {
        let (cluster, rng) = (Cluster::new(plan), Rng::of(&[seed, 3]));
        let (faults, backup, attack) = (&mut faults, None, None);
        Simulation { cluster, workload, rng, faults, backup, forgot: false, attack }.run()
    });
    let outcome = catch_unwind(run).unwrap_or_else(|_| Err("it panicked".into()));
    outcome.map_err(|problem| Failure { seed, problem, faults })
}

struct Simulation<'a, G: Game, W> {
    cluster: Cluster<G>,
    workload: &'a mut W,
    rng: Rng,
    faults: &'a mut Vec<String>,
    /// The last copy of a forgetful store, and when it was made.
    backup: Option<(Duration, Backup)>,
    forgot: bool,
    attack: Option<Attack<G>>,
}

impl<G: Game, W: Workload<G>> Simulation<'_, G, W> {
    fn run(&mut self) -> Result<(), String> {
        self.workload.start(&mut self.cluster, &mut self.rng);
        self.attack = self.workload.hostility().map(|h| Attack::start(&mut self.cluster, h));
        self.cluster.run(Duration::from_secs(1));
        self.back_up();
        let pace = 8 + self.rng.below(32);
        for _ in 0..STORM_BEATS {
            self.workload.act(&mut self.cluster, &mut self.rng);
            if self.rng.chance(1, pace) {
                self.approach_a_commit();
                if self.cluster.plan.forgetful_store && self.rng.chance(1, 4) {
                    self.forget()?;
                } else if self.attack.is_some() && self.rng.chance(1, 3) {
                    let as_player = self.rng.chance(1, 2);
                    self.strike_as_hostile(as_player);
                } else {
                    self.strike_and_note();
                }
            }
            self.beat()?;
        }
        self.heal();
        let (mut steady, mut problem) = (0, String::new());
        for beat in 0..CALM_BEATS {
            self.beat()?;
            if BEAT * beat < Duration::from_millis(MAX_FAULT_MS.into()) {
                continue;
            }
            match self.workload.settled(&mut self.cluster).and_then(|()| self.settled()) {
                Ok(()) if steady == STEADY_BEATS => return self.watch_bystander(),
                Ok(()) => steady += 1,
                Err(why) => (steady, problem) = (0, why),
            }
        }
        Err(format!("it did not settle: {problem}"))
    }

    /// Strikes once more in each hostile way, so that no seed goes without them.
    fn watch_bystander(&mut self) -> Result<(), String> {
        if self.attack.is_none() {
            return Ok(());
        }
        [true, false].into_iter().for_each(|as_player| self.strike_as_hostile(as_player));
        for _ in 0..ATTACK_BEATS {
            self.beat()?;
            self.check_bystander()
                .map_err(|why| format!("at {:.3?}, {why}", self.cluster.now()))?;
        }
        Ok(())
    }

    fn check_bystander(&self) -> Result<(), String> {
        self.attack.iter().try_for_each(|attack| attack.check_bystander(&self.cluster))
    }

    fn strike_as_hostile(&mut self, as_player: bool) {
        let strike = if as_player { Attack::strike_as_player } else { Attack::strike_as_entity };
        if let Some(fault) = self.attack.as_mut().map(|attack| strike(attack, &mut self.rng)) {
            self.note(fault);
        }
    }

    /// The clients that are owed good service.
    fn honest_clients(&self) -> Vec<ClientId> {
        let mut clients = self.cluster.clients();
        clients.retain(|id| !self.attack.as_ref().is_some_and(|attack| attack.is_attacker(*id)));
        clients
    }

    fn beat(&mut self) -> Result<(), String> {
        let Simulation { attack, cluster, rng, .. } = self;
        let attacked = attack.iter_mut().try_for_each(|attack| attack.act(cluster, rng));
        self.cluster.run(BEAT);
        let checked = attacked.and_then(|()| self.check());
        let checked = checked.and_then(|()| self.workload.check(&mut self.cluster));
        checked.map_err(|problem| format!("at {:.3?}, {problem}", self.cluster.now()))
    }

    /// Most of what can go wrong does so in the few steps around a commit, which a fault at a random
    /// time would seldom hit.
    fn approach_a_commit(&mut self) {
        if self.rng.chance(2, 3) {
            let asked = self.cluster.store.commits_asked;
            for _ in 0..2000 {
                if self.cluster.store.commits_asked != asked {
                    break;
                }
                self.cluster.step();
            }
        }
        (0..self.rng.below(12)).for_each(|_| self.cluster.step());
    }

    fn note(&mut self, fault: String) {
        self.faults.push(format!("{:.4?}: {fault}", self.cluster.now()));
    }

    fn strike_and_note(&mut self) {
        let fault = self.strike();
        self.note(fault);
    }

    fn back_up(&mut self) {
        let Simulation { cluster, backup, .. } = self;
        *backup = cluster.plan.forgetful_store.then(|| (cluster.now(), cluster.back_up_store()));
    }

    /// Puts the store back by a few writes or by seconds, perhaps after leaving it empty for a while.
    fn forget(&mut self) -> Result<(), String> {
        let kind = self.rng.below(4);
        if kind < 2 {
            // So few that some processes lose no write of their own.
            self.back_up();
            (0..self.rng.below(400)).for_each(|_| self.cluster.step());
        }
        if self.rng.chance(1, 2) {
            self.strike_and_note();
        }
        if kind == 3 {
            self.cluster.empty_store();
            self.note("empty the store".into());
            let duration = Duration::from_millis(self.rng.below(MAX_FAULT_MS).into());
            self.cluster.run(duration);
            if let rows @ 1.. = self.cluster.copy_store().0.rows() {
                return Err(format!("{rows} rows were written to an emptied store"));
            }
        }
        if let Some((made, backup)) = self.backup.take() {
            self.cluster.restore_store(&backup);
            self.note(format!("put the store back to {made:.4?}"));
        }
        self.forgot = true;
        self.workload.went_back(&mut self.cluster);
        self.back_up();
        Ok(())
    }

    fn strike(&mut self) -> String {
        let Simulation { cluster, rng, .. } = self;
        let duration = Duration::from_millis(rng.below(MAX_FAULT_MS).into());
        let on_node = rng.chance(3, 4);
        let role = if on_node { "node" } else { "gateway" };
        let add = if on_node { Cluster::add_node } else { Cluster::add_gateway };
        let peers = if on_node { cluster.nodes() } else { cluster.gateways() };
        let Some(&process) = rng.pick(&peers) else {
            return format!("add {role} {:?}", add(cluster));
        };
        let client = rng.pick(&cluster.clients()).copied();
        match (rng.below(14), client) {
            (kind @ 0..=3, _) => {
                if kind == 0 {
                    cluster.drain(process)
                } else {
                    cluster.kill(process)
                }
                let heir = (peers.len() == 1 || rng.chance(2, 3)).then(|| add(cluster));
                format!(
                    "{} {role} {process:?}, add {heir:?}",
                    if kind == 0 { "drain" } else { "kill" }
                )
            }
            (4 | 5, _) => {
                cluster.pause(process, duration);
                format!("pause {role} {process:?} for {duration:?}")
            }
            (6, _) => {
                cluster.partition(process, duration);
                format!("cut {role} {process:?} off its peers for {duration:?}")
            }
            (7, _) => {
                cluster.partition_from_store(process, duration);
                format!("cut {role} {process:?} off the store for {duration:?}")
            }
            (8, _) => {
                cluster.stop_store(duration / 2);
                format!("stop the store for {:?}", duration / 2)
            }
            (9, _) => {
                let millis = rng.between(-8000, 8000);
                cluster.step_store_clock(millis.into());
                format!("step the store's clock by {millis} ms")
            }
            (10, Some(client)) => {
                if rng.chance(1, 2) {
                    cluster.cut_link(client, duration)
                } else {
                    cluster.break_connections(client)
                }
                format!("cut {client:?} off")
            }
            (11, _) if peers.len() < 4 => format!("add {role} {:?}", add(cluster)),
            _ => {
                let mut chance = |most| rng.below(most) * rng.below(2);
                let (loss, duplication, delay, store_timeout) =
                    (chance(200), chance(200), chance(300), chance(100));
                let faults =
                    Faults { loss, duplication, delay, longest_delay: duration / 8, store_timeout };
                cluster.set_faults(faults);
                format!("{faults:?}")
            }
        }
    }

    /// Faults that last end by themselves. A process that is draining will exit, so one of each
    /// role is added.
    fn heal(&mut self) {
        self.cluster.set_faults(Faults::default());
        self.cluster.add_node();
        self.cluster.add_gateway();
    }

    fn check(&mut self) -> Result<(), String> {
        for (_, machine) in self.cluster.zones().filter_map(|zone| self.cluster.machine(zone)) {
            machine.check_invariants();
        }
        let audit = self.cluster.audit();
        if !audit.is_clean() {
            return Err(format!("the audit failed: {}", audit.report().violations.join("; ")));
        }
        if let Ok(Response::History(History { halt: Some(why), .. })) =
            self.cluster.ask_store(Request::ReadHistory)
        {
            return Err(format!("the world was halted: {why}"));
        }
        if !self.forgot && self.cluster.count(Count::StoreRollback) > 0 {
            return Err("a process went back, though the store had lost nothing".into());
        }
        for id in self.honest_clients() {
            let client = self.cluster.client(id);
            match client.status() {
                _ if client.stats().hash_mismatches > 0 => {
                    return Err(format!("{id:?} had a hash mismatch"));
                }
                Status::Disconnected(DisconnectReason::Left) => {}
                // The store has forgotten the login, and its gateway was not there to make it again.
                Status::Disconnected(DisconnectReason::Replaced) if self.forgot => {}
                Status::Disconnected(reason) if client.me().is_some() || !reason.is_passing() => {
                    return Err(format!("{id:?} was disconnected: {reason}"));
                }
                _ => {}
            }
        }
        Ok(())
    }

    fn settled(&mut self) -> Result<(), String> {
        let (mut zones, mut entities) = (BTreeSet::new(), BTreeSet::new());
        for process in &self.cluster.processes {
            let Role::Node(node) = &process.role else { continue };
            for (zone, running) in &node.machines {
                if !zones.insert(*zone) {
                    return Err(format!("two nodes run zone {zone}"));
                }
                if let Some(entity) =
                    running.machine.world().entities().find(|e| !entities.insert(e.id()))
                {
                    return Err(format!("two zones run {}", entity.id()));
                }
            }
        }
        if let Some(zone) = self.cluster.world().layout().zones().find(|zone| !zones.contains(zone))
        {
            return Err(format!("no node runs zone {zone}"));
        }
        let stuck = |id: &_| {
            matches!(self.cluster.client(*id).status(), Status::Connecting | Status::Reconnecting)
        };
        match self.honest_clients().into_iter().find(stuck) {
            Some(id) => Err(format!("{id:?} is not playing")),
            None => self.check_bystander(),
        }
    }
}
