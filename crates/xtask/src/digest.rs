//! `cargo xtask digest`: one line for each simulated run, to compare before and after a refactoring.

use std::fs;
use std::path::Path;

use crate::{Result, cargo, run};

pub fn write(file: &Path) -> Result {
    let failed = |error| format!("cannot write {}: {error}", file.display());
    let file = std::path::absolute(file).map_err(failed)?;
    fs::write(&file, "").map_err(failed)?;
    let mut tests = cargo("test --workspace --locked --test scenarios --test hooks --test formats");
    // That one runs real processes, and has no digest.
    tests.args(["--", "--skip", "redis_dumps::"]);
    run(tests.env("ZONEWEAVE_DIGESTS", &file))?;
    // Tests end in any order.
    let text = fs::read_to_string(&file).map_err(failed)?;
    let mut lines: Vec<_> = text.split_inclusive('\n').collect();
    lines.sort_unstable();
    fs::write(&file, lines.concat()).map_err(failed)
}
