//! What a named entity spawns goes to the zone under it, and mail follows it there.

use super::*;

fn spawn(world: &mut World, client: ClientId, maker: &Name, x_m: i32, life: Life) -> EntityId {
    match have(world, client, maker, Act::Spawn(at(x_m, 100), life, vec![Act::Log(1)])) {
        Reply::Spawned(id) => id,
        other => panic!("the spawn was answered {other:?}"),
    }
}

fn forwarding_addresses(world: &World) -> usize {
    world.collection_sizes()["forwarding_addresses"]
}

#[test]
fn a_spawn_appears_once_under_its_position_and_its_addresses_go_when_it_despawns() {
    let (mut world, ada) = start(plan());
    let red = guild("red");
    for life in [Life::Durable, Life::Transient, Life::Fleeting] {
        let banner = spawn(&mut world, ada, &red, 400, life);
        assert_eq!(have(&mut world, ada, banner, Act::Teleport(at(110, 100))), Reply::Done);
        wait(&mut world, secs(1), |world| world.client(ada).other(banner).is_some());
        assert_eq!(live(&world, banner).private.log, [1]);
        assert_eq!(have(&mut world, ada, &red, ask(banner, Act::Add(2))), Reply::Value(2));
        assert!(forwarding_addresses(&world) > 0);

        have(&mut world, ada, banner, Act::Despawn);
        wait(&mut world, secs(3), |world| forwarding_addresses(world) == 0);
        assert_eq!(have(&mut world, ada, banner, Act::Read), Reply::Refused);
    }
    assert_eq!(world.named_awake(), 1);
    assert_coins(&mut world, COINS_EACH);
}

#[test]
fn a_durable_spawn_is_made_once_and_found_whenever_its_partition_crashes() {
    let (mut world, ada) = start(plan().nodes(3));
    let red = guild("red");
    let partition = world.partition_of(&red);
    for (count, millis) in (1..).zip([60, 95, 130, 165]) {
        give(
            &mut world,
            ada,
            ask(&red, Act::Spawn(at(400, 100), Life::Durable, vec![Act::Coins(1)])),
        );
        world.run(ms(millis));
        crash(&mut world, partition);
        let [Ok(Reply::Spawned(banner))] = await_outcomes(&mut world, ada, 1)[..] else { panic!() };
        assert_eq!(have(&mut world, ada, banner, Act::Read), Reply::Value(0));
        assert_eq!(world.entity(banner).unwrap().0, EAST);
        assert_coins(&mut world, COINS_EACH + count);
    }
}

#[test]
fn the_address_of_a_transient_spawn_goes_when_a_crash_has_lost_the_spawn() {
    let (mut world, ada) = start(plan());
    let red = guild("red");
    let banner = spawn(&mut world, ada, &red, 400, Life::Transient);
    world.run(secs(1));
    crash(&mut world, EAST);
    assert_eq!(have(&mut world, ada, banner, Act::Read), Reply::Refused);
    wait(&mut world, secs(5), |world| forwarding_addresses(world) == 0);
}

#[test]
fn a_named_entity_that_spawns_without_end_is_held_to_its_familys_limit() {
    let (mut world, ada) = start(plan().zone_spawns(400));
    let (red, one) = (guild("red"), Act::Spawn(at(400, 100), Life::Transient, Vec::new()));
    have(&mut world, ada, &red, Act::Every(1, Act::Repeat(10, one.into()).into()));
    world.run(secs(4));
    let count = world.entities().len();
    world.run(secs(4));
    assert!(
        count < 600 && world.entities().len() == count,
        "{count}, then {}",
        world.entities().len()
    );
    let banner = spawn(&mut world, ada, &neighbours(&red).next().unwrap(), 400, Life::Durable);
    wait(&mut world, secs(1), |world| world.entity(banner).is_some());
}
