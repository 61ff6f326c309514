//! A world of Quest is patched, one process at a time, while old and new clients play.
//!
//! `second.patch` adds a field, a kind of entity, a command and a building. `third.patch` stops serving
//! the first release's clients.

use std::env::consts::EXE_SUFFIX;
use std::path::PathBuf;
use std::{env, fs};

use serde_json::Value;
use zoneweave_tests::{Bots, Cluster, RedisServer, Summary, Workdir, wait_until};

const ZONES: u64 = 4;
/// Quest gives each new hero this many.
const FIRST_COINS: u64 = 100;

fn use_release(cluster: &mut Cluster, name: &str) {
    let releases = env::var_os("QUEST_RELEASES").expect("run `cargo xtask test patches`");
    cluster.dir.set_program(PathBuf::from(releases).join(format!("{name}{EXE_SUFFIX}")));
}

/// Bots of the release in use. Most fight and trade across the border in town, and the rest use named entities.
fn swarms(cluster: &Cluster, seed: u64) -> [Bots; 2] {
    [(40, "adventure", seed), (10, "merchant", seed + 1)].map(|(count, pattern, seed)| {
        let mut bots = cluster.bots(count, &format!("--pattern {pattern} --seed {seed}"));
        bots.wait_until_playing();
        bots
    })
}

/// Waits until the nodes together have handed heroes off and committed.
fn play(cluster: &Cluster) {
    for (metric, count) in [("handoffs_total", 100), ("commits_total", 200)] {
        let total = || cluster.nodes.iter().map(|node| node.metric(metric)).sum::<u64>();
        let goal = total() + count;
        wait_until(&format!("{metric} has grown by {count}"), || total() >= goal);
    }
}

/// Replaces each node with one of the release in use, as Kubernetes does: the new one starts first.
fn roll_nodes(cluster: &mut Cluster) {
    for _ in 0..cluster.nodes.len() {
        cluster.add_node();
        play(cluster);
        cluster.nodes.remove(0).process.terminate().succeeded();
        play(cluster);
    }
}

/// Clients know only the first gateways' addresses, so each new one takes an old one's.
fn roll_gateways(cluster: &mut Cluster) {
    for _ in 0..cluster.gateways.len() {
        let old = cluster.gateways.remove(0);
        old.process.terminate().succeeded();
        let line = "gateway --config settings.toml";
        let new = zoneweave_tests::Service::spawn(&cluster.dir, line, old.address, old.http);
        wait_until("the new gateway is ready", || new.is_ready());
        cluster.gateways.push(new);
        play(cluster);
    }
}

fn unharmed(swarms: [Bots; 2]) -> [Summary; 2] {
    swarms.map(|bots| {
        let count = bots.count;
        let summary = bots.stop().unharmed(count);
        assert!(summary.commands_confirmed > 0 && summary.handoffs > 0);
        summary
    })
}

#[test]
fn old_and_new_clients_play_through_a_patch() {
    let settings = "insecure-dev = true\nzones = '2x2'\nzone-size = 128\npartitions = 4";
    let mut cluster = Cluster::empty(Workdir::default(), RedisServer::start, settings);
    use_release(&mut cluster, "first");
    cluster.nodes = (0..2).map(|_| cluster.service("zone")).collect();
    cluster.gateways = (0..2).map(|_| cluster.service("gateway")).collect();
    cluster.wait_until_spread();
    let schema = cluster.run("schema").succeeded().stdout;
    fs::write(cluster.dir.path().join("first.json"), schema).unwrap();
    let old = swarms(&cluster, 10);

    use_release(&mut cluster, "second");
    println!("{}", cluster.run("schema --check first.json").succeeded().stdout);
    let new = swarms(&cluster, 20);
    play(&cluster);
    roll_nodes(&mut cluster);
    roll_gateways(&mut cluster);
    assert_eq!(unharmed(old).map(|bots| bots.commands_failed), [0, 0]);

    use_release(&mut cluster, "third");
    let check = cluster.run("schema --check first.json");
    assert!(
        check.code == Some(1) && check.stdout.contains("`update_required`"),
        "{}",
        check.stdout
    );
    roll_nodes(&mut cluster);
    let [cheering, _] = unharmed(new);
    assert!(cheering.commands_failed > 0, "no new command met an old node");

    use_release(&mut cluster, "first");
    let refused = cluster.bots(1, "--seconds 5 --seed 10").process.wait().json::<Summary>();
    assert_eq!(Vec::from_iter(refused.disconnect_reasons), [("update_required".into(), 1)]);

    use_release(&mut cluster, "third");
    cluster.nodes.drain(..).for_each(|node| drop(node.process.terminate().succeeded()));
    let audit: Value = cluster.run("audit --json").succeeded().json();
    println!("audit: {audit}");
    let totals = &audit["totals"];
    assert_eq!(
        [&audit["players"], &totals["coins"], &totals["statue"]],
        [100, 100 * FIRST_COINS, ZONES]
    );
    assert!(totals["cheers"].as_u64() > Some(0), "no new client's command ran");
}
