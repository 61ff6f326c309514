//! The gate, the ferry and the dragon, for clients that are 150 ms away.

use quest::{Keys, Look, Refusal};
use zoneweave::Vec3;

use crate::*;

const SOUTH: Keys = Keys { east: 0, north: -1, jump: false, strike: false };

fn far_away() -> Cluster {
    Cluster::new(plan().link("rtt=150ms"))
}

fn pos(cluster: &Cluster, id: ClientId) -> Vec3 {
    cluster.client(id).me().unwrap().body.pos
}

fn corrections(cluster: &Cluster, id: ClientId) -> u64 {
    cluster.client(id).stats().corrections
}

fn is_aboard(cluster: &Cluster, id: ClientId) -> bool {
    cluster.client(id).ride().is_some()
}

/// Runs to the end of the town's pier, and from there to the middle of the ferry once it is there.
fn board(cluster: &mut Cluster, id: ClientId) {
    cluster.script(id, |sight| match sight.me.ride {
        Some(ride) if ride.pos.y > -200 => Keys::default(),
        _ => SOUTH,
    });
    assert!(cluster.run_until(60 * SECOND, |cluster| is_aboard(cluster, id)));
    cluster.run(SECOND);
}

#[test]
fn the_gate_stops_a_hero_only_while_it_is_shut_and_never_corrects_them() {
    let mut cluster = far_away();
    let (ada, bo) = (join(&mut cluster, 1, (128, 76)), join(&mut cluster, 2, (127, 71)));
    assert_eq!(cluster.command(ada, &Order::SetGate(true)), Err(Refusal::TooFar));
    let before = corrections(&cluster, ada);
    cluster.script(ada, |_| Keys { jump: true, ..SOUTH });
    cluster.run(3 * SECOND);
    assert_eq!(pos(&cluster, ada).y, 68_500);

    assert_eq!(cluster.command(bo, &Order::SetGate(true)), DONE);
    assert!(cluster.run_until(2 * SECOND, |cluster| pos(cluster, ada).y < 67_000));
    cluster.script(ada, |_| Keys::default());
    assert_eq!(cluster.command(bo, &Order::SetGate(false)), DONE);
    cluster.run(SECOND);
    cluster.script(ada, |_| Keys { north: 1, ..Keys::default() });
    cluster.run(2 * SECOND);
    assert_eq!(pos(&cluster, ada).y, 67_500);
    assert_eq!(corrections(&cluster, ada), before);
}

#[test]
fn no_haste_or_jump_takes_a_hero_round_the_gate_or_into_the_water() {
    let mut harness = Harness::new(plan().tick_rate(10));
    let lake = harness.game().lake.clone().unwrap();
    let mut rng = zoneweave::Rng::new(1);
    for player in 1..=40 {
        let id = harness.join(player, &format!("{},71000", rng.between(123_000, 133_000)));
        assert_eq!(harness.command(id, Order::Hasten), Ok(DONE));
        for _ in 0..30 {
            harness.input(
                id,
                Keys { east: rng.between(-1, 1) as i8, jump: rng.chance(1, 9), ..SOUTH },
            );
            let pos = harness.entity(id).body().pos;
            let is_past_gate = pos.y < 68_500 && lake.water.contains(pos);
            assert!(lake.is_dry(pos) && !is_past_gate, "{pos:?}");
        }
    }
}

#[test]
fn a_hero_boards_walks_the_deck_over_the_border_and_lands_with_no_correction() {
    let mut cluster = far_away();
    let ada = join(&mut cluster, 1, (128, 65));
    let before = corrections(&cluster, ada);
    board(&mut cluster, ada);
    assert!(cluster.run_until(15 * SECOND, |cluster| pos(cluster, ada).y < 58_000));
    // The rails hold her until the ferry has moored.
    cluster.script(ada, |sight| match sight.me.body.pos - Vec3::new(128_000, 30_000, 0) {
        off if off.y < 0 => Keys::default(),
        off => Keys { east: -(off.x / 400).signum() as i8, jump: off.y > 15_000, ..SOUTH },
    });
    assert!(cluster.run_until(20 * SECOND, |cluster| !is_aboard(cluster, ada)));
    cluster.run(SECOND);
    let landed = cluster.client(ada).server_position().unwrap();
    assert!(cluster.game().lake.as_ref().unwrap().piers[1].contains(landed), "{landed:?}");
    assert_eq!(corrections(&cluster, ada), before);
}

#[test]
fn a_passenger_keeps_their_place_through_a_crash_and_a_whole_round() {
    let mut cluster = far_away();
    let (ada, bo) = (join(&mut cluster, 1, (128, 65)), join(&mut cluster, 2, (128, 76)));
    board(&mut cluster, ada);
    let ride = |cluster: &Cluster| cluster.entity(PlayerId(1)).unwrap().1.ride();
    let place = ride(&cluster).unwrap();
    assert!(cluster.run_until(15 * SECOND, |cluster| pos(cluster, ada).y < 50_000));
    crash(&mut cluster, WEST);
    assert!(cluster.run_until(40 * SECOND, |cluster| cluster.client(ada).zone() == Some(EAST)
        && pos(cluster, ada).x > 138_000));
    assert!(cluster.run_until(20 * SECOND, |cluster| pos(cluster, ada).y > 60_000));
    assert_eq!(ride(&cluster), Some(place));
    assert_eq!(cluster.client(bo).other(PlayerId(1).into()).unwrap().ride(), Some(place));
}

#[test]
fn the_ferry_makes_its_round_in_a_world_that_ends_half_way_across_the_lake() {
    let mut cluster = Cluster::new(plan().zones(1, 1).nodes(1));
    let ada = join(&mut cluster, 1, (127, 65));
    board(&mut cluster, ada);
    assert!(cluster.run_until(30 * SECOND, |cluster| pos(cluster, ada).y < 34_000));
    assert!(cluster.run_until(30 * SECOND, |cluster| pos(cluster, ada).y > 60_000));
    assert!(is_aboard(&cluster, ada));
}

#[test]
fn the_dragon_is_seen_from_two_zones_away_and_a_chest_only_from_near() {
    let mut cluster = Cluster::new(plan().zones(3, 2));
    let dragon = the(&cluster, Kind::Dragon).id();
    let spots = [(340, 130), (380, 130)];
    let [within, beyond] = [0, 1].map(|n| join(&mut cluster, n + 1, spots[n as usize]));
    assert_eq!(
        [within, beyond].map(|id| cluster.client(id).other(dragon).is_some()),
        [true, false]
    );

    let [near, far] = [100, 90].map(|x| join(&mut cluster, x as u64, (x, 104)));
    let sees_chest = |id| cluster.client(id).others().any(|it| it.public.kind == Kind::Chest);
    assert_eq!([near, far].map(sees_chest), [true, false]);
}

#[test]
fn the_dragon_flies_for_a_hero_who_is_near_and_comes_down_on_one_who_lands() {
    let mut harness = Harness::new(plan());
    let all = harness.entities();
    let dragon = all.iter().find(|it| it.public().kind == Kind::Dragon).unwrap().id();
    let perch = harness.entity(dragon).body().pos;
    let ada = harness.join(1, "128000,76000");
    harness.run(8 * SECOND);
    let aloft = harness.entity(dragon).body().pos;
    assert!(!aloft.within(40_000, perch) && aloft.z > perch.z, "{aloft:?}");

    let strike = Keys { strike: true, ..Keys::default() };
    harness.edit(ada, |ada| ada.body_mut().teleport(aloft.flat() + Vec3::new(0, 0, 1)));
    harness.input(ada, strike);
    harness.run_ticks(2);
    assert_eq!(harness.entity(dragon).public().health, Look::FULL_HEALTH);

    let party = [2, 3, 4].map(|player| harness.join(player, "128000,20000"));
    let has_scale = |it: &&Entity<Quest>| it.private().items.contains(&plain("scale"));
    for _ in 0..150 {
        party.iter().for_each(|hero| _ = harness.input(*hero, strike));
    }
    assert_eq!(harness.entity(dragon).public().health, 0);
    let heroes = party.map(|hero| harness.entity(hero));
    assert!(heroes.iter().any(has_scale));
    assert!(heroes.iter().any(|hero| hero.public().health < Look::FULL_HEALTH));
}
