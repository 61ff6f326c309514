//! Commits leave out idle wakes and unseen drift, and lose no wake by it.

use super::moor::*;
use super::sleeper;
use crate::puppet::{ms, secs};

/// How often the second zone commits in 2 s, once it has such beasts, with a player so far east.
fn commits(player_m: i32, beast: Beast) -> u64 {
    let mut stage = Stage::new(row(4));
    let client = stage.join(1, &player_m.to_string());
    spawn(&mut stage, client, beast);
    stage.run(secs(2));
    let before = stage.commits_of(zone(1));
    stage.run(secs(2));
    stage.commits_of(zone(1)) - before
}

#[test]
fn monsters_that_only_think_write_nothing() {
    assert_eq!(commits(10, Beast { habit: Habit::Idle(5), count: 200, ..beast(300) }), 0);
    assert!(commits(10, Beast { habit: Habit::Count(5), ..beast(300) }) >= 3);
}

#[test]
fn drift_is_written_only_while_a_player_can_see_it() {
    let drifter = Beast { speed_mm: 10, ..beast(300) };
    assert_eq!(commits(10, drifter.clone()), 0);
    assert!(commits(250, drifter.clone()) >= 3);
    let look = Look { sight_m: Some(650), ..Look::default() };
    assert!(commits(900, Beast { look, ..drifter }) >= 3);
}

#[test]
fn a_monster_whose_wakes_were_left_out_goes_on_after_a_crash_and_keeps_its_time_in_a_move() {
    let mut stage = Stage::new(row(2));
    let client = stage.join(1, "250");
    spawn(&mut stage, client, Beast { habit: Habit::Idle(60), ..beast(300) });
    stage.run(secs(5));
    crash(&mut stage, zone(1));
    wakes(&mut stage, client);
    stage.run(secs(3));
    stage.drain(stage.node_of(zone(1)).unwrap());
    stage.run(secs(5));
    let ticks = wakes(&mut stage, client);
    assert!(ticks.len() >= 3, "{ticks:?}");
    assert!(ticks.windows(2).all(|pair| pair[1].since(pair[0]) >= 60), "{ticks:?}");
}

#[test]
fn a_wake_that_a_passing_player_set_off_outlives_a_crash() {
    let mut stage = Stage::new(row(2));
    let client = stage.join(1, "250");
    let id = spawn(&mut stage, client, Beast { habit: Habit::Fuse(180), ..sleeper(280) });
    stage.run(secs(1));
    stage.command(client, &Act::Warp(261));
    stage.run(ms(200));
    stage.command(client, &Act::Warp(10));
    stage.run(secs(1));
    crash(&mut stage, zone(1));
    assert_eq!(count(&stage, id), 0);
    stage.run(secs(2));
    assert_eq!(count(&stage, id), 1);
}

#[test]
fn a_crash_does_not_repeat_a_wake_whose_tell_was_saved() {
    let mut stage = Stage::new(row(2));
    let client = stage.join(1, "10");
    let counters = [false, true].map(|is_far| {
        let to = spawn(&mut stage, client, Beast { near_m: Some(1), ..beast(400) });
        let habit = Habit::Tell { period: 1500, to, is_far };
        let teller = spawn(&mut stage, client, Beast { habit, near_m: Some(1), ..beast(400) });
        stage.run(ms(500));
        send(&mut stage, client, teller, Act::WakeSoon);
        to
    });
    stage.run(secs(3));
    assert_eq!(counters.map(|id| count(&stage, id)), [1, 1]);
    crash(&mut stage, zone(1));
    assert_eq!(counters.map(|id| count(&stage, id)), [1, 1]);
}

#[test]
fn unseen_drift_keeps_step_with_a_timer_in_game_time_through_a_crash() {
    let mut stage = Stage::new(row(2));
    let client = stage.join(1, "10");
    let cart = spawn(&mut stage, client, Beast { speed_mm: 100, ..sleeper(400) });
    send(&mut stage, client, cart, Act::After(10_000, Act::Stop.into()));
    stage.run(secs(8));
    crash(&mut stage, zone(1));
    stage.run(secs(4));
    // It goes 3 m a second, and a crash may lose one.
    let body = *stage.entity(cart).unwrap().1.body();
    assert!(body.vel.x == 0 && body.pos.within(3500, at(430)), "{body:?}");
}
