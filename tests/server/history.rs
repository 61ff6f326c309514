//! Processes on a store that is emptied, goes back in time or holds another world.

use zoneweave_tests::{Cluster, RedisServer, Service, Workdir, wait_until};

use crate::TWO_ZONES;
use crate::starting::assert_refused;

fn is_ready(service: &Service) -> bool {
    service.get("/readyz").unwrap().0 == 200
}

/// Requires that these players get in, cross borders and leave a sound world.
fn assert_playable(cluster: &Cluster, players: u64) {
    cluster.wait_until_spread();
    let mut bots = cluster.bots(players, "--pattern border");
    bots.wait_until_playing();
    cluster.wait_for_handoffs(2);
    bots.stop().unharmed(players);
    cluster.assert_sound(players);
}

#[test]
fn an_emptied_redis_is_left_empty_until_it_is_restored() {
    let mut cluster = Cluster::start(RedisServer::start, 1, 1, TWO_ZONES);
    let console = cluster.service("console");
    let mut bots = cluster.bots(4, "--pattern border");
    bots.wait_until_playing();
    let snapshot = cluster.redis.snapshot();

    cluster.redis.query::<()>(&["FLUSHALL"]);
    for service in [&cluster.nodes[0], &cluster.gateways[0], &console] {
        wait_until("it has lost its world", || {
            service.metric("world_lost") == 1 && !is_ready(service)
        });
        assert!(service.process.log().contains("the world is gone from the store"));
        assert_eq!(service.get("/healthz").unwrap().0, 200);
    }
    assert_refused(cluster.run("audit"), 1, &["no world"]);
    assert_eq!(cluster.redis.query::<Vec<String>>(&["KEYS", "*"]), [""; 0]);

    cluster.redis.restart_from(&snapshot);
    for service in [&cluster.nodes[0], &cluster.gateways[0], &console] {
        wait_until("it is back", || service.metric("world_lost") == 0 && is_ready(service));
    }
    cluster.wait_for_handoffs(4);
    bots.wait_until_playing();
    bots.stop().unharmed(4);
    cluster.assert_sound(4);
}

#[test]
fn the_cluster_goes_back_with_a_redis_that_keeps_its_connections() {
    let redis = || RedisServer::start_with("enable-debug-command yes");
    let cluster = Cluster::start(redis, 2, 1, TWO_ZONES);
    let snapshot = cluster.redis.snapshot();
    let mut bots = cluster.bots(6, "--pattern border");
    bots.wait_until_playing();
    cluster.wait_for_handoffs(3);

    cluster.redis.reload_from(&snapshot);
    for service in cluster.nodes.iter().chain(&cluster.gateways) {
        wait_until("it goes back", || service.metric("store_rollbacks_total") == 1);
        assert!(service.process.log().contains("started over from what the store holds"));
    }
    cluster.wait_until_spread();
    cluster.wait_for_handoffs(3);
    bots.wait_until_playing();
    bots.stop().unharmed(6);
    cluster.assert_sound(6);
}

#[test]
fn players_get_in_through_a_gateway_that_stayed_up_over_a_restore() {
    let mut cluster = Cluster::start(RedisServer::start, 1, 1, TWO_ZONES);
    let snapshot = cluster.redis.snapshot();
    // Each new node raises the epochs past those of the snapshot.
    for _ in 0..2 {
        cluster.nodes.remove(0).process.terminate();
        cluster.add_node();
        cluster.wait_until_spread();
        wait_until("the gateway has seen it", || cluster.gateways[0].metric("zones_unowned") == 0);
    }
    cluster.nodes.remove(0).process.terminate();
    cluster.redis.restart_from(&snapshot);
    cluster.add_node();
    assert_playable(&cluster, 2);
}

#[test]
fn insecure_dev_cannot_join_a_world_with_real_keys() {
    let cluster = Cluster::start_secure(RedisServer::start, 1, 0, TWO_ZONES);
    let (dir, url) = (Workdir::default(), cluster.redis.url());
    for role in ["zone", "gateway", "console"] {
        let line = format!("{role} --insecure-dev --listen 127.0.0.1:0 --redis {url}");
        assert_refused(dir.run(&line), 1, &["real keys", "--insecure-dev"]);
    }
    assert_eq!(cluster.nodes[0].counted("zones_ended", "stopped"), 0);
}

#[test]
fn real_keys_take_a_world_over_only_once_its_insecure_nodes_have_stopped() {
    let mut cluster = Cluster::start(RedisServer::start, 1, 0, TWO_ZONES);
    cluster.dir.run("keygen --keys keys").succeeded();
    let line = format!("zone --keys keys --redis {}", cluster.redis.url());
    assert_refused(cluster.dir.run(&line), 1, &["--insecure-dev", "stop them"]);

    cluster.nodes.remove(0).process.terminate();
    cluster.nodes.push(Service::start(&cluster.dir, &line));
    cluster.wait_until_spread();
}

#[test]
fn a_node_of_another_world_at_a_known_address_gets_no_players() {
    let mut cluster = Cluster::start_secure(RedisServer::start, 1, 1, TWO_ZONES);
    wait_until("the gateway knows the node", || cluster.gateways[0].metric("zones_unowned") == 0);
    let Service { process, address, .. } = cluster.nodes.remove(0);
    process.kill();
    let other = RedisServer::start();
    let flags = format!("--redis {} --listen {address}", other.url());
    let _stranger = cluster.dir.spawn(&format!("zone --config settings.toml {flags}"));
    let strangers_audit = || cluster.run(&format!("audit --json --redis {}", other.url()));
    wait_until("the other world runs", || strangers_audit().code == Some(0));

    let _bots = cluster.bots(2, "--pattern idle");
    wait_until("the gateway says why it is refused", || {
        let gateway = &cluster.gateways[0];
        gateway.counted("disconnects", "unavailable") >= 2
            && gateway.process.log().contains("runs another world")
    });
    assert_eq!(strangers_audit().json::<serde_json::Value>()["players"], 0);
}
