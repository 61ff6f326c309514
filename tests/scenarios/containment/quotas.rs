//! Limits that a zone's entities share. An entity that has used none of a limit is never refused.

use std::cell::RefCell;
use std::collections::BTreeSet;
use std::rc::Rc;

use zoneweave_cluster::Count;
use zoneweave_sim::internals::*;

use super::game::Bag;
use super::*;

fn full() -> Reply {
    Reply::Refused("the zone's outbox is full".into())
}

/// Has so many entities each do something on every tick.
fn swarm(world: &mut World, client: ClientId, count: u32, habit: Act) {
    world.command(client, &Act::Repeat(count, Act::Hatch(1, habit.into()).into()));
    world.run(ms(200));
}

/// Checks that player 2's mail to each side of the border is taken, and arrives.
#[track_caller]
fn assert_mail_arrives(world: &mut World, sender: ClientId) {
    for to in [1, 3] {
        assert_eq!(world.command(sender, &Act::Pay(player(to), Act::Note(7).into())), Reply::Done);
        assert!(world.run_until(secs(3), |world| has_note(world, to, 7)));
    }
}

#[test]
fn a_flood_of_tells_stops_no_mail() {
    let (mut world, [actor, near, _]) = three_players(plan());
    swarm(&mut world, actor, 1, Act::Repeat(9000, Act::Tell(player(1), nothing()).into()));
    assert_mail_arrives(&mut world, near);
    assert_eq!(world.count(Count::OutboxFull) + world.count(Count::Tell), 0);
}

#[test]
fn a_tell_an_event_and_a_broadcast_get_through_in_a_tick_that_another_has_filled() {
    let (mut world, [actor, near, far]) = three_players(plan());
    let tells = [1, 3].map(|to| Act::Repeat(66_000, Act::Tell(player(to), nothing()).into()));
    let shown = [
        Act::Repeat(20, Act::Broadcast.into()),
        Act::Repeat(66_000, Act::Emit(Bag::default()).into()),
    ];
    let quiet = [1, 3].map(|to| Act::Tell(player(to), Act::Note(7).into()));
    let quiet = [&quiet[..], &[Act::Broadcast, Act::Emit(Bag::of_depth(2))]].concat();
    // Both wake in one tick, in the order in which they were made.
    let flood = Act::All([&tells[1..], &tells[..1], &shown].concat());
    let both = [flood, Act::All(quiet)].map(|act| Act::Hatch(0, act.into()));
    let Reply::Spawned(quiet) = world.command(actor, &Act::All(both.into())) else {
        panic!("it was not spawned");
    };
    world.run(secs(3));
    assert!(world.count(Count::Tell) > 66_000 && world.count(Count::Event) > 400);
    assert!(has_note(&world, 1, 7) && has_note(&world, 3, 7));
    for client in [near, far] {
        let is_quiet = |event: &ClientEvent<_>| matches!(event, ClientEvent::Event { entity, .. } if *entity == quiet);
        assert_eq!(world.events(client).into_iter().filter(is_quiet).count(), 2);
    }
}

#[test]
fn a_player_sends_and_crosses_while_others_keep_the_outbox_full() {
    let (mut world, [actor, near, _]) = three_players(plan().outbox_letters(128));
    swarm(&mut world, actor, 400, Act::Repeat(16, Act::Send(player(3), nothing()).into()));
    assert!(world.run_until(secs(1), |world| world.collection_sizes()["mail"] > 128));
    assert_mail_arrives(&mut world, near);
    world.command(near, &Act::Hatch(0, Act::Send(player(2), Act::Note(8).into()).into()));
    assert!(world.run_until(secs(1), |world| has_note(world, 2, 8)), "so does their pet");
    world.command(near, &Act::Warp(135));
    assert!(world.run_until(secs(1), |world| world.client(near).zone() != Some(WEST)));
    assert!(world.collection_sizes()["mail"] < 128 * 3);
}

#[test]
fn logins_and_mail_for_an_offline_player_take_turns_with_letters_for_nobody() {
    let (mut world, [actor, near, _]) = three_players(plan().linger(secs(0)));
    let sleeper = world.join(9000, "100");
    world.client_mut(sleeper).leave();
    for first in (1000..7000).step_by(1000) {
        swarm(&mut world, actor, 1, Act::Spam(first, first + 1000));
    }
    assert_eq!(world.count(Count::WaitingFull), 0, "their shares of the outbox are their limit");
    world.command(actor, &Act::Conjure(Act::All(vec![Act::Spam(7000, 7010), Act::Despawn]).into()));
    assert!(world.run_until(secs(2), |world| world.count(Count::WaitingFull) > 0));
    assert_eq!(world.command(near, &Act::Pay(player(9000), Act::Note(7).into())), Reply::Done);
    world.run(secs(1));
    let (asked, back) = (world.now(), world.join(9000, "100"));
    assert!(world.now() - asked < secs(1));
    assert_eq!(world.client(back).me().unwrap().private.notes, [7]);
}

#[test]
fn a_service_that_is_down_holds_up_only_calls() {
    let (mut world, [actor, near, _]) = three_players(plan().outbox_letters(128));
    world.serve_with(|_, _| (ms(10), None));
    swarm(&mut world, actor, 10, Act::Repeat(20, Act::Call(1).into()));
    assert_eq!(world.command(actor, &Act::Repeat(20, Act::Call(1).into())), full());
    let mail = Act::Repeat(16, Act::Pay(player(3), nothing()).into());
    assert_eq!(world.command(actor, &mail), Reply::Done);
    assert_mail_arrives(&mut world, near);
    assert_coins_conserved(&mut world);
}

#[test]
fn one_players_slow_calls_keep_no_other_call_waiting() {
    let (mut world, [actor, near, _]) = three_players(plan());
    world.serve_with(|call, request| {
        (if call.from == player(2) { ms(10) } else { secs(600) }, Some(request))
    });
    world.command(actor, &Act::Repeat(500, Act::Call(1).into()));
    let parting = Act::All(vec![Act::Call(1), Act::Warp(200)]);
    for habit in [Act::Call(1), parting] {
        world.command(actor, &Act::Repeat(100, Act::Hatch(0, habit.into()).into()));
    }
    world.run(ms(200));
    world.command(near, &Act::Call(7));
    assert!(world.run_until(secs(1), |world| has_note(world, 2, 7)));
}

#[test]
fn an_instance_closes_while_its_calls_fail_and_they_are_answered_later_under_their_keys() {
    let (mut world, [actor, ..]) = three_players(plan());
    let (keys, is_up) = (Rc::new(RefCell::new(BTreeSet::new())), Rc::new(RefCell::new(false)));
    let (seen, up) = (keys.clone(), is_up.clone());
    world.serve_with(move |call, request| {
        seen.borrow_mut().insert(call.key);
        (ms(10), up.borrow().then_some(request))
    });
    enter(&mut world, actor, Mode::State);
    world.command(actor, &Act::All(vec![Act::Call(1), Act::Call(2)]));
    assert!(world.run_until(secs(1), |_| keys.borrow().len() == 2));
    world.command(actor, &Act::Leave);
    assert!(world.run_until(secs(5), |world| world.instances().is_empty()));

    deploy(&mut world);
    is_up.replace(true);
    world.run(secs(10));
    let notes = BTreeSet::from_iter(&world.client(actor).me().unwrap().private.notes);
    assert_eq!((Vec::from_iter(notes), keys.borrow().len()), (vec![&1, &2], 2));
    assert_eq!(
        (world.client(actor).me().unwrap().private.notes.len(), world.collection_sizes()["mail"]),
        (2, 0)
    );
}

#[test]
fn one_players_large_commands_do_not_swamp_the_others_in_lockstep() {
    let (mut world, [actor, near, _]) = three_players(plan());
    for client in [actor, near] {
        enter(&mut world, client, Mode::Lockstep);
    }
    let before = world.client(near).stats().bytes_down;
    for round in 0..100 {
        let large = Act::All((0..500).map(|n| Act::Shout(round * n % 2)).collect());
        let large = Act::All(vec![Act::Repeat(0, large.clone().into()); 1 + round as usize % 3]);
        world.client_mut(actor).command(&large).unwrap();
    }
    world.run(secs(2));
    let bytes = world.client(near).stats().bytes_down - before;
    assert!((5000..30_000).contains(&bytes), "{bytes}");
    assert_plays(&mut world, near);
}

#[test]
fn a_player_who_crosses_behind_a_swarms_mail_hardly_waits() {
    let (mut world, [actor, near, _]) = three_players(plan());
    let letters = Act::Repeat(4, Act::Send(player(3), nothing()).into());
    world.command(actor, &Act::Repeat(6000, Act::Hatch(10, letters.into()).into()));
    assert!(world.run_until(secs(1), |world| world.collection_sizes()["mail"] > 16_000));
    world.client_mut(near).command(&Act::Warp(135)).unwrap();
    assert!(world.run_until(secs(1), |world| world.entity(player(2)).is_none()));
    assert!(world.run_until(ms(300), |world| world.entity(player(2)).is_some()));
}
