//! The steps for one machine, up to where they need a Docker engine.

use std::fs;
use std::os::unix::fs::PermissionsExt;
use std::path::Path;
use std::process::Command;

use serde_json::Value;
use zoneweave_tests::{Finished, RedisServer, Workdir, alone};

use super::container::{Container, keys_of};
use super::tool;
use crate::cluster::{DEPLOY, finish};

const SERVERS: [&str; 4] = ["zone-a", "zone-b", "gateway", "console"];

/// A copy of `deploy/` in which `keygen` has run.
fn deploy() -> Workdir {
    let dir = Workdir::default();
    for file in ["compose.yaml", "prepare.sh"] {
        fs::copy(format!("{DEPLOY}/{file}"), dir.path().join(file)).unwrap();
    }
    dir.run("keygen --keys keys").succeeded();
    dir
}

/// Runs it with the usual umask, under which anyone can read a new file.
fn prepare(dir: &Workdir) -> Finished {
    finish(Command::new("sh").args(["-c", "umask 022 && sh prepare.sh"]).current_dir(dir.path()))
}

fn config(dir: &Workdir) -> Finished {
    finish(tool("docker-compose", dir).args(["config", "--format", "json"]))
}

fn read(dir: &Workdir, file: &str) -> String {
    fs::read_to_string(dir.path().join(file)).unwrap()
}

fn assert_private(dir: &Workdir) {
    for path in ["keys", ".env", "keys/console/map.secret"] {
        let mode = dir.path().join(path).metadata().unwrap().permissions().mode();
        assert_eq!(mode & 0o077, 0, "other users can read {path}");
    }
}

#[test]
fn the_compose_file_is_valid_and_needs_a_password() {
    let dir = deploy();
    fs::write(dir.path().join(".env"), "KEYS_OWNER=1000:1000\n").unwrap();
    let refusal = config(&dir);
    assert!(refusal.code != Some(0) && refusal.stderr.contains("REDIS_PASSWORD"), "{refusal:?}");

    let variables = "KEYS_OWNER=1000:1000\nREDIS_PASSWORD=word\nZONEWEAVE_ZONES=8x8\n";
    fs::write(dir.path().join(".env"), variables).unwrap();
    let config: Value = config(&dir).succeeded().json();
    for service in SERVERS {
        let variables = &config["services"][service]["environment"];
        assert_eq!(variables["ZONEWEAVE_REDIS"], "redis://:word@127.0.0.1:6379");
        assert_eq!(variables["ZONEWEAVE_ZONES"], "8x8");
        assert_eq!(config["services"][service]["stop_grace_period"], "5m0s");
    }
}

#[test]
fn each_container_gets_only_its_own_keys_and_starts_with_them() {
    let (dir, _alone, redis) = (deploy(), alone(), RedisServer::start());
    prepare(&dir).succeeded();
    assert_private(&dir);
    let config: Value = config(&dir).succeeded().json();
    let _running = SERVERS.map(|name| {
        let (service, mut container) = (&config["services"][name], Container::default());
        for volume in service["volumes"].as_array().unwrap() {
            let source = Path::new(volume["source"].as_str().unwrap());
            assert!(source.is_dir(), "the mount of one file does not see it replaced: {volume}");
            assert_eq!(volume["read_only"], true);
            container.mount(source, volume["target"].as_str().unwrap());
        }
        for (name, value) in service["environment"].as_object().unwrap() {
            container.set(name, value.as_str().unwrap());
        }
        let arguments = service["command"].as_array().unwrap().iter();
        let arguments: Vec<_> = arguments.map(|word| word.as_str().unwrap()).collect();
        assert_eq!(container.keys(), keys_of(arguments[0]));
        container.start(&arguments, &redis)
    });
}

#[test]
fn preparing_a_machine_that_is_in_use_keeps_its_keys_and_its_password() {
    let dir = deploy();
    // Earlier releases made no such file.
    _ = fs::remove_file(dir.path().join("keys/map.secret"));
    fs::write(dir.path().join(".env"), "IMAGE=game\r\nREDIS_PASSWORD=word").unwrap();
    let key = read(&dir, "keys/gateway.key");
    prepare(&dir).succeeded();
    assert_private(&dir);
    let config: Value = config(&dir).succeeded().json();
    assert_eq!(config["services"]["redis"]["environment"]["REDISCLI_AUTH"], "word");
    assert_eq!(config["services"]["gateway"]["image"], "game");

    let made = || [".env", "keys/console/map.secret"].map(|file| read(&dir, file));
    let first = made();
    prepare(&dir).succeeded();
    assert_eq!(made(), first);

    fs::write(dir.path().join("keys/gateway.key"), "another").unwrap();
    let refusal = prepare(&dir);
    assert!(refusal.code != Some(0) && refusal.stderr.contains("gateway.key"), "{refusal:?}");
    assert_eq!(read(&dir, "keys/gateway/gateway.key"), key);
}

#[test]
fn preparing_names_a_missing_key_and_moves_nothing() {
    let dir = deploy();
    fs::remove_file(dir.path().join("keys/admin.secret")).unwrap();
    let refusal = prepare(&dir);
    assert!(refusal.code != Some(0) && refusal.stderr.contains("admin.secret"), "{refusal:?}");
    assert!(dir.path().join("keys/internal.key").exists());
}
