//! What goes on in a zone while it is unloaded: its timers, its mail and its game time.

use zoneweave::{Clock, EntityId, ZoneId};
use zoneweave_testkit::ClientId;

use super::wilds::*;
use crate::puppet::{ms, secs};

const FAR: ZoneId = ZoneId::at(12, 12);

/// A player has seen a monster of the far zone, and has gone elsewhere.
fn after_a_visit() -> (Land, ClientId, EntityId) {
    let mut land = Land::new(plan(16));
    let client = land.join(1, &login_at(middle(FAR)));
    land.run(secs(1));
    let is_south_west = |id: &_| land.entity(*id).unwrap().1.body().pos == middle(FAR) - at(16, 16);
    let monster = monsters(&land, FAR).into_iter().find(is_south_west).unwrap();
    land.command(client, &Act::Warp(middle(ZoneId::at(2, 2))));
    wait_for_unload(&mut land);
    (land, client, monster)
}

/// Waits until the far zone and all around it have unloaded.
#[track_caller]
fn wait_for_unload(land: &mut Land) {
    let is_done = |land: &mut Land| land.loaded_zones().iter().all(|zone| zone.column() < 8);
    assert!(land.run_until(secs(15), is_done), "{:?}", land.loaded_zones());
}

fn send(land: &mut Land, client: ClientId, to: EntityId, act: Act) {
    land.client_mut(client).command(&Act::Send(to, 0, act.into())).unwrap();
}

/// Sets a timer of each clock, and lets the zone unload.
fn set_timers(land: &mut Land, client: ClientId, monster: EntityId) {
    send(land, client, monster, Act::Timer(Clock::Wall, 30_000, 1));
    send(land, client, monster, Act::Timer(Clock::Game, 31_000, 2));
    land.run(secs(1));
    wait_for_unload(land);
}

/// How many ticks late each timer was.
fn lateness(land: &mut Land, monster: EntityId) -> Vec<u64> {
    let notes = notes(land, monster);
    assert!(notes.iter().all(|note| note.monsters == AROUND as u32), "{notes:?}");
    notes.iter().map(|note| note.tick.0 - note.due.unwrap().0).collect()
}

#[test]
fn letters_for_an_unloaded_zone_come_promptly_and_in_order() {
    let (mut land, client, monster) = after_a_visit();
    let began = land.now();
    send(&mut land, client, monster, Act::Note(1, None));
    let mut took = None;
    for number in 2..=20 {
        send(&mut land, client, monster, Act::Note(number, None));
        land.run(ms(25));
        if land.entity(monster).is_some_and(|(_, monster)| monster.hidden().notes.len() > 1) {
            took.get_or_insert(land.now() - began);
        }
    }
    println!("the first took {took:?}");
    assert!(took.is_some_and(|took| took <= ms(300)), "{took:?}");
    wait_for_unload(&mut land);
    let notes = notes(&mut land, monster);
    assert!(notes.iter().map(|note| note.number).eq(1..=20), "{notes:?}");
    assert!(notes.iter().all(|note| note.monsters == AROUND as u32), "{notes:?}");
}

#[test]
fn an_entity_that_dashes_towards_unloaded_ground_sees_it_at_every_step() {
    let (mut land, client, monster) = after_a_visit();
    // From where it stands, it sees nothing of the zones to the east.
    let start = middle(FAR) - at(16, 16);
    send(&mut land, client, monster, Act::Dash(15_000, 3));
    land.run(secs(2));
    assert_eq!(land.entity(monster).unwrap().1.body().pos, start + at(45, 0));
    let seen = Vec::from_iter(notes(&mut land, monster).iter().map(|note| note.monsters));
    assert_eq!(seen, [4, 5, 4, 6]);
}

#[test]
fn timers_of_both_clocks_fire_on_their_tick() {
    let (mut land, client, monster) = after_a_visit();
    set_timers(&mut land, client, monster);
    land.client_mut(client).leave();
    land.run(secs(30));
    assert_eq!(lateness(&mut land, monster), [0, 0]);
    assert!(land.run_until(secs(15), |land| land.loaded_zones().is_empty()));
}

#[test]
fn game_time_stops_while_the_cluster_is_down() {
    let (mut land, client, monster) = after_a_visit();
    set_timers(&mut land, client, monster);
    land.client_mut(client).leave();
    land.nodes().into_iter().for_each(|node| land.kill(node));
    land.run(secs(10));
    land.add_node();
    land.run(secs(35));
    let late = lateness(&mut land, monster);
    assert!(matches!(late[..], [0, 300..=320]), "{late:?}");
}

#[test]
fn a_zone_that_is_loaded_only_to_be_seen_writes_nothing_and_keeps_its_transients() {
    let (mut land, client, _) = after_a_visit();
    let beside = ZoneId::at(13, 12);
    let commits = land.commits_of(beside);
    land.command(client, &Act::Warp(middle(FAR)));
    land.run(secs(1));
    assert_eq!(land.entities().iter().filter(|(zone, _)| *zone == beside).count(), 5);
    land.command(client, &Act::Warp(middle(ZoneId::at(2, 2))));
    wait_for_unload(&mut land);
    assert_eq!(land.commits_of(beside), commits);
}

#[test]
fn a_draining_node_passes_on_no_zone_that_nobody_needs() {
    let mut land = Land::new(plan(16).unload_after(secs(600)));
    let client = land.join(1, &login_at(middle(FAR)));
    land.run(secs(1));
    land.command(client, &Act::Warp(middle(ZoneId::at(2, 2))));
    land.run(secs(12));
    let node = land.node_of(FAR).expect("a zone that was lately used");
    land.drain(node);
    land.run(secs(3));
    assert!(!land.nodes().contains(&node) && !land.is_loaded(FAR));
    assert!(land.is_loaded(ZoneId::at(2, 2)));
}
