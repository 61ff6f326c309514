//! A fault between every two events of a handoff and of a gift, and handoffs that cannot go well.

use zoneweave_cluster::Count;
use zoneweave_sim::internals::*;
use zoneweave_store::{Request, StoreError};
use zoneweave_testkit::{ClientId, Cluster};

use crate::lab::steps::*;
use crate::lab::*;

/// A player who is two ticks short of being handed from west to east.
fn about_to_cross() -> (Cluster<Lab>, ClientId) {
    let mut cluster = Cluster::<Lab>::new(two_zones());
    let client = settle(&mut cluster, 1, "253,100");
    run_command(&mut cluster, client, Act::Log(1));
    walk(&mut cluster, client, 1, 0);
    wait(&mut cluster, secs(2), |c| body(c, 1).body().pos.x > 258_000 - 2 * STEP_MM);
    assert_ne!(host(&cluster, WEST), host(&cluster, EAST));
    (cluster, client)
}

/// How many events it takes until something is true.
fn steps_until(cluster: &mut Cluster<Lab>, done: impl Fn(&Cluster<Lab>) -> bool) -> usize {
    let steps = (0..1000).find(|_| {
        cluster.step();
        done(cluster)
    });
    steps.expect("an end within 1,000 events") + 1
}

fn at_every_step_of_a_handoff(fault: fn(&mut Cluster<Lab>, ClientId)) {
    let (mut cluster, client) = about_to_cross();
    let steps = steps_until(&mut cluster, |c| {
        c.client(client).zone() == Some(EAST) && c.collection_sizes()["mail"] == 0
    });
    assert!(steps > 20, "{steps}");
    // A new login races with the recovery, or comes after it.
    for (step, pause) in (0..=steps).flat_map(|step| [(step, ms(0)), (step, secs(4))]) {
        let (mut cluster, client) = about_to_cross();
        (0..step).for_each(|_| cluster.step());
        fault(&mut cluster, client);
        assert_conserved(&mut cluster, 1);
        cluster.run(pause);
        let again = settle(&mut cluster, 1, "0,0");
        run_command(&mut cluster, again, Act::Log(2));
        cluster.run(secs(3));

        let me = cluster.client(again).me().unwrap();
        assert_eq!((&me.private.items, &me.private.log), (&vec![10, 11, 12], &vec![1, 2]));
        assert_eq!(
            (cluster.entities().len(), cluster.collection_sizes()["mail"]),
            (1, 0),
            "step {step}"
        );
        assert!(is_playing(&cluster, again), "step {step}");
        assert_eq!(cluster.count(Count::Quarantined), 0, "step {step}");
        assert_conserved(&mut cluster, 1);
    }
}

#[test]
fn a_handoff_survives_losing_its_client_at_any_step() {
    at_every_step_of_a_handoff(|cluster, client| cluster.kill_client(client));
}

#[test]
fn a_handoff_survives_losing_its_source_at_any_step() {
    at_every_step_of_a_handoff(|cluster, _| cluster.kill(host(cluster, WEST)));
}

#[test]
fn a_handoff_survives_losing_its_target_at_any_step() {
    at_every_step_of_a_handoff(|cluster, _| cluster.kill(host(cluster, EAST)));
}

#[test]
fn a_handoff_survives_losing_the_targets_replies_at_any_step() {
    at_every_step_of_a_handoff(|cluster, _| cluster.partition(host(cluster, EAST), ms(500)));
}

#[test]
fn a_handoff_survives_losing_the_stores_replies_at_any_step() {
    at_every_step_of_a_handoff(|cluster, _| {
        let until_us = cluster.copy_store().1 + 300_000;
        cluster.hook_store(move |store, now_us, request| {
            let answer = store.apply(now_us, request);
            if now_us < until_us { Err(StoreError::Unavailable("lost".into())) } else { answer }
        });
    });
}

#[test]
fn nobody_is_handed_to_a_zone_that_answers_but_takes_no_mail() {
    let mut cluster = Cluster::<Lab>::new(two_zones());
    let [first, second] = [1, 2].map(|player| settle(&mut cluster, player, "240,100"));
    cluster.hook_store(|store, now_us, request| match &request {
        Request::Commit(commit) if commit.zone == EAST => Err(StoreError::Unavailable("".into())),
        _ => store.apply(now_us, request),
    });
    for (client, player, zone) in [(first, 1, EAST), (second, 2, WEST)] {
        command(&mut cluster, client, Act::Teleport(at(270, 100)));
        cluster.run(ms(1500));
        assert_eq!(cluster.entity(id(player)).unwrap().0, zone);
    }
    cluster.hook_store(|store, now_us, request| store.apply(now_us, request));
    wait(&mut cluster, secs(1), |cluster| cluster.client(second).zone() == Some(EAST));
    assert_conserved(&mut cluster, 2);
}

#[test]
fn a_client_far_behind_with_its_events_has_only_some_of_them_stored() {
    let mut cluster = Cluster::<Lab>::new(two_zones());
    let [deaf, well] = [1, 2].map(|player| settle(&mut cluster, player, "240,100"));
    cluster.stop_reading(deaf);
    spawn(
        &mut cluster,
        well,
        at(240, 90),
        Life::Durable,
        vec![Act::Every(1, vec![Act::Count; 100])],
    );
    cluster.run(secs(4));
    assert!(is_playing(&cluster, deaf));
    cluster.hook_store(|store, now_us, request| {
        if let Request::Commit(commit) = &request {
            let largest = commit.writes.iter().flat_map(|write| &write.2).map(|v| v.len()).max();
            assert!(largest < Some(96 << 10), "a record of {largest:?} bytes");
        }
        store.apply(now_us, request)
    });
    [deaf, well].into_iter().for_each(|c| command(&mut cluster, c, Act::Teleport(at(270, 100))));
    cluster.run(ms(500));
    assert!(is_playing(&cluster, deaf) && cluster.count(Count::EventBacklog) > 0);
    assert_eq!([1, 2].map(|player| cluster.entity(id(player)).unwrap().0), [EAST; 2]);
    assert_stall_under(&cluster, &[well], ms(150));
    assert_conserved(&mut cluster, 2);
}

/// Player 1 has just asked to give item 10 to player 2, who then logs out or crosses the border.
fn giving(receiver: &str, crosses_to: Option<i32>) -> (Cluster<Lab>, ClientId) {
    let mut cluster = Cluster::<Lab>::new(two_zones().linger(secs(0)));
    let (a, b) = (settle(&mut cluster, 1, "240,100"), settle(&mut cluster, 2, receiver));
    command(&mut cluster, a, Act::Give(id(2), 10));
    match crosses_to {
        Some(x) => command(&mut cluster, b, Act::Teleport(at(x, 100))),
        None => cluster.client_mut(b).leave(),
    }
    (cluster, a)
}

#[test]
fn a_gift_exists_once_whenever_the_givers_node_is_killed() {
    let cases =
        [("250,100", None), ("250,100", Some(270)), ("270,100", None), ("270,100", Some(250))];
    for (receiver, crosses_to) in cases {
        let (mut cluster, a) = giving(receiver, crosses_to);
        let steps = steps_until(&mut cluster, |c| {
            c.client(a).stats().commands_confirmed == 1 && c.collection_sizes()["mail"] == 0
        });
        let mut outcomes = Vec::new();
        for step in 0..=steps {
            let (mut cluster, a) = giving(receiver, crosses_to);
            (0..step).for_each(|_| cluster.step());
            cluster.kill(host(&cluster, WEST));
            // The giver must not ask again, but hears a confirmation that is already on its way.
            cluster.run(ms(100));
            cluster.kill_client(a);
            cluster.run(secs(4));

            assert_conserved(&mut cluster, 2);
            let confirmed = cluster.client(a).stats().commands_confirmed == 1;
            let [kept, given] = [1, 2].map(|p| saved(&mut cluster, p).items.contains(&10));
            assert!(kept != given && (given || !confirmed), "step {step} of {receiver}");
            outcomes.push(confirmed);
        }
        assert!(outcomes.contains(&true) && outcomes.contains(&false));
    }
}
