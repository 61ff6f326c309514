//! `export` and `import`, between Redis and the embedded store.

use std::fs;

use serde_json::Value;
use zoneweave_client::Options;
use zoneweave_tests::{Cluster, Redis, RedisCluster, RedisServer, Service, Workdir, alone};

use crate::TWO_ZONES;
use crate::player::Player;

#[track_caller]
fn refused(dir: &Workdir, line: &str, why: &str) {
    let run = dir.run(line);
    assert!(run.code == Some(1) && run.stderr.contains(why), "{run:?}");
}

fn audit(dir: &Workdir, store: &str) -> Value {
    dir.run(&format!("audit --json {store}")).succeeded().json()
}

fn log_in(dir: &Workdir, dev: &Service) -> Player {
    let token = dir.run("token --insecure-dev --player 7 --login-data at=128000,128000");
    Player::log_in(&Options::new([&dev.address]).insecure_dev(), &token.succeeded().stdout)
}

/// `cargo xtask test failures` does the same at full size, and measures the stalls.
fn exports_in_play_restore<R: Redis>(redis: fn() -> R) -> Cluster<R> {
    let cluster = Cluster::start(redis, 2, 1, TWO_ZONES);
    let mut bots = cluster.bots(10, "--pattern border");
    bots.wait_until_playing();
    for file in ["first", "second"] {
        cluster.wait_for_handoffs(1);
        cluster.run(&format!("export {file}")).succeeded();
        cluster.assert_restores(file, &format!("--data {file}-copy"), 10);
    }
    bots.stop().unharmed(10);
    cluster
}

#[test]
fn a_world_in_play_is_exported_from_redis_cluster() {
    exports_in_play_restore(RedisCluster::start);
}

#[test]
fn a_world_in_play_is_exported_from_a_master_and_not_from_its_replica() {
    let cluster = exports_in_play_restore(RedisServer::start);
    let replica = cluster.redis.start_replica("");
    refused(&cluster.dir, &format!("export third --redis {}", replica.url()), "needs a master");
}

#[test]
fn an_export_into_a_directory_replaces_older_ones_only_if_it_succeeds() {
    let (_alone, dir) = (alone(), Workdir::default());
    Service::start(&dir, "dev --data world").process.terminate();
    refused(&dir, "export --keep 1 kept --data world", "must be a directory");
    let kept = dir.path().join("kept");
    fs::create_dir(&kept).unwrap();
    refused(&dir, "import kept --data copy", "no exports");
    let only = || {
        let names = Vec::from_iter(fs::read_dir(&kept).unwrap().map(|it| it.unwrap().file_name()));
        assert_eq!(names.len(), 1, "{names:?}");
        names[0].to_str().unwrap().to_owned()
    };

    dir.run("export --keep 1 kept --data world").succeeded();
    let old = format!("1999{}", &only()[4..]);
    fs::rename(kept.join(only()), kept.join(&old)).unwrap();
    refused(&dir, "export --keep 1 kept --data nowhere", "holds no world");
    assert_eq!(only(), old);
    dir.run("export --keep 1 kept --data world").succeeded();
    assert_ne!(only(), old);
    refused(&dir, "import kept --data copy", &only());
    dir.run(&format!("import kept/{} --data copy", only())).succeeded();
}

#[test]
fn a_world_that_is_killed_in_play_goes_on_in_an_empty_redis() {
    const STORE: &str = "--config settings.toml";
    let mut cluster = Cluster::start(RedisServer::start, 2, 1, TWO_ZONES);
    let mut bots = cluster.bots(10, "--pattern border --seed 1");
    bots.wait_until_playing();
    cluster.wait_for_handoffs(3);
    cluster.nodes.clear();
    cluster.gateways.clear();
    drop(bots);
    // The nodes are still listed, and yet nothing is written.
    let changes =
        || cluster.redis.query::<::redis::InfoDict>(&["INFO"]).get::<u64>("aof_current_size");
    let written = changes().unwrap();
    cluster.run("export world").succeeded();
    assert_eq!(changes(), Some(written));
    let before = audit(&cluster.dir, STORE);
    assert_eq!(before["players"], 10);
    refused(&cluster.dir, &format!("import world {STORE}"), "holds a world already");

    cluster.redis.query::<()>(&["FLUSHALL"]);
    cluster.run("import world").succeeded();
    assert_eq!(audit(&cluster.dir, STORE), before);

    (0..2).for_each(|_| cluster.add_node());
    cluster.gateways.push(cluster.service("gateway"));
    cluster.wait_until_spread();
    let mut bots = cluster.bots(10, "--pattern border --seed 1");
    cluster.wait_for_handoffs(3);
    bots.wait_until_playing();
    bots.stop().unharmed(10);
    cluster.assert_sound(10);
}

#[test]
fn a_world_goes_from_the_embedded_store_to_redis_and_back_and_a_player_is_restored() {
    let (_alone, dir, server) = (alone(), Workdir::default(), RedisServer::start());
    let redis = format!("--redis {}", server.url());
    let dev = Service::start(&dir, "dev --seed 1 --data first");
    // Two logins, so that the body would turn away a session that counted from 1 again.
    drop(log_in(&dir, &dev));
    let mut player = log_in(&dir, &dev);
    player.walk_east(1000);
    let saved = player.position();
    refused(&dir, "export world --data first", "another process is using it");
    dev.process.terminate();

    dir.run("export world --data first").succeeded();
    dir.run(&format!("import world {redis}")).succeeded();
    dir.run(&format!("export again {redis}")).succeeded();
    dir.run(&format!("export seven --player 7 {redis}")).succeeded();
    dir.run("import again --data second").succeeded();
    let first = audit(&dir, "--data first");
    assert_eq!(first["players"], 1);
    assert_eq!([audit(&dir, &redis), audit(&dir, "--data second")], [first.clone(), first]);

    let dev = Service::start(&dir, "dev --data second");
    let mut player = log_in(&dir, &dev);
    assert_eq!(player.position(), saved);
    player.walk_east(1000);
    dev.process.terminate();
    refused(&dir, "import seven --data second", "give --replace");
    dir.run("import seven --replace --data second").succeeded();

    // In a new world they would be born a metre or more to the west.
    let dev = Service::start(&dir, "dev --seed 1 --data third");
    dev.process.terminate();
    dir.run("import seven --data third").succeeded();
    for data in ["--data second", "--data third"] {
        let dev = Service::start(&dir, &format!("dev {data}"));
        assert_eq!(log_in(&dir, &dev).position(), saved);
        dev.process.terminate();
        assert_eq!(audit(&dir, data)["players"], 1);
    }
}

#[test]
fn a_bad_file_changes_nothing_and_no_service_runs_an_unfinished_import() {
    let (_alone, dir, server) = (alone(), Workdir::default(), RedisServer::start());
    let redis = format!("--redis {}", server.url());
    Service::start(&dir, "dev --data first").process.terminate();
    dir.run("export world --data first").succeeded();
    refused(&dir, "export world --data first", "exists already");
    refused(&dir, "export nobody --player 7 --data first", "no player 7");
    refused(&dir, &format!("import world --replace {redis}"), "only for one player");

    let good = fs::read(dir.path().join("world")).unwrap();
    let flipped = |at: usize| [&good[..at], &[good[at] ^ 64], &good[at + 1..]].concat();
    for (file, why) in [
        (good[..good.len() - 1].to_vec(), "cut short"),
        (flipped(good.len() - 1), "fails its checksum"),
        (flipped(8), "use a newer build"),
        (b"players = 3\n".to_vec(), "not a Zoneweave export"),
    ] {
        fs::write(dir.path().join("bad"), file).unwrap();
        refused(&dir, &format!("import bad {redis}"), why);
        refused(&dir, "import bad --data second", why);
    }
    assert_eq!(server.query::<u64>(&["DBSIZE"]), 0);
    let names: Vec<_> = fs::read_dir(dir.path()).unwrap().map(|e| e.unwrap().path()).collect();
    let litter = ["second", "nobody", ".partial"];
    let is_litter = |name: &str| litter.iter().any(|end| name.ends_with(end));
    assert!(!names.iter().any(|name| is_litter(name.to_str().unwrap())), "{names:?}");

    // A key of the wrong type stops the import once it has written the zones.
    server.query::<()>(&["SET", "zw:{world}:due", "in the way"]);
    refused(&dir, &format!("import world {redis}"), "can be run again");
    for command in ["zone --insecure-dev", "gateway --insecure-dev --listen 127.0.0.1:0", "audit"] {
        refused(&dir, &format!("{command} {redis}"), "has not finished");
    }
    server.query::<()>(&["DEL", "zw:{world}:due"]);
    dir.run(&format!("import world {redis}")).succeeded();
    assert_eq!(audit(&dir, &redis), audit(&dir, "--data first"));
}
