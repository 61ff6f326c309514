//! Nodes that die or are paused, and game code that misbehaves.

use std::cell::RefCell;
use std::rc::Rc;

use zoneweave::Vec3;
use zoneweave_client::{DisconnectReason, Status};
use zoneweave_cluster::Count;
use zoneweave_sim::internals::*;
use zoneweave_store::{CommitResult, Request, Response};
use zoneweave_testkit::Cluster;

use crate::lab::steps::*;
use crate::lab::*;

#[test]
fn a_killed_nodes_zones_restart_elsewhere_with_no_disconnect() {
    for seed in 0..6 {
        let mut cluster = Cluster::<Lab>::new(two_zones().zones(2, 2).nodes(3).seed(seed));
        let clients = commuters(&mut cluster, 12, 512);
        cluster.run(ms(90 * seed));
        cluster.kill(host(&cluster, WEST));
        assert_eq!(cluster.node_of(WEST), None);
        cluster.run(secs(5));
        assert!(cluster.world().layout().zones().all(|zone| cluster.node_of(zone).is_some()));
        assert_eq!((cluster.count(Count::Resume), cluster.total(|s| s.resumes_full)), (0, 0));
        assert_stall_under(&cluster, &clients, ms(3500));
        assert_conserved(&mut cluster, 12);
    }
}

#[test]
fn a_crash_loses_under_a_second_of_movement_and_nothing_confirmed() {
    let mut most_lost_mm = 0;
    for delay_ms in (0..1000).step_by(70) {
        let mut cluster = Cluster::<Lab>::new(two_zones());
        let (walker, buyer) = (settle(&mut cluster, 1, "20,20"), settle(&mut cluster, 2, "20,200"));
        walk(&mut cluster, walker, 1, 0);
        cluster.run(ms(2000 + delay_ms));
        run_command(&mut cluster, buyer, Act::Log(1));
        let reached = body(&cluster, 1).body().pos.x;
        cluster.kill(host(&cluster, WEST));
        [walker, buyer].into_iter().for_each(|client| cluster.kill_client(client));
        wait(&mut cluster, ms(3500), |cluster| cluster.entity(id(1)).is_some());
        most_lost_mm = most_lost_mm.max(reached - body(&cluster, 1).body().pos.x);
        assert_eq!(body(&cluster, 2).private().log, [1]);
    }
    println!("most lost: {} ticks", most_lost_mm / STEP_MM);
    assert!((1..=30 * STEP_MM).contains(&most_lost_mm), "{most_lost_mm}");
}

#[test]
fn a_node_that_wakes_after_its_zone_was_taken_commits_nothing() {
    let mut cluster = Cluster::<Lab>::new(two_zones());
    let (a, b) = (settle(&mut cluster, 1, "240,100"), settle(&mut cluster, 2, "270,100"));
    walk(&mut cluster, a, 0, 1);
    cluster.run(secs(1));
    let commits = Rc::new(RefCell::new(Vec::new()));
    let log = commits.clone();
    cluster.hook_store(move |store, now_us, request| {
        let epoch = match &request {
            Request::Commit(commit) if commit.zone == WEST => Some(commit.epoch),
            _ => None,
        };
        let answer = store.apply(now_us, request);
        let stored = answer == Ok(Response::Committed(CommitResult::Stored));
        log.borrow_mut().extend(epoch.map(|epoch| (epoch, stored)));
        answer
    });
    let stale = host(&cluster, WEST);
    cluster.pause(stale, secs(5));
    command(&mut cluster, a, Act::Give(id(2), 10));
    wait(&mut cluster, ms(3500), |cluster| cluster.node_of(WEST) != Some(stale));
    cluster.run(secs(8));

    let commits = commits.borrow();
    assert!(commits.iter().any(|(_, stored)| !stored), "the stale owner never tried");
    assert!(commits.iter().filter(|(_, stored)| *stored).is_sorted(), "{commits:?}");
    assert_eq!(cluster.count(Count::ZoneFenced), 1);
    assert_eq!(saved(&mut cluster, 2).items, [20, 21, 22, 10]);
    assert_stall_under(&cluster, &[a, b], ms(3500));
    assert_conserved(&mut cluster, 2);
}

#[test]
fn with_no_spare_a_paused_nodes_zones_come_back_unaided() {
    let mut cluster = Cluster::<Lab>::new(two_zones().nodes(1));
    let clients = commuters(&mut cluster, 4, 256);
    cluster.pause(cluster.nodes()[0], secs(4));
    command(&mut cluster, clients[0], Act::Give(id(101), 1000));
    cluster.run(secs(7));
    assert!(cluster.count(Count::TickSkipped) > 0);
    assert!(saved(&mut cluster, 101).items.contains(&1000));
    assert_stall_under(&cluster, &clients, ms(4500));
    assert_conserved(&mut cluster, 4);
}

#[test]
fn a_position_outside_the_world_is_refused() {
    let mut cluster = Cluster::<Lab>::new(two_zones());
    let client = settle(&mut cluster, 1, "100,100");
    let far = [Vec3::new(i32::MAX, i32::MIN, 0), at(-1, 100), at(100, 9000)];
    for pos in far {
        run_command(&mut cluster, client, Act::SetPos(pos));
        run_command(&mut cluster, client, Act::Teleport(pos));
    }
    assert_eq!((body(&cluster, 1).body().pos, cluster.count(Count::Position)), (at(100, 100), 6));
    assert_stall_under(&cluster, &[client], ms(100));
}

#[test]
fn a_saved_entity_that_always_panics_is_quarantined_and_other_zones_play_on() {
    let mut cluster = Cluster::<Lab>::new(two_zones().nodes(1).survive_panics());
    let (near, far) = (settle(&mut cluster, 1, "100,100"), settle(&mut cluster, 2, "400,100"));
    let fuse = vec![Act::Every(30, vec![Act::Panic])];
    let bomb = spawn(&mut cluster, near, at(90, 90), Life::Durable, fuse);
    run_command(&mut cluster, near, Act::Give(bomb, 10));
    cluster.run(secs(10));

    assert_eq!((cluster.count(Count::ZonePanicked), cluster.count(Count::Quarantined)), (2, 1));
    assert!(cluster.entity(bomb).is_none());
    assert_eq!(cluster.audit().report().quarantined, 1);
    assert_eq!(saved(&mut cluster, 1).items, [11, 12]);
    assert_stall_under(&cluster, &[far], ms(100));
    assert_stall_under(&cluster, &[near], ms(1000));
    assert_conserved(&mut cluster, 2);
}

#[test]
fn a_player_who_always_panics_is_told_so_and_keeps_their_items() {
    let mut cluster = Cluster::<Lab>::new(two_zones().survive_panics());
    let (cursed, bystander) = (settle(&mut cluster, 1, "90,90"), settle(&mut cluster, 2, "99,99"));
    run_command(&mut cluster, cursed, Act::Every(10, vec![Act::Panic]));
    cluster.run(secs(3));
    let again = dial(&mut cluster, 1, "90,90");
    run_command(&mut cluster, bystander, Act::Give(id(1), 20));
    cluster.run(secs(2));

    let barred = Status::Disconnected(DisconnectReason::Quarantined);
    assert_eq!([cursed, again].map(|client| cluster.client(client).status()), [barred; 2]);
    assert_eq!(saved(&mut cluster, 2).items, [21, 22, 20]);
    assert_stall_under(&cluster, &[bystander], ms(1000));
    assert_conserved(&mut cluster, 2);
}

#[test]
fn a_transient_lost_in_a_crash_leaves_no_forwarding_address() {
    let mut cluster = Cluster::<Lab>::new(two_zones());
    let client = settle(&mut cluster, 1, "100,100");
    let id = spawn(&mut cluster, client, at(400, 100), Life::Transient, vec![]);
    cluster.run(secs(2));
    cluster.kill(host(&cluster, EAST));
    cluster.run(secs(60));
    assert!(cluster.entity(id).is_none());
    assert_eq!(cluster.collection_sizes()["forwarding_addresses"], 0);
}

#[test]
fn an_entity_that_makes_a_hook_of_the_view_panic_is_quarantined() {
    for health in [BREAKS_CONCEALED, BREAKS_REVEALS, BREAKS_PRIORITY] {
        // `priority` is asked only when the budget is short.
        let plan = two_zones().survive_panics().budget_bytes(64);
        let mut cluster = Cluster::<Lab>::new(plan);
        let client = settle(&mut cluster, 1, "100,100");
        let restless =
            Act::Spawn(at(95, 95), Life::Durable, vec![Act::Every(1, vec![Act::Wander(9)])]);
        run_command(&mut cluster, client, Act::All(vec![restless; 20]));
        let fuse = vec![Act::Every(30, vec![Act::SetHealth(health)])];
        let bomb = spawn(&mut cluster, client, at(90, 90), Life::Durable, fuse);
        cluster.run(secs(10));

        assert_eq!((cluster.count(Count::ZonePanicked), cluster.count(Count::Quarantined)), (2, 1));
        assert!(cluster.entity(bomb).is_none());
        assert_stall_under(&cluster, &[client], ms(1000));
    }
}

#[test]
fn a_spawn_that_makes_the_game_panic_at_once_is_blamed_on_its_maker() {
    let mut cluster = Cluster::<Lab>::new(two_zones().survive_panics());
    let client = settle(&mut cluster, 1, "100,100");
    let fuse = vec![Act::Every(30, vec![Act::Hatch(BREAKS_CONCEALED)])];
    let maker = spawn(&mut cluster, client, at(90, 90), Life::Durable, fuse);
    cluster.run(secs(10));
    assert_eq!((cluster.count(Count::ZonePanicked), cluster.count(Count::Quarantined)), (2, 1));
    assert!(cluster.entity(maker).is_none());
}

#[test]
fn a_ghost_that_makes_the_game_panic_is_left_out() {
    let mut cluster = Cluster::<Lab>::new(two_zones().survive_panics());
    let client = settle(&mut cluster, 1, "240,100");
    let fuse = vec![Act::Every(30, vec![Act::SetHealth(BREAKS_REVEALS)])];
    let bomb = spawn(&mut cluster, client, at(270, 100), Life::Durable, fuse);
    cluster.run(secs(10));
    assert_eq!((cluster.count(Count::ZonePanicked), cluster.count(Count::Quarantined)), (2, 0));
    assert!(cluster.entity(bomb).is_some() && cluster.client(client).other(bomb).is_none());
    assert_stall_under(&cluster, &[client], ms(1000));
}

#[test]
fn a_zone_that_hangs_goes_to_another_node_and_its_own_is_not_ready() {
    let mut cluster = Cluster::<Lab>::new(two_zones());
    let client = settle(&mut cluster, 1, "100,100");
    let (stuck, other) = (host(&cluster, WEST), host(&cluster, EAST));
    assert!(cluster.is_ready(stuck));
    cluster.hang_zone(WEST);
    println!("back after {:?}", wait(&mut cluster, secs(10), |c| c.node_of(WEST) == Some(other)));
    cluster.run(secs(40));
    run_command(&mut cluster, client, Act::Log(1));
    assert_eq!((host(&cluster, WEST), cluster.count(Count::ZoneHung)), (other, 1));
    assert_eq!([stuck, other].map(|node| cluster.is_ready(node)), [false, true]);
    assert_conserved(&mut cluster, 1);
}
