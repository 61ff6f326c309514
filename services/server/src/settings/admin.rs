//! The settings of the admin API's two ends: `console` and `admin`.

use std::net::SocketAddr;
use std::path::PathBuf;

use clap::Args;

use super::{Endpoint, InternalKeys, RedisAccess, Verb, values};

#[derive(Debug, Args)]
pub struct Console {
    /// The Redis that holds the world: redis://, rediss://, redis+cluster:// or redis+sentinel://
    #[arg(long, value_name = "URL")]
    pub redis: String,
    #[command(flatten)]
    pub redis_access: RedisAccess,
    /// Where to serve the admin API [default: 127.0.0.1:4434, or with --insecure-dev any free port
    /// if that is taken]
    #[arg(long, value_name = "ADDR", value_parser = values::listen)]
    pub listen: Option<SocketAddr>,
    /// Where to serve the live map, /healthz, /readyz and /metrics
    #[arg(long, value_name = "ADDR", value_parser = values::listen)]
    pub http: Option<SocketAddr>,
    #[command(flatten)]
    pub keys: InternalKeys,
    /// The credential that every caller of the admin API must show
    #[arg(long, value_name = "FILE", help_heading = "Keys")]
    pub admin_secret: Option<PathBuf>,
    /// The password of the live map, which is closed without one
    #[arg(long, value_name = "FILE", help_heading = "Keys")]
    pub map_secret: Option<PathBuf>,
}

// These flags are global because values from the environment and the settings file are appended to
// the command line, after the verb.
#[derive(Debug, Args)]
pub struct Admin {
    #[command(subcommand)]
    pub verb: Verb,
    /// The console, as HOST or HOST:PORT
    #[arg(long, global = true, value_name = "ADDR", default_value = "127.0.0.1:4434")]
    pub console: Endpoint,
    /// Print one JSON object
    #[arg(long, global = true)]
    pub json: bool,
    /// A directory that `keygen` wrote, for every key file whose own flag is not given
    #[arg(long, global = true, value_name = "DIR", help_heading = "Keys")]
    pub keys: Option<PathBuf>,
    /// The authority that issued the console's certificate
    #[arg(long, global = true, value_name = "FILE", help_heading = "Keys")]
    pub ca: Option<PathBuf>,
    /// The admin credential to send to the console
    #[arg(long, global = true, value_name = "FILE", help_heading = "Keys")]
    pub admin_secret: Option<PathBuf>,
}
