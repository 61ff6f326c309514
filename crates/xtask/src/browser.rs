//! Runs the tests of tests/browser, and lints the JavaScript of every page.

use std::env;
use std::path::PathBuf;

use crate::installers;
use crate::{Result, cargo, npm, redis_server, run, server_binary, target_dir, web};

const TESTS: &str = "tests/browser";
const NAMES: [&str; 3] = ["chromium", "chromium-browser", "google-chrome"];

pub fn test() -> Result {
    let (chromium, redis) = (chromium()?, redis_server::find_or_install()?);
    // This selects the same features as `test` does, so nothing is compiled twice.
    run(&mut cargo("build --workspace --locked --bins --test processes"))?;
    let (page, rerun) = (web::build_page()?, web::build("rerun", "rerun")?);
    run(&mut web::native("build --locked --package rerun --bin record")?)?;
    run(&mut npm(TESTS, "ci --omit=dev --no-audit --no-fund"))?;
    let server = server_binary("debug")?;
    run(npm(TESTS, "test").envs([
        ("CHROMIUM", chromium),
        ("REDIS_SERVER", redis),
        ("ZONEWEAVE_RECORD", server.with_file_name(format!("record{}", env::consts::EXE_SUFFIX))),
        ("ZONEWEAVE_BIN", server),
        ("ZONEWEAVE_PAGE", page),
        ("ZONEWEAVE_RERUN", rerun),
        ("ZONEWEAVE_SCREENSHOTS", target_dir()?.join("web/screenshots")),
    ]))
}

pub fn lint() -> Result {
    run(&mut npm(TESTS, "ci --no-audit --no-fund"))?;
    run(&mut npm(TESTS, "run lint"))
}

fn chromium() -> Result<PathBuf> {
    let find = || {
        let dirs: Vec<_> = env::split_paths(&env::var_os("PATH")?).collect();
        let mut paths = NAMES.iter().flat_map(|name| dirs.iter().map(move |dir| dir.join(name)));
        env::var_os("CHROMIUM").map(PathBuf::from).or_else(|| paths.find(|path| path.is_file()))
    };
    installers::find_or_install("The tests need Chromium", find, installers::apt("chromium")).ok_or(
        "the tests need Chromium or Chrome: put it on PATH, or set CHROMIUM to it".to_owned(),
    )
}
