//! Game code that does not return, or that panics in entities which are never stored.

use zoneweave_client::DisconnectReason;
use zoneweave_cluster::Count;
use zoneweave_sim::internals::*;

use super::*;

fn quarantined(world: &mut World) -> u64 {
    world.audit().report().quarantined
}

#[test]
fn an_entity_that_always_hangs_is_set_aside_and_hangs_no_other_node() {
    let (mut world, [actor, near, _]) = three_players(plan());
    let host = world.node_of(WEST).unwrap();
    let Reply::Spawned(hanger) = world.command(actor, &Act::Hatch(30, Act::Hang.into())) else {
        panic!("it was not spawned");
    };
    world.run(secs(9));
    assert_eq!((quarantined(&mut world), world.entity(hanger).is_none()), (1, true));
    assert!(!world.is_ready(host), "it has lost a thread");

    deploy(&mut world);
    world.run(secs(10));
    assert_eq!(world.count(Count::ZoneHung), 1);
    [actor, near].into_iter().for_each(|client| assert_plays(&mut world, client));
    assert_coins_conserved(&mut world);
}

#[test]
fn a_player_whose_command_hangs_is_set_aside() {
    let (mut world, [actor, near, _]) = three_players(plan());
    world.client_mut(actor).command(&Act::Hang).unwrap();
    world.run(secs(9));
    assert_eq!(world.client(actor).status(), Status::Disconnected(DisconnectReason::Quarantined));
    assert_plays(&mut world, near);
    assert_eq!(world.count(Count::ZoneHung), 1);
}

#[test]
fn several_that_hang_in_one_tick_are_all_set_aside_though_each_node_is_killed_after_one() {
    let (mut world, [actor, near, _]) = three_players(plan().nodes(1));
    world.command(actor, &Act::Repeat(3, Act::Hatch(30, Act::Hang.into()).into()));
    for count in 1..=3 {
        assert!(world.run_until(secs(15), |world| world.count(Count::ZoneHung) == count));
        world.run(ms(500));
        assert_eq!(quarantined(&mut world), count);
        world.kill(world.nodes()[0]);
        world.add_node();
    }
    world.run(secs(4));
    assert_plays(&mut world, near);
    assert_coins_conserved(&mut world);
}

#[test]
fn an_entity_whose_transient_spawns_hang_or_panic_is_set_aside() {
    for trouble in [Act::Hang, Act::Panic] {
        let (mut world, [actor, near, _]) = three_players(plan().survive_panics());
        let Reply::Spawned(maker) =
            world.command(actor, &Act::Hatch(30, Act::Conjure(trouble.into()).into()))
        else {
            panic!("it was not spawned");
        };
        world.run(secs(20));
        assert_eq!((quarantined(&mut world), world.entity(maker).is_none()), (1, true));
        assert!(world.count(Count::ZoneHung) + world.count(Count::ZonePanicked) <= 3);
        [actor, near].into_iter().for_each(|client| assert_plays(&mut world, client));
    }
}

#[test]
fn a_zone_takes_in_no_more_projectiles_from_one_whose_last_ones_hung_or_panicked() {
    for trouble in [Act::Hang, Act::Panic] {
        let (mut world, [actor, _, far]) = three_players(plan().survive_panics());
        let shot = Act::All(vec![Act::Warp(135), Act::After(500, trouble.into())]);
        world.command(actor, &Act::Hatch(60, Act::Conjure(shot.into()).into()));
        world.run(secs(30));
        assert!(
            (1..=3).contains(&(world.count(Count::ZoneHung) + world.count(Count::ZonePanicked)))
        );
        assert!(world.client(far).other(player(1)).is_some());
        world.command(actor, &Act::Warp(135));
        [actor, far].into_iter().for_each(|client| assert_plays(&mut world, client));
    }
}

#[test]
fn a_player_is_not_blamed_for_a_pet_that_hangs_as_it_arrives() {
    let (mut world, [actor, ..]) = three_players(plan());
    let habit = Act::All(vec![Act::Warp(200), Act::After(1, Act::Hang.into())]);
    world.command(actor, &Act::All(vec![Act::Hatch(90, habit.into()), Act::Warp(220)]));
    world.run(secs(15));
    assert_eq!((world.count(Count::ZoneHung), quarantined(&mut world)), (1, 1));
    assert_plays(&mut world, actor);
}
