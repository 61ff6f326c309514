//! Processes on a Redis that is set up in other ways than the default.

use std::env;
use std::path::{self, Path};
use std::process::Command;

use serde_json::Value;
use zoneweave_tests::{
    Cluster, Process, Redis, RedisServer, Service, Workdir, alone, documented_block, free_port,
    wait_until,
};

use crate::TWO_ZONES;
use crate::starting::assert_refused;

#[test]
fn real_keys_on_a_stock_redis_are_refused_unless_the_loss_is_accepted() {
    let (_alone, dir) = (alone(), Workdir::default());
    let redis = RedisServer::start_with("appendonly no\nappendfsync everysec");
    dir.run("keygen --keys keys").succeeded();
    for role in ["zone", "gateway", "console"] {
        let line = format!("{role} --keys keys --listen 127.0.0.1:0 --redis {}", redis.url());
        let named = ["set appendonly yes", "set appendfsync always", "--redis-accept-loss"];
        assert_refused(dir.run(&line), 1, &named);
    }
    assert_eq!(redis.query::<u64>(&["DBSIZE"]), 0);

    for (db, way) in [(1, "--keys keys --redis-accept-loss"), (2, "--insecure-dev")] {
        let line = format!("zone {way} --zones 1x1 --redis {}/{db}", redis.url());
        let node = Service::start(&dir, &line);
        assert!(node.process.log().contains("could lose confirmed writes"));
    }
}

/// A master and its replica, which let in only the documented user.
struct Guarded([RedisServer; 2]);

impl Guarded {
    fn start() -> Guarded {
        let master = RedisServer::start_with("maxmemory-policy volatile-lru");
        let servers = [master.start_replica(""), master];
        servers.iter().for_each(|server| server.add_documented_user("zoneweave", &[]));
        Guarded(servers)
    }
}

impl Redis for Guarded {
    fn url(&self) -> String {
        format!("redis://zoneweave:PASSWORD@{}/2", self.0[1].address())
    }
}

#[test]
fn a_world_runs_under_the_documented_acl_and_is_read_from_a_replica() {
    let mut cluster = Cluster::start_secure(Guarded::start, 2, 1, TWO_ZONES);
    let _console = cluster.service("console");
    let mut bots = cluster.bots(6, "--pattern border");
    bots.wait_until_playing();
    cluster.wait_for_handoffs(1);
    let replica = format!("--redis redis://zoneweave:PASSWORD@{}/2", cluster.redis.0[0].address());
    let status: Value = cluster.run(&format!("status --json {replica}")).succeeded().json();
    assert_eq!(status["nodes"].as_array().unwrap().len(), 2);
    cluster.run("export in-play").succeeded();
    bots.stop().unharmed(6);
    cluster.assert_sound(6);

    while let Some(node) = cluster.nodes.pop() {
        assert!(!node.process.terminate().stderr.contains("could lose"));
    }
    let audit = |store: &str| cluster.dir.run(&format!("audit --json {store}")).succeeded().stdout;
    cluster.run(&format!("export world {replica}")).succeeded();
    cluster.dir.run("import world --data copy").succeeded();
    assert_eq!(audit("--data copy"), audit(&replica));
    for server in &cluster.redis.0 {
        let denials: Vec<redis::Value> = server.query(&["ACL", "LOG"]);
        assert_eq!(denials, [], "a command is missing from the ACL");
    }
}

#[test]
fn the_documented_recipe_backs_up_a_running_world() {
    let cluster = Cluster::start(RedisServer::start, 1, 0, TWO_ZONES);
    let recipe = documented_block("backup.md", "--rdb")
        .replace("6379", &cluster.redis.port().to_string())
        .replace("6390", &free_port().to_string());
    let programs = ["ZONEWEAVE_BIN", "REDIS_SERVER"].into_iter().filter_map(env::var_os);
    let beside = |program| Some(path::absolute(Path::new(&program)).ok()?.parent()?.to_owned());
    let usual = env::var_os("PATH").unwrap_or_default();
    let search = env::join_paths(programs.filter_map(beside).chain(env::split_paths(&usual)));

    let mut shell = Command::new("bash");
    // The spare Redis must not outlive a recipe that fails.
    shell.args(["-ec", &format!("trap 'kill $(jobs -p) 2>/dev/null || true' EXIT\n{recipe}")]);
    shell.current_dir(cluster.dir.path()).env_clear().env("PATH", search.unwrap());
    Process::start(&mut shell, "the recipe").wait().succeeded();

    cluster.dir.run("import world.zwb --data copy").succeeded();
    let audit: Value = cluster.dir.run("audit --json --data copy").succeeded().json();
    assert_eq!(audit["totals"]["coins"], cluster.coins());
}

#[test]
fn a_node_makes_no_second_world_while_another_misses_the_first() {
    let cluster = Cluster::start(RedisServer::start, 1, 0, TWO_ZONES);
    cluster.redis.query::<()>(&["FLUSHALL"]);
    wait_until("the node misses its world", || {
        cluster.redis.query::<String>(&["INFO", "commandstats"]).contains("cmdstat_publish")
    });
    assert_refused(cluster.run("zone"), 1, &["have lost their world"]);
    assert_eq!(cluster.redis.query::<u64>(&["DBSIZE"]), 0);
}
