//! Far tells: unsaved mail that reaches a named entity or a player at any distance.

use zoneweave_store::StoreError;

use super::*;

#[test]
fn a_far_tell_finds_a_player_in_another_zone_or_an_instance_and_misses_one_who_is_offline() {
    let (mut world, ada) = start(plan().zones(4, 1).linger(ms(0)));
    let (bo, red) = (world.join(2, "900,100"), guild("red"));
    let tell_twice = |world: &mut World| {
        let add = tell_far(id(2), Act::Add(1));
        world.command(ada, &Act::All(vec![add.clone(), tell_far(&red, add)]));
        world.run(ms(400));
    };
    let moves = [
        Act::Read,
        Act::Teleport(at(600, 9)),
        enter(Mode::Lockstep),
        Act::Leave,
        enter(Mode::State),
    ];
    for (round, act) in (1..).zip(moves) {
        // For a second, tells go to where the player was. A zone passes them on, but a closed instance cannot.
        world.command(bo, &act);
        world.run(ms(if act == Act::Leave { 1000 } else { 300 }));
        tell_twice(&mut world);
        assert_eq!(
            world.command(bo, &Act::Outside(Act::Read.into())),
            Reply::Value(2 * round),
            "{act:?}"
        );
    }
    world.command(
        bo,
        &Act::All(vec![tell_far(id(1), Act::Add(1)), tell_far(&red, Act::Add(1)), Act::Leave]),
    );
    world.run(secs(1));
    assert_eq!([id(1), red.id()].map(|id| live(&world, id).public.value), [1, 1]);

    world.client_mut(bo).leave();
    world.run(secs(1));
    let dropped = world.count(Count::Tell);
    tell_twice(&mut world);
    world.command(ada, &tell_far(id(3), Act::Panic));
    world.run(secs(4));
    assert_eq!(world.count(Count::Tell), dropped + 3);
    assert_eq!(stored(&mut world, id(2)).unwrap().public.value, 10);
}

#[test]
fn tells_that_change_nothing_write_nothing_and_the_others_are_saved_together() {
    let (mut world, ada) = start(plan());
    let (red, party) = (guild("red"), Name::new("party", "red"));
    let partitions = [&red, &party].map(|name| world.partition_of(name));
    let last_commits = |world: &mut World| partitions.map(|zone| world.commits_of(zone));
    have(&mut world, ada, &red, Act::Read);
    let relayed = tell_far(&red, tell_far(id(1), Act::Add(1)));
    world.command(
        ada,
        &Act::Every(1, Act::All(vec![relayed, tell_far(&party, Act::Add(1))]).into()),
    );
    world.run(secs(2));
    let before = last_commits(&mut world);
    world.run(secs(3));
    assert_eq!(last_commits(&mut world), before);
    assert!([id(1), party.id()].iter().all(|id| live(&world, *id).public.value > 140));

    world.command(ada, &Act::Every(1, tell_far(&red, Act::Add(1)).into()));
    world.run(secs(3));
    assert!((5..=7).contains(&(last_commits(&mut world)[0] - before[0])));
    assert!(stored(&mut world, red.id()).unwrap().public.value > 70);
}

#[test]
fn what_a_tell_sends_is_stored_with_its_entity_at_once() {
    let (mut world, ada) = start(plan());
    let bank = guild("bank");
    world.command(ada, &Act::Pay((&bank).into(), 50));
    await_mail(&mut world);
    world.command(ada, &Act::Every(2, tell_far(&bank, Act::Pay(id(1).into(), 1)).into()));
    for _ in 0..40 {
        world.run(ms(20));
        assert_coins(&mut world, COINS_EACH);
    }
    assert!(stored(&mut world, bank.id()).unwrap().private.coins < 45);
}

#[test]
fn a_far_tell_that_cannot_arrive_within_3_s_never_does() {
    let (mut world, ada) = start(plan());
    let red = guild("red");
    have(&mut world, ada, &red, Act::Read);
    world.run(REST);
    // Its entity rests, and cannot be read.
    let partition = world.partition_of(&red);
    let mut until_us = None;
    world.hook_store(move |store, now_us, request| {
        if matches!(request, Request::ReadCold(zone, _) if zone == partition)
            && now_us < *until_us.get_or_insert(now_us + 5_000_000)
        {
            return Err(StoreError::Unavailable("a test".into()));
        }
        store.apply(now_us, request)
    });
    world.command(ada, &tell_far(&red, Act::Add(1)));
    assert_eq!(have(&mut world, ada, &red, Act::Read), Reply::Value(0));
}
