//! A state history gives back the past that it recorded, in as few versions as it can.

use proptest::prelude::*;
use zoneweave::codec::{self, BitWriter};
use zoneweave::{Body, Tick, Vec3};
use zoneweave_engine::{StateHistory, SubTick};

use crate::sandbox::at;

fn hash(state: u8) -> u64 {
    codec::hash(&state, &mut BitWriter::default())
}

/// Starts at tick 10, at the origin, with state 0.
fn history_of(vel: Vec3) -> StateHistory<u8> {
    StateHistory::new(Tick(10), Body::new(Vec3::ZERO, vel), 0, hash(0))
}

fn record(history: &mut StateHistory<u8>, (tick, now): (u64, u64), body: Body, state: u8) -> bool {
    history.record((Tick(tick), Tick(now)), body, Some(&state), &mut BitWriter::default())
}

fn starts(history: &StateHistory<u8>) -> Vec<u64> {
    history.versions().map(|version| version.since.0).collect()
}

proptest! {
    #![proptest_config(crate::seeded(200))]

    #[test]
    fn every_remembered_tick_reads_back_and_only_changes_take_versions(
        steps in proptest::collection::vec((0..2, 0..2u8), 1..200), forget in 10..220u64,
    ) {
        let mut history = history_of(Vec3::ZERO);
        let mut past = vec![(Body::default(), 0)];
        for (tick, (speed, state)) in (11..).zip(steps) {
            let (last, last_state) = past[past.len() - 1];
            let body = Body::new(last.pos + at(speed, 0), at(speed, 0));
            let changed = (body.vel, state) != (last.vel, last_state);
            prop_assert_eq!(record(&mut history, (tick, tick), body, state), changed);
            past.push((body, state));
        }
        history.forget_before(Tick(forget));
        prop_assert!(starts(&history)[1..].iter().all(|since| *since > forget));
        for (tick, (body, state)) in (10..).zip(&past).filter(|(tick, _)| *tick >= forget) {
            prop_assert_eq!(history.sample(SubTick::of(Tick(tick))), Some((*body, state)));
            let version = history.at(Tick(tick)).unwrap();
            prop_assert_eq!(version.state_hash, hash(*state));
            prop_assert_eq!(history.numbered(version.number).unwrap().hash(), version.hash());
        }
    }
}

#[test]
fn a_sub_tick_between_ticks_is_interpolated_but_not_across_a_teleport() {
    let mut history = history_of(at(100, 0));
    let mut body = Body::default();
    body.teleport(at(9000, 0));
    record(&mut history, (12, 12), body, 0);
    let x = |sub_tick| history.sample(SubTick(sub_tick)).map(|(body, _)| body.pos.x);
    let sub_ticks = [10 * 256 - 1, 10 * 256 + 64, 11 * 256 + 255, 12 * 256];
    assert_eq!(sub_ticks.map(x), [None, Some(25), Some(100), Some(9000)]);
}

#[test]
fn late_news_follows_the_latest_version_and_replaces_only_one_of_this_tick() {
    let mut history = history_of(Vec3::ZERO);
    record(&mut history, (8, 11), Body::new(Vec3::ZERO, at(5, 0)), 1);
    assert_eq!((starts(&history), history.latest().body.pos), (vec![10, 11], at(15, 0)));
    record(&mut history, (11, 11), Body::default(), 2);
    assert_eq!((starts(&history), *history.latest().state), (vec![10, 11], 2));
    assert_eq!(*history.earliest().state, 0);
}

#[test]
fn a_history_keeps_the_newest_versions_and_ignores_stale_ones() {
    let mut history = history_of(Vec3::ZERO);
    for tick in 11..=1000 {
        assert!(history.push(Tick(tick), Body::default(), tick as u8, hash(tick as u8)));
    }
    assert!(!history.push(Tick(1000), Body::default(), 0, hash(0)));
    let first = 1001 - StateHistory::<u8>::MAX_VERSIONS as u64;
    assert_eq!(starts(&history), Vec::from_iter(first..=1000));
    assert!(history.versions().all(|version| *version.state == version.since.0 as u8));
    assert!(history.numbered(0).is_none() && history.at(Tick(first - 1)).is_none());
}

#[test]
fn less_is_remembered_of_a_large_state_that_changes_often() {
    let remembered = |bytes: usize, period: u64| {
        let mut world = zoneweave_engine::PublicWorld::new(Tick(0), 210).with_short_history(60);
        let mut slot = 0;
        for tick in 1..=300 {
            world.begin(Tick(tick));
            let state = ("x".repeat(bytes), tick / period);
            slot = world.show(Default::default(), true, Tick(tick), Body::default(), &state);
        }
        300 - world[slot].history.earliest().since.0
    };
    assert_eq!([remembered(100, 1), remembered(30_000, 1), remembered(30_000, 30)], [210, 60, 210]);
}

#[test]
fn a_change_to_a_skipped_field_is_no_version() {
    #[derive(zoneweave::State, Clone, Debug, PartialEq)]
    struct Cached(#[state(skip)] u8);

    let (mut history, body) =
        (StateHistory::new(Tick(1), Body::default(), Cached(0), 0), Body::default());
    assert!(!history.record((Tick(2), Tick(2)), body, Some(&Cached(1)), &mut BitWriter::default()));
}
