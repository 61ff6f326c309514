//! Each entity is seen from as far as the game says, over any number of borders.

use std::collections::BTreeSet;

use zoneweave::EntityId;
use zoneweave_client::ClientEvent;
use zoneweave_sim::internals::*;
use zoneweave_testkit::{ClientId, Plan};

use super::moor::*;
use crate::puppet::{ms, secs};

fn look(sight_m: i32) -> Look {
    Look { sight_m: Some(sight_m), ..Look::default() }
}

fn seen_from(sight_m: i32, east_m: i32) -> Beast {
    Beast { look: look(sight_m), ..beast(east_m) }
}

fn sees(stage: &Stage, client: ClientId, id: EntityId) -> bool {
    stage.client(client).other(id).is_some()
}

/// A world that keeps its zones loaded, and one that unloads them.
fn plans() -> [Plan; 2] {
    [row(6), row(6).always_loaded(0).unload_after(secs(2))]
}

#[test]
fn each_entity_is_seen_from_its_own_range_and_only_the_far_seen_are_ghosted_far() {
    for plan in plans() {
        let mut stage = Stage::new(plan);
        let client = stage.join(1, "100");
        let shown = [seen_from(10, 109), beast(179), seen_from(400, 499), seen_from(9000, 799)];
        let unshown = [seen_from(10, 116), beast(186), seen_from(400, 506), seen_from(9000, 806)];
        let [shown, unshown] =
            [shown, unshown].map(|beasts| beasts.map(|beast| spawn(&mut stage, client, beast)));
        let ordinary = [400, 790].map(|east_m| spawn(&mut stage, client, beast(east_m)));
        // Long enough for the far zones to go dormant, and for a silent feed to expire.
        stage.run(secs(10));
        assert_eq!(shown.map(|id| sees(&stage, client, id)), [true; 4]);
        assert_eq!(unshown.map(|id| sees(&stage, client, id)), [false; 4]);
        assert!(stage.machine(zone(3)).unwrap().1.is_dormant());
        let public_world = stage.machine(zone(0)).unwrap().1.world().public_world();
        assert_eq!(ordinary.map(|id| public_world.slot_of(id)), [None; 2]);

        for id in shown.into_iter().chain(unshown) {
            send(&mut stage, client, id, Act::Wear(look(20)));
        }
        stage.run(secs(1));
        assert_eq!(shown.map(|id| sees(&stage, client, id)), [true, false, false, false]);
        assert_eq!(unshown.map(|id| sees(&stage, client, id)), [true, false, false, false]);
    }
}

#[test]
fn a_dragon_and_its_events_stay_in_view_while_both_it_and_the_viewer_cross_borders() {
    for plan in plans() {
        let mut stage = Stage::new(plan);
        let client = stage.join(1, "235");
        let dragon = Beast { habit: Habit::Idle(10), speed_mm: 400, ..seen_from(650, 730) };
        let dragon = spawn(&mut stage, client, dragon);
        assert!(stage.run_until(secs(1), |stage| sees(stage, client, dragon)));
        stage.script(client, |_| 250);
        wakes(&mut stage, client);
        assert!(!stage.run_until(secs(5), |stage| !sees(stage, client, dragon)));
        assert_eq!(stage.client(client).zone(), Some(zone(1)));
        assert_eq!(stage.entity(dragon).unwrap().0, zone(3));
        let ticks = wakes(&mut stage, client);
        assert!(ticks.len() >= 14 && BTreeSet::from_iter(&ticks).len() == ticks.len(), "{ticks:?}");
    }
}

#[test]
fn a_far_seen_entity_comes_into_view_at_once_after_a_teleport_and_outlasts_a_crash() {
    for plan in plans() {
        let mut stage = Stage::new(plan);
        let client = stage.join(1, "10");
        let tower = spawn(&mut stage, client, seen_from(600, 1500));
        stage.run(secs(12));
        stage.command(client, &Act::Warp(950));
        assert!(stage.run_until(ms(600), |stage| sees(stage, client, tower)));
        crash(&mut stage, zone(5));
        stage.run(secs(6));
        assert!(sees(&stage, client, tower));
    }
}

#[test]
fn far_sight_goes_on_through_a_growth_and_reaches_the_new_ground() {
    for plan in plans() {
        let mut stage = Stage::new(plan);
        let client = stage.join(1, "1000");
        let towers = [400, 1500].map(|east_m| spawn(&mut stage, client, seen_from(690, east_m)));
        stage.run(secs(4));
        stage.grow(8, 1).unwrap();
        let loses_one = |stage: &mut Stage| towers.iter().any(|id| !sees(stage, client, *id));
        // Long enough for a feed that has not started again to expire.
        assert!(!stage.run_until(secs(8), loses_one));
        let has_left = |event| matches!(event, ClientEvent::Left(_));
        assert!(!stage.events(client).into_iter().any(has_left));
        let new = spawn(&mut stage, client, seen_from(690, 1680));
        assert!(stage.run_until(secs(1), |stage| sees(stage, client, new)));
    }
}

#[test]
fn a_far_seen_entity_is_shown_only_to_those_to_whom_it_is_revealed() {
    let mut stage = Stage::new(row(3));
    let [seer, other] = [1, 2].map(|player| stage.join(player, "100"));
    stage.command(seer, &Act::Count);
    let concealed = Look { is_concealed: true, ..look(650) };
    let dragon = Beast { look: concealed.clone(), habit: Habit::Idle(10), ..beast(700) };
    let dragon = spawn(&mut stage, seer, dragon);
    for (look, is_shown) in [(concealed.clone(), false), (look(650), true), (concealed, false)] {
        send(&mut stage, seer, dragon, Act::Wear(look));
        stage.run(secs(1));
        _ = [seer, other].map(|client| wakes(&mut stage, client));
        stage.run(secs(1));
        let shown = [seer, other]
            .map(|client| (sees(&stage, client, dragon), !wakes(&mut stage, client).is_empty()));
        assert_eq!(shown, [(true, true), (is_shown, is_shown)]);
    }
}

#[test]
fn a_rider_is_seen_from_no_farther_than_its_carrier() {
    let mut stage = Stage::new(row(4));
    let client = stage.join(1, "100");
    let ship = |sight_m| Look { is_carrier: true, ..look(sight_m) };
    let carrier = spawn(&mut stage, client, Beast { look: ship(650), ..beast(700) });
    let riders = [seen_from(650, 700), beast(700)].map(|beast| spawn(&mut stage, client, beast));
    stage.run(ms(500));
    for rider in riders {
        send(&mut stage, client, rider, Act::Board(carrier));
    }
    stage.run(secs(1));
    let all = [carrier, riders[0], riders[1]];
    assert_eq!(all.map(|id| sees(&stage, client, id)), [true, true, false]);
    let visible =
        |stage: &Stage| stage.machine(zone(0)).unwrap().1.world().public_world().replicas().count();
    assert_eq!(visible(&stage), 3);
    send(&mut stage, client, carrier, Act::Wear(ship(100)));
    stage.run(secs(1));
    assert_eq!(all.map(|id| sees(&stage, client, id)), [false; 3]);
    assert_eq!(visible(&stage), 1);
}

#[test]
fn pacing_at_the_edge_of_a_short_range_is_no_flicker() {
    let mut stage = Stage::new(row(1));
    let client = stage.join(1, "100");
    let coin = spawn(&mut stage, client, seen_from(10, 115));
    let mut east = 900;
    stage.script(client, move |sight| {
        match sight.me.body.pos.x {
            ..100_000 => east = 900,
            106_000.. => east = -900,
            _ => {}
        }
        east
    });
    for is_seen in [true, false, true, false, true] {
        assert!(stage.run_until(secs(2), |stage| sees(stage, client, coin) == is_seen));
    }
    assert_eq!(stage.total(|stats| stats.flickers), 0);
}
