//! Exports of a world in play, and the memory that an export needs.

use std::fs;

use zoneweave_tests::{Cluster, Redis, RedisCluster, RedisServer, wait_until};

use crate::BATTLEFIELD;

const BOTS: u64 = 100;
const EXPORTS: usize = 10;

fn ten_exports_restore_and_stall_nobody<R: Redis>(redis: fn() -> R) {
    let cluster = Cluster::start(redis, 2, 1, BATTLEFIELD);
    let mut bots = cluster.bots(BOTS, "--pattern fight");
    bots.wait_until_playing();
    for number in 0..EXPORTS {
        cluster.wait_for_handoffs(5);
        print!("{}", cluster.run(&format!("export {number}.zwb")).succeeded().stdout);
    }
    let summary = bots.stop().unharmed(BOTS);
    cluster.assert_sound(BOTS);

    for number in 0..EXPORTS {
        let empty = redis();
        cluster.assert_restores(
            &format!("{number}.zwb"),
            &format!("--redis {}", empty.url()),
            BOTS,
        );
    }
    assert!(summary.commands_confirmed > 0, "no coin moved");
    assert!(summary.longest_stall_ms < 250);
}

#[test]
fn ten_exports_under_a_hundred_fighters_restore_from_one_redis() {
    ten_exports_restore_and_stall_nobody(RedisServer::start);
}

#[test]
fn ten_exports_under_a_hundred_fighters_restore_from_redis_cluster() {
    ten_exports_restore_and_stall_nobody(RedisCluster::start);
}

/// Gives offline players to one zone, which is the worst case. Nothing here decodes their records.
fn add_players(redis: &RedisServer, players: std::ops::Range<u32>) {
    const SCRIPT: &str = "for n = ARGV[1], ARGV[1] + 999 do
        redis.call('HSET', 'zw:{zone:0}:cold', 'rest:' .. n, string.rep('x', 300))
        redis.call('HSET', 'zw:{dir:' .. n % 256 .. '}:places', n, '0 0')
    end";
    for first in players.step_by(1000) {
        redis.query::<()>(&["EVAL", SCRIPT, "0", &first.to_string()]);
    }
}

fn peak_kib_of_export(cluster: &Cluster, players: u32) -> u64 {
    let (export, mut peak_kib) = (cluster.dir.spawn("export all --config settings.toml"), 0);
    // A process that has ended has no such line.
    wait_until("the export ends", || {
        let status = fs::read_to_string(format!("/proc/{}/status", export.id())).unwrap();
        let line = status.lines().find_map(|line| line.strip_prefix("VmHWM:"));
        let kib = line.map(|line| line.trim_end_matches("kB").trim().parse().unwrap());
        peak_kib = kib.unwrap_or(peak_kib);
        kib.is_none()
    });
    let said = export.wait().succeeded().stdout;
    assert!(said.contains(&format!("players {players})")), "{said}");
    fs::remove_file(cluster.dir.path().join("all")).unwrap();
    peak_kib
}

#[test]
fn an_export_of_ten_times_the_players_needs_no_more_memory() {
    const FEW: u32 = 50_000;
    let mut cluster = Cluster::start(RedisServer::start, 1, 0, BATTLEFIELD);
    let [few, many] = [0..FEW, FEW..10 * FEW].map(|players| {
        add_players(&cluster.redis, players.clone());
        let running = peak_kib_of_export(&cluster, players.end);
        cluster.nodes.remove(0).process.terminate();
        let stopped = peak_kib_of_export(&cluster, players.end);
        cluster.add_node();
        cluster.wait_until_spread();
        println!(
            "{} players: {running} KiB while running, {stopped} KiB when stopped",
            players.end
        );
        running.max(stopped)
    });
    assert!(many < few + few / 4);
}
