//! A player goes straight from one instance to another, and keeps their place in the world.

use zoneweave::ZoneId;

use super::*;
use crate::lab::{BROKEN_KIND, at, command, ms};

/// Switches, and requires that the client is in an instance on every frame and is told only of the entry.
#[track_caller]
fn switch(cluster: &mut Cluster<Lab>, client: ClientId, act: Act) {
    let from = cluster.client(client).zone();
    cluster.events(client);
    command(cluster, client, act);
    let arrived = cluster.run_until(secs(5), |cluster| {
        assert!(cluster.client(client).visit().is_some());
        cluster.client(client).zone() != from
    });
    cluster.run(ms(100));
    let told = cluster.events(client).into_iter().filter_map(|event| match event {
        ClientEvent::EnteredInstance(_) => Some("entered"),
        ClientEvent::Returned(_) => Some("returned"),
        _ => None,
    });
    assert_eq!((arrived, told.collect()), (true, vec!["entered"]));
}

#[test]
fn a_player_goes_through_three_instances_unseen_by_the_world_and_comes_back_to_where_they_stood() {
    for mode in MODES {
        let mut cluster = Cluster::<Lab>::new(Plan::new().zones(2, 1).nodes(2).check_determinism());
        let (ada, bo) = (cluster.join(1, "300,40"), cluster.join(2, "301,40"));
        go(&mut cluster, ada, Act::Switch(recipe("first", 1, Mode::State)));
        cluster.run(secs(1));
        cluster.events(bo);
        switch(&mut cluster, ada, Act::Switch(house("second")));
        command(&mut cluster, bo, Act::Give(PlayerId(1).into(), 20));
        switch(&mut cluster, ada, Act::Switch(recipe("third", 1, mode)));
        assert!(!cluster.events(bo).iter().any(|event| matches!(event, ClientEvent::Entered(_))));

        leave_to_rest(&mut cluster, ada);
        let me = cluster.client(ada).me().unwrap();
        assert_eq!((me.body.pos, me.private.items.len()), (at(300, 40), 4));
        let Hidden { entries, returns, .. } = hidden(&cluster, 1);
        assert_eq!((entries, returns), (3, vec![Return::Left]));
    }
}

#[test]
fn a_player_who_cannot_get_in_is_back_in_the_world_with_the_reason() {
    let mut cluster = world();
    let (ada, bo) = (cluster.join(1, "300,40"), cluster.join(2, "10,10"));
    let (full, mut broken) = (recipe("full", 1, Mode::State), recipe("broken", 1, Mode::State));
    broken.kind = BROKEN_KIND;
    go(&mut cluster, bo, Act::Enter(full.clone()));
    for (next, why) in [(full, Return::Full), (broken, Return::Unavailable)] {
        visit(&mut cluster, ada, "home");
        command(&mut cluster, ada, Act::Switch(next));
        assert_eq!(returned(&mut cluster, ada), why);
        assert_eq!(cluster.client(ada).me().unwrap().body.pos, at(300, 40));
    }
    assert_eq!(hidden(&cluster, 1).returns, [Return::Full, Return::Unavailable]);
}

#[test]
fn a_switch_is_refused_from_full_sync_or_during_another_and_leaving_cancels_it() {
    let mut cluster = world();
    let (ada, next) = (cluster.join(1, "10,10"), Act::Switch(house("next")));
    go(&mut cluster, ada, Act::Enter(recipe("duel", 1, Mode::Rollback)));
    for act in [next.clone(), Act::Outside(Box::new(next.clone()))] {
        assert_eq!(cluster.command(ada, &act), Reply::Refused);
    }
    leave_to_rest(&mut cluster, ada);
    visit(&mut cluster, ada, "home");
    let twice = Act::All(vec![next.clone(), next]);
    assert_eq!(cluster.command(ada, &twice), Reply::Refused);
    leave_to_rest(&mut cluster, ada);
    assert_eq!(hidden(&cluster, 1).entries, 2);
}

#[test]
fn a_floor_can_end_as_its_players_go_on_to_the_next() {
    let mut cluster = world();
    let ada = cluster.join(1, "10,10");
    let boss = visit(&mut cluster, ada, "floor 1");
    switch(&mut cluster, ada, Act::All(vec![Act::Switch(house("floor 2")), Act::EndInstance]));
    leave_to_rest(&mut cluster, ada);
    assert_ne!(visit(&mut cluster, ada, "floor 1"), boss);
}

#[test]
fn a_switch_to_the_same_instance_enters_it_again() {
    let mut cluster = world();
    let ada = cluster.join(1, "300,40");
    visit(&mut cluster, ada, "home");
    cluster.command(ada, &Act::All(vec![Act::Teleport(at(5, 5)), Act::Switch(house("home"))]));
    cluster.run(secs(2));
    assert_eq!(cluster.client(ada).me().unwrap().body.pos, at(128, 128));
    leave_to_rest(&mut cluster, ada);
    assert_eq!((hidden(&cluster, 1).entries, cluster.total(|stats| stats.hash_mismatches)), (2, 0));
}

#[test]
fn a_player_whose_next_instance_rests_while_they_are_on_the_way_still_gets_in() {
    let mut cluster = world();
    let (ada, bo) = (cluster.join(1, "10,10"), cluster.join(2, "400,10"));
    visit(&mut cluster, ada, "first");
    let boss = visit(&mut cluster, bo, "second");
    // Her record is in the mail to her zone, which gets it only after the house has gone to rest.
    command(&mut cluster, ada, Act::Switch(house("second")));
    assert!(cluster.run_until(secs(2), |cluster| cluster.entity(PlayerId(1)).is_none()));
    cluster.isolate_zone(ZoneId(0), secs(5));
    command(&mut cluster, bo, Act::Leave);
    assert!(cluster.run_until(secs(15), |cluster| cluster.client(ada).other(boss).is_some()));
    assert_eq!(hidden(&cluster, 1).returns, [Return::Left]);
}
