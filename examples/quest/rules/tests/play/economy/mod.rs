//! The bank, the auction house and names under the fault simulator. `ZONEWEAVE_SEEDS` sets how many
//! storms are run.

mod census;
mod traders;

use std::sync::Mutex;
use std::thread;

use zoneweave_testkit::simulate;

use self::traders::{Flaw, Seen, Traders};
use crate::*;

/// Ticks and frames are slow, so that a storm is cheap.
fn small(seed: u64) -> Plan {
    let plan = Plan::new().seed(seed).zones(2, 1).zone_size(128).nodes(2).partitions(2);
    plan.tick_rate(10).frame_rate(10)
}

#[test]
fn no_fault_makes_or_loses_goods_shares_a_name_or_repeats_a_reply() {
    let count: u64 = std::env::var("ZONEWEAVE_SEEDS").map_or(200, |text| text.parse().unwrap());
    let (seeds, seen) = (Mutex::new(0..count), Mutex::new(Seen::new()));
    let next_seed = || seeds.lock().unwrap().next();
    let run = || {
        while let Some(seed) = next_seed() {
            let mut traders = Traders::new(None);
            simulate(small(seed), &mut traders).unwrap_or_else(|failure| panic!("{failure}"));
            for (what, times) in traders.seen() {
                *seen.lock().unwrap().entry(what).or_default() += times;
            }
        }
    };
    thread::scope(|scope| {
        for _ in 0..thread::available_parallelism().map_or(1, usize::from) {
            scope.spawn(run);
        }
    });

    let seen = seen.into_inner().unwrap();
    println!("in {count} storms: {seen:#?}");
    for what in traders::MUST_HAPPEN {
        assert!(seen.get(what).is_some_and(|times| *times >= count / 2), "too few of: {what}");
    }
}

#[test]
fn each_check_can_fail() {
    let flaws = [
        (Flaw::MintedCoin, "there are 401 of coins, not 400"),
        (Flaw::ForgedItem, "there are 5 of sword, not 4"),
        (Flaw::StrandedGoods, "stranded"),
        (Flaw::SharedName, "has two owners"),
        (Flaw::ForgottenHolder, "disagree"),
        (Flaw::RepeatedReply, "was not the next to be answered"),
        (Flaw::LostReply, "have no reply"),
    ];
    for (flaw, problem) in flaws {
        let failure = simulate(small(1), &mut Traders::new(Some(flaw))).unwrap_err();
        assert!(failure.problem.contains(problem), "{flaw:?}: {failure}");
    }
}
