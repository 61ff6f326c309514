//! Carriers: how a ride begins and ends, what it costs, and what riders see.

pub mod sea;
mod voyages;

use std::collections::BTreeMap;
use std::sync::{Arc, Mutex};

use zoneweave::{Deck, EntityId, Vec3};
use zoneweave_client::ClientEvent;
use zoneweave_testkit::{ClientId, Plan};

use self::sea::*;
use crate::puppet::*;

const PIER: Vec3 = at(100, 85);
const BERTH: Vec3 = at(100, 100);
const BOW: Vec3 = at(10, 0);

/// Player 1 has come from the pier to the bow of a ship that lies still. Player 2 stands on the pier.
fn harbour(plan: Plan) -> (Stage, [ClientId; 2], EntityId) {
    let mut stage = Stage::new(plan);
    let [ada, bo] = [1, 2].map(|number| join_at(&mut stage, number, PIER));
    let ship = build(&mut stage, bo, BERTH);
    order(&mut stage, ada, Order::Board(ship, BOW));
    assert_eq!(
        (carrier_of(&stage, player(1)), pos_of(&stage, player(1))),
        (Some(ship), BERTH + BOW)
    );
    (stage, [ada, bo], ship)
}

#[test]
fn boarding_is_refused_with_the_reason() {
    let (mut stage, [_, bo], ship) = harbour(two_zones());
    let far = order(&mut stage, bo, Order::Build(at(500, 100), true)).unwrap();
    for (carrier, place) in [(far, BOW), (player(1), BOW), (ship, at(13, 0))] {
        order(&mut stage, bo, Order::Board(carrier, place));
    }
    let tender = build(&mut stage, bo, BERTH);
    stage.command(bo, &send(tender, Act::Sea(Order::Board(ship, BOW))));
    stage.run(ms(500));
    assert_eq!(heard(&mut stage, bo), ["NotInReach", "NotACarrier", "OffDeck"]);
    assert_eq!([player(2), tender].map(|id| carrier_of(&stage, id)), [None, None]);
}

#[test]
fn a_ride_ends_by_stepping_off_by_a_teleport_at_the_edge_and_with_the_ship() {
    let (mut stage, [ada, bo], ship) = harbour(two_zones());
    let state = |stage: &Stage| (carrier_of(stage, player(1)), pos_of(stage, player(1)));
    order(&mut stage, ada, Order::StepOff);
    assert_eq!(state(&stage), (None, BERTH + BOW));

    order(&mut stage, ada, Order::Board(ship, BOW));
    order(&mut stage, ada, Order::Teleport(BERTH));
    assert_eq!(state(&stage), (None, BERTH));

    order(&mut stage, ada, Order::Board(ship, BOW));
    stage.script(ada, |_| 100);
    assert!(stage.run_until(secs(2), |stage| state(stage).0.is_none()));
    assert!(state(&stage).1.within(200, BERTH + Vec3::new(RADIUS_MM, 0, 0)));
    stage.script(ada, |_| 0);
    stage.run(ms(500));

    order(&mut stage, ada, Order::Board(ship, BOW));
    stage.events(bo);
    stage.command(bo, &send(ship, Act::Despawn));
    stage.run(ms(500));
    assert_eq!(state(&stage), (None, BERTH + BOW));
    assert_eq!(stage.client(bo).other(player(1)).unwrap().pos, BERTH + BOW);
    let has_left = |event: &_| matches!(event, ClientEvent::Left(id) if *id == player(1));
    assert!(!stage.events(bo).iter().any(has_left));
}

#[test]
fn cargo_drifts_over_the_deck_and_a_teleport_of_the_ship_takes_all_along() {
    let (mut stage, [_, bo], ship) = harbour(two_zones());
    let cargo = stow(&mut stage, bo, ship, Vec3::ZERO);
    stage.command(bo, &send(ship, Act::Sea(Order::Sail(1 << 14, 0))));
    stage.command(bo, &send(cargo, Act::Sea(Order::Push(Vec3::new(0, 20, 0)))));
    stage.command(bo, &send(ship, Act::Sea(Order::Teleport(at(450, 50)))));
    stage.run(secs(1));
    assert_eq!(
        (stage.entity(player(1)).unwrap().0, pos_of(&stage, player(1))),
        (EAST, at(450, 60))
    );
    // The ship heads north, so a push to the north is towards its bow.
    let (zone, cargo) = stage.entity(cargo).unwrap();
    let place = cargo.ride().unwrap().pos;
    assert!(zone == EAST && place.x > 600 && place.y == 0, "{place:?}");
    assert_eq!(cargo.body().pos, at(450, 50) + Vec3::new(0, place.x, 0));
}

#[test]
fn one_who_boards_over_a_border_goes_to_the_ship_s_zone() {
    let mut stage = Stage::new(two_zones());
    let ada = join_at(&mut stage, 1, at(240, 100));
    let ship = build(&mut stage, ada, at(260, 100));
    assert!(
        stage.run_until(secs(2), |stage| stage.entity(ship).is_some_and(|(zone, _)| zone == EAST))
    );
    order(&mut stage, ada, Order::Board(ship, at(-11, 0)));
    stage.run(secs(2));
    assert_eq!(stage.client(ada).zone(), Some(EAST));
    assert_eq!(
        (carrier_of(&stage, player(1)), pos_of(&stage, player(1))),
        (Some(ship), at(249, 100))
    );
    assert_eq!(stage.client(ada).stats().handoffs, 1);
}

#[test]
fn an_offline_rider_comes_back_aboard_or_else_where_they_boarded() {
    let (mut stage, [ada, bo], ship) = harbour(two_zones());
    rest(&mut stage, ada);
    stage.command(bo, &send(ship, Act::Sea(Order::Teleport(at(130, 100)))));
    let ada = stage.join(1, "");
    stage.run(ms(200));
    assert_eq!(
        (carrier_of(&stage, player(1)), pos_of(&stage, player(1))),
        (Some(ship), at(140, 100))
    );

    rest(&mut stage, ada);
    stage.command(bo, &send(ship, Act::Sea(Order::Teleport(at(500, 100)))));
    stage.run(secs(1));
    stage.join(1, "");
    stage.run(ms(200));
    assert_eq!((carrier_of(&stage, player(1)), pos_of(&stage, player(1))), (None, PIER));
}

#[test]
fn a_rider_comes_back_from_an_instance_aboard_or_else_where_they_boarded() {
    let (mut stage, [ada, bo], ship) = harbour(two_zones());
    let zone = |stage: &Stage| stage.entity(player(1)).map(|(zone, _)| zone);
    for (to, back) in [(at(130, 100), (Some(ship), at(140, 100))), (at(500, 100), (None, PIER))] {
        stage.command(ada, &Act::Enter(format!("cabin{}", to.x)));
        assert!(stage.run_until(secs(5), |stage| zone(stage).is_some_and(|zone| zone != WEST)));
        assert_eq!(carrier_of(&stage, player(1)), None);
        stage.command(bo, &send(ship, Act::Sea(Order::Teleport(to))));
        stage.run(secs(1));
        order(&mut stage, ada, Order::GoHome);
        assert!(stage.run_until(secs(5), |stage| zone(stage) == Some(WEST)));
        stage.run(secs(1));
        assert_eq!((carrier_of(&stage, player(1)), pos_of(&stage, player(1))), back);
    }
}

#[test]
fn the_rider_of_a_ship_that_a_crash_loses_is_back_where_they_boarded() {
    let mut stage = Stage::new(two_zones().linger(secs(30)));
    let ada = join_at(&mut stage, 1, PIER);
    let ship = order(&mut stage, ada, Order::Build(BERTH, false)).unwrap();
    stage.run(ms(200));
    order(&mut stage, ada, Order::Board(ship, BOW));
    assert_eq!(carrier_of(&stage, player(1)), Some(ship));
    crash(&mut stage, WEST);
    stage.run(secs(6));
    assert_eq!((carrier_of(&stage, player(1)), pos_of(&stage, player(1))), (None, PIER));
    assert_eq!(stage.client(ada).drawn_position(), Some(PIER));
}

#[test]
fn a_concealed_ship_hides_its_riders_and_is_seen_by_them() {
    let (mut stage, [ada, bo], ship) = harbour(two_zones());
    for cloaked in [true, false] {
        let look = Look { name: "ship".into(), cloaked, ..Look::default() };
        stage.command(bo, &send(ship, Act::Wear(look)));
        stage.run(ms(500));
        assert!(stage.client(ada).other(ship).is_some());
        assert_eq!([ship, player(1)].map(|id| stage.client(bo).other(id).is_some()), [!cloaked; 2]);
    }
}

#[test]
fn standing_on_a_turning_deck_costs_no_bandwidth() {
    let bytes_with = |riders: i32| {
        let (mut stage, [_, bo], ship) = harbour(two_zones());
        (0..riders).for_each(|n| _ = stow(&mut stage, bo, ship, at(n, 2)));
        sail(&mut stage, bo, ship, 232, 333);
        stage.run(secs(1));
        let before = stage.client(bo).stats().bytes_down;
        stage.run(secs(3));
        stage.client(bo).stats().bytes_down - before
    };
    let (none, ten) = (bytes_with(0), bytes_with(10));
    assert!(ten <= none + none / 10, "{ten} bytes against {none}");
}

#[test]
fn a_rider_never_loses_sight_of_a_ship_that_others_see_only_from_near() {
    let (mut stage, [ada, bo], ship) = harbour(two_zones().link("rtt=150ms"));
    refit(&mut stage, ada, ship, "skiff");
    let corrections = stage.client(ada).stats().corrections;
    let jump = Act::Sea(Order::Teleport(at(160, 100)));
    for act in [jump, Act::Sea(Order::Sail(0, 3000))] {
        stage.client_mut(ada).command(&send(ship, act)).unwrap();
        assert!(!stage.run_until(secs(2), |stage| stage.client(ada).other(ship).is_none()));
        assert!(stage.client(bo).other(ship).is_none());
    }
    let stats = stage.client(ada).stats();
    assert_eq!((stats.handoffs, stats.corrections), (1, corrections));
}

#[test]
fn the_course_of_the_largest_ship_is_saved_for_one_who_rides_far_from_its_middle() {
    let (mut stage, [ada, bo], ship) = harbour(two_zones().view_radius(30));
    rest(&mut stage, bo);
    refit(&mut stage, ada, ship, "ark");
    order(&mut stage, ada, Order::Board(ship, at(0, 95)));
    stage.command(ada, &send(ship, Act::Sea(Order::Sail(0, 200))));
    stage.run(secs(5));
    let deck = stage.client(ada).other(ship).unwrap().deck().unwrap();
    assert_eq!(deck.radius_mm, Deck::MAX_RADIUS_MM);
    assert!(stored_pos(&mut stage, ship).within(10_000, pos_of(&stage, ship)));
}

#[test]
fn a_zone_that_unloads_saves_cargo_where_its_ship_has_taken_it() {
    let (mut stage, [ada, bo], ship) = harbour(two_zones().always_loaded(0).unload_after(secs(1)));
    let cargo = stow(&mut stage, bo, ship, BOW);
    stage.run(secs(1));
    stage.command(bo, &send(ship, Act::Sea(Order::Teleport(at(30, 30)))));
    [ada, bo].into_iter().for_each(|client| rest(&mut stage, client));
    assert!(stage.run_until(secs(20), |stage| stage.loaded_zones().is_empty()));
    assert_eq!(stored_pos(&mut stage, cargo), at(30, 30) + BOW);
}

fn stored_pos(stage: &mut Stage, id: EntityId) -> Vec3 {
    let mut pos = None;
    stage.audit_with(|entity| {
        if entity.id() == id {
            pos = Some(entity.body().pos);
        }
    });
    pos.unwrap()
}

#[test]
fn a_rider_s_first_hook_finds_them_where_the_ship_is_now() {
    let (mut stage, [ada, bo], ship) = harbour(two_zones());
    stow(&mut stage, bo, ship, BOW);
    rest(&mut stage, ada);
    stage.command(bo, &send(ship, Act::Sea(Order::Teleport(at(130, 100)))));
    stage.run(ms(200));
    stage.join(1, "");
    // `joined` counts the others within 5 m, which is the cargo.
    assert_eq!(stage.entity(player(1)).unwrap().1.hidden().company.last(), Some(&1));
}

/// Requires that each of a client's shots is judged within 5 cm of where it drew the target.
fn check_shots(stage: &mut Stage, shooter: ClientId, target: EntityId) {
    let drawn = Arc::new(Mutex::new(BTreeMap::new()));
    let notes = drawn.clone();
    stage.script(shooter, move |sight| {
        let find = |id| sight.others().find(|other| other.id == id).unwrap();
        let offset = match sight.me.ride {
            Some(ride) => {
                let ship = find(ride.carrier);
                ship.deck().unwrap().to_local(find(target).pos - ship.pos) - ride.pos
            }
            None => find(target).pos - sight.me.body.pos,
        };
        notes.lock().unwrap().insert(sight.tick.0 as i32, offset);
        0
    });
    stage.command(shooter, &Act::Reflex(vec![Act::Sea(Order::Sight(target))]));
    stage.run(secs(1));
    stage.events(shooter);
    stage.run(secs(2));
    let shots = heard(stage, shooter);
    assert!(shots.len() > 50);
    for shot in shots {
        let parts: Vec<i32> = shot.split(' ').map(|part| part.parse().unwrap()).collect();
        let (judged, drawn) =
            (Vec3::new(parts[1], parts[2], parts[3]), drawn.lock().unwrap()[&parts[0]]);
        assert!(
            (judged - drawn).length() <= 50,
            "{target}: judged at {judged:?}, drawn at {drawn:?}"
        );
    }
}

#[test]
fn shots_from_and_at_a_ship_and_a_lift_are_judged_against_what_was_drawn() {
    let ship_s = Act::Habit(vec![Act::Sea(Order::Sail(232, 333))]);
    let lift_s = Act::Sea(Order::Push(Vec3::new(0, 0, 100)));
    for motion in [ship_s, lift_s] {
        let (mut stage, [ada, bo], ship) = harbour(two_zones().link("rtt=150ms"));
        let cy = join_at(&mut stage, 3, PIER);
        order(&mut stage, cy, Order::Board(ship, at(0, 5)));
        stage.script(cy, |sight| if sight.tick.0 % 40 < 20 { 150 } else { -150 });
        stage.command(bo, &send(ship, motion));
        // Ada stands on the deck, Cy walks on it, and Bo stands ashore.
        for (shooter, target) in [(ada, 3), (ada, 2), (bo, 3)] {
            check_shots(&mut stage, shooter, player(target));
        }
        assert_eq!(pos_of(&stage, player(1)).z, pos_of(&stage, ship).z);
    }
}
