//! Plays the script in Node.js, over WebSocket, and checks the npm package's declarations.

use std::fs;
use std::path::Path;
use std::process::Command;

use super::Probe;
use crate::web::{self, copy};
use crate::{Result, installers, npm, root, run, target_dir};

const SCRIPT: &str = "tests/engines/typescript";

pub(super) fn test(probe: &Probe) -> Result {
    installers::require("node", "--version", "nodejs", "node")?;
    let wasm = web::build_unoptimised("probe-library", "probe_client")?;
    let (source, dir) = (root().join(SCRIPT), probe.scratch("typescript")?);
    copy(&source, &dir)?;
    probe.bindings("typescript", &dir)?;
    // Install the package as a user does. It has no dependencies, so this needs no registry.
    let mut install = npm("", "install --offline --no-save --no-audit --no-fund ./zoneweave");
    run(install.current_dir(&dir))?;
    let mut node = Command::new("node");
    node.args(["--experimental-websocket", "--no-warnings", "main.mjs"]).arg(wasm);
    probe.play("typescript", node.current_dir(&dir))?;

    // The bindings are in git, so that the lints can check them without a build.
    let names = ["bindings.js", "bindings.d.ts"];
    if names.iter().all(|name| is_same(&dir.join(name), &source.join(name))) {
        return Ok(());
    }
    names.iter().try_for_each(|name| copy(&dir.join(name), &source.join(name)))?;
    Err(format!("the bindings in {SCRIPT} were stale, and have been written again: commit them"))
}

/// Runs tsc on the package, and compares the declarations that it gives with those in git. It uses the tsc
/// that `browser::lint` installs.
pub fn lint() -> Result {
    let fresh = target_dir()?.join("typescript-types");
    _ = fs::remove_dir_all(&fresh);
    run(npm("tests/browser", "run types -- --outDir").arg(&fresh))?;
    let unreadable = |why| format!("cannot read {}: {why}", fresh.display());
    for entry in fs::read_dir(&fresh).map_err(unreadable)? {
        let name = entry.map_err(unreadable)?.file_name();
        let kept = Path::new("crates/bindings/npm/types").join(&name);
        if !is_same(&fresh.join(&name), &root().join(&kept)) {
            return Err(format!(
                "{} is stale: run `npm run types` in tests/browser",
                kept.display()
            ));
        }
    }
    Ok(())
}

fn is_same(one: &Path, other: &Path) -> bool {
    let texts = fs::read_to_string(one).ok().zip(fs::read_to_string(other).ok());
    texts.is_some_and(|(one, other)| one.lines().eq(other.lines()))
}
