//! Many duels at once, and many instances that come and go.

use std::thread::sleep;
use std::time::Duration;

use serde_json::Value;
use zoneweave_tests::{Cluster, RedisServer, wait_until};

fn keys(redis: &RedisServer) -> Vec<(String, u64)> {
    let mut keys: Vec<String> = redis.query(&["KEYS", "zw:{*}:[^f]*"]);
    // There are at most 256 counts of deleted instances, however many have closed.
    keys.retain(|key| !key.ends_with(":deletions"));
    keys.sort();
    keys.into_iter().map(|key| (key.clone(), redis.query(&["HLEN", &key]))).collect()
}

fn duel(mode: &str) {
    let cluster = Cluster::start(RedisServer::start, 2, 1, "zones = '2x2'");
    let bots = cluster.bots(40, &format!("--pattern match --mode {mode} --seconds 90"));
    sleep(Duration::from_secs(90));
    let summary = bots.finish().unharmed(40);
    // Before the duels that the bots have walked out of time out.
    let totals = &cluster.run("audit --json").json::<Value>()["totals"];
    assert_eq!(totals["abandoned"], 0, "every duel ended with a kill");
    wait_until("everyone is back", || cluster.status()["instances"] == 0);
    cluster.assert_sound(40);

    let counted = |name| cluster.nodes.iter().map(|node| node.metric(name)).sum::<u64>();
    println!(
        "{mode}: {} duels finished, {} instances closed",
        summary.matches_finished,
        counted("instances_closed_total")
    );
    assert!(summary.matches_finished >= 20 && counted("instances_lost_total") == 0);
    assert!(
        totals["wins"] == totals["losses"]
            && totals["wins"].as_u64() >= Some(summary.matches_finished)
    );
}

#[test]
fn forty_bots_duel_by_state_sync() {
    duel("state");
}

#[test]
fn forty_bots_duel_by_rollback() {
    duel("rollback");
}

#[test]
fn forty_bots_duel_by_lockstep() {
    duel("lockstep");
}

#[test]
fn five_hundred_instances_leave_no_keys_or_tasks() {
    let cluster = Cluster::start(RedisServer::start, 2, 1, "zones = '2x2'");
    let console = cluster.service("console");
    let sum = |name| cluster.nodes.iter().map(|node| node.metric(name)).sum::<u64>();
    // The gauge is a second old, and the streams between the processes are still being made.
    sleep(Duration::from_secs(3));
    let (mut before, tasks) = (keys(&cluster.redis), sum("tasks"));
    for number in 0..500 {
        let open =
            format!("admin --console {} open {number} --capacity 2 --timeout 2", console.address);
        cluster.run(&open).succeeded();
    }
    wait_until("all have closed", || sum("instances_closed_total") == 500 && sum("zones") == 4);
    println!("tasks: {tasks} before, and {} as the last closed", sum("tasks"));
    // Each node keeps up to eight connections to Redis for loads, and each of those is a task.
    wait_until("their tasks have ended", || sum("tasks") <= tasks + 2 * 8);
    // The world's state now has the count of instances, and the first that was spread.
    before
        .iter_mut()
        .filter(|(key, _)| key == "zw:{world}:state")
        .for_each(|(_, fields)| *fields += 2);
    assert_eq!(keys(&cluster.redis), before);
}
