//! Entities that spawn without end.

use zoneweave_cluster::Count;
use zoneweave_sim::internals::*;

use super::*;

/// A family may have 100 descendants, and in a zone that is full 10 members.
fn small_limit() -> Plan {
    plan().zone_spawns(2500)
}

fn spawned(world: &World) -> usize {
    world.entities().iter().filter(|(_, entity)| entity.id().player().is_none()).count()
}

#[test]
fn an_entity_that_copies_itself_stops_at_the_default_limit_and_stays_there_after_a_crash() {
    let mut world: World = Cluster::new(Plan::new());
    let (actor, other) = (world.join(1, "10"), world.join(2, "250"));
    world.command(actor, &Act::All(vec![Act::Hatch(10, Act::Split.into()), Act::Warp(240)]));
    world.run(secs(6));
    assert_eq!(spawned(&world), 10_001);
    assert!(world.count(Count::Spawn) > 0 && world.count(Count::HookUndone) > 0);

    world.kill(world.nodes()[0]);
    world.add_node();
    world.run(secs(4));
    assert_eq!(spawned(&world), 10_001);
    assert_plays(&mut world, other);
    for client in [actor, other] {
        assert!(matches!(world.command(client, &Act::Hatch(0, nothing())), Reply::Spawned(_)));
    }
    assert_coins_conserved(&mut world);
}

#[test]
fn a_refused_spawn_destroys_nothing_and_try_spawn_undoes_nothing() {
    for (habit, undone) in [(Act::Split, true), (Act::TrySplit, false)] {
        let (mut world, [actor, ..]) = three_players(small_limit().check_determinism());
        let Reply::Spawned(first) = world.command(actor, &Act::Hatch(10, habit.into())) else {
            panic!("it was not spawned");
        };
        world.command(actor, &Act::Repeat(900, Act::Pay(first, nothing()).into()));
        world.run(secs(5));
        assert_eq!((spawned(&world), world.count(Count::HookUndone) > 0), (101, undone));
        assert_coins_conserved(&mut world);
    }
}

#[test]
fn a_player_who_fills_the_zone_leaves_room_for_other_families() {
    let (mut world, [actor, near, _]) = three_players(small_limit());
    let hatch = || Act::Hatch(0, nothing());
    world.command(actor, &Act::Repeat(6000, hatch().into()));
    assert_eq!(attempt(&mut world, actor, hatch()), Err(CommandFailure::Undone));
    assert_eq!(
        world.command(actor, &Act::TrySplit),
        Reply::Refused("too many spawned entities".into())
    );
    world.command(near, &Act::Hatch(1, Act::Split.into()));
    world.run(secs(1));
    assert_eq!(spawned(&world), 6010);
    assert_coins_conserved(&mut world);
}

#[test]
fn a_zone_cannot_be_filled_without_end_from_next_door() {
    let (mut world, [actor, ..]) = three_players(plan().zone_spawns(100));
    let emigrants = Act::Repeat(5, Act::Hatch(0, Act::Warp(200).into()).into());
    for _ in 0..80 {
        _ = attempt(&mut world, actor, emigrants.clone());
    }
    assert!((100..230).contains(&spawned(&world)), "{}", spawned(&world));
    assert_coins_conserved(&mut world);
}

#[test]
fn the_clients_of_a_match_refuse_the_same_spawns_as_the_server() {
    for habit in [Act::Split, Act::TrySplit] {
        let (mut world, [actor, near, _]) = three_players(small_limit());
        for client in [actor, near] {
            enter(&mut world, client, Mode::Lockstep);
        }
        world.command(actor, &Act::Hatch(3, habit.into()));
        world.run(secs(3));
        assert!(world.count(Count::Spawn) > 0);
        assert_plays(&mut world, near);
        assert_eq!(world.client(near).others().count(), 102);
    }
}

#[test]
fn a_player_in_a_match_cannot_fill_the_world_outside_it() {
    let (mut world, [actor, near, _]) = three_players(plan().zone_spawns(100));
    enter(&mut world, actor, Mode::Lockstep);
    let brood = Act::Repeat(10, Act::Hatch(0, nothing()).into());
    for _ in 0..80 {
        world.command(near, &Act::Send(player(1), brood.clone().into()));
    }
    world.run(secs(1));
    assert!((100..300).contains(&spawned(&world)), "{}", spawned(&world));
    assert_coins_conserved(&mut world);
}
