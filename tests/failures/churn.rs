//! Thousands of logins and exits leave nothing behind.
//!
//! A player's body and directory entry are kept for good, and a histogram appears when it is first
//! used. So every round has the same players, and the first round sets the baseline for those.
//!
//! Memory is the heap in use. The resident size would not do: glibc keeps much of what a wave has freed, and
//! how much differs by a fifth from round to round.

use std::fs;
use std::process::Command;
use std::thread::sleep;
use std::time::Duration;

use zoneweave_tests::{Cluster, RedisServer, Service, Workdir, wait_until};

const ROUNDS: u64 = 4;
const WAVES: u64 = 4;
/// Each wave has two groups, of which one logs out and one is killed.
const GROUP: u64 = 125;
const PLAYERS: u64 = WAVES * 2 * GROUP;

#[derive(Debug)]
struct Footprint {
    descriptors: usize,
    threads: usize,
    series: usize,
    heap_kib: u64,
}

/// A directory whose processes report their heaps.
fn probed_workdir() -> Workdir {
    let mut dir = Workdir::default();
    let (source, probe) = (
        concat!(env!("CARGO_MANIFEST_DIR"), "/failures/heap_probe.c"),
        dir.path().join("heap_probe.so"),
    );
    let flags = ["-Wall", "-Wextra", "-Werror", "-shared", "-fPIC", source, "-o"];
    assert!(Command::new("cc").args(flags).arg(&probe).status().unwrap().success());
    dir.set("LD_PRELOAD", probe.to_str().unwrap());
    dir
}

fn footprint(dir: &Workdir, service: &Service) -> Footprint {
    let process = format!("/proc/{}", service.process.id());
    let entries = |folder| fs::read_dir(format!("{process}/{folder}")).unwrap().count();
    let heap = fs::read_to_string(dir.path().join(format!("heap-{}", service.process.id())));
    Footprint {
        descriptors: entries("fd"),
        threads: entries("task"),
        series: service.metrics().len(),
        heap_kib: heap.unwrap().parse::<u64>().unwrap() / 1024,
    }
}

fn footprints(cluster: &Cluster) -> Vec<Footprint> {
    cluster.nodes.iter().chain(&cluster.gateways).map(|one| footprint(&cluster.dir, one)).collect()
}

/// Records that stand for mail or a handoff in progress.
fn passing_records(redis: &RedisServer) -> usize {
    let tiers: Vec<String> = redis.query(&["KEYS", "zw:{zone:*}:live"]);
    let names = tiers.iter().flat_map(|tier| redis.query::<Vec<String>>(&["HKEYS", tier]));
    names
        .filter(|name| ["out:", "owed:", "stub:"].iter().any(|kind| name.starts_with(kind)))
        .count()
}

fn come_and_go(cluster: &Cluster) {
    let gateway = &cluster.gateways[0];
    for wave in 0..WAVES {
        let logins = gateway.metric("logins_total") + 2 * GROUP;
        let [polite, abrupt] =
            [("border", 2 * wave), ("fight", 2 * wave + 1)].map(|(pattern, seed)| {
                cluster.bots(GROUP, &format!("--pattern {pattern} --seed {seed}"))
            });
        wait_until("the wave has logged in", || gateway.metric("logins_total") >= logins);
        sleep(Duration::from_secs(1));
        abrupt.process.kill();
        assert_eq!(polite.stop().disconnects, 0);
    }
    wait_until("every session and body has gone", || {
        gateway.metric("sessions") == 0
            && cluster.nodes.iter().all(|node| node.metric("players") == 0)
    });
}

#[test]
fn thousands_of_logins_and_exits_leave_nothing_behind() {
    let cluster = Cluster::launch(
        probed_workdir(),
        RedisServer::start,
        2,
        1,
        "insecure-dev = true\nlinger = 1",
    );
    // Time for the streams between the processes to open.
    sleep(Duration::from_secs(2));
    let unused = footprints(&cluster);
    println!("unused: {unused:?}");

    let mut rounds = Vec::new();
    for round in 1..=ROUNDS {
        come_and_go(&cluster);
        // Time for closed connections to be forgotten, and for the probe to report.
        sleep(Duration::from_secs(4));
        let (keys, found) = (cluster.redis.query::<u64>(&["DBSIZE"]), footprints(&cluster));
        println!("after {} logins: {keys} keys, {found:?}", round * PLAYERS);
        rounds.push((keys, found));
    }

    let [(first_keys, first), .., (last_keys, last)] = &rounds[..] else {
        panic!("too few rounds to compare");
    };
    assert_eq!(last_keys, first_keys, "Redis keys");
    wait_until("passing records are deleted", || passing_records(&cluster.redis) == 0);
    wait_until("descriptors and threads are as before the first login", || {
        let back = |(now, unused): (&Footprint, &Footprint)| {
            now.descriptors <= unused.descriptors && now.threads <= unused.threads
        };
        footprints(&cluster).iter().zip(&unused).all(back)
    });
    for (first, last) in first.iter().zip(last) {
        assert_eq!(last.series, first.series, "metric series");
        assert!(last.heap_kib * 10 <= first.heap_kib * 11, "memory is still growing");
    }
    assert!(cluster.nodes.iter().all(|node| node.metric("handoffs_total") > 0));
    cluster.assert_sound(PLAYERS);
}
