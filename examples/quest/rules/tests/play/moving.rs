//! Jumps, haste and knockback, and how well a client 150 ms away predicts them.

use quest::{Keys, Look, Order, Refusal};
use zoneweave::Vec3;

use crate::*;

const RUN_EAST: Keys = Keys { east: 1, north: 0, jump: false, strike: false };

fn far_away() -> Cluster {
    Cluster::new(plan().link("rtt=150ms"))
}

#[test]
fn a_jump_over_a_border_needs_no_correction() {
    let mut cluster = far_away();
    let ada = join(&mut cluster, 1, (125, 76));
    let before = cluster.client(ada).stats().corrections;
    cluster.script(ada, |sight| Keys {
        jump: (128_000..129_000).contains(&sight.me.body.pos.x),
        ..RUN_EAST
    });
    assert!(cluster.run_until(3 * SECOND, |cluster| cluster.client(ada).zone() == Some(EAST)));
    assert!(cluster.client(ada).server_position().unwrap().z > 500);
    cluster.run(SECOND);
    assert_eq!(cluster.client(ada).server_position().unwrap().z, 0);
    assert_eq!(cluster.client(ada).stats().corrections, before);
}

#[test]
fn a_jump_against_the_edge_of_the_world_goes_up_and_comes_down() {
    let mut cluster = far_away();
    let ada = join(&mut cluster, 1, (0, 50));
    cluster.script(ada, |_| Keys { east: -1, jump: true, ..Keys::default() });
    let pos = |cluster: &Cluster| cluster.client(ada).server_position().unwrap();
    assert!(cluster.run_until(SECOND, |cluster| pos(cluster).z > 1000));
    assert!(cluster.run_until(SECOND, |cluster| pos(cluster) == Vec3::new(0, 50_000, 0)));
}

#[test]
fn a_cottage_stops_a_hero_with_no_correction() {
    let mut cluster = far_away();
    // The cottage is at 111.5,95, and has a radius of 3.3 m.
    let ada = join(&mut cluster, 1, (105, 95));
    let before = cluster.client(ada).stats().corrections;
    cluster.script(ada, |_| RUN_EAST);
    cluster.run(2 * SECOND);
    let pos = cluster.client(ada).server_position().unwrap();
    assert!(pos.within(10, Vec3::new(107_850, 95_000, 0)), "{pos:?}");
    assert_eq!(cluster.client(ada).stats().corrections, before);
}

#[test]
fn haste_costs_one_correction_and_none_at_a_border_or_at_its_end() {
    let mut cluster = far_away();
    // On the road, where no tree is in the way.
    let ada = join(&mut cluster, 1, (100, 104));
    cluster.script(ada, |_| RUN_EAST);
    cluster.run(SECOND);
    let speed = |cluster: &Cluster| cluster.client(ada).me().unwrap().body.vel.x;
    let (usual, before) = (speed(&cluster), cluster.client(ada).stats().corrections);

    assert_eq!(cluster.command(ada, &Order::Hasten), DONE);
    cluster.run(3 * SECOND);
    assert_eq!((speed(&cluster), cluster.client(ada).zone()), (2 * usual, Some(EAST)));
    cluster.run(2 * SECOND);
    assert_eq!(speed(&cluster), usual);
    assert_eq!(cluster.client(ada).stats().corrections, before + 1);
    assert_eq!(cluster.command(ada, &Order::Hasten), Err(Refusal::TooSoon));
}

#[test]
fn a_knockback_over_a_border_costs_one_correction() {
    let mut cluster = far_away();
    let ada = join(&mut cluster, 1, (125, 112));
    // Short of where she would be handed off, and waiting for the wolf.
    cluster.script(ada, |sight| Keys { east: (sight.me.body.pos.x < 129_000).into(), ..RUN_EAST });
    let before = cluster.client(ada).stats().corrections;
    let health = |cluster: &Cluster| cluster.client(ada).me().unwrap().public.health;
    assert!(cluster.run_until(3 * SECOND, |cluster| health(cluster) < Look::FULL_HEALTH));
    assert_eq!(cluster.client(ada).zone(), Some(WEST));
    assert!(cluster.client(ada).me().unwrap().body.pos.z > 0);

    cluster.run(SECOND * 9 / 10);
    assert_eq!((cluster.client(ada).zone(), health(&cluster)), (Some(EAST), 80));
    assert_eq!(cluster.client(ada).server_position().unwrap().z, 0);
    assert_eq!(cluster.client(ada).stats().corrections, before + 1);
}
