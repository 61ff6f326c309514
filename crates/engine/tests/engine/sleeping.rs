//! Wakes by a player's approach, and the changes that commits leave out.

use zoneweave::{Body, EntityId, Tick, Vec3};
use zoneweave_engine::World;

use crate::sandbox::*;

/// An entity so far east of the players, who sleeps until one is within 10 m.
fn sleeper(world: &mut World<Sandbox>, east_mm: i32) -> EntityId {
    let id = spawn(world, HOME + at(east_mm, 0));
    order(world, id, Order::WakeNear(10_000));
    id
}

/// Who wakes in each of the next ticks.
fn wakes(world: &mut World<Sandbox>, ticks: usize) -> Vec<EntityId> {
    let mut woken = Vec::new();
    for _ in 0..ticks {
        tick(world, |_| ());
        woken.extend(hooks(world).into_iter().map(|(id, _)| id));
    }
    woken
}

#[test]
fn a_sleeper_wakes_once_on_the_tick_after_a_player_is_within_its_radius() {
    let mut world = world();
    let id = sleeper(&mut world, 10_001);
    assert_eq!(wakes(&mut world, 5), []);
    order(&mut world, player(0), Order::Place(HOME + at(1, 0)));
    assert_eq!(hooks(&mut world), []);
    assert_eq!(wakes(&mut world, 1), [id]);
    assert_eq!(wakes(&mut world, 5), []);
}

#[test]
fn a_ghost_wakes_a_sleeper_on_the_same_tick_as_a_local_player_would() {
    let mut world = world();
    let id = sleeper(&mut world, 30_000);
    tick(&mut world, |world| {
        let (last, body) = (world.tick() - 1, Body::new(HOME + at(35_000, 0), Vec3::ZERO));
        world.public_world_mut().show(player(9), false, last, body, &0);
    });
    assert_eq!(hooks(&mut world), [(id, Hook::Wake)]);
}

#[test]
fn only_another_player_who_is_in_the_world_and_in_reach_wakes_a_sleeper() {
    let mut world = world();
    for id in [player(0), player(1)] {
        order(&mut world, id, Order::Teleport(at(127_000, 127_000)));
    }
    tick(&mut world, |world| join(world, 2, false));
    let [id, _monster] = [(); 2].map(|()| spawn(&mut world, HOME));
    order(&mut world, id, Order::WakeNear(i32::MAX));
    order(&mut world, player(1), Order::Teleport(at(0, 127_999)));
    order(&mut world, player(1), Order::WakeNear(1000));
    assert_eq!(wakes(&mut world, 3), []);
    order(&mut world, player(1), Order::Teleport(at(32_000, 127_999)));
    assert_eq!(wakes(&mut world, 3), [id]);
}

#[test]
fn whichever_part_comes_first_ends_the_other_and_sleep_ends_both() {
    let mut world = world();
    let [by_tick, by_player, cancelled] = [(); 3].map(|()| sleeper(&mut world, 20_000));
    for (id, due) in [(by_tick, 120), (by_player, 150), (cancelled, 120)] {
        order(&mut world, id, Order::WakeAt(Tick(due)));
    }
    order(&mut world, cancelled, Order::Sleep);
    assert_eq!(wakes(&mut world, 20), [by_tick]);
    order(&mut world, player(0), Order::Place(HOME + at(15_000, 0)));
    assert_eq!(wakes(&mut world, 40), [by_player]);
}

#[test]
fn a_sleeper_that_drifts_up_to_a_player_wakes() {
    let mut world = world();
    let id = sleeper(&mut world, 25_000);
    order(&mut world, id, Order::Push(at(-1000, 0)));
    assert_eq!(wakes(&mut world, 15), []);
    assert_eq!(wakes(&mut world, 1), [id]);
}

#[test]
fn drift_is_saved_only_in_a_players_sight_or_for_a_last_commit() {
    let mut world = world();
    let [near, far] = [HOME + at(9000, 0), at(1000, 1000)].map(|pos| spawn(&mut world, pos));
    for id in [near, far] {
        order(&mut world, id, Order::Push(at(0, 1)));
    }
    world.take_dirty(true);
    tick(&mut world, |_| ());
    assert!(!world.has_dirty());
    world.save_drift_in_sight(10_000, false, &[]);
    assert_eq!(world.take_dirty(true), [near]);
    world.mark_unsaved_dirty();
    assert_eq!(world.take_dirty(true), [far]);
}
