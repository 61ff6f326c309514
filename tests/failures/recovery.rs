//! A hundred bots fight while one part of the cluster fails. None is disconnected, play goes on
//! afterwards, and no player or coin is made or lost.

use std::thread::sleep;
use std::time::Duration;

use zoneweave_tests::{
    Cluster, Redis, RedisCluster, RedisSentinel, RedisServer, Signal, Summary, wait_until,
};

use crate::BATTLEFIELD;

const BOTS: u64 = 100;
const PAST_THE_LEASE: Duration = Duration::from_secs(3);

fn fight_through<R: Redis>(mut cluster: Cluster<R>, fault: impl Fn(&mut Cluster<R>)) -> Summary {
    let mut bots = cluster.bots(BOTS, "--pattern fight");
    bots.wait_until_playing();
    cluster.wait_for_handoffs(10);

    fault(&mut cluster);

    cluster.wait_until_spread();
    cluster.wait_for_handoffs(20);
    bots.wait_until_playing();
    let summary = bots.stop().unharmed(BOTS);
    assert!(summary.commands_confirmed > 0, "nobody gave coins");
    cluster.assert_sound(BOTS);
    summary
}

fn kill_a_node<R: Redis>(redis: fn() -> R) {
    let summary = fight_through(Cluster::start(redis, 2, 1, BATTLEFIELD), |cluster| {
        cluster.nodes.sort_by_cached_key(|node| node.metric("players"));
        cluster.nodes.pop().unwrap().process.kill();
    });
    assert!(summary.resumes_delta > 0, "nobody was on that node");
    assert!(summary.longest_stall_ms < 3500);
}

fn kill_a_gateway<R: Redis>(redis: fn() -> R) {
    fight_through(Cluster::start(redis, 2, 2, BATTLEFIELD), |cluster| {
        let sessions = cluster.gateways[0].metric("sessions");
        assert!(sessions > 0);
        cluster.gateways.remove(0).process.kill();
        let other = &cluster.gateways[0];
        wait_until("all its bots resume at the other", || {
            other.metric("sessions") == BOTS && other.metric("resumes_total") >= sessions
        });
    });
}

fn pause_a_node<R: Redis>(redis: fn() -> R) {
    fight_through(Cluster::start(redis, 2, 1, BATTLEFIELD), |cluster| {
        cluster.nodes[0].process.signal(Signal::SIGSTOP);
        wait_until("the other takes over", || cluster.nodes[1].metric("zones") == cluster.zones());
        cluster.nodes[0].process.signal(Signal::SIGCONT);
        wait_until("it is fenced", || cluster.nodes[0].counted("zones_ended", "fenced") > 0);
    });
}

fn fail_the_store<R: Redis>(redis: fn() -> R, fault: impl Fn(&mut R)) {
    let cluster = Cluster::start(redis, 2, 1, BATTLEFIELD);
    fight_through(cluster, |cluster| {
        fault(&mut cluster.redis);
        let noticed = || cluster.nodes.iter().all(|node| node.metric("store_errors_total") > 0);
        wait_until("every node has seen the store fail", noticed);
    });
}

#[test]
fn a_killed_node_stalls_its_players_for_under_three_and_a_half_seconds() {
    kill_a_node(RedisServer::start);
}

#[test]
fn the_players_of_a_killed_gateway_resume_at_another() {
    kill_a_gateway(RedisServer::start);
}

#[test]
fn a_node_paused_past_its_lease_is_fenced_and_rejoins() {
    pause_a_node(RedisServer::start);
}

#[test]
fn a_redis_restart_loses_nothing() {
    fail_the_store(RedisServer::start, |redis| {
        redis.kill();
        sleep(PAST_THE_LEASE);
        redis.restart();
    });
}

#[test]
fn a_sentinel_failover_from_a_killed_master_loses_nothing() {
    fail_the_store(RedisSentinel::start, RedisSentinel::failover);
}

#[test]
fn on_redis_cluster_a_killed_node_stalls_its_players_for_under_three_and_a_half_seconds() {
    kill_a_node(RedisCluster::start);
}

#[test]
fn on_redis_cluster_the_players_of_a_killed_gateway_resume_at_another() {
    kill_a_gateway(RedisCluster::start);
}

#[test]
fn on_redis_cluster_a_node_paused_past_its_lease_is_fenced_and_rejoins() {
    pause_a_node(RedisCluster::start);
}

#[test]
fn on_redis_cluster_a_restart_of_every_master_loses_nothing() {
    fail_the_store(RedisCluster::start, |redis| {
        redis.kill();
        sleep(PAST_THE_LEASE);
        redis.restart();
    });
}
