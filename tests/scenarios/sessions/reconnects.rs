//! A client resumes by delta after a short outage, and in full after a long one. Past the linger time
//! its player is loaded from the store.

use std::collections::BTreeSet;

use zoneweave_client::{ClientEvent, DisconnectReason, Status};
use zoneweave_cluster::Count;
use zoneweave_sim::internals::*;
use zoneweave_testkit::{ClientId, Cluster, Plan};

use crate::lab::steps::*;
use crate::lab::*;

/// A player beside 60 still entities and one that counts aloud three times a second.
fn busy_spot(plan: Plan) -> (Cluster<Lab>, ClientId) {
    let mut cluster = Cluster::<Lab>::new(plan);
    let client = settle(&mut cluster, 1, "100,100");
    let thing = |n| Act::Spawn(at(70 + n, 110), Life::Durable, vec![Act::SetHealth(n)]);
    run_command(&mut cluster, client, Act::All((0..60).map(thing).collect()));
    spawn(&mut cluster, client, at(100, 90), Life::Durable, vec![Act::Every(10, vec![Act::Count])]);
    (cluster, client)
}

fn resume_bytes(outage_s: u64) -> u64 {
    let (mut cluster, client) = busy_spot(Plan::new());
    cluster.run(secs(3));
    cluster.cut_link(client, secs(outage_s));
    cluster.run(secs(outage_s + 4));
    assert_eq!(cluster.client(client).others().count(), 61);
    cluster.client(client).stats().resume_bytes
}

#[test]
fn a_short_outage_resumes_by_delta_with_missed_events_and_unconfirmed_commands() {
    for seed in 0..8 {
        let (mut cluster, client) = busy_spot(Plan::new().gateways(2).seed(seed));
        cluster.run(secs(2));
        command(&mut cluster, client, Act::Log(1));
        cluster.run(ms(20));
        cluster.cut_link(client, secs(3));
        cluster.run(secs(2));
        assert_eq!(cluster.client(client).status(), Status::Reconnecting);
        command(&mut cluster, client, Act::Log(2));
        cluster.run(secs(5));

        let events = cluster.events(client);
        assert_eq!(resumes(&cluster, client), (1, 0));
        assert!(!events.iter().any(|event| matches!(event, ClientEvent::Left(_))));
        let counted = game_events(&events);
        assert!(counted.len() >= 26 && counted.iter().copied().eq(0..counted.len() as u32));
        assert_eq!((replies(&events), saved(&mut cluster, 1).log), (2, vec![1, 2]));
        assert_stall_under(&cluster, &[client], ms(3300));
    }
}

#[test]
fn a_delta_resume_takes_fewer_bytes_than_a_full_one() {
    let (delta, full) = (resume_bytes(3), resume_bytes(8));
    println!("delta: {delta} bytes, full: {full} bytes");
    assert!(0 < delta && delta < full, "{delta} and {full}");
}

#[test]
fn a_long_outage_swaps_the_whole_world_in_one_poll() {
    let (mut cluster, client) = busy_spot(Plan::new().gateways(2));
    let doomed = spawn(&mut cluster, client, at(90, 90), Life::Durable, vec![]);
    let other = settle(&mut cluster, 2, "220,220");
    cluster.run(secs(2));
    let seen = |c: &Cluster<Lab>| c.client(client).others().map(|o| o.id).collect::<BTreeSet<_>>();
    let old = seen(&cluster);
    cluster.cut_link(client, secs(8));
    command(&mut cluster, client, Act::Log(1));
    run_command(&mut cluster, other, Act::Send(doomed, Box::new(Act::Despawn)));
    let mut new = old.clone();
    new.insert(spawn(&mut cluster, other, at(95, 95), Life::Durable, vec![]));
    assert!(new.remove(&doomed));

    cluster.events(client);
    let mut events = Vec::new();
    wait(&mut cluster, secs(12), |cluster| {
        events = cluster.events(client);
        seen(cluster) != old
    });
    assert_eq!(seen(&cluster), new);
    let resynced = events.iter().position(|e| matches!(e, ClientEvent::Resynced)).unwrap();
    let left = events[..resynced].iter().filter(|e| matches!(e, ClientEvent::Left(_)));
    let entered = events[resynced..].iter().filter(|e| matches!(e, ClientEvent::Entered(_)));
    assert_eq!((left.count(), entered.count()), (old.len(), new.len()));
    cluster.run(secs(3));
    assert_eq!((resumes(&cluster, client), saved(&mut cluster, 1).log), ((0, 1), vec![1]));
    assert_stall_under(&cluster, &[client], ms(8500));
}

#[test]
fn past_the_linger_time_a_player_is_restored_though_every_process_is_new() {
    let mut cluster = Cluster::<Lab>::new(two_zones().gateways(2));
    let client = settle(&mut cluster, 1, "100,100");
    run_command(&mut cluster, client, Act::All(vec![Act::Log(1), Act::Teleport(at(400, 50))]));
    cluster.cut_link(client, secs(45));
    command(&mut cluster, client, Act::Log(2));
    cluster.run(secs(35));
    assert!(cluster.entity(id(1)).is_none());
    for process in [cluster.nodes(), cluster.gateways()].concat() {
        cluster.kill(process);
    }
    cluster.add_node();
    cluster.add_gateway();
    cluster.run(secs(10));
    println!("back after {:?}", wait(&mut cluster, secs(4), |c| is_playing(c, client)));
    cluster.run(secs(1));

    let me = cluster.client(client).me().unwrap();
    assert_eq!((me.body.pos, &me.private.log), (at(400, 50), &vec![1, 2]));
    assert_eq!((body(&cluster, 1).hidden().joins, body(&cluster, 1).hidden().leaves), (2, 1));
    assert_eq!((resumes(&cluster, client), cluster.count(Count::Login)), ((0, 1), 1));
    assert_conserved(&mut cluster, 1);
}

#[test]
fn the_clients_of_a_killed_gateway_resume_through_another() {
    let mut cluster = Cluster::<Lab>::new(two_zones().gateways(2));
    let clients = commuters(&mut cluster, 12, 256);
    let gateway = cluster.gateways()[0];
    assert_eq!(cluster.sessions(gateway), 6);
    clients.iter().for_each(|client| command(&mut cluster, *client, Act::Log(1)));
    cluster.run(ms(30));
    cluster.kill(gateway);
    cluster.run(secs(4));
    assert_eq!((cluster.count(Count::Resume), cluster.total(|s| s.resumes_full)), (6, 0));
    assert_eq!(cluster.total(|stats| stats.commands_confirmed), 12);
    (100..112).for_each(|player| assert_eq!(saved(&mut cluster, player).log, [1]));
    assert_stall_under(&cluster, &clients, ms(1500));
    assert_conserved(&mut cluster, 12);
}

#[test]
fn a_client_gives_up_with_a_reason_when_no_gateway_answers() {
    let mut cluster = Cluster::<Lab>::new(Plan::new());
    let playing = settle(&mut cluster, 1, "100,100");
    cluster.kill(cluster.gateways()[0]);
    let newcomer = dial(&mut cluster, 2, "100,100");
    let gone = Status::Disconnected(DisconnectReason::Unreachable);
    let first = wait(&mut cluster, secs(16), |c| c.client(newcomer).status() == gone);
    let second = first + wait(&mut cluster, secs(47), |c| c.client(playing).status() == gone);
    assert!(first >= secs(14) && second >= secs(59), "{first:?} and {second:?}");
    let told = cluster.events(playing).pop();
    assert!(matches!(told, Some(ClientEvent::Disconnected(DisconnectReason::Unreachable))));
}

#[test]
fn a_client_that_is_not_polled_stops_and_then_resyncs_once_with_no_fast_forward() {
    for frozen_s in [5, 60, 600] {
        let mut cluster = Cluster::<Lab>::new(Plan::new());
        let client = settle(&mut cluster, 1, "20,100");
        run_command(&mut cluster, client, Act::Every(3, vec![Act::Count]));
        walk(&mut cluster, client, 1, 0);
        cluster.run(secs(1));
        let start = body(&cluster, 1).body().pos;
        cluster.freeze(client, secs(frozen_s));
        cluster.run(ms(500));
        let stop = body(&cluster, 1).body().pos;
        assert!((1..=10 * STEP_MM).contains(&(stop.x - start.x)), "{start:?} to {stop:?}");
        cluster.run(secs(4));
        assert_eq!(body(&cluster, 1).body().pos, stop);
        cluster.run(secs(frozen_s) - ms(4500));
        if frozen_s > 30 {
            assert!(
                cluster.collection_sizes().values().all(|held| *held == 0),
                "{:?}",
                cluster.collection_sizes()
            );
        }

        cluster.events(client);
        for tick in 1..=90 {
            cluster.run(ms(1000) / 30);
            let x = cluster.entity(id(1)).map_or(stop.x, |(_, entity)| entity.body().pos.x);
            assert!(x - stop.x <= (tick + 1) * STEP_MM, "{frozen_s} s: {x} on tick {tick}");
            assert!(cluster.client(client).stats().pending_inputs <= 64);
        }
        let events = cluster.events(client);
        let resyncs = events.iter().filter(|event| matches!(event, ClientEvent::Resynced));
        assert_eq!((resyncs.count(), resumes(&cluster, client)), (1, (0, 1)), "{frozen_s} s");
        assert!(body(&cluster, 1).body().pos.x - stop.x > 60 * STEP_MM, "{frozen_s} s");
    }
}

#[test]
fn a_client_leaves_a_gateway_that_is_cut_off_from_the_nodes() {
    let mut cluster = Cluster::<Lab>::new(Plan::new().gateways(2));
    let client = settle(&mut cluster, 1, "100,100");
    let cut_off = cluster.gateway_of(client).unwrap();
    cluster.partition(cut_off, secs(60));
    cluster.run(secs(7));
    assert_ne!(cluster.gateway_of(client), Some(cut_off));
    assert_stall_under(&cluster, &[client], secs(6));
}

#[test]
fn a_client_gives_up_after_a_minute_of_heartbeats_alone() {
    let mut cluster = Cluster::<Lab>::new(Plan::new());
    let client = settle(&mut cluster, 1, "100,100");
    cluster.kill(cluster.nodes()[0]);
    let gone = Status::Disconnected(DisconnectReason::Unreachable);
    assert!(wait(&mut cluster, secs(61), |c| c.client(client).status() == gone) > secs(59));
}
