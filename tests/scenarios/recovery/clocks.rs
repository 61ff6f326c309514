//! A store whose clock jumps, and what must outlast a long time.

use std::sync::atomic::Ordering::Relaxed;

use zoneweave::PlayerId;
use zoneweave_client::Status;
use zoneweave_cluster::Count;
use zoneweave_sim::internals::*;
use zoneweave_store::{Request, Response};
use zoneweave_testkit::{Cluster, Plan};
use zoneweave_wire::DisconnectReason;

use crate::lab::steps::*;
use crate::lab::*;

const HOUR_MS: i64 = 3_600_000;

#[test]
fn an_arriving_player_does_not_make_up_a_jump_of_the_clock() {
    let mut cluster = Cluster::<Lab>::new(two_zones());
    let client = settle(&mut cluster, 1, "240,100");
    run_command(&mut cluster, client, Act::Every(10, vec![Act::Teleport(at(270, 100))]));
    // So that the new zone is still waiting for their inputs when it learns the time.
    cluster.pause(cluster.gateways()[0], secs(1));
    wait(&mut cluster, secs(1), |c| c.entity(id(1)).is_some_and(|(zone, _)| zone == EAST));
    let before = cluster.game().predictions.load(Relaxed);
    cluster.skip_time(secs(3600));
    cluster.run(secs(1));
    let ran = cluster.game().predictions.load(Relaxed) - before;
    assert!((30..=70).contains(&ran), "{ran} ticks");
}

#[test]
fn a_store_that_comes_back_with_its_clock_behind_freezes_no_zone() {
    let mut cluster = Cluster::<Lab>::new(Plan::new());
    let client = settle(&mut cluster, 1, "100,100");
    cluster.stop_store(secs(20));
    cluster.run(secs(10));
    cluster.step_store_clock(-HOUR_MS);
    cluster.run(secs(14));
    let old = cluster.nodes()[0];
    cluster.add_node();
    cluster.run(secs(1));
    cluster.drain(old);
    cluster.run(secs(3));
    assert_ne!(host(&cluster, WEST), old);
    assert_stall_under(&cluster, &[client], ms(200));
}

#[test]
fn reports_do_not_push_the_clock_ahead() {
    let mut cluster = Cluster::<Lab>::new(two_zones().nodes(3));
    let mut faults = zoneweave_testkit::Faults::default();
    (faults.delay, faults.longest_delay) = (500, ms(400));
    cluster.set_faults(faults);
    let lead_us = |cluster: &mut Cluster<Lab>| match cluster.ask_store(Request::NodeList) {
        Ok(Response::NodeList(node_list)) => node_list.clock_us - cluster.now().as_micros() as u64,
        other => panic!("{other:?}"),
    };
    let before = lead_us(&mut cluster);
    for _ in 0..5 {
        cluster.add_node();
        cluster.run(secs(2));
    }
    assert_eq!(lead_us(&mut cluster), before);
}

#[test]
fn a_player_who_has_been_connected_for_over_a_day_can_still_resume() {
    let mut cluster = Cluster::<Lab>::new(Plan::new());
    let client = settle(&mut cluster, 1, "100,100");
    for _ in 0..2 {
        cluster.step_store_clock(13 * HOUR_MS);
        cluster.run(secs(8));
    }
    assert_eq!(cluster.count(Count::Resume), 0);
    cluster.break_connections(client);
    run_command(&mut cluster, client, Act::Log(1));
    assert_eq!(cluster.count(Count::Resume), 1);
}

#[test]
fn a_step_of_the_stores_clock_moves_no_zone_skips_no_tick_and_forgets_no_idempotency_key() {
    for seed in 0..4 {
        let mut cluster = Cluster::<Lab>::new(two_zones().seed(seed));
        let clients = commuters(&mut cluster, 2, 256);
        let hosts = [WEST, EAST].map(|zone| host(&cluster, zone));
        for step_ms in [24 * 400 * HOUR_MS, -24 * 400 * HOUR_MS, -HOUR_MS, HOUR_MS, 0] {
            let grant = cluster.backend_command(PlayerId(100), "once", &Act::Log(1));
            wait(&mut cluster, secs(2), |cluster| cluster.backend_reply(grant).is_some());
            cluster.step_store_clock(step_ms);
            cluster.run(ms(3000 + 70 * seed));
        }
        assert_eq!([WEST, EAST].map(|zone| host(&cluster, zone)), hosts);
        assert_eq!(
            [Count::ZoneFenced, Count::TickSkipped].map(|count| cluster.count(count)),
            [0; 2]
        );
        assert_eq!(saved(&mut cluster, 100).log, [1]);
        assert_stall_under(&cluster, &clients, ms(250));
    }
}

#[test]
fn no_step_of_the_clock_lets_an_older_login_replace_a_newer_one() {
    let steps: [fn(&mut Cluster<Lab>); 4] = [
        |cluster| cluster.step_store_clock(HOUR_MS),
        |cluster| cluster.step_store_clock(-HOUR_MS),
        |cluster| cluster.step_store_clock(900),
        |cluster| cluster.skip_time(secs(3600)),
    ];
    for (case, step) in steps.into_iter().enumerate() {
        let mut cluster = Cluster::<Lab>::new(Plan::new());
        // Its connection is open, and its hello is held up.
        let older = dial(&mut cluster, 1, "100,100");
        while cluster.sessions(cluster.gateways()[0]) == 0 {
            cluster.step();
        }
        cluster.freeze(older, secs(2));
        cluster.run(ms(200));
        let newer = cluster.join(1, "100,100");
        step(&mut cluster);
        let logins = cluster.count(Count::Login);
        let refused = Count::Disconnect(DisconnectReason::Moved);
        wait(&mut cluster, secs(3), |c| c.count(refused) > 0 || c.count(Count::Login) > logins);
        assert_eq!(cluster.count(Count::Login), logins, "case {case}");
        cluster.kill_client(older);
        cluster.run(secs(3));
        assert!(is_playing(&cluster, newer), "case {case}");
    }
}

#[test]
fn a_login_in_the_wrong_hour_does_not_lock_its_player_out() {
    for (step_ms, restart) in [(HOUR_MS, false), (HOUR_MS, true), (-HOUR_MS, true)] {
        let mut cluster = Cluster::<Lab>::new(Plan::new());
        let mut old = cluster.join(1, "100,100");
        for step_ms in [step_ms, -step_ms] {
            if restart {
                [cluster.nodes()[0], cluster.gateways()[0]]
                    .into_iter()
                    .for_each(|p| cluster.kill(p));
            }
            cluster.step_store_clock(step_ms);
            if restart {
                cluster.add_gateway();
                cluster.add_node();
            }
            cluster.run(secs(4));
            let new = cluster.join(1, "100,100");
            let replaced = Status::Disconnected(DisconnectReason::Replaced);
            wait(&mut cluster, secs(10), |cluster| cluster.client(old).status() == replaced);
            old = new;
        }
    }
}

#[test]
fn a_gateway_keeps_the_time_while_no_node_runs() {
    for step_ms in [HOUR_MS, -HOUR_MS] {
        let mut cluster = Cluster::<Lab>::new(Plan::new());
        let before = cluster.machine(WEST).unwrap().1.world().tick();
        cluster.kill(cluster.nodes()[0]);
        cluster.run(secs(10));
        cluster.step_store_clock(step_ms);
        cluster.run(secs(10));
        cluster.add_node();
        cluster.run(secs(3));
        cluster.join(1, "100,100");
        cluster.run(secs(1));
        let ticks = cluster.machine(WEST).unwrap().1.world().tick().since(before);
        assert!((24 * 30..27 * 30).contains(&ticks), "{ticks} ticks");
    }
}

#[test]
fn a_client_plays_on_whenever_time_leaps_by_an_hour() {
    for delay in (0..10).map(|n| ms(25 * n)) {
        let mut cluster = Cluster::<Lab>::new(Plan::new());
        let client = cluster.join(1, "100,100");
        cluster.run(delay);
        cluster.skip_time(secs(3600));
        cluster.run(secs(2));
        assert_stall_under(&cluster, &[client], secs(1));
    }
}
