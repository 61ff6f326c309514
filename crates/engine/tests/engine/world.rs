//! What hooks can rely on.

use proptest::collection::vec;
use proptest::prelude::*;
use zoneweave::internal::BodyExt;
use zoneweave::{Body, Tick, Vec3, ZoneId};
use zoneweave_engine::SubTick;

use crate::sandbox::*;

#[test]
fn a_position_outside_the_world_is_refused_and_counted() {
    let mut world = world();
    order(&mut world, player(0), Order::Place(at(-1, 0)));
    order(&mut world, player(0), Order::Teleport(at(0, 128_000)));
    tick(&mut world, |world| world.input(player(0), world.tick(), &at(i32::MAX, 0), None));
    assert_eq!(*world.entity(player(0)).unwrap().body(), Body::new(HOME, Vec3::ZERO));

    let id = spawn(&mut world, at(-5, i32::MAX));
    assert_eq!(world.entity(id).unwrap().body().pos, at(0, 127_999));
    assert_eq!(world.effects().refused.positions, 4);

    order(&mut world, id, Order::Push(at(100, 1)));
    tick(&mut world, |_| ());
    assert_eq!(*world.entity(id).unwrap().body(), Body::new(at(0, 127_999), Vec3::ZERO));
}

#[test]
fn a_sleeping_entity_runs_no_hook_until_its_timer_and_then_one() {
    let mut world = world();
    let [sleeper, cancelled, moved] = [(); 3].map(|()| spawn(&mut world, HOME));
    order(&mut world, cancelled, Order::WakeAt(Tick(120)));
    order(&mut world, cancelled, Order::Sleep);
    for due in [130, 150, 140] {
        order(&mut world, moved, Order::WakeAt(Tick(due)));
    }
    assert!(world.take_dirty(true).contains(&sleeper));
    while world.tick() < Tick(200) {
        tick(&mut world, |_| ());
        let due = world.tick() == Tick(140);
        assert_eq!(hooks(&mut world), Vec::from_iter(due.then_some((moved, Hook::Wake))));
        assert_eq!(world.public_world().touched().len(), usize::from(due));
        assert_eq!(world.take_dirty(true), Vec::from_iter(due.then_some(moved)));
    }
}

#[test]
fn a_timer_set_for_the_past_fires_on_the_next_tick() {
    let mut world = world();
    order(&mut world, player(0), Order::WakeAt(Tick(0)));
    assert_eq!(hooks(&mut world), []);
    tick(&mut world, |_| ());
    assert_eq!(hooks(&mut world), [(player(0), Hook::Wake)]);
}

#[test]
fn mail_arrives_on_the_next_tick_or_is_handed_back() {
    let mut world = world();
    let id = spawn(&mut world, HOME);
    let despawn = Order::Send(id, Box::new(Order::Despawn));
    tick(&mut world, |world| [0, 1].map(|n| world.command(player(n), despawn.clone())));
    assert_eq!(hooks(&mut world), []);
    tick(&mut world, |_| ());
    assert_eq!(hooks(&mut world), [(id, Hook::Mail)]);
    assert_eq!(world.effects().despawned, [id]);
    assert_eq!(Vec::from_iter(world.effects().letters.iter().map(|l| l.from)), [player(1)]);
}

#[test]
fn a_full_outbox_refuses_mail() {
    let mut world = world();
    world.begin(world.tick() + 1, 1);
    let send = Order::Send(player(7), Box::new(Order::Nothing));
    let sent = [(); 2].map(|()| world.command(player(0), send.clone()).unwrap().unwrap().len());
    world.finish();
    assert_eq!((sent, world.effects().letters.len()), ([1, 0], 1));
    assert_eq!(world.effects().refused.sends, 1);
}

#[test]
fn an_entity_is_out_of_bounds_only_past_the_margin() {
    let mut world = world();
    order(&mut world, player(0), Order::Place(at(65_999, 0)));
    assert_eq!(world.out_of_bounds().count(), 0);
    order(&mut world, player(0), Order::Place(at(66_000, 0)));
    assert_eq!(Vec::from_iter(world.out_of_bounds()), [(player(0), ZoneId::at(1, 0))]);
}

#[test]
fn an_entity_that_is_released_and_taken_straight_back_drifts_once_a_tick() {
    let mut world = world();
    let id = spawn(&mut world, HOME);
    order(&mut world, id, Order::Push(at(100, 0)));
    let entity = world.release(id, true).unwrap();
    tick(&mut world, |world| world.admit(entity, true, 8));
    assert_eq!(world.entity(id).unwrap().body().pos, HOME + at(100, 0));
}

#[test]
fn an_entity_can_be_released_before_it_has_run() {
    let mut world = world();
    join(&mut world, 2, false);
    assert!(world.release(player(2), false).is_some());
    tick(&mut world, |_| ());
    assert_eq!(world.entities().count(), 2);
}

#[test]
fn the_past_is_seen_between_ticks_but_no_further_back_than_the_cap() {
    let mut world = world();
    // How many 256ths of a tick ago, and how far behind its present place the runner was then.
    for (ago, behind_mm) in [(0, 256), (256, 256), (700, 700), (3072, 3072), (9000, 3072)] {
        order(&mut world, player(1), Order::Teleport(HOME));
        for _ in 0..40 {
            tick(&mut world, |world| world.input(player(1), world.tick(), &at(256, 0), None));
        }
        tick(&mut world, |world| {
            let seen = SubTick::of(world.tick()).before(ago);
            world.input(player(0), world.tick(), &Vec3::ZERO, Some(seen));
        });
        let seen = vec![(player(1), HOME + at(41 * 256 - behind_mm, 0))];
        assert_eq!(hooks(&mut world), [(player(0), Hook::Act(seen))]);
    }
}

fn place() -> impl Strategy<Value = Vec3> {
    let part = || prop_oneof![0..128_000, (0..8).prop_map(|cell| cell * 16_384)];
    (part(), part()).prop_map(|(x, y)| at(x, y))
}

proptest! {
    #![proptest_config(crate::seeded(200))]

    #[test]
    fn near_equals_brute_force(
        things in vec((place(), -3000..3000, 0..4), 0..40),
        searches in vec((place(), prop_oneof![-1..2, 0..70_000, Just(i32::MAX)]), 8),
    ) {
        let mut world = world();
        let mut ghosts = vec![];
        for (number, (pos, speed, kind)) in (10..).zip(things) {
            let (body, now) = (Body::new(pos, at(speed, -speed / 2)), world.tick());
            if kind == 0 {
                tick(&mut world, |w| w.public_world_mut().show(player(number), false, now, body, &0));
                ghosts.push((player(number), now, body));
            } else {
                let id = spawn(&mut world, pos);
                let next = [Order::Nothing, Order::Push(body.vel), Order::Despawn];
                order(&mut world, id, next[kind as usize - 1].clone());
            }
        }
        for (center, radius_mm) in searches {
            let locals = world.entities().map(|entity| (entity.id(), entity.body().pos));
            let glided = |since, body: &Body| body.after(world.tick().since(since)).pos;
            let all = locals.chain(ghosts.iter().map(|(id, since, b)| (*id, glided(*since, b))));
            let mut expected: Vec<_> =
                all.map(|(id, pos)| ((pos - center).dot(pos - center), id)).collect();
            let limit = i64::from(radius_mm) * i64::from(radius_mm).abs();
            expected.retain(|(squared, id)| *squared <= limit && *id != player(0));
            expected.sort();
            let found = order(&mut world, player(0), Order::Near(center, radius_mm));
            prop_assert_eq!(found, Vec::from_iter(expected.into_iter().map(|(_, id)| id)));
        }
    }
}
