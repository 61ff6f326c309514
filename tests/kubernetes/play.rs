//! Bots play through the Service while an operator, or bad luck, changes what is behind it.

use std::time::Instant;

use serde_json::Value;
use zoneweave_tests::Bots;

use crate::cluster::{Kubernetes, MACHINE};
use crate::release::Release;

const BOTS: u64 = 100;

fn step(bots: &mut Bots, what: &str, change: impl FnOnce()) {
    let start = Instant::now();
    change();
    bots.wait_until_playing();
    println!("{what}: {} s", start.elapsed().as_secs());
}

fn ids(pods: Vec<Value>) -> Vec<Value> {
    pods.into_iter().map(|pod| pod["metadata"]["uid"].clone()).collect()
}

/// Requires that `change` replaces each node and gateway, keeps their number, and leaves Redis be.
fn rolls(world: &Release, change: impl FnOnce()) {
    let [servers, redis] = ["zone,gateway", "redis"].map(|roles| ids(world.pods(roles)));
    change();
    let now = ids(world.pods("zone,gateway"));
    assert_eq!(now.len(), servers.len(), "`kubectl scale` was undone");
    assert!(now.iter().all(|id| !servers.contains(id)), "an old pod is left");
    assert_eq!(ids(world.pods("redis")), redis, "Redis was restarted");
}

fn lose_the_busiest_node(world: &Release) {
    let nodes = world.wait_until_spread(2);
    let busiest = nodes.iter().max_by_key(|node| node["players"].as_u64()).unwrap();
    let (address, _) = busiest["address"].as_str().unwrap().rsplit_once(':').unwrap();
    let pod = world.pods("zone").into_iter().find(|pod| pod["status"]["podIP"] == address).unwrap();
    // Even a forced deletion sends SIGTERM first. A frozen node cannot use that to drain.
    let container = pod["status"]["containerStatuses"][0]["containerID"].as_str().unwrap();
    let container = container.trim_start_matches("containerd://");
    world.0.ok(&format!("ctr tasks kill --signal SIGSTOP {container}"));
    let name = pod["metadata"]["name"].as_str().unwrap();
    world.0.ok(&format!("kubectl delete pod {name} --force --grace-period 0"));
    world.wait_for_rollouts();
    world.wait_until_spread(2);
}

#[test]
fn scaling_upgrades_and_lost_pods_disconnect_nobody() {
    let world = Release::install(Kubernetes::start(), "");
    world.scale("zone", 2);
    world.scale("gateway", 2);
    world.wait_until_spread(2);
    world.save_authority("trusted.crt");
    let mut bots = world.bots(BOTS, "trusted.crt");

    for count in [4, 1, 2] {
        step(&mut bots, &format!("scale to {count} nodes"), || {
            world.scale("zone", count);
            world.wait_until_spread(count);
        });
    }
    let secrets = || ["keys", "redis"].map(|name| world.0.get(&format!("secret world-{name}")));
    let first = secrets();
    step(&mut bots, "upgrade", || rolls(&world, || world.upgrade("--set settings.linger=40")));
    assert!(secrets() == first, "an upgrade changed a secret");
    step(&mut bots, "roll back", || {
        rolls(&world, || {
            world.0.ok("helm rollback world");
            world.wait_for_rollouts();
        });
    });
    step(&mut bots, "force-delete a node", || lose_the_busiest_node(&world));

    let summary = bots.stop().unharmed(BOTS);
    assert!(summary.handoffs > 0 && summary.commands_confirmed > 0, "nobody really played");
    assert!(summary.resumes_delta > 0, "nobody was on the lost node");
    assert_eq!(summary.resumes_full, 0, "someone was cut off for over 5 s");
    world.assert_sound(BOTS);
}

#[test]
fn rollouts_are_not_felt_and_clients_keep_trusting_a_renamed_gateway() {
    let world = Release::install(Kubernetes::start(), "");
    world.save_authority("trusted.crt");
    let mut bots = world.bots(BOTS, "trusted.crt");
    let certificate = || world.0.get("secret world-keys")["data"]["gateway.crt"].clone();
    let first = certificate();

    step(&mut bots, "upgrade the only node and gateway", || {
        let hosts = format!("--set gateway.hosts={{{MACHINE},play.example.com}}");
        rolls(&world, || world.upgrade(&format!("{hosts} --set settings.linger=40")));
    });
    assert_ne!(certificate(), first, "the new name is in no certificate");
    step(&mut bots, "an upgrade that cannot start", || {
        let serving = ids(world.pods("zone,gateway"));
        let upgrade = world.0.run(
            "helm upgrade world ./chart --reuse-values --set settings.zones=8x8 --wait --timeout 15s",
        );
        assert_ne!(upgrade.code, Some(0), "a world's shape cannot change");
        world.0.ok("helm rollback world");
        world.wait_for_rollouts();
        assert_eq!(ids(world.pods("zone,gateway")), serving);
    });

    let summary = bots.stop().unharmed(BOTS);
    assert_eq!(summary.resumes_delta + summary.resumes_full, 0, "someone stalled for a second");
    world.assert_sound(BOTS);
}

#[test]
fn a_world_runs_on_supplied_secrets_alone_and_outlives_its_redis_pod() {
    let cluster = Kubernetes::start();
    for secret in [
        "generic inside --from-file keys/ca.crt,keys/internal.crt,keys/internal.key,keys/admin.secret",
        "tls outside --cert keys/gateway.crt --key keys/gateway.key",
        "generic password --from-literal password=p@ss:w/rd",
    ] {
        cluster.ok(&format!("kubectl create secret {secret}"));
    }
    let world = Release::install(
        cluster,
        "--set keys.existingSecret=inside,gateway.tlsSecret=outside,redis.passwordSecret=password",
    );
    assert!(!world.0.ok("helm get manifest world").contains("kind: Secret"));

    assert_eq!(world.ask("admin nodes")["nodes"].as_array().unwrap().len(), 1);
    let mut bots = world.bots(10, "keys/ca.crt");
    step(&mut bots, "restart Redis", || {
        world.0.ok("kubectl delete pod world-redis-0");
        world.wait_for_rollouts();
        world.wait_until_spread(1);
    });
    bots.stop().unharmed(10);
    let stranger = world.0.run("kubectl exec world-redis-0 -- redis-cli -e -a wrong dbsize");
    assert!(stranger.stderr.contains("NOAUTH"), "{stranger:?}");
    let log = world.0.ok("kubectl logs deploy/world-zone");
    assert!(log.contains("using Redis") && !log.contains("Redis has"), "Redis is unsafe: {log}");
    world.assert_sound(10);
}
