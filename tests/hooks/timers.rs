//! Timers fire once and on time, wherever their entity has gone and however the store's clock is set.

use zoneweave::{Clock, EntityId};
use zoneweave_cluster::Count;
use zoneweave_cluster::recording::replay;
use zoneweave_proto::admin_request::Kind;
use zoneweave_sim::internals::*;
use zoneweave_testkit::{ClientId, Cluster};

use super::puppet::*;

const HOUR_MS: i64 = 3_600_000;

/// Notes 0 now, 1 in game time and 2 in wall time.
fn both(millis: u64) -> Act {
    let timers = [Act::Timer(Clock::Game, millis, 1), Act::Timer(Clock::Wall, millis, 2)];
    Act::All([Act::Note(0)].into_iter().chain(timers).collect())
}

/// Requires that each timer of `both` has fired once, and returns how many milliseconds each took.
#[track_caller]
fn took(stage: &mut Stage, id: EntityId) -> (u64, u64) {
    let mut notes = stored(stage, id).notes;
    notes.sort();
    let [(0, start), (1, game), (2, wall)] = notes[..] else { panic!("{notes:?}") };
    (game - start, wall - start)
}

#[test]
fn timers_fire_once_and_in_order_through_handoffs_moves_and_crashes() {
    for seed in 0..4 {
        let mut stage = Cluster::new(two_zones().seed(seed).check_determinism());
        let client = join(&mut stage, 1, 250);
        let clock = |n| if n % 2 == 0 { Clock::Game } else { Clock::Wall };
        let timers = (0..200).map(|n| Act::Timer(clock(n), u64::from(n) * 70, n));
        stage.command(client, &Act::All(timers.collect()));
        pace(&mut stage, client);
        for zone in [WEST, EAST] {
            stage.run(ms(2000 + seed * 130));
            stage.add_node();
            stage.drain(stage.node_of(zone).unwrap());
            stage.run(ms(1000 + seed * 170));
            crash(&mut stage, zone);
            stage.run(secs(3));
        }
        stage.run(secs(12));
        let fired = notes(&mut stage, player(1));
        for parity in 0..2 {
            let mine = fired.iter().copied().filter(|n| n % 2 == parity);
            assert!(mine.eq((parity..200).step_by(2)), "seed {seed}: {fired:?}");
        }
        assert!(stage.count(Count::Handoff) > 10 && stage.count(Count::ZoneStopped) >= 2);
    }
}

#[test]
fn handoffs_and_zone_moves_cost_a_timer_no_time() {
    let mut stage = Cluster::new(two_zones());
    let client = join(&mut stage, 1, 250);
    let sleeper = stage.command(client, &Act::Spawn(100, Look::default())).unwrap();
    stage.command(client, &Act::All(vec![both(8000), send(sleeper, both(8000))]));
    pace(&mut stage, client);
    stage.run(secs(3));
    stage.drain(stage.node_of(WEST).unwrap());
    stage.run(secs(6));
    assert_eq!([player(1), sleeper].map(|id| took(&mut stage, id)), [(8000, 8000); 2]);
    assert!(stage.count(Count::Handoff) > 10 && stage.nodes().len() == 1);
}

#[test]
fn game_time_stops_while_a_player_is_offline_even_if_they_get_mail() {
    let mut stage = Cluster::new(two_zones());
    let (client, friend) = (join(&mut stage, 1, 100), join(&mut stage, 2, 400));
    stage.command(client, &both(5000));
    stage.run(secs(2));
    rest(&mut stage, client);
    stage.run(secs(10));
    stage.command(friend, &send(player(1), Act::Stir));
    stage.run(secs(10));
    assert_eq!(notes(&mut stage, player(1)), [0]);
    stage.join(1, "");
    stage.run(secs(4));
    let (game, wall) = took(&mut stage, player(1));
    assert!((22_500..23_200).contains(&wall), "it fires at the login, not after {wall} ms");
    assert!((2800..=3000).contains(&(game - wall)), "3 s were left, not {} ms", game - wall);
}

#[test]
fn game_time_stops_while_the_world_is_down_and_wall_time_does_not() {
    for (clean, most_late_ms) in [(true, 400), (false, 5000 + 400)] {
        let mut stage = Cluster::new(two_zones().nodes(1));
        let client = join(&mut stage, 1, 100);
        let sleeper = stage.command(client, &Act::Spawn(100, Look::default())).unwrap();
        stage.command(client, &send(sleeper, both(40_000)));
        rest(&mut stage, client);
        stage.run(secs(18));
        let node = stage.nodes()[0];
        if clean {
            stage.drain(node)
        } else {
            stage.kill(node)
        }
        stage.run(secs(10));
        stage.add_node();
        stage.run(secs(30));
        let (game, wall) = took(&mut stage, sleeper);
        assert_eq!(wall, 40_000);
        assert!((49_900..50_000 + most_late_ms).contains(&game), "{game} ms, clean: {clean}");
    }
}

#[test]
fn game_time_runs_for_a_sleeper_that_waits_to_be_handed_off() {
    let mut stage = Cluster::new(two_zones());
    let client = join(&mut stage, 1, 100);
    let sleeper = stage.command(client, &Act::Spawn(100, Look::default())).unwrap();
    stage.isolate_zone(EAST, secs(5));
    stage.run(secs(1));
    stage.command(client, &send(sleeper, Act::All(vec![both(8000), Act::Warp(400)])));
    stage.run(secs(3));
    assert_eq!(stage.entity(sleeper).unwrap().0, WEST);
    stage.run(secs(12));
    assert_eq!((stage.entity(sleeper).unwrap().0, took(&mut stage, sleeper)), (EAST, (8000, 8000)));
}

#[test]
fn a_cancelled_timer_never_fires_and_one_too_many_is_refused() {
    let mut stage = Cluster::new(two_zones());
    let client = join(&mut stage, 1, 100);
    let acts = vec![Act::Timer(Clock::Game, u64::MAX, 9); 200];
    stage.command(client, &Act::All(acts));
    let timer = |note| Act::Timer(Clock::Wall, 1000, note);
    let acts = [vec![timer(1); 55], vec![timer(2), timer(3), Act::Cancel(1)]].concat();
    stage.command(client, &Act::All(acts));
    stage.run(secs(2));
    assert_eq!(heard(&mut stage, client), ["too many"]);
    assert_eq!(notes(&mut stage, player(1)), [2]);
    assert_eq!(stage.entity(player(1)).unwrap().1.timers().count(), 200);
}

/// Requires that a hook's time of day is the store's.
#[track_caller]
fn assert_time_of_day(stage: &mut Stage, client: ClientId) {
    stage.command(client, &Act::Date);
    let id = stage.client(client).me().unwrap().id;
    let (_, told_ms) = stored(stage, id).notes.pop().unwrap();
    let error_ms = told_ms.abs_diff(stage.copy_store().1 / 1000);
    assert!(error_ms < 200, "off by {error_ms} ms");
}

#[test]
fn the_time_of_day_follows_the_stores_clock_and_wall_timers_keep_real_time() {
    let steps = [HOUR_MS, -HOUR_MS, 24 * 400 * HOUR_MS, 5000];
    for (step_ms, away) in steps.into_iter().flat_map(|step| [(step, false), (step, true)]) {
        let mut stage = Cluster::new(two_zones());
        let [early, late, reader] = [1, 2, 3].map(|n| join(&mut stage, n, 100 * n as i32));
        let start = stage.now();
        stage.command(early, &both(20_000));
        let step = |stage: &mut Stage, by_ms| {
            stage.stop_store(secs(if away { 3 } else { 0 }));
            stage.run(secs(1));
            stage.step_store_clock(by_ms);
            stage.run(secs(4));
            assert_time_of_day(stage, reader);
        };
        step(&mut stage, step_ms);
        stage.command(late, &both(10_000));
        step(&mut stage, -step_ms);
        stage.run(start + ms(19_900) - stage.now());
        assert_eq!(notes(&mut stage, player(1)), [0], "{step_ms} ms");
        stage.run(secs(1));
        let took = [1, 2].map(|n| took(&mut stage, player(n)));
        assert_eq!(took, [(20_000, 20_000), (10_000, 10_000)], "{step_ms} ms");
    }
}

#[test]
fn a_world_that_starts_in_the_wrong_hour_follows_the_correction_and_still_replays() {
    let (store, now_us) = Cluster::<Puppet>::new(two_zones()).copy_store();
    let mut stage = Cluster::reopen(two_zones(), (store, now_us + HOUR_MS as u64 * 1000));
    let client = join(&mut stage, 1, 100);
    assert_time_of_day(&mut stage, client);
    stage.admin(WEST, None, Kind::Record(true));
    let timed = join(&mut stage, 2, 100);
    stage.command(timed, &both(3000));
    stage.step_store_clock(-HOUR_MS);
    stage.run(secs(4));
    assert_eq!(took(&mut stage, player(2)), (3000, 3000));
    assert_time_of_day(&mut stage, client);

    stage.run(secs(2));
    let stop = stage.admin(WEST, None, Kind::Record(false));
    stage.run(secs(1));
    let recording = stage.admin_result(stop).cloned().unwrap().unwrap().saved;
    assert!(replay::<Puppet>(&Default::default(), &recording).unwrap().hashes > 100);
    crash(&mut stage, WEST);
    stage.run(secs(4));
    assert_time_of_day(&mut stage, client);
}

#[test]
fn wall_timers_count_skipped_time_and_game_timers_do_not() {
    let mut stage = Cluster::new(two_zones());
    let client = join(&mut stage, 1, 100);
    stage.command(client, &both(60_000));
    stage.skip_time(secs(3600));
    stage.run(secs(3));
    assert_eq!(notes(&mut stage, player(1)), [0, 2]);
}
