//! Entries for the ledger, log lines and metrics, in a harness.

use std::time::Duration;

use zoneweave::LogLevel;
use zoneweave_testkit::{Harness, Letter, Plan};

use crate::realm::{Booking, Deed, Realm};

fn harness() -> Harness<Realm<3>> {
    Harness::empty(Plan::new().check_determinism())
}

#[test]
fn a_hook_reports_once_though_the_sync_test_runs_it_twice() {
    let mut harness = harness();
    let ada = harness.join(1, "");
    harness.command(ada, Deed::Mint(0)).unwrap();
    let outcome = harness.outcome();
    assert_eq!(outcome.entries::<Booking>(), [Booking::Minted(1, String::new())]);
    assert_eq!((outcome.recorded[0].entity, outcome.recorded[0].tick), (Some(ada), harness.tick()));
    assert_eq!((outcome.counted("mints"), outcome.observed("purse")), (1, vec![1]));
    assert_eq!(outcome.logged, [(LogLevel::Info, "player 1 mints".into())]);
}

#[test]
fn an_entry_can_hold_the_largest_letter() {
    let mut harness = harness();
    let ada = harness.join(1, "");
    harness.deliver(Letter { from: ada, to: ada, mail: Deed::Mint(1 << 20) });
    assert!(harness.outcome().entries::<Booking>() == [Booking::Minted(1, "x".repeat(1 << 20))]);
}

#[test]
fn an_entry_that_is_too_large_is_kept_without_its_value() {
    let mut harness = harness();
    let ada = harness.join(1, "");
    harness.deliver(Letter { from: ada, to: ada, mail: Deed::Mint(8 << 20) });
    let [recorded] = &harness.outcome().recorded[..] else { panic!("there is one entry") };
    assert_eq!((recorded.entity, recorded.entry::<Booking>()), (Some(ada), None));
    assert_eq!(*harness.entity(ada).private(), 1);
}

#[test]
fn each_level_has_its_own_lines_in_each_second_and_a_long_line_is_cut() {
    let mut harness = harness();
    let ada = harness.join(1, "");
    for _ in 0..2 {
        harness.command(ada, Deed::Shout(60)).unwrap();
        let mut expected = vec![(LogLevel::Debug, "é".repeat(512)); 50];
        expected.push((LogLevel::Error, "hoarse".into()));
        assert_eq!(harness.outcome().logged, expected);
        harness.run(Duration::from_secs(1));
    }
}
