//! Nothing secret that the docs have an operator make can be committed by accident.

use std::fs;
use std::process::Command;

use zoneweave_tests::Workdir;

use crate::cluster::{DEPLOY, finish};

const SECRET: &str = "keys/token.key keys/ca.key keys/token.pub keys/admin.secret new/token.key \
    admin.secret map.secret .env world.zwb dump.rdb deploy/.env deploy/keys/token.key \
    deploy/keys/gateway/gateway.crt deploy/new/ca.key deploy/world.zwb";
const SOURCE: &str = "crates/game/src/keys/mod.rs tests/fixtures/world.zwb deploy/compose.yaml";

#[test]
fn git_ignores_keys_passwords_and_backups_but_no_source() {
    let dir = Workdir::default();
    fs::create_dir(dir.path().join("deploy")).unwrap();
    for file in [".gitignore", "deploy/.gitignore"] {
        fs::copy(format!("{DEPLOY}/../{file}"), dir.path().join(file)).unwrap();
    }
    let git = |line: &str| {
        let mut git = Command::new("git");
        git.env_clear().env("PATH", std::env::var_os("PATH").unwrap()).current_dir(dir.path());
        finish(git.args(line.split_whitespace())).succeeded().stdout
    };
    git("init");
    let ignored = git(&format!("check-ignore {SECRET} {SOURCE}"));
    assert_eq!(Vec::from_iter(ignored.lines()).join(" "), SECRET);
}
