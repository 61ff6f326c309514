//! Builds three releases of Quest, and rolls a world from one to the next.

use std::env::consts::EXE_SUFFIX;
use std::fs;
use std::path::{Path, PathBuf};
use std::process::Command;
use std::time::SystemTime;

use crate::{QUEST, Result, cargo, installers, redis_server, root, run, target_dir, web};

/// What each release changes in the one before. The first is Quest as it is.
const RELEASES: [(&str, Option<&str>); 3] =
    [("first", None), ("second", Some("second.patch")), ("third", Some("third.patch"))];

pub fn test() -> Result {
    let redis = redis_server::find_or_install()?;
    let (target, source) = (target_dir()?, copy_quest()?);
    let programs = target.join("patches");
    for (name, patch) in RELEASES {
        patch.map_or(Ok(()), |patch| apply(patch, &source))?;
        let mut build = cargo("build --locked --package quest-server --target-dir");
        run(build.arg(&target).current_dir(&source))?;
        let built = target.join(format!("debug/quest-server{EXE_SUFFIX}"));
        web::copy(&built, &programs.join(format!("{name}{EXE_SUFFIX}")))?;
    }
    let mut tests = cargo("test --locked --workspace --features patches --test patches");
    run(tests
        .args(["--", "--nocapture"])
        .env("REDIS_SERVER", redis)
        .env("QUEST_RELEASES", programs))
}

/// Fails if Quest has changed so that a patch no longer fits.
pub fn lint() -> Result {
    let source = copy_quest()?;
    RELEASES.iter().filter_map(|(_, patch)| *patch).try_for_each(|patch| apply(patch, &source))
}

fn copy_quest() -> Result<PathBuf> {
    let (from, to) = (root().join(QUEST), target_dir()?.join("patches/quest"));
    let failed = |why| format!("cannot write {}: {why}", to.display());
    if to.exists() {
        fs::remove_dir_all(&to).map_err(failed)?;
    }
    for part in ["rules", "server", "godot/library", "Cargo.lock"] {
        web::copy(&from.join(part), &to.join(part))?;
    }
    // A copy can keep its file's time, and cargo would then take the last release's build for the first's.
    let rules = fs::File::options().append(true).open(to.join("rules/src/lib.rs"));
    rules.and_then(|file| file.set_modified(SystemTime::now())).map_err(failed)?;
    let manifest = fs::read_to_string(from.join("Cargo.toml")).map_err(failed)?;
    let checkout = format!("{}/", root().display()).replace('\\', "/");
    fs::write(to.join("Cargo.toml"), manifest.replace("../../", &checkout)).map_err(failed)?;
    Ok(to)
}

fn apply(patch: &str, source: &Path) -> Result {
    installers::require("patch", "--version", "patch", "gpatch")?;
    let mut command = Command::new("patch");
    command.args(["--quiet", "--batch", "--strip=1", "--no-backup-if-mismatch", "--input"]);
    run(command.arg(root().join("tests/patches").join(patch)).current_dir(source))
}
