//! Runs the fuzz targets, one at a time.

use std::fs;
use std::num::NonZeroU32;

use crate::{Result, cargo, root, run};

pub const WORKSPACE: &str = "tests/fuzz";

const TARGETS: [&str; 6] =
    ["client_packets", "webtransport", "snapshots", "saved_records", "export_files", "recordings"];

/// Stable Rust has no sanitizers, and the decoders have no unsafe code for one to check.
const BUILD: &str = "--fuzz-dir . --sanitizer none --codegen-units 16";

/// An input that takes more memory or time than this counts as a crash.
const LIMITS: &str = "-rss_limit_mb=512 -malloc_limit_mb=128 -timeout=10 -max_len=8192";

pub fn run_all(seconds: &str) -> Result {
    // libFuzzer takes zero to mean for ever.
    let seconds: NonZeroU32 =
        seconds.parse().map_err(|_| format!("`{seconds}` is not a number of seconds above 0"))?;
    if !cargo("fuzz --version").output().is_ok_and(|output| output.status.success()) {
        eprintln!("The fuzzers need cargo-fuzz. Installing it.");
        run(&mut cargo("install cargo-fuzz --locked --debug"))?;
    }
    let workspace = root().join(WORKSPACE);
    for target in TARGETS {
        // libFuzzer writes new inputs to the first folder, so `corpus` goes first and the committed
        // seeds stay unchanged.
        let corpus = format!("corpus/{target}");
        fs::create_dir_all(workspace.join(&corpus))
            .map_err(|error| format!("cannot make {WORKSPACE}/{corpus}: {error}"))?;
        let mut fuzzer = cargo(&format!(
            "fuzz run {BUILD} {target} {corpus} seeds/{target} -- {LIMITS} \
             -max_total_time={seconds} -print_final_stats=1"
        ));
        run(fuzzer.current_dir(&workspace))?;
    }
    Ok(())
}
