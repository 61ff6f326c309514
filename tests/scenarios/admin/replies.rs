//! Backend commands that defer their replies.

use std::cell::Cell;
use std::rc::Rc;

use zoneweave::PlayerId;
use zoneweave_store::Request;
use zoneweave_testkit::BackendError;

use super::*;
use crate::lab::named_steps::{ask, guild, post};
use crate::lab::{at, ms};

/// An online player, an offline one, a named entity and one of a zone.
fn one_of_each(world: &mut World) -> [AdminTarget; 4] {
    let [_, leaver] = [1, 2].map(|player| world.join(player, "100,100"));
    world.client_mut(leaver).leave();
    assert!(world.run_until(secs(5), |world| world.entity(PlayerId(2)).is_none()));
    let named = by_name(&guild("caller"));
    let spawned = spawn(world, &named, at(400, 100), vec![]);
    [by_id(PlayerId(1)), by_id(PlayerId(2)), named, by_id(spawned)]
}

#[test]
fn the_caller_and_a_retry_get_the_real_reply_through_a_crash() {
    let (mut world, counter) = (World::new(plan().linger(secs(0))), guild("counter"));
    let act = ask(&counter, Act::Delay(300, Act::Add(1).into()));
    for (n, target) in (1..).zip(one_of_each(&mut world)) {
        let began = world.now();
        assert_eq!(order(&mut world, &target, "a", &act), Ok((Reply::Value(2 * n - 1), false)));
        assert!(world.now() - began < ms(1500));

        let call = start(&mut world, &target, keyed("b", &act));
        world.run(ms(250));
        world.kill(world.nodes()[0]);
        world.add_node();
        assert_eq!(reply_of(finish(&mut world, call)).unwrap().0, Reply::Value(2 * n));
        assert_eq!(order(&mut world, &target, "a", &act), Ok((Reply::Value(2 * n - 1), true)));
        world.run(secs(3));
    }
}

#[test]
fn a_caller_whose_reply_is_late_is_told_that_the_command_ran_and_a_retry_gets_it() {
    let (mut world, holder) = (World::new(plan().linger(secs(0))), guild("holder"));
    let (targets, act) = (one_of_each(&mut world), ask(&holder, Act::Hold));
    let reads = Rc::new(Cell::new(0));
    let counted = reads.clone();
    world.slow_store(move |request| {
        let is_load = |keys: &[String]| keys.iter().any(|key| key == "rest:2");
        counted.set(
            counted.get()
                + u32::from(matches!(request, Request::ReadCold(_, keys) if is_load(keys))),
        );
        ms(0)
    });
    for call in targets.each_ref().map(|target| start(&mut world, target, keyed("a", &act))) {
        let refusal = finish(&mut world, call).unwrap_err();
        assert!(refusal.cause() == Cause::Unanswered && refusal.why.starts_with("the command ran"));
        assert_eq!(world.backend_reply(call), Some(Err(BackendError::Unanswered)));
    }
    assert!((1..20).contains(&reads.get()), "the offline player was read {} times", reads.get());

    // The second release answers them all again, and only the first answer counts.
    for value in [7, 8] {
        order(&mut world, &by_name(&holder), &value.to_string(), &Act::Release(value)).unwrap();
    }
    assert!(world.run_until(secs(15), |world| world.named_awake() == 0));
    for target in &targets {
        assert_eq!(order(&mut world, target, "a", &act), Ok((Reply::Value(7), true)));
    }
    assert_eq!(world.named(&holder).unwrap().hidden().held.len(), 4);
    let caller = world.sim_mut().named_record(guild("caller").id()).unwrap();
    assert_eq!(caller.idempotency_records, []);
}

#[test]
fn a_reply_for_an_entity_that_has_despawned_is_lost_and_the_command_is_not_run_again() {
    let (mut world, bank) = (World::new(plan().linger(secs(0))), guild("bank"));
    let [.., named, spawned] = one_of_each(&mut world);
    let act = Act::All(vec![post(&bank, Act::Add(1)), Act::Despawn, Act::Hold]);
    for target in [&spawned, &named, &named] {
        let refusal = request(&mut world, target, keyed("a", &act)).unwrap_err();
        assert!(refusal.cause() == Cause::ReplyLost && refusal.why.starts_with("the command ran"));
    }
    // A new entity of the same name knows nothing of the command.
    order(&mut world, &named, "b", &Act::Read).unwrap();
    assert_eq!(order(&mut world, &named, "a", &act), Err(Cause::ReplyLost));
    assert_eq!(world.named(&bank).unwrap().public().value, 2);
}
