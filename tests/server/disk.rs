//! `dev`'s store on a disk that fails, and in a process that is killed as it starts.

use std::fs;
use std::time::Duration;

use zoneweave_store::EmbeddedStore;
use zoneweave_tests::{Workdir, alone};

/// A limit on the size of files fails writes as a full disk does, and needs no privilege.
#[cfg(target_os = "linux")]
#[test]
fn dev_is_not_ready_while_it_cannot_write_and_then_saves_again() {
    use std::os::unix::fs::PermissionsExt;
    use std::process::Command;

    use serde_json::Value;
    use zoneweave_client::Options;
    use zoneweave_tests::{Service, wait_until};

    use crate::player::Player;

    let (_alone, scripts) = (alone(), tempfile::tempdir().unwrap());
    let program = std::path::absolute(std::env::var("ZONEWEAVE_BIN").unwrap()).unwrap();
    let wrapper = scripts.path().join("zoneweave");
    let script = format!("#!/bin/sh\ntrap '' XFSZ\nexec '{}' \"$@\"\n", program.display());
    fs::write(&wrapper, script).unwrap();
    fs::set_permissions(&wrapper, fs::Permissions::from_mode(0o755)).unwrap();
    let dir = Workdir::with_program(wrapper);
    let token = dir.run("token --insecure-dev --player 7 --login-data at=128000,128000");
    let token = token.succeeded().stdout;
    let log_in =
        |dev: &Service| Player::log_in(&Options::new([&dev.address]).insecure_dev(), &token);

    let dev = Service::start(&dir, "dev --seed 1 --bots 2");
    let limit = |bytes: &str| {
        let flags = [format!("--pid={}", dev.process.id()), format!("--fsize={bytes}:")];
        assert!(Command::new("prlimit").args(flags).status().unwrap().success());
    };
    let is_ready = || dev.get("/readyz").unwrap().0 == 200;
    wait_until("its bots play", || dev.metric("players") == 2);
    limit("8192");
    wait_until("it is not ready", || !is_ready());
    let errors = dev.metric("store_errors_total");
    wait_until("more calls have failed", || {
        assert!(!is_ready());
        dev.metric("store_errors_total") > errors + 30
    });
    limit("unlimited");
    wait_until("it is ready again", is_ready);

    let mut player = log_in(&dev);
    player.walk_east(1000);
    dev.process.terminate();
    let dev = Service::start(&dir, "dev");
    assert_eq!(log_in(&dev).position(), player.position());
    dev.process.terminate();
    assert_eq!(dir.run("audit --json --data .zoneweave").succeeded().json::<Value>()["players"], 3);
}

#[test]
fn a_store_opens_after_its_maker_was_killed_at_any_moment() {
    let (_alone, dir) = (alone(), Workdir::default());
    for round in 0..30 {
        let data = dir.path().join(round.to_string());
        let mut dev = dir.spawn(&format!("dev --data {round} --listen 127.0.0.1:0"));
        while !fs::read_dir(&data).is_ok_and(|mut files| files.next().is_some()) {
            dev.assert_running();
        }
        std::thread::sleep(Duration::from_micros(10 * round * round));
        dev.kill();
        EmbeddedStore::open(&data).unwrap();
    }
}
