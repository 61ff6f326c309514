//! Builds and runs the benchmarks of docs/performance.md.

use std::process::Command;

use crate::{Result, cargo, npm, redis_server, root, run, server_binary};

/// The servers that ours is compared with. They are a workspace of their own.
const PEERS: &str = "tests/bench/peers";
const COLYSEUS: &str = "tests/bench/peers/colyseus";

pub fn replication(flags: &[&str]) -> Result {
    let peers = root().join(PEERS);
    if !flags.contains(&"--alone") {
        if !flags.iter().any(|flag| flag.ends_with("colyseus")) {
            // The benchmark looks for them here, wherever the workspace's own target directory is.
            run(cargo("build --release --locked --target-dir target").current_dir(&peers))?;
        }
        run(&mut npm(COLYSEUS, "ci --omit=dev --no-audit --no-fund"))?;
    }
    run(bench("replication", flags)?.env("ZONEWEAVE_PEERS", peers))
}

/// Runs one of the benchmarks that start real processes.
pub fn on_processes(name: &str, flags: &[&str]) -> Result {
    let redis = redis_server::find_or_install()?;
    let mut bench = bench(name, flags)?;
    run(bench.env("REDIS_SERVER", redis).env("ZONEWEAVE_BIN", server_binary("release")?))
}

/// Lints the servers of the comparison. It skips clippy, which would have to build two game
/// engines.
pub fn lint_peers() -> Result {
    run(cargo("fmt --all --check").current_dir(root().join(PEERS)))?;
    run(&mut npm(COLYSEUS, "ci --no-audit --no-fund"))?;
    run(&mut npm(COLYSEUS, "run lint"))
}

fn bench(name: &str, flags: &[&str]) -> Result<Command> {
    run(&mut cargo(crate::BUILD_RELEASE))?;
    let mut bench = Command::new(server_binary("release")?.with_file_name("zoneweave-bench"));
    bench.arg(name).args(flags);
    Ok(bench)
}
