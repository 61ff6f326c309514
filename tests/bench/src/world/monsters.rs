//! What a million stored monsters write with no player online, and how long a player waits for them.

use std::thread::sleep;
use std::time::Duration;

use anyhow::{Result, ensure};
use serde::Serialize;
use zoneweave_tests::{Cluster, RedisServer, Workdir, wait_until};

use super::wilds::MONSTERS_PER_ZONE;
use crate::{AS_SERVER, meter};

const SIDE: u32 = 32;
const MEASURING: Duration = Duration::from_secs(10);
const TRAVELLERS: u64 = 5;

#[derive(Serialize)]
pub struct Monsters {
    pub stored: u64,
    /// With no player online: the keys that Redis changed, but for the reports and the world's clock.
    pub other_keys_written: Vec<String>,
    pub bytes_to_redis_per_s: f64,
    pub running_stall_ms: u64,
    pub teleport_stall_ms: u64,
}

fn loaded_zones(cluster: &Cluster) -> u64 {
    cluster.nodes.iter().map(|node| node.metric("zones")).sum()
}

/// Stores every zone, with a node that keeps them all loaded, and then starts two that do not.
fn start() -> Result<(Cluster, u64)> {
    let mut dir = Workdir::with_program(std::env::current_exe()?);
    dir.set(AS_SERVER, "wilds");
    let settings =
        format!("insecure-dev = true\nzones = '{SIDE}x{SIDE}'\nlinger = 0\nunload-after = 3");
    let mut cluster = Cluster::empty(dir, RedisServer::start, &settings);
    cluster.nodes.push(cluster.service(&format!("zone --always-loaded {}", SIDE * SIDE)));
    cluster.wait_until_spread();
    cluster.nodes.remove(0).process.terminate().succeeded();
    let zones: Vec<String> = cluster.redis.query(&["KEYS", "zw:{zone:*}:live"]);
    // Each zone has its head record too.
    let stored = zones.iter().map(|key| cluster.redis.query::<u64>(&["HLEN", key]) - 1).sum();
    ensure!(stored == u64::from(SIDE * SIDE * MONSTERS_PER_ZONE), "{stored} monsters are stored");
    (0..2).for_each(|_| cluster.add_node());
    cluster.gateways.push(cluster.service("gateway"));
    Ok((cluster, stored))
}

fn wait_until_unloaded(cluster: &Cluster) {
    wait_until("every zone is unloaded", || {
        cluster.status()["zones_unloaded"] == SIDE * SIDE && loaded_zones(cluster) == 0
    });
}

fn keys_written(redis: &RedisServer) -> Result<Vec<String>> {
    let mut keys = redis.keys_written_during(MEASURING);
    ensure!(keys.remove("zw:{world}:reports"), "not even the reports were seen: {keys:?}");
    keys.remove("zw:{world}:state");
    Ok(keys.into_iter().collect())
}

fn longest_stall_ms(cluster: &Cluster, pattern: &str, seed: u32) -> u64 {
    wait_until_unloaded(cluster);
    let bots = cluster.bots(TRAVELLERS, &format!("--pattern {pattern} --seed {seed} --seconds 30"));
    let summary = bots.finish();
    assert_eq!((summary.connected, summary.disconnects), (TRAVELLERS, 0), "{summary:?}");
    assert!(summary.handoffs >= 2 * TRAVELLERS, "the bots stayed where they were: {summary:?}");
    summary.longest_stall_ms
}

pub fn measure() -> Result<Monsters> {
    let (cluster, stored) = start()?;
    let running_stall_ms = longest_stall_ms(&cluster, "run", 1);
    let teleport_stall_ms = longest_stall_ms(&cluster, "teleport", 2);
    wait_until_unloaded(&cluster);
    // Time for the last zones' releases.
    sleep(Duration::from_secs(1));
    let received = || meter::redis_figure(&cluster.redis, "total_net_input_bytes");
    let (before, other_keys_written) = (received()?, keys_written(&cluster.redis)?);
    let bytes_to_redis_per_s = (received()? - before) / MEASURING.as_secs_f64();
    Ok(Monsters {
        stored,
        other_keys_written,
        bytes_to_redis_per_s,
        running_stall_ms,
        teleport_stall_ms,
    })
}
