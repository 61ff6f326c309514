//! What a claim of a name costs a real node and Redis, and the node's memory, among few names and among many.
//!
//! A claim is a client's command, a letter to a named entity and a deferred reply. This program is also the
//! game's server.

mod fill;
mod registry;

use std::fmt;
use std::thread::sleep;
use std::time::{Duration, Instant};

use anyhow::{Context, Result, ensure};
use serde::Serialize;
use zoneweave_tests::{Bots, Cluster, RedisServer, Workdir, wait_until};

pub use self::registry::Registry;
use self::registry::{BOTS, CLAIMS, SEEDED};
use crate::targets::Targets;
use crate::{AS_SERVER, meter};

const FEW: u32 = 1000;
/// The bots claim for 12 s.
const MEASURING: Duration = Duration::from_secs(7);

#[derive(Serialize)]
struct World {
    kind: &'static str,
    names: u32,
    /// Like the next three, for one claim, less what the process uses in the same time with no claims.
    node_us: f64,
    redis_us: f64,
    bytes_to_redis: f64,
    bytes_appended: f64,
    /// Once the claimed entities have gone to rest.
    node_rss_kib: f64,
    redis_rss_kib: f64,
}

#[derive(Serialize)]
pub struct Report {
    worlds: Vec<World>,
    targets: Targets,
}

/// For each second: claims, the node's and Redis's µs of CPU, and the bytes sent to Redis and appended to its file.
fn rates(cluster: &Cluster) -> Result<[f64; 5]> {
    let (node, redis) = (&cluster.nodes[0], &cluster.redis);
    let totals = || -> Result<[f64; 5]> {
        Ok([
            node.metric("named_wakes_total") as f64,
            meter::cpu(node.process.id())?.as_secs_f64() * 1e6,
            meter::cpu(redis.id().context("Redis has stopped")?)?.as_secs_f64() * 1e6,
            meter::redis_figure(redis, "total_net_input_bytes")?,
            meter::redis_figure(redis, "aof_current_size")?,
        ])
    };
    let (before, began) = (totals()?, Instant::now());
    sleep(MEASURING);
    let (after, seconds) = (totals()?, began.elapsed().as_secs_f64());
    Ok(std::array::from_fn(|index| (after[index] - before[index]) / seconds))
}

fn await_claims(cluster: &Cluster, bots: &mut Bots, count: u32) {
    wait_until("the bots have made their claims", || {
        bots.process.assert_running();
        cluster.nodes[0].metric("named_wakes_total") >= count.into()
    });
}

/// Starts a world that has so many names, none of which its node has read.
fn start(kind: &str, names: u32) -> Result<Cluster> {
    let mut dir = Workdir::with_program(std::env::current_exe()?);
    dir.set(AS_SERVER, "registry");
    // A rewrite of the file would hide what is appended.
    let redis = || RedisServer::start_with("auto-aof-rewrite-percentage 0");
    let mut cluster = Cluster::empty(dir, redis, "insecure-dev = true\nzones = '1x1'");
    cluster.add_node();
    cluster.gateways.push(cluster.service("gateway"));
    let mut bots = cluster.bots(BOTS.into(), &format!("--pattern seed-{kind}"));
    await_claims(&cluster, &mut bots, SEEDED);
    bots.stop();
    cluster.nodes.remove(0).process.terminate();
    fill::fill(&cluster.redis.url(), kind, names)?;
    cluster.add_node();
    cluster.wait_until_spread();
    Ok(cluster)
}

fn measure(kind: &'static str, names: u32) -> Result<World> {
    eprintln!("{kind}: {names} names");
    let cluster = start(kind, names)?;
    let mut bots = cluster.bots(BOTS.into(), &format!("--pattern claim-{kind}"));
    await_claims(&cluster, &mut bots, CLAIMS / 10);
    let busy = rates(&cluster)?;
    await_claims(&cluster, &mut bots, CLAIMS);
    let node = &cluster.nodes[0];
    wait_until("every named entity rests", || node.metric("named_awake") == 0);
    let idle = rates(&cluster)?;
    let confirmed = bots.stop().commands_confirmed;
    ensure!(confirmed == u64::from(CLAIMS), "{confirmed} of {CLAIMS} claims were answered");
    let each = |index: usize| (busy[index] - idle[index]) / busy[0];
    Ok(World {
        kind,
        names,
        node_us: each(1),
        redis_us: each(2),
        bytes_to_redis: each(3),
        bytes_appended: each(4),
        node_rss_kib: meter::resident_kib(node.process.id())?,
        redis_rss_kib: meter::resident_kib(cluster.redis.id().context("Redis has stopped")?)?,
    })
}

pub fn run(many: u32, only: &str) -> Result<Report> {
    let (mut worlds, mut targets) = (Vec::new(), Targets::default());
    for kind in ["plain", "timed"].into_iter().filter(|kind| kind.contains(only)) {
        let (small, large) = (measure(kind, FEW)?, measure(kind, many)?);
        let mut compare = |what: &str, figure: fn(&World) -> f64| {
            let measure = format!("{what} for a claim, {many} {kind} names over {FEW}");
            targets.at_most(&measure, Some(figure(&large) / figure(&small)), 1.5);
        };
        compare("The node's CPU", |world| world.node_us);
        compare("Redis's CPU", |world| world.redis_us);
        compare("Bytes to Redis", |world| world.bytes_to_redis);
        compare("Bytes appended", |world| world.bytes_appended);
        // An id alone has 16 bytes. Runs differ by a few MB, so this says little of fewer than a million names.
        let each = (large.node_rss_kib - small.node_rss_kib) * 1024.0 / f64::from(many - FEW);
        targets.at_most(
            &format!("Bytes in the node for each resting {kind} name"),
            Some(each),
            8.0,
        );
        worlds.extend([small, large]);
    }
    Ok(Report { worlds, targets })
}

impl fmt::Display for Report {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        writeln!(
            f,
            "Kind      Names   Node µs  Redis µs  B to Redis  B appended  Node KiB  Redis KiB"
        )?;
        for world in &self.worlds {
            let World { kind, names, node_us, redis_us, bytes_to_redis, bytes_appended, .. } =
                world;
            write!(
                f,
                "{kind:<5} {names:>9} {node_us:>9.1} {redis_us:>9.1} {bytes_to_redis:>11.0}"
            )?;
            writeln!(
                f,
                " {bytes_appended:>11.0} {:>9.0} {:>10.0}",
                world.node_rss_kib, world.redis_rss_kib
            )?;
        }
        write!(f, "\n{}", self.targets)
    }
}
