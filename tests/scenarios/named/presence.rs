//! `connected` and `disconnected` strictly alternate, and only a real change of client calls them.

use zoneweave_cluster::recording::replay;

use super::*;
use crate::lab::named::Presence::{Connected, Disconnected, Joined, Left};

/// The hooks that have run for player 1, as stored.
fn hooks(world: &mut World) -> Vec<Presence> {
    let mut hooks = Vec::new();
    // An avatar has its player's id, and gets none of these hooks.
    world.audit_with(|entity| {
        hooks.extend(entity.hidden().presence.iter().filter(|_| entity.id() == id(1)))
    });
    hooks
}

#[test]
fn handoffs_instances_short_cuts_crashes_and_deploys_call_neither_hook() {
    let (mut world, ada) = start(plan().gateways(2));
    let moves = [
        Act::Teleport(at(400, 9)),
        enter(Mode::State),
        Act::Leave,
        enter(Mode::Lockstep),
        Act::Leave,
    ];
    for act in moves {
        world.command(ada, &act);
        world.run(secs(2));
    }
    let faults: [&dyn Fn(&mut World); 6] = [
        &|world| world.cut_link(ada, secs(3)),
        &|world| world.break_connections(ada),
        &|world| crash(world, EAST),
        &deploy,
        &|world| world.drain(world.gateway_of(ada).unwrap()),
        &|world| {
            world.kill(world.gateway_of(ada).unwrap());
            world.add_gateway();
        },
    ];
    for (number, fault) in faults.into_iter().enumerate() {
        fault(&mut world);
        world.run(secs(8));
        world.command(ada, &Act::Read);
        assert_eq!(hooks(&mut world), [Joined, Connected], "after fault {number}");
    }
}

#[test]
fn a_long_cut_a_new_login_a_kick_and_a_logout_each_call_disconnected_once() {
    let (mut world, ada) = start(plan().linger(secs(12)));
    let mut expected = vec![Joined, Connected];
    let mut expect = |world: &mut World, after: Duration, more: &[Presence]| {
        world.run(after);
        expected.extend(more);
        assert_eq!(hooks(world), expected);
    };
    world.cut_link(ada, secs(8));
    expect(&mut world, ms(5800), &[]);
    expect(&mut world, ms(700), &[Disconnected]);
    expect(&mut world, secs(5), &[Connected]);

    world.join(1, "");
    expect(&mut world, ms(500), &[Disconnected, Connected]);
    operate(&mut world, WEST, Some(id(1)), Kind::Kick(true));
    expect(&mut world, ms(1500), &[Disconnected, Left]);

    let ada = world.join(1, "");
    expect(&mut world, ms(500), &[Joined, Connected]);
    world.client_mut(ada).leave();
    expect(&mut world, ms(1500), &[Disconnected]);
    expect(&mut world, secs(12), &[Left]);
}

#[test]
fn a_client_that_is_lost_with_its_zone_or_in_an_instance_is_still_disconnected() {
    for mode in [None, Some(Mode::State), Some(Mode::Lockstep)] {
        let (mut world, ada) = start(plan());
        let red = guild("red");
        world.command(ada, &Act::OnPresence(vec![], vec![post(&red, Act::Add(1))]));
        match mode {
            Some(mode) => _ = world.command(ada, &enter(mode)),
            None => crash(&mut world, WEST),
        }
        world.run(secs(1));
        world.kill_client(ada);
        world.run(secs(9));
        assert_eq!(hooks(&mut world), [Joined, Connected, Disconnected], "{mode:?}");
        assert_eq!(named(&mut world, &red).public.value, 1);
    }
}

#[test]
fn a_quarantined_player_is_disconnected_when_released() {
    let (mut world, ada) = start(plan().survive_panics());
    world.command(ada, &Act::Read);
    give(&mut world, ada, Act::Panic);
    wait(&mut world, secs(10), |world| world.count(Count::Quarantined) == 1);
    world.run(secs(1));
    assert_eq!(hooks(&mut world), [Joined, Connected]);
    operate(&mut world, WEST, Some(id(1)), Kind::Release(true));
    let ada = world.join(1, "");
    world.command(ada, &Act::Read);
    assert_eq!(hooks(&mut world), [Joined, Connected, Disconnected, Left, Joined, Connected]);
}

#[test]
fn a_recording_with_presence_hooks_deferred_replies_and_named_mail_replays() {
    for mode in [None, Some(Mode::State), Some(Mode::Lockstep)] {
        let (mut world, ada) = start(plan());
        let (bo, red) = (world.join(2, "110,100"), guild("red"));
        let greet = vec![Act::Add(1), post(&red, tell_far(id(2), Act::Add(1)))];
        world.command(ada, &Act::OnPresence(greet.clone(), greet));
        for (client, mode) in [ada, bo].into_iter().filter_map(|client| Some((client, mode?))) {
            world.command(client, &enter(mode));
            wait(&mut world, secs(3), |world| world.client(client).visit().is_some());
        }
        let zone = world.instances().first().copied().unwrap_or(WEST);
        operate(&mut world, zone, None, Kind::Record(true));
        let ada = world.join(1, "");
        give(&mut world, bo, Act::Hold);
        world.command(ada, &Act::Outside(ask(&red, Act::Read).into()));
        world.command(ada, &ask(&red, Act::Pay(id(1).into(), 0)));
        world.command(
            ada,
            &Act::All(vec![Act::Pay((&guild("")).into(), 1), tell_far(id(2), Act::Add(1))]),
        );
        world.command(bo, &Act::Release(1));
        world.run(secs(1));
        let file = operate(&mut world, zone, None, Kind::Record(false)).saved;
        assert!(replay::<NamedLab>(&Default::default(), &file).unwrap().hashes > 30);
        assert_eq!(hooks(&mut world), [Joined, Connected, Disconnected, Connected]);
        assert_eq!(world.total(|stats| stats.hash_mismatches), 0);
    }
}

#[test]
fn a_body_that_keeps_changing_zones_with_a_dead_client_is_disconnected_all_the_same() {
    let (mut world, ada) = start(plan());
    world.run(secs(6));
    world.cut_link(ada, secs(60));
    world.run(secs(1));
    // The gateway attaches the session to each zone until it gives the client up, after 12 s. The 6 s
    // count from then.
    for x in [400, 9].repeat(19) {
        world.backend_command(
            PlayerId(1),
            &format!("{x} at {:?}", world.now()),
            &Act::Teleport(at(x, 9)),
        );
        world.run(ms(500));
    }
    assert_eq!(hooks(&mut world), [Joined, Connected, Disconnected]);
}
