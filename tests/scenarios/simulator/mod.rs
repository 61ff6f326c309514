//! The fault simulator, on four games, and the proof that it notices broken rules.
//!
//! `ZONEWEAVE_SEEDS=N` runs seeds 1 to N of each test. `ZONEWEAVE_SEED=N` replays one.

mod bank;
mod brawl;
mod exports;
mod grants;
mod growth;
mod hostile;
mod houses;
mod replay;
mod rollout;
mod sabotage;
mod trade;

use std::ops::RangeInclusive;
use std::thread;
use std::time::Duration;

use zoneweave::Rng;
use zoneweave_testkit::{Failure, Plan, simulate};

fn plan(seed: u64) -> Plan {
    let mut rng = Rng::new(seed);
    let links = ["rtt=10ms", "rtt=60ms,jitter=20ms,loss=2%", "rtt=150ms,jitter=30ms,loss=15%"];
    Plan::new()
        .seed(seed)
        .zones(2, 2)
        .zone_size(64)
        .nodes(1 + rng.below(3) as usize)
        .gateways(1 + rng.below(2) as usize)
        .link(links[rng.below(3) as usize])
        .frame_rate(40)
        .linger(Duration::from_millis(rng.below(3000).into()))
}

/// The players' homes and the instances' relays are then mostly unloaded.
fn unloading_plan(seed: u64) -> Plan {
    plan(seed).zones(12, 12).unload_after(Duration::from_secs(1))
}

fn seeds(usual: u64) -> RangeInclusive<u64> {
    let number = |name| std::env::var(name).ok().map(|text| text.parse().expect("a number"));
    match number("ZONEWEAVE_SEED") {
        Some(seed) => seed..=seed,
        None => 1..=number("ZONEWEAVE_SEEDS").unwrap_or(usual),
    }
}

fn passes_every_seed(usual: u64, run: impl Fn(u64) -> Result<(), Failure> + Sync) {
    let cores = thread::available_parallelism().map_or(1, usize::from);
    let share = |core| seeds(usual).skip(core).step_by(cores).filter_map(|seed| run(seed).err());
    let failures: Vec<_> = thread::scope(|scope| {
        // The threads take the test's name, so that a panic or a digest says whose it is.
        let named = || thread::Builder::new().name(thread::current().name().unwrap().to_owned());
        let start =
            |core| named().spawn_scoped(scope, move || Vec::from_iter(share(core))).unwrap();
        let shares: Vec<_> = (0..cores).map(start).collect();
        shares.into_iter().flat_map(|share| share.join().expect("a seed panicked")).collect()
    });
    if let Some(first) = failures.first() {
        let all: Vec<_> = failures.iter().map(|f| format!("{}: {}", f.seed, f.problem)).collect();
        panic!("{first}\nreplay it with ZONEWEAVE_SEED={}\nall failures: {all:#?}", first.seed);
    }
}

#[test]
fn items_and_commands_survive_every_storm() {
    passes_every_seed(200, |seed| simulate(plan(seed), &mut trade::Trade::default()));
}

#[test]
fn the_arena_conserves_its_coins_in_every_storm() {
    passes_every_seed(50, |seed| simulate(plan(seed), &mut brawl::Brawl::default()));
}

#[test]
fn items_and_commands_survive_storms_in_instances() {
    passes_every_seed(50, |seed| simulate(plan(seed), &mut trade::Trade::with_instances()));
}

#[test]
fn items_and_named_banks_survive_storms_in_a_world_that_unloads() {
    passes_every_seed(6, |seed| match (seed % 3, unloading_plan(seed)) {
        (0, plan) => simulate(plan, &mut bank::Banking::default()),
        (1, plan) => simulate(plan, &mut trade::Trade::with_instances()),
        (_, plan) => simulate(plan.forgetful_store(), &mut trade::Trade::default()),
    });
}

#[test]
fn items_survive_a_store_that_forgets() {
    passes_every_seed(60, |seed| {
        simulate(plan(seed).forgetful_store(), &mut trade::Trade::default())
    });
}

#[test]
fn coins_are_conserved_on_a_store_that_forgets() {
    passes_every_seed(15, |seed| {
        simulate(plan(seed).forgetful_store(), &mut brawl::Brawl::default())
    });
}

#[test]
fn items_in_instances_survive_a_store_that_forgets() {
    passes_every_seed(25, |seed| {
        simulate(plan(seed).forgetful_store(), &mut trade::Trade::with_instances())
    });
}

#[test]
fn named_banks_conserve_their_coins_and_answer_once_in_every_storm() {
    passes_every_seed(12, |seed| simulate(plan(seed), &mut bank::Banking::default()));
}

#[test]
fn named_banks_conserve_their_coins_on_a_store_that_forgets() {
    passes_every_seed(4, |seed| {
        simulate(plan(seed).forgetful_store(), &mut bank::Banking::default())
    });
}
