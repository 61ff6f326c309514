//! What real processes cost: for each client under load, and for loaded zones with nobody in them.

mod floor;

use std::collections::BTreeMap;
use std::fmt;
use std::thread::sleep;
use std::time::{Duration, Instant};

use anyhow::{Context, Result, ensure};
use nix::sys::resource::{Resource::RLIMIT_NOFILE, getrlimit, setrlimit};
use serde::Serialize;
use zoneweave_tests::{Cluster, RedisServer};

use crate::meter;
use crate::targets::Targets;

const BOTS: u64 = 400;
/// 200 m² for each bot.
const WORLD: &str = "zones = '2x2'\nzone-size = 141";
const IDLE_WORLD: &str = "zones = '32x32'\nalways-loaded = 1024";
const TICK_RATE_HZ: f64 = 30.0;
const SETTLING: Duration = Duration::from_secs(8);
const MEASURING: Duration = Duration::from_secs(20);

#[derive(Serialize)]
struct Load {
    /// CPU time for one client's tick.
    cluster_us: f64,
    process_us: BTreeMap<&'static str, f64>,
    floor_us: f64,
    rss_kib_per_client: f64,
    /// The upper edge of the bucket that holds it.
    tick_p99_ms: f64,
    visible_mean: f64,
    /// Like the next, for one client. UDP payload.
    bytes_down_per_s: f64,
    bytes_up_per_s: f64,
    redis_bytes_per_s: f64,
    redis_scripts_per_s: f64,
}

#[derive(Serialize)]
pub struct Report {
    #[serde(flatten)]
    load: Option<Load>,
    /// Of one core, by process.
    idle_percent: BTreeMap<&'static str, f64>,
    targets: Targets,
}

/// Running totals, by name.
type Totals = BTreeMap<String, f64>;

fn processes(cluster: &Cluster) -> Vec<(&'static str, u32)> {
    let nodes = cluster.nodes.iter().map(|node| ("nodes", node.process.id()));
    let gateways = cluster.gateways.iter().map(|gateway| ("gateway", gateway.process.id()));
    nodes.chain(gateways).chain(cluster.redis.id().map(|id| ("redis", id))).collect()
}

fn totals(cluster: &Cluster) -> Result<Totals> {
    let mut totals = Totals::new();
    let mut add = |name: &str, value: f64| *totals.entry(name.into()).or_default() += value;
    for service in cluster.nodes.iter().chain(&cluster.gateways) {
        service.metrics().iter().for_each(|(series, value)| add(series, *value));
    }
    let info: String = cluster.redis.query(&["INFO", "stats", "commandstats"]);
    for prefix in ["total_net_input_bytes:", "cmdstat_evalsha:calls="] {
        let rest = info.lines().find_map(|line| line.strip_prefix(prefix)).context(prefix)?;
        add(prefix, rest.split(',').next().unwrap_or(rest).parse()?);
    }
    for (name, id) in processes(cluster) {
        add(name, meter::cpu(id)?.as_secs_f64());
    }
    Ok(totals)
}

/// How fast each total grows, for each second, once the cluster has settled.
fn rates(cluster: &Cluster) -> Result<Totals> {
    sleep(SETTLING);
    let (before, began) = (totals(cluster)?, Instant::now());
    sleep(MEASURING);
    let (mut rates, seconds) = (totals(cluster)?, began.elapsed().as_secs_f64());
    for (name, total) in &mut rates {
        *total = (*total - before.get(name).unwrap_or(&0.0)) / seconds;
    }
    Ok(rates)
}

fn by_process(cluster: &Cluster, rates: &Totals, scale: f64) -> BTreeMap<&'static str, f64> {
    processes(cluster).into_iter().map(|(name, _)| (name, rates[name] * scale)).collect()
}

fn tick_p99_ms(rates: &Totals) -> Option<f64> {
    let most = rates.get("zoneweave_tick_seconds_count")? * 0.99;
    let buckets = rates.iter().filter(|(_, count)| **count >= most).filter_map(|(series, _)| {
        let edge = series.strip_prefix("zoneweave_tick_seconds_bucket{le=\"")?;
        edge.trim_end_matches("\"}").parse::<f64>().ok()
    });
    buckets.reduce(f64::min).map(|seconds| seconds * 1e3)
}

fn load() -> Result<Load> {
    let cluster = Cluster::start_secure(RedisServer::start, 2, 1, WORLD);
    let resident_kib = || {
        processes(&cluster).into_iter().map(|(_, id)| meter::resident_kib(id)).sum::<Result<f64>>()
    };
    sleep(Duration::from_secs(2));
    let idle_kib = resident_kib()?;
    let mut bots = cluster.bots(BOTS, "--pattern roam");
    bots.wait_until_playing();
    let (rates, clients) = (rates(&cluster)?, BOTS as f64);
    let rss_kib_per_client = (resident_kib()? - idle_kib) / clients;
    let summary = bots.stop();
    let well = (summary.connected, summary.disconnects, summary.hash_mismatches) == (BOTS, 0, 0);
    ensure!(well && summary.acks_per_s > TICK_RATE_HZ * 0.95, "the bots fell behind: {summary:?}");
    let process_us = by_process(&cluster, &rates, 1e6 / clients / TICK_RATE_HZ);
    drop(cluster);

    let each = |name: &str| rates.get(name).map(|rate| rate / clients).context(name.to_owned());
    let bytes_up_per_s = each("zoneweave_udp_bytes_total{direction=\"up\"}")?;
    let bytes_down_per_s = each("zoneweave_udp_bytes_total{direction=\"down\"}")?;
    let [up, down] = [bytes_up_per_s, bytes_down_per_s].map(|rate| (rate / TICK_RATE_HZ) as usize);
    Ok(Load {
        cluster_us: process_us.values().sum(),
        process_us,
        floor_us: floor::measure(BOTS as usize, up, down)?.as_secs_f64() * 1e6,
        rss_kib_per_client,
        tick_p99_ms: tick_p99_ms(&rates).context("no ticks were timed")?,
        visible_mean: summary.visible_mean,
        bytes_down_per_s,
        bytes_up_per_s,
        redis_bytes_per_s: each("total_net_input_bytes:")?,
        redis_scripts_per_s: each("cmdstat_evalsha:calls=")?,
    })
}

fn idle() -> Result<BTreeMap<&'static str, f64>> {
    let cluster = Cluster::start_secure(RedisServer::start, 1, 0, IDLE_WORLD);
    let rates = rates(&cluster)?;
    ensure!(cluster.status()["zones_unowned"] == 0, "the node has not kept its zones");
    Ok(by_process(&cluster, &rates, 100.0))
}

pub fn run(only: &str) -> Result<Report> {
    let (_, most_files) = getrlimit(RLIMIT_NOFILE)?;
    setrlimit(RLIMIT_NOFILE, most_files.min(1 << 16), most_files)?;
    let wanted = |name: &str| name.contains(only).then(|| eprintln!("{name}"));
    let load = wanted("load").map(|()| load()).transpose()?;
    let idle_percent = wanted("idle").map(|()| idle()).transpose()?.unwrap_or_default();
    let mut targets = Targets::default();
    let ratio = load.as_ref().map(|load| load.cluster_us / load.floor_us);
    targets.at_most("The cluster's CPU over the bare server's", ratio, 3.0);
    targets.at_most("KiB a client", load.as_ref().map(|load| load.rss_kib_per_client), 100.0);
    let idle = idle_percent.get("nodes").copied();
    targets.at_most("Percent of a core for a node with 1,024 empty zones", idle, 5.0);
    Ok(Report { load, idle_percent, targets })
}

impl fmt::Display for Report {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        let mut line =
            |name: &str, value: f64, unit: &str| writeln!(f, "{name:<24} {value:>9.2} {unit}");
        if let Some(load) = &self.load {
            line("Whole cluster", load.cluster_us, "µs a client-tick")?;
            load.process_us
                .iter()
                .try_for_each(|(name, us)| line(&format!("  {name}"), *us, "µs"))?;
            line("Bare UDP server", load.floor_us, "µs")?;
            line("Memory", load.rss_kib_per_client, "KiB a client")?;
            line("A zone's tick, p99", load.tick_p99_ms, "ms at most")?;
            line("In view", load.visible_mean, "entities")?;
            line("Down", load.bytes_down_per_s, "B/s a client")?;
            line("Up", load.bytes_up_per_s, "B/s a client")?;
            line("To Redis", load.redis_bytes_per_s, "B/s a client")?;
            line("Redis scripts", load.redis_scripts_per_s, "a second and client")?;
        }
        for (name, percent) in &self.idle_percent {
            line(&format!("1,024 empty zones: {name}"), *percent, "% of a core")?;
        }
        write!(f, "\n{}", self.targets)
    }
}
