//! A deferred reply comes once, in order and after its commit, whatever happens meanwhile.

use zoneweave_wire::COMMAND_WINDOW;

use super::*;

const MODES: [Mode; 3] = [Mode::State, Mode::Rollback, Mode::Lockstep];

#[test]
fn a_reply_may_come_from_a_third_entity_a_monster_a_player_or_a_timer() {
    let (mut world, ada) = start(plan().check_determinism());
    let (red, blue) = (guild("red"), guild("blue"));
    world.join(2, "400,100");
    let Reply::Spawned(rock) = world.command(ada, &Act::Spawn(at(90, 90), Life::Durable, vec![]))
    else {
        panic!()
    };
    let acts = [
        ask(&red, ask(&blue, Act::Add(1))),
        ask(rock, Act::Add(2)),
        ask(id(2), Act::Add(3)),
        ask(&red, ask(id(1), Act::Add(4))),
        Act::Delay(300, Act::Add(1).into()),
        ask(&red, Act::Delay(300, Act::Add(6).into())),
    ];
    for (value, act) in (1..).zip(acts) {
        assert_eq!(world.command(ada, &act), Reply::Value(value));
    }
    world.run(secs(1));
    assert_eq!(outcomes(&mut world, ada), []);
}

#[test]
fn later_commands_run_but_their_replies_wait_and_only_the_first_answer_counts() {
    let (mut world, ada) = start(plan());
    let red = guild("red");
    for act in [ask(&red, Act::Hold), Act::Add(5), ask(&guild("blue"), Act::Add(6))] {
        give(&mut world, ada, act);
    }
    world.run(secs(1));
    assert_eq!((outcomes(&mut world, ada), live(&world, id(1)).public.value), (vec![], 5));
    give(&mut world, ada, post(&red, Act::All(vec![Act::Release(1), Act::Release(2)])));
    let values = [1, 5, 6].map(|value| Ok(Reply::Value(value)));
    assert_eq!(await_outcomes(&mut world, ada, 4), [&values[..], &[Ok(Reply::Done)]].concat());
    // An old answer is not taken for that of a new command.
    let stale_first = Act::All(vec![Act::Release(3), Act::Delay(200, Act::Add(4).into())]);
    assert_eq!(have(&mut world, ada, &red, stale_first), Reply::Value(4));
}

#[test]
fn more_deferred_commands_than_the_window_holds_are_answered_in_order() {
    let (mut world, ada) = start(plan().link("rtt=80ms,jitter=30ms,loss=15%"));
    let count = 3 * COMMAND_WINDOW as u32;
    for n in 0..count {
        let answer = Act::Delay(u64::from(n * 7 % 400), Act::Add(n).into());
        give(&mut world, ada, ask(&guild(n.to_string()), answer));
    }
    let expected: Vec<_> = (0..count).map(|n| Ok(Reply::Value(n))).collect();
    assert_eq!(await_outcomes(&mut world, ada, count as usize), expected);
}

#[test]
fn a_reply_comes_only_after_its_effects_are_stored() {
    let (mut world, ada) = start(plan());
    let red = guild("red");
    let partition = world.partition_of(&red);
    for (value, slow) in [(1, partition), (2, WEST)] {
        world.slow_store(move |request| {
            ms(if matches!(request, Request::Commit(commit) if commit.zone == slow) {
                600
            } else {
                0
            })
        });
        let act = Act::All(vec![Act::Add(1), ask(id(1), Act::Add(1))]);
        assert_eq!(have(&mut world, ada, &red, act), Reply::Value(value));
        let values = [red.id(), id(1)].map(|id| stored(&mut world, id).unwrap().public.value);
        assert_eq!(values, [value; 2]);
    }
}

/// Has player 1 ask for a reply that takes a second, and something happen so long after.
#[track_caller]
fn assert_answered_once(
    world: &mut World,
    ada: ClientId,
    after: Duration,
    disturb: impl FnOnce(&mut World),
) {
    let name = guild(format!("{:?}", world.now()));
    give(world, ada, ask(&name, Act::Delay(1000, Act::Add(1).into())));
    world.run(after);
    disturb(world);
    let mut told = await_outcomes(world, ada, 1);
    world.run(secs(1));
    told.extend(outcomes(world, ada));
    told.retain(|outcome| *outcome != Ok(Reply::Done));
    assert_eq!((told, named(world, &name).public.value), (vec![Ok(Reply::Value(1))], 1));
}

#[test]
fn a_reply_follows_its_player_over_borders_and_into_and_out_of_instances() {
    let (mut world, ada) = start(plan());
    // The last two meet the reply on its way.
    for (millis, x_m) in [(100, 400), (1100, 100), (1170, 400)] {
        assert_answered_once(&mut world, ada, ms(millis), |world| {
            give(world, ada, Act::Teleport(at(x_m, 9)))
        });
    }
    for (mode, millis) in MODES.into_iter().zip([100, 1100, 500]) {
        assert_answered_once(&mut world, ada, ms(millis), |world| give(world, ada, enter(mode)));
        assert_eq!(world.client(ada).visit().unwrap().mode, mode);
        assert_answered_once(&mut world, ada, ms(0), |_| {});
        assert_answered_once(&mut world, ada, ms(millis), |world| give(world, ada, Act::Leave));
        wait(&mut world, secs(10), |world| world.instances().is_empty());
    }
    assert_eq!(
        (world.count(Count::DeadLetter), world.total(|stats| stats.hash_mismatches)),
        (0, 0)
    );
}

#[test]
fn in_full_sync_an_avatar_and_its_player_each_get_their_own_replies_and_clients_agree() {
    for mode in [Mode::Rollback, Mode::Lockstep] {
        let (mut world, ada) = start(plan());
        let (bo, red) = (world.join(2, "400,100"), guild("red"));
        for client in [ada, bo] {
            world.command(client, &enter(mode));
            wait(&mut world, secs(3), |world| world.client(client).visit().is_some());
        }
        let outside = |act: Act| Act::Outside(act.into());
        // A held command is in the avatar's state, which every client hashes.
        for act in [Act::Hold, outside(ask(&red, Act::Add(2))), ask(&guild("blue"), Act::Add(3))] {
            give(&mut world, ada, act);
        }
        give(&mut world, ada, outside(Act::Hold));
        assert_eq!(have(&mut world, bo, &red, Act::Delay(500, Act::Read.into())), Reply::Value(2));
        give(&mut world, ada, outside(Act::All(vec![Act::Release(4), Act::Add(5)])));
        give(&mut world, ada, Act::All(vec![Act::Release(1), Act::Add(6)]));
        assert_eq!(
            await_outcomes(&mut world, ada, 6),
            [1, 2, 3, 4, 5, 6].map(|n| Ok(Reply::Value(n)))
        );
        world.run(secs(2));
        assert_eq!(world.total(|stats| stats.hash_mismatches), 0);
    }
}

#[test]
fn a_reply_comes_once_through_resumes_crashes_and_deploys() {
    let (mut world, ada) = start(plan().nodes(1).gateways(2));
    for millis in [45, 500, 1130, 1200] {
        assert_answered_once(&mut world, ada, ms(millis), |world| world.cut_link(ada, secs(2)));
        assert_answered_once(&mut world, ada, ms(millis), |world| crash(world, WEST));
        assert_answered_once(&mut world, ada, ms(millis), deploy);
        assert_answered_once(&mut world, ada, ms(millis), |world| {
            world.kill(world.gateway_of(ada).unwrap());
            world.add_gateway();
        });
    }
}

#[test]
fn a_new_login_gets_no_reply_of_the_old_one_and_does_not_wait_for_it() {
    let (mut world, old) = start(plan().linger(ms(0)));
    let red = guild("red");
    give(&mut world, old, ask(&red, Act::Hold));
    world.run(ms(500));
    let new = world.join(1, "");
    let stale_first = Act::All(vec![Act::Release(1), Act::Delay(200, Act::Add(2).into())]);
    assert_eq!(have(&mut world, new, &red, stale_first), Reply::Value(2));

    // A reply for a player who has gone offline is dropped.
    give(&mut world, new, ask(&red, Act::Delay(2000, Act::Read.into())));
    world.run(ms(300));
    world.client_mut(new).leave();
    world.run(secs(4));
    assert_eq!((world.collection_sizes()["mail"], world.count(Count::DeadLetter)), (0, 0));
    assert_eq!([old, new].map(|client| outcomes(&mut world, client)), [[], []]);
    let newest = world.join(1, "");
    assert_eq!(have(&mut world, newest, &red, Act::Read), Reply::Value(2));
}

#[test]
fn a_reply_that_does_not_come_fails_after_30_s_even_across_a_handoff_and_a_crash() {
    let (mut world, ada) = start(plan());
    let (red, began) = (guild("red"), world.now());
    give(&mut world, ada, ask(&red, Act::Hold));
    give(&mut world, ada, Act::Teleport(at(400, 100)));
    world.run(secs(10));
    crash(&mut world, EAST);
    world.run(secs(19));
    assert_eq!(
        await_outcomes(&mut world, ada, 2),
        [Err(CommandFailure::Unanswered), Ok(Reply::Done)]
    );
    assert!((secs(30)..secs(31)).contains(&(world.now() - began)), "{:?}", world.now() - began);
    assert_eq!(have(&mut world, ada, &red, Act::Release(1)), Reply::Done);
    assert_eq!((outcomes(&mut world, ada), world.count(Count::Unanswered)), (vec![], 1));
}
