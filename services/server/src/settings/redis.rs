//! How a process reaches Redis, beyond its URL.

use std::path::PathBuf;

use clap::{Args, value_parser};

#[derive(Debug, Args)]
pub struct RedisAccess {
    /// Certificates to trust for a rediss URL, in place of the system's
    #[arg(long, value_name = "FILE")]
    pub redis_ca: Option<PathBuf>,
    /// A client certificate to show to Redis
    #[arg(long, value_name = "FILE")]
    pub redis_cert: Option<PathBuf>,
    /// The private key of --redis-cert
    #[arg(long, value_name = "FILE")]
    pub redis_key: Option<PathBuf>,
    /// The fewest replicas that must have a write; every live replica is waited for in any case
    #[arg(long, value_name = "N", default_value_t = 0)]
    #[arg(value_parser = value_parser!(u32).range(..=16))]
    pub redis_wait_replicas: u32,
    /// Run on a Redis that could lose confirmed writes, or that does not show its settings
    #[arg(long)]
    pub redis_accept_loss: bool,
    #[arg(from_global)]
    pub insecure_dev: bool,
}
