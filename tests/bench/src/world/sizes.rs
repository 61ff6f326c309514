//! What the arena costs on two nodes at one size: to start, empty, with players, and to stop.

use std::thread::sleep;
use std::time::{Duration, Instant};

use anyhow::{Context, Result, ensure};
use serde::Serialize;
use zoneweave_tests::{Cluster, RedisServer, Workdir, wait_until};

use crate::meter;

const PLAYERS: u64 = 100;
const SETTLING: Duration = Duration::from_secs(8);
const MEASURING: Duration = Duration::from_secs(15);

#[derive(Clone, Copy, Serialize)]
pub struct Cost {
    /// Of one core, for the nodes and Redis together.
    pub cpu_percent: f64,
    pub gateway_cpu_percent: f64,
    pub nodes_mib: f64,
    pub zones_loaded: u64,
}

#[derive(Serialize)]
pub struct Size {
    pub side: u32,
    /// From the start of the first process until a player's inputs run.
    pub playable_s: f64,
    pub empty: Cost,
    /// The players keep together, and so occupy as much ground at either size.
    pub together: Cost,
    /// The players are spread over the whole world.
    pub scattered: Cost,
    pub drain_s: f64,
}

fn cost(cluster: &Cluster) -> Result<Cost> {
    let nodes = || cluster.nodes.iter().map(|node| node.process.id());
    let redis = cluster.redis.id().context("Redis has stopped")?;
    let cpu = || -> Result<[Duration; 2]> {
        let servers = nodes().chain([redis]).map(meter::cpu).sum::<Result<_>>()?;
        Ok([servers, meter::cpu(cluster.gateways[0].process.id())?])
    };
    sleep(SETTLING);
    let (before, began) = (cpu()?, Instant::now());
    sleep(MEASURING);
    let (after, elapsed) = (cpu()?, began.elapsed());
    let percent = |index: usize| 100.0 * (after[index] - before[index]).div_duration_f64(elapsed);
    Ok(Cost {
        cpu_percent: percent(0),
        gateway_cpu_percent: percent(1),
        nodes_mib: nodes().map(meter::resident_kib).sum::<Result<f64>>()? / 1024.0,
        zones_loaded: cluster.nodes.iter().map(|node| node.metric("zones")).sum(),
    })
}

fn start(side: u32) -> Cluster {
    let settings = format!("insecure-dev = true\nzones = '{side}x{side}'");
    let mut cluster = Cluster::empty(Workdir::default(), RedisServer::start, &settings);
    (0..2).for_each(|_| cluster.add_node());
    cluster.gateways.push(cluster.service("gateway"));
    cluster
}

fn playable_s(side: u32) -> f64 {
    let began = Instant::now();
    let cluster = start(side);
    let _bot = cluster.bots(1, "--pattern roam");
    wait_until("a zone runs the player's inputs", || {
        cluster.nodes.iter().any(|node| node.metric("inputs_total") > 0)
    });
    began.elapsed().as_secs_f64()
}

fn cost_with_players(cluster: &Cluster, pattern: &str) -> Result<Cost> {
    let mut bots = cluster.bots(PLAYERS, &format!("--pattern {pattern}"));
    bots.wait_until_playing();
    let (cost, summary) = (cost(cluster)?, bots.stop());
    let health = (summary.connected, summary.disconnects, summary.hash_mismatches);
    ensure!(health == (PLAYERS, 0, 0), "the bots were harmed: {summary:?}");
    Ok(cost)
}

/// Each group of players has a new world, so that no bodies of the last one linger in it.
pub fn measure(side: u32) -> Result<Size> {
    let playable_s = playable_s(side);
    let together = cost_with_players(&start(side), "crowd")?;
    let mut cluster = start(side);
    let (empty, scattered) = (cost(&cluster)?, cost_with_players(&cluster, "roam")?);
    let began = Instant::now();
    cluster.nodes.drain(..).for_each(|node| drop(node.process.terminate().succeeded()));
    let drain_s = began.elapsed().as_secs_f64();
    Ok(Size { side, playable_s, empty, together, scattered, drain_s })
}
