//! The fault simulator: a seeded storm of faults over a game's workload, and then a calm in which
//! everything must settle.
//!
//! Time passes in beats of 50 ms, and each beat ends with the checks that must always hold.
//!
//! 1. **Storm**, for 15 s. The workload acts on every beat, and on some a fault is injected. On some,
//!    a rollout takes a step. It may be left unfinished, so that the calm has mixed builds.
//! 2. **Calm**, for up to 30 s. The checks of a settled cluster must come to hold, for a whole second.
//! 3. **Attack**, for 5 s, if the workload has hostile commands. A bystander must be served throughout.

mod attack;
mod checks;
mod faults;
mod rollout;
mod unloaded;

use std::fmt;
use std::panic::{AssertUnwindSafe, catch_unwind};
use std::time::Duration;

use zoneweave::{Rng, Tick};
use zoneweave_proto::EntityRecord;

use self::attack::Attack;
pub use self::attack::HostileCommands;
use self::faults::MAX_FAULT_MS;
use self::rollout::Rollout;
use self::unloaded::UnloadedZones;
use crate::growth::StormGrowth;
use crate::{Audit, Backup, BuildId, ClientId, Faults, Sim};

const BEAT: Duration = Duration::from_millis(50);
const STORM_BEATS: u32 = 300;
const CALM_BEATS: u32 = 600;
/// How long the cluster must stay settled.
const STEADY_BEATS: u32 = 20;
const ATTACK_BEATS: u32 = 100;

/// A cluster of some game, and its workload. A method with no comment is the test kit's `Workload`'s.
#[allow(missing_docs)]
pub trait Scenario {
    /// The cluster's simulation.
    fn sim(&mut self) -> &mut Sim;
    /// The build to roll to during the storm, if the cluster starts with another.
    fn next_build(&self) -> Option<BuildId>;
    /// Audits the store with the game's types.
    fn audit(&mut self) -> Audit;
    /// When a stored entity's wake or first timer is due.
    fn next_due(&self, record: &EntityRecord) -> Option<Tick>;
    fn start(&mut self, rng: &mut Rng);
    fn hostility(&self) -> Option<HostileCommands>;
    fn act(&mut self, rng: &mut Rng);
    fn check(&mut self) -> Result<(), String>;
    fn went_back(&mut self);
    fn settled(&mut self) -> Result<(), String>;
}

/// What kind of storm to run.
#[derive(Clone, Copy, Debug)]
pub struct StormConfig {
    /// Chooses the faults.
    pub seed: u64,
    /// Whether the store may lose writes that it has confirmed.
    pub forgetful_store: bool,
    /// Whether the world grows now and then.
    pub growing: bool,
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

/// Runs one storm. The scenario is made in here, so that a panic as its cluster starts is a failure too.
pub fn run<'a>(
    config: StormConfig,
    make_scenario: Box<dyn FnOnce() -> Box<dyn Scenario + 'a> + 'a>,
) -> Result<(), Failure> {
    let mut faults = Vec::new();
    let outcome = catch_unwind(AssertUnwindSafe(|| {
        let mut storm = Storm {
            config,
            scenario: make_scenario(),
            rng: Rng::of(&[config.seed, 3]),
            fault_log: &mut faults,
            backup: None,
            store_went_back: false,
            attack: None,
            growth: StormGrowth::default(),
        };
        storm.run()
    }));
    let outcome = outcome.unwrap_or_else(|_| Err("it panicked".into()));
    outcome.map_err(|problem| Failure { seed: config.seed, problem, faults })
}

struct Storm<'a> {
    config: StormConfig,
    scenario: Box<dyn Scenario + 'a>,
    rng: Rng,
    /// Borrowed, so that it outlives a panic.
    fault_log: &'a mut Vec<String>,
    /// The last copy of a forgetful store, and when it was made.
    backup: Option<(Duration, Backup)>,
    store_went_back: bool,
    attack: Option<Attack>,
    growth: StormGrowth,
}

impl Storm<'_> {
    fn run(&mut self) -> Result<(), String> {
        self.scenario.start(&mut self.rng);
        let hostility = self.scenario.hostility();
        self.attack = hostility.map(|commands| Attack::start(self.scenario.sim(), commands));
        self.scenario.sim().run(Duration::from_secs(1));
        self.back_up();
        self.run_storm()?;
        self.heal();
        self.run_calm()?;
        self.run_attack()
    }

    fn run_storm(&mut self) -> Result<(), String> {
        let beats_per_fault = 8 + self.rng.below(32);
        let rollout = self.scenario.next_build().map(|build| Rollout::new(build, &mut self.rng));
        for _ in 0..STORM_BEATS {
            self.scenario.act(&mut self.rng);
            if let Some(rollout) = &rollout
                && let Some(step) = rollout.advance(self.scenario.sim(), &mut self.rng)
            {
                self.log(step);
            }
            if self.config.growing
                && let Some(step) = self.growth.advance(self.scenario.sim(), &mut self.rng)
            {
                self.log(step);
            }
            if self.rng.chance(1, beats_per_fault) {
                faults::approach_a_commit(self.scenario.sim(), &mut self.rng);
                if self.config.forgetful_store && self.rng.chance(1, 4) {
                    self.roll_store_back()?;
                } else if self.attack.is_some() && self.rng.chance(1, 3) {
                    let change = if self.rng.chance(1, 2) {
                        Attack::change_flood
                    } else {
                        Attack::add_entity
                    };
                    self.change_attack(change);
                } else {
                    self.inject_fault();
                }
            }
            self.beat()?;
        }
        Ok(())
    }

    /// Timed faults end by themselves. A process that is draining will exit, so one of each role is added.
    fn heal(&mut self) {
        let (next_build, sim) = (self.scenario.next_build(), self.scenario.sim());
        if let Some(build) = next_build {
            sim.env.builds.deploy(build);
        }
        sim.set_faults(Faults::default());
        sim.add_node();
        sim.add_gateway();
    }

    fn run_calm(&mut self) -> Result<(), String> {
        let (mut steady_beats, mut problem) = (0, String::new());
        for beat in 0..CALM_BEATS {
            self.beat()?;
            if BEAT * beat < Duration::from_millis(MAX_FAULT_MS.into()) {
                continue;
            }
            match self.check_settled() {
                Ok(()) if steady_beats == STEADY_BEATS => return Ok(()),
                Ok(()) => steady_beats += 1,
                Err(why) => (steady_beats, problem) = (0, why),
            }
        }
        Err(format!("it did not settle: {problem}"))
    }

    fn run_attack(&mut self) -> Result<(), String> {
        if self.attack.is_none() {
            return Ok(());
        }
        // The storm may have had neither kind of attack.
        self.change_attack(Attack::change_flood);
        self.change_attack(Attack::add_entity);
        for _ in 0..ATTACK_BEATS {
            self.beat()?;
            self.check_bystander().map_err(|problem| self.with_time(problem))?;
        }
        Ok(())
    }

    fn beat(&mut self) -> Result<(), String> {
        let attacked = match &mut self.attack {
            Some(attack) => attack.act(self.scenario.sim(), &mut self.rng),
            None => Ok(()),
        };
        self.scenario.sim().run(BEAT);
        attacked.and_then(|()| self.check()).map_err(|problem| self.with_time(problem))
    }

    /// What must hold at every instant.
    fn check(&mut self) -> Result<(), String> {
        checks::audit_is_clean(&self.scenario.audit())?;
        let (clients, sim) = (self.honest_clients(), self.scenario.sim());
        checks::history_is_sound(sim, self.store_went_back)?;
        checks::clients_are_unharmed(sim, &clients, self.store_went_back)?;
        checks::named_entities_are_in_their_partitions(sim)?;
        for (_, zone) in sim.processes.running_zones() {
            zone.check_invariants();
        }
        self.scenario.check()
    }

    /// What must come to hold once the faults are over.
    fn check_settled(&mut self) -> Result<(), String> {
        self.scenario.settled()?;
        let (clients, sim) = (self.honest_clients(), self.scenario.sim());
        self.growth.check_finished(sim)?;
        checks::everything_has_one_owner(sim)?;
        checks::clients_are_playing(sim, &clients)?;
        UnloadedZones::read(sim).have_nothing_to_do(|record| self.scenario.next_due(record))?;
        self.check_bystander()
    }

    fn check_bystander(&mut self) -> Result<(), String> {
        match &self.attack {
            Some(attack) => attack.check_bystander(self.scenario.sim()),
            None => Ok(()),
        }
    }

    /// All clients but the hostile player's, to which anything may happen.
    fn honest_clients(&mut self) -> Vec<ClientId> {
        let mut clients = self.scenario.sim().clients();
        if let Some(attack) = &self.attack {
            clients.retain(|id| !attack.is_attacker(*id));
        }
        clients
    }

    fn with_time(&mut self, problem: String) -> String {
        format!("at {:.3?}, {problem}", self.scenario.sim().now())
    }

    fn log(&mut self, fault: String) {
        self.fault_log.push(format!("{:.4?}: {fault}", self.scenario.sim().now()));
    }

    fn inject_fault(&mut self) {
        let fault = faults::inject_one(self.scenario.sim(), &mut self.rng);
        self.log(fault);
    }

    fn change_attack(&mut self, change: fn(&mut Attack, &mut Rng) -> String) {
        let fault = change(self.attack.as_mut().expect("a hostile workload"), &mut self.rng);
        self.log(fault);
    }

    fn back_up(&mut self) {
        let sim = self.scenario.sim();
        self.backup = self.config.forgetful_store.then(|| (sim.now(), sim.back_up_store()));
    }

    /// Puts the store back by a few writes or by seconds, perhaps after leaving it empty for a while.
    fn roll_store_back(&mut self) -> Result<(), String> {
        let kind = self.rng.below(4);
        if kind < 2 {
            // Lose so few writes that some processes lose none of their own.
            self.back_up();
            for _ in 0..self.rng.below(400) {
                self.scenario.sim().step();
            }
        }
        if self.rng.chance(1, 2) {
            self.inject_fault();
        }
        if kind == 3 {
            self.scenario.sim().empty_store();
            self.log("empty the store".into());
            let sim = self.scenario.sim();
            sim.run(faults::draw_duration(&mut self.rng));
            checks::store_is_empty(sim)?;
        }
        let (made, backup) = self.backup.take().expect("a copy of a forgetful store");
        self.scenario.sim().restore_store(&backup);
        self.log(format!("put the store back to {made:.4?}"));
        self.store_went_back = true;
        self.scenario.went_back();
        self.back_up();
        Ok(())
    }
}
