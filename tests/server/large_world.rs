//! A world that loads its zones on demand.

use serde_json::Value;
use zoneweave_arena::COINS_PER_ZONE;
use zoneweave_tests::{Cluster, RedisServer, Workdir, wait_until};

#[test]
fn a_large_world_outlives_a_node_and_unloads_when_its_players_have_gone() {
    let settings = "insecure-dev = true\nzones = '32x32'\nlinger = 0\nunload-after = 1";
    let mut cluster = Cluster::empty(Workdir::default(), RedisServer::start, settings);
    (0..2).for_each(|_| cluster.add_node());
    cluster.gateways.push(cluster.service("gateway"));
    let mut bots = cluster.bots(10, "--pattern border");
    bots.wait_until_playing();
    let loaded = cluster.wait_until_spread()["zones"].as_array().unwrap().len();
    assert!((10..200).contains(&loaded), "{loaded} zones are loaded");

    cluster.nodes.sort_by_key(|node| node.metric("players"));
    cluster.nodes.pop().unwrap().process.kill();
    wait_until("the other node has every player", || cluster.nodes[0].metric("players") == 10);
    cluster.wait_for_handoffs(5);
    bots.stop().unharmed(10);

    wait_until("every zone is unloaded", || cluster.status()["zones_unloaded"] == 1024);
    cluster.nodes.remove(0).process.terminate().succeeded();
    let audit: Value = cluster.run("audit --json").succeeded().json();
    assert_eq!(audit["players"], 10);
    assert_eq!(audit["totals"]["coins"], 1024 * COINS_PER_ZONE);
}
