//! `repair`, after Redis has lost part of a world.

use std::fs;

use serde_json::Value;
use zoneweave_tests::{Cluster, RedisCluster, RedisServer, wait_until};

use crate::TWO_ZONES;
use crate::starting::assert_refused;

#[test]
fn a_world_that_halts_when_one_master_goes_back_goes_on_after_a_repair() {
    const BOTS: u64 = 8;
    let mut cluster = Cluster::start(RedisCluster::start, 2, 1, TWO_ZONES);
    let mut bots = cluster.bots(BOTS, "--pattern border");
    bots.wait_until_playing();
    let sound: Value = cluster.run("repair --json").succeeded().json();
    assert_eq!((&sound["repaired"], &sound["file"]), (&false.into(), &Value::Null));

    // The third master has one zone and a third of the directory.
    assert!(cluster.redis.nodes[2].query::<bool>(&["EXISTS", "zw:{zone:1}:state"]));
    let snapshot = cluster.redis.nodes[2].snapshot();
    cluster.wait_for_handoffs(3);
    cluster.redis.nodes[2].restart_from(&snapshot);
    for service in cluster.nodes.iter().chain(&cluster.gateways) {
        wait_until("it has halted", || service.process.log().contains("the world is halted"));
    }
    wait_until("Redis is back", || cluster.run("audit").stdout.contains("The world is halted"));
    let audit = cluster.run("audit --json");
    assert_eq!(audit.code, Some(1));
    assert_ne!(audit.json::<Value>()["lost_mail"], 0);
    assert!(cluster.status()["halted"].as_str().unwrap().contains("the store has lost writes"));

    let report: Value = cluster.run("repair --json").succeeded().json();
    println!("{report:#}");
    let file = fs::read(cluster.dir.path().join(report["file"].as_str().unwrap())).unwrap();
    let file: Value = serde_json::from_slice(&file).unwrap();
    assert_eq!(file["findings"], report["findings"]);
    assert_eq!(file["dropped"].as_array().unwrap().len(), report["dropped"]);

    // The same processes go on, and everyone plays once those with no body may start again.
    bots.stop();
    assert_eq!(cluster.wait_until_spread()["halted"], Value::Null);
    let console = cluster.service("console");
    for player in report["players_without_body"].as_array().unwrap() {
        let line = format!("admin --insecure-dev --console {} repair {player}", console.address);
        cluster.dir.run(&line).succeeded();
    }
    let mut bots = cluster.bots(BOTS, "--pattern border");
    bots.wait_until_playing();
    cluster.wait_for_handoffs(3);
    bots.stop().unharmed(BOTS);
    cluster.nodes.drain(..).for_each(|node| drop(node.process.terminate()));
    assert_eq!(cluster.run("audit --json").succeeded().json::<Value>()["players"], BOTS);
}

#[test]
fn a_world_runs_again_after_any_one_of_its_keys_is_deleted_and_repaired() {
    let mut cluster = Cluster::start(RedisServer::start, 1, 1, TWO_ZONES);
    let mut bots = cluster.bots(2, "--pattern border");
    bots.wait_until_playing();
    cluster.wait_for_handoffs(4);
    bots.stop();
    cluster.nodes.remove(0).process.terminate();

    let places: Vec<String> = cluster.redis.query(&["KEYS", "zw:{dir:*}:places"]);
    for (key, said) in [
        (&*places[0], "was missing"),
        ("zw:{zone:0}:state", "zone 0,0 had lost its commit number"),
        ("zw:{zone:1}:live", "zone 1,0 had lost its \"head\" record"),
    ] {
        cluster.redis.query::<()>(&["DEL", key]);
        assert_eq!(cluster.run("audit").code, Some(1), "{key}");
        assert_refused(cluster.run("repair --report-dir nowhere"), 1, &["nowhere", "--report-dir"]);
        assert_eq!(cluster.status()["halted"], Value::Null);

        let repair = cluster.run("repair").succeeded().stdout;
        println!("{repair}");
        assert!(repair.contains(said) && repair.contains("The world is repaired"));
        assert!(cluster.run("repair").succeeded().stdout.contains("Nothing was changed"));
    }
    cluster.add_node();
    cluster.wait_until_spread();
    let mut bots = cluster.bots(2, "--pattern border --seed 2");
    bots.wait_until_playing();
    cluster.wait_for_handoffs(4);
    bots.stop().unharmed(2);
}
