//! What another process has used.

use std::fs;
use std::time::Duration;

use anyhow::{Context, Result};
use nix::time::ClockId;
use nix::unistd::Pid;
use zoneweave_tests::RedisServer;

/// Over all its threads, the system's time for it included.
pub fn cpu(process: u32) -> Result<Duration> {
    Ok(ClockId::pid_cpu_clock_id(Pid::from_raw(process.cast_signed()))?.now()?.into())
}

pub fn resident_kib(process: u32) -> Result<f64> {
    let status = fs::read_to_string(format!("/proc/{process}/status"))?;
    let line = status.lines().find_map(|line| line.strip_prefix("VmRSS:")).context("no VmRSS")?;
    Ok(line.trim_end_matches("kB").trim().parse()?)
}

/// One figure of Redis's `INFO`.
pub fn redis_figure(redis: &RedisServer, name: &str) -> Result<f64> {
    let info: String = redis.query(&["INFO", "stats", "persistence"]);
    let value = info.lines().find_map(|line| line.strip_prefix(name)?.strip_prefix(':'));
    Ok(value.context(name.to_owned())?.parse()?)
}
