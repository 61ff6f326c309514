//! `post` queues mail that `send` would refuse, up to a ceiling.

use zoneweave::SendError;

use super::filling::with_offline_players;
use super::*;

#[test]
fn posts_go_past_a_full_outbox_in_order_and_at_their_ceiling_the_hook_is_undone() {
    let (mut world, ada) = start(plan().outbox_letters(128));
    let (red, add) =
        (guild("red"), |times, to: &Name| Act::Repeat(times, post(to, Act::Add(1)).into()));
    world.isolate_zone(WEST, secs(2));
    world.command(ada, &Act::All((0..40).map(|n| post(&red, Act::Log(n))).collect()));
    assert_eq!(world.command(ada, &send(&red, Act::Panic)), Reply::NotSent(SendError::OutboxFull));
    // The least ceiling is 1,024, and a hook that begins under it may pass it.
    assert_eq!(world.command(ada, &add(1000, &red)), Reply::Done);
    give(&mut world, ada, Act::All(vec![Act::Set(5), Act::Pay((&red).into(), 5)]));
    assert_eq!(await_outcomes(&mut world, ada, 1), [Err(CommandFailure::Undone)]);
    let me = live(&world, id(1));
    assert_eq!((me.public.value, me.private.coins), (0, COINS_EACH));

    await_mail(&mut world);
    let saved = stored(&mut world, red.id()).unwrap();
    assert_eq!((saved.private.log, saved.public.value), ((0..40).collect(), 1000));
    assert_eq!(world.command(ada, &Act::Pay((&red).into(), 5)), Reply::Done);
}

#[test]
fn a_named_entity_at_its_ceiling_returns_letters_and_retries_timers() {
    let (mut world, ada) = start(plan().outbox_letters(128));
    let (red, bo) = (guild("red"), world.join(2, "400,100"));
    world.isolate_zone(EAST, secs(3));
    let pay_later = Act::After(300, Act::Pay(id(2).into(), 7).into());
    let flood = Act::Repeat(1100, post(id(2), Act::Add(1)).into());
    have(&mut world, ada, &red, Act::All(vec![Act::Coins(7), pay_later, flood]));
    assert_eq!(have(&mut world, ada, &red, Act::Set(1)), Reply::Refused);
    // Another entity of the partition still has its whole share of the outbox.
    let (other, letter) = (neighbours(&red).next().unwrap(), send(id(2), Act::Read));
    assert_eq!(have(&mut world, ada, &other, Act::Repeat(10, letter.into())), Reply::Done);
    world.run(secs(4));
    assert_eq!(world.command(bo, &Act::Read), Reply::Value(1100));
    assert_eq!(live(&world, id(2)).private.coins, COINS_EACH + 7);
    assert_eq!(have(&mut world, ada, &red, Act::Read), Reply::Value(0));
    assert!(world.count(Count::HookUndone) > 1);
}

#[test]
fn a_post_that_is_too_large_comes_back_to_any_sender() {
    let (mut world, ada) = start(plan());
    let (red, blue) = (guild("red"), guild("blue"));
    let [fits, too_large] = [1_000_000, 1 << 20].map(|len| Act::PostPadding((&blue).into(), len));
    world.command(ada, &too_large);
    have(&mut world, ada, &red, too_large);
    await_mail(&mut world);
    assert!(world.named(&blue).is_none());
    world.command(ada, &fits);
    await_mail(&mut world);
    assert!(world.named(&blue).is_some());
    for sender in [id(1), red.id()] {
        assert_eq!(live(&world, sender).hidden.bounced, [blue.id()]);
    }
}

#[test]
fn an_entitys_last_hook_posts_to_five_thousand_offline_players_and_each_gets_it_once() {
    let plan = Plan::new().partitions(1).linger(ms(0)).frame_rate(30);
    let (mut world, ada) = start(plan.clone());
    world.client_mut(ada).leave();
    world.run(secs(1));
    let mut world = with_offline_players(world, plan, PlayerId(100), 5000);
    let (ada, red) = (world.join(1, ""), guild("red"));
    let pay_out = Act::PostToPlayers(PlayerId(100), 5000, Act::Coins(1).into());
    world.command(ada, &post(&red, Act::All(vec![pay_out, Act::Despawn])));
    let mut slowest = ms(0);
    while slowest == ms(0) || world.collection_sizes()["mail"] > 10 {
        let began = world.now();
        have(&mut world, ada, &guild("bystander"), Act::Read);
        slowest = slowest.max(world.now() - began);
        assert!(world.now() < secs(60));
    }
    await_mail(&mut world);
    let mut paid = 0;
    world.audit_with(|entity| paid += u32::from(entity.private().coins == COINS_EACH + 1));
    assert_eq!((paid, world.count(Count::DeadLetter)), (5000, 0));
    assert_coins(&mut world, 5001 * COINS_EACH + 5000);
    assert!(slowest < ms(500), "a bystander waited {slowest:?}");
}

#[test]
fn letters_that_wait_in_a_mailbox_keep_their_order_through_a_crash_and_a_deploy() {
    let (mut world, ada) = start(plan());
    let red = guild("red");
    let partition = world.partition_of(&red);
    for disturb in [crash, |world: &mut World, _| deploy(world)] {
        have(&mut world, ada, &red, Act::Despawn);
        world.slow_store(|request| {
            ms(if matches!(request, Request::ReadCold(..)) { 900 } else { 0 })
        });
        world.command(ada, &Act::All((0..30).map(|n| post(&red, Act::Log(n))).collect()));
        world.run(ms(300));
        assert_eq!(world.machine(partition).unwrap().1.undelivered(), 30);
        disturb(&mut world, partition);
        have(&mut world, ada, &red, Act::Log(30));
        assert_eq!(named(&mut world, &red).private.log, Vec::from_iter(0..=30));
    }
}
