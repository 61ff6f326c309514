//! Shows that `audit` can fail, by damaging a stopped world in Redis.

use serde_json::Value;
use zoneweave_tests::{Cluster, RedisServer, wait_until};

use crate::TWO_ZONES;

fn stopped_world_with_a_player() -> Cluster {
    let mut cluster = Cluster::start(RedisServer::start, 1, 1, TWO_ZONES);
    let _bots = cluster.bots(1, "--pattern idle");
    wait_until("the player is in", || cluster.nodes[0].metric("players") == 1);
    cluster.nodes.remove(0).process.terminate();
    cluster.gateways.remove(0).process.terminate();
    cluster.assert_sound(1);
    cluster
}

fn failed_audit(cluster: &Cluster) -> Value {
    let audit = cluster.run("audit --json");
    assert_eq!(audit.code, Some(1), "{audit:?}");
    audit.json()
}

#[test]
fn audit_fails_on_entities_that_are_in_two_zones() {
    let cluster = stopped_world_with_a_player();
    let zones: Vec<String> = cluster.redis.query(&["KEYS", "zw:{zone:*}:live"]);
    let names: Vec<String> = cluster.redis.query(&["HKEYS", &zones[0]]);
    let entities: Vec<_> = names.iter().filter(|name| name.starts_with("entity:")).collect();
    let copy = "redis.call('HSET', KEYS[2], ARGV[1], redis.call('HGET', KEYS[1], ARGV[1]))";
    for entity in &entities {
        cluster.redis.query::<()>(&["EVAL", copy, "2", &zones[0], &zones[1], entity]);
    }

    let audit = failed_audit(&cluster);
    assert_eq!(audit["duplicates"], entities.len());
    assert!(audit["totals"]["coins"].as_u64().unwrap() > cluster.coins());
}

#[test]
fn audit_fails_on_a_player_whom_the_directory_has_lost() {
    let cluster = stopped_world_with_a_player();
    let directory: Vec<String> = cluster.redis.query(&["KEYS", "zw:{dir:*}:places"]);
    cluster.redis.query::<()>(&["DEL", &directory[0]]);

    let audit = failed_audit(&cluster);
    assert_eq!((&audit["orphans"], &audit["duplicates"]), (&1.into(), &0.into()));
}
