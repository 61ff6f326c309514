//! The benchmarks of docs/performance.md. `cargo xtask bench` builds and runs them.

#[cfg(target_os = "linux")]
mod capacity;
#[cfg(target_os = "linux")]
mod meter;
#[cfg(target_os = "linux")]
mod names;
mod replication;
mod targets;
mod usage;
#[cfg(target_os = "linux")]
mod world;

use std::path::PathBuf;
use std::process::ExitCode;

use clap::{Parser, Subcommand};

/// With this variable set to the name of a benchmark's game, the program takes the arguments of `zoneweave`.
#[cfg(target_os = "linux")]
const AS_SERVER: &str = "BENCH_AS_SERVER";

#[derive(Parser)]
struct Args {
    #[command(subcommand)]
    bench: Bench,
    /// Print one JSON object instead of tables.
    #[arg(long, global = true)]
    json: bool,
    /// Run only the parts whose names contain this, such as `plain` or `idle`.
    #[arg(long, global = true, default_value = "")]
    only: String,
}

#[derive(Subcommand)]
enum Bench {
    /// Interest, encoding and acks, beside other servers.
    Replication {
        /// Where the other servers are built.
        #[arg(long, env = "ZONEWEAVE_PEERS", default_value = "tests/bench/peers")]
        peers: PathBuf,
        /// Leave the other servers out.
        #[arg(long)]
        alone: bool,
        /// Run only this one of them.
        #[arg(long, conflicts_with = "alone", value_parser = replication::PEERS.map(|peer| peer.system))]
        peer: Option<String>,
    },
    /// A real cluster, beside a bare UDP server.
    #[cfg(target_os = "linux")]
    Capacity,
    /// A claim of a name, and a node's memory, with a million named entities and with a thousand.
    #[cfg(target_os = "linux")]
    Names {
        /// How many the larger world has.
        #[arg(long, default_value_t = 1_000_000, value_parser = clap::value_parser!(u32).range(1001..))]
        many: u32,
    },
    /// The largest world beside a small one, and a million monsters with no player near.
    #[cfg(target_os = "linux")]
    World,
}

fn main() -> anyhow::Result<ExitCode> {
    #[cfg(target_os = "linux")]
    match std::env::var(AS_SERVER).as_deref() {
        Ok("registry") => return Ok(zoneweave_server::main::<names::Registry>()),
        Ok("wilds") => return Ok(zoneweave_server::main::<world::Wilds>()),
        _ => {}
    }
    run(Args::parse()).map(|()| ExitCode::SUCCESS)
}

fn run(Args { bench, json, only }: Args) -> anyhow::Result<()> {
    match bench {
        Bench::Replication { peers: dir, alone, peer } => {
            let mut peers = Vec::from(replication::PEERS);
            peers.retain(|each| !alone && peer.as_ref().is_none_or(|name| name == each.system));
            print(replication::run((&peers, &dir), &only)?, json)
        }
        #[cfg(target_os = "linux")]
        Bench::Capacity => print(capacity::run(&only)?, json),
        #[cfg(target_os = "linux")]
        Bench::Names { many } => print(names::run(many, &only)?, json),
        #[cfg(target_os = "linux")]
        Bench::World => print(world::run(&only)?, json),
    }
}

fn print(report: impl serde::Serialize + std::fmt::Display, json: bool) -> anyhow::Result<()> {
    println!("{}", if json { serde_json::to_string(&report)? } else { report.to_string() });
    Ok(())
}
