//! Runs the tests of tests/browser, and lints the JavaScript of every page.

use std::env;
use std::path::PathBuf;

use crate::installers;
use crate::{Result, cargo, npm, redis_server, run, server_binary, target_dir, web};

pub const TESTS: &str = "tests/browser";

/// A browser that the tests need, or a program that runs one.
struct Browser {
    name: &'static str,
    /// The environment variable with the browser's path. This task reads it, and passes it to the
    /// tests.
    variable: &'static str,
    /// The program's possible names on PATH.
    programs: &'static [&'static str],
    debian_package: &'static str,
}

const CHROMIUM: Browser = Browser {
    name: "Chromium or Chrome",
    variable: "CHROMIUM",
    programs: &["chromium", "chromium-browser", "google-chrome"],
    debian_package: "chromium",
};
const FIREFOX: Browser = Browser {
    name: "Firefox",
    variable: "FIREFOX",
    programs: &["firefox-esr", "firefox"],
    debian_package: "firefox-esr",
};
const WEBKIT: Browser = Browser {
    name: "WebKitGTK's driver",
    variable: "WEBKIT_DRIVER",
    programs: &["WebKitWebDriver"],
    debian_package: "webkit2gtk-driver",
};
const XVFB: Browser =
    Browser { name: "Xvfb", variable: "XVFB", programs: &["Xvfb"], debian_package: "xvfb" };

pub fn test() -> Result {
    let (chromium, firefox) = (CHROMIUM.find_or_install()?, FIREFOX.find_or_install()?);
    let (webkit, xvfb) = (WEBKIT.find_or_install()?, XVFB.find_or_install()?);
    let redis = redis_server::find_or_install()?;
    // Run the unit tests of the client's `web` transport here, because no other task builds it
    // natively.
    let mut unit_tests = cargo("test --locked --package zoneweave-client --lib web::");
    run(unit_tests.args(["--no-default-features", "--features", "web"]))?;
    // This selects the same features as `test` does, so nothing is compiled twice.
    run(&mut cargo("build --workspace --locked --bins --test server"))?;
    let (page, rerun) = (web::build_page()?, web::build("rerun", "rerun")?);
    run(&mut web::native("build --locked --package rerun --bin record")?)?;
    run(&mut npm(TESTS, "ci --omit=dev --no-audit --no-fund"))?;
    let server = server_binary("debug")?;
    run(npm(TESTS, "test").envs([
        (CHROMIUM.variable, chromium),
        (FIREFOX.variable, firefox),
        (WEBKIT.variable, webkit),
        (XVFB.variable, xvfb),
        ("REDIS_SERVER", redis),
        ("ZONEWEAVE_RECORD", server.with_file_name(format!("record{}", env::consts::EXE_SUFFIX))),
        ("ZONEWEAVE_BIN", server),
        ("ZONEWEAVE_PAGE", page),
        ("ZONEWEAVE_RERUN", rerun),
        ("ZONEWEAVE_SCREENSHOTS", target_dir()?.join("web/screenshots")),
    ]))
}

/// The browser that a new game's page is played in.
pub fn chromium() -> Result<PathBuf> {
    CHROMIUM.find_or_install()
}

pub fn lint() -> Result {
    run(&mut npm(TESTS, "ci --no-audit --no-fund"))?;
    run(&mut npm(TESTS, "run lint"))
}

impl Browser {
    fn find_or_install(&self) -> Result<PathBuf> {
        let Browser { name, variable, programs, debian_package } = self;
        if let Some(given) = env::var_os(variable).map(PathBuf::from) {
            let missing = format!("{variable} is {}, which is not a file", given.display());
            return given.is_file().then_some(given).ok_or(missing);
        }
        let find = || {
            let dirs: Vec<_> = env::split_paths(&env::var_os("PATH")?).collect();
            let in_dirs = |program| dirs.iter().map(move |dir| dir.join(program));
            programs.iter().flat_map(in_dirs).find(|path| path.is_file())
        };
        let need = format!("The tests need {name}");
        installers::find_or_install(&need, find, installers::apt(debian_package))
            .ok_or(format!("the tests need {name}: put it on PATH, or set {variable} to it"))
    }
}
