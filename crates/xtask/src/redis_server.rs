//! Finds a redis-server that the tests can use, or installs one with what the machine has.

use std::env;
use std::path::{Path, PathBuf};

use crate::installers::{self, command, exists, output};
use crate::{Result, own_path};

const OLDEST_MAJOR: u32 = 7;

pub fn find_or_install() -> Result<PathBuf> {
    if let Some(chosen) = env::var_os("REDIS_SERVER").map(PathBuf::from) {
        if !is_usable(&chosen) {
            let chosen = chosen.display();
            return Err(format!("REDIS_SERVER is {chosen}, which is not Redis 7 or newer"));
        }
        // Tests run in other directories. A bare name is left for PATH to resolve.
        return Ok(std::path::absolute(&chosen)
            .ok()
            .filter(|path| path.exists())
            .unwrap_or(chosen));
    }
    let prefix = own_path()?.with_file_name("redis");
    let places = [PathBuf::from("redis-server"), prefix.join("bin/redis-server")];
    let find = || places.iter().find(|path| is_usable(path)).cloned();
    let brew = exists("brew").then(|| vec![command("brew install redis")]);
    let methods = installers::apt("redis-server").into_iter().chain(brew);
    let methods = methods.chain(installers::conda("redis-server", &prefix));
    installers::find_or_install("The tests need redis-server", find, methods).ok_or(
        "the tests need redis-server 7 or newer: install it (package redis-server, redis or \
         valkey), and put it on PATH or set REDIS_SERVER to it"
            .to_owned(),
    )
}

fn is_usable(server: &Path) -> bool {
    let major = output(server, "--version")
        .and_then(|text| text.split_once(" v=")?.1.split('.').next()?.parse::<u32>().ok());
    major.is_some_and(|major| major >= OLDEST_MAJOR)
}
