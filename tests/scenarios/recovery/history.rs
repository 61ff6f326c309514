//! A store that has forgotten what it confirmed: all of it, its last seconds, or one zone's part.

use zoneweave::ZoneId;
use zoneweave_cluster::Count;
use zoneweave_sim::internals::*;
use zoneweave_store::{MemoryStore, Request, Response};
use zoneweave_testkit::{ClientId, Cluster, ProcessId};

use crate::lab::steps::*;
use crate::lab::*;

fn processes(cluster: &Cluster<Lab>) -> Vec<ProcessId> {
    [cluster.nodes(), cluster.gateways()].concat()
}

fn none_is_ready(cluster: &mut Cluster<Lab>) -> bool {
    !processes(cluster).iter().any(|process| cluster.is_ready(*process))
}

/// Requires that each can give a command, and have it confirmed.
fn assert_all_play(cluster: &mut Cluster<Lab>, clients: &[ClientId]) {
    clients.iter().for_each(|client| _ = run_command(cluster, *client, Act::Log(99)));
}

fn halt(cluster: &mut Cluster<Lab>) -> Option<String> {
    match cluster.ask_store(Request::ReadHistory) {
        Ok(Response::History(history)) => history.halt,
        other => panic!("{other:?}"),
    }
}

/// Has one zone's requests go to another store, as when one master of a Redis Cluster goes back.
fn put_back(cluster: &mut Cluster<Lab>, zone: ZoneId, mut other: MemoryStore) {
    cluster.hook_store(move |store, now_us, request| {
        let about = match &request {
            Request::Commit(commit) => Some(commit.zone),
            Request::Acquire { zone, .. } | Request::Load(zone) | Request::ReadFence(zone) => {
                Some(*zone)
            }
            _ => None,
        };
        if about == Some(zone) {
            other.apply(now_us, request)
        } else {
            store.apply(now_us, request)
        }
    });
}

#[test]
fn the_whole_cluster_goes_back_with_its_store_and_everyone_plays_on() {
    let mut cluster = Cluster::<Lab>::new(two_zones().gateways(2));
    let mut clients = commuters(&mut cluster, 8, 256);
    let backup = cluster.back_up_store();
    clients.push(settle(&mut cluster, 1, "250,250"));
    cluster.run(secs(5));

    cluster.restore_store(&backup);
    for _ in 0..100 {
        cluster.run(ms(50));
        assert!(cluster.audit().is_clean());
    }
    assert_eq!(cluster.count(Count::StoreRollback), 4);
    assert_stall_under(&cluster, &clients, secs(3));
    assert_all_play(&mut cluster, &clients);
    assert_conserved(&mut cluster, 9);
}

#[test]
fn mail_from_a_lost_commit_is_not_stored_by_a_node_that_lost_nothing_itself() {
    let mut cluster = Cluster::<Lab>::new(two_zones());
    let (giver, taker) = (settle(&mut cluster, 1, "240,100"), settle(&mut cluster, 2, "270,100"));
    run_command(&mut cluster, giver, Act::Give(id(2), 10));
    cluster.run(secs(1));
    let (west, east) = (host(&cluster, WEST), host(&cluster, EAST));
    // Only the west writes after the copy, and then it is gone. So its mail alone shows the loss.
    for process in [east, cluster.gateways()[0]] {
        cluster.partition_from_store(process, ms(600));
    }
    cluster.run(ms(5));
    let backup = cluster.back_up_store();
    command(&mut cluster, giver, Act::Give(id(2), 11));
    wait(&mut cluster, ms(500), |cluster| body(cluster, 2).private().items.contains(&11));
    cluster.kill(west);
    cluster.restore_store(&backup);

    cluster.run(secs(5));
    assert!(cluster.count(Count::StoreRollback) > 0);
    assert_eq!(saved(&mut cluster, 2).items, [20, 21, 22, 10]);
    assert_all_play(&mut cluster, &[giver, taker]);
    assert_conserved(&mut cluster, 2);
}

#[test]
fn ids_that_were_given_out_before_the_store_went_back_are_not_given_again() {
    let mut cluster = Cluster::<Lab>::new(zoneweave_testkit::Plan::new());
    let client = settle(&mut cluster, 1, "100,100");
    let backup = cluster.back_up_store();
    cluster.kill(cluster.nodes()[0]);
    cluster.add_node();
    let spawn = Act::Spawn(at(100, 100), Life::Durable, Vec::new());
    let lost = run_command(&mut cluster, client, spawn.clone());

    cluster.restore_store(&backup);
    cluster.run(secs(4));
    assert!(matches!(lost, Reply::Spawned(_)));
    assert_ne!(run_command(&mut cluster, client, spawn), lost);
}

#[test]
fn nothing_is_written_to_an_emptied_store_and_play_goes_on_once_it_is_restored() {
    let mut cluster = Cluster::<Lab>::new(two_zones());
    let mut clients = commuters(&mut cluster, 4, 256);
    let backup = cluster.back_up_store();
    clients.push(settle(&mut cluster, 2, "50,50"));
    cluster.empty_store();
    wait(&mut cluster, secs(1), none_is_ready);
    let late = dial(&mut cluster, 1, "100,100");
    cluster.add_node();
    cluster.run(secs(10));
    assert!(none_is_ready(&mut cluster) && cluster.entities().is_empty());
    assert_eq!(cluster.copy_store().0.rows(), 0);

    cluster.restore_store(&backup);
    wait(&mut cluster, secs(10), |cluster| is_playing(cluster, late));
    assert_all_play(&mut cluster, &clients);
    assert_conserved(&mut cluster, 6);
}

#[test]
fn a_store_that_is_restored_with_its_clock_ahead_does_not_age_the_world() {
    let mut cluster = Cluster::<Lab>::new(zoneweave_testkit::Plan::new());
    let client = settle(&mut cluster, 1, "100,100");
    let backup = cluster.back_up_store();
    cluster.run(secs(2));
    let tick = |cluster: &Cluster<Lab>| cluster.machine(WEST).unwrap().1.world().tick().0;
    let before = tick(&cluster);
    // The gateway is the first to reach it.
    cluster.partition_from_store(cluster.nodes()[0], secs(1));
    cluster.restore_store(&backup);
    cluster.step_store_clock(10 * 86_400_000);
    cluster.run(secs(5));
    assert_all_play(&mut cluster, &[client]);
    assert!(tick(&cluster) - before < 30 * 30);
}

#[test]
fn a_store_that_holds_another_world_is_left_alone() {
    let mut cluster = Cluster::<Lab>::new(two_zones());
    commuters(&mut cluster, 2, 256);
    let mut other = Cluster::<Lab>::new(two_zones().seed(2));
    cluster.restore_store(&other.back_up_store());
    wait(&mut cluster, secs(1), none_is_ready);
    cluster.run(secs(5));
    assert!(none_is_ready(&mut cluster));
    let fences = [WEST, EAST].map(Request::ReadFence);
    for request in fences.into_iter().chain([Request::ReadHistory, Request::ScanDirectory]) {
        assert_eq!(cluster.ask_store(request.clone()), other.ask_store(request));
    }
}

#[test]
fn players_get_in_through_a_gateway_that_stayed_up_over_a_restore() {
    let mut cluster = Cluster::<Lab>::new(two_zones());
    let backup = cluster.back_up_store();
    // Each new node raises the epochs past those of the copy.
    for _ in 0..4 {
        cluster.nodes().into_iter().for_each(|node| cluster.drain(node));
        cluster.add_node();
        cluster.run(secs(3));
    }
    cluster.drain(cluster.nodes()[0]);
    wait(&mut cluster, secs(5), |cluster| cluster.nodes().is_empty());
    cluster.restore_store(&backup);
    cluster.add_node();

    let client = cluster.join(1, "100,100");
    assert_all_play(&mut cluster, &[client]);
}

#[test]
fn a_store_that_loses_one_zones_commits_halts_the_world() {
    // The zone's node finds the loss by a commit; a new node finds it by the mail or by the epoch.
    for (emptied, killed) in [(false, false), (false, true), (true, false), (true, true)] {
        let mut cluster = Cluster::<Lab>::new(two_zones());
        commuters(&mut cluster, 4, 256);
        let old = if emptied { MemoryStore::default() } else { cluster.copy_store().0 };
        cluster.run(secs(5));
        if killed {
            cluster.kill(host(&cluster, EAST));
        }
        put_back(&mut cluster, EAST, old);

        wait(&mut cluster, secs(6), none_is_ready);
        let why = halt(&mut cluster).expect("a halt");
        assert!(why.contains(&format!("lost writes of zone {EAST}")), "{why}");
        let commits = cluster.count(Count::Commit);
        cluster.add_node();
        cluster.run(secs(5));
        assert!(none_is_ready(&mut cluster));
        assert_eq!(cluster.count(Count::Commit), commits);
    }
}
