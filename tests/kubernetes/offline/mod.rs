//! Tests that need no cluster and no Docker engine. Helm, Compose, promtool and git read the files.

mod alerts;
mod api;
mod backups;
mod clouds;
mod compose;
mod container;
mod generated;
mod git;
mod helm;
mod jwks;
mod mistakes;
mod pods;
mod websocket;

use std::process::Command;

use zoneweave_tests::Workdir;

use crate::cluster::kept;

/// One of the programs that `file-tools.sh` installs. It runs in `dir`, which is also its home, so
/// it sees none of the user's clusters or settings.
pub fn tool(name: &str, dir: &Workdir) -> Command {
    let mut tool = Command::new(kept(&format!("file-tools/bin/{name}")));
    tool.current_dir(dir.path()).env_clear().env("HOME", dir.path());
    tool
}
