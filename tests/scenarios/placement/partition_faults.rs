//! Named entities that panic or hang, and a store that loses a partition's commits.

use zoneweave::{Name, PlayerId};
use zoneweave_cluster::Count;
use zoneweave_proto::admin_request::Kind;
use zoneweave_sim::internals::*;
use zoneweave_store::{Request, Response};
use zoneweave_testkit::{ClientId, Plan};

use super::partitions::{World, host, log, wait};
use crate::lab::named::*;
use crate::lab::named_steps::{assert_coins, guild, have, post};
use crate::lab::{ms, secs};

fn one_partition() -> (World, ClientId) {
    let mut world = World::new(Plan::new().tick_rate(10).partitions(1).survive_panics());
    let client = world.join(1, "100,100");
    (world, client)
}

fn quarantined(world: &mut World) -> u64 {
    world.audit().report().quarantined
}

fn failures(world: &World) -> u64 {
    world.count(Count::ZonePanicked) + world.count(Count::ZoneHung)
}

/// Replaces the only node, and with it all that it knew of suspects.
fn replace_node(world: &mut World) {
    world.kill(world.nodes()[0]);
    world.add_node();
}

#[test]
fn a_name_whose_making_or_first_letter_fails_stays_quarantined_on_the_next_node() {
    for (name, act, expected) in [
        (Name::new("trap", "a"), Act::Read, 2),
        (guild("a"), Act::Panic, 2),
        (Name::new("party", "a"), Act::Hang, 1),
    ] {
        let (mut world, client) = one_partition();
        assert_eq!(have(&mut world, client, &name, act.clone()), Reply::Refused);
        assert_eq!((quarantined(&mut world), failures(&world)), (1, expected));

        replace_node(&mut world);
        assert_eq!(have(&mut world, client, &name, act), Reply::Refused);
        assert_eq!(have(&mut world, client, &guild("b"), Act::Add(1)), Reply::Value(1));
        assert_eq!(failures(&world), expected);
        assert_coins(&mut world, COINS_EACH);
    }
}

#[test]
fn an_entity_whose_query_fails_is_quarantined_whole_and_the_others_go_on() {
    for (act, expected) in [(Act::Panic, 2), (Act::Hang, 1)] {
        let ((mut world, client), name) = (one_partition(), guild("a"));
        world.command(client, &Act::Pay((&name).into(), 10));
        have(&mut world, client, &name, Act::Read);
        for _ in 0..4 {
            assert!(world.query(client, &name, &act).is_err());
        }
        assert_eq!((quarantined(&mut world), failures(&world)), (1, expected));
        have(&mut world, client, &guild("b"), Act::Set(1));
        assert_eq!(world.query(client, &guild("b"), &Act::Read), Ok(Reply::Value(1)));
        assert_coins(&mut world, COINS_EACH);
    }
}

#[test]
fn an_entity_whose_may_subscribe_panics_is_quarantined() {
    let ((mut world, client), name) = (one_partition(), guild("a"));
    have(&mut world, client, &name, Act::Set(BREAKS_MAY_SUBSCRIBE));
    world.client_mut(client).subscribe(&name).unwrap();
    world.run(secs(8));
    assert_eq!((quarantined(&mut world), failures(&world)), (1, 2));
}

#[test]
fn a_name_that_was_quarantined_before_it_had_an_entity_can_be_released() {
    let ((mut world, client), name) = (one_partition(), guild("a"));
    assert_eq!(have(&mut world, client, &name, Act::Panic), Reply::Refused);
    let call = world.admin(world.partition_of(&name), Some(name.id()), Kind::Release(true));
    wait(&mut world, secs(2), |world| world.admin_result(call).is_some());
    assert!(world.admin_result(call).unwrap().is_ok(), "{:?}", world.admin_result(call));
    assert_eq!(have(&mut world, client, &name, Act::Add(1)), Reply::Value(1));
    assert_eq!(quarantined(&mut world), 0);
}

#[test]
fn several_that_hang_in_one_tick_are_all_quarantined_though_each_node_is_killed_after_one() {
    let ((mut world, client), names) = (one_partition(), ["a", "b", "c"].map(guild));
    world.command(client, &Act::All(names.iter().map(|name| Act::Pay(name.into(), 10)).collect()));
    have(&mut world, client, &names[2], Act::Read);
    world.command(client, &Act::All(names.iter().map(|name| post(name, Act::Hang)).collect()));
    for count in 1..=3 {
        wait(&mut world, secs(15), |world| failures(world) == count);
        world.run(ms(800));
        assert_eq!(quarantined(&mut world), count);
        replace_node(&mut world);
    }
    assert_eq!(have(&mut world, client, &guild("d"), Act::Add(1)), Reply::Value(1));
    assert_coins(&mut world, COINS_EACH);
}

#[test]
fn more_names_that_panic_than_a_node_remembers_are_all_quarantined() {
    const TRAPS: u64 = 40;
    let (mut world, client) = one_partition();
    let traps = (0..TRAPS).map(|n| post(&Name::new("trap", n.to_string()), Act::Read));
    world.command(client, &Act::All(traps.collect()));
    wait(&mut world, secs(180), |world| failures(world) == 2 * TRAPS);
    assert_eq!(have(&mut world, client, &guild("a"), Act::Add(1)), Reply::Value(1));
    assert_eq!((quarantined(&mut world), failures(&world)), (TRAPS, 2 * TRAPS));
    world.run(secs(1));
    assert_eq!(world.entity(PlayerId(1)).unwrap().1.hidden().bounced.len() as u64, TRAPS);
}

#[test]
fn a_partition_that_is_stuck_outside_any_hook_goes_to_another_node() {
    let mut world = World::new(Plan::new().tick_rate(10).nodes(2));
    let (client, name) = (world.join(1, "100,100"), guild("a"));
    have(&mut world, client, &name, Act::Log(1));
    let old = host(&world, &name);
    world.hang_zone(world.partition_of(&name));
    have(&mut world, client, &name, Act::Log(2));
    assert!(host(&world, &name) != old && !world.is_ready(old));
    assert_eq!(log(&mut world, &name), [1, 2]);
}

#[test]
fn a_store_that_loses_one_partitions_commits_halts_the_world() {
    // The partition's node finds the loss by a commit, and a new node by the mail.
    for is_killed in [false, true] {
        let ((mut world, client), name) = (one_partition(), guild("a"));
        have(&mut world, client, &name, Act::Log(1));
        let (mut old, partition) = (world.copy_store().0, world.partition_of(&name));
        have(&mut world, client, &name, Act::Log(2));
        world.run(secs(1));
        if is_killed {
            replace_node(&mut world);
        }
        world.hook_store(move |store, now_us, request| {
            let about = match &request {
                Request::Commit(commit) => Some(commit.zone),
                Request::Acquire { zone, .. }
                | Request::Load(zone)
                | Request::ReadCold(zone, _)
                | Request::ReadFence(zone) => Some(*zone),
                _ => None,
            };
            (if about == Some(partition) { &mut old } else { store }).apply(now_us, request)
        });
        world.client_mut(client).command(&post(&name, Act::Log(3))).unwrap();
        world.run(secs(6));
        let Ok(Response::History(history)) = world.ask_store(Request::ReadHistory) else {
            panic!("the store has no history");
        };
        assert!(history.halt.expect("a halt").contains("lost writes of zone n0"));
    }
}
