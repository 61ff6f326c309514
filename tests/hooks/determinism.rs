//! The determinism check names the hook that is at fault, and passes a sound game.

use std::collections::HashSet;
use std::panic::catch_unwind;
use std::sync::Mutex;
use std::sync::atomic::{AtomicU64, Ordering};
use std::time::UNIX_EPOCH;

use zoneweave::{
    Body, Entity, EntityId, Game, LoadError, Login, Site, Spawn, Tick, Vec3, WorldInfo, Zone,
};
use zoneweave_testkit::{Cluster, Plan};

use super::puppet::secs;

const HOOKS: [&str; 7] = ["populate", "create", "joined", "predict", "act", "wake", "mail"];

const NONE: u64 = 0;
const COUNTER: u64 = 1;
const CLOCK: u64 = 2;
const HASH_ORDER: u64 = 3;
const MUTEX: u64 = 4;

/// The world's seed says which flaw it has, and in which hook.
struct Flawed {
    flaw: u64,
    hook: &'static str,
    kept: Mutex<u64>,
}

impl Flawed {
    fn number(&self, hook: &str) -> u64 {
        static COUNT: AtomicU64 = AtomicU64::new(0);
        match if hook == self.hook { self.flaw } else { NONE } {
            COUNTER => COUNT.fetch_add(1, Ordering::Relaxed),
            CLOCK => UNIX_EPOCH.elapsed().unwrap().as_nanos() as u64,
            HASH_ORDER => {
                HashSet::<u64>::from_iter(0..1000).into_iter().take(5).fold(0, |a, b| a * 1000 + b)
            }
            MUTEX => {
                let mut kept = self.kept.lock().unwrap();
                *kept += 1;
                *kept
            }
            _ => 0,
        }
    }
}

impl Game for Flawed {
    const NAME: &'static str = "flawed";
    type Input = ();
    type Predicted = u64;
    type Public = u64;
    type Private = ();
    type Hidden = u64;
    type Command = ();
    type Reply = ();
    type Mail = u64;
    type Event = u64;

    fn load(world: &WorldInfo) -> Result<Flawed, LoadError> {
        let (flaw, hook) = (world.seed() / 10, HOOKS[world.seed() as usize % 10]);
        Ok(Flawed { flaw, hook, kept: Mutex::new(0) })
    }

    fn populate(&self, site: &mut Site<'_, Flawed>) {
        site.spawn(Spawn::new(Vec3::ZERO, self.number("populate")).wake_at(site.tick()));
    }

    fn create(&self, _: &Login) -> Spawn<Flawed> {
        Spawn::new(Vec3::ZERO, self.number("create"))
    }

    fn joined(&self, _: &mut Zone<'_, Flawed>, me: &mut Entity<Flawed>) {
        *me.hidden_mut() = self.number("joined");
    }

    fn predict(&self, _: Tick, _: &mut Body, predicted: &mut u64, _: &()) {
        *predicted = self.number("predict");
    }

    fn act(&self, zone: &mut Zone<'_, Flawed>, _: &mut Entity<Flawed>, _: &()) {
        zone.emit(self.number("act"));
    }

    fn wake(&self, zone: &mut Zone<'_, Flawed>, me: &mut Entity<Flawed>) {
        zone.tell(me.id(), self.number("wake"));
        me.wake_at(zone.tick() + 1);
    }

    fn mail(&self, _: &mut Zone<'_, Flawed>, me: &mut Entity<Flawed>, _: EntityId, _: u64) {
        *me.public_mut() = self.number("mail");
    }
}

fn verdict(plan: Plan, flaw: u64, hook: usize) -> Option<String> {
    let outcome = catch_unwind(|| {
        let mut cluster =
            Cluster::<Flawed>::new(plan.seed(flaw * 10 + hook as u64).check_determinism());
        for player in 1..=2 {
            cluster.join(player, "");
            cluster.run(secs(2));
        }
    });
    outcome.err().map(|panic| *panic.downcast::<String>().unwrap())
}

#[test]
fn the_check_names_the_hook_for_each_kind_of_flaw() {
    assert_eq!(verdict(Plan::new(), NONE, 0), None);
    for flaw in [COUNTER, CLOCK, HASH_ORDER, MUTEX] {
        // `populate` runs once, so there is no earlier run for it to remember.
        for (index, hook) in HOOKS.iter().enumerate().skip((flaw == MUTEX).into()) {
            let verdict = verdict(Plan::new(), flaw, index).unwrap_or_default();
            let named = verdict.starts_with(&format!("`{hook}`"));
            assert!(named && verdict.contains("is not deterministic"), "{flaw}, {hook}: {verdict}");
        }
    }
}

#[test]
fn a_plan_that_survives_panics_does_not_swallow_the_verdict() {
    for (index, hook) in HOOKS.iter().enumerate() {
        assert!(verdict(Plan::new().survive_panics(), COUNTER, index).is_some(), "{hook}");
    }
}
