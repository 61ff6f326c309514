//! Builds and plays the games that `new` makes, and lints the examples that no other task compiles.

use std::process::Command;

use crate::{Result, browser, cargo, engines, npm, root, run, server_binary, target_dir, web};

const BEVY: &str = "examples/bevy";
const TEMPLATES: &str = "services/server/templates";
const RUST_TEMPLATES: [&str; 6] = [
    "game/rules/src/lib.rs",
    "game/rules/tests/play.rs",
    "game/server/src/main.rs",
    "godot/client/src/lib.rs",
    "rust/client/src/main.rs",
    "web/client/src/lib.rs",
];

/// `clients` picks the games by their kind of client. With none, it is all of them and the Bevy example.
pub fn test(clients: &[&str]) -> Result {
    let mut tests = Command::new("node");
    tests.args(["--test", "--test-reporter=spec"]).current_dir(root().join(browser::TESTS));
    for client in if clients.is_empty() { &["rust", "web", "godot"][..] } else { clients } {
        match *client {
            "rust" => {}
            "web" => {
                tests.env("CHROMIUM", browser::chromium()?);
                tests.envs(web::compiler()?.map(|rustc| ("WASM_RUSTC", rustc)));
            }
            "godot" => _ = tests.env("GODOT", engines::godot::find()?),
            _ => {
                return Err(format!("there is no client `{client}`: choose from rust, web, godot"));
            }
        }
        tests.arg(format!("--test-name-pattern=^{client}$"));
    }
    run(&mut cargo("build --locked --package zoneweave-arena-server --bin zoneweave"))?;
    run(&mut npm(browser::TESTS, "ci --omit=dev --no-audit --no-fund"))?;
    tests.env("ZONEWEAVE_BIN", server_binary("debug")?);
    run(tests.env("ZONEWEAVE_NEW_TARGET", target_dir()?.join("new")).arg("new.test.mjs"))?;
    if clients.is_empty() {
        run(cargo("clippy --locked -- -D warnings").current_dir(root().join(BEVY)))?;
    }
    Ok(())
}

pub fn check_format() -> Result {
    run(cargo("fmt --check").current_dir(root().join(BEVY)))?;
    let mut rustfmt = Command::new("rustfmt");
    rustfmt.args(["--check", "--edition", "2024"]).args(RUST_TEMPLATES);
    run(rustfmt.current_dir(root().join(TEMPLATES)))
}
