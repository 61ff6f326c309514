//! Inspecting and commanding entities that are neither players nor named.

use zoneweave::internal::{EntityIdExt, Epoch, ZoneIdExt};
use zoneweave::{Instance, PlayerId, ZoneId};
use zoneweave_cluster::records;
use zoneweave_proto::Presence;
use zoneweave_testkit::BackendError;

use super::*;
use crate::lab::named_steps::{guild, stored};
use crate::lab::steps::{EAST, WEST};
use crate::lab::{at, ms};

fn zone_of(world: &mut World, id: EntityId) -> Result<ZoneId, Cause> {
    let location = inspect(world, &by_id(id))?.0.location.unwrap();
    assert_eq!(location.presence(), Presence::Active);
    Ok(records::zone_of(location.zone.unwrap()).unwrap())
}

#[test]
fn what_a_partition_spawned_takes_each_command_once_through_handoffs_and_a_crash() {
    let mut world = World::new(plan());
    let id = spawn(&mut world, &by_name(&guild("a")), at(100, 100), vec![]);
    assert_eq!(zone_of(&mut world, id), Ok(WEST));

    // Each command sends it over the border, so the others and their retries keep finding it gone.
    let jump =
        |n: u32| Act::All(vec![Act::Log(n), Act::Teleport(at(100 + n as i32 % 2 * 300, 100))]);
    let mut calls = Vec::new();
    for n in 0..20u32 {
        for n in [n, n, n.saturating_sub(3)] {
            calls.push(world.backend_command(id, &n.to_string(), &jump(n)));
        }
        world.run(ms(150));
        if n == 10 {
            world.kill(world.node_of(EAST).unwrap());
        }
    }
    for call in calls {
        assert_eq!(reply_of(finish(&mut world, call)).map(|(reply, _)| reply), Ok(Reply::Done));
    }
    assert_eq!(order(&mut world, &by_id(id), "last", &jump(21)), Ok((Reply::Done, false)));
    world.run(secs(1));
    assert_eq!(zone_of(&mut world, id), Ok(EAST));
    let mut log = stored(&mut world, id).unwrap().private.log;
    log.sort_unstable();
    assert_eq!(log, Vec::from_iter((0..20).chain([21])));
}

#[test]
fn an_entity_in_the_mail_is_waited_for() {
    let mut world = World::new(plan().nodes(4));
    let id = spawn(&mut world, &by_name(&guild("a")), at(100, 100), vec![]);
    let call = world.backend_command(id, "go", &Act::Teleport(at(400, 100)));
    assert!(world.run_until(secs(2), |world| world.entity(id).is_some()));
    assert!(world.run_until(secs(2), |world| world.entity(id).is_none()));
    let [west, east] = [WEST, EAST].map(|zone| world.node_of(zone).unwrap());
    assert_ne!(west, east);
    world.cut(west, east, ms(1500));
    assert_eq!(zone_of(&mut world, id), Ok(EAST));
    assert_eq!(world.backend_reply(call), Some(Ok(Reply::Done)));
}

#[test]
fn a_command_that_despawns_is_answered_and_its_retry_runs_nothing() {
    let mut world = World::new(plan());
    let id = spawn(&mut world, &by_name(&guild("a")), at(400, 100), vec![]);
    let last = Act::All(vec![Act::Despawn, Act::Add(5)]);
    let calls = ["a", "b"].map(|key| world.backend_command(id, key, &last));
    let mut results = calls.map(|call| reply_of(finish(&mut world, call)));
    results.sort_by_key(Result::is_err);
    assert_eq!(results, [Ok((Reply::Value(5), false)), Err(Cause::NoEntity)]);

    let retry = world.backend_command(id, "a", &last);
    let why = finish(&mut world, retry).unwrap_err().why;
    assert!(why.contains("may have run"), "{why}");
    assert_eq!(world.backend_reply(retry), Some(Err(BackendError::UnknownEntity)));
}

#[test]
fn an_id_of_nothing_is_refused_promptly_whatever_zone_it_names() {
    let mut world = World::new(plan());
    world.run(secs(2));
    let partitions = [1, 2].map(ZoneId::of_partition);
    for zone in
        [WEST, ZoneId(77), ZoneId::of_instance(9), ZoneId(u32::MAX)].into_iter().chain(partitions)
    {
        let (began, id) = (world.now(), EntityId::from_parts(zone, Epoch(1), 999));
        assert_eq!(zone_of(&mut world, id), Err(Cause::NoEntity), "{id}");
        assert!(world.now() - began < secs(1), "{id}");
    }
}

/// Has player 1 make an entity in an instance.
fn furnish(world: &mut World, recipe: Instance) -> (ZoneId, EntityId) {
    let (client, player) = (world.join(1, "100,100"), PlayerId(1));
    world.command(client, &Act::Enter(recipe));
    let is_inside =
        |world: &mut World| world.entity(player).is_some_and(|(zone, _)| !zone.is_of_grid());
    assert!(world.run_until(secs(5), is_inside));
    (world.instances()[0], spawn(world, &by_id(player), at(10, 10), vec![]))
}

fn leave(world: &mut World) {
    order(world, &by_id(PlayerId(1)), "leave", &Act::Leave).unwrap();
    assert!(world.run_until(secs(15), |world| world.instances().is_empty()));
}

#[test]
fn an_entity_of_an_instance_is_found_until_the_instance_ends() {
    let mut world = World::new(plan());
    let (cave, id) = furnish(&mut world, Instance::new("cave", 2));
    assert_eq!(zone_of(&mut world, id), Ok(cave));
    for repeated in [false, true] {
        assert_eq!(
            order(&mut world, &by_id(id), "a", &Act::Add(2)),
            Ok((Reply::Value(2), repeated))
        );
    }
    leave(&mut world);
    assert_eq!(zone_of(&mut world, id), Err(Cause::NoEntity));
}

#[test]
fn a_request_wakes_a_persistent_instance_and_its_key_lasts_through_the_rest() {
    let (mut world, mut house) = (World::new(plan()), Instance::new("house", 2));
    house.is_persistent = true;
    let (first_run, id) = furnish(&mut world, house);
    leave(&mut world);
    for repeated in [false, true] {
        assert_eq!(
            order(&mut world, &by_id(id), "a", &Act::Add(2)),
            Ok((Reply::Value(2), repeated))
        );
        assert!(zone_of(&mut world, id).is_ok_and(|run| run > first_run));
        assert!(world.run_until(secs(15), |world| world.instances().is_empty()));
    }
}
