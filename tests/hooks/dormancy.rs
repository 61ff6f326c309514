//! A zone with nothing to do goes dormant and skips its ticks, and no game can tell.

use zoneweave::{Clock, EntityId, ZoneId};
use zoneweave_cluster::Count;
use zoneweave_sim::internals::*;
use zoneweave_testkit::{ClientId, Cluster};

use super::puppet::*;

fn is_dormant(stage: &Stage, zone: ZoneId) -> bool {
    stage.machine(zone).is_some_and(|(_, machine)| machine.is_dormant())
}

/// A player far to the west, and an entity that sleeps just over the border, in a dormant zone.
fn stage() -> (Stage, ClientId, EntityId) {
    let mut stage = Cluster::new(two_zones().check_determinism());
    let client = join(&mut stage, 1, 10);
    let sleeper = stage.command(client, &Act::Spawn(260, Look::default())).unwrap();
    stage.run(secs(8));
    assert!(is_dormant(&stage, EAST) && !is_dormant(&stage, WEST));
    assert_eq!(stage.entity(sleeper).unwrap().0, EAST);
    (stage, client, sleeper)
}

#[test]
fn mail_wakes_a_dormant_zone_at_once_and_its_timers_fire_on_time() {
    let (mut stage, client, sleeper) = stage();
    let acts = [Act::Note(0), Act::Timer(Clock::Game, 7100, 1), Act::Timer(Clock::Wall, 9300, 2)];
    stage.command(client, &Act::All(vec![Act::Note(0), send(sleeper, Act::All(acts.into()))]));
    stage.run(secs(3));
    assert!(stage.run_until(secs(1), |stage| is_dormant(stage, EAST)));
    stage.run(secs(8));
    let (sent, notes) =
        (stored(&mut stage, player(1)).notes[0].1, stored(&mut stage, sleeper).notes);
    let [(0, start), (1, game), (2, wall)] = notes[..] else { panic!("{notes:?}") };
    assert!(start - sent <= 100, "the mail took {} ms", start - sent);
    assert_eq!((game - start, wall - start), (7100, 9300));
}

#[test]
fn the_entities_of_a_dormant_zone_stay_in_view_over_the_border() {
    let (mut stage, client, sleeper) = stage();
    stage.command(client, &Act::Warp(250));
    stage.run(ms(200));
    for _ in 0..200 {
        assert!(stage.client(client).other(sleeper).is_some());
        stage.run(ms(100));
    }
}

#[test]
fn two_dormant_neighbours_keep_each_others_ghosts() {
    let (mut stage, client, sleeper) = stage();
    let resets = stage.count(Count::GhostReset);
    stage.client_mut(client).leave();
    stage.run(secs(60));
    assert!(is_dormant(&stage, WEST) && is_dormant(&stage, EAST));
    let client = join(&mut stage, 2, 250);
    stage.run(ms(200));
    for _ in 0..100 {
        assert!(stage.client(client).other(sleeper).is_some());
        stage.run(ms(100));
    }
    assert_eq!(stage.count(Count::GhostReset), resets);
}

#[test]
fn a_zone_wakes_when_a_player_arrives_and_goes_dormant_when_they_leave() {
    let (mut stage, client, _) = stage();
    stage.command(client, &Act::Warp(500));
    assert!(stage.run_until(ms(200), |stage| stage.client(client).zone() == Some(EAST)));
    stage.run(secs(8));
    assert!(is_dormant(&stage, WEST) && !is_dormant(&stage, EAST));
}

#[test]
fn an_entity_that_keeps_waking_keeps_its_zone_awake() {
    let (mut stage, client, sleeper) = stage();
    stage.command(client, &send(sleeper, Act::Habit(vec![Act::Stir])));
    stage.run(ms(200));
    assert!(!stage.run_until(secs(5), |stage| is_dormant(stage, EAST)));
}
