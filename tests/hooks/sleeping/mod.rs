//! Entities that sleep until a player is near, what commits leave out, and sight ranges.

mod commits;
mod moor;
mod sight;
mod storm;

use zoneweave_sim::internals::*;

use self::moor::*;
use crate::puppet::{ms, secs};

fn sleeper(east_m: i32) -> Beast {
    Beast { near_m: Some(20), ..beast(east_m) }
}

#[test]
fn sleepers_on_both_sides_of_a_border_wake_alike_even_after_a_crash() {
    let mut stage = Stage::new(row(2).check_determinism());
    let client = stage.join(1, "10");
    let sleepers = [240, 266].map(|east_m| spawn(&mut stage, client, sleeper(east_m)));
    stage.run(secs(1));
    crash(&mut stage, zone(1));
    stage.run(secs(3));
    assert!(stage.machine(zone(1)).unwrap().1.is_dormant());
    stage.command(client, &Act::Warp(210));
    stage.run(secs(1));
    assert_eq!(sleepers.map(|id| count(&stage, id)), [0, 0]);

    stage.command(client, &Act::Warp(253));
    stage.run(secs(2));
    assert_eq!(sleepers.map(|id| stage.entity(id).unwrap().0), [zone(0), zone(1)]);
    assert_eq!(sleepers.map(|id| count(&stage, id)), [1, 1]);
    let ticks = wakes(&mut stage, client);
    assert!(matches!(ticks[..], [west, east] if east.since(west) <= 1), "{ticks:?}");
}

#[test]
fn a_sleeper_that_is_carried_up_to_a_player_wakes() {
    let mut stage = Stage::new(row(2));
    let client = stage.join(1, "300");
    let look = Look { is_carrier: true, ..Look::default() };
    let ship = spawn(&mut stage, client, Beast { look, speed_mm: 500, ..beast(200) });
    let rider = spawn(&mut stage, client, sleeper(200));
    send(&mut stage, client, rider, Act::Board(ship));
    assert!(stage.run_until(secs(8), |stage| {
        stage.entity(rider).is_some_and(|(_, rider)| *rider.private() > 0)
    }));
    assert!(stage.entity(rider).unwrap().1.body().pos.within(1000, at(280)));
}

#[test]
fn a_zone_of_sleepers_unloads_and_they_wake_when_a_player_comes() {
    let mut stage = Stage::new(row(8).always_loaded(0).unload_after(secs(2)));
    let client = stage.join(1, "10");
    let id = spawn(&mut stage, client, sleeper(1800));
    stage.run(secs(15));
    assert!(!stage.is_loaded(zone(7)));
    stage.command(client, &Act::Warp(1785));
    stage.run(ms(500));
    assert_eq!((stage.entity(id).unwrap().0, count(&stage, id)), (zone(7), 1));
}
