//! A restored world goes on exactly as the saved one does, and the hash sees all of it.

use std::collections::BTreeSet;
use std::sync::Arc;

use proptest::prelude::*;
use proptest::sample::Index;
use zoneweave::{Body, Rng, Tick, Vec3};
use zoneweave_engine::{SubTick, World};

use crate::sandbox::*;

/// One tick of all that a zone can do to its world. Now and then it skips ticks first.
fn random_tick(world: &mut World<Sandbox>, seed: u64) {
    let rng = &mut Rng::of(&[seed, world.tick().0]);
    let now = world.tick() + if rng.chance(1, 10) { 5 } else { 1 };
    let step = |rng: &mut Rng| at(rng.between(-1, 2), rng.between(-1, 2)) * 500;
    world.begin(now, 20);
    for ghost in (10..14).map(player) {
        let public_world = world.public_world_mut();
        let slot = public_world.slot_of(ghost);
        if rng.chance(1, 6) {
            let body = Body::new(HOME + step(rng) * 20, step(rng));
            public_world.show(
                ghost,
                false,
                now - 1 - rng.below(3).into(),
                body,
                &rng.below(2).into(),
            );
        } else if let Some(slot) = slot.filter(|_| rng.chance(1, 30)) {
            public_world.remove(slot);
        }
    }
    world.deliver_queue();
    world.deliver(letter(player(2), Order::Private(rng.bits())));
    for id in (0..2).map(player) {
        world.command(id, Order::Improvise);
        let seen = SubTick::of(now).before(rng.below(20 * 256).into());
        world.input(id, now, &step(rng), Some(seen));
    }
    world.finish();
}

fn busy_world(seed: u64, ticks: u32) -> World<Sandbox> {
    let mut world = world();
    tick(&mut world, |world| join(world, 2, false));
    (0..ticks).for_each(|_| random_tick(&mut world, seed));
    world
}

proptest! {
    #![proptest_config(crate::seeded(60))]

    #[test]
    fn a_restored_world_matches_the_original_on_every_tick(seed: u64, ticks in 0..250u32) {
        let mut original = busy_world(seed, ticks);
        let mut copy = restore(&original);
        prop_assert_eq!(copy.hash(), original.hash());
        for _ in 0..60 {
            prop_assert!(copy.out_of_bounds().eq(original.out_of_bounds()));
            random_tick(&mut original, seed);
            random_tick(&mut copy, seed);
            prop_assert_eq!(hooks(&mut copy), hooks(&mut original));
            prop_assert_eq!(&copy.effects().letters, &original.effects().letters);
            prop_assert_eq!(copy.hash(), original.hash());
        }
    }

    #[test]
    fn a_damaged_save_is_refused_or_gives_a_world_that_runs(
        seed: u64, damage in proptest::collection::vec(any::<(Index, u8)>(), 40),
    ) {
        let saved = busy_world(seed, 20).save();
        for (at, byte) in damage {
            let mut damaged = saved.clone();
            *at.get_mut(&mut damaged) = byte;
            if let Ok(mut world) = World::restore(Arc::new(Sandbox), setting(), &damaged) {
                tick(&mut world, |_| ());
                prop_assert_eq!(restore(&world).entities().count(), world.entities().count());
            }
        }
    }
}

#[test]
fn the_random_ticks_use_timers_drift_mail_ghosts_and_the_border() {
    let mut world = busy_world(1, 0);
    let mut used = [false; 5];
    for _ in 0..200 {
        random_tick(&mut world, 1);
        let ran = hooks(&mut world);
        let ghost_seen = |hook: &Hook| match hook {
            Hook::Act(seen) => seen.iter().any(|(id, _)| *id == player(10)),
            _ => false,
        };
        used[0] |= ran.iter().any(|(_, hook)| *hook == Hook::Wake);
        used[1] |= world.entities().any(|e| e.id().player().is_none() && e.body().vel.x != 0);
        used[2] |= !world.queue().is_empty();
        used[3] |= ran.iter().any(|(_, hook)| ghost_seen(hook));
        used[4] |= world.out_of_bounds().next().is_some();
    }
    assert_eq!(used, [true; 5]);
}

#[test]
fn a_version_that_was_taken_back_within_its_tick_does_not_change_the_hash() {
    let mut world = world();
    for positions in [vec![HOME], vec![at(1, 1), HOME]] {
        tick(&mut world, |world| {
            let now = world.tick();
            for pos in positions {
                world.public_world_mut().show(
                    player(9),
                    false,
                    now,
                    Body::new(pos, Vec3::ZERO),
                    &0,
                );
            }
        });
    }
    let mut copy = restore(&world);
    for _ in 0..20 {
        assert_eq!(copy.hash(), world.hash());
        tick(&mut world, |_| ());
        tick(&mut copy, |_| ());
    }
}

#[test]
fn the_hash_changes_with_any_state() {
    let orders = [
        Order::Nothing,
        Order::Place(at(5, 5)),
        Order::Teleport(at(5, 5)),
        Order::Push(at(1, 0)),
        Order::Predicted(1),
        Order::Public(1),
        Order::Private(1),
        Order::Hidden(1),
        Order::WakeAt(Tick(500)),
        Order::WakeAt(Tick(501)),
        Order::Roll,
        Order::Spawn(HOME),
        Order::Send(player(1), Box::new(Order::Nothing)),
        Order::Send(player(1), Box::new(Order::Roll)),
    ];
    let after = |change: &dyn Fn(&mut World<Sandbox>)| {
        let mut world = world();
        tick(&mut world, change);
        world.hash()
    };
    let mut hashes = vec![world().hash()];
    hashes.extend(orders.iter().map(|o| after(&|world| _ = world.command(player(0), o.clone()))));
    hashes.extend([true, false].map(|visible| after(&|world| join(world, 2, visible))));
    hashes.push(after(&|w| {
        _ = w.public_world_mut().show(player(9), false, Tick(9), Body::default(), &0)
    }));
    assert_eq!(BTreeSet::from_iter(&hashes).len(), hashes.len(), "{hashes:#x?}");
    assert_eq!(after(&|_| ()), hashes[1]);
}
